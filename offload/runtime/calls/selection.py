"""Which target a call runs on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from offload.errors import TargetUnavailable
from offload.language.marks import TARGETS
from offload.targets import require, why_missing

_chosen: ContextVar[str | None] = ContextVar("offload target", default=None)
# `os.environ.get` raises and catches for a name that is not set, which would be a fifth of a small call's time.
_look_up_target = partial(os.environ._data.get, os.environ.encodekey("OFFLOAD_TARGET"))  # type: ignore[attr-defined]


def checked(target: str) -> str | None:
    """A target's name, or None for "auto"."""
    if target != "auto" and target not in TARGETS:
        raise TargetUnavailable(f"there is no target {target!r}; choose from {', '.join(TARGETS)} or auto")
    return None if target == "auto" else target


@contextmanager
def use(target: str) -> Iterator[None]:
    """Run the sections that this thread or async task calls on `target`, whatever their hints.

    Example:
        with use("python"):      # to step through it in a debugger
            section(lambda a: a.sum())(np.ones(8))
    """
    name = checked(target)
    if name:
        require(name)
    token = _chosen.set(name)
    try:
        yield
    finally:
        _chosen.reset(token)


def ambient_target() -> str | None:
    """The target that `use` or `OFFLOAD_TARGET` sets."""
    return _chosen.get() or (checked(os.environ["OFFLOAD_TARGET"]) if _look_up_target() else None)


def available_targets() -> list[str]:
    """The targets that run on this machine.

    Example:
        target = "cuda" if "cuda" in available_targets() else "cpu"
    """
    return [target for target in TARGETS if why_missing(target) is None]
