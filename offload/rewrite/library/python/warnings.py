"""`warnings.warn`, as a host node that names the line which Python would."""

import sys
import warnings
from functools import partial
from typing import Any

from offload.rewrite.context import Context
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import NONE, Value, python
from offload.rewrite.objects.exports import call_python


@register(warnings.warn)
def _warn(cx: Context, message: Value, category: Value = NONE, stacklevel: Value = python(1)) -> Value:
    cx.refuse_if_memoised("warns, which a result that was kept would skip")
    places, level = [cx.span, *reversed(cx.callers)], max(cx.static(stacklevel, "`stacklevel`"), 1)
    place = places[min(level, len(places)) - 1]
    emit = partial(_emit, place.file, place.line, level - len(places))
    call_python(cx, "warn", emit, (message, category), {}, kind="host")
    return NONE


def _emit(file: str, line: int, beyond: int, message: Any, category: Any) -> None:
    """`beyond` counts the callers of the section that the warning is to skip."""
    modules = (vars(module) for module in list(sys.modules.values()) if hasattr(module, "__dict__"))
    home, frame = next((each for each in modules if each.get("__file__") == file), {}), sys._getframe()
    while beyond > 0 and frame.f_back:
        frame = frame.f_back
        home, file, line = frame.f_globals, frame.f_code.co_filename, frame.f_lineno
        beyond -= not home.get("__name__", "offload.").startswith("offload.")
    registry = home.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, category or UserWarning, file, line, home.get("__name__", file), registry)
