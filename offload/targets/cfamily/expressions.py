"""Expressions as C text with the IR's meaning, and no undefined behaviour."""

import math
import re
from collections.abc import Callable
from functools import partial

import numpy as np

from offload.ir import maths, ops, poly
from offload.ir.expr import Const, Expr, Op, Poly
from offload.ir.operations import spelled
from offload.ir.types import Type
from offload.targets.cfamily.routines import define_routine
from offload.targets.cfamily.support import Support, unsigned, wrapping

_LOGICAL = {"and": "&&", "or": "||", "xor": "!="}
_BRACKETS = re.compile(r"[()\[\]]| ")


def operand(text: str) -> str:
    """The text, in parentheses unless it binds as tightly as a cast. Only binary operators are spaced."""
    depth = 0
    for mark in _BRACKETS.findall(text):
        if mark == " " and depth == 0:
            return f"({text})"
        depth += (mark in "([") - (mark in ")]")
    return f"({text})" if text[0] == "-" else text


class Speller:
    """Spells one operation. `text` gives the text of its operands, which may be names.

    Given the name of a flag, `usual`, it takes the dialect's `branchless` forms.
    """

    def __init__(self, support: Support, text: Callable[[Expr], str], usual: str = "") -> None:
        self._support, self._dialect, self._text, self._usual = support, support.dialect, text, usual

    def __call__(self, expr: Expr) -> str:
        self._support.type(expr.type)
        if isinstance(expr, Const):
            return self._constant(expr)
        if isinstance(expr, Poly):
            return self._polynomial(expr)
        assert isinstance(expr, Op)
        match expr.op:
            case "likely":
                return self._text(expr.args[0])
            case "select":
                return "{} ? {} : {}".format(*map(self._operand, expr.args))
            case "cast":
                return self._cast(expr.args[0], expr.type)
            case "bitcast":
                return self._support.bitcast(self._text(expr.args[0]), expr.args[0].type, expr.type)
            case op if op in ops.COMPARISONS:
                return f" {expr.operation.symbol} ".join(map(self._plain, expr.args))
            case _ if expr.operation.gives_bool:
                return self._function(expr)
        if expr.type is Type.BOOL:
            operands = [self._operand(arg) for arg in expr.args]
            return f"!{operands[0]}" if expr.op == "not" else f" {_LOGICAL[expr.op]} ".join(operands)
        return self._on_floats(expr) if expr.type.is_float else self._on_integers(expr)

    def _operand(self, expr: Expr) -> str:
        return operand(self._text(expr))

    def _plain(self, expr: Expr) -> str:
        """An operand that takes its type from its neighbour, so that a small constant needs no suffix."""
        small = isinstance(expr, Const) and expr.type.is_int and 0 <= expr.low <= Type.I32.high
        return str(expr.low) if small else self._operand(expr)

    def _as(self, type: Type, text: str) -> str:
        return f"({self._support.type(type)}){operand(text)}"

    def _converted(self, expr: Expr, type: Type) -> str:
        return self._operand(expr) if expr.type is type else self._as(type, self._text(expr))

    def _call(self, function: str, expr: Op) -> str:
        return f"{function}({', '.join(map(self._text, expr.args))})"

    def _function(self, expr: Op) -> str:
        """A call of the function that the table names, or whose body it has."""
        type = expr.args[0].type
        text = spelled(expr.operation.c, type)
        return self._call(text if text.isidentifier() else self._support.helper(expr.op, type), expr)

    def _constant(self, const: Const) -> str:
        value, type = const.value, const.type
        if type is Type.BOOL:
            return "true" if value else "false"
        if type.is_float:
            if math.isfinite(value):
                return repr(value) if type is Type.F64 else f"{np.float32(value)!s}f"
            bits = type.dtype.type(value).view(unsigned(type).dtype)
            return self._support.bitcast(f"{bits:#x}{self._suffix(unsigned(type))}", unsigned(type), type)
        if type is Type.BUFFER:
            return f"({self._support.type(type)})0"
        if type.is_signed and type.size >= 4 and value == type.low:
            return f"-{type.high}{self._suffix(type)} - 1"
        return f"{value}{self._suffix(type)}"

    def _suffix(self, type: Type) -> str:
        return ("" if type.is_signed or type.size < 4 else "U") + (self._dialect.long_suffix if type.size == 8 else "")

    def _polynomial(self, polynomial: Poly) -> str:
        """In signed arithmetic if no part can overflow, which leaves the C compiler more freedom."""
        reach = sum(abs(c) * math.prod(max(-a.low, a.high, 1) for a in monomial) for monomial, c in polynomial.terms)
        wraps = reach > Type.I64.high
        text = ""
        for monomial, c in polynomial.terms:
            factors = [self._operand(atom) for atom in monomial]
            if wraps and factors:
                factors[0] = self._as(Type.U64, factors[0])
            if abs(c) != 1 or not monomial:
                factors.append(self._plain(Const(abs(c), Type.U64 if wraps else Type.I64)))
            text += (" - " if c < 0 else " + ") + " * ".join(factors)
        text = text[3:] if text[1] == "+" else f"-{text[3:]}"
        return self._as(Type.I64, text) if wraps else text

    def _cast(self, value: Expr, type: Type) -> str:
        if not value.type.is_float or type.is_float:
            return self._converted(value, type)
        through = Type.U64 if type is Type.U64 else Type.I64 if type.high > Type.I32.high else Type.I32
        text = self._dialect.truncation(value.type, through).format(self._text(value))
        return text if through is type else self._as(type, text)

    def _on_floats(self, expr: Op) -> str:
        if self._usual and (body := self._dialect.branchless.get((expr.op, expr.type))):
            type = self._support.type(expr.type)
            parameters = "".join(f"{type} {name}, " for name in "ab"[: len(expr.args)]) + "bool* usual"
            function = self._support.define(f"{expr.op}_{type}_usual", type, parameters, body)
            return f"{function}({', '.join(map(self._text, expr.args))}, &{self._usual})"
        if expr.operation.symbol:
            return f" {expr.operation.symbol} ".join(map(self._operand, expr.args))
        if expr.op == "neg":
            return f"-{self._operand(expr.args[0])}"
        if expr.op in ops.MATH and isinstance(folded := maths.fold(expr), Const):
            return self._constant(folded)
        if expr.op in ops.MATH and not (self._dialect.vendor_maths and expr.operation.c):
            routine = maths.routine(expr.op, expr.type)
            return self._call(define_routine(self._support, routine, partial(Speller, self._support)), expr)
        if expr.operation.gives_whole and not self._dialect.rounds_nan:
            return "{0} != {0} ? {0} : {1}".format(self._operand(expr.args[0]), self._function(expr))
        return self._function(expr)

    def _on_integers(self, expr: Op) -> str:
        op, type, a, b = expr.op, expr.type, expr.args[0], expr.args[-1]
        wide, symbol = wrapping(type), expr.operation.symbol
        match op:
            case "add" | "sub" | "mul":
                return self._wrapped(type, f"{self._converted(a, wide)} {symbol} {self._plain_as(b, wide)}")
            case "neg":
                return self._wrapped(type, f"0 - {self._converted(a, wide)}")
            case "abs":
                negated = self._wrapped(type, f"0 - {self._converted(a, wide)}")
                return f"{self._operand(a)} < 0 ? {operand(negated)} : {self._operand(a)}"
            case "and" | "or" | "xor":
                return f"{self._operand(a)} {symbol} {self._plain(b)}"
            case "not":
                return self._as(type, f"~{self._operand(a)}")
            case "shl" | "shr":
                count = (
                    self._plain(b) if b.low >= 0 and b.high < type.bits else f"({self._operand(b)} & {type.bits - 1})"
                )
                if op == "shr":
                    return f"{self._operand(a)} >> {count}"
                return self._wrapped(type, f"{self._converted(a, wide)} << {count}")
            case _ if builtin := expr.operation.builtins.get(self._dialect.suffix):
                words = ", ".join(self._as(wide, self._converted(arg, unsigned(type))) for arg in expr.args)
                counted = f"{builtin.format(ll='ll' * (wide.bits == 64))}({words})"
                padding = wide.bits - type.bits if op == "clz" else 0
                return self._as(type, f"{counted} - {padding}" if padding else counted)
            case "floordiv" | "mod" if a.low >= 0 and b.low > 0:
                sign = "/" if op == "floordiv" else "%"
                return self._wrapped(type, f"{self._converted(a, wide)} {sign} {self._plain_as(b, wide)}")
            case "floordiv" | "mod" if isinstance(b, Const) and b.low > 0 and b.low.bit_count() == 1:
                shift = f">> {b.low.bit_length() - 1}"
                return f"{self._operand(a)} {shift if op == 'floordiv' else '& ' + self._plain(Const(b.low - 1, type))}"
        return self._function(expr)

    def _plain_as(self, expr: Expr, type: Type) -> str:
        return self._plain(Const(expr.value, type)) if isinstance(expr, Const) else self._converted(expr, type)

    def _wrapped(self, type: Type, text: str) -> str:
        return text if type is wrapping(type) else self._as(type, text)

    def position(self, offset: Expr, index: tuple[Expr, ...], strides: tuple[Expr, ...], narrow: bool) -> str:
        """An element's position. Each partial sum is that of another element, so none overflows."""

        def factor(value: Expr) -> str:
            if not narrow or isinstance(value, Const):
                return self._plain(value)
            constant = poly.terms(value).get((), 0)
            if not 0 < abs(constant) < 1 << 16:
                return self._as(Type.I32, self._text(value))
            # Kept apart, a small constant can become part of the load instruction.
            rest = self._as(Type.I32, self._text(poly.sub(value, constant)))
            return f"({rest} {'+' if constant > 0 else '-'} {abs(constant)})"

        terms = [] if offset is ops.ZERO else [factor(offset)]
        for at, stride in zip(index, strides):
            if isinstance(at, Const) and isinstance(stride, Const):
                terms += [self._plain(poly.mul(at, stride))] * (at.low * stride.low != 0)
            elif at is not ops.ZERO and stride is not ops.ZERO:
                terms.append(factor(at) if stride is ops.ONE else f"{factor(at)} * {factor(stride)}")
        return " + ".join(terms) or "0"
