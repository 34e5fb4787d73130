"""Compile the Python functions you already have, for every CPU core, GPUs and FPGAs."""

from typing import Any as _Any

from offload.errors import (
    CompileError,
    DeclarationError,
    DomainError,
    OffloadError,
    PerformanceWarning,
    RaceError,
    TargetUnavailable,
    UnsetError,
    WraparoundWarning,
)
from offload.language import random
from offload.language.hardware import on_chip, stream
from offload.language.loops import loop, parallel_loop
from offload.language.narrow import Fixed, Int, UFixed, UInt, bits
from offload.language.variants import variant
from offload.runtime.calls.sections import Section as _Section
from offload.runtime.calls.sections import section, task
from offload.runtime.calls.selection import available_targets, use
from offload.runtime.interop.c_function import c_function
from offload.runtime.jobs.hosts import host
from offload.runtime.jobs.launches import launch
from offload.runtime.jobs.workers import Job
from offload.runtime.profiling.profiles import Profile, profile
from offload.targets.gpu.transfer import to_device, to_host

__version__ = "0.5.0"
__all__ = [
    "CompileError",
    "DeclarationError",
    "DomainError",
    "Fixed",
    "Int",
    "Job",
    "OffloadError",
    "PerformanceWarning",
    "Profile",
    "RaceError",
    "TargetUnavailable",
    "UFixed",
    "UInt",
    "UnsetError",
    "WraparoundWarning",
    "available_targets",
    "bits",
    "c_function",
    "host",
    "launch",
    "loop",
    "on_chip",
    "parallel_loop",
    "profile",
    "random",
    "section",
    "stream",
    "task",
    "to_device",
    "to_host",
    "use",
    "variant",
]


def _explain(self: _Section[..., _Any], /, *args: _Any, **kwargs: _Any) -> _Any:
    """The graph; with sample arguments, also what the compiler decided. It prints, and draws in a notebook."""
    from offload.explain import explain

    return explain(self, *args, **kwargs)


def _numba_type(self: _Section[..., _Any]) -> _Any:
    """Numba asks for this when jitted code names a section."""
    from offload.runtime.interop.from_numba import numba_type

    return numba_type(self)


_Section.explain = _explain
_Section._numba_type_ = property(_numba_type)  # type: ignore[attr-defined]
