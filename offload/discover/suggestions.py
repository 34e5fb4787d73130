"""Which functions to try, and with which annotations."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from offload.discover.loops import LoopFinding
from offload.discover.program import Program
from offload.discover.records import Annotation, Candidate
from offload.discover.source.survey import Scope, suspends
from offload.discover.tasks import TaskGraph
from offload.ir.graph import Lines
from offload.rewrite.source.scopes import own_nodes

_MOST_CANDIDATES = 24
# A function with no loop or task is still worth compiling if it takes this share of the time itself.
_HOT = 0.05
_MARKS = ("section", "task", "host")


class Suggester:
    def __init__(self, program: Program, loops: Sequence[LoopFinding], tasks: Sequence[TaskGraph]) -> None:
        self._program, self._loops = program, loops
        self._tasks = {graph.block.owner: graph for graph in tasks}

    def functions(self) -> list[Scope]:
        """Those that ran and may gain, the hottest first."""
        program = self._program
        functions = [s for s in program.scopes if isinstance(s.node, ast.FunctionDef) and not suspends(s.node.body)]
        gaining = [s for s in functions if self._own(s) or self._task_blocks(s) or self._own_share(s) >= _HOT]
        return sorted(filter(_is_plain, gaining), key=self._heat, reverse=True)[:_MOST_CANDIDATES]

    def _heat(self, scope: Scope) -> tuple[float, int]:
        return self._program.share(scope.lines(scope.node)), sum(found.trace.work for found in self._own(scope))

    def _own_share(self, scope: Scope) -> float:
        program, lines = self._program, scope.lines(scope.node)
        return program.share(lines) - program.share(
            *(s.lines(s.node) for s in program.callees(lines) if s is not scope)
        )

    def _own(self, scope: Scope) -> list[LoopFinding]:
        return [found for found in self._loops if found.scope is scope]

    def candidate(self, scope: Scope, annotate: bool) -> Candidate:
        """Each way to annotate it, the most promising first."""
        if not annotate:
            return Candidate(scope.code)
        outer, inner = self._claims(scope)
        spans = tuple(found.span for found in outer)
        bare, tasks = Annotation(scope.span(scope.node)), tuple(self._task_blocks(scope))
        loops = replace(bare, loops=(*spans, *(found.span for found in inner)))
        full = replace(loops, tasks=tasks)
        smaller = [loops, replace(bare, loops=spans), bare]
        # Tasks keep array statements from fusing, so they must prove their worth unless each runs a loop.
        are_loops = all(self._runs_a_loop(Lines(scope.file, first, last)) for _, first, last in tasks)
        return Candidate(scope.code, tuple(dict.fromkeys([full, *smaller] if are_loops else [*smaller, full])))

    def _runs_a_loop(self, lines: Lines) -> bool:
        reached = self._program.reached(lines)
        return any(found.span in lines or found.scope in reached for found in self._loops)

    def _claims(self, scope: Scope) -> tuple[list[LoopFinding], list[LoopFinding]]:
        """The outermost independent loops, and the reductions in them that also store elements.

        A sum that does nothing else keeps its order, and so its bits: the loops round it fill the lanes.
        """
        able = [found for found in self._own(scope) if found.verdict != "sequential" and _is_over_range(found)]
        inside = {node for found in able for node in own_nodes(found.node.body)}
        inner = [f for f in able if f.node in inside and _reduces_and_stores(f)]
        return [found for found in able if found.node not in inside], inner

    def _task_blocks(self, scope: Scope) -> list[tuple[str, int, int]]:
        graph = self._tasks.get(scope.node)
        return list(_heavy_runs(graph)) if graph else []

    def inlined_by(self, scope: Scope, annotation: Annotation) -> set[Scope]:
        """The functions that are called in its parallel loops and nowhere else, and so need no mark of their own."""
        program = self._program
        claimed = [scope.lines(found.node) for found in self._own(scope) if found.span in annotation.loops]
        reached = program.reached(*claimed)
        within = [*claimed, *(callee.lines(callee.node) for callee in reached)]
        elsewhere = {code for line, code in program.trace.calls if not any(line in lines for lines in within)}
        return {callee for callee in reached if callee.code not in elsewhere and callee is not scope}


def _is_plain(scope: Scope) -> bool:
    decorators = (getattr(node, "func", node) for node in getattr(scope.node, "decorator_list", ()))
    return not any(ast.unparse(node).rpartition(".")[2].removeprefix("offload_") in _MARKS for node in decorators)


def _is_over_range(found: LoopFinding) -> bool:
    match found.node:
        case ast.For(iter=ast.Call(ast.Name("range")), orelse=[]):
            return "range" not in found.scope.owner("range").locals
    return False


def _reduces_and_stores(found: LoopFinding) -> bool:
    subscripts = (node for node in own_nodes(found.node.body) if isinstance(node, ast.Subscript))
    stores = any(isinstance(node.ctx, ast.Store) for node in subscripts)
    return stores and found.verdict == "reduction" and not found.trace.reductions


def _heavy_runs(graph: TaskGraph) -> Iterator[tuple[str, int, int]]:
    """Of each task that can run beside another heavy one: the lines from its first heavy statement to its last."""
    block = graph.block
    heavy = {task: sorted(filter(block.is_heavy, block.own(task))) for task in block.tasks}
    paired = {task for pair in block.unordered() if all(heavy[task] for task in pair) for task in pair}
    for task, node in zip(block.tasks, graph.nodes):
        if task in paired:
            positions = range(heavy[task][0], heavy[task][-1] + 1)
            statements = [block.body[position] for position in positions]
            if task.issuperset(positions) and not any(isinstance(n, ast.Return) for n in own_nodes(statements)):
                yield node.name.replace("#", "_"), statements[0].lineno, block.scope.lines(statements[-1]).last
