"""Calls of what Numba compiles. They give what the call would give in Python: Numba's result, as Python numbers.

Numba chooses and compiles the overload, as on a call from Python. Its source is then inlined if `translation` knows
what all of it means, and otherwise its machine code is called.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc
from numba.core.registry import CPUDispatcher as Dispatcher
from numba.np.numpy_support import as_dtype, from_dtype
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

from offload.errors import CompileError
from offload.ir import ops
from offload.language.loops import parallel_loop
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.context import Context
from offload.rewrite.core import conversions, strides, views
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    NONE,
    Choice,
    Constant,
    Keywords,
    Object,
    Scalar,
    Tuple,
    Value,
    View,
    contents,
    describe,
    map_contents,
    replaced,
)
from offload.rewrite.interop import broadcasting, forms, machine_code, pointers, translation
from offload.rewrite.scalars.arithmetic import scalar


def lowering_of(live: Any) -> Callable[..., Value] | None:
    plain: Any = {numba.prange: parallel_loop, numba.carray: pointers.as_array}.get(live) if live.__hash__ else None
    if isinstance(live, types.Number | types.Boolean | CFunc):
        plain = live.__wrapped__ if isinstance(live, CFunc) else as_dtype(live).type
    lower = next((lower for cls, lower in _CALLS.items() if isinstance(live, cls)), None)

    def call(cx: Context, function: Value, args: Sequence[Value], keywords: Keywords) -> Value:
        if lower is None:
            return cx.call(cx.inputs.fixed(plain), args, keywords)
        cx.refuse_if_memoised(f"calls `{live.__name__}`, which a result that was kept would skip")
        passed = Tuple((*args, *keywords.values()))
        if choice := next((part for part in contents([passed]) if isinstance(part, Choice)), None):

            def narrowed(option: Value) -> Value:
                items: Any = replaced(passed, choice, option).items  # type: ignore[attr-defined]
                return call(cx, function, items[: len(args)], dict(zip(keywords, items[len(args) :])))

            return cx.each(choice, narrowed)
        return lower(cx, live, args, keywords)

    return call if plain or lower else None


def _type_of(cx: Context, value: Value, hopeful: bool = False) -> Any:
    """An array that may be contiguous counts as such only if `hopeful`, and is then tested."""
    match value:
        case Scalar(enum=None, tensor=None) if value.dtype.char in "?bhilqBHILQfdFD":
            return from_dtype(value.dtype)
        case View(tensor=None, cls=None) if value.dtype.char in "?bhilqBHILQfdFD" and value.dtype.isnative:
            memory_order.show(cx, value)
            tests = strides.is_dense(value), strides.is_dense(views.permute(value, range(value.rank)[::-1]))
            if hopeful and cx.decide(tests[0]) is None:
                cx.check(tests[0], TypeError, "No matching definition for an array that is not contiguous")
                tests = ops.TRUE, ops.FALSE
            layout = next((order for order, test in zip("CF", tests) if cx.decide(test)), "A")
            return types.Array(from_dtype(value.dtype), value.rank, layout, value.writable is ops.FALSE)
        case Tuple(items, cls) if issubclass(cls, tuple):
            return types.BaseTuple.from_types([_type_of(cx, item, hopeful) for item in items], cls)
        case Constant(Dispatcher() as function):
            return numba.typeof(function)
        case Object(ref=ref) if ref and isinstance(ref.value, numba.typed.List | numba.typed.Dict) and ref.value._typed:
            cx.binding.guard("{0}._typed and {0}._numba_type_ is {1}", ref, kind := numba.typeof(ref.value))
            return kind
    if value != NONE:
        cx.refuse(f"{describe(value)} cannot be passed to a jitted function from compiled code", machine_code.FIX)
    return types.none


def call_dispatcher(cx: Context, live: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    """As from other jitted code: the numbers in the result keep their types."""
    with cx.failing_on(TypeError, prefix=f"{live.__name__}: "):
        given = inspect.signature(live.py_func).bind(*args, **keywords)
    given.apply_defaults()
    values = [x if isinstance(x, Value) else _default(cx, x) for x in given.arguments.values()]
    for hopeful in (False, True):
        wanted = tuple(_type_of(cx, value, hopeful) for value in values)
        if live.py_func.__code__.co_flags & inspect.CO_VARARGS:
            wanted = (*wanted[:-1], *wanted[-1])
        try:
            signature = live.typingctx.resolve_function_type(types.Dispatcher(live), wanted, {})
        except (numba.NumbaError, TypeError) as error:
            cx.refuse(f"Numba cannot compile `{live.__name__}`: {str(error).strip()}", "mend the jitted function")
        for key, overload in live.overloads.items():
            if signature and overload.signature.args == signature.args:
                cx.binding.guard("{}.overloads.get({}) is {}", live, key, overload)
                return call_overload(cx, live, overload, values)
    cx.refuse(f"`{live.__name__}` has no machine code for ({', '.join(map(str, wanted))})", "give it such a signature")


def _default(cx: Context, value: Any) -> Value:
    """`bind` gathers extra arguments in a tuple."""
    is_gathered = type(value) is tuple and all(isinstance(item, Value) for item in value)
    return Tuple(value) if is_gathered else cx.inputs.fixed(value)


def call_overload(cx: Context, dispatcher: Any, overload: Any, args: Sequence[Value]) -> Value:
    name, place = dispatcher.py_func.__name__, id(overload)
    refused: set[Any] = cx.inputs.knowledge.in_python
    args = [translation.cast(kind, cx, arg) for kind, arg in zip(overload.signature.args, args)]
    why = next((why for key, why in refused if key == place), None)
    if why is None:
        try:
            return translation.inline(cx, dispatcher, overload, args, _call_inside)
        except CompileError as error:
            refused.add((place, error.cause))
            raise LowerAgain from None
    cx.report.note(cx.span, "mapping", f"`{name}` runs as Numba's machine code, as {why}")
    return machine_code.call(cx, dispatcher, overload, args)


def _call_inside(live: Any, cx: Context, *args: Value, **keywords: Value) -> Value:
    return (_call_ufunc if isinstance(live, DUFunc) else call_dispatcher)(cx, live, args, keywords)


def _call_from_python(cx: Context, live: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    def boxed(value: Value) -> Value:
        if not isinstance(value, Scalar) or value.weak:
            return value
        if value.dtype == np.uint64:
            text = f"`{live.__name__}` gave a Python int that does not fit in 64 bits with a sign"
            cx.check(ops.le(value.expr, 2**63 - 1), OverflowError, text)
        return forms.as_python(value)

    return map_contents(call_dispatcher(cx, live, args, keywords), boxed)


def _kernel(cx: Context, live: Any, dispatcher: Any, samples: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """The overload that a ufunc runs on operands of these types, and the dtypes of that loop."""
    try:
        dtypes = live.ufunc.resolve_dtypes((*samples, *[None] * (live.ufunc.nargs - len(samples))))
    except (TypeError, AttributeError):
        cx.refuse(f"`{live.__name__}` has no loop for these types", "give it a signature for them")
    cx.binding.guard("{}.ufunc.ntypes == {}", live, live.ufunc.ntypes)
    for overload in dispatcher.overloads.values():
        if all(as_dtype(getattr(kind, "dtype", kind)) == dtype for kind, dtype in zip(overload.signature.args, dtypes)):
            return overload, dtypes
    cx.refuse(f"`{live.__name__}` has no loop for these types", "give it a signature for them")


def _sample(cx: Context, value: Value) -> Any:
    if not isinstance(value, Scalar | View) or not _type_of(cx, value):
        cx.refuse(f"{describe(value)} cannot be passed to a ufunc of Numba's", "pass numbers and arrays")
    return value.python_type if isinstance(value, Scalar) and value.weak and value.kind != "b" else value.dtype


def _call_ufunc(cx: Context, live: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    inputs, outputs = args[: live.nin], [*args[live.nin :], *keywords.values()]
    if len(inputs) < live.nin or keywords.keys() - {"out"} or [type(out) for out in outputs] not in ([], [View]):
        cx.refuse(f"`{live.__name__}` cannot be compiled with these arguments", "pass only its operands, and `out`")
    operands = [elementwise.operand(cx, value) for value in inputs]
    samples = [_sample(cx, value) for value in operands]
    samples = list(map(np.dtype, samples)) if all(isinstance(kind, type) for kind in samples) else samples
    try:
        # A call on no elements compiles a loop, if there is none and it may.
        live(*(kind(0) if isinstance(kind, type) else np.empty(0, kind) for kind in samples))
    except (numba.NumbaError, TypeError) as error:
        cx.refuse(f"`{live.__name__}` does not take these types: {error}", "give it a signature for them")
    overload, dtypes = _kernel(cx, live, live._dispatcher, samples)

    def apply(*numbers: Value) -> Scalar:
        given = [conversions.promote(cx, number, dtype) for number, dtype in zip(numbers, dtypes)]
        return scalar(call_overload(cx, live._dispatcher, overload, given))

    if not outputs:
        return elementwise.elementwise(cx, apply, *operands)
    assert isinstance(outputs[0], View)
    if not np.can_cast(dtypes[-1], outputs[0].dtype, "same_kind"):
        cx.fail(TypeError, f"cannot cast the output of {live.__name__} from {dtypes[-1]} to {outputs[0].dtype}")
    elementwise.update(cx, outputs[0], apply, *operands)
    return outputs[0]


def _call_gufunc(cx: Context, live: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    builder = live.gufunc_builder
    inputs, outputs = builder.sin, builder.sout
    given = [*args, *keywords.values()]
    if keywords.keys() - {"out"} or len(given) not in (len(inputs), len(inputs) + len(outputs)):
        cx.refuse(f"`{live.__name__}` cannot be compiled with these arguments", "pass only its operands and outputs")
    arrays = [elementwise.as_array(cx, value) for value in given]
    samples = [_sample(cx, value if isinstance(value, Scalar) else array) for value, array in zip(given, arrays)]
    if live.is_dynamic and len(given) > len(inputs):
        live(*(np.empty((0, *[1] * len(core)), array.dtype) for array, core in zip(arrays, (*inputs, *outputs))))
    overload, dtypes = _kernel(cx, live, builder.nb_func, samples)

    def kernel(cores: Sequence[View]) -> None:
        kinds = overload.signature.args
        passed = [broadcasting.as_core(cx, core, isinstance(kind, types.Array)) for core, kind in zip(cores, kinds)]
        call_overload(cx, builder.nb_func, overload, passed)

    return broadcasting.generalised(cx, kernel, inputs, outputs, arrays, dtypes)


_CALLS = {Dispatcher: _call_from_python, DUFunc: _call_ufunc, GUFunc: _call_gufunc}
