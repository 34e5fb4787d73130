"""The source and what the runs saw of it, put side by side."""

import ast
from collections.abc import Iterable
from functools import cached_property

from offload.discover.records import Timing, Trace
from offload.discover.source.survey import Loop, Owner, Scope, survey
from offload.discover.units import Block
from offload.ir.graph import Lines
from offload.search import reachable


class Program:
    """`scopes` has the modules, classes and functions of the user's files that were loaded."""

    def __init__(self, timing: Timing, trace: Trace) -> None:
        self.timing, self.trace = timing, trace
        self.scopes = [scope for file in trace.files for scope in survey(file).walk()]
        self._total = sum(timing.values())
        self._by_code = {scope.code: scope for scope in self.scopes}

    def share(self, *places: Lines) -> float:
        """The part of the time during which any of these lines was running, with all that they call."""
        stacks = self.timing.items()
        spent = sum(seconds for stack, seconds in stacks if any(line in place for line in stack for place in places))
        return spent / self._total if self._total else 0.0

    def body(self, scope: Scope, owner: Owner | Loop) -> list[Lines]:
        """The lines that run when it does, which those of the functions that it defines do not."""
        return [scope.lines(stmt) for stmt in owner.body if all(stmt is not child.node for child in scope.children)]

    def callees(self, *places: Lines) -> list[Scope]:
        """The user's functions that these lines were seen to call."""
        called = {code for line, code in self.trace.calls if any(line in place for place in places)}
        return [scope for code, scope in self._by_code.items() if code in called]

    def reached(self, *places: Lines) -> set[Scope]:
        """`callees`, and theirs in turn."""
        return set(reachable(self.callees(*places), lambda scope: self.callees(*self.body(scope, scope.node))))

    @cached_property
    def blocks(self) -> dict[ast.AST, Block]:
        """The bodies that ran, by the node that has them."""
        owners: Iterable[tuple[Scope, Owner | Loop]] = ((s, node) for s in self.scopes for node in (s.node, *s.loops))
        traces = ((scope, node, self.trace.blocks.get(scope.span(node))) for scope, node in owners)
        return {node: Block(scope, node, trace) for scope, node, trace in traces if trace and trace.passes}
