"""Floats that are exactly an integer times a power of two, and arithmetic on those integers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type

# For each type, the greatest integer that it holds exactly, and how far such a one can be scaled and stay normal.
_EXACT = {Type.F32: (1 << 24, 100), Type.F64: (1 << 53, 900)}
_WIDEST = 1 << 61


@dataclass(frozen=True)
class Form:
    """An integer from `low` to `high`, times `2**exponent`. If `minus_zero`, the float may be -0.0 where that is 0."""

    exponent: int
    low: int
    high: int
    minus_zero: bool

    @property
    def is_zero(self) -> bool:
        return self.low == self.high == 0

    @property
    def bits(self) -> int:
        return width(self.low, self.high)

    @property
    def storage(self) -> Type:
        return next(t for t in (Type.I8, Type.I16, Type.I32, Type.I64) if t.low <= self.low and self.high <= t.high)

    def fits(self, type: Type) -> bool:
        largest, furthest = _EXACT[type]
        return max(-self.low, self.high) <= largest and abs(self.exponent) <= furthest

    def at(self, exponent: int) -> "Form":
        shift = 0 if self.is_zero else self.exponent - exponent
        return Form(exponent, self.low << shift, self.high << shift, self.minus_zero)

    def joined(self, other: "Form") -> "Form":
        a, b = (form.at(_finer(self, other)) for form in (self, other))
        return Form(a.exponent, min(a.low, b.low), max(a.high, b.high), a.minus_zero or b.minus_zero)

    def in_whole_bits(self) -> "Form":
        half = 1 << self.bits - 1
        low, high = (-half, half - 1) if self.low < 0 else (0, 2 * half - 1)
        return self if self.is_zero else replace(self, low=low, high=high)


def width(low: int, high: int) -> int:
    """The bits that hold every integer in the range: with a sign bit, if any is negative."""
    return max(high.bit_length(), 1) if low >= 0 else max((~low).bit_length(), max(high, 0).bit_length()) + 1


def _finer(*forms: Form) -> int:
    return min((form.exponent for form in forms if not form.is_zero), default=0)


@dataclass(frozen=True)
class Scaled:
    raw: Expr
    exponent: int
    minus_zero: bool = False

    @property
    def form(self) -> Form:
        return Form(self.exponent, self.raw.low, self.raw.high, self.minus_zero)

    def at(self, exponent: int) -> Expr:
        """The integer for an exponent that is no greater."""
        return ops.ZERO if self.form.is_zero else poly.mul(self.raw, 1 << self.exponent - exponent)

    def floor(self) -> "Scaled":
        if self.exponent >= 0:
            return self
        return Scaled(ops.apply("shr", self.raw, min(-self.exponent, 63)), 0, self.minus_zero)

    def negated(self) -> "Scaled":
        return Scaled(poly.sub(0, self.raw), self.exponent, self.raw.low <= 0 <= self.raw.high)

    def truncated(self) -> "Scaled":
        if self.exponent >= 0:
            return self
        if max(-self.raw.low, self.raw.high) >> -self.exponent == 0:
            return Scaled(ops.ZERO, 0, self.minus_zero or self.raw.low < 0)
        raw = ops.select(ops.lt(self.raw, 0), self.negated().floor().negated().raw, self.floor().raw)
        return Scaled(raw, 0, self.minus_zero or self.raw.low < 0)


def _constant(value: float) -> Scaled | None:
    if not math.isfinite(value):
        return None
    if value == 0:
        return Scaled(ops.ZERO, 0, math.copysign(1, value) < 0)
    numerator, denominator = value.as_integer_ratio()
    zeros = (numerator & -numerator).bit_length() - 1
    return Scaled(Const(numerator >> zeros), zeros - denominator.bit_length() + 1)


def _aligned(a: Scaled, b: Scaled) -> tuple[Expr, Expr, int] | None:
    both = a.form.joined(b.form)
    return (a.at(both.exponent), b.at(both.exponent), both.exponent) if max(-both.low, both.high) < _WIDEST else None


def _product(a: Scaled, b: Scaled) -> Scaled | None:
    if max(-a.raw.low, a.raw.high) * max(-b.raw.low, b.raw.high) >= _WIDEST:
        return None
    zero_by_negative = any(x.raw.low <= 0 <= x.raw.high and y.raw.low < 0 for x, y in ((a, b), (b, a)))
    # As an atom, a factor that is a sum keeps its bounds, and the product is one multiplier.
    extremes = [x * y for x in (a.raw.low, a.raw.high) for y in (b.raw.low, b.raw.high)]
    simple = any(isinstance(x.raw, Const) for x in (a, b)) or all(len(poly.terms(x.raw)) == 1 for x in (a, b))
    raw = poly.mul(a.raw, b.raw) if simple else Op("mul", (a.raw, b.raw), Type.I64, (min(extremes), max(extremes)))
    return Scaled(raw, a.exponent + b.exponent, zero_by_negative or a.minus_zero or b.minus_zero)


def _against_constant(op: str, value: Scaled, constant: float, flipped: bool) -> Expr | None:
    """`value op constant`, or if `flipped`, `constant op value`."""
    if math.isnan(constant):
        return None
    limit = Fraction(constant) / Fraction(2) ** value.exponent if math.isfinite(constant) else constant
    limit = min(max(limit, -_WIDEST), _WIDEST)
    if op in ("eq", "ne"):
        return ops.apply(op, value.raw, int(limit)) if limit == int(limit) else Const(op == "ne", Type.BOOL)
    whole = math.ceil(limit) if (op == "lt") != flipped else math.floor(limit)
    return ops.apply(op, whole, value.raw) if flipped else ops.apply(op, value.raw, whole)


class Scaler:
    """Finds floats that are exact. `form_of` knows the variables that have not been given to `name`.

    `sources` has the float variable that each integer one stands for.
    """

    def __init__(self, form_of: Callable[[Var], Form | None]) -> None:
        self._form_of = form_of
        self.sources: dict[Expr, Var] = {}
        self._scaled: dict[Expr, Scaled | None] = {}
        self._rewritten: dict[Expr, Expr] = {}

    def name(self, var: Var, form: Form) -> Scaled:
        twin = self._scaled[var] = Scaled(Var(var.name, Type.I64, form.low, form.high), form.exponent, form.minus_zero)
        self.sources[twin.raw] = var
        return twin

    def __call__(self, value: Expr) -> Scaled | None:
        if value not in self._scaled:
            found = self._exact(value)
            self._scaled[value] = found if found and found.form.fits(value.type) else None
        return self._scaled[value]

    def rewrite(self, value: Expr) -> Expr:
        """Any expression, with as little float arithmetic as will do."""
        if value not in self._rewritten:
            found = self._in_integers(value)
            self._rewritten[value] = found or walk.with_args(value, tuple(map(self.rewrite, value.args)))
        return self._rewritten[value]

    def _in_integers(self, value: Expr) -> Expr | None:
        if value.type.is_float:
            found = self(value)
            if found is None or found.minus_zero:
                return None
            return ops.mul(ops.cast(found.raw, value.type), 2.0**found.exponent)
        match value:
            case Op("cast", (a,)) if a.type.is_float and (found := self(a)):
                whole = found.truncated()
                form = whole.form.at(0)
                return ops.cast(whole.at(0), value.type) if max(-form.low, form.high) < _WIDEST else None
            case Op(op, (a, b)) if op in ops.COMPARISONS and a.type.is_float:
                left, right = self(a), self(b)
                if left and isinstance(b, Const):
                    return _against_constant(op, left, b.value, False)
                if right and isinstance(a, Const):
                    return _against_constant(op, right, a.value, True)
                if left and right and (both := _aligned(left, right)):
                    return ops.apply(op, *both[:2])
            case Op("shr", (Op("shl", (a, Const() as count)), again)) if again is count and 0 < count.low < a.type.bits:
                # Wrapping to a width that the value now turns out to fit.
                word = self.rewrite(a)
                return word if value.low <= word.low and word.high <= value.high and value.low < 0 else None
        return None

    def _exact(self, value: Expr) -> Scaled | None:
        match value:
            case Const():
                return _constant(value.value)
            case Var():
                return self.name(value, form) if (form := self._form_of(value)) else None
            case Op("cast", (a,)) if not a.type.is_float:
                whole = self.rewrite(a)
                return Scaled(ops.cast(whole, Type.I64), 0) if whole.high < _WIDEST else None
            case Op("select", (condition, a, b)) if isinstance(known := self.rewrite(condition), Const):
                return self(a if known.value else b)
            case Op("select", (condition, a, b)) if (x := self(a)) and (y := self(b)) and (both := _aligned(x, y)):
                return Scaled(ops.select(self.rewrite(condition), *both[:2]), both[2], x.minus_zero or y.minus_zero)
            case Op(op, (a,)) if a.type.is_float and (x := self(a)):
                return _unary(op, x)
            case Op(op, (a, b)) if (x := self(a)) and (y := self(b)):
                return _binary(op, x, y)
            case Op("fma", (a, b, c)):
                return self(ops.add(ops.mul(a, b), c))
        return None


def _unary(op: str, x: Scaled) -> Scaled | None:
    match op:
        case "cast":
            return x
        case "neg":
            return x.negated()
        case "abs":
            return Scaled(ops.apply("abs", x.raw), x.exponent)
        case "floor":
            return x.floor()
        case "trunc":
            return x.truncated()
        case "ceil":
            return x.negated().floor().negated()
    return None


def _binary(op: str, x: Scaled, y: Scaled) -> Scaled | None:
    if op == "mul":
        return _product(x, y)
    if op == "div":
        return _product(x, replace(y, exponent=-y.exponent)) if y.raw in (ops.ONE, Const(-1)) else None
    if op in ("min", "max"):
        for a, b in ((x, y), (y, x)):
            if a.raw.high * Fraction(2) ** a.exponent < b.raw.low * Fraction(2) ** b.exponent:
                return a if op == "min" else b
    if op not in ("add", "sub", "min", "max") or (both := _aligned(x, y)) is None:
        return None
    minus_zero = {"add": x.minus_zero and y.minus_zero, "sub": x.minus_zero}.get(op, x.minus_zero or y.minus_zero)
    return Scaled(ops.apply(op, *both[:2]), both[2], minus_zero)
