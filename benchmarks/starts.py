"""The time to a first result in a new process, beyond `import numpy`, with an empty cache and with a warm one."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import offload
from benchmarks import programs
from benchmarks.costs import LINES, long_section
from benchmarks.singles import Table

_TIMER = """
import time
import numpy, numpy.random
start = time.perf_counter()
import program
imported = time.perf_counter()
arguments = program.inputs("small")
called = time.perf_counter()
program.main(*arguments)
print(imported - start + time.perf_counter() - called)
"""


def _for_numba(text: str) -> str:
    text = re.sub(r"from offload import .*", "from numba import njit, prange as parallel_loop", text)
    text = re.sub(r"(?m)^@(section|task).*\n", "", text)
    return re.sub(r"(?m)^def (?!inputs)(\w+)", lambda m: f"@njit(cache=True, parallel={m[1] == 'main'})\n{m[0]}", text)


def cold_and_warm(text: str, rounds: int) -> tuple[float, float]:
    # As pip has done for numba, and would do for offload outside a checkout.
    compileall.compile_dir(Path(offload.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.py").write_text(text)
        compileall.compile_dir(folder, quiet=1)
        variables = {**os.environ, "OFFLOAD_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder}
        command = [sys.executable, "-c", _TIMER]
        cold, *warm = (float(subprocess.check_output(command, cwd=folder, env=variables)) for _ in range(rounds + 1))
    return cold, min(warm)


def first_results(rounds: int) -> Table:
    rows, ratios = [["program", "cold ms", "numba", "ratio", "warm ms", "numba", "ratio"]], []
    # Not kmeans_assign, which numba 0.68 cannot compile on Python 3.12.
    for path in (path for path in programs.find("programs", "loops", "") if path.stem != "kmeans_assign"):
        text = path.read_text()
        pairs = list(zip(cold_and_warm(text, rounds), cold_and_warm(_for_numba(text), rounds)))
        rows.append([path.stem, *(c for a, b in pairs for c in (f"{a * 1e3:.0f}", f"{b * 1e3:.0f}", f"{a / b:.2f}"))])
        ratios.append([a / b for a, b in pairs])
    return [
        *rows,
        ["geometric mean", *(c for column in zip(*ratios) for c in ("", "", f"{geometric_mean(column):.2f}"))],
    ]


def warm_by_length(rounds: int) -> Table:
    rows = [["section", "6 lines, warm ms", "500 lines, warm ms", "growth"]]
    ending = "main, inputs = run, lambda size: (np.ones(50), np.ones(50))\n"
    for kind in LINES:
        short, long = (cold_and_warm(long_section(kind, lines) + ending, rounds)[1] for lines in (6, 500))
        rows.append([kind, f"{short * 1e3:.0f}", f"{long * 1e3:.0f}", f"{long / short:.2f}x"])
    return rows
