"""Random programs on arrays large enough for threads, lanes and blocks of time steps, against plain Python.

Some raise at a random step, after which memory must be Python's. Others reduce values near the limits of their type.
`fuzz_kit` describes longer runs.
"""

import random
import runpy
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest
from cpu_kit import threads
from fuzz_kit import LONG, SEED, SHARDS, program_count
from kit import outcome
from random_steps import indented

from offload.explain.compilation import compile_call
from offload.targets.cpu import tuning

QUICK = {"cpu": 6, "opencl": 2, "cuda": 3}
ERRORS = AssertionError, ValueError
THREADS = 2
# One grid alone has rows long enough for blocks of time steps, and more of them than the threads' caches hold.
ROW_BYTES = 4 << 10
COLUMNS = ROW_BYTES // 8 + 5
ROWS = THREADS * tuning.WAVE_BYTES // ROW_BYTES + 11
# Enough terms for two threads, however cheap each is.
TERMS = 10 * tuning.SEAT_WORK
SCHEDULES = ("runs in SIMD lanes", "is shared among threads", "runs several steps on each row")
HEADER = "import numpy as np\nfrom offload import parallel_loop, section\n\n@section\n"
CUTS = ["1:-1", "2:", ":-2"]


def sweep(rng):
    """Statements that a block of time steps can hold."""
    pick, (target, source) = rng.choice, rng.sample("pq", 2)
    shifted = [f"{source}[{cut}, {pick(CUTS)}]" for cut in rng.sample(CUTS, 2)]
    row = f"({source}[i - 1] * 3 + {source}[i + {pick('01')}] + step) % 1009"
    return pick(
        [
            [f"{target}[1:-1, 1:-1] = ({shifted[0]} * 3 + {shifted[1]}) % 1009"],
            [f"for i in {pick(['range', 'parallel_loop'])}(1, len(p) - 1):", f" {target}[i] = {row}"],
        ]
    )


def stencil(rng):
    edges = [[], ["p[0] = p[1]"], ["q[-1] += step"], ["q[:, 0] = step"], ["assert stop != 2"]]
    return [*sweep(rng), *rng.choice(edges), *sweep(rng)]


def solver(rng):
    pick = rng.choice

    def stopping():
        grid = pick("pq")
        return pick(
            [
                ["if step == stop:", " raise ValueError(step)"],
                [f"assert step < stop or {grid}[3, 4] % 2, step"],
                [f"assert ({grid}.sum() + stop) % 5, {grid}[1, 1]"],
                ["for i in range(len(p)):", " assert marks[i] != step + stop, i", f" {grid}[i] += i"],
                ["for i in range(len(p)):", f" {grid}[0, 0] += marks[i]", " assert i < 200 * (stop - step), i"],
                [
                    "for i in range(1, len(p)):",
                    f" {grid}[i] = ({grid}[i - 1] + {grid}[i]) % 1009",
                    " if step + i == 150 * stop:",
                    "  raise ValueError(i)",
                ],
            ]
        )

    def working():
        grid = pick("pq")
        in_place = f"{grid}[1:-1, 1:-1] = ({grid}[2:, {pick(CUTS)}] + {grid}[:-2, {pick(CUTS)}] * 5) % 1009"
        others = [[f"{grid} += step"], ["p, q = q, p"], [f"if {grid}[2, 2] % 7 == 0: {pick(['break', 'continue'])}"]]
        return pick([[in_place], [in_place], sweep(rng), pick(others)])

    parts = [working() for _ in range(pick([1, 2, 3]))] + [stopping() for _ in range(pick([1, 1, 2]))]
    rng.shuffle(parts)
    return [line for part in parts for line in part]


def steps(body, rng):
    """The source, and functions that make the arguments of each call."""
    lines = ["def main(p, q, marks, stop):", " for step in range(len(marks) % 4 + 3):", *indented(indented(body(rng)))]

    def arguments(stop, seed):
        numbers = np.random.default_rng(seed)
        return *numbers.integers(0, 1009, (2, ROWS, COLUMNS)), numbers.integers(2, 400, ROWS), stop

    seed = rng.getrandbits(32)
    return lines, [lambda stop=stop: arguments(stop, seed) for stop in (rng.choice([0, 1]), 2, 3, 1000)]


def reduction(rng):
    pick, op = rng.choice, rng.choice("+-*")
    whole = {"+": "x.cumsum()[-9:]", "-": "np.bincount(keys, -x)", "*": "x.prod()"}[op]
    place = pick(["s", "s", "out[0]", "out[keys[i]]"])
    update = pick([[f"{place} {op}= x[i]"], ["if keys[i] != 1:", f" {place} {op}= x[i]"]])
    loop = pick(
        [
            ["for i in parallel_loop(len(x)):", *indented(update)],
            ["for i in parallel_loop(len(x), trusted=True):", " y[i] = x[i]", *indented(update)],
            ["for a, b in parallel_loop((len(x) // 100, 100)):", " i = 100 * a + b", *indented(update)],
            [
                "for a in parallel_loop(len(x) // 10):",
                " for i in range(10 * a, 10 * a + 10):",
                *indented(indented(update)),
            ],
        ]
    )
    lines = ["def main(x, y, keys, out):", " s = out[1]", *indented(loop), f" return s, {whole}"]
    dtype = pick([np.float32, np.float64])

    def arguments(seed, count):
        """Ordinary values are small whole numbers, so that no order rounds them."""
        numbers, top = np.random.default_rng(seed), np.finfo(dtype).maxexp
        x = numbers.choice([1, -1] if op == "*" else [-1, 0, 1], TERMS).astype(dtype)
        extremes = (
            [2.0 ** (top * 3 // 5), 2.0 ** -(top * 3 // 5)] if op == "*" else [2.0 ** (top - 1), -(2.0 ** (top - 1))]
        )
        odd = numbers.choice([0, np.inf, np.nan, 1, 1, 1, 1, 1])
        # Neighbours fall into different lanes, and distant places to different threads.
        places = numbers.integers(0, numbers.choice([16, TERMS]), count)
        x[places] = numbers.choice(extremes, count)
        x[numbers.integers(TERMS)] = odd
        return x, np.zeros_like(x), numbers.integers(0, 3, TERMS), np.ones(3, dtype)

    seeds = [rng.getrandbits(32) for _ in range(4)]
    return lines, [lambda case=case: arguments(*case) for case in zip(seeds, (0, 4, 6, 12))]


KINDS = [lambda rng: steps(solver, rng), reduction, lambda rng: steps(stencil, rng)]


def values(ended):
    """Memory counts after an error too."""
    return *(ended.error.args if ended.error else ended.result or ()), *ended.arguments


def assert_close(got, want):
    """Beside a term near the largest float, the ordinary ones are lost to rounding, in whichever order."""
    assert type(got.error) is type(want.error)
    x = want.arguments[0]
    is_rounded = x.dtype.kind == "f" and (abs(x[np.isfinite(x)]) > np.finfo(x.dtype).max / 4).any()
    for ours, theirs in zip(values(got), values(want), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=TERMS * is_rounded)


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("target", QUICK)
def test_random_schedules(target, shard, tmp_path):
    reached = Counter()
    for number in range(count := program_count(target, QUICK)):
        lines, calls = KINDS[number % len(KINDS)](random.Random(f"{SEED} {shard} {number}"))
        path = tmp_path / f"program_{number}.py"
        path.write_text(source := HEADER + "\n".join(lines) + "\n")
        main = runpy.run_path(str(path))["main"]
        try:
            for make in calls:
                with threads(THREADS) if target == "cpu" else nullcontext():
                    got = outcome(main.on(target), make(), ERRORS, quiet=True)
                assert_close(got, outcome(main.on("python"), make(), ERRORS, quiet=True))
                reached[type(got.error)] += 1
        except Exception as error:
            error.add_note(f"program {number}, call {calls.index(make)}:\n{source}")
            raise
        if target == "cpu" and not all(reached[text] for text in SCHEDULES):
            remarks = compile_call(main, make(), {}, target).remarks
            reached.update(text for text in SCHEDULES for remark in remarks if text in remark.text)
    if target == "cpu" and (count >= 30 or not (LONG or SEED or shard)):
        assert all(reached[text] for text in SCHEDULES) and reached[AssertionError] + reached[ValueError], reached
