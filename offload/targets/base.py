"""What the runtime asks of a target."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from offload.ir.nodes import Program
from offload.ir.report import Report

# Takes a Python number for each of `Program.scalars`, and an `np.ndarray` or a `Resident` for each of
# `Program.arrays`. Gives the `site` and the values of the `Return` that it reached, or raises the program's error.
# Any number of threads may call it at once.
Executable = Callable[[Sequence[Any], Sequence[Any]], tuple[int, Sequence[Any]]]


class Target(Protocol):
    """The module `offload.targets.NAME`. Programs arrive after the common passes."""

    def missing(self) -> str | None:
        """Why the target cannot run here, with the install command; None if it can."""

    def sources(self, program: Program, report: Report) -> dict[str, str]:
        """The generated code, by file name. It needs no device."""

    def build(self, program: Program, report: Report) -> Executable: ...
