"""Time offload beside its peers, with results checked, and print Markdown tables."""

import argparse
import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import offload
from benchmarks import programs, race, sizes
from benchmarks.race import Suite

SUITES = {
    "cpu-loops": Suite("programs", "loops", "large", ("offload", "numba", "numba fastmath")),
    "cpu-workloads": Suite("workloads", "loops", "large", ("offload", "numba", "numba fastmath")),
    "cpu-numpy": Suite("programs", "numpy", "large", ("offload", "NumPy", "DaCe", "JAX"), ("DaCe", "JAX")),
    "cpu-kernels": Suite("kernels", "numpy", "large", ("offload", "NumPy")),
    "cpu-cliffs-loops": Suite("cliffs", "loops", "large", ("offload", "numba")),
    "cpu-cliffs-numpy": Suite("cliffs", "numpy", "large", ("offload", "NumPy")),
    "gpu-loops": Suite("programs", "loops", "gpu", ("offload cuda", "numba.cuda")),
    "gpu-numpy": Suite(
        "programs", "numpy", "gpu", ("offload cuda", "CuPy", "JAX cuda", "torch.compile"), ("JAX cuda", "torch.compile")
    ),
    "gpu-cliffs": Suite("cliffs", None, "large", ("offload cuda", "offload", "JAX cuda")),
}
# CuPy launches a kernel for each small statement, so on some of these it would take minutes.
for name, folder in {"kernels": "kernels", "workloads": "workloads", "first-sight": "batch2"}.items():
    SUITES[f"gpu-{name}"] = Suite(folder, None, "large", ("offload cuda", "offload", "CuPy", "JAX cuda"), patience=5)
RIVALS = "NumPy", "numba", "JAX", "Pythran"
for batch in (name for name in programs.FOLDERS if name.startswith("batch")):
    SUITES[f"first-sight-{batch}-loops"] = Suite(batch, "loops", "large", ("offload", "numba"))
    SUITES[f"first-sight-{batch}-numpy"] = Suite(batch, "numpy", "large", ("offload", *RIVALS), RIVALS)
# By name, so that a table needs only its own peers to be installed.
SINGLES = {
    "cpu-latency": "singles:latency",
    "cpu-first-result": "starts:first_results",
    "cpu-warm-length": "starts:warm_by_length",
    "cpu-scaling": "singles:scaling",
    "cpu-memory": "costs:memory",
    "cpu-compile": "costs:compile_time",
    "cpu-library": "library:in_loops",
    "cpu-callbacks": "callbacks:crossings",
    "cpu-sparse": "packages:sparse",
    "cpu-bars": "packages:bars",
    "gpu-streaming": "singles:streaming",
}


def show(lines: Iterable[list[str]]) -> None:
    for k, line in enumerate(lines):
        print(f"| {' | '.join(line)} |" + ("" if k else f"\n{'| --- ' * len(line)}|"), flush=True)


def main() -> None:
    names = [*SUITES, *SINGLES, "cpu-sizes"]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "tables",
        nargs="*",
        metavar="TABLE",
        help=f"{', '.join(names)}, or a group such as first-sight; default: all that run here",
    )
    parser.add_argument("-k", default="", metavar="TEXT,...", help="only programs whose names hold one of these")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--baseline-only", action="store_true", help="race each table's first peer alone")
    parser.add_argument("--record", type=Path, help="a JSON file that gathers the speed-ups over each baseline")
    parser.add_argument("--chart", type=Path, help="draw the record's speed-ups into this picture")
    options = parser.parse_args()
    groups = {given: [name for name in names if f"{name}-".startswith(f"{given}-")] for given in options.tables}
    if unknown := [given for given, group in groups.items() if not group]:
        parser.error(f"no table {unknown[0]!r}")
    # A forced OpenBLAS kernel would slow the peers.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    record = json.loads(options.record.read_text()) if options.record and options.record.exists() else {}
    here = [name for name in names if name.startswith("cpu") or "cuda" in offload.available_targets()]
    for name in [name for group in groups.values() for name in group] or ([] if options.chart else here):
        print(f"\n## {name}\n", flush=True)
        if name == "cpu-sizes":
            show(sizes.sizes(options.rounds, options.k))
        elif name in SUITES:
            suite = replace(SUITES[name], peers=SUITES[name].peers[: 2 if options.baseline_only else None])
            rows = race.race(suite, options.k, options.rounds)
            baseline = suite.peers[1]
            record[f"{name}: against {baseline}"] = {r["program"]: race.speedups(suite, r)[baseline] for r in rows}
            show(race.table(suite, rows))
        else:
            show(resolve_name(f"benchmarks.{SINGLES[name]}")(options.rounds))
    if options.record:
        options.record.write_text(json.dumps(record, indent=1))
    if options.chart:
        from benchmarks.chart import draw

        draw(record, options.chart)


if __name__ == "__main__":
    main()
