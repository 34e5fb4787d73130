"""From `MODULE[:name]` and `--args EXPR` to sections and their sample arguments."""

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np

from offload.errors import OffloadError
from offload.files import is_users
from offload.runtime.calls.sections import Section
from offload.tooling.command import UsageError

AnySection = Section[..., Any]


def load_sections(spec: str) -> list[AnySection]:
    """The section or task that `MODULE:name` names, or all that `MODULE` defines, in source order."""
    place, _, name = spec.rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        place, name = spec.removesuffix(":"), ""
    module = load_module(place)
    defined = list(dict.fromkeys(defined_in(module, module.__name__)))
    if name:
        return _named(module, place, name, defined)
    if not defined:
        raise UsageError(f"{place} defines no sections; mark a function with `@section` or `@task`")
    return defined


def load_module(place: str) -> ModuleType:
    """Import a dotted name or a file. What it prints goes to stderr, to keep a tool's output clean."""
    is_file = place.endswith(".py") or os.sep in place or "/" in place
    if is_file and not Path(place).is_file():
        raise UsageError(f"there is no file {place}")
    if not is_file and not all(place.split(".")):
        raise UsageError(f"{place!r} is neither a module's dotted name nor a `.py` file")
    try:
        # A script that parses its command line must not find the tool's there.
        with redirect_stdout(sys.stderr), patch.object(sys, "argv", [place]):
            return _import_file(Path(place).resolve()) if is_file else importlib.import_module(place)
    except OffloadError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise UsageError(f"there is no module {place}") from error
        raise UsageError(f"importing {place} failed: {describe_error(error)}") from error


def _import_file(path: Path) -> ModuleType:
    """Under its full name if it is in a package, and with its neighbours importable, as a script has them."""
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [folder for folder in dict.fromkeys(map(str, (root, path.parent))) if folder not in sys.path]
    name = ".".join(parts).removesuffix(".__init__")
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(path)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def describe_error(error: BaseException) -> str:
    """An error of the user's code in one line, with the last line of theirs that it came through."""
    text = f"{type(error).__name__}: {error}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    return f"{text} ({frames[-1].filename}:{frames[-1].lineno})" if frames else text


def defined_in(owner: ModuleType | type, module: str) -> Iterator[AnySection]:
    for value in vars(owner).values():
        section = _section_in(value)
        if section and section.function.__module__ == module:
            yield section
        elif isinstance(value, type) and value.__module__ == module:
            prefix = f"{owner.__qualname__}." if isinstance(owner, type) else ""
            if value.__qualname__ == prefix + value.__name__:
                yield from defined_in(value, module)


def _section_in(value: object) -> AnySection | None:
    if isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
        value = value.__func__
    if isinstance(value, partial):
        value = value.func
    return value if isinstance(value, Section) else None


def _named(module: ModuleType, place: str, name: str, defined: list[AnySection]) -> list[AnySection]:
    value: object = module
    for part in name.split("."):
        value = getattr(value, part, None)
    if section := _section_in(value):
        return [section]
    found = list(defined_in(value, value.__module__)) if isinstance(value, type) else []
    found = found or [s for s in defined if name in (s.options.name, s.function.__name__)]
    if found:
        return found
    fault = f"`{name}` in {place} is not a section or task" if value is not None else f"{place} has no `{name}`"
    known = ", ".join(section.function.__qualname__ for section in defined)
    raise UsageError(f"{fault}; its sections are: {known}" if known else f"{fault}, and defines no sections")


def sample_arguments(section: AnySection, expr: str | None = None) -> tuple[Any, ...] | None:
    """The positional arguments that `expr` gives, else those of `example=`, else None.

    `expr` sees the section's module, and NumPy as `np`. A value that is not a tuple is the only argument.
    """
    return next(sample_calls(section, expr), None)


def sample_calls(section: AnySection, expr: str | None = None) -> Iterator[tuple[Any, ...]]:
    """As `sample_arguments`, for each call that an `example=` gives if it is a generator."""
    function, example = section.function, section.options.example
    if expr is None and example is None:
        return
    origin = "`example=`" if expr is None else "--args"
    try:
        with redirect_stdout(sys.stderr):
            value = example() if expr is None and example else eval(expr or "()", {"np": np, **function.__globals__})
            values = list(value) if expr is None and inspect.isgenerator(value) else [value]
    except Exception as error:
        raise UsageError(f"{origin} failed for `{function.__qualname__}`: {describe_error(error)}") from error
    signature = inspect.signature(function)
    for value in values:
        arguments = tuple(value) if isinstance(value, tuple | list if expr is None else tuple) else (value,)
        try:
            signature.bind(*arguments)
        except TypeError as error:
            raise UsageError(f"{origin} does not fit `{function.__qualname__}{signature}`: {error}") from error
        yield arguments


def required_arguments(section: AnySection, expr: str | None = None) -> tuple[Any, ...]:
    """`sample_arguments`, for a tool that needs types."""
    arguments = sample_arguments(section, expr)
    if arguments is None:
        if inspect.signature(section.function).parameters:
            fix = 'give it `example=lambda: (...)`, or pass --args "np.zeros(8), 2.0"'
            raise UsageError(f"`{section.function.__qualname__}` needs sample arguments: {fix}")
        return ()
    return arguments
