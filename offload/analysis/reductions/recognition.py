"""Which of a loop's carried variables can be split over its iterations and joined again."""

from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from functools import partial

from offload.analysis.integers import inequalities as iq
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.reductions import folds, selections
from offload.analysis.reductions.dataflow import Dataflow, Use
from offload.analysis.reductions.selections import Rule, Sentinel
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.records import record

LAST_VALUE = "last value"
_NAMES = {"add": "sum", "mul": "product", "min": "minimum", "max": "maximum"}
# Python ints up to this size need billions of iterations to overflow a part of a sum but not the whole.
_MODEST = 2**32


@record
class Found:
    """A reduction over `vars`, named by `kind` for the user.

    Without a `reduction`, ties go by order, and the loop must record more than it does: see `passes.positions`.
    Then the first of `vars` competes by `rule`, or, without a rule, the last value assigned wins.
    """

    vars: tuple[Var, ...]
    kind: str
    reduction: ir.Reduction | None = None
    rule: Rule | None = None
    sentinel: Sentinel | None = None


@record
class Obstacle:
    """Why a loop must keep its order."""

    reason: str
    advice: str
    span: Span


def reductions(
    loop: ir.For, unchanged: Callable[[ir.Array], bool], regrouped: Set[Var] = frozenset()
) -> list[Found] | Obstacle:
    """Reductions that cover all that the loop carries, or the first obstacle. `regrouped` ones may round anyhow."""
    if not loop.carried:
        return []
    flow = Dataflow(loop, unchanged)
    found = []
    for group in _groups(flow):
        result = _recognise(flow, group, loop.reorder or regrouped >= set(group))
        if isinstance(result, Obstacle):
            return result
        found.append(result)
    return found


def continuations(loop: ir.For) -> frozenset[Var]:
    """The variables in which inner loops go on with those reductions of an independent loop that are regrouped."""
    rounding = {var for reduction in loop.reductions if reduction.rounds for var in reduction.vars}
    if not rounding or not effects(loop.body).loops:
        return frozenset()
    flow = Dataflow(loop, lambda array: False)
    return frozenset(var for var in flow.cycles if flow.depends(var, rounding))


def _groups(flow: Dataflow) -> list[tuple[Var, ...]]:
    """The carried variables, with those that depend on each other together."""
    groups: list[frozenset[Var]] = []
    for var, value in flow.next.items():
        group = flow.sources(var, value)
        joined = group.union(*(other for other in groups if other & group))
        groups = [other for other in groups if not other & group] + [joined]
    return [tuple(var for var in flow.loop.carried if var in group) for group in groups]


def _recognise(flow: Dataflow, group: tuple[Var, ...], may_round: bool) -> Found | Obstacle:
    names, watched = " and ".join(dict.fromkeys(f"`{var.name}`" for var in group)), set(group)
    if any(var.type is Type.BUFFER for var in group):
        advice = "to add to an array in parallel, update it in place"
        return Obstacle(f"each iteration hands the next another array as {names}", advice, flow.loop.span)
    if any(value.type is Type.BUFFER and flow.depends(value, watched) for use in flow.uses for value in use.operands):
        return Obstacle("which array an iteration uses depends on the one before", "", flow.loop.span)
    found = next(_candidates(flow, group), None)
    for use in flow.uses:
        if any(flow.depends(operand, watched) for operand in use.operands):
            if _overflow_test(use):
                if found and not (found := _with_overflow(flow, found, use)):
                    advice = "NumPy integers, which wrap, can be combined in any order"
                    return Obstacle(f"a part of {names} might overflow where the whole does not", advice, use.stmt.span)
            else:
                advice = "set it at the top of the body, work it out from the index, or read it only after the loop"
                return Obstacle(f"the running value of {names} is read here", advice, use.stmt.span)
        if not is_harmless(use.stmt) and any(flow.depends(condition, watched) for condition in use.control):
            advice = "move it out of the branch, or to after the loop"
            return Obstacle(f"whether this runs depends on the running value of {names}", advice, use.stmt.span)
    if found is None:
        advice = "only + - * & | ^ min max and or, and taking a better value, can be split among iterations"
        return Obstacle(f"each iteration needs {names} from the one before", advice, flow.loop.span)
    if found.reduction and found.reduction.rounds and not may_round:
        advice = "use parallel_loop, or fastmath=True, to allow that"
        return Obstacle(f"regrouping the {found.kind} {names} would change its rounding", advice, flow.loop.span)
    return found


def is_harmless(stmt: ir.Stmt) -> bool:
    """Whether a `Use` may run where Python would have skipped it."""
    return isinstance(stmt, ir.Load | ir.For | ir.Verbatim)


def _candidates(flow: Dataflow, group: tuple[Var, ...]) -> Iterator[Found]:
    """The readings of a group as a reduction, cheapest first."""
    if len(group) == 1:
        yield from _single(flow, *group)
    for parts in ((group[0], group[1]), (group[1], group[0])) if len(group) == 2 else ():
        if folds.is_complex_product(flow, parts):
            seeds, others = (Const(1.0, parts[0].type), Const(0.0, parts[0].type)), (parts[0].fresh(), parts[1].fresh())
            merged = folds.complex_product(parts, others)
            yield Found(parts, "product", ir.Reduction(parts, seeds, others, merged, rounds=True))
    for key in (var for var in group if var.type is not Type.BOOL and var in flow.sources(flow.next[var])):
        members = (key, *(var for var in group if var is not key))
        if found := selections.selection(flow, members, tuple(flow.next[var] for var in members)):
            rule = found.rule
            if len(group) == 1 and not key.type.is_float:
                yield _from_initial(flow, key, _NAMES[rule.op], partial(ops.apply, rule.op))
            elif len(group) == 1 and found.has_no_ties:
                yield _from_initial(flow, key, _NAMES[rule.op], rule.better)
            else:
                yield Found(members, _NAMES[rule.op], rule=rule, sentinel=found.sentinel)


def _single(flow: Dataflow, var: Var) -> Iterator[Found]:
    value = flow.next[var]
    if op := folds.latch(flow, var, value):
        # From the initial value, so that a part looks at nothing that Python could not have.
        yield _from_initial(flow, var, f"`{op}`", partial(ops.apply, op))
    if (op := folds.fold(flow, var, value)) and (reduction := _folded(flow.loop, var, op)):
        yield Found((var,), _NAMES.get(op, f"`{op}`"), reduction)
    if (step := folds.modular(flow, var)) and (reduction := _modulo(flow.loop, var, *step)):
        yield Found((var,), f"modular {_NAMES[step[0]]}", reduction)
    values = selections.overwrites(flow, var)
    if values is not None:
        if not var.type.is_float and len(set(values)) < 2 and all(isinstance(v, Const) for v in values):
            initial = flow.loop.initial[flow.loop.carried.index(var)]
            yield _from_initial(flow, var, "flag", lambda a, b: ops.select(ops.ne(b, initial), b, a))
        yield Found((var,), LAST_VALUE)


def _from_initial(flow: Dataflow, var: Var, kind: str, merge: Callable[[Expr, Expr], Expr]) -> Found:
    """A reduction for which counting the initial value many times does no harm."""
    other, initial = var.fresh(), flow.loop.initial[flow.loop.carried.index(var)]
    return Found((var,), kind, ir.Reduction((var,), (initial,), (other,), (merge(var, other),)))


def _ties_are_free(loop: ir.For) -> bool:
    """NumPy's own reductions do not say which of two zeros, or of two NaNs, they give."""
    return loop.order is ir.Order.TRUSTED


def _folded(loop: ir.For, var: Var, op: str) -> ir.Reduction | None:
    seed = ops.identity(op, var.type)
    if op in ("min", "max"):
        if var.type.is_float and not _ties_are_free(loop):
            return None
        seed = seed if var.type.is_float else Const(var.high if op == "min" else var.low, var.type)
    if not var.low <= seed.low <= var.high:
        return None
    other = var.fresh()
    rounds = var.type.is_float and op in ("add", "mul")
    return ir.Reduction((var,), (seed,), (other,), (ops.apply(op, var, other),), rounds=rounds)


def _modulo(loop: ir.For, var: Var, op: str, modulus: Expr) -> ir.Reduction | None:
    """The initial value must be a remainder already, as it is merged even if no step runs."""
    seed, other, initial = ops.identity(op, var.type), var.fresh(), loop.initial[loop.carried.index(var)]
    is_remainder = 0 <= initial.low <= initial.high < modulus.low or initial is seed is ops.ZERO
    if not is_remainder or not modulus.free.isdisjoint(variables_of(loop)) or not var.low <= seed.low <= var.high:
        return None
    if op == "mul":
        fits = max(-var.low, var.high) ** 2 <= var.type.high
        return ir.Reduction((var,), (seed,), (other,), (ops.mod(ops.mul(var, other), modulus),)) if fits else None
    # Two remainders have the sign of the modulus, so this cannot overflow.
    return ir.Reduction((var,), (seed,), (other,), (ops.mod(ops.add(ops.sub(var, modulus), other), modulus),))


def _overflow_test(use: Use) -> Op | None:
    test = iq.plain(use.operands[0]) if isinstance(use.stmt, ir.Check) else None
    return test if isinstance(test, Op) and test.op in ops.FITS else None


def _with_overflow(flow: Dataflow, found: Found, use: Use) -> Found | None:
    """The reduction with an overflow check on its merge too, if the use is such a check on one of its steps."""
    test, var = _overflow_test(use), found.vars[0]
    if test is None or found.reduction is None or var.type is not Type.I64:
        return None
    assert isinstance(use.stmt, ir.Check)
    if found.kind == "modular sum" and test.op != "mul_fits" and flow.loop.order is not ir.Order.SEQUENTIAL:
        return found
    op = "mul" if test.op == "mul_fits" else "add"
    operands = [arg for arg in test.args if not flow.depends(arg, {var})]
    if found.kind != _NAMES[op] or len(operands) != 1 or (test.op == "sub_fits" and operands[0] is test.args[0]):
        return None
    # A part may overflow where the whole does not: a product's after a zero, a sum's if its terms cancel.
    low, high, reduction = operands[0].low, operands[0].high, found.reduction
    if op == "mul":
        if low <= 0 <= high and (low < -1 or high > 1):
            return None
        initial = flow.loop.initial[flow.loop.carried.index(var)]
        reduction = replace(reduction, seeds=(ops.select(ops.eq(initial, 0), 0, 1),))
    elif flow.loop.order is ir.Order.SEQUENTIAL and low < 0 < high and high - low > _MODEST:
        return None
    fits = ops.apply(f"{op}_fits", var, *reduction.others)
    return replace(found, reduction=replace(reduction, fits=fits, overflow=use.stmt.fault))
