"""The C functions behind `scipy.special`, from the table that it exports for Cython, as binders look them up."""

import importlib
import re
import sys
from functools import cache
from typing import Any

import numpy as np

from offload.memory import capsules

_CODES = {"double": "d", "float": "f", "long": "l", "Py_ssize_t": "n", "__pyx_t_double_complex": "D"}

Types = tuple[np.dtype[Any], ...]


@cache
def _table() -> dict[tuple[str, Types], int]:
    """Addresses by name and by the types of the operands and results. Several results come back through pointers."""
    table = {}
    for key, capsule in importlib.import_module("scipy.special.cython_special").__pyx_capi__.items():
        signature = capsules.name_of(capsule)
        one = re.fullmatch(r"(\w+) \((.*), int __pyx_skip_dispatch\)", signature.decode())
        several = re.fullmatch(r"void \((.* \*)\)", signature.decode())
        types = [*one[2].split(", "), one[1]] if one else several[1].replace(" *", "").split(", ") if several else []
        # Windows passes a complex number by reference, and others as its two parts.
        if types and all(name in _CODES and (_CODES[name] != "D" or sys.platform != "win32") for name in types):
            dtypes = tuple(np.dtype(_CODES[name]) for name in types)
            table[re.sub(r"^__pyx_fuse_[\d_]+", "", key), dtypes] = capsules.pointer_in(capsule, signature)
    return table


@cache
def address(name: str, codes: str) -> int:
    """0 if there is no such function."""
    return _table().get((name, tuple(map(np.dtype, codes))), 0)


def is_quiet() -> bool:
    """Whether SciPy's error state is still to ignore what goes wrong with numbers."""
    state = sys.modules["scipy.special"].geterr()
    state.pop("memory", None)
    return set(state.values()) == {"ignore"}
