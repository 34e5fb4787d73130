"""Compile a package's sections for their `example=`, into its own folder, so that a wheel carries them."""

import argparse
import inspect
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from pickle import PicklingError
from types import ModuleType
from typing import Any, cast
from unittest.mock import patch

from offload import artifact, cache
from offload.errors import OrderMatters
from offload.ir import walk
from offload.runtime.calls import warm
from offload.runtime.calls.compile import Specialisation
from offload.runtime.calls.privacy import holds_data
from offload.targets.cpu import toolchain
from offload.tooling.command import UsageError, short_errors
from offload.tooling.loading import AnySection, defined_in, load_module, sample_calls


def main() -> None:
    levels = toolchain.levels()
    parser = argparse.ArgumentParser(prog="python -m offload.precompile", description=__doc__)
    parser.add_argument("package", help="the name of a package or a module")
    parser.add_argument("--level", action="append", choices=levels, help="a kind of processor (default: all)")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    # What the package calls as it is imported must not run code for a level that this processor lacks.
    with short_errors(), patch.dict(os.environ, OFFLOAD_TARGET="python"):
        module = load_module(options.package)
        if options.worker:
            return _compile_all(module, *options.level)
        if not getattr(module, "__file__", None):
            raise UsageError(f"{options.package} has no `__init__.py`; name the packages inside it, one at a time")
        folder = Path(str(module.__file__)).with_name(warm.SHIPPED)
        with patch.dict(os.environ, OFFLOAD_CACHE_DIR=str(folder)):
            cache.clear()
        with tempfile.TemporaryDirectory() as staging:
            for level in options.level or levels:
                # A process compiles for one processor.
                chosen = {"NUMBA_CPU_NAME": level, "NUMBA_CPU_FEATURES": levels[level], "OFFLOAD_CACHE_DIR": staging}
                command = [sys.executable, "-m", "offload.precompile", options.package, "--worker", "--level", level]
                if status := subprocess.call(command, env={**os.environ, **chosen}):
                    sys.exit(status)
            shutil.copytree(staging, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
            folder.chmod(folder.parent.stat().st_mode)
        print(f"wrote {folder}; list `{warm.SHIPPED}/*` in the package's data")


def _sections(package: ModuleType) -> Iterator[AnySection]:
    yield from defined_in(package, package.__name__)
    for inner in pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}."):
        if not inner.name.endswith(".__main__"):
            yield from _sections(load_module(inner.name))


def _compile_all(package: ModuleType, level: str) -> None:
    for section in dict.fromkeys(_sections(package)):
        name = f"{section.function.__module__}:{section.function.__qualname__}"
        calls = list(sample_calls(section)) or [()] * (not inspect.signature(section.function).parameters)
        for call in calls:
            try:
                # A call follows the section's hints, unless its caller has chosen a target.
                for target in ("cpu",) if section.is_interpreted(None) else (None, "cpu"):
                    _compile(section, section.flatten(*call), target)
            except PicklingError as error:
                raise UsageError(f"`{name}` cannot be stored: {error}") from None
        print(f"{level}: {name}:", f"{len(calls)} compiled" if calls else "skipped, as it has no `example=`")


def _compile(section: AnySection, arguments: Sequence[Any], target: str | None) -> None:
    made, shelf = Specialisation(section, arguments, target, {}), warm.Shelf(section)
    if holds_data(made.compilation.lowered.guards, arguments, artifact.home(section), public=arguments):
        raise PicklingError("it holds text or keys from globals that its code does not spell out")
    made.compilation.every_version = True
    built = made.compilation.artifact()
    shelf.put(shelf.label(arguments, target, False), made.stored(built))
    # That leaves the machine code in the cache.
    built.link()
    faults = (getattr(stmt, "fault", None) for stmt in walk.statements(made.compilation.optimise().body))
    if target and any(fault and fault.kind is OrderMatters for fault in faults):
        _compile(cast(AnySection, section.with_numpys_sums), arguments, target)


if __name__ == "__main__":
    main()
