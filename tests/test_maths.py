"""The maths functions in SIMD lanes, over each type's whole range, against a wider type."""

import math

import numpy as np
import pytest

from offload import parallel_loop, section

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 3.0, -3.0, np.inf, -np.inf, np.nan, -87.5, -103.9, -104.1, -708.5, -745.1, -746.1]
UNARY = [np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.sin, np.cos, np.tan, np.tanh, np.sinh]
UNARY += [np.cosh, np.arcsin, np.arccos, np.arctan, np.cbrt]
needs_a_wider_type = pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="long double is double here")


@section
def apply(function, *operands):
    return function(*operands)


@section
def erf(x):
    out = np.empty_like(x)
    for i in parallel_loop(len(x)):
        out[i] = math.erf(x[i])
    return out


def samples(dtype, seed):
    """Any bit pattern, everyday values, and special ones in an order that pairs each with each."""
    rng, special = np.random.default_rng(seed), np.array(SPECIAL, dtype)
    patterns = np.frombuffer(rng.bytes(20_000 * special.itemsize), dtype)
    everyday = (rng.standard_normal(40_000) * 10.0 ** rng.integers(-2, 3, 40_000)).astype(dtype)
    pairs = np.tile(special, len(special)) if seed else np.repeat(special, len(special))
    return np.concatenate([np.where(np.isnan(patterns), 1, patterns), everyday, pairs])


def assert_within_four_ulp(got, exact):
    rounded = exact.astype(got.dtype)
    ordinary = np.isfinite(rounded) & (exact != 0)
    np.testing.assert_equal(got[~ordinary], rounded[~ordinary])
    np.testing.assert_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))
    assert np.max(np.abs(got - exact)[ordinary] / np.spacing(np.abs(rounded[ordinary]))) <= 4


@needs_a_wider_type
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [*UNARY, np.power, np.arctan2, np.hypot], ids=lambda function: function.__name__)
def test_within_four_ulp(function, dtype):
    operands = [samples(dtype, seed) for seed in range(function.nin)]
    with np.errstate(all="ignore"):
        assert_within_four_ulp(apply(function, *operands), function(*(x.astype(np.longdouble) for x in operands)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_erf_is_within_four_ulp_of_pythons(dtype):
    x = samples(dtype, 0)
    assert_within_four_ulp(erf(x), np.array([math.erf(value) for value in x]))
