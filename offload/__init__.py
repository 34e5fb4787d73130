"""Compile the Python functions you already have, for every CPU core, GPUs and FPGAs."""

from offload.errors import (
    CompileError,
    DeclarationError,
    DomainError,
    OffloadError,
    PerformanceWarning,
    RaceError,
    TargetUnavailable,
    WraparoundWarning,
)
from offload.language import random
from offload.language.loops import loop, parallel_loop
from offload.language.narrow import Fixed, Int, UFixed, UInt, bits
from offload.language.variants import variant
from offload.runtime.hosts import host
from offload.runtime.sections import section, task
from offload.runtime.selection import available_targets, use
from offload.targets.device.transfer import to_device, to_host

__all__ = [
    "CompileError",
    "DeclarationError",
    "DomainError",
    "Fixed",
    "Int",
    "OffloadError",
    "PerformanceWarning",
    "RaceError",
    "TargetUnavailable",
    "UFixed",
    "UInt",
    "WraparoundWarning",
    "available_targets",
    "bits",
    "host",
    "loop",
    "parallel_loop",
    "random",
    "section",
    "task",
    "to_device",
    "to_host",
    "use",
    "variant",
]
