"""Guests: objects of other packages that were passed in, such as a pandas Series or a sparse matrix.

Python does what is done with a guest, as with any `Opaque`, unless the guest's model can. A model is a class in the
Python that we compile. It gets arrays and numbers by asking the live object, and the binder asks again on each call:

    def __len__(self): return ask(self, len)          the binder runs `len(s)`, and passes the number

Those answers hold only until Python is given a guest, which it may change. If a question can come after that, Python
does everything, and so each loop that uses a guest is compiled when it is reached.
"""

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

import numpy as np

from offload.errors import CompileError, PerformanceWarning
from offload.ir import nodes as ir
from offload.memory.tensors import is_instance
from offload.rewrite.boundary.guests import DECLINED, answer, call_method
from offload.rewrite.boundary.locations import HostSite
from offload.rewrite.calls import reach
from offload.rewrite.containers import meters
from offload.rewrite.context import Context
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.registry import register
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    NONE,
    Constant,
    Guest,
    Keywords,
    Native,
    Opaque,
    Scalar,
    Store,
    Value,
    constant,
    contents,
    known,
    type_of,
)

# By family. That of `s.iloc`, say, is under "Series.iloc".
_MODELS: dict[str, type] = {}
# A location that every question reads, so that a host node knows whether one comes after it.
_ASKED = "'guests'"
# A model has a special method of the same name for each.
_SPECIAL = (len, iter, operator.getitem, operator.setitem, operator.matmul, operator.mul, np.frombuffer)
# These see only the elements, as NumPy converts or as Python iterates.
_CONVERTING = (np.asarray, np.asanyarray, np.array, np.ascontiguousarray, np.empty_like, np.zeros_like, np.ones_like)
_ITERATING = (enumerate, zip, map, sum, min, max, any, all, list)


def model(*families: str) -> Callable[[type], type]:
    """Its `ASKED` names the attributes, and the methods without arguments, whose values the binder can read.

    A method that is a `partial` lowers itself.
    """

    def add(cls: type) -> type:
        _MODELS.update(dict.fromkeys(families, cls))
        return cls

    return add


def _model_of(guest: Guest) -> type | None:
    """The models load when a function first meets a guest."""
    for name in ("buffers", "labelled", "sparse"):
        import_module(f"offload.rewrite.packages.{name}")
    return _MODELS.get(guest.family)


def ask(guest: Any, question: Callable[..., Any], *constants: Any) -> Any:
    """`question(guest, *constants)`, as an input of the call. Flags and computed text are compiled in."""
    raise NotImplementedError


def decline() -> NoReturn:
    """Leave the operation to Python. Whether this is reached must be known when compiling."""
    raise NotImplementedError


@register(decline)
def _decline(cx: Context) -> NoReturn:
    cx.refuse("this cannot be compiled", "leave it to Python")


@register(ask)
def _ask(cx: Context, guest: Guest, question: Any, *constants: Value) -> Value:
    function = question.value if isinstance(question, Constant) else question.live.value
    operands = [cx.static(value, "this argument") for value in constants]
    if not guest.ref or cx.inputs.knowledge.guests_in_python:
        _decline(cx)
    cx.inputs.locations.rely_on(guest.name, _ASKED)
    found = cx.binding.read("{}({}, {}" + ", {}" * len(operands) + ")", answer, function, guest.ref, *operands)
    if cx.binding.decide("{} is {}", found, DECLINED):
        _decline(cx)
    if type(found.value) is bool or (type(found.value) is str and function is not getattr):
        cx.binding.guard("type({0}) is {1} and {0} == {2}", found, type(found.value), found.value)
        return constant(found.value)
    value = cx.inputs.take(found, guest.name)
    is_immutable = is_instance(found.value, "pandas", "Index")
    return replace(value, is_made=True) if isinstance(value, Guest) and not is_immutable else value


def compiled(cx: Context, function: Any, args: Sequence[Value], keywords: Keywords) -> Value | None:
    """`function(*args, **keywords)`, if models can do it. The guards stay either way, as others may fare better."""
    values = list(contents([*args, *keywords.values()]))
    if not any(isinstance(x, Guest) for x in values) or any(type(x) is Opaque for x in values):
        return None
    if function is operator.is_ and NONE in args:
        return constant(False)
    body: list[ir.Stmt] = []
    try:
        end = cx.attempt(partial(_apply, cx, function, args, keywords), body)
    except CompileError:
        return None
    return cx.adopt(body, end)


def _apply(cx: Context, function: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    first, *rest = args or (NONE,)
    if function in _ITERATING:
        sources = [_apply(cx, iter, [x], {}) if isinstance(x, Guest) else x for x in args]
        are_iterated = function in (zip, map) or not rest or (function not in (min, max) and sources[1:] == rest)
        return cx.call(Constant(function), sources, keywords) if are_iterated and sources != [*args] else _decline(cx)
    if not isinstance(first, Guest):
        right = rest[0] if function is operator.matmul else None
        return _run(cx, "__rmatmul__", right, first) if isinstance(right, Guest) else _decline(cx)
    if isinstance(function, Method):
        return _run(cx, function.__name__, first, *rest, **keywords)
    if function is getattr and len(rest) == 1:
        return _attribute(cx, first, cx.static(rest[0], "the name"))
    if function in _CONVERTING:
        return cx.call(Constant(function), [_run(cx, "__array__", first), *rest], keywords)
    if is_question(function):
        return _decline(cx) if first.via else _ask(cx, first, Constant(function), *rest)
    return _run(cx, f"__{function.__name__}__", first, *rest, **keywords) if function in _SPECIAL else _decline(cx)


def _run(cx: Context, name: str, guest: Guest, /, *args: Value, **keywords: Value) -> Value:
    model = _model_of(guest)
    if name in getattr(model, "ASKED", ()) and not (args or keywords):
        return _ask(cx, guest, Constant(call_method), Constant(name))
    method: Any = getattr(model, name, None)
    if isinstance(method, partial):
        return method(cx, guest, *args, **keywords)  # type: ignore[no-any-return]
    try:
        inspect.signature(method).bind(guest, *args, **keywords)
    except TypeError:  # there is no such method, or the package's own takes more
        _decline(cx)
    return cx.run(method, guest, *args, **keywords)


def _attribute(cx: Context, guest: Guest, name: str) -> Value:
    model, own = _model_of(guest), getattr(guest.cls, name, None)
    if guest.ref and cx.inputs.knowledge.guests_in_python and guest.family != "tqdm":
        _decline(cx)
    if guest.ref and (family := f"{guest.family}.{name}") in _MODELS:
        return replace(guest, cls=type(getattr(guest.ref.value, name)), family=family, via=name, is_made=True)
    member, is_asked = getattr(model, name, None), name in getattr(model, "ASKED", ())
    if callable(own):
        return Native(_method, (guest, Constant(name))) if member or is_asked else _decline(cx)
    if isinstance(member, property) and member.fget:
        return cx.run(member.fget, guest)
    if is_asked:
        return _ask(cx, guest, Constant(getattr), Constant(name))
    return _run(cx, "__getattr__", guest, Constant(name)) if own is None and name[0] != "_" else _decline(cx)


def _method(cx: Context, guest: Guest, name: Constant, /, *args: Value, **keywords: Value) -> Value:
    return cx.call(Constant(Method(name.value)), (guest, *args), keywords)


def is_question(function: Any) -> bool:
    """Whether it only looks at an object's class."""
    return function is isinstance or function is type or getattr(function, "__name__", "") == "issparse"


def reason(cx: Context, args: Sequence[Value]) -> str | None:
    """Why Python does something with a guest."""
    guest = next((x for x in args if isinstance(x, Guest)), None)
    if guest and guest.ref and cx.inputs.knowledge.guests_in_python:
        return f"Python is given a `{guest.cls.__name__}` or the like in this call, and may change it"
    return f"this use of a `{guest.cls.__name__}` is not compiled" if guest else None


def share_memory(cx: Context, function: Any, args: Sequence[Value]) -> None:
    """A `bytearray` is copied into a container, unless NumPy is to view it."""
    is_viewed = args and (function is np.frombuffer or function is np.asarray) and isinstance(args[0], Store)
    if is_viewed and type_of(args[0]) is bytearray and (ref := cx.inputs.origin(args[0])):
        cx.inputs.heap.promote((Guest, ref.path))


def only_held(values: Sequence[Value]) -> bool:
    """Whether all that is Python's among the values is guests in tuples, lists and dicts."""
    return not any(isinstance(x, Guest) for x in values) and not any(type(x) is Opaque for x in contents(values))


def note_python(cx: Context, function: Any, args: Sequence[Value]) -> None:
    """Python is to do this, though with other arguments a model might have."""
    guest = next((x for x in contents(args) if isinstance(x, Guest)), None)
    if guest is None:
        return
    if guest.family == "tqdm" and cx.scope.parallel_depth:
        meters.refuse_in_parallel(cx)
    what = f"`{guest.name}.{guest.via}`" if guest.via else f"`{guest.name}`, a `{guest.cls.__name__}`,"
    cause = f"this use of {what} runs in Python"
    fix = "use NumPy arrays in the loop, such as its `.to_numpy()` or `.data`, and assign results back afterwards"
    if cx.scope.parallel_depth and not (cx.inputs.knowledge.guests_in_python and cx.scope.deferrable):
        cx.refuse(f"{cause}, and so cannot be in a `parallel_loop`", f"do it outside the loop, or {fix}")
    name = known(args[1]) if function is getattr and isinstance(args[1], Constant) else None
    is_indexed = function in (operator.getitem, operator.setitem) and Scalar in map(type, contents(args[1:2]))
    is_repeated = cx.inputs.locations.in_loop and (is_indexed or name in ("loc", "iloc", "at", "iat"))
    if is_repeated and not guest.via and not cx.scope.deferrable:
        cx.report.note(cx.span, "python", f"{cause} for each iteration", fix, PerformanceWarning)


class Method:
    """Calls the method of this name."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, guest: Any, /, *args: Any, **keywords: Any) -> Any:
        return getattr(guest, self.__name__)(*args, **keywords)


def note_host(cx: Context, site: HostSite, given: Sequence[Guest], roots: Sequence[Ref]) -> None:
    """A host node gets these guests, and may find others from the `roots`.

    The binder makes `df["x"]` once, however often the code does. So Python may not change one that it made.
    """
    has_bar = cx.inputs.locations.in_loop and any(guest.family == "tqdm" for guest in given)
    if has_bar and not cx.inputs.knowledge.bars_are_read:
        cx.inputs.knowledge.bars_are_read = True
        raise LowerAgain
    if cx.inputs.knowledge.guests_in_python or not cx.inputs.guests:
        return
    given = [guest for guest in given if guest.ref]
    is_asked_later = any(location.text == _ASKED for location in site.read_later)
    if any(guest.is_made for guest in given) or (is_asked_later and (given or _reaches(cx, roots))):
        cx.inputs.knowledge.guests_in_python = True
        raise LowerAgain


def _reaches(cx: Context, roots: Sequence[Ref]) -> bool:
    with cx.binding.aside():
        reached = cx.binding.read("{}(*{})", reach.identities, cx.binding.read_all(roots))
        return cx.binding.decide("{}({}, {})", reach.meets, reached, cx.binding.read_all(cx.inputs.guests))
