"""Which loops of a nest threads share out, and how a thread finds its indices without a slow division."""

from dataclasses import replace
from functools import partial

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.editing import bind
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.gpu.nodes import WIDE
from offload.targets.gpu.survey import strided
from offload.transforms.collapse import IterationSpace, collapse, space_of


def thread_space(loop: ir.For, aliasing: Aliasing) -> IterationSpace:
    """The iterations that threads share out. The axis that steps least through memory comes last."""
    nest = space_of(loop, aliasing)
    if len(nest.axes) > 1 and all(reduction.commutative for reduction in nest.loop.reductions):
        fastest = min(reversed(nest.axes), key=lambda axis: strided(nest.loop.body, axis.index))
        return replace(nest, axes=(*(axis for axis in nest.axes if axis is not fastest), fastest))
    return nest


def nested(nest: IterationSpace) -> ir.For:
    """The nest as loops again. With reductions, that is one loop."""
    if nest.loop.carried:
        return flatten(nest)
    loop, body = nest.loop, nest.loop.body
    for axis in reversed(nest.axes):
        loop = replace(loop, index=axis.index, start=axis.start, stop=ops.add(axis.start, axis.count), body=body)
        body = (loop,)
    return loop


def flatten(nest: IterationSpace, ahead: list[ir.Stmt] | None = None, in_kernel: bool = False) -> ir.For:
    """One loop from 0. Given `ahead`, a list of statements to go before it, it divides by multiplying.

    A launch vouches only for the length of its own range, so a loop `in_kernel` has to test its length.
    """
    first = nest.axes[0]
    if len(nest.axes) == 1 and first.start is ops.ZERO:
        return replace(nest.loop, stop=first.count)
    flat = Var("item", Type.I64, 0, Type.I64.high - 1)
    divide = partial(_divide, ahead=ahead, is_wide=ops.gt(nest.size, Type.I32.high) if in_kernel else WIDE)
    loop = collapse(nest, flat, lambda stmt, step: step is ops.ONE and not isinstance(stmt, ir.Update), divide)
    return loop if ahead is None else replace(loop, stop=bind(ahead, "items", loop.stop, 0, Type.I64.high))


def _divide(dividend: Expr, divisor: Expr, ahead: list[ir.Stmt] | None, is_wide: Expr) -> tuple[Expr, Expr]:
    wide = ops.floordiv(dividend, divisor)
    wide_rest = ops.sub(dividend, ops.mul(wide, divisor))
    if ahead is None:
        return wide, wide_rest
    small = ops.cast(dividend, Type.U32)
    if isinstance(divisor, Const):
        narrow = ops.floordiv(small, ops.cast(divisor, Type.U32))
    else:
        # Granlund and Montgomery's multiplier: exact for dividends below 2**31.
        shift, magic = Var("shift", Type.U64, 31, 62), Var("magic", Type.U32)
        capped = ops.cast(ops.minimum(divisor, 1 << 31), Type.U64)
        power = ops.apply("shl", Const(1, Type.U64), shift)
        ahead.append(ir.Let(shift, ops.sub(Const(31 + 64, Type.U64), ops.apply("clz", ops.sub(capped, 1)))))
        ahead.append(ir.Let(magic, ops.cast(ops.floordiv(ops.add(power, ops.sub(capped, 1)), capped), Type.U32)))
        product = ops.mul(ops.cast(small, Type.U64), ops.cast(magic, Type.U64))
        narrow = ops.cast(ops.apply("shr", product, shift), Type.U32)
    narrow_rest = ops.sub(small, ops.mul(narrow, ops.cast(divisor, Type.U32)))
    return (
        ops.select(is_wide, wide, ops.cast(narrow, Type.I64)),
        ops.select(is_wide, wide_rest, ops.cast(narrow_rest, Type.I64)),
    )
