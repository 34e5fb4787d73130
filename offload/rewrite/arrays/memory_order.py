"""NumPy's rules for the order in which a new array's axes lie in memory.

    a.T * 2          by columns, as its operand ("K" order)
    a[:, picks]      by columns, as the picked axis comes first

The order decides whether `ravel` and `reshape` give a view or a copy, and so where later writes go. A rule is a
function of a `Case`, which it asks about strides and lengths. Running it on every case gives a decision tree.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from offload.ir import ops
from offload.ir.expr import Const, Expr
from offload.rewrite.context import Context
from offload.rewrite.core import strides, views
from offload.rewrite.core.strides import Order
from offload.rewrite.core.values import DType, Site, View

Rule = Callable[["Case"], Order]

_MOST_CASES = 4096


class Case:
    """One way for the strides and lengths to turn out. What is still open is taken as false, and noted in `others`."""

    def __init__(self, facts: dict[Expr, bool], decide: Callable[[Expr], bool | None]) -> None:
        self.facts, self._decide = facts, decide
        self.others: list[dict[Expr, bool]] = []
        self.buffers: set[Expr] = set()
        self._decided: dict[Expr, bool] = {}

    def holds(self, condition: Expr) -> bool:
        if isinstance(condition, Const):
            return bool(condition.value)
        if condition in self.facts:
            return self.facts[condition]
        if (decided := self._decide(condition)) is not None:
            self._decided[condition] = decided
            return decided
        self.others.append({**self.facts, condition: True})
        self.facts[condition] = False
        return False

    def agrees(self, a: Order, b: Order, shape: Sequence[Expr]) -> bool:
        """Whether two orders are alike but for axes of length 1."""
        known = {ops.TRUE: True, **self.facts, **self._decided}
        moving = [axis for axis, length in enumerate(shape) if not known.get(ops.le(length, 1))]
        return [axis for axis in a if axis in moving] == [axis for axis in b if axis in moving]

    def iterated(self, *arrays: View) -> Order:
        """As NumPy's iterator visits arrays of one shape: a broadcast axis has no say, and C wins a conflict."""
        axes = range(arrays[0].rank)
        leader = next((view for view in arrays if strides.lies_in(view, axes)), None)
        self.buffers.update(view.base.buffer for view in ([leader] if leader else arrays))
        if leader or all(strides.lies_in(view, axes, repeating=True) for view in arrays):
            return axes

        def votes(later: int, earlier: int) -> Iterator[bool]:
            spanning = (view for view in arrays if self._moves(view, later) and self._moves(view, earlier))
            return (self._is_longer(view, earlier, later) for view in spanning)

        return _insertion_sort(axes[::-1], votes)[::-1]

    def kept(self, *arrays: View) -> Order:
        """As a copy of one array lies, or several that are joined: a broadcast axis has the shortest stride."""
        axes = range(arrays[0].rank)
        self.buffers.update(view.base.buffer for view in arrays)
        if all(strides.lies_in(view, axes) for view in arrays):
            return axes

        def votes(axis: int, other: int) -> Iterator[bool]:
            spanning = (view for view in arrays if self._spans(view, axis) and self._spans(view, other))
            return (self._is_longer(view, axis, other) for view in spanning)

        return _insertion_sort(axes, votes)

    def fortran_or_c(self, view: View) -> Order:
        """NumPy's order "A": by columns if the array is contiguous that way only."""
        axes = range(view.rank)
        self.buffers.add(view.base.buffer)
        if strides.lies_in(view, axes) or not self.holds(strides.is_dense(views.permute(view, axes[::-1]))):
            return axes
        return axes if self.holds(strides.is_dense(view)) else axes[::-1]

    def _spans(self, view: View, axis: int) -> bool:
        return not self.holds(ops.le(view.shape[axis], 1))

    def _moves(self, view: View, axis: int) -> bool:
        return self._spans(view, axis) and not self._is_broadcast(view, axis)

    def _is_broadcast(self, view: View, axis: int) -> bool:
        if view.steps[axis] == view.still or not all(map(self.holds, strides.stretch_tests(view, axis))):
            return True
        return view.base.overlaps_itself and self.holds(ops.eq(strides.size(view, axis), 0))

    def _is_longer(self, view: View, axis: int, other: int) -> bool:
        if self._is_broadcast(view, axis) or self._is_broadcast(view, other):
            return not self._is_broadcast(view, axis)
        known = strides.is_longer(view, axis, other)
        return self.holds(ops.lt(strides.size(view, other), strides.size(view, axis))) if known is None else known


def _insertion_sort(axes: Order, votes: Callable[[int, int], Iterator[bool]]) -> list[int]:
    """An axis passes the one before it if all who vote are for that, and looks beyond one on which nobody votes."""
    order: list[int] = []
    for axis in axes:
        place = len(order)
        for k in reversed(range(len(order))):
            cast = votes(axis, order[k])
            if (first := next(cast, None)) is None:
                continue
            if not (first and all(cast)):
                break
            place = k
        order.insert(place, axis)
    return order


def _cases(rule: Rule, decide: Callable[[Expr], bool | None]) -> Iterator[tuple[Case, Order]]:
    pending: list[dict[Expr, bool]] = [{}]
    while pending:
        case = Case(pending.pop(), decide)
        order = rule(case)
        pending += case.others
        yield case, order


def _site(cx: Context) -> Site:
    """All that one of the user's expressions makes, in whichever part of the library."""
    return cx.site()._replace(node=None)


def show(cx: Context, view: View) -> None:
    """Note that what the program does next depends on how this array lies in memory."""
    cx.inputs.knowledge.lineage.shown.add(view.base.buffer)


def shows(cx: Context) -> bool:
    """Whether an earlier lowering found that the order of an array made here shows."""
    return _site(cx) in cx.inputs.knowledge.lineage.exact


def noted(cx: Context, made: View, sources: Iterable[Expr], guessed: bool) -> View:
    """Record that an array made here takes its order from these buffers, and whether it may differ from NumPy's."""
    cx.inputs.knowledge.lineage.add(made.base.buffer, _site(cx), sources, guessed)
    return made


def laid_out(cx: Context, shape: Sequence[Expr], rule: Rule, make: Callable[[Order], View], quickest: Order) -> View:
    """`make(order)`: in the order that `rule` gives if that shows, and else in the `quickest`."""
    if len(shape) < 2:
        return make(range(len(shape)))
    buffers: set[Expr] = set()
    is_right = True
    for count, (case, order) in enumerate(_cases(rule, lambda _: None)):
        buffers |= case.buffers
        if not (is_right := count < _MOST_CASES and case.agrees(order, quickest, shape)):
            break
    exact = not is_right and shows(cx)
    made = _in_each_order(cx, shape, rule, make, quickest) if exact else make(quickest)
    return noted(cx, made, buffers, not (is_right or exact))


def _in_each_order(
    cx: Context, shape: Sequence[Expr], rule: Rule, make: Callable[[Order], View], quickest: Order
) -> View:
    """The arguments nearly always leave one order. If they leave several, the call chooses while it runs."""
    conditions: dict[tuple[int, ...], Expr] = {}
    for count, (case, order) in enumerate(_cases(rule, cx.decide)):
        if count == _MOST_CASES:
            fix = "make its operands contiguous with `np.ascontiguousarray`"
            cx.refuse("how this array lies in memory depends on too many things that vary", fix)
        key = next((tuple(o) for o in (*conditions, quickest) if case.agrees(order, o, shape)), tuple(order))
        met = ops.and_(*(fact if holds else ops.not_(fact) for fact, holds in case.facts.items()))
        conditions[key] = ops.or_(conditions.get(key, ops.FALSE), met)

    def choose(orders: Sequence[tuple[int, ...]]) -> View:
        *rest, last = orders
        made = cx.branch(conditions[last], partial(make, last), partial(choose, rest)) if rest else make(last)
        assert isinstance(made, View)
        return made

    return choose(list(conditions))


def copied(cx: Context, copy: View, original: View) -> None:
    """For a copy that stands in for an array, and whose order is settled. If that shows, the two must be alike."""
    alike = strides.common_order(copy, original) is not None
    if not alike and shows(cx):
        cause = "this array would have to lie in memory in another order than NumPy gives it"
        cx.refuse(cause, "give it C order with `.copy()`")
    noted(cx, copy, [original.base.buffer], not alike)


def like(cx: Context, model: View, make: Callable[[Order], View]) -> View:
    """`make(order)`, in the order of a copy of `model`."""
    return laid_out(cx, model.shape, lambda case: case.kept(model), make, strides.quickest_order(model.rank, model))


def allocate(cx: Context, dtype: DType, shape: Sequence[Expr], rule: Rule) -> View:
    """A new array that lies as `rule` says, where that shows."""
    make = partial(views.allocate_in, cx, dtype, shape)
    return laid_out(cx, shape, rule, make, range(len(shape)))


def without(order: Order, axes: Sequence[int]) -> Order:
    """The order of what is left when some axes are reduced."""
    return [axis - sum(gone < axis for gone in axes) for axis in order if axis not in axes]
