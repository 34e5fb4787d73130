"""What the scheduling passes ask about loops, and small pieces of IR that they build."""

from collections.abc import Iterable
from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Op, Var
from offload.ir.types import Type


def is_independent(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT


def is_ragged(loop: ir.For) -> bool:
    """Whether its bounds seem to come from data, as those of a sparse matrix's row do: they are two bare variables."""
    bounds = (x.args[0] if isinstance(x, Op) and x.op == "cast" else x for x in (loop.start, loop.stop))
    return len({bound for bound in bounds if isinstance(bound, Var)}) == 2


def counter(name: str, stop: Expr) -> Var:
    return Var(name, Type.I64, 0, max(stop.high - 1, 0))


def bind(code: list[ir.Stmt], name: str, value: Expr, low: int | None = None, high: int | None = None) -> Expr:
    """Give a compound value a name. The caller may know tighter bounds."""
    if not value.args:
        return value
    var = Var(name, value.type, value.low if low is None else low, value.high if high is None else high)
    code.append(ir.Let(var, value))
    return var


def bit_length(value: Expr) -> Expr:
    return ops.sub(64, ops.apply("clz", value))


def pieces(count: Expr, size_log2: Expr) -> Expr:
    """How many pieces of `2 ** size_log2` cover `count`."""
    return ops.add(ops.apply("shr", ops.sub(count, 1), size_log2), 1)


def piece(code: list[ir.Stmt], loop: ir.For, number: Expr, size_log2: Expr) -> ir.For:
    """The loop over one of those pieces of its range, which must not be empty."""
    first = ops.add(loop.start, ops.apply("shl", number, size_log2))
    start = bind(code, "first", first, loop.index.low, loop.index.high)
    end = ops.add(start, ops.minimum(ops.sub(loop.stop, start), ops.apply("shl", ops.ONE, size_log2)))
    return replace(loop, start=start, stop=bind(code, "end", end, loop.index.low, loop.index.high + 1))


def may_change(aliasing: Aliasing, array: ir.Array, code: ir.Stmt | Iterable[ir.Stmt]) -> bool:
    roots = aliasing.roots(array.buffer)
    return any(not roots.isdisjoint(aliasing.roots(written.buffer)) for written in effects(code).writes)


def only_child(loop: ir.For, aliasing: Aliasing) -> ir.For | None:
    """The independent loop that ends the body, if neither carries nor shares, and the two span a rectangle.

    What comes before it may be repeated at any point of it.
    """
    *before, inner = loop.body or (loop,)
    if inner is loop or not isinstance(inner, ir.For) or not is_independent(inner):
        return None
    if loop.carried or loop.shared or inner.carried or inner.shared:
        return None
    found = effects(before)
    if found.observable or found.allocates or found.loops or any(may_change(aliasing, a, loop) for a in found.reads):
        return None
    local = {loop.index, *walk.defined_in(before)}
    return inner if local.isdisjoint(inner.start.free | inner.stop.free) else None
