"""Idiom recognition: a large nest of NumPy's products that adds up to one matrix product becomes a call to BLAS.

    for c in range(n):                              left, right = copies of the two operands, as matrices
        out[c, : c + 1] = x[:, : c + 1].T @ x[:, c]     ->      full = left @ right
                                                    for c in range(n): out[c, : c + 1] = full[c, : c + 1]

Legal for a contraction whose grouping NumPy leaves open. For a target whose library is far ahead of its own tiles.
"""

from functools import reduce

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.blas import BLAS
from offload.ir.editing import in_branches, map_hot_bodies, target_inside, updated
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.ir.types import Type
from offload.transforms.contraction import Contraction, contractions_in, products_in, swapped

# The copies pay from so many multiply-adds and such sides, and none may have more elements than this.
_LEAST_WORK = 2.0**26
_SHORTEST_SIDE = 64
_MOST_ELEMENTS = 2.0**27


def call_blas(program: ir.Program, report: Report, default_target: str) -> ir.Program:
    """In the code for `cuda`. A loop round the nest is left whole, as a call would keep it off the device."""
    aliasing = Aliasing(program)

    def visit(stmt: ir.Stmt, target: str) -> ir.Stmt:
        if not isinstance(stmt, ir.For | ir.Loop):
            return map_hot_bodies(stmt, lambda body: (visit(inner, target_inside(stmt, target)) for inner in body))
        if isinstance(stmt, ir.For) and target == "cuda":
            for found in contractions_in(stmt, aliasing):
                if choice := _as_product(found, stmt):
                    report.note(
                        stmt.span, "mapping", "if large, is one matrix product, which BLAS works out", gist="in BLAS"
                    )
                    return choice
        return stmt

    return updated(program, body=tuple(visit(stmt, default_target) for stmt in program.body))


def _as_product(found: Contraction, loop: ir.For) -> ir.If | None:
    sweep, i, j = found.depth[0], found.rows.index, found.columns.index
    sums = [products_in(update, var) for update, var in zip(found.updates, found.depth[-1].carried)]
    if not found.is_numpys_product or not all(sums) or any(x.free for x in sweep.initial):
        return None
    down, across = found.occupied(found.rows.start, found.rows.stop)
    height, width = ops.trips(*down), ops.trips(*across)
    depth: Expr = ops.ONE
    step: Expr = ops.ZERO
    for each in found.depth:
        depth, step = (
            poly.mul(depth, each.trips),
            poly.add(poly.mul(step, each.trips), poly.sub(each.index, each.start)),
        )
    row, column = poly.sub(i, down[0]), poly.sub(j, across[0])

    code, results = [*found.checks], list[ir.Array]()
    for var, products in zip(sweep.carried, sums):
        # The products in one update, such as those of a complex number's parts, lie side by side along the depth.
        pairs = [(negated, *((a, b) if a in found.row_terms else (b, a))) for negated, a, b in products]
        if not all(a in found.row_terms and b in found.column_terms for _, a, b in pairs):
            return None
        length, places = poly.mul(depth, len(pairs)), [poly.add(step, poly.mul(depth, k)) for k in range(len(pairs))]
        shapes = (height, length), (length, width), (height, width)
        left, right, result = (ir.Array.fresh(var.name, var.type.dtype, shape) for shape in shapes)
        lefts = [
            ir.Store(left, (row, k), ops.apply("neg", a) if negated else a) for k, (negated, a, _) in zip(places, pairs)
        ]
        rights = [ir.Store(right, (k, column), b) for k, (_, _, b) in zip(places, pairs)]
        inner = [(each.index, each.start, each.stop) for each in found.depth]
        code += map(ir.Alloc, (left, right, result))
        for stores, axes in ((lefts, [(i, *down), *inner]), (rights, [*inner, (j, *across)])):
            body: ir.Body = *found.loads_of([store.value for store in stores]), *stores
            for axis in reversed(axes):
                body = (ir.For(*axis, body, order=ir.Order.INDEPENDENT, span=sweep.span),)
            code += walk.clone(body)[0]
        code.append(ir.Host(BLAS, (left, right, result), writes=(result,), span=sweep.span))
        results.append(result)
    code.append(updated(found.rows, body=swapped(found.rows.body, found.columns, found.given(results, (row, column)))))

    m, n, k = (ops.cast(side, Type.F64) for side in (height, width, depth))
    large = (
        ops.ge(reduce(ops.minimum, (height, width, depth)), _SHORTEST_SIDE),
        ops.ge(ops.mul(ops.mul(m, n), k), _LEAST_WORK),
    )
    fits = (ops.le(ops.mul(a, b), _MOST_ELEMENTS) for a, b in ((m, n), (m, k), (k, n)))
    pays = ops.and_(found.condition, *large, *fits)
    return None if pays is ops.FALSE else in_branches(loop, pays, tuple(code), (loop,))
