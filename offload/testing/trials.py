"""Running one call again and again from the same start, and seeing all that it does."""

import inspect
import io
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from offload.driver import Compilation
from offload.errors import InternalError
from offload.runtime.calls.sections import Section
from offload.runtime.calls.selection import use
from offload.testing.differences import Differences
from offload.testing.tolerance import Tolerance, tolerance_for
from offload.testing.values import copied
from offload.tooling.loading import describe_error
from offload.tooling.reach import reach
from offload.tooling.snapshots import GENERATORS, Snapshot, Variable

# Trials redirect stdout and put globals back, which all threads see.
ONE_AT_A_TIME = threading.RLock()

SectionCall = tuple[Section[..., Any], Sequence[Any], Mapping[str, Any]]


@dataclass
class Outcome:
    """`seen` has the result, each argument and changed global afterwards, and what was printed.

    `before` has what those globals were at first. `seconds` is the time of the call alone, without the copying.
    """

    seen: dict[str, object] = field(default_factory=dict)
    before: dict[str, object] = field(default_factory=dict)
    error: Exception | None = None
    programs: dict[Compilation, None] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def result(self) -> Any:
        return self.seen.get("the result")


CURRENT: ContextVar[Outcome | None] = ContextVar("offload trial", default=None)


@dataclass(frozen=True)
class Trial:
    """`surroundings` is entered for each run, and may add to what was seen.

    `outside` has all the state that the runs share. `names` has those of its owners that are compared, by position.
    """

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    outside: Snapshot
    names: Mapping[int, str]
    surroundings: Callable[[Outcome], AbstractContextManager[object]] = nullcontext

    @staticmethod
    def of(
        function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], *, runs_hosts: bool = True
    ) -> "Trial":
        """A call, as its arguments and globals are now. What only `@host` functions reach may differ between runs."""
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        found = [
            (owner, route) for owner, route in reach(function, given, into_hosts=runs_hosts) if not route.in_argument
        ]
        compared = {k: route for k, (owner, route) in enumerate(found) if not isinstance(owner, GENERATORS)}
        names = {k: f"global {route.name}" for k, route in compared.items() if not route.in_host}
        return Trial(function, *copied((args, kwargs)), Snapshot(owner for owner, _ in found), names)

    def run(self, target: str) -> Outcome:
        outcome, (args, kwargs) = Outcome(), copied((self.args, self.kwargs))
        function = self.function.on(target) if isinstance(self.function, Section) else self.function
        with ONE_AT_A_TIME, setting(CURRENT, outcome), self._isolated() as printed, use(target):
            start = time.perf_counter()
            try:
                with self.surroundings(outcome):
                    outcome.seen["the result"] = function(*args, **kwargs)
            except InternalError:
                raise
            except Exception as error:
                outcome.error = error
            outcome.seconds = time.perf_counter() - start
            given = inspect.signature(self.function).bind(*args, **kwargs).arguments
            outcome.seen |= {f"argument {name}": value for name, value in given.items()}
            outcome.seen["the printed text"] = printed.getvalue()
            if changes := dict(self.outside.changes()):
                self._note_globals(outcome, changes)
        return outcome

    def _note_globals(self, outcome: Outcome, changes: Mapping[int, Any]) -> None:
        saved = {k: self.outside.saved[k] for k in changes if k in self.names}
        outcome.seen |= {self.names[k]: _shown(owner, changes[k]) for k, (owner, _) in saved.items()}
        # The result may be a global too, which is about to be put back.
        outcome.seen = copied(outcome.seen)
        self.outside.restore()
        outcome.before = copied({self.names[k]: _shown(*pair) for k, pair in saved.items()})

    @contextmanager
    def _isolated(self) -> Iterator[io.StringIO]:
        now = Snapshot(owner for owner, _ in self.outside.saved)
        self.outside.restore()
        try:
            with _noting_programs(), warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()) as text:
                yield text
        finally:
            now.restore()

    def tolerance(self, outcome: Outcome) -> Tolerance:
        return tolerance_for(outcome.programs, (self.args, self.kwargs))


@contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _shown(owner: object, contents: Any) -> object:
    """An owner's contents as a value that differences are named in as they would be in the owner."""
    if isinstance(owner, Variable):
        return contents[0] if contents else "no value"
    if isinstance(contents, dict) and not isinstance(owner, dict):
        return SimpleNamespace(**contents)
    return set(contents) if isinstance(owner, set) else contents


def _noting_programs() -> AbstractContextManager[object]:
    prepare = Section.prepare

    def noting(section: Section[..., Any], target: str | None, arguments: Sequence[Any]) -> Any:
        specialisation, bound = prepare(section, target, arguments)
        if outcome := CURRENT.get():
            outcome.programs[specialisation.compilation] = None
        return specialisation, bound

    return patch.object(Section, "prepare", noting)


def difference(got: Outcome, want: Outcome, tolerance: Tolerance) -> str | None:
    """What a call wrote before it raised is unspecified, so then only the errors count."""
    if got.error or want.error:
        if want.error and isinstance(got.error, public_type(want.error)):
            return None
        return f"it {_ending(got)}, but plain Python {_ending(want)}"
    differences = Differences(tolerance)
    gots, wants = want.before | got.seen, want.seen | {k: v for k, v in got.before.items() if k not in want.seen}
    # Numbers that may differ may print differently.
    names = [name for name in wants if name != "the printed text" or tolerance == Tolerance()]
    return next(filter(None, (differences.first(name, gots.get(name), wants[name]) for name in names)), None)


def public_type(error: Exception) -> type:
    """NumPy raises private subclasses of the types that it documents."""
    return next(cls for cls in type(error).__mro__ if not cls.__module__.startswith("numpy._"))


def _ending(outcome: Outcome) -> str:
    return f"raises {describe_error(outcome.error)}" if outcome.error else "returns"
