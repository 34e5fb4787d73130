"""Scalar replacement of a row: a team keeps it in registers while several loops pass over it.

    for j: m = max(m, a[i, j])      ->      for j: held[item] = a[i, j]; m = max(m, held[item])
    for j: s += a[i, j] - m                 for j: s += held[item] - m

Each thread takes the same elements in every loop. Legal if no other access can change the row, or miss a change to it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import iteration, with_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import survey, tuning
from offload.targets.gpu.invariants import with_invariants_ahead
from offload.targets.gpu.nodes import Held
from offload.transforms.split_reduction import like

_COLUMN = Var("column", Type.I64)

_Row = tuple[ir.Array, tuple[Expr, ...]]
# Statements and the values that they carry on, given those carried so far.
_Done = tuple[ir.Body, tuple[Expr, ...]]
_Step = Callable[[tuple[Var, ...]], _Done]


@dataclass(frozen=True)
class Rows:
    """The `loops`, all of one `length`, touch the `rows` by no other subscripts than these."""

    loops: list[ir.For]
    length: Expr
    rows: list[_Row]


def find(body: ir.Body, aliasing: Aliasing) -> Rows | None:
    loops = [stmt for stmt in body if isinstance(stmt, ir.For) and _is_pass(stmt)]
    loops = [loop for loop in loops if (loop.start, loop.stop) == (loops[0].start, loops[0].stop)]
    if len(loops) < 2:
        return None
    users: dict[_Row, list[ir.Access]] = {}
    for loop in loops:
        for access in _certain(loop):
            users.setdefault(_row(access, loop), []).append(access)
    rows, room = [], tuning.ROW_BYTES
    for row, accesses in users.items():
        passes = sum(any(access in loop.body for access in accesses) for loop in loops)
        if passes > 1 and tuning.ROW_ITEMS * row[0].unit <= room and _is_alone(row[0], accesses, body, aliasing):
            rows.append(row)
            room -= tuning.ROW_ITEMS * row[0].unit
    return Rows(loops, loops[0].trips, rows) if rows else None


def _is_pass(loop: ir.For) -> bool:
    plain = not effects(loop.body).loops and not loop.shared
    return survey.is_parallel(loop) and plain and all(reduction.commutative for reduction in loop.reductions)


def _row(access: ir.Access, loop: ir.For) -> _Row:
    return access.array, tuple(walk.substitute(subscript, {loop.index: _COLUMN}) for subscript in access.index)


def _certain(loop: ir.For) -> list[ir.Access]:
    """The loads and stores of an element of its own that each iteration makes, unless a check fails first."""
    inside = walk.defined_in(loop.body)
    return [
        stmt
        for stmt in loop.body
        if isinstance(stmt, ir.Load | ir.Store)
        and inside.isdisjoint(var for part in (*stmt.index, *stmt.array.exprs) for var in part.free)
        and not (stmt.array.packed or stmt.array.overlaps_itself)
        and any(loop.index not in poly.sub(subscript, loop.index).free for subscript in stmt.index)
    ]


def _is_alone(array: ir.Array, accesses: list[ir.Access], body: ir.Body, aliasing: Aliasing) -> bool:
    """Whether no other access can change the row, or miss a change to it."""
    changes = any(isinstance(access, ir.Store) for access in accesses)
    others = (x for x in survey.accesses(body) if x not in accesses and (changes or not isinstance(x, ir.Load)))
    return not any(aliasing.may_alias(array.buffer, other.array.buffer) for other in others)


def in_registers(body: ir.Body, found: Rows) -> tuple[ir.Body, ir.Body]:
    """What the kernel must declare, and the new body."""
    held = {
        row: ir.Array.fresh(f"{row[0].name}_held", row[0].type.dtype, [Const(tuning.ROW_ITEMS)]) for row in found.rows
    }
    last_store = {_row(x, loop): x for loop in found.loops for x in _certain(loop) if isinstance(x, ir.Store)}
    own = {stmt.array.buffer for stmt in body if isinstance(stmt, ir.Alloc)}
    present: set[_Row] = set()

    def passing(loop: ir.For) -> ir.Body:
        item, certain = Var("item", Type.I64, 0, tuning.ROW_ITEMS - 1), _certain(loop)
        fetching: list[ir.Stmt] = []
        work: list[ir.Stmt] = []
        for stmt in loop.body:
            if not isinstance(stmt, ir.Load | ir.Store) or stmt not in certain or (row := _row(stmt, loop)) not in held:
                work.append(stmt)
                continue
            if isinstance(stmt, ir.Store):
                is_seen = stmt is last_store[row] and stmt.array.buffer not in own
                work += [replace(stmt, array=held[row], index=(item,)), *[stmt] * is_seen]
            else:
                if row not in present:
                    # Ahead of the rest, a thread's loads are all in flight at once.
                    value = stmt.var.fresh()
                    fetch = replace(stmt, var=value), ir.Store(held[row], (item,), value)
                    (work if effects(work).checks else fetching).extend(fetch)
                work.append(replace(stmt, array=held[row], index=(item,)))
            present.add(row)
        fetcher = ir.For(loop.index, loop.start, loop.stop, (Held(item), *fetching), order=loop.order, span=loop.span)
        fetched = walk.clone((fetcher,) if fetching else ())[0]
        return *fetched, *with_invariants_ahead(replace(loop, body=(Held(item), *work)))

    new = [new for stmt in body for new in (passing(stmt) if stmt in found.loops else (stmt,))]
    used = walk.free_vars(stmt for stmt in new if not isinstance(stmt, ir.Alloc))
    kept = tuple(stmt for stmt in new if not isinstance(stmt, ir.Alloc) or stmt.array.buffer in used)
    return tuple(c.Declare(array, "private") for array in held.values()), kept


def written_out(loop: ir.For, item: Var, lane: Expr, size: int) -> ir.For:
    """A thread's iterations as loops of constant length, so that what `item` indexes stays in registers.

    The team takes them in runs. Only the last run tests each one, as tests between loads would make them wait.
    """
    run = Var("run", Type.I64, 0, tuning.ROW_ITEMS // tuning.ROW_RUN - 1)
    length = ops.minimum(loop.stop, tuning.ROW_ITEMS * size)

    def reaches(position: Expr, start: Expr = ops.ZERO) -> Expr:
        """With a constant on one side, the test needs no register for each position."""
        return ops.lt(ops.cast(position, Type.I32), ops.cast(ops.sub(length, start), Type.I32))

    def when(condition: Expr, carried: tuple[Var, ...], then: _Step, orelse: _Step = lambda now: ((), now)) -> _Done:
        results = like(carried)
        sides = (with_assignment(body, results, values) for body, values in (then(carried), orelse(carried)))
        return (ir.If(condition, next(sides), next(sides), results),), results

    def repeat(index: Var, initial: tuple[Var, ...], step: _Step) -> _Done:
        carried, count = like(initial), index.high + 1
        body, values = step(carried)
        body, hints = with_assignment(body, carried, values), ir.Hints(unroll=count)
        return (ir.For(index, ops.ZERO, Const(count), body, carried, initial, hints=hints),), carried

    def one_run(carried: tuple[Var, ...], tested: bool) -> _Done:
        within = Var("within", Type.I64, 0, tuning.ROW_RUN - 1)
        number = ops.add(ops.mul(run, tuning.ROW_RUN), within)
        index = ops.add(ops.mul(number, size), lane)
        work = partial(iteration, replace(loop, body=walk.substitute_body(loop.body, {item: number})), index)
        inside = reaches(ops.mul(number, size), lane)
        return repeat(within, carried, partial(when, inside, then=work) if tested else work)

    first = ops.mul(run, tuning.ROW_RUN * size)
    ragged = partial(when, reaches(first), then=partial(one_run, tested=True))
    whole = reaches(ops.add(first, tuning.ROW_RUN * size - 1))
    body, values = when(whole, loop.carried, partial(one_run, tested=False), ragged)
    body, hints = with_assignment(body, loop.carried, values), ir.Hints(unroll=run.high + 1)
    return ir.For(run, ops.ZERO, Const(run.high + 1), body, loop.carried, loop.initial, hints=hints)
