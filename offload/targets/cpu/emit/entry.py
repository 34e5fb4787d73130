"""A program that other machine code calls: see `native/entry.ll`."""

from collections.abc import Sequence
from pathlib import Path
from string import Template

from offload.ir import nodes as ir
from offload.ir.types import Type
from offload.targets.cpu import native, tuning
from offload.targets.cpu.emit.llvm import Builder, Value, constant, spell
from offload.targets.cpu.emit.program import emit_functions
from offload.targets.cpu.emit.unit import Unit
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.toolchain import UNIQUE

# Asking how much stack a thread has would take longer than most calls.
_STACK_BYTES = 256 << 10

# The type and the place in the struct of each parameter of a C function, and last of its result, if it has one.
Fields = Sequence[tuple[Type, int]]


def emit_entry(program: ir.Program, machine: Machine) -> Unit:
    unit = Unit(program, machine, arrays_on_stack=True, is_entry=True)
    emit_functions(unit)
    given = max(len(program.scalars) + len(program.arrays), 1)
    sizes = {"given": given, "closure": 2 + given, "outcome": unit.longest_outcome}
    text = Template(Path(native.__file__).with_name("entry.ll").read_text())
    unit.module.definitions[:0] = [line for line in native.source().splitlines() if " = type " in line]
    unit.module.definitions.append(text.substitute(sizes, stack=_STACK_BYTES, fuel=tuning.FUEL))
    return unit


def add_c_function(unit: Unit, size: int, parameters: Fields, result: Fields) -> None:
    """`UNIQUE.c` fills the struct. If the call fails, it gives NaN or 0."""
    out = Builder(unit.module)
    struct, args = (
        out.stack(f"[{size} x i8], align 16"),
        [Value(f"%a{k}", type) for k, (type, _) in enumerate(parameters)],
    )
    for arg, (_, place) in zip(args, parameters):
        out.do(
            f"store {out.convert('zext', arg, Type.U8) if arg.type is Type.BOOL else arg}, {out.offset(struct, place)}"
        )
    served = out.emit(Type.BOOL, 1, f"call i1 @{UNIQUE}({struct})")
    heading = "void"
    for type, place in result:
        value = out.emit(type, 1, f"load {spell(type)}, {out.offset(struct, place)}")
        out.end_block(f"ret {out.select(served, value, constant(float('nan') if type.is_float else 0, type))}")
        heading = f"{('signext ' if type.is_signed else 'zeroext ') * (type.size < 4)}{spell(type)}"
    out.end_block("ret void")
    out.define(f"{heading} @{UNIQUE}.c({', '.join(map(str, args))})")
