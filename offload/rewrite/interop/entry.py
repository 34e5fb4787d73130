"""A section that machine code calls. Its arguments are in a struct, where it also leaves its result.

Nothing is known of them but their forms, so no binder has to look at them.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.language.marks import Marked
from offload.rewrite.context import Context
from offload.rewrite.core import strides, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import NONE, PYTHON_TYPES, Object, Scalar, Tuple, Value, View, describe
from offload.rewrite.interop import c_calls, forms, pointers  # noqa: F401
from offload.rewrite.interop.forms import ArrayForm, Form, PointerForm, TupleForm
from offload.rewrite.objects.exports import each_export
from offload.rewrite.scalars.arithmetic import scalar


@dataclass(eq=False)
class Signature:
    """Numbers arrive as ctypes gives them if it `is_c`. If not, lowering finds the `result`."""

    section: Marked
    parameters: TupleForm
    is_c: bool
    result: Form = None
    has_result: bool = False

    @property
    def layout(self) -> np.dtype[Any]:
        return forms.layout(TupleForm((self.parameters, self.result)))

    def is_python(self, dtype: np.dtype[Any]) -> bool:
        """Whether such a number arrives as one of Python's."""
        return self.is_c or dtype == PYTHON_TYPES.get(dtype.kind, int)


def entry(signature: Signature, address: int) -> None:
    """Two pointers are at the address: one to the struct, and a null one."""
    _serve(signature, address)


def _serve(signature: Signature, address: int) -> None:
    raise NotImplementedError


def _buffer(cx: Context, name: str, address: Expr | ir.Array) -> Var:
    cx.emit(ir.Foreign("load", name, (address,), (buffer := Var(name, Type.BUFFER),), "state"))
    return buffer


@register(_serve)
def _lower(cx: Context, held: Object, address: Scalar) -> Value:
    assert held.ref
    signature: Signature = held.ref.value
    struct = replace(ir.Array.fresh("struct", signature.layout, []), buffer=_buffer(cx, "struct", address.expr))
    memory = replace(ir.Array.fresh("memory", np.dtype(np.uint8), [Const(MAX_LENGTH)]), packed=True)
    memory = replace(memory, buffer=_buffer(cx, "memory", poly.add(address.expr, 8)))
    arrays: list[ir.Array] = []

    def argument(form: Any, place: View) -> Value:
        if isinstance(form, ArrayForm):
            arrays.append((view := _array(cx, form, views.record_field(cx, place, "words"))).base)
            return view
        number = views.load(cx, place)
        if isinstance(form, PointerForm):
            pointer = forms.as_python(number), cx.inputs.fixed(form.dtype), View.of(memory)
            return cx.run(pointers.given, *pointer)
        if signature.is_c and form == np.uint64:
            cx.check(ops.le(number.expr, Type.I64.high), OverflowError, "an argument does not fit in an int64")
        return forms.as_python(number) if signature.is_python(form) else number

    given, result = (views.record_field(cx, View.of(struct), name) for name in ("f0", "f1"))
    args: Any = forms.read(cx, signature.parameters, given, argument)
    # Python never looks at these, so this is what keeps the stores to them.
    cx.emit(ir.Foreign("keep", "arguments", (struct, memory, *arrays), reach="anything"))
    value = cx.call(cx.inputs.fixed(signature.section), args.items)
    if signature.is_c and signature.result is not None:
        views.store(cx, result, (), scalar(cx.run(pointers.as_c, value, cx.inputs.fixed(signature.result))))
    return NONE if signature.is_c else each_export(cx, value, partial(_give, cx, signature, result))


def _array(cx: Context, form: ArrayForm, words: View) -> View:
    def word(k: int, low: int) -> Expr:
        return ops.maximum(ops.minimum(views.load(cx, words, [Const(forms.SHAPE + k)]).expr, MAX_LENGTH), low)

    shape, axes = [word(k, 0) for k in range(form.rank)], range(form.rank)
    array = ir.Array.fresh("argument", form.dtype, shape)
    steps = [poly.product(form.dtype.itemsize // array.unit, *shape[:k]) for k in axes]
    if form.order == "A":
        steps = [ops.apply("shr", word(form.rank + k, -MAX_LENGTH), array.unit.bit_length() - 1) for k in axes]
    if form.order != "C":
        array = replace(array, strides=(*steps, *array.strides[form.rank :]), overlaps_itself=not form.writable)
    data = _buffer(cx, "argument", views.at(words, [Const(forms.DATA)]).flatten())
    return View.of(replace(array, buffer=data), Const(form.writable, Type.BOOL))


def _give(cx: Context, signature: Signature, place: View, value: Value) -> None:
    """Results that differ between paths take one type, as in Numba."""

    def joined(known: Any, value: Any, is_first: bool) -> Form:
        if hasattr(value, "options"):
            for option in value.options:
                known, is_first = joined(known, option, is_first), False
            return known  # type: ignore[no-any-return]
        if isinstance(value, Scalar) and value.dtype.char not in "emMSU" and (is_first or isinstance(known, np.dtype)):
            return value.dtype if is_first else np.promote_types(known, value.dtype)
        if isinstance(value, Tuple) and issubclass(value.cls, tuple) and value.items:
            items = [None] * len(value.items) if is_first else getattr(known, "items", ())
            if len(items) == len(value.items):
                return TupleForm(tuple(joined(*pair, is_first) for pair in zip(items, value.items)), value.cls)
        if isinstance(value, View):
            form = ArrayForm(value.dtype, value.rank, "A", value.writable is not ops.FALSE)
            is_dense = strides.is_dense(value) is ops.TRUE and value.rank == 1
            if is_first or (isinstance(known, ArrayForm) and replace(known, order="A") == form):
                return replace(form, order="C") if is_dense and (is_first or known.order == "C") else form
        if value != NONE or not (is_first or known is None):
            fix = "return numbers, arrays or tuples of them, of one kind on all paths"
            cx.refuse(f"a section that Numba calls cannot return {describe(value)} here", fix)
        return None

    def store(place: View, value: Value) -> None:
        for k, item in enumerate(value.items if isinstance(value, Tuple) else ()):
            store(views.record_field(cx, place, f"f{k}"), item)
        cx.each(value, lambda option: views.store(cx, place, (), option) if isinstance(option, Scalar) else None)

    form = joined(signature.result, value, not signature.has_result)
    if not signature.has_result or form != signature.result:
        signature.result, signature.has_result = form, True
        raise LowerAgain
    store(place, value)
