"""Test vectors: a sample call's inputs, what plain Python makes of them, and the C++ that compares."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from offload.driver import Compilation
from offload.emit.host import bytes_of, quoted
from offload.ir import walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily.expressions import Speller
from offload.targets.cfamily.names import Names
from offload.targets.cfamily.support import Support
from offload.targets.fpga.design import Design
from offload.targets.fpga.vitis import VITIS_CPP
from offload.targets.gpu.executable import bind
from offload.targets.gpu.frame import Frame
from offload.targets.gpu.nodes import STATE
from offload.testing.tolerance import tolerance_for
from offload.testing.trials import public_type
from offload.tooling.loading import AnySection


def leaves(result: Any) -> Iterator[np.ndarray[Any, Any]]:
    """The arrays and numbers in a result. The host program gives each number in 64 bits."""
    if isinstance(result, np.ndarray):
        yield result
    elif isinstance(result, tuple | list | dict):
        for item in result.values() if isinstance(result, dict) else result:
            yield from leaves(item)
    elif isinstance(result, complex | np.complexfloating):
        yield from leaves((result.real, result.imag))
    elif isinstance(result, float | np.floating):
        yield np.array(result, np.float64)
    elif isinstance(result, int | np.integer | np.bool_):
        yield np.array(Type.I64.wrap(int(result)), np.int64)


class Vectors:
    """`checker` is the C++ function that makes the call and compares; `limits` say what it leaves unchecked.

    `sizes` has the bytes of the call's buffers.
    """

    def __init__(self, design: Design, section: AnySection, arguments: Sequence[Any], compilation: Compilation) -> None:
        self.files: dict[str, bytes] = {}
        self.limits: list[str] = []
        self.sizes: dict[Expr, int] = {STATE: design.parts.state.nbytes}
        self._design, self._names = design, Names(frozenset())
        self._tolerance = tolerance_for([compilation], arguments)
        self._lines = [f"device.allocate({design.parts.state.nbytes});  // Device::STATE"]
        flat = section.flatten(*arguments)
        bound = compilation.lowered.guards(*flat)
        assert bound, "the call was lowered from these arguments"
        self._values = self._inputs(*bound[:2])
        call = f"run({', '.join(['device', *map(self._literal, design.program.parameters)])})"
        try:
            result = section.on("python")(*arguments)
        except Exception as error:
            self._lines.append(f"return raises({quoted(public_type(error).__name__)}, [&] {{ {call}; }});")
        else:
            self._lines += f"Results results = {call};", "bool same = true;"
            self._results(list(leaves(result)))
            # Bound afresh, as the fields of objects travel in arrays that are copies.
            if after := compilation.lowered.guards(*flat):
                self._outputs(after[1])
            self._lines.append("return same;")
        body = "".join(f"    {line}\n" for line in self._lines)
        self.checker = f"// Makes the sample call, and compares with Python.\nbool check(Device& device) {{\n{body}}}\n"

    def _file(self, name: str, content: bytes) -> str:
        path = f"vectors/{self._names.fresh(name)}.bin"
        self.files[path] = content
        return quoted(path)

    def _inputs(self, scalars: Sequence[Any], arrays: Sequence[Any]) -> dict[Var, Any]:
        """The values of the program's parameters. The handles of both hosts count from 1."""
        frame = Frame(self._design.parts.state, ())
        values = bind(self._design.program, frame, scalars, arrays)
        names = {values[array.buffer]: array.name for array in self._design.program.arrays}  # type: ignore[index]
        for handle, name in names.items():
            buffer = frame.buffers[handle]
            path = self._file(f"{name}_input", buffer.on_host().tobytes())
            self._lines.append(f"device.add(read_file({path}), {buffer.origin});  // {handle}")
        self.sizes |= {a.buffer: frame.buffers[values[a.buffer]].on_host().nbytes for a in self._design.program.arrays}  # type: ignore[index]
        return values

    def _literal(self, var: Var) -> str:
        return Speller(Support(VITIS_CPP), str)(
            Const(self._values[var], Type.I64 if var.type is Type.BUFFER else var.type)
        )

    def _compare(self, name: str, got: str, expected: np.ndarray[Any, Any]) -> None:
        arguments = [got, self._file(f"{name}_expected", expected.tobytes())]
        function = "equal"
        if expected.dtype.kind in "fc":
            type = Type.of(expected.dtype)
            function = f"close<{VITIS_CPP.types[type]}>"
            arguments.append(repr(self._tolerance.of_largest))
        self._lines.append(f"same &= {function}({', '.join(arguments)});")

    def _results(self, leaves: Sequence[np.ndarray[Any, Any]]) -> None:
        if not any(len(ending.values) == len(leaves) for ending in self._design.parts.returns):
            self.limits.append("The returned value is not compared: it holds more than arrays and numbers.")
            return
        for position, leaf in enumerate(leaves):
            self._compare("result", f"results.at({position})", leaf)

    def _outputs(self, arrays: Sequence[Any]) -> None:
        for array, content in zip(self._design.program.arrays, arrays):
            words = (
                str(self._values[part] if isinstance(part, Var) else walk.evaluate(part, self._values))
                for part in array.exprs
            )
            self._compare(array.name, bytes_of(array, words), content)
