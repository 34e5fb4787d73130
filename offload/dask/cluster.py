"""All that a job asks of Dask: tasks and futures that it can compute again, a progress bar, and checkpoints."""

import sys
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import distributed
from dask.task_spec import Task, TaskRef

from offload.dask import tuning
from offload.errors import OffloadError
from offload.ir.progress import PATIENCE, is_terminal
from offload.runtime.ordering.ledger import raise_if_interrupted

# A checkpoint lasts as long as the futures of the results that were computed from it.
_RESTS_ON: "weakref.WeakKeyDictionary[Any, set[_Checkpoint]]" = weakref.WeakKeyDictionary()


class Cluster:
    """`graph` has the tasks of one round, and `lazy` those of the arguments that are too large to hold."""

    def __init__(self, client: Any, name: str) -> None:
        self.client, self._name, self._token, self._serials = client, name, uuid.uuid4().hex, count()
        self.graph: dict[Any, Any] = {}
        self.lazy: dict[Any, Any] = {}
        self._start, self._bar = time.monotonic(), threading.Thread()
        self._checkpoints: set[_Checkpoint] = set()
        self._sent: weakref.WeakSet[Any] = weakref.WeakSet()

    def key(self, kind: str) -> tuple[str, int]:
        return f"{kind or self._name}-{self._token}", next(self._serials)

    def task(self, kind: str, function: Any, *args: Any) -> Any:
        """A reference to it, which later tasks take as an argument."""
        key = self.key(kind)
        self.graph[key] = Task(key, function, *args)
        return TaskRef(key)

    def send(self, wanted: Sequence[Any]) -> list[Any]:
        """Start what the wanted tasks need, and give their futures."""
        graph, keys = self.lazy | self.graph, [task.key for task in wanted]
        futures = list(self.client.get(graph, keys, sync=False)) if keys else []
        self._sent.update(futures)
        return futures

    def data(self, value: Any) -> Any:
        """A future of it. This is a task, and not scattered data, so that it outlives any worker."""
        key = self.key("data")
        return self.client.get({key: Task(key, _same, value)}, [key], sync=False)[0]

    def can_hold(self, nbytes: int) -> bool:
        limits = [worker["memory_limit"] for worker in self.client.scheduler_info(n_workers=-1)["workers"].values()]
        return not (limits and all(limits)) or nbytes <= tuning.HELD * sum(limits)

    def wait(self, futures: Sequence[Any], until: Callable[[], bool] = bool) -> None:
        """It raises the error of the first that has one."""
        for future in futures:
            if not future.done():
                # A timeout's traceback would keep the futures alive until Python collects cycles.
                future.add_done_callback(partial(_set, done := threading.Event()))
                while not done.wait(tuning.SECONDS_BETWEEN_LOOKS):
                    raise_if_interrupted()
                    if until():
                        return
                    self._show_progress(futures)
            if future.status in ("error", "cancelled"):
                future.result()

    def _show_progress(self, futures: Sequence[Any]) -> None:
        is_watched = is_terminal(sys.stdout) or "ipykernel" in sys.modules
        if is_watched and time.monotonic() - self._start > PATIENCE and not self._bar.is_alive():
            # It blocks, and would not see Ctrl-C.
            self._bar = threading.Thread(target=distributed.progress, args=[futures], kwargs={"notebook": False})
            self._bar.daemon = True
            self._bar.start()

    def checkpoint(self, futures: Sequence[Any]) -> Mapping[Any, Any]:
        """Futures with the same values and no history, by key. The scheduler can then forget all that led to them.

        Each value is stored on two workers, and its new task reads whichever copy is left.
        """
        self.wait(futures)
        client, names = self.client, [f"offload-{uuid.uuid4().hex}" for _ in futures]
        holders, workers = client.who_has(futures), sorted(client.nthreads())
        homes = [min(set(workers).intersection(holders.get(future.key, ())), default=None) for future in futures]
        if len(workers) < 2 or None in homes:
            return {}
        checkpoint, saved = _Checkpoint(client, names), list[Any]()
        for future, name, home in zip(futures, names, homes):
            saved += (client.submit(_save, future, name, k, workers=[workers[workers.index(home) - k]]) for k in (0, 1))
        # A task for a worker that has gone would wait for ever, and a copy on it is lost.
        self.wait(saved, until=lambda: not client.nthreads().keys() >= set(workers))
        if not client.nthreads().keys() >= set(workers):
            client.cancel(saved)
            return {}
        restored = [
            client.submit(_restore, name, workers=[at], allow_other_workers=True) for name, at in zip(names, homes)
        ]
        self._checkpoints = {checkpoint}
        return {old.key: new for old, new in zip(futures, restored)}

    def inherit(self, array: Any) -> None:
        """An argument may come from an earlier job, and so rest on that job's checkpoint."""
        self._checkpoints.update(*(_RESTS_ON.get(future, ()) for future in distributed.futures_of(array)))

    def entrust(self, results: Iterable[Any]) -> None:
        _RESTS_ON.update(dict.fromkeys(results if self._checkpoints else (), self._checkpoints))

    def cancel(self) -> None:
        if self.client.status == "running":
            self.client.cancel(list(self._sent))

    def close(self) -> None:
        self.graph, self.lazy, self._checkpoints = {}, {}, set()
        if self._bar.is_alive():
            self._bar.join(tuning.SECONDS_FOR_THE_BAR)


def _set(event: threading.Event, _: Any) -> None:
    event.set()


def _same(value: Any) -> Any:
    return value


def _copies(name: str, client: Any) -> list[Any]:
    return [distributed.Variable(f"{name}-{k}", client) for k in range(2)]


class _Checkpoint:
    def __init__(self, client: Any, names: Iterable[str]) -> None:
        weakref.finalize(self, _delete, [copy for name in names for copy in _copies(name, client)]).atexit = False


def _delete(copies: Iterable[Any]) -> None:
    for copy in copies:
        if copy.client.status == "running":
            copy.delete()


def _save(value: Any, name: str, copy: int) -> None:
    """A task's `scatter` keeps the value on its own worker."""
    client = distributed.get_client()
    _copies(name, client)[copy].set(client.scatter([value], hash=False)[0])


def _restore(name: str) -> Any:
    for copy in _copies(name, client := distributed.get_client()):
        with suppress(CancelledError, TimeoutError):
            # The future of a value that the scheduler has forgotten would never end.
            if client.who_has([future := copy.get(timeout=tuning.SECONDS_BETWEEN_LOOKS)]).get(future.key):
                return future.result()
    raise OffloadError("both workers that held a copy of this job's last checkpoint are gone: submit it again")
