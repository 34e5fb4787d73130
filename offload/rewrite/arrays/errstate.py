"""NumPy's error state. Compiled code does not watch for floating-point errors, so it refuses to act on them."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import Context as Variables
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

import numpy as np

from offload.errors import CompileError, Span
from offload.rewrite.context import Context
from offload.rewrite.core.values import Scalar, Value

_QUIET = ("ignore", "warn")
_KINDS = tuple(np.geterr())
_WAY_OUT = "use `with np.errstate(all='ignore'):`, and test the results with `np.isfinite`"

# `np.geterr` would add to the cost of every call, so binders first see whether its variable was ever set.
_fresh = Variables()
_fresh.run(np.seterr)
(_STATE,) = _fresh

# What the `with np.errstate(...)` blocks around the code being lowered have set.
_MODES: ContextVar[Mapping[str, Any]] = ContextVar("offload error modes", default={})  # noqa: B039


def acting(kinds: Container[str] = _KINDS) -> str | None:
    """One of these kinds of error on which NumPy would now raise, call or print, as `kind='mode'`."""
    return next(
        (f"{kind}={mode!r}" for kind, mode in np.geterr().items() if kind in kinds and mode not in _QUIET), None
    )


@lru_cache(maxsize=16)
def _is_quiet(current_state: object, kinds: str) -> bool:
    """NumPy never changes a state object, but makes another, so the answer can be kept for it."""
    return not acting(kinds)


def require_quiet(cx: Context) -> None:
    """For an operation in which NumPy would consult the caller's error state."""
    if cx.frame.function.source.internal:
        return  # see `enter_library`
    kinds = " ".join(kind for kind in _KINDS if kind not in _MODES.get())
    if setting := acting(kinds):
        cx.refuse(f"NumPy's error state has {setting}, which compiled code cannot follow", _WAY_OUT)
    cx.binding.guard("{0}.get(None) is None or {1}({0}.get(), {2})", _STATE, _is_quiet, kinds)


def enter_library(cx: Context, arguments: Iterable[Value]) -> None:
    """The library's helpers may work on NumPy's values, as `sum` does, or use NumPy for Python's own numbers."""
    if not all(isinstance(value, Scalar) and value.weak for value in arguments):
        require_quiet(cx)


def following(function: Callable[..., Any], span: Span) -> Callable[..., Any]:
    """Python code that compiled code calls here, under the blocks around it. It takes the arguments and keywords."""
    return partial(_follow, function, span, dict(_MODES.get()))


def _follow(function: Callable[..., Any], span: Span, modes: Mapping[str, Any], args: Any, keywords: Any) -> Any:
    try:
        with np.errstate(**modes) if modes else nullcontext():
            before = _STATE.get(None)
            result = function(*args, **keywords)
            if _STATE.get(None) is not before and (setting := acting()):
                cause = f"this call set NumPy's error state to {setting}, which compiled code cannot follow"
                raise CompileError(cause, span, "set it in a `with np.errstate(...)` block inside the host function")
    except Exception as error:
        error.add_note(span.excerpt())
        raise
    return result


@contextmanager
def block(cx: Context, keywords: Mapping[str, Value]) -> Iterator[None]:
    """Around the lowering of the body of `with np.errstate(**keywords)`."""
    given = {key: cx.static(value, f"`{key}`") for key, value in keywords.items() if key != "call"}
    with cx.failing_on(TypeError, ValueError), np.errstate(**given):
        pass
    chosen = {kind: mode for kind in _KINDS if (mode := given.get(kind) or given.get("all"))}
    for kind, mode in chosen.items():
        if mode not in _QUIET:
            cx.refuse(f"`np.errstate` with {kind}={mode!r} cannot be compiled", _WAY_OUT)
    token = _MODES.set({**_MODES.get(), **chosen})
    try:
        yield
    finally:
        _MODES.reset(token)
