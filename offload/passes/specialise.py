"""Partial evaluation of branches: keeps only the versions of each loop that one call takes.

    if n < 1000: for i in ...: small                 check n < 1000
    else: for tile in ...: large           ->        for i in ...: small

Legal because the checks come first: a call that fails one has done nothing, and can go to the whole program. It runs
after scheduling, so that a version is the same code, with the same roundings, whichever others stand beside it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from offload.analysis.integers.bounds import computable
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import has_fallback, inlined
from offload.ir.expr import Const, Expr, Var

# A test that is deeper than this comes from a long computation, and not from sizes.
_DEEPEST = 40


class Sample:
    """The integers and shapes of one call, and what has been taken for granted about them."""

    def __init__(self, values: Mapping[Var, int]) -> None:
        self._known = set(values)
        self._evaluated = walk.Substitution({var: Const(value, var.type) for var, value in values.items()})
        self._in_parameters = walk.Substitution()
        self._assumed: dict[Expr, None] = {}

    def learn(self, stmt: ir.Stmt) -> None:
        if isinstance(stmt, ir.Let):
            self.define(stmt.var, stmt.value)

    def define(self, var: Var, value: Expr) -> None:
        if value.depth < _DEEPEST and self._is_known(value := self._in_parameters(value)):
            self._in_parameters.mapping[var] = value

    def _is_known(self, value: Expr) -> bool:
        return value.free <= self._known and value.depth < _DEEPEST

    def assumes(self, condition: Expr) -> bool:
        """Whether it holds for this call. If so, the code will serve only calls for which it does."""
        if not self._known or condition.depth >= _DEEPEST:
            return False
        condition = self._in_parameters(condition)
        tests = computable(condition), condition
        holds = self._is_known(condition) and all(self._evaluated(test) is ops.TRUE for test in tests)
        self._assumed.update(dict.fromkeys(tests if holds else ()))
        return holds

    def checks(self, fault: ir.Fault) -> ir.Body:
        return tuple(ir.Check(test, fault) for test in self._assumed if test is not ops.TRUE)


def _is_large(body: ir.Body) -> bool:
    done = effects(body)
    return done.loops or done.recurses


def taken_branches(body: ir.Body, sample: Sample) -> Iterator[ir.Stmt]:
    """A branch that would spare no loop stays, as it is not worth a second build."""
    for stmt in body:
        sample.learn(stmt)
        if isinstance(stmt, ir.If):
            test = stmt.condition.args[0] if has_fallback(stmt) else stmt.condition
            sides = (test, stmt.then, stmt.orelse), (ops.not_(test), stmt.orelse, stmt.then)
            taken = next((side for test, side, other in sides if _is_large(other) and sample.assumes(test)), None)
            if taken is not None and walk.falls_through(taken):
                yield from taken_branches(inlined(replace(stmt, then=taken)), sample)
                continue
        yield walk.map_bodies(stmt, lambda inner: taken_branches(inner, sample))
