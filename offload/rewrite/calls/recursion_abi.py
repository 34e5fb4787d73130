"""What goes into and out of a recursive helper, whose calls carry numbers only.

An object that compiled code built travels as its fields. A new array comes back in one that the caller makes for it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from offload.ir.expr import Var
from offload.rewrite.context import Context
from offload.rewrite.core.values import Bound, Choice, Dict, Object, Rows, String, Table, Tuple, Value, View


class Fields(Value):
    """Marks a `Bound` as an object of this class, whose fields are the keywords. Merging needs no more than that."""

    cls: type


class Output(Value):
    """Stands for one of the arrays that the caller made."""

    position: int


def _map(change: Callable[[Value], Value], value: Value) -> Value:
    match value:
        case Tuple(items) | Dict(items=items) if not value.ref:
            return replace(value, items=tuple(map(change, items)))
        case Table(Rows() as rows):
            return replace(value, column=rows.with_views(change))
        case String(codes):
            return String(change(codes))  # type: ignore[arg-type]
        case Choice(_, options):
            return replace(value, options=tuple(map(change, options)))
    return value


def pack(cx: Context, see: Callable[[Object | View], Value], value: Value, around: tuple[int, ...] = ()) -> Value:
    """`see` is shown each built object, and gives what stands for each array."""
    if isinstance(value, View):
        return see(value)
    if not isinstance(value, Object) or value.ref:
        return _map(partial(pack, cx, see, around=around), value)
    if value.owner in around:
        cx.refuse("an object that holds itself cannot go through a recursion", "pass its fields")
    see(value)
    fields = cx.state.get(value.owner, {})
    packed = pack(cx, see, Dict.of(fields), (*around, value.owner))
    assert isinstance(packed, Dict)
    return Bound(Fields(value.cls), (), packed)


def unpack(cx: Context, outputs: list[View], sealed: bool, value: Value) -> Value:
    """The objects are new ones. If `sealed`, they stand for others, and so cannot be changed."""
    match value:
        case Output(position):
            return outputs[position]
        case Bound(Fields(cls), _, fields):
            made = Object(cls, Var.next_serial())
            items = [unpack(cx, outputs, sealed, item) for item in fields.items]
            cx.state = {**cx.state, made.owner: dict(zip(fields.keys, items))}
            cx.inputs.sealed.update([made.owner] * sealed)
            return made
    return _map(partial(unpack, cx, outputs, sealed), value)
