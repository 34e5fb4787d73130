"""Cutting a function's body into nodes."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from itertools import groupby

from offload.errors import Span
from offload.ir.graph import Conflict, Lines, Node, link
from offload.language.loops import loop, parallel_loop
from offload.language.marks import Marked, Options, keyword_of
from offload.rewrite.graph.callees import UNKNOWN, Callee, Namespace, Typed
from offload.rewrite.source.definitions import Source, source_of
from offload.rewrite.source.liveness import Liveness
from offload.rewrite.source.scopes import bound_names, jumps_out, own_nodes, parameter_names

_COMPOUND = ast.For | ast.While | ast.With | ast.If | ast.Match
_CHOICES = ("then", "else", "case")


@dataclass(frozen=True, eq=False)
class Part:
    """A node and its code: `statements` of the function that `names` belongs to, which the calls `callers` led to.

    Where a statement makes several calls, each is a part that has only its `call`, and a last part has the rest.
    `options` are as declared, with `ins` and `outs` spelt as in the parent.
    """

    name: str
    kind: str
    lines: Lines
    names: Namespace
    callers: tuple[Span, ...]
    statements: Sequence[ast.stmt]
    parts: Sequence["Part"] = ()
    options: Options = field(default_factory=Options)
    callee: Callee | None = None
    call: ast.Call | None = None

    @property
    def source(self) -> Source:
        return self.names.callee.source

    @property
    def is_root(self) -> bool:
        return self.statements is self.source.body

    @property
    def is_branch(self) -> bool:
        """One of the bodies of a statement that has several."""
        return self.kind in (*_CHOICES, "body")

    @cached_property
    def code(self) -> Sequence[ast.stmt]:
        return [ast.copy_location(ast.Expr(self.call), self.call)] if self.call else self.statements

    def holds(self, span: Span) -> bool:
        """Whether the IR at `span` is lowered from this part. A helper's has a part for each call of the helper."""
        *callers, place = span.chain[: len(self.callers) + 1]
        first, last = self.code[0], self.code[-1]
        return (
            (*callers, place.file) == (*self.callers, self.lines.file)
            and (first.lineno, first.col_offset) <= (place.line, place.column)
            and (place.line, place.end_column or float("inf")) <= (last.end_lineno or 0, last.end_col_offset or 0)
        )

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The variables whose earlier values it may use."""
        unset = self.source.locals.difference(parameter_names(self.source.node.args)) if self.is_root else ()
        return frozenset(Liveness(self.code).exposed).difference(unset)

    @cached_property
    def outputs(self) -> frozenset[str]:
        """The variables that it assigns and that something later may read."""
        source, last = self.source, self.statements[-1]
        if self.is_root:
            return frozenset()
        heads = (head for stmt, head in source.liveness.head.items() if self.jumps and last in ast.walk(stmt))
        return bound_names(self.code) & source.cells.union(source.liveness.after[last], *heads)

    @cached_property
    def jumps(self) -> set[type]:
        """The kinds of statement by which it may skip what follows it."""
        return set(map(type, jumps_out(self.code)))

    def node(
        self, ins: Iterable[str], outs: Iterable[str], nodes: Sequence[Node], why: Callable[[int, int], set[Conflict]]
    ) -> Node:
        """Given what an analysis found: the nodes of its `parts`, and `why` one of them waits for an earlier one."""

        def conflicts(earlier: int, later: int) -> list[Conflict]:
            return [] if self.parts[earlier].kind in _CHOICES else sorted(why(earlier, later), key=astuple)

        return Node(
            self.name,
            self.kind,
            self.lines,
            _spelt(ins if self.options.ins is None else self.options.ins),
            _spelt([*outs, *self.outputs] if self.options.outs is None else self.options.outs),
            link(nodes, conflicts),
            target=self.options.target,
            domain=tuple(getattr(function, "__qualname__", str(function)) for function in self.options.domain or ()),
            definition=self.callee.lines if self.callee else None,
            callees=tuple(callee.lines for callee in self.names.reached(self.code)),
        )


def _spelt(names: Iterable[str]) -> tuple[str, ...]:
    """A field goes without saying if its owner is listed."""
    every = set(names)
    return tuple(sorted(name for name in every if not any(name.startswith(f"{owner}.") for owner in every)))


def parts_of(marked: Marked, typed: Typed | None = None) -> Part:
    """A call whose function only types can tell, such as a method of an argument, is a node if `typed` has it."""
    root = Callee(marked.function, source_of(marked.function), marked)  # type: ignore[arg-type]
    names, body = Namespace(root, typed or {}), root.source.body
    parts = _Cutter(names, (), (root,)).cut(body)
    return Part(root.name, root.kind, root.lines, names, (), body, parts, declared_by(root), root)


def declared_by(callee: Callee) -> Options:
    """Its options, with each global in `ins` and `outs` by its name."""
    known = {id(value): name for name, value in callee.function.__globals__.items()}
    return _respelt(callee.options, lambda x: [x if isinstance(x, str) else known.get(id(x), type(x).__name__)])


def _respelt(options: Options, spell: Callable[..., Iterable[str]]) -> Options:
    ins, outs = (side and [name for entry in side for name in spell(entry)] for side in (options.ins, options.outs))
    return replace(options, ins=ins, outs=outs)


def renamed(path: str, roots: Mapping[str, Iterable[str]]) -> list[str]:
    """`self.x` as the caller spells it, given what `self` stands for."""
    root, dot, fields = path.partition(".")
    return [f"{new}{dot}{fields}" for new in roots.get(root, [root])]


def _variables(expr: ast.expr) -> list[str]:
    """The variables and fields that a declared entry, or an argument for one, is taken from."""
    match expr:
        case ast.Name(name) | ast.Constant(str(name)):
            return [name]
        case ast.Attribute(owner, name):
            return [f"{path}.{name}" for path in _variables(owner)]
        case ast.Subscript(inner) | ast.Starred(inner):
            return _variables(inner)
    return [path for item in getattr(expr, "elts", ()) for path in _variables(item)]


class _Cutter:
    """`active` are the functions being cut, whose recursive calls stay closed."""

    def __init__(self, names: Namespace, callers: tuple[Span, ...], active: tuple[Callee, ...]) -> None:
        self._names, self._callers, self._active, self._source = names, callers, active, names.callee.source

    def cut(self, body: Sequence[ast.stmt]) -> list[Part]:
        parts: list[Part] = []
        for alone, run in groupby((stmt for stmt in body if not _is_idle(stmt)), self._stands_alone):
            statements = list(run)
            parts += [p for s in statements for p in self._own_parts(s)] if alone else [self._part(statements)]
        return parts

    def _inner(self, body: Sequence[ast.stmt]) -> list[Part]:
        """A body that is one run of statements is a leaf."""
        return self.cut(body) if any(map(self._stands_alone, body)) else []

    def _stands_alone(self, stmt: ast.stmt) -> bool:
        if isinstance(stmt, ast.If | ast.Match):
            return any(self._stands_alone(inner) for _, body in _branches(stmt) for inner in body)
        return isinstance(stmt, _COMPOUND) or any(self._calls(stmt))

    def _calls(self, node: ast.AST) -> Iterator[tuple[ast.Call, Callee]]:
        """The calls that are nodes, in the order they run. A plain helper is one if it has nodes of its own."""
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.GeneratorExp | ast.ListComp):
            return
        for child in ast.iter_child_nodes(node):
            yield from self._calls(child)
        if isinstance(node, ast.Call) and (callee := self._names.direct(node)):
            reached = (callee, *self._names.of(callee).reached(callee.source.body))
            if any(each.marked or _has_markers(self._names.of(each)) for each in reached):
                yield node, callee

    def _own_parts(self, stmt: ast.stmt) -> list[Part]:
        if isinstance(stmt, _COMPOUND):
            return [self._compound(stmt)]
        calls = {call: self._call(stmt, call, callee) for call, callee in self._calls(stmt)}
        if len(calls) == 1:
            return list(calls.values())
        pieces = (replace(part, call=call, lines=self._lines(call, call)) for call, part in calls.items())
        return [*pieces, self._part([stmt])]

    def _part(self, run: Sequence[ast.stmt], kind: str = "statements", parts: Sequence[Part] = ()) -> Part:
        lines = self._lines(run[0], run[-1])
        return Part(f"{kind}@{lines.first}", kind, lines, self._names, self._callers, run, parts)

    def _call(self, stmt: ast.stmt, call: ast.Call, callee: Callee) -> Part:
        inside = _Cutter(self._names.of(callee), (*self._callers, self._source.span(call)), (*self._active, callee))
        parts = [] if callee.kind == "host" or callee in self._active else inside._inner(callee.source.body)
        given = {name: _variables(ast.Tuple(args)) for name, args in self._names.arguments(call, callee).items()}
        options = _respelt(declared_by(callee), lambda path: renamed(path, given))
        return replace(self._part([stmt], callee.kind, parts), name=callee.name, options=options, callee=callee)

    def _compound(self, stmt: ast.stmt) -> Part:
        kind, keywords = _marker(self._names, stmt)
        kind = kind or ("loop" if isinstance(stmt, ast.For) else type(stmt).__name__.lower())
        branches = [self._part(body, label, self._inner(body)) for label, body in _branches(stmt) if body]
        part = self._part([stmt], kind, branches[0].parts if len(branches) == 1 else branches)
        values = {key: value for key, given in keywords.items() if (value := self._names.value(given)) is not UNKNOWN}
        listed = {key: given.elts for key, given in keywords.items() if isinstance(given, ast.List | ast.Tuple)}
        domain = [x for x in values.get("domain") or map(self._names.value, listed.get("domain", ())) if callable(x)]
        options = Options(listed.get("ins"), listed.get("outs"), values.get("target"), domain)
        return replace(part, name=str(values.get("name") or part.name), options=_respelt(options, _variables))

    def _lines(self, first: ast.stmt | ast.expr, last: ast.stmt | ast.expr) -> Lines:
        return Lines(self._source.file, first.lineno, last.end_lineno or last.lineno)


def _marker(names: Namespace, node: ast.AST) -> tuple[str | None, dict[str, ast.expr]]:
    """The kind and the keywords of `with task(...)`, `with section(...)`, `parallel_loop(...)` or `loop(...)`."""
    match node:
        case ast.With([ast.withitem(ast.Call() as call), *_]):
            kind = keyword_of(names.value(call.func))
        case ast.For(iter=ast.Call() as call) if any(names.value(call.func) is f for f in (parallel_loop, loop)):
            kind = names.value(call.func).__name__
        case _:
            return None, {}
    positional = dict(zip(("ins", "outs"), call.args)) if kind == "task" else {}
    return kind, positional | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def _has_markers(names: Namespace) -> bool:
    return any(_marker(names, node)[0] for node in own_nodes(names.callee.source.body))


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
