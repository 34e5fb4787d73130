"""What became of each function that was tried."""

from collections.abc import Mapping
from dataclasses import dataclass

from offload.discover.program import Program
from offload.discover.records import Annotation, Replay
from offload.discover.source.survey import Scope
from offload.discover.suggestions import Suggester
from offload.errors import Span


@dataclass(frozen=True)
class FunctionFinding:
    """`part_of` names the annotated function that compiles this one along with itself."""

    scope: Scope
    share: float
    replay: Replay
    part_of: str = ""

    @property
    def annotation(self) -> Annotation | None:
        return None if self.part_of else self.replay.annotation


def find_functions(program: Program, suggester: Suggester, replays: Mapping[Span, Replay]) -> list[FunctionFinding]:
    scopes = [scope for scope in suggester.functions() if scope.code in replays]
    part_of: dict[Scope, str] = {}
    for scope in scopes:
        if (annotation := replays[scope.code].annotation) and scope not in part_of:
            nested = (inner for inner in scope.walk() if inner is not scope)
            part_of |= dict.fromkeys([*suggester.inlined_by(scope, annotation), *nested], scope.qualname)
    return [FunctionFinding(s, program.share(s.lines(s.node)), replays[s.code], part_of.get(s, "")) for s in scopes]
