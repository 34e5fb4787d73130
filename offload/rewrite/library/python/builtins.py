"""Python's builtins, and the `operator` module."""

import functools
import operator
from abc import ABCMeta
from dataclasses import replace
from functools import partial
from types import GeneratorType, MethodType
from typing import Any

import numpy as np

from offload.ir import ops
from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.rewrite.containers import iteration, iterators, listing, primitive, subscripts
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, registry, unions, views
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.registry import composite, member, register, takes_unions
from offload.rewrite.core.unions import Number, NumberType
from offload.rewrite.core.values import (
    COMPLEX,
    NONE,
    Adapter,
    Bound,
    Constant,
    Dict,
    Function,
    Native,
    Object,
    Range,
    Row,
    Scalar,
    Slice,
    Space,
    Tuple,
    Union,
    Value,
    class_of,
    constant,
    describe,
    is_string,
    itself,
    python,
    type_of,
)
from offload.rewrite.objects import attributes, exceptions, operators, texts
from offload.rewrite.objects.operators import OPERATORS
from offload.rewrite.scalars import enums, numbers, prelude
from offload.rewrite.scalars.arithmetic import scalar

_LONGEST_SETTLED_RANGE = 64
_CONVERSIONS: dict[type, tuple[str, ...]] = {
    int: ("__int__", "__index__"),
    float: ("__float__", "__index__"),
    complex: ("__complex__", "__float__", "__index__"),
}

composite(sum)(prelude.total)
composite(functools.reduce)(prelude.fold)
composite(any)(prelude.exists)
composite(all)(prelude.always)

for _op in OPERATORS.values():
    register(_op.python)(
        lambda cx, *args, _op=_op: (operators.unary if len(args) == 1 else operators.binary)(cx, _op, *args)
    )
register(abs)(lambda cx, value: operators.unary(cx, OPERATORS["Abs"], value))
register(operator.getitem)(subscripts.get_item)
register(operator.contains)(lambda cx, items, item: python(operators.contains(cx, items, item)))
register(operator.index)(lambda cx, value: python(conversions.to_index(cx, value)))
register(bool, operator.truth)(lambda cx, value=NONE: python(operators.truth(cx, value)))
register(operator.not_)(lambda cx, value: python(ops.not_(operators.truth(cx, value))))
register(divmod)(operators.divide_with_remainder)
register(callable)(lambda cx, value: constant(isinstance(value, Function | Bound | Native) or _can_call(value)))
register(enumerate)(lambda cx, iterable, start=python(0): iteration.adapter(cx, enumerate, start, iterable))
register(zip)(lambda cx, *items, strict=NONE: iteration.adapter(cx, zip, strict, *items))
register(map)(lambda cx, function, *items: iteration.adapter(cx, map, function, *items))
register(tuple)(listing.as_tuple)
register(list)(lambda cx, items=Tuple(()): listing.listed(cx, items))
register(slice)(lambda cx, *parts: Slice(*((NONE, *parts) if len(parts) == 1 else parts)))
register(functools.partial)(lambda cx, f, /, *args, **named: Bound(f, args, Dict.of(named)))
member(dict.get)(lambda cx, table, key, default=NONE: subscripts.look_up(cx, table, key, lambda: default))
member(dict.keys)(lambda cx, table: Tuple(tuple(map(cx.inputs.fixed, table.keys)), is_view=True))
member(dict.values)(lambda cx, table: cx.inputs.dict_view(table, "values"))
member(dict.items)(lambda cx, table: cx.inputs.dict_view(table, "items"))
for _render in (str, repr, format):
    register(_render)(takes_unions(lambda cx, *operands, _render=_render: texts.make(cx, _render, *operands)))


def _can_call(value: Value) -> bool:
    return any("__call__" in vars(cls) for cls in type_of(value).__mro__)


def _class(value: Value) -> type:
    match value:
        case Tuple(ref=Ref() as ref):
            return type(ref.value)
        case Object(cls) if cls.__module__.startswith("offload."):
            return getattr(cls, "stands_for", cls)
        case Bound(Function()) | Native():
            return MethodType
        case Bound():
            return partial
        case Adapter(kind):
            return kind if isinstance(kind, type) else GeneratorType
    return class_of(value)


@register(type)
def _type(cx: Context, value: Value) -> Value:
    exceptions.require_class(cx, value)
    return Constant(_class(value))


@register(iter)
def _iter(cx: Context, items: Value, sentinel: Value | None = None) -> Value:
    if sentinel:
        return cx.run(iterators.until, items, sentinel)
    items = iteration.opened(cx, items)
    return items if iteration.is_iterator(cx, items) else iteration.adapter(cx, iter, NONE, items)


@register(dict)
def _dict(cx: Context, /, *source: Value, **items: Value) -> Value:
    if source or cx.site() in cx.inputs.heap.promoted:
        return registry.FUNCTIONS[dict, primitive.new](cx, *source, **items)
    return replace(Dict.of(items), site=cx.site())


@register(reversed)
def _reversed(cx: Context, items: Value) -> Value:
    if method := attributes.special_method(cx, items, "__reversed__"):
        return cx.call(method, ())
    if isinstance(items, Object | Row):
        return cx.run(prelude.backwards, items)
    return iteration.adapter(cx, reversed, NONE, items)


@register(range)
@takes_unions
def _range(cx: Context, first: Value, second: Value | None = None, third: Value = python(1)) -> Value:
    given = (python(0), first, third) if second is None else (first, second, third)
    start, stop, step = (conversions.to_index(cx, bound) for bound in given)
    cx.check(ops.ne(step, 0), ValueError, "range() arg 3 must not be zero")
    if (start.free | stop.free) <= cx.inputs.parameters:
        start, stop = (cx.inputs.settle(bound, _LONGEST_SETTLED_RANGE) for bound in (start, stop))
    return Range(start, stop, cx.inputs.settle(step, _LONGEST_SETTLED_RANGE))


@register(len)
def _length(cx: Context, value: Value) -> Value:
    if method := attributes.special_method(cx, value, "__len__"):
        length = conversions.to_index(cx, cx.call(method, ()))
        cx.check(ops.ge(length, 0), ValueError, "__len__() should return >= 0")
        return python(length)
    if isinstance(value, Constant) and type(value.value) in (str, bytes) and not cx.inputs.origin(value):
        return python(len(value.value))
    if enums.is_flag(value):
        return cx.run(int.bit_count, value)
    if isinstance(value, Space) or hasattr(type_of(value), "__len__"):
        return python(iteration.items_of(cx, value).count)
    cx.fail(TypeError, f"{describe(value)} has no len()")


def _converted(cx: Context, kind: type, value: Value) -> Value | None:
    """What `int`, `float` and `complex` do with something that is not a plain number."""
    for name in _CONVERSIONS[kind]:
        if method := attributes.special_method(cx, value, name):
            return cx.run(kind, cx.call(method, ()))
    if isinstance(value, Constant) and isinstance(value.value, str | int):
        with cx.failing_on(ValueError, OverflowError):
            return constant(kind(value.value))
    if is_string(value) and kind is not complex:
        return registry.MEMBERS[str, int](cx, kind, value)
    conversions.require_number(cx, value)
    if not isinstance(value, Scalar):
        cx.fail(TypeError, f"{kind.__name__}() argument must be a number, not {describe(value)}")
    return None


@register(int)
def _int(cx: Context, value: Value = python(0), base: Value | None = None) -> Value:
    if base:
        return registry.MEMBERS[str, int](cx, int, value, base)
    value = views.unwrapped(cx, value)
    return _converted(cx, int, value) or conversions.to_int(cx, scalar(value))


@register(float)
def _float(cx: Context, value: Value = python(0)) -> Value:
    value = views.unwrapped(cx, value)
    return _converted(cx, float, value) or python(conversions.to_float(cx, value))


@register(complex)
def _complex(cx: Context, real: Value = python(0), imag: Value | None = None) -> Value:
    real = views.unwrapped(cx, real)
    first = scalar(_converted(cx, complex, real) or real)
    a, b = casts.cast(first, COMPLEX).parts
    if imag is not None:
        imag = views.unwrapped(cx, imag)
        second = scalar(_converted(cx, complex, imag) or imag)
        c, d = casts.cast(second, COMPLEX).parts
        a, b = ops.sub(a, d) if second.kind == "c" else a, ops.add(b, c) if first.kind == "c" else c
    return Scalar((a, b), COMPLEX, weak=True)


def _extreme(greatest: bool, cx: Context, *args: Value, key: Value = NONE, default: Value | None = None) -> Value:
    items = args[0] if len(args) == 1 else Tuple(args)
    if key != NONE or not isinstance(items, Tuple) or not items.items:
        return cx.run(prelude.extreme, items, greatest, key, Tuple((default,) if default else ()))
    best = items.items[0]
    for item in items.items[1:]:
        better = operators.truth(cx, operators.binary(cx, OPERATORS["Gt" if greatest else "Lt"], item, best))
        chosen = cx.branch(better, partial(itself, item), partial(itself, best))
        best = _with_integer_extremes("max" if greatest else "min", chosen, best, item)
    return best


def _with_integer_extremes(op: str, chosen: Value, a: Value, b: Value) -> Value:
    """Spell the choice between two integers as `min` or `max`, whose bounds the analyses know."""
    if not (isinstance(chosen, Number) and isinstance(a, Number) and isinstance(b, Number)):
        return chosen

    def spelt(option: Scalar) -> Scalar:
        type = NumberType.of(option)
        x, y = (unions.held_as(n, type) if unions.is_exact(n, type) else None for n in (a, b))
        return type.holding([ops.apply(op, x.expr, y.expr)]) if x and y and option.kind in "iu" else option

    return unions.union(list(map(spelt, unions.options(chosen))), chosen.tests if isinstance(chosen, Union) else ())


register(max)(takes_unions(partial(_extreme, True)))
register(min)(takes_unions(partial(_extreme, False)))


@register(pow)
def _pow(cx: Context, base: Value, exp: Value, mod: Value = NONE) -> Value:
    if mod == NONE:
        return operators.binary(cx, OPERATORS["Pow"], base, exp)
    if not all(numbers.is_python_number(x) and type_of(x) in (int, bool) for x in (base, exp, mod)):
        cx.fail(TypeError, "pow() with three arguments takes Python ints only")
    return cx.run(prelude.power_modulo, base, exp, mod)


@register(round)
def _round(cx: Context, number: Value, ndigits: Value = NONE) -> Value:
    if method := attributes.special_method(cx, number, "__round__"):
        return cx.call(method, (ndigits,) * (ndigits != NONE))
    if not isinstance(number, Scalar) or number.dtype.kind in "cV":
        cx.fail(TypeError, f"{describe(number)} doesn't define __round__")
    if ndigits == NONE:
        whole = replace(number, parts=(ops.apply("rint", number.expr),)) if number.kind == "f" else number
        return conversions.to_int(cx, whole)
    if not number.weak:
        return cx.run(np.round, number, ndigits)
    if number.kind != "f":
        return cx.run(prelude.round_integer, conversions.to_int(cx, number), ndigits)
    digits = cx.static(ndigits, "the number of digits")
    if not -15 <= digits <= 22:
        cx.refuse("`round` of a Python float takes -15 to 22 digits", "use `np.round`")
    return cx.run(prelude.round_float if digits >= 0 else prelude.round_to_multiple, number, float(10 ** abs(digits)))


@register(isinstance)
def _isinstance(cx: Context, value: Value, classes: Value) -> Value:
    wanted = cx.static(classes, "the class")
    if isinstance(value, Constant):
        return constant(isinstance(value.value, wanted))
    for cls in wanted if isinstance(wanted, tuple) else (wanted,):
        test: Any = type(cls).__instancecheck__
        by_class_alone = test in (type.__instancecheck__, ABCMeta.__instancecheck__)
        if isinstance(cls, type) and not by_class_alone and not _has_only_methods(cls):
            cx.refuse(
                f"`isinstance` with `{cls.__name__}`, which has a test of its own, cannot be compiled", "use `hasattr`"
            )
    if not issubclass(_class(value), wanted):
        exceptions.require_class(cx, value)
    return constant(issubclass(_class(value), wanted))


def _has_only_methods(cls: type) -> bool:
    """Whether it is a protocol that classes can be tested against."""
    return getattr(cls, "_is_protocol", False) and not any(
        vars(base).get("__annotations__") for base in cls.__mro__[:-1]
    )


@register(issubclass)
def _issubclass(cx: Context, cls: Value, classes: Value) -> Value:
    return constant(issubclass(cx.static(cls, "the class"), cx.static(classes, "the class")))


@register(getattr)
def _getattr(cx: Context, value: Value, name: Value, default: Value | None = None) -> Value:
    text = cx.static(name, "the name")
    if default is None:
        return attributes.get_attribute(cx, value, text)
    return attributes.optional_attribute(cx, value, text) or default


@register(hasattr)
def _hasattr(cx: Context, value: Value, name: Value) -> Value:
    text = cx.static(name, "the name")
    return constant(attributes.is_certain(value, text) or attributes.optional_attribute(cx, value, text) is not None)


def _magnitude(cx: Context, value: Value) -> Expr:
    if not isinstance(value, Scalar) or value.kind not in "biu":
        cx.fail(TypeError, f"{describe(value)} is not an integer")
    return ops.apply("abs", ops.cast(value.expr, Type.I64) if value.kind == "b" else value.expr)


@register(int.bit_count, method="bit_count")
def _bit_count(cx: Context, value: Value) -> Value:
    return python(ops.cast(ops.apply("popcount", _magnitude(cx, value)), Type.I64))


@register(int.bit_length, method="bit_length")
def _bit_length(cx: Context, value: Value) -> Value:
    return python(ops.bit_length(_magnitude(cx, value)))


@register(method="is_integer")
def _is_integer(cx: Context, value: Scalar) -> Value:
    x = conversions.to_float(cx, value)
    return python(ops.and_(conversions.is_finite(x), ops.eq(ops.apply("floor", x), x)))
