"""The statements that fold a value into a place, such as `s += v` and `m = max(m, v)`."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from offload.rewrite.source.scopes import bindings, reads

_OPERATORS = {ast.Add: "+", ast.Sub: "+", ast.Mult: "*", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
_EXTREMES = {"min": "min", "minimum": "min", "max": "max", "maximum": "max"}


@dataclass(frozen=True)
class Update:
    """`operands` are the reads of the old value that are part of it. `companions` are assigned along with it."""

    operator: str
    target: ast.expr
    operands: tuple[ast.expr, ...]
    companions: tuple[ast.AST, ...] = ()


def update_in(stmt: ast.AST) -> Update | None:
    match stmt:
        case ast.AugAssign(target, op) if type(op) in _OPERATORS:
            return Update(_OPERATORS[type(op)], target, (target,))
        case ast.Assign([target], value) if _is_stable(target):
            return next(_folds(target, value), None)
        case ast.If(test, body, []) if all(isinstance(inner, ast.Assign) for inner in body):
            return _selection(test, body)
    return None


def _is_stable(target: ast.expr) -> bool:
    """Whether evaluating it twice, or not at all, makes no difference."""
    calls = (node.func for node in ast.walk(target) if isinstance(node, ast.Call))
    return all(isinstance(callee, ast.Name) and callee.id in ("int", "len", "min", "max", "abs") for callee in calls)


def _same(a: ast.expr, b: ast.expr) -> bool:
    return ast.unparse(a) == ast.unparse(b)


def _folds(target: ast.expr, value: ast.expr) -> Iterator[Update]:
    operator = _operator(value)
    if operator:
        yield from (Update(operator, target, (term,)) for term in _terms(value, operator) if _same(term, target))
    elif isinstance(value, ast.IfExp):
        for old, new, kept in ((value.orelse, value.body, False), (value.body, value.orelse, True)):
            if _same(old, target) and (found := _comparison(value.test, target, new)):
                yield Update("min" if (found[0] == "min") != kept else "max", target, (found[1], old))


def _operator(value: ast.expr) -> str | None:
    match value:
        case ast.BinOp(op=op):
            return _OPERATORS.get(type(op))
        case ast.BoolOp(op) if _is_stable(value):
            return type(op).__name__.lower()
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np" | "numpy"), name), [_, _, *_], []):
            return _EXTREMES.get(name)
    return None


def _terms(value: ast.expr, operator: str) -> list[ast.expr]:
    """The operands of a chain of one operator, less those that are subtracted."""
    parts: list[ast.expr] = []
    match value:
        case _ if _operator(value) != operator:
            return [value]
        case ast.BinOp(left, op, right):
            parts = [left] if isinstance(op, ast.Sub) else [left, right]
        case ast.BoolOp(values=parts) | ast.Call(args=parts):
            pass
    return [term for part in parts for term in _terms(part, operator)]


def _comparison(test: ast.expr, target: ast.expr, new: ast.expr) -> tuple[str, ast.expr] | None:
    """Of `new < target` and the like: which extreme it looks for, and its read of the target."""
    match test:
        case ast.BoolOp(ast.And(), values):
            return next(filter(None, (_comparison(value, target, new) for value in values)), None)
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], [right]):
            low, high = (left, right) if isinstance(op, ast.Lt | ast.LtE) else (right, left)
            if _same(low, new) and _same(high, target):
                return "min", high
            if _same(high, new) and _same(low, target):
                return "max", low
    return None


def _selection(test: ast.expr, body: list[ast.stmt]) -> Update | None:
    """`if v < best: best, where = v, i`."""
    pairs = [pair for stmt in body if isinstance(stmt, ast.Assign) for pair in _pairs(stmt)]
    if len(pairs) > 1 and not all(isinstance(target, ast.Name) for target, _ in pairs):
        return None
    assigned = {name for name, _ in bindings(body)}
    if any(name.id in assigned for stmt in body for name in reads(stmt)):
        return None
    for target, value in pairs:
        if _is_stable(target) and (found := _comparison(test, target, value)):
            return Update(found[0], target, (found[1],), tuple(other for other, _ in pairs if other is not target))
    return None


def _pairs(stmt: ast.Assign) -> Iterator[tuple[ast.expr, ast.expr]]:
    for target in stmt.targets:
        if isinstance(target, ast.Tuple) and isinstance(stmt.value, ast.Tuple):
            yield from zip(target.elts, stmt.value.elts)
        else:
            yield target, stmt.value
