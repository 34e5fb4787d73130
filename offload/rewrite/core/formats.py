"""Dtypes that are stored in one form and computed in another.

    float16, bfloat16           16 bits in memory; a float32 that is rounded after each operation
    foreign byte order          an unsigned word in memory; the number with its bytes reversed
    datetime64, timedelta64     an int64 count of the dtype's unit, whose least value is NaT
    text (`S` and `U`)          a record of character codes; a scalar with one part for each

Loads decode and stores encode, with ordinary operations, so that passes and targets meet only the IR's own types.
"""

import operator
from functools import cache, reduce
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.ir import ops
from offload.ir.expr import Const, Expr
from offload.ir.types import Type, is_half, is_plain

DType = np.dtype[Any]
NAT = Type.I64.low


class NeedsNumPy(CompileError):
    """Only NumPy itself can do this. A call of one of its functions becomes a library node; all else is refused."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} cannot be compiled", (), "convert the array with `.astype(...)` first")

    def __reduce__(self) -> tuple[Any, ...]:
        return CompileError, (self.cause, self.spans, self.fix)


def native(dtype: DType) -> DType:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def decoded(word: Expr, dtype: DType) -> Expr:
    """One part of an element, from the word in memory."""
    if is_plain(dtype):
        return word
    word = word if dtype.isnative else _swapped(word)
    return widened(ops.cast(word, Type.U32), dtype) if is_half(dtype) else ops.bitcast(word, Type.of(dtype))


def encoded(part: Expr, dtype: DType) -> Expr:
    """The word in memory, for a value that the dtype holds exactly."""
    if is_plain(dtype):
        return part
    word = ops.cast(narrowed(part, dtype), Type.U16) if is_half(dtype) else ops.bitcast(part, Type.stored(dtype))
    return word if dtype.isnative else _swapped(word)


def _swapped(word: Expr) -> Expr:
    places = range(0, word.type.bits, 8)
    octets = (ops.apply("and", ops.apply("shr", word, low), 0xFF) for low in places)
    moved = (ops.apply("shl", octet, high) for octet, high in zip(octets, reversed(places)))
    return reduce(lambda a, b: ops.apply("or", a, b), moved)


def widened(bits: Expr, dtype: DType) -> Expr:
    if dtype.char != "e":
        return ops.bitcast(ops.apply("shl", bits, 16), Type.F32)
    size, sign = ops.apply("shl", ops.apply("and", bits, 0x7FFF), 13), ops.apply("and", bits, 0x8000)
    normal = ops.add(size, ops.select(ops.lt(size, 31 << 23), Const(112 << 23, Type.U32), 224 << 23))
    # A subnormal float16 gets a leading one, which is then subtracted. So no float32 is subnormal, which would be slow.
    tiny = ops.sub(ops.bitcast(ops.add(size, 113 << 23), Type.F32), 2.0**-14)
    size = ops.select(ops.lt(size, 1 << 23), ops.bit_pattern(tiny), normal)
    return ops.bitcast(ops.apply("or", size, ops.apply("shl", sign, 16)), Type.F32)


def narrowed(x: Expr, dtype: DType) -> Expr:
    top = ops.apply("shr", ops.bit_pattern(x), 16)
    if dtype.char != "e":
        return top
    size = ops.bit_pattern(ops.apply("abs", x))
    normal = ops.sub(size, ops.select(ops.lt(size, 255 << 23), Const(112 << 23, Type.U32), 224 << 23))
    tiny = ops.sub(ops.bit_pattern(ops.add(ops.apply("abs", x), 2.0**-14)), 113 << 23)
    size = ops.apply("shr", ops.select(ops.lt(size, 113 << 23), tiny, normal), 13)
    return ops.apply("or", size, ops.apply("and", top, 0x8000))


def rounded(x: Expr, dtype: DType) -> Expr:
    """The nearest float16 or bfloat16, with ties to even, as a float32."""
    is_brain = dtype.char != "e"
    # Some releases of ml_dtypes round twice, through float32.
    if is_brain and (x.type is Type.F32 or dtype.type(1 + 2**-8 + 2**-30) == 1):
        bits = ops.bit_pattern(x := ops.cast(x, Type.F32))
        up = ops.add(ops.add(bits, 0x7FFF), ops.apply("and", ops.apply("shr", bits, 16), 1))
        bits = ops.select(ops.eq(x, x), up, ops.apply("or", bits, 1 << 22))
        return ops.bitcast(ops.apply("and", bits, 0xFFFF0000), Type.F32)
    fraction, least, limit = (7, 2.0**-126, 2.0**128) if is_brain else (10, 2.0**-14, 2.0**16)
    # Adding a power of two pushes the unwanted bits off the end, and the processor rounds.
    size, infinity = ops.apply("abs", x), Const(np.inf, x.type)
    power = ops.bitcast(ops.apply("and", ops.bit_pattern(size), ops.bit_pattern(infinity)), x.type)
    shift = ops.mul(ops.select(ops.lt(power, least), least, power), 2.0 ** (np.finfo(x.type.dtype).nmant - fraction))
    overflows = ops.ge(size, limit * (1 - 2.0 ** (-fraction - 2)))
    nearest = ops.select(overflows, infinity, ops.sub(ops.add(size, shift), shift))
    return ops.cast(ops.apply("copysign", nearest, x), Type.F32)


@cache
def raises_on_overflow(op: str) -> bool:
    """Whether this NumPy raises where a time overflows in `add`, `sub`, `mul` or `cast`. Before 2.5 it wraps."""
    long = np.array([3 << 61], "m8[s]")
    try:
        long.astype("m8[ms]") if op == "cast" else getattr(operator, op)(
            long, {"add": long, "sub": -long, "mul": 2}[op]
        )
    except OverflowError:
        return True
    return False


def in_unit(count: Expr, source: DType, target: DType) -> Expr:
    """A date or a duration in another unit, rounded down."""
    up, down = unit_ratio(source, target)
    return ops.select(ops.eq(count, NAT), count, ops.floordiv(ops.mul(count, up), down))


def unit_ratio(source: DType, target: DType) -> tuple[int, int]:
    (old, _), (new, _) = units = np.datetime_data(source), np.datetime_data(target)
    if old == "generic" or units[0] == units[1]:
        return 1, 1
    if source.kind != target.kind or new == "generic" or (old in "YM") != (new in "YM"):
        raise NeedsNumPy(f"a cast from {source} to {target}")
    try:
        ticks = [np.ones((), f"m8[{step}{name}]") for name, step in units]
        up, down = (int(tick.astype(np.result_type(*ticks)).view(np.int64)) for tick in ticks)
    except OverflowError:
        raise NeedsNumPy(f"a cast from {source} to {target}") from None
    return up, down
