"""Kernels with more parameters than a device takes. OpenCL promises only 1,024 bytes of them.

    kernel(a, a_offset, n)      ->      kernel(a_memory, table):
                                            a = a_memory + table[0]
                                            n = table[1]

The table has a 64-bit word for each parameter: a buffer's offset, or a scalar in its first bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from offload.ir import nodes as ir
from offload.ir.expr import Var
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.cfamily.dialect import Dialect
from offload.targets.cfamily.printer import Printer, Promises, Source
from offload.targets.gpu.state import WORD, word_at


@dataclass(frozen=True)
class SourceWithTable(Source):
    """Its kernel takes the memory object of each buffer, and then the table."""


def bytes_needed(parameters: Sequence[Var], dialect: Dialect) -> int:
    """At most, as a device may pad each parameter to a word."""
    return WORD * sum(1 + (var.type is Type.BUFFER and dialect.buffer_offsets) for var in parameters)


def print_with_table(
    dialect: Dialect, name: str, parameters: Sequence[Var], body: ir.Body, threads: int, promises: Promises
) -> Source:
    table = Var("parameters", Type.BUFFER)

    memories: list[Var] = []
    prologue: list[ir.Stmt] = []
    for position, var in enumerate(parameters):
        if var.type is Type.BUFFER:
            memories.append(Var(f"{var.name}_memory", Type.BUFFER))
            offset = Var(f"{var.name}_offset", Type.I64)
            prologue += ir.Load(offset, word_at(position, offset.type, table), ()), c.Slice(var, memories[-1], offset)
        else:
            prologue.append(ir.Load(var, word_at(position, var.type, table), ()))
    printer = Printer(replace(dialect, buffer_offsets=False), (*prologue, *body), promises)
    return SourceWithTable(**vars(printer.kernel(name, (*memories, table), threads)))
