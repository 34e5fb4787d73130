"""The verdict on each loop."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from offload.discover.program import Program
from offload.discover.records import CALLED, Dependence, LoopTrace
from offload.discover.source.survey import Loop, Scope
from offload.discover.source.variables import Carried, carried_by
from offload.discover.units import Stage
from offload.errors import Span
from offload.targets.cores import usable_cores

Verdict = Literal["parallel", "reduction", "sequential"]

_HAZARDS = {
    "write-read": "{first} writes `{variable}`, and {second} reads that in a later iteration",
    "read-write": "{first} reads `{variable}`, and {second} overwrites that in a later iteration",
    "write-write": "{first} writes `{variable}`, and {second} writes the same place in a later iteration",
}
_THROUGH_CALL = "{first}, and {second} in a later iteration, share what `{variable}` changes"
_UNSEEN = "it never ran two iterations in a row, so this input shows nothing"
# The compiler's words for a dependence that it has proved: through an array, and through a variable.
_THROUGH_ARRAY = re.compile(r"runs in order: ((one iteration|several iterations) .*)")
_THROUGH_VARIABLE = re.compile(r"runs in order: (.*(the one before|running value|hands the next).*)")
# Its words for a loop whose iterations do meet, and which it runs in parallel all the same.
_REARRANGED = re.compile(r"in three parts|run apart|accumulation into")

_cores = cache(usable_cores)


@dataclass(frozen=True)
class LoopFinding:
    """`lines` are the two that make a sequential loop so. `compiler` is what the static analysis says of it."""

    scope: Scope
    node: Loop
    trace: LoopTrace
    share: float
    verdict: Verdict
    reason: str
    is_proved: bool = False
    lines: tuple[Span, ...] = ()
    dependences: tuple[Dependence, ...] = ()
    reductions: dict[str, str] = field(default_factory=dict)
    stages: tuple[Stage, ...] = ()
    pipeline_share: float = 1.0
    compiler: str = ""

    @property
    def span(self) -> Span:
        return self.scope.span(self.node)

    @property
    def evidence(self) -> str:
        return "proved" if self.is_proved else "sampled" if self.trace.sampled else "observed"

    @property
    def speedup(self) -> float:
        """Of the whole program, on this machine's cores."""
        if self.verdict == "sequential":
            return amdahl(self.share, self.pipeline_share)
        return amdahl(self.share, self.trace.runs / max(self.trace.iterations, self.trace.runs))


def amdahl(share: float, critical: float) -> float:
    """For a `share` of the run time, of which the part `critical` has to run in order."""
    return 1 / (1 - share + share * max(critical, 1 / _cores()))


def find_loops(program: Program) -> Iterator[LoopFinding]:
    for scope in program.scopes:
        for loop in scope.loops:
            trace = program.trace.loops[scope.span(loop)]
            if trace.runs:
                yield _with_stages(program, _judged(program, scope, loop, trace))


def _judged(program: Program, scope: Scope, loop: Loop, trace: LoopTrace) -> LoopFinding:
    carried = carried_by(scope, loop)
    observed = sorted(trace.dependences, key=lambda found: found.hazard != "write-read")
    dependences = tuple(dict.fromkeys([*carried.dependences, *_ordered_folds(program, scope, carried), *observed]))
    here = scope.line(loop)
    found = LoopFinding(scope, loop, trace, program.share(scope.lines(loop)), "sequential", "", dependences=dependences)
    if dependences:
        first = dependences[0]
        places = {"first": _place(first.first, here), "second": _place(first.second, here)}
        wording = _THROUGH_CALL if first.variable.endswith(CALLED) else _HAZARDS[first.hazard]
        reason = wording.format(variable=first.variable, **places)
        return replace(found, reason=reason, lines=(first.first, first.second), is_proved=carried.is_sequential)
    if carried.obstacle:
        reason, node = carried.obstacle
        return replace(found, reason=reason, lines=(here, scope.line(node)), is_proved=True)
    if trace.obstacle:
        return replace(found, reason=trace.obstacle, lines=(here, here))
    reductions = {name: folds[0].operator for name, folds in carried.reductions.items()} | trace.reductions
    found = replace(found, reductions=reductions)
    return _independent(found) if trace.longest > 1 else replace(found, reason=_UNSEEN, lines=(here, here))


def _independent(found: LoopFinding) -> LoopFinding:
    folds = ", ".join(f"`{name}` ({operator})" for name, operator in found.reductions.items())
    reason = f"its iterations share only {folds}" if folds else "no iteration touches what another writes"
    return replace(found, verdict="reduction" if folds else "parallel", reason=reason, lines=())


def _ordered_folds(program: Program, scope: Scope, carried: Carried) -> Iterator[Dependence]:
    """`text += word` looks like a sum, and is none."""
    for name, folds in carried.reductions.items():
        for line in (scope.line(operand) for fold in folds for operand in fold.operands):
            if (line, name) in program.trace.not_numbers:
                yield Dependence("write-read", name, line, line)


def _place(span: Span, here: Span) -> str:
    return f"line {span.line}" if span.file == here.file else f"{os.path.basename(span.file)}:{span.line}"


def _with_stages(program: Program, found: LoopFinding) -> LoopFinding:
    block = program.blocks.get(found.node)
    runs_to_its_end = isinstance(found.node, ast.For) and not carried_by(found.scope, found.node).obstacle
    if not block or not found.dependences or not runs_to_its_end or len(stages := block.stages()) < 2:
        return found
    slowest = max((block.share_of(stage.statements) for stage in stages if stage.state), default=1.0)
    return replace(found, stages=tuple(stages), pipeline_share=slowest)


def with_remarks(found: LoopFinding, remarks: Sequence[tuple[str, str]]) -> LoopFinding:
    """A proof of the compiler's holds for every input of these types. A dependence that was seen still counts."""
    if not remarks:
        return found
    found = replace(found, compiler="; ".join(dict.fromkeys(text for _, text in remarks)))
    is_open = found.verdict != "sequential" or found.reason == _UNSEEN
    # A reduction is a dependence too, so a proof of one tells nothing new there.
    proofs = [_THROUGH_ARRAY] * (not found.trace.reductions) + [_THROUGH_VARIABLE] * (not found.reductions)
    for proof in filter(None, (pattern.search(text) for pattern in proofs for _, text in remarks if is_open)):
        lines = (found.scope.line(found.node),) * 2
        return replace(found, verdict="sequential", reason=proof[1], lines=lines, reductions={}, is_proved=True)
    if not all(topic == "parallel" and " is parallel if " not in text for topic, text in remarks):
        return found
    if is_open and (found.verdict == "reduction" or not _REARRANGED.search(found.compiler)):
        return replace(_independent(found), is_proved=True)
    if found.dependences:
        return replace(found, reason=f"as it is written, {found.reason}; the compiler runs it in parallel all the same")
    return found


def ranked(loops: Sequence[LoopFinding]) -> list[LoopFinding]:
    """The counts of the instrumented run settle what the clock is too coarse for."""
    return sorted(loops, key=lambda f: (f.verdict == "sequential", -f.speedup, -f.share, -f.trace.work))
