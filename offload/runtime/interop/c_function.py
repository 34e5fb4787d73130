"""`offload.c_function`, which compiles a Python function into a callback that C can call."""

import ctypes
from collections.abc import Callable
from typing import Any, NoReturn

from offload.ir.types import Type
from offload.runtime.calls.sections import Section, section


def c_function(function: Callable[..., Any], restype: Any, *argtypes: Any) -> Any:
    """A ctypes function pointer to the machine code of a function or a section.

    The types are ctypes's numbers, pointers to them and `c_void_p`. Numbers in globals are read now, and not again.
    A call that fails gives NaN or 0, and its error is raised when C returns to Python.

        pointer = c_function(lambda x: math.exp(-x * x), ctypes.c_double, ctypes.c_double)
        scipy.integrate.quad(scipy.LowLevelCallable(pointer), 0, 3)
    """
    # These load the compiler.
    from offload.rewrite.interop import forms
    from offload.rewrite.interop.c_calls import c_type
    from offload.rewrite.interop.entry import Signature
    from offload.runtime.interop.entries import Entry
    from offload.targets.cpu.emit.entry import add_c_function

    def form_of(kind: Any) -> Any:
        found = c_type(kind) if isinstance(kind, type) else None
        if found is None:
            raise TypeError(f"c_function() takes ctypes's numbers, pointers to them and `c_void_p`, not {kind!r}")
        return forms.PointerForm(found.dtype) if found.is_pointer else found.dtype

    parameters, result = forms.TupleForm(tuple(map(form_of, argtypes))), restype and form_of(restype)
    if isinstance(result, forms.PointerForm):
        raise TypeError("c_function() cannot return a pointer")
    marked = function if isinstance(function, Section) else section(function)
    marked.flatten(*argtypes)
    signature = Signature(marked, parameters, True, result)
    layout: Any = signature.layout
    places = [(Type.of(kind), place) for kind, place in (*layout["f0"].fields.values(), layout.fields["f1"])]
    entry = Entry(
        signature, _raise, lambda unit: add_c_function(unit, layout.itemsize, places[:-1], places[-1:] * bool(restype))
    )
    # With this flag, ctypes looks for an error after a call.
    return ctypes.PYFUNCTYPE(restype, *argtypes)(entry.address(".c"))


def _raise(error: BaseException) -> NoReturn:
    """It stays set on the thread, as Python's C API has it."""
    raise error
