"""Which arguments are guests (objects of pandas, xarray, SciPy and the like), and what each call reads from them."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from offload.memory.tensors import host_array, is_host_tensor, is_instance

_SPARSE = [f"{form}_{kind}" for form in ("csr", "csc", "coo") for kind in ("array", "matrix")]
# The classes that have a model in `packages/`, by package and name. A subclass may mean something else.
_MODELLED = {
    **{("pandas", name): name for name in ("Series", "DataFrame")},
    **{("xarray", name): name for name in ("DataArray", "Dataset")},
    **{(home, name): "sparse" for home in ("scipy", "cupyx") for name in _SPARSE},
    **{("builtins", name): name for name in ("memoryview", "bytearray")},
    ("mmap", "mmap"): "mmap",
}
# Python does all that is done with any other instance of these.
_BASES = {
    "pandas": ("Series", "DataFrame", "Index"),
    "pandas.api.extensions": ("ExtensionArray",),
    "xarray": ("DataArray", "Dataset", "Variable"),
    "scipy.sparse": ("sparray", "spmatrix"),
    "mmap": ("mmap",),
}
DECLINED = object()
_FEW_ENTRIES = 100_000


def family_of(value: Any) -> str | None:
    """The name of a guest's model, which is empty if it has none. None for any other object."""
    cls = type(value)
    if family := _MODELLED.get((cls.__module__.partition(".")[0], cls.__name__)):
        # Dask or a file may hold the elements, and so looking at them may take long.
        return family if family != "DataArray" or value.variable._in_memory else ""
    if is_instance(value, "_ctypes", "Array"):
        return "ctypes" if cls.__base__ is sys.modules["_ctypes"].Array and "__getitem__" not in vars(cls) else ""
    if is_bar(cls):
        return "tqdm"
    if is_host_tensor(value):
        return "" if host_array(value) is None else None
    return "" if any(is_instance(value, home, name) for home, names in _BASES.items() for name in names) else None


def is_bar(cls: Any) -> bool:
    """Whether it is one of tqdm's own classes of progress bar."""
    base = getattr(sys.modules.get("tqdm.std"), "tqdm", ())
    return isinstance(cls, type) and issubclass(cls, base) and cls.__module__.startswith("tqdm.")


def answer(question: Callable[..., Any], guest: Any, /, *args: Any) -> Any:
    """`question(guest, *args)`, if one answer serves a whole call. An error or a writable copy does not."""
    try:
        found = question(guest, *args)
    except Exception:
        return DECLINED
    if not isinstance(found, np.ndarray):
        return found
    if type(found) is not np.ndarray or found.dtype.kind not in "biufcmM":
        return DECLINED
    if not (found.flags.writeable and found.size) or found is (again := question(guest, *args)):
        return found
    return found if np.may_share_memory(found, again) else DECLINED


def call_method(guest: Any, name: str) -> Any:
    return getattr(guest, name)()


def elements(buffer: Any) -> Any:
    return np.asarray(memoryview(buffer))


def is_native(buffer: Any) -> bool:
    """Whether its items are numbers, which Python reads as NumPy does."""
    code = memoryview(buffer).format.lstrip("@" if type(buffer) is memoryview else "<")
    return code in set("bBhHiIlLqQfd") and getattr(buffer, "_type_", int).__module__ in ("builtins", "ctypes")


def is_read_only(buffer: Any) -> bool:
    return memoryview(buffer).readonly


def is_sparse_matrix(matrix: Any) -> bool:
    return type(matrix).__name__.endswith("_matrix")


def format_of(matrix: Any) -> str:
    """SciPy drops an axis from some products of a vector, or of a single row or column."""
    if len(shape := matrix.shape) != 2 or (matrix.format == "coo" and 1 in shape):
        raise TypeError
    return str(matrix.format)


def is_large(matrix: Any) -> bool:
    return len(matrix.data) > _FEW_ENTRIES


def parts_of(matrix: Any) -> tuple[Any, ...]:
    places = (matrix.row, matrix.col) if matrix.format == "coo" else (matrix.indptr, matrix.indices)
    return matrix.shape, *places, matrix.data


def has_numpy_dtype(series: Any) -> bool:
    return isinstance(series.dtype, np.dtype) and series.dtype.kind in "biufc"


def has_one_dtype(frame: Any) -> bool:
    return len(dtypes := set(frame.dtypes)) == 1 and isinstance(dtypes.pop(), np.dtype)


def column_at(frame: Any, position: int) -> Any:
    return frame.iloc[:, position]


def counts_from_zero(series: Any) -> bool:
    """Whether each label is its own position."""
    index = series.index
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


def sorted_labels(series: Any) -> tuple[Any, Any]:
    """Integer labels in order, and the position of each. There are no positions if the labels were in order."""
    index = series.index
    if not (isinstance(index.dtype, np.dtype) and index.dtype.kind == "i" and index.is_unique):
        raise TypeError
    labels = index.to_numpy()
    return (labels, None) if index.is_monotonic_increasing else (labels[order := labels.argsort()], order)


def position_of(series: Any, label: str) -> int:
    """It raises unless the label names just one element. To a `DatetimeIndex`, text may be a period."""
    if series.index.inferred_type != "string" or type(position := series.index.get_loc(label)) is not int:
        raise TypeError
    return position
