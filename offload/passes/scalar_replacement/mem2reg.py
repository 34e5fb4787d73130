"""Keeps array elements in variables: small local arrays for their whole life, and others for the length of a loop."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from offload.analysis import joins
from offload.analysis.memory.effects import effects
from offload.analysis.memory.elements import Element
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import map_program, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type

_MOST_ELEMENTS = 64

Values = dict[Element, Expr]


def scalarise_arrays(program: ir.Program, report: Report) -> ir.Program:
    """Replace each local array that is only ever indexed by constants with a variable for each element."""
    elements = _small_arrays(joins.all_statements(program))
    for array in elements:
        if array.size is not ops.ONE:
            report.note(elements[array][0], "mapping", f"the array `{array.name}` is kept in registers")
    if not elements:
        return program
    promoter = Promoter({array: found for array, (_, found) in elements.items()})
    return map_program(program, lambda body: promoter.promote(body, {}))


def _small_arrays(statements: list[ir.Stmt]) -> dict[ir.Array, tuple[Span, list[Element]]]:
    allocs = {s.array.buffer: s for s in statements if isinstance(s, ir.Alloc) and s.array.size.high <= _MOST_ELEMENTS}
    allocs = {buffer: alloc for buffer, alloc in allocs.items() if not alloc.array.packed}
    indices: dict[Expr, dict[tuple[Expr, ...], None]] = {buffer: {} for buffer in allocs}
    parallel_writes: list[tuple[ir.For, Expr]] = []
    for stmt in statements if allocs else ():
        if isinstance(stmt, ir.Access) and stmt.array.buffer in indices:
            if stmt.array == allocs[stmt.array.buffer].array and all(isinstance(i, Const) for i in stmt.index):
                indices[stmt.array.buffer][stmt.index] = None
                continue
        elif isinstance(stmt, ir.For) and stmt.order is not ir.Order.SEQUENTIAL:
            parallel_writes += ((stmt, array.buffer) for array in effects(stmt).writes if array.buffer in allocs)
        if not isinstance(stmt, ir.Alloc):
            for var in (var for expr in walk.uses(stmt) for var in expr.free):
                indices.pop(var, None)
    for loop, buffer in parallel_writes:
        if buffer in indices and allocs[buffer] not in walk.statements(loop.body):
            del indices[buffer]
    return {
        allocs[buffer].array: (allocs[buffer].span, [(allocs[buffer].array, index) for index in found])
        for buffer, found in indices.items()
    }


class Promoter:
    """Turns the accesses of some elements into values, which then pass through results and carried variables."""

    def __init__(self, local: Mapping[ir.Array, list[Element]]) -> None:
        # The elements that begin to be tracked at an `Alloc`.
        self._local = local
        # For each enclosing block, the results that were added to it.
        self._added: dict[ir.Label, dict[Element, Var]] = {}

    def promote(self, body: ir.Body, values: Values) -> ir.Body:
        """`values` holds each tracked element's value, before and after."""
        result: list[ir.Stmt] = []
        for stmt in body:
            if isinstance(stmt, ir.Access) and (stmt.array, stmt.index) in values:
                result.append(_as_let(stmt, values))
            elif isinstance(stmt, ir.Alloc) and stmt.array in self._local:
                values.update(dict.fromkeys(self._local[stmt.array], Const(0, stmt.array.type)))
            elif isinstance(stmt, ir.Exit) and stmt.label in self._added:
                result = [*_assigning(tuple(result), self._added[stmt.label], values), stmt]
            else:
                result.append(self._compound(stmt, values) if stmt.BODIES else stmt)
        return tuple(result)

    def _compound(self, stmt: ir.Stmt, values: Values) -> ir.Stmt:
        joined = {element: Var(element[0].name, element[0].type) for element in _stored(stmt, values)}
        if isinstance(stmt, ir.Block):
            self._added[stmt.label] = joined
        if isinstance(stmt, ir.For | ir.Loop) and joined:
            initial = (*stmt.initial, *(values[element] for element in joined))
            stmt = replace(stmt, carried=(*stmt.carried, *joined.values()), initial=initial)
            values.update(joined)
        elif joined:
            assert isinstance(stmt, ir.If | ir.Block | ir.Task)
            stmt = replace(stmt, results=(*stmt.results, *joined.values()))

        def promote_body(body: ir.Body) -> ir.Body:
            inner = dict(values)
            body = self.promote(body, inner)
            return _assigning(body, joined, inner) if walk.falls_through(body) else body

        stmt = walk.map_bodies(stmt, promote_body)
        values.update(joined)
        return stmt


def promote_loop(
    loop: ir.For | ir.Loop, values: Values, watched: Iterable[Element]
) -> tuple[ir.Body, dict[Element, Expr]]:
    """The loop with its elements as values, and whether it stored each that is `watched`.

    Comparing with the first value would not do: that may be uninitialised, which C and LLVM may take for anything.
    """
    flags = {
        (array, index): (replace(array, name="stored", type=Type.BOOL, buffer=Var("stored", Type.BUFFER)), index)
        for array, index in watched
    }

    def flagged(stmt: ir.Stmt) -> ir.Body:
        flag = flags.get((stmt.array, stmt.index)) if isinstance(stmt, ir.Store) else None
        return (stmt, ir.Store(*flag, ops.TRUE, span=stmt.span)) if flag else (stmt,)

    values.update(dict.fromkeys(flags.values(), ops.FALSE))
    promoted = Promoter({}).promote(walk.rewrite((loop,), flagged) if flags else (loop,), values)
    return promoted, {element: values.pop(flag) for element, flag in flags.items()}


def _stored(stmt: ir.Stmt, values: Values) -> Iterator[Element]:
    if values and not {array for array, _ in values}.isdisjoint(effects(stmt).writes):
        stores = (s for s in walk.statements([stmt]) if isinstance(s, ir.Store | ir.Update))
        yield from dict.fromkeys(element for s in stores if (element := (s.array, s.index)) in values)


def _as_let(access: ir.Access, values: Values) -> ir.Let:
    element = access.array, access.index
    if isinstance(access, ir.Load):
        return ir.Let(access.var, values[element], span=access.span)
    value = access.value if isinstance(access, ir.Store) else ops.apply(access.op, values[element], access.value)
    values[element] = var = Var(access.array.name, value.type, value.low, value.high)
    return ir.Let(var, value, span=access.span)


def _assigning(body: ir.Body, joined: Mapping[Element, Var], values: Values) -> ir.Body:
    """The body, with these variables set as well at its end."""
    if not joined:
        return body
    rest, assigned = without_assignment(body)
    variables = body[-1].vars if body and isinstance(body[-1], ir.Assign) else ()
    return (*rest, ir.Assign((*variables, *joined.values()), (*assigned, *(values[element] for element in joined))))
