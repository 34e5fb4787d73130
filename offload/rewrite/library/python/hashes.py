"""CPython's hashes, in the language that offload compiles. They decide the order of a set."""

import ctypes
import dataclasses
import math
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from offload.errors import InternalError
from offload.ir import ops
from offload.rewrite import native
from offload.rewrite.context import Context
from offload.rewrite.core.fields import Unfit, is_plain_class
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import (
    Constant,
    Object,
    Scalar,
    Store,
    String,
    Table,
    Text,
    Tuple,
    Value,
    describe,
    numpy,
    python,
    type_of,
)
from offload.rewrite.objects import attributes, operators, texts

_MERSENNE = 2**61 - 1
_XX1, _XX2, _XX5 = map(np.uint64, (11400714785074694791, 14029467366897019727, 2870177450012600261))
_SIP = tuple(np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(np.uint64))


def hash_of(key: Any) -> Any:
    """`hash(key)`, but that a NaN counts as 0, so that a search for one meets any other."""
    return hash(_plain(key))


def hashes_of(keys: Sequence[Any]) -> Any:
    function = hash if {int, str, bytes}.issuperset(map(type, keys)) else hash_of
    return np.fromiter(map(function, keys), np.int64, len(keys))


def _plain(key: Any) -> Any:
    if isinstance(key, tuple | frozenset):
        return (tuple if isinstance(key, tuple) else frozenset)(map(_plain, key))
    if dataclasses.is_dataclass(key) and attributes.is_generated(type(key).__hash__):
        return tuple(_plain(getattr(key, name)) for name in _compared(type(key)))
    if is_plain_class(key.__class__):
        raise Unfit(type(key).__name__)
    if isinstance(key, complex | np.complexfloating):
        return complex(_plain(key.real), _plain(key.imag))
    return key if key == key else 0


def _compared(cls: Any) -> Any:
    return [field.name for field in dataclasses.fields(cls) if field.compare]


@register(hash_of)
def _hash(cx: Context, key: Value) -> Value:
    operators.check_hashable(cx, key)
    cls: Any = type_of(key)
    match key:
        case Constant(item):  # It may differ from process to process.
            return python(native.address(cx, "hash", "{}({})", hash_of, item))
        case Scalar(kind="m" | "M"):
            cx.refuse(f"{describe(key)} cannot be a key in compiled code", "use `.astype(np.int64)` of it")
        case Scalar() if key.kind in "biuf":
            return cx.run(_of_float if key.kind == "f" else _of_integer, key)
        case Scalar((real, imag), kind="c"):
            return cx.run(_of_complex, numpy(real), numpy(imag))
        case Tuple(items) if cls.__hash__ is tuple.__hash__:
            return cx.run(_of_tuple, Tuple(items))
        case Store() | Table() if key.cls is tuple:
            return cx.run(_of_tuple, key)
        case Store() if key.cls is frozenset:
            return cx.call(attributes.get_attribute(cx, key, "_hash"), ())
        case String() | Text() | Scalar(kind="S" | "U"):
            secret = (python(native.address(cx, "secret", "{}({})", _secret, k)) for k in (0, 1))
            return cx.run(_of_codes, texts.as_data(cx, key).codes, *secret)
        case Store() if cls.__hash__ is object.__hash__:
            return python(ops.floordiv(key.handle, 16))
    if cls.__hash__ is object.__hash__ and isinstance(key, Object):
        cx.inputs.heap.link(cls)
    if attributes.is_generated(cls.__hash__):
        return _hash(cx, Tuple(tuple(attributes.get_attribute(cx, key, name) for name in _compared(cls))))
    cx.refuse(f"{describe(key)} cannot be a key in compiled code", "use numbers, strings or tuples of them")


def _of_integer(n: Any) -> Any:
    if 0 <= n < _MERSENNE:
        return int(n)
    return int(np.uint64(n) % np.uint64(_MERSENNE)) if n > 0 else _negated(-(int(n) % -_MERSENNE))


def _negated(size: Any) -> Any:
    return -2 if size == 1 else -size


def _of_float(x: Any) -> Any:
    if not math.isfinite(x):
        return 314159 if x > 0 else -314159 if x < 0 else 0
    fraction, exponent = math.frexp(abs(float(x)))
    digits, turn = np.uint64(fraction * 2.0**53), np.uint64((exponent - 53) % 61)
    size = int((digits << turn) & np.uint64(_MERSENNE) | digits >> (np.uint64(61) - turn))
    return _negated(size) if x < 0 else size


def _of_complex(real: Any, imag: Any) -> Any:
    return signed(np.uint64(np.int64(_of_float(real)) + np.int64(_of_float(imag)) * 1000003), -2)


def signed(state: Any, instead: int) -> Any:
    """No hash is -1."""
    return instead if np.int64(state) == -1 else int(np.int64(state))


def _turned(word: Any, bits: int) -> Any:
    return word << np.uint64(bits) | word >> np.uint64(64 - bits)


def _of_tuple(items: Any) -> Any:
    state = _XX5
    for item in items:
        state += np.uint64(np.int64(hash_of(item))) * _XX2
        state = _turned(state, 31) * _XX1
    return signed(state + (np.uint64(len(items)) ^ _XX5 ^ np.uint64(3527539)), 1546275796)


@cache
def _secret(k: int) -> int:
    """Half of this process's key for SipHash."""
    if (sys.hash_info.algorithm, sys.hash_info.cutoff) != ("siphash13", 0):
        raise InternalError("this Python hashes strings in an unknown way")
    return int((ctypes.c_int64 * 2).in_dll(ctypes.pythonapi, "_Py_HashSecret")[k])


def _of_codes(codes: Any, first: int, second: int) -> Any:
    """SipHash-1-3 of the bytes that CPython keeps: 1, 2 or 4 for each character, as the largest needs."""
    seen, at = 0, len(codes)
    while at and codes.itemsize > 1:
        seen, at = seen | int(codes[at - 1]), at - 1
    scale = 0 if seen < 256 else 1 if seen < 65536 else 2
    a, b = np.uint64(np.int64(first)) ^ _SIP[0], np.uint64(np.int64(second)) ^ _SIP[1]
    c, d = np.uint64(np.int64(first)) ^ _SIP[2], np.uint64(np.int64(second)) ^ _SIP[3]
    last, at = len(codes) >> (3 - scale), 0
    for step in range(last + 4):
        word, shift = np.uint64(len(codes) if step == last else 0) << np.uint64(56 + scale), 0
        while at < len(codes) and shift < 64:
            word, at, shift = word | np.uint64(codes[at]) << np.uint64(shift), at + 1, shift + (8 << scale)
        c, d = c ^ np.uint64(255 if step == last + 1 else 0), d ^ word
        a, c = a + b, c + d
        b, d, a = _turned(b, 13) ^ a, _turned(d, 16) ^ c, _turned(a, 32)
        a, c = a + d, c + b
        b, d, c = _turned(b, 17) ^ c, _turned(d, 21) ^ a, _turned(c, 32)
        a ^= word
    return signed(a ^ b ^ c ^ d, -2) if len(codes) else 0
