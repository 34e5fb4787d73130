"""Which helpers can be outlined though they touch memory that changes, and the summary of what they touch there.

    def clear(a, n): for i in range(n): a[i] = 0        ->        procedure clear(a, n), which writes a

Analyses take a `Procedure` to touch its arrays anywhere. Its own code takes different buffers not to overlap.
"""

from collections.abc import Iterable, Iterator, Sequence

from offload.ir import heap, walk
from offload.ir import nodes as ir
from offload.ir.expr import Expr, Var
from offload.rewrite.context import Context
from offload.rewrite.core.values import Row, Scalar, Value, View, contents

_PLAIN = ir.Let | ir.Assign | ir.Check | ir.If | ir.Block | ir.Exit | ir.Loop | ir.Apply


def is_plain(stmt: ir.Stmt) -> bool:
    """Whether any outlined helper may hold it."""
    is_in_order = isinstance(stmt, ir.For) and stmt.order is ir.Order.SEQUENTIAL
    return is_in_order or isinstance(stmt, _PLAIN) or walk.raises(stmt)


def has_summary(stmt: ir.Stmt) -> bool:
    """What makes an array or a store has none."""
    grows = isinstance(stmt, heap.Heap) and stmt.function in ("grow", "append")
    return grows or is_plain(stmt) or isinstance(stmt, ir.Load | ir.Store | ir.Procedure)


def touched(statements: Iterable[ir.Stmt]) -> tuple[tuple[ir.Array, ...], tuple[ir.Array, ...]]:
    """The arrays that are read, and those that are written."""
    reads: dict[ir.Array, None] = {}
    writes: dict[ir.Array, None] = {}
    for stmt in statements:
        reads.update(dict.fromkeys([stmt.array] if isinstance(stmt, ir.Load) else getattr(stmt, "reads", ())))
        writes.update(dict.fromkeys([stmt.array] if isinstance(stmt, ir.Store) else getattr(stmt, "writes", ())))
    return tuple(reads), tuple(writes)


def heap_variables(cx: Context) -> set[Var]:
    kinds = cx.inputs.heap
    return {kinds.arena, *(buffer for kind in kinds.by_site.values() for buffer in kind.buffers)}


def for_caller(cx: Context, arrays: Sequence[ir.Array], given: walk.Substitution) -> tuple[ir.Array, ...]:
    """A store's descriptors are worked out inside the helper, so all of its buffer stands for them."""
    known = cx.inputs.parameters.union(given.mapping)
    return tuple(
        dict.fromkeys(
            walk.map_parts(array, given)
            if walk.variables(array.exprs) <= known
            else heap.everything([given(array.buffer)])[0]
            for array in arrays
        )
    )


def are_apart(cx: Context, arrays: Sequence[ir.Array], given: walk.Substitution) -> bool:
    """Whether the helper's different buffers are different memory at this call."""
    buffers = {array.buffer for array in arrays}
    passed = set(map(given, buffers))
    return len(passed) == len(buffers) and passed <= heap_variables(cx) | cx.inputs.parameters | cx.allocated


def is_placed_alike(cx: Context, arguments: Iterable[Value]) -> bool:
    """Whether every iteration of a loop passes the same places, so that to hide its writes costs no parallelism."""

    def places(value: Value) -> Iterator[Expr]:
        match value:
            case Scalar(parts) if value.kind in "iu":
                yield from parts
            case View():
                yield value.flatten().offset
            case Row(_, index):
                yield index

    held = (place for value in contents(arguments) for place in places(value))
    return not cx.scope.parallel_depth and walk.variables(held) <= cx.inputs.parameters
