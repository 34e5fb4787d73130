"""Lists of numbers that compiled code makes and then writes.

A list is a plain value until a write to it is met. Lowering then starts again, and the site that made the list makes
arrays for it, which hold every type that its items take.
"""

from collections.abc import Iterable
from dataclasses import replace

from offload.ir import poly
from offload.ir.expr import Const, Expr
from offload.rewrite.arrays import elementwise
from offload.rewrite.containers import lists, stores
from offload.rewrite.context import Context
from offload.rewrite.core import conversions, unions, views
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.tagged import Storage, storage_of
from offload.rewrite.core.values import Rows, Site, Store, Table, Tuple, Value, python

# Up to this length, a copy of a list has its items as values of their own.
SHORT = 16


def new_list(cx: Context, items: Tuple | Table) -> Tuple | Table | Store:
    """A list that Python would make here, and that holds what `items` holds now."""
    if cx.site() in cx.inputs.heap.promoted:
        return stores.filled(cx, items)
    if isinstance(items, Table) and lists.is_written(items):
        items = _snapshot(cx, items)
    if isinstance(items, Table) and not isinstance(items.column, Rows):
        items.column.root.is_copied = True
    site = cx.site()
    written = _as_written(cx, items, site) if site in cx.inputs.knowledge.lists else None
    return written or replace(items, cls=list, ref=None, site=site)


def _snapshot(cx: Context, table: Table) -> Tuple | Table:
    if isinstance(table.length, Const) and table.length.value <= SHORT:
        return Tuple(tuple(lists.item(cx, table, Const(k)) for k in range(table.length.high)))
    copies = [elementwise.copy(cx, elementwise.window_of(table, view)) for view in table.column.views]
    return lists.of_rows(storage_of(table.column).rows(copies))


def _as_written(cx: Context, items: Tuple | Table, site: Site) -> Table | None:
    if isinstance(items, Tuple):
        length: Expr = Const(len(items.items))
        samples = items.items
    else:
        with cx.collecting([]):
            length, samples = items.length, (lists.item(cx, items, items.length),)
    numbers = list(filter(unions.is_plain, samples))
    if len(numbers) < len(samples):
        return None
    _widen(cx, [site], Storage.of(numbers or [python(0)]))
    storage = cx.inputs.knowledge.lists[site]
    arrays = [views.allocate(cx, dtype, (length,)) for dtype in storage.dtypes]
    if isinstance(items, Tuple):
        lists.fill(cx, storage, arrays, (), items)
    else:
        cx.nest((length,), lambda index: lists.fill(cx, storage, arrays, index, lists.item(cx, items, *index)))
    return lists.of_rows(storage.rows(arrays, sites=frozenset([site])))


def _widen(cx: Context, sites: Iterable[Site], stored: Storage) -> None:
    """Note what the lists of these sites may hold. The code that follows cannot tell them apart."""
    known = cx.inputs.knowledge.lists
    old = {site: known[site] for site in sites}
    new = sum(old.values(), stored)
    known.update(dict.fromkeys(old, new))
    if any(storage.types and (storage.types, storage.fixed) != (new.types, new.fixed) for storage in old.values()):
        raise LowerAgain


def set_item(cx: Context, items: Tuple | Table, key: Value, value: Value) -> None:
    table = _writable(cx, items)
    place = poly.add(table.start, views.position(cx, conversions.to_index(cx, key), table.length))
    if not unions.is_plain(value):
        stores.promote(cx, items)
    _widen(cx, table.column.sites, Storage.of([value]))
    storage_of(table.column).store(cx, table.column.views, (place,), value, first=False)


def _writable(cx: Context, items: Tuple | Table) -> Table:
    if isinstance(items, Table) and lists.is_written(items):
        return items
    if items.site is None or items.site in cx.inputs.knowledge.lists:
        stores.promote(cx, items)
    cx.inputs.knowledge.lists[items.site] = Storage()
    raise LowerAgain
