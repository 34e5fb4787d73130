"""Loop interchange.

    for i in range(n):                    for j in range(m):
        for j in range(i, m):     ->          for i in range(min(n, j + 1)):
            ...                                   ...

Legal when no dependence has the direction (<, >) in the two loops, which would become (>, <).
"""

from dataclasses import replace
from functools import reduce

from offload.analysis.dependence.vectors import vectors
from offload.analysis.dependence.verdicts import Independent, dependence
from offload.analysis.integers.bounds import computable
from offload.analysis.integers.facts import Facts
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.transforms.nest import Nest, require
from offload.transforms.skew import hull, slope


def interchange(nest: Nest, axis: int = 0) -> Nest:
    """Exchange the loop `axis` with the next. That stays independent only if it is so in its new place."""
    facts = reduce(Facts.within, nest.loops[:axis], nest.facts)
    pair = Nest(nest.loops[axis : axis + 2], nest.aliasing, facts)
    pair.require_reorderable()
    outer, inner = pair.perfect().loops
    swapped = hull(pair, inner, outer)
    start, stop = outer.start, outer.stop
    # `inner.start <= j` and `j < inner.stop`, each as `c * i + rest >= 0`, solved for `i`.
    for gap in (poly.sub(swapped.index, inner.start), poly.sub(poly.sub(inner.stop, 1), swapped.index)):
        if c := slope(gap, outer.index):
            limit = ops.floordiv(walk.substitute(gap, {outer.index: ops.ZERO}), abs(c))
            start = ops.maximum(start, poly.sub(0, limit)) if c > 0 else start
            stop = ops.minimum(stop, poly.add(limit, 1)) if c < 0 else stop
            require(facts.proves(ops.and_(computable(start), computable(stop))), "its bounds may overflow")
    swapped = replace(swapped, body=(replace(outer, start=start, stop=stop, body=swapped.body),))
    if outer.order is not ir.Order.INDEPENDENT and not (
        inner.order is ir.Order.INDEPENDENT and dependence(swapped, facts, nest.aliasing) == Independent()
    ):
        forwards = all(second.low >= 0 for _, second in vectors((outer, inner), facts, nest.aliasing))
        require(forwards, "an iteration would run before one that it depends on")
        swapped = replace(swapped, order=ir.Order.SEQUENTIAL)
    return nest.with_inner(axis, swapped)
