"""Keeping arrays on a device between calls."""

from typing import Any

import numpy as np

from offload.memory.buffers import HOST, Buffer, View, as_bytes
from offload.memory.resident import resident
from offload.memory.tensors import resolved
from offload.targets.gpu.driver import open_queue

_DEVICES = ("cuda", "opencl")


def to_device(array: Any, target: str) -> Any:
    """A copy of the array in the target's memory: CuPy's for "cuda", PyOpenCL's for "opencl", else NumPy's.

    Example:
        a = to_device(np.ones(8), "cuda" if "cuda" in available_targets() else "cpu")
    """
    if target in (HOST, "python"):
        return to_host(array)
    if target not in _DEVICES:
        raise ValueError(f"arrays cannot be kept on {target!r}: choose from {', '.join((*_DEVICES, HOST))}")
    host = np.asarray(to_host(array) if resident(array) else array, order="C")
    if host.dtype.hasobject or not host.dtype.isnative:
        raise TypeError(f"an array of {host.dtype} cannot go to a device")
    queue = open_queue(target)
    region = queue.allocate(host.nbytes)
    if host.nbytes:
        queue.upload(region, as_bytes(host))
        queue.wait()
    return queue.array(region, View.dense(host.dtype, host.shape))


def to_host(array: Any) -> np.ndarray[Any, Any]:
    """A NumPy copy of an array, wherever it lives.

    Example:
        assert to_host(to_device(np.ones(8), "cpu")).sum() == 8
    """
    described = resident(resolved(array))
    if described is None:
        return np.array(array)
    queues = {described.target: open_queue(described.target, described)}
    buffer = Buffer.holding([described], queues)
    buffer.bring(HOST, queues)
    [(_, view)] = buffer.arguments
    host = view.of(buffer.on_host())
    return host if view.has_no_gaps else host.copy()
