"""Lower bounds on floats: enough to see that a sum of squares has a root, or that `1 + exp(x)` is not zero."""

import math
from functools import cached_property

from offload.analysis import joins
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Expr, Op, Var


class FloatBounds:
    """A bound never exceeds the value, but the value may be NaN, and -0.0 counts as 0."""

    def __init__(self, program: ir.Program) -> None:
        self._program = program
        self._least: dict[Expr, float] = {}

    def decides(self, op: str, a: Expr, b: Expr) -> bool | None:
        """The value of a comparison of floats, if that is known."""
        if not isinstance(b, Const) or not self._settled:
            return None
        least = self._of(a)
        if op == "lt" and least >= b.value:
            return False
        return op == "ne" if least > b.value else None

    @cached_property
    def _settled(self) -> bool:
        """Bound the variables, taking each that goes round a loop to be at least 0 until that proves false."""
        statements = joins.all_statements(self._program)
        inputs = {var: values for var, values in joins.inputs(statements).items() if var.type.is_float}
        carried = {var for stmt in statements if isinstance(stmt, ir.For | ir.Loop) for var in stmt.carried}
        hopeful = [var for var in inputs if var in carried]
        # A variable is ready once its last input is.
        order = {var: None for stmt in reversed(statements) for var, _ in joins.assignments(stmt)}
        forward = [var for var in reversed(order) if var in inputs and var not in carried]
        for _ in range(4):
            self._least = dict.fromkeys(hopeful, 0.0)
            for var in forward:
                self._least[var] = min(map(self._of, inputs[var]))
            confirmed = [var for var in hopeful if min(map(self._of, inputs[var])) >= 0]
            if len(confirmed) == len(hopeful):
                return True
            hopeful = confirmed
        return False

    def _of(self, value: Expr) -> float:
        if isinstance(value, Var):
            return self._least.get(value, -math.inf)
        if value not in self._least:
            least = float(value.value) if isinstance(value, Const) else self._of_operation(value)
            self._least[value] = -math.inf if math.isnan(least) else least
        return self._least[value]

    def _of_operation(self, value: Expr) -> float:
        match value:
            case Op() if value.operation.never_negative:
                return 0.0
            case Op("mul", (a, b)) if a is b:
                return 0.0
            case Op("cast", (a,)):
                return float(Const(self._of(a) if a.type.is_float else a.low, value.type).value)
            case Op("select", (Op("lt" | "le", (a, b)), x, y)) if x is b and y is a:
                # Python's `max(a, b)`, which is `a` if `b` is NaN.
                return max(self._of(a), self._of(b)) if isinstance(b, Const) else self._of(a)
            case Op("select" | "min" | "max" as op, args):
                return (max if op == "max" else min)(self._of(args[-2]), self._of(args[-1]))
            case Op("sqrt", (a,)):
                return _folded("sqrt", value, max(self._of(a), 0.0))
            case Op("add", (a, b)):
                return _folded("add", value, self._of(a), self._of(b))
            case Op("mul", (a, b)) if min(self._of(a), self._of(b)) >= 0:
                return _folded("mul", value, self._of(a), self._of(b))
            case Op("div", (a, Const(divisor))) if divisor > 0:
                return _folded("div", value, self._of(a), divisor)
            case Op("div", (a, b)) if self._of(a) >= 0 and self._of(b) > 0:
                return 0.0
        return -math.inf


def may_be_negative_zero(value: Expr) -> bool:
    """A sum is -0.0 only if both of its terms are."""
    match value:
        case Const(number):
            return number == 0 and math.copysign(1, number) < 0
        case Op("mul", (a, b)) if a is b:
            return False
        case Op("add", terms):
            return all(map(may_be_negative_zero, terms))
        case Op("sub", (a, b)):
            return may_be_negative_zero(a) and not (isinstance(b, Const) and b.value != 0)
        case Op("cast", (a,)):
            # A small negative number may round to -0.0.
            return a.type.is_float and (a.type.size > value.type.size or may_be_negative_zero(a))
        case Op("sqrt" | "select" | "min" | "max", operands):
            return any(map(may_be_negative_zero, operands[-2:]))
    return not (isinstance(value, Op) and value.operation.never_negative)


def _folded(op: str, like: Expr, *bounds: float) -> float:
    """Rounding is monotonic, so the operation itself maps bounds to a bound."""
    result = ops.apply(op, *(Const(bound, like.type) for bound in bounds))
    assert isinstance(result, Const)
    return float(result.value)
