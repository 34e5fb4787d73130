"""How many cores this process uses."""

import functools
import sys
from typing import Any

from offload.targets.stacks import with_room_to_compile


@functools.cache
@with_room_to_compile
def cpu_pool() -> Any:
    from offload.targets.cpu.native import pool

    return pool()


def keep_to_share() -> None:
    """In the process of a Dask worker, use no more threads than the worker has. Its neighbours have the other cores."""
    if "distributed" not in sys.modules:
        return
    try:
        worker = sys.modules["distributed"].get_worker()
    except ValueError:
        return
    if not worker.address.startswith("inproc:"):
        cpu_pool().threads = min(cpu_pool().threads, worker.state.nthreads)
