"""The keywords of the decorators, checked where they are written."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import fields
from typing import Any

from offload.errors import DeclarationError, Span
from offload.language.marks import Options
from offload.runtime.calls.selection import checked

_KEYWORDS = [field.name for field in fields(Options)]
_EXPECTED: dict[str, tuple[Any, str]] = {
    "name": (str, "a string"),
    "domain": (Iterable, "a list of functions"),
    "example": (Callable, "a function that gives the arguments, as in `example=lambda: (a, b)`"),
}


def options_of(caller: str, given: Mapping[str, Any]) -> Options:
    for key, value in given.items():
        if key not in _KEYWORDS:
            raise TypeError(f"{caller}() got an unexpected keyword argument {key!r}; it takes {', '.join(_KEYWORDS)}")
        kind, wanted = _EXPECTED.get(key, (object, ""))
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"{caller}(): `{key}` must be {wanted}, not a value of type `{type(value).__name__}`")
    checked(given.get("target") or "auto")
    # A lone name would be taken letter by letter.
    names = {key: [given[key]] for key in ("ins", "outs") if isinstance(given.get(key), str)}
    return Options(**{**given, **names})


def check_declared(options: Options, known: Container[str], function: str, span: Span) -> None:
    for entry in (*(options.ins or ()), *(options.outs or ())):
        if isinstance(entry, str) and entry.partition(".")[0] not in known:
            cause = f"`{entry}` is declared, but `{function}` has no such parameter"
            raise DeclarationError(cause, span, "correct the name")
