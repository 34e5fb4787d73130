"""Procedural abstraction: in a long program, nests that differ only in variables and constants share a function.

    for i: t[i] = a[i] * 3.0            def nest(x, y, c): for i: x[i] = y[i] * c
    for j: u[j] = t[j] * 6.0     ->     nest(t, a, 3.0); nest(u, t, 6.0)

Legal for a nest that needs nothing of its function's frame, and whose buffers are all different memory. A program that
may fuse multiplies and adds stays whole, as there LLVM's passes decide the bits. Runs last, on scheduled code.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from typing import Any

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import is_short, size
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.statements import Fork, Pace, ThreadCount
from offload.targets.cpu.toolchain import PIECE

_MOVABLE = (
    ir.Let,
    ir.Assign,
    ir.Access,
    ir.Check,
    ir.Apply,
    ir.If,
    ir.Block,
    ir.Exit,
    ir.For,
    ir.Loop,
    ThreadCount,
    Pace,
)
# These get the same instruction for a constant as for a variable.
_ANY_OPERAND = {"add", "sub", "mul", "lt", "le", "select"}


def share_nests(program: ir.Program) -> ir.Program:
    if _own_size(program.body) < tuning.LONG_PROGRAM or any(map(_may_fuse, walk.statements(program.body))):
        return program
    alike: defaultdict[object, list[_Form]] = defaultdict(list)
    for form in map(_Form, _nests(program.body, Aliasing(program))):
        alike[form.key].append(form)
    calls = {nest: call for forms in alike.values() if len(forms) > 1 for nest, call in _calls(forms)}

    def calling(body: ir.Body) -> Iterator[ir.Stmt]:
        return (calls.get(stmt) or walk.map_bodies(stmt, calling) for stmt in body)

    return replace(program, body=tuple(calling(program.body)))


def _own_size(body: ir.Body) -> int:
    """The body of a `Fork` is a function already."""
    return len(body) + sum(_own_size(inner) for s in body if not isinstance(s, Fork) for inner in walk.bodies(s))


def _may_fuse(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and stmt.fastmath


def _nests(body: ir.Body, aliasing: Aliasing) -> Iterator[ir.Stmt]:
    """The outermost that may move. A loop that is long enough to be the program itself is looked into."""
    for stmt in body:
        if not effects(stmt).loops:
            continue
        is_long = size([stmt]) >= tuning.LONG_PROGRAM
        if not is_long and _may_move(stmt, aliasing):
            yield stmt
        elif not isinstance(stmt, ir.For | ir.Loop) or (is_long and type(stmt) in (ir.For, ir.Loop)):
            for inner in walk.bodies(stmt):
                yield from _nests(inner, aliasing)


def _may_move(nest: ir.Stmt, aliasing: Aliasing) -> bool:
    inside, own = list(walk.statements([nest])), variables_of(nest)
    roots = [root for var in walk.free_vars([nest]) if var.type is Type.BUFFER for root in aliasing.roots(var)]
    return (
        all(isinstance(stmt, _MOVABLE) for stmt in inside)
        and all(own.issuperset(stmt.vars) for stmt in inside if isinstance(stmt, ir.Assign))
        and not (effects(nest).leaves or any(var.type is Type.BUFFER for var in own))
        and len(roots) == len(set(roots))
        # A call would cost as much as a few iterations.
        and any(isinstance(stmt, ir.For | ir.Loop) and not is_short(stmt) for stmt in inside)
    )


class _Form:
    """Nests have equal keys if they differ only in their `leaves`, which then match one to one."""

    def __init__(self, nest: ir.Stmt) -> None:
        self.nest, self.leaves = nest, list[Expr]()
        # Expressions and labels in the order met, and how each expression is made from earlier ones.
        self._numbers: dict[object, int] = {}
        self._definitions: list[object] = []
        self._fixed: set[Const] = set()
        # A constant that must stay in one place stays in all.
        self.key = self._spelt(nest), *self._definitions, *[leaf if leaf in self._fixed else 0 for leaf in self.leaves]

    def _spelt(self, item: Any) -> object:
        if isinstance(item, Const):
            self._fixed.add(item)
            return item
        if isinstance(item, Expr | ir.Label):
            return self._number(item)
        if type(item) is tuple:
            return tuple(map(self._spelt, item))
        if isinstance(item, ir.Stmt | ir.Array | ir.Reduction):
            return type(item), *[self._spelt(getattr(item, name)) for name in _meaningful(type(item))]  # type: ignore[arg-type]
        return (item,)

    def _number(self, item: Expr | ir.Label) -> int:
        if item not in self._numbers:
            parts: object = None
            if isinstance(item, Op):
                is_open = item.op in _ANY_OPERAND and item.args[-1].type.is_float
                parts = item.op, *map(self._number if is_open else self._spelt, item.args)
            elif isinstance(item, Poly):
                parts = self._spelt(item.terms)
            elif isinstance(item, Expr):
                self.leaves.append(item)
            self._numbers[item] = len(self._numbers)
            if isinstance(item, Expr):
                self._definitions.append((type(item), item.type, item.low, item.high, parts))
        return self._numbers[item]


@cache
def _meaningful(cls: Any) -> list[str]:
    return [field.name for field in fields(cls) if field.compare and field.name != "span"]


def _calls(forms: list[_Form]) -> Iterator[tuple[ir.Stmt, ir.Stmt]]:
    first, free = forms[0], walk.free_vars([forms[0].nest])
    columns = [column for column in zip(*(form.leaves for form in forms)) if _is_given(column, free)]
    given = {old: old.fresh() if isinstance(old, Var) else Var("constant", old.type) for old, *_ in columns}
    copy, _ = walk.copy_of(first.nest, given)
    results = walk.joined(copy)
    callee = ir.Function(PIECE, tuple(given.values()), tuple(var.type for var in results), (copy, ir.Return(results)))
    for k, form in enumerate(forms):
        nest, done, args = form.nest, effects(form.nest), tuple(column[k] for column in columns)
        yield nest, ir.Procedure(callee.name, args, walk.joined(nest), done.reads, done.writes, callee=callee)


def _is_given(column: tuple[Expr, ...], free: set[Var]) -> bool:
    return len(set(column)) > 1 if isinstance(column[0], Const) else column[0] in free
