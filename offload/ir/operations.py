"""The table of scalar operations: all that the compiler knows about each one.

docs/internals/extending.md says how to add one.

Operands share one type, which is also that of the result, unless a row says otherwise. No operation traps.
"""

import itertools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import field
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np

from offload.ir.types import Type
from offload.records import record

Interval = tuple[int, int]
# One text for all types, or one for each group of NumPy's kinds: `b`ool, signed `i`nteger, `u`nsigned, `f`loat.
Spelling = str | Mapping[str, str]


class Bounded(Protocol):
    type: Type
    low: int
    high: int


class Cost(NamedTuple):
    """In cycles, roughly: a processor's for one register, its wait for the result, and the wait in an FPGA."""

    throughput: float
    latency: float
    fpga_latency: float


FREE = Cost(0, 0, 0)
LOGIC = Cost(0.5, 0.5, 0.15)
INTEGER_DIVISION = Cost(8, 28, 30)
FLOAT_LOGIC = Cost(0.5, 3.5, 0.15)
FLOAT_ADD = Cost(0.5, 3.5, 8)
LIBRARY_CALL = Cost(30, 33, 50)


@record(eq=False, slots=True)
class Operation:
    name: str
    # The type rule: the kinds that its last operand may have, and the number of operands.
    kinds: str
    arity: int
    # Folds Python's ints and bools, whose result then wraps, or NumPy's floats.
    evaluate: Callable[..., Any] | None = None
    gives_bool: bool = False
    # The result depends on the width of the type, so `evaluate` gets that first.
    takes_bits: bool = False
    # In place of `evaluate` and spellings, `offload.ir.maths` has a formula of the same name.
    has_formula: bool = False

    # Bounds on an integer result before it wraps, from the operands. An operation that is monotone needs none.
    bounds: Callable[..., Interval | None] | None = None
    is_monotone: bool = False
    never_negative: bool = False

    # As the second operand, it gives the first. An infinity stands for the extreme of an integer type.
    identity: float | None = None
    # Associative and commutative, but for rounding, so a loop may regroup it.
    reduces: bool = False
    # On int64 operands it gives a `Poly`, where it cannot wrap.
    is_polynomial: bool = False
    # Done in float64 on float32 operands and rounded again, it gives what float32 does.
    survives_widening: bool = False
    gives_whole: bool = False

    cost: Cost = LOGIC
    float_cost: Cost = FLOAT_LOGIC

    # Spellings. A printer has code of its own for what these leave out.
    symbol: str = ""  # infix, in the IR's text, and in C where that means the same
    llvm: Spelling = ""  # an instruction, a comparison's predicate, an `llvm.intrinsic` or an `@function` of libm
    c: Spelling = ""  # a function of C, CUDA and OpenCL alike, or the body of one: see `cfamily.support.helper`
    # By the suffix of a dialect's files, its function for unsigned words. `{ll}` is "ll" for 64 bits.
    builtins: Mapping[str, str] = field(default_factory=dict)
    python: Spelling = ""  # for the binder, whose integers do not wrap

    # What users call to get just this operation: a ufunc, and a function of floats such as those of `math`.
    ufunc: np.ufunc | None = None
    function: Callable[..., float] | None = None
    # Where `function` raises ValueError, as a condition on `maths.terms.Term`s, and whether it raises OverflowError.
    undefined: Callable[..., Any] | None = None
    overflows: bool = False

    def interval(self, *operands: Bounded) -> Interval | None:
        if self.is_monotone and self.evaluate:
            return _extremes(self.evaluate, *operands)
        return self.bounds(*operands) if self.bounds else None


def spelled(spelling: Spelling, type: Type) -> str:
    """The text for operands of this type, if there is one."""
    if isinstance(spelling, str):
        return spelling
    return next((text for kinds, text in spelling.items() if type.dtype.kind in kinds), "")


def _extremes(function: Callable[..., int], *operands: Bounded) -> Interval:
    values = list(itertools.starmap(function, itertools.product(*((x.low, x.high) for x in operands))))
    return min(values), max(values)


def _quotient_bounds(a: Bounded, b: Bounded) -> Interval | None:
    if b.low > 0:
        return _extremes(operator.floordiv, a, b)
    return (0, a.high) if a.low >= 0 and b.low >= 0 else None


def _and_bounds(a: Bounded, b: Bounded) -> Interval | None:
    return (0, min(x.high for x in (a, b) if x.low >= 0)) if a.low >= 0 or b.low >= 0 else None


def _or_bounds(a: Bounded, b: Bounded) -> Interval | None:
    return (0, (1 << max(a.high, b.high).bit_length()) - 1) if a.low >= 0 and b.low >= 0 else None


def _fma(a: Any, b: Any, c: Any) -> Any:
    if not (np.isfinite(a) and np.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    # Round to the type's own grid here, since going through a double would round twice.
    info, size = np.finfo(a), abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    last = max(size, info.minexp) - info.nmant
    result = np.ldexp(type(a)(round(abs(exact) / Fraction(2) ** last)), last)
    return -result if exact < 0 else result


def _is_pole(x: Any) -> Any:
    return (x <= 0) & x.floor.equals(x)


def _has_no_power(x: Any, y: Any) -> Any:
    return (abs(x) < math.inf) & (abs(y) < math.inf) & (x.equals(0) & (y < 0) | (x < 0) & (y.floor < y))


# Families of rows. `more` adds to what the family says, or overrides it.
# fmt: off

def _ring(name: str, symbol: str, **more: Any) -> Operation:
    """Integers wrap. Floats round once, as IEEE 754 says."""
    return Operation(name, "iuf", 2, getattr(operator, name), is_monotone=True, is_polynomial=True,
                     survives_widening=True, symbol=symbol, llvm={"f": f"f{name}", "biu": name}, **more)


def _fits(name: str, c: str) -> Operation:
    """Whether the true result of int64 operands is an int64."""
    return Operation(f"{name}_fits", "i", 2, lambda bits, a, b: -(2**63) <= getattr(operator, name)(a, b) < 2**63,
                     gives_bool=True, takes_bits=True, c=c)


def _extreme(name: str, sign: str, keeps_first: Callable[[Any, Any], Any], **more: Any) -> Operation:
    """On floats it is NaN if either is, and the first if they are equal."""
    return Operation(name, "biuf", 2, lambda a, b: a if keeps_first(a, b) or a != a else b, is_monotone=True,
                     reduces=True, llvm={"i": f"llvm.s{name}", "bu": f"llvm.u{name}"}, python=name + "({}, {})",
                     c={"f": f"return a {sign}= b || a != a ? a : b;", "iu": f"return a {sign} b ? a : b;"}, **more)


def _bitwise(name: str, symbol: str, **more: Any) -> Operation:
    return Operation(name, "biu", 2, getattr(operator, f"__{name}__"), reduces=True, symbol=symbol, llvm=name,
                     python=f"{{}} {symbol} {{}}", ufunc=getattr(np, f"bitwise_{name}"), **more)


def _shift(name: str, symbol: str, shift: Callable[[int, int], int], llvm: Spelling) -> Operation:
    """A count outside [0, bits) gives any value."""
    return Operation(name, "iu", 2, lambda a, b: shift(a, b & 63), identity=0, symbol=symbol, llvm=llvm,
                     bounds=lambda a, b: _extremes(shift, a, b) if b.low >= 0 and b.high < a.type.bits else None)


def _bit_count(name: str, count: Callable[[int, int], int], llvm: str, cuda: str) -> Operation:
    return Operation(name, "iu", 1, lambda bits, a: count(bits, a % 2**bits), takes_bits=True, llvm=llvm,
                     bounds=lambda a: (0, a.type.bits), builtins={"cu": cuda, "cl": name, "cpp": f"ol_{name}"})


def _comparison(name: str, symbol: str, llvm: Spelling) -> Operation:
    return Operation(name, "biuf", 2, getattr(operator, name), gives_bool=True, symbol=symbol, llvm=llvm,
                     python=f"{{}} {symbol} {{}}")


def _exact(name: str, arity: int = 1, **more: Any) -> Operation:
    """A function of C's library that is correctly rounded, and has the same name in NumPy and `math`."""
    more = {"llvm": f"llvm.{name}", "c": name, "function": getattr(math, name, None)} | more
    return Operation(name, "f", arity, getattr(np, name), ufunc=getattr(np, name), **more)


def _maths(name: str, arity: int = 1, **more: Any) -> Operation:
    """A function that is rounded as its formula does. Only an FPGA calls `c`, its vendor's, if there is one."""
    more = {"c": name, "ufunc": getattr(np, name, None), "function": getattr(math, name, None)} | more
    return Operation(name, "f", arity, has_formula=True, float_cost=LIBRARY_CALL, **more)


_ROWS = (
    _ring("add", "+", identity=-0.0, reduces=True, float_cost=FLOAT_ADD, ufunc=np.add),
    _ring("sub", "-", identity=0, float_cost=FLOAT_ADD, ufunc=np.subtract),
    _ring("mul", "*", identity=1, reduces=True, cost=Cost(0.5, 0.5, 3), float_cost=Cost(0.5, 3.5, 6),
          ufunc=np.multiply),
    Operation("neg", "iuf", 1, operator.neg, is_monotone=True, is_polynomial=True, survives_widening=True,
              ufunc=np.negative),
    # The absolute value of the least integer wraps.
    Operation("abs", "iuf", 1, abs, bounds=lambda a: (0, max(-a.low, a.high)), never_negative=True,
              survives_widening=True, llvm={"f": "llvm.fabs", "i": "llvm.abs"}, c="fabs", ufunc=np.absolute,
              function=math.fabs),
    Operation("div", "f", 2, operator.truediv, identity=1, survives_widening=True, float_cost=Cost(4, 7, 30),
              symbol="/", llvm="fdiv", ufunc=np.divide),
    Operation("fma", "f", 3, _fma, float_cost=Cost(0.5, 3.5, 12), llvm="llvm.fma", c="fma"),
    # These two round down. A zero divisor gives 0, and the least integer over -1 wraps.
    Operation("floordiv", "iu", 2, lambda a, b: b and a // b, bounds=_quotient_bounds, identity=1,
              cost=INTEGER_DIVISION, symbol="//", python="{1} and {0} // {1}", ufunc=np.floor_divide,
              c={"u": "return b == 0 ? 0 : a / b;",
                 "i": "if (b == 0) return 0;\nif (b == -1) return ({T})(0 - ({U})a);\n"
                      "return a / b - (a % b != 0 && (a < 0) != (b < 0));"}),
    Operation("mod", "iu", 2, lambda a, b: b and a % b, bounds=lambda a, b: (min(b.low + 1, 0), max(b.high - 1, 0)),
              cost=INTEGER_DIVISION, symbol="%", python="{1} and {0} % {1}", ufunc=np.remainder,
              c={"u": "return b == 0 ? 0 : a % b;",
                 "i": "if (b == 0 || b == -1) return 0;\n{T} r = a % b;\n"
                      "return r != 0 && (r < 0) != (b < 0) ? r + b : r;"}),
    _fits("add", "{T} r = ({T})(({U})a + ({U})b);\nreturn ((a ^ r) & (b ^ r)) >= 0;"),
    _fits("sub", "{T} r = ({T})(({U})a - ({U})b);\nreturn ((a ^ b) & (a ^ r)) >= 0;"),
    _fits("mul", "return {mul_high}(a, b) == (({T})(({U})a * ({U})b) >> 63);"),
    _extreme("min", "<", operator.le, identity=math.inf, ufunc=np.minimum),
    _extreme("max", ">", operator.ge, identity=-math.inf, ufunc=np.maximum),

    _bitwise("and", "&", bounds=_and_bounds, identity=-1),
    _bitwise("or", "|", bounds=_or_bounds, identity=0),
    _bitwise("xor", "^", bounds=_or_bounds, identity=0),
    Operation("not", "biu", 1, lambda a: not a if isinstance(a, bool) else ~a, python={"b": "not {}"}, ufunc=np.invert),
    _shift("shl", "<<", operator.lshift, "shl"),
    _shift("shr", ">>", operator.rshift, {"i": "ashr", "u": "lshr"}),
    _bit_count("popcount", lambda bits, a: a.bit_count(), "llvm.ctpop", "__popc{ll}"),
    _bit_count("clz", lambda bits, a: bits - a.bit_length(), "llvm.ctlz", "__clz{ll}"),

    # Only `ne` holds for NaN.
    _comparison("lt", "<", {"f": "olt", "i": "slt", "bu": "ult"}),
    _comparison("le", "<=", {"f": "ole", "i": "sle", "bu": "ule"}),
    _comparison("eq", "==", {"f": "oeq", "biu": "eq"}),
    _comparison("ne", "!=", {"f": "une", "biu": "ne"}),
    # The first operand is a bool. Both of the others may be evaluated.
    Operation("select", "biuf", 3, lambda condition, a, b: a if condition else b, python="{1} if {0} else {2}"),
    # Its operand, which is nearly always true, and so worth a version of a loop.
    Operation("likely", "b", 1, bool, cost=FREE, python="{}"),
    # To any type. Integers wrap, and a float truncates to an integer, or gives any value if that does not fit.
    Operation("cast", "biuf", 1, cost=Cost(0.5, 0.5, 0), float_cost=Cost(0.5, 3.5, 4), python="int({})"),
    # To any type of the same size.
    Operation("bitcast", "biuf", 1, cost=FREE, float_cost=Cost(0, 3, 0)),

    *(_exact(name, survives_widening=True, gives_whole=True, function=None)
      for name in ("floor", "ceil", "trunc", "rint")),
    _exact("sqrt", survives_widening=True, float_cost=Cost(7, 10, 30), undefined=lambda x: x < 0),
    _exact("copysign", 2),
    _exact("nextafter", 2, float_cost=LIBRARY_CALL, llvm="@nextafter"),
    _exact("fmod", 2, float_cost=LIBRARY_CALL, llvm="@fmod",
           undefined=lambda x, y: x.equals(x) & y.equals(y) & (abs(x).equals(math.inf) | y.equals(0))),

    *(_maths(name) for name in ("cbrt", "atan", "tanh", "asinh", "erf", "erfc")),
    *(_maths(name, overflows=True) for name in ("expm1", "sinh")),
    *(_maths(name, overflows=True, never_negative=True) for name in ("exp", "exp2", "cosh")),
    *(_maths(name, undefined=lambda x: x <= 0) for name in ("log", "log2", "log10")),
    *(_maths(name, undefined=lambda x: abs(x).equals(math.inf)) for name in ("sin", "cos", "tan")),
    *(_maths(name, undefined=lambda x: (x < -1) | (x > 1)) for name in ("asin", "acos")),
    _maths("log1p", undefined=lambda x: x <= -1),
    _maths("acosh", undefined=lambda x: x < 1),
    _maths("atanh", undefined=lambda x: abs(x) >= 1),
    _maths("atan2", 2),
    _maths("hypot", 2, never_negative=True),
    _maths("pow", 2, undefined=_has_no_power, overflows=True),
    # These two must follow CPython, and not a vendor.
    _maths("tgamma", c="", function=math.gamma, undefined=_is_pole, overflows=True),
    _maths("lgamma", c="", undefined=lambda x: _is_pole(x) & (abs(x) < math.inf), overflows=True),
)
# fmt: on

OPERATIONS: Mapping[str, Operation] = {row.name: row for row in _ROWS}
