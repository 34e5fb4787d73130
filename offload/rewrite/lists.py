"""Lists that compiled code makes, whose length is known only at run time. Their items are the rows of an array."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Var
from offload.rewrite import conversions, elementwise, item_types, memory_order, strides, views
from offload.rewrite.values import Rows, Scalar, Site, Table, Tuple, Value, View, class_of

if TYPE_CHECKING:
    from offload.rewrite.context import Context

Put = Callable[[Expr, Value], None]


class _NotRows(Exception):
    """The items would not be the same as rows of an array."""


def of_rows(rows: Rows) -> Table:
    return Table(rows, ops.ZERO, rows.view.shape[0])


def is_written(table: Table) -> bool:
    """Whether it is a list of numbers that compiled code writes."""
    return isinstance(table.column, Rows) and bool(table.column.sites) and not table.column.nesting


def item(cx: "Context", table: Table, k: Expr) -> Value:
    """The item at a position that is known to be in bounds."""
    place = poly.add(table.start, k)
    found: Value = _row(cx, table.column, place) if isinstance(table.column, Rows) else table.column.item(cx, place)
    return found


def _row(cx: "Context", rows: Rows, k: Expr) -> Value:
    view = views.at(rows.view, (k,))
    if rows.sites and not rows.nesting:
        model = item_types.at(cx, rows, k)
        return replace(conversions.cast(views.load(cx, view), model.dtype), weak=model.weak)
    if not rows.nesting:
        return view if view.rank else replace(views.load(cx, view), weak=rows.weak)
    inner, length = replace(rows, view=view, nesting=rows.nesting[1:]), view.shape[0]
    site = None if inner.nesting else rows.innermost
    if rows.nesting[0] is Table:
        return replace(of_rows(inner), site=site)
    return Tuple(tuple(_row(cx, inner, Const(j)) for j in range(length.high)), rows.nesting[0], site=site)


def gather(cx: "Context", most: Expr, produce: Callable[[Put], Expr]) -> Table | None:
    """The list that `produce(put)` fills, with `put(position, item)`; it gives their number, which is at most `most`.

    None, with nothing emitted, unless the items are numbers, new arrays, or sequences of those, all of one shape.
    """
    start, made, body = Var.next_serial(), dict[object, Rows](), list[ir.Stmt]()

    def put(position: Expr, value: Value) -> None:
        weak, nesting = _form(cx, value)
        row, sites, innermost = _contents(cx, value)
        shape = row.shape if isinstance(row, View) else ()
        if any(var.serial > start and var not in cx.parameters for length in shape for var in length.free):
            raise _NotRows
        # Each item lies in memory as it would have alone.
        order = [0, *(axis + 1 for axis in (strides.quickest_order(row.rank, row) if isinstance(row, View) else ()))]
        block = ir.Array.fresh("temporary", row.dtype, [(most, *shape)[axis] for axis in order])
        view = views.unpermute(View.of(block), order)
        rows = made.setdefault((row.dtype, shape, weak, nesting, sites), Rows(view, weak, nesting, sites, innermost))
        if isinstance(value, View):
            memory_order.copied(cx, views.at(rows.view, (position,)), value)
        elementwise.fill(cx, views.at(rows.view, (position,)), row)

    lengths: list[Expr] = []
    try:
        end = cx.attempt(lambda: lengths.append(produce(put)), body)
    except _NotRows:
        return None
    # A loop's first tries, with other types, are thrown away; an unrolled loop may really mix types.
    stored = {stmt.array for stmt in walk.statements(body) if isinstance(stmt, ir.Store)}
    kept = [rows for rows in made.values() if rows.view.base in stored]
    if end is None or len(kept) != 1:
        return None
    cx.emit(ir.Alloc(kept[0].view.base))
    cx.body += body
    cx.state = end.state
    return Table(kept[0], ops.ZERO, lengths[0])


def _form(cx: "Context", value: Value) -> tuple[bool, tuple[type, ...]]:
    """As `Rows` has them: whether its numbers are weak, and the sequences round them."""
    match value:
        case Scalar(enum=None):
            return value.weak, ()
        case View() if value.rank and not value.dtype.fields and _is_new(cx, value):
            return False, ()
        case Table(Rows(view, weak, nesting, sites)) if not sites or _is_new(cx, view):
            return weak, (Table, *nesting)
        case Tuple(items, cls) if cls is not set and all(isinstance(part, Scalar) for part in items):
            kinds = set(map(class_of, items))
            if len(kinds) == 1:
                return _form(cx, items[0])[0], (cls,)
    raise _NotRows


def _contents(cx: "Context", value: Value) -> tuple[Scalar | View, frozenset[int], Site | None]:
    """An item's numbers, and as `Rows` has them the sites of its innermost lists."""
    match value:
        case Scalar() | View():
            return value, frozenset(), None
        case Table(Rows() as rows):
            numbers = elementwise.window_of(value, rows.view) if rows.sites else elementwise.as_array(cx, value)
            return numbers, rows.sites, rows.innermost if rows.nesting else value.site
    return elementwise.as_array(cx, value), frozenset(), value.site if isinstance(value, Tuple) else None


def _is_new(cx: "Context", view: View) -> bool:
    """Whether this iteration made the array, so that nothing can tell it from a copy."""
    return any(isinstance(stmt, ir.Alloc) and stmt.array.buffer is view.base.buffer for stmt in cx.body)
