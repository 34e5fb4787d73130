"""NumPy functions that become loops, or that library nodes compute in a quicker way, at sizes that reach those ways."""

from unittest import mock

import kit
import numpy as np
import pytest

from offload import section
from offload.rewrite.library.numpy import sorting

RNG = np.random.default_rng(0)
N = 9001
KEYS = {
    "ties": RNG.integers(-50, 50, N),
    "all of int64": RNG.choice([-(2**63), 2**63 - 1, *range(-9, 9)], N),
    "uint64": RNG.integers(0, 2**64, N, np.uint64) | 2**63,
    "int32, strided": RNG.integers(-(2**31), 2**31, 2 * N, np.int32)[::-2],
    "zeros and infinities": RNG.choice([0.0, -0.0, np.inf, -np.inf, 5e-324, -5e-324, 1.0, 1 + 2**-52, -1.0], N),
    "float32": RNG.normal(size=N).astype(np.float32).round(2),
}


@section
def stable_order(keys):
    return np.argsort(keys, kind="stable")


@section
def groups(keys):
    return np.unique(keys), np.unique(keys, return_index=True, return_inverse=True, return_counts=True)


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_packed_keys_sort_as_numpy_does(keys):
    with mock.patch.object(sorting, "_stable_order", wraps=sorting._stable_order) as packed:
        for function in (stable_order, groups):
            kit.assert_same(function.on("cpu")(keys), function.function(keys))
    assert packed.call_count == 1 + (keys.dtype.kind != "f")


def test_nan_is_left_to_numpy():
    keys = RNG.choice([np.nan, -np.nan, 1.0, -2.0], N)
    kit.assert_agree(stable_order.on("cpu"), stable_order.function, (keys,))


@section
def neighbours(a, width):
    return np.gradient(a, 0.3), np.pad(a, (1, width), "reflect"), np.pad(a, width, "wrap")


@section
def gaps(a):
    return np.nanmax(a), np.nanmin(a, 0), np.nanstd(a, axis=1, ddof=1)


def test_borders_are_exact():
    calls = [(RNG.random(shape, np.float32), 5) for shape in [(37, 53), (2, 2), (1, 4)]]
    kit.assert_agree(neighbours.on("cpu"), neighbours.function, *calls, errors=ValueError)
    assert "np." not in neighbours.on("cpu").explain(*calls[0]).stage("ir")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_gaps_are_left_out():
    a = np.where(RNG.random((37, 53)) < 0.3, np.nan, RNG.normal(size=(37, 53)))
    a[3], a[:, 5], a[:, 7] = np.nan, np.nan, np.inf
    a[4:, 7] = np.nan
    kit.assert_agree(gaps.on("cpu"), gaps.function, (a,), (a * np.nan,), (a[:0],), rtol=1e-14, errors=ValueError)
    assert "np." not in gaps.on("cpu").explain(a).stage("ir")


@section
def means_along_each_axis(a):
    return [np.nanmean(a, axis)[0] for axis in range(int(a[0, 0]))]


def test_an_axis_found_at_run_time_still_makes_a_node():
    a = np.array([[2.0, np.nan], [3.0, 4.0]])
    kit.assert_agree(means_along_each_axis.on("cpu"), means_along_each_axis.function, (a,))
    assert "np.nanmean" in means_along_each_axis.on("cpu").explain(a).stage("ir")


@section
def middles(a):
    return np.median(a, axis=0), np.median(a, -1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_medians_of_short_rows_are_loops():
    a = RNG.choice([np.nan, np.inf, *RNG.normal(size=99)], (15, 37, 6)).astype(np.float32)
    kit.assert_agree(middles.on("cpu"), middles.function, (a,), (a[:0],))
    assert "np." not in middles.on("cpu").explain(a).stage("ir")
