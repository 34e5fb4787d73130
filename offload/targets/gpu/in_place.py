"""Buffer reuse and silent store elimination, for steps that leave most elements of an array as they were.

    for k in range(n):                                  for k in range(n):
        d = minimum(d, d[:, k, None] + d[k])    ->          column, row = d[:, k].copy(), d[k].copy()
                                                            for i, j: if column[i] + row[j] < d[i, j]: d[i, j] = ...

A step then reads one array and writes little, where it read one and wrote another. Legal if nothing else sees the old
array, and an iteration reads only its own element of it, and rows or columns, which are copied first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import counter, in_branches, is_independent, keeping
from offload.ir.expr import Expr, Op, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.gpu import tuning
from offload.targets.gpu.spaces import nested
from offload.targets.gpu.survey import accesses, passed_around
from offload.transforms.collapse import IterationSpace, space_of

# An array for a row, a place in it, and the load of that place's element.
_Copy = tuple[ir.Array, Var, ir.Load]


def update_in_place(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(body: ir.Body) -> Iterator[ir.Stmt]:
        for at, stmt in enumerate(body):
            stmt = walk.map_bodies(stmt, visit)
            if isinstance(stmt, ir.For) and (new := _in_place(stmt, body[:at], body[at + 1 :], aliasing)):
                report.note(
                    stmt.span, "mapping", "if they are large, steps update their arrays in place, where they change"
                )
                yield from new
            else:
                yield stmt

    return replace(program, body=tuple(visit(program.body)))


def _in_place(loop: ir.For, before: ir.Body, after: ir.Body, aliasing: Aliasing) -> ir.Body:
    match loop.body:
        case [*ahead, ir.For() as sweep, ir.Assign() as last] if is_independent(sweep) and not sweep.carried:
            made = {s.array.buffer: s.array.geometry[1:] for s in (*before, *ahead) if isinstance(s, ir.Alloc)}
        case _:
            return ()
    nest, first = space_of(sweep, aliasing), dict(zip(loop.carried, loop.initial))
    replaced = {old: new for old, new in zip(last.vars, last.values) if new in made and new in walk.defined_in(ahead)}
    if not replaced or nest.size.high < tuning.LARGE_NEST or nest.size.free & walk.defined_in([loop]):
        return ()
    seen = passed_around((*before, *ahead, sweep)) | walk.free_vars((*loop.body, *after)).difference(loop.carried)
    copies: dict[Expr, list[_Copy]] = {}
    reused: dict[Expr, Expr] = {}
    for old, new in replaced.items():
        is_private = seen.isdisjoint((old, new, first[old])) and made.get(first[old]) == made[new]
        is_private &= sum(first[old] in value.free for value in loop.initial) == 1
        is_private &= sum(not value.free.isdisjoint((old, new)) for value in last.values) == 1
        is_private &= all(access.array.buffer is not new for access in accesses(ahead))
        if is_private and (changed := _only_changes(nest, old, new, copies)):
            nest = replace(nest, loop=replace(nest.loop, body=changed))
            reused |= {old: first[old], new: first[old]}
    if not reused:
        return ()
    kept = (stmt for stmt in ahead if not (isinstance(stmt, ir.Alloc) and stmt.array.buffer in reused))
    copying = (_copying(loads, ops.select(ops.gt(nest.size, 0), count, 0)) for count, loads in copies.items())
    ending = (keeping(last, lambda var: var not in reused),) * (len(reused) < 2 * len(last.vars))
    steps = keeping(replace(loop, body=(*kept, *copying, nested(nest), *ending)), lambda var: var not in reused)
    allocs = (ir.Alloc(array, span=loop.span) for loads in copies.values() for array, _, _ in loads)
    new_way = (
        *allocs,
        *walk.substitute_body([steps], reused),
        *(ir.Let(v, first[v]) for v in loop.carried if v in reused),
    )
    # A small array stays in the cache anyway, and then the copies would only add a step.
    return (in_branches(loop, ops.ge(nest.size, tuning.LARGE_NEST), new_way, (loop,)),)


def _only_changes(nest: IterationSpace, old: Var, new: Expr, copies: dict[Expr, list[_Copy]]) -> ir.Body:
    """The nest's body, if it may leave elements as they are. The rows that it needs copied go into `copies`."""
    body = list(nest.loop.body)
    stores = [access for access in accesses(body) if access.array.buffer is new]
    loads = [access for access in accesses(body) if access.array.buffer is old]
    if len(stores) != 1 or not isinstance(store := stores[0], ir.Store) or store not in body:
        return ()
    ahead, own, rows = body[: body.index(store)], [], []
    for load in loads:
        moving = nest.varying & walk.free_vars([load])
        axis = next((a for a in nest.axes if moving <= {a.index}), None)
        if not isinstance(load, ir.Load) or load not in ahead:
            return ()
        if load.index == store.index and load.array.geometry[1:] == store.array.geometry[1:]:
            own.append(load.var)
        elif axis and len(nest.axes) > 1 and all(isinstance(s, ir.Let | ir.Load) for s in body[: body.index(load)]):
            rows.append((axis, load))
        else:
            return ()
    if not {axis.index for axis in nest.axes} <= set(store.index) or not (quiet := _unless_silent(store, own, ahead)):
        return ()
    body[len(ahead)] = quiet
    for axis, load in rows:
        row, place = ir.Array.fresh("row", load.var.type.dtype, [axis.count]), Var("place", Type.I64, 0)
        fetch = walk.map_exprs(load, walk.Substitution({axis.index: ops.add(axis.start, place)}))
        copies.setdefault(axis.count, []).append((row, place, fetch))
        body[body.index(load)] = ir.Load(load.var, row, (ops.sub(axis.index, axis.start),), span=load.span)
    return tuple(body)


def _unless_silent(store: ir.Store, present: Sequence[Var], ahead: Sequence[ir.Stmt]) -> ir.If | None:
    """The store under a test, if its value is a choice between the one that is `present` and another."""
    match next((s.value for s in ahead if isinstance(s, ir.Let) and s.var is store.value), store.value):
        case Op("select", (condition, a, b)) if a in present or b in present:
            changes, value = (condition, a) if b in present else (ops.not_(condition), b)
            return ir.If(changes, (replace(store, value=value),))
        case Op("min" | "max" | "or" | "and", (a, b)) if a in present or b in present:
            return ir.If(ops.ne(*map(ops.bit_pattern, (store.value, a if a in present else b))), (store,))
    return None


def _copying(loads: Sequence[_Copy], count: Expr) -> ir.For:
    index = counter("place", count)
    body = (
        stmt
        for row, place, load in loads
        for stmt in walk.clone((load, ir.Store(row, (place,), load.var)), {place: index})[0]
    )
    return ir.For(index, ops.ZERO, count, tuple(body), order=ir.Order.INDEPENDENT, span=loads[0][2].span)
