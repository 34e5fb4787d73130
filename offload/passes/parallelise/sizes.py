"""An inspector that finds, before a parallel loop, the most that its private arrays need where data decide that."""

from dataclasses import dataclass

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.passes.parallelise.inspectors import map_reduce


@dataclass(frozen=True)
class Measured:
    """After `loop`, each of the lengths in `longest` is at most its variable. It raises only what the source would."""

    loop: ir.For
    longest: dict[Expr, Var]


def measure(loop: ir.For, aliasing: Aliasing) -> Measured | None:
    """For the arrays that every iteration makes, with lengths from arrays that the loop leaves alone."""
    inside, written = variables_of(loop), effects(loop).writes
    known, steps, lengths, needed = {loop.index}, list[ir.Stmt](), dict[Expr, None](), 0
    for stmt in loop.body:
        is_known = walk.free_vars([stmt]) & inside <= known
        if isinstance(stmt, ir.Alloc) and is_known:
            lengths.update((length, None) for length in stmt.array.shape if length.free & inside - {loop.index})
            needed = len(steps)
        elif (
            is_known
            and _is_simple(stmt)
            and not any(aliasing.may_touch(a.buffer, written) for a in effects(stmt).reads)
        ):
            steps.append(stmt)
            known.update(walk.defines(stmt))
        elif effects(stmt).leaves or (effects(stmt).checks and not isinstance(stmt, ir.For)):
            break
    if not lengths:
        return None
    longest = {Var("longest", Type.I64, 0, MAX_LENGTH): ops.minimum(length, MAX_LENGTH) for length in lengths}
    every = map_reduce(loop, tuple(steps[:needed]), "max", longest, ops.ZERO)
    return Measured(every, dict(zip(lengths, every.carried)))


def _is_simple(stmt: ir.Stmt) -> bool:
    done = effects(stmt)
    return not (isinstance(stmt, ir.Assign) or done.writes or done.loops or done.allocates or done.leaves or done.host)
