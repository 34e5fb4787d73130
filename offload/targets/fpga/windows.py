"""Shift registers and line buffers, so that a stencil reads each input once.

The nest becomes a sweep that starts early enough to fill its windows. Each iteration takes one new element of each
input, from memory or from a channel, and the original body reads the windows.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import count

from offload.analysis.integers import flow
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import lets, with_assignment, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.fpga import tuning
from offload.targets.fpga.nodes import Channel, Receive, is_rolled, on_chip, unrolled_loop
from offload.targets.fpga.shapes import greatest
from offload.transforms.nest import Nest, nest_of

# Within this, no sum of a bound, a subscript and a halo overflows.
_FAR = 1 << 60
_AT_BORDERS = ("min", "max", "abs", "select")

Range = tuple[Expr, Expr]
# The axes of an array that a nest runs along, and the subscripts on its other axes.
Part = tuple[tuple[int, ...], tuple[Expr, ...]]


def sweepable(loop: ir.Stmt, depth: int, facts: Facts, aliasing: Aliasing) -> Nest | None:
    """A perfect nest of `depth` loops that run to the end of a rectangle."""
    if not isinstance(loop, ir.For) or effects(loop.body).leaves:
        return None
    nest = nest_of(loop, aliasing, facts, depth)
    plain = len(nest.loops) == depth and nest.is_rectangular and all(isinstance(s, ir.Let) for s in nest.prologue)
    return nest.perfect() if plain and all(is_rolled(x) and is_near(x.start, facts) for x in nest.loops) else None


def is_near(value: Expr, facts: Facts) -> bool:
    return facts.proves(ops.and_(ops.le(-_FAR, value), ops.le(value, _FAR)))


@dataclass(frozen=True)
class AccessPattern:
    """A subscript, less its offsets: loop `k` of the nest runs along `axes[k]`, and `origin` does not vary in it."""

    array: ir.Array
    axes: tuple[int, ...]
    origin: tuple[Expr, ...]

    @property
    def part(self) -> Part:
        return self.axes, tuple(at for axis, at in enumerate(self.origin) if axis not in self.axes)

    def at(self, indices: Sequence[Expr]) -> tuple[Expr, ...]:
        moved = dict(zip(self.axes, indices))
        return tuple(poly.add(base, moved.get(axis, 0)) for axis, base in enumerate(self.origin))


def locate(
    access: ir.Load | ir.Store, nest: Nest, inside: Set[Var], facts: Facts
) -> tuple[AccessPattern, tuple[Expr, ...]] | None:
    """The access's pattern and its offset along each loop, if it keeps near the nest's indices. `facts` hold at it."""
    if not all(inside.isdisjoint(part.free) for part in access.array.exprs):
        return None
    axes, offsets, origin = [], [], list(access.index)
    for loop in nest.loops:
        axis = next((k for k, at in enumerate(access.index) if loop.index in at.free), None)
        if axis is None or axis in axes:
            return None
        terms = poly.terms(access.index[axis])
        origin[axis] = poly.build({m: c for m, c in terms.items() if m and all(inside.isdisjoint(a.free) for a in m)})
        offset = poly.sub(poly.sub(access.index[axis], origin[axis]), loop.index)
        if getattr(access.index[axis], "op", None) in _AT_BORDERS and loop.index in offset.free:
            # A subscript that is clamped or reflected at the border picks its tap as it runs.
            least, most = -greatest(poly.sub(0, offset), facts), greatest(offset, facts)
            offset = ops.minimum(ops.maximum(offset, max(least, -_FAR)), most)
        offsets.append(offset)
        axes.append(axis)
    if not all(inside.isdisjoint(base.free) for base in origin):
        return None
    return AccessPattern(access.array, tuple(axes), tuple(origin)), tuple(offsets)


@dataclass
class Window:
    """The loads that one window serves. With a `channel`, the elements within `box` come from there.

    The others are all `filler`, or if that is None, in memory.
    """

    pattern: AccessPattern
    offsets: dict[ir.Load, tuple[Expr, ...]] = field(default_factory=dict)
    channel: Channel | None = None
    box: Sequence[Range] = ()
    filler: Expr | None = None

    @property
    def low(self) -> list[int]:
        return [min(offset.low for offset in along) for along in zip(*self.offsets.values())]

    @property
    def high(self) -> list[int]:
        return [max(offset.high for offset in along) for along in zip(*self.offsets.values())]

    @property
    def shape(self) -> list[int]:
        return [high - low + 1 for low, high in zip(self.low, self.high)]

    @property
    def fits(self) -> bool:
        small = math.prod(self.shape) <= tuning.LARGEST_WINDOW and all(
            rows <= tuning.MOST_WINDOW_ROWS for rows in self.shape[:-1]
        )
        return small and max(map(abs, self.low)) <= _FAR

    @property
    def lead(self) -> list[Expr]:
        """Along each loop, how far the newest element's subscript is ahead of the index."""
        return [poly.add(self.pattern.origin[axis], high) for axis, high in zip(self.pattern.axes, self.high)]


def windows_of(nest: Nest, loads: Sequence[ir.Load], facts: Facts) -> list[Window]:
    inside, known = walk.defined_in(nest.loops[:1]), dict(flow.everywhere(facts, nest.loops[:1] if loads else ()))
    found: dict[AccessPattern, Window] = {}
    for load in loads:
        if located := locate(load, nest, inside, known[load]):
            found.setdefault(located[0], Window(located[0])).offsets[load] = located[1]
    return [w for w in found.values() if w.fits and all(is_near(w.pattern.origin[k], facts) for k in w.pattern.axes)]


class Sweep:
    """`delays` has the shape of a line or plane for each outer loop along which a window reaches."""

    def __init__(self, nest: Nest, windows: Sequence[Window], facts: Facts) -> None:
        self._nest, self._windows = nest, windows
        self._ranges = [self._range(depth, facts) for depth in range(len(nest.loops))]
        self._scans = [
            Var(f"scan_{loop.index.name}", Type.I64, max(start.low, -2 * _FAR), min(stop.high, 2 * _FAR) - 1)
            for loop, (start, stop) in zip(nest.loops, self._ranges)
        ]
        self._facts = facts
        for scan, (start, stop) in zip(self._scans, self._ranges):
            self._facts = self._facts.given(iq.at_most(start, scan), iq.at_most(scan, stop, 1))
        widths = [ops.sub(stop, start) for start, stop in self._ranges]
        self.delays = {k: widths[k + 1 :] for k in range(len(widths) - 1) if any(w.shape[k] > 1 for w in windows)}

    def _range(self, depth: int, facts: Facts) -> Range:
        """The loop's range, widened by the halos and to take all that a channel brings."""
        first, last = self._nest.ranges[depth]
        start = poly.sub(first, max(window.shape[depth] for window in self._windows) - 1)
        for window in self._windows:
            if window.channel:
                low, high = (poly.sub(end, window.lead[depth]) for end in window.box[depth])
                start = start if facts.proves(ops.le(start, low)) else ops.minimum(start, low)
                last = last if facts.proves(ops.le(high, last)) else ops.maximum(last, high)
        return start, last

    def statements(self, room: Mapping[int, int]) -> ir.Body:
        """`room` has a number of elements for each of `delays`, which must be enough."""
        declared: list[ir.Stmt] = []
        shifts: list[ir.Stmt] = []
        reads: dict[ir.Stmt, ir.Stmt] = {}
        for window in self._windows:
            newest = Var(f"{window.pattern.array.name}_in", window.pattern.array.type)
            shifts += self._fetch(window, newest)
            if math.prod(window.shape) == 1:
                reads.update({load: ir.Let(load.var, newest, span=load.span) for load in window.offsets})
                continue
            registers = on_chip(f"{window.pattern.array.name}_window", newest.type, window.shape, registers=True)
            declared += registers, _cleared(registers.array)
            column = self._delayed(window, newest, room, declared, shifts)
            shifts += _shift(registers.array, column)
            for load, offsets in window.offsets.items():
                reads[load] = replace(load, array=registers.array, index=tuple(map(poly.sub, offsets, window.low)))
        body = walk.rewrite(self._nest.body, lambda stmt: reads.get(stmt, stmt))
        loop = self._scanning(-1, (*shifts, *self._when_in_range(body)))
        for depth in reversed(range(len(self._scans) - 1)):
            loop = self._scanning(depth, (loop, *self._nest.loops[depth].body[1:]))
        return (*declared, loop)

    def _scanning(self, depth: int, body: ir.Body) -> ir.For:
        start, stop = self._ranges[depth]
        loop = self._nest.loops[depth]
        return replace(loop, index=self._scans[depth], start=start, stop=stop, body=body, order=ir.Order.SEQUENTIAL)

    def _within(self, values: Sequence[Expr], ranges: Sequence[Range]) -> Expr:
        tests = (test for at, (low, high) in zip(values, ranges) for test in (ops.le(low, at), ops.lt(at, high)))
        return ops.and_(*(test for test in tests if not self._facts.proves(test)))

    def _when_in_range(self, body: ir.Body) -> ir.Body:
        body = (*lets((loop.index for loop in self._nest.loops), self._scans), *body)
        in_range, carried = self._within(self._scans, self._nest.ranges), self._nest.loops[-1].carried
        if in_range is ops.TRUE:
            return body
        results, (work, values) = tuple(var.fresh() for var in carried), without_assignment(body)
        sides = with_assignment(work, results, values), with_assignment((), results, carried)
        return with_assignment([ir.If(in_range, *sides, results)], carried, results)

    def _fetch(self, window: Window, newest: Var) -> ir.Body:
        array, index = window.pattern.array, window.pattern.at(list(map(poly.add, self._scans, window.high)))
        span = next(iter(window.offsets)).span
        needed = [(poly.sub(start, size - 1), stop) for (start, stop), size in zip(self._nest.ranges, window.shape)]
        shape = [(ops.ZERO, length) for length in array.shape]
        exists = self._within([*self._scans, *index], [*needed, *shape])

        def loaded(var: Var) -> ir.Body:
            if window.filler is not None:
                return (ir.Let(var, window.filler),)
            zero = Const(0, array.type)
            return _either(
                var, exists, lambda to: (ir.Load(to, array, index, span=span),), lambda to: (ir.Let(to, zero),)
            )

        if (channel := window.channel) is None:
            return loaded(newest)
        return _either(newest, self._within(index, window.box), lambda to: (Receive(to, channel),), loaded)

    def _delayed(
        self, window: Window, newest: Var, room: Mapping[int, int], declared: list[ir.Stmt], code: list[ir.Stmt]
    ) -> dict[tuple[Expr, ...], Var]:
        """The window's last column, by row. Along each outer axis in turn, each value so far is delayed again."""
        column: dict[tuple[Expr, ...], Var] = {(): newest}
        for depth, size in enumerate(window.shape[:-1]):
            slot: Expr = ops.ZERO
            for scan, (start, stop) in list(zip(self._scans, self._ranges))[depth + 1 :]:
                slot = poly.add(poly.mul(slot, poly.sub(stop, start)), poly.sub(scan, start))
            name = f"{window.pattern.array.name}_{'line' if depth == len(self._scans) - 2 else 'plane'}"
            rows, column, numbers = column, {}, count()
            for row, value in rows.items():
                taps = [*(Var("above", newest.type) for _ in range(size - 1)), value]
                lines = [on_chip(f"{name}{next(numbers)}", newest.type, [room[depth]]) for _ in taps[1:]]
                declared += lines
                code += (ir.Load(var, line.array, (slot,)) for var, line in zip(taps, lines))
                code += (ir.Store(line.array, (slot,), var) for var, line in zip(taps[1:], lines))
                column.update({(*row, Const(k)): var for k, var in enumerate(taps)})
        return column


def _shift(registers: ir.Array, column: Mapping[tuple[Expr, ...], Var]) -> Iterator[ir.Stmt]:
    """Move each row of the window left, and put the column at its right edge."""
    last = registers.shape[-1].low - 1

    def move(tap: Var) -> ir.Body:
        moved = {row: Var("next", registers.type) for row in column}
        loads = (ir.Load(var, registers, (*row, poly.add(tap, 1))) for row, var in moved.items())
        return (*loads, *(ir.Store(registers, (*row, tap), var) for row, var in moved.items()))

    if last:
        yield unrolled_loop("tap", last, move)
    yield from (ir.Store(registers, (*row, Const(last)), var) for row, var in column.items())


def _either(var: Var, condition: Expr, then: Callable[[Var], ir.Body], orelse: Callable[[Var], ir.Body]) -> ir.Body:
    """Statements that define the variable in one of two ways."""
    if condition is ops.TRUE:
        return then(var)

    def side(define: Callable[[Var], ir.Body]) -> ir.Body:
        value = var.fresh()
        match define(value):
            case [ir.Let(_, plain)]:
                return (ir.Assign((var,), (plain,)),)
            case body:
                return (*body, ir.Assign((var,), (value,)))

    return (ir.If(condition, side(then), side(orelse), (var,)),)


def _cleared(registers: ir.Array) -> ir.For:
    """Intel's compiler infers a shift register only where all its elements start alike."""
    flat = replace(registers, shape=(registers.size,), strides=(ops.ONE,))
    return unrolled_loop("entry", registers.size.low, lambda at: (ir.Store(flat, (at,), Const(0, registers.type)),))
