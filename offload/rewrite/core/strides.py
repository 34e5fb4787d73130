"""What is known, when compiling, of how an array's axes lie in memory. An order lists them from the longest stride."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cmp_to_key
from itertools import pairwise
from typing import TYPE_CHECKING

from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.types import MAX_LENGTH, Type

if TYPE_CHECKING:  # guards need `Nested`, and a warm start no more of lowering
    from offload.rewrite.core.values import View

Order = Sequence[int]


class Nested(Var):
    """A stride that only the call knows, but that is longer than those of the same array with a greater `place`."""

    __slots__ = ("place",)

    def __init__(self, name: str, place: int) -> None:
        super().__init__(name, Type.I64, -MAX_LENGTH, MAX_LENGTH)
        self.place = place


def unless_stretched(moves: Expr) -> Expr:
    """The factor in the steps of an axis that, unless `moves`, is broadcast from a single element."""
    return ops.select(ops.apply("likely", moves), 1, 0)


def stretch_factors(value: Expr) -> Iterator[Expr]:
    for atom in value.args if isinstance(value, Poly) else (value,):
        match atom:
            case Op("select", (Op("likely"), ops.ONE, ops.ZERO)):
                yield atom


def stretch_tests(view: View, axis: int) -> list[Expr]:
    """What must hold for the axis to move."""
    return [factor.args[0].args[0] for part in view.steps[axis] for factor in stretch_factors(part)]


def _unstretched(view: View, axis: int) -> list[Expr]:
    return [
        walk.substitute(part, dict.fromkeys(stretch_factors(part), ops.ONE)) if part.args else part
        for part in view.steps[axis]
    ]


def of(view: View) -> tuple[Expr, ...]:
    return view.flatten().strides[: view.rank]


def size(view: View, axis: int) -> Expr:
    """The absolute stride of an axis, where it is not stretched."""
    stride = poly.total(*map(poly.mul, _unstretched(view, axis), view.base.strides))
    return ops.maximum(stride, poly.sub(0, stride))


def dense(view: View, shape: Sequence[Expr]) -> list[Expr]:
    """Those of a C-contiguous array of the same elements."""
    return [poly.product(view.dtype.itemsize // view.base.unit, *shape[k + 1 :]) for k in range(len(shape))]


def is_dense(view: View) -> Expr:
    """Whether the view is C-contiguous."""
    axes = zip(view.shape, of(view), dense(view, view.shape))
    return ops.and_(*(ops.or_(ops.eq(stride, expected), ops.le(length, 1)) for length, stride, expected in axes))


def is_longer(view: View, axis: int, other: int) -> bool | None:
    """Whether one axis has a longer stride than another, given that both move; None if only the call can tell."""
    steps = _unstretched(view, axis), _unstretched(view, other)
    ours, theirs = (_leading_axis(view, step) for step in steps)
    if view.base.overlaps_itself or ours is None or theirs is None:
        return None
    if ours == theirs:
        return _by_factors(steps[0][ours], steps[1][ours])
    # A slice keeps within its axis of the base, so it cannot change the order of two of those.
    return _is_outside(view, ours, theirs)


def _leading_axis(view: View, step: Sequence[Expr]) -> int | None:
    """The outermost axis of the base along which a step goes. A diagonal goes along two."""
    axes = [k for k, part in enumerate(step) if part is not ops.ZERO]
    if len(axes) > 1 and not all(isinstance(part, Const) for part in step):
        return None
    return next((k for k in axes if all(j == k or _is_outside(view, k, j) for j in axes)), None)


def _is_outside(view: View, axis: int, other: int) -> bool | None:
    """As `is_longer`, for axes of the base."""
    base = view.base
    if max(axis, other) >= base.rank:
        return axis < other  # the inside of an element
    pair = base.strides[axis], base.strides[other]
    if pair == tuple(poly.product(base.strides[-1], *base.shape[k + 1 :]) for k in (axis, other)):
        return axis < other
    ours, theirs = map(_place, pair)
    if ours is not None and theirs is not None and ours != theirs:
        return ours < theirs
    element = Const(base.dtype.itemsize // base.unit)
    return pair[0] is not element if element in pair else _by_factors(*pair)


def _place(stride: Expr) -> int | None:
    """That of a `Nested` stride, or of a multiple of one."""
    factors, *others = poly.terms(stride) or [()]
    return None if others else next((factor.place for factor in factors if isinstance(factor, Nested)), None)


def _by_factors(stride: Expr, other: Expr) -> bool | None:
    """Dense strides are products of lengths, so the longer has all the factors of the shorter."""
    return False if _is_multiple(other, stride) else _is_multiple(stride, other) or None


def _is_multiple(stride: Expr, other: Expr) -> bool:
    match [*poly.terms(stride).items()], [*poly.terms(other).items()]:
        case [(factors, scale)], [(other_factors, other_scale)]:
            return abs(scale) >= abs(other_scale) and Counter(factors) >= Counter(other_factors)
    return stride is other or other is ops.ONE


def lies_in(view: View, order: Order, repeating: bool = False) -> bool:
    """Whether the axes are known to lie in this order. If `repeating`, those that are broadcast do not count."""
    axes = [axis for axis in order if view.shape[axis] is not ops.ONE]
    moving = [axis for axis in axes if view.steps[axis] != view.still]
    if not repeating and (moving != axes or view.base.overlaps_itself or any(stretch_tests(view, k) for k in axes)):
        return False
    return all(is_longer(view, inner, outer) is False for outer, inner in pairwise(moving))


def quickest_order(rank: int, *arrays: View) -> list[int]:
    """The order for loops over the arrays: that of those that have all axes, if they agree, and else C's."""
    orders = {order for view in arrays if view.rank == rank and (order := _own_order(view))}
    return list(orders.pop() if len(orders) == 1 else range(rank))


def _own_order(view: View) -> tuple[int, ...] | None:
    if view.still in view.steps:
        return None

    def compare(axis: int, other: int) -> int:
        return -1 if is_longer(view, axis, other) else 0

    return tuple(sorted(range(view.rank), key=cmp_to_key(compare)))


def common_order(*arrays: View) -> Order | None:
    """An order in which all are known to lie."""
    candidates = range(arrays[0].rank), *filter(None, map(_own_order, arrays))
    return next((order for order in candidates if all(lies_in(view, order) for view in arrays)), None)
