"""The peak memory of a script's run. It imports nothing that would add to that."""

from dataclasses import dataclass
from pathlib import Path

from offload.discover.runs.script import Observer


@dataclass
class PeakBytes:
    observer: Observer[object]

    def start(self) -> None:
        self.observer.start()

    def finish(self) -> int:
        """`getrusage` would count the peak of the parent process too."""
        self.observer.finish()
        return 1024 * int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0])
