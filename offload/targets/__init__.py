"""The targets. Each loads its toolchain on first use."""

from importlib import import_module
from typing import cast

from offload.errors import TargetUnavailable
from offload.targets.base import Target


def load(name: str) -> Target:
    return cast(Target, import_module(f"offload.targets.{name}"))


def why_missing(target: str) -> str | None:
    return None if target == "python" else load(target).missing()


def require(target: str) -> None:
    if reason := why_missing(target):
        raise TargetUnavailable(f"the target {target!r} cannot run here: {reason}")
