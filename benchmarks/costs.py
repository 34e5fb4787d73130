"""What a section costs besides the time of its calls: peak memory, and the time to compile."""

import os
import runpy
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import programs
from benchmarks.race import process
from benchmarks.singles import Table

_LOOP = "for i in parallel_loop(1, len(a)):"
# The `k`th line of each kind of long section.
LINES: dict[str, Callable[[int], str]] = {
    "one long loop": lambda k: (
        f"    b[i] = b[i] * 0.99 + a[i - {k % 5}] / {k + 2} if a[i] > {k} else 1" if k else _LOOP
    ),
    "many loops": lambda k: f"    {'ab'[k // 2 % 2]}[i] += {'ba'[k // 2 % 2]}[i - 1] * {k}.5" if k % 2 else _LOOP,
    "array statements": lambda k: (f"t = a * {k} + b", "a[1:] += t[:-1] / 99", "b = np.minimum(b, a) - t.mean()")[
        k % 3
    ],
    "scalar branches": lambda k: f"if a[{k % 9}] > {k}: b[{k % 7}] += a[{k % 5}]",
}


def _peak(path: Path, compiled: bool) -> int:
    module = programs.load(path, compiled)
    module.main(*module.inputs("large"))
    arguments = module.inputs("large")
    tracemalloc.start()
    module.main(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory(rounds: int) -> Table:
    """The most that one call has allocated at a time, by NumPy's count. Threads' private blocks are not in it."""
    rows = [["program", "offload MiB", "NumPy MiB"]]
    for path in programs.find("programs", "numpy", ""):
        rows.append([path.stem, *(f"{_peak(path, compiled) / 2**20:.1f}" for compiled in (True, False))])
    return rows


def long_section(kind: str, lines: int) -> str:
    body = "".join(f"    {LINES[kind](k)}\n" for k in range(lines))
    return f"import numpy as np\nfrom offload import *\n@section\ndef run(a, b):\n{body}"


def _first_call(kind: str, length: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OFFLOAD_CACHE_DIR"] = folder
        for lines in (2, length):  # the first loads the compiler
            path = Path(folder, f"lines{lines}.py")
            path.write_text(long_section(kind, lines))
            start = time.perf_counter()
            runpy.run_path(str(path))["run"](np.ones(50), np.ones(50))
        return time.perf_counter() - start


def compile_time(rounds: int) -> Table:
    rows = [["section", "50 lines, s", "500 lines, s", "growth"]]
    for kind in LINES:
        with process() as worker:
            short, long = (worker.submit(_first_call, kind, length).result() for length in (50, 500))
        rows.append([kind, f"{short:.2f}", f"{long:.1f}", f"{long / short:.0f}x"])
    return rows
