"""Nests that only give new arrays a first value, as for `np.zeros`. Each would be a kernel, and a pass over memory."""

from functools import reduce

from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import is_independent
from offload.ir.expr import Const, Expr
from offload.passes.fuse.context import edited
from offload.targets.fpga.kernels import usual_path
from offload.targets.gpu import survey


def one_fill_each(stmt: ir.Stmt) -> ir.Body:
    """Parts the fills that fusion has joined, so that each can go with its array."""
    inner = list(walk.statements([stmt]))
    stores = [s for s in inner if isinstance(s, ir.Store) and isinstance(s.value, Const)]
    is_fill = is_independent(stmt) and all(s in stores or (isinstance(s, ir.For) and not s.carried) for s in inner)
    if not is_fill or len(stores) < 2 or len({store.array.buffer for store in stores}) < len(stores):
        return (stmt,)
    return tuple(walk.clone(edited((stmt,), {s: () for s in stores if s is not kept}))[0][0] for kept in stores)


def filler_of(stmt: ir.Stmt, array: ir.Array, facts: Facts) -> Expr | None:
    """The constant that the statement stores in every element of the array, if it does no more."""
    index = []
    for length in array.shape:
        if not isinstance(stmt, ir.For) or len(stmt.body) != 1 or stmt.start is not ops.ZERO:
            return None
        if not facts.proves(ops.le(length, stmt.stop)):
            return None
        index.append(stmt.index)
        stmt = stmt.body[0]
    fills = isinstance(stmt, ir.Store) and (stmt.array, stmt.index) == (array, tuple(index))
    return stmt.value if isinstance(stmt, ir.Store) and fills and isinstance(stmt.value, Const) else None


def dead_fills(body: ir.Body, facts: Facts) -> set[ir.Stmt]:
    """Those after which the next statement to use the array overwrites all of it, and reads none."""
    inputs, found = {stmt: walk.free_vars([stmt]) for stmt in body}, set()
    for array in (stmt.array for stmt in body if isinstance(stmt, ir.Alloc)):
        match [stmt for stmt in body if array.buffer in inputs[stmt]]:
            case [fill, user, *_] if filler_of(fill, array, facts) is not None and not effects(user).leaves:
                stored = (pair for s in usual_path((user,))[1] if isinstance(s, ir.For) for pair in survey.fills(s))
                is_blind = all(array.buffer is not other.buffer for other in effects(user).reads)
                is_blind &= array.buffer not in survey.passed_around((user,))
                sizes = (count for buffer, count in stored if buffer is array.buffer)
                if is_blind and reduce(ops.mul, (*array.shape, Const(array.type.size))) in sizes:
                    found.add(fill)
    return found
