"""Double buffering: the steps of a loop write in turn to an array and a spare, not to a temporary that is copied.

    for _ in steps:                         for _ in steps:
        new = f(u)                    ->        other[1:-1] = f(current), and the border as it is
        u[1:-1] = new                           current, other = other, current
                                            if current is the spare: u[:] = current

Legal when only the loop's own subscripts reach the array. Here only the stores move. With nothing left to overwrite
its inputs, `inline_producers` then removes the temporary.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache

from offload.analysis.dependence.survey import unclamped
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import is_unordered, map_hot_bodies
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.passes.fuse.context import Context
from offload.passes.fuse.inline import inline_producers, obstructing_stores
from offload.passes.scalar_replacement.promotion import Values, promote, variable
from offload.records import record
from offload.transforms.nest import nest_of

# Marks the loops that copy borders. They touch different elements, and fusion leaves them apart from the real work.
BORDER = ir.Hints(name="border")
_WIDEST_BORDER = 16
# Smaller arrays may be kept in registers, or on a chip.
_SMALLEST = 1 << 12


@record
class _Sweep:
    """A nest that stores all of an array but its border: along each axis, `counts` elements from `starts`."""

    nest: ir.For
    store: ir.Store
    starts: tuple[Expr, ...]
    counts: tuple[Expr, ...]


def double_buffer(body: ir.Body, context: Context) -> ir.Body:
    obstructing = cache(lambda: obstructing_stores(body, context))

    def visit(statements: ir.Body) -> ir.Body:
        return tuple(new for stmt in statements for new in rotated(stmt))

    def rotated(stmt: ir.Stmt) -> ir.Body:
        if is_unordered(stmt):
            return (stmt,)
        inner = map_hot_bodies(stmt, visit)
        # A loop that breaks is handled with the block that it breaks out of.
        loops = [inner] if isinstance(inner, ir.For | ir.Loop) else inner.body if isinstance(inner, ir.Block) else ()
        loop = next((loop for loop in loops if isinstance(loop, ir.For | ir.Loop)), None)
        if loop is None or effects(inner).exits or (loop is not inner and not effects(loop).exits):
            return (inner,)
        sweeps = _sweeps(inner, loop, context, obstructing)
        if not sweeps:
            return (inner,)
        for sweep in sweeps:
            context.note(sweep.store.span, f"steps write to `{sweep.store.array.name}` and to a spare in turn")
        code = _Rotation(inner, loop, sweeps).code()
        for spare in (stmt for stmt in code if isinstance(stmt, ir.Alloc)):
            context.aliasing.learn(spare)
        return code

    changed = visit(body)
    return body if changed == body else inline_producers(changed, context.of(changed))


def _sweeps(
    scope: ir.Stmt, loop: ir.For | ir.Loop, context: Context, obstructing: Callable[[], Collection[ir.Stmt]]
) -> list[_Sweep]:
    calls = (stmt for stmt in walk.statements([scope]) if isinstance(stmt, ir.Task | ir.Call | ir.Foreign))
    if effects(scope).ordered or any(not (isinstance(stmt, ir.Foreign) and stmt.is_pure) for stmt in calls):
        return []
    found = (_as_sweep(stmt, context) for stmt in loop.body if isinstance(stmt, ir.For))
    return [
        sweep
        for sweep in found
        if sweep and _can_move(sweep.store.array, scope, loop, context) and sweep.store in obstructing()
    ]


def _as_sweep(outer: ir.For, context: Context) -> _Sweep | None:
    nest = nest_of(outer, context.aliasing, wanted=lambda nest: not nest.prologue).loops
    *work, store = nest[-1].body or (outer,)
    if not isinstance(store, ir.Store) or len(nest) != len(store.index) or effects(work).observable:
        return None
    if any(loop.order is not ir.Order.TRUSTED or loop.start is not ops.ZERO or loop.carried for loop in nest):
        return None
    starts = tuple(poly.sub(subscript, loop.index) for subscript, loop in zip(store.index, nest))
    rest = (context.canonical(poly.sub(n, unclamped(loop.stop))) for n, loop in zip(store.array.shape, nest))
    if not all(isinstance(part, Const) and 0 <= part.value <= _WIDEST_BORDER for part in (*starts, *rest)):
        return None
    return _Sweep(outer, store, starts, tuple(loop.stop for loop in nest))


def _can_move(array: ir.Array, scope: ir.Stmt, loop: ir.Stmt, context: Context) -> bool:
    """Whether a spare can stand in for the array, because only the loop's subscripts of it reach its memory."""
    is_dense = replace(_spare(array), buffer=array.buffer) == array and array.size.high >= _SMALLEST
    if not is_dense or array not in context.whole_arrays or array.buffer in variables_of(scope):
        return False
    in_loop = set(walk.statements([loop]))
    for stmt in walk.statements([scope]):
        buffers = (expr for expr in walk.uses(stmt) if expr.type is Type.BUFFER)
        is_plain = isinstance(stmt, ir.Access) and stmt.array == array and stmt in in_loop
        if not is_plain and any(context.aliasing.may_alias(buffer, array.buffer) for buffer in buffers):
            return False
    return True


def _spare(array: ir.Array) -> ir.Array:
    return ir.Array.fresh(array.name, array.dtype, array.shape[: array.rank])


class _Rotation:
    """A flag for each array says whether the spare has its values. It is written as an element, and then promoted."""

    def __init__(self, scope: ir.Stmt, loop: ir.For | ir.Loop, sweeps: list[_Sweep]) -> None:
        self._scope, self._loop = scope, loop
        self._sweeps: dict[ir.Stmt, _Sweep] = {sweep.nest: sweep for sweep in sweeps}
        self._spares = {sweep.store.array: _spare(sweep.store.array) for sweep in sweeps}
        self._flags = {array: variable("in_spare", Type.BOOL) for array in self._spares}

    def code(self) -> ir.Body:
        before: list[ir.Stmt] = [ir.Alloc(spare, span=self._loop.span) for spare in self._spares.values()]
        flags: dict[ir.Array, Expr] = {}
        body: list[ir.Stmt] = []
        for array, in_spare in self._flags.items():
            flags[array] = flag = Var("in_spare", Type.BOOL)
            body.append(ir.Load(flag, *in_spare))
        for stmt in self._loop.body:
            [moved] = walk.substitute_body([stmt], {a.buffer: self._current(a, f).buffer for a, f in flags.items()})
            if sweep := self._sweeps.get(stmt):
                array = sweep.store.array
                old, flags[array] = self._current(array, flags[array]), ops.not_(flags[array])
                new = self._current(array, flags[array])
                if self._keeps_its_border(sweep):
                    before += _border(sweep, array, self._spares[array])
                else:
                    body += _border(sweep, old, new)
                body += (*_storing_to(moved, new), ir.Store(*self._flags[array], flags[array]))
            else:
                body.append(moved)
        loop = replace(self._loop, body=tuple(body))
        scope: ir.Stmt = loop
        if self._scope is not self._loop:
            scope = walk.map_bodies(self._scope, lambda inner: (loop if s is self._loop else s for s in inner))
        values: Values = dict.fromkeys(self._flags.values(), ops.FALSE)
        leaving = walk.rewrite([scope], lambda stmt: (*self._back(), stmt) if isinstance(stmt, ir.Return) else stmt)
        return *before, *promote((*leaving, *self._back()), values)

    def _back(self) -> Iterator[ir.Stmt]:
        """Give each array its values back, as every way out of the loop must."""
        for array, in_spare in self._flags.items():
            flag = Var("in_spare", Type.BOOL)
            yield ir.Load(flag, *in_spare)
            nest = next(sweep.nest for sweep in self._sweeps.values() if sweep.store.array == array)
            yield ir.If(flag, (_copy(self._spares[array], array, _everything(array), nest, ir.Hints()),))

    def _current(self, array: ir.Array, flag: Expr) -> ir.Array:
        return replace(array, buffer=ops.select(flag, self._spares[array].buffer, array.buffer))

    def _keeps_its_border(self, sweep: _Sweep) -> bool:
        return not any(sweep.store.array in effects(stmt).writes for stmt in self._loop.body if stmt is not sweep.nest)


def _storing_to(nest: ir.Stmt, array: ir.Array) -> ir.Body:
    return walk.rewrite([nest], lambda stmt: replace(stmt, array=array) if isinstance(stmt, ir.Store) else stmt)


_Range = tuple[Expr, Expr, Callable[[Expr], Expr]]


def _everything(array: ir.Array) -> list[_Range]:
    return [(ops.ZERO, length, lambda index: index) for length in array.shape]


def _border(sweep: _Sweep, source: ir.Array, target: ir.Array) -> list[ir.Stmt]:
    """The first and last rows are loops of their own, so that each step still moves down the rows in order."""
    copies: list[ir.Stmt] = []
    done: list[_Range] = []
    for axis, (start, count, length) in enumerate(zip(sweep.starts, sweep.counts, source.shape)):

        def skipping(index: Expr, start: Expr = start, count: Expr = count) -> Expr:
            return ops.select(ops.lt(index, start), index, ops.add(index, count))

        sides: list[_Range] = [(ops.ZERO, ops.minimum(ops.sub(length, count), _WIDEST_BORDER), skipping)]
        if axis == 0:
            sides = [(ops.ZERO, ops.minimum(start, length), lambda i: i), (ops.add(start, count), length, lambda i: i)]
        for side in sides:
            copies.append(_copy(source, target, [*done, side, *_everything(source)[axis + 1 :]], sweep.nest, BORDER))
        done.append((start, ops.add(start, count), lambda index: index))
    return copies


def _copy(source: ir.Array, target: ir.Array, ranges: Sequence[_Range], like: ir.Stmt, hints: ir.Hints) -> ir.Stmt:
    indices = [Var("i", Type.I64, 0, min(stop.high, MAX_LENGTH) - 1) for _, stop, _ in ranges]
    at, value = tuple(place(index) for (_, _, place), index in zip(ranges, indices)), Var("element", source.type)
    body: ir.Body = ir.Load(value, source, at, span=like.span), ir.Store(target, at, value, span=like.span)
    for index, (start, stop, _) in reversed(list(zip(indices, ranges))):
        body = (ir.For(index, start, stop, body, order=ir.Order.TRUSTED, hints=hints, span=like.span),)
    return body[0]
