"""Gives a search that keeps only the best position a variable for the best value, which makes it a reduction.

    for i in range(n):                          key = abs(x[best])
        if abs(x[i]) > abs(x[best]):    ->      for i in range(n):
            best = i                                if abs(x[i]) > key: best, key = i, abs(x[i])

Legal when the loop leaves the arrays alone, and each iteration has read for its candidate all that it reads for `best`.
"""

from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import takewhile

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.integers.bounds import inside_shape
from offload.analysis.integers.facts import Facts
from offload.analysis.reductions.dataflow import Dataflow, choices
from offload.analysis.reductions.selections import comparisons
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.passes.parallelise.positions import with_twin


def with_key(accesses: Accesses, facts: Facts) -> tuple[ir.Stmt, ir.For] | None:
    """What finds the first key, and the loop that carries it."""
    loop, flow = accesses.loop, Dataflow(accesses.loop, accesses.unchanged)
    head = tuple(takewhile(lambda stmt: isinstance(stmt, ir.Let | ir.Load | ir.Check), loop.body))
    for best, following in flow.next.items():
        for test, *sides in choices(following):
            others = [side for side in sides if side is not best]
            if len(others) != 1 or flow.sources(*others):
                continue
            moved = walk.Substitution({best: others[0]})
            repeated = _repeated(accesses, flow, head, facts.within(loop), moved)
            pairs = (pair for x in comparisons(test) for pair in (x.args, x.args[::-1]) if repeated)
            for held, offered in pairs:
                is_ready = (held.free | offered.free) & accesses.inside <= {loop.index, *walk.defined_in(head)}
                if is_ready and _follows(accesses, held.free, moved) and moved(held) is offered is not held:
                    return _carrying(flow, head, repeated, best, held, offered)
    return None


def _follows(accesses: Accesses, used: Set[Var], moved: walk.Substitution) -> bool:
    """Whether these variables change only when the best position does."""
    return used & accesses.varying <= moved.mapping.keys()


def _repeated(
    accesses: Accesses, flow: Dataflow, head: ir.Body, facts: Facts, moved: walk.Substitution
) -> list[ir.Stmt]:
    """The loads and checks for the best position, if all repeat those for a candidate. `moved` learns which."""
    found, loads, late = list[ir.Stmt](), list[ir.Load](), set[Var]()
    for step in (walk.map_exprs(stmt, flow.value) for stmt in head if isinstance(stmt, ir.Load | ir.Check)):
        if flow.sources(*walk.uses(step)) or walk.free_vars([step]) & late:
            late.update(walk.defines(step))
        else:
            loads += [step] if isinstance(step, ir.Load) and accesses.unchanged(step.array) else []
            facts = facts.assume(step.ok if isinstance(step, ir.Check) else inside_shape(step.array, step.index))
    for stmt in head:
        used = walk.variables(map(flow.value, walk.uses(stmt)))
        if isinstance(stmt, ir.Let) or used.isdisjoint(moved.mapping):
            continue
        if not _follows(accesses, used, moved):
            return []
        if isinstance(stmt, ir.Load):
            index = [moved(flow.value(subscript)) for subscript in stmt.index]
            twins = (x for x in loads if x.array == stmt.array and facts.proves(ops.and_(*map(ops.eq, x.index, index))))
            if not (twin := next(twins, None)):
                return []
            moved.mapping[stmt.var] = twin.var
        elif isinstance(stmt, ir.Check) and not facts.proves(moved(flow.value(stmt.ok))):
            return []
        found.append(stmt)
    return found


def _carrying(
    flow: Dataflow, head: ir.Body, repeated: Sequence[ir.Stmt], best: Var, held: Expr, offered: Expr
) -> tuple[ir.Stmt, ir.For] | None:
    loop, key, first = flow.loop, Var("key", held.type), Var("key", held.type)
    carrying = with_twin(flow, best, key, offered, first)
    if carrying is None:
        return None
    named = {var: flow.value(var) for var in walk.defined_in(head) if flow.value(var) is not var}
    kept = (s for s in carrying.body if not set(walk.defines(s)) & named.keys() and s not in repeated)
    body = walk.substitute_body(walk.substitute_body(kept, named), {held: key})
    if not walk.free_vars(body).isdisjoint(walk.defined_in(repeated)):
        return None
    opening, change = walk.clone(head, {loop.index: loop.start, **dict(zip(loop.carried, loop.initial))})
    sides = (*opening, ir.Assign((first,), (change(held),))), (ir.Assign((first,), (Const(0, key.type),)),)
    return ir.If(ops.lt(loop.start, loop.stop), *sides, (first,), span=loop.span), replace(carrying, body=body)
