"""`python -m offload.discover SCRIPT [ARGS]`."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from offload.discover.runs.script import Script
from offload.errors import from_tools_extra
from offload.explain import formats
from offload.tooling.command import UsageError, short_errors

with short_errors(), from_tools_extra("offload.discover"):
    from offload.discover import report
    from offload.discover.discovery import DEFAULT_BUDGET, Discovery, Settings, discover
    from offload.discover.graphs import execution_tree
    from offload.discover.patches import patch_for

_DESCRIPTION = """Find the loops and tasks of a plain Python program that can run in parallel.
The script runs more than once (timed, instrumented, to record calls, and once or twice to try a patch), with all its
side effects each time. What its first run prints goes to stderr."""
_EPILOG = """An option may also follow SCRIPT, if it was not given before. Everything after `--` is the script's."""
_PROGRAM, _USAGE = "python -m offload.discover", "%(prog)s [options] (SCRIPT | -m MODULE) [ARGS]"
_OPTIONS: dict[str, dict[str, Any]] = {
    "--format": dict(choices=(*formats.NAMES, "tree"), default="text", help="text and json report; the others draw"),
    "--patch": dict(metavar="FILE", type=Path, help="write the verified annotations, as a diff for `git apply`"),
    "--min-speedup": dict(metavar="X", type=float, default=1.0, help="patch only what is over X times as fast (1)"),
    "--budget": dict(
        metavar="N", type=int, default=DEFAULT_BUDGET, help="sample a loop after N accesses (%(default)s)"
    ),
}


def _parser(names: Iterable[str], add_help: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(_PROGRAM, _USAGE, _DESCRIPTION, _EPILOG, add_help=add_help, allow_abbrev=False)
    for name in names:
        parser.add_argument(name, **_OPTIONS[name])
    return parser


def _parse(argv: Sequence[str]) -> tuple[argparse.Namespace, Script]:
    parser = _parser(_OPTIONS, add_help=True)
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("command", metavar="SCRIPT [ARGS]", nargs=argparse.REMAINDER, help="as for `python`")
    options = parser.parse_args(argv)
    if not options.command:
        parser.error("name the script to run")
    target, *args = options.command
    end = args.index("--") if "--" in args else len(args)
    given = {word.partition("=")[0] for word in argv[: len(argv) - len(options.command)]}
    late = _parser((name for name in _OPTIONS if name not in given), add_help=False)
    options, rest = late.parse_known_args(args[:end], options)
    return options, Script(target, (*rest, *args[end + 1 :]), options.is_module)


def _say(text: str) -> None:
    print(f"discover: {text}", file=sys.stderr, flush=True)


def _rendered(discovery: Discovery, format: str) -> str:
    if format == "json":
        return json.dumps(report.record(discovery), indent=2)
    if format == "text":
        return report.text(report.record(discovery))
    return formats.render(execution_tree(discovery), "text" if format == "tree" else format)


def _write_patch(discovery: Discovery, file: Path) -> None:
    if any(file.exists() and file.samefile(source) for source in discovery.program.trace.files):
        raise UsageError(f"{file} is part of the program; name another file for the patch")
    patch, folder = patch_for(discovery.annotations)
    try:
        file.write_bytes(patch)
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from error
    _say(f"wrote {file}, for `git apply` in {folder}" if patch else f"nothing passed verification: {file} is empty")


def main(argv: Sequence[str]) -> None:
    options, script = _parse(argv)
    with short_errors():
        if not script.is_module and not Path(script.target).is_file():
            raise UsageError(f"there is no file {script.target}")
        if options.patch and (options.patch.is_dir() or not options.patch.parent.is_dir()):
            raise UsageError(f"cannot write {options.patch}: name a file in a folder that exists")
        discovery = discover(script, Settings(bool(options.patch), options.budget, options.min_speedup, _say))
        print(_rendered(discovery, options.format))
        if options.patch:
            _write_patch(discovery, options.patch)


if __name__ == "__main__":
    # The documents say that they are UTF-8, whatever the locale of a pipe is.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    main(sys.argv[1:])
