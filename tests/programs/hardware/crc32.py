"""CRC-32 of a message, a byte a cycle, with the eight shifts unrolled."""

import numpy as np

from offload import UInt, loop, section

STYLE = "hardware"
RTOL = 0.0


@section
def main(message):
    crc = 0xFFFFFFFF
    for i in loop(len(message), pipeline=1):
        crc ^= int(message[i])
        for _ in loop(8, unroll=8):
            crc = UInt(32)(crc >> 1 ^ (0xEDB88320 if crc & 1 else 0))
    return crc ^ 0xFFFFFFFF


def inputs(size):
    return (np.random.default_rng(17).integers(0, 256, {"small": 500, "large": 1 << 24}[size], dtype=np.uint8),)
