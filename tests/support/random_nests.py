"""Random loop nests over integers, as source text, with the subscripts and control flow that checks must survive."""

import numpy as np

HEADER = """def nest(a, b, out, picks, n, k):
    total = count = 0
    x = y = 0.5
    local = np.zeros(3, dtype=np.int64)
"""
FOOTER = "    return x, y, total, count, local[0] + 2 * local[1] + 3 * local[2]\n"


def source(rng):
    return HEADER + "".join(f"    {line}\n" for line in loop(rng, [], 2) + loop(rng, [], 1)) + FOOTER


def arguments(rng):
    length = rng.choice([0, 1, 2, 5, 5, 5, 8])
    a, b, out = (np.array([rng.randint(-9, 9) for _ in range(length + extra)], np.int64) for extra in (0, 2, 12))
    picks = np.array([rng.randint(-1, 1) for _ in range(length + rng.choice([0, 9]))], np.int64)
    return a, b, out, picks, max(length + rng.choice([0, 0, -1, -2, 1]), -1), rng.choice([0, 1, 1, 2, -1, 2**62])


def index(rng, indices):
    i, j = rng.choice(indices), rng.choice(indices)
    return rng.choice(
        [i, i, i, f"{i} + 1", f"{i} - 1", f"{i} + k", f"{i} - {j}", f"{i} * k", f"{i} // 2", f"n - 1 - {i}", "0", "k"]
        + [f"({i} + k) % n", f"({i} - 1 + n) % n", f"min(max({i} - 1, 0), n - 1)", f"min({i} + 2, len(a) - 1)"]
        + [f"picks[{i}]", "count", f"{i} * 2 + {j}", f"({i} - 1) % 4"]
    )


def element(rng, indices):
    return rng.choice(
        [f"{array}[{index(rng, indices)}]" for array in ("a", "b", "out")] + [f"local[{rng.randrange(3)}]"]
    )


def condition(rng, indices):
    i, j = rng.choice(indices), rng.choice(indices)
    return rng.choice(
        [f"{i} > 0", f"{i} < n - 1", f"{i} != {j}", f"{i} == 0 or {j} == n - 1", f"0 <= {i} + k < len(a)", "k > 0"]
        + [f"{i} % 2 == 0", f"{element(rng, indices)} > 0", "count < 2", "x < 2"]
    )


def loop(rng, indices, depth):
    i, outer = f"i{len(indices)}", rng.choice(indices or ["n"])
    if rng.random() < 0.15:
        head = [f"{i} = {outer}", f"while {i} > 0:", f"    {i} -= 1"]
    else:
        ranges = ["n", "n", "len(a)", "1, n - 1", "3", "-1, 2", outer, f"{outer}, n", "n - 1, -1, -1", "0, n, 2"]
        head = [f"for {i} in range({rng.choice(ranges)}):"]
    return head + indented(statements(rng, [*indices, i], depth - 1))


def indented(lines):
    return [f"    {line}" for line in lines]


def statements(rng, indices, depth):
    return [line for _ in range(rng.randint(1, 2)) for line in statement(rng, indices, depth)]


def statement(rng, indices, depth):
    roll = rng.random()
    if roll < 0.3 and depth > 0:
        return loop(rng, indices, depth)
    if roll < 0.5 and depth >= 0:
        lines = [f"if {condition(rng, indices)}:", *indented(statements(rng, indices, depth - 1))]
        return lines + (["else:", *indented(statement(rng, indices, depth - 1))] if rng.random() < 0.4 else [])
    if roll < 0.6:
        return [f"if {condition(rng, indices)}:", f"    {rng.choice(['continue', 'continue', 'break'])}"]
    if roll < 0.7:
        return [rng.choice(["y = x / 4 - 1; x = y * y", "y = x / 4 - 1; x = y + 2", f"x = y + {indices[-1]}"])]
    one, other = element(rng, indices), element(rng, indices)
    if roll < 0.75:
        return [f"out[{indices[-1]} + 2] = out[{indices[-1]} + 1] + {other}"]
    if roll < 0.78:
        return ["a, b = b, a"]
    return [
        rng.choice([f"{one} = {other}", f"{one} += {other}", f"total = (3 * total + int({one})) % 101", "count += 1"])
    ]
