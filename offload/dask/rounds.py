"""Overlapped tiling: a round is a series of runs, which each part does in one task, with no exchange in between.

Going backwards from a part's own rows, each run gives the iterations that write the rows needed, and those give the
rows needed before it. What is needed before the first run, and lies with other parts, is the halo. So neighbours
repeat a little of each other's work, and arrays that are dead by the end never leave the task.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from offload.analysis.memory.rows import Interval, common, united
from offload.dask import tuning
from offload.dask.runs import Run, Spread
from offload.passes.distribute.nests import Nest, Steps
from offload.passes.distribute.placement import FEW


class Step(NamedTuple):
    """The operands of one step of a time loop, and the position of its first run."""

    steps: Steps
    numbers: Sequence[Any]
    spreads: Sequence[Spread]
    handed: Sequence[Spread]
    small: Sequence[Any]
    position: int


class Invocation(NamedTuple):
    """A call of the kernel that `subject.kernel(*variant)` gives. Only a run's own iterations `report`."""

    subject: Nest | Steps
    variant: tuple[Any, ...]
    numbers: Sequence[Any]
    spreads: Sequence[Spread]
    small: Sequence[Any]
    reports: bool = False
    results: Sequence[Spread] = ()


class Round:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.written: defaultdict[Spread, list[Interval]] = defaultdict(list)
        # Each has consecutive steps of one time loop.
        self.stretches: list[list[Step]] = []
        self._next_look = 1

    def add(self, run: Run) -> None:
        self.runs.append(run)
        for reach in (reach for reach in run.layout.reaches if reach.written):
            spread = run.spreads[reach.position]
            self.written[spread] = united((*self.written[spread], *run.rows(reach, run.domain, written=True)))

    def add_step(self, step: Step, is_first: bool) -> None:
        if step.position < 0:
            return
        last = self.stretches[-1][-1] if self.stretches and not is_first else None
        if last and last.steps is step.steps and last.position + len(step.steps.nests) == step.position:
            self.stretches[-1].append(step)
        else:
            self.stretches.append([step])

    def has_room_for(self, run: Run, live: Collection[Spread], repeated: float) -> bool:
        """Whether parts would then repeat no more than that share of their work. A look costs, so they grow rarer."""
        if any(run.spreads[position] in self.written for position in run.layout.wide):
            return False
        if run.nest.follows or len(self.runs) < self._next_look:
            return True
        self._next_look = len(self.runs) * 5 // 4 + 1
        sizes = [stop - start for start, stop in run.layout.owned]
        part = max(range(len(sizes)), key=lambda k: (sizes[k] > max(sizes) * 3 // 4, -abs(2 * k - len(sizes))))
        wanted = {spread: [spread.own(part)] for spread in live}
        runs = [*self.runs, run]
        done = sum(stop - start for each in inferred(runs, part, wanted) for start, stop in each)
        own = sum(stop - start for start, stop in (each.own(part) for each in runs))
        return done <= own * (1 + repeated) + len(runs) and len(runs) <= tuning.MOST_RUNS


def inferred(runs: Sequence[Run], part: int, needed: dict[Spread, list[Interval]]) -> list[list[Interval]]:
    """The iterations of each run that give the `needed` rows. Those gain all that the iterations touch."""
    found = []
    for run in reversed(runs):
        found.append(iterations := run.iterations(part, needed))
        for reach in run.layout.reaches if iterations else ():
            spread, touched = (
                run.spreads[reach.position],
                (rows for each in iterations for rows in run.rows(reach, each)),
            )
            needed[spread] = united((*needed.get(spread, ()), *touched))
    return found[::-1]


class Tile:
    """One part of a round. `windows` has the segments of rows that lie end to end in each array's window."""

    def __init__(self, round: Round, part: int, live: Collection[Spread]) -> None:
        self._round, self._part, self.written = round, part, round.written
        self.outputs = [s for s, rows in round.written.items() if s in live and common(rows, [s.own(part)])]
        self.windows = {spread: [spread.own(part)] for spread in self.outputs}
        self._iterations = inferred(round.runs, part, self.windows)
        shared = self._shared_rows()
        self._starts = {s: list(accumulate((b - a for a, b in rows), initial=0)) for s, rows in self.windows.items()}
        fused = dict(self._fused(shared)) if shared else {}
        self.calls: list[Invocation] = []
        position = 0
        while position < len(round.runs):
            calls, count = fused.get(position) or (self._calls(position), 1)
            self.calls += calls
            position += count

    def size(self, spread: Spread) -> int:
        return self._starts.get(spread, [0])[-1]

    def local(self, spread: Spread, row: int) -> int:
        """Where a row lies in its window."""
        segment = bisect_right(self.windows[spread], row, key=lambda rows: rows[0]) - 1
        return self._starts[spread][segment] + row - self.windows[spread][segment][0]

    def _calls(self, position: int) -> Iterator[Invocation]:
        run = self._round.runs[position]
        own, (twins, spreads) = run.own(self._part), _twins(run.spreads)
        for whole in self._iterations[position]:
            ends = {*whole, *(own if run.reports else ())}
            if run.only is None and not run.reports and max(map(len, self._places(run, whole))) > 2:
                # Few iterations wrap round, and the kernel for the others is quicker.
                ends.update(end for reach in run.layout.reaches for band in reach.touched for end in band[:2])
            for each in pairwise(sorted(end for end in ends if whole[0] <= end <= whole[1])):
                places = self._places(run, each)
                ways = max(map(len, places)) // 2
                padded = (number for place in places for number in place + place[-2:] * (ways - len(place) // 2))
                numbers = (*run.numbers, *each, *map(self.size, spreads), *padded)
                yield Invocation(run.nest, (ways, twins), numbers, spreads, run.small, run.reports and each == own)

    def _places(self, run: Run, iterations: Interval) -> list[list[int]]:
        """For each group of accesses, the first row and the shift of each segment that it touches."""
        found = []
        for reach in run.layout.reaches:
            spread, rows = run.spreads[reach.position], run.rows(reach, iterations)
            starts = (segment[0] for segment in self.windows.get(spread, ()) if common([segment], rows))
            found.append([n * reach.units for a in starts for n in (a, a - self.local(spread, a))] or [0, 0])
        return found

    def _shared_rows(self) -> Interval | None:
        """Give the arrays of time loops windows of the same rows, if those are hardly more than they need."""
        runs, spreads = self._round.runs, dict[Spread, None]()
        for step in (step for stretch in self._round.stretches if len(stretch) > 1 for step in stretch):
            used = (s for run in runs[step.position : step.position + len(step.steps.nests)] for s in run.spreads)
            spreads |= dict.fromkeys((*step.spreads, *step.handed, *used))
        segments = [segment for spread in spreads for segment in self.windows.get(spread, ())]
        if not segments:
            return None
        start, stop = min(segments)[0], max(stop for _, stop in segments)
        if stop - start > max(b - a for a, b in segments) + FEW:
            return None
        self.windows.update((spread, [(start, stop)]) for spread in spreads)
        return start, stop

    def _fused(self, shared: Interval) -> Iterator[tuple[int, tuple[list[Invocation], int]]]:
        """Calls that take many steps, each with the position of its first run and the count of its runs."""
        for stretch in (stretch for stretch in self._round.stretches if len(stretch) > 1):
            for steps in (stretch[k : k + tuning.FUSED_STEPS] for k in range(0, len(stretch), tuning.FUSED_STEPS)):
                first, last, count = steps[0], steps[-1], len(steps[0].steps.nests)
                ranges = [self._range([step.position + k for step in steps], shared) for k in range(count)]
                if all(ranges):
                    (twins, spreads), rows = _twins(first.spreads), shared[1] - shared[0]
                    sizes = (rows * spread.row_bytes for spread in last.handed)
                    numbers = (*first.numbers, last.numbers[0] + 1, rows, *(n for r in ranges for n in r), *sizes)
                    call = Invocation(first.steps, (twins,), numbers, spreads, first.small, results=last.handed)
                    yield first.position, ([call], count * len(steps))

    def _range(self, positions: Sequence[int], shared: Interval) -> tuple[int, ...]:
        """A range that covers those of one nest's runs, and its shift. Empty if that would leave the window."""
        run, spans = self._round.runs[positions[0]], united(each for k in positions for each in self._iterations[k])
        if not spans:
            # It does nothing. Its first row still counts where steps are blocked, so that is put in the window.
            start = run.domain[0]
            rows = [band.image(start, start + 1)[0] for reach in run.layout.reaches for band in reach.written]
            return start, start, rows[0] if rows else 0
        span = spans[0][0], spans[-1][1]
        touched = united(rows for reach in run.layout.reaches for rows in run.rows(reach, span))
        return (*span, shared[0]) if common(touched, [shared]) == touched else ()


def _twins(spreads: Sequence[Spread]) -> tuple[tuple[int, ...], list[Spread]]:
    return tuple(map(spreads.index, spreads)), list(dict.fromkeys(spreads))
