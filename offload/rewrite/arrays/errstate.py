"""NumPy's error state. Compiled code does not watch for floating-point errors, so it refuses to act on them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from offload.errors import Span
from offload.rewrite.boundary.error_state import KINDS, QUIET, STATE, acting, follow, is_quiet
from offload.rewrite.context import Context
from offload.rewrite.core.values import Scalar, Value

_WAY_OUT = "use `with np.errstate(all='ignore'):`, and test the results with `np.isfinite`"

# What the `with np.errstate(...)` blocks around the code being lowered have set.
_MODES: ContextVar[Mapping[str, Any]] = ContextVar("offload error modes", default={})  # noqa: B039


def require_quiet(cx: Context) -> None:
    """For an operation in which NumPy would consult the caller's error state."""
    if cx.frame.function.source.internal:
        return  # see `enter_library`
    kinds = " ".join(kind for kind in KINDS if kind not in _MODES.get())
    if setting := acting(kinds):
        cx.refuse(f"NumPy's error state has {setting}, which compiled code cannot follow", _WAY_OUT)
    cx.binding.guard("{0}.get(None) is None or {1}({0}.get(), {2})", STATE, is_quiet, kinds)


def enter_library(cx: Context, arguments: Iterable[Value]) -> None:
    """The library's helpers may work on NumPy's values, as `sum` does, or use NumPy for Python's own numbers."""
    if not all(isinstance(value, Scalar) and value.weak for value in arguments):
        require_quiet(cx)


def following(function: Callable[..., Any], span: Span) -> Callable[..., Any]:
    """Python code that compiled code calls here, under the blocks around it. It takes the arguments and keywords."""
    return partial(follow, function, span, dict(_MODES.get()))


@contextmanager
def block(cx: Context, keywords: Mapping[str, Value]) -> Iterator[None]:
    """Around the lowering of the body of `with np.errstate(**keywords)`."""
    given = {key: cx.static(value, f"`{key}`") for key, value in keywords.items() if key != "call"}
    with cx.failing_on(TypeError, ValueError), np.errstate(**given):
        pass
    chosen = {kind: mode for kind in KINDS if (mode := given.get(kind) or given.get("all"))}
    for kind, mode in chosen.items():
        if mode not in QUIET:
            cx.refuse(f"`np.errstate` with {kind}={mode!r} cannot be compiled", _WAY_OUT)
    token = _MODES.set({**_MODES.get(), **chosen})
    try:
        yield
    finally:
        _MODES.reset(token)
