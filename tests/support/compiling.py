"""Stages of the compiler, for plain functions."""

from offload import driver
from offload.language.marks import Marked, Options
from offload.passes.pipeline import COMMON
from offload.runtime.calls.signatures import flattener


def optimise(program, report):
    return report.run(COMMON, program)


def lower_call(function, *args, target="cpu", **keywords):
    """The IR of one call, before any pass."""
    marked = function if isinstance(function, Marked) else Marked(function, "section", Options())
    return driver.start(marked, flattener(marked.function)(*args, **keywords), target).lowered.program
