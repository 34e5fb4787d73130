"""All that a job asks of Dask: tasks and futures that it can compute again, a progress bar, and checkpoints."""

import sys
import threading
import time
import uuid
import weakref
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import count
from typing import Any

import distributed
from dask.task_spec import Task, TaskRef

from offload.dask import tuning
from offload.errors import OffloadError
from offload.ir.progress import PATIENCE, is_terminal
from offload.runtime.ordering.ledger import raise_if_interrupted


class Cluster:
    """`graph` has the tasks that are not yet sent, and `lazy` those of the arguments that are too large to hold."""

    def __init__(self, client: Any, name: str) -> None:
        self.client, self._name, self._token, self._serials = client, name, uuid.uuid4().hex, count()
        self.graph: dict[Any, Any] = {}
        self.lazy: dict[Any, Any] = {}
        self._start, self._bar = time.monotonic(), threading.Thread()
        self._checkpoint: _Checkpoint | None = None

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
        return list(self.client.get(graph, keys, sync=False)) if keys else []

    def data(self, value: Any) -> Any:
        """A future of it. This is a task, and not scattered data, so that it outlives any worker."""
        key = self.key("data")
        return self.client.get({key: Task(key, _same, value)}, [key], sync=False)[0]

    def can_hold(self, nbytes: int) -> bool:
        limits = [worker["memory_limit"] for worker in self.client.scheduler_info(n_workers=-1)["workers"].values()]
        return not (limits and all(limits)) or nbytes <= tuning.HELD * sum(limits)

    def wait(self, futures: Sequence[Any]) -> None:
        """It raises the error of the first that has one."""
        for future in futures:
            while not future.done():
                raise_if_interrupted()
                self._show_progress(futures)
                with suppress(TimeoutError):
                    future.exception(tuning.SECONDS_BETWEEN_LOOKS)
            if future.status != "finished" and (error := future.exception()):
                raise error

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
        if len(self.client.nthreads()) < 2:
            return {}
        self.wait(futures)
        names = [f"offload-{uuid.uuid4().hex}" for _ in futures]
        checkpoint = _Checkpoint(self.client, names)
        self.wait(saved := self.client.map(_save, futures, names, key="save", retries=3))
        homes = zip(names, self.client.gather(saved))
        restored = [self.client.submit(_restore, name, workers=[at], allow_other_workers=True) for name, at in homes]
        self._checkpoint = checkpoint
        return {old.key: new for old, new in zip(futures, restored)}

    def entrust(self, results: Iterable[Any]) -> None:
        """The last checkpoint lasts as long as the futures of the results."""
        for future in results if self._checkpoint else ():
            weakref.finalize(future, _same, self._checkpoint)

    def close(self) -> None:
        self.graph, self.lazy, self._checkpoint = {}, {}, None
        if self._bar.is_alive():
            self._bar.join(PATIENCE)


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


def _save(value: Any, name: str) -> str:
    client, here = distributed.get_client(), str(distributed.get_worker().address)
    workers = sorted(client.nthreads())
    for copy, worker in zip(_copies(name, client), (here, workers[workers.index(here) - 1])):
        copy.set(client.scatter([value], workers=[worker], hash=False, direct=True)[0])
    return here


def _restore(name: str) -> Any:
    for copy in _copies(name, distributed.get_client()):
        with suppress(CancelledError, TimeoutError):
            return copy.get(timeout=30).result()
    raise OffloadError("both workers that held a copy of this job's last checkpoint are gone: submit it again")
