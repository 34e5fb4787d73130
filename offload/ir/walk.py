"""Reading and rewriting the IR."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Block,
    Body,
    Check,
    Exit,
    For,
    Function,
    If,
    Label,
    Let,
    Load,
    Loop,
    Procedure,
    Reduction,
    Return,
    Stmt,
)
from offload.records import replaced
from offload.search import reachable

S = TypeVar("S", bound=Stmt)
T = TypeVar("T")


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    """Each distinct expression once, operands before their users."""
    seen: set[Expr] = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        expr, expanded = pending.pop()
        if expanded:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            pending.append((expr, True))
            pending.extend((arg, False) for arg in reversed(expr.args))


def variables(exprs: Iterable[Expr]) -> set[Var]:
    return {var for expr in exprs for var in expr.free}


def with_args(expr: Expr, args: tuple[Expr, ...]) -> Expr:
    """`expr` on other operands, folded afresh."""
    if args == expr.args:
        return expr
    if isinstance(expr, Op):
        return ops.rebuild(expr, args)
    assert isinstance(expr, Poly)
    atoms = dict(zip(expr.args, args))
    return poly.total(*(poly.product(c, *(atoms[atom] for atom in monomial)) for monomial, c in expr.terms))


class Substitution:
    """Replaces expressions, usually variables, wherever they occur. `mapping` may gain variables not yet met."""

    def __init__(self, mapping: Mapping[Any, Expr] | None = None) -> None:
        self.mapping: dict[Expr, Expr] = dict(mapping or {})

    def __call__(self, expr: Expr) -> Expr:
        known = self.mapping.get(expr)
        if known is None:
            if not expr.args:
                return expr
            known = self.mapping[expr] = with_args(expr, tuple(map(self, expr.args)))
        return known


def substitute(expr: Expr, mapping: Mapping[Any, Expr]) -> Expr:
    return Substitution(mapping)(expr)


def evaluate(expr: Expr, values: Mapping[Var, Any]) -> Any:
    """The value of an expression without inexact maths, given those of its variables."""
    result = substitute(expr, {var: Const(values[var], var.type) for var in expr.free})
    assert isinstance(result, Const), f"{result} does not fold"
    return result.value


def map_parts(value: T, change: Callable[[Expr], Expr]) -> T:
    """An expression, an array, a reduction or a tuple of them, with each expression changed."""
    result: Any = value
    if isinstance(value, Expr):
        result = change(value)
    elif isinstance(value, tuple):
        result = tuple([change(item) if isinstance(item, Expr) else map_parts(item, change) for item in value])
    elif type(value) in _EXPR_FIELDS:
        result = _map_fields(value, _EXPR_FIELDS[type(value)], change)
    return result  # type: ignore[no-any-return]


def _map_fields(node: T, names: Iterable[str], change: Callable[[Expr], Expr]) -> T:
    changed = {}
    for name in names:
        if (old := getattr(node, name)) and (new := map_parts(old, change)) != old:
            changed[name] = new
    return replaced(node, changed) if changed else node


_EXPR_FIELDS: dict[type, tuple[str, ...]] = {
    Array: ("buffer", "offset", "shape", "strides"),
    Reduction: ("vars", "seeds", "others", "merged", "fits"),
}


def parts(value: object) -> list[Expr]:
    """The expressions in an expression, an array or a tuple of them."""
    found: list[Expr] = []
    for item in value if isinstance(value, tuple) else (value,):
        if isinstance(item, Expr):
            found.append(item)
        elif isinstance(item, tuple):
            found += parts(item) if item else ()
        elif isinstance(item, Array):
            found += item.exprs
        elif isinstance(item, Reduction):
            found += item.seeds
    return found


@cache
def _own_fields(cls: Any) -> list[str]:
    """Those of a kind of statement that may hold expressions, other than its bodies."""

    def may_hold(hint: object) -> bool:
        return hint is Any or not isinstance(hint, type) or issubclass(hint, Expr | Array | Reduction | tuple)

    return [each.name for each in fields(cls) if may_hold(each.type) and each.name not in cls.BODIES]


@cache
def _used_fields(cls: Any) -> list[str]:
    # A loop's shared arrays only describe its body.
    return [name for name in _own_fields(cls) if name not in cls.DEFINES and name != "shared"]


def bodies(stmt: Stmt) -> list[Body]:
    return [getattr(stmt, name) for name in stmt.BODIES]


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement at any depth, in source order, parents first."""
    pending = list(body)[::-1]
    while pending:
        stmt = pending.pop()
        yield stmt
        if stmt.BODIES:
            for name in stmt.BODIES[::-1]:
                pending += getattr(stmt, name)[::-1]


def outlined(body: Iterable[Stmt]) -> list[Function]:
    """The functions that the statements apply, directly or through others."""

    def applied(body: Iterable[Stmt]) -> Iterator[Function]:
        calls = (stmt for stmt in statements(body) if isinstance(stmt, Apply | Procedure))
        return (stmt.function if isinstance(stmt, Apply) else stmt.callee for stmt in calls)

    return list(reachable(list(applied(body)), lambda function: applied(function.body)))


def defines(stmt: Stmt) -> list[Var]:
    """The variables that this statement itself defines."""
    if not stmt.DEFINES:
        return []
    if isinstance(stmt, (Let, Load)):
        return [stmt.var]
    found = (stmt.array.buffer,) if isinstance(stmt, Alloc) else tuple(getattr(stmt, name) for name in stmt.DEFINES)
    return list({expr: None for expr in parts(found) if isinstance(expr, Var)})


def joined(stmt: Stmt) -> tuple[Var, ...]:
    """The variables that its bodies assign: a loop's carried ones, or the results of a branch, block or task."""
    return (getattr(stmt, "carried", None) or getattr(stmt, "results", ())) if stmt.BODIES else ()


def uses(stmt: Stmt) -> list[Expr]:
    """The expressions that this statement itself evaluates, before any of its bodies."""
    if isinstance(stmt, Alloc):
        return list(stmt.array.shape)
    if isinstance(stmt, Assign):
        return list(stmt.values)
    if isinstance(stmt, Let):
        return [stmt.value]
    if isinstance(stmt, Load):
        return [*stmt.array.exprs, *stmt.index]
    return parts(tuple([getattr(stmt, name) for name in _used_fields(stmt.__class__)]))  # type: ignore[arg-type]


def operations(statements: Iterable[Stmt]) -> Iterator[Op]:
    """Each distinct one that the statements compute, but not the statements inside them."""
    used = subexpressions(*(expr for stmt in statements for expr in uses(stmt)))
    return (expr for expr in used if isinstance(expr, Op))


def defined_in(body: Iterable[Stmt]) -> set[Var]:
    return {var for stmt in statements(body) for var in defines(stmt)}


def free_vars(body: Iterable[Stmt]) -> set[Var]:
    """The variables that the statements read but do not define."""
    used: set[Var] = set()
    defined: set[Var] = set()
    for stmt in statements(body):
        defined.update(defines(stmt))
        for expr in uses(stmt):
            used |= expr.free
    return used - defined


def map_exprs(stmt: S, change: Callable[[Expr], Expr]) -> S:
    """Change the expressions of one statement, defined and assigned variables too, but not its bodies."""
    return _map_fields(stmt, _own_fields(type(stmt)), change)  # type: ignore[arg-type]


def map_bodies(stmt: S, change: Callable[[Body], Iterable[Stmt]]) -> S:
    if not stmt.BODIES:
        return stmt
    changed = {}
    for name in stmt.BODIES:
        if (new := tuple(change(old := getattr(stmt, name)))) != old:
            changed[name] = new
    return replaced(stmt, changed) if changed else stmt


def rewrite(body: Iterable[Stmt], change: Callable[[Stmt], Stmt | Iterable[Stmt]]) -> Body:
    """Replace each statement by what `change` gives, children first."""
    result: list[Stmt] = []
    for stmt in body:
        new = change(map_bodies(stmt, lambda inner: rewrite(inner, change)) if stmt.BODIES else stmt)
        result.extend((new,) if isinstance(new, Stmt) else new)
    return tuple(result)


def substitute_body(body: Iterable[Stmt], mapping: Mapping[Any, Expr]) -> Body:
    change = Substitution(mapping)
    return rewrite(body, lambda stmt: map_exprs(stmt, change))


def clone(body: Body, mapping: Mapping[Any, Expr] | Substitution | None = None) -> tuple[Body, Substitution]:
    """A copy with its own variables and labels, and the substitution that carries expressions over to it."""
    change = mapping if isinstance(mapping, Substitution) else Substitution(mapping)
    labels: dict[Label, Label] = {}
    for stmt in statements(body):
        change.mapping.update({var: var.fresh() for var in defines(stmt)})
        if isinstance(stmt, Block):
            labels[stmt.label] = Label(stmt.label.name)

    def copy(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Block | Exit) and stmt.label in labels:
            stmt = replace(stmt, label=labels[stmt.label])
        return map_exprs(stmt, change)

    return rewrite(body, copy), change


def copy_of(stmt: S, mapping: Mapping[Any, Expr] | None = None) -> tuple[S, Substitution]:
    """`clone` for one statement."""
    [copy], change = clone((stmt,), mapping)
    assert isinstance(copy, type(stmt))
    return copy, change


def exits(body: Iterable[Stmt]) -> set[Label]:
    """The labels outside the statements to which they may jump."""
    inside = list(statements(body))
    return {s.label for s in inside if isinstance(s, Exit)} - {s.label for s in inside if isinstance(s, Block)}


def raises(stmt: Stmt) -> bool:
    """Whether this is the user's own `raise`, or the failure of an `assert`, outside any `parallel_loop`."""
    return isinstance(stmt, Return) and stmt.fault is not None


def throws(stmt: Stmt) -> bool:
    """As `raises`, or a jump to a handler."""
    return raises(stmt) or (isinstance(stmt, Exit) and stmt.label.is_handler)


def falls_through(body: Body) -> bool:
    """Whether control may reach the end of the list."""
    match body[-1:]:
        case [Exit() | Return() | Loop()]:
            return False
        case [Check(ok=ok)]:
            return ok is not ops.FALSE
        case [If(then=then, orelse=orelse)]:
            return falls_through(then) or falls_through(orelse)
        case [Block(label=label, body=inner)]:
            return falls_through(inner) or label in exits(inner)
        case [last] if last.BODIES == ("body",) and not isinstance(last, For):
            return falls_through(bodies(last)[0])
    return True
