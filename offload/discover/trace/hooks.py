"""What instrumented code calls. A hook does what the code that it stands for would, and raises what that would."""

import itertools
import math
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial, reduce
from inspect import CO_OPTIMIZED
from operator import index, length_hint
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numpy import ndarray

from offload.discover.records import READ, REWRITE, WRITE, BlockTrace, LoopTrace, Trace
from offload.discover.trace.footprints import Footprint
from offload.discover.trace.introspection import (
    ATOMS,
    NUMBERS,
    PREFIX,
    SEQUENCES,
    dictionary_of,
    extends_a_container,
    has_own_operators,
    is_instrumented,
    is_users_class,
    length_of,
    only_holds,
    slots_of,
)
from offload.discover.trace.iteration import LAZY, Iteration, comes_in_order
from offload.discover.trace.library import Library
from offload.discover.trace.stores import sliced
from offload.discover.trace.watchers import BlockPass, LoopRun, Watch
from offload.errors import Span

# The statements of a block are compared on so many passes through it.
WATCHED_PASSES = 16
_RESIZABLE = (dict, *SEQUENCES)
_FLOATS = (float, np.floating)
_NATIVE = frozenset({BuiltinFunctionType, np.ufunc, type(np.sum)})
_UNWATCHED = nullcontext()
_LAZY = frozenset(map(id, (iter, *LAZY)))
_TAKE_A_FUNCTION = (map, filter, itertools.starmap, itertools.filterfalse, itertools.takewhile, itertools.dropwhile)
_LOOK_INTO_ITEMS = (itertools.starmap, itertools.groupby, itertools.compress)
_ON_NUMBERS = (abs, min, max, int, float, bool, complex, round, range, pow, divmod, np.float32, np.float64)
_PURE_ON_ATOMS = frozenset(map(id, (*_ON_NUMBERS, *vars(math).values())))


class Variables:
    """Stands for the variables of one call, of which nested functions assign some."""


class Hooks(Watch):
    slice, variables, forever = slice, Variables, itertools.repeat(None)

    def __init__(self, budget: int) -> None:
        super().__init__([], budget)
        self.trace = Trace()
        self._library = Library(self)
        self._iteration = Iteration(self, self.get)
        self.items, self.unpacked = self._iteration.items, self._iteration.unpacked
        self._objects, self._arrays = self.stores.objects, self.stores.arrays
        self._thread = threading.get_ident()
        self._loops: list[tuple[LoopTrace, bool, list[LoopRun]]] = []
        self._blocks: list[tuple[BlockTrace, LoopTrace | None, dict[int, dict[int, Footprint]]]] = []
        # By site and `id`, since hashing code is slow.
        self._calls: dict[tuple[int, int], CodeType] = {}

    def add_loop(self, span: Span, is_sequential: bool) -> int:
        self._loops.append((self.trace.loops.setdefault(span, LoopTrace()), is_sequential, []))
        return len(self._loops) - 1

    def add_block(self, span: Span) -> int:
        self._blocks.append((self.trace.blocks.setdefault(span, BlockTrace()), self.trace.loops.get(span), {}))
        return len(self._blocks) - 1

    def finish(self) -> Trace:
        for (site, _), code in self._calls.items():
            self.trace.calls.add((self.sites[site].span, Span(code.co_filename, code.co_firstlineno)))
        return self.trace

    # Loops and blocks

    def loop(self, number: int, source: Any, site: int) -> AbstractContextManager[Any]:
        """`with loop(...) as items: for x in items`."""
        trace, is_sequential, spare = self._loops[number]
        if not self.on or threading.get_ident() != self._thread:
            trace.sampled = True
            return nullcontext(source)
        if comes_in_order(source):
            trace.obstacle = "it takes its items from a generator or a file, which gives them in order"
        run = spare.pop() if spare else LoopRun(self, trace, is_sequential, spare)
        run.items = source if type(source) is range else self.items(source, site)
        run.length = length_hint(source) if type(source) in (range, list, tuple, ndarray) else 0
        return run

    def count(self, number: int) -> None:
        """An iteration of a loop that cannot be watched, and is sequential in any case."""
        trace = self._loops[number][0]
        trace.runs, trace.iterations = 1, trace.iterations + 1

    def block(self, number: int) -> AbstractContextManager[None]:
        trace, loop, histories = self._blocks[number]
        if trace.passes >= WATCHED_PASSES or not self.on or threading.get_ident() != self._thread:
            histories.clear()
            return _UNWATCHED
        trace.passes += 1
        return BlockPass(self, trace, number, sys._getframe(1), histories.setdefault(loop.runs, {}) if loop else None)

    def step(self, number: int, position: int) -> None:
        block = self.current_block
        if block and block.number == number and block.frame is sys._getframe(1):
            block.step(position)

    # Values

    def use(self, value: Any, site: int) -> Any:
        """An operand, all of which is read. The operators of the user's classes note for themselves what they read."""
        if type(value) not in ATOMS and self.on:
            if has_own_operators(type(value)):
                self.whole(value, READ, site, deep=0)
            else:
                self.whole(value, READ, site)
        return value

    def matched(self, value: Any, site: int, *constants: Callable[[], object]) -> Any:
        """The subject of a `match`. `constants` note the fields that its patterns name, as in `case mode.fast`."""
        for note in constants:
            with suppress(Exception):
                note()
        if self.on:
            self.whole(value, READ, site)
        return value

    def length(self, value: Any, site: int) -> Any:
        """A value of which only the length or the keys matter, unless it is an array."""
        if type(value) not in ATOMS and self.on:
            self.extent(value, site)
        return value

    def searched(self, value: Any, site: int) -> Any:
        return self.length(value, site) if issubclass(type(value), dict | set) else self.use(value, site)

    def accumulator(self, value: Any, site: int) -> Any:
        """The old value in `s = s + v`."""
        if type(value) in NUMBERS:
            return value
        if not _is_elementwise(value):
            self.trace.not_numbers.add((self.sites[site].span, self.sites[site].variable))
        return self.use(value, site)

    def in_place(self, old: Any, site: int, value: Any) -> Any:
        """`old += value`, which changes an array or a list where it is."""
        if type(old) not in NUMBERS:
            self.changed(old, site)
        return value if type(value) in ATOMS else self.use(value, site)

    def changed(self, value: Any, site: int) -> None:
        if not _is_elementwise(value):
            self.trace.not_numbers.add((self.sites[site].span, self.sites[site].variable))
        if self.on and isinstance(value, (ndarray, set, *_RESIZABLE)):
            self.whole(value, self.mode(value, site), site)
        elif self.on and hasattr(value, "__iadd__") and not is_instrumented(type(value).__iadd__):
            self.whole(value, WRITE, site)

    def mode(self, value: object, site: int) -> str:
        """Only numbers can be folded in any order."""
        mode = self.sites[site].mode
        return mode if mode is not REWRITE and (type(value) in NUMBERS or _is_elementwise(value)) else WRITE

    # Subscripts

    def get(self, container: Any, key: Any, site: int, is_operand: bool) -> Any:
        kind = type(container)
        if kind is not list and kind is not ndarray and self.on and issubclass(kind, defaultdict):
            self._may_add(container, key, site)
        try:
            value = container[key]
        except LookupError:
            if self.on and kind is not ndarray:
                self.extent(container, site)
            raise
        if not self.on:
            return value
        if kind is list and type(key) is int and key >= 0:
            store = self._objects.get(id(container)) or self.stores.of(container)
            self.reads[store.whole + 1 + key] = site
        elif kind is ndarray and type(value) in NUMBERS and (address := self._element(container, key)):
            self.reads[address] = site
            return value
        elif issubclass(kind, ndarray) and isinstance(value, ndarray) and container.dtype != object:
            self._part(container, key, value, site)
        elif kind is not tuple:
            self.item(container, key, READ, site)
        return self.use(value, site) if is_operand and type(value) not in ATOMS else value

    def old_item(self, container: Any, key: Any, site: int) -> Any:
        if self.on and issubclass(type(container), dict):
            self._may_add(container, key, site)
        return container[key]

    def _may_add(self, container: Any, key: Any, site: int) -> None:
        if not dict.__contains__(container, key):
            self.state(container, WRITE, site)

    def folded(self, container: Any, key: Any, site: int) -> Any:
        """The old value in `a[k] = a[k] + v` or `if v < a[k]: a[k] = v`."""
        value = self.old_item(container, key, site)
        if self.on:
            self.item(container, key, self.mode(value, site), site)
            if not isinstance(container, ndarray):
                self.use(value, site)
        return value

    def _element(self, array: Any, key: Any) -> int | None:
        """The address of the commonest subscripts, quickly."""
        start, shape, strides = self._arrays.get(id(array)) or self.stores.region(array)
        try:
            if len(shape) == 1 == array.ndim and type(key) is not bool and type(key) is not ndarray:
                return start + index(key) % shape[0] * strides[0]
            if len(shape) == 2 == array.ndim and type(key) is tuple:
                row, column = key
                if type(row) is ndarray or type(column) is ndarray:
                    return None
                return start + index(row) % shape[0] * strides[0] + index(column) % shape[1] * strides[1]
        except (TypeError, ValueError):
            pass
        return None

    def _part(self, array: Any, key: Any, part: Any, site: int) -> None:
        """Taking a view reads nothing yet."""
        if (region := sliced(self.stores.region(array), key)) and region[1] == part.shape:
            self.stores.place(part, region)
        elif not np.may_share_memory(part, array):
            self.item(array, key, READ, site)

    def put(self, value: Any, container: Any, key: Any, site: int) -> None:
        if not self.on:
            container[key] = value
            return
        kind = type(container)
        mode = self.sites[site].mode
        if mode is not WRITE:
            # Sums that are cut to integers at each step depend on their order.
            is_cut = kind is ndarray and isinstance(value, _FLOATS) and container.dtype.kind in "biu"
            mode = WRITE if is_cut else self.mode(value, site)
        addresses = self.writes if mode is WRITE else self.footprint[mode].single
        if kind is list and type(key) is int:
            container[key] = value
            store = self._objects.get(id(container)) or self.stores.of(container)
            addresses[store.whole + 1 + key % len(container)] = site
        elif kind is ndarray:
            container[key] = value
            if type(value) in NUMBERS and (address := self._element(container, key)):
                addresses[address] = site
            else:
                self._stored(value, container, key, mode, site)
        else:
            length = length_of(container) if issubclass(kind, _RESIZABLE) else None
            container[key] = value
            self._stored(value, container, key, mode, site, length)

    def _stored(self, value: Any, container: Any, key: Any, mode: str, site: int, length: int | None = None) -> None:
        """`length` is what the container had before."""
        if length is None or length == length_of(container):
            self.item(container, key, mode, site)
        elif isinstance(container, dict):
            self.item(container, key, WRITE, site)
            self.state(container, WRITE, site)
        else:
            self.whole(container, WRITE, site)
        if mode is WRITE and (type(key) is slice or not only_holds(type(container))):
            self.use(value, site)

    def at(self, container: Any, site: int) -> "_Subscripts":
        """For a subscript that is a target of any other statement than a plain assignment."""
        subscripts = _Subscripts()
        subscripts.hooks, subscripts.container, subscripts.site = self, container, site
        return subscripts

    # Attributes and variables

    def attribute(self, owner: Any, name: str, site: int) -> Any:
        """Gives `owner`, so that the access itself stays in the user's code."""
        kind = type(owner)
        if not self.on or kind in NUMBERS:
            return owner
        mode = self.sites[site].mode
        fields = dictionary_of(owner)
        if fields and name in fields and (mode is READ or (type(fields[name]) in NUMBERS and mode is not REWRITE)):
            store = self._objects.get(id(owner)) or self.stores.of(owner)
            self.footprint[mode].single[store.keys.get(name) or store.address(name)] = site
        elif issubclass(kind, ndarray):
            if mode is not READ:
                self.whole(owner, WRITE, site)
                self._arrays.pop(id(owner), None)
        elif issubclass(kind, np.void):
            self.whole(owner, READ if mode is READ else WRITE, site)
        elif name == "__dict__" and mode is READ and type(fields) is dict:
            self.stores.share(owner, fields)
        elif fields is not None or not issubclass(kind, (tuple, *_RESIZABLE)):
            if mode is not READ and mode is not WRITE:
                if isinstance(getattr(kind, name, None), property):
                    return _Property(self, owner, site)
                mode = self._update_attribute(fields, owner, name, site)
            self.field(owner, name, mode, site)
            if mode is READ and fields is not None:
                for cls in (owner if issubclass(kind, type) else kind).__mro__[:-1]:
                    self.field(cls, name, READ, site)
        return owner

    def callee(self, owner: Any, name: str, site: int) -> Any:
        """`owner.name(...)`, which reads a field unless it calls a method."""
        kind: type = type(owner)
        if self.on and kind is not ModuleType and (name in (dictionary_of(owner) or ()) or name in slots_of(kind)):
            self.field(owner, name, READ, site)
        return owner

    def _update_attribute(self, fields: Any, owner: object, name: str, site: int) -> str:
        """Looks at the old value without running a property. What a property does is noted when it runs."""
        old = fields.get(name) if fields and name in fields else getattr(type(owner), name, None)
        if type(old).__name__ == "member_descriptor":
            old = getattr(owner, name, None)
        if type(old) not in NUMBERS:
            self.changed(old, site)
        return self.mode(old, site)

    def variable(self, owner: object, name: str, site: int, value: Any) -> Any:
        """A variable that functions share. `owner` is a module's name, or the `Variables` of a call."""
        if self.on:
            mode = self.sites[site].mode
            owner = sys.modules.get(owner, owner) if isinstance(owner, str) else owner
            self.field(owner, name, mode if mode is READ else self.mode(value, site), site)
        return value

    # Calls

    def call(self, site: int, function: Any, /, *args: Any, **keywords: Any) -> Callable[[], Any]:
        """Gives the call to be made, so that the callee's caller is still the user's frame."""
        inner = function.__func__ if type(function) is MethodType else function
        if is_instrumented(inner):
            code = inner.__code__
            self._calls[site, id(code)] = code
        elif (function is locals or function is vars) and not args:
            return self._locals(sys._getframe(1), site)
        elif not self.on or (id(function) in _PURE_ON_ATOMS and ATOMS.issuperset(map(type, args)) and not keywords):
            pass
        elif function is vars and type(fields := dictionary_of(args[0])) is dict:
            self.stores.share(args[0], fields)
        elif function is len and len(args) == 1:
            if not issubclass(type(args[0]), ndarray):
                self.length(args[0], site)
        elif id(function) in _LAZY and not (
            function is iter and (len(args) != 1 or hasattr(type(args[0]), "__next__"))
        ):
            args, keywords = self._lazy_arguments(function, args, keywords, site)
        elif function is reversed and len(args) == 1 and type(args[0]) not in (range, tuple, str):
            function, args = self._iteration.backwards, (args[0], site)
        elif type(function) is BuiltinFunctionType and function.__self__ is itertools.chain and len(args) == 1:
            args = (map(self.items, self.items(args[0], site), itertools.repeat(site)),)
        elif function is reduce and len(args) > 1:
            args = self._noting(args[0], site), self.items(args[1], site), *args[2:]
        elif type(function) in _NATIVE:
            self._library.call(function, args, keywords, site)
        elif callable(function):
            self._other_call(site, function, args, keywords)
        else:
            return function  # type: ignore[no-any-return]
        return partial(function, *args, **keywords)

    def _lazy_arguments(self, tool: Any, args: Any, keywords: dict[str, Any], site: int) -> tuple[Any, dict[str, Any]]:
        """An iterator reads a container when it is asked for an item, which may be after the loop has changed it."""
        takes = int(tool in _TAKE_A_FUNCTION)
        looks = tool in _LOOK_INTO_ITEMS or (takes and args and args[0] is None)

        def items(value: Any) -> Any:
            taken = self.items(value, site)
            return map(self.matched, taken, itertools.repeat(site)) if looks and isinstance(taken, Iterable) else taken

        keywords = {name: items(value) if name in ("iterable", "data") else value for name, value in keywords.items()}
        return (*[self._noting(value, site) for value in args[:takes]], *map(items, args[takes:])), keywords

    def _noting(self, function: Any, site: int) -> Any:
        """For a function that a library calls: one that goes through `call` each time."""
        if not callable(function) or is_instrumented(function):
            return function
        return lambda *args: self.call(site, function, *args)()

    def _locals(self, frame: FrameType, site: int) -> Callable[[], Any]:
        """Without the variables that instrumenting adds. What is done with the others cannot be followed."""
        self._library.act_outside(site)
        if not frame.f_code.co_flags & CO_OPTIMIZED:
            return locals
        return {name: value for name, value in frame.f_locals.items() if not name.startswith(PREFIX)}.copy

    def _other_call(self, site: int, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if is_users_class(function):
            # The constructor of a container that it extends reads what it is given.
            for value in args if extends_a_container(function) else ():
                self.matched(value, site)
            return
        while isinstance(function, partial):
            function, args, keywords = function.func, (*function.args, *args), function.keywords | keywords
        inner = function.__func__ if isinstance(function, MethodType) else function
        inner = getattr(inner, "__dict__", {}).get("__wrapped__", inner)
        inner = inner if isinstance(inner, FunctionType | type) else type(inner).__call__
        if is_instrumented(inner):
            self._calls[site, id(inner.__code__)] = inner.__code__
        elif not is_users_class(function):
            self._library.call(function, args, keywords, site)


def _is_elementwise(value: object) -> bool:
    """The `*` of a matrix is a product in which order matters."""
    return isinstance(value, ndarray) and not isinstance(value, np.matrix)


class _Property:
    """Stands for the owner in `owner.name += value`, which may change in place what the property gives."""

    def __init__(self, hooks: Hooks, owner: object, site: int) -> None:
        object.__setattr__(self, "parts", (hooks, owner, site))

    def __getattribute__(self, name: str) -> Any:
        hooks, owner, site = object.__getattribute__(self, "parts")
        old = getattr(owner, name)
        if type(old) not in NUMBERS:
            hooks.changed(old, site)
        return old

    def __setattr__(self, name: str, value: object) -> None:
        setattr(object.__getattribute__(self, "parts")[1], name, value)


class _Subscripts:
    __slots__ = ("container", "hooks", "site")
    hooks: Hooks
    container: Any
    site: int

    def __getitem__(self, key: Any) -> Any:
        """The first half of `a[k] += v`. The store that follows stands for this read too."""
        old = self.hooks.old_item(self.container, key, self.site)
        if type(old) not in NUMBERS and not isinstance(self.container, ndarray):
            self.hooks.changed(old, self.site)
        return old

    def __setitem__(self, key: Any, value: Any) -> None:
        self.hooks.put(value, self.container, key, self.site)

    def __delitem__(self, key: Any) -> None:
        if self.hooks.on:
            self.hooks.whole(self.container, WRITE, self.site)
        del self.container[key]
