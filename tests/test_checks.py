"""The common passes keep Python's results and errors, and take checks out of loops."""

import copy
import linecache
import random

import numpy as np
import pytest
import random_nests
from interpreter import Interpreter
from loop_kinds import KINDS

from offload.ir.report import Report
from offload.language.marks import Marked, Options
from offload.passes.pipeline import COMMON, FOR_SIMD
from offload.rewrite.lower import lower


class Optimised:
    """A function, after the common passes and those for SIMD, for all calls like the first."""

    def __init__(self, function, *args):
        self.function, self.report = function, Report()
        self.lowered = lower(Marked(function, "section", Options()), args, "cpu", self.report)
        self.program = self.report.run([*COMMON, *FOR_SIMD], self.lowered.program)

    def agrees(self, *args):
        """Hold one call against plain Python. Gives the number of checks made, or None if both raise."""
        expected, mine = copy.deepcopy(args), copy.deepcopy(args)
        scalars, arrays, _ = self.lowered.bind(*mine)
        interpreter = Interpreter(self.program, scalars, arrays)
        try:
            with np.errstate(all="ignore"):
                wanted = self.function(*expected)
        except (IndexError, ArithmeticError, ValueError):
            with pytest.raises((IndexError, ArithmeticError, ValueError)):
                interpreter.run()
            return None
        site, values = interpreter.run()
        np.testing.assert_equal(self.lowered.finishes[site](iter(values)), wanted)
        np.testing.assert_equal(mine, expected)
        return interpreter.checks


def from_source(text, name):
    filename = f"<{name}>"
    linecache.cache[filename] = len(text), None, text.splitlines(True), filename
    scope = {"np": np, "__name__": name}
    exec(compile(text, filename, "exec"), scope)
    return scope["nest"]


def check_random_nest(seed):
    rng = random.Random(seed)
    text = random_nests.source(rng)
    print(text)
    ones = np.ones(4, np.int64)
    optimised = Optimised(from_source(text, f"nest{seed}"), ones, ones + 1, ones + 2, ones + 3, 4, 1)
    return sum(optimised.agrees(*random_nests.arguments(rng)) is not None for _ in range(25))


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_random_nests(first):
    assert sum(check_random_nest(seed) for seed in range(first, first + 10))


def shortened(args):
    """The call with each array in turn one element too short along each axis."""
    for position, arg in enumerate(args):
        for axis in range(np.ndim(arg)):
            if arg.shape[axis] > 2:
                yield *args[:position], np.delete(arg, -1, axis), *args[position + 1 :]


@pytest.mark.parametrize("name", KINDS)
def test_checks_leave_inner_loops(name):
    function, arguments = KINDS[name]
    optimised = Optimised(function, *arguments(6))
    few, many = (optimised.agrees(*arguments(n)) for n in (6, 12))
    assert many <= few * (2.2 if name in ("wavefront", "tiled") else 1)  # once for each diagonal or tile
    for args in [arguments(2), arguments(3), *shortened(arguments(5))]:
        if optimised.lowered.bind(*args):
            optimised.agrees(*args)
