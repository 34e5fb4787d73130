"""Operators on Python's own bools, ints, floats and complex numbers, which raise where NumPy's carry on."""

import math
from dataclasses import replace

import numpy as np

from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Op
from offload.ir.types import Type
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions
from offload.rewrite.core.conversions import TOO_LARGE, is_finite, is_large_int, to_float
from offload.rewrite.core.values import COMPLEX, Constant, Scalar, Value, constant, python
from offload.rewrite.scalars import prelude
from offload.rewrite.scalars.arithmetic import (
    COMPARISONS,
    apply_ufunc,
    compare_integers,
    float_divmod,
    float_power,
    scalar,
)

_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_RING = {"add": "add", "subtract": "sub", "multiply": "mul"}
_EXACT_IN_FLOAT = 2**53
_SETTLED_OPERANDS = 2**32


def is_python_number(value: Value) -> bool:
    return is_large_int(value) or (isinstance(value, Scalar) and value.weak)


def _kind(value: Value) -> str:
    return value.kind if isinstance(value, Scalar) else "i"


def exact(cx: Context, op: str, a: Expr, b: Expr) -> Expr:
    """`add`, `sub` or `mul` on Python ints."""
    cx.check(ops.apply(f"{op}_fits", a, b), OverflowError, TOO_LARGE)
    return poly.exact(op, a, b)


def binary(cx: Context, ufunc: np.ufunc, a: Value, b: Value) -> Value:
    """The operator that `ufunc` stands for."""
    name, kinds = ufunc.__name__, {_kind(a), _kind(b)}
    if "c" in kinds:
        return _on_complex(cx, ufunc, a, b)
    if name in COMPARISONS:
        return python(_compare(cx, name, a, b))
    if "f" in kinds:
        return python(_on_floats(cx, name, to_float(cx, a), to_float(cx, b)))
    if isinstance(a, Constant) or isinstance(b, Constant):
        return _beside_large_int(cx, name, a, b)
    x, y = scalar(a).expr, scalar(b).expr
    if kinds == {"b"} and name in _BITWISE:
        return python(ops.apply(_BITWISE[name], x, y))
    return python(_on_ints(cx, name, ops.cast(x, Type.I64), ops.cast(y, Type.I64)))


def unary(cx: Context, ufunc: np.ufunc, value: Scalar) -> Value:
    if value.kind in "fc":
        result = apply_ufunc(cx, ufunc, value)
        if value.kind == "c" and ufunc is np.absolute:
            _check_finite(cx, result.expr, *value.parts)
        return replace(result, weak=True)
    x = ops.cast(value.expr, Type.I64)
    if ufunc is np.absolute:
        cx.check(ops.ne(x, Type.I64.low), OverflowError, TOO_LARGE)
        return python(ops.maximum(ops.apply("abs", x), 0))
    if ufunc is np.invert:
        return python(poly.sub(-1, x))
    return python(exact(cx, "sub", ops.ZERO, x) if ufunc is np.negative else x)


def _check_finite(cx: Context, result: Expr, *inputs: Expr) -> None:
    overflowed = ops.and_(conversions.is_infinite(result), *map(is_finite, inputs))
    cx.check(ops.not_(overflowed), OverflowError, "numerical result out of range")


def _fits_float(x: Expr) -> Expr:
    return ops.and_(ops.le(-_EXACT_IN_FLOAT, x), ops.le(x, _EXACT_IN_FLOAT))


def _compare(cx: Context, name: str, a: Value, b: Value) -> Expr:
    if "f" not in (_kind(a), _kind(b)):
        return compare_integers(name, a, b)
    compare, x, y = COMPARISONS[name], to_float(cx, a), to_float(cx, b)
    if _kind(a) == _kind(b):
        return compare(x, y)
    # An int is compared by its true value, which matters only if it rounds to the float.
    whole, real = (b, x) if _kind(a) == "f" else (a, y)
    if isinstance(real, Const) and isinstance(whole, Scalar):
        return _compare_with_constant(name, whole, real.value, whole is a)
    if isinstance(whole, Constant):
        sign: Expr = Const((whole.value > float(whole.value)) - (whole.value < float(whole.value)))
        fits: Expr = ops.FALSE
    else:
        n = ops.cast(scalar(whole).expr, Type.I64)
        sign, fits = ops.select(ops.ge(real, 2.0**63), -1, ops.sub(n, ops.cast(real, Type.I64))), _fits_float(n)
        fits = ops.TRUE if cx.decide(fits) else fits
    tie = compare(sign, ops.ZERO) if whole is a else compare(ops.ZERO, sign)
    return ops.select(ops.or_(ops.apply("likely", fits), ops.ne(x, y)), compare(x, y), tie)


def _compare_with_constant(name: str, whole: Scalar, real: float, whole_is_left: bool) -> Expr:
    if not math.isfinite(real) or (name in ("equal", "not_equal") and real % 1):
        operands = Const(0.0, Type.F64), Const(real, Type.F64)
        return COMPARISONS[name](*operands[:: 1 if whole_is_left else -1])
    rounds_up = (name in ("less", "greater_equal")) == whole_is_left
    bound = constant(math.ceil(real) if rounds_up else math.floor(real))
    return compare_integers(name, whole, bound) if whole_is_left else compare_integers(name, bound, whole)


def _on_ints(cx: Context, name: str, a: Expr, b: Expr) -> Expr:
    if name in _RING:
        return exact(cx, _RING[name], a, b)
    if name in _BITWISE:
        return ops.apply(_BITWISE[name], a, b)
    if name == "power":
        return _integer_power(cx, a, cx.inputs.settle(b, 64))
    if name in ("left_shift", "right_shift"):
        cx.check(ops.le(0, b), ValueError, "negative shift count")
        return _shift_left(cx, a, b) if name == "left_shift" else ops.apply("shr", a, _clamp(b, 0, 63))
    cx.check(ops.ne(b, 0), ZeroDivisionError, "division by zero")
    if name == "divide":
        small = ops.apply("likely", ops.and_(_fits_float(a), _fits_float(b)))
        quick = python(ops.div(ops.cast(a, Type.F64), ops.cast(b, Type.F64)))
        return scalar(cx.branch(small, lambda: quick, lambda: cx.run(prelude.long_division, python(a), python(b)))).expr
    b = cx.inputs.settle(b, _SETTLED_OPERANDS)
    if name == "remainder":
        return ops.mod(a, b)
    cx.check(ops.or_(ops.ne(a, Type.I64.low), ops.ne(b, -1)), OverflowError, TOO_LARGE)
    return ops.floordiv(a, b)


def _clamp(value: Expr, low: int, high: int) -> Expr:
    return ops.minimum(ops.maximum(value, low), high)


def _shift_left(cx: Context, a: Expr, count: Expr) -> Expr:
    if isinstance(count, Const) and count.value < 63:
        return exact(cx, "mul", a, Const(1 << int(count.value)))
    safe = _clamp(count, 0, 63)
    shifted = ops.apply("shl", a, safe)
    kept = ops.and_(ops.le(count, 63), ops.eq(ops.apply("shr", shifted, safe), a))
    cx.check(ops.or_(kept, ops.eq(a, 0)), OverflowError, TOO_LARGE)
    return ops.maximum(shifted, a.low) if a.low >= 0 else shifted


def _integer_power(cx: Context, base: Expr, exponent: Expr) -> Expr:
    if exponent.high < 0:
        return _on_floats(cx, "power", ops.cast(base, Type.F64), ops.cast(exponent, Type.F64))
    cx.check(ops.le(0, exponent), ValueError, "an int to a negative power would be a float: make the base a float")
    if isinstance(exponent, Const) and exponent.value <= 8:
        result: Expr = ops.ONE
        for _ in range(int(exponent.value)):
            result = exact(cx, "mul", result, base)
        return result
    if base is Const(2):
        return _shift_left(cx, ops.ONE, exponent)
    return scalar(cx.run(prelude.integer_power, python(base), python(exponent), 1)).expr


def _beside_large_int(cx: Context, name: str, a: Value, b: Value) -> Value:
    large, small = (a, b) if isinstance(a, Constant) else (b, a)
    assert isinstance(large, Constant)
    x = ops.cast(scalar(small).expr, Type.I64)
    if name == "divide" and float(large.value) == large.value:
        cx.check(_fits_float(x), OverflowError, TOO_LARGE)
        return python(_on_floats(cx, name, to_float(cx, a), to_float(cx, b)))
    if large.value > 0 and (name == "bitwise_and" or (large is b and name == "remainder")):
        cx.check(ops.le(0, x), OverflowError, TOO_LARGE)
        return python(ops.apply("and", x, large.value & Type.I64.high) if name == "bitwise_and" else x)
    cx.fail(OverflowError, f"{TOO_LARGE}; `np.uint64` has all 64, and wraps")


def _on_floats(cx: Context, name: str, a: Expr, b: Expr) -> Expr:
    if name in _RING:
        return ops.apply(_RING[name], a, b)
    if name == "power":
        cx.check(
            ops.not_(ops.and_(ops.eq(a, 0), ops.lt(b, 0), is_finite(b))), ZeroDivisionError, "0 to a negative power"
        )
        imaginary = ops.and_(ops.lt(a, 0), is_finite(a), ops.lt(ops.apply("floor", b), b))
        cx.check(ops.not_(imaginary), ValueError, "a negative number to a fractional power would be complex")
        result = float_power(a, b)
        _check_finite(cx, result, a, b)
        return result
    if name not in ("divide", "floor_divide", "remainder"):
        cx.fail(TypeError, f"unsupported operand type for {name}: 'float'")
    whole = b.args[0] if isinstance(b, Op) and b.op == "cast" else b
    cx.check(ops.ne(whole, 0), ZeroDivisionError, "float division by zero")
    return ops.div(a, b) if name == "divide" else float_divmod(a, b)[name == "remainder"]


def _on_complex(cx: Context, ufunc: np.ufunc, a: Value, b: Value) -> Value:
    if ufunc not in (np.add, np.subtract, np.multiply, np.divide, np.power, np.equal, np.not_equal):
        cx.fail(TypeError, f"unsupported operand type for {ufunc.__name__}: 'complex'")
    x, y = (conversions.promote(cx, value, COMPLEX) for value in (a, b))
    if ufunc is np.divide:
        cx.check(casts.truth(y), ZeroDivisionError, "complex division by zero")
    if ufunc is np.power:
        undefined = ops.and_(ops.not_(casts.truth(x)), ops.or_(ops.lt(y.parts[0], 0), ops.ne(y.parts[1], 0)))
        cx.check(ops.not_(undefined), ZeroDivisionError, "0 to a negative or complex power")
    result = apply_ufunc(cx, ufunc, x, y)
    if ufunc is np.power:
        for part in result.parts:
            _check_finite(cx, part)
    return replace(result, weak=True)
