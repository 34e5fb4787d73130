"""The first run: the script as it is, with a look at its stack every millisecond or so."""

import signal
import time
from types import FrameType

from offload.discover.records import Timing
from offload.errors import Span
from offload.tooling.files import is_users

_INTERVAL = 0.001


class Timer:
    def start(self) -> None:
        self._stacks: dict[tuple[tuple[str, int], ...], float] = {}
        self._last = time.perf_counter()
        signal.signal(signal.SIGPROF, self._sample)
        signal.setitimer(signal.ITIMER_PROF, _INTERVAL, _INTERVAL)

    def _sample(self, _: int, frame: FrameType | None) -> None:
        """A long call into a library delays the handler, so a sample weighs the time since the last."""
        lines = []
        while frame:
            if is_users(frame.f_code.co_filename):
                lines.append((frame.f_code.co_filename, _line(frame)))
            frame = frame.f_back
        stack, now = tuple(dict.fromkeys(reversed(lines))), time.perf_counter()
        self._stacks[stack] = self._stacks.get(stack, 0.0) + now - self._last
        self._last = now

    def finish(self) -> Timing:
        signal.setitimer(signal.ITIMER_PROF, 0)
        return {tuple(Span(*line) for line in stack): seconds for stack, seconds in self._stacks.items()}


def _line(frame: FrameType) -> int:
    """The jump that ends an iteration, where signals are handled, may have no line: take the one before it."""
    earlier = (line for start, _, line in frame.f_code.co_lines() if line and start <= frame.f_lasti)
    return frame.f_lineno or [0, *earlier][-1]
