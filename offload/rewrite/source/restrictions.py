"""Syntax that no target can run, refused before any types are known."""

import ast
from collections.abc import Iterator, Sequence

from offload.errors import CompileError
from offload.rewrite.source.definitions import Source
from offload.rewrite.source.scopes import bound_names, jumps_out, own_nodes

USE_HOST = "move this step into a `@host` function, which runs in the interpreter"

_REFUSED: dict[type[ast.AST], str] = {
    ast.TryStar: "`except*`",
    ast.Await: "`await`",
    ast.AsyncFunctionDef: "`async`",
    ast.ClassDef: "a class definition",
    ast.MatchMapping: "a mapping pattern",
}


def check_syntax(source: Source) -> None:
    if isinstance(source.node, ast.AsyncFunctionDef):
        raise CompileError("`async` cannot be compiled", source.span(source.node), "call a section from the coroutine")
    if source.is_generator:
        fix = "make it a plain function, and decorate the function that loops over it"
        first = next(node for node in own_nodes(source.body) if isinstance(node, ast.Yield | ast.YieldFrom))
        raise CompileError("a section cannot `yield`, though its helpers can", source.span(first), fix)
    for node in _surely_compiled(source.body):
        match node:
            case ast.Global() if written := bound_names(source.body).intersection(node.names):
                fix = f"return the new value, keep it in an array, or {USE_HOST}"
                raise CompileError(f"writing the global `{min(written)}` cannot be compiled", source.span(node), fix)
            case ast.For(iter=ast.Call(ast.Name("parallel_loop") | ast.Attribute(attr="parallel_loop"))):
                check_parallel_body(source, node)
            case _ if type(node) in _REFUSED:
                raise CompileError(f"{_REFUSED[type(node)]} cannot be compiled", source.span(node), USE_HOST)


def _surely_compiled(body: Sequence[ast.stmt]) -> Iterator[ast.AST]:
    """What no test of the arguments' types can skip. Lowering refuses the rest if it gets there."""
    for stmt in body:
        if isinstance(stmt, ast.For | ast.While | ast.With):
            yield stmt
            yield from _surely_compiled(stmt.body)
        elif not any(isinstance(node, ast.If | ast.IfExp | ast.Match | ast.Try) for node in own_nodes([stmt])):
            yield from own_nodes([stmt])
        if jumps_out([stmt]):
            return


def check_parallel_body(source: Source, loop: ast.For) -> None:
    for jump in (node for kind in (ast.Break, ast.Return) for node in jumps_out(loop.body) if isinstance(node, kind)):
        raise CompileError(
            f"`{type(jump).__name__.lower()}` cannot leave a `parallel_loop`, whose iterations have no order",
            source.span(jump),
            "use `range`, or set a flag (`found = True`) and `continue`",
        )
