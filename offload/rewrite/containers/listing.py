"""Making lists: `list(...)`, comprehensions, `+` and `*`. Their items are values of their own, or rows of an array."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.rewrite.containers import lists, stores
from offload.rewrite.containers.iteration import (
    LONGEST_UNROLLED,
    Comprehension,
    Consumer,
    Items,
    check_few,
    for_each,
    has_index,
    items_of,
    run_items,
    unpack,
)
from offload.rewrite.containers.list_writes import SHORT, new_list
from offload.rewrite.context import Context
from offload.rewrite.core import views
from offload.rewrite.core.conversions import to_index
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.registry import member
from offload.rewrite.core.values import (
    Adapter,
    Choice,
    Object,
    Row,
    Rows,
    Scalar,
    Store,
    Table,
    Tuple,
    Union,
    Value,
    contents,
    describe,
    python,
    type_of,
)
from offload.rewrite.objects import operators
from offload.rewrite.objects.attributes import special_method

_FEW_ITEMS = 8
# A list that `+` has given so many lengths is one that grows.
_MOST_LENGTHS = 3


def listed(cx: Context, value: Value) -> Value:
    """`list(value)`. A few items are values of their own, and so are any that cannot be the rows of an array."""
    if isinstance(value, Choice):
        return cx.each(value, partial(listed, cx))
    if isinstance(value, Adapter) and isinstance(value.kind, Comprehension) and isinstance(value.sources[0], Choice):
        return cx.each(value.sources[0], lambda option: listed(cx, replace(value, sources=(option,))))
    if isinstance(value, Store):
        return stores.filled(cx, value)
    return _plain_or_stored(cx, partial(_plain, cx, value), lambda: stores.filled(cx, value))


def as_tuple(cx: Context, value: Value = Tuple(())) -> Value:
    def plain() -> Value:
        return Tuple(tuple(unpack(cx, value)))

    return _plain_or_stored(cx, plain, lambda: replace(stores.filled(cx, value), cls=tuple))


def _plain(cx: Context, value: Value) -> Value:
    if isinstance(value, Adapter) and isinstance(value.kind, Comprehension) and value.kind.is_nested:
        return new_list(cx, _of_nested_loops(cx, value))
    return new_list(cx, as_rows(cx, value) or Tuple(tuple(unpack(cx, value))))


def _plain_or_stored(cx: Context, plain: Callable[[], Value], stored: Callable[[], Value]) -> Value:
    """A list is a store if it cannot be a plain value, or would be compiled for each number of stores in it."""
    site, kinds = cx.site(), cx.inputs.heap
    if site in kinds.promoted:
        return stored()
    try:
        made = plain()
    except CompileError:
        if cx.scope.target == "fpga" or site in kinds.promoted:
            raise
        kinds.promote(site)
    if type_of(made) is list and any(isinstance(part, Store) for part in contents([made])):
        kinds.promote(site)
    return made


def _of_nested_loops(cx: Context, comprehension: Adapter) -> Tuple | Table:
    """Separate items if they are few and no condition depends on data, and else rows."""
    first, others = count_of(cx, comprehension.sources[0]), comprehension.kind.inner_counts(cx, comprehension)
    if first is None or others is None:
        return Tuple(tuple(unpack(cx, comprehension)))
    most = poly.product(*views.checked_shape(cx, [first, *others]))
    if cx.decide(ops.le(most, LONGEST_UNROLLED)):
        with suppress(CompileError):
            body: list[ir.Stmt] = []
            end = cx.attempt(lambda: Tuple(tuple(unpack(cx, comprehension))), body)
            if end and isinstance(end.value, Tuple):
                cx.adopt(body, end)
                return end.value
    (most,) = views.checked_shape(cx, [most])
    rows = lists.gather(cx, most, partial(_put_some, cx, comprehension, most))
    return rows or Tuple(tuple(unpack(cx, comprehension)))


def as_rows(cx: Context, value: Value) -> Table | None:
    if isinstance(value, Table):
        return value if isinstance(value.column, Rows) or value.cls is list else None
    source, filters = value, False
    while isinstance(source, Adapter) and isinstance(clauses := source.kind, Comprehension):
        if clauses.is_nested:
            return None
        source, filters = source.sources[0], filters or not clauses.maps_one_to_one
    most = count_of(cx, source)
    if most is None or (not filters and cx.decide(ops.le(most, _FEW_ITEMS))):
        return None
    (most,) = views.checked_shape(cx, [most])
    return lists.gather(cx, most, partial(_put_some if filters else _put_all, cx, value, most))


def count_of(cx: Context, value: Value) -> Expr | None:
    """The number of items, without using any up. None if it takes more than an expression to know it."""
    if isinstance(value, Object | Row) or special_method(cx, value, "__iter__") or not has_index(cx, value):
        return None
    counts: list[Expr] = []
    body: list[ir.Stmt] = []
    cx.attempt(lambda: counts.append(items_of(cx, value).count), body)
    cx.body += body
    if not counts:
        raise Unreachable
    return counts[0]


def _put_each(cx: Context, items: Items, put: lists.Put, count: Expr | None = None) -> Expr:
    """`count` is the number of items, where the caller has a better expression for it."""
    positions = Items(ops.ZERO, items.count if count is None else count, python, items.unrolled and count is None)
    run_items(
        cx, replace(positions, bars=items.bars), Consumer(lambda k: put(to_index(cx, k), items.nth(to_index(cx, k))))
    )
    return positions.stop


def _put_all(cx: Context, value: Value, count: Expr, put: lists.Put) -> Expr:
    return _put_each(cx, items_of(cx, value), put, count)


def _put_some(cx: Context, value: Value, most: Expr, put: lists.Put) -> Expr:
    counter = Var.next_serial()

    def count() -> Expr:
        return ops.minimum(ops.maximum(to_index(cx, cx.state[counter]["count"]), 0), most)

    def append(item: Value) -> None:
        if isinstance(value, Adapter) and isinstance(value.kind, Comprehension) and value.kind.is_nested:
            cx.refuse_unless(ops.lt(count(), most), "this comprehension lengthens its own loops", "fill an array")
        put(count(), item)
        cx.set(counter, "count", python(poly.add(count(), 1)))

    cx.set(counter, "count", python(0))
    for_each(cx, value, Consumer(append))
    length = cx.let("length", count())
    cx.state = {owner: scope for owner, scope in cx.state.items() if owner != counter}
    return length


def _like(cx: Context, model: Tuple | Table, items: Sequence[Value]) -> Value:
    if model.cls is set:
        cx.fail(TypeError, "unsupported operand type: 'set'")
    return new_list(cx, Tuple(tuple(items))) if model.cls is list else Tuple(tuple(items))


@member(list.__add__)
def _concatenated(cx: Context, a: Tuple | Table, b: Tuple | Table) -> Value:
    if (a.cls is list) != (b.cls is list):
        cx.fail(TypeError, f"cannot concatenate {describe(a)} and {describe(b)}")
    if a.cls is not list:
        return _joined(cx, a, b)
    lengths = cx.inputs.heap.lengths[cx.site()]
    lengths.add(tuple(len(x.items) for x in (a, b) if isinstance(x, Tuple)))
    if len(lengths) > _MOST_LENGTHS and cx.site() not in cx.inputs.heap.promoted:
        cx.inputs.heap.promote(cx.site())
    return _plain_or_stored(
        cx,
        partial(_joined, cx, a, b),
        lambda: operators.in_place(cx, operators.OPERATORS["Add"], stores.filled(cx, a), b),
    )


def _joined(cx: Context, a: Tuple | Table, b: Tuple | Table) -> Value:
    if a.cls is list and Table in (type(a), type(b)):
        first, second = items_of(cx, a), items_of(cx, b)
        (count,) = views.checked_shape(cx, [poly.add(first.count, second.count)])

        def produce(put: lists.Put) -> Expr:
            _put_each(cx, first, put)
            _put_each(cx, second, lambda k, item: put(poly.add(first.count, k), item))
            return count

        if joined := lists.gather(cx, count, produce):
            return new_list(cx, joined)
        if not cx.decide(ops.le(count, LONGEST_UNROLLED)):
            cx.refuse("lists of any length can only be joined if their items have one shape", "use `np.concatenate`")
    return _like(cx, a, [*unpack(cx, a), *unpack(cx, b)])


@member(list.__mul__)
def _repeated(cx: Context, sequence: Tuple | Table, times: Value) -> Value:
    plain = partial(_plain_repeats, cx, sequence, times)
    return _plain_or_stored(cx, plain, lambda: stores.filled(cx, sequence, times)) if sequence.cls is list else plain()


def _plain_repeats(cx: Context, sequence: Tuple | Table, times: Value) -> Value:
    count = ops.maximum(cx.inputs.settle(to_index(cx, times), SHORT), 0)
    items = sequence.items if isinstance(sequence, Tuple) else ()
    is_short = isinstance(count, Const) and count.value <= SHORT
    if sequence.cls is list and len(items) == 1 and isinstance(items[0], Scalar | Union) and not is_short:
        (length,) = views.checked_shape(cx, [count])
        same = Items(ops.ZERO, length, lambda k: items[0])
        if filled := lists.gather(cx, length, partial(_put_each, cx, same)):
            return new_list(cx, filled)
    once, known = unpack(cx, sequence), cx.static(python(count), "the count", "use `np.zeros` or `np.tile`")
    check_few(cx, len(once) * known)
    return _like(cx, sequence, once * known)
