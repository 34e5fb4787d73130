"""Takes accesses to one fixed element out of a loop: loads move in front, and an accumulator is stored after."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from offload.analysis.dependence.overlap import may_overlap
from offload.analysis.integers import flow
from offload.analysis.integers.bounds import computable
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.memory.elements import (
    Element,
    always_accessed,
    differ,
    exists,
    loads_if,
    whole_arrays,
)
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import in_branches, lets, map_program, updated
from offload.ir.expr import Op, Var
from offload.ir.report import Report
from offload.passes.checks.early import raise_early
from offload.passes.scalar_replacement.mem2reg import Promoter, Values

# Beyond this, values that a loop holds no longer fit in registers.
_MOST_ELEMENTS = 64


def hoist_invariants(program: ir.Program, report: Report) -> ir.Program:
    """Out of sequential loops only: a load in front of a device's parallel loop would be the host's to make."""
    return _Hoister(program, report, (ir.Order.SEQUENTIAL,)).run()


def hoist_invariants_from_parallel_loops(program: ir.Program, report: Report) -> ir.Program:
    """Out of independent loops too, for a target that runs everything in one memory."""
    return _Hoister(program, report, (ir.Order.SEQUENTIAL, ir.Order.INDEPENDENT)).run()


class _Hoister:
    def __init__(self, program: ir.Program, report: Report, orders: tuple[ir.Order, ...]) -> None:
        self._program, self._report, self._orders = program, report, orders
        self._aliasing = Aliasing(program)
        self._whole = whole_arrays(program)

    def run(self) -> ir.Program:
        return map_program(self._program, lambda body: self._body(Facts.of(self._program), body))

    def _body(self, facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
        if not effects(body).loops:
            yield from body
            return
        for stmt, known in flow.along(facts, body):
            stmt = flow.map_bodies(known, stmt, self._body)
            if isinstance(stmt, ir.For):
                yield from self._unswitched(stmt, known)
            else:
                yield from self._while(stmt, known) if isinstance(stmt, ir.Loop) else (stmt,)

    def _unswitched(self, loop: ir.For, facts: Facts) -> ir.Body:
        """A test that an inner loop runs moves out too, if it is all that this loop holds."""
        match loop.body:
            case [ir.If(test, then, ()) as branch] if loop.index not in test.free and effects(then).loops:
                if facts.proves(computable(test)):
                    return (updated(branch, then=self._for(replace(loop, body=then), facts.assume(test))),)
        return self._for(loop, facts)

    def _while(self, loop: ir.Loop, facts: Facts) -> ir.Body:
        """Nothing says beforehand whether it gets as far as a load, so that is made if its element exists."""
        chosen = {
            element: accesses
            for element, accesses in self._fixed_elements(loop).items()
            if not _writes(accesses) and accesses[0] in loop.body and element[0] in self._whole
        }
        loads, promoted, _ = self._holding(loop, chosen)
        return (*self._if_they_exist(loads, facts), *promoted)

    def _if_they_exist(self, loads: Iterable[ir.Load], facts: Facts) -> Iterator[ir.Stmt]:
        for load in loads:
            element = load.array, load.index
            yield from (load,) if self._in_bounds(element, facts) else loads_if(exists(element), [load])

    def _for(self, loop: ir.For, facts: Facts) -> ir.Body:
        fixed = self._fixed_elements(loop) if loop.order in self._orders else {}
        certain = always_accessed(loop) if fixed else {}
        chosen = {
            element: accesses
            for element, accesses in fixed.items()
            if element in certain
            or self._in_bounds(element, facts)
            or (_writes(accesses) and element[0] in self._whole)
            if _can_hold(loop, element, accesses, certain)
        }
        if not chosen:
            return (loop,)
        loads, promoted, stores = self._holding(loop, chosen)
        runs = ops.lt(loop.start, loop.stop)
        promoted = self._checked_early(promoted, {load.var for load in loads}, facts)
        if stores or facts.proves(runs):
            sure = [load for load in loads if (load.array, load.index) in certain]
            before = *sure, *self._if_they_exist((load for load in loads if load not in sure), facts)
            body = *before, *promoted, *_written_back(stores, loads, certain)
            return body if facts.proves(runs) else (in_branches(loop, runs, body, lets(loop.carried, loop.initial)),)
        safe = [load for load in loads if self._in_bounds((load.array, load.index), facts)]
        return (*safe, *loads_if(runs, [load for load in loads if load not in safe]), *promoted)

    def _checked_early(self, promoted: ir.Body, loaded: set[Var], facts: Facts) -> ir.Body:
        """The checks on what was loaded follow it out, as with `p[rows[n], k]`. That may free more loads."""
        (loop,) = promoted
        assert isinstance(loop, ir.For)
        copies = {stmt.var: stmt.value for stmt in loop.body if isinstance(stmt, ir.Let) and stmt.value in loaded}
        body = (stmt for stmt in loop.body if not (isinstance(stmt, ir.Let) and stmt.var in copies))
        *checks, rest = raise_early(facts, replace(loop, body=walk.substitute_body(body, copies)))
        assert isinstance(rest, ir.For)
        return (*checks, *self._for(rest, facts)) if checks else promoted

    def _in_bounds(self, element: Element, facts: Facts) -> bool:
        return element[0] in self._whole and facts.proves(exists(element))

    def _is_closed(self, stmt: ir.Stmt) -> bool:
        """Whether no access may move past it: its own are hidden, or it may run on a device."""
        return isinstance(stmt, ir.Host | ir.Call) or (isinstance(stmt, ir.For) and stmt.order not in self._orders)

    def _fixed_elements(self, loop: ir.For | ir.Loop) -> dict[Element, list[ir.Access]]:
        """The elements that are the same in every iteration, and that no access under another name conflicts with."""
        statements = list(walk.statements(loop.body))
        if any(map(self._is_closed, statements)):
            return {}
        inner = variables_of(loop)
        groups: dict[Element, list[ir.Access]] = {}
        for stmt in statements:
            if isinstance(stmt, ir.Access):
                groups.setdefault((stmt.array, stmt.index), []).append(stmt)
        written = [element for element, accesses in groups.items() if _writes(accesses)]
        return {
            element: accesses
            for element, accesses in groups.items()
            if all(expr.free.isdisjoint(inner) for expr in walk.parts(element))
            and not any(self._conflict(element, other) for other in (groups if _writes(accesses) else written))
        }

    def _conflict(self, element: Element, other: Element) -> bool:
        return element != other and may_overlap(self._aliasing, element, other)

    def _holding(
        self, loop: ir.For | ir.Loop, chosen: dict[Element, list[ir.Access]]
    ) -> tuple[list[ir.Load], ir.Body, list[ir.Store]]:
        chosen = dict(list(chosen.items())[:_MOST_ELEMENTS])
        values: Values = {}
        loads: list[ir.Load] = []
        for (array, index), accesses in chosen.items():
            values[array, index] = var = Var(array.name, array.type)
            loads.append(ir.Load(var, array, index, span=accesses[0].span))
        written = [(element, accesses[-1].span) for element, accesses in chosen.items() if _writes(accesses)]
        promoted = Promoter({}).promote((loop,), values)
        for (array, _), span in written:
            self._report.note(span, "mapping", f"this element of `{array.name}` stays in a register through the loop")
        return loads, promoted, [ir.Store(*element, values[element], span=span) for element, span in written]


def _writes(accesses: list[ir.Access]) -> bool:
    return not all(isinstance(access, ir.Load) for access in accesses)


def _accumulates(accesses: list[ir.Access]) -> bool:
    """Whether each store builds on what was there, which then cannot be uninitialised."""
    read = {access.var for access in accesses if isinstance(access, ir.Load)}
    values = [access.value for access in accesses if isinstance(access, ir.Store)]
    choices = (expr for expr in walk.subexpressions(*values) if isinstance(expr, Op) and expr.op == "select")
    return all(value.free & read for value in values) and not any(choice.free & read for choice in choices)


def _written_back(stores: list[ir.Store], loads: list[ir.Load], certain: dict[Element, bool]) -> Iterator[ir.Stmt]:
    """Where the loop may have made no store, only a change is stored: the element may be another thread's otherwise."""
    first = {(load.array, load.index): load.var for load in loads}
    for store in stores:
        element = store.array, store.index
        yield store if certain.get(element) else ir.If(differ(first[element], store.value), (store,), span=store.span)


def _can_hold(loop: ir.For, element: Element, accesses: list[ir.Access], certain: dict[Element, bool]) -> bool:
    if not _writes(accesses):
        return True
    if loop.order is not ir.Order.SEQUENTIAL or effects(loop).leaves:
        return False
    if not certain.get(element) and not _accumulates(accesses):
        return False
    parallel = (s for s in walk.statements(loop.body) if isinstance(s, ir.For) and s.order is not ir.Order.SEQUENTIAL)
    return not any(isinstance(access, ir.Update) for access in accesses) and not any(
        element[0] in effects(inner).writes for inner in parallel
    )
