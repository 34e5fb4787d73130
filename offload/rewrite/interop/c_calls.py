"""Calls of ctypes and cffi functions whose types are declared, and the pointers that they take."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.rewrite import native
from offload.rewrite.arrays import memory_order
from offload.rewrite.context import Context
from offload.rewrite.core import strides, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import (
    NONE,
    Constant,
    DType,
    Guest,
    Keywords,
    Native,
    Object,
    Scalar,
    Tuple,
    Value,
    View,
    python,
)
from offload.rewrite.interop import pointers
from offload.rewrite.objects import attributes
from offload.rewrite.scalars.arithmetic import scalar

_NUMBERS = "?bBhHiIlLqQfd"
# As `ndarray.flags.num` has them.
_C_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
_FIX = "pass numbers and pointers of the declared types, or make the call in a `@host` function"


class CType(NamedTuple):
    """A number, or a pointer to one. `void` has no `dtype`."""

    dtype: DType | None
    is_pointer: bool = False


def c_type(kind: Any) -> CType | None:
    """Of one of the types of ctypes or cffi; None if it is neither a number nor a pointer to one."""
    if kind is None or kind is ctypes.c_void_p:
        return CType(None, kind is not None)
    if not isinstance(kind, type):
        return _cffi_type(kind) if type(kind).__module__ == "_cffi_backend" else None
    if issubclass(kind, ctypes._Pointer):
        item = c_type(kind._type_)
        return CType(item.dtype, True) if item and not item.is_pointer else None
    code = getattr(kind, "_type_", "") if kind.__base__ is ctypes._SimpleCData else ""
    return CType(np.dtype(kind)) if code and code in _NUMBERS and np.dtype(kind).isnative else None


def _cffi_type(kind: Any) -> CType | None:
    if kind.kind in ("pointer", "array"):
        item = _cffi_type(kind.item)
        return CType(item.dtype, True) if item and not item.is_pointer else None
    if kind.kind != "primitive" or any(
        word in kind.cname for word in ("long double", "omplex", "char_t", "char1", "char3")
    ):
        return CType(None) if kind.kind == "void" else None
    backend = sys.modules["_cffi_backend"]
    letter = {"float": "f", "double": "f", "_Bool": "b"}.get(kind.cname) or "ui"[int(backend.cast(kind, -1)) < 0]
    return None if kind.cname == "char" else CType(np.dtype(f"{letter}{backend.sizeof(kind)}"))


def _cffi_function(function: Any) -> Any:
    """A module that cffi compiled has built-in functions in place of pointers."""
    library = getattr(function, "__self__", None)
    return function if library is None else sys.modules["_cffi_backend"].FFI().addressof(library, function.__name__)


def address_in(data: Any) -> int:
    """What a function or a pointer of ctypes or cffi holds."""
    if "cffi" not in type(getattr(data, "__self__", data)).__module__:
        return ctypes.cast(data, ctypes.c_void_p).value or 0
    return int(sys.modules["_cffi_backend"].FFI().cast("intptr_t", _cffi_function(data)))


def _declared(function: Any) -> tuple[Any, ...] | None:
    """The types of the result and the parameters, unless a call does more than convert those."""
    if hasattr(function, "argtypes"):
        does_more = function.errcheck or function._flags_ & ~ctypes._FUNCFLAG_CDECL  # type: ignore[attr-defined]
        return None if does_more or function.argtypes is None else (function.restype, *function.argtypes)
    kind = sys.modules["_cffi_backend"].typeof(_cffi_function(function))
    return (kind.result, *kind.args) if kind.kind == "function" and not kind.ellipsis else None


def lowering_of(live: Any) -> Callable[..., Value] | None:
    if isinstance(live, type):
        kind = c_type(live)
        return partial(_stand_in, pointers.Number, Constant(kind.dtype)) if kind and not kind.is_pointer else None
    if live is ctypes.POINTER:
        return lambda cx, _, args, keywords: Constant(live(*(cx.static(arg, "a C type") for arg in args)))
    stand_ins = (ctypes.byref, pointers.byref), (ctypes.cast, pointers.cast), (np.ctypeslib.as_array, pointers.as_array)
    if found := next((ours for theirs, ours in stand_ins if live is theirs), None):
        return partial(_stand_in, found, None)
    is_cffi = type(live).__module__ == "_cffi_backend" or type(getattr(live, "__self__", None)).__name__ == "Lib"
    return _call if is_cffi or isinstance(live, ctypes._CFuncPtr) else None  # type: ignore[attr-defined]


def _stands_in(cx: Context) -> bool:
    """Whether to use stand-ins, as a section does until it has been refused."""
    cx.inputs.knowledge.preferred.add(pointers)
    return not cx.inputs.knowledge.refusal


def _stand_in(
    function: Any, first: Value | None, cx: Context, _: Value, args: Sequence[Value], keywords: Keywords
) -> Value:
    if (
        not _stands_in(cx)
        or keywords.keys() - {"shape", "dtype"}
        or not 0 < len(args) + len(keywords) + bool(first) < 4
    ):
        cx.refuse("this C data cannot be compiled", _FIX)
    return cx.run(function, *filter(None, [first]), *args, **keywords)


def interface_of(cx: Context, array: View) -> Value:
    return cx.run(pointers.Interface, array) if _stands_in(cx) else cx.in_python(getattr, array, Constant("ctypes"))


def attribute(cx: Context, owner: Object, name: str) -> Value | None:
    assert owner.ref
    kind = owner.cls.__name__
    if kind == "FFI" and name in ("from_buffer", "cast") and _stands_in(cx):
        cx.binding.guard("{} is {}", owner.ref, owner.ref.value)
        return Native(partial(_cffi_pointer, owner.ref.value, name))
    is_library = isinstance(owner.ref.value, ctypes.CDLL) or kind.startswith(("FFILibrary", "Lib"))
    if (is_library and callable(getattr(owner.ref.value, name, None))) or (kind, name) == ("FFI", "NULL"):
        return cx.read_global(cx.binding.read("getattr({}, {})", owner.ref, name), name)
    return None


def _cffi_pointer(ffi: Any, method: str, cx: Context, *args: Value, **keywords: Value) -> Value:
    if keywords or len(args) not in (1, 2):
        cx.refuse(f"this use of `ffi.{method}` cannot be compiled", _FIX)
    *named, source = args
    # Bytes of no type suit every pointer.
    kind = c_type(ffi.typeof(cx.static(named[0], "a C type"))) if named else CType(None, True)
    if not kind or not kind.is_pointer or (method == "from_buffer") != isinstance(source, View):
        cx.refuse(f"this use of `ffi.{method}` cannot be compiled", _FIX)
    if isinstance(source, View):
        cx.check(strides.is_dense(source), ValueError, "ndarray is not C-contiguous")
        source = _address_of(cx, source)
    address = cx.run(pointers.as_address, source, None, True)
    return cx.run(pointers.Pointer, address, Constant(kind.dtype if named else np.dtype("S1")))


def _call(cx: Context, function: Value, args: Sequence[Value], keywords: Keywords) -> Value:
    ref = function.ref if isinstance(function, Object) else cx.binding.constant(function.value)  # type: ignore[attr-defined]
    assert ref
    name, declared = getattr(ref.value, "__name__", "function"), _declared(ref.value)
    cx.binding.guard("{}({}) == {}", _declared, ref, declared)
    result = c_type(declared[0]) if declared else None
    if not declared or not result or result.is_pointer or keywords or len(args) != len(declared) - 1:
        fix = "declare `argtypes` as numbers and pointers and `restype` as a number, without `errcheck` or `use_errno`"
        cx.refuse(f"this call of the C function `{name}` cannot be compiled", fix)
    cx.refuse_if_memoised(f"calls `{name}`, which a result that was kept would skip")
    operands = [_argument(cx, kind, arg) for kind, arg in zip(declared[1:], args)]
    address = native.address(cx, name, "{}({})", address_in, ref)
    cx.refuse_unless(ops.ne(address, 0), f"`{name}` is a null pointer", "pass a function")
    value = native.call(cx, name, address, operands, result.dtype, reach="anything")
    cx.last_change = cx.last_write = cx.last_store = Var.next_serial()
    return value if value == NONE else cx.call(attributes.get_attribute(cx, value, "item"), ())


def _argument(cx: Context, declared: Any, value: Value) -> Expr:
    kind, is_ctypes = c_type(declared), isinstance(declared, type)
    if hasattr(declared, "_flags_") and hasattr(declared, "_ndim_"):
        return _for_ndpointer(cx, declared, value)
    if kind is None:
        cx.refuse(f"a C parameter of type `{getattr(declared, '__name__', declared)}` cannot be compiled", _FIX)
    if isinstance(value, Object | Guest) and value.ref and kind.is_pointer:
        return _made_in_python(cx, declared, value)
    if kind.is_pointer:
        is_bytes = _is(value, pointers.Pointer) and attributes.get_attribute(cx, value, "dtype") == Constant(
            np.dtype("S1")
        )
        wanted = Constant(None if is_bytes else kind.dtype)
        return scalar(cx.run(pointers.as_address, value, wanted, is_ctypes or None)).expr
    if _is(value, pointers.Number) and attributes.get_attribute(cx, value, "dtype") == Constant(kind.dtype):
        value = attributes.get_attribute(cx, value, "value")
    converted = scalar(cx.run(pointers.as_c, value, Constant(kind.dtype)))
    if not is_ctypes and converted.kind != "f":
        fits = scalar(cx.run(bool, cx.run(np.equal, converted, value))).expr
        cx.check(fits, OverflowError, f"integer does not fit '{declared.cname}'")
    return converted.expr


def _is(value: Value, cls: type) -> bool:
    return isinstance(value, Object) and value.cls is cls


def _made_in_python(cx: Context, declared: Any, data: Object | Guest) -> Expr:
    """A pointer or an array of ctypes or cffi that was passed in. A host node could not make it point elsewhere."""
    assert data.ref
    wanted, live = c_type(declared), data.ref.value
    if type(live).__module__ == "_cffi_backend":
        kind = cx.binding.read("{}({})", sys.modules["_cffi_backend"].typeof, data.ref)
        cx.binding.guard("{} is {}", kind, kind.value)
        given = c_type(kind.value)
    else:
        given = c_type(ctypes.POINTER(live._type_) if isinstance(live, ctypes.Array) else type(live))
    if not (given and wanted and given.is_pointer) or (given != wanted and CType(None, True) not in (given, wanted)):
        cx.refuse(f"this `{data.cls.__name__}` cannot be passed to C from compiled code", _FIX)
    return native.address(cx, "pointer", "{}({})", address_in, data.ref)


def _for_ndpointer(cx: Context, kind: Any, array: Value) -> Expr:
    flags = kind._flags_ or 0
    suits = isinstance(array, View) and kind._ndim_ in (None, array.rank) and kind._shape_ is None
    if not (isinstance(array, View) and suits and (kind._dtype_ is None or kind._dtype_ == array.dtype)):
        cx.refuse("this argument is not known to suit its `ndpointer`", _FIX)
    if flags & ~(_C_CONTIGUOUS | _ALIGNED | _WRITEABLE) or array.base.packed:
        cx.refuse("the flags of this `ndpointer` cannot be compiled", "ask only for `C_CONTIGUOUS` and `WRITEABLE`")
    tests = [strides.is_dense(array)] * (flags & _C_CONTIGUOUS) + [array.writable] * bool(flags & _WRITEABLE)
    cx.check(ops.and_(*tests), ctypes.ArgumentError, "the array does not have the flags that its `ndpointer` asks for")
    return _address_of(cx, array).expr


@register(pointers.address_of)
def _address_of(cx: Context, array: View) -> Scalar:
    # Elsewhere an array may move, unless the CPU runs a whole loop.
    if cx.inputs.devices or not (cx.scope.target in ("cpu", "python") or cx.scope.parallel_depth):
        cx.refuse("the address of an array cannot be taken here", 'run this on "cpu", with NumPy arrays')
    memory_order.show(cx, array)
    address, whole = Var("address", Type.I64), (array.flatten(),)
    cx.emit(ir.Foreign("address", "data", whole, (address,), "anything", whole * (array.writable is not ops.FALSE)))
    return python(address)


@register(pointers.memory_at)
def _memory_at(cx: Context, memory: Value, address: Scalar, dtype: Constant, shape: Tuple) -> View:
    """Nothing says which pointers overlap, so all lie in one buffer, at address 0."""
    if isinstance(memory, Scalar):
        cx.fail(ValueError, "NULL pointer access")
    if not isinstance(memory, View) or dtype.value is None or dtype.value.kind not in "biuf":
        cx.refuse("only the pointers to numbers that a `c_function` gets can be followed", "index the array itself")
    lengths = views.checked_shape(cx, [scalar(cx.run(int, length)).expr for length in shape.items])
    dense = ir.Array.fresh("memory", dtype.value, lengths)
    steps = tuple(ops.mul(stride, Const(dtype.value.itemsize)) for stride in dense.strides)
    return View.of(replace(dense, buffer=memory.base.buffer, offset=address.expr, strides=steps, packed=True))


@register(pointers.element_of)
def _element_of(cx: Context, kind: Value) -> Value:
    found = c_type(cx.static(kind, "a C type"))
    return Constant(found.dtype) if found and found.is_pointer else _unknown_use(cx, Constant("cast"))


@register(pointers.unknown_use)
def _unknown_use(cx: Context, name: Constant) -> Value:
    cx.refuse(f"this use of C data (`{name.value}`) cannot be compiled", _FIX)
