"""An element that a loop stores on some paths only stays in a variable, and is stored if the loop would have."""

import numpy as np
import pytest
from optimised import Optimised
from snippets import assert_as_numpy, function_of

from offload.ir import nodes as ir
from offload.ir import walk

ROWS = "for i in parallel_loop(6):\n for j in range(len(y)):\n"
SUMS = [
    f"{ROWS}  if a[i, j] > 0: x[i] += a[i, j] * y[j]",
    f"{ROWS}  if i == j or a[i, j] > 1: continue\n  b[i, 0] -= y[j]\n  if y[j] > 0: b[i, 1] *= a[i, j]",
    f"{ROWS}  if a[i, j] > 0: counts[i] += 1",
    f"{ROWS}  for k in range(n):\n   if a[i, k] > y[j]: x[i] += y[j]",
    # The element does not exist, or is another iteration's, where the loop leaves it alone.
    f"{ROWS}  if i < n: x[i + 4] += y[j]",
    f"{ROWS}  if i == n: x[0] += y[j]",
    f"{ROWS}  if i < 0: x[n * 1000] += y[j]",
    f"x[:] = -0.0\n{ROWS}  if a[i, j] > 0: x[i] += 0.0\n1 / x",
]  # fmt: skip
UNINITIALISED = [
    "low, at = np.full(1, np.inf), np.empty(1, np.int64)\nfor i in parallel_loop(len(x)):\n"
    " if x[i] < low[0]:\n  low[0] = x[i]\n  at[0] = i\nat[n - 3] + 1",
    "seen = np.empty(4, np.bool_)\nfor i in parallel_loop(len(x)):\n if x[i] > 0: seen[n] = True\nbool(seen[n])",
    "for i in parallel_loop(6):\n u = np.empty(4)\n for j in range(len(y)):\n"
    "  if j == 0 or a[i, j] < u[n]: u[n] = a[i, j]\n x[i] = u[n]",
    "u = np.empty(4)\nu[n] = h\nfor k in range(4):\n if u[k] > 0: x[k] = y[k]\nx[:n] = 0",
]  # fmt: skip


@pytest.mark.filterwarnings("ignore::offload.PerformanceWarning")
@pytest.mark.parametrize("text", SUMS + UNINITIALISED)
def test_the_result_is_pythons(text, offload_target):
    assert_as_numpy(text, offload_target)


@pytest.mark.parametrize("text", SUMS[:3])
def test_the_inner_loop_stores_nothing(text):
    function, arguments = function_of(text)
    loop = next(loop for loop in Optimised(function, *arguments).all(ir.For) if loop.index.name == "j")
    assert not any(isinstance(stmt, ir.Store) for stmt in walk.statements(loop.body))


def test_a_missing_element_still_raises():
    function, arguments = function_of(f"{ROWS}  if a[i, j] > 0: x[i + n] += y[j]")
    optimised = Optimised(function, *arguments)
    with pytest.raises(IndexError):
        optimised.run(*map(np.copy, arguments[:3]), 3)
