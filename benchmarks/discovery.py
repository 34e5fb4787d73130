"""`python -m benchmarks.discovery [patches] [overhead]`: how good discovery's patches are, and what tracing costs."""

import argparse
import copy
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmarks import programs
from benchmarks.peaks import PeakBytes
from benchmarks.programs import kit  # type: ignore[attr-defined]
from benchmarks.race import process
from offload.discover.discovery import DEFAULT_BUDGET
from offload.discover.runs.script import Observer, Run, Runner, Script
from offload.discover.runs.timing import Timer
from offload.discover.runs.tracing import Tracer

CORPUS = programs.TESTS / "programs" / "discover"
# The corpus at this scale runs long enough for reading its source not to count.
SCALE = 30
_DRIVER = '\n\nif __name__ == "__main__":\n    main(*inputs("small"))\n'


def stripped(source: str) -> str:
    """As plain Python, with a call on the small input."""
    source = re.sub(r"^(from offload import .*|@section)\n", "", source, flags=re.MULTILINE)
    return source.replace("parallel_loop(", "range(") + _DRIVER


def patched(path: Path, folder: Path) -> Path:
    copied = folder / path.name
    copied.write_text(stripped(path.read_text()))
    command = [sys.executable, "-m", "offload.discover", "--format", "json", "--patch", "found.diff", path.name]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    if not (folder / "found.diff").read_bytes():
        raise SystemExit(f"{path.stem} got no patch: {json.loads(done.stdout)['functions']}")
    subprocess.run(["git", "apply", "found.diff"], cwd=folder, check=True)
    return copied


def _call(module: ModuleType, pristine: Any) -> tuple[float, Any]:
    args = copy.deepcopy(pristine)
    start = time.perf_counter()
    result = module.main(*args)
    return time.perf_counter() - start, (result, args)


def _race(original: Path, found: Path, rounds: int) -> list[float]:
    """Results are held against plain Python on the small input, and against the annotated program on the large one."""
    plain, rivals = programs.load(original), [programs.load(path, compiled=True) for path in (original, found)]
    small, large = plain.inputs("small"), plain.inputs("large")
    for reference, args, tolerance in ((plain, small, plain.RTOL), (rivals[0], large, 100 * plain.RTOL)):
        if difference := kit.difference(_call(rivals[1], args)[1], _call(reference, args)[1], tolerance):
            raise SystemExit(f"{original.stem} differs once patched: {difference}")
    seconds = [math.inf] * 2
    for _ in range(rounds):
        seconds = [min(best, _call(module, large)[0]) for best, module in zip(seconds, rivals)]
    return seconds


def patches(pattern: str, rounds: int) -> Iterator[list[str]]:
    yield ["program", "loops marked", "loops in the patch", "annotated ms", "patched ms", "share of the speed"]
    for path in programs.find("programs", "loops", pattern):
        with tempfile.TemporaryDirectory() as folder, process() as worker:
            found = patched(path, Path(folder))
            marks = [str(file.read_text().count("in parallel_loop(")) for file in (path, found)]
            annotated, discovered = worker.submit(_race, path, found, rounds).result()
        share = f"{annotated / discovered:.0%}"
        yield [path.stem, *marks, f"{annotated * 1e3:.1f}", f"{discovered * 1e3:.1f}", share]


def _fastest(path: Path, scale: int, observer: Observer[object], rounds: int) -> Run[int]:
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Script(str(path), (str(scale),)), Path(folder))
        runner.silence()
        runs = [runner.run(PeakBytes(observer)) for _ in range(rounds)]
    if runs[0].ending:
        raise SystemExit(f"{path.name} {runs[0].ending}")
    return min(runs, key=lambda run: run.seconds)


def _costs(name: str, scale: int, plain: Sequence[Run[int]], traced: Sequence[Run[int]]) -> list[str]:
    before, after = (sum(run.seconds for run in runs) for runs in (plain, traced))
    peaks = (f"{max(run.result for run in runs) / 1e6:.0f}" for runs in (plain, traced))
    return [name, str(scale), f"{before:.3f}", f"{after:.2f}", f"{after / before:.1f}x", *peaks]


def overhead(pattern: str, rounds: int) -> Iterator[list[str]]:
    """Times leave out the start of Python. Memory is the peak of the whole process."""
    yield ["script", "scale", "plain s", "traced s", "traced / plain", "plain MB", "traced MB"]
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # for `PeakBytes`
    paths = [path for path in sorted(CORPUS.glob("*.py")) if any(part in path.stem for part in pattern.split(","))]
    for scale, count in ((SCALE, min(rounds, 3)), (10 * SCALE, 1)) if paths else ():
        plain, traced = [], []
        for path in paths:
            plain.append(_fastest(path, scale, Timer(), count))
            traced.append(_fastest(path, scale, Tracer(DEFAULT_BUDGET), count))
            yield _costs(path.stem, scale, plain[-1:], traced[-1:])
        yield _costs("**all**", scale, plain, traced)


def main() -> None:
    tables = {"patches": patches, "overhead": overhead}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="patches, overhead, or by default both")
    parser.add_argument("-k", default="", metavar="TEXT", help="only the programs with one of these texts, as in a,b")
    parser.add_argument("--rounds", type=int, default=7, help="the best of so many calls counts")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"there is no table {unknown.pop()}")
    for name in options.tables or tables:
        for number, row in enumerate(tables[name](options.k, options.rounds)):
            print("|", " | ".join(row), "|" + f"\n|{' --- |' * len(row)}" * (number == 0), flush=True)
        print()


if __name__ == "__main__":
    main()
