"""Cutting a function's body into the parts that become nodes."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from offload.ir.graph import Lines
from offload.rewrite.graph.callees import Callee, Reached
from offload.rewrite.graph.expressions import Step
from offload.rewrite.graph.footprints import Bindings, Footprint, accesses_before
from offload.rewrite.graph.statements import Declared, Library, Reader

_COMPOUND = ast.For | ast.While | ast.With | ast.If | ast.Match


@dataclass(frozen=True)
class Part:
    """`entry` binds the variables that `parts` start with: a loop's target, or a callee's parameters.

    `outputs` are the variables that it assigns and that something later may read.
    """

    name: str
    kind: str
    lines: Lines
    footprint: Footprint
    statements: Sequence[ast.stmt] = ()
    outputs: frozenset[str] = frozenset()
    parts: Sequence["Part"] = ()
    entry: Bindings = field(default_factory=dict)
    declared: Declared = (None, None)
    target: str | None = None
    domain: Sequence[object] = ()
    callee: Callee | None = None

    @property
    def is_branch(self) -> bool:
        """One of the bodies of a statement that has several."""
        return self.kind in ("then", "else", "case", "body")


def function_part(callee: Callee, library: Library) -> Part:
    footprint, reader = library.footprint(callee), library.reader(callee)
    return Part(
        callee.name,
        callee.kind,
        callee.lines,
        footprint,
        callee.source.body,
        parts=_Cutter(reader, (callee,)).cut(callee.source.body),
        declared=reader.function_declares(),
        target=callee.options.target,
        domain=callee.options.domain or (),
        callee=callee,
    )


class _Cutter:
    """`callers` are the functions being cut, whose recursive calls stay closed."""

    def __init__(self, reader: Reader, callers: tuple[Callee, ...]) -> None:
        self._reader, self._callers, self._source = reader, callers, reader.callee.source

    def cut(self, body: Sequence[ast.stmt]) -> list[Part]:
        parts: list[Part] = []
        for alone, run in groupby((stmt for stmt in body if not _is_idle(stmt)), self._stands_alone):
            statements = list(run)
            parts += [p for s in statements for p in self._own_parts(s)] if alone else [self._run(statements)]
        return parts

    def _inner(self, body: Sequence[ast.stmt]) -> list[Part]:
        """A body that is one run of statements is a leaf."""
        return self.cut(body) if any(map(self._stands_alone, body)) else []

    def _stands_alone(self, stmt: ast.stmt) -> bool:
        if isinstance(stmt, ast.If | ast.Match):
            return any(self._stands_alone(inner) for _, body in _branches(stmt) for inner in body)
        return isinstance(stmt, _COMPOUND) or any(self._calls(stmt))

    def _calls(self, node: ast.AST) -> Iterator[tuple[ast.Call, Reached]]:
        """The calls that are nodes, in the order they run. A plain helper is one if it has nodes of its own."""
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.GeneratorExp | ast.ListComp):
            return
        for child in ast.iter_child_nodes(node):
            yield from self._calls(child)
        reached = self._reader.names.direct(node.func) if isinstance(node, ast.Call) else None
        if isinstance(node, ast.Call) and reached and self._reader.library.footprint(reached.callee).marked:
            yield node, reached

    def _own_parts(self, stmt: ast.stmt) -> list[Part]:
        if isinstance(stmt, _COMPOUND):
            return [self._compound(stmt)]
        calls = list(self._calls(stmt))
        if len(calls) == 1:
            return [self._call(*calls[0], self._reader.statement(stmt), stmt)]
        parts, results = [], dict[ast.Call, str]()
        for call, reached in calls:
            step, result = Step(self._reader, results), ast.unparse(call)
            step.bind(result, step.call(call), call.lineno)
            parts.append(self._call(call, reached, step.footprint(), None))
            results = {**results, call: result}
        return [*parts, self._run([stmt], self._reader.simple(stmt, results))]

    def _run(self, run: Sequence[ast.stmt], footprint: Footprint | None = None, kind: str = "statements") -> Part:
        footprint = footprint or self._reader.block(run)
        outputs, parts = self._outputs(footprint, run[-1]), () if kind == "statements" else self._inner(run)
        return Part(f"{kind}@{run[0].lineno}", kind, self._lines(run[0], run[-1]), footprint, run, outputs, parts)

    def _call(self, call: ast.Call, reached: Reached, footprint: Footprint, stmt: ast.stmt | None) -> Part:
        callee, reader = reached.callee, self._reader.library.reader(reached.callee)
        closed = callee.kind == "host" or callee in self._callers
        given = Step(self._reader).arguments(reached, call)
        ins, outs = (None if side is None else accesses_before(side, given) for side in reader.function_declares())
        return Part(
            callee.name,
            callee.kind,
            self._lines(stmt or call, stmt or call),
            footprint,
            [stmt] if stmt else [],
            self._outputs(footprint, stmt) if stmt else frozenset(footprint.binds),
            [] if closed else _Cutter(reader, (*self._callers, callee))._inner(callee.source.body),
            given,
            (ins, outs),
            callee.options.target,
            callee.options.domain or (),
            callee,
        )

    def _compound(self, stmt: ast.stmt) -> Part:
        reader = self._reader
        marker, footprint = reader.marker(stmt), reader.statement(stmt)
        kind = marker[0] if marker else "loop" if isinstance(stmt, ast.For) else type(stmt).__name__.lower()
        branches = [(label, body) for label, body in _branches(stmt) if body]
        if len(branches) == 1:
            parts = self._inner(branches[0][1])
        else:
            parts = [self._run(body, kind=label) for label, body in branches]
        return Part(
            self._text(stmt, "name") or f"{kind}@{stmt.lineno}",
            kind,
            self._lines(stmt, stmt),
            footprint,
            [stmt],
            self._outputs(footprint, stmt),
            parts,
            reader.header(stmt).binds,
            reader.declares(stmt),
            self._text(stmt, "target"),
            reader.block_domain(stmt),
        )

    def _text(self, stmt: ast.stmt, keyword: str) -> str | None:
        given = self._reader.keyword(stmt, keyword)
        value = given and self._reader.names.value(given)
        return value if isinstance(value, str) else None

    def _outputs(self, footprint: Footprint, last: ast.stmt) -> frozenset[str]:
        liveness, span = self._source.liveness, self._source.span(last)
        live = self._source.cells.union(liveness.after[last])
        if footprint.jumps - {"return"}:
            live = live.union(*(head for loop, head in liveness.head.items() if span in self._lines(loop, loop)))
        return live.intersection(footprint.binds)

    def _lines(self, first: ast.stmt | ast.expr, last: ast.stmt | ast.expr) -> Lines:
        return Lines(self._source.file, first.lineno, last.end_lineno or last.lineno)


def _is_idle(stmt: ast.stmt) -> bool:
    return isinstance(stmt, ast.Pass) or (isinstance(stmt, ast.Expr) and isinstance(stmt.value, ast.Constant))


def _branches(stmt: ast.stmt) -> list[tuple[str, list[ast.stmt]]]:
    match stmt:
        case ast.Match():
            return [("case", case.body) for case in stmt.cases]
        case ast.If():
            return [("then", stmt.body), ("else", stmt.orelse)]
        case ast.For() | ast.While():
            return [("body", stmt.body), ("else", stmt.orelse)]
        case ast.With():
            return [("body", stmt.body)]
    return []
