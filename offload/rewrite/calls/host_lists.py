"""Long lists around a host node.

Compiled code works on arrays into which the binder packed a list. Before a node that can reach the list, what was
written goes back into its objects. After it, the binder's steps for that list are repeated to refill the arrays.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from offload.memory.resident import Resident
from offload.records import record
from offload.rewrite.boundary.columns import Column
from offload.rewrite.calls import reach
from offload.rewrite.context import Context
from offload.rewrite.core.binding import Ref, same, same_items
from offload.rewrite.core.values import View


@record
class SharedList:
    """One list in one call. Each group has what the binder gave at the start, in the order that `repack` gives it."""

    name: str
    is_copied: bool
    repack: Callable[[], Sequence[Sequence[Any]] | None]
    write_backs: Sequence[Callable[[], None]]
    fixed: Sequence[Any]
    columns: Sequence[list[Any]]
    # Whether compiled code may hold a position in each column, so that its items must stay where they are.
    by_identity: Sequence[bool]

    def show(self) -> list[list[Any]]:
        for write_back in self.write_backs:
            write_back()
        return [list(column) if held else [] for column, held in zip(self.columns, self.by_identity)]

    def refill(self, shown: Sequence[list[Any]], operands: Iterator[Any]) -> bool:
        """`operands` yields the packed arrays. False if the list has changed in more than its numbers."""
        if (found := self.repack()) is None:
            return False
        fixed, columns, packed = found
        arrays = list(islice(operands, len(packed)))
        moved = any(held and not same_items(old, new) for held, old, new in zip(self.by_identity, shown, columns))
        if (
            moved
            or not all(map(_is_same, self.fixed, fixed))
            or any(a.shape != b.shape for a, b in zip(arrays, packed))
        ):
            return False
        if self.is_copied and any(a.tobytes() != b.tobytes() for a, b in zip(arrays, packed)):
            return False
        for old, new in zip(self.columns, columns):
            if old is not new:
                old[:] = new
        for old, new in zip(arrays, packed):
            np.copyto(old, new)
        return True


def _is_same(a: Any, b: Any) -> bool:
    return a.original is b.original if isinstance(a, Resident) else same(a, b)


def is_reached(cx: Context, root: Column, reached: Ref) -> bool:
    holders = [column.ref for column in root.family() if column is root or column.by_identity]
    return cx.binding.decide("{}({}" + ", {}" * len(holders) + ")", reach.meets, reached, *holders)


def packed_arrays(cx: Context, root: Column) -> list[Ref]:
    derived = cx.binding.derived_from(root.ref)
    return [ref for ref in cx.binding.arrays if ref in derived and ref not in cx.inputs.users_arrays]


def share(cx: Context, root: Column) -> tuple[Ref, list[View]]:
    """A ref to the `SharedList`, and the arrays that it refills."""
    binding, columns, arrays = cx.binding, list(root.family()), packed_arrays(cx, root)
    derived = binding.derived_from(root.ref)
    fixed = [ref for ref in (*binding.scalars.values(), *cx.inputs.users_arrays) if ref in derived]
    lists = [column.ref for column in columns]
    write_backs = [ref for column in columns for ref in column.write_backs()]
    write_backs += [column.packed_arrays.write_back() for column in columns if column.packed_arrays]
    with binding.aside():
        groups = (binding.read_all(refs) for refs in (write_backs, fixed, lists))
        make = partial(SharedList, root.name, root.is_copied, by_identity=[column.by_identity for column in columns])
        shared = binding.read("{}({}, {}, {}, {})", make, binding.replay(root.ref, (fixed, lists, arrays)), *groups)
    return shared, [View.of(cx.inputs.arrays[binding.arrays.index(ref)]) for ref in arrays]
