"""Looping over anything: ranges, arrays, tuples, lists, adapters and generator expressions."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import EnumType
from functools import partial, reduce

import numpy as np

from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.rewrite import lists, numbers, operators, views
from offload.rewrite.attributes import special_method
from offload.rewrite.builder import Unreachable, keep_all
from offload.rewrite.context import Context
from offload.rewrite.conversions import to_index
from offload.rewrite.library import registry
from offload.rewrite.list_writes import new_list
from offload.rewrite.values import (
    NONE,
    Adapter,
    Choice,
    Constant,
    Dict,
    Object,
    Range,
    Row,
    Rows,
    Space,
    State,
    Table,
    Text,
    Tuple,
    Value,
    View,
    constant,
    describe,
    python,
)

LONGEST_UNROLLED = 256
_FEW_ITEMS = 8


@dataclass(frozen=True)
class Consumer:
    """The body of a loop. `tidy` and `guess` are as `Builder.repeat` takes them; `names` are for the indices."""

    visit: Callable[[Value], None]
    tidy: Callable[[State], State] = keep_all
    guess: Callable[[State], State] = keep_all
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Items:
    """`item(k)` for `k` from `start` to below `stop`. If `unrolled`, they differ in kind and `k` is a constant."""

    start: Expr
    stop: Expr
    item: Callable[[Expr], Value]
    unrolled: bool = False

    @property
    def count(self) -> Expr:
        return ops.maximum(poly.sub(self.stop, self.start), 0)

    def nth(self, k: Expr) -> Value:
        return self.item(poly.add(self.start, k))


def adapter(cx: Context, kind: object, *sources: Value) -> Adapter:
    made = Adapter(kind, sources, Var.next_serial(), cx.frame if isinstance(kind, ast.AST) else None)
    cx.set(made.owner, "unused", NONE)
    return made


def _use(cx: Context, iterator: Adapter) -> None:
    if cx.state.get(iterator.owner, {}).get("unused") != NONE:
        cx.refuse("this iterator may have been used up already", "write the `zip`, `enumerate` or generator in place")
    cx.set(iterator.owner, "unused", Constant("used"))


def _range_items(cx: Context, span: Range) -> Items:
    if span.step is ops.ONE:
        return Items(span.start, span.stop, python)
    numbers.exact(cx, "sub", span.stop, span.start)
    count = views.trip_count(span.start, span.stop, span.step)
    return Items(ops.ZERO, count, lambda k: python(poly.add(span.start, poly.mul(span.step, k))))


def items_of(cx: Context, value: Value) -> Items:
    cx.inputs.consult(value)
    match value:
        case Range():
            return _range_items(cx, value)
        case Space(ranges, False):
            return _range_items(cx, ranges[0])
        case View() if value.rank:
            return Items(ops.ZERO, value.shape[0], lambda k: views.element(cx, views.at(value, (k,))))
        case View() if value.dtype.names:
            fields = (views.element(cx, views.record_field(cx, value, name)) for name in value.dtype.names)
            return items_of(cx, Tuple(tuple(fields)))
        case Table():
            return Items(ops.ZERO, value.length, partial(lists.item, cx, value))
        case Tuple(cls=cls, ref=None) if cls is set:
            cx.refuse("a set of computed items can only be searched with `in`", "use a tuple")
        case Tuple(items) if not special_method(cx, value, "__iter__"):
            cases = [partial(items.__getitem__, k) for k in range(len(items))]
            return Items(ops.ZERO, Const(len(items)), lambda k: cx.switch(k, cases), unrolled=True)
        case Dict(keys):
            return items_of(cx, Tuple(tuple(map(cx.inputs.fixed, keys))))
        case Constant(str(text)):
            return items_of(cx, constant(tuple(text)))
        case Constant(bytes(data)):
            return items_of(cx, list_of_bytes(cx, data))
        case Constant(EnumType() as members):
            return items_of(cx, Tuple(tuple(map(cx.inputs.fixed, members))))
        case Adapter(ast.GeneratorExp() | ast.ListComp() as node) if _maps_one_to_one(node):
            _use(cx, value)
            source = items_of(cx, value.sources[0])
            return replace(source, item=lambda k: registry.HOOKS["element"](cx, value, source.item(k)))
        case Adapter(kind) if not isinstance(kind, ast.AST):
            _use(cx, value)
            return _adapted(cx, value)
        case Text():
            operators.refuse_text(cx)
        case Adapter() | Space() | Choice():
            cx.refuse("this can only be the subject of a plain `for`", "write the loop out, with an index")
    if method := special_method(cx, value, "__iter__"):
        return items_of(cx, cx.call(method, ()))
    if special_method(cx, value, "__getitem__") or hasattr(getattr(value, "value", None), "__iter__"):
        cx.refuse(f"looping over {describe(value)} cannot be compiled", "loop over `range(len(...))`")
    cx.fail(TypeError, f"{describe(value)} is not iterable")


def _maps_one_to_one(node: ast.GeneratorExp | ast.ListComp) -> bool:
    return len(node.generators) == 1 and not node.generators[0].ifs


def list_of_bytes(cx: Context, data: bytes) -> Table:
    view = cx.inputs.fixed(np.array(list(data), np.int64))
    assert isinstance(view, View)
    return lists.of_rows(Rows(view, weak=True))


def _adapted(cx: Context, iterator: Adapter) -> Items:
    kind, (extra, *sources) = iterator.kind, iterator.sources
    parts = [items_of(cx, source) for source in sources]
    count = reduce(ops.minimum, (part.count for part in parts)) if parts else ops.ZERO
    if kind is zip and operators.truth(cx, extra) is not ops.FALSE:
        alike = ops.and_(*(ops.eq(part.count, parts[0].count) for part in parts))
        cx.check(ops.or_(ops.not_(operators.truth(cx, extra)), alike), ValueError, "zip() arguments differ in length")

    def item(k: Expr) -> Value:
        if kind is reversed:
            return parts[0].nth(poly.sub(poly.sub(count, 1), k))
        found = tuple(part.nth(k) for part in parts)
        if kind is enumerate:
            return Tuple((python(numbers.exact(cx, "add", to_index(cx, extra), k)), *found))
        return Tuple(found) if kind is zip else cx.call(extra, found) if kind is map else found[0]

    return Items(ops.ZERO, count, item, any(part.unrolled for part in parts))


def for_each(cx: Context, value: Value, consumer: Consumer) -> None:
    if isinstance(value, Choice):
        cx.each(value, lambda option: for_each(cx, option, consumer))
    elif isinstance(value, Space):
        registry.HOOKS["space"](cx, value, consumer)
    elif isinstance(value, Adapter) and isinstance(value.kind, ast.AST):
        _use(cx, value)
        registry.HOOKS["generate"](cx, value, consumer)
    else:
        run_items(cx, items_of(cx, value), consumer)


def run_items(
    cx: Context, items: Items, consumer: Consumer, order: ir.Order = ir.Order.SEQUENTIAL, hints: ir.Hints = ir.Hints()
) -> None:
    if items.unrolled:
        for k in range(items.count.high):
            cx.branch(ops.lt(k, items.count), partial(_visit, consumer, items, Const(k)), tidy=consumer.tidy)
        return
    reorder = order is not ir.Order.SEQUENTIAL
    loop = cx.counted(next(iter(consumer.names), "i"), items.start, items.stop, order, reorder)
    loop = replace(loop, hints=replace(hints, literal=hints.literal or loop.hints.literal))
    cx.repeat(loop, partial(_visit, consumer, items, loop.index), consumer.tidy, consumer.guess(cx.state))


def _visit(consumer: Consumer, items: Items, k: Expr) -> None:
    consumer.visit(items.item(k))


def unpack(cx: Context, value: Value, count: int | None = None) -> list[Value]:
    """All the items, whose number is `count` if given, and must otherwise be known when compiling."""
    if isinstance(value, Adapter) and isinstance(value.kind, ast.AST):
        _use(cx, value)
        value = registry.HOOKS["gather"](cx, value)
    if isinstance(value, Choice):
        value = cx.each(value, lambda option: Tuple(tuple(unpack(cx, option, count))))
    items = items_of(cx, value)
    if count is None:
        count = cx.static(python(items.count), "the number of items", "fill an array in a loop")
        check_few(cx, count)
    cx.check(ops.eq(items.count, count), ValueError, f"cannot unpack {{}} values into {count}", items.count)
    return [items.nth(Const(k)) for k in range(count)]


def check_few(cx: Context, count: int) -> None:
    if count > LONGEST_UNROLLED:
        cx.refuse(f"{count} separate items are more than the limit of {LONGEST_UNROLLED}", "use an array")


def listed(cx: Context, value: Value) -> Value:
    """`list(value)`. A few items are values of their own, and so are any that cannot be the rows of an array."""
    if isinstance(value, Choice):
        return cx.each(value, partial(listed, cx))
    if isinstance(value, Adapter) and isinstance(value.kind, ast.GeneratorExp | ast.ListComp):
        if isinstance(source := value.sources[0], Choice):
            return cx.each(source, lambda option: listed(cx, replace(value, sources=(option,))))
        if len(value.kind.generators) > 1:
            return new_list(cx, _of_nested_loops(cx, value))
    return new_list(cx, _as_rows(cx, value) or Tuple(tuple(unpack(cx, value))))


def _of_nested_loops(cx: Context, comprehension: Adapter) -> Tuple | Table:
    """Separate items if they are few and no condition depends on data, and else rows."""
    first, others = count_of(cx, comprehension.sources[0]), registry.HOOKS["inner counts"](cx, comprehension)
    if first is None or not isinstance(others, Tuple):
        return Tuple(tuple(unpack(cx, comprehension)))
    most = poly.product(*views.checked_shape(cx, [first, *(to_index(cx, count) for count in others.items)]))
    if cx.decide(ops.le(most, LONGEST_UNROLLED)):
        with suppress(CompileError):
            body: list[ir.Stmt] = []
            end = cx.attempt(lambda: Tuple(tuple(unpack(cx, comprehension))), body)
            if end and isinstance(end.value, Tuple):
                cx.body += body
                cx.state = end.state
                return end.value
    (most,) = views.checked_shape(cx, [most])
    rows = lists.gather(cx, most, partial(_put_some, cx, comprehension, most))
    return rows or Tuple(tuple(unpack(cx, comprehension)))


def _as_rows(cx: Context, value: Value) -> Table | None:
    if isinstance(value, Table):
        return value if isinstance(value.column, Rows) or value.cls is list else None
    source, filters = value, False
    while isinstance(source, Adapter) and isinstance(node := source.kind, ast.GeneratorExp | ast.ListComp):
        if len(node.generators) > 1:
            return None
        source, filters = source.sources[0], filters or not _maps_one_to_one(node)
    most = count_of(cx, source)
    if most is None or (not filters and cx.decide(ops.le(most, _FEW_ITEMS))):
        return None
    (most,) = views.checked_shape(cx, [most])
    return lists.gather(cx, most, partial(_put_some if filters else _put_all, cx, value, most))


def count_of(cx: Context, value: Value) -> Expr | None:
    """The number of items, without using any up. None if it takes more than an expression to know it."""
    if isinstance(value, Choice | Object | Row) or (isinstance(value, Space) and value.tuples):
        return None
    if isinstance(value, Adapter) and isinstance(node := value.kind, ast.GeneratorExp) and not _maps_one_to_one(node):
        return None
    counts: list[Expr] = []
    body: list[ir.Stmt] = []
    cx.attempt(lambda: counts.append(items_of(cx, value).count), body)
    cx.body += body
    if not counts:
        raise Unreachable
    return counts[0]


def put_each(cx: Context, items: Items, put: lists.Put, count: Expr | None = None) -> Expr:
    """`count` is the number of items, where the caller has a better expression for it."""
    positions = Items(ops.ZERO, items.count if count is None else count, python, items.unrolled and count is None)
    run_items(cx, positions, Consumer(lambda k: put(to_index(cx, k), items.nth(to_index(cx, k)))))
    return positions.stop


def _put_all(cx: Context, value: Value, count: Expr, put: lists.Put) -> Expr:
    return put_each(cx, items_of(cx, value), put, count)


def _put_some(cx: Context, value: Value, most: Expr, put: lists.Put) -> Expr:
    counter = Var.next_serial()

    def count() -> Expr:
        return ops.minimum(ops.maximum(to_index(cx, cx.state[counter]["count"]), 0), most)

    def append(item: Value) -> None:
        if isinstance(value, Adapter) and len(getattr(value.kind, "generators", ())) > 1:
            cx.refuse_unless(ops.lt(count(), most), "this comprehension lengthens its own loops", "fill an array")
        put(count(), item)
        cx.set(counter, "count", python(poly.add(count(), 1)))

    cx.set(counter, "count", python(0))
    for_each(cx, value, Consumer(append))
    length = cx.let("length", count())
    cx.state = {owner: scope for owner, scope in cx.state.items() if owner != counter}
    return length
