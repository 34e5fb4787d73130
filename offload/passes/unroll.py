"""Full loop unrolling of short inner loops. Their subscripts become constants, and the loop round them innermost.

    for k in range(3): s += a[i, k]    ->    s += a[i, 0]; s += a[i, 1]; s += a[i, 2]

Legal for any loop with a constant trip count.
"""

from collections.abc import Iterator
from functools import partial

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import is_short, map_hot_bodies, map_program, trip_count
from offload.ir.report import Report
from offload.transforms.unroll_and_jam import unroll as write_out

# In operations and statements: for a loop written out unasked, and for one with an `unroll=` hint.
_BUDGET, _HINTED_BUDGET = 700, 3000
# An independent loop over a multiple of this is better left whole, for SIMD.
_LANES = 8


def unroll(program: ir.Program, report: Report) -> ir.Program:
    def visit(body: ir.Body, in_loop: bool = False) -> Iterator[ir.Stmt]:
        for stmt in body:
            stmt = map_hot_bodies(stmt, partial(visit, in_loop=in_loop or isinstance(stmt, ir.For | ir.Loop)))
            if isinstance(stmt, ir.For) and in_loop and _pays(stmt):
                report.note(stmt.span, "mapping", f"its {trip_count(stmt)} iterations are written out")
                yield from write_out(stmt, trip_count(stmt) or 0)
            else:
                yield stmt

    return map_program(program, visit)


def _pays(loop: ir.For) -> bool:
    count, inside = trip_count(loop), effects(loop.body)
    if count is None or loop.order is ir.Order.CLAIMED or loop.hints.literal or inside.loops or inside.host:
        return False
    if loop.hints.unroll is not None:
        return loop.hints.unroll > 1 and count * _weight(loop) <= _HINTED_BUDGET
    fills_vectors = loop.order is ir.Order.INDEPENDENT and count % _LANES == 0
    return is_short(loop) and not fills_vectors and count * _weight(loop) <= _BUDGET


def _weight(loop: ir.For) -> int:
    statements = list(walk.statements(loop.body))
    values = (stmt.value for stmt in statements if isinstance(stmt, ir.Let | ir.Store | ir.Update))
    assigned = (value for stmt in statements if isinstance(stmt, ir.Assign) for value in stmt.values)
    operations = [getattr(expr, "op", "") for expr in walk.subexpressions(*values, *assigned) if expr.args]
    return len(statements) + sum(20 if op in ops.MATH else 1 for op in operations)
