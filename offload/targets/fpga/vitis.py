"""Vitis HLS C++, for AMD's `v++`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from offload.ir import nodes as ir
from offload.ir import poly
from offload.ir.editing import trip_count
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily.dialect import Dialect
from offload.targets.cfamily.expressions import operand
from offload.targets.cfamily.names import Names
from offload.targets.cfamily.printer import signature
from offload.targets.cfamily.support import Support
from offload.targets.fpga import tuning
from offload.targets.fpga.nodes import (
    Channel,
    Launch,
    Memory,
    Unit,
    channels_of,
    copies,
    fits_int,
    is_innermost,
    is_rolled,
    is_unrolled,
)
from offload.targets.fpga.ports import is_whole
from offload.targets.fpga.printer import HardwarePrinter, channel_names
from offload.targets.fpga.scaled import width

_FLOATS = {Type.F32: "float", Type.F64: "double"}
_TYPES = {type: _FLOATS.get(type, f"{type.value}_t") for type in Type if type.is_int or type.is_float}
_HEADING = """\
// Kernels for Vitis HLS, written by offload.
// Results depend on the order of operations: leave unsafe_math_optimizations off.
"""
_HEADERS = {"assert.h": r"(?m)^ *assert\(", "ap_int.h": r"\bap_u?int<", "hls_stream.h": r"\bhls::"}
# Lengths and subscripts have wider bounds than this, which say nothing about the design.
_WIDEST_EXACT = 47
# In bytes. C simulation would run out of stack for larger arrays.
_MOST_ON_STACK = 1 << 16

VITIS_CPP = Dialect(
    suffix="cpp",
    prelude='#include "scalars.h"',
    types=_TYPES,
    enables={},
    long_suffix="LL",
    kernel='extern "C" void {name}',
    function="static inline",
    restrict="",
    pointers={"global": "", "private": ""},
    declarations={"private": ""},
    buffer_offsets=False,
    coordinates={},
    barriers={},
    mul_high="ol_mul_high",
    bitcast=lambda source, result: f"ol_bitcast<{_TYPES[result]}, {_TYPES[source]}>({{}})",
    truncation=lambda source, result: f"ol_truncate<{_TYPES[result]}>({{}})",
    compare_and_swap={},
    atomics={},
    vendor_maths=True,
    keywords=frozenset({"ap_int", "ap_uint", "hls", "std", "stdin", "stdout", "stderr", "device", "major", "minor"}),
)


class _VitisPrinter(HardwarePrinter):
    def __init__(self, support: Support, body: ir.Body, channels: Mapping[Channel, str]) -> None:
        super().__init__(VITIS_CPP, support, body, channels)
        self._conversions: dict[str, str] = {}

    def define(self, var: Var, value: str | None = None) -> None:
        """An integer with an odd width is stored in just that, and read as a plain one, which keeps C's rules."""
        bits = width(var.low, var.high)
        if var.type is not Type.I64 or bits > _WIDEST_EXACT or bits in (8, 16, 32):
            super().define(var, value)
            return
        name = self.name(var)
        self._conversions[name] = "to_int" if fits_int(var) else "to_int64"
        self.emit(f"ap_{'int' if var.low < 0 else 'uint'}<{bits}> {name}{f' = {value}' if value else ''};")

    def text(self, expr: Expr, name_shared: bool = True) -> str:
        text = super().text(expr, name_shared)
        if text not in self._conversions:
            return text
        return f"{text}.{self._conversions[text] if fits_int(expr) else 'to_int64'}()"

    def before_loop(self, loop: ir.For | ir.Loop) -> Iterable[str]:
        """A label, by which Vitis names the loop in its reports."""
        if isinstance(loop, ir.For) and is_rolled(loop) and copies(loop) > 1 and is_whole(loop) and loop.stop.free:
            # The hint by which Vitis widens a burst whose length is not constant.
            yield f"assert({operand(self.text(poly.sub(loop.stop, loop.start)))} % {copies(loop)} == 0);"
        if is_rolled(loop):
            wanted = loop.hints.name or f"over_{loop.index.name}" if isinstance(loop, ir.For) else "while_loop"
            yield f"{self.names.fresh(wanted)}:"

    def inside_loop(self, loop: ir.For | ir.Loop) -> Iterable[str]:
        return (f"#pragma HLS {directive}" for directive in self._directives(loop))

    def _directives(self, loop: ir.For | ir.Loop) -> Iterator[str]:
        if not isinstance(loop, ir.For):
            yield from ["PIPELINE II=1"] * is_innermost(loop)
            return
        if is_unrolled(loop):
            yield "UNROLL"
            return
        if loop.schedule.innermost or loop.hints.pipeline:
            yield f"PIPELINE II={loop.hints.pipeline or 1}"
        if copies(loop) > 1:
            yield f"UNROLL factor={loop.hints.unroll}{' skip_exit_check' if is_whole(loop) else ''}"
        if trip_count(loop) is None and fits_int(count := loop.trips):
            yield f"LOOP_TRIPCOUNT max={count.high}"
        if loop.schedule.flushes:
            yield "LOOP_FLATTEN off"
        for buffer, distance in loop.schedule.apart if loop.schedule.innermost else ():
            claim = f"dependent=true distance={distance}" if distance else "dependent=false"
            yield f"DEPENDENCE variable={self.text(buffer)} type=inter {claim}"

    def memory(self, memory: Memory, declaration: str, initialiser: str) -> Iterable[str]:
        is_large = memory.array.size.low * memory.array.unit > _MOST_ON_STACK
        yield f"{'static const ' if initialiser else 'static ' * is_large}{declaration.strip()}{initialiser};"
        if memory.replicas > 1:
            kind = "rom_np" if initialiser else "ram_1wnr"
            yield f"#pragma HLS BIND_STORAGE variable={self.text(memory.array.buffer)} type={kind}"
        if memory.registers or memory.banks > 1:
            kind = "complete" if memory.registers else f"cyclic factor={memory.banks}"
            yield f"#pragma HLS ARRAY_PARTITION variable={self.text(memory.array.buffer)} type={kind} dim=1"

    def sent(self, channel: str, value: str) -> str:
        return f"{channel}.write({value});"

    def received(self, channel: str) -> str:
        return f"{channel}.read()"


class VitisSource:
    """A top function for each launch, whose parameters are those of its units, one after another.

    `bytes_of` gives the size of a port's buffer in the test bench, which co-simulation must be told.
    """

    def __init__(self, launches: Sequence[Launch], bytes_of: Callable[[Expr], int]) -> None:
        self._bytes_of = bytes_of
        self._support, self._channels = Support(VITIS_CPP), channel_names(launches)
        self.parameters: dict[str, list[str]] = {}
        functions = [text for launch in launches for text in self._functions(launch)]
        code = "\n\n".join(functions)
        includes = "".join(f"#include <{header}>\n" for header, use in _HEADERS.items() if re.search(use, code))
        self.text = f"{_HEADING}{includes}{self._support.text()}\n\n{code}\n"

    def _printed(self, unit: Unit) -> tuple[list[str], list[str]]:
        parameters, lines = _VitisPrinter(self._support, unit.body, self._channels).function(unit.ports)
        return [" ".join(parameter.split()) for parameter in parameters], lines

    def _stream(self, channel: Channel, reference: str = "") -> str:
        return f"hls::stream<{self._support.stored(channel.type)}>{reference} {self._channels[channel]}"

    def _functions(self, launch: Launch) -> Iterator[str]:
        if len(launch.units) == 1:
            yield self._top(launch, *self._printed(launch.units[0]))
            return
        names = Names(VITIS_CPP.keywords | {*self._channels.values(), *(unit.name for unit in launch.units)})
        ports, lines = list[str](), ["#pragma HLS DATAFLOW"]
        for channel in channels_of(stmt for unit in launch.units for stmt in unit.body):
            lines += (
                f"{self._stream(channel)};",
                f"#pragma HLS STREAM variable={self._channels[channel]} depth={channel.depth}",
            )
        for unit in launch.units:
            (parameters, body), ends = self._printed(unit), channels_of(unit.body)
            heading = signature(f"static void {unit.name}", [*parameters, *(self._stream(end, "&") for end in ends)])
            yield "\n".join([heading, "{", *body, "}"])
            # A port belongs to one stage of a dataflow region, so an array that two of them read is passed twice.
            own = {names.fresh(name): type for type, name in map(split_declaration, parameters)}
            ports += (f"{type} {name}" for name, type in own.items())
            lines.append(f"{unit.name}({', '.join([*own, *(self._channels[end] for end in ends)])});")
        yield self._top(launch, ports, [f"    {line}" for line in lines])

    def _top(self, launch: Launch, parameters: list[str], body: list[str]) -> str:
        self.parameters[launch.name], lines = parameters, list[str]()
        pointers = [(type, port) for type, port in map(split_declaration, parameters) if "*" in type]
        buffers = (port.var for unit in launch.units for port in unit.ports if port.var.type is Type.BUFFER)
        for k, ((type, port), buffer) in enumerate(zip(pointers, buffers, strict=True)):
            depth = max(8 * self._bytes_of(buffer) // int(re.findall(r"\d+", type)[0]), 1)
            options = f"bundle=gmem{k} depth={depth} max_widen_bitwidth={8 * tuning.PORT_BYTES}"
            lines.append(f"    #pragma HLS INTERFACE m_axi port={port} {options}")
        return "\n".join([signature(VITIS_CPP.kernel.format(name=launch.name), parameters), "{", *lines, *body, "}"])


def split_declaration(parameter: str) -> tuple[str, str]:
    """Its type and its name."""
    type, _, name = parameter.rpartition(" ")
    return type, name
