"""Holding a run of the patched script to the runs of the original. Replays see only some calls, and not their use.

A function that raises there is left out, even if the error is Python's own. The script must end in the same way. It
must print the same too, if the two runs before did; only floats may differ. Otherwise the functions whose replays were
not exact are left out, and all of them if that does not help.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from offload.discover.functions import FunctionFinding
from offload.discover.runs.rehearsal import Raised
from offload.discover.runs.script import Run
from offload.discover.source.survey import Scope

# NumPy pads and wraps an array to suit the digits of its floats.
_FLOATS_AND_SPACE = re.compile(r"-?\d+(\.\d*(e[-+]?\d+)?|e[-+]?\d+)|\s")
_LONGEST_QUOTE = 80


def objections(
    functions: Sequence[FunctionFinding], plain: Sequence[Run[object]], patched: Run[Raised]
) -> Mapping[Scope, str]:
    """The annotated functions that change what the script does, each with the reason."""
    marked = [found for found in functions if found.annotation]
    errors = {found.scope: patched.result.get((found.scope.file, found.scope.qualname)) for found in marked}
    # Even Python's own error has another message, and leaves other elements written.
    if raised := {scope: f"in the patched script it raises {error}" for scope, error in errors.items() if error}:
        return raised
    change = _change(plain, patched)
    suspects = [found for found in marked if not found.replay.is_exact] or marked
    return {found.scope: change for found in suspects if change}


def _change(plain: Sequence[Run[object]], patched: Run[object]) -> str:
    """Output counts only if the plain runs agree on it, and floats may be rounded differently."""
    if _manner(patched) != _manner(plain[-1]):
        return f"the patched script {_manner(patched)}, but the original {_manner(plain[-1])}"
    outputs = {_without_floats(run.printed) for run in plain}
    if len(outputs) > 1 or _without_floats(patched.printed) in outputs:
        return ""
    pairs = _differing_lines(plain[-1], patched)
    return _quoted(*next((pair for pair in pairs if len(set(map(_without_floats, pair))) > 1), pairs[0]))


def rounding_notes(plain: Sequence[Run[object]], patched: Run[object]) -> list[str]:
    """Of a run to which there is no objection."""
    pairs = _differing_lines(plain[-1], patched) if len({run.printed for run in plain}) == 1 else []
    return [f"floats may differ, as the patch reorders sums or compiles maths: {_quoted(*pair)}" for pair in pairs[:1]]


def _manner(run: Run[object]) -> str:
    """How it ended, less the line, which the patch moves."""
    return run.ending.partition(" at ")[0] or "ran to its end"


def _without_floats(text: str) -> str:
    return _FLOATS_AND_SPACE.sub(lambda found: "" if found[0].isspace() else ".", text)


def _differing_lines(plain: Run[object], patched: Run[object]) -> list[tuple[str, str]]:
    pairs = zip_longest(plain.printed.splitlines(), patched.printed.splitlines(), fillvalue="")
    return [(before, after) for before, after in pairs if before != after]


def _quoted(before: str, after: str) -> str:
    return f"the patched script prints {after[:_LONGEST_QUOTE]!r} for {before[:_LONGEST_QUOTE]!r}"
