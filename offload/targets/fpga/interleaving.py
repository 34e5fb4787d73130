"""Loop interleaving (C-slowing): independent iterations take turns in one pipeline, which hides a recurrence.

    for i in parallel:                      for each group of 16 rows:
        for k in range(n): s += a[i, k]  ->     for turn in range(16 * n): s[turn % 16] += a[turn % 16, turn // 16]
        out[i] = s                              for each row: out[i] = s[row]

Each iteration keeps the order of its own operations, and so its bits. Dense rows that the inner loop reads come to
the chip first, a burst for each. Legal when the outer loop is independent, and the inner one writes no memory.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from offload.analysis.integers.bounds import inside_shape
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, is_independent, lets, without_assignment
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.fuse.context import edited
from offload.targets.fpga import estimates, ports, tuning
from offload.targets.fpga.memories import Arrays, read_only_loads
from offload.targets.fpga.nodes import Memory, Pipeline, copies, is_innermost, is_rolled, on_chip
from offload.transforms.split_reduction import rounds


def interleave(outer: ir.Stmt, memories: dict[Expr, Memory], aliasing: Arrays, report: Report) -> ir.Body:
    if not isinstance(outer, ir.For) or not is_independent(outer) or outer.carried or copies(outer) > 1:
        return (outer,)
    loops = [stmt for stmt in walk.statements(outer.body) if is_rolled(stmt)]
    inner, done = next(iter(loops), None), effects(outer)
    if len(loops) != 1 or not isinstance(inner, ir.For) or inner not in outer.body or not is_innermost(inner):
        return (outer,)
    is_plain = walk.falls_through(outer.body) and not (done.allocates or done.communicates)
    if not is_plain or effects(inner).writes or effects(inner).leaves or rounds(inner):
        return (outer,)
    # A value waits one cycle more, in its memory.
    wait = estimates.recurrence(inner, memories) + 1
    lanes = min(1 << (wait - 1).bit_length(), tuning.MOST_LANES)
    is_slow = wait > estimates.FLOAT_ADD / 2 and copies(inner) == 1 and outer.trips.high > 1
    if not is_slow or any(var.type is Type.BUFFER for var in walk.defined_in([outer])):
        return (outer,)
    text = f"{lanes} iterations of the loop round it take turns, so each keeps its order but none waits"
    report.note(inner.span, "hardware", text)
    unchanged = {load for load in read_only_loads((outer,), aliasing) if load.array.buffer not in memories}
    return _Lanes(outer, inner, lanes).statements(unchanged)


def _trips(loop: ir.For) -> Expr:
    """Where the ends come from data, so that their distance may not fit an int64, the count stops growing."""
    if poly.fits(poly.unwrapped("sub", loop.stop, loop.start)):
        return loop.trips
    start, stop = (ops.cast(end, Type.U64) for end in (loop.start, ops.maximum(loop.stop, loop.start)))
    return ops.cast(ops.minimum(ops.sub(stop, start), Type.I64.high // 2), Type.I64)


class _Lanes:
    def __init__(self, outer: ir.For, inner: ir.For, lanes: int) -> None:
        self._outer, self._inner, self._lanes = outer, inner, lanes
        position = outer.body.index(inner)
        self._before, self._after = outer.body[:position], outer.body[position + 1 :]
        self._group = counter("group", ops.ceiling(outer.trips, lanes))
        self._first = poly.add(outer.start, poly.mul(self._group, lanes))
        self._count = ops.minimum(poly.sub(outer.stop, self._first), lanes)
        kept = walk.free_vars((inner, *self._after)) & walk.defined_in(self._before)
        self._held = {var: on_chip(f"{var.name}_lanes", var.type, [lanes]) for var in (*ordered(kept), *inner.carried)}
        self._declared: list[ir.Stmt] = [*self._held.values()]

    def _as_lane(self, lane: Expr, body: Iterable[ir.Stmt]) -> ir.Body:
        """A copy of the statements, for one of the group's iterations."""
        body = (ir.Let(self._outer.index, poly.add(self._first, lane)), *body)
        needed = walk.free_vars(body)
        loads = (ir.Load(var, memory.array, (lane,)) for var, memory in self._held.items() if var in needed)
        return walk.clone((*loads, *body))[0]

    def _each_lane(self, body_of: Callable[[Var], Iterable[ir.Stmt]]) -> ir.For:
        lane = counter("lane", Const(self._lanes))
        return ir.For(lane, ops.ZERO, self._count, self._as_lane(lane, body_of(lane)), span=self._outer.span)

    def _saving(self, lane: Expr, variables: Iterable[Var], values: Iterable[Expr]) -> Iterator[ir.Stmt]:
        return (ir.Store(self._held[var].array, (lane,), value) for var, value in zip(variables, values))

    def statements(self, unchanged: set[ir.Load]) -> ir.Body:
        inner, lanes = self._inner, self._lanes
        initial = {**{var: var for var in self._held}, **dict(zip(inner.carried, inner.initial))}
        starting = self._each_lane(lambda lane: (*self._before, *self._saving(lane, initial, initial.values())))
        longest = own = _trips(inner)
        measuring: ir.Body = ()
        if not longest.free.isdisjoint(walk.defined_in([self._outer])):
            longest, trips = Var("longest", Type.I64, 0, longest.high), Var("trips", Type.I64, 0, longest.high)
            loop = self._each_lane(lambda _: [ir.Let(trips, own)])
            most = ir.Assign((longest,), (ops.maximum(longest, walk.defines(loop.body[-1])[0]),))
            measuring = (replace(loop, body=(*loop.body, most), carried=(longest,), initial=(ops.ZERO,)),)
        size = max(min(tuning.BURST, longest.high), 1)
        chunk, turn = counter("chunk", ops.ceiling(longest, size)), counter("turn", Const(size * lanes))
        lane, step = ops.mod(turn, lanes), ops.floordiv(turn, lanes)
        first = poly.add(inner.start, poly.mul(chunk, size))
        work, values = without_assignment(inner.body)
        tiles: dict[ir.Stmt, ir.Body] = {}
        fetching = []
        fixed = walk.defined_in([self._outer]) - {self._outer.index, inner.index}
        for load in (stmt for stmt in work if isinstance(stmt, ir.Load) and stmt in unchanged):
            tile = on_chip(f"{load.array.name}_tile", load.array.type, [lanes, size])
            # Rows whose ends come from data tend to be too short to repay a burst.
            if fixed.isdisjoint(walk.free_vars([load]) | own.free | first.free):
                fetch = self._each_lane(partial(self._burst, load, first, tile.array))
                if effects(fetch.body).loops:
                    self._declared.append(tile)
                    fetching.append(fetch)
                    tiles[load] = (replace(load, array=tile.array, index=(lane, step)),)
        work = (*lets([inner.index], [poly.add(first, step)]), *edited(work, tiles))
        live = ir.If(
            ops.lt(poly.add(poly.mul(chunk, size), step), own), (*work, *self._saving(lane, inner.carried, values))
        )
        body: ir.Body = (ir.If(ops.lt(lane, self._count), self._as_lane(lane, [live])),)
        granted = tuple((self._held[var].array.buffer, lanes) for var in inner.carried)
        turns = poly.mul(ops.minimum(poly.sub(longest, poly.mul(chunk, size)), size), lanes)
        plan = Pipeline(True, granted=granted)
        taking_turns = ir.For(turn, ops.ZERO, turns, body, hints=inner.hints, schedule=plan, span=inner.span)
        chunks = ir.For(chunk, ops.ZERO, ops.ceiling(longest, size), (*fetching, taking_turns))
        body = (*self._declared, starting, *measuring, chunks, self._each_lane(lambda _: self._after))
        return (ir.For(self._group, ops.ZERO, ops.ceiling(self._outer.trips, lanes), body, span=self._outer.span),)

    def _burst(self, load: ir.Load, first: Expr, tile: ir.Array, lane: Var) -> ir.Body:
        """The loop that fetches what the load may want from `first` on, if that is a run of neighbours."""
        index, stop = self._inner.index, ops.minimum(self._inner.stop, poly.add(first, tile.shape[1]))
        loop = ir.For(index, first, stop, (load, ir.Store(tile, (lane, poly.sub(index, first)), load.var)))
        # It runs ahead of any checks.
        found = ports.trimmed([loop], [inside_shape(load.array, load.index)])
        return tuple(found) if found and all(run.sequential for run in ports.runs_of(loop, [tile.buffer])) else ()
