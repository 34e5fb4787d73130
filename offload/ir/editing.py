"""Small edits that many passes make. Each gives back the same object if nothing changes, which keeps caches warm."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.records import replaced

Node = TypeVar("Node", bound=ir.Stmt | ir.Function | ir.Program)

# The most iterations of a loop that is no more than a part of the loop round it: a 3D lattice has 27 directions.
_SHORT = 27


def updated(node: Node, **fields: Any) -> Node:
    for name, value in fields.items():
        if getattr(node, name) != value:
            return replaced(node, fields)
    return node


def map_program(program: ir.Program, change: Callable[[ir.Body], Iterable[ir.Stmt]]) -> ir.Program:
    """Change the program's body, and that of each of its functions."""
    body = tuple(change(program.body))
    functions = tuple(updated(function, body=tuple(change(function.body))) for function in program.functions)
    return updated(program, body=body, functions=functions)


def without_assignment(body: ir.Body) -> tuple[ir.Body, tuple[Expr, ...]]:
    """A body without the `Assign` at its end, and the values that this gave."""
    return (body[:-1], body[-1].values) if body and isinstance(body[-1], ir.Assign) else (body, ())


def with_assignment(body: Iterable[ir.Stmt], variables: Iterable[Var], values: Iterable[Expr]) -> ir.Body:
    """A body that ends by assigning the variables, if there are any and control gets there."""
    body, variables = tuple(body), tuple(variables)
    return (*body, ir.Assign(variables, tuple(values))) if variables and walk.falls_through(body) else body


def lets(variables: Iterable[Var], values: Iterable[Expr]) -> ir.Body:
    return tuple(map(ir.Let, variables, values))


def inlined(stmt: ir.Task | ir.If) -> ir.Body:
    """The statement's first body, standing in its place."""
    body, values = without_assignment(walk.bodies(stmt)[0])
    return (*body, *lets(stmt.results, values))


def as_body(body: ir.Body, values: Sequence[Var], results: Sequence[Var] = ()) -> ir.Body:
    """A copy of the statements that assigns the `values` that they define to `results`, or else to the originals."""
    copy, change = walk.clone(body)
    return with_assignment(copy, results or values, map(change, values))


def keeping(stmt: ir.Stmt, is_wanted: Callable[[Var], bool]) -> ir.Stmt:
    """The statement with only some of the variables that it assigns, gives as results or carries."""

    def kept(variables: tuple[Var, ...], items: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(item for var, item in zip(variables, items) if is_wanted(var))

    match stmt:
        case ir.Assign(variables, values):
            return updated(stmt, vars=kept(variables, variables), values=kept(variables, values))
        case ir.If(results=results) | ir.Block(results=results) | ir.Task(results=results):
            return updated(stmt, results=kept(results, results))
        case ir.For(carried=carried, initial=initial) | ir.Loop(carried=carried, initial=initial):
            return updated(stmt, carried=kept(carried, carried), initial=kept(carried, initial))
    return stmt


def hoisted(body: Iterable[ir.Stmt], may_move: Callable[[ir.Stmt], bool]) -> tuple[list[ir.Stmt], list[ir.Stmt]]:
    """The statements that `may_move` and use no variable of one that stays, and those that stay."""
    moved: list[ir.Stmt] = []
    staying: list[ir.Stmt] = []
    late: set[Var] = set()
    for stmt in body:
        if may_move(stmt) and late.isdisjoint(walk.free_vars([stmt])):
            moved.append(stmt)
        else:
            staying.append(stmt)
            late.update(walk.defines(stmt))
    return moved, staying


def join_neighbours(body: ir.Body, join: Callable[[ir.Stmt, ir.Stmt], ir.Stmt | None]) -> ir.Body:
    """Replace two statements in a row by the one that `join` gives, at any depth, for as long as it gives one."""
    result: list[ir.Stmt] = []
    for stmt in body:
        while result and (joined := join(result[-1], stmt)):
            stmt = joined
            result.pop()
        result.append(stmt)
    return tuple(walk.map_bodies(stmt, lambda inner: join_neighbours(inner, join)) for stmt in result)


def without_declarations(stmt: ir.Stmt) -> ir.Stmt:
    """Once a task's `ins` and `outs` have been checked, they would only count as uses of their arrays."""
    return replace(stmt, ins=None, outs=None) if isinstance(stmt, ir.Task) else stmt


def iteration(loop: ir.For, index: Expr, carried: Iterable[Expr]) -> tuple[ir.Body, tuple[Expr, ...]]:
    """A copy of the loop's body for one iteration, and the values that it carries to the next."""
    body, values = without_assignment(loop.body)
    body, change = walk.clone(body, {loop.index: index, **dict(zip(loop.carried, carried))})
    return body, tuple(map(change, values))


def in_branches(loop: ir.For | ir.Loop, condition: Expr, then: ir.Body, orelse: ir.Body) -> ir.If:
    """A choice between two lists that each stand for the loop, and define the variables that it leaves behind."""
    results = loop.carried if isinstance(loop, ir.For) else ()
    return ir.If(condition, as_body(then, results), as_body(orelse, results), results, span=loop.span)


def has_fallback(stmt: ir.Stmt) -> bool:
    """Whether it is an `If` whose `orelse` is there only for rare calls, and so not worth making fast or large."""
    return isinstance(stmt, ir.If) and isinstance(stmt.condition, Op) and stmt.condition.op == "likely"


def raising_branch(stmt: ir.Stmt) -> Expr | None:
    """The condition of an `If` that does nothing but lead to a `raise` or a handler, as a failed `assert` does."""
    match stmt:
        case ir.If(condition, [*_, last], ()) if walk.throws(last):
            return condition
    return None


def hot_bodies(stmt: ir.Stmt) -> list[ir.Body]:
    return walk.bodies(stmt)[: 1 if has_fallback(stmt) else None]


def map_hot_bodies(stmt: ir.Stmt, change: Callable[[ir.Body], Iterable[ir.Stmt]]) -> ir.Stmt:
    if isinstance(stmt, ir.If) and has_fallback(stmt):
        return updated(stmt, then=tuple(change(stmt.then)))
    return walk.map_bodies(stmt, change)


def trip_count(loop: ir.For) -> int | None:
    """The number of iterations, if that is a constant."""
    return count.low if loop.start.free == loop.stop.free and isinstance(count := loop.trips, Const) else None


def is_short(loop: ir.Stmt) -> bool:
    count = trip_count(loop) if isinstance(loop, ir.For) else None
    return count is not None and count <= _SHORT


def target_inside(stmt: ir.Stmt, around: str) -> str:
    return stmt.target or around if isinstance(stmt, ir.Task) else around


def size(body: Iterable[ir.Stmt]) -> int:
    return sum(1 for _ in walk.statements(body))


def counter(name: str, stop: Expr) -> Var:
    return Var(name, Type.I64, 0, max(stop.high - 1, 0))


def bind(code: list[ir.Stmt], name: str, value: Expr, low: int | None = None, high: int | None = None) -> Expr:
    """Give a compound value a name. The caller may know tighter bounds."""
    if not value.args:
        return value
    var = Var(name, value.type, value.low if low is None else low, value.high if high is None else high)
    code.append(ir.Let(var, value))
    return var


def is_independent(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT


def is_doall(loop: ir.For) -> bool:
    """Whether it is independent, and neither reduces a number nor shares an array."""
    return is_independent(loop) and not loop.carried and not loop.shared


def is_unordered(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and stmt.order is not ir.Order.SEQUENTIAL
