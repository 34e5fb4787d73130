"""Calls that run in the interpreter, in order: `@host` functions and `print`."""

import inspect
import operator
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from numbers import Number
from typing import Any

import numpy as np

from offload.errors import CompileError, Span
from offload.language.marks import Marked
from offload.rewrite import attributes
from offload.rewrite.binding import Ref
from offload.rewrite.context import Context
from offload.rewrite.exports import CALL_OBJECTS, call_python, fresh_like
from offload.rewrite.library.registry import register
from offload.rewrite.regions import arrays_in
from offload.rewrite.values import (
    NONE,
    Constant,
    Object,
    Row,
    Rows,
    Scalar,
    Table,
    Tuple,
    Value,
    View,
    call_arguments,
    contents,
    is_frozen,
    is_supported,
    unknown,
)

# The result of a `@host` function that has no return annotation.
UNTYPED = Constant(object())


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
    outs = _named(cx, options.outs or (), given) if declared else [*args, *keywords.values()]
    packed = [
        Tuple(out) if isinstance(out, tuple) else Tuple((*out.values(),)) if isinstance(out, dict) else out
        for out in outs
    ]
    writes = [view for out in packed for view in arrays_in(cx, out)]
    assert callable(marked)
    return _with_objects(cx, options.name or function.__name__, marked, args, keywords, _result(cx, function), writes)


def _named(cx: Context, entries: Iterable[object], given: Mapping[str, Any]) -> list[Any]:
    """The arguments, and their fields, that a declaration names."""
    paths = (entry.split(".") for entry in entries if isinstance(entry, str))
    return [
        reduce(partial(attributes.get_attribute, cx), names, given[root]) for root, *names in paths if root in given
    ]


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
    cx.refuse_if_memoised(f"calls `{name}`, which a result that was kept would skip")
    passed = call_arguments(args, keywords)
    if any(isinstance(part, Row | Table) and not isinstance(part.column, Rows) for part in contents([passed])):
        cx.tables_seen_by_host.append(cx.span)
    fields = [
        (instance, key, value)
        for instance in _objects(cx, passed, {})
        for key, value in attributes.fields_of(cx, instance).items()
        if not isinstance(value, Object)
    ]
    numbers = [(instance, key, value) for instance, key, value in fields if isinstance(value, Scalar)]
    before = Tuple(tuple(Tuple((instance, Constant(key), value)) for instance, key, value in fields))
    after = Tuple(tuple(unknown(key, value.dtype, value.weak) for _, key, value in numbers))
    untyped = result is UNTYPED
    source = function if isinstance(function, Marked) else None
    call = _Call(name, function, cx.span, cx.inputs.consulted, untyped and cx.span != cx.discarded)
    result = NONE if untyped else result
    call_python(cx, name, call, (before, passed), {}, Tuple((result, after)), writes, "host", source)
    for (instance, key, _), value in zip(numbers, after.items):
        if not is_frozen(instance.cls):
            cx.set(instance.owner, key, value)
    return result


@dataclass(frozen=True)
class _Call:
    """Runs the function, and sees that it changed nothing that compiled code takes as fixed."""

    name: str
    function: Callable[..., Any]
    span: Span
    consulted: Mapping[Ref, int]
    needs_annotation: bool

    def __call__(self, fields: Sequence[tuple[Any, str, Any]], arguments: tuple[Any, Any]) -> tuple[Any, list[Any]]:
        for instance, key, value in fields:
            object.__setattr__(instance, key, value)
        copies = list(_copies_in(arguments, CALL_OBJECTS.get(())))
        copied, containers = _items_of(copies), self._containers()
        returned = self.function(*arguments[0], **arguments[1])
        if self.needs_annotation and returned is not None:
            self._refuse("returns a value, but has no return annotation", "add `-> float`, say")
        if not _are_same(containers, self._containers()):
            self._refuse("changed a list or dict that compiled code reads", "keep that data in an array")
        if not _are_same(copied, _items_of(copies)):
            self._refuse("changed a list or dict that compiled code made", "keep that data in an array")
        numbers = []
        for instance, key, old in fields:
            new = getattr(instance, key)
            if isinstance(old, Number | np.bool_) and np.dtype(type(new)) == np.dtype(type(old)):
                numbers.append(new)
            elif new is not old:
                self._refuse(f"gave the field `{key}` another array or type", "change arrays in place, and keep types")
        return returned, numbers

    def _containers(self) -> list[list[Any]]:
        return _items_of(CALL_OBJECTS.get()[place] for place in self.consulted.values())

    def _refuse(self, cause: str, fix: str) -> None:
        raise CompileError(f"`{self.name}` {cause}", self.span, fix)


def _copies_in(arguments: tuple[Any, Any], originals: Sequence[Any]) -> Iterator[Any]:
    """The lists and dicts among a call's arguments that were made for it, so that a change to them would be lost."""
    pending = [*arguments[0], *arguments[1].values()]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple | list | dict) and not any(item is original for original in originals):
            pending += item.values() if isinstance(item, dict) else item
            yield item


def _items_of(containers: Iterable[Any]) -> list[list[Any]]:
    return [[*container, *(container.values() if isinstance(container, dict) else ())] for container in containers]


def _are_same(before: Sequence[list[Any]], after: Sequence[list[Any]]) -> bool:
    return all(len(a) == len(b) and all(map(operator.is_, a, b)) for a, b in zip(before, after))


def _objects(cx: Context, value: Value, found: dict[int, Object]) -> list[Object]:
    """The objects of the user's own classes that were passed in, and that a value leads to."""
    for part in contents([value]):
        if isinstance(part, Object) and part.ref and part.owner not in found:
            found[part.owner] = part
            for field in attributes.fields_of(cx, part).values():
                _objects(cx, field, found)
    return list(found.values())
