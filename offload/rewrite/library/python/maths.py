"""`math` and `cmath`, which work in double precision and raise where NumPy gives NaN or infinity."""

import cmath
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import truediv
from typing import Any

import numpy as np

from offload.ir import maths, ops
from offload.ir.maths.terms import Term
from offload.ir.operations import OPERATIONS
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions
from offload.rewrite.core.conversions import is_finite, is_infinite, to_float
from offload.rewrite.core.registry import composite, register
from offload.rewrite.core.values import COMPLEX, NotConstant, Scalar, Value, constant, known, numpy, python
from offload.rewrite.objects.attributes import special_method
from offload.rewrite.scalars import prelude
from offload.rewrite.scalars.arithmetic import apply_ufunc, float_power, scalar

_DOMAIN = "math domain error"


def _folding(function: Callable[..., Any], *, exact: bool = True) -> Callable[[Callable[..., Value]], None]:
    """Register an entry, which Python itself replaces when every argument is a constant.

    A result that is not `exact` must be the one that the entry gives, so that a constant and a variable get one value.
    """

    def add(entry: Callable[..., Value]) -> None:
        def folded(cx: Context, *args: Value) -> Value:
            try:
                result = constant(function(*map(known, args)))
            except NotConstant:
                return entry(cx, *args)
            except (ArithmeticError, ValueError, TypeError) as error:
                cx.fail(type(error), str(error))
            if exact or not all(isinstance(arg, Scalar) for arg in args):
                return result
            ours = scalar(entry(cx, *args))
            return result if tuple(map(maths.fold, ours.parts)) == scalar(result).parts else ours

        register(function)(folded)

    return add


def _real(name: str, cx: Context, *args: Value) -> Scalar:
    operation, operands = OPERATIONS[name], [to_float(cx, arg) for arg in args]
    if len(operands) != operation.arity:
        cx.fail(TypeError, f"wrong number of arguments for {name}")
    # Testing the argument, not the result, keeps the test off the slow path.
    if operation.undefined:
        cx.check(ops.not_(operation.undefined(*map(Term, operands)).expr), ValueError, _DOMAIN)
    result = float_power(*operands) if name == "pow" else ops.apply(name, *operands)
    if operation.overflows:
        overflows = maths.fold(ops.and_(is_infinite(result), *map(is_finite, operands)))
        cx.check(ops.not_(overflows), OverflowError, "math range error")
    return python(result)


for _name, _row in OPERATIONS.items():
    if _row.function:
        _folding(_row.function, exact=not _row.has_formula)(partial(_real, _name))


def _log(cx: Context, x: Value, base: Value | None = None) -> Value:
    return cx.run(truediv, _real("log", cx, x), cx.run(math.log, base)) if base else _real("log", cx, x)


def _hypot(cx: Context, *args: Value) -> Value:
    return python(maths.length(*(to_float(cx, arg) for arg in args)))


def _whole(name: str, cx: Context, x: Value) -> Value:
    if method := special_method(cx, x, f"__{name}__"):
        return cx.call(method, ())
    if isinstance(x, Scalar) and x.kind in "biu" and (x.weak or name == "trunc"):
        return conversions.to_int(cx, x)
    return conversions.to_int(cx, python(ops.apply(name, to_float(cx, x))))


def _as_python(ufunc: np.ufunc, cx: Context, x: Value) -> Value:
    return replace(apply_ufunc(cx, ufunc, numpy(to_float(cx, x))), weak=True)


# These two take more arguments than their operations do.
_folding(math.log, exact=False)(_log)
_folding(math.hypot, exact=False)(_hypot)
for _name in ("floor", "ceil", "trunc"):
    _folding(getattr(math, _name))(partial(_whole, _name))
for _name in ("isnan", "isinf", "isfinite", "degrees", "radians"):
    _folding(getattr(math, _name))(partial(_as_python, getattr(np, _name)))


def _on_integers(helper: Callable[..., Any], cx: Context, *args: Value) -> Value:
    return cx.run(helper, *(python(conversions.to_index(cx, arg)) for arg in args))


def _across(helper: Callable[..., Any], neutral: int, cx: Context, *args: Value) -> Value:
    return reduce(partial(_on_integers, helper, cx), args, constant(neutral))


_folding(math.gcd)(partial(_across, prelude.gcd, 0))
_folding(math.lcm)(partial(_across, prelude.lcm, 1))
_folding(math.isqrt)(partial(_on_integers, prelude.isqrt))
_folding(math.comb)(partial(_on_integers, prelude.comb))
_folding(math.perm)(lambda cx, n, k=None: _on_integers(prelude.perm, cx, n, k or n))
_folding(math.factorial)(lambda cx, n: _on_integers(prelude.perm, cx, n, n))
composite(math.prod)(prelude.product)
composite(math.fsum)(prelude.fsum)
composite(math.isclose)(prelude.is_close)
composite(math.dist)(prelude.distance)


@composite(math.remainder)
def _remainder(x: float, y: float) -> float:
    return prelude.remainder(float(x), float(y))


@composite(math.modf)
def _modf(x: float) -> tuple[float, float]:
    fraction, whole = np.modf(float(x))
    return float(fraction), float(whole)


@composite(math.frexp)
def _frexp(x: float) -> tuple[float, int]:
    fraction, exponent = prelude.frexp(np.float64(x))
    return float(fraction), exponent


@composite(math.ldexp)
def _ldexp(x: float, i: int) -> float:
    result = float(prelude.ldexp(np.float64(x), i))
    if math.isinf(result) and math.isfinite(x):
        raise OverflowError("math range error")
    return result


@composite(math.ulp)
def _ulp(x: float) -> float:
    x = math.fabs(x)
    above = math.nextafter(x, math.inf)
    return x if not math.isfinite(x) else above - x if math.isfinite(above) else x - math.nextafter(x, 0.0)


def _complex(ufunc: np.ufunc, cx: Context, value: Value) -> Value:
    z = scalar(cx.run(complex, value))
    result = apply_ufunc(cx, ufunc, casts.cast(z, COMPLEX))
    if result.kind == "c":
        is_number = [ops.and_(*(ops.eq(part, part) for part in number.parts)) for number in (z, result)]
        cx.check(ops.or_(ops.not_(is_number[0]), is_number[1]), ValueError, _DOMAIN)
        blew_up = ops.and_(*map(is_finite, z.parts), ops.or_(*map(is_infinite, result.parts)))
        pole = ufunc in (np.log, np.log10, np.arctan, np.arctanh)
        cx.check(ops.not_(blew_up), *((ValueError, _DOMAIN) if pole else (OverflowError, "math range error")))
    return replace(result, weak=True)


for _name in "sqrt exp log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh isnan isinf isfinite".split():  # noqa: SIM905
    _folding(getattr(cmath, _name), exact=False)(partial(_complex, getattr(np, _name)))


def _complex_log(cx: Context, z: Value, base: Value | None = None) -> Value:
    return cx.run(truediv, _complex(np.log, cx, z), _complex(np.log, cx, base)) if base else _complex(np.log, cx, z)


_folding(cmath.log, exact=False)(_complex_log)


@composite(cmath.phase)
def _phase(z: complex) -> float:
    return math.atan2(complex(z).imag, complex(z).real)


@composite(cmath.polar)
def _polar(z: complex) -> tuple[float, float]:
    return abs(complex(z)), cmath.phase(z)


@composite(cmath.rect)
def _rect(r: float, phi: float) -> complex:
    return complex(float(r) * math.cos(phi), float(r) * math.sin(phi))


@composite(cmath.isclose)
def _is_close(a: complex, b: complex, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    a, b = complex(a), complex(b)
    if a == b or cmath.isinf(a) or cmath.isinf(b):
        return a == b
    return abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
