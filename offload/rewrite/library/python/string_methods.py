"""The methods of `str` and `bytes`, in the language that offload compiles. A string arrives as its codes."""

from typing import Any

import numpy as np


def string(codes: Any) -> Any:
    """The string with these codes, which nothing may write afterwards."""
    raise NotImplementedError


def codes_of(text: Any, like: Any) -> Any:
    """The codes of a string, which must be of the same class as `like`."""
    raise NotImplementedError


def shared(codes: Any) -> Any:
    """The same codes, where a container can keep a slice of them without a copy."""
    raise NotImplementedError


def ranges(like: Any, test: str) -> Any:
    """See `ranges_where`."""
    raise NotImplementedError


def in_python(function: Any, *args: Any) -> Any:
    """Have CPython work out a function of strings, or a method that is given by name."""
    raise NotImplementedError


def _stands_at(s: Any, part: Any, at: int) -> Any:
    for k in range(len(part)):  # noqa: SIM110
        if s[at + k] != part[k]:
            return False
    return True


def equal(a: Any, b: Any) -> Any:
    return len(a) == len(b) and _stands_at(a, b, 0)


def order(a: Any, b: Any) -> Any:
    """Negative if `a` comes first, and 0 if they are equal."""
    for k in range(min(len(a), len(b))):
        if a[k] != b[k]:
            return int(a[k]) - int(b[k])
    return len(a) - len(b)


def _put(out: Any, at: int, part: Any) -> Any:
    for k in range(len(part)):
        out[at + k] = part[k]
    return at + len(part)


def concatenate(first: Any, *others: Any) -> Any:
    out, at = np.empty(sum([len(part) for part in others], len(first)), first.dtype), 0
    for part in (first, *others):
        at = _put(out, at, part)
    return string(out)


def repeat(s: Any, times: Any) -> Any:
    out = np.empty(len(s) * max(times, 0), s.dtype)
    for k in range(times if len(s) else 0):
        _put(out, k * len(s), s)
    return string(out)


def character(code: Any) -> Any:
    if not 0 <= code < 0x110000:
        raise ValueError("chr() arg not in range(0x110000)")
    return string(np.full(1, code, np.uint32))


def ordinal(s: Any) -> Any:
    if len(s) != 1:
        raise TypeError(f"ord() expected a character, but string of length {len(s)} found")
    return int(s[0])


def decimal(n: Any) -> Any:
    out, at, rest = np.empty(21, np.uint32), 21, _magnitude(n)
    while rest or at == 21:
        at -= 1
        out[at] = rest % np.uint64(10) + np.uint64(48)
        rest //= np.uint64(10)
    out[at - 1] = 45
    return string(out[at - (1 if n < 0 else 0) :])


def _magnitude(n: Any) -> Any:
    return np.uint64(~n) + np.uint64(1) if n < 0 else np.uint64(n)


def integer(text: Any) -> int:
    s = codes_of(_stripped(text, None, True, True), text)
    first = 1 if len(s) and (s[0] == 43 or s[0] == 45) else 0
    # A negative total reaches the least int64.
    total, follows_digit = 0, False
    for code in s[first:]:
        digit = int(code) - 48 if 48 <= code <= 57 else _unusual_digit(s, int(code))
        if digit >= 10 and not (code == 95 and follows_digit):
            follows_digit = False
            break
        total, follows_digit = total * 10 - digit if digit < 10 else total, digit < 10
    if not follows_digit or any(28 <= code <= 31 for code in text):
        raise ValueError("invalid literal for int() with base 10")
    return total if s[0] == 45 else -total


def from_bytes(bytes: Any, byteorder: str = "big", *, signed: bool = False) -> int:
    if byteorder not in ("big", "little"):
        raise ValueError("byteorder must be either 'little' or 'big'")
    total = 0
    for k in range(len(bytes)):
        if not 0 <= (byte := int(bytes[k if byteorder == "big" else -1 - k])) < 256:
            raise ValueError("bytes must be in range(0, 256)")
        total = total * 256 + (byte - 256 if signed and k == 0 and byte > 127 else byte)
    return total


def _unusual_digit(s: Any, code: int) -> int:
    if s.dtype == np.uint32 and code > 127:
        edges = ranges(s, "isdecimal")
        place = _place(code, edges)
        return (code - int(edges[place - 1])) % 10 if place & 1 else 99
    return 99


def _window(s: Any, start: Any, end: Any) -> Any:
    low, high = 0 if start is None else int(start), len(s) if end is None else int(end)
    return max(low + len(s), 0) if low < 0 else low, max(high + len(s), 0) if high < 0 else min(high, len(s))


def _as_codes(s: Any, sub: Any) -> Any:
    """`bytes` can be searched for a number."""
    if s.dtype == np.uint32 or not isinstance(sub, (int, np.integer)):
        return codes_of(sub, s)
    if not 0 <= sub < 256:
        raise ValueError("byte must be in range(0, 256)")
    return np.full(1, sub, np.uint8)


def find(s: Any, sub: Any, start: Any = None, end: Any = None, /) -> Any:
    part, (low, high) = _as_codes(s, sub), _window(s, start, end)
    for at in range(low, high - len(part) + 1):
        if _stands_at(s, part, at):
            return at
    return -1


def rfind(s: Any, sub: Any, start: Any = None, end: Any = None, /) -> Any:
    part, (low, high) = _as_codes(s, sub), _window(s, start, end)
    for at in range(high - len(part), low - 1, -1):
        if _stands_at(s, part, at):
            return at
    return -1


def _found(at: int) -> Any:
    if at < 0:
        raise ValueError("substring not found")
    return at


def count(s: Any, sub: Any, start: Any = None, end: Any = None, /) -> Any:
    part, (at, high), total = _as_codes(s, sub), _window(s, start, end), 0
    while at <= high - len(part):
        if _stands_at(s, part, at):
            total, at = total + 1, at + max(len(part), 1)
        else:
            at += 1
    return total


def _has_end(s: Any, ends: Any, start: Any, end: Any, is_last: bool) -> Any:
    low, high = _window(s, start, end)
    for each in ends if isinstance(ends, tuple) else (ends,):
        part = codes_of(each, s)
        if high - low >= len(part) and _stands_at(s, part, high - len(part) if is_last else low):
            return True
    return False


def _place(code: Any, edges: Any) -> int:
    low, high = 0, len(edges) - 1
    if code < 128:
        high = min(high, 8)  # no test changes more often within ASCII
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if edges[middle] <= code else (low, middle)
    return low


def _passes(code: Any, edges: Any) -> bool:
    return _place(code, edges) & 1 == 1


def _all_pass(s: Any, test: str) -> Any:
    return len(s) > 0 and all(_passes(code, ranges(s, test)) for code in s)


def _is_stripped(s: Any, k: int, chars: Any) -> Any:
    if chars is None:
        return s[k] == 32 or (not 32 < s[k] < 128 and _passes(s[k], ranges(s, "isspace")))
    return s[k] in codes_of(chars, s)


def _stripped(s: Any, chars: Any, left: bool, right: bool) -> Any:
    low, high = 0, len(s)
    while left and low < high and _is_stripped(s, low, chars):
        low += 1
    while right and low < high and _is_stripped(s, high - 1, chars):
        high -= 1
    return string(s[low:high])


def _in_case(s: Any, name: str, first: Any, shift: Any) -> Any:
    out, seen = np.empty(len(s), s.dtype), 0
    for k in range(len(s)):
        code = int(s[k])
        out[k], seen = code + shift if first <= code < first + 26 else code, seen | code
    return string(out) if s.dtype == np.uint8 or seen < 128 else in_python(name, string(s))


def _is_in_case(s: Any, name: str) -> Any:
    return _passes(s[0], ranges(s, name)) if len(s) == 1 else in_python(name, string(s))


def replace(s: Any, old: Any, new: Any, most: Any = -1, /) -> Any:
    before, after, found = codes_of(old, s), codes_of(new, s), count(s, old)
    left = found if most < 0 else min(found, int(most))
    out, at, k = np.empty(len(s) + left * (len(after) - len(before)), s.dtype), 0, 0
    while left:
        stop = find(s, old, k)
        at, k, left = _put(out, _put(out, at, s[k:stop]), after), stop + len(before), left - 1
        if not len(before) and left:
            at, k = _put(out, at, s[k : k + 1]), k + 1
    _put(out, at, s[k:])
    return string(out)


def join(s: Any, items: Any, /) -> Any:
    """The buffer doubles, so that the items are gone through only once."""
    out, at, is_first = np.empty(32, s.dtype), 0, True
    for item in items:
        part = codes_of(item, s)
        if at + len(s) + len(part) > len(out):
            larger = np.empty(2 * (at + len(s) + len(part)), s.dtype)
            _put(larger, 0, out[:at])
            out = larger
        at, is_first = _put(out, at if is_first else _put(out, at, s), part), False
    return string(out[:at])


def split(s: Any, /, sep: Any = None, maxsplit: Any = -1) -> Any:
    pieces: list[Any] = []
    s, at = shared(s), 0
    if sep is None:
        while True:
            while at < len(s) and _is_stripped(s, at, None):
                at += 1
            if at == len(s):
                return pieces
            stop = len(s) if len(pieces) == maxsplit else at
            while stop < len(s) and not _is_stripped(s, stop, None):
                stop += 1
            pieces.append(string(s[at:stop]))
            at = stop
    if not len(codes_of(sep, s)):
        raise ValueError("empty separator")
    while True:
        stop = -1 if len(pieces) == maxsplit else find(s, sep, at)
        pieces.append(string(s[at : len(s) if stop < 0 else stop]))
        if stop < 0:
            return pieces
        at = stop + len(sep)


def _parted(s: Any, sep: Any, at: int, otherwise: Any) -> Any:
    if not len(sep):
        raise ValueError("empty separator")
    low, high = (otherwise, otherwise) if at < 0 else (at, at + len(sep))
    return string(s[:low]), string(s[low:high]), string(s[high:])


def pieces_of(codes: Any, bounds: Any) -> Any:
    codes = shared(codes)
    return [string(codes[bounds[k] : bounds[k + 1]]) for k in range(len(bounds) - 1)]


METHODS = {
    **{method.__name__: method for method in (find, rfind, count, replace, join, split)},
    "__contains__": lambda s, sub: find(s, sub) >= 0,
    "index": lambda s, *args: _found(find(s, *args)),
    "rindex": lambda s, *args: _found(rfind(s, *args)),
    "startswith": lambda s, prefix, start=None, end=None, /: _has_end(s, prefix, start, end, False),
    "endswith": lambda s, suffix, start=None, end=None, /: _has_end(s, suffix, start, end, True),
    "strip": lambda s, chars=None, /: _stripped(s, chars, True, True),
    "lstrip": lambda s, chars=None, /: _stripped(s, chars, True, False),
    "rstrip": lambda s, chars=None, /: _stripped(s, chars, False, True),
    "partition": lambda s, sep, /: _parted(s, sep, find(s, sep), len(s)),
    "rpartition": lambda s, sep, /: _parted(s, sep, rfind(s, sep), 0),
    "lower": lambda s: _in_case(s, "lower", 65, 32),
    "upper": lambda s: _in_case(s, "upper", 97, -32),
    "islower": lambda s: _is_in_case(s, "islower"),
    "isupper": lambda s: _is_in_case(s, "isupper"),
    "isalpha": lambda s: _all_pass(s, "isalpha"),
    "isalnum": lambda s: _all_pass(s, "isalnum"),
    "isdigit": lambda s: _all_pass(s, "isdigit"),
    "isspace": lambda s: _all_pass(s, "isspace"),
}
