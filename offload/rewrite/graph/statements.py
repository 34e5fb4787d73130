"""The footprints of statements and of whole functions."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

from offload.language.loops import loop, parallel_loop
from offload.language.marks import keyword_of
from offload.rewrite.graph.callees import UNKNOWN, Callee, Namespace
from offload.rewrite.graph.expressions import Step
from offload.rewrite.graph.footprints import NOTHING, Footprint, Place, Places, accessed, not_fresh, sequence
from offload.rewrite.graph.ranks import dotted, guess_ranks, rank_of
from offload.rewrite.source.scopes import bound_names, parameter_names

Declared = tuple[Places | None, Places | None]


class Library:
    """The functions that one graph reaches, each read once."""

    def __init__(self, root: Callee, samples: Mapping[str, object]) -> None:
        self.domain = list(root.options.domain or ())
        # The globals that hold data, by `Place.identity`.
        self._root, self._samples = root, samples
        self._readers: dict[Callee, Reader] = {}
        self._footprints: dict[Callee, Footprint] = {}
        self._recursive: set[Callee] = set()
        self._active: set[Callee] = set()

    def reader(self, callee: Callee) -> "Reader":
        if callee not in self._readers:
            self._readers[callee] = Reader(callee, self, self._samples if callee == self._root else {})
        return self._readers[callee]

    def footprint(self, callee: Callee) -> Footprint:
        """What a call does, in terms of the callee's parameters."""
        if callee in self._active:
            self._recursive.add(callee)
        elif callee not in self._footprints:
            self._active.add(callee)
            self._settle(callee)
            self._active.remove(callee)
        return self._footprints[callee]

    def _settle(self, callee: Callee) -> None:
        """Recursive calls start out doing nothing; what relied on that is read again until nothing changes."""
        sound, assumed = dict(self._footprints), NOTHING
        while True:
            self._footprints = {**sound, callee: assumed}
            self._readers.pop(callee, None)
            found = self._footprints[callee] = self.reader(callee).function()
            if callee not in self._recursive or found == assumed:
                return
            assumed = found


class Reader:
    """One function."""

    def __init__(self, callee: Callee, library: Library, samples: Mapping[str, object]) -> None:
        self.callee, self.library = callee, library
        self.names = Namespace(callee, samples)
        self.domain: list[object] = [*(callee.options.domain or ()), *library.domain]
        self._ranks = guess_ranks(callee.source.node, samples)
        self._footprints: dict[ast.stmt, Footprint] = {}
        for node in ast.walk(callee.source.node):
            if isinstance(node, ast.With):
                self.domain += self.block_domain(node)

    def rank(self, expr: ast.expr) -> int | None:
        """0 for a number, and None where nothing tells."""
        name = dotted(expr)
        known = rank_of(self.names.value(expr)) if name else None
        return self._ranks.get(name or "") if known is None else known

    def function(self) -> Footprint:
        callee, source = self.callee, self.callee.source
        if callee.kind == "host":
            everything = frozenset(Place(name, if_array=True) for name in parameter_names(source.node.args))
            declares = callee.options.ins is not None or callee.options.outs is not None
            body = Footprint(reads=everything, writes=frozenset() if declares else everything, on_host=True)
            body = replace(body, reads=frozenset()) if callee.options.ins is not None else body
        else:
            body = self.block(source.body)
        body = _as_declared(body, self.function_declares())
        own = source.locals.difference(parameter_names(source.node.args))
        return replace(
            body,
            uses=body.uses - source.locals,
            reads=frozenset(place for place in body.reads if place.key not in own),
            writes=frozenset(place for place in body.writes if place.key not in own),
            returns=frozenset(place for place in body.returns if place.key not in own),
            binds={name: values for name, values in body.binds.items() if name not in source.locals},
            jumps=frozenset(),
            marked=body.marked or callee.marked is not None,
            callees=body.callees | {callee.lines},
        )

    def block(self, body: Sequence[ast.stmt]) -> Footprint:
        return sequence(map(self.statement, body))

    def statement(self, stmt: ast.stmt) -> Footprint:
        if stmt not in self._footprints:
            self._footprints[stmt] = _as_declared(self._compound(stmt) or self.simple(stmt), self.declares(stmt))
        return self._footprints[stmt]

    def _compound(self, stmt: ast.stmt) -> Footprint | None:
        match stmt:
            case ast.If():
                return self.header(stmt).then(self.block(stmt.body).either(self.block(stmt.orelse)))
            case ast.For() | ast.While():
                trips = self.header(stmt).then(self.block(stmt.body)).repeated()
                return trips.then(self.block(stmt.orelse).either(NOTHING))
            case ast.With():
                return replace(self.block(stmt.body), marked=True)
            case ast.Match():
                cases = (self.block(case.body) for case in stmt.cases)
                return self.header(stmt).then(reduce(Footprint.either, cases, NOTHING))
        return None

    def header(self, stmt: ast.stmt) -> Footprint:
        """What a compound statement does before its body."""
        step = Step(self)
        match stmt:
            case ast.For(target, items):
                step.iterate(target, items)
            case ast.If(test) | ast.While(test):
                step.read(test)
            case ast.Match(subject, cases):
                values = step.read(subject)
                for name in bound_names(case.pattern for case in cases):
                    step.bind(name, values, stmt.lineno)
                for case in cases:
                    step.read_operands(case)
        return step.footprint()

    def simple(self, stmt: ast.stmt, results: Mapping[ast.Call, str] | None = None) -> Footprint:
        step = Step(self, results)
        match stmt:
            case ast.Assign(targets, value):
                step.assign(targets, value)
            case ast.AnnAssign(target, value=ast.expr() as value):
                step.assign([target], value)
            case ast.AugAssign(target, value=value):
                step.read(value)
                step.update(target)
            case ast.Return(value):
                returned = not_fresh(step.read(value) if value else ())
                return replace(step.footprint(), returns=returned, jumps=frozenset({"return"}))
            case ast.Break() | ast.Continue():
                return Footprint(jumps=frozenset({type(stmt).__name__.lower()}))
            case ast.Expr(value):
                step.value(value)
            case ast.Assert() | ast.Raise():
                step.read_operands(stmt)
            case _:
                for name in bound_names([stmt]):
                    step.bind(name, frozenset(), stmt.lineno)
        return step.footprint()

    def marker(self, stmt: ast.stmt) -> tuple[str, dict[str, ast.expr]] | None:
        """The kind and the keywords of `with task(...)`, `with section(...)`, `parallel_loop(...)` or `loop(...)`."""
        match stmt:
            case ast.With([ast.withitem(ast.Call() as call), *_]):
                kind = keyword_of(self.names.value(call.func))
            case ast.For(iter=ast.Call() as call) if self.names.value(call.func) in (parallel_loop, loop):
                kind = self.names.value(call.func).__name__
            case _:
                return None
        positional = dict(zip(("ins", "outs"), call.args)) if kind == "task" else {}
        return (kind, positional | {k.arg: k.value for k in call.keywords if k.arg}) if kind else None

    def keyword(self, stmt: ast.stmt, name: str) -> ast.expr | None:
        marker = self.marker(stmt)
        return marker[1].get(name) if marker else None

    def block_domain(self, stmt: ast.stmt) -> list[object]:
        given = self.keyword(stmt, "domain")
        if isinstance(given, ast.List | ast.Tuple):
            return [value for value in map(self.names.value, given.elts) if value is not UNKNOWN]
        listed = given and self.names.value(given)
        return list(listed) if isinstance(listed, list | tuple) else []

    def declares(self, stmt: ast.stmt) -> Declared:
        """The `ins` and `outs` of a block or a loop, where they are written out."""
        ins, outs = (getattr(self.keyword(stmt, name), "elts", None) for name in ("ins", "outs"))
        return self._places(ins), self._places(outs)

    def function_declares(self) -> Declared:
        return self._places(self.callee.options.ins), self._places(self.callee.options.outs)

    def _places(self, entries: Sequence[object] | None) -> Places | None:
        if entries is None:
            return None
        return frozenset(place for entry in entries for place in self._declared_places(entry))

    def _declared_places(self, entry: object) -> Places:
        entry = entry.value if isinstance(entry, ast.Constant) else entry
        if isinstance(entry, str):
            root, *fields = entry.split(".")
            entry = reduce(lambda owner, field: ast.Attribute(owner, field), fields, _variable(root))
        if isinstance(entry, ast.expr):
            return accessed(Step(self).value(entry))
        names = (name for name, value in self.callee.function.__globals__.items() if value is entry)
        return frozenset({Place(next(names, type(entry).__name__), identity=id(entry))})


def _variable(name: str) -> ast.expr:
    return ast.Name(name)


def _as_declared(found: Footprint, declared: Declared) -> Footprint:
    """Declared `outs` are checked when types are known, so they stand. Numbers are read without being listed."""
    ins, outs = declared
    listed = {place.root for place in (*(ins or ()), *(outs or ())) if not place.identity}
    return replace(
        found,
        uses=found.uses | listed,
        reads=found.reads | (ins or frozenset()),
        writes=found.writes if outs is None else outs,
    )
