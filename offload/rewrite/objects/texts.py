"""Text is rendered only when it is shown, and must still show values as they were when it was made.

If memory may have changed in between, lowering starts again, and the text gets its own copy of each array. The
caller's objects cannot be copied, so then the text is refused.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from offload.errors import CompileError
from offload.ir import ops
from offload.ir.expr import Const, Expr, Var
from offload.memory.holdings import parts
from offload.rewrite.arrays import elementwise
from offload.rewrite.context import Context
from offload.rewrite.core import registry, views
from offload.rewrite.core.builder import NEVER_SETTLE
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    Choice,
    Constant,
    Object,
    Row,
    Rows,
    Scalar,
    Store,
    String,
    Table,
    Text,
    Value,
    View,
    contents,
    is_frozen,
    is_string,
    map_contents,
    numpy,
    python,
    type_of,
)

_SHORT = 32


def make(cx: Context, render: Callable[..., str], *operands: Value) -> Value:
    if cx.has_opaque(*operands):
        return cx.in_python(render, *operands)
    if cx.inputs.text_is_data and not cx.frame.function.source.is_message(cx.node):
        return registry.MEMBERS[str.__str__](cx, render, *operands)
    if cx.site() in cx.inputs.knowledge.kept_texts:
        operands = tuple(map(partial(_snapshot, cx), operands))
    return Text(render, operands, frozenset([(cx.site(), Var.next_serial())]))


def as_data(cx: Context, value: Value) -> String:
    if isinstance(value, String):
        return value
    if isinstance(value, Constant):
        return cx.inputs.string(value.value)
    cx.inputs.prefer_data()
    if isinstance(value, Scalar):  # an element of an array, which is padded with zeros
        codes = views.allocate(cx, value.expr.type.dtype, [Const(len(value.parts))])
        length: Expr = ops.ZERO
        for k, code in enumerate(value.parts):
            views.store(cx, codes, (Const(k),), numpy(code))
            length = ops.select(ops.eq(code, 0), length, k + 1)
        return String(replace(codes, shape=(cx.let("length", length),)))
    assert isinstance(value, Text)
    _check(cx, value, Var.next_serial())
    made = registry.MEMBERS[str.__str__](cx, value.render, *value.operands)
    data = cx.each(made, partial(as_data, cx))
    assert isinstance(data, String)
    return data


def item(cx: Context, text: String, k: Expr) -> Value:
    """The character or the byte at a position that is known to be in bounds."""
    if type_of(text) is bytes:
        return python(ops.cast(views.load(cx, text.codes, (k,)).expr, k.type))
    return String(replace(text.codes, origin=text.codes.subscript((k,)), shape=(ops.ONE,)))


def looked_into(cx: Context, value: Value) -> Value:
    """A string whose characters are wanted. Only short ones that the source spells out stay constants."""
    if isinstance(value, Constant) and type(value.value) in (str, bytes):
        ref = cx.inputs.origin(value)
        if len(value.value) > _SHORT or (ref and ref in cx.binding.arguments):
            cx.inputs.prefer_data()
        return as_data(cx, value) if cx.inputs.text_is_data else value
    return as_data(cx, value) if is_string(value) and not isinstance(value, Constant) else value


def _snapshot(cx: Context, value: Value) -> Value:
    def copied(part: Value) -> Value:
        match part:
            case View():
                return elementwise.copy(cx, part)
            case Table(Rows() as rows):
                return replace(part, column=rows.with_views(partial(elementwise.copy, cx)))
            case Choice() if any(isinstance(each, View) for each in contents([part])):
                return cx.each(part, partial(_snapshot, cx))
            case Object(cls, owner, None) if is_frozen(cls):
                twin = Object(cls, Var.next_serial())
                for name, field in cx.state.get(owner, {}).items():
                    cx.set(twin.owner, name, _snapshot(cx, field))
                return twin
        return part

    return map_contents(value, copied)


def show(cx: Context, text: Text) -> None:
    cx.shown.append(text)
    _check(cx, text, Var.next_serial())


@contextmanager
def repeating(cx: Context) -> Iterator[None]:
    """Round a loop, whose next iteration shows an older text after all that this one has changed."""
    start, count = Var.next_serial(), len(cx.shown)
    try:
        yield
    except CompileError as error:
        if error.cause == NEVER_SETTLE:  # as those of a string that grows do not
            cx.inputs.prefer_data()
        raise
    for text in cx.shown[count:]:
        _check(cx, text, start)


def _check(cx: Context, text: Text, before: int) -> None:
    held = list(contents(text.operands))
    fixed = [part.codes for part in held if isinstance(part, String)]
    refs = [part.column.ref if isinstance(part, Row) else getattr(part, "ref", None) for part in held]
    for site, time in ((site, time) for site, time in text.origins if time < before):
        can_change = any(ref and not (is_frozen(type_of(part)) or is_string(part)) for part, ref in zip(held, refs))
        has_store = any(isinstance(part, Store) for part in held)
        if (
            (can_change and cx.last_change > time)
            or (has_store and cx.last_write > time)
            or (cx.last_store > time and any(cx.binding.decide("{}({})", _holds_an_array, ref) for ref in refs if ref))
        ):
            cause = "this text is shown later than it is made, while what it shows may change"
            cx.refuse(cause, "put the numbers themselves in it, or print it at once")
        has_memory = any(isinstance(part, View | Object) and part not in fixed for part in held)
        if has_memory and cx.last_write > time and site not in cx.inputs.knowledge.kept_texts:
            cx.inputs.knowledge.kept_texts.add(site)
            raise LowerAgain


def _holds_an_array(value: object) -> bool:
    return any(isinstance(part, np.ndarray) for part in parts([value], through_code=False))
