"""Which names a piece of syntax binds, captures and still needs."""

import ast
from collections.abc import Iterable, Iterator, Sequence

Names = frozenset[str]

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node of one function's scope. Nested functions appear, but not what is in them."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.comprehension):
            pending += [*node.ifs, node.iter]
        elif not isinstance(node, _FUNCTIONS):
            pending += list(ast.iter_child_nodes(node))[::-1]


def bound_names(roots: Iterable[ast.AST]) -> Names:
    names: set[str] = set()
    for node in own_nodes(roots):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.MatchAs | ast.MatchStar) and node.name:
            names.add(node.name)
    return frozenset(names)


def read_names(roots: Iterable[ast.AST]) -> Names:
    nodes = [node for root in roots for node in ast.walk(root)]
    updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    read = [node for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store)]
    return frozenset(node.id for node in (*read, *updated) if isinstance(node, ast.Name))


def parameter_names(arguments: ast.arguments) -> list[str]:
    """In the order of a code object's variables."""
    every = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg]
    return [parameter.arg for parameter in every if parameter]


def local_names(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Names:
    body: Sequence[ast.AST] = function.body if isinstance(function.body, list) else [function.body]
    outer = {name for node in own_nodes(body) if isinstance(node, ast.Nonlocal | ast.Global) for name in node.names}
    return (bound_names(body) - outer).union(parameter_names(function.args))


def captured_names(body: Sequence[ast.AST]) -> Names:
    names: set[str] = set()
    for node in own_nodes(body):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            names |= {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} - local_names(node)
        elif isinstance(node, ast.Assign | ast.Return) and isinstance(node.value, ast.GeneratorExp):
            names |= read_names([node.value])
    return frozenset(names)


class Liveness:
    """The names that may still be read: `after` a statement, and at the `head` of each trip round a loop.

    Joins drop the others, so a loop carries only what it must.
    """

    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.head: dict[ast.stmt, Names] = {}
        self._jumps: list[tuple[Names, Names]] = []
        self._exposed: dict[ast.stmt, Names] = {}
        self._block(body, frozenset())

    def _block(self, body: Sequence[ast.stmt], live: Names) -> Names:
        for stmt in reversed(body):
            self.after[stmt] = live
            live = self._statement(stmt, live)
        return live

    def _statement(self, stmt: ast.stmt, live: Names) -> Names:
        match stmt:
            case ast.If():
                return read_names([stmt.test]) | self._block(stmt.body, live) | self._block(stmt.orelse, live)
            case ast.For() | ast.While():
                return self._loop(stmt, live)
            case ast.With():
                return read_names(stmt.items) | self._block(stmt.body, live)
            case ast.Match():
                tests = [stmt.subject, *(c.pattern for c in stmt.cases), *(c.guard for c in stmt.cases if c.guard)]
                return live.union(read_names(tests), *(self._block(case.body, live) for case in stmt.cases))
            case ast.Break() | ast.Continue():
                return self._jumps[-1][isinstance(stmt, ast.Continue)]
            case ast.Return() | ast.Raise():
                return read_names([stmt])
            case ast.Assign():
                return live - _plain_names(stmt.targets) | read_names([stmt])
            case ast.AnnAssign() if stmt.value:
                return live - _plain_names([stmt.target]) | read_names([stmt])
        return live | read_names([stmt])

    def _loop(self, loop: ast.For | ast.While, live: Names) -> Names:
        killed = _plain_names([loop.target]) if isinstance(loop, ast.For) else frozenset()
        if loop not in self._exposed:
            # What a trip reads before it writes does not depend on what follows the loop.
            self._jumps.append((frozenset(), frozenset()))
            self._exposed[loop] = self._block(loop.body, frozenset()) - killed
            self._jumps.pop()
        tested = read_names([loop.target if isinstance(loop, ast.For) else loop.test])
        head = self.head[loop] = live | self._block(loop.orelse, live) | self._exposed[loop] | tested
        self._jumps.append((live, head))
        self._block(loop.body, head)
        self._jumps.pop()
        return head | read_names([loop.iter]) if isinstance(loop, ast.For) else head


def _plain_names(targets: Iterable[ast.expr]) -> Names:
    names: set[str] = set()
    for target in targets:
        if isinstance(target, ast.Name):
            names.add(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            names |= _plain_names(target.elts)
    return frozenset(names)
