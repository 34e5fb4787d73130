"""Loop skewing, and the bounds of loops that depend on an outer index, as a skewed loop's do.

    for i in range(n):                    for i in range(n):
        for j in range(m):        ->          for j in range(f * i, f * i + m):
            a[i, j] = ...                         a[i, j - f * i] = ...

No iteration moves, but a distance (di, dj) becomes (di, dj + f * di), which can make interchange or tiling legal.
Legal when the new index fits 64 bits.
"""

from dataclasses import replace

from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import computable
from offload.ir import nodes as ir
from offload.ir import poly, walk
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.transforms.nest import Nest, require


def skew(nest: Nest, axis: int, by: int, factor: int = 1) -> Nest:
    """Add `factor` times the index of the outer loop `by` to that of the loop `axis`."""
    require(by < axis, "a loop can be skewed only by one round it")
    loop, shift = nest.loops[axis], poly.mul(nest.loops[by].index, factor)
    return nest.with_inner(axis, renumbered(nest, loop, poly.add(loop.start, shift), poly.add(loop.stop, shift), shift))


def renumbered(nest: Nest, loop: ir.For, start: Expr, stop: Expr, shift: Expr | int = 0) -> ir.For:
    """The loop over another range, with a new index that is `shift` more than the old."""
    if (start, stop) == (loop.start, loop.stop):
        return loop
    require(all(nest.facts.proves(computable(bound)) for bound in (start, stop)), "its bounds may overflow")
    index = Var(loop.index.name, Type.I64, start.low, stop.high - 1)
    body = walk.substitute_body(loop.body, {loop.index: poly.sub(index, shift)})
    return replace(loop, index=index, start=start, stop=stop, body=body)


def slope(bound: Expr, index: Var) -> int:
    """What a bound gains with each step of an outer index."""
    factor, rest = iq.split(poly.terms(bound), index)
    require(not any(factor) and index not in poly.build(rest).free, "its bounds are not linear in the outer indices")
    return factor.get((), 0)


def hull(nest: Nest, loop: ir.For, *outers: ir.For) -> ir.For:
    """The loop over all the values that its index takes in any iteration of the outer loops."""
    start, stop = loop.start, loop.stop
    for outer in reversed(outers):
        ends = outer.start, poly.sub(outer.stop, 1)
        start = walk.substitute(start, {outer.index: ends[slope(start, outer.index) < 0]})
        stop = walk.substitute(stop, {outer.index: ends[slope(stop, outer.index) > 0]})
    return renumbered(nest, loop, start, stop)
