"""A call's launches, kept so that a call with the same numbers and shapes repeats them on its own arrays.

The host program sees nothing but those numbers and shapes, unless it reads from the device or calls Python. If it read
only what it returns or asserts, it would ask for the same again, which takes Python longer than a short kernel runs.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.memory.buffers import Buffer, Bytes, Region, View
from offload.memory.resident import Resident
from offload.memory.tensors import note_written
from offload.targets.gpu import tuning
from offload.targets.gpu.code import Code
from offload.targets.gpu.driver import Queue, open_queue
from offload.targets.gpu.frame import Assertion, Frame, Launched, Product, Window
from offload.targets.gpu.requests import Request, is_fetch
from offload.targets.gpu.split import Split
from offload.targets.gpu.state import WORD, State, read_slot


def passed_on(host: ir.Program) -> set[Var]:
    """The floats that the host program only hands to kernels, so that they may differ from a recording's."""
    seen: set[Var] = set()
    for stmt in walk.statements(host.body):
        used = walk.uses(stmt)
        if isinstance(stmt, ir.Host) and isinstance(code := getattr(stmt.routine, "subject", None), Code):
            used = [expr for expr in used if expr not in map(ops.bit_pattern, code.parameters)]
        seen |= walk.variables(used)
    return {var for var in host.scalars if var.type is Type.F64} - seen


class Slot(NamedTuple):
    """A number that is returned as the device has it."""

    number: int
    type: Type


def returned_slots(parts: Split) -> dict[int, dict[int, Slot]]:
    """For each `Return` that follows a fetch and only hands its numbers on, their positions among the results."""
    found = {}
    bodies = parts.host.body, *(body for stmt in walk.statements(parts.host.body) for body in walk.bodies(stmt))
    for fetch, ending in (body[-2:] for body in bodies if len(body) > 1):
        if isinstance(fetch, ir.Host) and is_fetch(fetch) and isinstance(ending, ir.Return):
            assert isinstance(fetch.routine, Request)
            slots = {var: Slot(k, var.type) for var, k in zip(fetch.results, fetch.routine.subject)}
            words, values = iter(ending.values), parts.returns[ending.site].values
            # An array counts as the expressions that describe it.
            given = [next(words) if isinstance(x, Expr) else tuple(islice(words, len(x.exprs))) for x in values]
            if walk.variables(walk.parts(tuple(x for x in given if x not in slots))).isdisjoint(slots):
                found[ending.site] = {k: slots[x] for k, x in enumerate(given) if x in slots}
    return found


class _Launch(NamedTuple):
    """`changing` has the positions among the `values` that each call fills in, and the operand for each."""

    code: Code
    kernel: Any
    blocks: int
    values: Sequence[int]
    changing: list[tuple[int, int]]

    def prepared(self, queue: Queue, operands: Sequence[Any]) -> Any:
        values = [*self.values, operands[-1]] if self.code.takes_state else [*self.values]
        for k, place in self.changing:
            values[k] = operands[place]
        return queue.prepare(self.kernel, self.blocks, self.code.types, values)


class _Call(NamedTuple):
    run: Callable[..., Sequence[Any]]
    windows: list[tuple[int, View]]


class Recording:
    """Its launches take operands from one list: the floats that are `passed` on, the arrays, and what the call makes.

    Each array has a buffer to itself.
    """

    def __init__(
        self, frame: Frame, state: State, passed: Sequence[Var], arrays: Sequence[Resident], found: Sequence[Any]
    ) -> None:
        assert frame.launches is not None
        self._target, self._state = arrays[0].target, state
        self._context = frame.queues[self._target].context
        given = [frame.buffers[k + 1] for k in range(len(arrays))]
        self._written = [given.index(buffer) for buffer in frame.written]
        places: dict[Var | Buffer, int] = {var: k for k, var in enumerate(passed)}
        places.update((buffer, k) for k, buffer in enumerate(given, len(passed)))

        def place(buffer: Buffer) -> int:
            return places.setdefault(buffer, len(places))

        def window(buffer: Buffer, view: View) -> tuple[int, View]:
            return place(buffer), view._replace(offset=view.offset - buffer.origin)

        def result(buffer: Buffer, view: View) -> tuple[int, View | None]:
            is_argument = any(view.same_elements(known) for _, known in buffer.arguments)
            return (given.index(buffer), None) if is_argument else window(buffer, view)

        def step(work: Launched | Product | Assertion) -> _Launch | _Call | Assertion:
            if isinstance(work, Assertion):
                return work
            if isinstance(work, Product):
                return _Call(work.run, [window(*operand) for operand in work.operands])
            floats = [(k, places[var]) for k, var in enumerate(work.code.parameters) if var in places]
            return _Launch(*work[:4], floats + [(k, place(buffer)) for k, buffer in work.buffers])

        # A loop's launches often come round again, and are then prepared once.
        numbers = {work: number for number, work in enumerate(dict.fromkeys(frame.launches))}
        self._order, self._steps = [numbers[work] for work in frame.launches], list(map(step, numbers))
        self._results = [None if isinstance(value, Window) else value for value in found]
        self._windows = [(k, *result(*value)) for k, value in enumerate(found) if isinstance(value, Window)]
        self._slots = [(k, value) for k, value in enumerate(found) if isinstance(value, Slot)]
        on_state = [w for w in frame.launches if type(w) is Assertion or (type(w) is Launched and w.code.takes_state)]
        self._takes_state = bool(self._slots or on_state)
        self._ends_in_read = bool(self._slots) or any(type(work) is Launched for work in on_state[-1:])
        self._sizes = [each.nbytes for each in list(places)[len(passed) + len(given) :] if isinstance(each, Buffer)]
        # A pool of memory tends to give the same addresses again.
        self._known: dict[tuple[int, ...], list[Any]] = {}
        # States with no error in their record, which need no clearing.
        self._clean: list[Region] = []

    def repeat(self, floats: Sequence[int], arrays: Sequence[Resident]) -> list[Any] | None:
        """The call's results, or None if it raises or the arrays are on another device. Floats come as their bits."""
        queue = open_queue(self._target, arrays[0])
        if queue.context != self._context:
            return None
        operands: list[Any] = [*floats, *map(queue.adopt, arrays), *map(queue.allocate, self._sizes)]
        written, is_idle = self._written, False
        try:
            if self._takes_state:
                operands.append(self._clean_state(queue))
            words = queue.words(operands)
            if prepared := words and self._known.get(words):
                queue.expect_repeat()
            for launch in prepared or self._prepared(queue, operands, words):
                if type(launch) is _Call:
                    queue.call(launch.run, [queue.array(operands[place], view) for place, view in launch.windows])
                elif type(launch) is not Assertion:
                    queue.launch(launch)
                elif self._snapshot(queue, operands[-1])[launch.slot * WORD]:
                    written = []
                    return None
            results = list(self._results)
            queue.flush()
            for k, place, view in self._windows:
                results[k] = queue.array(operands[place], view) if view else arrays[place].original
            if self._ends_in_read:
                snapshot, is_idle = self._snapshot(queue, operands[-1]), True
                for k, slot in self._slots:
                    results[k] = read_slot(snapshot, *slot)
            if self._takes_state:
                self._clean.append(operands[-1])
            return results
        finally:
            for place in written:
                note_written(arrays[place].original)
            if not is_idle:
                queue.wait()

    def _clean_state(self, queue: Queue) -> Region:
        try:
            return self._clean.pop()
        except IndexError:
            queue.clear(state := queue.allocate(self._state.nbytes), self._state.nbytes)
            return state

    def _snapshot(self, queue: Queue, state: Region) -> Bytes:
        queue.download(state, snapshot := np.empty(self._state.nbytes, np.uint8))
        if error := self._state.error(snapshot):
            raise error
        return snapshot

    def _prepared(self, queue: Queue, operands: Sequence[Any], words: tuple[int, ...] | None) -> Iterator[Any]:
        prepared: list[Any] = []
        for number in self._order:
            if number == len(prepared):
                step = self._steps[number]
                prepared.append(step.prepared(queue, operands) if isinstance(step, _Launch) else step)
            yield prepared[number]
        if words:
            if len(self._known) >= tuning.MOST_PLACEMENTS:
                self._known.clear()
            self._known[words] = [prepared[number] for number in self._order]
