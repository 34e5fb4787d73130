"""Spread arrays, and runs of nests on them: which iterations each part owns, and which rows those touch."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from offload.analysis.memory.rows import Band, Bands, Interval, common, united
from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const, Expr, Var
from offload.passes.distribute.nests import Group, Nest
from offload.passes.distribute.placement import FEW, dense


class Piece(NamedTuple):
    """Some of the `length` rows from `base` on, which a task gives at `slot` in its value, or as all of that."""

    task: Any
    slot: int | None
    base: int
    length: int
    start: int
    stop: int

    @staticmethod
    def whole(task: Any, slot: int | None, start: int, stop: int) -> "Piece":
        return Piece(task, slot, start, stop - start, start, stop)


class Cut(NamedTuple):
    """The rows at which the chunks of the largest argument start and end, and the bytes of the largest of them."""

    bounds: tuple[int, ...]
    most_bytes: int


class Spread:
    """An array on the workers. `shape` has the `axis` of the cut first. `held` has the pieces of each part's rows."""

    def __init__(self, name: str, dtype: np.dtype[Any], shape: Sequence[int], axis: int, cut: Cut) -> None:
        self.name, self.dtype, self.axis, self.rows = name, dtype, axis, shape[axis]
        self.shape = (self.rows, *shape[:axis], *shape[axis + 1 :])
        self.row_bytes = dtype.itemsize * math.prod(self.shape[1:])
        self.bounds = [bound * self.rows // max(cut.bounds[-1], 1) for bound in cut.bounds[:-1]] + [self.rows]
        self.held: list[list[Piece]] = [[] for _ in cut.bounds[1:]]
        # So many rows are no burden to a task, whichever they are.
        self.fitting = max(cut.most_bytes // max(self.row_bytes, 1), *(b - a for a, b in pairwise(self.bounds)))
        self.has_changed = False

    def own(self, part: int) -> Interval:
        return self.bounds[part], self.bounds[part + 1]

    def part_of(self, row: int) -> int:
        return min(max(bisect_right(self.bounds, row), 1), len(self.held)) - 1

    def hold(self, piece: Piece) -> None:
        for part in range(self.part_of(piece.start), self.part_of(piece.stop) + 1):
            self.held[part] += _within([piece], self.own(part))

    def pieces(self, start: int, stop: int) -> list[Piece]:
        """Rows that nothing has written yet have none."""
        parts = self.held[self.part_of(start) : self.part_of(stop) + 1]
        return _within((piece for held in parts for piece in held), (start, stop))


def _within(pieces: Iterable[Piece], rows: Interval) -> list[Piece]:
    return [Piece(*piece[:4], *part) for piece in pieces for part in common([piece[4:]], [rows])]


class Reach(NamedTuple):
    """The rows that a group of accesses touches and writes, in the buffer at `position`, whose rows have `units`."""

    position: int
    units: int
    touched: Sequence[Band]
    written: Sequence[Band]


class Layout:
    """What follows for a nest from the numbers of one run. `owned` has the iterations that each part answers for.

    `busy` are the parts that own any, in the loop's order. `wide` are the positions of the buffers of which one
    iteration reads many rows.
    """

    def __init__(
        self,
        nest: Nest,
        numbers: Mapping[Var, Expr],
        tables: Mapping[ir.Array, tuple[int, int]],
        spreads: Sequence[Spread],
    ) -> None:
        self._nest, self._bands = nest, Bands(nest.definitions, nest.loop, numbers, tables)
        self._numbers = numbers
        self.domain, self.wide = self._bands.domain, set[int]()
        self.reaches = [self._reach(group, spreads) for group in nest.groups]
        self.owned = self._owned(spreads)
        self.busy = sorted((k for k, (a, b) in enumerate(self.owned) if a < b), key=self.owned.__getitem__)

    def _reach(self, group: Group, spreads: Sequence[Spread]) -> Reach:
        nest, (array, axis, _) = self._nest, group
        position = nest.buffers.index(array.buffer)
        spread, touched, written = spreads[position], list[Band](), list[Band]()
        units = max(spread.row_bytes // array.unit, 1) if axis is None else 1
        if axis is None:
            is_aligned = not spread.axis and not spread.row_bytes % array.unit
        else:
            local = dense(array, axis).strides[0]
            actual = (walk.substitute(e, self._numbers) for e in (local, *array.strides, *dense(array).strides))
            step, *strides = (expr.low if isinstance(expr, Const) else None for expr in actual)
            rank = len(array.shape)
            is_aligned = step is None or (step * array.unit == spread.row_bytes and strides[:rank] == strides[rank:])
        if not is_aligned:
            cause = f"this view of `{spread.name}` does not keep to the rows along which the array is cut"
            raise CompileError(cause, nest.span, "index the array itself, or a `.copy()` of the view")
        for access in nest.groups[group]:
            bands = [
                band.over(units) for band in self._bands.of(nest.rows[access], nest.definitions.conditions[access])
            ]
            moves, writes = any(band.slope for band in bands), not isinstance(access, ir.Load)
            widths = (min(spread.rows, band.high - band.low + 1) for band in bands if band.slope)
            fixed = common((band.image(*self.domain) for band in bands if not band.slope), [(0, spread.rows)])
            width = max((*widths, *(stop - start for start, stop in fixed)), default=0)
            half = spread.rows // 2
            if width > (max(half, FEW) if moves else min(half, FEW)):
                self.wide.add(position)
                if width > spread.fitting:
                    raise _unbounded(nest, access, spread, "may reach any of its rows")
            if writes and not nest.in_order and any(not b.slope and b.stop - b.start > FEW for b in bands):
                raise _unbounded(nest, access, spread, "may write one row in any iteration")
            touched += bands
            written += bands if writes else ()
        return Reach(position, units, _hulls(touched), _hulls(written))

    def _owned(self, spreads: Sequence[Spread]) -> list[Interval]:
        """An iteration goes with the row that it writes, or else with the one that it reads of the largest array."""
        start, stop = self.domain
        bands = [(band, reach) for reach in self.reaches for band in reach.written or reach.touched]
        if not bands:
            return [self.domain] + [(0, 0)] * (len(spreads[0].held) - 1)

        def weight(pair: tuple[Band, Reach]) -> tuple[Any, ...]:
            (band, reach), spread = pair, spreads[pair[1].position]
            return bool(band.slope), bool(reach.written), spread.rows * spread.row_bytes, band.stop - band.start

        band, reach = max(bands, key=weight)
        spread = spreads[reach.position]
        if not self._nest.loop:
            owner = spread.part_of(band.image(0, 1)[0])
            return [(0, int(part == owner)) for part in range(len(spread.held))]
        if band.slope and band.stop - band.start >= stop - start - FEW:
            middle = (band.low + band.high) // 2
            cuts = [
                min(max(int(-((middle - row) // band.slope)) + (band.slope < 0), start), stop) for row in spread.bounds
            ]
        else:
            cuts = [start + (stop - start) * row // max(spread.rows, 1) for row in spread.bounds]
            band = band._replace(slope=1)
        cuts[0], cuts[-1] = (start, stop) if band.slope > 0 else (stop, start)
        return [(min(pair), max(pair)) for pair in pairwise(cuts)]


def _hulls(bands: Iterable[Band]) -> list[Band]:
    """Bands that run side by side become one, if they are near."""
    found: list[Band] = []
    for band in sorted(bands):
        if found and found[-1][:3] == band[:3] and band.low <= found[-1].high + 1:
            found[-1] = found[-1]._replace(high=max(band.high, found[-1].high))
        else:
            found.append(band)
    return found


def _unbounded(nest: Nest, access: ir.Access, spread: Spread, what: str) -> CompileError:
    cause = f"this access to `{spread.name}` {what}, so no halo can serve it, and the array is spread over the workers"
    fix = (
        "keep the first subscript within a bounded distance of the loop's index, with `min` and `max` if data decide "
        "it; or, if one worker can hold the array, pass it as one chunk, `.rechunk(-1)`, or as a NumPy array"
    )
    return CompileError(cause, access.span if access.span.line else nest.span, fix)


class Run(NamedTuple):
    """A nest with its operands. With `only`, it is that one part's iterations, which cannot be divided."""

    nest: Nest
    layout: Layout
    numbers: Sequence[Any]
    spreads: Sequence[Spread]
    small: Sequence[Any]
    only: int | None = None

    @property
    def reports(self) -> bool:
        return bool(self.nest.written or self.nest.stacks)

    def own(self, part: int) -> Interval:
        return self.layout.owned[part] if self.only in (None, part) else (0, 0)

    def rows(self, reach: Reach, iterations: Interval, written: bool = False) -> list[Interval]:
        images = (band.image(*iterations) for band in (reach.written if written else reach.touched))
        return common(images, [(0, self.spreads[reach.position].rows)])

    @property
    def domain(self) -> Interval:
        return self.layout.domain if self.only is None else self.layout.owned[self.only]

    def iterations(self, part: int, needed: Mapping[Spread, Sequence[Interval]]) -> list[Interval]:
        """Those that write the needed rows, and the part's own if they may fail or have something to report."""
        found = [self.own(part)] if self.reports or self.nest.can_fail else []
        for reach in self.layout.reaches:
            wanted = needed.get(self.spreads[reach.position], ())
            found += (band.preimage(*rows) for band in reach.written for rows in wanted)
        found = united(found) if self.only is None else common(found, [self.domain])
        return [self.domain] if found and self.only is not None else found
