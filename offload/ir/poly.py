"""Exact int64 arithmetic, kept as polynomials so that equal index expressions are one object."""

from collections.abc import Mapping
from functools import partial, reduce

from offload.ir.expr import Const, Expr, Monomial, Op, Poly, remembered
from offload.ir.types import Type

Coefficients = Mapping[Monomial, int]

_MOST_TERMS = 16
_HIGHEST_DEGREE = 5
_ZERO: Expr = Const(0)
_ONE: Expr = Const(1)


def terms(value: Expr | int) -> dict[Monomial, int]:
    """The coefficient of each monomial; `()` is the constant's."""
    if isinstance(value, Poly):
        return dict(value.terms)
    if isinstance(value, Const):
        value = int(value.value)
    if isinstance(value, int):
        return {(): value} if value else {}
    assert value.type is Type.I64, f"{value} is {value.type}"
    return {(value,): 1}


def bounds(coefficients: Coefficients, magnitude: int = 0) -> tuple[int, int]:
    """The least and greatest true value, which may lie outside 64 bits. No atom exceeds `magnitude`, if it is given."""
    low = high = 0
    for monomial, coefficient in coefficients.items():
        least = most = coefficient
        for atom in monomial:
            a, b = (max(atom.low, -magnitude), min(atom.high, magnitude)) if magnitude else (atom.low, atom.high)
            if least == most:
                least, most = (least * a, least * b) if least > 0 else (least * b, least * a)
            else:
                products = least * a, least * b, most * a, most * b
                least, most = min(products), max(products)
        low, high = low + least, high + most
    return low, high


def plus(a: Coefficients, b: Coefficients, scale: int = 1) -> dict[Monomial, int]:
    total = dict(a)
    for monomial, coefficient in b.items():
        total[monomial] = total.get(monomial, 0) + scale * coefficient
    return {monomial: c for monomial, c in total.items() if c} if 0 in total.values() else total


def times(a: Coefficients, b: Coefficients) -> dict[Monomial, int]:
    product: dict[Monomial, int] = {}
    for left, x in a.items():
        for right, y in b.items():
            monomial = tuple(sorted(left + right, key=lambda atom: atom.key)) if left and right else left or right
            product[monomial] = product.get(monomial, 0) + x * y
    return {monomial: c for monomial, c in product.items() if c}


def representable(coefficients: Coefficients) -> bool:
    return len(coefficients) <= _MOST_TERMS and all(
        len(m) <= _HIGHEST_DEGREE and Type.I64.low <= c <= Type.I64.high for m, c in coefficients.items()
    )


def build(coefficients: Coefficients) -> Expr:
    """The expression with these coefficients, each of which must fit 64 bits."""
    items = sorted(coefficients.items(), key=lambda item: (not item[0], [atom.key for atom in item[0]]))
    match items:
        case []:
            return Const(0)
        case [((), constant)]:
            return Const(constant)
        case [((atom,), 1)]:
            return atom
    return Poly(tuple(items), bounds(coefficients))


def unwrapped(op: str, a: Expr | int, b: Expr | int = 0) -> dict[Monomial, int]:
    """The true result of `add`, `sub`, `mul` or `neg`."""
    left, right = (terms(b), terms(a)) if op == "neg" else (terms(a), terms(b))
    return times(left, right) if op == "mul" else plus(left, right, 1 if op == "add" else -1)


def fits(coefficients: Coefficients, magnitude: int = 0) -> bool:
    low, high = bounds(coefficients, magnitude)
    return Type.I64.low <= low and high <= Type.I64.high


@remembered
def exact(op: str, a: Expr | int, b: Expr | int) -> Expr:
    result = unwrapped(op, a, b)
    if representable(result):
        return build(result)
    # Too large to normalise: wrapping arithmetic gives the same value, as an atom.
    return Op(op, (build(terms(a)), build(terms(b))), Type.I64, bounds(result) if fits(result) else None)


add, sub, mul = partial(exact, "add"), partial(exact, "sub"), partial(exact, "mul")


def total(*values: Expr | int) -> Expr:
    return reduce(add, values, _ZERO)


def product(*values: Expr | int) -> Expr:
    return reduce(mul, values, _ONE)
