"""The order of launches and calls: each waits for the earlier jobs with which it conflicts, and for no others.

What a job launches or calls takes that job's place in the order. So nothing ever waits for a later job, and there can
be no cycle.
"""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from offload.runtime.attention import REASONS
from offload.runtime.footprints import Footprint, objects_in

# A failed job stays listed, and keeps its arrays, until its error has been raised. Only the latest are kept.
_MOST_FAILURES = 64

_clock = itertools.count()


@dataclass(eq=False)
class Failure:
    """An error, which the jobs that needed the failed one's outputs share."""

    error: BaseException
    seen_at: int | None = None
    logged: bool = False

    def reaches(self, time: int) -> bool:
        """Whether what was launched at this time came before the user knew."""
        return self.seen_at is None or time < self.seen_at


class Entry:
    """One job. It has `ended` once it has an outcome, and the jobs that it launched have ended too."""

    def __init__(self, footprint: Footprint) -> None:
        self.footprint = footprint
        parent = CURRENT.get()
        self.parent = parent if parent and not parent.ended.is_set() else None
        self.time = next(_clock)
        self.place: tuple[int, ...] = (*(self.parent.place if self.parent else ()), self.time)
        self.failure: Failure | None = None
        self.ended: threading.Event = threading.Event()
        self.start: Callable[[], None] | None = None
        self.needed: list[Entry] = []
        self.followers: list[Entry] = []
        self.blockers = 0
        self.unfinished = 1

    def follows(self, other: "Entry") -> bool:
        return other.place < self.place and other.place != self.place[: len(other.place)]

    def inherited(self) -> Failure | None:
        """The failure of a job whose outputs this one needs. They must all have ended."""
        needed, self.needed = self.needed, []
        return next((e.failure for e in reversed(needed) if e.failure and e.failure.reaches(self.time)), None)


# The job that this code runs in.
CURRENT: ContextVar[Entry | None] = ContextVar("offload job", default=None)


class _Ledger:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all jobs, as the child of a fork must."""
        self._lock = threading.RLock()
        self._entries: dict[Entry, None] = {}
        self._failed: list[Entry] = []
        REASONS.discard(self)

    def add(self, entry: Entry, start: Callable[[], None]) -> None:
        """List a job, and call `start` when it is free to run."""
        with self._lock:
            blockers = self._blockers(entry)
            for blocker in blockers:
                blocker.followers.append(entry)
            if blockers:
                entry.blockers, entry.start = len(blockers), start
            if entry.parent and entry.parent.unfinished:
                entry.parent.unfinished += 1
            else:
                entry.parent = None
            self._entries[entry] = None
            REASONS.add(self)
        if not blockers:
            start()

    def lists_others(self) -> bool:
        """Whether there is any job but the one that this code runs in."""
        return len(self._entries) > (CURRENT.get() in self._entries)

    def wait_turn(self, footprint: Footprint) -> Failure | None:
        """For code that runs on the calling thread. Gives the failure of a job whose outputs it needs."""
        entry = Entry(footprint)
        with self._lock:
            blockers = self._blockers(entry)
        for blocker in blockers:
            blocker.ended.wait()
        return entry.inherited()

    def wait_for_fields(self, *values: object) -> None:
        """Numbers in objects are read when a call binds, so the jobs that set them must end before that."""
        with self._lock:
            any_set = any(entry.footprint.objects for entry in self._entries)
        if any_set:
            self.wait_turn(Footprint(consulted=objects_in(*values, through_code=True)))

    def _blockers(self, entry: Entry) -> list[Entry]:
        return [other for other in self._conflicts(entry) if not other.ended.is_set()]

    def _conflicts(self, entry: Entry) -> Iterator[Entry]:
        footprint = entry.footprint
        for other in reversed(self._entries):
            if not entry.follows(other) or not footprint.conflicts(other.footprint):
                continue
            yield other
            if footprint.needs(other.footprint):
                entry.needed.append(other)
                # That one waits for all else that this one must, which keeps a long chain of launches linear.
                if entry.parent is other.parent and not other.failure and footprint.is_within(other.footprint):
                    return

    def finish(self, entry: Entry) -> None:
        """The job has its outcome."""
        freed: list[Entry] = []
        with self._lock:
            ending: Entry | None = entry
            while ending:
                ending.unfinished -= 1
                if ending.unfinished:
                    break
                freed += self._end(ending)
                ending = ending.parent
        for follower in freed:
            start, follower.start = follower.start, None
            assert start
            start()

    def _end(self, entry: Entry) -> list[Entry]:
        entry.ended.set()
        if entry.failure and entry.failure.seen_at is None and entry.footprint.writes:
            self._failed.append(entry)
            if len(self._failed) > _MOST_FAILURES:
                self._drop(self._failed.pop(0))
        else:
            self._drop(entry)
        followers, entry.followers = entry.followers, []
        for follower in followers:
            follower.blockers -= 1
        return [follower for follower in followers if not follower.blockers]

    def acknowledge(self, failure: Failure) -> None:
        """The user has the error, so what is launched from now on runs."""
        with self._lock:
            if failure.seen_at is None:
                failure.seen_at = next(_clock)
            for entry in [entry for entry in self._failed if entry.failure is failure]:
                self._failed.remove(entry)
                self._drop(entry)

    def _drop(self, entry: Entry) -> None:
        self._entries.pop(entry, None)
        entry.footprint = Footprint()
        if not self._entries:
            REASONS.discard(self)


LEDGER = _Ledger()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=LEDGER.reset)


def take_turn(footprint: Footprint) -> None:
    """Let a direct call wait as a job would."""
    if failure := LEDGER.wait_turn(footprint):
        LEDGER.acknowledge(failure)
        raise failure.error
