"""What `raise`, `except` and `with` do with values. `core/handlers.py` has the jumps."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from offload.rewrite.context import Context
from offload.rewrite.core import handlers
from offload.rewrite.core.values import (
    NONE,
    UNBOUND,
    Bound,
    Constant,
    Function,
    Native,
    Raised,
    Tuple,
    Value,
    contents,
    describe,
    type_of,
)
from offload.rewrite.objects import attributes, operators
from offload.rewrite.objects.exports import raise_exception
from offload.rewrite.source.restrictions import USE_HOST
from offload.rewrite.source.scopes import parameter_names

_TRACEBACK = Native(lambda cx, *args: cx.fail(TypeError, "'traceback' object is not callable"))


def classes_of(cx: Context, value: Value) -> tuple[type[BaseException], ...]:
    found = [cx.static(part, "the class of error") for part in contents([value]) if not isinstance(part, Tuple)]
    if not all(isinstance(cls, type) and issubclass(cls, BaseException) for cls in found):
        cx.refuse("only classes of exceptions can be caught", "name such a class, or a tuple of them")
    return tuple(found)


def throw(cx: Context, value: Value, cause: Value = UNBOUND) -> Any:
    """`raise value from cause`."""

    def made(error: Value) -> Value:
        return cx.call(error, ()) if isinstance(error, Constant) and isinstance(error.value, type) else error

    def lower(error: Value) -> None:
        if isinstance(error := made(error), Raised) and cause != UNBOUND:
            error = replace(error, cause=made(cause))
        raise_exception(cx, error)

    cx.each(value, lower)


def enter(cx: Context, manager: Value) -> tuple[Value, Callable[[Value | None], None]]:
    """What a context manager's `__enter__` gives, and what calls its `__exit__`."""
    start, leave = (attributes.special_method(cx, manager, name) for name in ("__enter__", "__exit__"))
    if not (start and leave):
        cx.refuse(f"`with` on {describe(manager)} cannot be compiled", USE_HOST)

    def kind(error: Value) -> Value:
        return cx.run(type, error) if _looks_at_class(leave) else Constant(type_of(error))

    def finish(error: Value | None) -> None:
        result = cx.call(leave, (cx.each(error, kind), error, _TRACEBACK) if error else (NONE,) * 3)
        if error:
            cx.branch(operators.truth(cx, result), lambda: None, partial(throw, cx, error))

    return cx.call(start, ()), finish


def _looks_at_class(method: Value) -> bool:
    """Whether an `__exit__` may do more with the class of the error than compare it with None."""
    if not (isinstance(method, Bound) and isinstance(method.function, Function)):
        return True
    node = method.function.source.node
    names, parts = parameter_names(node.args)[1:2], list(ast.walk(node))
    tests = (part for part in parts if isinstance(part, ast.Compare) and ast.unparse(part.comparators[0]) == "None")
    tested = [test.left for test in tests]
    return any(isinstance(part, ast.Name) and part.id in names and part not in tested for part in parts)


def across_call(cx: Context, call: Callable[..., Value], arguments: Mapping[str, Value], inline: Any) -> Value:
    """A call of a function of the IR, which no jump can leave. It returns the errors that its callers would catch."""
    classes = tuple(sorted(handlers.caught_classes(cx), key=repr))
    if not classes:
        return call(arguments, inline)

    def body(arguments: Mapping[str, Value], leave: Callable[[Value], Any]) -> None:
        clause = handlers.Handler(classes, lambda error: leave(Native(throw, (error,))))
        own = {name: value for name, value in arguments.items() if name != "except"}
        with cx.within(handlers=()):
            handlers.catch(cx, [clause], partial(inline, own, leave=leave))

    result = call({**arguments, "except": Tuple(tuple(map(Constant, classes)))}, body)
    return cx.each(result, lambda x: throw(cx, *x.held) if isinstance(x, Native) and x.call is throw else x)
