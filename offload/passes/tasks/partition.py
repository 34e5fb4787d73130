"""Program partitioning: cuts a program at its top-level tasks, into pieces that can run in different processes.

    task f(a); task g(b); return h(a, b)    ->    0: f(a)    1: g(b)    2, after 0 and 1: return h(a, b)

A piece follows those that it depends on. From where the program may return or swap arrays, the rest is one piece.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import hoisted, inlined, without_declarations
from offload.ir.expr import Expr, Var, ordered
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH, Type
from offload.passes.simplify.simplifier import simplify
from offload.passes.tasks.declarations import check_declarations
from offload.passes.tasks.task_dependences import is_preparation, peel, waits


@dataclass(frozen=True)
class Piece:
    """`program` takes the whole's parameters, then `scalars`, then the bytes of each of `buffers`.

    It touches the parameter buffers in `parameters` only, and changes `writes` among those and `buffers`.
    It returns the values of `gives`, with an array for each new buffer; the last piece returns what the whole does.
    `after` has the positions of the pieces that it must follow.
    """

    name: str
    program: ir.Program
    scalars: tuple[Var, ...]
    buffers: tuple[Var, ...]
    parameters: tuple[Var, ...]
    writes: tuple[Var, ...]
    gives: tuple[Var, ...]
    after: tuple[int, ...]


def cut(program: ir.Program, hosts_together: bool = False) -> list[Piece]:
    """For a program as it was lowered. Each piece has the common passes still to come.

    With `hosts_together`, all that may call a `@host` function is in one piece, with all that lies between.
    """
    program = Report().run((check_declarations, _raise_by_checks, simplify, _expose_allocations, simplify), program)
    aliasing, repeated = Aliasing(program), _repeatable(program)
    work = [stmt for stmt in program.body if stmt not in repeated and not isinstance(stmt, ir.Alloc)]
    groups = _groups(work)
    if hosts_together and (hosts := [k for k, group in enumerate(groups) if may_call_hosts(group)]):
        between = slice(hosts[0], hosts[-1] + 1)
        groups[between] = [tuple(stmt for group in groups[between] for stmt in group)]
    position = {stmt: k for k, group in enumerate(groups) for stmt in group}
    after: list[set[int]] = [set() for _ in groups]
    for stmt, earlier in zip(work, waits(work, aliasing)):
        after[position[stmt]].update(position[work[k]] for k in earlier)
    after[-1].update(range(len(groups)))

    # An array is made by the first piece that names it.
    unmade = {stmt.array.buffer: stmt for stmt in program.body if isinstance(stmt, ir.Alloc)}
    owned = [(*(unmade.pop(var) for var in ordered(walk.free_vars(g)) if var in unmade), *g) for g in groups]
    pieces: list[Piece] = []
    for k, (group, own) in enumerate(zip(groups, owned)):
        included = repeated.union(own)
        body = tuple(stmt for stmt in program.body[: program.body.index(group[-1]) + 1] if stmt in included)
        later = walk.free_vars(stmt for rest in owned[k + 1 :] for stmt in rest)
        name = group[0].name if isinstance(group[0], ir.Task) and len(group) == 1 else program.name
        pieces.append(_piece(name, program, body, own, later, aliasing, sorted(after[k] - {k})))
    return pieces


def may_call_hosts(body: ir.Body) -> bool:
    return effects(body).recurses or effects(body).ordered


def _raise_by_checks(program: ir.Program, report: Report) -> ir.Program:
    """Nothing comes back from a piece that fails, so a task that may raise need not tie those after it to itself."""

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.Return) or stmt.fault is None:
            return stmt
        numbers = tuple(value for value in stmt.values if isinstance(value, Expr))
        return ir.Check(ops.FALSE, stmt.fault, numbers, span=stmt.span) if len(numbers) == len(stmt.values) else stmt

    return replace(program, body=walk.rewrite(program.body, change))


def _expose_allocations(program: ir.Program, report: Report) -> ir.Program:
    return replace(program, body=peel(_opened(walk.rewrite(program.body, without_declarations))))


def _opened(body: ir.Body) -> ir.Body:
    """A function with `ins` or `outs` is one task from end to end."""
    last = body[-1]
    return (*body[:-1], *_opened(last.body)) if isinstance(last, ir.Task) and not last.results else body


def _repeatable(program: ir.Program) -> set[ir.Stmt]:
    """The computations and checks that any piece can make for itself, from the scalar parameters."""

    def is_scalar_work(stmt: ir.Stmt) -> bool:
        named = walk.free_vars([stmt]).union(walk.defines(stmt))
        return is_preparation(stmt) and all(var.type is not Type.BUFFER for var in named)

    return set(hoisted(program.body[:-1], is_scalar_work)[0])


def _groups(work: Sequence[ir.Stmt]) -> list[ir.Body]:
    """Each task, and each run of other statements. From where the program may return or swap arrays, all is one."""
    used = {var for stmt in work for var in walk.free_vars([stmt])}

    def ties_the_rest(stmt: ir.Stmt) -> bool:
        passed_on = (var for var in walk.defines(stmt) if var in used and var.type is Type.BUFFER)
        return effects(stmt).returns or (not isinstance(stmt, ir.Host) and any(passed_on))

    end = next((k for k, stmt in enumerate(work) if ties_the_rest(stmt)), len(work) - 1)
    while end and not isinstance(work[end - 1], ir.Task):
        end -= 1
    runs = groupby(work[:end], lambda stmt: stmt if isinstance(stmt, ir.Task) else None)
    return [*(tuple(run) for _, run in runs), tuple(work[end:])]


def _piece(
    name: str, whole: ir.Program, body: ir.Body, own: ir.Body, later: set[Var], aliasing: Aliasing, after: list[int]
) -> Piece:
    everything = (*body, *(stmt for function in whole.functions if effects(own).recurses for stmt in function.body))
    inputs = ordered(walk.free_vars(body))
    parameters = set(whole.parameters)
    scalars = tuple(var for var in inputs if var not in parameters and var.type is not Type.BUFFER)
    buffers = tuple(var for var in inputs if var not in parameters and var.type is Type.BUFFER)
    touched = tuple(var for var in ordered(walk.free_vars(everything) & parameters) if var.type is Type.BUFFER)
    written = aliasing.roots_of(effects(everything).writes)
    given = {var: value for var, value in _defined(own) if var in later}
    body = tuple(part for stmt in body for part in _inlined(stmt))
    if walk.falls_through(body):
        body = (*body, ir.Return(tuple(given.values())))
    arrays = (*whole.arrays, *map(as_bytes, buffers))
    program = replace(whole, name=name, scalars=(*whole.scalars, *scalars), arrays=arrays, body=body)
    writes = tuple(var for var in (*touched, *buffers) if var in written)
    return Piece(name, program, scalars, buffers, touched, writes, tuple(given), tuple(after))


def _inlined(stmt: ir.Stmt) -> ir.Body:
    """A task's temporaries now stand before it, and can be fused away only if no boundary lies between."""
    return inlined(stmt) if isinstance(stmt, ir.Task) and not stmt.target and walk.falls_through(stmt.body) else (stmt,)


def _defined(body: Iterable[ir.Stmt]) -> Iterator[tuple[Var, Var | ir.Array]]:
    """The variables that the statements define, each with what to return for it."""
    for stmt in body:
        made = (stmt.array,) if isinstance(stmt, ir.Alloc) else stmt.results if isinstance(stmt, ir.Host) else ()
        arrays = {array.buffer: array for array in made if isinstance(array, ir.Array)}
        yield from ((var, arrays.get(var, var)) for var in walk.defines(stmt))


def as_bytes(buffer: Expr) -> ir.Array:
    length = Var("bytes", Type.I64, 0, MAX_LENGTH)
    return ir.Array(
        getattr(buffer, "name", "bytes"), Type.U8, np.dtype(np.uint8), buffer, ops.ZERO, (length,), (ops.ONE,)
    )
