"""Horizontal fusion of the loops that copy an array's borders: each is too short for a launch of its own.

for i in range(n): A; for j in range(m): B      ->      for k in range(n + m): A if k < n else B
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.fuse.double_buffering import BORDER
from offload.passes.simplify.lengths import equal_lengths
from offload.targets.gpu.overlapped_tiling import stencil_of
from offload.targets.gpu.spaces import flatten, thread_space


def join_borders(program: ir.Program, report: Report) -> ir.Program:
    """A stencil that may run in tiles keeps its loops apart until it is scheduled."""
    aliasing, same = Aliasing(program), walk.Substitution(equal_lengths(program))
    return replace(program, body=tuple(with_borders_joined(program.body, aliasing, same)))


def with_borders_joined(body: ir.Body, aliasing: Aliasing, same: walk.Substitution) -> Iterator[ir.Stmt]:
    inside = partial(with_borders_joined, aliasing=aliasing, same=same)
    for is_border, run in groupby(body, lambda stmt: isinstance(stmt, ir.For) and stmt.hints is BORDER):
        if is_border:
            yield from _joined([loop for loop in run if isinstance(loop, ir.For)], aliasing)
        else:
            yield from (stmt if stencil_of(stmt, aliasing, same) else walk.map_bodies(stmt, inside) for stmt in run)


def _joined(loops: list[ir.For], aliasing: Aliasing) -> ir.Body:
    ahead: list[ir.Stmt] = []
    parts = [flatten(thread_space(loop, aliasing), ahead, in_kernel=True) for loop in loops]
    index, ends = Var("item", Type.I64, 0), list(accumulate((part.stop for part in parts), ops.add))
    body: ir.Body = ()
    for part, end in zip(reversed(parts), reversed(ends)):
        own = ir.Let(part.index, ops.sub(index, ops.sub(end, part.stop)))
        body = (ir.If(ops.lt(index, end), (own, *part.body), body),)
    return *ahead, replace(parts[0], index=index, stop=ends[-1], body=body, order=ir.Order.INDEPENDENT)
