"""Conversion between Dask's arrays and ours, whose rows are spread over the workers (see `runs.py`)."""

import math
import mmap
import uuid
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
from dask.task_spec import Task, TaskRef

from offload.dask import worker
from offload.dask.cluster import Cluster
from offload.dask.runs import Cut, Piece, Spread
from offload.memory.buffers import View
from offload.memory.resident import address, dense_strides


class _Blank:
    """Address space with no memory behind it. It reads as zeros."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], writable: bool) -> None:
        size = max(math.prod(shape) * dtype.itemsize, 1)
        options = {"flags": mmap.MAP_PRIVATE, "prot": mmap.PROT_READ} if hasattr(mmap, "PROT_READ") else {}
        self._memory = np.frombuffer(mmap.mmap(-1, size, **options), np.uint8)
        data = address(self._memory), not writable
        self.__array_interface__ = {"version": 3, "typestr": f"|V{dtype.itemsize}", "shape": shape, "data": data}


def stand_in(array: Any, writable: bool) -> Any:
    """What the compiler sees of a Dask array. No code reads or writes its elements."""
    if any(map(math.isnan, array.shape)):
        raise ValueError("the sizes of a Dask array's chunks must be known: call its `compute_chunk_sizes()`")
    if type(meta := da.utils.meta_from_array(array)) is not np.ndarray or array.dtype.hasobject:
        raise TypeError(
            f"a Dask array's chunks must be NumPy arrays of numbers, not {type(meta).__name__} of {meta.dtype}"
        )
    return np.asarray(_Blank(array.shape, array.dtype, writable)).view(array.dtype)


def cut_of(arrays: list[Any]) -> Cut:
    """Each part has a chunk of the largest array that has several."""
    lead = max(arrays, key=lambda array: (array.numblocks[0] > 1, array.nbytes))
    bounds = tuple(dict.fromkeys(accumulate(lead.chunks[0], initial=0)))
    return Cut(bounds if len(bounds) > 1 else (0, 0), max(lead.chunks[0]) * lead.nbytes // max(len(lead), 1))


def spread_out(spread: Spread, array: Any, cluster: Cluster, hold: bool) -> None:
    """Say where the rows of an argument are. Those of a NumPy array are sent."""
    if isinstance(array, np.ndarray):
        for start, stop in pairwise(spread.bounds):
            block = np.moveaxis(array, spread.axis, 0)[start:stop].copy()
            spread.hold(Piece.whole(cluster.data(block), None, start, stop))
        return
    cluster.inherit(array)
    array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1)) if array.size else array
    (array,) = cluster.client.persist([array]) if hold else dask.optimize(array)
    futures = {future.key: future for future in distributed.futures_of(array)} if hold else {}
    cluster.lazy |= {} if hold else dict(array.__dask_graph__())
    for k, (start, stop) in enumerate(pairwise(accumulate(array.chunks[0], initial=0))):
        key = (array.name, k, *[0] * (array.ndim - 1))
        spread.hold(Piece.whole(futures[key] if hold else TaskRef(key), None, start, stop))
    spread.fitting = max(spread.fitting, *array.chunks[0])


def as_dask(spread: Spread, cluster: Cluster) -> Any:
    name, graph = f"{spread.name}-{uuid.uuid4().hex}", {}
    chunks = [rows for rows in pairwise(spread.bounds) if rows[0] < rows[1]] or [(0, 0)]
    for k, (start, stop) in enumerate(chunks):
        pieces, key = spread.pieces(start, stop), (name, k, *[0] * (len(spread.shape) - 1))
        fills = [(n, rows_of(piece), piece.start - start) for n, piece in enumerate(pieces)]
        shape = (stop - start, *spread.shape[1:])
        graph[key] = Task(key, worker.joined, spread.dtype, shape, fills, *(piece.task for piece in pieces))
    sizes = tuple(stop - start for start, stop in chunks), *((n,) for n in spread.shape[1:])
    meta = np.empty((0,) * len(sizes), spread.dtype)
    array = da.Array(cluster.lazy | cluster.graph | graph, name, sizes, meta=meta)
    return da.moveaxis(array, 0, spread.axis) if spread.axis else array


def rows_of(piece: Piece) -> worker.Rows:
    return worker.Rows(piece.slot, piece.start - piece.base, piece.stop - piece.base)


def assign(array: Any, contents: Any) -> None:
    """As `array[...] = contents`, but the old contents are let go."""
    da.core.elemwise(np.asarray, contents.rechunk(array.chunks), dtype=array.dtype, out=array)


def viewed(array: Any, view: View) -> Any:
    """That view of an array that lay in C order, or None if it is no slice, transposition or reshape of it."""
    dense, size = dense_strides(array.shape, array.dtype.itemsize), math.prod(view.shape)
    if view.same_elements(View.dense(array.dtype, array.shape)):
        return array
    if not size:
        return da.empty(view.shape, dtype=view.dtype)
    if view.dtype != array.dtype or view.offset % array.dtype.itemsize:
        return None
    first = view.offset // array.dtype.itemsize
    index: list[Any] = list(map(int, np.unravel_index(first, array.shape)))
    order = []
    for length, stride in (pair for pair in zip(view.shape, view.strides) if pair[0] > 1):
        free = (k for k, at in enumerate(index) if isinstance(at, int) and stride and not stride % dense[k])
        axis = next((k for k in free if 0 <= index[k] + (length - 1) * stride // dense[k] < array.shape[k]), None)
        if axis is None:
            is_dense = view.same_elements(View.dense(view.dtype, view.shape)._replace(offset=view.offset))
            return array.reshape(-1)[first : first + size].reshape(view.shape) if is_dense else None
        step = stride // dense[axis]
        stop = index[axis] + length * step
        index[axis] = slice(index[axis], stop if stop >= 0 else None, step)
        order.append(axis)
    kept = array[tuple(index)].transpose([sorted(order).index(axis) for axis in order])
    return kept[tuple(slice(None) if length > 1 else None for length in view.shape)]
