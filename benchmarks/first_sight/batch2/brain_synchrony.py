"""Neuroimaging: the phase-locking value of each pair of electrodes, from a Hilbert transform."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-10


@section
def main(eeg):
    n = eeg.shape[-1]
    gain = np.zeros(n)
    gain[0] = gain[n // 2] = 1
    gain[1 : n // 2] = 2
    phase = np.angle(np.fft.ifft(np.fft.fft(eeg) * gain))
    locking = np.eye(len(eeg))
    for a in range(len(eeg)):
        for b in range(a):
            locking[a, b] = locking[b, a] = abs(np.mean(np.exp(1j * (phase[a] - phase[b]))))
    return locking


def inputs(size):
    return (np.random.default_rng(56).normal(size={"small": (4, 32), "large": (32, 4_096)}[size]),)
