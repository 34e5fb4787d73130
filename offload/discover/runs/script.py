"""The user's command line, and starting a run of it."""

import pickle
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from offload.tooling.command import UsageError

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Script:
    """A file, or with `is_module` a dotted name as for `python -m`."""

    target: str
    args: tuple[str, ...] = ()
    is_module: bool = False


class Observer(Protocol[T]):
    """It is sent to the script's process, started before the script, and asked for its result afterwards."""

    def start(self) -> None: ...
    def finish(self) -> T: ...


@dataclass(frozen=True)
class Run(Generic[T]):
    """`ending` is empty if the script ran to its end, and else says how it stopped. The first run has no `printed`."""

    result: T
    ending: str
    seconds: float
    printed: str = ""


class RunFailed(UsageError):
    """The script's process gave no answer."""


class Runner:
    """The first run has the user's input, and its output goes to stderr. Later ones get that input again, silently."""

    def __init__(self, script: Script, folder: Path) -> None:
        self._script, self._folder = script, folder

    def silence(self) -> None:
        """From now on, runs get only the input that has been read so far."""
        (self._folder / "stdin").touch()

    def run(self, observer: Observer[T], most_seconds: float | None = None) -> Run[T]:
        order, answer, typed = (self._folder / name for name in ("order", "answer", "stdin"))
        is_first = not typed.exists()
        self.silence()
        answer.unlink(missing_ok=True)
        order.write_bytes(pickle.dumps((self._script, observer, answer, typed if is_first else None)))
        # -P keeps the user's files from standing in for modules that the tool imports.
        command = [sys.executable, "-P", "-m", "offload.discover.runs.child", str(order)]
        if is_first:
            done = subprocess.run(command, stdout=sys.__stderr__)
        else:
            done = self._run_again(command, typed, most_seconds)
        if not answer.exists():
            last_words = (done.stderr or b"").decode(errors="replace")[-2000:]
            raise RunFailed(f"the process of {self._script.target} died with status {done.returncode}\n{last_words}")
        run: Run[T] = pickle.loads(answer.read_bytes())
        return replace(run, printed=(done.stdout or b"").decode(errors="replace"))

    def _run_again(self, command: list[str], typed: Path, seconds: float | None) -> subprocess.CompletedProcess[bytes]:
        try:
            with typed.open("rb") as again:
                return subprocess.run(command, stdin=again, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired as error:
            raise RunFailed(f"{self._script.target} was still running after {error.timeout:.0f} s") from None
