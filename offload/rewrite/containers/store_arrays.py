"""A store as an operand of NumPy, which takes a copy of its items: a `Table`, or one array of them."""

import array
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offload.rewrite.arrays.elementwise import EMPTY_LIST
from offload.rewrite.containers import listing
from offload.rewrite.context import Context
from offload.rewrite.core.values import Store, Tuple, Value, constant, contents, is_stored_sequence, map_contents
from offload.rewrite.scalars.prelude import insist

_JOINS = (np.concatenate, np.hstack, np.vstack, np.stack, np.column_stack)
_CAUSE, _FIX = EMPTY_LIST


def joined(cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value | None:
    """The result of a function that joins the items of a store, which are too many to be its operands."""
    is_plain = len(args) == 1 and not keywords and not cx.frame.function.source.internal
    if function is np.array and is_plain and isinstance(args[0], Store) and args[0].cls in (list, tuple, deque):
        return cx.run(_as_array, args[0])
    if not (args and isinstance(args[0], Store) and any(function is join for join in _JOINS)):
        return None
    axis, *others = *args[1:], *(value for key, value in keywords.items() if key == "axis"), constant(0)
    if others[1:] or keywords.keys() - {"axis"}:
        cx.refuse("a list that grows can only be joined along an `axis`", "call `astype` on the result")
    return cx.run(_joined, args[0], cx.inputs.fixed(function), axis)


def for_numpy(cx: Context, function: Any, args: Sequence[Value]) -> list[Value]:
    def plain(part: Value) -> Value:
        if not isinstance(part, Store) or not is_stored_sequence(part):
            return part
        if part.cls is bytearray:
            cx.refuse("a `bytearray` cannot be given to NumPy", "use `np.array(list(...), np.uint8)`")
        if part.cls is array.array:
            if function in (np.asarray, np.frombuffer, np.ascontiguousarray) and not cx.frame.function.source.internal:
                cx.refuse("a view of an `array.array` cannot be compiled", "take a copy: `np.array(...)`")
            part = replace(part, cls=list)
        kind = part.kind.root
        kind.is_used = True
        if kind.model is None:
            return Tuple((), list)
        is_flat = not any(isinstance(each, Store) for each in contents([kind.model]))
        return (listing.as_rows(cx, part) if is_flat else None) or cx.run(_stacked, part)

    return [map_contents(value, plain) for value in args]


def _as_array(items: Any) -> Any:
    """An empty list gives floats, of rank 1, whatever it might have held."""
    return np.array(items) if items else np.zeros(0)


def _alike(piece: Any, first: Any) -> None:
    insist(piece.dtype == first.dtype, "the arrays in this list differ in dtype", "convert them as they are added")
    if piece.ndim != first.ndim:
        raise ValueError("all the arrays must have the same number of dimensions")


def _stacked(items: Any) -> Any:
    insist(len(items) > 0, _CAUSE, _FIX)
    first = np.asarray(items[0])
    whole = np.empty((len(items), *first.shape), first.dtype)
    for k in range(len(items)):
        piece = np.asarray(items[k])
        _alike(piece, first)
        if piece.shape != first.shape:
            raise ValueError("all the items must have the same shape")
        whole[k] = piece
    return whole


def _piece(item: Any, function: Any, axis: Any) -> Any:
    piece = np.asarray(item)
    if function is np.concatenate:
        return piece.ravel() if axis is None else piece
    if function is np.stack:
        return np.expand_dims(piece, axis)
    if function is np.column_stack:
        return np.atleast_2d(piece).T if piece.ndim < 2 else piece
    return np.atleast_2d(piece) if function is np.vstack else np.atleast_1d(piece)


def _joined(items: Any, function: Any, axis: Any) -> Any:
    if not items:
        raise ValueError("need at least one array to concatenate")
    first = _piece(items[0], function, axis)
    across = function is np.column_stack or (function is np.hstack and first.ndim > 1)
    along = range(first.ndim)[1 if across else 0 if axis is None else axis]
    length = sum(_piece(item, function, axis).shape[along] for item in items)
    whole = np.empty((*first.shape[:along], length, *first.shape[along + 1 :]), first.dtype)
    rows, done = np.moveaxis(whole, along, 0), 0
    for item in items:
        piece = np.moveaxis(_piece(item, function, axis), along, 0)
        _alike(piece, first)
        if piece.shape[1:] != rows.shape[1:]:
            raise ValueError("all the arrays must match in every dimension but the one that is joined")
        rows[done : done + len(piece)] = piece
        done += len(piece)
    return whole
