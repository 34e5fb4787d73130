"""Elements and views of arrays: NumPy's basic indexing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Poly, Var
from offload.ir.types import MAX_LENGTH, Type, count_parts, is_plain
from offload.rewrite.core import formats
from offload.rewrite.core.builder import Builder
from offload.rewrite.core.casts import cast
from offload.rewrite.core.conversions import is_large_int, to_index
from offload.rewrite.core.strides import stretch_factors
from offload.rewrite.core.values import INT, NONE, Constant, DType, Scalar, Slice, Value, View, options_of, python

ELLIPSIS = Constant(...)
# Each character of an element is a variable.
_LONGEST_TEXT = 128


def load(cx: Builder, view: View, index: Sequence[Expr] = ()) -> Scalar:
    """The element at an index that is known to be in bounds."""
    words = [Var("element", Type.stored(view.dtype)) for _ in _parts(cx, view)]
    for part, var in enumerate(words):
        cx.emit(ir.Load(var, view.base, tuple(map(_with_selects, view.subscript(index, part)))))
    return Scalar(tuple(formats.decoded(word, view.dtype) for word in words), view.dtype)


def _parts(cx: Builder, view: View) -> range:
    if cx.scope.target == "fpga" and not is_plain(view.dtype):
        cx.refuse(f"an FPGA cannot hold {view.dtype}", "convert the array with `.astype(...)` before the call")
    if count_parts(view.dtype) > _LONGEST_TEXT:
        raise formats.NeedsNumPy(f"an element of more than {_LONGEST_TEXT} characters")
    return range(count_parts(view.dtype))


def _with_selects(subscript: Expr) -> Expr:
    """Spell `i * unless_stretched(c)` as `select(likely(c), i, 0)`, for which a loop gets a version with plain `i`."""
    for factor in stretch_factors(subscript) if isinstance(subscript, Poly) else ():
        moving, still = (_with_selects(walk.substitute(subscript, {factor: k})) for k in (ops.ONE, ops.ZERO))
        return ops.select(factor.args[0], moving, still)
    return subscript


def store(cx: Builder, view: View, index: Sequence[Expr], value: Scalar) -> None:
    """Cast and store at an index that is known to be in bounds, in a view that is known to be writable."""
    for part, expr in zip(_parts(cx, view), cast(value, view.dtype).parts):
        cx.emit(ir.Store(view.base, view.subscript(index, part), formats.encoded(expr, view.dtype)))


def check_writable(cx: Builder, view: View) -> None:
    cx.check(view.writable, ValueError, "assignment destination is read-only")


def allocate(cx: Builder, dtype: DType, shape: Sequence[Expr], name: str = "temporary") -> View:
    """A new array, for a shape that is known to be valid."""
    array = ir.Array.fresh(name, dtype, shape)
    cx.emit(ir.Alloc(array))
    return View.of(array)


def allocate_in(cx: Builder, dtype: DType, shape: Sequence[Expr], order: Sequence[int]) -> View:
    """As `allocate`, with the axes lying in memory in this order."""
    return unpermute(allocate(cx, dtype, [shape[axis] for axis in order]), order)


def checked_shape(cx: Builder, lengths: Sequence[Expr]) -> tuple[Expr, ...]:
    """Raise as NumPy would for a shape that no array can have; the result has the bounds of a valid one."""
    size: Expr = Const(1.0, Type.F64)
    for n in lengths:
        cx.check(ops.le(0, n), ValueError, "negative dimensions are not allowed")
        cx.check(ops.le(n, MAX_LENGTH), MemoryError, "cannot allocate an axis of length {}", n)
        size = ops.mul(size, ops.cast(n, Type.F64))
    if len(lengths) > 1:
        cx.check(ops.le(size, MAX_LENGTH), MemoryError, "cannot allocate {:.0f} elements", size)
    return tuple(ops.minimum(ops.maximum(n, 0), MAX_LENGTH) for n in lengths)


def position(cx: Builder, index: Expr, length: Expr, axis: int | None = None) -> Expr:
    """Check an index, and wrap a negative one."""
    text = "index {} is out of bounds for " + (f"axis {axis} with size {{}}" if axis is not None else "length {}")
    cx.check(ops.le(poly.sub(0, length), index), IndexError, text, index, length)
    cx.check(ops.lt(index, length), IndexError, text, index, length)
    return ops.select(ops.apply("likely", ops.le(0, index)), index, poly.add(index, length))


def trip_count(start: Expr, stop: Expr, step: Expr) -> Expr:
    """`len(range(start, stop, step))`, where their difference fits 64 bits and `step` is not 0."""
    rising = ops.lt(0, step)
    distance = ops.select(rising, poly.sub(stop, start), poly.sub(start, stop))
    stride = ops.apply("abs", step)
    if stride is ops.ONE:
        return ops.maximum(distance, 0)
    count = ops.maximum(poly.add(ops.floordiv(poly.sub(distance, 1), stride), 1), 0)
    return ops.minimum(count, max(distance.high, 0))


def resolve_slice(cx: Builder, key: Slice, length: Expr) -> tuple[Expr, Expr, Expr]:
    """Start, step and length. The start of an empty slice is never used, so it is left unclamped where that helps."""
    step = _unless_none(cx, key.step, ops.ONE, partial(_slice_bound, cx))
    cx.check(ops.ne(step, 0), ValueError, "slice step cannot be zero")
    rising, last = ops.lt(0, step), poly.sub(length, 1)

    def end(up: bool, when_rising: Expr, when_falling: Expr, value: Value) -> Expr:
        """Each bound needs clamping on one side only: past the other, the slice is empty anyway."""
        bound = _slice_bound(cx, value)
        # `a[:-k]` is written for a k that is positive.
        negated = (
            isinstance(value, Scalar) and value.dtype == INT and all(c < 0 for c in poly.terms(value.expr).values())
        )
        forward = ops.not_(ops.apply("likely", ops.lt(bound, 0))) if negated else ops.apply("likely", ops.le(0, bound))
        wrapped = ops.select(forward, bound, poly.add(bound, length))

        def clamp(upper: bool, limit: Expr) -> Expr:
            if upper:
                return ops.select(forward, ops.minimum(bound, limit), wrapped)
            return ops.select(forward, bound, ops.maximum(poly.add(bound, length), limit))

        return ops.select(rising, clamp(up, when_rising), clamp(not up, when_falling))

    start, stop = (
        _unless_none(cx, value, ops.select(rising, *limits), partial(end, up, *limits))
        for value, up, limits in ((key.start, False, (ops.ZERO, last)), (key.stop, True, (length, Const(-1))))
    )
    return start, step, ops.minimum(trip_count(start, stop, step), MAX_LENGTH)


def _unless_none(cx: Builder, value: Value, default: Expr, otherwise: Callable[[Value], Expr]) -> Expr:
    if NONE not in options_of(value):
        return otherwise(value)
    return to_index(cx, cx.each(value, lambda option: python(default if option == NONE else otherwise(option))))


def _slice_bound(cx: Builder, value: Value) -> Expr:
    """A bound, cut down to where sums of it cannot overflow."""
    far = 16 * MAX_LENGTH
    if isinstance(value, Constant) and is_large_int(value):
        return Const(far if value.value > 0 else -far)
    bound = to_index(cx, value)
    return ops.minimum(ops.maximum(bound, -far), far)


def is_basic(keys: Sequence[Value]) -> bool:
    return all(isinstance(key, Slice | Constant) or (isinstance(key, Scalar) and key.kind != "b") for key in keys)


def expand_keys(cx: Builder, keys: Sequence[Value], rank: int, consumed: int) -> list[Value]:
    """Spell out `...` and the axes left at the end, given how many axes the keys themselves consume."""
    if consumed > rank:
        cx.fail(IndexError, f"too many indices for array: array is {rank}-dimensional, but {consumed} were indexed")
    if sum(key == ELLIPSIS for key in keys) > 1:
        cx.fail(IndexError, "an index can only have a single ellipsis ('...')")
    at = keys.index(ELLIPSIS) if ELLIPSIS in keys else len(keys)
    return [*keys[:at], *[Slice()] * (rank - consumed), *keys[at + 1 :]]


def subview(cx: Builder, view: View, keys: Sequence[Value]) -> View:
    """`view[keys]` for integers, slices, None and `...`. An element is a view of rank 0."""
    first: list[Expr] = []
    shape: list[Expr] = []
    steps: list[tuple[Expr, ...]] = []
    for key in expand_keys(cx, keys, view.rank, sum(key not in (NONE, ELLIPSIS) for key in keys)):
        axis = len(first)
        if key == NONE:
            shape.append(ops.ONE)
            steps.append(view.still)
        elif isinstance(key, Slice):
            start, step, length = resolve_slice(cx, key, view.shape[axis])
            first.append(start)
            shape.append(length)
            steps.append(tuple(poly.mul(step, s) for s in view.steps[axis]))
        else:
            first.append(position(cx, to_index(cx, key, IndexError), view.shape[axis], axis))
    return replace(view, origin=view.subscript(first), shape=tuple(shape), steps=tuple(steps))


def at(view: View, index: Sequence[Expr]) -> View:
    """`view[index]` along the leading axes, known to be in bounds."""
    return replace(view, origin=view.subscript(index), shape=view.shape[len(index) :], steps=view.steps[len(index) :])


def permute(view: View, axes: Sequence[int]) -> View:
    return replace(view, shape=tuple(view.shape[k] for k in axes), steps=tuple(view.steps[k] for k in axes))


def unpermute(view: View, axes: Sequence[int]) -> View:
    return permute(view, sorted(range(view.rank), key=axes.__getitem__))


def complex_part(view: View, part: int) -> View:
    """`.real` or `.imag` of a complex array."""
    return replace(view, dtype=np.empty(0, view.dtype).real.dtype, origin=view.subscript((), part))


def record_field(cx: Builder, view: View, name: str) -> View:
    fields = dict(view.dtype.fields or {})
    if name not in fields:
        cx.fail(ValueError if fields else IndexError, f"no field of name {name}")
    whole, offset = fields[name][:2]
    dtype, still = whole.base, view.still[:-1]
    inner = np.empty(whole.shape, dtype)
    base = replace(view.base, type=Type.stored(dtype))
    return replace(
        view,
        base=base,
        dtype=dtype,
        origin=(*view.origin[:-1], poly.add(view.origin[-1], offset)),
        shape=(*view.shape, *map(Const, inner.shape)),
        steps=(*view.steps, *((*still, Const(stride)) for stride in inner.strides)),
    )


def unwrapped(cx: Builder, value: Value) -> Value:
    """A 0-d array as its number, and anything else as it is."""
    return element(cx, value) if isinstance(value, View) else value


def element(cx: Builder, view: View) -> Value:
    """What indexing gives for a view: a number at rank 0, unless it is a record."""
    return view if view.rank or view.dtype.fields else Scalar(load(cx, view).parts, formats.native(view.dtype))
