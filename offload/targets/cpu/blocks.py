"""The NumPy arrays that own a call's memory."""

import ctypes
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from offload.ir import nodes as ir
from offload.memory.windows import window
from offload.targets.cpu import tuning

NDArray = np.ndarray[Any, np.dtype[Any]]

# Where NumPy's C struct keeps its first fields, in bytes. They are part of its stable ABI.
DATA_FIELD = object.__basicsize__
SHAPE_FIELD = DATA_FIELD + 16
STRIDES_FIELD = DATA_FIELD + 24

_pointer_at = ctypes.c_int64.from_address


def _address(array: NDArray) -> int:
    return _pointer_at(id(array) + DATA_FIELD).value


class Blocks:
    """The arguments of one call, and the blocks that it has allocated, by address."""

    __slots__ = ("_arguments", "_owners", "_parameters", "_shared")

    def __init__(self, parameters: Sequence[ir.Array], arguments: Sequence[NDArray]) -> None:
        self._parameters, self._arguments = parameters, arguments
        self._owners: dict[int, NDArray] = {}
        # The blocks that no site keeps to itself, and whether each may serve another array once it is dead.
        self._shared: dict[int, bool] = {}

    def allocate(self, array: ir.Array, shape: Sequence[int], live: Collection[int] | None, exposed: bool) -> int:
        if live is not None:
            size = math.prod(shape) * array.dtype.itemsize
            for address, reusable in self._shared.items():
                if (
                    reusable
                    and address not in live
                    and size <= self._owners[address].nbytes <= size * tuning.BLOCK_SLACK
                ):
                    self._shared[address] = not exposed
                    return address
            self.drop_dead(live)
        address = self._own(_empty(shape, array.dtype))
        self._shared[address] = not exposed
        return address

    def reserve(self, array: ir.Array, shape: Sequence[int], replaced: int, size: int) -> int:
        self._owners.pop(replaced, None)
        exact = size == math.prod(shape) * array.dtype.itemsize
        return self._own(np.empty(shape, array.dtype) if exact else np.empty(size, np.uint8))

    def adopt(self, array: ir.Array, result: Any) -> tuple[int, ...]:
        """Make a routine's result a block. Gives its address and shape as the IR sees them."""
        block = np.require(result, array.dtype, ["C", "A", "E"])
        address = self._own(block)
        self._shared[address] = False
        return address, *block.shape, *(extent.low for extent in array.shape[array.rank :])

    def drop_dead(self, live: Collection[int]) -> None:
        for address in [address for address in self._shared if address not in live]:
            del self._shared[address], self._owners[address]

    def _own(self, block: NDArray) -> int:
        address = _address(block)
        self._owners[address] = block
        return address

    def whole(self, array: ir.Array, words: Sequence[int]) -> NDArray:
        """A quicker `view`, for an array that is C-contiguous from the start of its buffer."""
        owner = self._owners.get(words[0])
        if owner is not None and owner.shape == words[2 : 2 + len(array.shape)] and owner.dtype == array.dtype:
            return owner
        return self.view(array, words)

    def view(self, array: ir.Array, words: Sequence[int]) -> NDArray:
        """The ndarray for `array`, given the values of its `exprs`. It keeps its memory alive."""
        rank, unit = array.rank, array.unit
        buffer, offset, shape = words[0], words[1] * unit, tuple(words[2 : 2 + rank])
        strides = tuple([stride * unit for stride in words[2 + len(array.shape) :][:rank]])
        owner = self._owners.get(buffer)
        if owner is None:
            return self._argument_view(array, buffer + offset, shape, strides)
        if 0 in shape:
            return np.empty(shape, array.dtype)
        if offset == 0 and _has_layout(owner, array.dtype, shape, strides):
            return owner
        return np.ndarray(shape, array.dtype, owner, offset, strides)

    def _argument_view(self, array: ir.Array, first: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> NDArray:
        def likeness(pair: tuple[ir.Array, NDArray]) -> tuple[bool, ...]:
            parameter, argument = pair
            low, high = byte_bounds(argument)
            return low <= first < high, parameter.name == array.name, argument.flags.writeable

        pairs = list(zip(self._parameters, self._arguments))
        same = [p for p in pairs if _address(p[1]) == first and _has_layout(p[1], array.dtype, shape, strides)]
        if same:
            return same[0][1] if len(same) == 1 else max(same, key=likeness)[1]
        if 0 in shape:
            return np.empty(shape, array.dtype)
        _, owner = max(pairs, key=likeness)
        return window(owner, first - _address(owner), array.dtype, shape, strides)


def _has_layout(block: NDArray, dtype: np.dtype[Any], shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    if block.shape != shape or block.dtype != dtype:
        return False
    return (
        block.strides == strides
        or 0 in shape
        or all(n == 1 or a == b for n, a, b in zip(shape, block.strides, strides))
    )


def _empty(shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray:
    try:
        return np.empty(shape, dtype)
    except ValueError as error:
        raise MemoryError(f"an array of shape {tuple(shape)} and data type {dtype} is too big") from error
