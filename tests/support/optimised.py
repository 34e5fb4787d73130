"""A function after the passes, run on the IR interpreter beside plain Python."""

import copy

import numpy as np
from interpreter import Interpreter
from kit import outcome

from offload.ir import walk
from offload.ir.report import Report
from offload.language.marks import Marked, Options
from offload.passes.pipeline import COMMON, FOR_SIMD
from offload.rewrite.lower import lower

ERRORS = IndexError, ArithmeticError, ValueError, AssertionError


class Optimised:
    """A function, after the common passes and those for SIMD, for all calls like the first."""

    def __init__(self, function, *args):
        self.function, self.report = function, Report()
        self.lowered = lower(Marked(function, "section", Options()), args, "cpu", self.report)
        self.program = self.report.run([*COMMON, *FOR_SIMD], self.lowered.program)

    def all(self, kind):
        return [stmt for stmt in walk.statements(self.program.body) if isinstance(stmt, kind)]

    def run(self, *args):
        scalars, arrays, _ = self.lowered.guards(*args)
        self.interpreter = Interpreter(self.program, scalars, arrays)
        site, values = self.interpreter.run()
        return self.lowered.results[site](*values)

    def agrees(self, *args):
        """Hold one call against plain Python. Gives the number of checks made, or None if both raise."""
        with np.errstate(all="ignore"):
            want = outcome(self.function, copy.deepcopy(args), ERRORS)
        got = outcome(self.run, copy.deepcopy(args), ERRORS if want.error else ())
        if got.error:
            return None
        # Unlike `kit.difference`, this tells a result of 0.0 from -0.0.
        np.testing.assert_equal(vars(got), vars(want))
        return self.interpreter.checks
