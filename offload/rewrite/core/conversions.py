"""Changing a number's type, with the checks that Python and NumPy make."""

import math
from functools import partial
from typing import Any

import numpy as np

from offload.errors import Span
from offload.ir import maths, ops
from offload.ir import nodes as ir
from offload.ir.expr import Const, Expr
from offload.ir.types import Type, kind_of
from offload.rewrite.core import formats, registry
from offload.rewrite.core.builder import Builder
from offload.rewrite.core.casts import cast
from offload.rewrite.core.formats import NeedsNumPy, native
from offload.rewrite.core.values import (
    BOOL,
    FLOAT,
    INT,
    Choice,
    Constant,
    DType,
    Scalar,
    String,
    Text,
    Value,
    constant,
    describe,
    python,
)

TOO_LARGE = "this Python int needs more than 64 bits"


def _check_range(cx: Builder, value: Expr, dtype: DType) -> None:
    type = Type.of(dtype)
    low, high = max(type.low, value.type.low), min(type.high, value.type.high)
    for ok in (ops.le(low, value), ops.le(value, high)):
        cx.check(ok, OverflowError, f"Python integer {{}} out of bounds for {dtype}", value)


def promote(cx: Builder, value: Value, dtype: DType) -> Scalar:
    """Make an operand of `dtype`, which is no lower a kind. A Python int must fit."""
    if isinstance(value, Constant):
        return _large_int(cx, value.value, dtype)
    assert isinstance(value, Scalar)
    if value.weak and value.kind == "i":
        if dtype.kind in "iu":
            _check_range(cx, value.expr, dtype)
        elif kind_of(dtype) in "fc":
            value = cast(value, FLOAT)
    return converted(cx, value, dtype)


def converted(cx: Builder, value: Scalar, dtype: DType) -> Scalar:
    """`astype`, which checks nothing but, in newer NumPy, that a time fits its new unit."""
    if value.kind in "mM" and dtype.kind in "mM" and formats.raises_on_overflow("cast"):
        fits = ops.apply("mul_fits", value.expr, formats.unit_ratio(value.dtype, dtype)[0])
        cx.check(ops.or_(fits, ops.eq(value.expr, formats.NAT)), OverflowError, f"a time does not fit {dtype}")
    return cast(value, dtype)


def _large_int(cx: Builder, number: int, dtype: DType) -> Scalar:
    if native(dtype) == np.uint64 and 0 <= number <= Type.U64.high:
        return Scalar((Const(number, Type.U64),), dtype)
    if dtype.kind in "iumM" or number.bit_length() > 1023:
        cx.fail(OverflowError, f"{TOO_LARGE}, and does not fit {dtype}")
    return cast(python(Const(float(number), Type.F64)), dtype)


def is_large_int(value: Value) -> bool:
    return isinstance(value, Constant) and type(value.value) is int


def _whole(cx: Builder, x: Expr, type: Type) -> Expr:
    """`int(x)`, in one of the 64-bit types."""
    above = ops.gt(x, -1.0) if type is Type.U64 else ops.ge(x, float(type.low))
    if (fits := ops.and_(above, ops.lt(x, float(type.high + 1)))) is not ops.TRUE:
        if cx.scope.handlers:
            cx.check(ops.eq(x, x), ValueError, "cannot convert float NaN to integer")
            cx.check(is_finite(x), OverflowError, "cannot convert float infinity to integer")
        cx.check_for(fits, ir.Fault(OverflowError, TOO_LARGE, cx.span, partial(_not_whole, cx.span)), [x])
    return ops.cast(x, type)


def _not_whole(span: Span, value: float) -> Exception:
    kind = ValueError if math.isnan(value) else OverflowError
    return kind(f"cannot convert float {value} to an integer of 64 bits\n{span.excerpt()}")


def require_number(cx: Builder, value: Value) -> None:
    if isinstance(value, Scalar) and value.kind in "mMSU":
        cx.refuse(f"{describe(value)} cannot become a Python number", "use `.astype(np.int64)` of it or of its array")


def to_int(cx: Builder, scalar: Scalar) -> Scalar:
    """`int(scalar)`."""
    require_number(cx, scalar)
    if scalar.kind == "c" and scalar.weak:
        cx.fail(TypeError, "int() argument must be a real number, not 'complex'")
    if scalar.kind in "fc":
        return python(_whole(cx, maths.fold(scalar.expr), Type.I64))
    if scalar.dtype == np.uint64:
        cx.check(ops.le(scalar.expr, Type.I64.high), OverflowError, TOO_LARGE)
    return python(ops.cast(scalar.expr, Type.I64))


def to_float(cx: Builder, value: Value) -> Expr:
    """What the `math` module makes of an argument."""
    value = cx.as_number(value, "__float__", "__index__")
    if isinstance(value, Choice):
        value = cx.each(value, lambda option: python(to_float(cx, option)))
    if not is_large_int(value) and (not isinstance(value, Scalar) or (value.kind == "c" and value.weak)):
        cx.fail(TypeError, f"must be a real number, not {describe(value)}")
    require_number(cx, value)
    return promote(cx, value, FLOAT).expr


def construct(cx: Builder, value: Value, dtype: DType) -> Scalar:
    """`dtype.type(value)`: Python's numbers are checked, and NumPy's are cast."""
    if isinstance(value, Scalar) and not value.weak:
        return cast(value, dtype)
    return stored(cx, value, dtype)


def literal(array: np.ndarray[Any, Any]) -> Scalar:
    """The time or the string in an array of rank 0."""
    type = Type.of(array.dtype)
    return Scalar(tuple(Const(part, type) for part in array.reshape(1).view(type.dtype).tolist()), array.dtype)


def stored(cx: Builder, value: Value, dtype: DType) -> Scalar:
    """What `a[i] = value` puts in an array of `dtype`."""
    if isinstance(value, Choice):
        value = cx.each(value, lambda option: stored(cx, option, dtype))
    if is_large_int(value):
        return promote(cx, value, dtype)
    if isinstance(value, Constant) and dtype.kind in "mMSU":
        with cx.failing_on(TypeError, ValueError):
            return literal(np.array(value.value, native(dtype)))
    if isinstance(value, String | Text) and dtype.kind in "SU":
        value = registry.MEMBERS[np.character](cx, value, native(dtype))
    if isinstance(value, Scalar) and native(value.dtype) != native(dtype):
        if (dtype.kind == "M" and value.kind != "M") or (dtype.kind == "m" and value.kind not in "im"):
            raise NeedsNumPy(f"storing {describe(value)} as {dtype}")
        if dtype.kind not in "mMSU":
            require_number(cx, value)
    if value == Constant(None) and dtype.kind in "biufc":
        with cx.failing_on(TypeError):
            return constant(np.array(None, dtype)[()])  # type: ignore[return-value]
    if not isinstance(value, Scalar):
        cx.refuse(f"{describe(value)} cannot be stored as {dtype}", "store a number")
    if value.kind == "c" and value.weak and dtype.kind not in "cb":
        cx.fail(TypeError, f"a complex number cannot be stored as {dtype}")
    # NumPy sends its own scalars through `int()` too on the way to a signed type, but not to an unsigned one.
    if value.dtype != dtype and (dtype.kind == "i" or (dtype.kind == "u" and value.weak)) and value.dtype != BOOL:
        whole = value.expr
        if value.kind in "fc":
            whole = _whole(cx, whole, Type.U64 if native(dtype) == np.uint64 else Type.I64)
        _check_range(cx, whole, dtype)
        return Scalar((ops.cast(whole, Type.of(dtype)),), dtype)
    return promote(cx, value, dtype)


def to_index(cx: Builder, value: Value, error: type[Exception] = TypeError) -> Expr:
    """`operator.index(value)`, as an int64."""
    value = cx.as_number(value, "__index__")
    if isinstance(value, Choice):
        value = cx.each(value, lambda option: python(to_index(cx, option, error)))
    if is_large_int(value):
        cx.fail(IndexError if error is IndexError else OverflowError, TOO_LARGE)
    if not isinstance(value, Scalar) or not (value.kind in "iu" or (value.kind == "b" and value.weak)):
        cx.fail(error, f"{describe(value)} cannot be interpreted as an integer")
    return to_int(cx, value).expr if value.dtype != INT else value.expr


def is_finite(x: Expr) -> Expr:
    return ops.lt(ops.apply("abs", x), math.inf)


def is_infinite(x: Expr) -> Expr:
    return ops.eq(ops.apply("abs", x), math.inf)
