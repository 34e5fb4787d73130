"""One call on several targets, each held to plain Python."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from offload.errors import CompileError, Span, TargetUnavailable
from offload.language.marks import TARGETS, Marked
from offload.runtime.calls.selection import checked
from offload.runtime.jobs.launches import as_section, unwrapped
from offload.targets import require, why_missing
from offload.testing.divergence import first_diverging
from offload.testing.tolerance import Tolerance
from offload.testing.trials import Outcome, Trial, difference

Status = Literal["ok", "differs", "refused", "missing"]


@dataclass(frozen=True)
class Verdict:
    """`detail` says how the target differs, why it refused the code, or why it does not run here."""

    name: str
    target: str
    status: Status
    detail: str = ""

    def __str__(self) -> str:
        verb = {"ok": "agrees with plain Python", "differs": "differs from plain Python", "missing": "was not run"}
        return f"`{self.name}` {verb.get(self.status, 'was refused')} on {self.target}:\n{self.detail}"


@dataclass(frozen=True)
class Comparison:
    """With `targets` of None it takes all that run here. With no `tolerance`, that follows from the code."""

    targets: Sequence[str] | None = None
    tolerance: Tolerance | None = None

    @staticmethod
    def of(targets: Iterable[str] | str | None, rtol: float | None, atol: float | None) -> "Comparison":
        named = None if targets is None else [targets] if isinstance(targets, str) else list(targets)
        for target in named or ():
            if checked(target) is None:
                raise TargetUnavailable(f"name each target to compare, from {', '.join(TARGETS)}")
            require(target)
        return Comparison(named, None if rtol is None and atol is None else Tolerance(rtol or 0.0, atol or 0.0))

    def verdicts(self, trial: Trial, want: Outcome) -> Iterator[Verdict]:
        name = getattr(trial.function, "__qualname__", "function").rpartition("<locals>.")[2]
        for target in TARGETS if self.targets is None else self.targets:
            if reason := why_missing(target):
                yield Verdict(name, target, "missing", reason)
            elif target != "python":
                yield Verdict(name, target, *self._judge(trial, target, want))

    def _judge(self, trial: Trial, target: str, want: Outcome) -> tuple[Status, str]:
        got = trial.run(target)
        if isinstance(got.error, CompileError | TargetUnavailable):
            return "refused", f"{type(got.error).__name__}: {got.error}"
        if difference(got, want, self.tolerance or Tolerance()) is None:
            return "ok", ""
        tolerance = self.tolerance or trial.tolerance(got)
        found = difference(got, want, tolerance)
        if found is None:
            return "ok", ""
        lines = [found] if got.error or want.error else [found, f"tolerance: {tolerance}"]
        if path := first_diverging(trial, target, tolerance):
            place, last = " > ".join(node.name for node in path), path[-1].lines
            lines.append(f"first node that diverged: {place}\n  {_heading(last.file, last.first)}")
        return "differs", "\n".join(f"  {line}" for line in lines)

    def fails(self, verdict: Verdict) -> bool:
        """A target may refuse what `cpu` runs, which fails only where it was asked for by name."""
        insisted = self.targets is not None or verdict.target == "cpu"
        return verdict.status == "differs" or (verdict.status == "refused" and insisted)

    def check(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], record: Callable[[Verdict], None]
    ) -> Any:
        """`compare`, telling `record` of each verdict."""
        __tracebackhide__ = True
        trial = Trial.of(*unwrapped(function, args, kwargs))
        if not isinstance(trial.function, Marked) and not _calls_sections(trial):
            trial = replace(trial, function=as_section(trial.function))
        want = trial.run("python")
        verdicts = list(self.verdicts(trial, want))
        for verdict in verdicts:
            record(verdict)
        if failures := [str(verdict) for verdict in verdicts if self.fails(verdict)]:
            raise AssertionError("\n".join(failures))
        return want.error or want.result


def _heading(file: str, line: int) -> str:
    return "\n".join(Span(file, line).excerpt().splitlines()[:2])


def _calls_sections(trial: Trial) -> bool:
    """Whether a plain function runs any compiled code of itself."""
    return bool(trial.run("cpu").programs)


def compare(
    function: Callable[..., Any],
    /,
    *args: Any,
    targets: Iterable[str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    **kwargs: Any,
) -> Any:
    """Run the call on copies of its arguments on each target, and raise `AssertionError` unless it returns, writes
    and raises what plain Python does. Gives plain Python's result, or its exception.

    `targets` defaults to all that run here. `rtol` and `atol` replace the tolerance that follows from the code.

    Example:
        compare(section(lambda a: a.cumsum()), np.arange(8), targets=["cpu"])
    """
    __tracebackhide__ = True
    comparison = Comparison.of(targets, rtol, atol)

    def warn_of_refusal(verdict: Verdict) -> None:
        if verdict.status == "refused" and not comparison.fails(verdict):
            warnings.warn(str(verdict), stacklevel=4)

    return comparison.check(function, args, kwargs, warn_of_refusal)
