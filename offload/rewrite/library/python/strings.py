"""Strings and bytes as data.

A string starts as a constant, or as a `Text` that is only shown. Once compiled code looks into one, lowering starts
again with `text_is_data`: arguments and the strings that it makes are then `String`s, which are arrays of codes.
What `string_methods` does not spell out, such as the format of a float, is a library node that calls CPython.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from offload.ir.expr import Var
from offload.ir.types import Type
from offload.rewrite.boundary import strings
from offload.rewrite.containers import iteration, stores
from offload.rewrite.context import Context
from offload.rewrite.core import conversions, views
from offload.rewrite.core.registry import MEMBERS, composite, member, register
from offload.rewrite.core.values import (
    INT,
    Adapter,
    Choice,
    Constant,
    NotConstant,
    Scalar,
    Slice,
    String,
    Table,
    Tuple,
    Value,
    View,
    constant,
    describe,
    is_string,
    known,
    python,
    type_of,
)
from offload.rewrite.library.python import string_methods as methods
from offload.rewrite.objects import exports, operators, texts

# Each piece of a folded `split` is code of its own, so longer text is split when the call runs.
_MOST_FOLDED_PIECES = 32
# What CPython's functions and methods give, where that is not a string of the same class.
_RESULTS: dict[Any, type] = {
    **dict.fromkeys((str, repr, ascii, format, bin, oct, hex, "decode", "hex"), str),
    **dict.fromkeys(("rsplit", "splitlines"), list),
    **{name: bool for name in dir(str) if name.startswith("is")},
    **{int: int, float: float, "encode": bytes, int.to_bytes: bytes, bytes: bytes},
}


def _codes(cx: Context, value: Value, like: View | None = None) -> Value:
    if isinstance(value, Choice):
        return cx.each(value, lambda option: _codes(cx, option, like))
    if is_string(value):
        codes = texts.as_data(cx, value).codes
        if like is None or like.dtype == codes.dtype:
            return codes
    cx.fail(TypeError, f"expected {type_of(String(like)).__name__ if like else 'a string'}, not {describe(value)}")


def _in_python(cx: Context, function: Any, /, *args: Value, **keywords: Value) -> Value:
    """`function` may be the name of a method."""
    own = bytes if type_of(args[0]) is bytes else str
    cls, name = _RESULTS.get(function, own), getattr(function, "__name__", function)
    results: list[Any] = [exports.new_array(name, strings.DTYPES.get(cls, strings.DTYPES[own]), 1)]
    if cls in (bool, int, float):
        results = [Var(name, {bool: Type.BOOL, int: Type.I64, float: Type.F64}[cls])]
    results += [exports.new_array(name, INT, 1)] * (cls is list)
    call = partial(_results_of, getattr(own, function) if isinstance(function, str) else function, own)
    exports.call_python(cx, name, call, args, keywords, results)
    if cls is list:
        return cx.run(methods.pieces_of, *map(View.of, results))
    return python(results[0]) if isinstance(results[0], Var) else String(View.of(results[0]))


def _results_of(function: Callable[..., Any], cls: type, /, *args: Any, **keywords: Any) -> list[Any]:
    result = function(*args, **keywords)
    if isinstance(result, int) and not Type.I64.low <= result <= Type.I64.high:
        raise OverflowError(conversions.TOO_LARGE)
    if isinstance(result, list):
        return [part.copy() for part in strings.encode_all(result, cls)]
    return [strings.encode(result).copy() if isinstance(result, str | bytes) else result]


register(methods.string)(lambda cx, codes: String(codes))
register(methods.shared)(lambda cx, codes: stores.in_heap(cx, String(codes)).codes)
composite(int.from_bytes)(methods.from_bytes)
register(methods.codes_of)(_codes)
register(methods.in_python)(lambda cx, function, *args: _in_python(cx, function.value, *args))
register(chr)(lambda cx, code: _folded(cx, chr, code) or cx.run(methods.character, cx.run(operator.index, code)))
register(ord)(lambda cx, text: _folded(cx, ord, text) or cx.run(methods.ordinal, _codes(cx, text)))
for _render in (bin, oct, hex, ascii):
    register(_render)(lambda cx, value, _render=_render: texts.make(cx, _render, value))


@register(methods.ranges)
def _ranges(cx: Context, like: View, test: Constant) -> Value:
    found = cx.binding.read("{}({}, {})", strings.ranges_where, type_of(String(like)), test.value)
    return cx.inputs.array(found, "ranges")


def _folded(cx: Context, function: Callable[..., Any], /, *args: Value, **keywords: Value) -> Value | None:
    try:
        operands, named = list(map(known, args)), {key: known(value) for key, value in keywords.items()}
    except NotConstant:
        return None
    with cx.failing_on(TypeError, ValueError, LookupError):
        result = function(*operands, **named)
    if type(result) is not list:
        return cx.inputs.fixed(result)
    if len(result) > _MOST_FOLDED_PIECES:
        cx.inputs.prefer_data()
        iteration.check_few(cx, len(result))
    # A list is a new one on each call, and may be changed.
    return cx.run(list, cx.inputs.fixed(tuple(result)))


def _method(name: str, cx: Context, text: Value, /, *args: Value, **keywords: Value) -> Value:
    function = getattr(type_of(text), name)
    is_list = name in ("split", "rsplit", "splitlines") and cx.inputs.text_is_data
    if not is_list and (found := _folded(cx, function, text, *args, **keywords)):
        return found
    if name == "format":
        return texts.make(cx, partial(_format, tuple(keywords)), text, *args, *keywords.values())
    if function is str.join and len(args) == 1 and isinstance(args[0], Tuple | Table):
        return texts.make(cx, function, text, *args)
    if name in methods.METHODS:
        return cx.run(methods.METHODS[name], _codes(cx, text), *args, **keywords)
    return _in_python(cx, name, text, *args, **keywords)


def _unbound(cls: type, name: str, cx: Context, text: Value, /, *args: Value, **keywords: Value) -> Value:
    """As in `map(str.split, lines)`."""
    if not issubclass(type_of(text), cls):
        cx.fail(TypeError, f"`{cls.__name__}.{name}` does not apply to {describe(text)}")
    return _method(name, cx, text, *args, **keywords)


@register(str.maketrans)
def _translation(cx: Context, *args: Value) -> Value:
    return _folded(cx, str.maketrans, *args) or cx.in_python(str.maketrans, *args)


def _format(keys: tuple[str, ...], text: str, *args: Any) -> str:
    first = len(args) - len(keys)
    return text.format(*args[:first], **dict(zip(keys, args[first:])))


for _cls in (str, bytes):
    for _name, _descriptor in vars(_cls).items():
        if _name == "__contains__" or (_name[0] != "_" and hasattr(_descriptor, "__objclass__")):
            MEMBERS[_descriptor] = partial(_method, _name)
            register(_descriptor)(partial(_unbound, _cls, _name))


@member(str.__str__)
def _rendered(cx: Context, render: Any, *operands: Value) -> Value:
    """`render(*operands)` as data."""
    if (k := next((k for k, value in enumerate(operands) if isinstance(value, Choice)), None)) is not None:
        return cx.each(operands[k], lambda option: _rendered(cx, render, *operands[:k], option, *operands[k + 1 :]))
    first, last = operands[0], operands[-1]
    if (render is str and len(operands) == 1) or (render is format and operands[1:] in ((), (Constant(""),))):
        if type_of(first) is str:
            return first
        if isinstance(first, Scalar) and first.kind in "iu" and not first.enum and not first.tensor:
            return _folded(cx, str, first) or cx.run(methods.decimal, first)
    if render is operator.add:
        return cx.run(methods.concatenate, head := _codes(cx, first), _codes(cx, last, head))  # type: ignore[arg-type]
    if render is operator.mul:
        text, times = (first, last) if is_string(first) else (last, first)
        return cx.run(methods.repeat, _codes(cx, text), python(conversions.to_index(cx, times)))
    if render is str.join and first == Constant("") and isinstance(last, Tuple):
        parts = [_codes(cx, part, _codes(cx, first)) for part in last.items]  # type: ignore[arg-type]
        return _folded(cx, render, *operands) or cx.run(methods.concatenate, *parts)
    if render is str.join:
        return cx.run(methods.join, _codes(cx, first), last)
    return _in_python(cx, render, *operands)


@member(str.__eq__)
def _compared(cx: Context, op: operators.Operator, a: Value, b: Value) -> Value:
    for given, other in ((a, b), (b, a)):
        if isinstance(given, String) and given.ref and isinstance(other, Constant) and op.name in ("eq", "ne"):
            # An argument that is compared with a constant is a mode, so only the code that it selects is compiled.
            cx.inputs.locations.rely_on("a string", "{}", given.ref)
            return constant(cx.binding.decide("{} == {}", given.ref, other.value) == (op.name == "eq"))
    x, y = (
        constant(tuple(strings.encode(v.value))) if isinstance(v, Constant) and len(v.value) == 1 else _codes(cx, v)
        for v in (a, b)
    )
    if op.name in ("eq", "ne"):
        return cx.run(op.python, cx.run(methods.equal, x, y), True)
    return cx.run(op.python, cx.run(methods.order, x, y), 0)


@member(str.__getitem__)
def _item(cx: Context, text: String, key: Value) -> Value:
    if isinstance(key, Slice):
        part = views.subview(cx, text.codes, [key])
        return String(part) if key.step == Constant(None) else String(cx.run(np.copy, part))  # type: ignore[arg-type]
    return texts.item(cx, text, views.position(cx, conversions.to_index(cx, key), text.codes.shape[0]))


@member((str, int))
def _number(cx: Context, kind: type, text: Value, *base: Value) -> Value:
    if kind is int and not base:
        return cx.run(methods.integer, _codes(cx, text))
    return _in_python(cx, kind, texts.as_data(cx, text), *base)


register(int.to_bytes, method="to_bytes")(lambda cx, *args, **named: _in_python(cx, int.to_bytes, *args, **named))


@register(bytes)
def _bytes(cx: Context, source: Value = Constant(b""), *encoding: Value) -> Value:
    if type_of(source) is bytes and not encoding:
        return source
    source = cx.run(list, source) if isinstance(source, Adapter) else source
    return _folded(cx, bytes, source, *encoding) or _in_python(cx, bytes, source, *encoding)
