"""If-conversion: jumps become branches, and branches become `select`s.

    if p: y = a * 2
    else: y = b          ->      y = select(p, a * 2, b)

Legal when neither side has an effect, or a load. It is done where computing both sides costs little.
"""

from offload.analysis.cost.code import in_additions
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import lets, size, with_assignment, without_assignment
from offload.ir.expr import Expr, Op

# A long run of early returns stays flat: compilers downstream limit nesting.
_DEEPEST = 10
_LONGEST_COPIED_TAIL = 4
# In additions: what a branch may compute in vain. A maths function counts for less than it costs, so that one fits.
_SPECULATION_BUDGET, _DEAREST = 48, 25
# Float divisions queue for one unit, which the rest of a loop may need too.
_DIVISION_PENALTY = 12

_Ending = tuple[ir.Body, tuple[Expr, ...]]


def without_exits(block: ir.Block) -> ir.Body | None:
    """The block as nested `If`s, if each `Exit` from it can be the end of a branch."""
    ending = _restructure(block, block.body, 0)
    return ending and (*ending[0], *lets(block.results, ending[1]))


def _restructure(block: ir.Block, body: ir.Body, depth: int) -> _Ending | None:
    """Statements that run to the end of the block without a jump there, and the results that they give."""
    position = next((p for p, stmt in enumerate(body) if block.label in effects(stmt).exits), None)
    if position is None:
        return without_assignment(body)
    before, stmt, rest = body[:position], body[position], body[position + 1 :]
    if isinstance(stmt, ir.Exit):
        return without_assignment(before)
    if not isinstance(stmt, ir.If) or depth == _DEEPEST:
        return None
    both_go_on = walk.falls_through(stmt.then) and walk.falls_through(stmt.orelse)
    if both_go_on and (size(rest) > _LONGEST_COPIED_TAIL or any(s.BODIES for s in rest)):
        return None
    results = tuple(var.fresh() for var in block.results)
    branches = []
    for branch in (stmt.then, stmt.orelse):
        if walk.falls_through(branch):
            branch, values = without_assignment(branch)
            tail = (*lets(stmt.results, values), *rest)
            branch += walk.clone(tail)[0] if both_go_on else tail
        ending = _restructure(block, branch, depth + 1)
        if ending is None:
            return None
        branches.append(with_assignment(ending[0], results, ending[1]))
    joined = ir.If(stmt.condition, branches[0], branches[1], results, span=stmt.span)
    return (*before, joined), results if walk.falls_through((joined,)) else ()


def as_selects(branch: ir.If) -> list[ir.Let] | None:
    """The `If` as `Let`s, if its sides only compute a little."""
    (then, then_values), (orelse, else_values) = without_assignment(branch.then), without_assignment(branch.orelse)
    computed = [stmt for stmt in (*then, *orelse) if isinstance(stmt, ir.Let)]
    if len(computed) < len(then) + len(orelse):
        return None
    values = *(let.value for let in computed), *then_values, *else_values
    anyway = set(walk.subexpressions(branch.condition))
    work = [e for e in walk.subexpressions(*values) if isinstance(e, Op) and e not in anyway]
    if sum(min(in_additions([e]), _DEAREST) + _DIVISION_PENALTY * (e.op == "div") for e in work) > _SPECULATION_BUDGET:
        return None
    chosen = (ops.select(branch.condition, a, b) for a, b in zip(then_values, else_values))
    return [*computed, *map(ir.Let, branch.results, chosen)]


def as_check(condition: Expr, body: ir.Body) -> ir.Body | None:
    """`if condition: body` as a `Check`, if the body only raises."""
    match body:
        case [*before, ir.Check(ops.FALSE, fault, values) as check] if all(isinstance(s, ir.Let) for s in before):
            return (*before, ir.Check(ops.not_(condition), fault, values, span=check.span))
    return None
