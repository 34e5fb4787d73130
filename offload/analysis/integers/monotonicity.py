"""How a value moves as one variable grows."""

from offload.analysis.integers import inequalities as iq
from offload.ir import poly
from offload.ir.expr import Const, Expr, Op, Var


def trend(polynomial: poly.Coefficients, var: Var) -> int | None:
    """1 if it never falls, -1 if it never rises, 0 if it does not depend on `var`, and None if that is unknown."""
    trends: set[int | None] = set()
    for monomial, coefficient in polynomial.items():
        moving = [atom for atom in monomial if var in atom.free]
        if moving:
            steady = all(atom.low >= 0 for atom in monomial if var not in atom.free)
            direction = _of_atom(moving[0], var) if len(moving) == 1 and steady else None
            trends.add(direction and direction * (1 if coefficient > 0 else -1))
    return _common(trends)


def _of_atom(atom: Expr, var: Var) -> int | None:
    match atom:
        case Var():
            return 1
        case Op("min" | "max", args):
            return _common({trend(iq.terms(arg), var) for arg in args})
        case Op("floordiv", (a, b)) if b.low > 0 and var not in b.free:
            return trend(iq.terms(a), var)
        case Op("shr", (a, Const(count))) if 0 <= count < a.type.bits:
            return trend(iq.terms(a), var)
    return None


def _common(trends: set[int | None]) -> int | None:
    trends.discard(0)
    return None if len(trends) > 1 else next(iter(trends), 0)


def is_linear(polynomial: poly.Coefficients, var: Var) -> bool:
    return not any(var in atom.free for part in iq.split(polynomial, var) for monomial in part for atom in monomial)


def unit_slope(polynomial: poly.Coefficients, var: Var) -> tuple[int, iq.Inequality] | None:
    """`(slope, rest)` if the polynomial is `slope * var + rest` with a slope of 1 or -1."""
    factor, rest = iq.split(polynomial, var)
    return (factor[()], rest) if factor in ({(): 1}, {(): -1}) and is_linear(polynomial, var) else None
