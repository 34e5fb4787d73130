"""Library functions inside parallel loops: small solves, sorts and `scipy.special`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
import scipy.special

from benchmarks.limits import best_of
from offload import parallel_loop, section

Table = list[list[str]]


def _race(name: str, peer: str, ours: Callable[[], Any], theirs: Callable[[], Any], rounds: int) -> list[str]:
    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9, atol=1e-12)
    mine, other = (best_of(call, calls=rounds + 1) for call in (ours, theirs))
    return [name, peer, f"{mine * 1e3:.3g}", f"{other * 1e3:.3g}", f"{other / mine:.2f}x"]


def _programs(loop: Any) -> tuple[Callable[..., Any], ...]:
    def solves(a: Any, b: Any) -> Any:
        out = np.empty_like(b)
        for i in loop(len(b)):
            out[i] = np.linalg.solve(a[i], b[i])
        return out

    def sorts(a: Any) -> Any:
        out = np.empty_like(a)
        for i in loop(len(a)):
            out[i] = np.sort(a[i])
        return out

    def orders(a: Any) -> Any:
        out = np.empty(a.shape, np.int64)
        for i in loop(len(a)):
            out[i] = np.argsort(a[i], kind="mergesort")
        return out

    return solves, sorts, orders


@section
def _each(function: Any, x: Any) -> Any:
    out = np.empty_like(x)
    for i in parallel_loop(len(x)):
        out[i] = function(x[i])
    return out


def in_loops(rounds: int) -> Table:
    """A ufunc uses one core, so set `OFFLOAD_NUM_THREADS=1` to compare core with core."""
    rng, rows = np.random.default_rng(0), []
    ours, theirs = map(section, _programs(parallel_loop)), map(numba.njit(parallel=True), _programs(numba.prange))
    solves, sorts, orders = zip(ours, theirs)
    races = [("a million 3 by 3 solves", solves, (rng.random((10**6, 3, 3)) + 3 * np.eye(3), rng.random((10**6, 3))))]
    for length in (16, 1000, 100_000):
        keys = rng.random((3_200_000 // length, length))
        races += [
            (f"sort, rows of {length:,}", sorts, (keys,)),
            (f"stable argsort, rows of {length:,}", orders, (keys,)),
        ]
    for name, (mine, other), args in races:
        rows.append(_race(name, "numba", partial(mine, *args), partial(other, *args), rounds))
    x = rng.uniform(0.01, 12, 10**6)
    for ufunc in (scipy.special.j1, scipy.special.gammaln, scipy.special.erfcx, scipy.special.expit):
        name = f"a million of `{ufunc.__name__}`"
        rows.append(_race(name, "its ufunc", partial(_each, ufunc, x), partial(ufunc, x), rounds))
    return [["in a parallel loop", "peer", "offload ms", "peer ms", "speed-up"], *rows]
