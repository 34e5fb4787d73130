"""Random code for a warp or a block: shared loops under branches, loops, exits and checks, against plain Python."""

import os
import random

import kit
import numpy as np
import pytest
from gpu_kit import on_devices

from offload import section
from offload.targets.gpu import tuning

PROGRAMS = int(os.environ.get("OFFLOAD_FUZZ_TEAMS", 2))


class Generator:
    """Statements on a row of `a`, a row of `b`, an array `own` and a scalar `s`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rows = ["a[i]", "b[i]", "own"][: self.random.choice([2, 3])]

    def body(self, depth, in_loop):
        return [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        pick, number = self.random.choice, self.random.randint(2, 9)
        x, y = self.random.sample(self.rows, 2)
        loop = f"for j in parallel_loop({pick(['m', 'm', 'm', 'm', 'm - 1', 's % m', 'i % 3', 'm // 2'])}):"
        steps = f"for q in range({pick(['m', '2, m', 's % m'])}):"
        test = pick([f"s % 3 == {number % 3}", f"{x}[1] % 2 == 0", "i % 2 == 0", "m > 40"])
        simple = [
            [loop, f"    {x}[j] = ({x}[j] * {number} + {y}[m - 1 - j] + s) % 1009"],
            [loop, f"    s += {x}[j]", "s %= 1013"],
            [loop, f"    if {x}[j] % 3:", f"        s = max(s, {y}[j])"],
            [loop, f"    s ^= {x}[{y}[j] % reach]"],
            [loop, f"    {x}[j] = ({x}[j] + {y}[j] + s) % 1009"],
            [loop, f"    {x}[j] = {y}[j] ^ j"],
            [steps, f"    s = (s * 3 + {x}[{y}[q] % reach] * {number}) % 1013"],
            [steps, f"    if {y}[q] % 3:", f"        s = (s * 5 + {x}[q - 1]) % 1013", f"    {pick([x, y])}[q] = s"],
            [f"{x}[s % m] = {y}[0] + {number}"],
            [f"s = (s + {x}[{y}[2] % reach]) % 1013"],
            ["for q in range(1, s % 9):", f"    s = (s * 3 + {x}[q - 1]) % 1013", f"    {x}[q] = s"],
        ]
        if depth == 0 or self.random.random() < 0.5:
            return pick(simple + [[f"if {test}:", f"    {pick(['break', 'continue'])}"]] * 2 * in_loop)
        if self.random.random() < 0.5:
            return [f"for k{depth} in range({pick(['s % 3', 'm % 4'])}):", *indented(self.body(depth - 1, True))]
        orelse = ["else:", *indented(self.body(depth - 1, in_loop))] * self.random.randint(0, 1)
        return [f"if {test}:", *indented(self.body(depth - 1, in_loop)), *orelse]

    def source(self):
        own = ["own = np.empty(m, np.int64)", "for j in parallel_loop(m):", "    own[j] = j"]
        rows = self.random.choice(["parallel_loop", "parallel_loop", "range"])
        start = "s = np.int64(i)" if rows == "parallel_loop" else "s = out[i - 1]"
        row = [start, *own, *self.body(2, False), *self.body(2, False), "out[i] = s"]
        lines = ["n, m = a.shape", f"for i in {rows}(n):", *indented(row)]
        heading = ["import numpy as np", "from offload import parallel_loop", "def main(out, a, b, reach):"]
        return "\n".join([*heading, *indented(lines), ""])


def indented(lines):
    return [f"    {line}" for line in lines]


@on_devices
@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_random_team_code(target, seed, tmp_path, monkeypatch):
    if seed % 3 == 1:
        monkeypatch.setattr(tuning, "WORTH_STAGES", 1)
        monkeypatch.setattr(tuning, "LONG_ROW", 1)
    path = tmp_path / "team.py"
    path.write_text(Generator(seed).source())
    print(path.read_text())
    main, rng = kit.load(path).main, np.random.default_rng(seed)
    compiled = section(main).on(target)
    for width in (71, 601) if seed % 2 else (71,):
        arrays = np.zeros(7, np.int64), rng.integers(0, 1000, (7, width)), rng.integers(0, 1000, (7, width))
        for reach in (width, width + 1):
            kit.assert_agree(compiled, main, (*arrays, reach), errors=IndexError)
