"""AES-128 in ECB mode: one key schedule, then ten rounds on each 16-byte block."""

import numpy as np

from offload import loop, parallel_loop, section

STYLE = "hardware"
RTOL = 0.0


def make_sbox():
    power, powers = 1, []
    for _ in range(255):
        powers.append(power)
        power ^= (power << 1) ^ (0x11B if power & 0x80 else 0)
    inverse = {value: powers[-i % 255] for i, value in enumerate(powers)}
    box = np.zeros(256, np.uint8)
    for x in range(256):
        q = inverse.get(x, 0)
        wide = q ^ q << 1 ^ q << 2 ^ q << 3 ^ q << 4
        box[x] = (wide ^ wide >> 8 ^ 0x63) & 255
    return box


SBOX = make_sbox()
RCON = (1, 2, 4, 8, 16, 32, 64, 128, 27, 54)


def xtime(x):
    return ((x << 1) ^ ((x >> 7) * 0x1B)) & 255


@section
def main(cipher, text, key):
    keys = np.empty((11, 16), np.uint8)
    for i in range(16):
        keys[0, i] = key[i]
    for r in range(1, 11):
        for i in range(4):
            keys[r, i] = keys[r - 1, i] ^ SBOX[keys[r - 1, 12 + (i + 1) % 4]]
        keys[r, 0] ^= RCON[r - 1]
        for i in range(4, 16):
            keys[r, i] = keys[r - 1, i] ^ keys[r, i - 4]
    for b in parallel_loop(len(text)):
        state = np.empty(16, np.uint8)
        shifted = np.empty(16, np.uint8)
        for i in loop(16, unroll=16):
            state[i] = text[b, i] ^ keys[0, i]
        for r in loop(1, 11, pipeline=1):
            for i in loop(16, unroll=16):
                shifted[i] = SBOX[state[(i + 4 * (i % 4)) % 16]]
            for c in loop(4, unroll=4):
                every = shifted[4 * c] ^ shifted[4 * c + 1] ^ shifted[4 * c + 2] ^ shifted[4 * c + 3]
                for i in loop(4, unroll=4):
                    byte = int(shifted[4 * c + i])
                    if r < 10:
                        byte ^= int(every) ^ xtime(byte ^ int(shifted[4 * c + (i + 1) % 4]))
                    state[4 * c + i] = byte ^ int(keys[r, 4 * c + i])
        for i in loop(16, unroll=16):
            cipher[b, i] = state[i]


def inputs(size):
    n = {"small": 12, "large": 65536}[size]
    text = np.random.default_rng(1).integers(0, 256, (n, 16), dtype=np.uint8)
    text[0] = np.arange(16) * 17  # FIPS-197 C.1: gives 69 c4 e0 d8 ...
    return np.zeros_like(text), text, np.arange(16, dtype=np.uint8)
