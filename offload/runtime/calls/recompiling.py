"""Why a section keeps being compiled again: the guard that a call fails, in the user's terms."""

import re
import traceback
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

from offload.errors import PerformanceWarning, Span
from offload.ir.generated import Generated
from offload.ir.report import Remark

# How many specialisations a section may have before it says why it needs more.
OFTEN = 8

_warned: WeakSet[object] = WeakSet()
_VARIABLE = re.compile(r"\b[av]\d+\b")
_STEP = re.compile(r"(v\d+) = (.*)")
# From a binder's spelling to the user's.
_SPELLINGS = {
    r"\S+\.__globals__\[\('(\w+)'\)\]": r"\1",
    r"c\d+\((.+), \('(\w+)'\)\)": r"\1.\2",
    r"\[\(([^()]*)\)\]": r"[\1]",
}
# The first that a guard holds says what it tests.
_ASPECTS = {"type(": "type", ".dtype": "dtype, rank or layout", "len(": "length", "__code__": "code", "": "value"}


def warn(function: Callable[..., Any], latest: Generated, arguments: Sequence[Any]) -> None:
    """Once for each function. Types are few, so a change in one is no reason."""
    code = function.__code__
    changed = None if function in _warned else _what_changed(latest, code.co_varnames, arguments)
    if changed and not changed.startswith(("the type", "the dtype")):
        _warned.add(function)
        text = f"`{code.co_name}` keeps being compiled again, because {changed} differs from call to call"
        advice = "keep it the same, or pass what varies as numbers or arrays"
        Remark(Span(code.co_filename, code.co_firstlineno), "types", text, advice, PerformanceWarning).warn()


def _what_changed(guards: Generated, parameters: Sequence[str], arguments: Sequence[Any]) -> str | None:
    """Such as "the length of `p.items`". None if the binder takes the call."""
    try:
        Generated(_raising(guards.text), guards.constants).function(*arguments)
        return None
    except (AttributeError, LookupError, ValueError, OverflowError) as error:
        number = [line for _, line in traceback.walk_tb(error.__traceback__)][1]
    *earlier, failed = (line.strip() for line in guards.text.splitlines()[:number])
    names = {f"a{k}": name for k, name in enumerate(parameters)}
    for step in filter(None, map(_STEP.fullmatch, (*earlier, failed))):
        text = _VARIABLE.sub(lambda found: names.get(found[0], found[0]), step[2])[:200]
        for pattern, spelling in _SPELLINGS.items():
            text = re.sub(pattern, spelling, text)
        names[step[1]] = text
    subject = next((names[name] for name in _VARIABLE.findall(failed) if name in names), None)
    if subject is None or re.search(r"\bc\d+\b", subject):
        return "something that it reads"
    return f"the {next(aspect for mark, aspect in _ASPECTS.items() if mark in failed)} of `{subject}`"


def _raising(binder: str) -> str:
    return binder.replace(": return None", ": raise LookupError").removesuffix("return None") + "raise"
