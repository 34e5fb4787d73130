"""Python's side of a call: binding the arrays, running the host program, and handing back the results."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from offload.analysis.joins import all_statements
from offload.ir import nodes as ir
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.memory.buffers import HOST, Buffer
from offload.memory.resident import AnyArray, Resident
from offload.memory.watching import WATCHER
from offload.targets import cpu, require
from offload.targets.base import Executable, TargetCode
from offload.targets.cfamily.printer import Promises
from offload.targets.cpu.protocol import layout, types_of
from offload.targets.gpu import tuning
from offload.targets.gpu.code import Code
from offload.targets.gpu.frame import Frame, Window
from offload.targets.gpu.replay import Recording, passed_on, returned_slots
from offload.targets.gpu.requests import FRAMES, described
from offload.targets.gpu.split import Split


def bind(program: ir.Program, frame: Frame, scalars: Sequence[Any], arrays: Sequence[AnyArray]) -> dict[Var, Any]:
    """Give the frame the call's buffers, and each of the program's parameters its value."""
    groups: dict[Expr, list[int]] = {}
    for position, array in enumerate(program.arrays):
        groups.setdefault(array.buffer, []).append(position)
    values: dict[Any, Any] = {}
    for name, positions in groups.items():
        buffer = Buffer.holding([arrays[k] for k in positions], frame.queues)
        values[name] = frame.add(buffer)
        for position, (_, view) in zip(positions, buffer.arguments):
            array = program.arrays[position]
            values[array.offset] = (view.offset - buffer.origin) // array.unit
            for stride, actual in zip(array.strides, view.strides):
                values.setdefault(stride, actual // array.unit)
            values.update(zip(array.shape, view.shape))
    values.update(zip(program.scalars, scalars))
    return values


def host_code(parts: Split, report: Report, default_target: str) -> TargetCode:
    """On a device, the CPU's loops are only spare copies of kernels, so remarks about them would mislead."""
    return cpu.generate(parts.host, report if default_target == HOST else replace(report, remarks=[]))


def printed(codes: Iterable[Code], promises: Promises | None) -> dict[str, str]:
    """Each version of each kernel, as a file that compiles alone."""
    sources = [(code.source(promises or Promises()), code.machine.dialect.suffix) for code in codes]
    return {f"{source.name}.{suffix}": source.text for source, suffix in sources}


@dataclass(frozen=True)
class DeviceCode:
    """Kernels, and the host program that launches them. Only the parameters of `program` matter."""

    program: ir.Program
    parts: Split
    host: TargetCode

    def sources(self, promises: Promises | None = None) -> dict[str, str]:
        return printed(self.parts.codes, promises) or self.host.sources()

    def link(self) -> Executable:
        for target in dict.fromkeys(code.machine.target for code in self.parts.codes):
            require(target)
        arguments = [k for k, array in enumerate(self.program.arrays) if array.buffer not in self.program.globals]
        return _Linked(self.program, self.parts, self.host.link(), arguments).run


class _Linked:
    def __init__(self, program: ir.Program, parts: Split, host: Executable, arguments: Sequence[int]) -> None:
        self.program, self.parts, self._host, self._arguments = program, parts, host, arguments
        self._parameters = program.parameters
        # Recording takes time, so a call is only noted at first, in case its numbers never come again.
        self._recordings: dict[object, tuple[int, Recording] | None] = {}
        # Numbers are told apart by their bits, as -0.0 equals 0.0. Those that are passed on are no part of the key.
        passed = passed_on(parts.host)
        self._passed = [var for var in program.scalars if var in passed]
        self._pack = layout(types_of(program.scalars)).pack
        self._steering = struct.Struct("".join("8x" if var in passed else "Q" for var in program.scalars)).unpack
        self._floats = struct.Struct("".join("Q" if var in passed else "8x" for var in program.scalars)).unpack
        self._slots = returned_slots(parts)
        self._targets = {code.machine.target for code in parts.codes}
        self._is_simple = bool(arguments) and len({array.buffer for array in program.arrays}) == len(program.arrays)
        # A recording would skip what the CPU does.
        self._is_simple &= not any(isinstance(s, ir.Call | ir.Foreign) for s in all_statements(parts.host))

    def run(self, scalars: Any, arrays: Any) -> tuple[int, Sequence[Any]]:
        layouts = [(array.shape, array.strides) for array in arrays if type(array) is Resident]
        if len(layouts) < len(arrays) or not self._is_simple or WATCHER.get():
            return self._run_host(scalars, arrays, None)
        numbers = self._pack(*scalars)
        key = self._steering(numbers), *layouts
        if (known := self._recordings.get(key)) and (
            results := known[1].repeat(self._floats(numbers), arrays)
        ) is not None:
            return known[0], results
        return self._run_host(scalars, arrays, key)

    def _run_host(self, scalars: Any, arrays: Any, key: object) -> tuple[int, Sequence[Any]]:
        frame = Frame(self.parts.state, (array for array in arrays if isinstance(array, Resident)))
        FRAMES[id(frame)] = frame
        if key and key not in self._recordings:
            if len(self._recordings) >= tuning.MOST_RECORDINGS:
                self._recordings.clear()
            self._recordings[key] = None
        elif key and all({array.target} == self._targets and 0 not in array.shape for array in arrays):
            frame.launches = []
        try:
            values = bind(self.program, frame, scalars, arrays)
            number, words = self._host((id(frame), *map(values.__getitem__, self._parameters)), ())
            frame.raise_errors()
            # New arrays go where the arguments live.
            place = next((array.target for k in self._arguments if isinstance(array := arrays[k], Resident)), HOST)
            ending = self.parts.returns[number]
            found = described(frame, ending.values, iter(words))
            results = [frame.array(*v, v.buffer.home or place) if isinstance(v, Window) else v for v in found]
            frame.finish()
            slots = self._slots.get(number, {})
            if frame.launches and frame.fetches == bool(slots) and not ending.fault:
                found = [slots.get(k, value) for k, value in enumerate(found)]
                self._recordings[key] = ending.site, Recording(frame, self.parts.state, self._passed, arrays, found)
            return ending.site, results
        finally:
            del FRAMES[id(frame)]
            frame.report_writes()
            frame.queues.wait()
