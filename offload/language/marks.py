"""What the decorators record, in a form that the compiler can read without the runtime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

TARGETS = ("python", "cpu", "cuda", "opencl", "fpga")

Kind = Literal["section", "task", "host"]
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Options:
    """The keywords of `section`, `task` and `host`."""

    ins: Sequence[Any] | None = None
    outs: Sequence[Any] | None = None
    target: str | None = None
    domain: Sequence[Callable[..., Any]] | None = None
    fastmath: bool = False
    example: Callable[[], Sequence[Any]] | None = None
    name: str | None = None


class Marked:
    """A decorated function. If it `calls_sums`, it leaves float sums to NumPy: see `OrderMatters`."""

    calls_sums = False

    def __init__(self, function: Callable[..., Any], kind: Kind, options: Options) -> None:
        self.function, self.kind, self.options = function, kind, options


def keyword(function: F) -> F:
    """Let the compiler know `section`, `task` and `launch` under whatever name they are imported."""
    function.__offload_keyword__ = function.__name__  # type: ignore[attr-defined]
    return function


def keyword_of(value: object) -> str | None:
    name: str | None = getattr(value, "__dict__", {}).get("__offload_keyword__")
    return name
