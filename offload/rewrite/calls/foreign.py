"""Calls that become host nodes by themselves: those into other packages that do not compile, and all on `Opaque`s."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from offload.errors import CompileError, PerformanceWarning
from offload.language.marks import Marked
from offload.memory.generators import is_generator
from offload.memory.holdings import is_own
from offload.memory.meters import Tracked
from offload.rewrite.boundary.error_state import acting
from offload.rewrite.boundary.inputs import MEMOISED
from offload.rewrite.boundary.locations import Leniency
from offload.rewrite.calls import closures, guests, host_results, hosts, replies
from offload.rewrite.context import Context
from offload.rewrite.core import registry
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    Adapter,
    Constant,
    Function,
    Keywords,
    Object,
    Opaque,
    Value,
    call_arguments,
    contents,
    is_opaque,
)

# They are the language itself, so to interpret them would be to interpret the user's code.
_CORE = {"builtins", "operator", "functools", "itertools", "collections", "heapq", "bisect", "offload"}
_TESTS = (bool, isinstance, issubclass, callable, hasattr, operator.is_, operator.contains)
_RESULTS: dict[Any, type] = {**dict.fromkeys(_TESTS, bool), len: int, operator.index: int, float: float}
# What these make stays in compiled code, and converts its arguments itself.
_STRUCTURAL = (range, slice, print, partial)


def is_installed(code: Any, packages: Collection[str]) -> bool:
    """Whether this function, class or callable object comes from an installed package."""
    if isinstance(code, (Marked, MEMOISED)):
        return False
    owner = getattr(code, "__objclass__", code)
    home = getattr(owner, "__module__", None) or type(getattr(code, "__self__", code)).__module__
    if not isinstance(code, FunctionType | type) and not registry.is_numpy(code):
        if isinstance(getattr(type(code), "__call__", None), FunctionType):  # noqa: B004
            return is_installed(type(code), packages)
        return home.lstrip("_") not in _CORE or type(code).__name__ == "fortran"
    return home.partition(".")[0] not in _CORE and not is_own(code, packages)


def live_of(function: Value) -> Any:
    match function:
        case Constant(item):
            return item
        case Function(live=ref, parent=None) | Object(ref=ref) if ref:
            return ref.value
    return None


def call(
    cx: Context,
    lower: Callable[[], Value],
    function: Value,
    args: Sequence[Value],
    keywords: Keywords,
    must_compile: bool,
) -> Value:
    """`lower()`, unless Python has to make this call."""
    live = live_of(function)
    if isinstance(function, Opaque):
        return in_python(cx, function, args, keywords)
    if not callable(live) or isinstance(live, Marked):
        return lower()
    guests.share_memory(cx, live, args)
    if bar := registry.MEMBERS[Tracked](cx, live, args, keywords):
        return bar
    if cx.has_opaque(*args, *keywords.values()) and not any(live is each for each in _STRUCTURAL):
        home = getattr(live, "__module__", None) or ""
        if home == "builtins" and registry.knows(live) and guests.only_held([*args, *keywords.values()]):
            return lower()
        is_users = isinstance(live, (type, MEMOISED)) and (not is_installed(live, ()) and home not in _CORE)
        is_users |= isinstance(live, type) and issubclass(live, BaseException)
        is_users |= home.startswith("offload.") and not isinstance(live, guests.Method)
        if (isinstance(function, Constant) and not is_users) or cx.is_foreign(live) or guests.is_question(live):
            return in_python(cx, function, args, keywords)
    if _makes_generator(live):
        return in_python(cx, function, args, keywords)
    # Under an error state that acts, every NumPy call would go to Python.
    if must_compile or not cx.is_foreign(live) or (acting() and registry.knows(live)):
        return lower()
    return or_in_python(cx, lower, function, args, keywords)


def _makes_generator(live: Any) -> bool:
    if isinstance(live, type):
        return is_generator(live)
    return registry.is_numpy(live) and getattr(live, "__name__", "") == "default_rng"


def or_in_python(
    cx: Context, lower: Callable[[], Value], function: Value, args: Sequence[Value], keywords: Keywords
) -> Value:
    """A try that fails leaves statements and guards behind, so lowering starts again."""
    place, locations = (cx.site(), _name(function)), cx.inputs.locations
    if place in cx.inputs.knowledge.in_python:
        return in_python(cx, function, args, keywords)
    try:
        return lower()
    except Exception as error:
        # Another package's Python may fail to compile in any way, and its own errors are best raised by itself.
        if isinstance(error, LowerAgain) or not (isinstance(error, CompileError) or isinstance(function, Function)):
            raise
        if isinstance(error, CompileError) and locations.sites and locations.leniency is not Leniency.FLOATS_ONLY:
            raise  # it may yet compile, if less is taken to change
        cx.inputs.knowledge.in_python.add(place)
        raise LowerAgain from None


def _name(function: Value) -> str:
    return "call" if is_opaque(function) else getattr(live := live_of(function), "__name__", type(live).__name__)


def in_python(cx: Context, function: Value, args: Sequence[Value], keywords: Keywords) -> Value:
    if getattr(live_of(function), "__module__", None) == "statistics":  # These use up an iterator at once.
        args = [cx.run(list, value) if isinstance(value, Adapter) else value for value in args]
    args = [closures.for_python(cx, value) for value in args]
    keywords = {key: closures.for_python(cx, value) for key, value in keywords.items()}
    name, live, passed = _name(function), live_of(function), call_arguments((function, *args), keywords)
    if cx.has_opaque(passed):
        if found := guests.compiled(cx, live, args, keywords):
            return found
        guests.note_python(cx, live, args)
    # A loop that fills a container which was handed over for its arrays' sake would fare no better later.
    only_fills = cx.inputs.knowledge.shared_arrays and (is_opaque(function) or live in (getattr, operator.setitem))
    if is_opaque(passed) and cx.scope.deferrable and not only_fills:
        cx.inputs.knowledge.deferred.add(cx.scope.deferrable)
        raise LowerAgain
    cx.refuse_if_memoised(f"calls `{name}`, which a result that was kept would skip")
    why = "the type of an operand is not known when compiling" if is_opaque(passed) else "it cannot be compiled"
    why = guests.reason(cx, args) or why
    cx.report.note(cx.span, "python", f"`{name}` runs in Python, as {why}")
    for given in (getattr(live, "pyfunc", None), *map(live_of, contents([*args, *keywords.values()]))):
        if isinstance(given, FunctionType) and not is_installed(given, ()):
            text = f"`{name}` runs in Python, and so does the function that it is given"
            cx.report.note(cx.span, "python", text, "make that a `@section` or a `@host` function", PerformanceWarning)

    def result() -> replies.Form:
        if _makes_generator(live):
            return host_results.stream(cx, live)
        cls = next((cls for test, cls in _RESULTS.items() if test is live), None)
        return replies.number(name, cls) if cls else host_results.anything(cx, name)

    updates = live is operator.setitem or name.startswith("i")
    is_operator = getattr(live, "__module__", None) in ("_operator", "builtins")
    return hosts.call_any(cx, name, _apply, passed, result, args[:updates] if is_operator else [passed])


def _apply(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    with closures.made([*args, *keywords.values()]) as given:
        result = function(*given[: len(args)], **dict(zip(keywords, given[len(args) :])))
    if result is NotImplemented:
        raise CompileError(f"`{function.__qualname__}` declined its operands", (), "do this in a `@host` function")
    return result
