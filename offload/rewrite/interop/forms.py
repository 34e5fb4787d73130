"""Values as they lie in a C struct, which is how they pass between our machine code and Numba's or C's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from offload.records import record
from offload.rewrite.context import Context
from offload.rewrite.core import casts, views
from offload.rewrite.core.values import INT, NONE, DType, Scalar, Tuple, Value, View

# Numba's struct for an array starts with these words. Its shape and its strides follow.
OWNER, DATA, SHAPE = 0, 4, 5


@record
class ArrayForm:
    dtype: DType
    rank: int
    order: str  # "C", "F", or "A" for any
    writable: bool = True


@record
class PointerForm:
    dtype: DType | None


@record
class TupleForm:
    items: tuple["Form", ...]
    cls: type = tuple


Form = DType | ArrayForm | PointerForm | TupleForm | None


def layout(form: Form) -> DType:
    match form:
        case TupleForm(items):
            return np.dtype([(f"f{k}", layout(item)) for k, item in enumerate(items)], align=True)
        case ArrayForm(rank=rank):
            return np.dtype([("words", INT, (SHAPE + 2 * rank,))], align=True)
    return form if isinstance(form, np.dtype) else INT


def array_dtypes(form: Form) -> list[DType]:
    if isinstance(form, TupleForm):
        return [dtype for item in form.items for dtype in array_dtypes(item)]
    return [form.dtype] if isinstance(form, ArrayForm) else []


def read(cx: Context, form: Form, place: View, other: Callable[[Any, View], Value]) -> Value:
    """`other(form, place)` reads what is not a tuple or None."""
    if isinstance(form, TupleForm):
        fields = (views.record_field(cx, place, f"f{k}") for k in range(len(form.items)))
        return Tuple(tuple(read(cx, item, field, other) for item, field in zip(form.items, fields)), form.cls)
    return NONE if form is None else other(form, place)


def as_python(number: Scalar) -> Scalar:
    """The Python number with its value, if that is no unsigned 64-bit integer."""
    wide = np.dtype({"b": bool, "f": float, "c": complex}.get(number.kind, int))
    return Scalar(casts.cast(number, wide).parts, wide, weak=True)
