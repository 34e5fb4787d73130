"""Constant folding and algebraic simplification, by the facts that hold at a place.

    min(i, n - 1), i % n      ->      i, i      # where 0 <= i < n

Every rule keeps the bits of the result.
"""

import math

from offload.analysis.floats import FloatBounds
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Facts
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type

# Those that `Folder._integer` has a rule for, besides the polynomial ones.
_NEED_FACTS = frozenset({"min", "max", "abs", "mod", "floordiv", "and"})


class Folder:
    def __init__(self, program: ir.Program) -> None:
        self._floats = FloatBounds(program)
        self._definitions: dict[Expr, Expr] = {}
        # Results that hold everywhere, and those that hold under the latest facts.
        self._settled: dict[Expr, Expr] = {}
        self._local: dict[Expr, Expr] = {}
        self._facts = Facts()

    def define(self, var: Var, value: Expr) -> None:
        self._definitions[var] = value

    def fold(self, expr: Expr, facts: Facts) -> Expr:
        if facts is not self._facts:
            self._facts, self._local = facts, {}
        return self._fold(expr)

    def _fold(self, expr: Expr) -> Expr:
        if not expr.args and (expr.type is not Type.BOOL or isinstance(expr, Const)):
            return expr
        result = self._settled.get(expr) or self._local.get(expr)
        if result is None:
            rebuilt = walk.with_args(expr, tuple(map(self._fold, expr.args)))
            result = self._rule(rebuilt)
            local = _needs_facts(rebuilt) or any(arg in self._local for arg in expr.args)
            (self._local if local else self._settled)[expr] = result
        return result

    def _rule(self, expr: Expr) -> Expr:
        if expr.type is Type.BOOL:
            return self._condition(expr)
        if not isinstance(expr, Op):
            return expr
        if expr.type.is_float:
            return self._float(expr)
        return self._integer(expr) if expr.type.is_int and all(map(iq.is_integer, expr.args)) else expr

    def _condition(self, condition: Expr) -> Expr:
        match condition:
            case Op("likely" | "not"):
                return condition
            case Op("and" | "or"):
                # Its parts are folded already, and proofs that combine them seldom repay their cost.
                knows = self._facts.knows
                value = True if knows(condition) else False if knows(ops.not_(condition)) else None
            case _:
                value = self._facts.decides(condition)
        match condition:
            case Op(op, (a, b)) if value is None and a.type.is_float:
                value = self._floats.decides(op, a, b)
                if value is None and (narrow := self._as_float32(a, b)):
                    return ops.apply(op, *narrow)
        return condition if value is None else Const(value, Type.BOOL)

    def _integer(self, expr: Op) -> Expr:
        holds, a, b = self._facts.holds, expr.args[0], expr.args[-1]
        match expr.op:
            case "min" | "max":
                for low, high in ((a, b), (b, a)):
                    if holds(iq.at_most(low, high)):
                        return low if expr.op == "min" else high
            case "abs" if holds(iq.terms(a)):
                return a
            case "mod" | "floordiv":
                return self._division(expr, a, b)
            case "and" if is_low_mask(b) and holds(iq.terms(a)) and holds(iq.at_most(a, b)):
                return a
            case _ if expr.operation.is_polynomial and expr.type is Type.I64:
                return self._exact(expr) or expr
            case "cast" if expr.type is Type.I64 and isinstance(a, Op) and a.operation.is_polynomial:
                return self._exact(a) or expr
        return expr

    def _division(self, expr: Op, a: Expr, b: Expr) -> Expr:
        for quotient in (0, 1, -1) if expr.type is Type.I64 else ():
            if all(map(self._facts.holds, iq.between_multiples(a, b, quotient, quotient + 1))):
                return poly.sub(a, poly.mul(quotient, b)) if expr.op == "mod" else Const(quotient)
        return expr

    def _exact(self, expr: Op) -> Expr | None:
        """The polynomial of arithmetic that provably does not wrap."""
        if not all(map(iq.is_integer, expr.args)):
            return None
        value = iq.unwrapped(expr.op, expr.args)
        fits = poly.representable(value) and all(map(self._facts.holds, iq.within(value, expr.type)))
        return poly.build(value) if fits else None

    def _float(self, expr: Op) -> Expr:
        match expr:
            case Op("div", (a, Const(divisor))) if abs(math.frexp(divisor)[0]) == 0.5 and 1e-30 < abs(divisor) < 1e30:
                return ops.mul(a, 1 / divisor)
            case Op("cast", (wide,)) if expr.type is Type.F32:
                wide = self._definitions.get(wide, wide)
                if (
                    isinstance(wide, Op)
                    and wide.operation.survives_widening
                    and (narrow := self._as_float32(*wide.args))
                ):
                    return ops.apply(wide.op, *narrow)
        return expr

    def _as_float32(self, *values: Expr) -> list[Expr] | None:
        """The same values as float32, if they are float64 only by widening."""
        narrow = []
        for value in values:
            match self._definitions.get(value, value):
                case Op("cast", (inner,)) if inner.type is Type.F32 and value.type is Type.F64:
                    narrow.append(inner)
                case Const(number) if value.type is Type.F64 and Const(number, Type.F32).value == number:
                    narrow.append(Const(number, Type.F32))
                case _:
                    return None
        return narrow


def is_low_mask(value: Expr) -> bool:
    """Whether it is a constant `2**k - 1`."""
    return isinstance(value, Const) and value.low > 0 and value.low & (value.low + 1) == 0


def _needs_facts(expr: Expr) -> bool:
    has_rule = isinstance(expr, Op) and expr.type.is_int and (expr.op in _NEED_FACTS or expr.operation.is_polynomial)
    return has_rule or expr.type is Type.BOOL
