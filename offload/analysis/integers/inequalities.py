"""Conditions on integers as polynomials that are at least zero. All arithmetic here is on true values."""

from math import gcd

from offload.ir import ops, poly
from offload.ir.expr import Expr, Monomial, Op
from offload.ir.types import Type
from offload.search import reachable

# Stands for `polynomial >= 0`.
Inequality = dict[Monomial, int]


def is_integer(value: Expr) -> bool:
    """Whether every value that it takes is an int64."""
    return value.type.is_int and value.high <= Type.I64.high


def terms(value: Expr) -> Inequality:
    """The polynomial of an integer of any width."""
    return poly.terms(ops.cast(value, Type.I64))


def shifted(polynomial: poly.Coefficients, constant: int) -> Inequality:
    return poly.plus(polynomial, {(): constant})


def at_most(a: Expr, b: Expr, gap: int = 0) -> Inequality:
    """`a + gap <= b`."""
    return shifted(poly.plus(terms(b), terms(a), -1), -gap)


def opposite(inequality: Inequality) -> Inequality:
    return poly.plus({(): -1}, inequality, -1)


def within(polynomial: poly.Coefficients, type: Type) -> list[Inequality]:
    return [shifted(polynomial, -type.low), poly.plus({(): type.high}, polynomial, -1)]


def between_multiples(value: Expr, unit: Expr, low: int, high: int) -> list[Inequality]:
    """`low * unit <= value < high * unit`."""
    return [opposite(poly.plus(terms(value), terms(unit), -high)), poly.plus(terms(value), terms(unit), -low)]


def unwrapped(op: str, args: tuple[Expr, ...]) -> Inequality:
    """The true result of `add`, `sub`, `mul` or `neg` on integers of any width."""
    return poly.unwrapped(op, *(ops.cast(arg, Type.I64) for arg in args))


def inequalities(condition: Expr) -> list[Inequality] | None:
    """Inequalities that together mean just what one comparison or overflow test does, if there are such."""
    match condition:
        case Op("lt" | "le" as op, (a, b)) if is_integer(a) and is_integer(b):
            return [at_most(a, b, op == "lt")]
        case Op("lt", (Op("cast", (a,)), b)) if b.type is Type.U64 and is_integer(a) and is_integer(b):
            return [terms(a), at_most(a, b, 1)]
        case Op("eq", (a, b)) if is_integer(a) and is_integer(b):
            return [at_most(a, b), at_most(b, a)]
        case Op(op, args) if op in ops.FITS:
            return within(unwrapped(op[:3], args), Type.I64)
    return None


def evidently_imply(premises: list[Inequality], goals: list[Inequality]) -> bool:
    """Whether static bounds show that each goal is no harder to meet than some premise."""
    return all(any(poly.bounds(poly.plus(goal, known, -1))[0] >= 0 for known in premises) for goal in goals)


def tightened(inequality: Inequality) -> Inequality:
    """The same integer solutions, with no common factor."""
    factor = gcd(*(c for monomial, c in inequality.items() if monomial))
    return inequality if factor < 2 else {m: c // factor for m, c in inequality.items() if c // factor}


def direction(inequality: Inequality) -> frozenset[tuple[Monomial, int]]:
    """Equal for inequalities that differ only in their constant."""
    return frozenset(item for item in inequality.items() if item[0])


def quotient(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    rest = list(monomial)
    for atom in divisor:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def split(polynomial: poly.Coefficients, atom: Expr) -> tuple[Inequality, Inequality]:
    """`(factor, rest)` such that the polynomial is `factor * atom + rest`."""
    factor, rest = {}, {}
    for monomial, coefficient in polynomial.items():
        others = quotient(monomial, (atom,))
        if others is None:
            rest[monomial] = coefficient
        else:
            factor[others] = coefficient
    return factor, rest


def replaced(polynomial: poly.Coefficients, atom: Expr, value: poly.Coefficients) -> Inequality:
    factor, rest = split(polynomial, atom)
    if any(atom in monomial for monomial in factor):
        factor = replaced(factor, atom, value)
    return poly.plus(rest, poly.times(factor, value))


def plain(condition: Expr) -> Expr:
    """The same condition, with no `likely` on top, and a `not` there only if it cannot move inside."""
    match condition:
        case Op("likely", (inner,)):
            return plain(inner)
        case Op("not", (Op("likely", (inner,)),)):
            return plain(ops.not_(inner))
        case Op("not", (Op("and" | "or" as op, (a, b)),)):
            return plain(ops.apply("or" if op == "and" else "and", ops.not_(a), ops.not_(b)))
    return condition


def conjuncts(condition: Expr) -> list[Expr]:
    """Conditions, none of them an `and`, that together mean the same."""
    found = reachable([plain(condition)], lambda part: map(plain, reversed(part.args)) if _is_and(part) else ())
    return [part for part in found if not _is_and(part)]


def _is_and(condition: Expr) -> bool:
    return isinstance(condition, Op) and condition.op == "and"
