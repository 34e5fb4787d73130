"""The arguments of a call that hold Dask's arrays and futures, and what the compiler sees in their place."""

from collections.abc import Callable, Iterable
from typing import Any

import dask.array as da
import distributed
import numpy as np

from offload.dask import arrays, tuning
from offload.memory.holdings import parts
from offload.memory.resident import address
from offload.memory.tensors import is_instance
from offload.runtime.ordering.footprints import Footprint
from offload.runtime.ordering.ledger import LEDGER


class Arguments:
    """`values` are the given ones with NumPy arrays in place of Dask's. `spread` and `fetched` pair the two kinds.

    Those in `spread` have no contents. What came from a future is read-only, since a future's value never changes.
    """

    def __init__(self, values: Any, client: Any) -> None:
        self._client, self._originals, self._copies = client, dict[int, tuple[Any, Any]](), dict[int, Any]()
        found: dict[int, Any] = {}
        if holds_dask(values):
            self._mapped(values, lambda value: found.setdefault(id(value), value))
        given = [value for value in found.values() if isinstance(value, da.Array | distributed.Future)]
        self.footprint = Footprint(objects={id(value): value for value in given})
        resolved = {id(value): self._resolved(value) for value in given}
        lazy = [value for value in resolved.values() if isinstance(value, da.Array) and value.ndim]
        lead = max(lazy, key=lambda array: (array.numblocks[0] > 1, array.nbytes), default=None)
        self.spread: list[tuple[Any, Any]] = []
        self.fetched: list[tuple[Any, Any]] = []
        for key, value in resolved.items():
            if isinstance(value, da.Array):
                writable = value is found[key] and lead is not None
                resolved[key] = plain = arrays.stand_in(value, writable)
                if value is lead or (value.ndim and (value.numblocks[0] > 1 or value.nbytes > tuning.SMALL)):
                    self.spread.append((plain, value))
                else:
                    LEDGER.wait_turn(self.footprint)
                    resolved[key] = plain = np.array(value.compute(scheduler=client), order="C")
                    plain.flags.writeable = writable
                    self.fetched.append((plain, value))
        self.values = self._mapped(values, lambda value: resolved.get(id(value), value)) if given else values
        for value in found.values():
            if not (id(value) in resolved or _is_labelled(value) or _items(value)) and holds_dask(value):
                raise TypeError(
                    "pass a Dask array or a future as an argument, or in a tuple, list or dict: not in a field"
                )

    def _resolved(self, value: Any) -> Any:
        """A future of a large array is a Dask array of one chunk."""
        if not isinstance(value, distributed.Future):
            return value
        if large := (self._client or value.client).submit(_if_large, value).result():
            return da.from_delayed(value, *large)
        result = value.result()
        if isinstance(result, np.ndarray):
            result = result.view()
            result.flags.writeable = False
        return result

    def _mapped(self, value: Any, change: Callable[[Any], Any]) -> Any:
        """A container is copied only if something in it changes, and only once."""
        if id(value) in self._copies:
            return self._copies[id(value)]
        items = _items(value)
        new = {key: self._mapped(item, change) for key, item in items.items()}
        copy = _with_items(value, new) if any(new[key] is not items[key] for key in items) else change(value)
        if copy is not value:
            self._originals[id(copy)], self._copies[id(value)] = (copy, value), copy
        return copy

    def restored(self, value: Any) -> Any:
        """With the caller's own objects in place of ours."""
        if id(value) in self._originals:
            return self._originals[id(value)][1]
        items = _items(value)
        new = {key: self.restored(item) for key, item in items.items()}
        return _with_items(value, new) if any(new[key] is not items[key] for key in items) else value

    def write_back(self) -> None:
        """The section may have changed our copies of lists and dicts."""
        for copy, original in self._originals.values():
            if isinstance(original, list):
                original[:] = map(self.restored, copy)
            elif isinstance(original, dict):
                original.clear()
                original.update(zip(copy, map(self.restored, copy.values())))

    def stands_in(self, values: Iterable[Any]) -> bool:
        """Whether the values hold an xarray object that has a stand-in for its data."""
        labelled = filter(_is_labelled, parts(values, through_code=False))
        held = parts(labelled, through_code=False)
        return any(isinstance(part, np.ndarray) and self.source(part) is not None for part in held)

    def are_copied(self, taken: Iterable[Any]) -> bool:
        """Whether a stand-in in a container is not among the `taken` arrays, so that the program would read a copy."""
        containers = (copy for copy, _ in self._originals.values() if isinstance(copy, list | tuple | dict))
        held = (item for copy in containers for item in _items(copy).values() if isinstance(item, np.ndarray))
        return not {address(item) for item in held if self.source(item) is not None} <= set(map(address, taken))

    def source(self, array: Any) -> Any:
        """The Dask array that this one stands in for, if any."""
        return next((source for plain, source in self.spread if address(plain) == address(array)), None)


def holds_dask(value: Any) -> bool:
    return any(isinstance(part, da.Array | distributed.Future) for part in parts([value], through_code=False))


def _if_large(value: Any) -> tuple[Any, ...]:
    is_large = type(value) is np.ndarray and value.nbytes > tuning.SMALL
    return (value.shape, value.dtype) if is_large else ()


def _is_labelled(value: Any, kinds: Iterable[str] = ("DataArray", "Dataset")) -> bool:
    return any(is_instance(value, "xarray", kind) for kind in kinds)


def _items(value: Any) -> dict[Any, Any]:
    if _is_labelled(value, ["DataArray"]):
        return {} if value.chunks is None else {"data": value.data}
    if _is_labelled(value):
        return dict(value.data_vars)
    if type(value) is dict:
        return value
    return dict(enumerate(value)) if type(value) is list or isinstance(value, tuple) else {}


def _with_items(value: Any, items: dict[Any, Any]) -> Any:
    if _is_labelled(value):
        return value.copy(deep=False, **items) if _is_labelled(value, ["DataArray"]) else value.assign(items)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), items.values())
    return items if type(value) is dict else list(items.values())
