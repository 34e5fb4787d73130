"""Small global arrays that a program only reads. Hardware builds their contents in, so each call checks them."""

from dataclasses import replace

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const
from offload.ir.types import is_plain
from offload.rewrite.boundary.parameters import Parameters

_MOST_BYTES = 1 << 16


def with_contents(program: ir.Program, inputs: Parameters) -> ir.Program:
    """One that is seen to change is data from then on."""
    statements = list(walk.statements(program.body))
    if program.functions or any(isinstance(stmt, ir.Host) and stmt.routine.reach for stmt in statements):
        return program
    others = (stmt for stmt in statements if not isinstance(stmt, ir.Load | ir.Task | ir.Placement))
    changeable, settled = walk.variables(expr for stmt in others for expr in walk.uses(stmt)), inputs.knowledge.settled
    for array, ref in zip(program.arrays, inputs.binding.arrays):
        table, is_alone = ref.value, sum(other.buffer is array.buffer for other in program.arrays) == 1
        if array.buffer not in program.globals or array.buffer in changeable or not is_alone or array.packed:
            continue
        if not isinstance(table, np.ndarray) or table.dtype.kind not in "biuf" or not is_plain(table.dtype):
            continue
        # A constant would not keep the payload of a NaN.
        if not table.flags.c_contiguous or not 0 < table.nbytes <= _MOST_BYTES or np.isnan(table).any():
            continue
        if settled.setdefault(key := f"contents of {ref.path}", table.tobytes()) != table.tobytes():
            settled[key] = None
            continue
        inputs.binding.guard("{0}.shape == {1} and {0}.tobytes() == {2}", ref, table.shape, table.tobytes())
        values = tuple(Const(value, array.type) for value in table.ravel().tolist())
        shape = (ops.eq(n, known) for n, known in zip(array.shape, table.shape) if n.free)
        contents, assumptions = (*program.contents, (array.buffer, values)), (*program.assumptions, *shape)
        program = replace(program, contents=contents, assumptions=assumptions)
    return program
