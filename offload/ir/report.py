"""What the compiler decided about one program, and why: the material of `explain` and of warnings."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from offload.errors import Span
from offload.ir.expr import Expr
from offload.ir.nodes import Program
from offload.ir.types import Type
from offload.ir.verify import verify

Topic = Literal[
    "cluster", "parallel", "sequential", "mapping", "fusion", "checks", "transfer", "types", "hardware", "python"
]
IN_LANES = "in SIMD lanes"


@dataclass(frozen=True)
class Remark:
    """One decision about the code at `span`. With a `warning`, the user is told at the first call.

    A `gist` ends the sentence "it runs ..." in the line's verdict. Most remarks have none, and show only as detail.
    """

    span: Span
    topic: Topic
    text: str
    advice: str = ""
    warning: type[Warning] | None = None
    gist: str = ""

    def warn(self) -> None:
        text = f"{self.text}; {self.advice}" if self.advice else self.text
        warnings.warn_explicit(text, self.warning or UserWarning, self.span.file, self.span.line)

    def warn_once(self, ticket: list[None]) -> tuple[()]:
        """What a notice runs. Of those that share a `ticket`, only the first to take its one item warns."""
        with suppress(IndexError):
            ticket.pop()
            self.warn()
        return ()


Pass = Callable[[Program, "Report"], Program]


class Trace:
    """What lowering found in the source. A statement goes by its `Span.chain`, and a field is spelt `self.x`."""

    def __init__(self) -> None:
        # The functions that each call reached.
        self.callees: defaultdict[Span, list[object]] = defaultdict(list)
        # The buffers and numbers that variables hold before or after each statement, and the variables that it changed.
        self.held: defaultdict[tuple[Span, ...], set[tuple[str, Expr]]] = defaultdict(set)
        self.changed: defaultdict[tuple[Span, ...], set[str]] = defaultdict(set)


@dataclass
class Report:
    remarks: list[Remark] = field(default_factory=list)
    # The program after each pass, by the pass's name; None where nobody will look.
    stages: dict[str, Program] | None = None
    trace: Trace | None = None
    # What lowering compiled in place of a library's routine that rounds in its own way, with the results' type.
    stand_ins: set[tuple[str, Type]] = field(default_factory=set)
    _noted: set[Remark] = field(default_factory=set, init=False)

    def note(
        self,
        span: Span,
        topic: Topic,
        text: str,
        advice: str = "",
        warning: type[Warning] | None = None,
        gist: str = "",
    ) -> None:
        remark = Remark(span, topic, text, advice, warning, gist)
        if remark not in self._noted:
            self._noted.add(remark)
            self.remarks.append(remark)

    def record(self, name: str, program: Program) -> None:
        if os.environ.get("OFFLOAD_VERIFY"):
            verify(program, name)
        if self.stages is not None:
            self.stages[name] = program

    def run(self, passes: Iterable[Pass], program: Program) -> Program:
        for apply in passes:
            program = apply(program, self)
            self.record(apply.__name__, program)
        return program
