"""Sparse products against SciPy's, and loops with a progress bar against the same loops without one."""

import io
from functools import partial

import numpy as np
import scipy.sparse
from tqdm import tqdm

import offload
from benchmarks.limits import best_of
from offload import parallel_loop, section

TARGETS = [target for target in ("cpu", "cuda") if target in offload.available_targets()]


@section
def product(a, x):
    return a @ x


@section
def conjugate_gradient(a, b, steps):
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    rr = r @ r
    for _ in range(steps):
        q = a @ p
        alpha = rr / (p @ q)
        x += alpha * p
        r -= alpha * q
        rr, before = r @ r, rr
        p = r + rr / before * p
    return x


def laplacian(side):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line))


def scattered(rows, per_row, rng):
    columns = np.sort(rng.integers(0, rows, (rows, per_row), np.int32)).ravel()
    starts = np.arange(0, len(columns) + 1, per_row, dtype=np.int32)
    return scipy.sparse.csr_array((rng.random(len(columns)), columns, starts), (rows, rows))


def sparse(rounds):
    yield ["product", "target", "offload ms", "SciPy ms", "speed-up"]
    rng = np.random.default_rng(0)
    grid, small, random = laplacian(1000), laplacian(30), scattered(200_000, 32, rng)
    x, y = rng.random(grid.shape[0]), rng.random(random.shape[0])
    rows = {
        "CSR grid @ vector": (product, grid, x),
        "CSR random @ vector": (product, random, y),
        "CSR random @ 8 columns": (product, random, rng.random((len(y), 8))),
        "CSC grid @ vector": (product, grid.tocsc(), x),
        "COO grid @ vector": (product, grid.tocoo(), x),
        "CSR, 900 rows @ vector": (product, small, x[:900]),
        "conjugate gradient, 20 steps": (conjugate_gradient, grid, x, 20),
        "the same, 900 rows": (conjugate_gradient, small, x[:900], 20),
    }
    for name, (function, *arguments) in rows.items():
        for target in TARGETS if function is conjugate_gradient else TARGETS[:1]:
            ours, theirs = (partial(function.on(where), *arguments) for where in (target, "python"))
            np.testing.assert_allclose(ours(), theirs(), 1e-8, 1e-8)
            mine, other = (1e3 * best_of(call, calls=3 * rounds) for call in (ours, theirs))
            yield [name, target, f"{mine:.3f}", f"{other:.3f}", f"{other / mine:.1f}x"]


def with_bar(items, log):
    return items if log is None else tqdm(items, file=log)


@section
def orbits(x, steps, log):
    out = np.empty_like(x)
    for i in with_bar(parallel_loop(len(x)), log):
        v = x[i]
        for _ in range(steps):
            v = 3.9 * v * (1.0 - v)
        out[i] = v
    return out


@section
def diffusion(u, steps, log):
    u, v = u.copy(), u.copy()
    for _ in with_bar(range(steps), log):
        v[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
        u, v = v, u
    return u


@section
def recurrence(v, steps, log):
    for _ in with_bar(range(steps), log):
        v = 3.9 * v * (1.0 - v)
    return v


def bars(rounds):
    yield ["loop", "target", "no bar, ms", "with one, ms"]
    rng = np.random.default_rng(0)
    rows = {
        "parallel loop": (orbits, rng.random(4000), 100_000),
        "time steps": (diffusion, rng.random((500, 500)), 2000),
        "scalar recurrence": (recurrence, 0.3, 20_000_000),
    }
    for name, (function, *arguments) in rows.items():
        for target in TARGETS if function is not recurrence else TARGETS[:1]:
            run, log = function.on(target), io.StringIO()
            np.testing.assert_array_equal(run(*arguments, log), run(*arguments, None))
            assert "100%" in log.getvalue()
            seconds = (best_of(partial(run, *arguments, given), calls=3 * rounds) for given in (None, log))
            yield [name, target, *(f"{1e3 * each:.2f}" for each in seconds)]
