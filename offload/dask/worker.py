"""What runs on the workers: one part of a round, and the small tasks round it. None changes its inputs."""

import functools
import hashlib
import linecache
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pickle import PicklingError, UnpicklingError
from typing import Any, NamedTuple, cast

import numpy as np

from offload import artifact
from offload.dask import tuning
from offload.errors import TargetUnavailable
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.lock import COMPILING
from offload.ir.report import Report
from offload.memory.buffers import HOST, Bytes, as_bytes
from offload.memory.resident import address, resident
from offload.runtime.calls import pickling, warm
from offload.runtime.calls.cores import keep_to_share
from offload.runtime.calls.sources import keep_source
from offload.runtime.jobs.launches import as_section
from offload.targets import require
from offload.targets.base import Executable, TargetCode
from offload.targets.gpu.transfer import to_device, to_host
from offload.targets.stacks import with_room_to_compile

_ALIGNMENT = 8


@with_room_to_compile
def generated(program: ir.Program, target: str) -> TargetCode:
    """Of a program whose loops have been judged."""
    from offload.driver import Compilation
    from offload.passes.pipeline import AFTER_VERDICTS
    from offload.rewrite.lower import Lowered

    nothing, report = cast(Any, None), Report()
    compilation = Compilation(Lowered(program, target, False, nothing, (), {}, nothing), report)
    compilation.every_version = True
    with COMPILING:
        report.record("distribute", program)
        return compilation.generate(report.run(AFTER_VERDICTS, program), to_run=True)


class Kernel(NamedTuple):
    """Pickles. A worker whose `environment` is the client's takes the `code`, and any other compiles the `program`."""

    name: str
    target: str
    sources: tuple[tuple[str, str], ...]
    program: bytes
    environment: bytes = b""
    code: bytes = b""

    @staticmethod
    def of(program: ir.Program, target: str) -> "Kernel":
        files = sorted({stmt.fault.span.file for stmt in walk.statements(program.body) if isinstance(stmt, ir.Check)})
        sources = tuple((file, "".join(linecache.getlines(file))) for file in files)
        with COMPILING:
            data = pickling.dumps(program)
            kernel = Kernel(hashlib.sha256(data + target.encode()).hexdigest(), target, sources, data)
            # The client may lack the workers' device.
            with suppress(TargetUnavailable, PicklingError):
                require(target)
                environment, code = warm.environment([target]), generated(program, target)
                return kernel._replace(environment=environment, code=artifact.dumps(code, as_section(_copy)))
        return kernel


@functools.lru_cache(maxsize=256)
@with_room_to_compile
def _linked(kernel: Kernel) -> Executable:
    keep_to_share()
    for file, text in kernel.sources:
        keep_source(file, text)
    require(kernel.target)
    with suppress(UnpicklingError, ImportError, AttributeError):
        if kernel.code and kernel.environment == warm.environment([kernel.target]):
            return cast(TargetCode, artifact.loads(kernel.code, as_section(_copy))).link()
    return generated(pickling.loads(kernel.program), kernel.target).link()


class Rows(NamedTuple):
    """Some rows of the array that is a task's value, or else of that at `slot` in it."""

    slot: int | None
    start: int
    stop: int

    def of(self, value: Any) -> Any:
        return (value if self.slot is None else value[self.slot])[self.start : self.stop]


class Window(NamedTuple):
    """The rows of a spread array that a part needs. Each of `fills` is an input, its rows, and the row they go to."""

    rows: int
    row_bytes: int
    is_written: bool
    fills: Sequence[tuple[int, Rows, int]]


class Small(NamedTuple):
    """A small array: an input by its position, or the bytes themselves. With `copies`, it is a new one of so many."""

    source: int | Bytes
    copies: int | None = None


class Call(NamedTuple):
    """`kernel` is the position of an input. The windows that it returns take the places of `results`."""

    kernel: int
    numbers: Sequence[Any]
    windows: Sequence[int]
    small: Sequence[Small]
    reports: bool = False
    results: Sequence[int] = ()


class Part(NamedTuple):
    windows: Sequence[Window]
    calls: Sequence[Call]
    outputs: Sequence[Rows]


def run_part(part: Part, *inputs: Any) -> tuple[Any, ...]:
    """Gives the small arrays that the reporting call wrote, and then the `outputs`, as rows of bytes."""
    targets = {inputs[call.kernel].target for call in part.calls}
    # Between calls, the windows stay on the device.
    place = min(targets) if len(part.calls) > 1 and targets in ({"cuda"}, {"opencl"}) else HOST
    last_use = {window: call for call in part.calls for window in (*call.windows, *call.results)}
    kept, held, report = {rows.slot for rows in part.outputs}, dict[int, Any](), list[Bytes]()

    def window(number: int) -> Any:
        if number not in held:
            filled = _filled(part.windows[number], inputs)
            held[number] = filled if place == HOST else to_device(filled, place)
        return held[number]

    for call in part.calls:
        with COMPILING:
            execute = _linked(inputs[call.kernel])
        small = [_small(each, inputs) for each in call.small]
        arrays = map(window, call.windows)
        _, results = execute(call.numbers, (*(arrays if place == HOST else map(resident, arrays)), *small))
        held.update(zip(call.results, results))
        report += (array for array, each in zip(small, call.small) if call.reports and each.copies is not None)
        for number in {*call.windows, *call.results} - kept:
            if last_use[number] is call:
                del held[number]
    flat = {k: window(k) if place == HOST else to_host(window(k)) for k in kept if k is not None}
    blocks = {k: array.reshape(part.windows[k][:2]) for k, array in flat.items()}
    return report, *(rows.of(blocks) for rows in part.outputs)


def _small(small: Small, inputs: Sequence[Any]) -> Bytes:
    data = inputs[small.source] if isinstance(small.source, int) else small.source
    if small.copies is not None:
        return np.tile(data, small.copies)
    return data.copy() if address(data) % _ALIGNMENT else data


def _filled(window: Window, inputs: Sequence[Any]) -> Bytes:
    pieces = [
        (as_bytes(np.ascontiguousarray(rows.of(inputs[k]))), at * window.row_bytes) for k, rows, at in window.fills
    ]
    size = window.rows * window.row_bytes
    if pieces and pieces[0][0].size == size and not (window.is_written or address(pieces[0][0]) % _ALIGNMENT):
        return pieces[0][0]
    # Fused steps work on stale rows too, and zeros cannot be slow as subnormal numbers are.
    block = np.zeros(size, np.uint8)
    for piece, at in pieces:
        copy = as_section(_copy).on(HOST) if piece.size >= tuning.THREADED_COPY else _copy
        copy(block[at : at + piece.size], piece)
    return block


def _copy(destination: Bytes, source: Bytes) -> None:
    destination[:] = source


def taken(value: Any, wanted: Iterable[Rows]) -> list[Any]:
    """Halos, cut where their chunk lies so that only they travel."""
    return [rows.of(value).copy() for rows in wanted]


def joined(dtype: np.dtype[Any], shape: tuple[int, ...], fills: Sequence[tuple[int, Rows, int]], *inputs: Any) -> Any:
    """A chunk of a result."""
    row_bytes = dtype.itemsize * int(np.prod(shape[1:]))
    return _filled(Window(shape[0], row_bytes, False, fills), inputs).view(dtype).reshape(shape)


def merged(ways: Sequence[tuple[np.ufunc, np.dtype[Any]] | None], *reports: Sequence[Bytes]) -> list[tuple[Any, float]]:
    """For each small array, the parts' copies folded in order or else stacked; and the largest finite float folded."""
    found: list[tuple[Any, float]] = []
    for way, copies in zip(ways, zip(*reports)):
        typed = [copy.view(way[1]) for copy in copies] if way else []
        with np.errstate(all="ignore"):
            found.append((functools.reduce(way[0], typed) if way else np.stack(copies), largest(typed)))
    return found


def largest(arrays: Iterable[Any]) -> float:
    floats = (array for array in arrays if array.dtype.kind == "f")
    return max((float(np.abs(array).max(initial=0, where=np.isfinite(array))) for array in floats), default=0)
