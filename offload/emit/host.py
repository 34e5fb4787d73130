"""The host program as a C++ function, which serves any call with the same types. `files/buffers.h` supports it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr, Op, Var
from offload.ir.types import Type
from offload.targets.cfamily.printer import Printer, Promises, signature
from offload.targets.fpga.design import CircuitCode, Design
from offload.targets.fpga.nodes import Port
from offload.targets.fpga.vitis import VITIS_CPP
from offload.targets.gpu.nodes import STATE
from offload.targets.gpu.requests import Request

_PRELUDE = """\
// The host's side of one section, written by offload. `START` must be defined first.
#pragma once

#include "buffers.h\""""
_KEYWORDS = frozenset({"Bytes", "Device", "Fault", "Results", "bytes_of", "fail", "run"})


def quoted(text: str | bytes) -> str:
    """A C string. Octal escapes keep quotes, trigraphs and other alphabets as they are."""
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data) + '"'


def _thrown(fault: ir.Fault) -> str:
    where = f"{os.path.basename(fault.span.file)}:{fault.span.line}"
    text = re.sub(r"\{[^{}]*\}", "...", fault.text)
    return f"throw Fault({quoted(fault.kind.__name__)}, {quoted(f'{where}: {text}')});"


class HostProgram(Printer):
    """`python_nodes` names the steps that C++ cannot take."""

    def __init__(self, design: Design, one_kernel_a_launch: bool) -> None:
        kernels = {name for launch in design.launches for name in (launch.name, *(unit.name for unit in launch.units))}
        dialect = replace(VITIS_CPP, prelude=_PRELUDE, keywords=VITIS_CPP.keywords | _KEYWORDS | kernels)
        host = design.parts.host
        super().__init__(dialect, host.body, Promises(narrow=False))
        self._design, self._one_kernel = design, one_kernel_a_launch
        self.python_nodes: list[str] = []
        # The first parameter stands for the call in progress, as the device does here.
        parameters = ["Device& device", *(f"{self.support.type(v.type)} {self.name(v)}" for v in host.scalars[1:])]
        self.nested("", host.body)
        parts = self.support.text(), self._faults(), "\n".join([signature("Results run", parameters), *self.lines])
        self.source = "\n\n".join(parts) + "\n"

    def _faults(self) -> str:
        codes = (code for code in self._design.parts.codes if isinstance(code, CircuitCode))
        faults = {number: fault for code in codes for number, fault in code.faults.items()}
        cases = "".join(f"    if (code == {number}) {_thrown(fault)}\n" for number, fault in faults.items())
        return f"// Raises the error that a kernel recorded, if any.\ninline void fail(int64_t code) {{\n{cases}}}"

    def simple(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Check(ok, fault):
                self.emit(f"if ({self.text(ops.not_(ok))}) {_thrown(fault)}")
            case ir.Alloc(array):
                assert isinstance(array.buffer, Var)
                self.define(array.buffer, f"device.local({self.text(ops.mul(array.size, array.unit))})")
            case ir.Return(_, site) if raised := self._design.parts.returns[site].fault:
                self.emit(_thrown(raised))
            case ir.Return(words, site):
                texts = map(self.text, _scalars(words))
                values = (bytes_of(value, texts) for value in self._design.parts.returns[site].values)
                self.emit(f"return {{{', '.join(values)}}};")
            case ir.Host(Request() as request, operands):
                self._request(stmt, request, _scalars(operands)[1:])
            case ir.Foreign():
                cause = f"`{stmt.name}` runs code that Python has loaded"
                raise CompileError(cause, stmt.span, "do this step in the caller")
            case ir.Host():
                pass  # It only warns, or keeps a buffer alive for Python.
            case _:
                super().simple(stmt)

    def _request(self, stmt: ir.Host, request: Request, operands: Sequence[Expr]) -> None:
        results = [result for result in stmt.results if isinstance(result, Var)]
        match request.name.partition(" ")[0], request.subject:
            case "launch", CircuitCode() as code:
                self._launch(code, operands[len(operands) - len(code.parameters) :])
            case "allocate", None:
                self.define(results[0], f"device.allocate({self.text(operands[0])})")
            case "fetch", [*words]:
                self.emit("fail(device.word<int64_t>(0));")
                for var, word in zip(results, words):
                    self.define(var, f"device.word<{self.support.stored(var.type)}>({word})")
            case "acquire", bool(writes):
                [memory] = stmt.results
                assert isinstance(memory, ir.Array) and isinstance(memory.buffer, Var)
                self.define(memory.buffer, f"device.on_host({self.text(operands[0])}, {str(writes).lower()})")
            case _:
                self._python(request.subject, results)

    def _python(self, stmt: ir.Host, results: Sequence[Var]) -> None:
        """A step that changes nothing, such as a `print`, is left out."""
        name = quoted(stmt.routine.name)
        if not stmt.results and not stmt.writes:
            self.emit(f"// Python would run {name} here.")
            return
        self.python_nodes.append(stmt.routine.name)
        self.emit(f'throw Fault("NeedsPython", {name});')
        for var in results:
            self.define(var, "0")

    def _launch(self, code: CircuitCode, values: Sequence[Expr]) -> None:
        groups = {unit.name: list(unit.ports) for unit in code.launch.units}
        if self._one_kernel:
            groups = {code.launch.name: [port for ports in groups.values() for port in ports]}
        for name, ports in groups.items():
            arguments = (text for port in ports for text in self._arguments(code, port, values))
            self.emit(f"START({name})({', '.join(arguments)});")
        self.emit("device.finish();")

    def _arguments(self, code: CircuitCode, port: Port, values: Sequence[Expr]) -> Iterator[str]:
        if port.var is STATE:
            yield "device.written(Device::STATE)"
            return
        value, type = values[port.position], port.var.type
        if type is Type.BUFFER:
            yield f"device.{'written' if port.position in code.writes else 'read'}({self.text(value)})"
            yield from [f"device.origin({self.text(value)})"] * port.shifted
            return
        if type.is_float:
            value = value.args[0] if isinstance(value, Op) and value.op == "bitcast" else ops.bitcast(value, type)
        exact = isinstance(value, Var) and type is not Type.BOOL
        yield self.text(value) if exact else f"{self.support.stored(type)}({self.text(value)})"


def _scalars(values: Sequence[Expr | ir.Array]) -> list[Expr]:
    return [value for value in values if isinstance(value, Expr)]


def bytes_of(value: Expr | ir.Array, words: Iterator[str]) -> str:
    """C++ for the bytes of a number, or of an array's elements in order. It takes the `words` that spell the value."""
    if isinstance(value, Expr):
        return f"bytes_of<{'double' if value.type.is_float else 'int64_t'}>({next(words)})"
    handle, offset = next(words), next(words)
    shape, strides = (", ".join(next(words) for _ in part) for part in (value.shape, value.strides))
    return f"device.gather({handle}, {value.unit}, {offset}, {{{shape}}}, {{{strides}}})"
