"""NumPy's sorts inside parallel loops."""

import kit
import numpy as np
import pytest

from offload import CompileError, PerformanceWarning, parallel_loop, section

pytestmark = pytest.mark.filterwarnings("error::offload.PerformanceWarning")

EDGES = np.array([0.0, -0.0, np.nan, -np.nan, 1.0, -1.0, np.inf, -np.inf, 2.5])


def keys(dtype, *shape):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "c":
        return rng.choice(EDGES, (*shape, 2)).view(dtype)[..., 0]
    if np.dtype(dtype).kind == "M":
        return rng.choice(np.array(["NaT", "1960", "2020", "1970"], dtype), shape)
    return (rng.choice(EDGES, shape) if np.dtype(dtype).kind == "f" else rng.integers(-11, 11, shape)).astype(dtype)


@section
def stable_orders(a):
    order = np.empty(a.shape, np.int64)
    for i in parallel_loop(len(a)):
        order[i] = a[i].argsort(kind="stable")
    return order


@pytest.mark.parametrize("dtype", ["?", "u8", "f2", "c16", "M8[s]", "U2"])
def test_ties_keep_their_order_and_nan_comes_last(dtype):
    a = keys(dtype, 9, 37)
    for rows in (a, a[:, :1].copy(), a[:, :0].copy()):
        kit.assert_same(stable_orders.on("cpu")(rows), stable_orders.function(rows))


def test_long_rows_are_merged():
    a = keys("f8", 2, 2049)
    kit.assert_same(stable_orders.on("cpu")(a), stable_orders.function(a))
    assert "width" in stable_orders.on("cpu").explain(a).stage("lower")


def test_several_keys_and_other_axes(offload_target):
    @section
    def arrange(a, b):
        order = np.empty((len(a), a.shape[2]), np.int64)
        for i in parallel_loop(len(a)):
            order[i] = np.lexsort(b[i])
            a[i].sort(axis=0, kind="stable")
        return order

    a, b = keys("f8", 20, 5, 7), keys("i1", 20, 2, 7) // 6
    ours, theirs = a.copy(), a.copy()
    kit.assert_same(arrange.on(offload_target)(ours, b), arrange.function(theirs, b))
    assert ours.tobytes() == theirs.tobytes()


def test_a_sort_that_is_not_stable_never_guesses_at_ties():
    @section
    def ranks(a):
        out = np.empty(a.shape, np.int64)
        for i in parallel_loop(len(a)):
            out[i] = np.argsort(np.argsort(a[i]))
        return out

    a = np.random.default_rng(0).random((5, 20))
    kit.assert_agree(ranks.on("cpu"), ranks.function, (a,))
    with pytest.raises(CompileError, match="kind='stable'"):
        ranks.on("cpu")(a.round())
    with pytest.warns(PerformanceWarning, match="np.argsort"):
        kit.assert_agree(ranks.on("cpu"), ranks.function, (keys("i8", 5, 20),))
