"""Temporal blocking by recomputation: two sweeps of a light stencil take one pass over memory.

    for _ in steps:                         spare = a.copy()
        b[1:-1] = f(a)              ->      for _ in most steps: spare[1:-1] = g(f(a) inside, b on the border); swap
        a[1:-1] = g(b)                      for _ in the last steps: as before, which brings `b` up to date

Two steps of a loop that swaps its arrays are the same case. Legal if the sweeps cannot fail, each stores one array, and
the first does not read its own.
"""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, is_independent, iteration, map_hot_bodies, target_inside
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.fuse.double_buffering import BORDER
from offload.targets.gpu import tuning
from offload.targets.gpu.jam import weight
from offload.targets.gpu.nodes import Machine
from offload.targets.gpu.patches import strip_height
from offload.targets.gpu.spaces import nested
from offload.targets.gpu.survey import accesses
from offload.transforms.collapse import IterationSpace, space_of


def fuse_steps(program: ir.Program, report: Report, machine: Machine) -> ir.Program:
    aliasing = Aliasing(program)

    def is_cheap(loop: ir.For) -> bool:
        return machine.fast_doubles or all(array.type is not Type.F64 for array in effects(loop).writes)

    def visit(stmt: ir.Stmt) -> ir.Body:
        if is_independent(stmt) or target_inside(stmt, machine.target) != machine.target:
            return (stmt,)
        if (
            isinstance(stmt, ir.For)
            and not effects(stmt).allocates
            and is_cheap(stmt)
            and (fused := _fused(stmt, aliasing))
        ):
            report.note(stmt.span, "mapping", "if its arrays are large, two sweeps take one pass over memory")
            return fused
        return (map_hot_bodies(stmt, lambda body: (new for inner in body for new in visit(inner))),)

    return replace(program, body=tuple(new for stmt in program.body for new in visit(stmt)))


def _fused(loop: ir.For, aliasing: Aliasing) -> ir.Body:
    period, turn = 2 if loop.carried else 1, counter("turn", loop.trips)
    steps, values = list[ir.Stmt](), loop.initial
    for k in range(period):
        body, values = iteration(loop, poly.total(loop.start, poly.mul(turn, period), Const(k)), values)
        steps += body
    if values != loop.initial or not all(isinstance(s, ir.For) and is_independent(s) for s in steps):
        return ()
    # Nothing else writes the borders, so one copy of them lasts.
    borders = [s for s in steps if isinstance(s, ir.For) and s.hints is BORDER]
    sweeps = [space_of(s, aliasing) for s in steps if isinstance(s, ir.For) and s not in borders]
    stores = [store for sweep in sweeps if (store := _store(sweep, turn))]
    if not len(sweeps) == len(stores) == 2:
        return ()
    (first, second), (b, a) = sweeps, (store.array for store in stores)
    spare, loads = ir.Array.fresh(a.name, a.dtype, a.shape), [x for x in accesses(second.loop.body) if x.array == b]
    others = (x.array for x in accesses((*first.loop.body[:-1], *second.loop.body)) if x not in loads and x.array != a)
    if replace(spare, buffer=a.buffer) != a or any(aliasing.may_touch(x.buffer, (a, b)) for x in others):
        return ()
    # The rows of a strip share what they recompute, but each column does it again.
    is_stencil = not any(poly.sub(*pair).free for load in loads for pair in zip(load.index, stores[1].index))
    if (
        aliasing.may_alias(a.buffer, b.buffer)
        or not is_stencil
        or len({x.index[-1] for x in loads}) > tuning.MOST_COLUMNS
    ):
        return ()

    now, following = Var(a.name, Type.BUFFER), Var(spare.name, Type.BUFFER)
    work = walk.rewrite(second.loop.body[:-1], lambda s: _recomputed(s, first, stores[0]) if s in loads else s)
    work = *walk.substitute_body(work, {a.buffer: now}), replace(stores[1], array=replace(a, buffer=following))
    both = replace(second, loop=replace(second.loop, body=work))
    if not strip_height(both):
        return ()
    most = ops.floordiv(ops.maximum(ops.sub(loop.trips, 1), 0), period)
    broad = (ops.ge(axis.count, tuning.LONG_SIDE) for axis in second.axes)
    pays = ops.and_(ops.ge(most, tuning.FEWEST_PASSES), ops.ge(a.size, tuning.BEYOND_CACHE_BYTES // a.unit), *broad)
    if pays is ops.FALSE:
        return ()
    swap = ir.Assign((now, following), (following, now))
    # Both start alike, so the first turn may read either. The last must write `a`.
    is_even = ops.eq(ops.mod(most, 2), 0)
    initial = ops.select(is_even, a.buffer, spare.buffer), ops.select(is_even, spare.buffer, a.buffer)
    turns = ir.For(turn, ops.ZERO, most, (nested(both), swap), swap.vars, initial, span=loop.span)
    start = ops.add(loop.start, ops.select(pays, ops.mul(most, period), 0))
    ahead = ir.Alloc(spare, span=loop.span), *borders, _copy(a, spare, loop)
    return ir.If(pays, (*ahead, turns), span=loop.span), replace(loop, start=start)


def _store(sweep: IterationSpace, turn: Var) -> ir.Store | None:
    """Its only one, if it is light, always has one range, and stores at a fixed distance from its indices."""
    *work, store = sweep.loop.body or (None,)
    if not isinstance(store, ir.Store) or effects(work).observable or effects(work).loops or sweep.loop.carried:
        return None
    if len(sweep.axes) != 2 or len(store.index) != 2 or weight(sweep.loop.body) > tuning.LIGHT_BODY:
        return None
    fixed = [poly.sub(at, axis.index) for at, axis in zip(store.index, sweep.axes)]
    fixed += (*store.array.exprs, *(part for axis in sweep.axes for part in (axis.start, axis.count)))
    return store if walk.variables(fixed).isdisjoint({*sweep.varying, turn}) else None


def _recomputed(load: ir.Stmt, sweep: IterationSpace, store: ir.Store) -> ir.If:
    assert isinstance(load, ir.Load)
    places: dict[Expr, Expr] = {}
    inside: list[Expr] = []
    for axis, stored, wanted in zip(sweep.axes, store.index, load.index):
        places[axis.index] = place = poly.sub(wanted, poly.sub(stored, axis.index))
        inside += ops.le(axis.start, place), ops.lt(place, poly.add(axis.start, axis.count))
    work, change = walk.clone(sweep.loop.body[:-1], places)
    border = replace(load, var=load.var.fresh())
    then, orelse = (
        (*work, ir.Assign((load.var,), (change(store.value),))),
        (border, ir.Assign((load.var,), (border.var,))),
    )
    return ir.If(ops.and_(*inside), then, orelse, (load.var,), span=load.span)


def _copy(source: ir.Array, destination: ir.Array, loop: ir.For) -> ir.For:
    index, value = counter("item", source.size), Var("element", source.type)
    here, there = (replace(array, shape=(source.size,), strides=(ops.ONE,)) for array in (source, destination))
    body = ir.Load(value, here, (index,)), ir.Store(there, (index,), value)
    return ir.For(index, ops.ZERO, source.size, body, order=ir.Order.INDEPENDENT, span=loop.span)
