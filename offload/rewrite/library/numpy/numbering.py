"""Value numbering for whole arrays, while lowering: the two masks of `a[a > 0] = f(a[a > 0])` are one.

Two temporary arrays are equal if the same loops filled them from equal arrays, and nothing has written to any since.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr
from offload.rewrite.core import builder
from offload.rewrite.core.values import View

_COMPARED = (ir.For, ir.If, ir.Assign, ir.Let, ir.Load, ir.Store, ir.Check)


def flattened(body: Sequence[ir.Stmt]) -> list[ir.Stmt]:
    return list(walk.statements(builder.resolve(body)))


def written_by(body: Sequence[ir.Stmt]) -> set[Expr] | None:
    """The buffers that the statements store to and did not make, or None if they may store anywhere."""
    inside = flattened(body)
    if any(isinstance(stmt, ir.Host | ir.Call | ir.Foreign) for stmt in inside):
        return None
    made = {stmt.array.buffer for stmt in inside if isinstance(stmt, ir.Alloc)}
    return {stmt.array.buffer for stmt in inside if isinstance(stmt, ir.Store)} - made


def are_equal(body: Sequence[ir.Stmt], first: View, second: View) -> bool:
    """Whether the two surely have the same elements at the end of these statements."""
    births = {stmt.array: k for k, stmt in enumerate(body) if isinstance(stmt, ir.Alloc)}

    def filling(array: ir.Array) -> list[ir.Stmt] | None:
        """The nest that follows its allocation, if the array and all that the nest read are still as it left them."""
        rest = [stmt for stmt in body[births.get(array, len(body)) + 1 :] if not isinstance(stmt, ir.Check)]
        is_kept = written_by(rest[:1]) == {array.buffer} and written_by(rest[1:]) == set()
        return flattened(rest[:1]) if is_kept else None

    @cache
    def same(a: ir.Array, b: ir.Array) -> bool:
        if a.buffer is b.buffer or replace(b, buffer=a.buffer) != a:
            return a == b
        ours, theirs, rename = filling(a), filling(b), walk.Substitution({b.buffer: a.buffer})
        if ours is None or theirs is None or list(map(_outline, ours)) != list(map(_outline, theirs)):
            return False
        for x, y in zip(ours, theirs):
            if isinstance(x, ir.Load) and isinstance(y, ir.Load):
                if x.array.buffer is a.buffer or not same(x.array, y.array):
                    return False
                y = replace(y, array=x.array)
            rename.mapping.update(zip(walk.defines(y), walk.defines(x)))
            if not isinstance(x, _COMPARED) or walk.uses(x) != list(map(rename, walk.uses(y))):
                return False
        return True

    return replace(second, base=first.base) == first and same(first.base, second.base)


def _outline(stmt: ir.Stmt) -> tuple[object, ...]:
    return type(stmt), *map(len, walk.bodies(stmt)), *(var.type for var in walk.defines(stmt))
