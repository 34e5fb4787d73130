"""Calls that run in the interpreter, in order: `@host` functions and `print`."""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.language.marks import Marked
from offload.rewrite import attributes
from offload.rewrite.context import Context
from offload.rewrite.exports import call_python, fresh_like
from offload.rewrite.library.registry import register
from offload.rewrite.regions import arrays_in
from offload.rewrite.values import (
    NONE,
    Constant,
    Dict,
    Object,
    Row,
    Scalar,
    Table,
    Tuple,
    Value,
    View,
    contents,
    is_supported,
    unknown,
)


@register(print)
def _print(cx: Context, *args: Value, **keywords: Value) -> Value:
    return _with_objects(cx, "print", print, args, keywords, NONE, ())


def call_host(cx: Context, marked: Marked, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    function, options = marked.function, marked.options
    if cx.parallel_depth:
        cx.refuse("a `@host` function cannot be called inside a `parallel_loop`", "call it before or after the loop")
    try:
        given = inspect.signature(function).bind(*args, **keywords).arguments
    except TypeError as error:
        cx.fail(TypeError, f"{function.__name__}: {error}")
    declared = options.ins is not None or options.outs is not None
    outs = [given[name] for name in options.outs or () if name in given] if declared else [*args, *keywords.values()]
    packed = [
        Tuple(out) if isinstance(out, tuple) else Tuple((*out.values(),)) if isinstance(out, dict) else out
        for out in outs
    ]
    writes = [view for out in packed for view in arrays_in(cx, out)]
    assert callable(marked)
    return _with_objects(cx, options.name or function.__name__, marked, args, keywords, _result(cx, function), writes)


def _result(cx: Context, function: Callable[..., Any]) -> Value:
    annotation = getattr(function, "__annotations__", {}).get("return")
    if isinstance(annotation, str):
        annotation = eval(annotation, inspect.unwrap(function).__globals__)

    def model(kind: Any) -> Any:
        if typing.get_origin(kind) is tuple and ... not in typing.get_args(kind):
            return tuple(map(model, typing.get_args(kind)))
        if kind in (bool, int, float, complex) or (kind in np.sctypeDict.values() and is_supported(np.dtype(kind))):
            return kind()
        if kind not in (None, type(None)):
            cx.refuse(
                f"`{function.__name__}` is to return {kind}, but a host node returns only scalars",
                "annotate it with a number type or a tuple of them; write arrays into an argument",
            )
        return None

    if "return" not in getattr(function, "__annotations__", {}):
        return UNTYPED
    return fresh_like(cx, model(annotation), function.__name__)


class Untyped:
    """The result of a `@host` function that has no return annotation."""


UNTYPED = Constant(Untyped())


def _with_objects(
    cx: Context,
    name: str,
    function: Callable[..., Any],
    args: Sequence[Value],
    keywords: Mapping[str, Value],
    result: Value,
    writes: Sequence[View],
) -> Value:
    """Objects that the host gets are brought up to date first, and their numbers are read again afterwards."""
    passed = Tuple((Tuple(tuple(args)), Dict(tuple(keywords), tuple(keywords.values()))))
    if any(isinstance(part, Row | Table) for part in contents([passed])):
        cx.tables_seen_by_host.append(cx.span)
    fields = [
        (instance, *field)
        for instance in _objects(cx, passed, {})
        for field in attributes.fields_of(cx, instance).items()
    ]
    numbers = [(instance, key, value) for instance, key, value in fields if isinstance(value, Scalar)]
    before = Tuple(
        tuple(Tuple((i, Constant(key), value)) for i, key, value in fields if isinstance(value, Scalar | View))
    )
    after = Tuple(tuple(unknown(key, value.dtype, value.weak) for _, key, value in numbers))
    span = cx.span

    def run(known: Sequence[tuple[Any, str, Any]], call: tuple[Any, Any]) -> Any:
        for instance, key, value in known:
            object.__setattr__(instance, key, value)
        returned = function(*call[0], **call[1])
        if result is UNTYPED and returned is not None and used:
            raise CompileError(f"`{name}` returns a value, but has no return annotation", span, "add `-> float`, say")
        now = [(key, getattr(instance, key), value) for instance, key, value in known]
        for key, new, old in now:
            if new is not old and (isinstance(old, np.ndarray) or np.dtype(type(new)) != np.dtype(type(old))):
                cause = f"`{name}` gave the field `{key}` another array or another type"
                raise CompileError(cause, span, "change the array in place, and keep the types of numbers")
        return None if result is UNTYPED else returned, [new for _, new, old in now if not isinstance(old, np.ndarray)]

    used = cx.span != cx.discarded
    call_python(
        cx, name, run, (before, passed), {}, Tuple((NONE if result is UNTYPED else result, after)), writes, "host"
    )
    for (instance, key, _), value in zip(numbers, after.items):
        if not getattr(getattr(instance.cls, "__dataclass_params__", None), "frozen", False):
            cx.set(instance.owner, key, value)
    return NONE if result is UNTYPED else result


def _objects(cx: Context, value: Value, found: dict[int, Object]) -> list[Object]:
    """The objects of the user's own classes that were passed in, and that a value leads to."""
    for part in contents([value]):
        if isinstance(part, Object) and part.ref and part.owner not in found:
            found[part.owner] = part
            for field in attributes.fields_of(cx, part).values():
                _objects(cx, field, found)
    return list(found.values())
