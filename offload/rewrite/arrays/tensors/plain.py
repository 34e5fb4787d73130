"""From a tensor to the plain array or number under it, and back."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from offload.ir.types import is_half
from offload.memory.tensors import is_torch_dtype, numpy_dtype
from offload.rewrite.arrays import elementwise
from offload.rewrite.boundary.tensor_libraries import TORCH, Kind, dtype_of, kind_of
from offload.rewrite.context import Context
from offload.rewrite.core import casts, views
from offload.rewrite.core.values import (
    INT,
    Choice,
    Constant,
    DType,
    NotConstant,
    Scalar,
    Slice,
    Tuple,
    Value,
    View,
    describe,
    known,
    sequence_of,
    tensor_kind,
)

WAY_OUT = "do this before the section, or pass `np.asarray(...)` or `cupy.from_dlpack(...)` of it, for NumPy's rules"


def _parts(value: Value) -> Sequence[Value]:
    if isinstance(value, Slice):
        return value.start, value.stop, value.step
    return value.items if isinstance(value, Tuple) else value.options if isinstance(value, Choice) else ()


def is_plain(value: Value) -> bool:
    foreign = tensor_kind(value) or (isinstance(value, Constant) and is_torch_dtype(value.value))
    return not foreign and all(map(is_plain, _parts(value)))


def plain(cx: Context, value: Value) -> Value:
    """The value with NumPy's arrays, numbers and dtypes in place of another library's."""
    if not cx.inputs.has_tensors or is_plain(value):
        return value
    match value:
        case Scalar() | View():
            return views.unwrapped(cx, replace(value, tensor=None))
        case Constant(dtype):
            return Constant(numpy_dtype(dtype))
        case Tuple(items):
            return replace(value, items=tuple(plain(cx, item) for item in items))
        case Slice():
            return Slice(*(plain(cx, part) for part in _parts(value)))
    return cx.each(value, lambda option: plain(cx, option))


def marked(cx: Context, value: Value, kind: Kind) -> Value:
    """NumPy's result as the library's. Python's own numbers, such as lengths, stay as they are."""
    if isinstance(value, Choice):
        return cx.each(value, lambda option: marked(cx, option, kind))
    if isinstance(value, View) or (isinstance(value, Scalar) and not value.weak):
        return replace(value, tensor=kind)
    return value


def converted(cx: Context, value: Value, dtype: DType) -> Value:
    if isinstance(value, Scalar):
        return casts.cast(value, dtype)
    return elementwise.copy(cx, value, dtype) if isinstance(value, View) and value.dtype != dtype else value


def widened(cx: Context, value: Value) -> Value:
    """These libraries compute with halves in float32, and round only the result."""
    if isinstance(value, Scalar | View) and is_half(value.dtype):
        return converted(cx, value, np.dtype(np.float32))
    return value


def promoted(cx: Context, value: Value, dtype: DType) -> Value:
    """A Python number stays one where NumPy converts it alike. Beside a short integer, these libraries wrap it."""
    stays = isinstance(value, Scalar) and value.weak and (dtype.kind in "fc" or is_half(dtype) or dtype == INT)
    return value if stays else converted(cx, value, dtype)


def like(cx: Context, value: Value, model: Any, mixed: bool) -> Value:
    """NumPy's result, in the type of the library's result for the samples."""
    if isinstance(value, Choice):
        return cx.each(value, lambda option: like(cx, option, model, mixed))
    if isinstance(value, Tuple) and isinstance(model, tuple):
        return replace(value, items=tuple(like(cx, item, part, mixed) for item, part in zip(value.items, model)))
    if not (kind := kind_of(model)):
        return value
    if mixed and getattr(value, "dtype", None) != dtype_of(model):
        refuse_mixed(cx, kind)
    return marked(cx, converted(cx, value, dtype_of(model)), kind._replace(mixed=mixed))


def refuse_mixed(cx: Context, kind: Kind) -> NoReturn:
    cause = f"this array is NumPy's on some paths and {kind.library}'s on others, and the two differ here"
    cx.refuse(cause, "pass in all the arrays that the variable may hold, from one library")


def torch_dtype(dtype: DType) -> Value:
    return Constant(getattr(sys.modules["torch"], dtype.name))


def sample(cx: Context, value: Value, kind: Kind, number: int = 1) -> Any:
    """A small object of the value's type. `number` stands for a number that is known only at run time."""
    if isinstance(value, Scalar | View):
        rank, own = value.rank if isinstance(value, View) else 0, value.tensor
        # PyTorch takes no NumPy array beside a tensor on a GPU, so one that is there counts as a tensor.
        if own or (isinstance(value, View) and kind.library == TORCH):
            return (own or kind).ones(rank, value.dtype)
        if isinstance(value, View):
            return np.ones((2,) * rank, value.dtype)
        return value.python_type(number)
    if isinstance(value, Tuple):
        return sequence_of(value.cls, [sample(cx, item, kind, number) for item in value.items])
    with suppress(NotConstant):
        return known(value)
    cx.refuse(f"{describe(value)} beside a {kind.library} array cannot be compiled", WAY_OUT)


def ask(cx: Context, kind: Kind, function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """The library's result for samples."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args, **named)
    except Exception as error:
        said = str(error).partition("\n")[0]
    cx.refuse(f"{kind.library} rejects this for arrays of these types: {said}", WAY_OUT)
