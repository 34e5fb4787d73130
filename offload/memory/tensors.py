"""PyTorch's tensors and JAX's arrays: the state that they keep beside their memory."""

import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np


class Obstacle(NamedTuple):
    """Why compiled code cannot take an array, to follow its name; and the way out."""

    cause: str
    fix: str


def is_instance(value: object, module: str, name: str) -> bool:
    """A library that is not loaded yet cannot have made the value."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_torch(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def is_torch_dtype(value: object) -> bool:
    return is_instance(value, "torch", "dtype")


def is_jax(value: object) -> bool:
    return is_instance(value, "jax", "Array")


def torch_address(tensor: Any) -> int | None:
    """None unless the tensor is strided memory on a GPU."""
    if not tensor.is_cuda or tensor.is_nested or tensor.layout is not sys.modules["torch"].strided:
        return None
    try:
        return int(tensor.data_ptr())
    except (RuntimeError, ValueError):  # under `torch.vmap`, or in a lazy module, it has no memory
        return None


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """For one of PyTorch's. Plain bytes stand for those that NumPy lacks, as for bfloat16 without ml_dtypes."""
    return _numpy_dtype(dtype, sys.modules.get("ml_dtypes"))


@cache
def _numpy_dtype(dtype: Any, ml_dtypes: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    is_known = hasattr(np, name) or (ml_dtypes and name == "bfloat16")
    return np.dtype(name) if is_known else np.dtype((np.void, dtype.itemsize))


def torch_obstacle(tensor: Any) -> Obstacle | None:
    if tensor.is_neg() or tensor.is_conj():
        cause = "is a view that PyTorch negates or conjugates as it reads it"
        return Obstacle(cause, "pass `tensor.resolve_conj().resolve_neg()`")
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        cause = "requires a gradient, and autograd cannot follow compiled code"
        return Obstacle(cause, "pass `tensor.detach()`, or make the call under `torch.no_grad()`")
    if numpy_dtype(tensor.dtype).type is np.void:
        fix = "`import ml_dtypes`, or " * (tensor.dtype is sys.modules["torch"].bfloat16) + "pass `tensor.float()`"
        return Obstacle(f"has dtype {tensor.dtype}, which NumPy lacks", fix)
    return None


def torch_stream(device: int) -> int:
    return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)


def jax_has_memory(array: Any) -> bool:
    """Whether it is one block of NumPy's numbers. A tracer, and an array that was donated or sharded, is not."""
    if is_instance(array, "jax.core", "Tracer") or array.is_deleted():
        return False
    return isinstance(array.dtype, np.dtype) and array.dtype.isbuiltin == 1 and len(array.devices()) == 1


def is_host_tensor(value: Any) -> bool:
    return is_torch(value) and value.is_cpu


def host_array(value: Any) -> Any:
    """NumPy's view of a tensor or a JAX array that is plain memory on the host, and otherwise None."""
    if is_jax(value):
        return np.asarray(value) if jax_has_memory(value) and next(iter(value.devices())).platform == "cpu" else None
    if not is_host_tensor(value) or torch_obstacle(value):
        return None
    torch = sys.modules["torch"]
    try:
        bits = value.detach().view(torch.int16) if value.dtype is torch.bfloat16 else exportable(value)
        return bits.numpy().view(numpy_dtype(value.dtype))
    except (RuntimeError, TypeError, ValueError):  # it is sparse or nested, or has no memory
        return None


def exportable(array: Any) -> Any:
    """The same memory, in a form that its library hands to others."""
    return array.detach() if is_torch(array) and array.requires_grad else array


def resolved(array: Any) -> Any:
    """The same values, in a form whose memory holds them as they read."""
    return array.resolve_conj().resolve_neg() if is_torch(array) else array


def note_written(array: Any) -> None:
    """Autograd tells by a version counter that a tensor which it saved for the backward pass has changed."""
    if is_torch(array):
        sys.modules["torch"].autograd.graph.increment_version(array)
