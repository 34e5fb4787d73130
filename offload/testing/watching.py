"""Comparing every section call of code that knows nothing of it: `pytest --offload-compare`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from unittest.mock import patch

import numpy as np

from offload.errors import OffloadError
from offload.runtime.calls.sections import Section
from offload.runtime.jobs import launches
from offload.runtime.jobs.hosts import HostFunction
from offload.testing.comparison import Comparison, Verdict
from offload.testing.trials import CURRENT, Outcome, Trial, setting
from offload.testing.values import Array, copied, reachable
from offload.tooling.snapshots import Snapshot

_Host = Callable[[HostFunction[..., Any], Sequence[Any], Mapping[str, Any]], Any]

# Inside a section call that is being watched: what to do about its `@host` calls.
_host_calls: ContextVar[_Host | None] = ContextVar("offload host calls", default=None)
_in_a_call: ContextVar[bool] = ContextVar("offload watched call", default=False)


@contextmanager
def watching(comparison: Comparison, record: Callable[[Verdict], None]) -> Iterator[None]:
    """Each outermost call runs as it would have, and then again on copies, in plain Python and on each target."""
    call_section, call_host, launch_section = Section.__call__, HostFunction.__call__, launches._launch_section

    def section(self: Section[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if _in_a_call.get() or CURRENT.get():
            return call_section(self, *args, **kwargs)
        self.flatten(*args, **kwargs)  # a call that does not fit raises Python's own error
        tape = _Tape(call_host)
        trial = replace(
            Trial.of(_twin(self._original or self), args, kwargs, runs_hosts=False), surroundings=tape.replaying
        )
        try:
            with setting(_in_a_call, True), setting(_host_calls, tape.record):
                result = call_section(self, *args, **kwargs)
        except Exception as error:
            if not isinstance(error, OffloadError):
                judge(trial)
            raise
        judge(trial)
        return result

    def launch(self: Section[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Other jobs may be at work, so one that has host nodes or writes globals is not compared."""
        twin = _twin(self._original or self)
        if not (_in_a_call.get() or CURRENT.get()):
            trial = Trial.of(twin, args, kwargs, runs_hosts=False)
            if not _reaches_outside(twin, args, kwargs, [owner for owner, _ in trial.outside.saved]):
                judge(replace(trial, outside=Snapshot(()), names={}))
        return launch_section(self, args, kwargs)

    def judge(trial: Trial) -> None:
        for verdict in comparison.verdicts(trial, trial.run("python")):
            record(verdict)

    def host(self: HostFunction[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        instead = _host_calls.get()
        with setting(_host_calls, None):
            return instead(self, args, kwargs) if instead else call_host(self, *args, **kwargs)

    with (
        patch.object(Section, "__call__", section),
        patch.object(HostFunction, "__call__", host),
        patch.object(launches, "_launch_section", launch),
    ):
        yield


def _reaches_outside(
    section: Section[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], owners: list[Any]
) -> bool:
    """Whether the call may run host nodes, or write any of the owners. Its arguments are copied, so do not count."""
    args, kwargs = copied((args, kwargs))
    try:
        specialisation, bound = section.prepare("cpu", section.flatten(*args, **kwargs))
    except (OffloadError, TypeError):
        return True  # nothing tells, and the job itself fails with this error
    footprint = specialisation.footprint(*bound)
    arrays = [owner for owner in owners if isinstance(owner, np.ndarray)]
    writes_array = any(np.may_share_memory(a, b) for a in footprint.writes.values() for b in arrays)
    return specialisation.calls_the_user or writes_array or any(id(owner) in footprint.objects for owner in owners)


@lru_cache(maxsize=256)
def _twin(section: Section[..., Any]) -> Section[..., Any]:
    """The same code, compiled apart, so that the suite still sees each first call's warnings."""
    return Section(section.function, section.kind, section.options)


@dataclass(frozen=True)
class _Recorded:
    """`changed` has the new contents of arrays, by their position among those that the call got."""

    changed: Mapping[int, Array]
    result: object = None
    error: Exception | None = None


class _Tape:
    """`@host` functions may do anything, so they run once. Later runs are given what they returned and wrote."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call
        self._calls: list[_Recorded] = []

    def record(self, host: HostFunction[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        before = Snapshot(_arrays(args, kwargs))
        try:
            result = self._call(host, *args, **kwargs)
        except Exception as error:
            self._calls.append(_Recorded({}, error=error))
            raise
        self._calls.append(_Recorded(dict(before.changes()), result))
        return result

    def replaying(self, outcome: Outcome) -> AbstractContextManager[None]:
        """What the host is handed counts as an output, since the tape would hide a difference in it."""
        calls = enumerate(self._calls, 1)

        def replay(host: HostFunction[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
            count, recorded = next(calls, (0, None))
            if recorded is None:
                raise AssertionError(f"`{host.__qualname__}` is called more often than in the test's own call")
            outcome.seen[f"host call {count}, to `{host.__qualname__}`, argument"] = copied((*args, *kwargs.values()))
            if recorded.error:
                raise recorded.error
            for k, array in enumerate(_arrays(args, kwargs)):
                if k in recorded.changed:
                    array[...] = recorded.changed[k]
            return recorded.result

        return setting(_host_calls, replay)


def _arrays(args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Array]:
    return [item for item in reachable((args, kwargs)) if isinstance(item, np.ndarray)]
