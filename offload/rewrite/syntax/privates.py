"""Variables that a `parallel_loop` makes on some paths only, as with the `k` of `for k in range(n): ... break`.

Python would hand an iteration that did not set one the value of an earlier iteration. That would be a race, so here
each iteration starts without them, and the loop needs no order.
"""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from offload.rewrite.context import Context
from offload.rewrite.core.values import UNBOUND
from offload.rewrite.source.liveness import end_of, start_of
from offload.rewrite.source.scopes import bound_names, own_nodes, parameter_names

_Position = tuple[int, int]


@contextmanager
def iteration_of(cx: Context, loop: ast.For) -> Iterator[None]:
    """Round the lowering of the body. After it, a variable that it did not set has its earlier value again."""
    owner, source = cx.frame.owner, cx.frame.function.source
    candidates = bound_names(loop.body).intersection(source.liveness.head[loop], cx.frame.names) - source.cells
    names = [
        name for name in sorted(candidates) if _is_set_first(name, loop) and not _comes_in(name, loop, source.node)
    ]
    earlier = {name: cx.state.get(owner, {}).get(name, UNBOUND) for name in names}
    for name in names:
        cx.set(owner, name, UNBOUND)
    with cx.within(private=cx.scope.private | {(owner, name) for name in names}):
        yield
    for name, old in earlier.items():
        new = cx.state.get(owner, {}).get(name, UNBOUND)
        cx.set(owner, name, cx.each(new, lambda option: old if option == UNBOUND else option))  # noqa: B023


def _is_set_first(name: str, loop: ast.For) -> bool:
    """Whether the body reads it, but only below an assignment. A reduction reads it first."""
    nodes = list(own_nodes(loop.body))
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    reads = [start_of(node) for node in uses if isinstance(node.ctx, ast.Load) or node in updated]
    if not reads or any(isinstance(node.ctx, ast.Del) for node in uses):
        return False
    return any(done <= min(reads) and name in bound_names(targets) for targets, done in _assignments(nodes))


def _assignments(nodes: Sequence[ast.AST]) -> Iterator[tuple[Sequence[ast.expr], _Position]]:
    for node in nodes:
        match node:
            case ast.Assign(targets):
                yield targets, end_of(node)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value) | ast.For(target, value):
                yield [target], end_of(value)


def _comes_in(name: str, loop: ast.For, function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> bool:
    """Whether the function may mean it to have a value before the loop: more than what another loop left behind."""

    def binds(node: ast.AST) -> bool:
        if node is loop or (isinstance(node, ast.For | ast.While) and loop not in ast.walk(node)):
            return False
        if isinstance(node, ast.If | ast.With | ast.For | ast.While):
            return any(map(binds, ast.iter_child_nodes(node)))
        return name in bound_names([node])

    body: Sequence[ast.stmt] = function.body if isinstance(function.body, list) else ()
    return name in parameter_names(function.args) or any(
        binds(stmt) for stmt in body if start_of(stmt) <= start_of(loop)
    )
