"""Runs IR as badly as its independent loops allow: in a random order, with reductions split at random.

It also fails if two iterations of such a loop touch one element in a way that the IR forbids.
"""

import copy
import linecache
import math
import random
import textwrap
import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from unittest import mock

import kit
import numpy as np
from interpreter import Interpreter

from offload import PerformanceWarning, parallel_loop, section
from offload.ir import nodes as ir
from offload.ir.expr import Var


class Shuffler(Interpreter):
    """`parallel` and `sequential` collect the names of the indices of the loops that ran."""

    def __init__(self, program, scalars, arrays, parallel, sequential):
        super().__init__(replace(program, arrays=()), scalars, ())
        self.rng, self.parallel, self.sequential, self.open = random.Random(0), parallel, sequential, []
        pairs = list(zip(program.arrays, arrays))
        for descriptor, array in pairs:
            base = min(other.ctypes.data for d, other in pairs if d.buffer is descriptor.buffer)
            shape, strides = (*array.shape, 0), (*array.strides, 0)
            parts = base, (array.ctypes.data - base) // descriptor.unit, *shape[: len(descriptor.shape)]
            parts += tuple(stride // descriptor.unit for stride in strides)
            self.values.update((var, part) for var, part in zip(descriptor.exprs, parts) if isinstance(var, Var))

    def touch(self, stmt, how):
        address = self.element(stmt.array, stmt.index).ctypes.data
        for loop, seen in self.open:
            private = isinstance(stmt, ir.Update) and stmt.array not in loop.shared
            now, kind = self.values[loop.index], object() if private else how
            for then, other in seen.setdefault(address, set()):
                assert then == now or other == kind, f"race on {stmt.array.name} at {stmt.span}"
            seen[address].add((now, kind))

    def run_load(self, stmt):
        self.touch(stmt, "read")
        super().run_load(stmt)

    def run_store(self, stmt):
        self.touch(stmt, "stamp" if stmt.array.name.endswith("_owner") else repr(self.value(stmt.value)))
        super().run_store(stmt)

    def run_update(self, stmt):
        self.touch(stmt, stmt.op)
        super().run_update(stmt)

    def run_host(self, stmt):
        if stmt.routine.kind == "notice":
            stmt.routine.run()
        super().run_host(stmt)

    def run_for(self, stmt):
        if stmt.order is ir.Order.SEQUENTIAL:
            self.sequential.update([stmt.index.name] * (self.value(stmt.stop) > self.value(stmt.start)))
            return super().run_for(stmt)
        assert stmt.order is ir.Order.INDEPENDENT
        self.parallel.add(stmt.index.name)
        indices = range(self.value(stmt.start), self.value(stmt.stop))
        owners = [self.rng.randrange(5) for _ in indices]
        commutative = all(reduction.commutative for reduction in stmt.reductions)
        if not commutative:
            owners.sort()
        initial = dict(zip(stmt.carried, map(self.value, stmt.initial)))
        seeds = {var: self.value(seed) for r in stmt.reductions for var, seed in zip(r.vars, r.seeds)}
        self.open.append((stmt, {}))
        parts = {}
        for part in self.rng.sample(range(5), 5):
            self.set(seeds, seeds.values())
            for index in (index for index, owner in zip(indices, owners) if owner == part):
                self.set([stmt.index], [index])
                self.body(stmt.body)
            parts[part] = {var: self.values[var] for var in stmt.carried}
        self.open.pop()
        results = list(parts.values()) if commutative else [parts[part] for part in range(5)]
        while len(results) > 1:
            at = self.rng.randrange(len(results) - 1)
            results[at : at + 2] = [self.merged(stmt, *results[at : at + 2])]
        self.values.update(self.merged(stmt, initial, *results))

    def merged(self, loop, earlier, later):
        self.values.update(earlier)
        result = {}
        for reduction in loop.reductions:
            self.values.update((other, later[var]) for var, other in zip(reduction.vars, reduction.others))
            if not self.value(reduction.fits):
                raise reduction.overflow.exception()
            result.update(zip(reduction.vars, map(self.value, reduction.merged)))
        return result


def define(source, **names):
    """The function `f` that the source defines."""
    source, name = textwrap.dedent(source).lstrip(), f"<source {abs(hash(source))}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    namespace = {"np": np, "math": math, "par": parallel_loop, **names}
    exec(compile(source, name, "exec"), namespace)
    return namespace["f"]


@dataclass
class Outcome:
    parallel: set = field(default_factory=set)
    sequential: set = field(default_factory=set)
    warnings: list = field(default_factory=list)
    program: ir.Program | None = None


def shuffled(function, outcome=None):
    """The function as a section that the `Shuffler` runs."""
    outcome, compiled = outcome or Outcome(), section(function)

    def generate(compilation, _, to_run):
        outcome.program = program = compilation.optimise()
        return mock.Mock(
            link=lambda: lambda *inputs: Shuffler(program, *inputs, outcome.parallel, outcome.sequential).run()
        )

    def call(*arguments):
        with (
            mock.patch("offload.driver.Compilation.generate", generate),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            try:
                return compiled(*arguments)
            finally:
                outcome.warnings += (str(w.message) for w in caught if w.category is PerformanceWarning)

    return call


ERRORS = IndexError, ArithmeticError, ValueError


def exactly(value):
    """A form that tells zeros of either sign apart, and makes NaN equal to itself."""
    if isinstance(value, tuple | list):
        return list(map(exactly, value))
    return repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def check(function, *inputs):
    """Hold the function against plain Python on each input, a tuple of arguments or a function that makes one."""
    outcome = Outcome()
    compiled = shuffled(function, outcome)
    for arguments in inputs:
        fresh = arguments if callable(arguments) else partial(copy.deepcopy, arguments)
        want, got = kit.outcome(function, fresh(), ERRORS, quiet=True), kit.outcome(compiled, fresh(), ERRORS)
        assert bool(got.error) == bool(want.error), (got, want)
        assert want.error or exactly([got.result, got.arguments]) == exactly([want.result, want.arguments])
    return outcome
