"""The steps of `offload.ir.heap`, as calls of `heap.ll`."""

from importlib.resources import files
from string import Template

from offload.ir import nodes as ir
from offload.ir.heap import Heap
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.emit.frame import Frame
from offload.targets.cpu.emit.llvm import Value, constant
from offload.targets.cpu.emit.values import Values
from offload.targets.cpu.protocol import Outcome

_NULL = constant(0, Type.BUFFER)


def emit_heap_step(frame: Frame, values: Values, step: Heap) -> None:
    out, args = frame.out, [values.scalar(arg) for arg in step.args]
    if "heap" not in out.module.routines:
        out.module.routines.add("heap")
        text = Template(files(__package__).joinpath("heap.ll").read_text())
        out.module.definitions.insert(0, text.substitute(least=tuning.UNCOLLECTED_BYTES))
    first, second = (*(out.convert("inttoptr", arg, Type.BUFFER) for arg in args[:2] if arg.type.is_int), _NULL, _NULL)[
        :2
    ]

    def call(result: str, *operands: Value) -> str:
        return f"call {result} @heap.{step.function}({', '.join(map(str, operands))})"

    made = _NULL
    match step.function:
        case "open":
            made = out.stack("%Arena", cleared=True)
            out.do(call("void", made, first))
            frame.on_leaving.append(call("void", made, _NULL))
            origin = out.emit(Type.BUFFER, 1, "load volatile ptr, ptr @heap.origin")
            for buffer in step.results[1:]:
                values.bind(buffer, origin)
        case "mark":
            made = out.stack("%Arena")
            out.do(call("void", first, made, out.emit(Type.BUFFER, 1, f"load ptr, {first}")))
        case "collect":
            with out.when(out.compare("ugt", *(frame.read_word(x, 1, Type.I64) for x in (first, second))), False):
                out.do(call("void", first, second, frame.stage(args[2:]), constant(len(args) - 2)))
        case "new" | "grow" | "join":
            made = out.emit(Type.BUFFER, 1, call("ptr", *(first, second)[: len(args)], *args[2:]))
            with out.when(out.compare("eq", made, 0), expected=False):
                frame.finish(Outcome(ir.Fault(MemoryError, "no memory is left for a container", step.span), ()), [])
    if step.results:
        values.bind(step.results[0], out.convert("ptrtoint", made, Type.I64))
