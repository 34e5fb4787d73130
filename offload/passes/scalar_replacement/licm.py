"""Loop-invariant code motion (LICM) for array elements.

    for k in range(n):              t = out[i]
        out[i] += a[k]      ->      for k in range(n): t += a[k]
                                    out[i] = t

Legal when nothing else in the loop may touch `out[i]`. Runs after `parallelise`, which must see the original stores.
"""

from dataclasses import replace

from offload.analysis.dependence.overlap import may_overlap
from offload.analysis.integers import flow
from offload.analysis.integers.bounds import computable, exists
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.analysis.memory.elements import Element, always_accessed, whole_arrays
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import in_branches, lets, updated
from offload.ir.expr import Expr, Op, Var
from offload.ir.report import Report
from offload.passes.checks.early import raise_early
from offload.passes.scalar_replacement.promotion import Groups, hold, invariant_elements

# Beyond this, values that a loop holds no longer fit in registers.
_MOST_ELEMENTS = 64


def licm(program: ir.Program, report: Report) -> ir.Program:
    """Out of sequential loops only: a load in front of a device's parallel loop would be the host's to make."""
    return flow.rewrite_loops(program, _Hoister(program, report, (ir.Order.SEQUENTIAL,)).hoist)


def licm_in_parallel_loops(program: ir.Program, report: Report) -> ir.Program:
    """Out of independent loops too, for a target that runs everything in one memory."""
    return flow.rewrite_loops(program, _Hoister(program, report, (ir.Order.SEQUENTIAL, ir.Order.INDEPENDENT)).hoist)


class _Hoister:
    def __init__(self, program: ir.Program, report: Report, orders: tuple[ir.Order, ...]) -> None:
        self._report, self._orders = report, orders
        self._aliasing = Aliasing(program)
        self._whole = whole_arrays(program)

    def hoist(self, loop: ir.For | ir.Loop, facts: Facts) -> ir.Body:
        return self._unswitched(loop, facts) if isinstance(loop, ir.For) else self._while(loop, facts)

    def _unswitched(self, loop: ir.For, facts: Facts) -> ir.Body:
        """A test that an inner loop runs moves out too, if it is all that this loop holds."""
        match loop.body:
            case [ir.If(test, then, ()) as branch] if loop.index not in test.free and effects(then).loops:
                if facts.proves(computable(test)):
                    return (updated(branch, then=self._for(replace(loop, body=then), facts.assume(test))),)
        return self._for(loop, facts)

    def _while(self, loop: ir.Loop, facts: Facts) -> ir.Body:
        """Nothing says beforehand whether it gets as far as a load, so that is made if its element exists."""
        loaded = {e: group for e, group in self._alone(loop).items() if not effects(group).writes}
        chosen = {e: group for e, group in loaded.items() if group[0] in loop.body and e[0] in self._whole}
        before, held, _ = hold(loop, chosen, lambda e: ops.TRUE if self._in_bounds(e, facts) else exists(e))
        return *before, held

    def _for(self, loop: ir.For, facts: Facts) -> ir.Body:
        alone = self._alone(loop) if loop.order in self._orders else {}
        certain = always_accessed(loop) if alone else {}
        chosen = {e: group for e, group in alone.items() if self._can_hold(loop, group, certain, facts)}
        if not chosen:
            return (loop,)
        stored = [group[-1] for group in chosen.values() if effects(group).writes]
        for last in stored:
            text = f"this element of `{last.array.name}` stays in a register through the loop"
            self._report.note(last.span, "mapping", text)
        runs = ops.lt(loop.start, loop.stop)
        runs = ops.TRUE if facts.proves(runs) else runs

        def guard(element: Element) -> Expr:
            if (stored and element in certain) or self._in_bounds(element, facts):
                return ops.TRUE
            return runs if element in certain else exists(element)

        before, held, after = hold(loop, chosen, guard, [element for element in certain if certain[element]])
        body = *before, *self._checked_early(held, walk.defined_in(before), facts), *after
        if not stored or runs is ops.TRUE:
            return body
        return (in_branches(loop, runs, body, lets(loop.carried, loop.initial)),)

    def _can_hold(self, loop: ir.For, group: list[ir.Access], certain: dict[Element, bool], facts: Facts) -> bool:
        element = array, _ = group[0].array, group[0].index
        if not effects(group).writes:
            return element in certain or self._in_bounds(element, facts)
        if (
            loop.order is not ir.Order.SEQUENTIAL
            or effects(loop).leaves
            or any(isinstance(s, ir.Update) for s in group)
        ):
            return False
        if not certain.get(element) and not (_accumulates(group) and (element in certain or array in self._whole)):
            return False
        loops = (s for s in walk.statements(loop.body) if isinstance(s, ir.For))
        return all(inner.order is ir.Order.SEQUENTIAL or array not in effects(inner).writes for inner in loops)

    def _checked_early(self, loop: ir.For, loaded: set[Var], facts: Facts) -> ir.Body:
        """The checks on what was loaded follow it out, as with `p[rows[n], k]`. That may free more loads."""
        copies = {stmt.var: stmt.value for stmt in loop.body if isinstance(stmt, ir.Let) and stmt.value in loaded}
        body = (stmt for stmt in loop.body if not (isinstance(stmt, ir.Let) and stmt.var in copies))
        *checks, rest = raise_early(facts, replace(loop, body=walk.substitute_body(body, copies)))
        assert isinstance(rest, ir.For)
        return (*checks, *self._for(rest, facts)) if checks else (loop,)

    def _in_bounds(self, element: Element, facts: Facts) -> bool:
        return element[0] in self._whole and facts.proves(exists(element))

    def _is_closed(self, stmt: ir.Stmt) -> bool:
        """Whether no access may move past it: its own are hidden, or it may run on a device."""
        is_call = isinstance(stmt, ir.Host | ir.Call) or (isinstance(stmt, ir.Foreign) and not stmt.is_pure)
        return is_call or (isinstance(stmt, ir.For) and stmt.order not in self._orders)

    def _alone(self, loop: ir.For | ir.Loop) -> Groups:
        """The elements that are the same in every iteration, and that no access under another name conflicts with."""
        statements = list(walk.statements(loop.body))
        if any(map(self._is_closed, statements)):
            return {}
        touched = {(s.array, s.index) for s in statements if isinstance(s, ir.Access)}
        written = {(s.array, s.index) for s in statements if isinstance(s, ir.Store | ir.Update)}

        def is_alone(element: Element) -> bool:
            others = touched if element in written else written
            return not any(may_overlap(self._aliasing, element, other) and element != other for other in others)

        groups = invariant_elements(loop, statements).items()
        return dict([(element, group) for element, group in groups if is_alone(element)][:_MOST_ELEMENTS])


def _accumulates(accesses: list[ir.Access]) -> bool:
    """Whether each store builds on what was there, which then cannot be uninitialised."""
    read = {access.var for access in accesses if isinstance(access, ir.Load)}
    values = [access.value for access in accesses if isinstance(access, ir.Store)]
    choices = (expr for expr in walk.subexpressions(*values) if isinstance(expr, Op) and expr.op == "select")
    return all(value.free & read for value in values) and not any(choice.free & read for choice in choices)
