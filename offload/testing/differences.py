"""The first difference between what compiled code gave and what plain Python did, in words."""

import pickle
from contextlib import suppress
from enum import Enum

import numpy as np

from offload.testing.tolerance import Tolerance
from offload.testing.values import Array, members

_NUMBERS = (bool, int, float, complex, np.number, np.bool_, np.void, np.ndarray)
_WEAK = (bool, int, float, complex)


class Differences:
    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._seen: set[tuple[int, int]] = set()

    def first(self, where: str, got: object, want: object) -> str | None:
        if got is want:
            return None
        if _is_numeric(want) and _is_numeric(got):
            return self._numbers(where, got, want)
        gots, wants = members(got), members(want)
        if gots is None or wants is None or type(got) is not type(want):
            same = type(got) is type(want) and _equal(got, want)
            return None if same else _both(where, f"{got!r:.200}", f"{want!r:.200}")
        if gots.keys() != wants.keys():
            return _both(where, f"the members {' '.join(gots):.200}", f"{' '.join(wants):.200}")
        if (id(got), id(want)) in self._seen:
            return None
        self._seen.add((id(got), id(want)))
        return next(filter(None, (self.first(where + key, gots[key], wants[key]) for key in wants)), None)

    def _numbers(self, where: str, got: object, want: object) -> str | None:
        gots, wants = np.asarray(got), np.asarray(want)
        # A variable that is a Python number on one path has its NumPy type on all.
        if type(want) in _WEAK and wants.dtype != object and np.result_type(gots.dtype, want) == gots.dtype:  # type: ignore[arg-type]
            if gots.dtype.kind in "iu":
                return None if gots.shape == () and gots.item() == want else _both(where, repr(got), repr(want))
            wants = wants.astype(gots.dtype)
        if (gots.dtype, gots.shape) != (wants.dtype, wants.shape):
            return _both(where, _described(gots), _described(wants))
        return self._elements(where, gots, wants)

    def _elements(self, where: str, got: Array, want: Array) -> str | None:
        if want.dtype.names:
            found = (self._elements(f"{where}[{name!r}]", got[name], want[name]) for name in want.dtype.names)
            return next(filter(None, found), None)
        same, inexact = got == want, want.dtype.kind in "fc"
        if inexact:
            with np.errstate(all="ignore"):
                same = same | (np.isnan(got) & np.isnan(want)) | (np.abs(got - want) <= self._tolerance.allowed(want))
        if np.all(same):
            return None
        at = np.unravel_index(np.argmin(same), want.shape)
        text = _both(where + (str([int(i) for i in at]) if at else ""), str(got[at]), str(want[at]))
        if inexact and np.isfinite(got[at]) and np.isfinite(want[at]):
            text += f", {max(ulps(got[at].real, want[at].real), ulps(got[at].imag, want[at].imag))} ulp apart"
        return text + (f" ({want.size - np.count_nonzero(same)} of {want.size} elements differ)" if at else "")


def _is_numeric(value: object) -> bool:
    """Arrays of objects, dates and text are not."""
    return isinstance(value, _NUMBERS) and getattr(value, "dtype", np.dtype(int)).kind in "biufcV"


def _equal(got: object, want: object) -> bool:
    """Copies of something that is only ever equal to itself cannot be told apart."""
    if type(want).__eq__ is object.__eq__ and not isinstance(want, type | Enum):
        return True
    with suppress(ValueError):
        if np.all(got == want):
            return True
    # `==` fails on a NaN or an array inside.
    with suppress(TypeError, AttributeError, pickle.PickleError):
        return pickle.dumps(got) == pickle.dumps(want)
    return False


def ulps(a: np.floating, b: np.floating) -> int:
    """How many steps lead from one float to another of its type."""

    def ordinal(x: np.floating) -> int:
        magnitude = int(np.abs(x).view(f"u{x.itemsize}"))
        return -magnitude if x < 0 else magnitude

    return abs(ordinal(a) - ordinal(b))


def _described(array: Array) -> str:
    return f"{array.dtype}{list(array.shape)}" if array.shape else f"{array} ({array.dtype})"


def _both(where: str, got: str, want: str) -> str:
    return f"{where}: got {got}, plain Python gives {want}"
