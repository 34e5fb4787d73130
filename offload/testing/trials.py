"""Running one call again and again from the same start, and seeing all that it does."""

import inspect
import io
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from offload.errors import InternalError
from offload.ir.nodes import Program
from offload.rewrite.graph import written_globals
from offload.runtime.sections import Section
from offload.runtime.selection import use
from offload.testing.differences import Differences
from offload.testing.tolerance import Tolerance, tolerance_for
from offload.testing.values import copied, remember
from offload.tooling.loading import describe_error

# Trials redirect stdout and put globals back, which all threads see.
ONE_AT_A_TIME = threading.RLock()

SectionCall = tuple[Section[..., Any], Sequence[Any], Mapping[str, Any]]


@dataclass
class Outcome:
    """`seen` has the result, each argument and written global afterwards, and what was printed."""

    seen: dict[str, object] = field(default_factory=dict)
    error: Exception | None = None
    programs: dict[Program, None] = field(default_factory=dict)

    @property
    def result(self) -> Any:
        return self.seen.get("the result")


CURRENT: ContextVar[Outcome | None] = ContextVar("offload trial", default=None)


@dataclass(frozen=True)
class Trial:
    """`surroundings` is entered for each run, and may add to what was seen."""

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    globals: Mapping[str, object]
    reset_globals: Callable[[], None]
    surroundings: Callable[[Outcome], AbstractContextManager[object]] = nullcontext

    @staticmethod
    def of(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> "Trial":
        """A call, as its arguments and globals are now."""
        written = written_globals(function, inspect.signature(function).bind(*args, **kwargs).arguments)
        return Trial(function, *copied((args, kwargs)), written, remember(written))

    def run(self, target: str) -> Outcome:
        outcome, (args, kwargs) = Outcome(), copied((self.args, self.kwargs))
        function = self.function.on(target) if isinstance(self.function, Section) else self.function
        with ONE_AT_A_TIME, self._isolated(outcome) as printed, use(target):
            try:
                with self.surroundings(outcome):
                    outcome.seen["the result"] = function(*args, **kwargs)
            except InternalError:
                raise
            except Exception as error:
                outcome.error = error
            given = inspect.signature(self.function).bind(*args, **kwargs).arguments
            outcome.seen |= {f"argument {name}": value for name, value in given.items()}
            outcome.seen |= {f"global {name}": value for name, value in self.globals.items()}
            outcome.seen["the printed text"] = printed.getvalue()
            if self.globals:
                outcome.seen = copied(outcome.seen)
        return outcome

    @contextmanager
    def _isolated(self, outcome: Outcome) -> Iterator[io.StringIO]:
        put_back, token = remember(self.globals), CURRENT.set(outcome)
        self.reset_globals()
        try:
            with _noting_programs(), warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()) as text:
                yield text
        finally:
            CURRENT.reset(token)
            put_back()

    def tolerance(self, outcome: Outcome) -> Tolerance:
        return tolerance_for(outcome.programs, (self.args, self.kwargs))


def _noting_programs() -> AbstractContextManager[object]:
    prepare = Section.prepare

    def noting(section: Section[..., Any], target: str | None, arguments: Sequence[Any]) -> Any:
        specialisation, bound = prepare(section, target, arguments)
        if outcome := CURRENT.get():
            outcome.programs[specialisation.program] = None
        return specialisation, bound

    return patch.object(Section, "prepare", noting)


def difference(got: Outcome, want: Outcome, tolerance: Tolerance) -> str | None:
    """What a call wrote before it raised is unspecified, so then only the errors count."""
    if got.error or want.error:
        if want.error and isinstance(got.error, public_type(want.error)):
            return None
        return f"it {_ending(got)}, but plain Python {_ending(want)}"
    differences = Differences(tolerance)
    # Numbers that may differ may print differently.
    names = [name for name in want.seen if name != "the printed text" or tolerance == Tolerance()]
    return next(filter(None, (differences.first(name, got.seen.get(name), want.seen[name]) for name in names)), None)


def public_type(error: Exception) -> type:
    """NumPy raises private subclasses of the types that it documents."""
    return next(cls for cls in type(error).__mro__ if not cls.__module__.startswith("numpy._"))


def _ending(outcome: Outcome) -> str:
    return f"raises {describe_error(outcome.error)}" if outcome.error else "returns"
