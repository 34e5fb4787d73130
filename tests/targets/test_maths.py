"""The maths functions: their errors, their exact results, and one value for one input wherever it is computed."""

import cmath
import functools
import math

import numpy as np
import pytest
from gpu_kit import on_devices
from maths_kit import WITH_BOUNDS, compiled, errors, exact, inputs, variables
from operations_kit import run_on

from offload import parallel_loop, section
from offload.ir import maths, ops
from offload.ir.expr import Const
from offload.ir.types import Type

each_type = pytest.mark.parametrize("type", [Type.F32, Type.F64], ids=str)
in_lanes = functools.cache(compiled)


def assert_same_bits(found, expected, label=""):
    """Any NaN will do for a NaN."""
    found, expected = (np.where(np.isnan(x), np.nan, x).view(f"u{x.itemsize}") for x in (found, expected))
    np.testing.assert_array_equal(found, expected, err_msg=label)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="long double is double here")
@each_type
@pytest.mark.parametrize("name", WITH_BOUNDS)
def test_error_is_under_one_ulp(name, type):
    columns = inputs(name, type, 100 if name.startswith("erf") else 3000)
    error = errors(in_lanes(name, type)(*columns), exact(name, *columns))
    assert error.max() < 1, [column[error.argmax()] for column in columns]


@each_type
@pytest.mark.parametrize("name", sorted(ops.MATH))
def test_lanes_scalars_and_constants_agree(name, type):
    columns = inputs(name, type, 500)
    expected = in_lanes(name, type)(*columns)
    assert_same_bits(compiled(name, type, lanes=False)(*columns), expected)
    some = np.random.default_rng(0).choice(len(expected), 8).tolist() + [0, 1, 18]
    folded = [maths.fold(ops.apply(name, *(Const(column[k], type) for column in columns))).value for k in some]
    assert_same_bits(np.array(folded, type.dtype), expected[some])


@pytest.mark.parametrize("name", ["exp", "sin", "pow"])
@pytest.mark.parametrize("machine", ["SSE", "AVX2", "AVX512"])
def test_vectors_of_any_width_agree(name, machine):
    columns = inputs(name, Type.F32, 501)
    assert_same_bits(compiled(name, Type.F32, on=machine)(*columns), in_lanes(name, Type.F32)(*columns))


@pytest.mark.parametrize("name", ["sin", "cos"])
@each_type
def test_a_shortcut_gives_the_bits_of_the_long_way(name, type):
    small = np.concatenate([[0.0, -0.0, 1e-30], np.random.default_rng(0).uniform(-0.785, 0.785, 9997)])
    among_large = np.stack([small, small + 3], axis=1).astype(type.dtype)
    function = in_lanes(name, type)
    assert_same_bits(function(small.astype(type.dtype)), function(among_large.ravel())[::2])


@on_devices
@each_type
@pytest.mark.parametrize("arity", [1, 2])
def test_devices_give_the_bits_of_the_cpu(target, type, arity):
    names = [name for name in sorted(ops.MATH) if len(variables(name, type)) == arity]
    given, columns = variables(names[0], type), inputs(names[0], type, 500)
    for name, found in zip(names, run_on(target, [ops.apply(name, *given) for name in names], given, columns)):
        assert_same_bits(found, in_lanes(name, type)(*columns), name)


@each_type
def test_a_result_that_is_a_float_is_exact(type):
    def of(name, *columns):
        return in_lanes(name, type)(*(np.array(column, type.dtype) for column in columns)).tolist()

    n, info = np.arange(1.0, 64), np.finfo(type.dtype)
    twos, tens = np.arange(info.minexp - info.nmant, info.maxexp), np.arange(11 if type is Type.F32 else 23)
    assert of("cbrt", -(n**3)) == (-n).tolist()
    assert of("exp2", twos) == of("pow", np.full(len(twos), 2), twos) == np.ldexp(1.0, twos).tolist()
    assert of("log2", np.ldexp(1.0, twos)) == twos.tolist()
    assert of("log10", [float(10**k) for k in tens.tolist()]) == tens.tolist()
    assert of("pow", np.full(len(tens), -10), tens) == [(-10) ** k for k in tens.tolist()]
    assert of("pow", n * n, np.full(63, 1.5)) == (n**3).tolist()
    assert of("hypot", n * n - 1, 2 * n) == (n * n + 1).tolist()
    assert of("tgamma", n[:14]) == [math.factorial(k) for k in range(14)]
    assert of("lgamma", [1, 2]) == [0, 0]


def by_python(function, *columns):
    def value(*args):
        try:
            return function(*args)
        except (OverflowError, ValueError):
            return math.nan

    return np.array([value(*args) for args in zip(*(column.tolist() for column in columns))])


@pytest.mark.parametrize(("name", "function"), [("tgamma", math.gamma), ("lgamma", math.lgamma)])
def test_gamma_functions_follow_cpython(name, function):
    [x] = inputs(name, Type.F64, 2000)
    found, expected = in_lanes(name, Type.F64)(x), by_python(function, x)
    defined = np.isfinite(expected)
    assert not np.isfinite(found[~defined]).any()
    # They differ only where the C library, or one of our kernels, misses the nearest float.
    assert np.mean(found[defined] == expected[defined]) > 0.99
    np.testing.assert_allclose(
        found[defined], expected[defined], rtol=2e-15, atol=4e-15 if name == "lgamma" else 1e-322
    )


@section
def lengths(points):
    out = np.empty((len(points), 3))
    for i in parallel_loop(len(points)):
        x, y, z = points[i]
        out[i, 0] = math.hypot(x, y, z)
        out[i, 1] = math.dist((x, y, z), (1.0, 2.0, 0.0))
        out[i, 2] = math.dist(points[i], points[0])
    return out


def test_lengths_follow_cpython():
    rng = np.random.default_rng(0)
    special = [[0, 0, 0], [1, 2, 2], [np.nan, np.inf, 1], [1, np.nan, 1], [5e-324, 0, 0], [1e308, 1e308, 0]]
    points = np.concatenate([special, rng.standard_normal((3000, 3)) * 10.0 ** rng.integers(-300, 300, (3000, 1))])
    np.testing.assert_array_equal(lengths(points), lengths.__wrapped__(points))


@section
def powers(x, exponents):
    constant = x**2, x**3, x**4, x**-1, x**0.5, x**1.5
    return constant, [x ** exponents[k] for k in (0, 1, 2, 3, 4, 5)]


@each_type
def test_a_constant_exponent_changes_no_bit(type):
    [x], exponents = inputs("exp", type, 1000), np.array([2, 3, 4, -1, 0.5, 1.5], type.dtype)
    # NumPy takes `x**0.5` for `np.sqrt`, which differs from `pow` at these two.
    x = x[(x != 0) & (x != -np.inf)]
    for exponent, constant, variable in zip(exponents, *powers(x, exponents)):
        assert_same_bits(constant, variable, str(exponent))
        if np.finfo(np.longdouble).nmant > 52:
            assert errors(constant, exact("pow", x, np.full_like(x, exponent))).max() < 1


def spelt_with(x, y):
    real = math.exp(x), math.sin(x), math.log(x, y), math.erf(x / y), math.hypot(x, y, 1), np.tanh(x), math.pow(x, y)
    return *real, x**y, x**-3, cmath.exp(complex(x, y)).real


def test_a_literal_gives_the_value_of_a_variable():
    @section
    def both(a):
        return [
            (spelt_with(x, 7.3), spelt_with(a[k], a[3]))
            for k, x in enumerate((2.3594392475276553, 0.7, 2.9698811252002115))
        ]

    for literal, variable in both(np.array([2.3594392475276553, 0.7, 2.9698811252002115, 7.3])):
        assert literal == variable


def test_constants_that_round_otherwise_than_in_python():
    """With glibc, each of these lies so near a tie that the C library takes the other float."""

    @section
    def both(a):
        assert round(1.2345, int(math.sin(2.5) * 4)) == 1.23
        return (math.sin(2.5), 4.9039774466475485**-1.9400701144570913), (math.sin(a[0]), a[1] ** a[2])

    literal, variable = both(np.array([2.5, 4.9039774466475485, -1.9400701144570913]))
    assert literal == variable


@section
def call(function, z):
    return function(z)


@pytest.mark.parametrize("name", "sqrt exp log sin cosh tanh asin acos acosh atanh".split())
def test_complex_functions_at_the_edges(name):
    function, parts = getattr(cmath, name), [0.0, -0.0, 1.0, -2.0, 1e-200, 5e-324, 710.6, -1e200, 1e308, math.inf]
    for z in (complex(x, y) for x in parts for y in parts):
        try:
            expected = function(z)
        except (OverflowError, ValueError) as error:
            with pytest.raises(error.__class__):
                call(function, z)
        else:
            found = call(function, z)
            np.testing.assert_allclose(
                [found.real, found.imag], [expected.real, expected.imag], 2e-15, 1e-322, err_msg=z
            )


def test_an_invariant_call_in_lanes_keeps_its_value():
    @section
    def sums(a, steps):
        out = np.zeros_like(a)
        for i in parallel_loop(len(a)):
            x, total = a[i], 0.0
            for k in range(steps):
                total += math.cos(x) * math.sin(x + k)
            out[i] = total
        return out

    a = np.linspace(-9, 9, 100)
    np.testing.assert_allclose(sums(a, 5), sums.__wrapped__(a, 5), atol=1e-14)
