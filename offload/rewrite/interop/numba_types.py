"""Conversion between Numba's types and the C layouts of `forms.py`."""

from typing import Any

from numba import types
from numba.np.numpy_support import as_dtype, from_dtype

from offload.errors import CompileError
from offload.rewrite.interop.forms import ArrayForm, Form, TupleForm


def form_of(kind: Any) -> Form:
    kind = types.unliteral(kind)
    if isinstance(kind, types.BaseTuple) and len(kind):
        return TupleForm(tuple(map(form_of, kind)), getattr(kind, "instance_class", tuple))
    if type(kind) is types.Array and kind.aligned and isinstance(kind.dtype, types.Number | types.Boolean):
        return ArrayForm(as_dtype(kind.dtype), kind.ndim, kind.layout, kind.mutable)
    if not isinstance(kind, types.Number | types.Boolean | types.NoneType):
        cause = f"a {kind} cannot pass between Numba's machine code and a section's"
        raise CompileError(cause, (), "use numbers, arrays of numbers and tuples of those")
    return None if kind == types.none else as_dtype(kind)


def type_of(form: Any) -> Any:
    if isinstance(form, TupleForm):
        return types.BaseTuple.from_types(list(map(type_of, form.items)), form.cls)
    if isinstance(form, ArrayForm):
        return types.Array(from_dtype(form.dtype), form.rank, form.order, not form.writable)
    return types.none if form is None else from_dtype(form)
