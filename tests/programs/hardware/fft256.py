"""Radix-2 FFTs of 256 points: load in bit-reversed order, eight stages in place on the chip, store."""

import numpy as np

from offload import loop, parallel_loop, section

STYLE = "hardware"
RTOL = 1e-6

STAGES = 8
N = 1 << STAGES
COS = np.cos(-2 * np.pi * np.arange(N // 2) / N).astype(np.float32)
SIN = np.sin(-2 * np.pi * np.arange(N // 2) / N).astype(np.float32)


def reverse(i):
    r = 0
    for b in loop(STAGES, unroll=STAGES):
        r = r << 1 | (i >> b) & 1
    return r


@section
def main(real, imag):
    for frame in parallel_loop(len(real)):
        re = np.empty(N, np.float32)
        im = np.empty(N, np.float32)
        for i in range(N):
            re[reverse(i)] = real[frame, i]
            im[reverse(i)] = imag[frame, i]
        for stage in range(STAGES):
            half = 1 << stage
            for k in loop(N // 2, pipeline=2):
                j = k & (half - 1)
                top = ((k >> stage) << (stage + 1)) + j
                low = top + half
                c, s = COS[j << (STAGES - 1 - stage)], SIN[j << (STAGES - 1 - stage)]
                tr = re[low] * c - im[low] * s
                ti = re[low] * s + im[low] * c
                re[low], im[low] = re[top] - tr, im[top] - ti
                re[top], im[top] = re[top] + tr, im[top] + ti
        for i in range(N):
            real[frame, i] = re[i]
            imag[frame, i] = im[i]


def inputs(size):
    real, imag = np.random.default_rng(2).random((2, {"small": 3, "large": 4096}[size], N), np.float32)
    return real.copy(), imag.copy()
