"""Carried variables, split over parts of a loop, must end as they do in Python: ties, zeros and NaN included."""

import numpy as np
import pytest
from shuffler import check, define, shuffled

NAN, INF = float("nan"), float("inf")


def floats():
    """Small whole numbers, so that sums are exact in any order."""
    rng = np.random.default_rng(0)
    pools = [0.0, -0.0], [0.0, -0.0, 1.0, -1.0], [0.0, -0.0, 1.0, -1.0, 2.0, NAN], [INF, -INF, NAN], [INF], [-0.0]
    return [(rng.choice(pool, (size, 3)),) for pool in pools for size in (12, 7)] + [(np.zeros((0, 3)),)]


def integers(dtype=np.int64):
    rng = np.random.default_rng(0)
    return [(rng.integers(low, 3, (size, 3)).astype(dtype),) for low, size in ((-2, 12), (1, 12), (0, 5), (0, 0))]


def looped(start, step, result, head="for i in par(len(a))", element="a[i, 0]"):
    lines = "".join(f"        {line}\n" for line in step.splitlines())
    return define(f"def f(a):\n    {start}\n    {head}:\n        v = {element}\n{lines}    return {result}\n")


def assert_parallel(function, inputs):
    outcome = check(function, *inputs)
    assert "i" not in outcome.sequential and not outcome.warnings


FOLDS = [
    "t += v",
    "t = v + t",
    "t = t - v",
    "t = t + v + a[i, 1] - 1",
    "t *= v",
    "t = -t",
    "if v > 0: t += v",
    "t += v if v > 0 else 2 * v",
    "if v < 0: continue\nt += v\nif v > 1: continue\nt += 1",
    "if v > 0:\n    t += a[i, 1]\nelse:\n    t -= a[i, 2]",
    "for j in range(a.shape[1]): t += a[i, j]",
    "for j in par(a.shape[1]): t += a[i, j]",
    "for j in range(a.shape[1]):\n    if a[i, j] < 0: break\n    t += a[i, j]",
    "j = 0\nwhile j < a.shape[1] and a[i, j] > 0:\n    t += a[i, j]\n    j += 1",
    "t += a[i].sum()",
]


@pytest.mark.parametrize("step", FOLDS + ["t &= v", "t |= v << i", "t ^= v", "t = min(t, v)", "t = max(v, t)"])
def test_integer_folds(step):
    assert_parallel(looped("t = 3", step, "t"), integers())


@pytest.mark.parametrize("step", FOLDS)
def test_float_folds(step):
    assert_parallel(looped("t = 1.0", step, "t + 0.0"), floats()[2:4])


def test_a_sum_of_negative_zeros_is_negative():
    assert_parallel(looped("t = -0.0", "t += v", "t"), floats())


@pytest.mark.parametrize("step", ["t += v * 100", "t = np.int8(np.int64(t) + 50 * np.int64(v))", "if v > t: t = v"])
def test_narrow_integers(step):
    assert_parallel(looped("t = np.int8(1)", step, "t"), integers(np.int8))


@pytest.mark.parametrize(
    "step", ["t += int(v)", "t -= i * i", "t *= 2 if v else 1", "if v: t += 1", "if v > 0: t += int(v)"]
)
def test_python_integers(step):
    assert_parallel(looped("t = 3", step, "t"), integers())


def test_overflow_is_found_when_parts_are_merged():
    with pytest.raises(OverflowError):
        shuffled(looped("t = 0", "t += int(v)", "t"))(np.full((5, 1), 2**61))


def test_a_range_loop_does_not_overflow_where_python_does_not():
    head = "for i in range(len(a))"
    check(looped("t = 0", "t += int(v)", "t", head), (np.array([[2**62], [-(2**62)]] * 9),))


def test_a_product_that_is_zero_does_not_overflow():
    check(looped("t = 1", "t *= int(v)", "t"), (np.array([[0]] + [[2**40]] * 19),))
    check(looped("t = len(a) - 20", "t *= 2**40", "t"), (np.zeros((20, 1)),))


@pytest.mark.parametrize(
    "step", ["t += complex(v, a[i, 1])", "t *= complex(v, a[i, 1])", "if v: t = complex(1, v) * t"]
)
def test_complex(step):
    assert_parallel(looped("t = 1 + 2j", step, "t + 0"), integers())


FLAGS = [
    "t = t and v != 2",
    "t = t and a[i, 1] != 2",
    "t = t or a[i, 1] == 2",
    "if v == 2: t = True",
    "if v == 2: t = False",
    "if not t and a[i, 1] == 2: t = True",
    "t ^= bool(v > 0)",
    "if v > 0: t = not t",
    "t = bool(v > 0)",
    "if v > 1:\n    t = True\nelif v < 0:\n    t = False",
    "for j in range(a.shape[1]):\n    if a[i, j] == 2:\n        t = True\n        break",
]


@pytest.mark.parametrize("step", FLAGS)
def test_flags(step):
    for start in ("t = True", "t = False"):
        assert_parallel(looped(start, step, "t"), integers())


EXTREMES = [
    "m = min(m, v)",
    "m = max(m, v)",
    "m = min(v, m)",
    "m = max(v, m)",
    "m = max(m, v, a[i, 1])",
    "if v > m: m = v",
    "if m >= v: m = v",
    "if abs(a[i, 1]) > m: m = abs(a[i, 1])",
    "m = min(m, abs(v))",
    "if v != 1 and v < m: m = v",
    "if m != m or v < m: m = v",
    "for j in par(a.shape[1]): m = max(m, a[i, j])",
    "for j in par(a.shape[1]): m = max(a[i, j], m)",
    "m = v",
    "if v > 0: m = a[i, 1]",
    "for j in range(a.shape[1]):\n    if a[i, j] >= 0: m = a[i, j]",
]


@pytest.mark.parametrize("step", EXTREMES)
def test_extremes_and_last_values(step):
    function = define(
        "def f(a, m):\n    for i in par(len(a)):\n        v = a[i, 0]\n"
        + "".join(f"        {line}\n" for line in step.splitlines())
        + "    return m\n"
    )
    assert_parallel(function, [(a, start) for (a,) in floats() for start in (-INF, 0.0, INF, NAN)])


def test_numpy_maximum_keeps_nan():
    assert_parallel(looped("m = -np.inf", "m = np.maximum(m, v)", "m + 0.0"), floats())


PLACES = [
    *(f"if v {test} m: m, at = v, i" for test in ("<", "<=", ">", ">=")),
    "if v < m:\n    at = 2 * i + int(a[i, 1] > 0)\n    m = a[i, 0]",
    "if v < m or (v != v and m == m): m, at = v, i",
    "if not v < m: continue\nm = v\nat = i",
    "if v < m:\n    if a[i, 1] != 1: m, at = v, i",
    "if v < m: at = i\nm = min(m, v)",
    "if v < m: m, at, any = v, i, True",
    "if v < m: m, at = v, i\nif a[i, 1] < m: m, at = a[i, 1], -i",
    "for j in par(a.shape[1]):\n    if a[i, j] < m: m, at = a[i, j], 3 * i + j",
    "for j in range(a.shape[1]):\n    if a[i, j] >= m: m, at = a[i, j], 3 * i + j",
]


@pytest.mark.parametrize("step", PLACES)
def test_companions(step):
    assert_parallel(looped("m, at, any = 1.0, -1, False", step, "m, at, any"), floats())
    assert_parallel(looped("m, at, any = 1, -1, False", step, "m, at, any"), integers())


NOT_REDUCTIONS = [
    "t = v - t",
    "t = 2 * t + v",
    "t //= 2",
    "t += v\nt *= 2",
    "t += t",
    "if t < 5: t += v",
    "t += v\na[i, 1] = t",
    "t += v\nu = max(u, t)",
    "t, u = u, t + v",
    "if v < t:\n    t = v\n    u += 1",
    "if v < t:\n    t = v\n    a[i, 1] = 7",
    "if v < t:\n    t = v\nelif v > u:\n    u = v",
    "if v < t: t = a[i, 1]",
    "if v < t: t = v\nif a[i, 1] <= t: t, u = a[i, 1], i",
    "if v == 0:\n    t = 0\nelse:\n    t += 1",
    "for j in range(a.shape[1]):\n    if t > 4: break\n    t += a[i, j]",
    "if v < t: t, u = v, 10 // int(a[i, 1])",
]


@pytest.mark.parametrize("step", NOT_REDUCTIONS)
def test_anything_else_keeps_the_order_and_says_so(step):
    outcome = check(looped("t, u = 3, 0", step, "t, u"), *integers())
    assert "i" in outcome.sequential and len(outcome.warnings) == 1


def test_a_load_that_a_flag_guards_raises_no_error_that_python_skips():
    function = looped("t = True", "t = t and a[v, 0] == 0", "t")
    check(function, (np.array([[1], [1]] + [[99]] * 9),))


def test_a_range_loop_regroups_integers_but_not_floats():
    function = looped("t = 0", "t += v", "t", "for i in range(len(a))")
    assert_parallel(function, integers())
    outcome = check(function, (np.random.default_rng(0).standard_normal((20, 1)),))
    assert not outcome.parallel and not outcome.warnings


@pytest.mark.parametrize("head", ["for i in par(len(a))", "for i in range(1, len(a))"])
@pytest.mark.parametrize("first", ["0", "-1", "len(a) // 2", "50"])
@pytest.mark.parametrize(
    "step",
    [
        "if v < a[t, 0]: t = i",
        "if abs(v) >= abs(a[t, 0]): t, u = i, a[i, 1]",
        "t = t if a[t, 0] - a[t, 1] >= v - a[i, 1] else i",
        "if (v - a[0, 2]) ** 2 < (a[t, 0] - a[0, 2]) ** 2: t = i",
    ],
)
def test_searches_that_keep_only_a_position(step, first, head):
    function = looped(f"t, u = {first}, 0.0", step, "t, u + 0.0", head)
    outcome = check(function, *(floats() if "else" not in step else floats()[:4]))
    assert "i" not in outcome.sequential


@pytest.mark.parametrize("step", ["if v < a[t, 1]: t = i", "if v < a[t, 0]: t = i - 1", "if v < a[t, 0] + i: t = i"])
def test_searches_that_read_something_else_for_the_best_position(step):
    assert "i" in check(looped("t = 0", step, "t"), *floats()).sequential


@pytest.mark.parametrize("inputs", [floats, integers])
@pytest.mark.parametrize(
    "step",
    [
        "t = min(t, (v, i, 0))",
        "t = max(t, (v, -i % 3, i))",
        "t = min((v, i % 2, i % 3), t)",
        "if v < t[0] or (v == t[0] and i % 4 > t[1]): t = v, i % 4, i",
        "for j in range(a.shape[1]): t = min(t, (a[i, j], j, -i))",
    ],
)
def test_tuples_compete_member_by_member(step, inputs):
    function = looped("t = a.dtype.type(1), 1, 1", step, "t")
    outcome = check(function, *inputs())
    assert ("i" in outcome.sequential) == (inputs is floats and step.endswith(", t)"))


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("t = 0", "t = (t + int(v) * 2**59) % (2**62 + 5)"),
        ("t = 0", "t = (t - int(v)) % (len(a) - 6)"),
        ("t = 5", "if v > 0: t = (t + v % 7 + i % 3) % 11"),
        ("t = 1", "t = t * (v % 5 + 1) % 1_000_000_007"),
        ("t = 0", "for j in range(a.shape[1]): t = (t + a[i, j] % 13) % 13"),
    ],
)
def test_modular_sums_and_products(start, step):
    assert_parallel(looped(start, step, "t"), integers())


@pytest.mark.parametrize("step", ["t = (t + (v << 62)) % 11", "t = (t * 31 + v % 2) % 11", "t = (t + 5) % (i + 1)"])
def test_remainders_that_need_their_order(step):
    assert "i" in check(looped("t = 0", step, "t"), *integers()).sequential
