"""Inputs for the maths functions, and their errors in ulp. `python tests/support/maths_kit.py 20` measures them.

These are the largest errors found, in float64 and float32. The float32 functions of one argument were tried on every
input, except `erf` and `erfc`, which round the float64 result. The rest were tried on five million inputs or more,
which can miss the worst case.

    exp    0.73 0.90    log    0.61 0.62    sin   0.74 0.77    asin   0.62 0.65    sinh   0.56 0.56
    exp2   0.66 0.79    log2   0.64 0.72    cos   0.74 0.76    acos   0.60 0.62    cosh   0.52 0.52
    expm1  0.65 0.89    log10  0.58 0.61    tan   0.60 0.62    atan   0.67 0.69    tanh   0.54 0.99
    pow    0.80 0.76    log1p  0.62 0.63    erf   0.95 0.50    atan2  0.86 0.86    asinh  0.62 0.65
    cbrt   0.50 0.50    hypot  0.75 0.75    erfc  0.77 0.50    acosh  0.63 0.64    atanh  0.64 0.66
"""

import itertools
import math
import sys

import mpmath
import numpy as np
from cpu_kit import array, build, length, parallel

from offload.ir import maths, ops
from offload.ir import nodes as ir
from offload.ir.types import Type

WITH_BOUNDS = sorted(ops.MATH - {"tgamma", "lgamma"})
_SPECIAL = [
    0.0,
    1.0,
    0.5,
    2.0,
    3.0,
    4.0,
    5.0,
    2.5,
    1e-40,
    1e-310,
    87.5,
    103.9,
    104.1,
    708.5,
    745.1,
    746.1,
    1e30,
    math.inf,
]


def variables(name, type):
    return maths.routine(name, type).parameters


def compiled(name, type, lanes=True, on="host"):
    """The function on arrays, in lanes or in scalar code."""
    n, i, given = length(), length("i"), variables(name, type)
    inputs, out = [array(var.name, type.dtype, n) for var in given], array("out", type.dtype, n)
    body = [ir.Load(var, source, (i,)) for var, source in zip(given, inputs)]
    body.append(ir.Store(out, (i,), ops.apply(name, *given)))
    loop = parallel(i, n, *body) if lanes else ir.For(i, ops.ZERO, n, tuple(body))
    program = build(ir.Program("p", (), (*inputs, out), (loop, ir.Return())), on, force_lanes=lanes)

    def run(*columns):
        result = np.empty_like(columns[0])
        program([], [*columns, result])
        return result

    return run


def _column(rng, dtype, count):
    info, signs = np.finfo(dtype), rng.choice([-1.0, 1.0], count)
    return [
        np.frombuffer(rng.bytes(count * dtype.itemsize), dtype),
        *(rng.uniform(-scale, scale, count) for scale in (1, 2, 7, 30, info.maxexp * 0.75)),
        signs * 2.0 ** rng.uniform(-60, 60, count),
        1 + signs * 2.0 ** rng.uniform(-info.nmant, 0, count),
        np.rint(2.0 ** rng.uniform(0, 45, count)) * (np.pi / 2),
        np.rint(signs * 2.0 ** rng.uniform(0, 12, count)) / 2,
        signs * 2.0 ** rng.uniform(info.minexp - info.nmant, info.minexp + 70, count),
        signs * 2.0 ** rng.uniform(info.maxexp - 8, info.maxexp, count),
    ]


@np.errstate(all="ignore")
def inputs(name, type, count, seed=0):
    """Special values in all pairs, and `count` of each kind: any bits, everyday sizes, and the hard places."""
    rng, dtype, arity = np.random.default_rng(seed), type.dtype, len(variables(name, type))
    info = np.finfo(dtype)
    # The last is the double that lies nearest to a multiple of pi / 2.
    sizes = [*_SPECIAL, info.max, info.tiny, info.smallest_subnormal, math.ldexp(6381956970095103, 797)]
    special = np.array(list(itertools.product([math.nan, *sizes, *(-x for x in sizes)], repeat=arity))).T
    columns = [[part.astype(dtype) for part in (first, *_column(rng, dtype, count))] for first in special]
    if arity == 2:
        a, b = (np.concatenate(column[1:]) for column in columns)
        # A power is hardest where it is about to overflow or underflow.
        reach = rng.uniform(-1.06, 1, len(a)) * info.maxexp / np.log2(abs(a))
        columns = [[*columns[0], a, a], [*columns[1], rng.permutation(b), reach.astype(dtype)]]
    return [np.nan_to_num(np.concatenate(column), nan=np.nan, posinf=np.inf, neginf=-np.inf) for column in columns]


def _by_mpmath(name, x):
    if not 0 < abs(x) < 30:
        return getattr(math, name)(x)
    with mpmath.workprec(80):
        return np.longdouble(mpmath.nstr(getattr(mpmath, name)(x), 22))


@np.errstate(all="ignore")
def exact(name, *columns):
    """In long double."""
    if name in ("erf", "erfc"):
        return np.array([_by_mpmath(name, x) for x in columns[0].tolist()], np.longdouble)
    return getattr(np, name)(*(column.astype(np.longdouble) for column in columns))


@np.errstate(all="ignore")
def errors(found, true):
    """In ulp of the true value. A wrong NaN, infinity or sign counts as infinite."""
    info, nearest = np.finfo(found.dtype), true.astype(found.dtype)
    ulp = np.ldexp(np.longdouble(1), np.maximum(np.frexp(true)[1] - 1, info.minexp) - info.nmant)
    same = (found == nearest) | (np.isnan(found) & np.isnan(nearest))
    error = np.where(np.isfinite(nearest) & (true != 0), abs(found - true) / ulp, np.where(same, 0, np.inf))
    return np.where(np.isnan(error) | ((np.signbit(found) != np.signbit(true)) & ~np.isnan(true)), np.inf, error)


def measure(name, type, rounds):
    function, worst, at = compiled(name, type), 0, None
    for seed in range(rounds):
        columns = inputs(name, type, 500 if name.startswith("erf") else 20_000, seed)
        error = errors(function(*columns), exact(name, *columns))
        if error.max() > worst:
            worst, at = error.max(), [float(column[error.argmax()]) for column in columns]
    return f"{name} {type}: {worst:.3f} ulp at {at}"


if __name__ == "__main__":
    for name, type in itertools.product(sys.argv[2:] or WITH_BOUNDS, (Type.F64, Type.F32)):
        print(measure(name, type, int(sys.argv[1])), flush=True)
