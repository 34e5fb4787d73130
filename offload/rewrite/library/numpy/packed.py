"""Vectors that hold one element for each true element of a mask, as `a[mask]` and `2 * a[mask]` do.

Most end in `b[mask] = ...` or in a reduction, for which no element need move. So `spread` computes such a vector a
second time, each element in its place under the mask, and leaves the packed one for `fuse` to drop if it is unused.
"""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.records import record
from offload.rewrite.arrays.elementwise import Index
from offload.rewrite.context import Context
from offload.rewrite.core import builder, casts, views
from offload.rewrite.core.values import View
from offload.rewrite.library.numpy.numbering import are_equal, flattened, written_by


@record
class Search:
    """The coordinates of a mask's true elements, and where in which list of statements they were found."""

    mask: View
    found: tuple[View, ...]
    body: list[ir.Stmt]
    position: int

    @property
    def count(self) -> Expr:
        return self.found[0].shape[0]

    def holds_at_end_of(self, body: list[ir.Stmt]) -> bool:
        """Whether nothing since can have written to the mask, under any name."""
        if body is not self.body:
            return False
        written, buffer = written_by(body[self.position :]), self.mask.base.buffer
        birth = next((k for k, s in enumerate(body) if isinstance(s, ir.Alloc) and s.array.buffer is buffer), None)
        if not written or birth is None:
            return written == set()
        return buffer not in written and buffer not in _passed_on(flattened(body[birth:]))


_searches: WeakKeyDictionary[Context, list[Search]] = WeakKeyDictionary()


def searches(cx: Context) -> list[Search]:
    return _searches.setdefault(cx, [])


def _passed_on(statements: Sequence[ir.Stmt]) -> set[Var]:
    """The variables that are used other than as the buffer of an access."""
    used = (s.array.buffer.args if isinstance(s, ir.Load | ir.Store) else walk.uses(s) for s in statements)
    return {var for exprs in used for expr in exprs for var in expr.free}


def search_behind(cx: Context, vector: View) -> Search | None:
    """The search that gave a vector its length, if its mask is still as it was."""
    return next((s for s in searches(cx) if vector.shape == (s.count,) and s.holds_at_end_of(cx.body)), None)


def spread(cx: Context, vector: View, mask: View | None = None) -> tuple[View, View] | None:
    """A mask (`mask`, if given) and an array such that the vector is `array[mask]`, if elementwise work made it so."""
    search = search_behind(cx, vector)
    if search is None or vector != View.of(vector.base) or (mask and not are_equal(cx.body, search.mask, mask)):
        return None
    later = cx.body[search.position :]
    packed = {s.array for s in later if isinstance(s, ir.Alloc) and s.array.shape[: s.array.rank] == vector.shape}
    traced = _writers(later, vector.base, packed, search) if vector.base in packed else None
    if traced is None:
        return None
    arrays, writers = traced
    full = {array: ir.Array.fresh(array.name, array.dtype, search.mask.shape) for array in arrays}
    del cx.body[search.position :]
    for stmt in later:
        cx.body.append(stmt)
        if isinstance(stmt, ir.Alloc) and stmt.array in full:
            cx.emit(replace(stmt, array=full[stmt.array]))
        elif isinstance(stmt, ir.For) and stmt in writers:
            _emit_under_mask(cx, stmt, search, full)
    return search.mask, View.of(full[vector.base])


def _writers(
    body: Sequence[ir.Stmt], vector: ir.Array, packed: set[ir.Array], search: Search
) -> tuple[list[ir.Array], set[ir.Stmt]] | None:
    """The packed vectors that this one is made from, and the loops that write them, if all work element by element."""
    coordinates = {view.base for view in search.found}
    arrays, writers = [vector], set[ir.Stmt]()
    for stmt in reversed(body):
        buffers = {array.buffer for array in arrays}
        inside = flattened([stmt])
        if not any(isinstance(s, ir.Store) and s.array.buffer in buffers for s in inside):
            continue
        if not isinstance(stmt, ir.For) or stmt.start is not ops.ZERO or stmt.stop is not search.count or stmt.carried:
            return None
        for inner in inside[1:]:
            if isinstance(inner, ir.Load | ir.Store) and inner.index[:1] == (stmt.index,):
                stored = isinstance(inner, ir.Store)
                if inner.array not in packed | coordinates or (stored and not _is_last(inner, stmt, arrays)):
                    return None
                arrays += [inner.array] * (inner.array in packed and inner.array not in arrays)
            elif isinstance(inner, ir.Store | ir.Exit | ir.Return) or any(
                stmt.index in e.free for e in walk.uses(inner)
            ):
                return None
        writers.add(stmt)
    return (arrays, writers) if _passed_on(flattened(body)).isdisjoint(array.buffer for array in arrays) else None


def _is_last(store: ir.Stmt, loop: ir.For, arrays: list[ir.Array]) -> bool:
    """Whether it stores to one of the arrays, a value that does not depend on the position, and only stores follow."""
    assert isinstance(store, ir.Store)
    following = loop.body[loop.body.index(store) :] if store in loop.body else (loop,)
    return (
        store.array in arrays and loop.index not in store.value.free and all(isinstance(s, ir.Store) for s in following)
    )


def _emit_under_mask(cx: Context, loop: ir.For, search: Search, full: dict[ir.Array, ir.Array]) -> None:
    """The loop's work for every element of the mask. Where that is false it stores zero, so that it stores them all."""
    axes = {view.base: axis for axis, view in enumerate(search.found)}

    def visit(index: Index) -> None:
        def moved(stmt: ir.Stmt) -> ir.Stmt:
            if not isinstance(stmt, ir.Load | ir.Store) or stmt.index[:1] != (loop.index,):
                return stmt
            if isinstance(stmt, ir.Load) and stmt.array in axes:
                return ir.Let(stmt.var, index[axes[stmt.array]], span=stmt.span)
            return replace(stmt, array=full[stmt.array], index=(*index, *stmt.index[1:]))

        body = walk.rewrite(walk.clone(builder.resolve(loop.body))[0], moved)
        stores = [stmt for stmt in body if isinstance(stmt, ir.Store)]
        results = tuple(Var("element", store.value.type) for store in stores)
        then = (*body[: -len(stores)], ir.Assign(results, tuple(store.value for store in stores)))
        orelse = (ir.Assign(results, tuple(Const(0, result.type) for result in results)),)
        cx.emit(ir.If(casts.truth(views.load(cx, search.mask, index)), then, orelse, results, span=loop.span))
        for store, result in zip(stores, results):
            cx.emit(replace(store, value=result))

    cx.nest(search.mask.shape, visit)
