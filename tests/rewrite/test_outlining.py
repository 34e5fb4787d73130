"""Helpers that are compiled once, and then called."""

import math
import pickle
import textwrap

import numpy as np
import pytest
from kit import assert_agree, load

import offload
from offload import driver
from offload.ir import walk
from offload.rewrite.calls import outlining

TARGETS = ["cpu", *(name for name in ("opencl", "cuda") if name in offload.available_targets())]
X = np.linspace(-2, 3, 37)


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Gives `main`, where `top` calls `f0` by a binary tree of helpers. Small limits keep the programs small."""
    monkeypatch.setattr(outlining, "_MOST_INLINED", 300)
    monkeypatch.setattr(outlining, "_MOST_INLINED_FOR_SPEED", 300)
    monkeypatch.setattr(outlining, "_LEAST_SIZE", 20)

    def make(source, step="{f}(x) - 0.5 * {f}(x + {n}.0)", parameters="x", levels=5):
        text = "import math\nimport numpy as np\nfrom offload import parallel_loop, section\n" + textwrap.dedent(source)
        for n in range(1, levels + 1):
            text += f"def f{n}({parameters}):\n    return {step.format(f=f'f{n - 1}', n=n)}\n"
        (tmp_path / "tree.py").write_text(f"{text}top = f{levels}\n")
        return load(tmp_path / "tree.py").main

    return make


def outlined(main, *args):
    return walk.outlined(driver.start(main, main.flatten(*args), "cpu").lowered.program.body)


def agrees(main, target, *calls, **options):
    assert outlined(main, *calls[0])
    assert_agree(main.on(target), main.on("python"), *calls, **options)


EACH = """
@section
def main(a):
    out = np.zeros(len(a))
    for i in parallel_loop(len(a)):
        out[i] = top(a[i])
    return out
"""


def test_the_code_follows_the_text_and_not_the_call_tree(tree, monkeypatch):
    monkeypatch.undo()
    main = tree("def f0(x):\n    return 0.5 * x + 0.1\n@section\ndef main(x):\n    return top(x)\n", levels=16)
    assert len(main.explain(0.3).stage("lower").splitlines()) < 1000
    agrees(main, "cpu", (0.3,), (math.nan,))


@pytest.mark.parametrize("target", TARGETS)
def test_branches_and_loops_in_a_parallel_loop(tree, target):
    leaf = """
def f0(x):
    if x < 0:
        return -x
    while x > 1.5:
        x *= 0.7
    for k in range(int(x * 4)):
        x += 0.25 * k
    return x
"""
    main = tree(leaf + EACH)
    agrees(main, target, (X,), (X[:0],), (X[:1],))


def test_a_plain_loop_is_proven_parallel_and_runs_in_lanes(tree):
    main = tree("def f0(x):\n    return x * x + 0.1\n" + EACH.replace("parallel_loop", "range"))
    assert "SIMD lanes" in main.explain(X).verbose and "no SIMD" not in main.explain(X).verbose
    agrees(main, "cpu", (X,))


def test_a_race_is_reported(tree):
    main = tree(
        "def f0(x):\n    return x * x\n" + EACH.replace("(len(a)):", "(1, len(a)):").replace("a[i]", "out[i - 1]")
    )
    with pytest.raises(offload.RaceError):
        main(X)


TABLE = """
def f0(a, i):
    return a[i] * 0.5 + G
G = 1.5
@section
def main(a, out, shift):
    for i in parallel_loop(len(out)):
        out[i] = top(a, i + shift)
"""


@pytest.mark.parametrize("target", TARGETS)
def test_it_reads_arrays_and_checks_subscripts(tree, target):
    main = tree(TABLE, "{f}(a, i) - {f}(a, i + 1)", "a, i")
    agrees(main, target, (X**2, np.zeros(20), 3), (X**2, np.zeros(20), -9))
    with pytest.raises(IndexError, match=r"(?s)index 37 .* size 37.*return a\[i\]"):
        main.on(target)(X, np.zeros(1), 32)


def test_one_that_reads_a_written_array_stays_inline(tree):
    main = tree(TABLE, "{f}(a, i) - 0.5 * {f}(a, i)", "a, i")
    a, b = X.copy(), X.copy()
    assert outlined(main, a, b, 0) and not outlined(main, a, a, 0)
    main(a, a, 0)
    main.on("python")(b, b, 0)
    assert (a == b).all()


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_error_is_raised_and_memory_is_exact(tree, target):
    source = """
def f0(x):
    if x == 19.5:
        raise KeyError(f"bad {x}")
    return math.sqrt(x) / (x - 100.0)
@section
def main(a, out):
    for i in range(len(a)):
        out[i] = top(float(a[i]))
"""
    main = tree(source)
    agrees(
        main, target, (np.array([1.0, 2.25]), np.zeros(2)), (np.array([1.0, 4.5, 2.0]), np.zeros(3)), errors=KeyError
    )
    with pytest.raises(ZeroDivisionError, match="math.sqrt") as caught:
        main.on(target)(np.array([85.0]), np.zeros(1))
    assert "out[i] = top" in caught.value.__notes__[-1] or "return f" in caught.value.__notes__[-1]


def test_objects_tuples_and_numbers_of_several_types(tree):
    source = """
class P:
    def __init__(self, x, n):
        self.x, self.n = x, n
def f0(p):
    return P(p.x * 0.5j + 1 if p.n % 2 else p.x, max(p.n // 2, 3) + 7 % p.n)
@section
def main(x, n):
    p = top(P(x, n))
    return p.x, p.n
"""
    agrees(tree(source, "{f}({f}(x))"), "cpu", (1j, 1000), (2j, 77), (1j, 0), errors=ZeroDivisionError)


@pytest.mark.filterwarnings("error")
def test_a_sum_through_a_helper_is_still_a_reduction(tree):
    source = """
def f0(x):
    return x * 3 % 11
def plus(s, x):
    return s + top(x)
@section
def main(n):
    s = plus(0, n) + plus(1, n) + plus(2, n) + plus(3, n)
    for i in parallel_loop(n):
        s = plus(s, i)
    return s
"""
    main = tree(source, "{f}(x) + {f}(x + {n})")
    assert any(function.name.startswith("plus") for function in outlined(main, 50))
    agrees(main, "cpu", (50,), (0,))


def test_one_that_needs_a_constant_or_sets_a_field_stays_inline(tree):
    source = """
class Count:
    n = 0
def f0(x, c):
    c.n += 1
    return x * c.n
@section
def main(x, c):
    return top(x, c), c.n
def fresh():
    c = Count()
    c.n = 0
    return c
"""
    main = tree(source, "{f}(x, c) - {f}(x + 1, c)", "x, c")
    fresh = main.function.__globals__["fresh"]
    assert not outlined(main, 0.5, fresh())
    assert main(0.5, fresh()) == main.on("python")(0.5, fresh())


def test_a_refusal_at_run_time_lists_the_calls(tree):
    main = tree(
        "def f0(x):\n    return float(math.inf * (x + 15) in (math.nan, 2.0))\n"
        "@section\ndef main(x):\n    return top(x)\n",
        "{f}(x) + {f}(x - {n}.0)",
    )
    agrees(main, "cpu", (16.0,))
    with pytest.raises(offload.CompileError) as caught:
        main(0.0)
    assert [span.line for span in caught.value.spans] == [5, 10, 12, 14, 16, 18, 8]
    assert pickle.dumps(driver.start(main, (16.0,), "cpu").artifact().code)
