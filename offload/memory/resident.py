"""Arrays that live on a device."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from offload.memory import dlpack, tensors
from offload.memory.tensors import Obstacle, is_instance

_DLPACK_CUDA = (2, 13)  # device memory, managed memory
# OpenCL has no addresses, so each memory object gets a range of numbers that no offset can outgrow.
_OFFSET_BITS = 56


# Not frozen, as that would add a microsecond for each argument of each call.
@dataclass(slots=True, unsafe_hash=True)
class Resident:
    """A device array, described as NumPy would. `address` is that of its first element, and tells overlap."""

    original: Any
    target: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    address: int
    writable: bool = True
    obstacle: Obstacle | None = None


AnyArray = np.ndarray[Any, Any] | Resident


def resident(value: object) -> Resident | None:
    """Describe `value` if it is an array on a device."""
    array: Any = value
    if is_instance(value, "cupy", "ndarray"):
        return Resident(value, "cuda", array.dtype, array.shape, array.strides, array.data.ptr)
    if is_instance(value, "pyopencl.array", "Array"):
        start = 0 if array.base_data is None else _opencl_address(array.base_data) + array.offset
        return Resident(value, "opencl", array.dtype, tuple(array.shape), tuple(array.strides), start)
    if tensors.is_torch(value):
        return _torch_tensor(value)
    if isinstance(value, np.ndarray | type) or (tensors.is_jax(value) and not tensors.jax_has_memory(value)):
        return None
    if hasattr(type(value), "__dlpack_device__") and array.__dlpack_device__()[0] not in _DLPACK_CUDA:
        return None
    if interface := _cuda_interface(value):
        dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
        start, read_only = interface["data"]
        strides = tuple(interface.get("strides") or dense_strides(shape, dtype.itemsize))
        return Resident(value, "cuda", dtype, shape, strides, start, not read_only)
    if hasattr(type(value), "__dlpack_device__"):
        import cupy

        array = cupy.from_dlpack(value)
        return Resident(
            value, "cuda", array.dtype, array.shape, array.strides, array.data.ptr, dlpack.allows_writes(value)
        )
    return None


def _opencl_address(memory: Any) -> int:
    """Shared virtual memory has a true one."""
    return int(memory.svm_ptr if hasattr(memory, "svm_ptr") else memory.int_ptr << _OFFSET_BITS)


def _torch_tensor(tensor: Any) -> Resident | None:
    """The protocols raise for a tensor that requires a gradient, and do not tell that one is negated."""
    if (start := tensors.torch_address(tensor)) is None:
        return None
    dtype = tensors.numpy_dtype(tensor.dtype)
    strides = tuple([step * dtype.itemsize for step in tensor.stride()])
    return Resident(tensor, "cuda", dtype, tuple(tensor.shape), strides, start, True, tensors.torch_obstacle(tensor))


def _cuda_interface(value: object) -> Any:
    """Not through `__getattr__`, which may answer anything, or raise anything."""
    try:
        return object.__getattribute__(value, "__cuda_array_interface__")
    except AttributeError:
        return None


def dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    strides = [itemsize]
    for length in reversed(shape):
        strides.append(strides[-1] * length)
    return tuple(strides[-2::-1])


def address(array: AnyArray) -> int:
    return array.address if isinstance(array, Resident) else int(array.__array_interface__["data"][0])


def extent(array: AnyArray) -> tuple[int, int]:
    """The address of the array's lowest byte, and the one after its highest."""
    low = high = address(array)
    if 0 in array.shape:
        return low, low
    for stride, length in zip(array.strides, array.shape):
        if stride < 0:
            low += stride * (length - 1)
        else:
            high += stride * (length - 1)
    return low, high + array.dtype.itemsize


def is_writable(array: AnyArray) -> bool:
    return array.writable if isinstance(array, Resident) else array.flags.writeable
