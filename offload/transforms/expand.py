"""Array expansion: the arrays of iterations that run side by side are interleaved, so that neighbours are adjacent.

    for i in parallel: t = empty(3); t[k] = x[i]    ->    t = empty((3, width)); t[k, i % width] = x[i]

Legal when each access is to such arrays alone or to none, and sees them in elements of their own size.
"""

from collections.abc import Mapping
from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import poly, walk
from offload.ir.expr import Expr


def expandable(body: ir.Body, arrays: Mapping[Expr, ir.Array], aliasing: Aliasing) -> set[Expr] | None:
    """The buffers through which the statements reach these arrays, which go by their own. None if it is not legal."""
    found = set()
    for stmt in walk.statements(body) if arrays else ():
        if isinstance(stmt, ir.Access) and not (roots := aliasing.roots(stmt.array.buffer)).isdisjoint(arrays):
            if stmt.array.packed or any(root not in arrays or arrays[root].unit != stmt.array.unit for root in roots):
                return None
            found.add(stmt.array.buffer)
    return found


def spread(array: ir.Array, factor: Expr | int) -> ir.Array:
    """The array with each position multiplied by `factor`."""
    strides = tuple(poly.mul(stride, factor) for stride in array.strides)
    return replace(array, offset=poly.mul(array.offset, factor), strides=strides)
