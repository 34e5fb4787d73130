"""Unions as operands of NumPy. Where their type cannot show they become one number, so array code is made once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offload.ir import ops
from offload.ir.types import is_plain
from offload.rewrite.arrays import elementwise
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, registry, unions
from offload.rewrite.core.unions import NumberType
from offload.rewrite.core.values import (
    FLOAT,
    INT,
    PYTHON_TYPES,
    Choice,
    DType,
    Rows,
    Scalar,
    Slice,
    Store,
    Table,
    Tuple,
    Union,
    Value,
    View,
    contents,
    is_stored_sequence,
    map_contents,
    python,
    replaced,
    tensor_kind,
)
from offload.rewrite.scalars.arithmetic import scalar

# The positional arguments that a function promotes to one type, and the one that it takes as a shape.
_PROMOTED: dict[Any, slice] = {np.where: slice(1, 3), np.clip: slice(0, 3)}
_SHAPES: dict[Any, int] = {
    **dict.fromkeys((np.empty, np.zeros, np.ones, np.full, np.eye, np.identity), 0),
    **dict.fromkeys((np.reshape, np.broadcast_to), 1),
}


def as_index(cx: Context, value: Value, error: type[Exception] = TypeError) -> Value:
    """A subscript or a shape, with a Python int for each union in it."""

    def index(union: Union) -> Value:
        is_mask = any(option.kind == "b" or option.tensor for option in union.options)
        return union if is_mask else python(conversions.to_index(cx, union, error))

    def indices(part: Value) -> Value:
        if isinstance(part, Union | Slice):
            return index(part) if isinstance(part, Union) else replace(part)  # a slice converts its own bounds
        if isinstance(part, Store) and is_stored_sequence(part):
            if part.cls is tuple:
                cx.refuse("a tuple of any length cannot be a subscript or a shape", "write its items out")
            return cx.branch(
                casts.truth(scalar(cx.run(bool, part))), lambda: cx.run(np.asarray, part), lambda: cx.run(np.arange, 0)
            )
        types = getattr(part.column, "tagged", None) if isinstance(part, Table) else None
        is_whole = types and types.is_tagged and all(type.dtype.kind in "iu" for type in types.types)
        return elementwise.as_array(cx, part, INT) if is_whole else part

    return map_contents(value, indices)


def beside_arrays(operands: Sequence[Value]) -> list[Value]:
    """Operands that NumPy promotes together. A union that gives one type whatever it holds becomes that type."""
    if any(map(tensor_kind, contents(operands))):
        return list(operands)
    arrays = [value.dtype for value in operands if isinstance(value, View) and value.dtype.kind in "biufc"]

    def promoted(union: Union) -> Value:
        if not all(map(is_plain, (*arrays, *(option.dtype for option in union.options)))):
            return union
        samples = (PYTHON_TYPES[option.kind](0) if option.weak else option.dtype for option in union.options)
        dtype, *others = {np.result_type(*arrays, sample) for sample in samples}
        type = NumberType(dtype)
        # NumPy may compare or divide by a Python int that the array's type cannot hold.
        fits = dtype.kind in "fc" or unions.is_exact(union, type)
        return (unions.held_as(union, type) if fits and not others else None) or union

    return [promoted(value) if arrays and isinstance(value, Union) else value for value in operands]


def call(
    cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value], lower: Callable[..., Value]
) -> Value:
    """`lower(args, keywords)` for a function of NumPy's, once for each mix of types that can show."""
    args = list(args)
    promoted = slice(function.nin) if isinstance(function, np.ufunc) else _PROMOTED.get(function)
    if promoted and "dtype" not in keywords:
        args[promoted] = beside_arrays(args[promoted])
    if (position := _SHAPES.get(function, len(args))) < len(args):
        args[position] = as_index(cx, args[position])
    has_dtype = function in (np.array, np.asarray) and (len(args) > 1 or "dtype" in keywords)
    values = *args, *keywords.values()
    # A function that runs in NumPy itself is compiled for one type of each number.
    kinds = (Choice,) if registry.lookup(function) else (Choice, Union)
    choices = (x for value in values for x in contents([value]) if type(x) in kinds or isinstance(value, Union))
    undecided = next(choices, None) or (None if has_dtype else next(filter(None, map(_undecided, values)), None))
    if undecided is None:
        return registry.MEMBERS[np.dtype](cx, function, args, keywords, lower)

    def given(option: Value) -> Value:
        chosen = {name: replaced(value, undecided, option) for name, value in keywords.items()}
        return call(cx, function, [replaced(arg, undecided, option) for arg in args], chosen, lower)

    return cx.each(_as_arrays(cx, undecided) if isinstance(undecided, Table) else undecided, given)


def _undecided(value: Value) -> Value | None:
    """A part of a sequence on whose type the dtype of its array depends."""
    leaves = [x for x in _leaves(value) if not (isinstance(x, View) and x.dtype.fields)]
    open_ = [leaf for leaf in leaves if len(elementwise.array_dtypes([leaf])) > 1]
    if not open_:
        return None
    return open_[0] if isinstance(open_[0], Table) or len(elementwise.array_dtypes(leaves)) > 1 else None


def _leaves(value: Value) -> Iterator[Value]:
    if isinstance(value, Tuple):
        yield from (leaf for item in value.items for leaf in _leaves(item))
    elif isinstance(value, Scalar | Union | View) or (isinstance(value, Table) and isinstance(value.column, Rows)):
        yield value


def _as_arrays(cx: Context, table: Table) -> Value:
    """`np.array(table)`, whose dtype is that of the types which its tags show."""
    types, tags = table.column.tagged.types, elementwise.window_of(table, table.column.view)

    def narrower(count: int, found: DType | None) -> Value:
        if not count:
            cx.refuse_unless(ops.FALSE if found is None else ops.TRUE, *elementwise.EMPTY_LIST)
            return elementwise.as_array(cx, table, found)
        wider = types[count - 1].dtype if found is None else np.result_type(found, types[count - 1].dtype)
        if found is not None and wider == found:
            return narrower(count - 1, found)
        present = casts.truth(scalar(cx.run(np.any, cx.run(np.equal, tags, count - 1))))
        present = ops.or_(present, ops.eq(tags.size, 0)) if wider == FLOAT else present
        return cx.branch(present, lambda: narrower(count - 1, wider), lambda: narrower(count - 1, found))

    return narrower(len(types), None)
