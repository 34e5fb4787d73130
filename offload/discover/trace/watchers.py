"""Comparing the footprints of a loop's iterations, and of a block's statements."""

import math
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from offload.discover.records import READ, WRITE, BlockTrace, Dependence, LoopTrace, Site
from offload.discover.trace.footprints import Addresses, Footprint
from offload.discover.trace.memory import Memory
from offload.ir.graph import Hazard

# Past its budget a loop is watched for one window of iterations in every `_PERIOD`, and for its last ones.
_WINDOW, _PERIOD = 8, 16
# Once a loop is known to be sequential, more of it tells little.
_MOST_CLASHES, _SEQUENTIAL_SHARE = 16, 8
_FEWEST_TO_PRUNE = 1 << 15


class Watch(Memory):
    """What the watchers share. `work` counts the accesses so far, and `undecided` the running loops that need all."""

    def __init__(self, sites: list[Site], budget: int) -> None:
        super().__init__()
        self.sites, self.budget = sites, budget
        self.work = self.undecided = 0
        self.current_block: BlockPass | None = None

    def dependence(self, first_mode: str, first: int, second_mode: str, second: int) -> Dependence:
        hazard: Hazard = "read-write" if first_mode == READ else "write-write" if second_mode == WRITE else "write-read"
        writer = self.sites[second if first_mode == READ else first]
        return Dependence(hazard, writer.variable, self.sites[first].span, self.sites[second].span)


class LoopRun:
    """One run of a loop. Each iteration's footprint is held against the sum of all earlier ones, at any distance.

    It goes back to `spare` afterwards, since making one costs more than a short loop does.
    """

    def __init__(self, watch: Watch, trace: LoopTrace, is_sequential: bool, spare: list["LoopRun"]) -> None:
        self._watch, self._trace, self._spare = watch, trace, spare
        self._clashes = int(is_sequential)
        self._now, self._earlier = Footprint(), Footprint()
        self._lanes: list[tuple[Addresses, Addresses, list[Callable[[Any], bool]]]] = []
        self._totals = self._earlier[READ].single, self._earlier[WRITE].single
        self._tests = [addresses.keys().isdisjoint for addresses in self._totals]
        self._has_regions = False
        self.items: Iterable[Any] = ()
        self.length = 0

    def __enter__(self) -> Iterator[Any]:
        watch, trace = self._watch, self._trace
        self._outer, self._work = watch.footprint, watch.work
        self._count = self._skipped = 0
        self._prune_at = watch.work + _FEWEST_TO_PRUNE
        budget = watch.budget // _SEQUENTIAL_SHARE if self._clashes else watch.budget
        self._limit = math.inf if watch.undecided else watch.work + budget - trace.work
        self._next_stop = min(self._limit, self._prune_at)
        self._is_undecided = not self._clashes
        watch.undecided += self._is_undecided
        watch.enter(self._now)
        items, self.items = self.items, ()
        return self._over(items)

    def __exit__(self, *_: object) -> None:
        watch, trace = self._watch, self._trace
        if self._now.size():
            self._end_iteration()
        trace.runs += 1
        trace.iterations += self._count
        trace.work += watch.work - self._work
        trace.longest = max(trace.longest, self._count - self._skipped)
        watch.undecided -= self._is_undecided
        watch.on = True
        watch.enter(self._outer)
        self._outer.add(self._earlier)
        del self._outer  # or the spare run would keep it alive
        for addresses in self._earlier.values():
            addresses.clear()
        self._has_regions = False
        self._spare.append(self)

    def _over(self, items: Iterable[Any]) -> Iterator[Any]:
        """The usual iteration, of single reads and writes that meet no earlier ones, is dealt with in line."""
        watch, now = self._watch, self._now
        reading, writing = now[READ], now[WRITE]
        reads, writes, all_reads, all_writes = reading.single, writing.single, *self._totals
        is_unread, is_unwritten = self._tests
        for item in items:
            self._count += 1
            yield item
            if self._clashes >= _MOST_CLASHES:
                if self._count % _WINDOW:
                    continue
                self._end_iteration()
            elif len(now) > 2 or self._has_regions or reading.regions or writing.regions:
                self._end_iteration()
            elif is_unwritten(reads) and is_unwritten(writes) and is_unread(writes):
                watch.work += 1 + len(reads) + len(writes)
                all_reads |= reads
                all_writes |= writes
                reads.clear()
                writes.clear()
            else:
                self._end_iteration()
            if watch.work > self._next_stop:
                self._tidy()

    def _end_iteration(self) -> None:
        watch = self._watch
        if len(self._lanes) != len(self._now):
            self._lay_lanes()
        suspect = self._has_regions
        for now, _, rivals in self._lanes:
            if now.regions:
                suspect = self._has_regions = True
            elif single := now.single:
                for is_apart in rivals:
                    if not is_apart(single):
                        suspect = True
        if suspect and self._clashes < _MOST_CLASHES:
            self._compare()
        work = watch.work + 1
        for now, earlier, _ in self._lanes:
            if single := now.single:
                work += len(single)
                earlier.single.update(single)
                single.clear()
            if now.regions:
                work += len(now.regions) * _WINDOW
                earlier.regions.update(now.regions)
                now.regions.clear()
        watch.work = work

    def _tidy(self) -> None:
        if self._watch.work > self._prune_at:
            self._prune()
        if self._watch.work > self._limit:
            self._sample()
        self._next_stop = min(self._limit, self._prune_at)

    def _lay_lanes(self) -> None:
        """For each mode: its addresses now and earlier, and quick tests against the modes that it conflicts with."""
        known = self._trace.reductions
        apart = {mode: self._earlier[mode].single.keys().isdisjoint for mode in self._now}
        self._lanes = [
            (now, self._earlier[mode], [apart[m] for m in apart if m != mode or mode not in (READ, *known.values())])
            for mode, now in self._now.items()
        ]

    def _compare(self) -> None:
        watch, trace, clashed = self._watch, self._trace, False
        for first_mode, first, second_mode, second in sorted(set(self._earlier.conflicts(self._now))):
            if first_mode != second_mode or first_mode == WRITE:
                trace.dependences[watch.dependence(first_mode, first, second_mode, second)] = None
                clashed = True
            elif watch.sites[second].variable not in trace.reductions:
                trace.reductions[watch.sites[second].variable] = first_mode
                self._lay_lanes()
        if clashed and self._is_undecided:
            self._is_undecided = False
            watch.undecided -= 1
        self._clashes += clashed

    def _prune(self) -> None:
        """Forget the temporaries that are gone, once they may be most of what is held."""
        watch, size = self._watch, self._earlier.size()
        if watch.stores.deaths * _WINDOW > size:
            live = watch.stores.live()
            for addresses in self._earlier.values():
                addresses.keep_only(live)
        self._prune_at = watch.work + max(_FEWEST_TO_PRUNE, self._earlier.size(), len(watch.stores.objects))

    def _sample(self) -> None:
        is_last = 0 < self.length - self._count <= max(_WINDOW, self.length // (_WINDOW * _PERIOD))
        self._watch.on = is_last or (self._trace.iterations + self._count) // _WINDOW % _PERIOD == 0
        if not self._watch.on and self._count != self.length:
            self._trace.sampled = True
            self._skipped += 1


class BlockPass:
    """One pass through a block. `history` has each statement's footprint over earlier passes, for a loop's body."""

    def __init__(
        self, watch: Watch, trace: BlockTrace, number: int, frame: FrameType, history: dict[int, Footprint] | None
    ) -> None:
        self._watch, self._trace, self._history = watch, trace, history
        self.number, self.frame = number, frame
        self._footprints: dict[int, Footprint] = {}
        self._position: int | None = None

    def __enter__(self) -> None:
        self._outer, self._outer_block = self._watch.footprint, self._watch.current_block
        self._watch.current_block = self

    def step(self, position: int) -> None:
        self._end_statement()
        self._position, self._work = position, self._watch.work
        self._footprints[position] = Footprint()
        self._watch.enter(self._footprints[position])

    def _end_statement(self) -> None:
        if self._position is not None:
            footprint = self._footprints[self._position]
            regions = (region for addresses in footprint.values() for region in addresses.regions)
            in_bulk = sum(math.prod(shape) for _, shape, _ in regions) // _PERIOD
            self._trace.work[self._position] += self._watch.work - self._work + in_bulk
            for addresses in footprint.values():
                addresses.compact()

    def __exit__(self, *_: object) -> None:
        self._end_statement()
        self._watch.current_block = self._outer_block
        self._watch.enter(self._outer)
        touched = {position: footprint for position, footprint in self._footprints.items() if footprint.size()}
        for later, footprint in touched.items():
            self._link(self._trace.within, {k: known for k, known in touched.items() if k < later}, later, footprint)
            self._link(self._trace.carried, self._history or {}, later, footprint)
        for position, footprint in touched.items():
            self._outer.add(footprint)
            if self._history is not None:
                self._history.setdefault(position, Footprint()).add(footprint)

    def _link(
        self, found: dict[tuple[int, int], Dependence], earlier: dict[int, Footprint], later: int, footprint: Footprint
    ) -> None:
        for position, known in earlier.items():
            if (position, later) not in found and (conflict := next(known.conflicts(footprint), None)):
                found[position, later] = self._watch.dependence(*conflict)
