"""Which reads in ordinary Python code may see the values that some variables had at an earlier point."""

import ast
from collections.abc import Iterable, Sequence

from offload.rewrite.source.scopes import bound_names, local_names

_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Reaching(ast.NodeVisitor):
    """Follows the code in the order it runs. A name is `marked` until it is assigned on every way there."""

    def __init__(self, marked: Iterable[str] = ()) -> None:
        self.marked = frozenset(marked)
        # The first read of each name while it was marked.
        self.reads: dict[str, ast.Name] = {}
        self._breaks = self._continues = self._ever = frozenset[str]()

    def run(self, *nodes: ast.AST | None) -> frozenset[str]:
        for node in filter(None, nodes):
            self.visit(node)
            self._ever |= self.marked
        return self.marked

    def _either(self, *ways: Sequence[ast.AST | None]) -> None:
        before, after = self.marked, frozenset[str]()
        for way in ways:
            self.marked = before
            after |= self.run(*way)
        self.marked = after

    def _read(self, node: ast.AST) -> None:
        if isinstance(node, ast.Name) and node.id in self.marked:
            self.reads.setdefault(node.id, node)

    def generic_visit(self, node: ast.AST) -> None:
        match node:
            case ast.Name(_, ast.Load()):
                self._read(node)
            case ast.Name() | ast.alias() | ast.pattern():
                super().generic_visit(node)
                self.marked -= bound_names([node])
            case ast.Assign(targets, value):
                self.run(value, *targets)
            case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value):
                self.run(value, value and target)
            case ast.AugAssign(target, _, value):
                self._read(target)
                self.run(value, None if isinstance(target, ast.Name) else target)
            case ast.If(test, body, orelse):
                self.run(test)
                self._either(body, orelse)
            case ast.Match(subject, cases):
                self.run(subject)
                self._either((), *([case] for case in cases))
            case ast.For(target, items, body, orelse) | ast.AsyncFor(target, items, body, orelse):
                self.run(items)
                self._loop(None, [target, *body], orelse)
            case ast.While(test, body, orelse):
                self._loop(test, body, orelse)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.Break() | ast.Continue() | ast.Return() | ast.Raise():
                self._jump(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                self._function(node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                self._comprehension(node)
            case _:
                super().generic_visit(node)

    def _jump(self, node: ast.stmt) -> None:
        super().generic_visit(node)
        if isinstance(node, ast.Break):
            self._breaks |= self.marked
        elif isinstance(node, ast.Continue):
            self._continues |= self.marked
        self.marked = frozenset()

    def _loop(self, test: ast.expr | None, body: Sequence[ast.AST], orelse: Sequence[ast.stmt]) -> None:
        outer, self._breaks, self._continues = (self._breaks, self._continues), frozenset(), frozenset()
        head = None
        while head != self.marked:
            head = self.marked
            self.marked = head | self.run(test, *body) | self._continues
        breaks, (self._breaks, self._continues) = self._breaks, outer
        self.marked = self.run(*orelse) | breaks

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        outer, self._ever = self._ever, self.marked
        self.run(*node.body)
        raised, after = self._ever, self.run(*node.orelse)
        for handler in node.handlers:
            self.marked = raised - {handler.name}
            after |= self.run(handler)
        self.marked = self._ever
        self.run(*node.finalbody)
        self.marked, self._ever = after, self._ever | outer
        self.run(*node.finalbody)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        self.run(*getattr(node, "decorator_list", ()), *node.args.defaults, *node.args.kw_defaults)
        outer = self.marked
        self.marked -= local_names(node)
        self.run(*(node.body if isinstance(node.body, list) else [node.body]))
        self.marked = outer - {getattr(node, "name", None)}

    def _comprehension(self, node: _Comprehension) -> None:
        outer = self.marked
        for generator in node.generators:
            self.run(generator.iter, generator.target, *generator.ifs)
        self.run(*((node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)))
        self.marked = outer
