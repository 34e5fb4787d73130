"""How long scalar code takes, roughly."""

from collections.abc import Iterator, Sequence

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Poly
from offload.ir.types import Type
from offload.targets.cpu import tuning

_NARROW = ops.COMPARISONS | {
    "add",
    "sub",
    "mul",
    "floordiv",
    "mod",
    "min",
    "max",
    "abs",
    "and",
    "or",
    "xor",
    "shl",
    "shr",
    "select",
}


def is_maths_call(op: str) -> bool:
    return op in ops.MATH or op in ("fmod", "nextafter")


def wraps_an_index(expr: Op) -> bool:
    """Whether it is the remainder of a plain sum by a variable, as in `(i + shift) % n`."""
    if expr.op != "mod" or not expr.type.is_signed or isinstance(expr.args[1], Const):
        return False
    value = expr.args[0]
    if isinstance(value, Poly):
        return all(len(monomial) < 2 and (abs(c) <= 2 or not monomial) for monomial, c in value.terms)
    return isinstance(value, Op) and value.op in ("add", "sub")


def operation_cost(expr: Expr) -> float:
    if not isinstance(expr, Op):
        return tuning.OPERATION if expr.args else 0.0
    if expr.op == "cast" and expr.type.is_float != expr.args[0].type.is_float:
        return tuning.CONVERSION
    if expr.op in ("floordiv", "mod") and isinstance(expr.args[1], Const):
        return tuning.OPERATION if expr.args[1].low.bit_count() == 1 else tuning.CONSTANT_DIVISION
    return tuning.MATHS_CALL if is_maths_call(expr.op) else tuning.OPERATIONS.get(expr.op, tuning.OPERATION)


def own_statements(body: Sequence[ir.Stmt]) -> Iterator[ir.Stmt]:
    """The statements at any depth, but not those inside loops."""
    for stmt in body:
        yield stmt
        if not isinstance(stmt, ir.For | ir.Loop):
            for inner in walk.bodies(stmt):
                yield from own_statements(inner)


def computed(stmt: ir.Stmt) -> Sequence[Expr]:
    """What a statement spends time on. Addresses are left out, as they move by an addition or not at all."""
    match stmt:
        case ir.Load():
            return [atom for subscript in stmt.index for atom in subscript.args]
        case ir.Store() | ir.Update():
            return [stmt.value, *(atom for subscript in stmt.index for atom in subscript.args)]
        case ir.Check():
            return [stmt.ok]
    return walk.uses(stmt)


def statement_cost(stmt: ir.Stmt) -> float:
    match stmt:
        case ir.Load() | ir.Store():
            return tuning.ACCESS
        case ir.Update():
            return 3 * tuning.ACCESS
        case ir.Check() | ir.If() | ir.For() | ir.Loop():
            return tuning.BRANCH
        case ir.Host() | ir.Call() | ir.Alloc():
            return tuning.CALL
    return 0.0


def own_cost(body: Sequence[ir.Stmt]) -> int:
    """One pass through all of the statements, without the iterations of their loops."""
    own = list(own_statements(body))
    exprs = walk.subexpressions(*(expr for stmt in own for expr in computed(stmt)))
    return 1 + int(sum(map(statement_cost, own)) + sum(map(operation_cost, exprs)))


def lane_type(expr: Expr) -> Type:
    """Lanes hold an int64 in 32 bits where it fits: twice as many at once, and with instructions that 64 bits lack."""
    return Type.I32 if expr.type is Type.I64 and Type.I32.low <= expr.low and expr.high <= Type.I32.high else expr.type


def is_narrow(expr: Expr) -> bool:
    """Whether an operation on int64 operands gives the same on their low halves."""
    if not isinstance(expr, Op):
        return lane_type(expr) is not expr.type
    operands = expr.args[1:] if expr.op == "select" else expr.args
    if expr.op not in _NARROW or (expr.op in ("shl", "shr") and not 0 <= operands[1].low <= operands[1].high < 32):
        return False
    return lane_type(expr).size <= 4 and all(lane_type(operand) is not operand.type for operand in operands)
