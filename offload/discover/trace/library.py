"""What a call of code that is not instrumented does. Whatever is not known to be pure acts on the outside world."""

import array
import inspect
import io
import random
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from offload.discover.records import READ, WRITE
from offload.discover.trace.introspection import NUMBERS, dictionary_of, is_instrumented, length_of
from offload.discover.trace.memory import Memory
from offload.rewrite.graph.names import MAY_GIVE_VIEWS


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
_IN_PLACE = _names("iadd isub imul imatmul itruediv ifloordiv imod ipow ilshift irshift iand ior ixor iconcat")
_WRITE_THEIR_FIRST = _IN_PLACE | _names(
    "copyto put putmask place put_along_axis fill_diagonal shuffle heappush heappop heapify heapreplace heappushpop "
    "heappush_max heappop_max heapify_max heapreplace_max heappushpop_max insort insort_left insort_right setitem "
    "delitem setattr delattr"
)
# By the name of the function or of its type: what these do to their arguments is not known.
_MAY_WRITE_ALL = _names("methodcaller call fortran pack_into")
_MUTATORS = frozenset(f"__{name}__" for name in _IN_PLACE) | _names(
    "append appendleft extend extendleft insert pop popleft popitem remove clear sort reverse rotate add discard "
    "update setdefault subtract move_to_end difference_update intersection_update symmetric_difference_update "
    "fill put partition resize setfield byteswap fromlist frombytes fromunicode __setitem__ __delitem__ __init__"
)
_LOOK_AT_NO_ITEM = _names("len isinstance type id callable shape ndim size empty_like zeros_like ones_like view keys")
_TOUCH_ONE_ITEM = _names("append pop get setdefault getattr hasattr setattr")
_GROWING = (list, dict, set, deque, bytearray, array.array)
_CONTAINERS = (np.ndarray, *_GROWING)
_VALUES = (np.ndarray, np.void)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
_MAKE_GENERATORS = _names("default_rng Random RandomState Generator SeedSequence PCG64 Philox MT19937")

# Where NumPy's functions take `out` without its keyword. Most others have a signature that tells.
_OUT_POSITIONS = {
    **dict.fromkeys(("dot", "outer", "concatenate", "max", "min", "any", "all", "round", "choose"), 2),
    **dict.fromkeys(("argmax", "argmin"), 2),
    **dict.fromkeys(("clip", "take", "sum", "prod", "mean", "std", "var", "cumsum", "cumprod", "compress"), 3),
}
_UFUNC_OUTPUTS = {"at": slice(1), "reduce": slice(3, 4), "accumulate": slice(3, 4), "reduceat": slice(4, 5)}
_OUT_KEYWORDS = ("out", "output")
_NONE = slice(0)


class Library:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._outside = memory.stores.of(self).whole
        self._known: dict[object, _Behaviour] = {}

    def act_outside(self, site: int) -> None:
        """All of the outside world is one address."""
        self._memory.writes[self._outside] = site

    def call(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any], site: int) -> None:
        """Looking at an object may run its class's code, which must not be looked at in its turn."""
        was_on, self._memory.on = self._memory.on, False
        try:
            self._note_call(function, args, keywords, site)
        finally:
            self._memory.on = was_on

    def _note_call(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any], site: int) -> None:
        while isinstance(function, partial):
            function, args, keywords = function.func, (*function.args, *args), {**function.keywords, **keywords}
        memory, name = self._memory, getattr(function, "__name__", "")
        if name in MAY_GIVE_VIEWS and _gives_view(function, args, keywords):
            return
        receiver = getattr(function, "__self__", None)
        if type(receiver) is ModuleType:
            receiver = None
        elif receiver is None and args and (hasattr(function, "__objclass__") or _is_method_of(args[0], function)):
            receiver, args = args[0], args[1:]
        if name in _TOUCH_ONE_ITEM and self._note_one_item(name, receiver, args, site):
            return
        owner = function if receiver is None else receiver
        key = owner if isinstance(owner, type) else type(owner), name, getattr(function, "__module__", None)
        behaviour = self._known.get(key) or self._known.setdefault(key, _behaviour(function, name, receiver))
        if not behaviour.reads_items:
            for value in (receiver, *args):
                if isinstance(value, _GROWING):
                    memory.state(value, READ, site)
            return
        if behaviour.acts_outside:
            self.act_outside(site)
        if receiver is not None:
            memory.whole(receiver, behaviour.on_receiver, site)
        for value in args[behaviour.outputs]:
            memory.whole(value, WRITE, site)
        if keywords or name == "nan_to_num":
            in_place = name == "nan_to_num" and not keywords.get("copy", args[1] if args[1:] else True)
            # Without a positional argument, the one that it writes is among the keywords.
            in_place |= not args and behaviour.outputs.stop in (1, None) and not behaviour.outputs.start
            args = (*args, *keywords.values())
            for out in map(keywords.get, _OUT_KEYWORDS):
                for value in out if isinstance(out, tuple) else (out,):
                    memory.whole(value, WRITE, site)
            if in_place or any(key.startswith("overwrite_") and given for key, given in keywords.items()):
                for value in args:
                    memory.whole(value, WRITE, site)
        for value in args:
            if type(value) not in NUMBERS:
                self.argument(value, site)

    def _note_one_item(self, name: str, receiver: Any, args: Sequence[Any], site: int) -> bool:
        """Whether this is a call that touches one item and no more."""
        memory = self._memory
        if isinstance(receiver, list) and len(args) == (name == "append"):
            whole = memory.stores.of(receiver).whole
            memory.writes[whole] = memory.writes[whole + length_of(receiver) + len(args)] = site
        elif isinstance(receiver, dict) and args:
            changes = name == "pop" or (name == "setdefault" and not dict.__contains__(receiver, args[0]))
            memory.field(receiver, args[0], WRITE if changes else READ, site)
            if changes:
                memory.state(receiver, WRITE, site)
        elif name.endswith("attr") and len(args) > 1 and type(args[1]) is str and not isinstance(args[0], _VALUES):
            memory.field(args[0], args[1], WRITE if name == "setattr" else READ, site)
            for cls in type(args[0]).__mro__[:-1] if dictionary_of(args[0]) is not None else ():
                memory.field(cls, args[1], READ, site)
        else:
            return False
        return True

    def argument(self, value: Any, site: int) -> None:
        if not callable(value):
            self._memory.whole(value, WRITE if isinstance(value, _GENERATORS) else READ, site)
        elif not isinstance(value, type) and not is_instrumented(getattr(value, "__func__", value)):
            # The callee may call it, as `map(log.append, values)` does.
            self.call(value, (), {}, site)


@dataclass(frozen=True, slots=True)
class _Behaviour:
    """`outputs` picks the positional arguments that a function writes."""

    reads_items: bool
    acts_outside: bool
    on_receiver: str
    outputs: slice


def _behaviour(function: Any, name: str, receiver: object) -> _Behaviour:
    package = _package(function, receiver)
    is_pure = package in _PURE_PACKAGES or isinstance(receiver, _CONTAINERS)
    is_random = "random" in str(getattr(function, "__module__", "")) and package != "offload"
    acts_outside = name in _OUTSIDE or is_random or isinstance(receiver, io.IOBase) or not is_pure
    acts_outside &= not isinstance(receiver, _GENERATORS) and name not in _MAKE_GENERATORS
    keeps_receiver = isinstance(receiver, tuple) or (isinstance(receiver, _CONTAINERS) and name not in _MUTATORS)
    may_write_all = (acts_outside and not is_pure) or not _MAY_WRITE_ALL.isdisjoint((name, type(function).__name__))
    outputs = slice(None) if may_write_all else _outputs(function, name, receiver, package)
    reads_items = not (is_pure and name in _LOOK_AT_NO_ITEM)
    return _Behaviour(reads_items, acts_outside, READ if keeps_receiver else WRITE, outputs)


def _is_method_of(value: object, function: Any) -> bool:
    """As in `Counter.update(counts, words)`."""
    return any(vars(cls).get(getattr(function, "__name__", "")) is function for cls in type(value).__mro__)


def _gives_view(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> bool:
    """A view reads nothing until it is used. Only NumPy knows whether it has to copy, so it is asked."""
    receiver = getattr(function, "__self__", None)
    source = receiver if type(receiver) is np.ndarray else args[0] if args else None
    if type(source) is not np.ndarray or _package(function, source if source is receiver else None) != "numpy":
        return False
    try:
        return bool(np.may_share_memory(function(*args, **keywords), source))
    except (TypeError, ValueError, IndexError):
        return False


def _package(function: object, receiver: object) -> str:
    if isinstance(function, np.ufunc):
        return "numpy"
    owner = function if receiver is None else receiver if isinstance(receiver, type) else type(receiver)
    return str(getattr(owner, "__module__", None) or type(owner).__module__).partition(".")[0]


def _outputs(function: Any, name: str, receiver: object, package: str) -> slice:
    if isinstance(function, np.ufunc):
        return slice(function.nin, None)
    if isinstance(receiver, np.ufunc):
        return _UFUNC_OUTPUTS.get(name, _NONE)
    if name in _WRITE_THEIR_FIRST and not isinstance(receiver, _CONTAINERS):
        return slice(1)
    if name in _OUT_POSITIONS and package == "numpy":
        position = _OUT_POSITIONS[name] - isinstance(receiver, np.ndarray)
        return slice(position, position + 1)
    with suppress(TypeError, ValueError):
        for position, parameter in enumerate(inspect.signature(function).parameters.values()):
            if parameter.name in _OUT_KEYWORDS and parameter.kind is not parameter.KEYWORD_ONLY:
                return slice(position, position + 1)
    return _NONE
