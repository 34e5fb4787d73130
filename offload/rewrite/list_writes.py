"""Lists of numbers that compiled code makes and then writes.

A list is a plain value until a write to it is met. Lowering then starts again, and the site that made the list makes
an array for it, in a dtype that holds every type that its items take.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.rewrite import conversions, elementwise, item_types, lists, views
from offload.rewrite.knowledge import LowerAgain
from offload.rewrite.syntax import USE_HOST
from offload.rewrite.values import Rows, Scalar, Table, Tuple, Value, View, describe

if TYPE_CHECKING:
    from offload.rewrite.context import Context

# Up to this length, each position has a type of its own.
SHORT = 16


def new_list(cx: "Context", items: Tuple | Table) -> Tuple | Table:
    """A list that Python would make here, and that holds what `items` holds now."""
    if isinstance(items, Table) and lists.is_written(items):
        items = _snapshot(cx, items)
    site, sites = cx.site(_positions(items)), list(cx.inputs.knowledge.lists)
    written = _as_written(cx, items, sites.index(site)) if site in sites else None
    return written or replace(items, cls=list, ref=None, site=site)


def _snapshot(cx: "Context", table: Table) -> Tuple | Table:
    if isinstance(table.length, Const) and table.length.value <= SHORT:
        return Tuple(tuple(lists.item(cx, table, Const(k)) for k in range(table.length.high)))
    copy = elementwise.tabulate(cx, (table.length,), lambda k: _number(lists.item(cx, table, k[0])))
    return lists.of_rows(Rows(copy, item_types.common(item_types.current(cx, table.column)).weak))


def _positions(items: Tuple | Table) -> int:
    return len(items.items) if isinstance(items, Tuple) and 0 < len(items.items) <= SHORT else 1


def _is_number(value: Value) -> bool:
    return isinstance(value, Scalar) and not value.enum


def _number(value: Value) -> Scalar:
    assert isinstance(value, Scalar)
    return value


def _as_written(cx: "Context", items: Tuple | Table, number: int) -> Table | None:
    if isinstance(items, Tuple):
        length: Expr = Const(len(items.items))
        samples: list[tuple[Expr | None, Value]] = [(Const(k), item) for k, item in enumerate(items.items)]
    else:
        with cx.collecting([]):
            length, samples = items.length, [(None, lists.item(cx, items, items.length))]
    if not all(_is_number(sample) for _, sample in samples):
        return None
    first = [(position, _number(sample)) for position, sample in samples]
    item_types.widen(cx, [number], first)
    view = views.allocate(cx, item_types.array_dtype(item_types.widest(cx, number)), (length,))
    if isinstance(items, Tuple):
        for k, (_, item) in enumerate(first):
            _store(cx, view, Const(k), item)
    else:
        cx.nest(view.shape, lambda k: _store(cx, view, k[0], _number(lists.item(cx, items, k[0]))))
    return lists.of_rows(Rows(view, weak=False, sites=frozenset([number])))


def set_item(cx: "Context", items: Tuple | Table, key: Value, value: Value) -> None:
    table = _writable(cx, items)
    place = poly.add(table.start, views.position(cx, conversions.to_index(cx, key), table.length))
    if not _is_number(value):
        cx.refuse(f"{describe(value)} cannot be stored in a list of numbers", f"store a number, or {USE_HOST}")
    item_types.widen(cx, table.column.sites, [(place, _number(value))])
    _store(cx, table.column.view, place, _number(value))


def _writable(cx: "Context", items: Tuple | Table) -> Table:
    if isinstance(items, Table) and lists.is_written(items):
        return items
    if items.site is None:
        cx.refuse("this list can only be read in compiled code", "pass an array, or write to a copy: `list(...)`")
    if items.site in cx.inputs.knowledge.lists:
        cx.refuse("only a list of numbers can be written in compiled code", f"use an array, or {USE_HOST}")
    item_types.add_site(cx, items.site)
    raise LowerAgain


def _store(cx: "Context", view: View, place: Expr, value: Scalar) -> None:
    held = conversions.cast(value, view.dtype)
    is_long = value.kind in "iu" and value.dtype.itemsize == 8
    if value.dtype != view.dtype and (is_long or not np.can_cast(value.dtype, view.dtype)):
        parts = zip(value.parts, conversions.cast(held, value.dtype).parts)
        same_sign = ops.eq(ops.lt(value.expr, 0), ops.lt(held.expr, 0))
        cx.refuse_unless(
            ops.and_(same_sign, *(ops.or_(ops.eq(a, b), ops.ne(a, a)) for a, b in parts)),
            f"this list also takes {view.dtype} items, and that type cannot hold this number exactly",
            "give the items one type: convert those of NumPy with `float(...)` or `int(...)`",
        )
    views.store(cx, view, (place,), held)
