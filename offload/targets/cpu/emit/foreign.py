"""LLVM for `ir.Foreign`: calls through C function pointers, and memory at raw addresses."""

from collections.abc import Sequence

from offload.ir import nodes as ir
from offload.ir.types import Type
from offload.targets.cpu.emit.llvm import Builder, Value, constant, spell
from offload.targets.cpu.emit.values import Values


def emit_foreign(out: Builder, values: Values, step: ir.Foreign) -> None:
    def operand(value: ir.Array) -> Value:
        first = out.offset(values.scalar(value.buffer), values.scalar(value.offset), value.unit)
        return out.convert("ptrtoint", first, Type.I64)

    if step.action == "keep":
        return
    assert step.is_pure or values.width == 1
    operands = [operand(x) if isinstance(x, ir.Array) else values(x) for x in step.operands]
    varies = any(value.width > 1 for value in operands)
    results = _lane_by_lane(out, values, step, operands) if varies else _once(out, step, operands)
    for var, value in zip(step.results, results):
        values.bind(var, value)


def _once(out: Builder, step: ir.Foreign, operands: Sequence[Value]) -> list[Value]:
    first, *args = operands
    if step.action == "address":
        return [first]
    place, types = out.convert("inttoptr", first, Type.BUFFER), [spell(var.type) for var in step.results]
    result = f"{{{', '.join(types)}}}" if len(types) > 1 else types[0] if types else "void"
    instruction = f"call {result} {place.name}({', '.join(map(_passed, args))}) nounwind"
    if step.action != "call":
        instruction = f"load {result}, {place}" if step.action == "load" else f"store {args[0]}, {place}"
    if not step.results:
        out.do(instruction)
    if len(types) > 1:  # the parts of a complex number
        pair = out.emit(step.results[0].type, 1, instruction).name
        return [out.emit(var.type, 1, f"extractvalue {result} {pair}, {k}") for k, var in enumerate(step.results)]
    return [out.emit(var.type, 1, instruction) for var in step.results]


def _passed(arg: Value) -> str:
    """C's callers widen what is narrower than an `int`."""
    return (
        f"{arg.spelling} {'signext' if arg.type.is_signed else 'zeroext'} {arg.name}" if arg.type.size < 4 else str(arg)
    )


def _lane_by_lane(out: Builder, values: Values, step: ir.Foreign, operands: Sequence[Value]) -> list[Value]:
    slots = [out.slot_with(constant(0, var.type, values.width)) for var in step.results]
    counter, head, end = out.slot_with(constant(0)), out.label("lane"), out.label("done")
    out.place(head)
    with out.scope():
        lane = out.get(counter)
        with out.when(out.extract(values.mask.bools, lane) if values.mask else constant(True, Type.BOOL)):
            for slot, value in zip(slots, _once(out, step, [out.extract(each, lane) for each in operands])):
                out.set(slot, out.emit(slot.type, slot.width, f"insertelement {out.get(slot)}, {value}, {lane}"))
        out.set(counter, following := out.binary("add", lane, 1))
        out.branch(out.compare("slt", following, values.width), head, end)
    out.place(end)
    return list(map(out.get, slots))
