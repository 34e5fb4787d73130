"""The whole job: three runs of a script, and what follows from them."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from offload.discover.loops import LoopFinding, find_loops, ranked, with_remarks
from offload.discover.program import Program
from offload.discover.records import Annotation, Replay
from offload.discover.runs.replay import Replayer
from offload.discover.runs.script import Runner, Script
from offload.discover.runs.timing import Timer
from offload.discover.runs.tracing import Tracer
from offload.discover.source.survey import Scope
from offload.discover.suggestions import Suggester
from offload.discover.tasks import TaskGraph, find_tasks
from offload.errors import Span

DEFAULT_BUDGET = 5_000_000
_TICK = 10  # seconds


@dataclass(frozen=True)
class Settings:
    """With `annotate`, suggestions are made and verified. `progress` is told of each run as it goes."""

    annotate: bool = False
    budget: int = DEFAULT_BUDGET
    least_speedup: float = 1.0
    progress: Callable[[str], object] = len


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


@dataclass(frozen=True)
class Discovery:
    """`notes` are what a reader must know of the runs, such as that the script raised."""

    program: Program
    seconds: float
    loops: list[LoopFinding]
    tasks: list[TaskGraph]
    functions: list[FunctionFinding]
    notes: list[str]

    @property
    def annotations(self) -> list[Annotation]:
        return [found.annotation for found in self.functions if found.annotation]


def discover(script: Script, settings: Settings = Settings()) -> Discovery:
    with tempfile.TemporaryDirectory(prefix="offload-discover-") as folder:
        runner = Runner(script, Path(folder))
        settings.progress("run 1 of 3: timing")
        timed = runner.run(Timer())
        with _announced(settings, f"run 2 of 3: tracing dependences, some 20 times the {timed.seconds:.2f} s of run 1"):
            traced = runner.run(Tracer(settings.budget))
        program = Program(timed.result, traced.result)
        loops, tasks = list(find_loops(program)), find_tasks(program)
        suggester = Suggester(program, loops, tasks)
        candidates = [suggester.candidate(scope, settings.annotate) for scope in suggester.functions()]
        with _announced(settings, f"run 3 of 3: {'compiling' if candidates else 'not needed, nothing to compile'}"):
            replays = runner.run(Replayer(candidates, settings.least_speedup)).result if candidates else {}
    notes = [f"the script {timed.ending}; this report covers what ran until then"] * bool(timed.ending)
    if traced.ending != timed.ending:
        notes.append(f"the instrumented run differed from the plain one: it {traced.ending or 'ran to its end'}")
    if unseen := [span for span, loop in traced.result.loops.items() if loop.sampled and not loop.runs]:
        places = ", ".join(f"{Path(span.file).name}:{span.line}" for span in unseen)
        notes.append(f"these loops have no verdict, since they ran only in threads or between samples: {places}")
    loops = ranked([with_remarks(found, _remarks(found, replays)) for found in loops])
    return Discovery(program, timed.seconds, loops, tasks, list(_functions(program, suggester, replays)), notes)


@contextmanager
def _announced(settings: Settings, text: str) -> Iterator[None]:
    done = threading.Event()

    def tick() -> None:
        for ticks in takewhile(lambda _: not done.wait(_TICK), count(1)):
            settings.progress(f"{text.partition(':')[0]}: {ticks * _TICK} s so far")

    settings.progress(text)
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _remarks(found: LoopFinding, replays: dict[Span, Replay]) -> list[tuple[str, str]]:
    """From the loop's own function only: in a caller, the compiler may know more than holds for every call."""
    replay = replays.get(found.scope.code)
    return replay.remarks.get(found.scope.line(found.node), []) if replay and not replay.refusal else []


def _functions(program: Program, suggester: Suggester, replays: dict[Span, Replay]) -> Iterator[FunctionFinding]:
    scopes = [scope for scope in suggester.functions() if scope.code in replays]
    part_of: dict[Scope, str] = {}
    for scope in scopes:
        if (annotation := replays[scope.code].annotation) and scope not in part_of:
            nested = (inner for inner in scope.walk() if inner is not scope)
            part_of |= dict.fromkeys([*suggester.inlined_by(scope, annotation), *nested], scope.qualname)
    for scope in scopes:
        yield FunctionFinding(
            scope, program.share(scope.lines(scope.node)), replays[scope.code], part_of.get(scope, "")
        )
