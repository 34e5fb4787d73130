"""Type narrowing: after a test such as `x is None` or `isinstance(x, int)`, a variable has fewer possible types."""

import ast
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from offload.rewrite.context import Context
from offload.rewrite.core.values import (
    NONE,
    Choice,
    Constant,
    Scalar,
    Store,
    String,
    Tuple,
    Value,
    class_of,
    options_of,
)
from offload.rewrite.source.scopes import bound_names
from offload.rewrite.syntax.names import read_name


def only(cx: Context, value: Value, is_possible: Callable[[Value], bool]) -> Value:
    """A value without the options that are known here to be impossible."""
    kept = list(filter(is_possible, value.options)) if type(value) is Choice else []
    if not kept or len(kept) == len(options_of(value)):
        return value
    return cx.each(value, lambda option: option if option in kept else kept[0])


def is_not_none(value: Value) -> bool:
    return value != NONE


def _may_be(classes: Any, holds: bool, value: Value) -> bool:
    is_exact = isinstance(value, Store | String | Scalar) or (isinstance(value, Tuple) and not value.ref)
    return not is_exact or issubclass(class_of(value), classes) == holds


def narrow(cx: Context, test: ast.expr, holds: bool) -> None:
    """Use what a test has shown of which variables are not None, and of their classes."""
    for name, is_possible in _shown(cx, test, holds):
        if isinstance(value := cx.state.get(cx.frame.owner, {}).get(name), Choice):
            cx.set(cx.frame.owner, name, only(cx, value, is_possible))


def _shown(cx: Context, test: ast.expr, holds: bool) -> Iterator[tuple[str, Callable[[Value], bool]]]:
    match test:
        case ast.Name(name) if holds:
            yield name, is_not_none
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            yield from [(name, is_not_none)] * (isinstance(op, ast.IsNot) == holds)
        case ast.Call(ast.Name("isinstance"), [ast.Name(name), ast.Name(cls)]):
            if type(cx.state.get(cx.frame.owner, {}).get(name)) is Choice:
                function, found = read_name(cx, "isinstance"), read_name(cx, cls)
                if function == Constant(isinstance) and isinstance(found, Constant) and type(found.value) is type:
                    yield name, partial(_may_be, found.value, holds)
        case ast.UnaryOp(ast.Not(), operand):
            yield from _shown(cx, operand, not holds)
        case ast.BoolOp(op, parts) if isinstance(op, ast.And) == holds:
            # A later operand may have rebound the variable.
            unsure = cx.frame.function.source.cells | bound_names(parts)
            yield from (fact for part in parts for fact in _shown(cx, part, holds) if fact[0] not in unsure)
