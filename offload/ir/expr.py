"""Pure expressions. They have no place and no effect, and none can trap, so any may be evaluated early.

Equal expressions are one object: compare them with `is`. They form a DAG, so walks must remember what they saw.
Build them through `offload.ir.ops`, which folds and normalises.
"""

import itertools
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np

from offload.ir.operations import OPERATIONS, Operation
from offload.ir.types import Type

Number = bool | int | float
Monomial = tuple["Expr", ...]
Terms = tuple[tuple[Monomial, int], ...]

_interned: WeakValueDictionary[Any, Any] = WeakValueDictionary()
_NO_VARS: frozenset["Var"] = frozenset()
# For functions of interned expressions, which the passes call again and again on the same ones.
remembered = lru_cache(maxsize=1 << 13)


class Expr:
    """`low` and `high` bound an integer or bool on every run; `key` orders expressions the same in every process."""

    __slots__ = ("__weakref__", "args", "depth", "free", "high", "key", "low", "type")
    type: Type
    args: tuple["Expr", ...]
    free: frozenset["Var"]
    depth: int
    low: int
    high: int
    key: tuple[Any, ...]

    def _fill(self, type: Type, args: tuple["Expr", ...], low: int, high: int, key: tuple[Any, ...]) -> None:
        self.type, self.args, self.key = type, args, key
        if not type.low <= low <= high <= type.high:
            low, high = min(max(low, type.low), type.high), max(min(max(high, low), type.high), type.low)
        free, depth = _NO_VARS, 0
        for arg in args:
            free = free | arg.free if free and arg.free else free or arg.free
            if arg.depth >= depth:
                depth = arg.depth + 1
        self.low, self.high, self.free, self.depth = low, high, free, depth


class Const(Expr):
    __slots__ = ("value",)
    __match_args__ = ("value",)
    value: Number

    def __new__(cls, value: Number, type: Type = Type.I64) -> "Const":
        if type.is_float:
            return cls._of(float(value) if type is Type.F64 else _to_float32(value), type)
        return _whole(value, type)

    @classmethod
    def _of(cls, value: Number, type: Type) -> "Const":
        key = (0, type._name_, repr(value))
        self: Const | None = _interned.get(key)
        if self is None:
            self = _interned[key] = object.__new__(cls)
            self.value = value
            low, high = (type.low, type.high) if type.is_float else (int(value), int(value))
            self._fill(type, (), low, high, key)
        return self

    def __repr__(self) -> str:
        return repr(self.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Const, (self.value, self.type)


@remembered
def _whole(value: Number, type: Type) -> Const:
    return Const._of(bool(value) if type is Type.BOOL else type.wrap(int(value)), type)


def _to_float32(value: Number) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(np.array(value)))


class Var(Expr):
    """A value that one statement defines. `name` is the user's where there is one, and need not be unique."""

    __slots__ = ("name", "serial")
    _serials: ClassVar["itertools.count[int]"] = itertools.count()

    def __init__(self, name: str, type: Type, low: int | None = None, high: int | None = None) -> None:
        self.name, self.serial = name, next(Var._serials)
        self._fill(type, (), type.low if low is None else low, type.high if high is None else high, (1, self.serial))
        self.free = frozenset((self,))

    def __repr__(self) -> str:
        return f"{self.name}.{self.serial}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Var._loaded, (self.name, self.type, self.low, self.high, self.serial)

    @staticmethod
    def _loaded(name: str, type: Type, low: int, high: int, serial: int) -> "Var":
        """Normal forms depend on the order of the serials, so a copy keeps its own, and later variables follow it."""
        var = Var(name, type, low, high)
        Var._serials = itertools.count(max(var.serial, serial) + 1)
        var.serial, var.key = serial, (1, serial)
        return var

    def fresh(self) -> "Var":
        return Var(self.name, self.type, self.low, self.high)

    @staticmethod
    def next_serial() -> int:
        """Variables made from now on have a larger serial than this."""
        return next(Var._serials)


class Op(Expr):
    """One of the operations that `offload.ir.operations` lists. `op` is its name, which patterns match."""

    __slots__ = ("op", "operation")
    __match_args__ = ("op", "args")
    op: str
    operation: Operation

    def __new__(cls, op: str, args: tuple[Expr, ...], type: Type, bounds: tuple[int, int] | None = None) -> "Op":
        self: Op | None = _interned.get((op, args, type))
        if self is None:
            operation = OPERATIONS[op]
            assert len(args) == operation.arity and args[-1].type.dtype.kind in operation.kinds, f"{op}{args}"
            self = _interned[op, args, type] = object.__new__(cls)
            self.op, self.operation = op, operation
            self._fill(type, args, *(bounds or (type.low, type.high)), (2, op, type._name_, *[a.key for a in args]))
        return self

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.args))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Op, (self.op, self.args, self.type, (self.low, self.high))


class Poly(Expr):
    """An int64 sum of products, in normal form; `args` are its atoms.

    Wherever the program uses it, its true value fits 64 bits (a `Check` or the bounds see to that), so analyses
    treat it as a mathematical integer. Targets compute it with wrapping arithmetic, as its parts may not fit.
    """

    __slots__ = ("terms",)
    __match_args__ = ("terms",)
    terms: Terms

    def __new__(cls, terms: Terms, bounds: tuple[int, int]) -> "Poly":
        self: Poly | None = _interned.get(terms)
        if self is None:
            self = _interned[terms] = object.__new__(cls)
            self.terms = terms
            atoms = tuple(dict.fromkeys(atom for monomial, _ in terms for atom in monomial))
            self._fill(Type.I64, atoms, *bounds, (3, *((tuple(a.key for a in m), c) for m, c in terms)))
        return self

    def __repr__(self) -> str:
        return "(" + " + ".join("*".join(map(repr, (c, *m))) for m, c in self.terms) + ")"

    def __reduce__(self) -> tuple[Any, ...]:
        return Poly, (self.terms, (self.low, self.high))


def ordered(variables: Iterable[Var]) -> list[Var]:
    """Sets iterate in an order that changes between runs; generated code must not."""
    return sorted(variables, key=lambda var: var.serial)
