"""Times sparse products against SciPy's, and loops with a progress bar against the same loops without one.

python benchmarks/packages.py [--quick] [sparse] [bars]

Each figure is the best of five warm calls, with host arrays in and out. Every result is checked.
"""

import io
import sys
import timeit

import numpy as np
import scipy.sparse
from tqdm import tqdm

import offload
from offload import parallel_loop, section

QUICK = "--quick" in sys.argv
TARGETS = [target for target in ("cpu", "cuda") if target in offload.available_targets()]


def best(function, *arguments):
    function(*arguments)
    return 1e3 * min(timeit.repeat(lambda: function(*arguments), number=1, repeat=1 if QUICK else 5))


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


def sparse():
    rng = np.random.default_rng(0)
    grid, small, random = laplacian(40 if QUICK else 1000), laplacian(30), scattered(999 if QUICK else 200_000, 32, rng)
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
        scipys = best(function.on("python"), *arguments)
        line = f"{name:<32} SciPy {scipys:8.3f} ms"
        for target in TARGETS if function is conjugate_gradient else TARGETS[:1]:
            np.testing.assert_allclose(function.on(target)(*arguments), function.on("python")(*arguments), 1e-8, 1e-8)
            ours = best(function.on(target), *arguments)
            line += f"   {target} {ours:8.3f} ms {scipys / ours:5.1f}x"
        print(line, flush=True)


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


def bars():
    rng, scale = np.random.default_rng(0), 1 if QUICK else 100
    rows = {
        "parallel loop": (orbits, rng.random(40 * scale), 1000 * scale),
        "time steps": (diffusion, rng.random((5 * scale, 5 * scale)), 20 * scale),
        "scalar recurrence": (recurrence, 0.3, 200_000 * scale),
    }
    for name, (function, *arguments) in rows.items():
        for target in TARGETS if function is not recurrence else TARGETS[:1]:
            run, log = function.on(target), io.StringIO()
            np.testing.assert_array_equal(run(*arguments, log), run(*arguments, None))
            assert "100%" in log.getvalue()
            bare, shown = best(run, *arguments, None), best(run, *arguments, log)
            print(f"{name + ', ' + target:<32} no bar {bare:8.2f} ms   with one {shown:8.2f} ms", flush=True)


if __name__ == "__main__":
    for table in [table for table in (sparse, bars) if table.__name__ in sys.argv] or (sparse, bars):
        table()
