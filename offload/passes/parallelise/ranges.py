"""Range guards: regrouping a float sum or product may change its rounding, but not whether it overflows or underflows.

    for i in parallel_loop(n):          for i in parallel_loop(n): s += x[i]; reach += abs(x[i])
        s += x[i]                ->     if reach is near the largest float:
                                            s = its first value; for i in range(n): s += x[i]

`reach` bounds every partial result of every grouping, Python's included. For a product it is the product of each
factor's size or its inverse, whichever is larger. `parallelise` adds the guard, and then finds `reach` a reduction too.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.floats import FloatBounds
from offload.analysis.reductions.dataflow import Dataflow
from offload.analysis.reductions.recognition import Found, Obstacle
from offload.errors import OrderMatters
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.passes.parallelise.pairwise import sum_pairwise
from offload.passes.parallelise.replay import replay
from offload.passes.scalar_replacement.promotion import Values, promote, variable
from offload.records import record

_REACH = "_reach"


@record
class Guarded:
    """`loop` and then `after` stand for the source loop. The `exempt` variables need no further guard."""

    loop: ir.For
    after: ir.Body
    exempt: frozenset[Var]


def guard_ranges(
    accesses: Accesses, reductions: Sequence[Found], bounds: FloatBounds, nested: bool, repeated: bool
) -> Guarded | Obstacle | None:
    """None if no reduction needs a guard. The loop may be `nested` in an independent one, or `repeated` by another.

    One of NumPy's sums is worked out again in NumPy's grouping, where that is known and disturbs no nest. Elsewhere it
    raises `OrderMatters`. NumPy leaves the grouping of a dot product open, so only one that runs once is guarded.
    """
    source = accesses.loop
    is_numpys = source.order is ir.Order.TRUSTED and not source.is_users
    is_open = is_numpys and not source.grouping
    rounding = [found for found in reductions if found.reduction and found.reduction.rounds]
    rounding = [found for found in rounding if found.kind == "product" or not (is_open and (nested or repeated))]
    if source.fastmath or not rounding:
        return None
    flow = Dataflow(source, accesses.unchanged)
    chains = [chain for found in rounding if not (chain := _Chain(flow, found)).stays_in_range(bounds)]
    if not chains:
        return None
    variables = tuple(var for chain in chains for var in chain.vars)
    product = next((chain for chain in chains if chain.op == "mul"), None)
    is_numpys_sum = is_numpys and not product
    can_repeat = not is_numpys_sum or not (nested or source.grouping is ir.Grouping.OTHER)
    again = replay(accesses, variables) if can_repeat else None
    if again is None and product:
        reason = f"a part of the product `{product.vars[0].name}` might overflow or underflow where the whole does not"
        return Obstacle(reason, "work out the product in a loop that overwrites none of its inputs", source.span)
    if again is None and is_open:
        return None
    if again and is_numpys_sum and source.grouping is not ir.Grouping.IN_ORDER:
        again = tuple(new for stmt in again for new in (sum_pairwise(stmt) if isinstance(stmt, ir.For) else (stmt,)))

    reaches: Values = {chain.reach: chain.size(*chain.initial) for chain in chains}
    body = walk.rewrite(source.body, lambda stmt: (*(new for chain in chains for new in chain.updates(stmt)), stmt))
    fast = {var: var.fresh() for var in variables}
    (loop,) = walk.substitute_body(promote((replace(source, body=body),), reaches), fast)
    assert isinstance(loop, ir.For)
    safe = ops.and_(*(ops.le(reaches[chain.reach], chain.limit) for chain in chains))
    exempt = frozenset(loop.carried).difference(source.carried)
    if again is None:
        check = ir.Check(safe, _order_matters(source) if is_numpys else too_large(source), span=source.span)
        return Guarded(loop, (check, *map(ir.Let, variables, fast.values())), exempt)
    kept = (ir.Assign(variables, tuple(fast.values())),)
    return Guarded(loop, (ir.If(ops.apply("likely", safe), kept, again, variables, span=source.span),), exempt)


def is_in_a_matrix_product(loop: ir.For, indices: Sequence[Var]) -> bool:
    """Whether each of the two loops round it has an operand of its own. Tiles gain more there than regrouping does."""
    around = set(indices[-2:])
    loads = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Load))
    steering = {frozenset(walk.free_vars([load]) & around) for load in loads}
    return len(around) == 2 and all(frozenset([index]) in steering for index in around)


def is_exact_in_order(loop: ir.For) -> bool:
    """Whether plain Python runs it in order, so that it needs no guard if it stays so."""
    return loop.grouping in (ir.Grouping.OPEN, ir.Grouping.IN_ORDER)


def is_reach(found: Found) -> bool:
    return found.vars[0].name.endswith(_REACH)


def too_large(loop: ir.For) -> ir.Fault:
    text = (
        "the terms of this parallel sum are so large that their order may decide whether it overflows, and its loop "
        "overwrites what they came from; scale them down, or use range to keep the order"
    )
    return ir.Fault(OverflowError, text, loop.span)


def _order_matters(loop: ir.For) -> ir.Fault:
    text = (
        "the terms of this sum are so large that their order may decide whether it overflows; scale them down, or "
        "use fastmath=True to accept any order"
    )
    return ir.Fault(OrderMatters, text, loop.span)


class _Chain:
    """The steps by which one reduction's value goes round the loop."""

    def __init__(self, flow: Dataflow, found: Found) -> None:
        loop = flow.loop
        self._flow, self.vars, self.op = flow, found.vars, "mul" if found.kind == "product" else "add"
        self.initial = [loop.initial[loop.carried.index(var)] for var in found.vars]
        statements = list(walk.statements(loop.body))
        self._named: dict[Expr, Expr] = {s.var: s.value for s in statements if isinstance(s, ir.Let)}
        values = [self._flow.value(value) for stmt in statements for value in self._passed_on(stmt)]
        self._links = [value for value in walk.subexpressions(*values) if self._moves(value)]
        self._type = min((link.type for link in self._links), key=lambda type: type.size)
        self._neutral = Const(self.op == "mul", self._type)
        self.reach = variable(found.vars[0].name + _REACH, self._type)
        info = np.finfo(self._type.dtype)
        self.limit = float(info.max) / (4 if self.op == "add" else 8)
        self._reach = cache(self._reach_of)

    def _moves(self, value: Expr) -> bool:
        return self._flow.depends(self._flow.value(value), set(self.vars))

    def _passed_on(self, stmt: ir.Stmt) -> list[Expr]:
        values = stmt.values if isinstance(stmt, ir.Assign) else getattr(stmt, "initial", ())
        return [value for value in values if self._moves(value)]

    def stays_in_range(self, bounds: FloatBounds) -> bool:
        """Whether this is a sum of small terms, or one that only rises, so that no part exceeds the whole."""
        steps = [link for link in self._links if isinstance(link, Op) and link.op not in ("select", "cast")]
        terms = [arg for step in steps for arg in step.args if not self._moves(arg)]
        if self.op == "mul":
            return len(self.vars) == 1 and all(isinstance(term, Const) and abs(term.value) == 1 for term in terms)
        signs = (bounds.decides("lt", value, Const(0.0, value.type)) for value in (*terms, *self.initial))
        rises = all(step.op == "add" for step in steps) and all(is_negative is False for is_negative in signs)
        return rises or all(is_small(term, self._type) for term in terms)

    def updates(self, stmt: ir.Stmt) -> Iterator[ir.Stmt]:
        """What the reach gains from the values that this statement hands on."""
        for value in self._passed_on(stmt):
            if (reach := self._reach(value)) is not self._neutral:
                yield ir.Update(*self.reach, self.op, reach, span=stmt.span)

    def size(self, *parts: Expr) -> Expr:
        """What a term or factor counts for. A term that is not finite, or a factor of 0, acts alike in any order."""
        size = ops.apply("abs", parts[0]) if len(parts) == 1 else reduce(ops.add, (ops.mul(x, x) for x in parts))
        if self.op == "add":
            return ops.cast(ops.select(ops.lt(size, math.inf), size, 0.0), self._type)
        if len(parts) == 1:
            size = ops.select(ops.eq(size, 0.0), 1.0, size)
        return ops.cast(ops.select(ops.lt(size, 1.0), ops.div(1.0, size), size), self._type)

    def _operands(self, value: Expr) -> tuple[list[Expr], list[Expr]]:
        """Those that are on the chain, and the others."""
        return [x for x in value.args if self._moves(x)], [x for x in value.args if not self._moves(x)]

    def _unnamed(self, value: Expr) -> Expr:
        return self._unnamed(self._named[value]) if value in self._named else value

    def _reach_of(self, value: Expr) -> Expr:
        """Of the steps since the value was last handed on."""
        value = self._unnamed(value)
        if not isinstance(value, Op):
            return self._neutral
        if value.op == "select":
            return ops.select(value.args[0], *map(self._reach, value.args[1:]))
        earlier, terms = self._operands(value)
        if len(self.vars) == 2:
            # The real part of a complex product, `x * a - y * b`, shows the whole factor. A factor of 1 is folded away.
            if value.op != "sub":
                return self._neutral
            products = [x if isinstance(x, Op) and x.op == "mul" else None for x in map(self._unnamed, value.args)]
            pairs = [self._operands(p) if p else ([x], [Const(1.0, x.type)]) for p, x in zip(products, value.args)]
            earlier, terms = pairs[0][0], [factor for _, (factor,) in pairs]
        before = self._reach(earlier[0])
        if not terms:
            return before
        return self.size(*terms) if before is self._neutral else ops.apply(self.op, before, self.size(*terms))


def is_small(term: Expr, type: Type) -> bool:
    """Whether no loop is long enough for such terms to overflow the type."""
    match term:
        case Const(value):
            return abs(value) <= Type.U64.high
        case Op("cast", (source,)):
            return not source.type.is_float or source.type.size < type.size or is_small(source, type)
        case Op("select" | "neg", operands):
            return all(is_small(operand, type) for operand in operands[-2:])
    return False
