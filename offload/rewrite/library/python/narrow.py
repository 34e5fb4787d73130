"""`bits`, `Int`, `UInt`, `Fixed` and `UFixed`."""

from functools import partial
from typing import Any

from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.ir.types import Type
from offload.language.narrow import Fixed, Int, UFixed, UInt, bits
from offload.rewrite.containers import subscripts
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions
from offload.rewrite.core.conversions import TOO_LARGE, is_large_int
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import NONE, Constant, Scalar, Slice, Value, View, describe, numpy, python
from offload.rewrite.scalars.arithmetic import scalar

_WIDEST_FIXED = 128
# The largest float64 that is an int64.
LARGEST_FLOAT = 2**63 - 1024
_NATIVE = {type.bits: type for type in (Type.I8, Type.I16, Type.I32)}


class Bits(subscripts.Indexable):
    """`bits(value)`, or `bits(value)[index]` of an array."""

    value: Value
    index: Value = NONE

    def _word(self, cx: Context) -> Expr:
        return _integer(cx, self.value if self.index == NONE else subscripts.get_item(cx, self.value, self.index))

    def get(self, cx: Context, key: Value) -> Value:
        if isinstance(self.value, View) and self.index == NONE:
            return Bits(self.value, key)
        word, (low, width) = self._word(cx), _field(cx, key)
        shifted = ops.apply("shr", word, ops.cast(ops.minimum(low, 63), word.type))
        if word.type is Type.U64:
            shifted = ops.select(ops.lt(low, 64), shifted, 0)
        return python(_low_bits(cx, ops.cast(shifted, Type.I64), width))

    def set(self, cx: Context, key: Value, value: Value) -> None:
        if self.index == NONE or not isinstance(self.value, View):
            cx.fail(TypeError, "only the bits of an array's element can be assigned: `bits(a)[i][k] = ...`")
        low, width = _field(cx, key)
        word, new = ops.cast(self._word(cx), Type.I64), ops.cast(_integer(cx, value), Type.I64)
        place = ops.minimum(low, 63)
        mask = ops.select(ops.lt(low, 64), ops.apply("shl", ops.select(ops.lt(width, 64), _mask(width), -1), place), 0)
        kept, placed = (
            ops.apply("and", word, ops.apply("not", mask)),
            ops.apply("and", ops.apply("shl", new, place), mask),
        )
        merged = casts.cast(numpy(ops.apply("or", kept, placed)), self.value.dtype)
        subscripts.set_item(cx, self.value, self.index, merged)


def _integer(cx: Context, value: Value) -> Expr:
    """`int(value)`, as an int64 or a uint64."""
    if isinstance(value, Constant) and is_large_int(value) and 0 <= value.value <= Type.U64.high:
        return Const(value.value, Type.U64)
    if not isinstance(value, Scalar):
        cx.fail(OverflowError if is_large_int(value) else TypeError, f"cannot take the bits of {describe(value)}")
    return value.expr if value.expr.type is Type.U64 else conversions.to_int(cx, value).expr


def _field(cx: Context, key: Value) -> tuple[Expr, Expr]:
    """The lowest bit and the width."""

    def bound(value: Value) -> Expr:
        return cx.inputs.settle(scalar(cx.run(int, value)).expr, 128)

    low = (
        ops.ZERO
        if isinstance(key, Slice) and key.start == NONE
        else bound(key.start if isinstance(key, Slice) else key)
    )
    cx.check(ops.le(0, low), ValueError, "negative shift count")
    low = ops.maximum(low, 0)
    if not isinstance(key, Slice):
        return low, ops.ONE
    high = bound(key.stop)
    cx.check(ops.le(low, high), ValueError, "negative shift count")
    return low, ops.maximum(poly.sub(high, low), 0)


def _mask(width: Expr) -> Expr:
    """`width` ones, or 63 if it is more."""
    return ops.apply("shr", Type.I64.high, poly.sub(63, ops.minimum(width, 63)))


def _low_bits(cx: Context, word: Expr, width: Expr) -> Expr:
    cx.check(ops.or_(ops.lt(width, 64), ops.le(0, word)), OverflowError, TOO_LARGE)
    return ops.apply("and", word, _mask(width))


def _wrap(cx: Context, word: Expr, width: int, signed: bool) -> Expr:
    if word.type is Type.U64 and width > 64:
        return conversions.to_int(cx, numpy(word)).expr
    word = ops.cast(word, Type.I64)
    if not signed:
        return _low_bits(cx, word, Const(width))
    half = 1 << width - 1
    if -half <= word.low and word.high < half:
        return word
    if width in _NATIVE:
        return ops.cast(ops.cast(word, _NATIVE[width]), Type.I64)
    return ops.apply("shr", ops.apply("shl", word, 64 - width), 64 - width)


def _cast(cx: Context, kind: Constant, x: Value) -> Value:
    form = kind.value
    if isinstance(form, Int):
        return python(_wrap(cx, _integer(cx, x), form.width, form.signed))
    if form.width > _WIDEST_FIXED or abs(form.fraction) > 512:
        cx.refuse(f"a fixed-point number has at most {_WIDEST_FIXED} bits, and 512 of fraction", "use fewer bits")
    value = conversions.to_float(cx, x)
    cx.check(ops.eq(value, value), ValueError, "cannot convert NaN to integer ratio")
    cx.check(conversions.is_finite(value), OverflowError, "cannot convert Infinity to integer ratio")
    scaled = ops.mul(value, 2.0**form.fraction)
    if form.fraction < 0:
        # A tiny negative value must not become zero before it is rounded down.
        scaled = ops.select(ops.lt(value, 0), ops.minimum(scaled, -0.25), scaled)
    if form.width > 63:
        return python(ops.mul(_wide(form, scaled), 2.0**-form.fraction))
    raw = _raw(form, scaled)
    return python(ops.mul(ops.cast(_wrap(cx, raw, form.width, form.signed), Type.F64), 2.0**-form.fraction))


def _wide(form: Fixed, scaled: Expr) -> Expr:
    """The rounded integer of a form that an int64 cannot hold, as the nearest float. Only the last step can round."""
    whole, period = ops.apply("floor", scaled), 2.0**form.width
    low, high = map(float, form.limits)
    whole = ops.add(whole, ops.cast(rounds_up(scaled), Type.F64) if form.rounding == "nearest" else 0.0)
    if form.overflow == "saturate":
        return ops.minimum(ops.maximum(whole, low), high)
    rest = ops.sub(whole, ops.mul(ops.apply("trunc", ops.mul(whole, 1 / period)), period))
    rest = ops.select(
        ops.ge(rest, high), ops.sub(rest, period), ops.select(ops.lt(rest, low), ops.add(rest, period), rest)
    )
    return ops.select(conversions.is_finite(whole), rest, 0.0)


def _raw(form: Fixed, scaled: Expr) -> Expr:
    """The rounded integer, saturated or else right modulo 2**63."""
    whole = floor_saturated(scaled) if form.overflow == "saturate" else floor_wrapped(scaled)
    if form.rounding == "nearest":
        whole = ops.add(whole, ops.cast(rounds_up(scaled), Type.I64))
    if form.overflow == "wrap":
        return whole
    low, high = form.limits
    inside = ops.minimum(ops.maximum(whole, low), high)
    return inside if high <= LARGEST_FLOAT else ops.select(ops.gt(scaled, LARGEST_FLOAT), high, inside)


# These three are all the float arithmetic of a cast. The FPGA target knows them, and has integer logic for each.


def floor_saturated(scaled: Expr) -> Expr:
    whole = ops.minimum(ops.maximum(ops.apply("floor", scaled), -LARGEST_FLOAT), LARGEST_FLOAT)
    return ops.cast(whole, Type.I64)


def floor_wrapped(scaled: Expr) -> Expr:
    """The floor's sign, and its magnitude modulo 2**63."""
    whole = ops.apply("floor", scaled)
    excess = ops.mul(ops.apply("trunc", ops.mul(whole, 2.0**-63)), 2.0**63)
    return ops.select(conversions.is_finite(whole), ops.cast(ops.sub(whole, excess), Type.I64), 0)


def rounds_up(scaled: Expr) -> Expr:
    return ops.ge(ops.sub(scaled, ops.apply("floor", scaled)), 0.5)


def _form(cls: type, cx: Context, *args: Value, **keywords: Value) -> Value:
    given: dict[str, Any] = {key: cx.static(value, f"`{key}`") for key, value in keywords.items()}
    with cx.failing_on(TypeError, ValueError):
        return Constant(cls(*(cx.static(arg, "a width") for arg in args), **given))


register(bits)(lambda cx, value: Bits(value))
for _cls in (Int, UInt, Fixed, UFixed):
    register(_cls)(partial(_form, _cls))
register(Int.__call__, Fixed.__call__)(_cast)
