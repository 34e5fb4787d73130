"""Changing a number's type as `astype` does, with no check."""

from collections.abc import Sequence

import numpy as np

from offload.ir import ops
from offload.ir.expr import Const, Expr
from offload.ir.types import Type, count_parts, is_half, is_plain, kind_of
from offload.rewrite.core import formats
from offload.rewrite.core.values import DType, Scalar


def common_type(scalars: Sequence[Scalar]) -> DType:
    """NumPy's, with Python scalars weak."""
    return np.result_type(*(scalar.sample if scalar.weak else scalar.dtype for scalar in scalars))


def truth(scalar: Scalar) -> Expr:
    return ops.or_(*(ops.cast(part, Type.BOOL) for part in scalar.parts))


def cast(scalar: Scalar, dtype: DType) -> Scalar:
    """`astype`: nothing is checked."""
    type = Type.of(dtype)
    if dtype.kind == "b":
        return Scalar((truth(scalar),), dtype)
    if not (is_plain(scalar.dtype) and is_plain(dtype)) and (special := _between_formats(scalar, dtype)):
        return Scalar(special, dtype)
    if scalar.kind in "fc" and type.is_int:
        return Scalar((truncated(scalar.expr, type),), dtype)
    parts = [ops.cast(part, type) for part in scalar.parts]
    return Scalar((*parts, Const(0.0, type))[: 1 + (dtype.kind == "c")], dtype)


def _between_formats(scalar: Scalar, dtype: DType) -> tuple[Expr, ...] | None:
    """The parts of the result, unless a cast of the types that the two are computed in gives them."""
    x, kinds = scalar.expr, {scalar.kind, kind_of(dtype)}
    if formats.native(scalar.dtype) == formats.native(dtype):
        return scalar.parts
    if kinds in ({"S"}, {"U"}):
        return (*scalar.parts, *[Const(0, x.type)] * count_parts(dtype))[: count_parts(dtype)]
    if kinds <= set("mM"):
        return (formats.in_unit(x, scalar.dtype, dtype),)
    if kinds & set("SU") or (dtype.kind in "mM" and scalar.kind in "fc"):
        raise formats.NeedsNumPy(f"a cast from {scalar.dtype} to {dtype}")
    if scalar.dtype.kind == "V" and dtype.kind in "iu":  # ml_dtypes gives 0 for what is out of range
        type = Type.of(dtype)
        fits = ops.and_(ops.ge(ops.apply("trunc", x), type.low), ops.lt(x, type.high + 1))
        return (ops.select(fits, truncated(x, type), 0),)
    if is_half(dtype):
        return (
            formats.rounded(x if x.type.is_float else ops.cast(x, Type.F32 if x.type.size < 4 else Type.F64), dtype),
        )
    return None


def truncated(x: Expr, type: Type) -> Expr:
    """NumPy leaves values out of range to the processor; these are x86's answers, on every target."""
    if type is Type.U64:
        high = ops.apply("xor", ops.cast(truncated(ops.sub(x, 2.0**63), Type.I64), type), 1 << 63)
        return ops.select(ops.ge(x, 2.0**63), high, ops.cast(truncated(x, Type.I64), type))
    wide = Type.I64 if type in (Type.I64, Type.U32) else Type.I32
    fits = ops.lt(ops.apply("abs", x), float(-wide.low))
    return ops.cast(ops.select(fits, ops.cast(x, wide), wide.low), type)
