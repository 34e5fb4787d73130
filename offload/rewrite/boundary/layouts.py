"""Describing the arrays of a call: their layouts, and which of them overlap."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from offload.ir import nodes as ir
from offload.ir import poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type, is_record
from offload.memory.resident import AnyArray, Resident, address, extent, is_writable
from offload.rewrite.boundary.file_maps import mapped_twice
from offload.rewrite.core.binding import Binding, Ref
from offload.rewrite.core.strides import Nested

# C_CONTIGUOUS, ALIGNED and WRITEABLE, as `ndarray.flags.num` has them.
_USUAL_FLAGS = 0x501
_OVERLAP_EFFORT = 10_000
# Beyond this many arrays, a set tells sooner than a test of each pair that they are distinct.
_MOST_PAIRED = 8


class Layout(NamedTuple):
    dtype: np.dtype[Any]
    rank: int
    order: str  # "C" or "F" if dense, "rows" or "columns" if that axis is dense, else "any"
    # From the longest stride to the shortest.
    axes: tuple[int, ...]
    packed: bool
    overlaps_itself: bool
    writable: bool
    device: str | None


class Sharing(NamedTuple):
    """The first array that this one overlaps, the first that it equals, and whether it is misaligned to them."""

    group: int
    twin: int
    packed: bool


def _unit(dtype: np.dtype[Any]) -> int:
    return 1 if is_record(dtype) else Type.stored(dtype).size


def layout(array: AnyArray) -> Layout:
    device = array.target if isinstance(array, Resident) else None
    return _layout(array.dtype, array.shape, array.strides, address(array) % 8, is_writable(array), device)


@lru_cache(maxsize=256)
def _layout(
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    start: int,
    writable: bool,
    device: str | None,
) -> Layout:
    if max(math.prod(shape), *shape, 0) > MAX_LENGTH:
        raise OverflowError(f"offload takes arrays of at most 2**{MAX_LENGTH.bit_length() - 1} elements")
    itemsize, unit = dtype.itemsize, _unit(dtype)
    axes = [(stride, n) for stride, n in zip(strides, shape) if n > 1 and 0 not in shape]
    if _is_dense(axes[::-1], itemsize) or _is_dense(axes, itemsize):
        order = "C" if _is_dense(axes[::-1], itemsize) else "F"
    else:
        order = "rows" if strides[-1] == itemsize else "columns" if strides[0] == itemsize else "any"
    packed = is_record(dtype) or any(n % unit for n in (start, *(stride for stride, _ in axes)))
    reach, overlaps = itemsize, False
    for stride, n in sorted((abs(stride), n) for stride, n in axes):
        overlaps, reach = overlaps or stride < reach, reach + stride * (n - 1)
    return Layout(dtype, len(shape), order, _by_stride(shape, strides, order), packed, overlaps, writable, device)


def _by_stride(shape: Sequence[int], strides: Sequence[int], order: str) -> tuple[int, ...]:
    """An axis of length 1 may stand anywhere, so it keeps its place."""
    axes = range(len(shape))
    if order in ("C", "F"):
        return tuple(axes if order == "C" else axes[::-1])
    moving = iter(sorted((axis for axis in axes if shape[axis] > 1), key=lambda axis: -abs(strides[axis])))
    return tuple(next(moving) if shape[axis] > 1 else axis for axis in axes)


def _is_dense(fastest_first: Sequence[tuple[int, int]], expected: int) -> bool:
    for stride, n in fastest_first:
        if stride != expected:
            return False
        expected *= n
    return True


def guard_layout(binding: Binding, ref: Ref) -> Layout:
    found = layout(ref.value)
    if type(ref.value) is np.ndarray and ref.value.flags.num & _USUAL_FLAGS == _USUAL_FLAGS:
        test = "({0}.dtype is {1} or {0}.dtype == {1}) and {0}.ndim == {2} and {0}.flags.num & {3} == {3}"
        binding.guard(test, ref, found.dtype, found.rank, _USUAL_FLAGS)
    else:
        binding.guard("{}({}) == {}", layout, ref, found)
    return found


def describe_array(
    binding: Binding, ref: Ref, name: str, found: Layout, shared: Expr | None, packed: bool, known: Mapping[int, int]
) -> ir.Array:
    """The parameter for an array. `shared` is the buffer that it has in common with others; `known` has lengths."""
    dtype, packed = found.dtype, packed or found.packed
    type = Type.stored(dtype)
    element = Const(dtype.itemsize // (1 if packed else type.size))
    lengths = [Var(f"{name}_n{axis}", Type.I64, 0, MAX_LENGTH) for axis in range(found.rank)]
    for axis, length in enumerate(lengths):
        binding.define(length, partial(binding.read, "{}.shape[{}]", ref, axis))
    shape = [Const(known[axis]) if axis in known else length for axis, length in enumerate(lengths)]
    strides: list[Expr] = [Nested(f"{name}_s{k}", found.axes.index(k)) for k in range(found.rank)]
    if found.order in ("C", "F"):
        faster = (shape[axis + 1 :] if found.order == "C" else shape[:axis] for axis in range(found.rank))
        strides = [poly.product(element, *inner) for inner in faster]
    elif found.order != "any":
        strides[-1 if found.order == "rows" else 0] = element
    for axis, stride in enumerate(strides):
        if isinstance(stride, Nested):
            binding.define(stride, partial(binding.read, "{}.strides[{}] // {}", ref, axis, 1 if packed else type.size))
    if dtype.kind == "c" or is_record(dtype):
        shape, strides = [*shape, element], [*strides, Const(1)]
    buffer = shared or Var(name, Type.BUFFER)
    offset = Var(f"{name}_offset", Type.I64, -MAX_LENGTH, MAX_LENGTH) if shared else Const(0)
    return ir.Array(name, type, dtype, buffer, offset, tuple(shape), tuple(strides), packed, found.overlaps_itself)


def _overlap(a: AnyArray, b: AnyArray) -> bool:
    if isinstance(a, Resident) or isinstance(b, Resident):
        if getattr(a, "target", None) != getattr(b, "target", None) or 0 in a.shape or 0 in b.shape:
            return False
        (a_low, a_high), (b_low, b_high) = extent(a), extent(b)
        return a_low < b_high and b_low < a_high
    try:
        return bool(np.shares_memory(a, b, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


def sharing(*arrays: AnyArray) -> dict[int, Sharing]:
    """How the arrays that overlap others do so, by position."""
    group = list(range(len(arrays)))
    for i, j in combinations(range(len(arrays)), 2):
        if group[i] != group[j] and _overlap(arrays[i], arrays[j]):
            group = [min(group[i], group[j]) if g in (group[i], group[j]) else g for g in group]
    found = {}
    for k, first in enumerate(group):
        members = [j for j, g in enumerate(group) if g == first]
        if len(members) > 1:
            keys = [(address(arrays[j]), arrays[j].shape, arrays[j].strides, layout(arrays[j])) for j in members]
            mixed = len({_unit(arrays[j].dtype) for j in members}) > 1 or any(key[3].packed for key in keys)
            found[k] = Sharing(first, members[keys.index(keys[members.index(k)])], mixed)
    return found


def _are_apart(*arrays: Resident) -> bool:
    """`not sharing(...)` for arrays of one device."""
    end = 0
    for low, high in sorted(map(extent, arrays)):
        if low < high:
            if low < end:
                return False
            end = high
    return True


def _are_views_apart(*arrays: Any) -> bool:
    """A quick test for views of memory that NumPy owns, which is no map of a file."""
    seen: dict[int, list[Any]] = {}
    for array in arrays:
        owner = array if array.base is None else array.base
        if type(owner) is not np.ndarray or not owner.flags.owndata:
            return False
        siblings = seen.setdefault(id(owner), [])
        for other in siblings:
            if np.may_share_memory(array, other):
                return False
        siblings.append(array)
    return True


def guard_sharing(binding: Binding, refs: Sequence[Ref], expected: dict[int, Sharing]) -> None:
    """The quickest test that usually holds comes first."""
    if len(refs) < 2:
        return
    names = [ref.name for ref in refs]
    arrays, homes = ", ".join(names), {getattr(ref.value, "target", None) for ref in refs}
    test = f"{{0}}({arrays}) == {{1}} and not {{2}}({arrays})"
    if expected or len(homes) > 1:
        binding.guard(test, sharing, expected, mapped_twice)
    elif homes == {None}:
        distinct = [f"{a} is not {b}" for a, b in combinations(names, 2)]
        if len(names) > _MOST_PAIRED:
            distinct = [f"len(set(map(id, ({arrays})))) == {len(names)}"]
        owners = " and ".join([*(f"{name}.flags.owndata" for name in names), *distinct])
        binding.guard(f"{owners} or {{3}}({arrays}) or {test}", sharing, expected, mapped_twice, _are_views_apart)
    else:
        binding.guard(f"{{}}({arrays})", _are_apart)
