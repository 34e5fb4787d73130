"""Helpers for the tests of `offload.discover`."""

import textwrap

from offload.discover.discovery import DEFAULT_BUDGET, Discovery
from offload.discover.loops import find_loops
from offload.discover.program import Program
from offload.discover.records import Timing
from offload.discover.runs.script import Runner, Script
from offload.discover.runs.tracing import Tracer
from offload.discover.tasks import find_tasks


def traced(path, folder, *args, budget=DEFAULT_BUDGET):
    """The instrumented run alone, on which the verdicts and tasks rest."""
    run = Runner(Script(str(path), args), folder).run(Tracer(budget))
    assert run.ending == ""
    program = Program(Timing(), run.result)
    return Discovery(program, 0.0, list(find_loops(program)), find_tasks(program), [], [])


def trace_text(text, folder, **options):
    (folder / "main.py").write_text(textwrap.dedent(text))
    return traced(folder / "main.py", folder, **options)
