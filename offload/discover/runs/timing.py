"""The first run: the script as it is, with a look at its stack every millisecond or so."""

import _thread
import sys
import time
from types import FrameType

from offload.discover.records import Timing
from offload.errors import Span
from offload.files import is_users

_INTERVAL = 0.001


class Timer:
    def start(self) -> None:
        self._stacks: dict[tuple[tuple[str, int], ...], float] = {}
        self._is_running = True
        # A sample that waited long for the GIL would fall on the next call that gives it up.
        sys.setswitchinterval(_INTERVAL / 50)
        # The script does not see this thread in `threading.enumerate`.
        _thread.start_new_thread(self._watch, (_thread.get_ident(),))

    def _watch(self, thread: int) -> None:
        """A long call into a library may hold the GIL, so a sample weighs the time since the last."""
        last = time.perf_counter()
        while self._is_running:
            time.sleep(_INTERVAL)
            stack, now = _stack(sys._current_frames().get(thread)), time.perf_counter()
            self._stacks[stack] = self._stacks.get(stack, 0.0) + now - last
            last = now

    def finish(self) -> Timing:
        self._is_running = False
        return {tuple(Span(*line) for line in stack): seconds for stack, seconds in self._stacks.copy().items()}


def _stack(frame: FrameType | None) -> tuple[tuple[str, int], ...]:
    lines = []
    while frame:
        lines.append((frame.f_code.co_filename, _line(frame)))
        frame = frame.f_back
    return tuple(line for line in dict.fromkeys(reversed(lines)) if is_users(line[0]))


def _line(frame: FrameType) -> int:
    """The jump that ends an iteration, where threads switch, may have no line: take the one before it."""
    earlier = (line for start, _, line in frame.f_code.co_lines() if line and start <= frame.f_lasti)
    return frame.f_lineno or [0, *earlier][-1]
