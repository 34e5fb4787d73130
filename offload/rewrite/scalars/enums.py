"""Members of enums that derive from `int` or `float`: Python numbers that remember their class."""

from dataclasses import replace
from enum import KEEP, Flag
from functools import partial
from typing import Any

from offload.ir import ops
from offload.ir.expr import Expr
from offload.rewrite.context import Context
from offload.rewrite.core.conversions import to_index
from offload.rewrite.core.values import Scalar, Value, python

_BITWISE = ("and", "or", "xor")


def plain(value: Value) -> Value:
    return replace(value, enum=None) if isinstance(value, Scalar) and value.enum else value


def for_numpy(value: Value) -> Value:
    """To NumPy only `int` and `float` themselves are weak, so a member is an int64 or a float64."""
    return replace(value, weak=False, enum=None) if isinstance(value, Scalar) and value.enum else value


def is_flag(value: Value) -> bool:
    return isinstance(value, Scalar) and bool(value.enum) and issubclass(value.enum, Flag)


def look_up(cx: Context, cls: Any, value: Value) -> Value:
    """`cls(value)`, for an `IntEnum` or an `IntFlag`."""
    number = to_index(cx, value, ValueError)
    if issubclass(cls, Flag):
        return _flag(cx, cls, number)
    valid = ops.or_(*(ops.eq(number, member.value) for member in cls))
    cx.check(valid, ValueError, f"{{}} is not a valid {cls.__qualname__}", number)
    return replace(python(number), enum=cls)


def _named_bits(cls: Any) -> int:
    return sum(member.value for member in cls)


def _has_only_named_bits(cls: Any, bits: Expr) -> Expr:
    return ops.eq(ops.apply("and", bits, ~_named_bits(cls)), 0)


def _flag(cx: Context, cls: Any, bits: Expr) -> Value:
    kept = ops.ge(bits, 0) if cls._boundary_ is KEEP else _has_only_named_bits(cls, bits)
    cx.refuse_unless(
        kept, f"a `{cls.__name__}` with bits that have no name cannot be compiled", "compute with `.value`"
    )
    return replace(python(bits), enum=cls)


def as_flag(cx: Context, operator: str, a: Value, b: Value, result: Value) -> Value:
    """`result`, which an operator gave for the plain numbers, as a flag if `Flag`'s own method would have run."""
    if operator not in _BITWISE or not (isinstance(a, Scalar) and isinstance(b, Scalar) and isinstance(result, Scalar)):
        return result
    if is_flag(a):
        return _flag(cx, a.enum, result.expr)
    return _flag(cx, b.enum, result.expr) if is_flag(b) and a.kind == "i" and not a.enum else result


def inverted(cx: Context, flag: Scalar) -> Value:
    """`~flag`: the other named bits."""
    cls = flag.enum
    regular = _has_only_named_bits(cls, flag.expr) if ~cls(0) == _named_bits(cls) else ops.FALSE
    cx.refuse_unless(
        regular, f"`~` of a `{cls.__name__}` with bits that have no name cannot be compiled", "use `.value`"
    )
    return replace(flag, parts=(ops.apply("xor", flag.expr, _named_bits(cls)),))


def attribute(cx: Context, member: Scalar, name: str) -> Value | None:
    """`.name`, `.value`, or a field that each member has for itself."""
    members, number = list(member.enum), member.python_type
    if name == "value" and all(type(m.value) is number and m.value == number(m) for m in members):
        return plain(member)
    if name not in ("name", "value") and not any(name in vars(m) for m in members):
        return None
    matches = [ops.eq(member.expr, number(m)) for m in members]
    if is_flag(member):
        cause = f"`.{name}` of a combination of flags cannot be compiled"
        cx.refuse_unless(ops.or_(*matches), cause, "use its `.value`")
    place: Expr = ops.ZERO
    for k, matched in enumerate(matches):
        place = ops.select(matched, k, place)
    return cx.switch(place, [partial(cx.inputs.fixed, getattr(m, name)) for m in members])
