"""One table: each program on each peer, with results checked and the peers taking turns."""

import math
import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import limits, peers, programs

# Peers may fuse and reorder arithmetic, which moves a few escape counts and labels too.
PEER_TOLERANCE, PEER_OUTLIERS = 2e-3, 0.01
Row = dict[str, Any]
PAUSE = 0.25  # seconds: long enough for the last peer's threads to stop spinning


@dataclass(frozen=True)
class Suite:
    """The first of `peers` is offload, and the second the baseline whose results the others must match.

    With `patience`, all programs are compiled side by side at first, and the others get so many seconds for one.
    """

    folder: str
    style: str | None
    size: str
    peers: tuple[str, ...]
    best_of: tuple[str, ...] = ()
    patience: int = 0


def process(count: int | None = 1) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def _agrees(got: list[Any], want: list[Any], tolerance: float, outliers: float) -> bool:
    def close(a: Any, b: Any) -> bool:
        scale = np.abs(b[np.isfinite(b)] * 1.0).max(initial=0)
        return bool(np.sum(~np.isclose(a, b, 0, tolerance * scale, equal_nan=True)) <= outliers * a.size)

    return len(got) == len(want) and all(a.shape == b.shape and close(a, b) for a, b in zip(got, want))


def _floor(path: Path, args: tuple[Any, ...], result_bytes: int, rates: dict[str, float]) -> tuple[float, str]:
    once = result_bytes + sum(getattr(a, "nbytes", 0) for a in args)
    moving = programs.SWEEPS.get(path.stem, lambda *args: once)(*args) / rates["bytes"]
    operations, dtype = programs.OPERATIONS.get(path.stem, lambda *args: (0, "float64"))(*args)
    return max((moving, "copy"), (operations / rates[dtype], "arithmetic"))


def _row(path: Path, suite: Suite, workers: dict[str, ProcessPoolExecutor], rates: Any, rounds: int) -> Row | None:
    module = programs.load(path)
    args = module.inputs(suite.size)
    with tempfile.TemporaryDirectory() as folder:
        saved = [Path(folder, f"{k}.npy") if isinstance(a, np.ndarray) else a for k, a in enumerate(args)]
        for place, array in zip(saved, args):
            if isinstance(place, Path):
                np.save(place, array)
        started = {
            name: worker.submit(peers.prepare, name, path, tuple(saved), suite.patience * (name in suite.peers[2:]))
            for name, worker in workers.items()
        }
        for name, future in started.items():
            if future.exception():
                print(f"{path.stem}: {name} failed: {future.exception()!r:.300}", file=sys.stderr)
    outputs = {name: f.result() for name, f in started.items() if not f.exception() and f.result()}
    ours, baseline = suite.peers[:2]
    if baseline not in outputs:
        return None
    seconds = {}
    for name, (results, arguments, _) in outputs.items():
        exact = name == ours and suite.size != "gpu"
        margins = (100 * module.RTOL, 0.0) if exact else (PEER_TOLERANCE, PEER_OUTLIERS)
        want, written = outputs[baseline][:2]
        if name.startswith("JAX"):
            # JAX cannot write into its arguments. A port may give their new values after its results.
            results, arguments = results[: len(want)], results[len(want) :]
            written = written[: len(arguments)]
        if _agrees(arguments, written, *margins) and _agrees(results, want, *margins):
            seconds[name] = math.inf
        else:
            print(f"{path.stem}: {name} gave another result", file=sys.stderr)
    for _ in range(rounds):
        for name in seconds:
            time.sleep(PAUSE)
            seconds[name] = min(seconds[name], workers[name].submit(peers.best_time, 3).result())
    floor, limit = _floor(path, args, outputs[baseline][2], rates)
    return {"program": path.stem, "seconds": seconds, "floor": floor, "limit": limit}


def race(suite: Suite, pattern: str, rounds: int) -> list[Row]:
    """A program that the baseline cannot run has no row."""
    with process() as worker:
        rates = worker.submit(limits.measure, suite.size == "gpu").result()
    print(f"copy {rates['bytes'] / 1e9:.0f} GB/s, matrix product {rates['float32'] / 1e9:.0f} GFLOP/s in float32\n")
    paths = programs.find(suite.folder, suite.style, pattern)
    if suite.patience:
        with process(None) as pool:
            for path in paths:
                pool.submit(peers.fill_caches, suite.peers[:2], path, suite.size)
    with ExitStack() as stack:
        workers = {name: stack.enter_context(process()) for name in suite.peers}
        rows = (_row(path, suite, workers, rates, rounds) for path in paths)
        return [row for row in rows if row]


def speedups(suite: Suite, row: Row) -> dict[str, float]:
    """How many times faster offload is than each peer that has a result; 0 if offload has none."""
    seconds = row["seconds"]
    theirs = {name: seconds[name] for name in suite.peers[1:] if name in seconds}
    if rivals := [theirs[name] for name in suite.best_of if name in theirs]:
        theirs[f"better of {' and '.join(suite.best_of)}" if len(suite.best_of) == 2 else "the best"] = min(rivals)
    return {name: value / seconds.get(suite.peers[0], math.inf) for name, value in theirs.items()}


def table(suite: Suite, rows: list[Row]) -> list[list[str]]:
    ratios = [speedups(suite, row) for row in rows]
    columns = list(dict.fromkeys(name for found in ratios for name in found))
    lines = [["program", "offload ms", *(f"vs {name}" for name in columns), "share of limit"]]
    for row, found in zip(rows, ratios):
        ours = row["seconds"].get(suite.peers[0], math.inf)
        cells = [f"{found[name]:.2f}x" if name in found else "" for name in columns]
        lines.append([row["program"], f"{ours * 1e3:.2f}", *cells, f"{row['floor'] / ours:.0%} of {row['limit']}"])
    by_peer = [[found[name] for found in ratios if name in found] for name in columns]
    means = [f"**{statistics.geometric_mean(r) if min(r) else 0:.2f}x**" for r in by_peer]
    lines.append(["**geometric mean**", "", *means, ""])
    # Only for these is the least work written down.
    return lines if suite.folder == "programs" else [line[:-1] for line in lines]
