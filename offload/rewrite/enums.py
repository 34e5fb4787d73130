"""Members of an `IntEnum`: Python ints that remember their class until something is computed from them."""

from dataclasses import replace
from enum import IntEnum
from functools import partial

from offload.ir import ops
from offload.ir.expr import Expr
from offload.rewrite.context import Context
from offload.rewrite.conversions import to_index
from offload.rewrite.values import Constant, Scalar, Value, python


def plain(value: Value) -> Value:
    return replace(value, enum=None) if isinstance(value, Scalar) and value.enum else value


def for_numpy(value: Value) -> Value:
    """To NumPy only `int` itself is weak, so a member is an int64."""
    return replace(value, weak=False, enum=None) if isinstance(value, Scalar) and value.enum else value


def look_up(cx: Context, cls: type[IntEnum], value: Value) -> Value:
    """`cls(value)`."""
    number = to_index(cx, value, ValueError)
    valid = ops.or_(*(ops.eq(number, member.value) for member in cls))
    cx.check(valid, ValueError, f"{{}} is not a valid {cls.__qualname__}", number)
    return replace(python(number), enum=cls)


def name_of(cx: Context, member: Scalar) -> Value:
    if not issubclass(member.enum, IntEnum):
        cx.refuse("the name of a flag cannot be compiled", "use its `.value`")
    members = list(member.enum)
    place: Expr = ops.ZERO
    for k, other in enumerate(members):
        place = ops.select(ops.eq(member.expr, other.value), k, place)
    return cx.switch(place, [partial(Constant, other.name) for other in members])
