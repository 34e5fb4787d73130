"""Measurements that are not a race of the programs: latency, scaling, streaming and transfers."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import offload
from benchmarks import limits, peers, programs
from benchmarks.race import process
from offload import parallel_loop, section

Table = list[list[str]]

_SAXPY = """
import time, timeit
import numpy as np
{imports}

@{decorator}
def saxpy(y, x, a):
    for i in parallel_loop(len(x)):
        y[i] += a * x[i]

x, y = np.ones(1000), np.ones(1000)
saxpy(y, x, 2.0)
assert (y == 3).all()
print(time.time(), min(timeit.repeat(lambda: saxpy(y, x, 2.0), number=5000, repeat=5)) / 5000)
"""
_SAXPY_PEERS = {
    "offload": ("from offload import parallel_loop, section", "section"),
    "numba": ("from numba import njit, prange as parallel_loop", "njit(parallel=True, cache=True)"),
}
# Not kmeans_assign, which numba 0.68 cannot compile on Python 3.12.
_COMPUTE_BOUND = "mandelbrot,nbody,matmul,black_scholes,convolve2d"


def _start_saxpy(folder: str) -> tuple[float, float]:
    start, variables = time.time(), {**os.environ, "OFFLOAD_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder}
    done = subprocess.run([sys.executable, "saxpy.py"], cwd=folder, env=variables, capture_output=True, check=True)
    first, call = map(float, done.stdout.split())
    return first - start, call


def latency(rounds: int) -> Table:
    """A small saxpy: from starting Python to the first result, and one call."""
    # As pip has done for numba, and would do for offload outside a checkout.
    compileall.compile_dir(Path(offload.__file__).parent, quiet=1)
    seconds: dict[str, list[tuple[float, ...]]] = {name: [] for name in _SAXPY_PEERS}
    for _ in range(rounds + 1):
        for name, (imports, decorator) in _SAXPY_PEERS.items():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "saxpy.py").write_text(_SAXPY.format(imports=imports, decorator=decorator))
                seconds[name].append((_start_saxpy(folder)[0], *_start_saxpy(folder)))
    ours, theirs = (np.min(seconds[name], axis=0) for name in _SAXPY_PEERS)
    names = "first result, cold", "first result, warm cache", "one call"
    rows = [[name, f"{a * 1e3:.4g}", f"{b * 1e3:.4g}", f"{a / b:.2f}x"] for name, a, b in zip(names, ours, theirs)]
    return [["saxpy", "offload ms", "numba ms", "offload's time / numba's"], *rows]


def _time_with(threads: int, name: str, paths: list[Path], rounds: int) -> list[float]:
    os.environ.update(OFFLOAD_NUM_THREADS=str(threads), NUMBA_NUM_THREADS=str(threads))
    seconds = []
    for path in paths:
        peers.prepare(name, path, programs.load(path).inputs("large"))
        seconds.append(peers.best_time(rounds + 1))
    return seconds


def scaling(rounds: int) -> Table:
    """All cores against one, on the compute-bound programs."""
    cores, paths, gains = os.cpu_count() or 1, programs.find("programs", "loops", _COMPUTE_BOUND), []
    for name in ("offload", "numba"):
        seconds = []
        for threads in (1, cores):
            with process() as worker:
                seconds.append(np.array(worker.submit(_time_with, threads, name, paths, rounds * threads).result()))
        gains.append(seconds[0] / seconds[1])
    rows = [*zip((path.stem for path in paths), *gains), ("**geometric mean**", *np.exp(np.log(gains).mean(axis=1)))]
    heading = [f"{cores} cores against 1", "offload", "numba", "offload's share of numba's"]
    return [heading, *([name, f"{a:.1f}x", f"{b:.1f}x", f"{a / b:.0%}"] for name, a, b in rows)]


@section
def _stencil(out: Any, a: Any) -> None:
    for i, j in parallel_loop((range(1, a.shape[0] - 1), range(1, a.shape[1] - 1))):
        out[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])


@section
def _sum(a: Any) -> Any:
    return a.sum()


@section
def _softmax(a: Any) -> Any:
    e = np.exp(a - a.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def streaming(rounds: int) -> Table:
    """Streaming kernels against the card's copy bandwidth, and a NumPy argument against `cupy.asarray`."""
    import cupy

    wait, copy_rate = cupy.cuda.runtime.deviceSynchronize, limits.measure(gpu=True)["bytes"]
    a = cupy.random.random((16384, 16384))
    out, logits, host = (
        cupy.zeros_like(a),
        a.astype("float32").reshape(-1, 2048),
        np.random.default_rng(0).random(2**27),
    )
    _stencil(out, a)
    assert bool((out[1:-1, 1:-1] == 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])).all())
    assert np.isclose(float(_sum(a)), float(a.sum())) and np.isclose(_sum.on("cuda")(host), host.sum())
    assert cupy.allclose(_softmax(logits), _softmax.function(logits))
    kernels = {
        "5-point stencil, float64": (lambda: _stencil(out, a), 2 * a.nbytes),
        "sum, float64": (lambda: _sum(a), a.nbytes),
        "row softmax, float32": (lambda: _softmax(logits), 2 * logits.nbytes),
    }
    rows = [["work", "offload ms", "against", "ratio"]]
    for name, (run, moved) in kernels.items():
        seconds = limits.best_of(run, wait, 5 * rounds)
        rows.append(
            [name, f"{seconds * 1e3:.2f}", f"copy, {copy_rate / 1e9:.0f} GB/s", f"{moved / seconds / copy_rate:.0%}"]
        )
    ours, theirs = (limits.best_of(lambda: move(host), wait, 2 * rounds) for move in (_sum.on("cuda"), cupy.asarray))  # noqa: B023
    return [*rows, ["sum of a 1 GiB NumPy array", f"{ours * 1e3:.0f}", "`cupy.asarray`", f"{theirs / ours:.1f}x"]]
