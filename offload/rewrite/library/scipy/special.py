"""The ufuncs of `scipy.special`, as calls of the C functions that they call themselves."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from offload.ir.expr import Const
from offload.ir.types import Type, is_plain
from offload.rewrite import native
from offload.rewrite.arrays import elementwise
from offload.rewrite.boundary import special_functions
from offload.rewrite.context import Context
from offload.rewrite.core import casts, views
from offload.rewrite.core.registry import member
from offload.rewrite.core.values import FLOAT, DType, Native, Scalar, Tuple, Value, View
from offload.rewrite.library.numpy.nodes import call_library
from offload.rewrite.library.numpy.ufuncs import map_elements
from offload.rewrite.library.scipy.formulas import FORMULAS
from offload.rewrite.scalars.arithmetic import scalar


@member(np.ufunc)
def _other_ufunc(cx: Context, ufunc: np.ufunc, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    is_special = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc
    compiled = _call(cx, ufunc, args, keywords) if is_special and not cx.scope.standalone else None
    return compiled or call_library(cx, ufunc, args, keywords)


def _call(cx: Context, ufunc: np.ufunc, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value | None:
    """None if the call is one for SciPy itself."""
    operands = [elementwise.operand(cx, value) for value in args[: ufunc.nin]]
    plain = [x for x in operands if isinstance(x, Scalar | View) and is_plain(x.dtype) and x.dtype.kind in "biufc"]
    has_outputs = len(args) > ufunc.nin or keywords
    if len(plain) < ufunc.nin or keywords.keys() - {"out", "where"} or (has_outputs and ufunc.nout > 1):
        return None
    given = (x.python_type if isinstance(x, Scalar) and x.weak and x.kind != "b" else x.dtype for x in plain)
    try:
        types = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    except TypeError:
        return None
    codes = _c_types(ufunc, types, may_widen=cx.scope.parallel_depth > 0 or _has_formula(cx, ufunc, types))
    if not codes or not cx.binding.decide("{}()", special_functions.is_quiet):
        return None
    if cx.scope.target != "cpu" or tuple(map(np.dtype, codes)) != types:
        cx.report.stand_ins.add(("special functions", Type.of(types[-1])))
    apply = partial(_on_numbers, cx, ufunc, types, codes)
    if ufunc.nout == 1:
        return map_elements(cx, ufunc, lambda *xs: apply(*xs)[0], *plain, *args[ufunc.nin :], **keywords)
    shapes = [x.shape for x in plain if isinstance(x, View)]
    if not shapes:
        return Tuple(apply(*map(scalar, plain)))
    if not cx.scope.parallel_depth and any(len(shape) > 1 for shape in shapes):
        return None  # which knows the results' order in memory
    shape = elementwise.broadcast_shapes(cx, *shapes)
    results = Tuple(tuple(views.allocate(cx, dtype, shape) for dtype in types[ufunc.nin :]))
    stretched = (elementwise.stretch(cx, x, shape) if isinstance(x, View) else x for x in plain)
    cx.run(_fill, Native(lambda cx, *xs: Tuple(apply(*xs))), results, *stretched)
    return results


def _fill(function: Any, results: Any, *operands: Any) -> None:
    for index in np.ndindex(results[0].shape):
        for result, value in zip(results, function(*[x[index] if np.ndim(x) else x for x in operands])):
            result[index] = value


def _has_formula(cx: Context, ufunc: np.ufunc, types: Sequence[DType]) -> bool:
    return cx.scope.target != "cpu" and ufunc.__name__ in FORMULAS and types[-1].kind == "f"


def _c_types(ufunc: np.ufunc, types: Sequence[DType], may_widen: bool) -> str | None:
    """Those of the C function for this loop of the ufunc. The table has few in single precision."""
    widened = (np.result_type(dtype, FLOAT) if may_widen and dtype.kind in "fc" else dtype for dtype in types)
    options = ("".join(dtype.char for dtype in each) for each in (types, widened))
    codes = next((codes for codes in options if special_functions.address(ufunc.__name__, codes)), None)
    # Some warn of a float where they need a whole number, and that takes Python.
    with warnings.catch_warnings(record=True, action="always") as seen, np.errstate(all="ignore"):
        if codes and special_functions.is_quiet():
            ufunc(*(dtype.type(1.5) for dtype in types[: ufunc.nin]))
    return None if seen else codes


def _on_numbers(
    cx: Context, ufunc: np.ufunc, types: Sequence[DType], codes: str, *values: Scalar
) -> tuple[Scalar, ...]:
    name, c_types = ufunc.__name__, list(map(np.dtype, codes))
    values = tuple(casts.cast(casts.cast(x, dtype), c_type) for x, dtype, c_type in zip(values, types, c_types))
    if _has_formula(cx, ufunc, types):
        result = cx.run(FORMULAS[name], *(casts.cast(x, FLOAT) for x in values))
        return (scalar(cx.run(types[-1].type, result)),)
    function = native.address(cx, name, "{}({}, {})", special_functions.address, name, codes)
    run, parts = partial(native.call, cx, f"scipy.special.{name}", function), [p for x in values for p in x.parts]
    if ufunc.nout == 1:
        results = [scalar(run([*parts, Const(0, Type.I32)], c_types[-1]))]
    else:
        places = [views.allocate(cx, dtype, ()) for dtype in c_types[ufunc.nin :]]
        run([*parts, *places], None, writes=places)
        results = [views.load(cx, place) for place in places]
    return tuple(map(casts.cast, results, types[ufunc.nin :]))
