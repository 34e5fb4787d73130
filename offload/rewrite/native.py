"""Calls of machine code that is not ours, at addresses that the binder reads on each call, so that none goes stale."""

from collections.abc import Sequence
from typing import Any

from offload.ir import nodes as ir
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.rewrite.context import Context
from offload.rewrite.core.values import NONE, DType, Value, View, unknown


def address(cx: Context, name: str, template: str, *operands: Any) -> Expr:
    """The parameter that holds the value of a Python expression, as `Binding.read` takes it."""
    ref = cx.binding.read(template, *operands)
    known = (var for var, source in cx.binding.scalars.items() if source == ref)
    return next(known, None) or cx.inputs.scalar(ref, Var(name, Type.I64))


def call(
    cx: Context,
    name: str,
    function: Expr,
    args: Sequence[Expr | View],
    result: DType | None,
    *,
    weak: bool = False,
    reach: ir.Reach = "operands",
    writes: Sequence[View] = (),
) -> Value:
    """Each number must have its parameter's C type already. A view is passed as the address of its first element."""
    operands = (function, *(arg.flatten() if isinstance(arg, View) else arg for arg in args))
    value = None if result is None else unknown(name, result, weak)
    results: Any = value.parts if value else ()
    cx.emit(ir.Foreign("call", name, operands, results, reach, tuple(view.flatten() for view in writes)))
    return value or NONE
