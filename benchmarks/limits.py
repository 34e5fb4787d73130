"""What the machine can do, measured: copy bandwidth, and the arithmetic rate of its matrix product."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import Any

import numpy as np


def best_of(run: Callable[[], Any], wait: Callable[[], Any] = lambda: None, calls: int = 7) -> float:
    seconds = []
    for _ in range(calls):
        wait()
        start = time.perf_counter()
        run()
        wait()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def measure(gpu: bool) -> dict[str, float]:
    """Bytes read and written in a second, and operations in a second for each float type."""
    xp: Any = __import__("cupy") if gpu else np
    wait = xp.cuda.runtime.deviceSynchronize if gpu else lambda: None
    source, n = xp.random.random(2**27 if gpu else 2**25), 8192 if gpu else 1536
    target, threads = source.copy(), 1 if gpu else cpu_count() or 1
    with ThreadPoolExecutor(threads) as pool:
        parts = xp.array_split(target, threads), xp.array_split(source, threads)
        copy = (lambda: xp.copyto(target, source)) if gpu else lambda: list(pool.map(np.copyto, *parts))
        rates = {"bytes": 2 * source.nbytes / best_of(copy, wait)}
    for dtype in ("float32", "float64"):
        matrix = source[: n * n].reshape(n, n).astype(dtype)
        rates[dtype] = 2 * n**3 / best_of(lambda: matrix @ matrix, wait, 4)  # noqa: B023
    return rates
