"""Transposition in registers: where each lane touches a run as long as the strip, the runs move whole."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from offload.ir import nodes as ir
from offload.ir import poly
from offload.ir.expr import Const
from offload.targets.cpu.emit.access import Element
from offload.targets.cpu.emit.llvm import Value
from offload.targets.cpu.variance import Variance


def squares(body: Sequence[ir.Stmt], variance: Variance, width: int) -> Iterator[list[ir.Load | ir.Store]]:
    """Groups of `width` loads, or stores, of neighbouring elements, by address. Only their like lie between them."""

    def place(stmt: ir.Stmt) -> object:
        if not isinstance(stmt, ir.Load | ir.Store) or stmt.array.packed or stmt.array.overlaps_itself:
            return None
        step = variance.step(position := stmt.array.position(stmt.index))
        is_across = step is not None and not (isinstance(step, Const) and abs(step.low) < width)
        return (type(stmt), stmt.array, poly.sub(position, _offset(stmt))) if is_across else None

    for key, run in groupby((stmt for stmt in body if not isinstance(stmt, ir.Let)), place):
        accesses = sorted((stmt for stmt in run if key and isinstance(stmt, ir.Load | ir.Store)), key=_offset)
        offsets = list(map(_offset, accesses))
        if offsets and len(offsets) % width == 0 and offsets == list(range(offsets[0], offsets[0] + len(offsets))):
            yield from (accesses[first : first + width] for first in range(0, len(accesses), width))


def _offset(access: ir.Load | ir.Store) -> int:
    return poly.terms(access.array.position(access.index)).get((), 0)


class Square(Element):
    """An element and those after it, as many as there are lanes. All lanes are active."""

    def load_all(self) -> list[Value]:
        runs = [self._plain_load(address, self._values.width) for address in self._addresses()]
        return [self._frame.operations.convert(value, self._array.type) for value in self._transposed(runs)]

    def store_all(self, values: Sequence[Value]) -> None:
        rows = [self._out.splat(self._frame.operations.convert(value, self._type), len(values)) for value in values]
        for run, address in zip(self._transposed(rows), self._addresses()):
            self._plain_store(run, address)

    def _transposed(self, rows: list[Value]) -> list[Value]:
        """Eklundh's method: each round swaps the blocks off the diagonal, which are half the size of the last ones."""
        width = len(rows)
        for size in (width >> shift for shift in range(1, width.bit_length())):
            upper = [width + k - size if k & size else k for k in range(width)]
            for at in (at for at in range(width) if not at & size):
                a, b = rows[at], rows[at + size]
                rows[at], rows[at + size] = (self._out.shuffle(a, [k + by for k in upper], b) for by in (0, size))
        return rows
