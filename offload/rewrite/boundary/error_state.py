"""NumPy's error state, as guards and host nodes look at it in each call. `arrays/errstate.py` lowers its uses."""

from collections.abc import Callable, Container, Mapping
from contextlib import nullcontext
from contextvars import Context as Variables
from functools import lru_cache
from typing import Any

import numpy as np

from offload.errors import CompileError, Span

QUIET = ("ignore", "warn")
KINDS = tuple(np.geterr())

# `np.geterr` would add to the cost of every call, so binders first see whether its variable was ever set.
_fresh = Variables()
_fresh.run(np.seterr)
(STATE,) = _fresh


def acting(kinds: Container[str] = KINDS) -> str | None:
    """One of these kinds of error on which NumPy would now raise, call or print, as `kind='mode'`."""
    return next((f"{kind}={mode!r}" for kind, mode in np.geterr().items() if kind in kinds and mode not in QUIET), None)


@lru_cache(maxsize=16)
def is_quiet(current_state: object, kinds: str) -> bool:
    """NumPy never changes a state object, but makes another, so the answer can be kept for it."""
    return not acting(kinds)


def follow(function: Callable[..., Any], span: Span, modes: Mapping[str, Any], args: Any, keywords: Any) -> Any:
    try:
        with np.errstate(**modes) if modes else nullcontext():
            before = STATE.get(None)
            result = function(*args, **keywords)
            if STATE.get(None) is not before and (setting := acting()):
                cause = f"this call set NumPy's error state to {setting}, which compiled code cannot follow"
                raise CompileError(cause, span, "set it in a `with np.errstate(...)` block inside the host function")
    except Exception as error:
        error.add_note(span.excerpt())
        raise
    return result
