"""Random numbers as pure functions of a seed and some counters, so that a loop may draw them in any order.

The generator is Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011).
Sections compile this very source, as they do any helper. It uses only operations that every target rounds alike,
which is why it has its own logarithm and sine.

Example:
    @section
    def add_noise(a, seed):
        for i in parallel_loop(len(a)):
            a[i] += random.normal(seed, i)
"""

import math

import numpy as np

__all__ = ["integers", "normal", "uniform"]

# 32 bits each, held in 64 so that the product of two does not wrap.
Word = np.uint64
Words = tuple[Word, Word, Word, Word]
Integer = int | np.integer


def uniform(seed: Integer, *counters: Integer) -> float:
    """A float in [0, 1), with 53 random bits.

    Example:
        assert random.uniform(42, 7) == random.uniform(42, 7) != random.uniform(42, 8)
    """
    a, b, _, _ = _draw(seed, counters)
    return _fraction(a, b)


def normal(seed: Integer, *counters: Integer) -> float:
    """A float from the standard normal distribution, by the Box-Muller transform.

    Example:
        noise = [random.normal(42, i) for i in range(8)]
    """
    a, b, c, d = _draw(seed, counters)
    radius = math.sqrt(abs(2.0 * _log(1.0 - _fraction(a, b))))
    return radius * _sin((_fraction(c, d) - 0.5) * math.pi)


def integers(low: Integer, high: Integer, seed: Integer, *counters: Integer) -> int:
    """An int from `low` to below `high`. The chances of any two differ by less than one part in 2**64.

    Example:
        dice = [random.integers(1, 7, 42, i) for i in range(8)]
    """
    if low >= high:
        raise ValueError("low must be less than high")
    span_low, span_high = _split(int(high) - int(low))
    # The integer part of the span times a 128-bit fraction, by long multiplication.
    carry = np.uint64(0)
    for word in _draw(seed, counters):
        part = word * span_low + (carry & 0xFFFFFFFF)
        carry = word * span_high + (carry >> 32) + (part >> 32)
    return int(low) + int(np.int64(carry))


def philox(counter: Words, key: tuple[Word, Word]) -> Words:
    a, b, c, d = counter
    k0, k1 = key
    for _ in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9):  # a tuple unrolls, so the loop round a draw can use SIMD
        left, right = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (right >> 32) ^ b ^ k0, right & 0xFFFFFFFF, (left >> 32) ^ d ^ k1, left & 0xFFFFFFFF
        k0, k1 = (k0 + 0x9E3779B9) & 0xFFFFFFFF, (k1 + 0xBB67AE85) & 0xFFFFFFFF
    return a, b, c, d


def _draw(seed: Integer, counters: tuple[Integer, ...]) -> Words:
    """A block holds two counters. With more, its output is the key of the next block."""
    key = _split(seed)
    # A missing counter counts as -2**63, so that (i,) and (i, 0) draw different numbers.
    zero, sign = np.uint64(0), np.uint64(0x80000000)
    block = zero, sign, zero, sign
    for position, counter in enumerate(counters):
        if position > 0 and position % 2 == 0:
            k0, k1, _, _ = philox(block, key)
            key, block = (k0, k1), (zero, sign, zero, sign)
        low, high = _split(counter)
        block = low, high, block[0], block[1]
    return philox(block, key)


def _split(value: Integer) -> tuple[Word, Word]:
    # `>> 0` rejects floats, which the cast would cut short.
    bits = np.uint64(np.int64(value >> 0))
    return bits & 0xFFFFFFFF, bits >> 32


def _fraction(a: Word, b: Word) -> float:
    return float(np.int32(a >> 5)) * 2.0**-27 + float(np.int32(b >> 6)) * 2.0**-53


def _log(x: float) -> float:
    """For x from 2**-53 to 1: scale it to within a factor of sqrt(2) of 1, then sum the series of atanh."""
    halvings = 0.0
    for bits in (32, 16, 8, 4, 2, 1):
        if x * 2.0**bits < 1.4142135623730951:
            x, halvings = x * 2.0**bits, halvings + bits
    t = (x - 1.0) / (x + 1.0)
    series = 0.0
    for power in (21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1):
        series = series * (t * t) + 2.0 / power
    return t * series - halvings * 0.6931471805599453


def _sin(x: float) -> float:
    """For x from -pi/2 to pi/2, by Taylor's series."""
    series = 1.0
    for power in (21, 19, 17, 15, 13, 11, 9, 7, 5, 3):
        series = 1.0 - series * (x * x) * (1.0 / (power * (power - 1)))
    return x * series
