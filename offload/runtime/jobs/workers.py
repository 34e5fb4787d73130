"""Jobs, and the threads that run them."""

import contextvars
import logging
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from offload.errors import OffloadError
from offload.runtime.ordering.footprints import Footprint
from offload.runtime.ordering.ledger import CURRENT, LEDGER, Entry, Failure

R = TypeVar("R")

# Does a job's work, calls its argument, and then makes the outcome known.
Run = Callable[[Callable[[], None]], None]
Runner = Callable[[Run], None]

_log = logging.getLogger("offload")


class Job(Future[R]):
    """Work that runs in the background. It cannot be cancelled, since later jobs count on its place in the order.

    Example:
        job = launch(lambda a: a.sum(), np.ones(8))
        assert job.result() == 8 and job.done()
    """

    def __init__(self, name: str, entry: Entry) -> None:
        super().__init__()
        self.name, self._entry, self._process = name, entry, os.getpid()
        self.set_running_or_notify_cancel()
        # The first callback, so that the user's own find the job out of the way.
        self.add_done_callback(lambda _: LEDGER.finish(entry))

    def wait(self, timeout: float | None = None) -> R:
        """The result, or the exception."""
        return self.result(timeout)

    def result(self, timeout: float | None = None) -> R:
        self.exception(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._process != os.getpid() and not self.done():
            raise OffloadError(f"the job `{self.name}` was still running at a fork, so only the parent can wait for it")
        with LEDGER.interruptible():
            error = super().exception(timeout)
        if self._entry.failure:
            LEDGER.acknowledge(self._entry.failure)
        return error

    def __await__(self) -> Generator[Any, None, R]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def __repr__(self) -> str:
        state = "running" if not self.done() else "failed" if self._entry.failure else "finished"
        return f"<job {self.name}, {state}>"


def start(name: str, footprint: Footprint, work: Callable[[], R], runner: Runner) -> Job[R]:
    """A job that `runner` gets as soon as the earlier ones that conflict with it have ended."""
    entry = Entry(footprint)
    job: Job[R] = Job(name, entry)
    context = contextvars.copy_context()
    context.run(CURRENT.set, entry)
    # A traceback keeps its frames alive. They reach the job only through this list, which is emptied, so that a
    # failed job is collected, and logged, as soon as the user drops it.
    run = partial(_run, [job], entry, work)
    LEDGER.add(entry, partial(runner, lambda worked: context.run(run, worked)))
    try:
        return job
    finally:
        del job


def _run(held: list[Job[Any]], entry: Entry, work: Callable[[], Any], worked: Callable[[], None]) -> None:
    entry.failure = entry.inherited() or entry.interrupt
    if not entry.failure:
        try:
            result = work()
        except BaseException as error:
            entry.failure = (isinstance(error, KeyboardInterrupt) and entry.interrupt) or Failure(error)
    worked()
    if not entry.failure:
        held.pop().set_result(result)
        return
    weakref.finalize(held[0], _log_if_unseen, held[0].name, entry.failure, os.getpid())
    held.pop().set_exception(entry.failure.error)
    if isinstance(entry.failure.error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
        LEDGER.acknowledge(entry.failure)
        raise entry.failure.error


def _log_if_unseen(name: str, failure: Failure, process: int) -> None:
    if failure.seen_at is None and not failure.logged and process == os.getpid():
        failure.logged = True
        _log.error("the job `%s` failed, and nobody waited for it", name, exc_info=failure.error)


def on_this_thread(run: Run) -> None:
    run(lambda: None)


def on_own_thread(run: Run) -> None:
    """For Python code, which may block on other jobs."""
    _spawn(run, lambda: None)


def _spawn(run: Run, worked: Callable[[], None]) -> None:
    # No daemon, so the interpreter waits for it at exit.
    threading.Thread(target=run, args=(worked,), name="offload job", daemon=False).start()


class _Seats:
    """Bounds the compiled jobs that run at once. A job gives up its seat before its callbacks, which may block."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._queue: deque[Run] = deque()
        self._taken = 0

    def run(self, most: int, run: Run) -> None:
        with self._lock:
            if self._taken >= most:
                self._queue.append(run)
                return
            self._taken += 1
        _spawn(run, self._pass_on)

    def _pass_on(self) -> None:
        with self._lock:
            if not self._queue:
                self._taken -= 1
                return
            run = self._queue.popleft()
        _spawn(run, self._pass_on)


def _stop_if_ended_by_ctrl_c() -> None:
    # At a prompt, `last_value` may be the error of any earlier command.
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        LEDGER.interrupt()


# `atexit` runs only once all threads have ended. `concurrent.futures` uses this hook for the same reason.
threading._register_atexit(_stop_if_ended_by_ctrl_c)  # type: ignore[attr-defined]

SEATS = _Seats()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=SEATS.reset)
