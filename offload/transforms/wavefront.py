"""The wavefront (hyperplane) method, tiled: each row runs `lag` columns behind the one above, so all can go on at once.

    for i in range(n):                     for wave in waves:
        for j in range(m):         ->          for tile in wave:                 # independent
            a[i, j] = f(a[i - 1, j],               for step in tile:
                        a[i, j - 1])                   for i in tile:            # independent
                                                           j = step - lag * i; ...

What a row does before and after its inner loop counts as one more column at each end. Its variables wait in arrays
while other rows run. Legal when no dependence reaches back `lag` columns or more, and rows hand each other no variable.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.verdicts import Dependences
from offload.analysis.integers import bounds
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, counter, hoisted, is_short, iteration
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.types import Type
from offload.records import record
from offload.transforms.nest import Illegal, require
from offload.transforms.unroll_and_jam import jam

# Indices stay within this, so that no arithmetic on tiles overflows.
FAR = 1 << 28
_MOST_LAG = 32
_ROLLED = ir.Hints(unroll=1)


@record
class Tile:
    """The rows from `top` to below `bottom`. The first has the columns from `left` to below `right`."""

    top: Expr
    bottom: Expr
    left: Expr
    right: Expr


class Wavefront:
    """A loop over rows round one over columns. The code that it gives may run only if `fits` holds, and after `setup`.

    `length` is that of the middle row, and `columns` span all rows. A caller may raise `lag`.
    """

    def __init__(self, outer: ir.For, facts: Facts, aliasing: Aliasing) -> None:
        done, loops = effects(outer), [at for at, stmt in enumerate(outer.body) if effects(stmt).loops]
        require(not (done.leaves or done.host or done.communicates or done.recurses), "it may stop early, or calls out")
        require(loops and not (done.allocates or outer.carried), "it makes arrays, or its rows build up one result")
        loaded = {stmt.var for stmt in walk.statements(outer.body) if isinstance(stmt, ir.Load)}
        require(all(loaded.isdisjoint(array.offset.free) for array in done.writes), "it writes containers")
        # Any loops on either side of the middle one are its borders.
        at = loops[len(loops) // 2]
        inner, self._after = outer.body[at], outer.body[at + 1 :]
        if not isinstance(inner, ir.For) or is_short(inner):
            raise Illegal("its rows are not long counted loops")
        self._names, self._before = hoisted(outer.body[:at], lambda stmt: isinstance(stmt, ir.Let))
        named = Accesses(replace(outer, body=tuple(self._names)), aliasing).value
        start, stop = named(inner.start), named(inner.stop)
        require(walk.defined_in(outer.body).isdisjoint(start.free | stop.free), "data decide the length of its rows")
        self.outer, self.inner = outer, replace(inner, start=start, stop=stop)
        self.lag = self._least_lag(facts, aliasing)

        within, row = facts.within(outer), {outer.index}
        right = ops.maximum(bounds.upper(within, start, row), bounds.upper(within, stop, row))
        ends = outer.start, outer.stop, bounds.lower(within, start, row), right
        near = (ops.and_(bounds.computable(end), ops.le(-FAR, end), ops.le(end, FAR)) for end in ends)
        self.fits = ops.and_(ops.lt(outer.start, outer.stop), *near)
        middle = ops.add(outer.start, ops.apply("shr", outer.trips, 1))
        self.length = walk.substitute(self.inner.trips, {outer.index: middle})

        self.setup: list[ir.Stmt] = []
        self._whole = whole = Tile(*(bind(self.setup, "edge", ops.minimum(ops.maximum(x, -FAR), FAR)) for x in ends))
        self.rows = bind(self.setup, "rows", ops.maximum(ops.sub(whole.bottom, whole.top), 1))
        self.columns = bind(self.setup, "columns", ops.add(ops.trips(whole.left, whole.right), 2))
        kept = *ordered(walk.defined_in(self._before) & walk.free_vars((*inner.body, *self._after))), *inner.carried
        require(all(var.type is not Type.BUFFER for var in kept), "its rows choose between arrays")
        self._kept = {var: ir.Array.fresh(var.name, var.type.dtype, [self.rows]) for var in kept}
        self._place = (poly.sub(outer.index, whole.top),)
        for array in self._kept.values():
            self.setup.append(ir.Alloc(array, span=outer.span))
            aliasing.learn(self.setup[-1])

    def _least_lag(self, facts: Facts, aliasing: Aliasing) -> int:
        inner, lag, last = self.inner, 1, ops.maximum(self.inner.start, self.inner.stop)
        before = ir.For(inner.index, poly.sub(inner.start, 1), inner.start, tuple(self._before))
        row = *self._names, before, inner, ir.For(inner.index, last, poly.add(last, 1), self._after)
        dependences = Dependences(Accesses(replace(self.outer, body=row), aliasing), facts)
        pairs = (pair for a, b in dependences.pairs() for pair in ((a, b), (b, a)))
        for first, second in {tuple((x.array, x.index, x.context) for x in pair): pair for pair in pairs}.values():
            if distance := dependences.distance(first, second, inner.index):
                require(distance.low > -_MOST_LAG, "a row may need any part of those before it")
                lag = max(lag, 1 - int(distance.low))
        return lag

    def in_tiles(
        self, height: Expr, width: Expr, run: Callable[[Tile], ir.Body], share: Callable[[ir.For], ir.Body]
    ) -> ir.Body:
        """Bands of `height` rows go on by `width` steps in each wave. `share` maps the loop over a wave's tiles."""
        code, each, body, whole = list[ir.Stmt](), list[ir.Stmt](), list[ir.Stmt](), self._whole
        bands = bind(code, "bands", ops.ceiling(self.rows, height), 1, 2 * FAR)
        steps = bind(code, "steps", ops.add(self.columns, ops.mul(ops.sub(height, 1), self.lag)))
        # How far each band is behind the one above, which must have left the whole tile's slope.
        delay = bind(code, "delay", ops.add(width, ops.mul(height, self.lag)))
        waves = ops.ceiling(ops.add(steps, ops.mul(ops.sub(bands, 1), delay)), width)
        wave, number = counter("wave", waves), counter("tile", bands)
        front = bind(each, "front", ops.mul(wave, width), 0, FAR * FAR)
        first = ops.maximum(ops.add(ops.floordiv(ops.sub(front, steps), delay), 1), 0)
        first = bind(each, "first", first, 0, bands.high)
        last = ops.minimum(ops.ceiling(ops.add(front, width), delay), bands)
        count, band = bind(each, "count", ops.trips(first, last), 0, bands.high), ops.add(first, number)
        top = bind(body, "top", ops.add(whole.top, ops.mul(band, height)), whole.top.low, FAR)
        bottom = bind(body, "bottom", ops.minimum(ops.add(top, height), whole.bottom))
        left = ops.add(ops.sub(whole.left, 1), ops.sub(front, ops.mul(band, delay)))
        left = bind(body, "left", left, -FAR * FAR, FAR * FAR)
        body += run(Tile(top, bottom, left, ops.add(left, width)))
        each += share(ir.For(number, ops.ZERO, count, tuple(body), order=ir.Order.INDEPENDENT, span=self.outer.span))
        return *code, ir.For(wave, ops.ZERO, waves, tuple(each), span=self.outer.span)

    def piece(self, row: Expr, left: Expr, right: Expr) -> ir.Body:
        """What a row does in the columns from `left` to below `right`."""
        inner, last = self.inner, ops.maximum(self.inner.start, self.inner.stop)
        if poly.sub(right, left) is ops.ONE:
            body, values = iteration(inner, left, inner.carried)
            once = *self._load(), *body, *self._save(dict(zip(inner.carried, values)))
            middle = ir.If(ops.and_(ops.le(inner.start, left), ops.lt(left, inner.stop)), once)
        else:
            start, stop = ops.maximum(inner.start, left), ops.minimum(inner.stop, right)
            middle = ir.If(ops.lt(start, stop), self._resumed(replace(inner, start=start, stop=stop)))
        saved = self._save({**{var: var for var in self._kept}, **dict(zip(inner.carried, inner.initial))})
        begin = ir.If(ops.and_(ops.lt(left, inner.start), ops.le(inner.start, right)), (*self._before, *saved))
        end = ir.If(ops.and_(ops.le(left, last), ops.lt(last, right)), (*self._load(), *self._after))
        parts = [begin] * bool(begin.then) + [middle] + [end] * bool(self._after)
        return tuple(stmt for part in parts for stmt in walk.clone((*self._names, part), {self.outer.index: row})[0])

    def row_by_row(self, tile: Tile) -> ir.For:
        row = Var(self.outer.index.name, Type.I64, tile.top.low, FAR)
        behind = ops.mul(ops.sub(row, tile.top), self.lag)
        body = self.piece(row, ops.sub(tile.left, behind), ops.sub(tile.right, behind))
        return ir.For(row, tile.top, tile.bottom, body, fastmath=self.outer.fastmath, hints=_ROLLED)

    def jammed(self, tile: Tile, count: int) -> ir.Body:
        """A tile of at most `count` rows. Where all of them are under way, they take each statement together."""
        code, inner, behind = list[ir.Stmt](), self.inner, Var("behind", Type.I64)
        rows = [{self.outer.index: poly.add(tile.top, k), behind: Const(k * self.lag)} for k in range(count)]
        starts, stops = ([walk.substitute(ops.add(x, behind), row) for row in rows] for x in (inner.start, inner.stop))
        start = bind(code, "start", reduce(ops.maximum, starts, tile.left))
        stop = bind(code, "stop", reduce(ops.minimum, stops, tile.right))
        is_full = bind(code, "full", ops.and_(ops.le(ops.add(tile.top, count), tile.bottom), ops.lt(start, stop)))
        step = Var("step", Type.I64, max(inner.index.low, -FAR), 2 * FAR)
        body = walk.substitute_body(inner.body, {inner.index: poly.sub(step, behind)})
        row = *self._names, *self._resumed(replace(inner, index=step, start=start, stop=stop, body=body))
        together = jam(row, list(map(walk.Substitution, rows)))
        # One copy of the plain code serves both ends.
        end = counter("end", Const(2))
        goes_on = ops.and_(ops.eq(end, 0), is_full)
        left, right = ops.select(ops.eq(end, 0), tile.left, stop), ops.select(goes_on, start, tile.right)
        plain = ir.If(ops.lt(left, right), (self.row_by_row(replace(tile, left=left, right=right)),))
        return *code, ir.For(end, ops.ZERO, ops.select(is_full, 2, 1), (plain, ir.If(goes_on, together)), hints=_ROLLED)

    def _resumed(self, loop: ir.For) -> ir.Body:
        held = {var: var.fresh() for var in loop.carried}
        loop = replace(loop, initial=tuple(held.values()))
        return *walk.substitute_body(self._load(), held), loop, *self._save({var: var for var in loop.carried})

    def _load(self) -> ir.Body:
        return tuple(ir.Load(var, array, self._place) for var, array in self._kept.items())

    def _save(self, values: dict[Var, Expr]) -> ir.Body:
        return tuple(ir.Store(self._kept[var], self._place, value) for var, value in values.items())
