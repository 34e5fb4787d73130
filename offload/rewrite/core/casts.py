"""Changing a number's type as `astype` does, with no check."""

from collections.abc import Sequence

import numpy as np

from offload.ir import ops
from offload.ir.expr import Const, Expr
from offload.ir.types import Type
from offload.rewrite.core.values import DType, Scalar


def common_type(scalars: Sequence[Scalar]) -> DType:
    """NumPy's, with Python scalars weak."""
    return np.result_type(*(scalar.python_type(0) if scalar.weak else scalar.dtype for scalar in scalars))


def truth(scalar: Scalar) -> Expr:
    return ops.or_(*(ops.cast(part, Type.BOOL) for part in scalar.parts))


def cast(scalar: Scalar, dtype: DType) -> Scalar:
    """`astype`: nothing is checked."""
    type = Type.of(dtype)
    if dtype.kind == "b":
        return Scalar((truth(scalar),), dtype)
    if scalar.kind in "fc" and type.is_int:
        return Scalar((_truncate(scalar.expr, type),), dtype)
    parts = [ops.cast(part, type) for part in scalar.parts]
    return Scalar((*parts, Const(0.0, type))[: 1 + (dtype.kind == "c")], dtype)


def _truncate(x: Expr, type: Type) -> Expr:
    """NumPy leaves values out of range to the processor; these are x86's answers, on every target."""
    if type is Type.U64:
        high = ops.apply("xor", ops.cast(_truncate(ops.sub(x, 2.0**63), Type.I64), type), 1 << 63)
        return ops.select(ops.ge(x, 2.0**63), high, ops.cast(_truncate(x, Type.I64), type))
    wide = Type.I64 if type in (Type.I64, Type.U32) else Type.I32
    fits = ops.lt(ops.apply("abs", x), float(-wide.low))
    return ops.cast(ops.select(fits, ops.cast(x, wide), wide.low), type)
