"""The plain forms of `scipy.linalg`'s solvers, which stand in for them in a `parallel_loop`."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from offload.rewrite.arrays import elementwise
from offload.rewrite.context import Context
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import Value
from offload.rewrite.library.numpy import factorisations, linalg


def _check(is_wanted: bool, *arrays: Any) -> None:
    for array in arrays:
        if is_wanted and not np.isfinite(array).all():
            raise ValueError("array must not contain infs or NaNs")


def solve(a: Any, b: Any, *, check_finite: bool = True) -> Any:
    _check(check_finite, a, b)
    return linalg.solve(a, b)


def inv(a: Any, *, check_finite: bool = True) -> Any:
    _check(check_finite, a)
    return linalg.inv(a)


def det(a: Any, *, check_finite: bool = True) -> Any:
    _check(check_finite, a)
    factors = linalg.working_copy(a, a.dtype)
    pivots, product = factorisations.lu(factors), factors.dtype.type(1)
    for k in factorisations.steps(0, len(a)):
        product *= factors[k, k] if pivots[k] == k else -factors[k, k]
    return product


def cholesky(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    _check(check_finite, a)
    return linalg.cholesky(a, upper=not lower)


def eigvalsh(a: Any, *, lower: bool = True, check_finite: bool = True) -> Any:
    _check(check_finite, a)
    return linalg.eigvalsh(a, "L" if lower else "U")


def solve_triangular(a: Any, b: Any, *, lower: bool = False, check_finite: bool = True) -> Any:
    _check(check_finite, a, b)
    if factorisations.is_singular(a):
        raise LinAlgError("singular matrix")
    step = 1 if lower else -1
    return linalg.solve_with(lambda t: lambda x: factorisations.forward_substitute(t[::step, ::step], x[::step]), a, b)


def _stand_in(helper: Callable[..., Any], cx: Context, *args: Value, **keywords: Value) -> Value:
    name, own = helper.__name__, signature(helper)
    try:
        given = own.bind(*args, **keywords).arguments
    except TypeError:
        fix = "do without the others, as by passing `a.T` to transpose; or loop over a `range`"
        cx.refuse(f"in a `parallel_loop`, `{name}` takes only {', '.join(own.parameters)}", fix)
    arrays = [elementwise.as_array(cx, given.pop(key)) for key in "ab" if key in given]
    if arrays[0].rank != 2 or not all(x.rank in (1, 2) and x.dtype.char in "ilqfdFD" for x in arrays):
        cx.refuse(f"in a `parallel_loop`, SciPy's `{name}` takes one matrix of floats", "use `np.linalg`")
    flags = {key: cx.inputs.fixed(cx.static(value, f"`{key}`")) for key, value in given.items()}
    return linalg.run(cx, helper, ValueError, *arrays, **flags)


for _helper in (solve, inv, det, cholesky, eigvalsh, solve_triangular):
    register(("scipy.linalg", _helper.__name__))(partial(_stand_in, _helper))
