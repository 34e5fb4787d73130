"""Whole-array operations as loops: broadcasting, tabulating and assigning. Fusion removes the temporaries later."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op
from offload.ir.types import Type
from offload.rewrite.arrays import memory_order
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, strides, views
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.tagged import Storage, storage_of
from offload.rewrite.core.unions import NumberType
from offload.rewrite.core.values import (
    FLOAT,
    INT,
    Constant,
    DType,
    Range,
    Rows,
    Scalar,
    Table,
    Tuple,
    Union,
    Value,
    View,
    describe,
    is_stored_sequence,
    python,
)

Index = tuple[Expr, ...]
Shape = Sequence[Expr]

_DEEPEST_COMPARED = 8
EMPTY_LIST = (
    "this list is empty, so NumPy would give its array another dtype or rank than was compiled for",
    "test for an empty list first, or fill an array in a loop",
)


def tabulate(cx: Context, shape: Shape, element: Callable[[Index], Scalar]) -> View:
    """A new array that holds `element(index)`, whose dtype it takes."""
    made: list[ir.Array] = []

    def store(index: Index) -> None:
        value = element(index)
        made.append(ir.Array.fresh("temporary", value.dtype, shape))
        views.store(cx, View.of(made[0]), index, value)

    loops = _loops_over(cx, shape, store)
    cx.emit(ir.Alloc(made[0]))
    cx.body += loops
    return View.of(made[0])


def tabulate_in(cx: Context, shape: Shape, element: Callable[[Index], Scalar], order: Sequence[int]) -> View:
    """As `tabulate`, with the axes lying in memory in this order."""
    places = [order.index(axis) for axis in range(len(shape))]
    turned = tabulate(cx, [shape[axis] for axis in order], lambda index: element(tuple(index[k] for k in places)))
    return views.unpermute(turned, order)


def tabulate_by(cx: Context, shape: Shape, element: Callable[[Index], Scalar], rule: memory_order.Rule) -> View:
    """As `tabulate`, but lying as `rule` says where that shows."""
    return memory_order.laid_out(cx, shape, rule, partial(tabulate_in, cx, shape, element), range(len(shape)))


def _loops_over(cx: Context, shape: Shape, lower: Callable[[Index], None]) -> list[ir.Stmt]:
    """A nest, not yet emitted. If every element fails, for its type or a constant, then even an empty array does."""
    finished: list[Index] = []
    loops: list[ir.Stmt] = []

    def element(index: Index) -> None:
        lower(index)
        finished.append(index)

    with suppress(Unreachable), cx.collecting(loops):
        cx.nest(shape, element)
    innermost = loops
    while innermost and isinstance(innermost[-1], ir.For) and not innermost[-1].carried:
        innermost = list(innermost[-1].body)
    if finished:
        # NumPy converts a Python int to the array's type before it looks at any element.
        checks = [stmt for stmt in innermost if isinstance(stmt, ir.Check) and stmt.fault.kind is OverflowError]
        inside = walk.defined_in(loops) if checks else set()
        return [*(replace(check) for check in checks if inside.isdisjoint(walk.free_vars([check]))), *loops]
    failed = innermost[-1]
    assert isinstance(failed, ir.Check)
    cx.emit(replace(failed, values=tuple(v if not v.free else Const(0, v.type) for v in failed.values)))
    raise Unreachable


def _tabulate_from(
    cx: Context, shape: Shape, apply: Callable[..., Scalar], values: Sequence[Value], order: Sequence[int]
) -> View:
    """`apply` on arrays of this shape and on numbers. The axes of the result lie in memory in `order`."""
    return tabulate_in(cx, shape, lambda index: apply(*_elements(cx, values, index)), order)


def _turned(values: Sequence[Value], order: Sequence[int]) -> list[Value]:
    return [views.permute(value, order) if isinstance(value, View) else value for value in values]


def _elements(cx: Context, values: Sequence[Value], index: Index) -> list[Value]:
    return [views.load(cx, value, index) if isinstance(value, View) else value for value in values]


def _sweep(cx: Context, target: View, apply: Callable[..., Scalar], *values: Value) -> None:
    """Store `apply` on the values in each element, in the order in which those lie in memory."""
    order = strides.quickest_order(target.rank, target)
    target, turned = views.permute(target, order), _turned(values, order)
    loops = _loops_over(cx, target.shape, lambda i: views.store(cx, target, i, apply(*_elements(cx, turned, i))))
    cx.body += loops


def copy(cx: Context, view: View, dtype: DType | None = None, order: Sequence[int] | None = None) -> View:
    """A new array, laid out like the old unless `order` lists its axes otherwise."""
    dtype = view.dtype if dtype is None else dtype
    if order is None:
        return memory_order.like(cx, view, partial(copy, cx, view, dtype))
    if view.dtype.fields or dtype.fields:
        result = views.allocate_in(cx, dtype, view.shape, order)
        fill(cx, result, view)
        return result
    return _tabulate_from(cx, view.shape, lambda x: conversions.converted(cx, x, dtype), [view], order)


def scratch_copy(cx: Context, view: View) -> View:
    """A copy that only the compiler sees, in the quickest order."""
    return copy(cx, view, order=strides.quickest_order(view.rank, view))


def dense_copy(cx: Context, view: View) -> View:
    """A new C-contiguous array."""
    return copy(cx, view, order=range(view.rank))


def same_length(cx: Context, a: Expr, b: Expr) -> bool | None:
    """Whether two lengths are equal, if the arguments settle that: as they do for `min(i, n)` and `min(i, m)`."""
    decided = cx.decide(ops.eq(a, b))
    return decided if decided is not None else _alike(cx, a, b) or None


def _alike(cx: Context, a: Expr, b: Expr, depth: int = 0) -> bool:
    if a is b or a.type is not b.type or depth > _DEEPEST_COMPARED:
        return a is b
    if a.type is Type.I64 and (decided := cx.decide(ops.eq(a, b))) is not None:
        return decided
    match a, b:
        case Op(op, left), Op(other, right) if op == other:
            pairings = [right, right[::-1]] if op in ("min", "max") else [right]
            return any(all(_alike(cx, x, y, depth + 1) for x, y in zip(left, args)) for args in pairings)
    if a.type is not Type.I64:
        return False
    # What is left of two sums once their common terms are gone.
    difference = poly.plus(poly.terms(a), poly.terms(b), -1)
    match list(difference.items()):
        case [((x,), c), ((y,), d)] if c == -d and {x, y} != {a, b}:
            return _alike(cx, x, y, depth + 1)
    return False


def _mismatch(cx: Context, ok: Expr, text: str, *shapes: Shape) -> None:
    spelt = ["(" + ",".join(["{}"] * len(shape)) + "," * (len(shape) == 1) + ")" for shape in shapes]
    cx.check(ok, ValueError, text.format(*spelt), *(n for shape in shapes for n in shape))


def broadcast_shapes(cx: Context, *shapes: Shape, are_indices: bool = False) -> tuple[Expr, ...]:
    result = tuple(shapes[0])
    for shape in shapes[1:]:
        rank = max(len(result), len(shape))
        pairs = zip(*((ops.ONE,) * (rank - len(s)) + tuple(s) for s in (result, shape)))
        lengths, oks = zip(*(_broadcast_length(cx, a, b) for a, b in pairs)) if rank else ((), ())
        if are_indices:
            cx.check(ops.and_(*oks), IndexError, "shape mismatch: indexing arrays could not be broadcast together")
        else:
            _mismatch(cx, ops.and_(*oks), "operands could not be broadcast together with shapes {} {}", result, shape)
        result = tuple(lengths)
    return result


def _broadcast_length(cx: Context, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    if a is ops.ONE or b is ops.ONE:
        return (b if a is ops.ONE else a), ops.TRUE
    for whole, part in ((a, b), (b, a)):
        if _joined_lengths(part) <= _joined_lengths(whole):
            return whole, ops.TRUE
    same = same_length(cx, a, b)
    if same:
        return min(a, b, key=lambda n: (n.depth, n.key)), ops.TRUE
    if same is False:
        for short, full in ((a, b), (b, a)):
            if cx.decide(ops.eq(short, 1)):
                return full, ops.TRUE
    if isinstance(b, Const):
        a, b = b, a
    length = (
        a if isinstance(a, Const) else ops.select(ops.apply("likely", ops.eq(a, b)), a, ops.select(ops.eq(a, 1), b, a))
    )
    return length, ops.or_(ops.eq(a, b), ops.eq(a, 1), ops.eq(b, 1))


def _joined_lengths(length: Expr) -> set[Expr]:
    """The lengths that were broadcast to give this one, so that meeting one of them again adds nothing."""
    match length:
        case Op("select", (Op("likely"), a, Op("select", (test, b, other)))) if other is a and test is ops.eq(a, 1):
            return _joined_lengths(a) | _joined_lengths(b)
    return {length}


def stretch(cx: Context, view: View, shape: Shape) -> View:
    """`view` broadcast to `shape`, which it is known to fit."""
    extra = len(shape) - view.rank
    steps = [view.still] * extra
    for own, length, step in zip(view.shape, shape[extra:], view.steps):
        same = own is length or (own is not ops.ONE and same_length(cx, own, length))
        moves = strides.unless_stretched(ops.eq(own, length)) if same is None else Const(int(same))
        steps.append(tuple(poly.mul(moves, s) for s in step))
    return replace(view, shape=tuple(shape), steps=tuple(steps))


def broadcast_to(cx: Context, view: View, shape: Shape) -> View:
    """As in an assignment: leading axes of length 1 may be dropped."""
    extra = max(view.rank - len(shape), 0)
    fits = [ops.eq(n, 1) for n in view.shape[:extra]]
    for own, length in zip(reversed(view.shape), reversed(shape)):
        if own is not ops.ONE and not same_length(cx, own, length):
            fits.append(ops.or_(ops.eq(own, length), ops.eq(own, 1)))
    _mismatch(cx, ops.and_(*fits), "could not broadcast input array from shape {} into shape {}", view.shape, shape)
    return stretch(cx, views.at(view, (ops.ZERO,) * extra), shape)


def is_array_like(value: Value) -> bool:
    return isinstance(value, View | Tuple | Table | Range) or is_stored_sequence(value)


def as_array(cx: Context, value: Value, dtype: DType | None = None) -> View:
    """`np.asarray(value)`. A `dtype` applies to numbers and sequences; an array is given as it is."""
    if isinstance(value, View):
        return value
    if is_stored_sequence(value):
        return as_array(cx, cx.run(np.asarray, value, *[Constant(dtype)] * (dtype is not None)))
    if isinstance(value, Range | Table) and dtype is not None and dtype.names:
        cx.refuse(f"{describe(value)} of any length cannot become a structured array", "fill the array in a loop")
    if isinstance(value, Range):
        return _range_as_array(cx, value, dtype or INT)
    if isinstance(value, Table):
        return _table_as_array(cx, value, dtype)
    leaves = list(_leaves(cx, value, (), dtype))
    shapes = [(*lengths, *(leaf.shape if isinstance(leaf, View) else ())) for _, lengths, leaf in leaves]
    for shape in shapes[1:]:
        alike = ops.and_(*map(ops.eq, shape, shapes[0])) if len(shape) == len(shapes[0]) else ops.FALSE
        cx.check(alike, ValueError, "setting an array element with a sequence: the shape is inhomogeneous")
    result = views.allocate(cx, dtype or _only_dtype(cx, [leaf for _, _, leaf in leaves]), shapes[0])
    for index, _, leaf in leaves:
        place = views.at(result, index)
        fill(cx, place, replace(leaf, shape=place.shape) if isinstance(leaf, View) else leaf)
    return result


def array_dtypes(leaves: Sequence[Value]) -> set[DType]:
    """The dtypes that `np.array` may give these numbers, arrays and lists of numbers."""
    found: set[DType] = set()
    for leaf in leaves:
        if isinstance(leaf, Table):
            dtypes = {type.dtype for type in storage_of(leaf.column).types}
        else:
            dtypes = {getattr(x, "dtype", np.dtype("uint64")) for x in getattr(leaf, "options", [leaf])}
        found = {np.result_type(a, b) for a in found for b in dtypes} or dtypes
    return found


def _only_dtype(cx: Context, leaves: Sequence[Value]) -> DType:
    dtype, *others = array_dtypes(leaves)
    if others:
        cx.refuse("the dtype of this list as an array depends on the path taken", "call `np.array` on it first")
    return dtype


def _range_as_array(cx: Context, span: Range, dtype: DType) -> View:
    def item(index: Index) -> Scalar:
        return conversions.stored(cx, python(poly.add(span.start, poly.mul(span.step, index[0]))), dtype)

    return tabulate(cx, views.checked_shape(cx, [views.trip_count(span.start, span.stop, span.step)]), item)


def _is_record(value: Value, dtype: DType | None) -> bool:
    """Beside a structured dtype, a tuple is one element, and only a list is an axis."""
    return isinstance(value, Tuple) and value.cls is not list and dtype is not None and bool(dtype.names)


def _leaves(
    cx: Context, value: Value, lengths: Index, dtype: DType | None, index: Index = ()
) -> list[tuple[Index, Index, Value]]:
    if _is_record(value, dtype):
        return [(index, lengths, value)]
    if isinstance(value, Tuple) and value.items:
        lengths = (*lengths, Const(len(value.items)))
        found = (_leaves(cx, item, lengths, dtype, (*index, Const(k))) for k, item in enumerate(value.items))
        return [leaf for leaves in found for leaf in leaves]
    if isinstance(value, Tuple):
        value = views.allocate(cx, dtype or FLOAT, (ops.ZERO,))
    elif isinstance(value, Table | Range):
        value = as_array(cx, value, dtype)
    elif not isinstance(value, Scalar | Union | View) and not conversions.is_large_int(value):
        cx.refuse(f"{describe(value)} cannot become an array", "use numbers, arrays, or tuples and lists of them")
    return [(index, lengths, value)]


def _table_as_array(cx: Context, table: Table, dtype: DType | None) -> View:
    column = table.column
    if isinstance(column, Rows):
        storage, arrays = storage_of(column), [window_of(table, view) for view in column.views]
        if column.view.rank > 1 or (dtype is None and _only_dtype(cx, [table]) != FLOAT):
            cx.refuse_unless(ops.lt(0, table.length), *EMPTY_LIST)
        dtype = dtype or _only_dtype(cx, [table])
    else:
        is_plain = table.start is not ops.ZERO or column.number_type
        arrays = [window_of(table, column.numbers(cx)) if is_plain else column.stacked(cx)]
        storage = Storage((NumberType(arrays[0].dtype, column.number_type in (int, float)),))
    chosen = dtype or arrays[0].dtype
    return tabulate(cx, arrays[0].shape, lambda index: conversions.stored(cx, storage.load(cx, arrays, index), chosen))


def window_of(table: Table, rows: View) -> View:
    """Those of its column's rows that are the table's."""
    return replace(rows, shape=(table.length, *rows.shape[1:]), origin=rows.subscript((table.start,)))


def operand(cx: Context, value: Value) -> Value:
    """A number, or an array of at least one axis."""
    if is_array_like(value):
        view = as_array(cx, value)
        if view.dtype.fields:
            cx.fail(TypeError, "arithmetic on a structured array needs one of its fields")
        return views.element(cx, view)
    return value


def elementwise(cx: Context, apply: Callable[..., Scalar], *operands: Value) -> Scalar | View:
    """`apply` on the elements of broadcast operands. Python's own scalars reach it still weak."""
    values = [operand(cx, value) for value in operands]
    shapes = [value.shape for value in values if isinstance(value, View)]
    if not shapes:
        return apply(*values)
    shape = broadcast_shapes(cx, *shapes)
    quickest = strides.quickest_order(len(shape), *(value for value in values if isinstance(value, View)))
    values = [stretch(cx, value, shape) if isinstance(value, View) else value for value in values]
    arrays = [value for value in values if isinstance(value, View)]
    make = partial(_tabulate_from, cx, shape, apply, values)
    return memory_order.laid_out(cx, shape, lambda case: case.iterated(*arrays), make, quickest)


def fill(cx: Context, target: View, source: Value) -> None:
    """Store a number, or the elements of an array of the same shape that `target` does not overlap."""
    if isinstance(source, View) and source.dtype.names and _field_shapes(source.dtype) != _field_shapes(target.dtype):
        cx.refuse(f"a cast from {source.dtype} to {target.dtype} cannot be compiled", "copy the fields one by one")
    if target.dtype.names:
        if isinstance(source, Tuple) and len(source.items) != len(target.dtype.names):
            cx.fail(ValueError, f"could not assign a tuple of length {len(source.items)} to this structure")
        for k, name in enumerate(target.dtype.names):
            field, part = views.record_field(cx, target, name), source
            if isinstance(source, View) and source.dtype.names:
                part = views.record_field(cx, source, source.dtype.names[k])
            elif isinstance(source, Tuple):
                part = _spread(cx, source.items[k], field)
            elif isinstance(source, View) and field.rank > source.rank:
                cx.refuse("numbers cannot be spread over a field that is an array", "assign the fields one by one")
            fill(cx, field, part)
    else:
        _sweep(
            cx,
            target,
            lambda x: x,
            source if isinstance(source, View) else conversions.stored(cx, source, target.dtype),
        )


def _field_shapes(dtype: DType) -> list[tuple[int, ...]]:
    return [dtype[name].shape for name in dtype.names or ()]


def _spread(cx: Context, source: Value, target: View) -> Value:
    """`source` as `fill` wants it. It is read in full before anything is written."""
    if not is_array_like(source):
        return source
    view = as_array(cx, source, target.dtype)
    if isinstance(source, View):
        view = scratch_copy(cx, view)
    return broadcast_to(cx, view, target.shape)


def assign(cx: Context, target: View, source: Value) -> None:
    """`target[...] = source`."""
    views.check_writable(cx, target)
    if _is_record(source, target.dtype):
        fill(cx, target, source)
    elif isinstance(source, View) and not source.rank and not source.dtype.fields:
        fill(cx, target, casts.cast(views.load(cx, source), target.dtype))
    elif source != target:
        fill(cx, target, _spread(cx, source, target))


def update(cx: Context, target: View, apply: Callable[..., Scalar], *operands: Value) -> None:
    """A ufunc with `out=target`. `apply` gives each element, and operands are read before anything is written."""
    views.check_writable(cx, target)
    values = [value if value == target else operand(cx, value) for value in operands]
    for k, value in enumerate(values):
        if isinstance(value, View) and value != target:
            if value.rank > target.rank:
                cx.fail(ValueError, "non-broadcastable output operand: it has fewer axes than an input")
            values[k] = broadcast_to(cx, scratch_copy(cx, value), target.shape)
    if target.base.overlaps_itself:
        values = [scratch_copy(cx, target) if value == target else value for value in values]
    _sweep(cx, target, apply, *values)
