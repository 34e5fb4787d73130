"""Random loops of steps that update grids in place, or that fill a work array, for the passes that move such arrays.

They work on integers. `python tests/support/random_steps.py FIRST LAST [TARGET]` tries a range of seeds.
"""

import random

from snippets import try_seeds

PRELUDE = [
    "p = (a * 9).astype(np.int64)",
    "q = (b * 9).astype(np.int64)",
    "k = counts[0] % 2 + 2",
    "total = np.int64(0)",
]
CUTS = [[":", "::-1"], ["1:", ":-1"], ["1:-1", "2:", ":-2"]]


def indented(lines):
    return [f" {line}" for line in lines]


def stencil_steps(rng):
    pick, grids = lambda *options: rng.choice(options), ["p", "q"]
    before = pick([], [], [], ["view = p[::-1]"], ["view = p if k > 2 else q"])

    def view(lost, names):
        return f"{pick(*names)}[{pick(*CUTS[lost[0]])}, {pick(*CUTS[lost[1]])}]"

    def statement():
        lost, grid = (pick(0, 1, 2, 2), pick(0, 1, 2, 2)), pick("p", "q")
        names = [grid, grid, *grids, *["view"] * len(before)]
        value = f"({view(lost, names)} * 3 + {view(lost, names)} - {view(lost, names)}) % 101"
        update = f"{view(lost, [grid])} {pick('=', '+=')} {value}"
        others = (
            [f"old = {grid}.copy()"],
            [f"{grid}[0] = {pick(*names)}[1]"],
            [f"{grid}[:, -1] += k"],
            [f"total += ({grid} - {pick(*names)}).sum()"],
            [f"if {grid}[2, 2] % 5 == 0: {pick('break', 'continue')}"],
            [f"if {grid}[1, 3] % 2:", f" {update}"],
            ["for _ in range(k):", f" {update}"],
            ["for i in parallel_loop(6):", f" {grid}[i, i] += 1"],
            ["p, q = q, p"],
        )
        lines = pick([update], [update], pick(*others))
        grids.extend(["old"] * 2 * lines[0].startswith("old"))
        return lines

    body = [line for _ in range(pick(1, 2, 3, 5)) for line in statement()]
    heading = pick(["for step in range(k):"], ["step = 0", "while step <= k:", " step += 1"])
    return [*before, *heading, *indented(body)]


def work_arrays(rng):
    pick = lambda *options: rng.choice(options)  # noqa: E731
    size = pick("3", "k + 1", "len(x)")

    def statement():
        return pick(
            ["t[:] = p[i, j]"],
            [f"for m in range({pick(size, size, '2', f'1, {size}')}):", f" t[m] = {pick('m', 't[m - 1]')} + p[i, j]"],
            ["t[0], t[1], t[2] = j, i, q[i, j]"],
            ["t[j % 3] += 1"],
            ["q[i, j] += t[p[i, j] % 3]"],
            ["q[i, j] += t.sum()"],
            [f"if p[i, j] % 3 == 0 and q[i, j] > t[0]: {pick('continue', 'q[i, j] = 1', 't[:] = j')}"],
        )

    body = [line for _ in range(pick(2, 3, 4)) for line in statement()]
    row = [
        f"t = np.zeros({size}, np.int64)",
        "for j in range(7):",
        *indented(body),
        *pick([], [], ["p[i, 0] = t[j % 3]"]),
    ]
    return [f"for i in {pick('range', 'parallel_loop')}(6):", *indented(row)]


def program(seed):
    return "\n".join([*PRELUDE, *(work_arrays if seed % 3 == 0 else stencil_steps)(random.Random(seed)), "p, q, total"])


if __name__ == "__main__":
    try_seeds(program)
