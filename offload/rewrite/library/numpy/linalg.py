"""`np.linalg` on small matrices, in loops and in stacks, where a call of LAPACK would cost more than its work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const
from offload.ir.types import Type
from offload.language.loops import parallel_loop
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.containers import iteration
from offload.rewrite.context import Context
from offload.rewrite.core import strides
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import NONE, Dict, Range, Scalar, Space, Tuple, Value, View, constant, python
from offload.rewrite.library.numpy import factorisations
from offload.rewrite.library.numpy.factorisations import steps

# In rows: the largest matrix whose loops are written out, and the largest that does not go to LAPACK.
_TINY, _SMALL = 6, 24


@register(steps)
def _steps(cx: Context, start: Scalar, stop: Scalar) -> Value:
    if isinstance(start.expr, Const) and isinstance(stop.expr, Const) and stop.expr.high <= _TINY:
        return Tuple(tuple(map(python, range(start.expr.high, stop.expr.high))))
    return Space((Range(start.expr, stop.expr, ops.ONE),), False, False, Dict.of({}), _run_in_order)


def _run_in_order(cx: Context, space: Space, consumer: iteration.Consumer) -> Value:
    iteration.run_items(cx, iteration.items_of(cx, space), consumer, hints=ir.Hints(in_order=True))
    return NONE


def _for_each(routine: Callable[..., None], stack: Any, *arrays: Any) -> None:
    """Call `routine` on each item of arrays whose first axes have the shape `stack`."""
    if len(stack) == 0:
        return routine(*arrays)
    for index in parallel_loop(stack):
        routine(*[array[(*index, ...)] for array in arrays])


def _result_type(*arrays: Any) -> Any:
    return np.result_type(*[x.dtype if x.dtype.kind in "fc" else np.float64 for x in arrays])


def working_copy(a: Any, dtype: Any) -> Any:
    """Like NumPy, we work in double precision."""
    copy = np.empty(a.shape, np.result_type(dtype, np.float64))
    for i in steps(0, len(a)):
        if a.ndim == 1:
            copy[i] = a[i]
        else:
            for j in steps(0, len(a)):
                copy[i, j] = a[i, j]
    return copy


def _put(target: Any, x: Any) -> None:
    for i in steps(0, len(x)):
        if x.ndim == 1:
            target[i] = x[i]
        else:
            for j in steps(0, len(x)):
                target[i, j] = x[i, j]


def solve_with(method: Callable[[Any], Callable[[Any], None]], a: Any, b: Any) -> Any:
    """`method(matrix)` gives a function that solves for one column, in place."""
    columns = b[:, None] if b.ndim == 1 else b
    if columns.shape[-2] != a.shape[-1]:
        raise ValueError("solve: the right-hand side does not have as many rows as the matrix")
    stack, sides = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2]), (a.shape[-1], columns.shape[-1])
    result = np.empty(stack + sides[: min(b.ndim, 2)], _result_type(a, b))

    def one(matrix: Any, given: Any, found: Any) -> None:
        solver = method(working_copy(matrix, result.dtype))
        for j in range(sides[1]):
            x = working_copy(given[:, j], result.dtype)
            solver(x)
            _put(found if b.ndim == 1 else found[:, j], x)

    _for_each(one, stack, np.broadcast_to(a, stack + a.shape[-2:]), np.broadcast_to(columns, stack + sides), result)
    return result


def _by_lu(a: Any) -> Callable[[Any], None]:
    pivots = factorisations.lu(a)
    if factorisations.is_singular(a):
        raise LinAlgError("Singular matrix")
    return lambda x: factorisations.lu_solve(a, pivots, x)


def solve(a: Any, b: Any) -> Any:
    return solve_with(_by_lu, a, b)


def inv(a: Any) -> Any:
    result = np.empty(a.shape, _result_type(a))

    def one(matrix: Any, found: Any) -> None:
        factors = working_copy(matrix, result.dtype)
        solver = _by_lu(factors)
        for j in range(len(matrix)):
            x = np.empty(len(matrix), factors.dtype)
            for i in steps(0, len(x)):
                x[i] = i == j
            solver(x)
            _put(found[:, j], x)

    _for_each(one, a.shape[:-2], a, result)
    return result


def _sign_and_log(matrix: Any) -> tuple[Any, Any]:
    a = working_copy(matrix, matrix.dtype)
    pivots, sign, log = factorisations.lu(a), a.dtype.type(1), np.float64(0.0)
    for k in steps(0, len(a)):
        x = a[k, k]
        sign *= x / abs(x) if a.dtype.kind == "c" else -1.0 if x < 0 else 1.0
        sign, log = sign if pivots[k] == k else -sign, log + np.log(abs(x))
    return (a.dtype.type(0), np.float64(-np.inf)) if factorisations.is_singular(a) else (sign, log)


def slogdet(a: Any) -> Any:
    signs = np.empty(a.shape[:-2], _result_type(a))
    logs = np.empty(signs.shape, signs.real.dtype)

    def one(matrix: Any, sign: Any, log: Any) -> None:
        sign[()], log[()] = _sign_and_log(matrix)

    _for_each(one, signs.shape, a, signs, logs)
    return signs[()], logs[()]


def det(a: Any) -> Any:
    """By way of logarithms, as in NumPy, so no partial product overflows."""
    result = np.empty(a.shape[:-2], _result_type(a))

    def one(matrix: Any, found: Any) -> None:
        sign, log = _sign_and_log(matrix)
        found[()] = sign * np.exp(log)

    _for_each(one, result.shape, a, result)
    return result[()]


def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    result = np.empty(a.shape, _result_type(a))

    def one(matrix: Any, found: Any) -> None:
        factor = working_copy(matrix.T if upper else matrix, result.dtype)
        if factorisations.cholesky(factor):
            raise LinAlgError("Matrix is not positive definite")
        _put(found.T if upper else found, factor)

    _for_each(one, a.shape[:-2], a, result)
    return result


def _eigen(a: Any, triangle: str, *vectors: Any) -> Any:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    values = np.empty(a.shape[:-1], np.finfo(_result_type(a)).dtype)

    def one(matrix: Any, found: Any, *wanted: Any) -> None:
        work = working_copy(matrix, matrix.dtype)
        d, q = np.empty(len(work)), np.empty(work.shape, work.dtype) if wanted else None
        if not factorisations.eigh(work, triangle.upper() == "U", d, q):
            raise LinAlgError("Eigenvalues did not converge")
        _put(found, d)
        if wanted:
            _put(wanted[0], q)

    _for_each(one, a.shape[:-2], a, values, *vectors)
    return values


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _eigen(a, UPLO)


def eigh(a: Any, UPLO: str = "L") -> Any:
    vectors = np.empty(a.shape, _result_type(a))
    return _eigen(a, UPLO, vectors), vectors


ROUTINES: dict[Any, Callable[..., Any]] = {
    getattr(np.linalg, routine.__name__): routine for routine in (solve, inv, slogdet, det, cholesky, eigvalsh, eigh)
}


def run(
    cx: Context, routine: Callable[..., Any], error: type[Exception], a: View, /, *b: View, **given: Value
) -> Value:
    """The routine sees one expression for both sides of `a`, which is a constant if the arguments make it tiny."""
    cx.report.note(cx.span, "mapping", f"`{routine.__name__}` is compiled for small matrices, and calls no LAPACK")
    cx.report.stand_ins.add(("small solvers", Type.of(_result_type(a, *b))))
    n = a.shape[-1]
    cx.check(ops.eq(a.shape[-2], n), error, "Last 2 dimensions of the array must be square")
    n = next((side for side in a.shape[-2:] if isinstance(side, Const)), n)
    if cx.decide(ops.le(n, _TINY)):
        n = cx.inputs.specialise(n)
    return cx.run(routine, replace(a, shape=(*a.shape[:-2], n, n)), *b, **given)


def _pays(cx: Context, function: Any, a: View) -> bool:
    in_parallel = cx.scope.parallel_depth > 0
    # Where ties decide the signs of eigenvectors, only this LAPACK has NumPy's. So it serves wherever it can.
    if not (in_parallel or a.rank > 2 or (cx.inputs.locations.in_loop and function is not np.linalg.eigh)):
        return False
    answers = [cx.decide(ops.le(side, _SMALL)) for side in a.shape[-2:]]
    # LAPACK has another method for large eigenvalue problems, which gives other signs.
    return False not in answers and (True in answers or (in_parallel and function is not np.linalg.eigh))


def small(cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value | None:
    """The result of one of `ROUTINES`, unless the call is one for LAPACK."""
    try:
        given = signature(ROUTINES[function]).bind(*args, **keywords).arguments
        options = {name: constant(cx.static(given.pop(name), name)) for name in given.keys() - {"a", "b"}}
    except (TypeError, CompileError):
        return None
    if not all(map(elementwise.is_array_like, given.values())):
        return None
    a, *_ = arrays = [elementwise.as_array(cx, value) for value in given.values()]
    are_numbers = all(x.rank and x.dtype.char in "?bhilqBHILQfdFD" for x in arrays)
    if not (are_numbers and a.rank > 1 and _pays(cx, function, a)):
        return None
    # NumPy's results follow the order in memory of the stack's axes.
    guessed = not all(strides.lies_in(x, range(x.rank)) for x in arrays if max(y.rank for y in arrays) > 3)
    if guessed and memory_order.shows(cx):
        return None

    def noted(x: Value) -> Value:
        return memory_order.noted(cx, x, (y.base.buffer for y in arrays), guessed) if isinstance(x, View) else x

    result = run(cx, ROUTINES[function], LinAlgError, *arrays, **options)
    if isinstance(result, Tuple):
        return Tuple(tuple(map(noted, result.items)), type(function(np.eye(1))))
    return noted(result)
