"""What a call of code that is not instrumented does. Whatever is not known to be pure acts on the outside world."""

import array
import io
import random
from collections import deque
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from offload.discover.records import READ, WRITE
from offload.discover.trace.memory import ATOMS, Memory


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PURE_PACKAGES = _names(
    "builtins math cmath numpy scipy operator _operator itertools functools _functools statistics copy re string "
    "fractions decimal collections _collections dataclasses typing enum heapq _heapq bisect _bisect array json "
    "colorsys struct _struct hashlib _hashlib zlib contextlib offload"
)
_OUTSIDE = _names(
    "print input open exec eval globals breakpoint dump load save savez savez_compressed savetxt loadtxt genfromtxt "
    "fromfile tofile memmap flush seterr set_printoptions nditer rvs"
)
_WRITE_THEIR_FIRST = _names(
    "copyto put putmask place put_along_axis fill_diagonal shuffle heappush heappop heapify heapreplace heappushpop "
    "insort insort_left insort_right setitem delitem iadd isub imul itruediv iconcat pack_into delattr"
)
_MUTATORS = _names(
    "append appendleft extend extendleft insert pop popleft popitem remove clear sort reverse rotate add discard "
    "update setdefault subtract move_to_end difference_update intersection_update symmetric_difference_update "
    "fill put partition resize setfield byteswap fromlist frombytes __setitem__ __delitem__ __iadd__"
)
_LOOK_AT_NO_ITEM = _names(
    "len isinstance type id callable shape ndim size empty_like zeros_like ones_like view transpose swapaxes keys"
)
_CONTAINERS = (np.ndarray, list, dict, set, deque, bytearray, array.array)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
_MAKE_GENERATORS = _names("default_rng Random RandomState Generator SeedSequence PCG64 Philox MT19937")


class Library:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def call(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any], site: int) -> None:
        memory, name = self._memory, getattr(function, "__name__", "")
        receiver = getattr(function, "__self__", None)
        if isinstance(receiver, ModuleType):
            receiver = None
        elif receiver is None and args and hasattr(function, "__objclass__"):
            receiver, args = args[0], args[1:]
        if name in _LOOK_AT_NO_ITEM and _package(function, receiver) in _PURE_PACKAGES:
            for value in (receiver, *args):
                if isinstance(value, _CONTAINERS[1:]):
                    memory.state(value, READ, site)
        elif not self._is_special(function, name, receiver, args, site):
            outputs = _outputs(function, name, receiver, args, keywords)
            if self._acts_outside(function, name, receiver):
                self.act_outside(site)
                outputs = [*outputs, *(arg for arg in args if name != "print" and isinstance(arg, _CONTAINERS))]
            for value in outputs:
                memory.whole(value, WRITE, site)
            if receiver is not None:
                self._method(name, receiver, site)
            for value in (*args, *keywords.values()):
                self._argument(value, site)

    def act_outside(self, site: int) -> None:
        """All of the outside world is one cell."""
        self._memory.state(self, WRITE, site)

    def _is_special(self, function: Any, name: str, receiver: Any, args: Sequence[Any], site: int) -> bool:
        """Notes the calls that touch one item and no more."""
        memory = self._memory
        if isinstance(receiver, list) and name in ("append", "pop") and len(args) == (name == "append"):
            memory.state(receiver, WRITE, site)
            memory.writes[memory.stores.of(receiver).whole + len(receiver) + len(args)] = site
        elif isinstance(receiver, dict) and name in ("get", "setdefault", "pop") and args:
            changes = name == "pop" or (name == "setdefault" and args[0] not in receiver)
            memory.field(receiver, args[0], WRITE if changes else READ, site)
            if changes:
                memory.state(receiver, WRITE, site)
        elif (function is getattr or function is hasattr or function is setattr) and len(args) > 1 and type(args[1]) is str:
            memory.field(args[0], args[1], WRITE if function is setattr else READ, site)
        else:
            return False
        return True

    def _acts_outside(self, function: Any, name: str, receiver: object) -> bool:
        if isinstance(receiver, _GENERATORS) or name in _MAKE_GENERATORS:
            return False
        is_random = "random" in str(getattr(function, "__module__", "")) and _package(function, None) != "offload"
        is_pure = _package(function, receiver) in _PURE_PACKAGES or isinstance(receiver, _CONTAINERS)
        return name in _OUTSIDE or is_random or isinstance(receiver, io.IOBase) or not is_pure

    def _method(self, name: str, receiver: object, site: int) -> None:
        if isinstance(receiver, _CONTAINERS) and name not in _MUTATORS:
            self._memory.whole(receiver, READ, site)
        elif not isinstance(receiver, tuple):
            self._memory.whole(receiver, WRITE, site)

    def _argument(self, value: Any, site: int) -> None:
        if isinstance(value, _GENERATORS):
            self._memory.state(value, WRITE, site)
        elif callable(value) and not isinstance(value, type) and not hasattr(value, "__globals__"):
            # The callee may call it, as `map(log.append, values)` does.
            self.call(value, (), {}, site)
        elif type(value) not in ATOMS:
            self._memory.whole(value, READ, site)


def _package(function: object, receiver: object) -> str:
    if isinstance(function, np.ufunc):
        return "numpy"
    owner = function if receiver is None else receiver if isinstance(receiver, type) else type(receiver)
    return str(getattr(owner, "__module__", None) or type(owner).__module__).partition(".")[0]


def _outputs(function: Any, name: str, receiver: object, args: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
    out = keywords.get("out")
    outputs = list(out) if isinstance(out, tuple) else [out]
    if isinstance(function, np.ufunc):
        outputs += args[function.nin :]
    elif isinstance(receiver, np.ufunc):
        outputs += args[:1] if name == "at" else ()
    elif name in _WRITE_THEIR_FIRST and not isinstance(receiver, _CONTAINERS):
        outputs += args[:1]
    elif name in _OUT_POSITIONS and _package(function, receiver) == "numpy":
        position = _OUT_POSITIONS[name] - isinstance(receiver, np.ndarray)
        outputs += args[position : position + 1]
    return outputs


# Where NumPy's functions take `out` without its keyword.
_OUT_POSITIONS = {
    **dict.fromkeys(("dot", "outer", "concatenate", "max", "min", "any", "all", "round", "choose"), 2),
    **dict.fromkeys(("clip", "take", "sum", "prod", "mean", "cumsum", "cumprod"), 3),
}
