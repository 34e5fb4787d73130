"""Several independent iterations in one thread, statement by statement, so that their loads overlap or are shared."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import without_assignment
from offload.ir.expr import Expr, Op, Var
from offload.ir.types import MAX_LENGTH
from offload.targets.cfamily.nodes import Strided
from offload.targets.gpu import tuning
from offload.targets.gpu.survey import COSTLY
from offload.transforms.collapse import Axis, IterationSpace


class Once(ir.Stmt):
    """Statements that serve all the copies."""

    BODIES = ("body",)
    body: ir.Body


def jam(body: ir.Body, copies: Sequence[walk.Substitution], stores_if: Sequence[Expr]) -> ir.Body:
    """Each copy's substitution gives its indices. It computes in any case, but stores only if its condition holds."""
    out: list[ir.Stmt] = []
    for stmt in body:
        if isinstance(stmt, ir.Let | ir.Load):
            out += _once_each(stmt, copies)
        elif isinstance(stmt, Once):
            out += (_copied(inner, copies[0], ops.TRUE) for inner in stmt.body)
        elif isinstance(stmt, ir.Assign):
            pairs = [(copy(var), copy(value)) for copy in copies for var, value in zip(stmt.vars, stmt.values)]
            out.append(ir.Assign(*zip(*pairs), span=stmt.span))
        elif isinstance(stmt, ir.For) and len({(copy(stmt.start), copy(stmt.stop)) for copy in copies}) == 1:
            out.append(_one_loop(stmt, copies, stores_if))
        else:
            out += (_copied(stmt, copy, condition) for copy, condition in zip(copies, stores_if))
    return tuple(out)


def _once_each(stmt: ir.Let | ir.Load, copies: Sequence[walk.Substitution]) -> list[ir.Stmt]:
    distinct: dict[tuple[Expr, ...], ir.Let | ir.Load] = {}
    for copy in copies:
        key = tuple(map(copy, walk.uses(stmt)))
        if key not in distinct:
            distinct[key] = replace(walk.map_exprs(stmt, copy), var=stmt.var.fresh())
        copy.mapping[stmt.var] = distinct[key].var
    return list(distinct.values())


def _one_loop(loop: ir.For, copies: Sequence[walk.Substitution], stores_if: Sequence[Expr]) -> ir.For:
    index = loop.index.fresh()
    carried: list[Var] = []
    for copy in copies:
        own = [var.fresh() for var in loop.carried]
        copy.mapping.update({loop.index: index, **dict(zip(loop.carried, own))})
        carried += own
    return replace(
        loop,
        index=index,
        start=copies[0](loop.start),
        stop=copies[0](loop.stop),
        carried=tuple(carried),
        initial=tuple(copy(value) for copy in copies for value in loop.initial),
        body=jam(loop.body, copies, stores_if),
    )


def _copied(stmt: ir.Stmt, copy: walk.Substitution, stores_if: Expr) -> ir.Stmt:
    copy.mapping.update({var: var.fresh() for inner in walk.statements([stmt]) for var in walk.defines(inner)})

    def change(inner: ir.Stmt) -> ir.Stmt:
        inner = walk.map_exprs(inner, copy)
        return ir.If(stores_if, (inner,)) if stores_if is not ops.TRUE and isinstance(inner, ir.Store) else inner

    return walk.rewrite([stmt], change)[0]


def loads_first(loop: Strided, count: int) -> ir.Body:
    """An independent loop, `count` iterations at a time, with the loads that start each of them made together."""
    head = _head(loop, (ir.Let, ir.Load))
    return _heads_together(loop, head, count) if effects(head).reads else (loop,)


def look_ahead(body: ir.Body, far: Aliasing | None = None) -> ir.Body:
    """Loops that only read take several iterations at a time, where the C compiler could not do that itself.

    With `far`, so do all light loops, for what they read and do not write: no other threads hide their waits.
    """

    def change(loop: ir.Stmt) -> ir.Body:
        if type(loop) is not ir.For or loop.hints.unroll or not _is_plain(loop):
            return (loop,)
        head = _head(loop, (ir.Let, ir.Load, ir.Check, ir.For))
        count = (
            tuning.SHARING_ITERATIONS
            if _shares_loads(head, loop.index)
            else tuning.ITEMS_PER_THREAD
            if _gathers(head)
            else 1
        )
        count = 1 if effects(loop).writes else count
        if far and count == 1 and _weight(loop.body) <= tuning.LIGHT_BODY and not effects(loop.body).loops:
            written = effects(loop).writes
            head = tuple(takewhile(lambda s: not any(far.may_touch(a.buffer, written) for a in effects(s).reads), head))
            loads = sum(isinstance(stmt, ir.Load) for stmt in head)
            count = tuning.LOADS_IN_FLIGHT // loads if 0 < loads <= tuning.LOADS_IN_FLIGHT else 1
        if count == 1 or loop.trips.high < count:
            return (loop,)
        strided = Strided(loop.index, loop.start, loop.stop, loop.body, loop.carried, loop.initial, span=loop.span)
        return _heads_together(strided, head, count)

    return walk.rewrite(body, change)


def _is_plain(loop: ir.For) -> bool:
    done = effects(loop)
    small = sum(1 for _ in walk.statements(loop.body)) <= tuning.LIGHT_BODY
    # Indices a few steps past either end must not wrap.
    bounded = max(loop.start.high, -loop.stop.low) < MAX_LENGTH << 2
    return small and bounded and not (done.leaves or done.allocates or done.may_not_end)


def _shares_loads(head: ir.Body, index: Var) -> bool:
    """Whether an inner loop loads values that are the same for all iterations of the outer one."""
    varying = {index} | {var for stmt in head if not isinstance(stmt, ir.For) for var in walk.defines(stmt)}
    return any(
        isinstance(load, ir.Load) and varying.isdisjoint(loop.start.free | loop.stop.free | walk.free_vars([load]))
        for loop in head
        if isinstance(loop, ir.For)
        for load in loop.body
    )


def _gathers(head: ir.Body) -> bool:
    """Whether a check stands between loads, so that each iteration would wait for memory twice."""
    checked = dropwhile(lambda stmt: not isinstance(stmt, ir.Check), head)
    return not effects(head).loops and bool(effects(checked).reads)


def _head(loop: ir.For, kinds: tuple[type, ...]) -> ir.Body:
    """The first statements of an iteration, as far as they need nothing from the one before."""
    return tuple(takewhile(lambda s: isinstance(s, kinds) and walk.free_vars([s]).isdisjoint(loop.carried), loop.body))


def _heads_together(loop: Strided, head: ir.Body, count: int) -> ir.Body:
    first, following = loop.index.fresh(), Var("next", loop.index.type, min(loop.start.low, 0))
    carried = tuple(var.fresh() for var in loop.carried)
    copies = [walk.Substitution({loop.index: ops.add(first, ops.mul(loop.step, k))}) for k in range(count)]
    body = list(jam(head, copies, [ops.TRUE] * count))
    tail, results = without_assignment(loop.body[len(head) :])
    values: tuple[Expr, ...] = carried
    for copy in copies:
        copy.mapping.update(zip(loop.carried, values))
        body += (_copied(stmt, copy, ops.TRUE) for stmt in tail)
        values = tuple(map(copy, results))
    stride = ops.mul(loop.step, count)
    body.append(ir.Assign((following, *carried), (ops.add(first, stride), *values)))
    stop = ops.sub(loop.stop, ops.mul(loop.step, count - 1))
    whole = Strided(
        first, loop.start, stop, tuple(body), (following, *carried), (loop.start, *loop.initial), step=stride
    )
    once = ir.Hints(unroll=1)
    return replace(whole, hints=once, span=loop.span), replace(loop, start=following, initial=carried, hints=once)


def rows_together(nest: IterationSpace) -> IterationSpace:
    """If the nest is a stencil, one whose iterations take several rows each. Those load much the same elements."""
    body = nest.loop.body
    done, everything = effects(body), list(walk.statements(body))
    if len(nest.axes) < 2 or done.loops or done.allocates or len(everything) > tuning.LARGEST_STENCIL:
        return nest
    # Several copies of a long routine need so many registers that few threads can run at once.
    own = walk.defined_in(body)
    routines = (e for e in _operations(everything) if isinstance(e, Op) and e.op in COSTLY and e.type.is_float)
    if sum(not own.isdisjoint(routine.free) for routine in routines) > 1:
        return nest
    rows = nest.axes[-2]
    loads = (stmt for stmt in everything if isinstance(stmt, ir.Load))
    subscripts = {
        (load.array, axis, at) for load in loads for axis, at in enumerate(load.index) if rows.index in at.free
    }
    if len(subscripts) == len({(array, axis) for array, axis, _ in subscripts}):
        return nest
    band = Var("band", rows.index.type, 0, MAX_LENGTH)
    first, stop = poly.add(rows.start, poly.mul(band, tuning.ITEMS_PER_THREAD)), poly.add(rows.start, rows.count)
    copies = [walk.Substitution({rows.index: poly.add(first, k)}) for k in range(tuning.ITEMS_PER_THREAD)]
    ragged = ir.For(rows.index, first, stop, body, hints=ir.Hints(unroll=1))
    whole = ops.le(poly.add(first, tuning.ITEMS_PER_THREAD), stop)
    turn = ir.If(whole, jam(body, copies, [ops.TRUE] * len(copies)), (ragged,))
    bands = Axis(band, ops.ZERO, ops.ceiling(rows.count, tuning.ITEMS_PER_THREAD))
    return IterationSpace((*nest.axes[:-2], bands, nest.axes[-1]), replace(nest.loop, body=(turn,)))


def _operations(statements: Iterable[ir.Stmt]) -> Iterator[Expr]:
    return walk.subexpressions(*(expr for stmt in statements for expr in walk.uses(stmt)))


def items_per_thread(body: ir.Body) -> int:
    """A short body spends its time waiting for memory, which several iterations can do at once."""
    done = effects(body)
    if done.loops or done.allocates or not done.reads:
        return 1
    return tuning.ITEMS_PER_THREAD if _weight(body) <= tuning.LIGHT_BODY else 1


def _weight(body: ir.Body) -> int:
    everything = list(walk.statements(body))
    return len(everything) + sum(10 for expr in _operations(everything) if getattr(expr, "op", "") in ops.MATH)
