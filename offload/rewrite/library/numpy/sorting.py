"""Quicker ways to NumPy's answers for long vectors, which library nodes call instead.

NumPy sorts integers several times faster than it finds the order that sorts them. So each key's position goes into its
low bits, and the packed keys are sorted.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_LONG = 1 << 13
_SAMPLE = 256
_EXTRAS = {"return_index", "return_inverse", "return_counts"}


def _is_long(keys: Any, kinds: str) -> bool:
    """NumPy has a radix sort for keys of one or two bytes."""
    is_vector = type(keys) is np.ndarray and keys.ndim == 1
    return is_vector and len(keys) >= _LONG and keys.dtype.kind in kinds and keys.itemsize > 2 and keys.dtype.isnative


def _ranks(keys: Any) -> Any:
    """Unsigned integers from 0, in the order of keys that are not NaN. The two zeros are equal."""
    if keys.dtype.kind == "f":
        integer = f"i{keys.itemsize}"
        signs, keys = keys.view(integer) >> 8 * keys.itemsize - 1, np.abs(keys).view(integer)
        keys ^= signs
        keys -= signs
    return np.subtract(keys, keys.min(), dtype=np.uint64, casting="unsafe")


def _stable_order(keys: Any) -> tuple[Any, Any]:
    """And the keys in that order."""
    packed, room = _ranks(keys), (len(keys) - 1).bit_length()
    packed >>= max(int(packed.max()).bit_length() + room - 64, 0)
    packed <<= room
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    order = np.bitwise_and(packed.view(np.int64), (1 << room) - 1, out=packed.view(np.int64))
    ordered = keys.take(order)
    if (ordered[1:] < ordered[:-1]).any():
        # Keys differ in bits for which there was no room. A stable sort is quick on what is nearly sorted.
        mended = ordered.argsort(kind="stable")
        return order.take(mended), ordered.take(mended)
    return order, ordered


def _is_in_runs(keys: Any) -> bool:
    """A guess from a sample. NumPy's stable sort merges long runs faster than they can be sorted afresh."""
    sample = keys[:: len(keys) // _SAMPLE]
    return bool(abs(np.mean(sample[1:] < sample[:-1]) - 0.5) > 0.25)


def argsort(a: Any, *args: Any, **options: Any) -> Any:
    stable = not args and options in ({"kind": "stable"}, {"kind": "mergesort"}, {"stable": True})
    if stable and _is_long(a, "iuf") and not _is_in_runs(a) and not np.isnan(a.min()):
        return _stable_order(a)[0]
    return np.argsort(a, *args, **options)


def unique(ar: Any, *args: Any, **options: Any) -> Any:
    if args or not _is_long(ar, "iu") or _is_in_runs(ar) or options.keys() - _EXTRAS:
        return np.unique(ar, *args, **options)
    index, inverse = options.get("return_index"), options.get("return_inverse")
    order, ordered = _stable_order(ar) if index or inverse else (ar, np.sort(ar))
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    found = [ordered.take(starts), order.take(starts)] if index else [ordered.take(starts)]
    counts = np.diff(starts, append=len(ar))
    if inverse:
        found.append(np.empty_like(order))
        found[-1][order] = np.arange(len(starts)).repeat(counts)
    found += [counts] * bool(options.get("return_counts"))
    return tuple(found) if len(found) > 1 else found[0]


QUICKER: dict[Any, Callable[..., Any]] = {np.argsort: argsort, np.unique: unique}
