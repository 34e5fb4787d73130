"""Code for a team: a warp or a block whose threads take the same path, and share out the parallel loops on it.

Outside those loops every thread computes the same scalars, and the first does the stores. A thread whose check fails
inside one skips the rest of its share, and the team then leaves together, so no barrier is ever missed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import Effects, effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import tuning
from offload.targets.gpu.jam import items_per_thread, loads_first, look_ahead
from offload.targets.gpu.nodes import Flag, Held, Scratch
from offload.targets.gpu.reductions import in_order, serialise
from offload.targets.gpu.rows import written_out
from offload.targets.gpu.spaces import flatten, thread_space
from offload.targets.gpu.survey import has_parallel, is_notice, is_parallel, outlives
from offload.transforms.split_reduction import Values, can_split, from_seeds, like, merge, overflows, part


def atomically(loop: ir.For) -> ir.Body:
    """The body of a loop whose iterations are about to run at once."""
    shared = {array.buffer for array in loop.shared}

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Update) and stmt.array.buffer in shared:
            return c.Atomic(stmt.array, stmt.index, stmt.op, stmt.value, span=stmt.span)
        return stmt

    return walk.rewrite(loop.body, change) if shared else loop.body


def _zeros(values: Sequence[Expr]) -> Values:
    return tuple(Const(0, value.type) for value in values)


def _team_owned(body: ir.Body) -> ir.Body:
    return walk.rewrite(body, lambda stmt: replace(stmt, owner="team") if isinstance(stmt, Scratch) else stmt)


def votes_in_memory(body: ir.Body) -> ir.Body:
    """A whole kernel, for a device that has no instruction for voting."""
    ballot, wait = ir.Array.fresh("ballot", Type.I32.dtype, []), c.Barrier("block")
    thread = Var("voter", Type.I64)

    def change(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, c.Vote):
            return (stmt,)
        cast = Var("cast", Type.I32)
        clear = ir.If(ops.eq(thread, 0), (ir.Store(ballot, (), Const(0, Type.I32)),))
        mark = ir.If(stmt.condition, (c.Atomic(ballot, (), "or", Const(1, Type.I32)),))
        return wait, clear, wait, mark, wait, ir.Load(cast, ballot, ()), ir.Let(stmt.var, ops.ne(cast, 0))

    changed = walk.rewrite(body, change)
    return body if changed == body else (c.Declare(ballot, "shared"), c.Position(thread, "thread"), *changed)


class Team:
    """`warp` is the warp's size where there are shuffles. `declarations` must go to the top of the kernel.

    A team that `streams` has long loops, so its threads keep several loads in flight.
    """

    def __init__(self, size: int, lane: Expr, warp: int | None, aliasing: Aliasing, streams: bool = False) -> None:
        self.streams = streams
        self.size, self.lane, self.warp, self.aliasing = size, lane, warp, aliasing
        self.scope: c.Scope = "warp" if size == warp else "block"
        self._shared: dict[tuple[int, Type, int], ir.Array] = {}
        # What some thread may have done since the last barrier.
        self._read = self._wrote = False

    @property
    def declarations(self) -> ir.Body:
        return tuple(c.Declare(array, "shared") for array in self._shared.values())

    def together(self, body: ir.Body) -> ir.Body:
        out: list[ir.Stmt] = []
        for stores, run in groupby(body, lambda stmt: isinstance(stmt, ir.Store | ir.Update)):
            if stores:
                out += self._alone(tuple(run), ())
            else:
                out += (new for stmt in run if not is_notice(stmt) for new in self._statement(stmt))
        return tuple(out)

    def _statement(self, stmt: ir.Stmt) -> ir.Body:
        done = effects(stmt)
        if isinstance(stmt, ir.For) and is_parallel(stmt):
            return (*self._wait(done), *self._share(stmt))
        if not has_parallel([stmt]):
            results = outlives(stmt)
            can_be_alone = not done.leaves and all(var.type is not Type.BUFFER for var in results)
            # The other warps of a block had better leave a loop's instructions to other teams.
            if can_be_alone and (done.writes or (done.loops and self.streams and self.scope == "block")):
                return self._alone((stmt,), results)
            if not done.writes:
                return (*self._wait(done), *_team_owned(serialise((stmt,))))
        if isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT:
            [stmt] = in_order(stmt)
        before = self._read, self._wrote
        after = self._read or bool(done.reads), self._wrote or bool(done.writes)

        def inside(body: ir.Body) -> ir.Body:
            self._read, self._wrote = after if isinstance(stmt, ir.For | ir.Loop) else before
            return self.together(body)

        stmt = walk.map_bodies(stmt, inside)
        self._read, self._wrote = after
        return (stmt,)

    def _barrier(self) -> ir.Stmt:
        self._read = self._wrote = False
        return c.Barrier(self.scope)

    def _wait(self, done: Effects) -> ir.Body:
        """The barrier, if any, that must come before statements with these effects."""
        clash = (self._wrote and done.reads) or (done.writes and (self._read or self._wrote))
        waiting = (self._barrier(),) if clash else ()
        self._read, self._wrote = self._read or bool(done.reads), self._wrote or bool(done.writes)
        return waiting

    def _alone(self, body: ir.Body, results: Sequence[Var]) -> ir.Body:
        """The first thread runs the statements, and tells the others their `results`."""
        out = list(self._wait(effects(body)))
        inner, outer = like(results), like(results)
        work = _team_owned(serialise(walk.substitute_body(body, dict(zip(results, inner))) if results else body))
        then, orelse = ((ir.Assign(outer, values),) if results else () for values in (inner, _zeros(results)))
        values = self._survive(out, (ir.If(ops.eq(self.lane, 0), work + then, orelse, outer),), outer)
        if results and self.scope == "warp":
            values = self._shuffled(out, values, ops.ZERO)
        elif results:
            slots = self._publish(out, values, ops.eq(self.lane, 0), ops.ZERO, 1)
            values = self._fetch(out, slots, ops.ZERO)
            out.append(self._barrier())
        return (*out, *map(ir.Let, results, values))

    def _survive(self, out: list[ir.Stmt], body: ir.Body, values: Values) -> Values:
        """Run statements whose checks may fail in only some threads. Gives their `values`, in scope afterwards."""
        if not effects(body).checks:
            out += body
            return values
        label, failed, anyone = ir.Label("share"), Var("failed", Type.BOOL), Var("any_failed", Type.BOOL)
        results = (failed, *like(values))

        def soften(stmt: ir.Stmt) -> ir.Stmt:
            if not isinstance(stmt, ir.Check):
                return stmt
            giving_up = (Flag(stmt.fault, stmt.values), ir.Assign(results, (ops.TRUE, *_zeros(values))), ir.Exit(label))
            return ir.If(ops.not_(stmt.ok), giving_up, span=stmt.span)

        softened = _complete(walk.rewrite(body, soften))
        out.append(ir.Block(label, (*softened, ir.Assign(results, (ops.FALSE, *values))), results))
        out += [c.Vote(anyone, failed, self.scope), ir.If(anyone, (c.Leave(),))]
        return results[1:]

    def _share(self, original: ir.For) -> ir.Body:
        out: list[ir.Stmt] = []
        held = original.body[0] if original.body else None
        loop = replace(original, body=original.body[1:]) if isinstance(held, Held) else original
        loop = flatten(thread_space(loop, self.aliasing), out, in_kernel=True)
        loop = replace(loop, body=look_ahead(serialise(atomically(loop))))
        if isinstance(held, Held):
            mine = from_seeds(loop, interleaved=True)
            work: ir.Body = (written_out(mine, held.item, self.lane, self.size),)
        elif can_split(loop, interleaved=True):
            mine = replace(from_seeds(loop, interleaved=True), start=self.lane)
            items = items_per_thread(loop.body) if self.streams else 1
            work = in_order(mine, self.size, innermost=partial(loads_first, count=items))
        else:
            work = in_order(mine := part(loop, self.lane, ops.ceiling(loop.stop, self.size)))
        values = self._survive(out, work, mine.carried)
        if loop.carried:
            total = _merge(out, loop, (*loop.initial, *_flags(loop)), self._total(out, loop, values))
            out += overflows(loop, total[len(loop.carried) :])
            out += map(ir.Let, loop.carried, total)
        return tuple(out)

    def _total(self, out: list[ir.Stmt], loop: ir.For, values: Values) -> Values:
        """All threads' results merged in order, for every thread, and then their flags of having fitted."""
        results, fits = dict(zip(loop.carried, values)), list[Expr]()
        for batch in self._batches(loop):
            merged = self._merge_across(out, batch, (*(results[var] for var in batch.carried), *_flags(batch)))
            results.update(zip(batch.carried, merged))
            fits += merged[len(batch.carried) :]
        return (*results.values(), *fits)

    def _batches(self, loop: ir.For) -> Iterator[ir.For]:
        """The loop with as many of its reductions at a time as there is room to exchange."""

        def only(start: int, stop: int) -> ir.For:
            chosen = loop.reductions[start:stop]
            own = {var for reduction in chosen for var in reduction.vars}
            return replace(loop, reductions=chosen, carried=tuple(var for var in loop.carried if var in own))

        start = 0
        for last in range(1, len(loop.reductions)):
            batch = only(start, last + 1)
            slots = {*self._shared, *shared_keys((*batch.carried, *_flags(batch)), self.size // (self.warp or 1))}
            if sum(length * type.size for length, type, _ in slots) > tuning.EXCHANGE_BYTES:
                yield only(start, last)
                start = last
        yield only(start, len(loop.reductions))

    def _merge_across(self, out: list[ir.Stmt], loop: ir.For, values: Values) -> Values:
        if self.warp:
            group = self.warp
            for bit in range(group.bit_length() - 1):
                values = _merge(out, loop, values, self._shuffled(out, values, ops.add(self.lane, 1 << bit)))
            if self.scope == "warp":
                return self._shuffled(out, values, ops.ZERO)
            leads = ops.eq(ops.mod(self.lane, group), 0)
        else:
            group, leads = tuning.FOLD, ops.eq(ops.mod(self.lane, tuning.FOLD), 0)
            slots = self._publish(out, values, ops.TRUE, self.lane, self.size)
            values = self._fold(out, loop, slots, self.lane, ops.select(leads, tuning.FOLD, 0))
        groups = self.size // group
        slots = self._publish(out, values, leads, ops.floordiv(self.lane, group), groups)
        values = self._fold(out, loop, slots, ops.ZERO, Const(groups))
        out.append(self._barrier())
        return values

    def _shuffled(self, out: list[ir.Stmt], values: Values, lane: Expr) -> Values:
        moved = like(values)
        out += (c.Shuffle(var, value, lane) for var, value in zip(moved, values))
        return moved

    def _publish(self, out: list[ir.Stmt], values: Values, condition: Expr, at: Expr, length: int) -> list[ir.Array]:
        """Put values in shared arrays, which the next barrier but one frees for other uses."""
        slots = []
        for key, value in zip(shared_keys(values, length), values):
            if key not in self._shared:
                self._shared[key] = ir.Array.fresh("exchange", value.type.dtype, [Const(length)])
            slots.append(self._shared[key])
        stores = tuple(ir.Store(array, (at,), value) for array, value in zip(slots, values))
        out += stores if condition is ops.TRUE else [ir.If(condition, stores)]
        out.append(self._barrier())
        return slots

    def _fetch(self, out: list[ir.Stmt], slots: list[ir.Array], at: Expr) -> Values:
        values = tuple(Var("part", array.type) for array in slots)
        out += (ir.Load(var, array, (at,)) for var, array in zip(values, slots))
        return values

    def _fold(self, out: list[ir.Stmt], loop: ir.For, slots: list[ir.Array], first: Expr, count: Expr) -> Values:
        initial = self._fetch(out, slots, first)
        offset, carried = Var("k", Type.I64, 0, self.size), like(initial)
        body: list[ir.Stmt] = []
        merged = _merge(body, loop, carried, self._fetch(body, slots, ops.add(first, offset)))
        out.append(ir.For(offset, ops.ONE, count, (*body, ir.Assign(carried, merged)), carried, initial))
        return carried


def shared_keys(values: Values, length: int) -> list[tuple[int, Type, int]]:
    """The key of the shared array through which each value passes."""
    return [(length, value.type, sum(v.type is value.type for v in values[:k])) for k, value in enumerate(values)]


def _flags(loop: ir.For) -> Values:
    """A flag for each reduction that can overflow, which says that it has not."""
    return (ops.TRUE,) * sum(reduction.overflow is not None for reduction in loop.reductions)


def _merge(out: list[ir.Stmt], loop: ir.For, earlier: Values, later: Values) -> Values:
    """Merge results that are followed by their flags of having fitted so far."""
    count = len(loop.carried)
    merged, fits = merge(loop, earlier[:count], later[:count])
    values = (*merged, *map(ops.and_, fits, earlier[count:], later[count:]))
    named = (*like(loop.carried), *like(fits, "fits"))
    out += map(ir.Let, named, values)
    return named


def _complete(body: ir.Body) -> ir.Body:
    """Give an assignment to each body that ended in a check that always fails, and now seems to reach its end."""

    def change(stmt: ir.Stmt) -> ir.Stmt:
        joined = walk.joined(stmt)

        def ended(inner: ir.Body) -> ir.Body:
            lacks = joined and walk.falls_through(inner) and not (inner and isinstance(inner[-1], ir.Assign))
            return (*inner, ir.Assign(joined, _zeros(joined))) if lacks else inner

        return walk.map_bodies(stmt, ended)

    return walk.rewrite(body, change)
