"""Sine and cosine by sixteen unrolled CORDIC rotations in 18-bit fixed point."""

import math

import numpy as np

from offload import Fixed, loop, parallel_loop, section

STYLE = "hardware"
RTOL = 0.0

STEPS = 16
Word = Fixed(18, 16)
ANGLES = np.array([math.atan(2.0**-i) for i in range(STEPS)])
GAIN = 0.6072529350088813


@section
def main(sines, cosines, angles):
    for n in parallel_loop(len(angles), pipeline=1):
        x, y, z = Word(GAIN), Word(0.0), Word(angles[n] / 16384)
        for i in loop(STEPS, unroll=STEPS):
            if z >= 0:
                x, y, z = Word(x - y / (1 << i)), Word(y + x / (1 << i)), Word(z - Word(ANGLES[i]))
            else:
                x, y, z = Word(x + y / (1 << i)), Word(y - x / (1 << i)), Word(z + Word(ANGLES[i]))
        sines[n], cosines[n] = int(y * 16384), int(x * 16384)


def inputs(size):
    angles = np.random.default_rng(15).integers(-25000, 25000, {"small": 100, "large": 1 << 22}[size], dtype=np.int16)
    return np.zeros_like(angles), np.zeros_like(angles), angles
