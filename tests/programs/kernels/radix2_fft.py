"""The radix-2 fast Fourier transform, with all the butterflies of a stage at once."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-14


@section
def main(signal):
    spectrum = signal.reshape(1, -1).astype(np.complex128)
    while spectrum.shape[1] > 1:
        length, half = spectrum.shape[0], spectrum.shape[1] // 2
        twiddle = np.exp(-1j * np.pi * np.arange(length) / length)
        even, odd = spectrum[:, :half], twiddle[:, None] * spectrum[:, half:]
        spectrum = np.vstack([even + odd, even - odd])
    return spectrum.ravel()


def inputs(size):
    return (np.random.default_rng(212).standard_normal({"small": 2**7, "large": 2**20}[size]),)
