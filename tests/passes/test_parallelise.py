"""Which loops run in parallel, which are refused, and which keep their order and say so."""

import numpy as np
import pytest
from compiling import lower_call, optimise
from shuffler import check, define

from offload import RaceError
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report

N = 10


def samples(**changes):
    """Whole numbers, so that sums are exact in any order."""
    rng = np.random.default_rng(0)
    return {
        **{name: rng.integers(-9, 9, N).astype(float) for name in "ab"},
        **{name: rng.integers(1, 9, (N, N)).astype(float) for name in "gh"},
        "c": rng.integers(0, 9, N),
        "z": rng.integers(0, 9, N) * (1 + 2j),
        "single": np.ones(N, np.float32),
        "seen": np.zeros(N, bool),
        "gaps": rng.choice([1.0, 2.0, 3.0, np.nan], N),
        "bins": rng.integers(-3, 3, N),
        "perm": rng.permutation(N),
        "ptr": np.array([0, 2, 2, 5, 9], np.int32),
        "pairs": rng.permutation(N).reshape(-1, 2),
        "n": N,
        "k": 0,
        **changes,
    }


def function_of(body):
    names = [name for name in samples() if name in compile(body, "", "exec").co_names]
    source = f"def f({', '.join(names)}):\n" + "".join(f"    {line}\n" for line in body.splitlines())
    return define(source, deposit=deposit, put=put), names


def deposit(box, v):
    box[0] += v


def put(box, at, v):
    box[at] = v


def run(body, *changes):
    function, names = function_of(body)
    return check(function, *(tuple(samples(**change)[name] for name in names) for change in changes or [{}]))


def updates(outcome):
    return [stmt for stmt in walk.statements(outcome.program.body) if isinstance(stmt, ir.Update)]


RACES = [
    "for i in par(1, n): a[i] = a[i - 1] + 1",
    "for i in par(n): a[i] = a[i - 1] + 1",
    "for i in par(len(a) - 1): a[i] = a[i + 1]",
    "for i in par(n - 1, 0, -1): a[i] = a[i - 1]",
    "for i in par(2, n, 2): a[i] = a[i - 2]",
    "for i in par(1, n): a[i] += a[i - 1]",
    "for i in par(n):\n    if i > 0: a[i] = a[i - 1]",
    "for i in par(n):\n    if i == 0: continue\n    a[i] = a[i - 1]",
    "for i in par(n): a[0] = b[i]",
    "for i in par(n): a[-1] = b[i]",
    "for i in par(n): a[0], a[1] = b[i], b[i]",
    "for i in par(n): a[k], a[k + 1] = b[i], b[i]",
    "for i in par(n): z[0] = b[i]",
    "for i in par(n): a[3 * i], a[3 * i + 3] = b[i], i",
    "for i in par(n): a[k] = b[i]",
    "for i in par(n): put(a, 0, b[i])",
    "for i in par(1, n): put(a, i, a[i - 1])",
    "for i in par(n): a[i] = a[i] + a[0]",
    "for i in par(n): a[i] = a[n - 1 - i]",
    "for i in par(len(a)): a[i] = a[-1 - i]",
    "for i in par(n): a[i // 2] = b[i]",
    "for i in par(n): a[i % 2] = b[i]",
    "for i in par(n): a[i] = a[(i + 1) % n]",
    "for i in par(n): a[i] = a[max(i - 1, 0)]",
    "for i in par(n): a[0] = 2 * a[0] + b[i]",
    "for i in par(n):\n    a[0] += 1\n    b[i] = a[0]",
    "for i in par(n):\n    a[0] += 1\n    a[0] *= 2",
    "for i in par(n - 1):\n    a[i] = 1\n    a[i + 1] = 2",
    "for i in par(1, n):\n    a[i] = i\n    b[i] = a[i - 1]",
    "for i, j in par((n, range(1, n))): g[i, j] = g[i, j - 1]",
    "for i, j in par((range(1, n), n)): g[i, j] = g[i - 1, j]",
    "for i, j in par(g.shape): g[i, j] = g[j, i]",
    "for i, j in par(g.shape): a[j] = g[i, j]",
    "for i, j in par(g.shape): a[i] = g[i, j]",
    "for i in par(1, n): g[i] = g[i - 1]",
    "for i in par(1, len(g)): g[i, :] += g[i - 1, :]",
    "for i in par(n):\n    a[:] = g[i]\n    b[i] = a.sum()",
    "for i in par(n - 1): a[1:][i] = a[i]",
    "for i in par(1, n):\n    a[i] = a[i - 1]\n    print(i)",
    "t = np.zeros(n)\nfor i in par(1, n): t[i] = t[i - 1] + a[i]\nb[:] = t",
    "for i in par(1, n):\n    for j in range(i + 1): g[i, j] = g[i - 1, j]",
    "for i in par(1, 3): a[i] = a[i - 1]",
]


@pytest.mark.parametrize("body", RACES)
def test_races(body):
    with pytest.raises(RaceError):
        run(body)


def test_a_race_shows_both_accesses_and_a_fix():
    with pytest.raises(RaceError) as caught:
        run("for i in par(1, n):\n    v = a[i - 1]\n    a[i] = v")
    assert sorted(span.line for span in caught.value.spans) == [3, 4]
    assert "v = a[i - 1]" in str(caught.value) and "`a`" in str(caught.value) and "range" in caught.value.fix


INDEPENDENT = [
    "for i in LOOP(n): a[i] = b[i - 1] + a[i]",
    "for i in LOOP(n // 2): a[2 * i] = a[2 * i + 1]",
    "for i in LOOP(1, n, 2): a[i] = a[i - 1]",
    "for i in LOOP(n - 1, -1, -1): a[i] += 1",
    "for i in LOOP(0, n, k + 2): a[i] += 1",
    "for i in LOOP(k, n): a[i] += 1",
    "for i in LOOP(n // 2): a[i], a[n - 1 - i] = a[n - 1 - i], a[i]",
    "for i in LOOP(len(a) // 2): a[i], a[-1 - i] = a[-1 - i], a[i]",
    "for i in LOOP(n // 2): a[i] = a[i + n // 2]",
    "for i in LOOP(n): a[i] = a[i + k]",
    "for i in LOOP(n): a[i + c[0] * 0 + k] += 1",
    "for i in LOOP(1, n): a[i] -= a[0]",
    "for i in LOOP(n): a[(i + 3) % n] = b[i]",
    "for i in LOOP(n):\n    if i == 0: a[0] = b[i]",
    "for i in LOOP(n):\n    if i % 2: a[i] = a[i - 1]",
    "for i in LOOP(n):\n    if k: a[0] = b[i]\n    b[i] = 1",
    "for i in LOOP(n):\n    if b[i] > 0: seen[0] = True",
    "for i in LOOP(n): c[bins[i]] = 1",
    "for i in LOOP(n): g[i // 3, i % 3] += a[i]",
    "for i in LOOP(n): g[i, bins[i]] += 1",
    "for i in LOOP(3):\n    for j in range(n // 3): a[i * (n // 3) + j] += 1",
    "for i in LOOP(n):\n    for j in range(i): g[i, j] = g[j, i]",
    "for i in LOOP(n):\n    t = np.zeros(k + 2)\n    t[0] = a[i]\n    t[1] = t[0] + 1\n    b[i] = t.sum()",
    "for p in range(n):\n    for i in LOOP(p + 1, n): g[i, p:] -= g[p, p:]",
    "for p in range(n):\n    for i in LOOP(p + 1, n):\n        for j in range(p): g[i, p] -= min(g[i, j], g[p, j])",
    "for p in range(2):\n    for i in LOOP(1, n - 1):\n        for j in range(1 + (i + p) % 2, n - 1, 2):\n"
    "            g[i, j] = g[i - 1, j] + g[i + 1, j] - g[i, j - 1]",
    "for p in range(2):\n    for i in LOOP(1, n - 1):\n        for j in range(1, n - 1):\n"
    "            if (i + j) % 2 == p: g[i, j] = g[i - 1, j] + g[i, j + 1]",
    "for p in range(3):\n    for i in LOOP(1, n): a[i] = b[i - 1]\n    a, b = b, a",
    "for d in range(2, n):\n    for i in LOOP(1, d): g[i, d - i] = g[i - 1, d - i] + g[i, d - i - 1]",
    "for s in range(3):\n    w = 1 << s\n    for i in LOOP(0, n - w, 2 * w): a[i] += a[i + w]",
    "for i in LOOP(n // (k + 2)): a[(k + 2) * i : (k + 2) * (i + 1)] = i",
    "for i in LOOP(0, n, k + 3): a[i : i + k + 3] = b[i : i + k + 3] * 2",
    "for i in LOOP(k + 3): a[i :: k + 3] = i",
    "t = k + 3\nfor i in LOOP((n + t - 1) // t):\n    for j in range(i * t, min(i * t + t, n)): a[j] += 1",
    "for i in LOOP(0, n, k + 3):\n    for j in range(i, min(i + k + 3, n)): a[j] = a[j] * 2",
    "for i in LOOP(len(ptr) - 1):\n    for j in range(ptr[i], ptr[i + 1]): a[j] = a[j] * 2 + i",
    "for p in range(n):\n    for i in LOOP(n):\n        for j in range(n):\n"
    "            if g[i, p] + g[p, j] < g[i, j]: g[i, j] = g[i, p] + g[p, j]",
]


@pytest.mark.parametrize("kind", ["par", "range"])
@pytest.mark.parametrize("body", INDEPENDENT)
def test_independent(body, kind):
    outcome = run(body.replace("LOOP", kind))
    assert "i" in outcome.parallel and "i" not in outcome.sequential and not outcome.warnings


@pytest.mark.parametrize(
    ("work", "is_private"),
    [
        ("t = np.empty(n)\nLOOP\n    for q in range(n): t[q] = g[j, q]\n    h[i, j] = t[i] - t[0]", True),
        ("t = np.zeros(3)\nLOOP\n    t[:] = g[j, :3]\n    h[i, j] = t[bins[j]]", True),
        ("t = np.zeros(2)\nLOOP\n    t[0], t[1] = a[j], b[j]\n    h[i, j] = t[c[j] % 2]", True),
        ("t = np.zeros(2)\nLOOP\n    if a[j] > 0: continue\n    t[:] = b[j]\n    h[i, j] = t[c[j] % 2]", True),
        ("t = np.zeros(3)\nLOOP\n    t[0], t[1] = a[j], b[j]\n    h[i, j] = t[c[j] % 3]\n    t[2] = j", False),
        ("t = np.zeros(n)\nLOOP\n    for q in range(1, n): t[q] = g[j, q]\n    h[i, j] = t[i]\n    t[0] += 1", False),
        ("t = np.zeros(n)\nLOOP\n    for q in range(n): t[q] = t[q - 1] + j\n    h[i, j] = t[i]", False),
        ("t = np.zeros(2)\nLOOP\n    if a[j] > 0: t[:] = b[j]\n    h[i, j] = t[c[j] % 2]", False),
        ("t = np.zeros(2)\nLOOP\n    t[:] = b[j]\n    h[i, j] = t[c[j] % 2]\ng[i, 0] = t[c[i] % 2]", False),
        ("t = np.zeros(n)\nLOOP\n for q in range(n):\n  if q > c[j]: break\n  t[q] = j\n h[i, j] = t[i]", False),
    ],
)
def test_a_work_array_that_each_iteration_fills_keeps_no_order(work, is_private):
    lines = work.replace("LOOP", "for j in range(n):").splitlines()
    outcome = run("for i in par(n):\n" + "".join(f"    {line}\n" for line in lines))
    assert ("j" in outcome.parallel) == is_private


def test_no_updates_where_iterations_cannot_collide():
    for body in ("for i in par(n): a[i] += 1", "for i, j in par(g.shape): g[i, j] += 1", "a[::2] += 1"):
        assert not updates(run(body))


ACCUMULATIONS = [
    "a[0] += b[i]",
    "a[0] -= b[i]",
    "c[1] *= 2",
    "a[0] += b[i]\na[1] *= 2\na[2] = max(a[2], b[i])",
    "a[0] += b[i] * a[1]",
    "deposit(a, b[i])",
    "a += g[i]",
    "a[:] = a + g[i]",
    "for j in range(n): a[j] += g[i, j]",
    "for j in par(n): a[bins[j]] += g[i, j]",
    "c[bins[i]] += 1",
    "c[bins[i]] += 1\nc[perm[i]] -= 2",
    "c[bins[i]] += 1\nc[bins[i]] += 2",
    "a[bins[i]] = b[i] + a[bins[i]] + 1",
    "if b[i] > 0:\n    c[bins[i]] += 1\nelse:\n    c[bins[i]] -= 1",
    "c[i // 2] ^= i",
    "c[i % (k + 3)] |= i",
    "a[i] += 1\na[i - 1] += 2",
    "g[bins[i]] += h[i]",
    "z[bins[i]] += complex(a[i], 1)",
    "single[bins[i]] += a[i]",
    "seen[bins[i]] |= b[i] > 0",
    "seen[bins[i]] = seen[bins[i]] or b[i] > 0",
    "a[bins[i]] = max(a[bins[i]], gaps[i])",
    "gaps[bins[i]] = min(gaps[bins[i]], a[i])",
    "a[bins[i]] = np.maximum(a[bins[i]], gaps[i])",
    "if gaps[i] < a[bins[i]]: a[bins[i]] = gaps[i]",
    "j = bins[i]\nif 0 <= j < n and gaps[i] < a[j]: a[j] = gaps[i]",
    "y, x = bins[i], bins[i - 1]\nif 0 <= x < n and 0 <= y < n and b[i] > g[y, x]: g[y, x] = b[i]",
    "j = bins[i]\nif j < 0 or b[i] > 5 or i <= c[j]: continue\nc[j] = i",
    "if i > c[0]: c[0] = i",
    "gaps[0] = max(a[i], gaps[0])",
    "z[0] *= 1j + i % 2",
    "if a[i] < b[0]: b[0], c[0] = a[i], i",
    "if a[i] > 99: b[99] += 1",
    "for j in par(n): a[i] += g[i, j]",
    "for j in par(n): a[bins[i]] += g[i, j]",
    "for j in par(n): a[0] += g[i, j]",
]


@pytest.mark.parametrize("head", ["par(n)", "par(n, trusted=True)"])
@pytest.mark.parametrize("step", ACCUMULATIONS)
def test_accumulations(step, head):
    outcome = run(f"for i in {head}:\n" + "".join(f"    {line}\n" for line in step.splitlines()))
    assert "i" not in outcome.sequential and not outcome.warnings


def test_segments_that_overlap_are_accumulated():
    body = "for i in par(len(ptr) - 1):\n    for j in range(ptr[i], ptr[i + 1]): a[j] += i"
    assert not run(body, {}, {"ptr": np.array([0, 5, 2, 7], np.int32)}).warnings


def test_a_fixed_element_is_reduced_as_a_variable():
    assert not updates(run("for i in par(n): a[0] += b[i]"))
    assert not updates(run("for i, j in par(g.shape): a[i] += g[i, j]"))


def test_a_count_into_an_iterations_own_element_is_a_reduction():
    assert run("for i in par(n):\n    for j in range(n):\n        if g[i, j] > 4: c[i] += 1").parallel >= {"i", "j"}


def test_a_range_loop_shares_integer_bins_but_not_float_ones():
    assert run("for i in range(n): c[bins[i]] += 1").parallel == {"i"}
    assert not run("for i in range(n): a[bins[i]] += b[i]").parallel
    assert not updates(run("for i in range(n): c += 1"))


# Each with a change of the samples that makes iterations collide.
INSPECTED = [
    ("for i in par(n): a[perm[i]] = b[i]", {"perm": np.arange(N) // 2}),
    ("for i in par(n): a[perm[i]] = b[i]", {"perm": np.array([*range(N - 1), -N])}),
    ("for i in par(n): a[perm[i]] = a[perm[i]] * 2 + i", {"perm": np.zeros(N, int)}),
    ("for i in par(n): a[perm[i]] += a[perm[i]] * b[perm[i]]", {"perm": np.arange(N) // 2}),
    ("for i in par(n): g[perm[i]] = h[i]", {"perm": np.arange(N) // 2}),
    ("for i in par(n): g[perm[i] // 3, perm[i] % 3] = i", {"perm": np.arange(N) // 2}),
    ("for i in par(n):\n    if c[i] > 4: a[perm[i] % 5] = i", {"c": np.full(N, 5)}),
    ("for i in par(n):\n    a[perm[i]] = i\n    c[bins[i]] += 1", {"perm": np.arange(N) // 2}),
    ("for i in par(len(pairs)):\n    p, q = pairs[i]\n    a[p] = a[q]", {"pairs": np.array([[0, 1], [2, 0]])}),
    (
        "for i in par(len(pairs)):\n    p, q = pairs[i]\n    if g[p, 0] < g[q, 0]: continue\n"
        "    g[p] -= g[q]\n    g[q] *= 2",
        {"pairs": np.array([[0, 1], [1, 0]])},
    ),
    (
        "for i in par(len(pairs)):\n    for j in range(pairs.shape[1]): a[pairs[i, j]] = i",
        {"pairs": np.ones((3, 2), int)},
    ),
    ("for i in par(len(ptr) - 1): a[ptr[i] : ptr[i + 1]] = i", {"ptr": np.array([0, 5, 2, 7], np.int32)}),
    (
        "for i in par(len(ptr) - 1):\n    for j in range(ptr[i], ptr[i + 1]): a[j] = i",
        {"ptr": np.array([0, 5, 2, 7], np.int32)},
    ),
    (
        "for i in par(len(ptr) - 1):\n    for j in range(ptr[i], ptr[i + 1]): a[j] = i",
        {"ptr": np.array([-3, 0, N], np.int32)},
    ),
    ("for i in par(4):\n    for j in range(i + 1): a[i * (i + 1) // 2 * (1 - k) + j] = i", {"k": 1}),
    ("for i in par(8):\n    j = i ^ (k + 1)\n    if j > i: a[i], a[j % (8 - k * 7)] = i, j", {"k": 1}),
    ("for i in par(4):\n    p = i // (k + 2) * 2 * (k + 2) + i % (k + 2)\n    a[p] -= a[p + 2]", {"k": -3}),
    ("for i in par(n - k): a[i] = a[i + k] + 1", {"k": 1}),
    ("for i in par(k, n): a[i] = i", {"k": -3}),
]


@pytest.mark.parametrize(("body", "change"), INSPECTED)
def test_the_data_decide(body, change):
    clean = run(body, {"c": np.where(samples()["perm"] < 5, 9, 0)})
    assert "i" not in clean.sequential and not clean.warnings
    colliding = run(body, change, change)
    assert "i" in colliding.sequential and len(colliding.warnings) == 1


def test_an_inspector_reads_nothing_out_of_bounds():
    outside = {"perm": np.full(N, 99)}, {"n": 2 * N}
    run("for i in par(n): a[perm[i]] = b[i]", *outside)
    run("for i in par(n):\n    if a[0] > 99: a[c[perm[i]]] = i", *outside)


IN_ORDER = [
    "for i in par(n):\n    if b[i] > 0: a[0] = b[i]",
    "for i in par(1, n):\n    if b[i] > 0: a[i] = a[i - 1]",
    "for i in par(n): c[c[i]] = i",
    "for i in par(n):\n    c[bins[i]] += 1\n    a[i] = c[bins[i]]",
    "for i in par(n): c[bins[i]], c[perm[i]] = c[bins[i]] + 1, c[perm[i]] + 2",
    "for i in par(n): gaps[i // 9] = max(a[i], gaps[i // 9])",
    "for i in par(n): z[i % 2] *= 1j * i",
    "for i, j in par(g.shape): a[bins[j]] = g[i, j]",
]


@pytest.mark.parametrize("body", IN_ORDER)
def test_in_order_with_one_warning(body):
    outcome = run(body, {}, {})
    assert "i" in outcome.sequential and len(outcome.warnings) == 1


def test_overlapping_arguments():
    function, _ = function_of("for i in par(len(a)): a[i] = b[i] + 1")

    def views(first, second):
        return lambda: (lambda base: (base[first], base[second]))(np.arange(12.0))

    assert not check(function, views(slice(None), slice(None))).warnings
    assert len(check(function, views(slice(1, None), slice(-1))).warnings) == 1
    assert len(check(function, views(slice(None), slice(None, None, -1))).warnings) == 1


def test_one_grid_passed_twice():
    function, _ = function_of("for i, j in par(g.shape): g[i, j] = h[i, j] + 1")
    assert not check(function, lambda: (np.ones((3, 4)),) * 2).sequential
    assert check(function, lambda: (lambda g: (g, g.T))(np.arange(9.0).reshape(3, 3))).warnings


def test_an_array_that_overlaps_itself():
    function, _ = function_of("for i, j in par(g.shape): g[i, j] = i - j")
    assert check(function, lambda: (np.lib.stride_tricks.as_strided(np.zeros(9), (4, 4), (8, 8)),)).warnings


def test_a_wrapping_read_warns_of_nothing():
    assert not run("for i in par(n): a[i] = b[i - k]", {}, {"k": 3}).warnings


def remarks(body):
    function, names = function_of(body)
    report = Report()
    optimise(lower_call(function, *(samples()[name] for name in names)), report)
    return [remark for remark in report.remarks if remark.topic in ("parallel", "sequential")]


def test_remarks():
    (remark,) = remarks("for i in range(1, n):\n    v = a[i - 1]\n    a[i] = v")
    assert remark.topic == "sequential" and "line 4 and line 3" in remark.text and remark.warning is None
    (remark,) = remarks("t = 0\nfor i in par(n):\n    t += c[i]\n    a[bins[i]] += 1\nb[0] = t")
    assert remark.topic == "parallel" and "sum of `t`" in remark.text and "into `a`" in remark.text


def test_no_version_for_grids_too_small_to_have_an_interior():
    sweeps = "for s in range(n):\n    for i in par(1, len(g) - 1):\n"
    row = "        for j in range(1 + (i + s) % 2, g.shape[1] - 1, 2): g[i, j] += g[i - 1, j] + g[i, j + 1]"
    assert remarks(sweeps + row)[0].topic == "sequential"


def test_no_version_that_only_an_empty_array_could_take():
    votes = "d = int(a[0] ** 2) + 90\nout = np.zeros(2 * d)\nfor y in par(n):\n    for x in range(n):\n"
    program = run(votes + "        out[int(x * b[0] + y * 0.5) + d] += 1\na[1] = out.max()").program
    assert next(s for s in walk.statements(program.body) if isinstance(s, ir.For) and s.index.name == "y").shared


def nest(body):
    """The indices of the first nest, outermost first."""
    return [stmt.index.name for stmt in walk.statements(run(body).program.body) if isinstance(stmt, ir.For)][:2]


def test_interchange():
    assert nest("for i in range(1, n):\n    for j in range(n): g[i, j] += g[i - 1, j]") == ["j", "i"]
    assert nest("for j in range(n):\n    for i in range(n): g[i, j] += h[i, j]") == ["i", "j"]
    assert nest("for i in range(1, n):\n    for j in range(1, n): g[i, j] += g[i - 1, j - 1]") == ["i", "j"]
