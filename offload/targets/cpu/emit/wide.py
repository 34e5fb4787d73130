"""Conversions between vectors of floats and of 64-bit integers, for processors that have no instruction for them."""

from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.targets.cpu.emit.llvm import Builder, Value, constant

# Adding an integer below 2**51 to the bits of this float adds it to the float.
_BIAS, _BIAS_BITS = 1.5 * 2.0**52, 0x4338 << 48
_HALF = 2.0**32


def towards_float(out: Builder, value: Value, type: Type, source: Expr) -> Value:
    """A value that converts to `type` as `value` does, but cheaply if that is possible."""
    if Type.I32.low <= source.low and source.high <= Type.I32.high:
        return out.convert("trunc", value, Type.I32)
    if max(-source.low, source.high) < 2**51:
        return _small_to_float(out, value)
    if type is not Type.F64 or value.type is not Type.I64:
        return value
    # Both halves are exact, so only their sum rounds.
    high = out.convert("sitofp", out.convert("trunc", out.binary("lshr", value, 32), Type.I32), Type.F64)
    low = _small_to_float(out, out.binary("and", value, 2**32 - 1))
    return out.binary("fadd", out.binary("fmul", high, constant(_HALF, Type.F64, value.width)), low)


def to_int64(out: Builder, value: Value) -> Value:
    whole = out.intrinsic("trunc", value)
    high = out.intrinsic("floor", out.binary("fmul", whole, constant(1 / _HALF, Type.F64, value.width)))
    low = out.binary("fsub", whole, out.binary("fmul", high, constant(_HALF, Type.F64, value.width)))
    return out.binary("add", out.binary("shl", nearest_integer(out, high), 32), nearest_integer(out, low))


def _small_to_float(out: Builder, value: Value) -> Value:
    biased = out.convert("bitcast", out.binary("add", value, _BIAS_BITS), Type.F64)
    return out.binary("fsub", biased, constant(_BIAS, Type.F64, value.width))


def nearest_integer(out: Builder, value: Value) -> Value:
    """Of a float64 below 2**51. Any other float gives an integer that is no nearer to 0 than that."""
    biased = out.binary("fadd", value, constant(_BIAS, Type.F64, value.width))
    return out.binary("sub", out.convert("bitcast", biased, Type.I64), _BIAS_BITS)
