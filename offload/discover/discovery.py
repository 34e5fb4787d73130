"""The whole job: the runs of a script, and what follows from them."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from pathlib import Path

from offload.discover.confirmation import objections, rounding_notes
from offload.discover.functions import FunctionFinding, find_functions
from offload.discover.loops import LoopFinding, find_loops, ranked, with_remarks
from offload.discover.patches import patched_sources
from offload.discover.program import Program
from offload.discover.records import Annotation, Replay, Timing, Trace
from offload.discover.runs.rehearsal import Rehearsal
from offload.discover.runs.replay import Replayer
from offload.discover.runs.script import Run, RunFailed, Runner, Script
from offload.discover.runs.timing import Timer
from offload.discover.runs.tracing import Tracer
from offload.discover.suggestions import Suggester
from offload.discover.tasks import TaskGraph, find_tasks
from offload.errors import Span
from offload.tooling.command import UsageError

DEFAULT_BUDGET = 5_000_000
_TICK, _PATIENCE = 10, 120  # seconds
_LAST_RUN = 5


@dataclass(frozen=True)
class Settings:
    """With `annotate`, suggestions are made and verified. `progress` is told of each run as it goes."""

    annotate: bool = False
    budget: int = DEFAULT_BUDGET
    least_speedup: float = 1.0
    progress: Callable[[str], object] = len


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
        settings.progress("run 1: timing")
        timed = runner.run(Timer())
        with _announced(settings, f"run 2: tracing dependences, some 20 times the {timed.seconds:.2f} s of run 1"):
            traced = runner.run(Tracer(settings.budget))
        if not traced.result.files:
            raise UsageError(f"{script.target} ran none of your own code: it {timed.ending or 'is an installed one'}")
        program, notes = Program(timed.result, traced.result), list(_notes(timed, traced))
        loops, tasks = list(find_loops(program)), find_tasks(program)
        suggester = Suggester(program, loops, tasks)
        replays: dict[Span, Replay] = {}
        if candidates := [suggester.candidate(scope, settings.annotate) for scope in suggester.functions()]:
            with _announced(settings, "run 3: compiling"):
                replayed = runner.run(Replayer(candidates, settings.least_speedup))
            replays = replayed.result
            findings = partial(find_functions, program, suggester, replays)
            notes += _rehearse(runner, settings, findings, (traced, replayed))
    loops = ranked([with_remarks(found, _remarks(found, replays)) for found in loops])
    return Discovery(program, timed.seconds, loops, tasks, find_functions(program, suggester, replays), notes)


def _notes(timed: Run[Timing], traced: Run[Trace]) -> Iterator[str]:
    if timed.ending:
        yield f"the script {timed.ending}; this report covers what ran until then"
    if traced.ending != timed.ending:
        yield f"the instrumented run differed from the plain one: it {traced.ending or 'ran to its end'}"
    if unseen := [span for span, loop in traced.result.loops.items() if loop.sampled and not loop.runs]:
        places = ", ".join(f"{Path(span.file).name}:{span.line}" for span in unseen)
        yield f"these loops have no verdict, since they ran only in threads or between samples: {places}"


def _rehearse(
    runner: Runner, settings: Settings, findings: Callable[[], list[FunctionFinding]], plain: Sequence[Run[object]]
) -> list[str]:
    """Run the patched script, and withdraw the annotations that change it: all of them, if it still differs then.

    Gives the notes on what remains.
    """
    most_seconds = _PATIENCE + 2 * sum(run.seconds for run in plain)
    for number in (4, _LAST_RUN):
        functions = findings()
        if not (annotations := [found.annotation for found in functions if found.annotation]):
            break
        try:
            with _announced(settings, f"run {number}: trying the patch"):
                patched = runner.run(Rehearsal(patched_sources(annotations)), most_seconds)
        except RunFailed as error:
            _withdraw(functions, f"with the patch, {str(error).splitlines()[0]}")
            break
        if not (reasons := objections(functions, plain, patched)):
            return rounding_notes(plain, patched)
        for found in functions:
            if found.scope in reasons:
                _withdraw([found], reasons[found.scope])
        if number == _LAST_RUN:
            _withdraw(functions, "the patch as a whole changes the script")
    return []


def _withdraw(functions: Sequence[FunctionFinding], reason: str) -> None:
    for replay in (found.replay for found in functions if found.replay.annotation):
        replay.annotation = None
        replay.rejections.append(reason)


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
