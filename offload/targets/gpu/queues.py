"""The queues of one call: one for each device, and while independent tasks overlap, side queues of one device.

Events order a fork and its join, so the host waits at neither. Within a fork:

- The first chain that reads an array uploads it, and the copy is complete before the next chain is issued.
- A chain reuses no temporary that an earlier chain has touched. The host waits for all chains before it frees any.
- CuPy's memory comes from the current stream's pool, so a side stream waits for that stream before using it.
- All chains share the error record and the scalars on the device. The host waits for all before it reads those.
- Each stream has its own batch of launches, which goes out when the next chain starts.
"""

from collections.abc import Iterable

from offload.memory.buffers import Buffer
from offload.memory.resident import Resident
from offload.targets.gpu import tuning
from offload.targets.gpu.driver import Queue, open_queue


class Queues(dict[str, Queue]):
    """By target, the queue that takes its work now. In a fork that is a side queue, and the main one gets none."""

    def __init__(self, near: Iterable[Resident]) -> None:
        self._near = {array.target: array for array in near}
        self.forked = False
        # The main queue of the fork, and then its side queues.
        self._fork: list[Queue] = []
        # The buffers that the fork's kernels use, and those of them that an earlier chain may still be using.
        self.used: set[Buffer] = set()
        self.busy: set[Buffer] = set()

    def __missing__(self, target: str) -> Queue:
        queue = self[target] = open_queue(target, self._near.get(target))
        return queue

    def start_chain(self, target: str, number: int) -> None:
        """Work from here on follows what came before chain 0, but not the chains before this one."""
        self[target].flush()
        if not self.forked:
            self._fork, self.forked = [self[target]], True
        if number < tuning.SIDE_QUEUES:
            main = self._fork[0]
            self._fork.append(main.side(number))
            self._fork[-1].follow(main)
        self[target] = self._fork[1 + number % tuning.SIDE_QUEUES]
        self.busy |= self.used

    def join(self, target: str) -> None:
        """Work from here on follows all chains. The host does not wait."""
        main, *sides = self._fork
        for side in sides:
            main.follow(side)
        self[target], self._fork, self.forked = main, [], False
        self.used, self.busy = set(), set()

    def wait_for_chains(self) -> None:
        """For the host to call before a step that is safe only in the order of a single queue."""
        for queue in self._fork:
            queue.wait()

    def flush(self) -> None:
        """Keep the devices busy while the host does something else."""
        for queue in self.values():
            queue.flush()

    def wait(self) -> None:
        self.wait_for_chains()
        for queue in self.values():
            queue.wait()
