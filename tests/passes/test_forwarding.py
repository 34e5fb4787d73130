"""A store is dropped only if nothing can see it, and a load replaced only if nothing has changed its element."""

import copy
import random

import numpy as np
import pytest
from kit import outcome
from optimised import Optimised
from snippets import function_of

from offload.ir import nodes as ir


@pytest.mark.parametrize(
    ("text", "stores"),
    [
        ("x[n] = h; y[0] = 1; x[n] += 1", 2),
        ("x[n] = 0\nif h > 0: x[n] = y[n]", 1),
        ("x[n] = 0\nif h > 0:\n if y[0] > 0: x[n] = y[n]", 1),
        ("x[0] = h; y[0] = x[n]; x[0] = 2", 3),
        ("x[0] = h\nif n == 3: return\nx[0] = 2", 2),
        ("x[0] = h\nif n == 3:\n y[0] = x[n]\n x[0] = 2", 3),
        ("records[n]['mass'] = h; records[n]['id'] = 1; records[n]['mass'] += 1", 2),
    ],
)
def test_the_stores_that_remain(text, stores):
    function, arguments = function_of(text)
    optimised = Optimised(function, *arguments)
    assert len(optimised.all(ir.Store)) == stores
    optimised.agrees(*arguments)


def random_lines(rng, depth, indices):
    def element():
        return f"{rng.choice('xxy')}[{rng.choice(indices)}]"

    for _ in range(rng.randint(1, 4)):
        kind = rng.choice(["=", "=", "=", "+=", "+=", "if", "if", "for", "leave"][: 9 if depth else 5])
        if kind == "leave":
            jumps = ["return", "raise ValueError", *["break", "continue"] * ("i" in indices)]
            yield f"if {element()} > 1: {rng.choice(jumps)}"
        elif kind == "for":
            yield "for i in range(n):"
            yield from (" " + line for line in random_lines(rng, depth - 1, [*indices, "i", "i + 1"]))
        elif kind == "if":
            for opening in (f"if {element()} > 0:", "else:")[: rng.randint(1, 2)]:
                yield opening
                yield from (" " + line for line in random_lines(rng, depth - 1, indices))
        else:
            yield f"{element()} {kind} {rng.choice([element(), element() + ' - 1', 'h'])}"


@pytest.mark.parametrize("seed", range(30))
def test_random_stores_leave_memory_as_python_does(seed):
    lines = random_lines(random.Random(seed), 3, ["0", "0", "1", "n"])
    function, (x, y, _, h) = function_of("\n".join(["x[n] = y[0] = h", *lines]))
    optimised = Optimised(function, x, y, 3, h)
    for n in range(4):
        arguments = [*map(np.copy, np.random.default_rng(n).standard_normal((2, 7))), n, h]
        want, got = (outcome(run, copy.deepcopy(arguments), ValueError) for run in (function, optimised.run))
        assert bool(got.error) == bool(want.error)
        np.testing.assert_equal(got.arguments, want.arguments)
