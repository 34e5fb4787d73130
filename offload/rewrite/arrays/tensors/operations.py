"""Operators on tensors, with their library's type promotion."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from offload.ir.types import is_half
from offload.ir.types import kind_of as dtype_kind
from offload.rewrite.arrays.tensors import indexing
from offload.rewrite.arrays.tensors.plain import (
    ask,
    converted,
    like,
    marked,
    plain,
    promoted,
    refuse_mixed,
    sample,
    widened,
)
from offload.rewrite.boundary.tensor_libraries import TORCH, Kind, dtype_of, kind_of
from offload.rewrite.context import Context
from offload.rewrite.core.values import FLOAT, Choice, DType, Scalar, Value, View, tensor_kind

_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)


def _kind(*operands: Value) -> Kind:
    return max(filter(None, map(tensor_kind, operands)), key=lambda kind: kind.mixed)  # type: ignore[no-any-return]


def _is_ndarray(value: Value) -> bool:
    return isinstance(value, View) and not value.tensor


def operate(cx: Context, function: Callable[..., Any], *operands: Value) -> Value:
    """`function` is one of the `operator` module's."""
    kind, values = _kind(*operands), [plain(cx, operand) for operand in operands]
    if kind.library == TORCH and any(map(_is_ndarray, operands)):
        # PyTorch has no rule of its own for this.
        return marked(cx, cx.run(function, *values), kind._replace(source=""))
    samples = [sample(cx, operand, kind) for operand in operands]
    model = ask(cx, kind, function, samples, {})
    if isinstance(model, bool):  # `x == None`
        return cx.inputs.fixed(model)
    if kind_of(model) and len(values) == 2 and not kind.mixed:
        common = dtype_of(ask(cx, kind, operator.add, samples, {}) if function in _COMPARISONS else model)
        values = [promoted(cx, value, common) for value in values]
        if kind.library == TORCH and function is operator.truediv and dtype_kind(common) == "f":
            function, values = _as_torch_divides(cx, values, common)
        if kind.library == TORCH and function not in _COMPARISONS:
            values = [widened(cx, value) for value in values]
        elif is_half(common):
            values = [converted(cx, value, common) for value in values]
    return like(cx, cx.run(function, *values), model, kind.mixed)


def _as_torch_divides(cx: Context, values: list[Value], dtype: DType) -> tuple[Callable[..., Any], list[Value]]:
    """It multiplies by a reciprocal if a Python number is divided, and on a GPU also if one divides."""
    (a, b), (is_left, is_right) = values, (isinstance(value, Scalar) and value.weak for value in values)
    if is_left:
        return operator.mul, [converted(cx, cx.run(np.divide, 1, widened(cx, b)), dtype), a]
    if is_right and cx.inputs.devices:
        inverse = cx.run(np.divide, 1, converted(cx, b, FLOAT))
        return operator.mul, [a, converted(cx, inverse, FLOAT if dtype == FLOAT else np.dtype(np.float32))]
    return operator.truediv, values


def update(cx: Context, function: Callable[..., Any], target: Scalar | View, operand: Value) -> Value:
    """`target op= operand`. PyTorch changes the tensor, even one of rank 0, and JAX makes a new array."""
    if isinstance(operand, Choice):
        return cx.each(operand, lambda option: update(cx, function, target, option))
    kind, result = _kind(target), operate(cx, function, target, operand)
    if kind.library != TORCH and kind.mixed and isinstance(target, View):
        refuse_mixed(cx, kind)
    if kind.library != TORCH or function is operator.matmul:
        return result
    in_place = getattr(operator, f"i{function.__name__.rstrip('_')}")
    ask(cx, kind, in_place, [sample(cx, target, kind), sample(cx, operand, kind)], {})
    indexing.note_write(cx, target)
    if kind.mixed and isinstance(target, Scalar) and getattr(result, "dtype", None) != target.dtype:
        refuse_mixed(cx, kind)
    result = converted(cx, plain(cx, result), target.dtype)
    if isinstance(target, Scalar):
        return marked(cx, result, kind._replace(source=""))
    cx.run(np.copyto, indexing.memory_of(target), result)
    return target


def check_unshared(cx: Context, name: str, live: Iterable[str]) -> None:
    """Before `name op= ...`. A number is not changed in place, so another name for it would miss the change."""
    variables = cx.state.get(cx.frame.owner, {})
    value = variables.get(name)
    options = value.options if isinstance(value, Choice) else [value]
    if any(isinstance(option, Scalar) and option.tensor == Kind(TORCH) for option in options):
        for other in sorted(set(live) - {name}):
            if variables.get(other) == value:
                cause = f"`{name}` and `{other}` are one tensor, so in PyTorch this changes both"
                cx.refuse(cause, f"write `{name} = {name} + ...`, which makes a new tensor")
