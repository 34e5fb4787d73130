"""The cost of operations, from their table, and of straight-line code. Times are in a processor's cycles."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const, Expr, Op, Poly
from offload.ir.operations import FREE, INTEGER_DIVISION, LOGIC, OPERATIONS, Cost

ACCESS, BRANCH, CALL = 0.75, 0.5, 20.0
# A division by a constant is a multiplication and some shifts.
_CONSTANT_DIVISION = Cost(3, 10.5, 3)
_CONVERSION = Cost(2, 5, 4)
# For an outlined helper: the iterations that its loops are taken to have, and a cost that is as good as any greater.
_APPLIED_TRIPS, _MOST_APPLIED = 16, 1e7
_applied: WeakKeyDictionary[ir.Function, float] = WeakKeyDictionary()


def cost_of(expr: Expr) -> Cost:
    """Its last operation alone."""
    if isinstance(expr, Poly):
        return OPERATIONS["mul"].cost if any(len(monomial) > 1 for monomial, _ in expr.terms) else LOGIC
    if not isinstance(expr, Op):
        return FREE
    operation, last = expr.operation, expr.args[-1]
    if expr.op == "cast" and expr.type.is_float != last.type.is_float:
        return _CONVERSION
    if operation.cost is INTEGER_DIVISION and isinstance(last, Const):
        return LOGIC if last.low.bit_count() == 1 else _CONSTANT_DIVISION
    return operation.float_cost if expr.type.is_float or last.type.is_float else operation.cost


def is_costly(expr: Op) -> bool:
    """Whether it takes at least a division's time, which on a GPU means a routine and not an instruction."""
    return max(expr.operation.cost, expr.operation.float_cost) >= OPERATIONS["div"].float_cost


def throughput(exprs: Iterable[Expr]) -> float:
    return sum(cost_of(expr).throughput for expr in exprs)


def in_additions(exprs: Iterable[Expr]) -> float:
    """For passes that run before a target is chosen. They take addresses to be free, and conversions to be cheap."""
    costs = (cost_of(expr) for expr in exprs if isinstance(expr, Op))
    return sum(1 if cost is _CONVERSION else cost.throughput / LOGIC.throughput for cost in costs)


def own_statements(
    body: Sequence[ir.Stmt], bodies: Callable[[ir.Stmt], list[ir.Body]] = walk.bodies
) -> Iterator[ir.Stmt]:
    """The statements at any depth, but not those inside loops."""
    for stmt in body:
        yield stmt
        if stmt.BODIES and not isinstance(stmt, ir.For | ir.Loop):
            yield from own_statements(sum(bodies(stmt), ()), bodies)


def computed(stmt: ir.Stmt) -> Sequence[Expr]:
    """What a statement spends time on. Addresses are left out, as they move by an addition or not at all."""
    match stmt:
        case ir.Load():
            return [part for subscript in stmt.index for part in _parts(subscript)]
        case ir.Store() | ir.Update():
            return [stmt.value, *(part for subscript in stmt.index for part in _parts(subscript))]
        case ir.Check():
            return [stmt.ok]
    return walk.uses(stmt)


def _parts(subscript: Expr) -> Sequence[Expr]:
    return (subscript,) if isinstance(subscript, Op) and is_costly(subscript) else subscript.args


def statement_cost(stmt: ir.Stmt) -> float:
    match stmt:
        case ir.Load() | ir.Store():
            return ACCESS
        case ir.Update():
            return 3 * ACCESS
        case ir.Check() | ir.If() | ir.For() | ir.Loop():
            return BRANCH
        case ir.Host() | ir.Call() | ir.Foreign() | ir.Alloc():
            return CALL
        case ir.Apply():
            return _applied_cost(stmt.function)
    return 0.0


def _applied_cost(function: ir.Function) -> float:
    if function not in _applied:
        loops = (stmt for stmt in walk.statements(function.body) if isinstance(stmt, ir.For | ir.Loop))
        repeated = _APPLIED_TRIPS * sum(own_cost(loop.body) for loop in loops)
        _applied[function] = min(CALL + own_cost(function.body) + repeated, _MOST_APPLIED)
    return _applied[function]


def own_cost(body: Sequence[ir.Stmt]) -> int:
    """One pass through all of the statements, without the iterations of their loops."""
    own = list(own_statements(body))
    exprs = walk.subexpressions(*(expr for stmt in own for expr in computed(stmt)))
    return 1 + int(sum(map(statement_cost, own)) + throughput(exprs))
