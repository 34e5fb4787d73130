"""Telling numbers from arrays without types, from how a function uses its variables."""

import ast
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

_COUNTING = frozenset({"range", "loop", "parallel_loop"})
_GIVE_NUMBERS = frozenset({"len", "int", "float", "bool", "round"})
_OF_NUMBERS_TOO = frozenset({"real", "imag", "conjugate", "bit_count"})


def guess_ranks(function: ast.AST, samples: Mapping[str, object]) -> dict[str, int]:
    """0 for a number; for an array, the most subscripts that it is seen to take. Samples settle their names."""
    ranks: dict[str, int] = {}
    for node in ast.walk(function):
        for expr, rank in _evidence(node):
            if name := dotted(expr):
                ranks[name] = max(rank, ranks.get(name, 0))
    known = {name: rank_of(value) for name, value in samples.items()}
    return ranks | {name: rank for name, rank in known.items() if rank is not None}


def rank_of(value: object) -> int | None:
    if isinstance(value, int | float | complex | str | np.number | np.bool_ | None):
        return 0
    return max(value.ndim, 1) if isinstance(value, np.ndarray) else None


def dotted(expr: ast.AST | None) -> str | None:
    """`a` or `self.a`."""
    if isinstance(expr, ast.Attribute):
        owner = dotted(expr.value)
        return owner and f"{owner}.{expr.attr}"
    return expr.id if isinstance(expr, ast.Name) else None


def subscripts(expr: ast.expr) -> tuple[ast.expr, Sequence[ast.expr]]:
    """`a[i][j, :]` is `a` with three subscripts."""
    if not isinstance(expr, ast.Subscript):
        return expr, []
    base, outer = subscripts(expr.value)
    return base, [*outer, *(expr.slice.elts if isinstance(expr.slice, ast.Tuple) else [expr.slice])]


def _evidence(node: ast.AST) -> Iterator[tuple[ast.AST, int]]:
    match node:
        case ast.Subscript():
            base, index = subscripts(node)
            yield base, len(index)
        case ast.Attribute(owner, name) if name not in _OF_NUMBERS_TOO:
            yield owner, 1
        case ast.Call(ast.Name("len"), [sized]):
            yield sized, 1
        case ast.Call(ast.Name("range"), bounds):
            yield from ((bound, 0) for bound in bounds)
        case ast.For(target, ast.Call(ast.Name(name))) if name in _COUNTING:
            yield from ((index, 0) for index in ast.walk(target))
        case ast.If(ast.Compare(left, [op], [right])) | ast.While(ast.Compare(left, [op], [right])):
            if not isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
                yield from ((left, 0), (right, 0))
        case ast.Assign(targets, value) if _is_number(value):
            yield from ((target, 0) for target in targets)
        case ast.arg(name, ast.Name("int" | "float" | "bool")):
            yield ast.Name(name), 0


def _is_number(value: ast.expr) -> bool:
    match value:
        case ast.Constant(number) | ast.UnaryOp(operand=ast.Constant(number)):
            return isinstance(number, int | float | complex)
        case ast.Call(ast.Name(name)):
            return name in _GIVE_NUMBERS
    return False
