"""Python's side of `builtin.ll`."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from offload.ir.types import Type
from offload.targets.cpu import toolchain

_METH_FASTCALL = 0x80
_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("ml_name", ctypes.c_char_p),
        ("ml_meth", ctypes.c_void_p),
        ("ml_flags", ctypes.c_int),
        ("ml_doc", ctypes.c_char_p),
    )


@functools.cache
def definition() -> _PyMethodDef:
    address = toolchain.load(Path(__file__).with_suffix(".ll").read_text(), "offload.builtin")
    made = _PyMethodDef(b"compiled", address, _METH_FASTCALL)
    # Functions keep only its address, and may outlive this module at exit.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(made))
    return made


def as_builtin(entry: int, scalars: Sequence[Type], arrays: int) -> Callable[..., bytes]:
    """It takes the scalars, the arrays and the function that serves requests. It gives the words of the outcome."""
    kinds = "".join("f" if type.is_float else "i" for type in scalars) + "a" * arrays
    with toolchain.lock():
        address = ctypes.addressof(definition())
    return _new_function(address, bytes(ctypes.c_void_p(entry)) + kinds.encode(), None)  # type: ignore[no-any-return]
