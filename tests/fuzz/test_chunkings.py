"""Random programs on Dask arrays with random chunks, against plain Python. `fuzz_kit` describes longer runs."""

import random
import runpy
from itertools import pairwise

import distributed
import numpy as np
import pytest
from cluster_kit import assert_agree, local_cluster
from cluster_programs import Chunked
from fuzz_kit import SEED, SHARDS, program_count
from random_steps import indented

from offload.dask import tuning

HEADER = "import numpy as np\nfrom offload import parallel_loop, section\n\n@section\ndef main(p, q, edges, k):\n"
CUTS = [[":", "::-1"], ["1:", ":-1"], ["1:-1", "2:", ":-2"], ["3:", "1:-2", ":-3"]]


def statement(rng):
    """`p` and `q` are grids of n rows, and `edges` is a vector of n + 1."""
    pick, (a, b) = lambda *options: rng.choice(options), rng.sample("pq", 2)
    cut, either, d = pick(*CUTS), pick(a, b), pick("1", "2", "k", "-3", "step")
    loop = pick("range", "parallel_loop")
    row = pick(f"(i + {d}) % n", "i - 1", f"min(max(i + {d}, 0), n - 1)", "i // 2", "abs(i - 2)", "n - 1 - i", "0")
    sweeps = (
        [f"{a}[{pick(*cut)}] = ({either}[{pick(*cut)}] * 3 + {b}[{pick(*cut)}]) % 101"],
        [f"{a} = ({a} + np.roll({b}, {d}, {pick(0, 0, 1)})) % 101"],
        [f"for i in {loop}(n):", f" {a}[i] = ({b}[{row}] + {b}[i, 0] + edges[i + 1]) % 101"],
        [f"for i in {loop}(1, n - 1):", " for w in range(-1, 2):", f"  {a}[i, w] += {b}[(i + w * k) % n, 1] % 7"],
        [f"edges[1:-1] = ({a}[1:, 0] - {a}[:-1, 1] + edges[{pick('2:', ':-2')}]) % 101"],
    )
    others = (
        [f"{a}[{pick(0, -1, 'k')}] = {either}[{pick(1, -2, 'step')}]"],
        [f"edges[{pick(0, -1)}] += edges[2] + step"],
        [f"{a}, {b} = {b}, {a}"],
        [f"{a} = {b}.copy()"],
        [f"total += ({a} - {b}).{pick('sum', 'max', 'argmin')}()"],
        [f"{a} -= {b}.{pick('sum', 'min', 'argmax')}(axis=0) % 5"],
        [f"for i in {loop}(n):", f" counts[{a}[{row}, 2] % 4] += 1", f" {b}[i, 1] += i"],
        [f"for i in range({pick('1, n', 'n - 1, 0, -1', '1, n, 2')}):", f" {a}[i - 1] = ({a}[i] + {a}[i - 1]) % 101"],
        ["for i in range(n):", f" total += {a}[i, 0]", " if total % 7 == 0: break", " edges[i] += 1"],
        [f"{a}[{either}[:, 0] % 3 == 0] += 1", f"total += {b}[{a}[:, 1] > 50].sum(axis=0)[2]"],
        [f"if {a}[2, 2] % 5 == 0: {pick('break', 'continue')}"],
    )
    return pick(*sweeps, *sweeps, *others)


def source(rng):
    body = [line for _ in range(rng.choice([1, 2, 3, 4])) for line in statement(rng)]
    lines = ["n, total, counts = len(p), np.int64(0), np.zeros(4, np.int64)", "for step in range(k + 3):"]
    return HEADER + "\n".join(indented([*lines, *indented(body), "return p, q[1:], total, counts"])) + "\n"


def random_chunks(rng):
    def chunks(n, _):
        bounds = [0, *sorted(rng.choices(range(n + 1), k=rng.randint(1, 4))), n]
        return tuple(stop - start for start, stop in pairwise(bounds))

    return chunks


@pytest.mark.parametrize("shard", range(SHARDS))
def test_random_chunkings(shard, tmp_path, monkeypatch):
    with local_cluster(processes=False) as cluster, distributed.Client(cluster) as client:
        for number in range(program_count("cpu", {"cpu": 3})):
            rng, path = random.Random(f"{SEED} {shard} {number}"), tmp_path / f"program_{number}.py"
            path.write_text(text := source(rng))
            main, numbers = runpy.run_path(str(path))["main"], np.random.default_rng(number)
            for n, repeated in ((rng.randint(12, 20), 0), (rng.randint(30, 50), 1)):
                monkeypatch.setattr(tuning, "CHEAP", repeated << 30)
                arrays = (Chunked(numbers.integers(0, 99, shape)) for shape in ((n, 5), (n, 5), n + 1))
                try:
                    assert_agree(client, main, (*arrays, rng.randint(0, 3)), chunks=random_chunks(rng))
                except Exception as error:
                    error.add_note(f"program {number}, with {n} rows:\n{text}")
                    raise
