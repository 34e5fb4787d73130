"""Builtins and number theory, written in the language that offload compiles."""

import math
import sys
from typing import Any

import numpy as np

# From Python 3.12, `sum` carries the rounding errors of Python's own floats.
_CARRIES_ERRORS = sys.version_info >= (3, 12)


def insist(ok: Any, cause: str, fix: str) -> None:
    """Refuse, at run time, data on which compiled code cannot be sure of Python's answer."""
    raise NotImplementedError


def same_item(a: Any, b: Any) -> Any:
    """How containers compare their items."""
    return a is b or a == b


def total(items: Any, start: Any = 0) -> Any:
    lost = 0.0
    for item in items:
        following = start + item
        if _CARRIES_ERRORS and type(item) is float and type(following) is float:
            lost += (start - following) + item if abs(start) >= abs(item) else (item - following) + start
        start = following
    if _CARRIES_ERRORS and type(start) is float and lost != 0.0 and math.isfinite(lost):
        start += lost
    return start


def product(items: Any, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def fold(function: Any, items: Any, *initial: Any) -> Any:
    kept = initial or None
    for item in items:
        kept = (item if kept is None else function(kept[0], item),)
    if kept is None:
        raise TypeError("reduce() of empty iterable with no initial value")
    return kept[0]


def exists(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def always(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def extreme(items: Any, greatest: bool, key: Any, defaults: Any) -> Any:
    best: Any = None
    record: Any = None
    for item in items:
        rank = item if key is None else key(item)
        if record is None or (rank > record if greatest else rank < record):
            best, record = item, rank
    if best is None:
        if not defaults:
            raise ValueError("min() or max() of an empty sequence")
        return defaults[0]
    return best


def contains(items: Any, wanted: Any, matches: Any) -> bool:
    for item in items:  # noqa: SIM110
        if matches(item, wanted):
            return True
    return False


def backwards(sequence: Any) -> Any:
    return (sequence[k] for k in range(len(sequence) - 1, -1, -1))


def set_slice(items: Any, positions: range, values: Any) -> None:
    values = list(values)
    if len(values) != len(positions):
        insist(positions.step != 1, "a list that changes its length cannot be compiled", "keep the slice's length")
        raise ValueError("attempt to assign a sequence to an extended slice of another size")
    for k, position in enumerate(positions):
        items[position] = values[k]


def are_equal(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all(same_item(x, y) for x, y in zip(a, b))


def integer_power(base: Any, exponent: Any, one: Any) -> Any:
    while exponent > 0:
        if exponent & 1:
            one = one * base
        exponent = exponent >> 1
        if exponent > 0:
            base = base * base
    return one


def multiply_modulo(a: int, b: int, modulus: int) -> int:
    """For 0 <= a, b < modulus."""
    if modulus <= 3037000499:
        return a * b % modulus
    result = 0
    while b > 0:
        if b & 1:
            result = result - (modulus - a) if result >= modulus - a else result + a
        a = a - (modulus - a) if a >= modulus - a else a + a
        b >>= 1
    return result


def power_modulo(base: int, exponent: int, modulus: int) -> int:
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    size = abs(modulus)
    base, result = base % size, 1 % size
    if exponent < 0:
        inverse, following, a, b = 0, 1, size, base
        while b:
            inverse, following, a, b = following, inverse - a // b * following, b, a % b
        if a != 1:
            raise ValueError("base is not invertible for the given modulus")
        base, exponent = inverse % size, -exponent
    while exponent > 0:
        if exponent & 1:
            result = multiply_modulo(result, base, size)
        base = multiply_modulo(base, base, size)
        exponent >>= 1
    return result % modulus


def long_division(a: int, b: int) -> float:
    """`a / b` rounded once, for ints too large to be floats."""
    negative = (a < 0) != (b < 0)
    top = np.uint64(np.abs(np.int64(a)))
    bottom = np.uint64(np.abs(np.int64(b)))
    quotient, rest, scale = top // bottom, top % bottom, 1.0
    while quotient < 1 << 56 and rest != 0:
        carry = rest >= bottom - rest
        rest = rest - (bottom - rest) if carry else rest + rest
        quotient = quotient + quotient + carry
        scale *= 0.5
    magnitude = float(quotient | (rest != 0)) * scale
    return -magnitude if negative else magnitude


def gcd(a: Any, b: Any) -> Any:
    a, b = abs(a), abs(b)
    while b:
        a, b = b, a % b
    return a


def lcm(a: Any, b: Any) -> Any:
    return abs(a) // gcd(a, b) * abs(b) if a else a


def isqrt(n: int) -> int:
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = min(int(math.sqrt(n)), 3037000499)
    if root * root > n:
        return root - 1
    return root + 1 if n - root * root > 2 * root else root


def perm(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("the arguments must be non-negative integers")
    result = int(k <= n)
    for factor in range(n - k if k <= n else n, n):
        result *= factor + 1
    return result


def comb(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("the arguments must be non-negative integers")
    result = int(k <= n)
    for step in range(min(k, n - k)):
        common = gcd(result, step + 1)
        result = result // common * ((n - step) // ((step + 1) // common))
    return result


def round_integer(n: Any, digits: int) -> Any:
    if digits >= 0:
        return n
    unit = 10 ** min(-digits, 18)
    quotient, rest = divmod(n, unit)
    return (quotient + (2 * rest > unit or (2 * rest == unit and quotient % 2 == 1))) * unit * (digits >= -18)


def _halves(x: float) -> tuple[float, float]:
    spread = 134217729.0 * x
    high = spread - (spread - x)
    return high, x - high


def _product_error(x: float, y: float) -> float:
    """The exact product less the rounded one, by Dekker's method."""
    (a, b), (c, d) = _halves(x), _halves(y)
    return ((a * c - x * y) + a * d + b * c) + b * d


def round_float(x: float, scale: float) -> float:
    """To the nearest multiple of `1 / scale`, judging ties by the exact product as Python does."""
    scaled = x * scale
    if not abs(scaled) < 2.0**53:
        return x
    error = _product_error(x, scale)
    nearest = float(np.rint(scaled))
    if abs(scaled - nearest) == 0.5 and error != 0.0:
        nearest = scaled + math.copysign(0.5, error)
    return math.copysign(nearest / scale, x)


def round_to_multiple(x: float, unit: float) -> float:
    """The remainder is exact, so only the difference rounds, as it does when Python reads its digits back."""
    return math.copysign(x - remainder(x, unit), x) if math.isfinite(x) else x


def is_close(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = float(a), float(b)
    if a == b or math.isinf(a) or math.isinf(b):
        return a == b
    return bool(abs(b - a) <= abs(rel_tol * b) or abs(b - a) <= abs(rel_tol * a) or abs(b - a) <= abs_tol)


def distance(p: Any, q: Any) -> float:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    if isinstance(p, tuple) and isinstance(q, tuple):
        return math.hypot(*[float(a) - float(b) for a, b in zip(p, q)])
    longest, rough = 0.0, 0.0
    for a, b in zip(p, q):
        side = abs(float(a) - float(b))
        longest, rough = max(longest, side), rough + side
    if longest == 0.0 or math.isinf(longest) or math.isnan(rough):
        return longest if math.isinf(longest) else rough
    # As in `hypot`: scale exactly, carry the errors of the sum of squares, and correct the root by the residual.
    exponent = math.frexp(longest)[1]
    total = lost = 0.0
    for a, b in zip(p, q):
        side = math.ldexp(float(a) - float(b), -exponent)
        square = side * side
        lost += _product_error(side, side) + (min(total, square) - ((total + square) - max(total, square)))
        total += square
    root = math.sqrt(total)
    root += ((total - root * root) - _product_error(root, root) + lost) / (2.0 * root)
    return float(ldexp(np.float64(root), exponent))


def _two_to(n: int) -> Any:
    return np.int64(n + 1023 << 52).view(np.float64)


def ldexp(x: Any, n: int) -> Any:
    """In three steps, of which only the last can round."""
    n = min(max(n, -2200), 2200)
    for _ in range(2):
        step = 1023 if n > 1023 else -969 if n < -1022 else 0
        x, n = x * _two_to(step), n - step
    return x * _two_to(min(max(n, -1022), 1023))


def frexp(x: Any) -> tuple[Any, int]:
    if x == 0 or not np.isfinite(x):
        return x, 0
    tiny = abs(x) < 2.0**-1022
    exponent = int((x * 2.0**64 if tiny else x).view(np.int64) >> 52 & 2047) - (1086 if tiny else 1022)
    return ldexp(x, -exponent), exponent


def remainder(x: float, y: float) -> float:
    if math.isfinite(x) and math.isinf(y):
        return x
    size = abs(y)
    rest = math.fmod(abs(x), size)
    other = size - rest
    if rest == other:
        rest -= 2.0 * math.fmod(0.5 * (abs(x) - rest), size)
    elif rest > other:
        rest = -other
    return math.copysign(1.0, x) * rest


def fsum(items: Any) -> float:
    partials, count, special = np.empty(40), 0, 0.0
    for item in items:
        x, kept = float(item), 0
        if not math.isfinite(x):
            if math.isinf(x) and x == -special:
                raise ValueError("-inf + inf in fsum")
            special += x
            continue
        for k in range(count):
            y = float(partials[k])
            if abs(x) < abs(y):
                x, y = y, x
            x, low = x + y, y - ((x + y) - x)
            if low != 0.0:
                partials[kept] = low
                kept += 1
        if not math.isfinite(x):
            raise OverflowError("intermediate overflow in fsum")
        partials[kept] = x
        count = kept + 1
    high = low = 0.0
    while count > 0 and low == 0.0:
        count -= 1
        y = float(partials[count])
        high, low = high + y, y - ((high + y) - high)
    # What is left decides a tie.
    if count > 0 and (low < 0.0) == (partials[count - 1] < 0.0) and (high + 2.0 * low) - high == 2.0 * low:
        high += 2.0 * low
    return special if special != 0.0 else high
