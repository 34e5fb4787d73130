"""The process in which the script runs, as it would under `python`."""

import io
import os
import pickle
import runpy
import sys
import time
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn
from unittest.mock import patch

from offload.discover.runs.script import Observer, Run, Script
from offload.files import is_users

# Room for the frames of the tool, under the script's and above them.
_EXTRA_FRAMES = 50


class _Copied(io.RawIOBase):
    """Standard input, with a copy of what is read."""

    def __init__(self, copy: Path) -> None:
        self._copy = copy

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def isatty(self) -> bool:
        return os.isatty(0)

    def readinto(self, buffer: Any) -> int:
        data = os.read(0, len(buffer))
        with self._copy.open("ab") as copy:
            copy.write(data)
        buffer[: len(data)] = data
        return len(data)


def _execute(script: Script) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    sys.argv = [script.target, *script.args]
    if script.is_module:
        sys.path.insert(0, os.getcwd())
        runpy._run_module_as_main(script.target)  # type: ignore[attr-defined]
    else:
        path = os.path.abspath(script.target)
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
        loader = SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __loader__=loader, __cached__=None)
        # The loader would keep bytecode of the script, which `python` never does.
        with patch.object(loader, "path_stats", side_effect=OSError):
            code = loader.get_code("__main__")
        assert code
        exec(code, vars(main))


def _ending(script: Script) -> str:
    try:
        _execute(script)
    except SystemExit as exit:
        return f"exited with {exit.code!r}" if exit.code else ""
    except BaseException as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
        print("Traceback (most recent call last):", file=sys.stderr)
        print(*traceback.format_list(frames), *traceback.format_exception_only(error), sep="", end="", file=sys.stderr)
        return f"raised {type(error).__name__}" + (f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else "")
    return ""


def main(script: Script, observer: Observer[object], answer: Path, typed: Path | None) -> None:
    if typed and sys.stdin:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_Copied(typed)), sys.stdin.encoding, sys.stdin.errors, "\n")
    sys.setrecursionlimit(sys.getrecursionlimit() + _EXTRA_FRAMES)
    process, leave = os.getpid(), os._exit

    def reply(ending: str) -> None:
        if os.getpid() == process:
            seconds = time.perf_counter() - start
            answer.write_bytes(pickle.dumps(Run(observer.finish(), ending, seconds)))

    def reply_and_leave(status: int) -> NoReturn:
        reply(f"exited with {status}" if status else "")
        leave(status)

    observer.start()
    start = time.perf_counter()
    with patch.object(os, "_exit", reply_and_leave):
        reply(_ending(script))


if __name__ == "__main__":
    main(*pickle.loads(Path(sys.argv[1]).read_bytes()))
