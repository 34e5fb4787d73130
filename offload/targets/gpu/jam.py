"""Where a thread takes several iterations at a time (unroll-and-jam), so that their loads overlap or are shared.

In a sequential loop, only a prefix of the body is jammed: one that needs nothing from the iteration before.
"""

from dataclasses import replace
from itertools import dropwhile, takewhile

from offload.analysis.cost.code import is_costly
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import inlined, size, with_assignment, without_assignment
from offload.ir.expr import Expr, Op, Var
from offload.ir.types import MAX_LENGTH
from offload.targets.cfamily.nodes import Strided
from offload.targets.gpu import tuning
from offload.transforms.unroll_and_jam import jam


def loads_first(loop: ir.For, count: int) -> ir.Body:
    """An independent loop, `count` iterations at a time, with the loads that start each of them made together."""
    prefix = _prefix(loop, (ir.Let, ir.Load))
    pays = count > 1 and effects(prefix).reads
    return _jam_prefix(loop, prefix, count) if pays and isinstance(loop, Strided) else (loop,)


def look_ahead(body: ir.Body, far: Aliasing | None = None) -> ir.Body:
    """Loops that only read take several iterations at a time, where the C compiler could not do that itself.

    With `far`, so do all light loops, for what they read and do not write: no other threads hide their waits.
    """

    def change(loop: ir.Stmt) -> ir.Body:
        if type(loop) is not ir.For or loop.hints.unroll or not _is_plain(loop):
            return (loop,)
        written, count = effects(loop).writes, 1
        if not written and (chains := _overlapped(loop, tuning.OVERLAPPED_CHAINS)):
            return chains
        prefix = _prefix(loop, (ir.Let, ir.Load, ir.Check, ir.For))
        if not written and _shares_loads(prefix, loop.index):
            count = tuning.SHARING_ITERATIONS
        elif not written and _gathers(prefix):
            count = tuning.ITEMS_PER_THREAD
        elif far and weight(loop.body) <= tuning.LIGHT_BODY and not effects(loop.body).loops:
            fixed = takewhile(lambda s: not any(far.may_touch(a.buffer, written) for a in effects(s).reads), prefix)
            prefix = tuple(fixed)
            loads = sum(isinstance(stmt, ir.Load) for stmt in prefix)
            count = tuning.LOADS_IN_FLIGHT // loads if 0 < loads <= tuning.LOADS_IN_FLIGHT else 1
        if count == 1 or loop.trips.high < count:
            return (loop,)
        return _jam_prefix(_strided(loop), prefix, count)

    return walk.rewrite(body, change)


def _strided(loop: ir.For) -> Strided:
    return Strided(loop.index, loop.start, loop.stop, loop.body, loop.carried, loop.initial, span=loop.span)


def _overlapped(loop: ir.For, count: int) -> ir.Body:
    """A loop of divisions or roots, several iterations at a time, so that their long chains overlap.

    If it leaves out one index, as in `if j != i`, the iterations beside that one run as they are.
    """
    usual: Expr = ops.TRUE
    body: list[ir.Stmt] = []
    for stmt in loop.body:
        match stmt:
            case ir.If(Op("eq" | "ne" as op, sides)) if loop.index in sides and usual is ops.TRUE:
                usual = ops.ne(*sides)
                body += inlined(stmt if op == "ne" else replace(stmt, then=stmt.orelse))
            case _:
                body.append(stmt)
    steady = replace(_strided(loop), body=tuple(body))
    prefix = _prefix(steady, (ir.Let, ir.Load, ir.Check))
    is_known = usual.free.isdisjoint((*walk.defined_in(loop.body), *loop.carried))
    routines = {e.op for e in walk.operations(prefix) if e.type.is_float and is_costly(e)}
    if loop.trips.high < count or not is_known or not routines or not routines <= {"div", "sqrt"}:
        return ()
    whole, rest = _jam_prefix(steady, prefix, count)
    if usual is not ops.TRUE:
        carried, stop = whole.carried[1:], ops.add(whole.index, count)
        singly, _ = walk.copy_of(replace(loop, start=whole.index, stop=stop, initial=carried, hints=rest.hints))
        work, values = without_assignment(whole.body)
        results = tuple(var.fresh() for var in carried)
        clear = ops.and_(*(walk.substitute(usual, {loop.index: ops.add(whole.index, k)}) for k in range(count)))
        then, orelse = with_assignment(work, results, values[1:]), with_assignment([singly], results, singly.carried)
        choice = ir.If(ops.apply("likely", clear), then, orelse, results)
        whole = replace(whole, body=(choice, ir.Assign(whole.carried, (stop, *results))))
    return whole, replace(rest, body=loop.body)


def _is_plain(loop: ir.For) -> bool:
    done = effects(loop)
    small = size(loop.body) <= tuning.LIGHT_BODY
    # Indices a few steps past either end must not wrap.
    bounded = max(loop.start.high, -loop.stop.low) < MAX_LENGTH << 2
    return small and bounded and not (done.leaves or done.may_not_end or done.allocates)


def _shares_loads(prefix: ir.Body, index: Var) -> bool:
    """Whether an inner loop loads values that are the same for all iterations of the outer one."""
    varying = {index} | {var for stmt in prefix if not isinstance(stmt, ir.For) for var in walk.defines(stmt)}
    return any(
        isinstance(load, ir.Load) and varying.isdisjoint(loop.start.free | loop.stop.free | walk.free_vars([load]))
        for loop in prefix
        if isinstance(loop, ir.For)
        for load in loop.body
    )


def _gathers(prefix: ir.Body) -> bool:
    """Whether a check stands between loads, so that each iteration would wait for memory twice."""
    checked = dropwhile(lambda stmt: not isinstance(stmt, ir.Check), prefix)
    return not effects(prefix).loops and bool(effects(checked).reads)


def _prefix(loop: ir.For, kinds: tuple[type, ...]) -> ir.Body:
    """The first statements of an iteration, as far as they need nothing from the one before.

    A body that always raises has none, as it has no values to carry into the next copy.
    """
    body = loop.body if walk.falls_through(loop.body) else ()
    return tuple(takewhile(lambda s: isinstance(s, kinds) and walk.free_vars([s]).isdisjoint(loop.carried), body))


def _jam_prefix(loop: Strided, prefix: ir.Body, count: int) -> tuple[Strided, Strided]:
    first, following = loop.index.fresh(), Var("next", loop.index.type, min(loop.start.low, 0))
    carried = tuple(var.fresh() for var in loop.carried)
    copies = [walk.Substitution({loop.index: ops.add(first, ops.mul(loop.step, k))}) for k in range(count)]
    body = list(jam(prefix, copies))
    rest, results = without_assignment(loop.body[len(prefix) :])
    values: tuple[Expr, ...] = carried
    for copy in copies:
        copy.mapping.update(zip(loop.carried, values))
        body += walk.clone(rest, copy)[0]
        values = tuple(map(copy, results))
    stride = ops.mul(loop.step, count)
    body.append(ir.Assign((following, *carried), (ops.add(first, stride), *values)))
    stop = ops.sub(loop.stop, ops.mul(loop.step, count - 1))
    whole = Strided(
        first, loop.start, stop, tuple(body), (following, *carried), (loop.start, *loop.initial), step=stride
    )
    once = ir.Hints(unroll=1)
    return replace(whole, hints=once, span=loop.span), replace(loop, start=following, initial=carried, hints=once)


def items_per_thread(body: ir.Body) -> int:
    """A short body spends its time waiting for memory, which several iterations can do at once."""
    done = effects(body)
    if done.loops or done.allocates or not done.reads:
        return 1
    return tuning.ITEMS_PER_THREAD if weight(body) <= tuning.LIGHT_BODY else 1


def weight(body: ir.Body) -> int:
    everything = list(walk.statements(body))
    return len(everything) + sum(10 for expr in walk.operations(everything) if expr.operation.has_formula)
