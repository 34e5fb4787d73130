"""Unroll-and-jam for reductions along rows: several rows are read side by side, which keeps more loads in flight.

    for i in rows:                          for i in the first of several shares of the rows:
        for k: s += a[i, k] * x[k]    ->        for k: s0 += a[i, k] * x[k]; s1 += a[i + share, k] * x[k]; ...
        y[i] = f(s)                         for i in rows: y[i] = f(sums[i])

The rest of the loop may then run in lanes. Legal if the loop leaves what the reduction reads alone.
"""

from dataclasses import replace

from offload.analysis.cost.code import own_cost
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, counter, in_branches, is_independent, is_short, lets
from offload.ir.expr import Const, Expr
from offload.ir.report import Report
from offload.targets.cpu import tuning
from offload.targets.cpu.variance import step_along
from offload.transforms.contraction import is_repeatable, needed, swapped
from offload.transforms.split import in_strips
from offload.transforms.unroll_and_jam import jam


def jam_if_tall(loop: ir.For, aliasing: Aliasing, report: Report) -> ir.Stmt:
    found = reduction_in(loop, aliasing)
    if is_short(loop) or not found or not is_along_rows(loop, found[1]):
        return loop
    code = list[ir.Stmt]()
    height = bind(code, "height", ops.apply("shl", ops.ONE, band_log2(loop.trips, found[1].trips)))
    bands = in_strips(loop, height, "band")
    [band] = (stmt for stmt in bands.body if isinstance(stmt, ir.For))
    code.append(replace(bands, body=swapped(bands.body, band, *jam_rows(band, aliasing))))
    report.note(loop.span, "mapping", "on a large array, reduces several rows side by side")
    return in_branches(loop, ops.ge(loop.trips, tuning.LEAST_JAMMED_ROWS), tuple(code), (loop,))


def band_log2(rows: Expr, length: Expr) -> Expr:
    """Of how many rows of this length make a band: it stays in the cache, and there are enough bands for threads."""
    fitting = ops.sub(tuning.BAND_ELEMENTS_LOG2, ops.bit_length(length))
    fitting = ops.minimum(fitting, ops.sub(ops.bit_length(rows), tuning.PARTS_LOG2))
    return ops.minimum(ops.maximum(fitting, tuning.LEAST_BAND_LOG2), tuning.MOST_BAND_LOG2)


def reduction_in(loop: ir.For, aliasing: Aliasing) -> tuple[ir.Body, ir.For] | None:
    """The inner loop that starts the body, and what it needs, if it only reduces and may run before all the rest."""
    inner = next((stmt for stmt in loop.body if not isinstance(stmt, ir.Let | ir.Load)), None)
    if not isinstance(inner, ir.For) or not (is_independent(loop) and is_independent(inner)):
        return None
    if is_short(inner) or effects(inner.body).loops:
        return None
    start = *needed(loop.body[: loop.body.index(inner)], walk.free_vars([inner])), inner
    fixed = variables_of(loop).isdisjoint(inner.start.free | inner.stop.free)
    alone = walk.free_vars(start).isdisjoint(loop.carried) and not any(r.overflow for r in inner.reductions)
    early = all(is_repeatable(stmt, loop, aliasing) for stmt in start)
    return (start[:-1], inner) if fixed and alone and early else None


def is_along_rows(rows: ir.For, sweep: ir.For) -> bool:
    """Whether the sweep is light, has lanes along the rows of a matrix, and is the only loop."""
    positions = [stmt.array.position(stmt.index) for stmt in sweep.body if isinstance(stmt, ir.Load)]
    steps = [step_along(sweep, x) for x in positions if not isinstance(step_along(rows, x), Const)]
    light = own_cost(sweep.body) <= tuning.TILE_COST and all(r.commutative for r in sweep.reductions)
    return light and set(steps) == {ops.ONE} and not effects(swapped(rows.body, sweep)).loops


def jam_rows(band: ir.For, aliasing: Aliasing) -> ir.Body:
    """For a loop over a band that is not empty. It stays as it is unless it reduces along rows."""
    found = reduction_in(band, aliasing)
    if not found or not is_along_rows(band, sweep := found[-1]):
        return (band,)
    factor, index = max(tuning.JAMMED_ROWS // len(sweep.carried), 1), (poly.sub(band.index, band.start),)
    sums = {var: ir.Array.fresh(var.name, var.type.dtype, [Const(1 << tuning.MOST_BAND_LOG2)]) for var in sweep.carried}
    # Each copy has a run of rows, so that it reads one stream. Those that pass the last row repeat it.
    share = ops.ceiling(band.trips, factor)
    step, rows = counter("step", share), [band.index.fresh() for _ in range(factor)]
    places = (
        ops.minimum(poly.total(band.start, step, poly.mul(share, k)), ops.sub(band.stop, 1)) for k in range(factor)
    )
    work = *found[0], sweep, *(ir.Store(array, index, var) for var, array in sums.items())
    jammed = *lets(rows, places), *jam(work, [walk.Substitution({band.index: row}) for row in rows])
    rest = swapped(band.body, sweep, *(ir.Load(var, array, index) for var, array in sums.items()))
    return *map(ir.Alloc, sums.values()), ir.For(step, ops.ZERO, share, jammed), replace(band, body=rest)
