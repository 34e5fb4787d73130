"""A variable that the body of a `parallel_loop` sets on some paths only is still private to the iteration."""

from textwrap import indent

import pytest
from snippets import assert_as_numpy, run

from offload import PerformanceWarning, RaceError

ESCAPE = "for i in parallel_loop(6):\n for k in range(n):\n  if a[i, k] > 0.5: break\n x[i] = k"
PRIVATE = [
    ESCAPE,
    f"{ESCAPE}\nk",
    f"for k in range(7): y[k] = k\nfor _ in range(n):\n{indent(ESCAPE, ' ')}",
    "for i, j in parallel_loop(a.shape):\n for k in range(7): pass\n b[i, j] = k",
    "for i in parallel_loop(6):\n if x[i] > 0: v = 1.0\n elif x[i] <= 0: v = 2\n y[i] = v",
    "for i in parallel_loop(6):\n for j in range(counts[i] + 1): v = a[i, j]\n y[i] = v",
    "for i in parallel_loop(6):\n m = 0\n while m < n:\n  v = a[i, m]\n  m += 1\n y[i] = v",
    "for i in parallel_loop(6):\n low = 9.0\n for j in range(7):\n  if a[i, j] < low: low, at = a[i, j], j\n y[i] = at",
    "for i in parallel_loop(6):\n for j in range(7):\n  if j == 0: v = a[i, 0]\n  else: v *= a[i, j]\n y[i] = v",
    "for i in parallel_loop(6):\n if x[i] > 0: row = a[i] * 2\n if x[i] > 0: b[i] = row",
    "for i in parallel_loop(6):\n if i < 4: v = x[i]\n if i > 3: continue\n y[i] = v\nv",
    "for i in parallel_loop(6):\n for j in parallel_loop(7):\n  if j % 2: v = a[i, j]\n  if j % 2: b[i, j] = v",
    "for i in parallel_loop(6):\n if x[i] > 0: v = x[i]\nv",
    "low = 9.0\nfor i in parallel_loop(6):\n if x[i] < low: low, at = x[i], i\nlow, at",
]  # fmt: skip


@pytest.mark.filterwarnings("error::offload.PerformanceWarning")
@pytest.mark.parametrize("text", PRIVATE)
def test_the_loop_keeps_no_order(text, offload_target):
    assert_as_numpy(text, offload_target)


def test_reading_an_earlier_iterations_value_is_a_race():
    with pytest.raises(RaceError, match="reads `v`, but has not set it"):
        run("for i in parallel_loop(6):\n if i < 2: v = x[i]\n y[i] = v")


def test_reading_no_value_is_pythons_error():
    with pytest.raises(UnboundLocalError):
        run("for i in parallel_loop(6):\n for k in range(n - 3): pass\n y[i] = k")


@pytest.mark.parametrize("before", ["v = 0.5", "if n: v = 0.5", "v = h\nfor _ in range(n): v += 1"])
def test_a_value_from_before_the_loop_keeps_the_order(before):
    with pytest.warns(PerformanceWarning, match="set it at the top"):
        assert_as_numpy(f"{before}\nfor i in parallel_loop(6):\n if x[i] > 0: v = x[i]\n y[i] = v")


def test_a_reduction_is_not_private():
    assert_as_numpy("for _ in range(n): v = 0\nfor i in parallel_loop(6):\n v += counts[i]\nv")
