"""Lists that compiled code makes, whose length is known only at run time. Their items are the rows of an array."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Var
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.context import Context
from offload.rewrite.core import strides, views
from offload.rewrite.core.tagged import Storage, storage_of
from offload.rewrite.core.unions import Number, NumberType, is_plain
from offload.rewrite.core.values import Rows, Site, Table, Tuple, Value, View

Put = Callable[[Expr, Value], None]


class _NotRows(Exception):
    """The items would not be the same as rows of an array."""


def of_rows(rows: Rows) -> Table:
    return Table(rows, ops.ZERO, rows.view.shape[0])


def is_written(table: Table) -> bool:
    """Whether it is a list of numbers that compiled code writes."""
    return isinstance(table.column, Rows) and bool(table.column.sites) and not table.column.nesting


def item(cx: Context, table: Table, k: Expr) -> Value:
    """The item at a position that is known to be in bounds."""
    place = poly.add(table.start, k)
    found: Value = _row(cx, table.column, place) if isinstance(table.column, Rows) else table.column.item(cx, place)
    return found


def _row(cx: Context, rows: Rows, k: Expr) -> Value:
    inner = replace(rows.with_views(lambda view: views.at(view, (k,))), nesting=rows.nesting[1:])
    if not rows.nesting:
        storage = storage_of(rows)
        if inner.view.rank:
            return replace(inner.view, tensor=storage.types[0].tensor)
        return rows.uniform or storage.load(cx, inner.views)
    site, length = None if inner.nesting else rows.innermost, inner.view.shape[0]
    if rows.nesting[0] is Table:
        return replace(of_rows(inner), site=site)
    return Tuple(tuple(_row(cx, inner, Const(j)) for j in range(length.high)), rows.nesting[0], site=site)


class _Form(NamedTuple):
    """What the items of one list have in common. The fields are as `Rows` has them."""

    shape: tuple[Expr, ...]
    nesting: tuple[type, ...] = ()
    sites: frozenset[Site] = frozenset()
    is_array: bool = False


def gather(cx: Context, most: Expr, produce: Callable[[Put], Expr], types: Storage | None = None) -> Table | None:
    """The list that `produce(put)` fills, with `put(position, item)`; it gives their number, which is at most `most`.

    None, with nothing emitted, unless the items are numbers, new arrays, or sequences of those, all of one shape.
    `types` are those of all their numbers, once a first try has found that they differ.
    """
    start, made, body = Var.next_serial(), dict[tuple[_Form, Storage], Rows](), list[ir.Stmt]()

    def put(position: Expr, value: Value) -> None:
        form, own = _form(cx, value)
        if any(var.serial > start and var not in cx.inputs.parameters for length in form.shape for var in length.free):
            raise _NotRows
        storage = own + types if types and not (form.sites or form.is_array) else own
        rows = made.setdefault((form, storage), _rows_for(value, form, storage, most))
        fill(cx, storage, rows.views, (position,), value)

    lengths: list[Expr] = []
    try:
        end = cx.attempt(lambda: lengths.append(produce(put)), body)
    except _NotRows:
        return None
    # A loop's first tries, with other types, are thrown away; an unrolled loop may really mix types.
    stored = {stmt.array for stmt in walk.statements(body) if isinstance(stmt, ir.Store)}
    kept = {key: rows for key, rows in made.items() if rows.view.base in stored}
    if end is None or len({form for form, _ in kept}) != 1:
        return None
    if len(kept) > 1:
        return None if types else gather(cx, most, produce, sum((storage for _, storage in kept), Storage()))
    (rows,) = kept.values()
    for view in rows.views:
        cx.emit(ir.Alloc(view.base))
    cx.adopt(body, end)
    return Table(rows, ops.ZERO, lengths[0])


def _form(cx: Context, value: Value) -> tuple[_Form, Storage]:
    match value:
        case View(cls=None) if value.rank and not value.dtype.fields and _is_new(cx, value):
            return _Form(value.shape, is_array=True), Storage((NumberType(value.dtype, tensor=value.tensor),))
        case Table(Rows() as rows) if not rows.sites or _is_new(cx, rows.view):
            shape, nesting = (value.length, *rows.view.shape[1:]), (Table, *rows.nesting)
            return _Form(shape, nesting, rows.sites, len(shape) > len(nesting)), storage_of(rows)
        case Tuple(items, cls) if cls is not set and items:
            form, parts = _Form((Const(len(items)),), (cls,)), items
        case _:
            form, parts = _Form(()), (value,)
    numbers = list(filter(is_plain, parts))
    if len(numbers) < len(parts):
        raise _NotRows
    return form, Storage.of(numbers)


def _rows_for(item: Value, form: _Form, storage: Storage, most: Expr) -> Rows:
    """Each item lies in memory as it would have alone."""
    rank = len(form.shape)
    order = [0, *(axis + 1 for axis in (strides.quickest_order(rank, item) if isinstance(item, View) else range(rank)))]
    shape = [(most, *form.shape)[axis] for axis in order]
    arrays = [views.unpermute(View.of(ir.Array.fresh("temporary", dtype, shape)), order) for dtype in storage.dtypes]
    innermost = (
        item.column.innermost if isinstance(item, Table) and item.column.nesting else getattr(item, "site", None)
    )
    uniform = None if storage.is_tagged else next(iter(storage.constants), None)
    return storage.rows(arrays, nesting=form.nesting, sites=form.sites, innermost=innermost, uniform=uniform)


def fill(cx: Context, storage: Storage, whole: Sequence[View], index: Sequence[Expr], value: Value) -> None:
    """Give the part of a list's arrays at `index` its first value."""
    arrays = [views.at(view, index) for view in whole]
    match value:
        case View():
            memory_order.copied(cx, arrays[0], value)
            elementwise.fill(cx, arrays[0], value)
        case Table(Rows() as rows):
            own, sources = storage_of(rows), [elementwise.window_of(value, view) for view in rows.views]
            cx.nest(sources[0].shape, lambda i: storage.store(cx, arrays, i, own.load(cx, sources, i), first=True))
        case Tuple(items):
            for k, part in enumerate(items):
                fill(cx, storage, arrays, (Const(k),), part)
        case _:
            assert isinstance(value, Number)
            storage.store(cx, arrays, (), value, first=True)


def _is_new(cx: Context, view: View) -> bool:
    """Whether this iteration made the array, so that nothing can tell it from a copy."""
    return any(isinstance(stmt, ir.Alloc) and stmt.array.buffer is view.base.buffer for stmt in cx.body)
