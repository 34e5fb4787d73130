"""The attributes and methods of tensors, and library functions that are given tensors."""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from offload.ir import ops
from offload.rewrite.arrays.tensors.plain import (
    WAY_OUT,
    ask,
    is_plain,
    like,
    marked,
    plain,
    promoted,
    refuse_mixed,
    sample,
    torch_dtype,
    widened,
)
from offload.rewrite.boundary.tensor_libraries import COMPUTED, JAX, REDUCTIONS, SAME, TORCH, Kind, dtype_of
from offload.rewrite.context import Context
from offload.rewrite.core import registry
from offload.rewrite.core.values import (
    NONE,
    Constant,
    Keywords,
    Native,
    NotConstant,
    Scalar,
    Tuple,
    Value,
    View,
    constant,
    known,
    tensor_kind,
    type_of,
)

_TORCH_KEYWORDS = {"dim": "axis", "keepdim": "keepdims", "correction": "ddof"}
_TORCH_RENAMED = {"transpose": "swapaxes", "flatten": "reshape"}
_TORCH_WAYS_OUT = {"copy": "use `.clone()`", "size": "use `.numel()` or `.shape`"}
# The functions of these modules hand their arguments on, or apply operators to them.
_TRANSPARENT = ("builtins", "_operator", "_functools", "functools", "itertools")
_CONVERTERS = (int, float, complex, bool, range, round, operator.index)


def attribute(cx: Context, tensor: Scalar | View, name: str) -> Value | None:
    kind = tensor.tensor
    if kind.library == TORCH:
        if name == "dtype":
            return torch_dtype(tensor.dtype)
        if kind.mixed and name in ("std", "var", *_TORCH_RENAMED):
            refuse_mixed(cx, kind)
        if name == "clone":
            return Native(lambda cx, x: marked(cx, cx.run(np.copy, x), kind._replace(source="")), (tensor,))
        if name == "numel":
            return Native(lambda cx, x: _numpys(cx, x, "size"), (tensor,))
    if name in COMPUTED[kind.library]:
        return Native(_invoke_computed, (Constant(name), tensor))
    if name in SAME[kind.library] or name in _TORCH_RENAMED:
        is_method = callable(getattr(np.ndarray, name))
        return Native(_same, (Constant(name), tensor)) if is_method else marked(cx, _numpys(cx, tensor, name), kind)
    if hasattr(kind.cls, name) or hasattr(np.ndarray, name):
        fix = _TORCH_WAYS_OUT.get(name, WAY_OUT)
        cx.refuse(f"`.{name}` of a {kind.library} array is not NumPy's, and cannot be compiled", fix)
    return None


def _numpys(cx: Context, tensor: Scalar | View, name: str) -> Value:
    return cx.run(getattr, replace(tensor, tensor=None), name)  # type: ignore[arg-type]


def _same(cx: Context, method: Constant, tensor: Scalar | View, *args: Value, **keywords: Value) -> Value:
    name, kind = method.value, tensor.tensor
    if kind.library == TORCH:
        if name == "flatten" and (args or keywords):
            cx.refuse("PyTorch's `.flatten` of some axes cannot be compiled", "use `.reshape`")
        if name == "transpose" and len(args) != 2:
            cx.refuse("PyTorch's `.transpose` swaps two axes", "give it two, or use `np.transpose`")
        name, args = _TORCH_RENAMED.get(name, name), (constant(-1),) if name == "flatten" else args
        keywords = _renamed(keywords)
        if name == "squeeze" and isinstance(tensor, View) and (given := [*args, *keywords.values()]):
            args, keywords = (_unit_axes(cx, tensor, given[0]),), {}
    return marked(cx, cx.call(_numpys(cx, tensor, name), args, keywords), kind)


def _unit_axes(cx: Context, tensor: View, axes: Value) -> Value:
    """Those of the axes whose length is 1. PyTorch's `squeeze` leaves the others, where NumPy's raises."""
    wanted = np.atleast_1d(cx.static(axes, "the axis")).tolist()
    longer = [k for k in range(-tensor.rank, tensor.rank) if cx.decide(ops.eq(tensor.shape[k], 1)) is False]
    return constant(tuple(k for k in wanted if k not in longer))


def _renamed(keywords: Keywords) -> dict[str, Value]:
    return {_TORCH_KEYWORDS.get(key, key): value for key, value in keywords.items()}


def _computed(cx: Context, method: Constant, tensor: Scalar | View, *args: Value, **keywords: Value) -> Value:
    name, kind = method.value, tensor.tensor
    model = _model(cx, kind, lambda x, /, *rest, **named: getattr(x, name)(*rest, **named), (tensor, *args), keywords)
    if kind.library == TORCH and name in REDUCTIONS:
        args, keywords = (), _torch_reduction(cx, name, args, keywords, model)
    if name == "clip" and not kind.mixed:
        args = tuple(promoted(cx, plain(cx, bound), dtype_of(model)) for bound in args)
        keywords = {key: promoted(cx, plain(cx, bound), dtype_of(model)) for key, bound in keywords.items()}
    if name in (*REDUCTIONS, "dot", "trace") and not kind.mixed:
        tensor = cast("Scalar | View", widened(cx, tensor))
    if name == "argsort":
        keywords = {**keywords, "stable": constant(True)}
    return like(cx, cx.call(_numpys(cx, tensor, name), args, keywords), model, kind.mixed)


_invoke_computed = partial(registry.invoke, "this method", _computed)


def _torch_reduction(cx: Context, name: str, args: Sequence[Value], named: Keywords, model: Any) -> dict[str, Value]:
    """NumPy's keywords for the call. Only the axis has the same position in both."""
    keywords = _renamed(named) | dict(zip(["axis"], args))
    axis = keywords.get("axis", NONE)
    is_flag = isinstance(axis, Scalar) and axis.kind == "b"
    if len(args) > 1 or isinstance(model, tuple) or tensor_kind(axis) or is_flag or axis == Tuple(()):
        cx.refuse(f"PyTorch's `.{name}` with these arguments is not NumPy's, and cannot be compiled", WAY_OUT)
    if name in ("std", "var") and keywords.get("ddof", NONE) == NONE:
        keywords["ddof"] = cx.run(int, keywords.pop("unbiased", constant(True)))
    return keywords


def _model(cx: Context, kind: Kind, function: Callable[..., Any], args: Sequence[Value], keywords: Keywords) -> Any:
    def option(value: Value) -> Any:
        """An axis must be the true one, or else one that every sample has."""
        with suppress(NotConstant):
            return sample(cx, value, kind) if tensor_kind(value) else known(value)
        if isinstance(value, Tuple):
            return cx.static(value, "this argument")
        return sample(cx, value, kind, 0)

    return ask(cx, kind, function, list(map(option, args)), {key: option(value) for key, value in keywords.items()})


def _plain_arguments(cx: Context, args: Sequence[Value], keywords: Keywords) -> tuple[Sequence[Value], Keywords]:
    return [plain(cx, value) for value in args], {key: plain(cx, value) for key, value in keywords.items()}


def for_method(
    cx: Context, held: Sequence[Value], args: Sequence[Value], named: Keywords
) -> tuple[Sequence[Value], Keywords]:
    """The arguments of a `Native`. The methods of NumPy's arrays, numbers and ufuncs see plain ones."""
    is_numpys = bool(held) and issubclass(type_of(held[0]), np.ndarray | np.generic | np.ufunc)
    return _plain_arguments(cx, args, named) if is_numpys else (args, named)


def needs_plain(function: Any, args: Sequence[Value], keywords: Keywords) -> bool:
    """Whether this is a library function that works on the numbers in a tensor, and is given one."""
    if all(map(is_plain, (*args, *keywords.values()))):
        return False
    if getattr(function, "__module__", None) in _TRANSPARENT or function is math.prod:
        return function in _CONVERTERS
    return registry.knows(function) or getattr(function, "__objclass__", None) is np.ndarray


def call_library(cx: Context, function: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    result = cx.call(Constant(function), *_plain_arguments(cx, args, keywords))
    name, kind = getattr(function, "__name__", ""), tensor_kind(args[0]) if args else None
    if kind and kind.library == JAX and (function is round or (registry.is_numpy(function) and hasattr(np, name))):
        # Python and NumPy hand these to the array's own method.
        if name in COMPUTED[JAX]:
            return like(cx, result, _model(cx, kind, function, args, keywords), kind.mixed)
        if name in ("reshape", "squeeze", "swapaxes", "transpose", "real", "imag"):
            return marked(cx, result, kind)
    return result
