"""Which callables belong to Numba or to C. What lowers their calls is imported only once the user has one."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from ctypes import Array
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.rewrite.context import Context
from offload.rewrite.core import registry
from offload.rewrite.core.values import Guest, Object, Value, View, contents

# By the package that defines the callable or its class.
_MODULES = {"numba": "jitted", **dict.fromkeys(("ctypes", "_ctypes", "cffi", "_cffi_backend"), "c_calls")}


def _module(name: str) -> Any:
    return importlib.import_module(f"{__package__}.{name}")


def _home(item: object) -> str | None:
    return _MODULES.get(str(getattr(item, "__module__", "")).partition(".")[0])


def call(
    cx: Context, live: object, function: Value, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value | None:
    """None unless `live` is a callable of theirs. Python makes the calls that cannot be compiled."""
    found, given = _lowering_of(live), (*args, *keywords.values())
    if not found or cx.has_opaque(*(x for x in given if not (isinstance(x, Guest) and issubclass(x.cls, Array)))):
        return None

    def lower() -> Value:
        try:
            return found(cx, function, args, keywords)
        except CompileError as error:
            cx.report.note(span, "python", f"Python makes this call, as {error.cause}", error.fix)
            raise

    span = cx.span
    has_stand_ins = any(isinstance(x, Object) and x.cls.__module__.startswith(__package__) for x in contents(given))
    return lower() if has_stand_ins else cx.or_in_python(lower, function, args, keywords)


def _lowering_of(live: object) -> Callable[..., Value] | None:
    if type(live) is np.vectorize:
        return _module("broadcasting").call_vectorized  # type: ignore[no-any-return]
    home = _home(type(live)) or _home(live) or _home(type(getattr(live, "__self__", None)))
    if not home and getattr(live, "__module__", None) == np.ctypeslib.as_array.__module__:
        home = "c_calls"
    return _module(home).lowering_of(live) if home else None


def attribute(cx: Context, owner: Object, name: str) -> Value | None:
    """A function of a C library, which is found on first use, or a method of cffi's."""
    return _module("c_calls").attribute(cx, owner, name) if owner.ref and _home(owner.cls) else None


registry.member(Object)(attribute)  # type: ignore[type-var]


@registry.attribute("ctypes")
def _ctypes(cx: Context, array: View) -> Value:
    return _module("c_calls").interface_of(cx, array)  # type: ignore[no-any-return]
