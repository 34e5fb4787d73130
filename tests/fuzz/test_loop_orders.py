"""Random loops give Python's result in any order that `parallelise` allows. Set OFFLOAD_FUZZ for more of them."""

import os
import random

import numpy as np
import pytest
from shuffler import check, define

from offload import RaceError


def subscript(rng, indices):
    i, j = rng.choice(indices), rng.choice(indices)
    forms = [i] * 8 + [
        f"{i} + 1",
        f"{i} - 1",
        f"{i} + k",
        f"2 * {i}",
        f"2 * {i} + 1",
        f"{i} * k",
        f"{i} // 2",
        "0",
        "k",
    ]
    forms += [f"n - 1 - {i}", f"({i} + k) % n", f"{i} * 3 + {j}", f"{i} + n", f"-{i}"]
    return rng.choice(forms + [f"perm[{i}]"] * 4 + [f"bins[{i}]"] * 2 + [f"perm[{i}] + {j}"])


def element(rng, indices):
    array = rng.choice("aabg")
    return f"{array}[{', '.join(subscript(rng, indices) for _ in range(1 + (array == 'g')))}]"


def value(rng, indices):
    return rng.choice([element(rng, indices), f"x[{subscript(rng, indices)}]", f"x[{indices[-1]}]", *indices, "1"])


def condition(rng, indices):
    i = rng.choice(indices)
    return rng.choice([f"{i} > 0", f"{i} == k", f"{i} % 2", "k", f"{value(rng, indices)} > 2", f"x[{i}] > 2"])


def statement(rng, indices, depth):
    roll, v, place = rng.random(), value(rng, indices), element(rng, indices)
    if depth and roll < 0.2:
        return loop(rng, indices, depth - 1)
    if depth and roll < 0.4:
        lines = [f"if {condition(rng, indices)}:", *block(rng, indices, depth - 1)]
        return lines + (["else:", *block(rng, indices, depth - 1)] if rng.random() < 0.4 else [])
    scalar = [
        f"t += {v}",
        f"t = max(t, {v})",
        f"if {v} <= m: m, at = {v}, {indices[-1]}",
        f"at = {v}",
        f"m = min(m, {v})",
    ]
    memory = [f"{place} = {v}", f"{place} = {v}", f"{place} += {v}", f"{place} += {v}", f"{place} = max({place}, {v})"]
    jumps = [f"if {condition(rng, indices)}: continue", f"{place} = t", f"if {v} > {place}: {place} = {v}"]
    return [rng.choice(scalar + memory * 2 + jumps)]


def block(rng, indices, depth):
    return [f"    {line}" for _ in range(rng.randint(1, 2)) for line in statement(rng, indices, depth)]


def loop(rng, indices, depth):
    index, outer = f"i{len(indices)}", rng.choice(indices or ["k"])
    space = rng.choice(["n", "n", "n", "1, n", "3", f"{outer}, n", "n - 1, -1, -1", "0, n, 2"])
    if indices and rng.random() < 0.15:
        space = f"ptr[{outer}], ptr[{outer} + 1]"
    return [f"for {index} in {rng.choice(['par', 'range'])}({space}):", *block(rng, [*indices, index], depth)]


def arguments(rng):
    numbers, n = np.random.default_rng(rng.randrange(2**32)), rng.choice([2, 4, 5])
    length = rng.choice([n, 24, 24, 24])
    a, b, x, g = (numbers.integers(0, 6, shape) for shape in (length, length, length, (length, length)))
    perm, bins, ptr = numbers.permutation(length), numbers.integers(-2, 2, length), numbers.integers(0, 8, length)
    return a, b, x, g, perm, bins, np.sort(ptr) if rng.random() < 0.7 else ptr, n, rng.choice([0, 1, 2, -1, n])


@pytest.mark.parametrize("seed", range(int(os.environ.get("OFFLOAD_FUZZ", 60))))
def test_random_loops(seed):
    rng = random.Random(seed)
    lines = ["t, m, at = x[0], x[1], x[0]", *loop(rng, [], 2), "return t, m, at"]
    source = "def f(a, b, x, g, perm, bins, ptr, n, k):\n" + "".join(f"    {line}\n" for line in lines)
    print(source)
    try:
        check(define(source), *(arguments(rng) for _ in range(5)))
    except RaceError:
        assert "par(" in source
