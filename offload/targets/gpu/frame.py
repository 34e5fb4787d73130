"""One call in progress: its buffers, by handle, and its queues. The host program's requests end up here."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from offload.memory.buffers import HOST, Buffer, Bytes, Region, View, as_bytes
from offload.memory.holdings import parts
from offload.memory.resident import Resident, resident
from offload.memory.tensors import note_written
from offload.memory.watching import WATCHER
from offload.targets.cfamily.printer import Promises
from offload.targets.gpu import tuning
from offload.targets.gpu.code import Code
from offload.targets.gpu.queues import Queues
from offload.targets.gpu.state import State

_NARROW = 1 << 30

_Prepared = tuple[Any, list[Buffer], list[Buffer], Any]


class _Bound(NamedTuple):
    """A kernel with its buffers. The old contents of those `filled` matter only if a launch is too short."""

    regions: list[tuple[int, Region]]
    kernel: Any
    state: list[Region]
    needed: list[Buffer]
    filled: list[tuple[int, Buffer]]
    written: list[Buffer]


class Window(NamedTuple):
    """An array of the program."""

    buffer: Buffer
    view: View


class Launched(NamedTuple):
    code: Code
    kernel: Any
    blocks: int
    values: tuple[int, ...]
    buffers: tuple[tuple[int, Buffer], ...]


class Product(NamedTuple):
    """A call of the device's BLAS."""

    run: Callable[..., Sequence[Any]]
    operands: tuple[Window, ...]


class Assertion(NamedTuple):
    """A look at the flag in this slot, before any argument has changed. If it is set, the call raises."""

    slot: int


class Frame:
    def __init__(self, state: State, residents: Iterable[Resident]) -> None:
        self.queues = Queues(residents)
        # Handle 0 is that of a variable on a path that never uses it.
        self.buffers: dict[int, Buffer] = {0: Buffer(0)}
        self.written: set[Buffer] = set()
        self._watcher = WATCHER.get()
        # The device's work so far, for as long as a `Recording` could stand for the call.
        self.launches: list[Launched | Product | Assertion] | None = None
        self.fetches = 0
        self._has_freed, self._extra_bytes = False, 0
        self._handles = 0
        self._own: set[int] = set()
        self._spares: dict[int, Buffer] = {}
        # Buffers of which the user's code has seen the host copy, and may have kept it.
        self._shown: set[Buffer] = set()
        self._prepared: dict[tuple[Code, tuple[int, ...]], _Prepared] = {}
        self._bound: dict[tuple[object, ...], _Bound] = {}
        self._reached: dict[Callable[..., Any], list[Buffer]] = {}
        self._state = state
        self._states: dict[str, Region] = {}
        self._snapshots: dict[str, Bytes] = {}

    def add(self, buffer: Buffer) -> int:
        self._handles += 1
        self.buffers[self._handles] = buffer
        if buffer.home is None:
            self._own.add(self._handles)
        return self._handles

    def allocate(self, nbytes: int, live: Sequence[int]) -> int:
        """Memory itself is taken only where, and when, something touches the buffer."""
        self._retire(live)
        busy = self.queues.busy
        fitting = (handle for handle, spare in self._spares.items() if spare.nbytes == nbytes and spare not in busy)
        handle = min(fitting, default=None)
        if handle is None:
            self._trim()
            # A recording frees nothing, so what comes after the first freeing adds to its peak.
            self._extra_bytes += nbytes * self._has_freed
            self.launches = self.launches if self._extra_bytes <= tuning.MOST_SPARE_BYTES else None
            return self.add(Buffer(nbytes))
        self.buffers[handle] = self._spares.pop(handle)
        self.buffers[handle].valid.clear()
        self._own.add(handle)
        return handle

    def collect(self, live: Sequence[int]) -> None:
        self._retire(live)
        self._trim()

    def _retire(self, live: Sequence[int]) -> None:
        for handle in self._own.difference(live):
            self._own.remove(handle)
            buffer = self.buffers.pop(handle)
            if buffer in self._shown:
                self._hand_over(buffer)
            self._spares[handle] = buffer

    def _trim(self) -> None:
        spares = self._spares.values()
        if len(spares) > tuning.MOST_SPARES or sum(spare.nbytes for spare in spares) > tuning.MOST_SPARE_BYTES:
            self.queues.flush()
            self.queues.wait_for_chains()
            self._has_freed = True
            self._spares.clear()
            self._bound.clear()
            self._prepared.clear()

    def _hand_over(self, buffer: Buffer) -> None:
        """Let go of the host copy. If the user's code still holds it, it gets the last values."""
        self._update_if_kept(buffer)
        self._shown.discard(buffer)
        buffer.host = None
        buffer.valid.discard(HOST)

    def _update_if_kept(self, buffer: Buffer) -> bool:
        """Bring the host copy up to date if the user's code holds it, and else drop it."""
        host = buffer.on_host()
        owner = weakref.ref(host if host.base is None else host.base)
        buffer.host = None
        del host
        if not isinstance(kept := owner(), np.ndarray):
            self._shown.remove(buffer)
            buffer.valid.discard(HOST)
            return False
        self.queues.wait_for_chains()
        buffer.host = as_bytes(kept)
        buffer.bring(HOST, self.queues)
        return True

    def share_kept(self, given: Iterable[Buffer]) -> None:
        """Before a host function runs: it may read and write the arrays that an earlier one has kept."""
        for buffer in self._shown.difference(given):
            if buffer.valid - {HOST} and self._update_if_kept(buffer):
                buffer.valid = {HOST}

    def launch(self, code: Code, operands: tuple[int, ...]) -> None:
        """Every kernel starts here. `operands` are as `Code` describes them."""
        if not operands[0]:
            return
        target = code.machine.target
        prepared, needed, written, kernel = self._prepared.get((code, operands)) or self._prepare(code, operands)
        if self.launches is not None:
            values = operands[2 + len(code.fills) :]
            buffers = tuple((k, self.buffers[values[k]]) for k in code.buffers)
            self.launches.append(Launched(code, kernel, operands[0], values, buffers))
            self.launches = self.launches if len(self.launches) <= tuning.MOST_RECORDED else None
        if self.queues.forked:
            self.queues.used.update(needed, written)
        for buffer in needed:
            if target not in buffer.valid:
                if buffer.home == target:
                    # This upload rewrites the gaps of a strided argument, which may be another chain's elements.
                    self.queues.wait_for_chains()
                buffer.bring(target, self.queues)
        for buffer in written:
            buffer.valid = {target}
        self._snapshots.pop(target, None)
        if self._watcher is None:
            self.queues[target].launch(prepared)
        else:
            self._watcher.launched(code.name, code.span, target, *self.queues[target].launch_timed(prepared))

    def start_chain(self, target: str, number: int) -> None:
        # All chains share the state, so it is cleared ahead of them.
        self._state_on(target)
        self.queues.start_chain(target, number)

    def _prepare(self, code: Code, operands: tuple[int, ...]) -> _Prepared:
        if len(self._prepared) > tuning.MOST_PREPARED:
            self._prepared.clear()
        values: list[Any] = list(operands[2 + len(code.fills) :])
        short = operands[1] < 2 * _NARROW
        key = code, short, *[values[k] for k in code.buffers + code.choices]
        bound = self._bound.get(key) or self._bound.setdefault(key, self._bind(code, values, short))
        for k, region in bound.regions:
            values[k] = region
        values += bound.state
        launch = self.queues[code.machine.target].prepare(bound.kernel, operands[0], code.types, values)
        needed = bound.needed + [buffer for k, buffer in bound.filled if operands[2 + k] < buffer.payload]
        prepared = self._prepared[code, operands] = launch, needed, bound.written, bound.kernel
        return prepared

    def _bind(self, code: Code, values: Sequence[int], short: bool) -> _Bound:
        target, queue = code.machine.target, self.queues[code.machine.target]
        buffers = {k: self.buffers[values[k]] for k in code.buffers}
        largest = max([0, *(buffer.nbytes for buffer in buffers.values())])
        narrow, distinct = (
            short and largest // code.smallest_unit <= _NARROW,
            len(set(buffers.values())) == len(buffers),
        )
        self.written.update(buffers[k] for k in code.writes if buffers[k].home)
        return _Bound(
            regions=[(k, buffer.on_device(target, queue).shifted(buffer.origin)) for k, buffer in buffers.items()],
            kernel=code.loaded(queue, Promises(narrow, distinct, tuple(values[k] for k in code.choices))),
            state=[self._state_on(target)] if code.takes_state else [],
            needed=[buffers[k] for k in code.reads] + [buffers[k] for k in code.writes if k not in code.fills],
            filled=[(position, buffers[k]) for position, k in enumerate(code.fills)],
            written=[buffers[k] for k in code.writes],
        )

    def _state_on(self, target: str) -> Region:
        if target not in self._states:
            self._states[target] = self.queues[target].allocate(self._state.nbytes)
            self.queues[target].clear(self._states[target], self._state.nbytes)
        return self._states[target]

    def snapshot(self, target: str) -> Bytes:
        """A device's state after all kernels so far. Raises the error that one of them recorded."""
        if target not in self._snapshots:
            self.queues.wait_for_chains()
            snapshot = np.empty(self._state.nbytes, np.uint8)
            self.queues[target].download(self._state_on(target), snapshot)
            if error := self._state.error(snapshot):
                raise error
            self._snapshots[target] = snapshot
        return self._snapshots[target]

    def raise_errors(self) -> None:
        for target in self._states:
            self.snapshot(target)

    def acquire(self, handle: int, writes: bool) -> Bytes:
        """The up-to-date host copy from position 0, for code that the CPU runs."""
        self.queues.flush()
        buffer = self.buffers[handle]
        if buffer.valid and HOST not in buffer.valid:
            self.raise_errors()
        buffer.bring(HOST, self.queues)
        if writes:
            self.wrote(buffer, HOST)
        return buffer.on_host()[buffer.origin :]

    def wrote(self, buffer: Buffer, place: str) -> None:
        buffer.valid = {place}
        if buffer.home:
            self.written.add(buffer)

    def reached_by(self, roots: Callable[[], Sequence[object]]) -> list[Buffer]:
        """The arguments' buffers that a host function can find from its `Routine.reach`."""
        if roots not in self._reached:
            arrays = [part for part in parts(roots(), through_code=True) if isinstance(part, np.ndarray | Resident)]
            self._reached[roots] = [buffer for buffer in self.buffers.values() if any(map(buffer.holds, arrays))]
        return self._reached[roots]

    def array(self, buffer: Buffer, view: View, place: str, shown: bool = False) -> Any:
        """An up-to-date array of the place's own kind: the caller's object, if the view is exactly an argument."""
        if shown and buffer.home is None:
            self._shown.add(buffer)
        if place == buffer.home:
            for argument, known in buffer.arguments:
                if view.same_elements(known):
                    buffer.bring(place, self.queues)
                    return argument.original if isinstance(argument, Resident) else argument
        return self._host_array(buffer, view) if place == HOST else self.device_array(buffer, view, place)

    def _host_array(self, buffer: Buffer, view: View) -> np.ndarray[Any, Any]:
        if buffer.host is None and view.nbytes == buffer.nbytes and view == View.dense(view.dtype, view.shape):
            # A result that is the whole buffer owns its memory, as NumPy's would.
            array = np.empty(view.shape, view.dtype)
            buffer.host = as_bytes(array)
        else:
            array = view.of(buffer.on_host())
        buffer.bring(HOST, self.queues)
        return array

    def device_array(self, buffer: Buffer, view: View, place: str) -> Any:
        buffer.bring(place, self.queues)
        return self.queues[place].array(buffer.on_device(place, self.queues[place]), view)

    def adopt(self, array: Any, dtype: np.dtype[Any]) -> int:
        """A buffer for a routine's result."""
        if described := resident(array):
            buffer = Buffer(array.nbytes)
            buffer.regions[described.target] = self.queues[described.target].adopt(described)
            buffer.valid = {described.target}
        else:
            host = as_bytes(np.require(array, dtype, ["C", "O", "W"]))
            buffer = Buffer(host.size)
            buffer.host, buffer.valid = host, {HOST}
        return self.add(buffer)

    def report_writes(self) -> None:
        """Tell the arguments' libraries which of them have changed."""
        for buffer in self.written:
            for argument, _ in buffer.arguments:
                if isinstance(argument, Resident):
                    note_written(argument.original)

    def finish(self) -> None:
        """Bring the arguments home."""
        for buffer in self.buffers.values():
            if buffer.home:
                buffer.bring(buffer.home, self.queues)
        for buffer in list(self._shown):
            self._hand_over(buffer)
