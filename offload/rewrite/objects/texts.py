"""Text is rendered only when it is shown, and must still show values as they were when it was made.

If memory may have changed in between, lowering starts again, and the text gets its own copy of each array. The
caller's objects cannot be copied, so then the text is refused.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from offload.ir.expr import Var
from offload.memory.holdings import parts
from offload.rewrite.arrays import elementwise
from offload.rewrite.context import Context
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    Choice,
    Object,
    Row,
    Rows,
    Table,
    Text,
    Value,
    View,
    contents,
    is_frozen,
    map_contents,
    type_of,
)


def make(cx: Context, render: Callable[..., str], *operands: Value) -> Text:
    if cx.site() in cx.inputs.knowledge.kept_texts:
        operands = tuple(map(partial(_snapshot, cx), operands))
    return Text(render, operands, frozenset([(cx.site(), Var.next_serial())]))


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
    yield
    for text in cx.shown[count:]:
        _check(cx, text, start)


def _check(cx: Context, text: Text, before: int) -> None:
    held = list(contents(text.operands))
    refs = [part.column.ref if isinstance(part, Row) else getattr(part, "ref", None) for part in held]
    for site, time in ((site, time) for site, time in text.origins if time < before):
        can_change = any(ref and not is_frozen(type_of(part)) for part, ref in zip(held, refs))
        if (can_change and cx.last_change > time) or (
            cx.last_store > time and any(cx.binding.decide("{}({})", _holds_an_array, ref) for ref in refs if ref)
        ):
            cause = "this text is shown later than it is made, while what it shows may change"
            cx.refuse(cause, "put the numbers themselves in it, or print it at once")
        has_memory = any(isinstance(part, View | Object) for part in held)
        if has_memory and cx.last_write > time and site not in cx.inputs.knowledge.kept_texts:
            cx.inputs.knowledge.kept_texts.add(site)
            raise LowerAgain


def _holds_an_array(value: object) -> bool:
    return any(isinstance(part, np.ndarray) for part in parts([value], through_code=False))
