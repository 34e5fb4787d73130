"""Keeps in shared memory the part of each array that a block's threads sweep, a row each, step by step.

    for step:                               for r, c in parallel: window[r, c] = a[top + r, left + c - lag * r]
        for r in parallel:          ->      for step: for r in parallel: window[r, step] = ...
            a[top + r, ...] = ...           for r, c in parallel: if it was stored to: a[...] = window[r, c]

Neighbouring threads then copy neighbouring elements, and no step waits for the device's memory. An access that may fall
outside the window tests for that. Legal when no other block writes an element that this one uses, and the array has no
other name. Only what was stored goes back, as the rest may be another block's.
"""

from collections.abc import Iterator
from dataclasses import replace

from offload.analysis.integers import inequalities as iq
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import as_body, counter
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.gpu.survey import accesses

# How far from a thread's own element an access may lie, and still widen the window.
_HALO = 16
# An axis of an array, and how its subscript moves with the row and with the step.
_Axis = tuple[int, int, int]


def windows(loop: ir.For, row: Var, aliasing: Aliasing) -> Iterator["Window"]:
    """For a loop over steps round one over `row`. Both count from 0, and have constant lengths."""
    every = list(accesses([loop]))
    for array in dict.fromkeys(access.array for access in every):
        own = [access for access in every if aliasing.may_alias(access.array.buffer, array.buffer)]
        is_plain = variables_of(loop).isdisjoint(walk.variables(array.exprs)) and not array.overlaps_itself
        if is_plain and not array.packed and all(x.array == array and not isinstance(x, ir.Update) for x in own):
            found = [Window(x, own, (row, loop.index), axes) for x in own if (axes := _axes(x, own, loop, row))]
            yield from sorted(found, key=lambda window: window.bytes)[-1:]


def _axes(model: ir.Access, own: list[ir.Access], loop: ir.For, row: Var) -> list[_Axis]:
    """One that follows the row alone, and perhaps one that follows the step. No access may move along another."""
    moving: list[_Axis] = []
    for axis, subscript in enumerate(model.index):
        by_row, rest = iq.split(poly.terms(subscript), row)
        by_step, rest = iq.split(rest, loop.index)
        if any(by_row) or any(by_step) or not poly.build(rest).free.isdisjoint(variables_of(loop)):
            return []
        if by_row or by_step or any(access.index[axis] is not subscript for access in own):
            moving.append((axis, by_row.get((), 0), by_step.get((), 0)))
    moving.sort(key=lambda axis: abs(axis[2]))
    return moving if [abs(x[2]) for x in moving] in ([0], [0, 1]) and abs(moving[0][1]) == 1 else []


class Window:
    """The elements that the `model` access names in all rows and steps, with a margin for the others near it."""

    def __init__(self, model: ir.Access, own: list[ir.Access], indices: tuple[Var, Var], axes: list[_Axis]) -> None:
        self._model, self._indices, self._axes = model, indices[: len(axes)], axes
        near = [moves for moves in map(self._moves, own) if all(not x.free and abs(x.low) <= _HALO for x in moves)]
        self._lows = [min(x.low for x in moves) for moves in zip(*near)]
        highs = [index.high + max(x.low for x in moves) for index, moves in zip(indices, zip(*near))]
        self._shape = [Const(high + 1 - low) for low, high in zip(self._lows, highs)]
        # An odd length puts a column in different banks.
        shape = *self._shape[:-1], Const(self._shape[-1].low | 1)
        self._values = ir.Array.fresh(f"{model.array.name}_window", model.array.type.dtype, shape)
        self._marks = [ir.Array.fresh("stored", Type.BOOL.dtype, shape)] * bool(effects(own).writes)
        self.arrays = self._values, *self._marks
        self.bytes = sum(array.size.high * array.unit for array in self.arrays)

    def _moves(self, access: ir.Access) -> list[Expr]:
        """By how many rows and steps the model would have to move, to name the same element."""
        moves: list[Expr] = []
        for axis, by_row, by_step in self._axes:
            gap = poly.sub(access.index[axis], self._model.index[axis])
            moves.append(
                poly.mul(poly.sub(gap, poly.mul(moves[0], by_row)), by_step) if moves else poly.mul(gap, by_row)
            )
        return moves

    def redirected(self, stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.Load | ir.Store) or stmt.array != self._model.array:
            return (stmt,)
        at = tuple(poly.total(x, move, -low) for x, move, low in zip(self._indices, self._moves(stmt), self._lows))
        is_inside = ops.and_(*(ops.and_(ops.le(0, x), ops.lt(x, n)) for x, n in zip(at, self._shape)))
        marking = (ir.Store(marks, at, ops.TRUE) for marks in self._marks if isinstance(stmt, ir.Store))
        near, results = (replace(stmt, array=self._values, index=at), *marking), tuple(walk.defines(stmt))
        if is_inside is ops.TRUE:
            return near
        return (ir.If(is_inside, as_body(near, results), as_body((stmt,), results), results),)

    def copies(self) -> tuple[ir.Body, ir.Body]:
        """The code that fills it, and the code that empties it."""
        array, at = self._model.array, tuple(counter("place", length) for length in self._shape)
        moved = walk.Substitution({x: poly.add(place, low) for x, place, low in zip(self._indices, at, self._lows)})
        index, value, stored = (
            tuple(map(moved, self._model.index)),
            Var("element", array.type),
            Var("stored", Type.BOOL),
        )
        # Without a branch, a thread's loads are all in flight at once.
        clamped = tuple(ops.maximum(ops.minimum(x, ops.sub(n, 1)), 0) for x, n in zip(index, array.shape))
        fill: ir.Body = ir.Load(value, array, clamped), ir.Store(self._values, at, value)
        back = ir.If(stored, (ir.Load(value, self._values, at), ir.Store(array, index, value)))
        fill += tuple(ir.Store(marks, at, ops.FALSE) for marks in self._marks)
        drain: ir.Body = (*(ir.Load(stored, marks, at) for marks in self._marks), back)
        for place, length in zip(at[::-1], self._shape[::-1]):
            fill, drain = (
                (ir.For(place, ops.ZERO, length, body, order=ir.Order.INDEPENDENT),) for body in (fill, drain)
            )
        return (ir.If(ops.lt(0, array.size), fill),), walk.clone(drain)[0] if self._marks else ()
