"""Where PyTorch and JAX agree with NumPy, and how to make samples of their arrays."""

import sys
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from offload.memory.tensors import is_jax, is_torch, numpy_dtype

TORCH, JAX = "PyTorch", "JAX"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The attributes and methods that keep the elements' type, and mean what NumPy's do.
_SAME = _names("T conj diagonal imag item itemsize mT nbytes ndim ravel real reshape shape squeeze swapaxes tolist")
SAME = {TORCH: _SAME, JAX: _SAME | _names("conjugate copy dtype flatten size transpose")}
# The methods that give NumPy's values, in a type of the library's choosing.
REDUCTIONS = _names("all any argmax argmin argsort cumprod cumsum max mean min prod std sum var")
_COMPUTED = REDUCTIONS | _names("clip dot round take trace")
COMPUTED = {TORCH: _COMPUTED, JAX: _COMPUTED | _names("astype nonzero repeat searchsorted view")}


class Kind(NamedTuple):
    """Whose array a value is."""

    library: str
    # A weak JAX array promotes as a Python number does.
    weak: bool = False
    # For an element of a PyTorch tensor, that tensor's name.
    source: str = ""
    # On some paths it is NumPy's instead, so it may do only what means the same in both.
    mixed: bool = False

    def joined(self, other: "Kind | None") -> "Kind | None":
        """The kind of an array that is this on one path and the other on another, if there is one."""
        if other is None or other._replace(mixed=self.mixed) == self:
            return self._replace(mixed=other is None or self.mixed or other.mixed)
        return None

    @property
    def cls(self) -> Any:
        return sys.modules["torch"].Tensor if self.library == TORCH else sys.modules["jax"].Array

    def wrap(self, array: Any) -> Any:
        """NumPy's array or number as the library's. A tensor shares the array's memory."""
        if not isinstance(array, np.ndarray | np.generic):
            return array
        if self.library == TORCH:
            torch, array = sys.modules["torch"], np.asarray(array)
            is_bfloat16 = array.dtype.name == "bfloat16"
            return (
                torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) if is_bfloat16 else torch.from_numpy(array)
            )
        return import_module("jax.numpy").array(array)

    def on_host(self, array: Any) -> Any:
        """As `wrap`, which would move a JAX array to the default device."""
        if self.library == TORCH:
            return self.wrap(array)
        with sys.modules["jax"].default_device(sys.modules["jax"].devices("cpu")[0]):
            return self.wrap(array)

    def ones(self, rank: int, dtype: np.dtype[Any]) -> Any:
        shape = (2,) * rank
        if self.library == TORCH:
            torch = sys.modules["torch"]
            return torch.ones(shape, dtype=getattr(torch, dtype.name), device="cpu")
        return import_module("jax.numpy").full(shape, dtype.type(1).item(), None if self.weak else dtype)


def kind_of(value: Any) -> Kind | None:
    return Kind(TORCH) if is_torch(value) else Kind(JAX, value.weak_type) if is_jax(value) else None


def dtype_of(array: Any) -> np.dtype[Any]:
    return numpy_dtype(array.dtype) if is_torch(array) else np.dtype(array.dtype)


def typing_rules(array: Any) -> object:
    """All that decides the types of results, besides the array's dtype and rank."""
    if is_torch(array):
        return sys.modules["torch"].get_default_dtype()
    config = sys.modules["jax"].config
    return array.weak_type, config.jax_enable_x64, config.jax_numpy_dtype_promotion
