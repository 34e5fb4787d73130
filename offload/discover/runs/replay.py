"""The third run: calls of the candidates are caught as they start, and replayed on copies, plain and compiled.

The script's own call goes on untouched afterwards. Nothing is replayed unless it compiles, and what compiles has no
effects but on its arguments, on global arrays and on `print`, all of which a `Trial` keeps to itself.

Among a function's first 2,000 calls, these are replayed: the first, those with new types or twice the size, and a few
more while that is cheap.
"""

import inspect
import linecache
import math
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import decode_source
from itertools import islice
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

import offload
from offload import driver
from offload.discover.patches import Editor
from offload.discover.records import Annotation, Candidate, Replay
from offload.errors import CompileError, Span
from offload.ir.report import Remark
from offload.memory.holdings import code_objects
from offload.runtime.calls.sources import keep_source
from offload.testing.tolerance import Tolerance
from offload.testing.trials import Outcome, Trial, difference
from offload.testing.values import reachable
from offload.tooling.loading import AnySection, describe_error

_MOST_REPLAYS, _MOST_CALLS = 10, 2000
# These calls are replayed too, unless plain replays have taken so long already.
_SPOT_CHECKS, _CHEAP_SECONDS = (2, 3, 30, 300), 1.0
_GLANCE = 16
_WARM_CALLS = 5
_NOISE_RATIO, _NOISE_SECONDS = 1.15, 50e-6


@dataclass
class _Attempt:
    """One way to annotate a function, and how it has fared."""

    annotation: Annotation
    code: CodeType
    names: dict[str, str]
    seconds: float = 0.0
    is_exact: bool = True
    fault: str = ""


@dataclass
class _Watched:
    candidate: Candidate
    replay: Replay = field(default_factory=Replay)
    attempts: list[_Attempt] | None = None
    calls: int = 0
    largest: dict[object, float] = field(default_factory=dict)

    def is_news(self, values: Sequence[object]) -> bool:
        """A call is worth replaying if its types are new, if it is much larger than any like it, or as a spot check."""
        kind, size = tuple(map(_kind, values)), sum(map(_size, values))
        if kind in self.largest and (size <= 2 * self.largest[kind] or self.replay.calls >= _MOST_REPLAYS):
            return bool(self.attempts) and self.calls in _SPOT_CHECKS and self.replay.plain_seconds < _CHEAP_SECONDS
        self.largest[kind] = size
        return True


def _kind(value: object, depth: int = 2) -> object:
    """What decides whether it compiles, as far as a glance shows."""
    if isinstance(value, np.ndarray):
        return type(value), value.dtype, value.ndim
    if type(value) is int:
        return int, value.bit_length() < 64
    parts = value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
    return type(value), frozenset(_kind(part, depth - 1) for part in islice(parts, _GLANCE if depth else 0))


def _size(value: object) -> float:
    if isinstance(value, np.ndarray):
        return value.size
    return len(value) if isinstance(value, list | tuple) else abs(value) if type(value) is int else 0


@dataclass
class Replayer:
    """An annotation is kept if its warm calls are at least `least_speedup` times as fast as the plain ones."""

    candidates: Sequence[Candidate]
    least_speedup: float

    def start(self) -> None:
        self._all = {candidate.code: _Watched(candidate) for candidate in self.candidates}
        self._open = {(code.file, code.line): watched for code, watched in self._all.items()}
        sys.settrace(self._on_call)

    def finish(self) -> dict[Span, Replay]:
        sys.settrace(None)
        for watched in self._all.values():
            self._choose(watched.replay, watched.attempts or [])
        return {code: watched.replay for code, watched in self._all.items() if watched.calls}

    def _choose(self, replay: Replay, attempts: list[_Attempt]) -> None:
        """The fastest. Of those that the clock cannot tell from it, the first: it may gain most on larger inputs."""
        fastest = min((attempt.seconds for attempt in attempts if not attempt.fault), default=0.0)
        for attempt in attempts:
            speedup = replay.plain_seconds / attempt.seconds if attempt.seconds else math.inf
            if attempt.fault:
                replay.rejections.append(attempt.fault)
            elif speedup <= self.least_speedup:
                replay.rejections.append(f"it is too slow once warm: {speedup:.2f} times the speed of the original")
            elif attempt.seconds > fastest * _NOISE_RATIO + replay.calls * _NOISE_SECONDS:
                replay.rejections.append(f"another annotation is {attempt.seconds / fastest:.1f} times as fast")
            else:
                replay.annotation, replay.compiled_seconds = attempt.annotation, attempt.seconds
                replay.is_exact = attempt.is_exact
                return

    def _on_call(self, frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        watched = self._open.get((code.co_filename, code.co_firstlineno))
        if watched is None or code.co_name.startswith("<"):
            return
        watched.calls += 1
        variables = dict(frame.f_locals)
        try:
            with warnings.catch_warnings(action="ignore"):
                if watched.is_news(list(variables.values())):
                    _Call(code, frame.f_globals, variables).examine(watched)
        except Exception as error:
            # The script must not see what went wrong in the tool.
            watched.replay.refusal = _described(error)
            watched.attempts = []
        if watched.replay.refusal or watched.calls >= _MOST_CALLS:
            del self._open[code.co_filename, code.co_firstlineno]
            if not self._open:
                sys.settrace(None)


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, CompileError) else describe_error(error)


class _Call:
    """A call that is about to run."""

    def __init__(self, code: CodeType, namespace: dict[str, Any], variables: dict[str, Any]) -> None:
        self._namespace, self._variables = namespace, variables
        self._plain = self._function(code, namespace)
        bound = inspect.signature(self._plain).bind_partial()
        bound.arguments.update({name: variables[name] for name in bound.signature.parameters})
        self._args, self._keywords = bound.args, bound.kwargs

    def _function(self, code: CodeType, namespace: dict[str, Any]) -> FunctionType:
        values = self._variables
        cells = tuple(CellType(values[name]) if name in values else CellType() for name in code.co_freevars)
        return FunctionType(code, namespace, closure=cells)

    def _remarks(self, section: AnySection) -> list[Remark]:
        call = driver.start(section, section.flatten(*self._args, **self._keywords), "cpu")
        call.optimise()
        return call.report.remarks

    def examine(self, watched: _Watched) -> None:
        replay = watched.replay
        for remark in self._remarks(offload.section(self._plain)):
            if remark.topic in ("parallel", "sequential"):
                replay.remarks.setdefault(Span(remark.span.file, remark.span.line), []).append(
                    (remark.topic, remark.text)
                )
        if watched.attempts is None:
            watched.attempts = [
                _attempt(annotation, self._plain.__code__) for annotation in watched.candidate.annotations
            ]
        if attempts := [attempt for attempt in watched.attempts if not attempt.fault]:
            want = Trial.of(self._plain, self._args, self._keywords).run("python")
            replay.calls += 1
            replay.plain_seconds += want.seconds
            for attempt in attempts:
                attempt.fault = self._try(attempt, want)

    def _try(self, attempt: _Attempt, want: Outcome) -> str:
        """What is wrong with an annotation, if anything."""
        imported = {alias: getattr(offload, name) for name, alias in attempt.names.items()}
        try:
            section = offload.section(self._function(attempt.code, self._namespace | imported))
            remarks = self._remarks(section)
        except CompileError as error:
            return f"it does not compile: {error.cause}"
        if stuck := [remark.text for remark in remarks if remark.warning is offload.PerformanceWarning]:
            return "a loop would not run in parallel: " + stuck[0].partition("runs in order: ")[2]
        trial = Trial.of(section, self._args, self._keywords)
        got = trial.run("cpu")
        is_equal = not difference(got, want, Tolerance())
        if not is_equal and (found := difference(got, want, trial.tolerance(got))):
            return f"its result differs: {found}"
        attempt.is_exact &= is_equal and _types(got) == _types(want)
        attempt.seconds += min(trial.run("cpu").seconds for _ in range(_WARM_CALLS))
        return ""


def _types(outcome: Outcome) -> set[type]:
    return set(map(type, reachable(outcome.result)))


def _attempt(annotation: Annotation, original: CodeType) -> _Attempt:
    """The code is taken from the patched text itself, which only `linecache` holds."""
    editor = Editor(original.co_filename)
    text = decode_source(editor.annotated([annotation]))
    file = f"{original.co_filename} (patched {len(linecache.cache)})"
    keep_source(file, text)
    alike = (code for code in code_objects(compile(text, file, "exec")) if code.co_qualname == original.co_qualname)
    code = min((c for c in alike if c.co_firstlineno >= original.co_firstlineno), key=lambda c: c.co_firstlineno)
    return _Attempt(annotation, code, editor.names)
