"""Quick dependence tests, which compare two accesses subscript by subscript: the ZIV, GCD and strong SIV tests.

They only ever prove accesses apart. `verdicts` tries them before it solves the exact systems of `collisions`.
"""

import math
from collections.abc import Callable, Iterable

from offload.analysis.dependence.accesses import Access
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.elements import Element
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr, Op, Poly, Var, ordered
from offload.ir.types import is_record

# Whether a variable may have one value at one access, and another at the other.
Varies = Callable[[Var], bool]


def comparable(a: ir.Array, b: ir.Array) -> bool:
    """Whether different subscripts of the two name different elements."""
    same = a is b or (a.geometry == b.geometry and a.dtype.itemsize == b.dtype.itemsize)
    return same and not (a.overlaps_itself or b.overlaps_itself)


def never_equal(x: Expr, y: Expr) -> bool:
    """By their bounds (`i` and `i + 1`), or because they step past each other (`2 * i` and `2 * j + 1`)."""
    if x is y or x.high < y.low or y.high < x.low or ops.eq(x, y) is ops.FALSE:
        return x is not y
    difference = poly.plus(poly.terms(x), poly.terms(y), -1)
    return difference.pop((), 0) % (math.gcd(*difference.values()) or 1) != 0


def disjoint(one: Element, other: Element) -> bool:
    """Whether the subscripts of two elements, named at one place, keep them apart."""
    (a, first), (b, second) = one, other
    if not comparable(a, b):
        return False
    if not is_record(a.dtype):
        return any(map(never_equal, first, second))
    # The last subscript counts the bytes of a record.
    gap = poly.sub(second[-1], first[-1])
    return gap.low >= a.type.size or gap.high <= -b.type.size or any(map(never_equal, first[:-1], second))


def may_overlap(aliasing: Aliasing, one: Element, other: Element) -> bool:
    return aliasing.may_alias(one[0].buffer, other[0].buffer) and not disjoint(one, other)


def is_injective(value: Expr, index: Var, varies: Varies) -> bool:
    """Whether the value is another for each value of the index."""
    moving = [arg for arg in value.args if index in arg.free or any(map(varies, arg.free))]
    if len(moving) != 1:
        return value is index
    match value:
        case Poly():
            one_to_one = list(iq.split(poly.terms(value), moving[0])[0]) == [()]
        case Op("cast", (inner,)):
            one_to_one = inner.type.is_int and (value.low, value.high) == (inner.low, inner.high)
        case _:
            one_to_one = isinstance(value, Op) and value.op in ("add", "sub", "neg", "xor", "not")
    return one_to_one and value.type.is_int and is_injective(moving[0], index, varies)


def loop_independent(a: Access, b: Access, loops: Iterable[ir.Stmt], varies: Varies) -> bool:
    """Whether the two can name one element only within one iteration of each of these loops."""
    if a.index is None or b.index is None or not comparable(a.array, b.array):
        return False
    equal = [x for x, y in zip(a.index, b.index) if x is y]
    return all(isinstance(loop, ir.For) and any(is_injective(x, loop.index, varies) for x in equal) for loop in loops)


def never_meet(a: Access, b: Access, varies: Varies, facts: Facts) -> bool:
    """Whether the two name different elements, in all iterations of the loops round each."""
    if a.index is None or b.index is None or not comparable(a.array, b.array):
        return False
    loops = [loop for loop in b.around if isinstance(loop, ir.For)]
    mentioned = (e for loop in loops for e in (loop.index, loop.start, loop.stop))
    own = {var for expr in (*b.index, *mentioned) for var in expr.free if varies(var)}
    other = walk.Substitution({var: var.fresh() for var in ordered(own)})
    index = tuple(map(other, b.index))
    if disjoint((a.array, a.index), (b.array, index)):
        return True
    for loop in a.around:
        facts = facts.within(loop) if isinstance(loop, ir.For) else facts
    for loop in loops:
        facts = facts.assume(other(ops.le(loop.start, loop.index)), other(ops.lt(loop.index, loop.stop)))
    return any(x is not y and facts.proves(ops.ne(x, other(y))) for x, y in zip(a.index[: a.array.rank], b.index))
