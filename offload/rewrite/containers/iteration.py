"""Looping over anything: ranges, arrays, tuples, lists, adapters and generator expressions."""

import ast
import operator
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from enum import EnumType
from functools import partial, reduce
from typing import Any

import numpy as np

from offload.ir import heap, ops, poly, walk
from offload.ir import nodes as ir
from offload.ir.expr import Const, Expr, Var
from offload.records import record
from offload.rewrite.arrays.tensors import indexing as tensors
from offload.rewrite.containers import iterators, lists, meters, stores
from offload.rewrite.containers.iterators import GENERATORS
from offload.rewrite.context import Context
from offload.rewrite.core import views
from offload.rewrite.core.builder import Join, keep_all
from offload.rewrite.core.conversions import to_index
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    NONE,
    Adapter,
    Choice,
    Constant,
    Dict,
    Guest,
    Native,
    Object,
    Opaque,
    Range,
    Rows,
    Scalar,
    Space,
    State,
    Store,
    String,
    Table,
    Tuple,
    Value,
    View,
    constant,
    describe,
    is_stored_sequence,
    python,
    type_of,
)
from offload.rewrite.objects import operators, texts
from offload.rewrite.objects.attributes import set_field, special_method
from offload.rewrite.scalars import numbers

LONGEST_UNROLLED = 256
_ONE_BY_ONE = "unpack them into names first, as in `a, b = ...`, or loop over them"


@record
class Consumer:
    """The body of a loop. `tidy` and `guess` are as `Builder.repeat` takes them; `names` are for the indices."""

    visit: Callable[[Value], None]
    tidy: Callable[[State], State] = keep_all
    guess: Callable[[State], State] = keep_all
    names: Sequence[str] = ()


@record
class Items:
    """`item(k)` for `k` from `start` to below `stop`. If `unrolled`, they differ in kind and `k` is a constant."""

    start: Expr
    stop: Expr
    item: Callable[[Expr], Value]
    unrolled: bool = False
    # The stores that they come from, each with the length that it had, and the most items that other sources give.
    stores: tuple[tuple[Store, Expr], ...] = ()
    most: Expr | None = None
    # The progress bars that a loop over them moves, and how many of its innermost iterations an item stands for.
    bars: tuple[Value, ...] = ()
    weight: Expr = ops.ONE

    @property
    def count(self) -> Expr:
        return ops.maximum(poly.sub(self.stop, self.start), 0)

    def nth(self, k: Expr) -> Value:
        return self.item(poly.add(self.start, k))


@record
class Comprehension(ABC):
    """The clauses of a comprehension or generator expression, which is the `kind` of its `Adapter`."""

    node: ast.GeneratorExp | ast.ListComp

    @property
    def is_nested(self) -> bool:
        return len(self.node.generators) > 1

    @property
    def maps_one_to_one(self) -> bool:
        return not (self.is_nested or self.node.generators[0].ifs)

    @abstractmethod
    def produce(self, cx: Context, generator: Adapter, emit: Callable[[Value], None], loop: Consumer | None) -> None:
        """Run its loops: as `loop` says, or else unrolled."""

    @abstractmethod
    def element(self, cx: Context, generator: Adapter, item: Value) -> Value:
        """What it makes of one item, if it maps one to one."""

    @abstractmethod
    def function(self, generator: Adapter) -> Value:
        """The generator function that it is short for."""

    @abstractmethod
    def inner_counts(self, cx: Context, generator: Adapter) -> list[Expr] | None:
        """The length of each loop after the first, or None unless all are known before it starts."""


class Generator(ABC):
    """The body of a generator function, which is the `kind` of its `Adapter`."""

    @abstractmethod
    def push(self, cx: Context, generator: Adapter, consumer: Consumer) -> None:
        """Run it to its end."""

    @abstractmethod
    def cursor(self, cx: Context, generator: Adapter) -> Value:
        """Its place before it starts."""


def adapter(cx: Context, kind: object, *sources: Value) -> Value:
    """An iterator. Most are used once, and need no place of their own. For the others, lowering starts again."""
    if kind is not reversed and not isinstance(kind, Generator):
        extra = sources[: not isinstance(kind, Comprehension)]
        sources = (*extra, *(opened(cx, source) for source in sources[len(extra) :]))
    frame, site = cx.frame if isinstance(kind, Comprehension) else None, (cx.site(), kind)
    made = Adapter(kind, sources, Var.next_serial(), frame, site)
    cx.set(made.owner, "unused", NONE)
    return resumable(cx, made) if site in cx.inputs.knowledge.resumed else made


def lazily(cx: Context, is_users: bool) -> AbstractContextManager[None]:
    """Round the code that works out an iterator's next item, from which a `StopIteration` cannot just escape."""
    return cx.within(iterating=(is_users, cx.scope.handlers))


def _use(cx: Context, iterator: Adapter) -> None:
    if cx.state.get(iterator.owner, {}).get("unused") != NONE:
        cx.inputs.knowledge.resumed.add(iterator.site)
        raise LowerAgain
    cx.set(iterator.owner, "unused", Constant("used"))


def opened(cx: Context, value: Value) -> Value:
    """What an object's `__iter__` gives; any other value as it is."""
    if isinstance(value, Guest):
        return cx.in_python(iter, value)
    method = special_method(cx, value, "__iter__")
    return cx.call(method, ()) if method else value


def is_iterator(cx: Context, value: Value) -> bool:
    return isinstance(value, Adapter) or bool(special_method(cx, value, "__next__"))


def has_index(cx: Context, value: Value) -> bool:
    """Whether `items_of` takes a value that is opened. The others give their items only one after another."""
    match value:
        case Adapter(Comprehension() as clauses, sources):
            return clauses.maps_one_to_one and has_index(cx, sources[0])
        case Adapter(kind, (strict, *_)) if kind is zip and strict != NONE and _may_change_length(value):
            return False
        case Adapter(kind, (_, *sources)) if not isinstance(kind, Generator):
            return kind is reversed or all(has_index(cx, source) for source in sources)
    return not (isinstance(value, Choice) or (isinstance(value, Space) and value.tuples) or is_iterator(cx, value))


def _may_change_length(value: Value) -> bool:
    return any(map(_may_change_length, value.sources)) if isinstance(value, Adapter) else isinstance(value, Store)


def _as_generator(cx: Context, value: Value) -> Adapter:
    """A generator with the same items, which is used now."""
    if isinstance(value, Adapter):
        _use(cx, value)
        if isinstance(kind := value.kind, Generator):
            return value
        function = kind.function(value) if isinstance(kind, Comprehension) else cx.inputs.fixed(GENERATORS[kind])
        made = cx.call(function, value.sources)
    else:
        made = cx.run(iterators.grid, *value.ranges) if isinstance(value, Space) else cx.run(iterators.drained, value)
    assert isinstance(made, Adapter)
    return made


def cursor_of(cx: Context, value: Value) -> Value:
    """The place before the first item, as a value. `step` gives an item and the next place."""
    if isinstance(value := opened(cx, value), Choice):
        return cx.each(value, partial(cursor_of, cx))
    if isinstance(value, Adapter) and value.kind is reversed:
        _use(cx, value)
        return Native(_step_back, (value.sources[1], python(items_of(cx, value.sources[1]).count)))
    if isinstance(value, Adapter) or not has_index(cx, value):
        generator = _as_generator(cx, value)
        cursor: Value = generator.kind.cursor(cx, generator)
        return cursor
    items_of(cx, value)
    return Native(_step_on, (value.ranges[0] if isinstance(value, Space) else value, python(0)))


def step(cx: Context, cursor: Value, ended: Callable[[], Any], thrown: Value = NONE) -> tuple[Value, ...]:
    """`ended` leaves, if there is no item."""
    found: Any = cx.each(cursor, lambda place: place.call(cx, ended, thrown, *place.held))  # type: ignore[attr-defined]
    return tuple(found.items)


def _step_on(cx: Context, ended: Callable[[], Any], _: Value, source: Value, done: Scalar) -> Value:
    items = items_of(cx, source)
    cx.branch(ops.ge(done.expr, items.count), ended)
    return Tuple((items.nth(ops.maximum(done.expr, 0)), Native(_step_on, (source, python(poly.add(done.expr, 1))))))


def _step_back(cx: Context, ended: Callable[[], Any], _: Value, source: Value, left: Scalar) -> Value:
    items, k = items_of(cx, source), poly.sub(left.expr, 1)
    cx.branch(ops.or_(ops.lt(k, 0), ops.ge(k, items.count)), ended)
    return Tuple((items.nth(k), Native(_step_back, (source, python(k)))))


_FINISHED = Native(lambda cx, ended, thrown: ended())


def resumable(cx: Context, items: Value) -> Value:
    if type_of(items) is iterators.Resumable:
        return items
    made = Object(iterators.Resumable, Var.next_serial())
    cx.set(made.owner, "cursor", cursor_of(cx, items))
    return made


def advance(cx: Context, iterator: Object, *default: Value, thrown: Value = NONE) -> Value:
    def lower(out: Join) -> Value:
        cursor = cx.state[iterator.owner]["cursor"]
        set_field(cx, iterator, "cursor", _FINISHED)
        ended = partial(cx.jump, out, *default) if default else partial(cx.run, iterators.stop)
        item, cursor = step(cx, cursor, ended, thrown)
        cx.set(iterator.owner, "cursor", cursor)
        return item

    return cx.joined("next", lower, keep_all)


def _range_items(cx: Context, span: Range) -> Items:
    if span.step is ops.ONE:
        return Items(span.start, span.stop, python)
    numbers.exact(cx, "sub", span.stop, span.start)
    count = views.trip_count(span.start, span.stop, span.step)
    return Items(ops.ZERO, count, lambda k: python(poly.add(span.start, poly.mul(span.step, k))))


def items_of(cx: Context, value: Value) -> Items:
    value = texts.looked_into(cx, cx.inputs.current(cx.state, value))
    match value:
        case String(codes):
            return Items(ops.ZERO, codes.shape[0], partial(texts.item, cx, value))
        case Range():
            return _range_items(cx, value)
        case Guest():
            return items_of(cx, opened(cx, value))
        case Opaque():
            listed = cx.in_python(list, value)
            count = ops.maximum(to_index(cx, cx.in_python(len, listed)), 0)
            return Items(ops.ZERO, count, lambda k: cx.in_python(operator.getitem, listed, python(k)))
        case Space(ranges, False):
            return replace(_range_items(cx, ranges[0]), bars=value.bars)
        case View() if value.rank:
            return Items(ops.ZERO, value.shape[0], lambda k: tensors.element(cx, views.at(value, (k,))))
        case View() if value.dtype.names:
            fields = (views.element(cx, views.record_field(cx, value, name)) for name in value.dtype.names)
            return items_of(cx, Tuple(tuple(fields)))
        case Table():
            return Items(ops.ZERO, value.length, partial(lists.item, cx, value))
        case Store() if is_stored_sequence(value) and not special_method(cx, value, "__iter__"):
            length = stores.read(cx, value)
            return Items(ops.ZERO, length, partial(_stored_item, cx, value), stores=((value, length),))
        case Tuple(cls=cls, ref=None) if cls is set:
            stores.promote(cx, value)
        case Tuple(items) if not special_method(cx, value, "__iter__"):
            # A host node in the loop may change an item that is still to come.
            cases = [lambda k=k: cx.inputs.current(cx.state, value).items[k] for k in range(len(items))]
            return Items(ops.ZERO, Const(len(items)), lambda k: cx.switch(k, cases), unrolled=True)
        case Dict(keys):
            return items_of(cx, Tuple(tuple(map(cx.inputs.fixed, keys))))
        case Constant(str(text)):
            check_few(cx, len(text))
            return items_of(cx, constant(tuple(text)))
        case Constant(bytes(data)):
            return items_of(cx, list_of_bytes(cx, data))
        case Constant(EnumType() as members):
            return items_of(cx, Tuple(tuple(map(cx.inputs.fixed, members))))
        case Adapter(Comprehension(maps_one_to_one=True) as clauses):
            _use(cx, value)
            source = items_of(cx, value.sources[0])
            return replace(source, item=lambda k: clauses.element(cx, value, source.item(k)))
        case Adapter(kind) if not isinstance(kind, Comprehension | Generator):
            _use(cx, value)
            return _adapted(cx, value)
        case _ if not has_index(cx, value):
            cx.refuse("this can only be the subject of a plain `for`", "write the loop out, with an index")
    if method := special_method(cx, value, "__iter__"):
        return items_of(cx, cx.call(method, ()))
    if special_method(cx, value, "__getitem__") or hasattr(getattr(value, "value", None), "__iter__"):
        cx.refuse(f"looping over {describe(value)} cannot be compiled", "loop over `range(len(...))`")
    cx.fail(TypeError, f"{describe(value)} is not iterable")


def _stored_item(cx: Context, store: Store, k: Expr) -> Value:
    cx.refuse_unless(ops.lt(k, stores.read(cx, store)), "this list shrinks while it is being read", "loop over a copy")
    return stores.get(cx, store, k)


def list_of_bytes(cx: Context, data: bytes) -> Table:
    view = cx.inputs.fixed(np.array(list(data), np.int64))
    assert isinstance(view, View)
    return lists.of_rows(Rows(view, weak=True))


def _adapted(cx: Context, iterator: Adapter) -> Items:
    kind, (extra, *sources) = iterator.kind, iterator.sources
    parts = [items_of(cx, source) for source in sources]
    count = reduce(ops.minimum, (part.count for part in parts)) if parts else ops.ZERO
    shortest, is_strict = count, operators.truth(cx, extra) if kind is zip else ops.FALSE
    is_uneven = ops.and_(is_strict, ops.or_(ops.FALSE, *(ops.ne(part.count, parts[0].count) for part in parts)))
    if may_raise := cx.decide(is_uneven) is not False:  # Python raises only on asking for the item that is missing.
        count = poly.add(count, ops.cast(is_uneven, count.type))

    def item(k: Expr) -> Value:
        if may_raise:
            cx.check(ops.lt(k, shortest), ValueError, "zip() arguments differ in length")
        if kind is reversed:
            return parts[0].nth(poly.sub(poly.sub(count, 1), k))
        found = tuple(part.nth(k) for part in parts)
        if kind is enumerate:
            return Tuple((python(numbers.exact(cx, "add", to_index(cx, extra), k)), *found))
        with lazily(cx, is_users=False):
            return Tuple(found) if kind is zip else cx.call(extra, found) if kind is map else found[0]

    live = () if kind is reversed else tuple(store for part in parts for store in part.stores)
    limits = [limit for part in parts if (limit := part.most if part.stores else part.count) is not None]
    most = reduce(ops.minimum, limits) if live and limits else None
    bars = (*[extra] * (kind is iterators.metered), *(bar for part in parts for bar in part.bars))
    return Items(ops.ZERO, count, item, any(part.unrolled for part in parts), live, most, bars)


def for_each(cx: Context, value: Value, consumer: Consumer) -> None:
    if isinstance(value := opened(cx, value), Choice):
        cx.each(value, lambda option: for_each(cx, option, consumer))
    elif isinstance(value, Opaque):
        cx.joined("done", partial(_pull, cx, cx.in_python(iter, value), consumer), consumer.tidy)
    elif isinstance(value, Space):
        value.run(cx, value, consumer)
    elif isinstance(value, Adapter) and isinstance(value.kind, Comprehension):
        _use(cx, value)
        value.kind.produce(cx, value, consumer.visit, consumer)
    elif not has_index(cx, value):
        generator = _as_generator(cx, value)
        generator.kind.push(cx, generator, consumer)
    else:
        run_items(cx, items_of(cx, value), consumer)


def _pull(cx: Context, iterator: Value, consumer: Consumer, done: Join) -> None:
    """Python's own iterator gives each item only when it is needed."""

    def trip() -> None:
        item = cx.in_python(next, iterator, iterator)
        cx.branch(operators.identical(cx, item, iterator), partial(cx.jump, done))
        consumer.visit(item)

    cx.repeat(ir.Loop(()), trip, consumer.tidy, consumer.guess(cx.state))
    raise Unreachable


def run_items(
    cx: Context, items: Items, consumer: Consumer, order: ir.Order = ir.Order.SEQUENTIAL, hints: ir.Hints = ir.Hints()
) -> None:
    if items.bars:
        return _run_metered(cx, items, consumer, order, hints)
    if items.unrolled:
        for k in range(items.count.high):
            cx.branch(ops.lt(k, items.count), partial(_visit, consumer, items, Const(k)), tidy=consumer.tidy)
        return
    site, kinds = cx.site(), cx.inputs.heap
    if items.stores and site in kinds.restless:
        cx.joined("done", partial(_while_items_last, cx, items, consumer), consumer.tidy)
        return
    reorder = order is not ir.Order.SEQUENTIAL
    loop = cx.counted(next(iter(consumer.names), "i"), items.start, items.stop, order, reorder)
    loop = replace(loop, hints=replace(hints, literal=hints.literal or loop.hints.literal), is_users=True)
    cx.repeat(loop, partial(_visit, consumer, items, loop.index), consumer.tidy, consumer.guess(cx.state))
    if items.stores and any(_may_resize(stmt, items) for stmt in walk.statements(cx.body[-1:])):
        kinds.restless.add(site)
        kinds.is_stale = True


def _run_metered(cx: Context, items: Items, consumer: Consumer, order: ir.Order, hints: ir.Hints) -> None:
    is_counted = not (items.unrolled or (items.stores and cx.site() in cx.inputs.heap.restless))
    depth = cx.scope.parallel_depth - (order is not ir.Order.SEQUENTIAL)
    with cx.within(parallel_depth=depth):
        metering = meters.Metering(cx, items.bars, items.count if is_counted else Const(-1), items.weight)

    def visit(item: Value) -> None:
        consumer.visit(item)
        metering.pace(ops.ONE)

    bare = replace(items, bars=())
    run_items(
        cx, bare, consumer if is_counted else replace(consumer, visit=visit), order, replace(hints, bar=metering.bar)
    )
    metering.end(items.count if is_counted else ops.ZERO)


def _may_resize(stmt: ir.Stmt, items: Items) -> bool:
    written = stmt.writes if isinstance(stmt, heap.Append) else ir.stored_by(stmt)
    return type(stmt) is ir.Call or any(
        x.buffer is store.kind.root.headers for x in written for store, _ in items.stores
    )


def _while_items_last(cx: Context, items: Items, consumer: Consumer, done: Join) -> None:
    """A loop over stores that its body may lengthen or shorten."""
    counter, firsts = Var.next_serial(), [stores.read(cx, store, heap.DATA) for store, _ in items.stores]

    def trip() -> None:
        k = to_index(cx, cx.state[counter]["k"])
        lengths = [stores.read(cx, store) for store, _ in items.stores]
        for (store, old), length, first in zip(items.stores, lengths, firsts):
            if store.cls is deque:
                is_same = ops.and_(ops.eq(length, old), ops.eq(stores.read(cx, store, heap.DATA), first))
                cx.check(is_same, RuntimeError, "deque mutated during iteration")
        stop = reduce(ops.minimum, lengths if items.most is None else [*lengths, items.most])
        cx.branch(ops.le(stop, k), partial(cx.jump, done))
        cx.set(counter, "k", python(ops.add(k, 1)))
        consumer.visit(items.item(k))

    cx.set(counter, "k", python(0))
    cx.repeat(ir.Loop(()), trip, consumer.tidy, consumer.guess(cx.state))
    raise Unreachable


def _visit(consumer: Consumer, items: Items, k: Expr) -> None:
    consumer.visit(items.item(k))


def unpack(cx: Context, value: Value, count: int | None = None) -> list[Value]:
    """All the items, whose number is `count` if given, and must otherwise be known when compiling."""
    if isinstance(value := opened(cx, value), Adapter) and isinstance(value.kind, Comprehension):
        _use(cx, value)
        made: list[Value] = []
        value.kind.produce(cx, value, made.append, None)
        value = Tuple(tuple(made), list)
    if isinstance(value, Choice):
        value = cx.each(value, lambda option: Tuple(tuple(unpack(cx, option, count))))
    if not has_index(cx, value):
        value = cx.joined("unpacked", partial(_stepped, cx, cursor_of(cx, value), count), keep_all)
    items = items_of(cx, value)
    if count is None:
        count = cx.static(python(items.count), "the number of items", _ONE_BY_ONE)
        check_few(cx, count)
    cx.check(ops.eq(items.count, count), ValueError, f"cannot unpack {{}} values into {count}", items.count)
    if items.bars:
        meters.Metering(cx, items.bars).end(Const(count))
    return [items.nth(Const(k)) for k in range(count)]


def _stepped(cx: Context, cursor: Value, count: int | None, done: Join) -> Value:
    made: tuple[Value, ...] = ()

    def ended() -> None:
        cx.check(operators.boolean(count in (None, len(made))), ValueError, "not enough values to unpack")
        cx.jump(done, Tuple(made))

    while count is None or len(made) <= count:
        item, cursor = step(cx, cursor, ended)
        if done.edges and count is None:
            cx.refuse("the number of items must be known when compiling", _ONE_BY_ONE)
        made += (item,)
        check_few(cx, len(made))
    cx.fail(ValueError, f"too many values to unpack (expected {count})")


def check_few(cx: Context, count: int) -> None:
    if count > LONGEST_UNROLLED:
        cx.refuse(
            f"{count} separate items are more than the limit of {LONGEST_UNROLLED}",
            "use an array, or items of one type",
        )
