"""Finding the first node whose outputs differ, by running the function up to each node in turn."""

import ast
import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType
from typing import Any
from unittest.mock import patch

from offload import driver
from offload.errors import OffloadError
from offload.ir.graph import Node
from offload.ir.report import Report, Trace
from offload.passes.tasks.typed_graph import typed_graph
from offload.rewrite.graph.parts import Part, parts_of
from offload.rewrite.source.definitions import Source, remember, source_of
from offload.rewrite.source.synthesis import define, parsed
from offload.runtime.calls.sections import Section
from offload.search import reachable
from offload.testing.tolerance import Tolerance
from offload.testing.trials import Outcome, SectionCall, Trial, difference
from offload.testing.values import copied

# A probe's own `return` starts with this, which tells it from those of the function.
_REACHED = "offload probe"


def first_diverging(trial: Trial, target: str, tolerance: Tolerance) -> list[Node]:
    """The node and those round it, outermost first. Of a loop it looks at the first trip."""
    section = trial.function
    if not isinstance(section, Section):
        return []
    trace = Trace()
    try:
        call = driver.start(section, section.flatten(*trial.args, **trial.kwargs), target, Report(trace=trace))
    except OffloadError:  # a task that compiles only as part of its caller
        return []
    root = parts_of(section, trace.callees)
    return _Search(trial, section, target, tolerance).inside(root, typed_graph(root, call.lowered.program, trace))


class _Search:
    def __init__(self, trial: Trial, section: Section[..., Any], target: str, tolerance: Tolerance) -> None:
        self._trial, self._section, self._target, self._tolerance = trial, section, target, tolerance
        self._source = source_of(section.function)  # type: ignore[arg-type]

    def inside(self, parent: Part, graph: Node) -> list[Node]:
        for part, node in zip(parent.parts, graph.nodes):
            if not part.call and self._differs_after(part, node):
                return [node, *self._below(part, node)]
        return []

    def _below(self, part: Part, node: Node) -> list[Node]:
        if part.callee is None:
            return [] if part.kind == "parallel_loop" else self.inside(part, node)
        with _last_call_of(part.callee.function) as calls:
            self._probe(part, ()).run("python")
        if not calls:
            return []
        section, args, kwargs = calls[-1]
        inner = replace(self._trial, function=section, args=args, kwargs=kwargs)
        return first_diverging(inner, self._target, self._tolerance)

    def _differs_after(self, part: Part, node: Node) -> bool:
        written = {name.partition(".")[0] for name in node.outs}
        # Not every value can be returned; then the arguments alone must tell.
        for names in (sorted((part.outputs | written) & self._source.locals), []):
            probe = self._probe(part, names)
            want, got = probe.run("python"), probe.run(self._target)
            if not isinstance(got.error, OffloadError) and not isinstance(want.error, NameError):
                ends_here = _reached(want) or bool(want.error) or ast.Return in part.jumps
                return ends_here and difference(got, want, self._tolerance) is not None
        return False

    def _probe(self, part: Part, names: Sequence[str]) -> Trial:
        function = _returning_after(self._section.function, self._source, part.statements[-1], names)
        return replace(self._trial, function=Section(function, self._section.kind, self._section.options))


def _reached(outcome: Outcome) -> bool:
    return isinstance(outcome.result, tuple) and any(isinstance(x, str) and x == _REACHED for x in outcome.result[:1])


@contextmanager
def _last_call_of(function: FunctionType) -> Iterator[list[SectionCall]]:
    calls: list[SectionCall] = []
    call, depth = Section.__call__, [0]

    def noting(section: Section[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if section.function is function and not depth[0]:
            calls[:] = [(section, *copied((args, kwargs)))]
        depth[0] += section.function is function
        try:
            return call(section, *args, **kwargs)
        finally:
            depth[0] -= section.function is function

    with patch.object(Section, "__call__", noting):
        yield calls


def _returning_after(function: Any, source: Source, last: ast.stmt, names: Sequence[str]) -> FunctionType:
    """The same function, but that it returns these variables after the statement `last`."""
    if not isinstance(source.node, ast.FunctionDef):
        return function  # type: ignore[no-any-return]
    definition, stop = copy.deepcopy((source.node, last))
    definition.decorator_list = []
    # A nested task stays as it is written, since its source is looked up in the file.
    nodes: list[ast.AST] = [definition]
    for node in reachable(nodes, lambda n: () if getattr(n, "decorator_list", ()) else ast.iter_child_nodes(n)):
        # What an array holds before it is filled would differ by chance.
        if isinstance(node, ast.Attribute) and node.attr in ("empty", "empty_like"):
            node.attr = node.attr.replace("empty", "zeros")
        for _, body in ast.iter_fields(node):
            if isinstance(body, list) and stop in body:
                body.insert(body.index(stop) + 1, parsed(f"return {_REACHED!r}, {', '.join(names)}", stop))
    probe = define(definition, function, source, {})
    probe.__defaults__, probe.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    remember(probe, Source(definition, source.file, source.class_name))
    return probe
