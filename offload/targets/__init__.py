"""The targets. Each loads its toolchain on first use."""

from importlib import import_module
from typing import cast

from offload.targets.base import Target


def load(name: str) -> Target:
    return cast(Target, import_module(f"offload.targets.{name}"))
