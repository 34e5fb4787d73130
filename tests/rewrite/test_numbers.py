"""Every operator, cast and scalar function, on edge values of every type, against plain Python."""

import cmath
import itertools
import math
import operator
import os

import numpy as np
import pytest
from kit import outcome
from ml_dtypes import bfloat16

from offload import section

INTEGERS = [0, 1, -1, 2, 7, -7, 63, 64, 127, -128, 255, 300, 2**31, -(2**31), 2**53 + 1, 2**63 - 1, -(2**63), 2**64 - 1]
FLOATS = [
    0.0,
    -0.0,
    0.5,
    -0.5,
    1.0,
    2.0,
    2.5,
    -7.5,
    300.0,
    1e10,
    2.0**53,
    2.0**63,
    1e300,
    math.inf,
    -math.inf,
    math.nan,
]
COMPLEXES = [0j, 1 + 0j, -4 + 0j, complex(-4, -0.0), 2j, 0.5 - 0.25j, -3 + 4j, 30 - 2j]
KINDS = [bool, int, float, complex, np.bool_, np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64]
KINDS += [np.float32, np.float64, np.complex64, np.complex128]
PAIRS = list(itertools.product(KINDS, KINDS))
if not os.environ.get("OFFLOAD_FUZZ_EXAMPLES"):
    PAIRS = [(a, b) for k, (a, b) in enumerate(PAIRS) if k % 13 == 0 or {a, b} <= {int, float}]


def samples(kind):
    dtype = np.dtype(np.float16 if kind is bfloat16 else kind)
    if dtype.kind in "iu":
        return [kind(n) for n in INTEGERS if np.iinfo(dtype).min <= n <= np.iinfo(dtype).max]
    with np.errstate(over="ignore"):
        return [kind(x) for x in {"b": [False, True], "f": FLOATS, "c": COMPLEXES}[dtype.kind]]


def agrees(got, want, ulps):
    if isinstance(want, tuple) and isinstance(got, tuple):
        return all(agrees(g, w, ulps) for g, w in zip(got, want, strict=True))
    if isinstance(want, Exception):
        return isinstance(got, TypeError if isinstance(want, TypeError) else type(want))
    if type(want) is int and not -(2**63) <= want < 2**63:
        return isinstance(got, OverflowError) or got == want
    if type(got) is not type(want):
        return False
    if isinstance(want, np.datetime64 | np.timedelta64):
        return repr(got) == repr(want)
    if isinstance(want, float | np.floating | bfloat16):
        same = (got == want and math.copysign(1, got) == math.copysign(1, want)) or (got != got and want != want)
        return same or bool(ulps and abs(got - want) <= ulps * np.spacing(abs(want)))
    if isinstance(want, complex | np.complexfloating):
        return got == want or not np.isfinite(want) or abs(got - want) <= 2 * ulps * np.spacing(abs(want))
    return got == want


def differences(function, cases, ulps=lambda *args: 0, excused=lambda *args: False):
    def ending(version, args):
        return outcome(version, args, (ArithmeticError, ValueError, TypeError), quiet=True).ending

    with np.errstate(all="ignore"):
        results = ((args, ending(function, args), ending(function.function, args)) for args in cases)
        return [(a, g, w) for a, g, w in results if not agrees(g, w, ulps(*a)) and not excused(g, w, *a)][:8]


OPERATORS = "+ - * / // % << >> & | ^ < <= == != ** min max".split()


@section
def binary(op, a, b):
    # fmt: off
    match op:
        case 0: return a + b
        case 1: return a - b
        case 2: return a * b
        case 3: return a / b
        case 4: return a // b
        case 5: return a % b
        case 6: return a << b
        case 7: return a >> b
        case 8: return a & b
        case 9: return a | b
        case 10: return a ^ b
        case 11: return a < b
        case 12: return a <= b
        case 13: return a == b
        case 14: return a != b
        case 15: return a**b
    # fmt: on


@pytest.mark.parametrize(("left", "right"), PAIRS, ids=lambda kind: f"{kind.__module__[0]}.{kind.__name__}")
def test_binary_operators(left, right):
    def affordable(op, a, b):
        return not (op in (6, 15) and type(a) in (int, bool) and type(b) is int and b > 300)

    def excused(got, want, op, a, b):
        type_depends_on_value = (
            op == 15
            and isinstance(got, ValueError)
            and type(want) in (float, complex, OverflowError, ZeroDivisionError)
        )
        ill_conditioned = (
            op == 15 and np.iscomplexobj(a + 0.0 * b) and not (abs(complex(b)) <= 2.5 and abs(complex(a)) < 1e3)
        )
        return type_depends_on_value or ill_conditioned

    def ulps(op, a, b):
        return 4 if op == 15 or (op in (2, 3) and (np.iscomplexobj(a) or np.iscomplexobj(b))) else 0

    cases = [c for c in itertools.product(range(16), samples(left), samples(right)) if affordable(*c)]
    assert differences(binary, cases, ulps, excused) == []


@pytest.mark.parametrize("kind", [np.float16, bfloat16])
def test_operators_on_halves(kind):
    with np.errstate(all="ignore"):
        values = [*samples(kind), *map(kind, (0.1, 6e-8, 1e-39, 65504.0, -3e38))]
    pairs = [*itertools.product(values, values), *itertools.product(values, FLOATS)]
    assert differences(binary, [(op, *pair) for op in range(15) for pair in pairs]) == []
    cases = itertools.product([0, 1, 3, 4, 5, 6, 8, 12, 14, 15], values)
    # Some releases of ml_dtypes leave `int` of a huge number to the processor.
    assert differences(unary, cases, excused=lambda got, want, op, a: op == 5 and not abs(float(a)) < 2**63) == []


@pytest.mark.parametrize(
    ("left", "right", "names"),
    [
        ("m8[s]", "m8[ms]", "add sub truediv floordiv mod lt ge eq ne"),
        ("M8[D]", "m8[h]", "add sub"),
        ("M8[W]", "M8[3m]", "sub le gt"),
        ("m8[s]", "d", "mul truediv floordiv"),
        ("m8[Y]", "l", "add mul truediv floordiv lt"),
    ],
)
def test_operators_on_times(left, right, names):
    functions = tuple(getattr(operator, name) for name in names.split())
    counts = np.array([0, 1, -1, 7, -7, 86_400, -(2**30), -(2**63)])
    pairs = itertools.product(counts.astype(left), np.array(FLOATS) if right == "d" else counts.astype(right))
    assert differences(section(lambda a, b: tuple(f(a, b) for f in functions)), pairs) == []


@section
def unary(op, a):
    # fmt: off
    match op:
        case 0: return -a
        case 1: return +a
        case 2: return ~a
        case 3: return abs(a)
        case 4: return not a
        case 5: return int(a)
        case 6: return float(a)
        case 7: return complex(a)
        case 8: return np.float32(a)
        case 9: return np.int8(a)
        case 10: return np.uint8(a)
        case 11: return np.int64(a)
        case 12: return np.bool_(a)
        case 13: return a.real, a.imag
        case 14: return np.sign(a)
        case 15: return np.isnan(a), np.isfinite(a)
        case 16: return a * 0x9E3779B97F4A7C15
        case 17: return a < 2**64 - 1, a == 2**70
    # fmt: on


@pytest.mark.parametrize("kind", KINDS)
def test_unary_operators_and_casts(kind):
    def excused(got, want, op, a):
        needs_65_bits = op == 16 and type(a) in (int, bool) and isinstance(got, OverflowError)
        return needs_65_bits or (op == 17 and (np.iscomplexobj(a) or isinstance(a, np.bool_)))

    cases = itertools.product(range(18), samples(kind))
    assert differences(unary, cases, lambda op, a: 4 * np.iscomplexobj(a), excused) == []


@section
def store(a, value):
    a[0] = value
    a[1:] = value
    return a[0], a[1]


@pytest.mark.parametrize(("dtype", "kind"), [(a, b) for a, b in PAIRS if issubclass(a, np.generic)])
def test_stores(dtype, kind):
    def excused(got, want, a, value):
        # NumPy leaves these to the processor.
        unchecked = np.dtype(dtype).kind == "u" and isinstance(value, np.inexact)
        return unchecked and not 0 <= value.real < 2**31

    assert differences(store, [(np.zeros(2, dtype), value) for value in samples(kind)], excused=excused) == []


@section
def call(function, *args):
    return function(*args)


REAL = "sqrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc cbrt"
EXACT = "floor ceil trunc fabs isnan isinf isfinite degrees radians modf frexp ulp"


@pytest.mark.parametrize("name", [*REAL.split(), *EXACT.split(), "gamma", "lgamma"])
def test_math_of_one_number(name):
    ulps = 0 if name in EXACT.split() else 4
    assert differences(call, [(getattr(math, name), x) for x in [*FLOATS, -1.0, 5e-324]], lambda *a: ulps) == []


@pytest.mark.parametrize(
    "function", [math.pow, math.fmod, math.atan2, math.hypot, math.copysign, math.remainder, divmod]
)
def test_math_of_two_numbers(function):
    ulps = 4 if function in (math.pow, math.atan2, math.hypot) else 0
    assert differences(call, itertools.product([function], FLOATS, FLOATS), lambda *a: ulps) == []


@pytest.mark.parametrize("function", [math.gcd, math.lcm, math.comb, math.perm, round])
def test_integer_functions(function):
    numbers = [0, 1, -1, -2, 5, 12, 15, 25, 60, -18]
    assert differences(call, itertools.product([function], numbers, numbers)) == []


def test_modular_power_and_integer_root():
    numbers = [0, 1, -1, 7, -12, 10**9 + 7, 2**61 - 1, 2**62 + 12345]
    assert differences(call, itertools.product([pow], numbers, numbers, numbers)) == []
    assert differences(call, [(math.isqrt, n) for n in [*numbers, 2**63 - 1, 3037000499**2 - 1]]) == []


def test_rounding_to_digits_judges_ties_exactly():
    values = [2.675, 0.125, 0.375, -0.005, 1.005, 1e300, 2.5e-3, *np.random.default_rng(0).normal(0, 9, 300).round(3)]
    assert differences(call, [(round, float(x), 2) for x in values]) == []


def test_fsum_is_exact():
    values = [1e100, 1.0, -1e100, 1e-100, 1e50, -1.0, -1e50], [0.1] * 40, [2.0**53, 1.0, 2.0**-100], [math.inf, 1.0]
    assert differences(call, [(math.fsum, v) for v in values]) == []


@pytest.mark.parametrize(
    "name", "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh polar".split()
)
def test_cmath(name):
    assert differences(call, [(getattr(cmath, name), z) for z in COMPLEXES], lambda *a: 4) == []


BINARY_UFUNCS = "fmod maximum minimum fmax fmin logaddexp arctan2 hypot copysign heaviside logical_xor nextafter"


@pytest.mark.parametrize("name", BINARY_UFUNCS.split())
@pytest.mark.parametrize("kind", [np.int32, np.float32])
def test_binary_ufuncs(name, kind):
    def excused(got, want, ufunc, a, b):
        return got == want == 0 and name[-3:] in ("mum", "max", "min")  # NumPy's choice of zero varies by processor

    cases = itertools.product([getattr(np, name)], samples(kind), samples(kind))
    assert differences(call, cases, lambda *a: 4 * (name in ("logaddexp", "arctan2", "hypot")), excused) == []
