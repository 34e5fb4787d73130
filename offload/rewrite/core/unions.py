"""Tagged unions: numbers whose type depends on the path that was taken.

    s = 0.0                         s is Python's 0.0 if the loop never ran, and else a float32
    for v in pixels32: s += v

A union has one option for each type, narrowest first. The option that is active holds the value. Each wider option to
which NumPy would promote it holds the promoted value, unless it is a constant. The others hold anything.

So an operation is lowered once for each option, and the results nearly always agree: `0.0 + v` is what the float32
option computes anyway. Then that option alone is used, nothing reads the tag, and it is removed as dead code.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, reduce
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.types import Type, is_half, kind_of
from offload.rewrite.core import casts
from offload.rewrite.core.values import FLOAT, PYTHON_TYPES, DType, Scalar, Union

Number = Scalar | Union

_KINDS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3, "m": 4, "M": 4, "S": 4, "U": 4}
_DEEPEST_COMPARED = 4
_LARGEST_EXACT = {4: 2**24, 8: 2**53}


class NumberType(NamedTuple):
    dtype: DType
    weak: bool = False
    enum: Any = None
    tensor: Any = None

    @staticmethod
    def of(scalar: Scalar) -> "NumberType":
        return NumberType(scalar.dtype, scalar.weak, scalar.enum, scalar.tensor)

    @property
    def rank(self) -> tuple[Any, ...]:
        """Orders types so that promotion only goes up."""
        name = self.enum.__qualname__ if self.enum else "~"
        return (
            not self.weak,
            _KINDS[kind_of(self.dtype)],
            self.dtype.itemsize,
            self.dtype.str[1:],
            name,
            self.tensor or (),
        )

    def holding(self, parts: Iterable[Expr]) -> Scalar:
        return Scalar(tuple(parts), *self)


@cache
def promotes(narrow: NumberType, wide: NumberType) -> bool:
    """Whether the wide option of a union holds the value while the narrow one is active."""
    kinds = {kind_of(narrow.dtype), kind_of(wide.dtype)}
    if kinds & set("mMSU") or (is_half(wide.dtype) and not narrow.weak):
        return narrow.rank <= wide.rank and narrow.dtype == wide.dtype
    operands = (PYTHON_TYPES[t.dtype.kind](0) if t.weak else t.dtype for t in (narrow, wide))
    return narrow.rank <= wide.rank and np.result_type(*operands) == wide.dtype


def options(number: Number) -> tuple[Scalar, ...]:
    return number.options if isinstance(number, Union) else (number,)


def is_plain(value: object) -> TypeGuard[Number]:
    """Whether it is a number that arrays can hold, as they cannot a member of an enum."""
    return isinstance(value, Number) and not any(option.enum for option in options(value))


def types_of(numbers: Iterable[Number]) -> list[NumberType]:
    return sorted({NumberType.of(option) for number in numbers for option in options(number)}, key=lambda t: t.rank)


def union(scalars: Sequence[Scalar], tests: Sequence[Expr]) -> Number:
    """As `Union` takes them, but without the options that are never active."""
    bounds = [ops.FALSE, *tests, ops.TRUE]
    last = bounds.index(ops.TRUE)
    kept = [k for k in range(last) if bounds[k + 1] not in (ops.FALSE, bounds[k])]
    if len(kept) == 1:
        return scalars[kept[0]]
    tests = [bounds[k + 1] for k in kept[:-1]]
    return Union(first_of(tests, range(len(kept))), tuple(scalars[k] for k in kept), tuple(tests))


def first_of(tests: Sequence[Expr], numbers: Sequence[int], type: Type = Type.I64) -> Expr:
    """The number that goes with the first test that holds. The last number has no test."""
    result: Expr = Const(numbers[-1], type)
    for test, number in reversed(list(zip(tests, numbers))):
        result = ops.select(test, number, result)
    return result


def at_most(number: Number, type: NumberType) -> Expr:
    """Whether the active option ranks no higher than `type`."""
    count = sum(NumberType.of(option).rank <= type.rank for option in options(number))
    return (ops.FALSE, *(number.tests if isinstance(number, Union) else ()), ops.TRUE)[count]


def _promoted(scalar: Scalar, type: NumberType) -> Scalar:
    if scalar.weak and scalar.kind == "i" and type.dtype.kind in "fc":
        scalar = casts.cast(scalar, FLOAT)
    return type.holding(casts.cast(scalar, type.dtype).parts)


def is_constant(scalar: Scalar) -> bool:
    return all(isinstance(part, Const) for part in scalar.parts)


def held_as(number: Number, type: NumberType) -> Scalar | None:
    """What an option of `type` must hold for this number; None if that may be anything."""
    found: Scalar | None = None
    for k, option in reversed(list(enumerate(options(number)))):
        if NumberType.of(option) == type and not is_constant(option):
            return option
        if promotes(NumberType.of(option), type):
            here = _promoted(option, type)
            if found and isinstance(number, Union):
                case = Case(number, k)
                here = type.holding(map(case.choose, here.parts, found.parts))
            found = here
    return found


def is_exact(number: Number, type: NumberType) -> bool:
    """Whether `held_as` gives the very value, whichever option is active."""
    return all(promotes(NumberType.of(option), type) and _fits(option, type.dtype) for option in options(number))


def _fits(scalar: Scalar, dtype: DType) -> bool:
    held = casts.cast(scalar, dtype).expr
    if is_half(dtype):
        return scalar.dtype == dtype or (isinstance(held, Const) and held.value == getattr(scalar.expr, "value", None))
    if scalar.kind not in "fc":
        most = _LARGEST_EXACT[held.type.size] if held.type.is_float else held.type.high
        return (-most if held.type.is_float else held.type.low) <= scalar.expr.low and scalar.expr.high <= most
    return all(
        part.type.size <= held.type.size or (isinstance(part, Const) and _survives(part, held)) for part in scalar.parts
    )


def _survives(number: Const, like: Expr) -> bool:
    return ops.cast(ops.cast(number, like.type), number.type) is number


def widest(number: Number) -> Scalar | None:
    """The number as its widest type, if that loses nothing of its value."""
    type = NumberType.of(options(number)[-1])
    return held_as(number, type) if is_exact(number, type) else None


class Case:
    """What is known while option `k` of a union is active."""

    def __init__(self, union: Union, k: int = 0) -> None:
        self.test, active = union.tests[k], union.options[k]
        known: dict[Expr, Expr] = {test: Const(j >= k, test.type) for j, test in enumerate(union.tests)}
        for option in union.options[k + 1 :]:
            if promotes(NumberType.of(active), NumberType.of(option)):
                known.update(zip(option.parts, _promoted(active, NumberType.of(option)).parts))
        self.value = walk.Substitution({expr: value for expr, value in known.items() if not isinstance(expr, Const)})

    def agree(self, a: Expr, b: Expr) -> bool:
        """Whether the two are sure to be equal in this case."""
        a, b = self.value(a), self.value(b)
        return a is b or (a.type.is_int and _residue(a, a.type.bits) == _residue(b, a.type.bits))

    def choose(self, here: Expr, elsewhere: Expr) -> Expr:
        return elsewhere if self.agree(here, elsewhere) else ops.select(self.test, here, elsewhere)


def _residue(expr: Expr, bits: int, depth: int = _DEEPEST_COMPARED) -> poly.Coefficients:
    """An integer as a polynomial modulo `2**bits`, in which Python's exact arithmetic and NumPy's wrapping one meet."""

    def of(operand: Expr) -> poly.Coefficients:
        return _residue(operand, bits, depth - 1)

    terms: poly.Coefficients = {(expr,): 1}
    match expr:
        case Const():
            terms = poly.terms(expr)
        case _ if not depth or expr.type.bits < bits:
            pass
        case Poly(products):
            scaled = (reduce(poly.times, map(of, monomial), poly.terms(c)) for monomial, c in products)
            terms = reduce(poly.plus, scaled)
        case Op("cast", (inner,)) if inner.type.is_int:
            terms = _residue(inner, bits, depth)
        case Op("add" | "sub" as op, (a, b)):
            terms = poly.plus(of(a), of(b), 1 if op == "add" else -1)
        case Op("mul", (a, b)):
            terms = poly.times(of(a), of(b))
        case Op("neg", (a,)):
            terms = poly.plus({}, of(a), -1)
    return {monomial: c % 2**bits for monomial, c in terms.items() if c % 2**bits}


def varying(name: str, number: Number) -> Number:
    """A number of the same types, with new variables for its type and for the option that most likely changes."""
    scalars = list(options(number))
    k = max(range(len(scalars)), key=lambda k: (not is_constant(scalars[k]), k))
    scalars[k] = NumberType.of(scalars[k]).holding(Var(name, part.type) for part in scalars[k].parts)
    return union(scalars, [Var(name, Type.BOOL) for _ in scalars[1:]])


def map_parts(number: Number, change: Callable[[Expr], Expr]) -> Number:
    """`change` is applied once to each distinct expression, so options that shared one still do."""
    change = cache(change)
    scalars = [replace(option, parts=tuple(map(change, option.parts))) for option in options(number)]
    return union(scalars, list(map(change, number.tests))) if isinstance(number, Union) else scalars[0]
