"""Every sample program at three sizes and on several numbers of cores, to find where offload loses time."""

import ast
import copy
import math
import os
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import programs
from benchmarks.race import PAUSE, process

SIZES, CORES = ("small", "medium", "large"), (1, 2, 4, 16)
FOLDERS = "programs", "workloads", "kernels", "cliffs"
SLACK = 1.1  # how much slower more cores may be
ENOUGH = 0.02  # seconds of calls for one time
Crew = dict[int, ProcessPoolExecutor]  # a process for each number of cores

_ready: dict[str, Any] = {}


def _between(small: Any, large: Any) -> Any:
    """The geometric mean of two sizes or shapes. Between powers of two it is one too, as an FFT needs."""
    if isinstance(small, tuple):
        return tuple(map(_between, small, large))
    if not isinstance(small, int):
        return large
    mean = math.sqrt(small * large)
    return 2 ** round(math.log2(mean)) if small.bit_count() == large.bit_count() == 1 else round(mean)


def inputs(path: Path) -> dict[str, tuple[Any, ...]]:
    """Programs list a small and a large size in a dictionary, to which this adds a medium one if it is missing."""
    tree = ast.parse(path.read_text())
    tree.body = [node for node in tree.body if getattr(node, "name", "") == "inputs"]
    for table in [node for node in ast.walk(tree) if isinstance(node, ast.Dict)]:
        sizes = {getattr(key, "value", None): value for key, value in zip(table.keys, table.values)}
        if {"small", "large"} <= sizes.keys() and "medium" not in sizes:
            table.keys.append(ast.Constant("medium"))
            table.values.append(ast.Call(ast.Name("_between", ast.Load()), [sizes["small"], sizes["large"]], []))
    names = {**vars(programs.load(path)), "_between": _between}
    exec(compile(ast.fix_missing_locations(tree), path, "exec"), names)
    return {size: names["inputs"](size) for size in SIZES}


def _compile(path: Path) -> Any:
    warnings.simplefilter("ignore")
    function = programs.load(path, compiled=True).main.on("cpu")
    function(*programs.load(path).inputs("small"))
    return function


def _prepare(path: Path) -> None:
    _ready.update(inputs(path), offload=_compile(path), NumPy=programs.load(path).main)
    for size in SIZES:
        _ready["offload"](*copy.deepcopy(_ready[size]))


def _fill_cache(path: Path) -> None:
    _compile(path)


def _time(name: str, size: str) -> float:
    seconds, stop = [], time.perf_counter() + ENOUGH
    while not seconds or time.perf_counter() < stop:
        args = [np.copy(a) if isinstance(a, np.ndarray) else copy.deepcopy(a) for a in _ready[size]]
        start = time.perf_counter()
        _ready[name](*args)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def _findings(crew: Crew, size: str, against_numpy: bool, rounds: int) -> tuple[dict[int, float], list[str]]:
    """A loss is timed again `rounds` times before it is believed."""
    best: dict[tuple[str, int], float] = {}

    def measure(name: str, cores: int) -> None:
        best[name, cores] = min(best.get((name, cores), math.inf), crew[cores].submit(_time, name, size).result())
        time.sleep(PAUSE / 2 if name == "NumPy" and cores > 1 else 0)

    def loses(slow: tuple[str, int], fast: tuple[str, int], slack: float) -> float:
        for _ in range(rounds):
            if best[slow] > slack * best[fast]:
                measure(*slow)
        return best[slow] / best[fast] if best[slow] > slack * best[fast] else 0

    for cores in crew:
        measure("offload", cores)
    found = []
    for cores in crew if against_numpy else ():
        # More cores speed NumPy up by their number at most, and seldom is offload that close.
        if cores == 1 or best["NumPy", 1] / cores < best["offload", cores]:
            measure("NumPy", cores)
            if ratio := loses(("offload", cores), ("NumPy", cores), 1):
                found.append(f"{ratio:.2f}x NumPy's time on {cores}")
    for fewer, more in combinations(crew, 2):
        if ratio := loses(("offload", more), ("offload", fewer), SLACK):
            found.append(f"{ratio:.2f}x slower on {more} than on {fewer}")
    return {cores: best["offload", cores] for cores in crew}, found


def _crew(counts: list[int], stack: ExitStack) -> Crew:
    crew = {cores: stack.enter_context(process()) for cores in counts}
    for cores, worker in crew.items():
        with mock.patch.dict(os.environ, OFFLOAD_NUM_THREADS=str(cores), OPENBLAS_NUM_THREADS=str(cores)):
            worker.submit(int)  # starts the process
    return crew


def sizes(rounds: int, pattern: str) -> Iterator[list[str]]:
    """Crews compile side by side, and then take turns to be timed. Plain Python races the NumPy programs only."""
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    counts = [cores for cores in CORES if cores <= available]
    paths = [path for folder in FOLDERS for path in programs.find(folder, None, pattern)]
    yield ["program", "size", *(f"ms on {cores}" for cores in counts), "losses"]
    losses = 0
    with ExitStack() as stack:
        crews = [_crew(counts, stack) for _ in range(available // len(counts))]
        workers = [worker for crew in crews for worker in crew.values()]
        for job in [workers[k % len(workers)].submit(_fill_cache, path) for k, path in enumerate(paths)]:
            job.result()
        for first in range(0, len(paths), len(crews)):
            turn = list(zip(paths[first:], crews))
            for job in [worker.submit(_prepare, path) for path, crew in turn for worker in crew.values()]:
                job.result()
            for path, crew in turn:
                for size in SIZES:
                    seconds, found = _findings(crew, size, programs.load(path).STYLE == "numpy", rounds)
                    losses += bool(found)
                    name = f"{path.parent.name}/{path.stem}"
                    yield [name, size, *(f"{s * 1e3:.4g}" for s in seconds.values()), "; ".join(found)]
    yield ["**rows with a loss**", "", *[""] * len(counts), f"**{losses} of {len(SIZES) * len(paths)}**"]
