"""Loop tiling, or blocking: each loop is strip-mined, and the loops over strips go outermost.

    for i in range(n):                for rows in strips(n):
        for j in range(m):    ->          for columns in strips(m):
            ...                               for i in rows:
                                                  for j in columns: ...

Legal when the loops are fully permutable: no dependence has a negative distance in any of them.
"""

from collections.abc import Sequence
from dataclasses import replace

from offload.analysis.dependence.vectors import vectors
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const
from offload.transforms.nest import Nest, require
from offload.transforms.skew import hull
from offload.transforms.split import in_strips


def tile(nest: Nest, sizes: Sequence[int]) -> Nest:
    """One size for each loop. The tiles of a nest that is no rectangle cover the rectangle round it."""
    nest.require_reorderable()
    found = set(vectors(nest.perfect().loops, nest.facts, nest.aliasing))
    forwards = all(distance.low >= 0 for vector in found for distance in vector)
    require(forwards, "an iteration might run before one that it depends on")
    tiles, points = [], []
    for axis, (loop, size) in enumerate(zip(nest.loops, sizes, strict=True)):
        whole = hull(nest, loop, *nest.loops[:axis])
        strips = in_strips(whole, Const(size), f"{loop.index.name}_tile")
        apart = loop.order is ir.Order.INDEPENDENT and all(vector[axis].high == 0 for vector in found)
        tiles.append(replace(strips, order=loop.order if apart else ir.Order.SEQUENTIAL))
        [part] = (stmt for stmt in strips.body if isinstance(stmt, ir.For))
        start, stop = ops.maximum(part.start, loop.start), ops.minimum(part.stop, loop.stop)
        points.append(part if whole is loop else replace(loop, start=start, stop=stop))
    return nest.with_inner(0, nest.with_loops(*tiles, *points).loops[0], added=len(tiles))
