"""Rewriting a module so that it tells the hooks what it touches. Lines and the order of evaluation stay as they are."""

import ast
import copy
from collections.abc import Sequence
from typing import Any, TypeVar

from offload.discover.records import CALLED, READ, REWRITE, WRITE, Site
from offload.discover.source.survey import Loop, Owner, Scope, survey, suspends
from offload.discover.source.updates import update_in
from offload.discover.source.variables import carried_by
from offload.discover.trace.hooks import Hooks
from offload.discover.trace.introspection import HOOKS, MARK, PREFIX
from offload.rewrite.source.scopes import bindings, own_nodes
from offload.rewrite.source.synthesis import parsed

N = TypeVar("N", bound=ast.AST)

_ITEMS = f"{PREFIX}items__"
_VALUE = f"{PREFIX}value__"
# These give a constant or a new value, which nobody else can have written.
_FRESH = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.JoinedStr, ast.Lambda, ast.Slice)
_UNTOUCHED_FIELDS = ("annotation", "returns", "pattern", "type_params")


def instrumented(file: str, hooks: Hooks, is_main: bool) -> ast.Module:
    module = survey(file)
    assert isinstance(module.node, ast.Module)
    hooks.trace.files.append(file)
    _Instrumenter(module, hooks, is_main).visit(module.node)
    return ast.fix_missing_locations(module.node)


def _hook(name: str, at: ast.AST, *args: ast.expr | int | str) -> ast.Call:
    values = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]
    return ast.copy_location(ast.Call(_member(name), values, []), at)


def _member(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())


def _statement(call: ast.Call) -> ast.stmt:
    return ast.copy_location(ast.Expr(call), call)


def _variable(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return ast.unparse(node)


def _unpacks(target: ast.expr | None) -> bool:
    return isinstance(target, ast.Tuple | ast.List)


def _pattern(target: ast.expr) -> Any:
    """As `Iteration.unpacked` takes it."""
    target = target.value if isinstance(target, ast.Starred) else target
    if not isinstance(target, ast.Tuple | ast.List):
        return None
    stars = (k for k, part in enumerate(target.elts) if isinstance(part, ast.Starred))
    return tuple(map(_pattern, target.elts)), next(stars, None)


def _held(context: type[ast.expr_context], at: ast.AST) -> ast.Name:
    """The variable for a value on its way to a target."""
    return ast.copy_location(ast.Name(_VALUE, context()), at)


def _preamble(body: Sequence[ast.stmt]) -> int:
    """How many statements have to stay first: the docstring and the imports from `__future__`."""
    count = int(bool(body) and isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant))
    return count + sum(isinstance(stmt, ast.ImportFrom) and stmt.module == "__future__" for stmt in body)


class _Instrumenter(ast.NodeTransformer):
    """It rewrites the tree in place, so all that it needs to know of the source is worked out first."""

    def __init__(self, module: Scope, hooks: Hooks, is_main: bool) -> None:
        self._scope, self._hooks = module, hooks
        self._scopes = {scope.node: scope for scope in module.walk()}
        self._sequential = {loop: carried_by(s, loop).is_sequential for s in module.walk() for loop in s.loops}
        updates = [update for node in ast.walk(module.node) if (update := update_in(node))]
        self._operators = {update.target: update.operator for update in updates}
        self._operands = {operand: update.operator for update in updates for operand in update.operands}
        # Another module may assign these, as `module.name = value`.
        exported = set() if is_main else {n for n, node in bindings(module.node.body) if isinstance(node, ast.Name)}
        self._owners: dict[ast.AST, Scope] = {}
        for scope in module.walk():
            inside = [*own_nodes(scope.node.body)]
            inside += [n for node in inside if isinstance(node, ast.Lambda) for n in ast.walk(node)]
            for node in inside:
                if isinstance(node, ast.Name):
                    owner = scope.owner(node.id)
                    if node.id in owner.shared or (owner is module is not scope and node.id in exported):
                        self._owners[node] = owner
        self._tokens = {s: f"{PREFIX}{k}__" for k, s in enumerate(module.walk()) if s.parent and s.shared}
        self._math = "math" in module.imports and all(s.owner("math") is module for s in module.walk())

    def _site(self, node: ast.expr, mode: str = READ, suffix: str = "") -> int:
        self._hooks.sites.append(Site(self._scope.line(node), _variable(node) + suffix, mode))
        return len(self._hooks.sites) - 1

    def _written(self, target: ast.expr) -> int:
        return self._site(target, self._operators.get(target, WRITE))

    def generic_visit(self, node: N) -> N:
        kept = {name: vars(node).pop(name) for name in _UNTOUCHED_FIELDS if name in vars(node)}
        super().generic_visit(node)
        vars(node).update(kept)
        return node

    # Scopes, loops and blocks

    def _visit_scope(self, node: Owner) -> Owner:
        body, node.body = node.body, []
        self.generic_visit(node)
        outer, self._scope = self._scope, self._scopes[node]
        start, added = _preamble(body), []
        if isinstance(node, ast.Module):
            added = [parsed(f"{MARK} = __name__", node)]
        elif self._scope in self._tokens:
            added = [parsed(f"{self._tokens[self._scope]} = {HOOKS}.variables()", node)]
        node.body = [*body[:start], *added, *self._block(node, body, start)]
        self._scope = outer
        return node

    visit_Module = visit_ClassDef = visit_FunctionDef = visit_AsyncFunctionDef = _visit_scope

    def _statements(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(list(body), [])).body

    def _block(self, owner: Owner | Loop, body: Sequence[ast.stmt], start: int = 0) -> list[ast.stmt]:
        """With a mark before each statement, if several of them may do something worth a task."""
        working = (ast.Call, ast.Subscript, ast.Attribute, ast.BinOp, ast.AugAssign, ast.For, ast.While)
        busy = sum(any(isinstance(node, working) for node in own_nodes([stmt])) for stmt in body)
        if busy < 2 or suspends(body) or isinstance(owner, ast.ClassDef):
            return self._statements(body[start:])
        number, marked = self._hooks.add_block(self._scope.span(owner)), []
        for position, stmt in enumerate(body[start:], start):
            marked += [_statement(_hook("step", stmt, number, position)), *self._statements([stmt])]
        return [ast.copy_location(ast.With([ast.withitem(_hook("block", body[start], number))], marked), body[start])]

    def _visit_loop(self, node: Loop) -> ast.stmt:
        """`while c` becomes `for _ in forever: if not c: break`, unless it has an `else`."""
        number = self._hooks.add_loop(self._scope.span(node), self._sequential[node])
        is_for = isinstance(node, ast.For)
        if suspends([node]) or (node.orelse and not is_for):
            return self._plain_loop(node, number)
        if isinstance(node, ast.For):
            site = self._site(node.iter)
            source, (target, first) = self.visit(node.iter), self._target(node.target, site)
        else:
            site, source, target = self._site(node.test), _member("forever"), ast.Name(_ITEMS, ast.Store())
            stop = ast.If(ast.UnaryOp(ast.Not(), self._tested(node.test)), [ast.Break()], [])
            first = [ast.copy_location(stop, node.test)]
        body = [*first, *self._block(node, node.body)]
        loop = ast.For(target, ast.Name(_ITEMS, ast.Load()), body, self._statements(node.orelse))
        item = ast.withitem(_hook("loop", node, number, source, site), ast.Name(_ITEMS, ast.Store()))
        return ast.copy_location(ast.With([item], [ast.copy_location(loop, node)]), node)

    visit_For = visit_While = _visit_loop

    def _plain_loop(self, node: Loop, number: int) -> ast.stmt:
        """Its iterations are counted, and its accesses belong to whatever runs it."""
        first: list[ast.stmt] = []
        if isinstance(node, ast.For):
            node.target, first = self._target(node.target, self._site(node.iter))
            node.iter = self._wrapped("items", node.iter)
        else:
            node.test = self._tested(node.test)
        node.body = [_statement(_hook("count", node, number)), *first, *self._statements(node.body)]
        node.orelse = self._statements(node.orelse)
        return node

    def visit_AsyncFor(self, node: ast.AsyncFor) -> ast.stmt:
        target, first = self._target(node.target, self._site(node.iter))
        node.target = _held(ast.Store, node)
        self.generic_visit(node)
        node.target, node.body = target, [*first, *node.body]
        return node

    def _visit_with_statement(self, node: ast.With | ast.AsyncWith) -> ast.stmt:
        """Each item gets a statement of its own, whose body starts with the assignment."""
        item, *rest = node.items
        body = [ast.copy_location(type(node)(rest, node.body), node)] if rest else node.body
        first: list[ast.stmt] = []
        if item.optional_vars:
            item.optional_vars, first = self._target(item.optional_vars, self._site(item.context_expr))
        item.context_expr = self.visit(item.context_expr)
        node.items, node.body = [item], [*first, *self._statements(body)]
        return node

    visit_With = visit_AsyncWith = _visit_with_statement

    # Assignments

    def _unpacking(self, target: ast.expr, value: ast.expr, site: int) -> ast.expr:
        """The value, such that assigning it to the target notes what is read at every level."""
        if not _unpacks(target):
            return value
        pattern = _pattern(target)
        return _hook("unpacked", target, value, site, ast.Constant(pattern if any(pattern[0]) else None))

    def _target(self, target: ast.expr, site: int) -> tuple[ast.expr, list[ast.stmt]]:
        """What to assign to in the target's place, and the statements that must follow."""
        after = self._assigned([target])
        if not _unpacks(target):
            return self.visit(target), after
        value = self._unpacking(target, _held(ast.Load, target), site)
        rest = ast.Assign([self.visit(target)], value), ast.Delete([_held(ast.Del, target)])
        return _held(ast.Store, target), [*(ast.copy_location(stmt, target) for stmt in rest), *after]

    def _shared(self, name: ast.Name, site: int, value: ast.expr) -> ast.Call:
        owner = ast.Name(self._tokens.get(self._owners[name], MARK), ast.Load())
        return _hook("variable", name, owner, name.id, site, value)

    def _assigned(self, targets: Sequence[ast.expr]) -> list[ast.stmt]:
        names = [node for _, node in bindings(targets) if isinstance(node, ast.Name) and node in self._owners]
        return [_statement(self._shared(n, self._written(n), ast.Name(n.id, ast.Load()))) for n in names]

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        target, after = node.targets[0], self._assigned(node.targets)
        if isinstance(target, ast.Subscript) and len(node.targets) == 1:
            site, value = self._written(target), self.visit(node.value)
            return [_statement(_hook("put", node, value, self.visit(target.value), self.visit(target.slice), site))]
        site, source = self._site(node.value), node.value
        # These copy the value into an array, and keep no reference to it.
        copies = any(isinstance(t, ast.Attribute) and t.attr in ("real", "imag", "flat") for t in node.targets)
        node.value = self._wrapped("use", source) if copies else self.visit(source)
        if len(node.targets) > 1 and any(map(_unpacks, node.targets)):
            values = [self._unpacking(target, _held(ast.Load, target), site) for target in node.targets]
            steps: list[ast.stmt] = [ast.Assign([self.visit(t)], value) for t, value in zip(node.targets, values)]
            steps = [ast.Assign([_held(ast.Store, node)], node.value), *steps, ast.Delete([_held(ast.Del, node)])]
            return [*(ast.copy_location(step, node) for step in steps), *after]
        if not isinstance(source, ast.Tuple) or (_unpacks(target) and any(_pattern(target)[0])):
            node.value = self._unpacking(target, node.value, site)
        node.targets = [self.visit(target) for target in node.targets]
        return [node, *after]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        after = self._assigned([node.target])
        return [self.generic_visit(node), *after] if node.value else [node]

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        target, after = node.target, self._assigned([node.target])
        if isinstance(target, ast.Name):
            old = ast.copy_location(ast.Name(target.id, ast.Load()), target)
            node.value = _hook("in_place", node, old, self._written(target), self.visit(node.value))
        else:
            self._operators.setdefault(target, REWRITE)
            node.target, node.value = self.visit(target), self._operand(node.value)
        return [node, *after]

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = self.visit(node.value)
        return self._shared(node.target, self._written(node.target), node) if node.target in self._owners else node

    # Expressions

    def _wrapped(self, hook: str, node: ast.expr) -> ast.expr:
        if isinstance(node, _FRESH):
            return self.visit(node)  # type: ignore[no-any-return]
        site = self._site(node)
        return _hook(hook, node, self.visit(node), site)

    def _operand(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Subscript):
            return self.visit_Subscript(node, is_operand=True)
        return self.visit(node) if node in self._operands else self._wrapped("use", node)

    def _tested(self, node: ast.expr) -> ast.expr:
        return self._wrapped("length", node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return node
        if node in self._operands:
            site = self._site(node, self._operands[node])
            return _hook("accumulator", node, self._shared(node, site, node) if node in self._owners else node, site)
        return self._shared(node, self._site(node), node) if node in self._owners else node

    def visit_Subscript(self, node: ast.Subscript, is_operand: bool = False) -> ast.expr:
        is_load = isinstance(node.ctx, ast.Load)
        site = self._site(node, self._operands.get(node, READ)) if is_load else self._written(node)
        container, key = self.visit(node.value), self.visit(node.slice)
        if is_load and node in self._operands:
            return _hook("folded", node, container, key, site)
        if is_load:
            return _hook("get", node, container, key, site, is_operand)
        node.value, node.slice = _hook("at", node, container, site), key
        return node

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        parts = (self._operand(part) if part else ast.Constant(None) for part in (node.lower, node.upper, node.step))
        return _hook("slice", node, *parts)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        is_load = isinstance(node.ctx, ast.Load)
        site = self._site(node, self._operands.get(node, READ)) if is_load else self._written(node)
        node.value = _hook("attribute", node, self.visit(node.value), self._mangled(node.attr), site)
        return node

    def _mangled(self, name: str) -> str:
        scope: Scope | None = self._scope
        while scope and not isinstance(scope.node, ast.ClassDef):
            scope = scope.parent
        is_private = name.startswith("__") and not name.endswith("__")
        return f"_{scope.name.lstrip('_')}{name}" if scope and is_private else name

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = node.func
        if self._math and isinstance(function, ast.Attribute) and ast.unparse(function.value) == "math":
            node.args = [self.visit(arg) if isinstance(arg, ast.Starred) else self._operand(arg) for arg in node.args]
            node.keywords = [self.visit(keyword) for keyword in node.keywords]
            return node
        site = self._site(function, suffix=CALLED)
        if isinstance(function, ast.Attribute):
            read = self._site(function)
            function.value = _hook("callee", function, self.visit(function.value), self._mangled(function.attr), read)
        else:
            function = self.visit(function)
        prepared = _hook("call", node, site, function, *map(self.visit, node.args))
        prepared.keywords = [self.visit(keyword) for keyword in node.keywords]
        return ast.copy_location(ast.Call(prepared, [], []), node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        node.left, node.right = self._operand(node.left), self._operand(node.right)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        node.operand = self._tested(node.operand) if isinstance(node.op, ast.Not) else self._operand(node.operand)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        node.values = [self._tested(value) for value in node.values]
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        if all(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
            return self.generic_visit(node)
        node.left = self._operand(node.left)
        node.comparators = [
            self._wrapped("searched", value) if isinstance(op, ast.In | ast.NotIn) else self._operand(value)
            for op, value in zip(node.ops, node.comparators)
        ]
        return node

    def _visit_with(self, node: N, field: str, hook: str) -> N:
        """Visit a node, one of whose fields goes through a hook."""
        value: Any = self._wrapped(hook, getattr(node, field))
        setattr(node, field, None)
        setattr(self.generic_visit(node), field, value)
        return node

    def _visit_test(self, node: N) -> N:
        return self._visit_with(node, "test", "length")

    visit_If = visit_IfExp = visit_Assert = _visit_test

    def visit_comprehension(self, node: ast.comprehension) -> list[ast.comprehension]:
        """`for a, b in rows` becomes `for row in rows for a, b in [row]`."""
        site, target = self._site(node.iter), node.target
        value = self._unpacking(target, _held(ast.Load, target), site)
        node.iter = self.visit(node.iter) if node.is_async else self._wrapped("items", node.iter)
        node.target, node.ifs = self.visit(target), [self._tested(test) for test in node.ifs]
        if not _unpacks(target):
            return [node]
        outer = ast.comprehension(_held(ast.Store, target), node.iter, [], node.is_async)
        return [outer, ast.comprehension(node.target, ast.List([value], ast.Load()), node.ifs, 0)]

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        """An entry without a key is `**value`."""
        pairs = zip(node.keys, node.values)
        node.values = [self.visit(value) if key else self._wrapped("unpacked", value) for key, value in pairs]
        node.keys = [key and self.visit(key) for key in node.keys]
        return node

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        return self.generic_visit(node) if node.arg else self._visit_with(node, "value", "unpacked")

    def visit_Match(self, node: ast.Match) -> ast.AST:
        patterns = (inner for case in node.cases for inner in ast.walk(case.pattern))
        named = [p.value for p in patterns if isinstance(p, ast.MatchValue) and isinstance(p.value, ast.Attribute)]
        no_parameters = ast.arguments([], [], None, [], [], None, [])
        notes = [ast.Lambda(no_parameters, self.visit(copy.deepcopy(field)).value) for field in named]
        subject = _hook("matched", node.subject, node.subject, self._site(node.subject), *notes)
        node.subject, subject.args[0] = ast.Constant(None), self.visit(node.subject)
        self.generic_visit(node).subject = subject
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        return self._visit_with(node, "guard", "length") if node.guard else self.generic_visit(node)

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.AST:
        return self._visit_with(node, "value", "items")

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        return self._visit_with(node, "value", "use")

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        is_load = isinstance(node.ctx, ast.Load)
        return self._visit_with(node, "value", "unpacked") if is_load else self.generic_visit(node)
