"""The order of launches and calls: each waits for the earlier jobs with which it conflicts, and for no others.

What a job launches or calls takes that job's place in the order. So nothing ever waits for a later job, and there can
be no cycle.
"""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from offload.runtime.ordering.attention import REASONS
from offload.runtime.ordering.footprints import Footprint, objects_in
from offload.runtime.ordering.scoreboard import Scoreboard
from offload.targets import interrupts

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
        self.time = 0
        self.place: tuple[int, ...] = self.parent.place if self.parent else ()
        self.failure: Failure | None = None
        self.interrupt: Failure | None = None
        self.ended: threading.Event = threading.Event()
        self.start: Callable[[], None] | None = None
        self.needed: list[_Users] = []
        self.followers: list[Entry] = []
        self.blockers = 0
        self.unfinished = 1

    def follows(self, other: "Entry") -> bool:
        return other.place < self.place and other.place != self.place[: len(other.place)]

    def inherited(self) -> Failure | None:
        """The failure of a job whose outputs this one needs. They must all have ended."""
        needed, self.needed = self.needed, []
        failed = [e for writers in needed for e in tuple(writers.failed) if self.follows(e)]
        failures = (e.failure for e in sorted(failed, key=lambda e: -e.time))
        return next((failure for failure in failures if failure and failure.reaches(self.time)), None)


@dataclass(eq=False)
class _Users:
    """The listed jobs that read one array, or those that write it, oldest first; and the writers that have failed."""

    entries: dict[Entry, None] = field(default_factory=dict)
    failed: deque[Entry] = field(default_factory=lambda: deque(maxlen=_MOST_FAILURES))

    def since(self, time: int) -> Iterator[Entry]:
        return itertools.takewhile(lambda entry: entry.time >= time, reversed(self.entries))


# The job that this code runs in.
CURRENT: ContextVar[Entry | None] = ContextVar("offload job", default=None)


class _Ledger:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all jobs, as the child of a fork must."""
        self._lock = threading.RLock()
        # Each job, with the tables and keys under which it is listed.
        self._entries: dict[Entry, list[tuple[Any, object, _Users]]] = {}
        self._failed: list[Entry] = []
        self._readers, self._writers = Scoreboard[_Users](), Scoreboard[_Users]()
        # By an object's `id`, and whether the jobs are `@host` ones.
        self._consulters: dict[tuple[int, bool], _Users] = {}
        self._setters: dict[tuple[int, bool], _Users] = {}
        self._interrupted: set[Entry] = set()
        interrupts.set_hook(None)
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
            self._list(entry)
            if entry.parent and entry.parent.interrupt:
                self._interrupt(entry, entry.parent.interrupt)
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
        with self.interruptible():
            for blocker in blockers:
                blocker.ended.wait()
        raise_if_interrupted()
        return entry.inherited()

    def wait_for_fields(self, *values: object) -> None:
        """Numbers in objects are read when a call binds, so the jobs that set them must end before that."""
        raise_if_interrupted()
        if self._setters:
            self.wait_turn(Footprint(consulted=objects_in(*values, through_code=True)))

    def _blockers(self, entry: Entry) -> list[Entry]:
        """Give the entry its place, and find the jobs that it waits for."""
        entry.time = next(_clock)
        entry.place += (entry.time,)
        others = dict.fromkeys((*self._sharing_arrays(entry), *self._sharing_objects(entry)))
        return [other for other in others if entry.follows(other) and not other.ended.is_set()]

    def _sharing_arrays(self, entry: Entry) -> Iterator[Entry]:
        def last_write(writers: _Users | None) -> int:
            """That job waits for all earlier users of the array, so they can be left out."""
            return next((e.time for e in writers.since(0) if e.parent is entry.parent), 0) if writers else 0

        reads, writes = entry.footprint.reads, entry.footprint.writes
        for key, array in (reads | writes).items():
            horizon = last_write(self._writers.get(key))
            for _, writers in self._writers.overlapping(key, array):
                yield from writers.since(max(horizon, last_write(writers)))
                if key in reads:
                    entry.needed.append(writers)
            if key in writes:
                for other, readers in self._readers.overlapping(key, array):
                    yield from readers.since(max(horizon, last_write(self._writers.get(other))))

    def _sharing_objects(self, entry: Entry) -> Iterator[Entry]:
        footprint = entry.footprint
        sides = (False,) if footprint.on_host else (False, True)
        setters = ((self._setters, name) for name in footprint.objects | footprint.consulted)
        for table, name in (*setters, *((self._consulters, name) for name in footprint.objects)):
            for on_host in sides:
                yield from table[name, on_host].entries if (name, on_host) in table else ()

    def _list(self, entry: Entry) -> None:
        footprint, listings = entry.footprint, self._entries.setdefault(entry, [])
        for board, arrays in ((self._readers, footprint.reads), (self._writers, footprint.writes)):
            listings += ((board, key, board.setdefault(key, array, _Users())) for key, array in arrays.items())
        for table, objects in ((self._consulters, footprint.consulted), (self._setters, footprint.objects)):
            keys = ((name, footprint.on_host) for name in objects)
            listings += ((table, key, table.setdefault(key, _Users())) for key in keys)
        for _, _, users in listings:
            users.entries[entry] = None
        REASONS.add(self)

    def interrupt(self) -> None:
        """Stop all jobs. The user asked for it, so their failure is not logged, and reaches no later job."""
        with self._lock:
            failure = Failure(KeyboardInterrupt(), seen_at=next(_clock))
            for entry in self._entries:
                if not entry.ended.is_set():
                    self._interrupt(entry, failure)

    def _interrupt(self, entry: Entry, failure: Failure) -> None:
        entry.interrupt = entry.interrupt or failure
        self._interrupted.add(entry)
        interrupts.set_hook(raise_if_interrupted)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Ctrl-C in this wait stops the jobs, as it would stop a direct call."""
        try:
            yield
        except KeyboardInterrupt:
            self.interrupt()
            raise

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
        self._interrupted.discard(entry)
        if not self._interrupted:
            interrupts.set_hook(None)
        if entry.failure:
            for writers in filter(None, map(self._writers.get, entry.footprint.writes)):
                writers.failed.append(entry)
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
        for table, key, users in self._entries.pop(entry, ()):
            del users.entries[entry]
            if not users.entries:
                del table[key]
        if not self._entries:
            REASONS.discard(self)
        entry.footprint = Footprint()


def raise_if_interrupted() -> None:
    """In a job that Ctrl-C has stopped."""
    entry = CURRENT.get()
    if entry and entry.interrupt and not entry.ended.is_set():
        raise KeyboardInterrupt


LEDGER = _Ledger()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=LEDGER.reset)


def take_turn(footprint: Footprint) -> None:
    """Let a direct call wait as a job would."""
    if failure := LEDGER.wait_turn(footprint):
        LEDGER.acknowledge(failure)
        raise failure.error
