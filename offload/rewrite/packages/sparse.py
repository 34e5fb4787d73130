"""The models of SciPy's CSR, CSC and COO matrices and arrays: see `calls/guests.py`.

A product adds its terms in SciPy's order. But by columns or triples, threads add into the same elements on a device,
and for a large matrix whose entries lie in no band.
"""

from typing import Any

import numpy as np

from offload.language.loops import parallel_loop
from offload.rewrite.boundary import guests as live
from offload.rewrite.calls.guests import ask, decline, model
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import constant

_BLOCK = 512
_BANDS = 64


def _place(index: Any, length: int) -> Any:
    """No index of a sparse matrix counts from the end."""
    if not 0 <= index < length:
        raise IndexError("an index of this sparse matrix is outside its shape")
    return index


def _stored(starts: Any, line: int, indices: Any, data: Any) -> range:
    """Where the entries of a row or column are. Its bounds spare each entry a check."""
    first, end, count = int(starts[line]), int(starts[line + 1]), min(len(indices), len(data))
    if first < 0 or end > count:
        raise IndexError("the `indptr` of this sparse matrix points outside its entries")
    return range(max(first, 0), min(end, count))


def _add(out: Any, row: Any, factor: Any, x: Any, column: Any) -> None:
    i, j = _place(row, len(out)), _place(column, len(x))
    if x.ndim == 1:
        out[i] += factor * type(factor)(x[j])
    else:
        for c in range(x.shape[1]):
            out[i, c] += factor * type(factor)(x[j, c])


def _by_rows(starts: Any, indices: Any, data: Any, x: Any, out: Any) -> None:
    number = out.dtype.type
    for i in parallel_loop(len(out), trusted=True):
        if x.ndim == 1:
            total = number(0)
            for k in _stored(starts, i, indices, data):
                total += number(data[k]) * number(x[_place(indices[k], len(x))])
            out[i] = total
        else:
            out[i] = 0
            for k in _stored(starts, i, indices, data):
                _add(out, i, number(data[k]), x, indices[k])


def _product(matrix: Any, x: Any, transposed: bool) -> Any:
    if type(x) is not np.ndarray or x.ndim not in (1, 2) or x.dtype.kind not in "biufc":
        decline()
    form, (shape, major, minor, data) = ask(matrix, live.format_of), ask(matrix, live.parts_of)
    if (number := np.result_type(data.dtype, x.dtype).type) in (np.bool_, np.float16):
        decline()
    count, inner = shape[::-1] if transposed else shape
    if len(x) != inner:
        raise ValueError("matmul: dimension mismatch")
    if form == ("csc" if transposed else "csr"):
        _by_rows(major, minor, data, x, out := np.empty((count, *x.shape[1:]), number))
        return out
    out = np.zeros((count, *x.shape[1:]), number)
    rows, others = (major, minor) if form == "coo" and not transposed else (minor, major)

    def add(line: int, into: Any, first: Any = None) -> None:
        """The terms of one triple or column. With `first`, only those in the rows that `into` has from there."""
        for k in (line,) if form == "coo" else _stored(others, line, rows, data):
            row = rows[k] if first is None else int(rows[k]) - first
            if first is None or 0 <= row < len(into):
                _add(into, row, number(data[k]), x, others[k] if form == "coo" else line)

    lines, is_large = len(data) if form == "coo" else len(x), ask(matrix, live.is_large)
    if not (is_large and _on_cpu() and _in_bands(add, rows, None if form == "coo" else others, lines, out)):
        for line in parallel_loop(lines) if is_large or not _on_cpu() else range(lines):
            add(line, out)
    return out


def _in_bands(add: Any, rows: Any, starts: Any, lines: int, out: Any) -> bool:
    """Owner computes: each thread takes a band of rows, and the blocks of lines that touch it. False if most do."""
    low, high = np.empty((2, -(-lines // _BLOCK)), np.int64)
    for b in parallel_loop(len(low), trusted=True):
        first, end = b * _BLOCK, min(b * _BLOCK + _BLOCK, lines)
        touched = rows[first:end] if starts is None else rows[starts[first] : starts[end]]
        low[b], high[b] = (touched.min(), touched.max()) if len(touched) else (0, 0)
    width = len(out) // _BANDS + 1
    if low.min() < 0 or high.max() >= len(out) or np.sum(high // width - low // width) > len(low) // 2:
        return False
    for band in parallel_loop(_BANDS, trusted=True):
        # In an array of its own, or the compiler would take `out` for one that threads share.
        first, own = band * width, np.zeros((width, *out.shape[1:]), out.dtype)
        for b in range(len(low)):
            if low[b] < first + width and first <= high[b]:
                for line in range(b * _BLOCK, min(b * _BLOCK + _BLOCK, lines)):
                    add(line, own, first)
        for i in range(first, min(first + width, len(out))):
            out[i] = own[i - first]
    return True


def _on_cpu() -> bool:
    raise NotImplementedError


register(_on_cpu)(lambda cx: constant(cx.scope.target == "cpu"))


def _transpose(x: Any) -> Any:
    if type(x) is not np.ndarray:
        decline()
    return x.T


class Operand:
    def dot(self, other: Any) -> Any:
        if type(other) is not np.ndarray or not other.ndim:
            decline()
        return self @ other

    def __mul__(self, other: Any) -> Any:
        if not ask(self, live.is_sparse_matrix):
            decline()
        return Operand.dot(self, other)

    @property
    def nnz(self) -> Any:
        is_triples = ask(self, getattr, "format") == "coo"
        return len(ask(self, getattr, "data")) if is_triples else int(ask(self, getattr, "indptr")[-1])


@model("sparse")
class Matrix(Operand):
    ASKED = ("data", "indices", "indptr", "row", "col", "shape", "ndim", "dtype", "format")

    def __matmul__(self, other: Any) -> Any:
        return _product(self, other, False)

    def __rmatmul__(self, other: Any) -> Any:
        return _product(self, _transpose(other), True).T

    def transpose(self) -> Any:
        return self.T  # type: ignore[attr-defined]


@model("sparse.T")
class Transposed(Operand):
    ASKED = ("data", "indices", "indptr", "ndim", "dtype")

    def __matmul__(self, other: Any) -> Any:
        return _product(self, other, True)

    def __rmatmul__(self, other: Any) -> Any:
        return _product(self, _transpose(other), False).T

    @property
    def shape(self) -> Any:
        return ask(self, getattr, "shape")[::-1]
