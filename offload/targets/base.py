"""What the runtime asks of a target."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

# Takes a Python number for each of `Program.scalars`, and an `np.ndarray` or a `Resident` for each of
# `Program.arrays`. Gives the `site` and the values of the `Return` that it reached, or raises the program's error.
# Any number of threads may call it at once.
Executable = Callable[[Sequence[Any], Sequence[Any]], tuple[int, Sequence[Any]]]


class TargetCode(Protocol):
    """What a back end makes of a program after the common passes. It is data, so it can go to another process."""

    def sources(self) -> dict[str, str]:
        """The generated text, by file name. It needs no device."""

    def link(self) -> Executable: ...


class Target(Protocol):
    """The module `offload.targets.NAME`."""

    def missing(self) -> str | None:
        """Why the target cannot run here, with the install command; None if it can."""
