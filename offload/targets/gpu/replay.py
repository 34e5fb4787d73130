"""A call's launches, kept so that a call with the same numbers and shapes repeats them on its own arrays.

The host program sees nothing but those numbers and shapes, unless it reads from the device or runs a routine. If it did
neither, it would only ask for the same again, which takes Python longer than a short kernel runs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from offload.memory.buffers import Buffer, Region, View
from offload.memory.resident import Resident
from offload.memory.tensors import note_written
from offload.targets.gpu.driver import open_queue
from offload.targets.gpu.frame import Frame, Window
from offload.targets.gpu.state import State


class Recording:
    """Memory is numbered: first the arrays', each of which has a buffer to itself, and then what the call makes."""

    def __init__(self, frame: Frame, state: State, arrays: Sequence[Resident], site: int, found: Sequence[Any]) -> None:
        assert frame.launches is not None
        self._target, self._state, self._site = arrays[0].target, state, site
        self._context = frame.queues[self._target].context
        places = {frame.buffers[k + 1]: k for k in range(len(arrays))}
        self._written = [places[buffer] for buffer in frame.written]

        def place(buffer: Buffer) -> int:
            return places.setdefault(buffer, len(places))

        def moved(buffer: Buffer, view: View) -> View | None:
            """None for an argument itself."""
            is_whole = any(view.same_elements(known) for _, known in buffer.arguments)
            return None if is_whole else view._replace(offset=view.offset - buffer.origin)

        self._launches = [
            (kernel, blocks, code.types, values, [(k, place(buffer)) for k, buffer in buffers], code.takes_state)
            for code, kernel, blocks, values, buffers in frame.launches
        ]
        self._results = [None if isinstance(value, Window) else value for value in found]
        self._windows = [(k, place(v.buffer), moved(*v)) for k, v in enumerate(found) if isinstance(v, Window)]
        self._sizes = [buffer.nbytes for buffer in list(places)[len(arrays) :]]
        self._takes_state = any(launch[-1] for launch in self._launches)

    def repeat(self, arrays: Sequence[Resident]) -> tuple[int, Sequence[Any]] | None:
        """None if the arrays are on another device."""
        queue = open_queue(self._target, arrays[0])
        if queue.context != self._context:
            return None
        regions = [*map(queue.adopt, arrays), *map(queue.allocate, self._sizes)]
        try:
            if self._takes_state:
                state = queue.allocate(self._state.nbytes)
                queue.clear(state, self._state.nbytes)
            for kernel, blocks, types, numbers, buffers, takes_state in self._launches:
                values: list[Region | int] = [*numbers, state] if takes_state else [*numbers]
                for k, place in buffers:
                    values[k] = regions[place]
                queue.launch(queue.prepare(kernel, blocks, types, values))
            results = list(self._results)
            for k, place, view in self._windows:
                results[k] = queue.array(regions[place], view) if view else arrays[place].original
            if self._takes_state:
                queue.download(state, snapshot := np.empty(self._state.nbytes, np.uint8))
                if error := self._state.error(snapshot):
                    raise error
            return self._site, results
        finally:
            for place in self._written:
                note_written(arrays[place].original)
            queue.wait()
