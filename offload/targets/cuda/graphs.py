"""CUDA graphs, built node by node. Stream capture would fail, and fail any thread that synchronised the device."""

import ctypes
import weakref
from collections.abc import Iterable
from typing import Any

from cuda.bindings import driver

from offload.errors import InternalError

_MOST_PARAMETER_BYTES = 1 << 15
# CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE and CU_LAUNCH_PARAM_END.
_POINTER, _SIZE, _END = 1, 2, 0

# The function, the blocks, the threads in each, and the packed parameters.
Launch = tuple[int, int, int, bytes]


class ParameterBuffer:
    """Hands packed parameters to the driver, which copies them."""

    def __init__(self) -> None:
        self._bytes, self._size = ctypes.create_string_buffer(_MOST_PARAMETER_BYTES), ctypes.c_size_t()
        parts = _POINTER, ctypes.addressof(self._bytes), _SIZE, ctypes.addressof(self._size), _END
        self._extra = (ctypes.c_void_p * len(parts))(*parts)

    def extra(self, parameters: bytes) -> int:
        """The driver's `extra` argument, valid until the next call."""
        self._bytes.raw, self._size.value = parameters, len(parameters)
        return ctypes.addressof(self._extra) if parameters else 0


def _value(answer: tuple[Any, ...]) -> Any:
    if answer[0] == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise MemoryError("the GPU is out of memory")
    if answer[0] != driver.CUresult.CUDA_SUCCESS:
        raise InternalError(f"a launch on the GPU failed: {answer[0].name}")
    return answer[-1]


def launch_cooperatively(launch: Launch, buffer: ParameterBuffer, stream: int) -> None:
    together, config = driver.CUlaunchAttribute(), driver.CUlaunchConfig()
    together.id, together.value.cooperative = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 1
    function, config.gridDimX, config.blockDimX, parameters = launch
    config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1
    config.hStream, config.attrs, config.numAttrs = stream, [together], 1
    _value(driver.cuLaunchKernelEx(config, function, 0, buffer.extra(parameters)))


class Graph:
    """Launches that run one after another."""

    def __init__(self, launches: Iterable[Launch], buffer: ParameterBuffer) -> None:
        graph, previous = _value(driver.cuGraphCreate(0)), list[Any]()
        try:
            node = driver.CUDA_KERNEL_NODE_PARAMS()
            node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1
            for function, blocks, threads, parameters in launches:
                node.func, node.gridDimX, node.blockDimX = function, blocks, threads
                node.extra = buffer.extra(parameters)
                previous = [_value(driver.cuGraphAddKernelNode(graph, previous, len(previous), node))]
            self._executable = _value(driver.cuGraphInstantiate(graph, 0))
        finally:
            driver.cuGraphDestroy(graph)
        weakref.finalize(self, driver.cuGraphExecDestroy, self._executable).atexit = False

    def launch(self, stream: int) -> None:
        _value(driver.cuGraphLaunch(self._executable, stream))
