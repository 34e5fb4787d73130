"""Loop nests, which the transformations take and give.

    for i in range(n):
        x = a[i]                  # the prologue: it may read and check, but has no loop and changes nothing
        for j in range(i, m):     # bounds use only the outer indices, and values from before the nest
            b[i, j] += x          # the body

An inner loop is the last thing that its outer loop does, and carries on with what that carries. A nest without a
prologue is perfect. A transformation that could change a result raises `Illegal`.
"""

from collections.abc import Callable
from dataclasses import replace

from offload.analysis.dependence.verdicts import Independent, dependence
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import updated, without_assignment
from offload.ir.expr import Expr
from offload.records import record


class Illegal(Exception):
    """Its text tells the user why, as in "... is not done, as {text}"."""


def require(holds: object, why_not: str) -> None:
    if not holds:
        raise Illegal(why_not)


@record
class Nest:
    """`loops` go from the outermost in, and `facts` hold before the first."""

    loops: tuple[ir.For, ...]
    aliasing: Aliasing
    facts: Facts

    @property
    def prologue(self) -> ir.Body:
        return tuple(stmt for loop in self.loops[:-1] for stmt in without_assignment(loop.body)[0][:-1])

    @property
    def body(self) -> ir.Body:
        return self.loops[-1].body

    @property
    def ranges(self) -> list[tuple[Expr, Expr]]:
        return [(loop.start, loop.stop) for loop in self.loops]

    @property
    def is_rectangular(self) -> bool:
        indices = {loop.index for loop in self.loops}
        return all(indices.isdisjoint(loop.start.free | loop.stop.free) for loop in self.loops)

    @property
    def is_repeatable(self) -> bool:
        """Whether the prologue gives the same values at any point of the loops after it."""
        written = effects(self.body).writes
        return not any(self.aliasing.may_touch(array.buffer, written) for array in effects(self.prologue).reads)

    def with_loops(self, *loops: ir.For) -> "Nest":
        """The nest in which each of these takes the place of the last loop in the one before."""
        stack = [loops[-1]]
        for loop in reversed(loops[:-1]):
            work, _ = without_assignment(loop.body)
            stack.insert(0, replace(loop, body=(*work[:-1], stack[0], *loop.body[len(work) :])))
        return replace(self, loops=tuple(stack))

    def with_body(self, body: ir.Body) -> "Nest":
        return self.with_loops(*self.loops[:-1], replace(self.loops[-1], body=body))

    def with_inner(self, axis: int, loop: ir.For, added: int = 0) -> "Nest":
        """The nest with another loop in place of that at `axis`, and so with `added` more loops."""
        whole = self.with_loops(*self.loops[:axis], loop).loops[0]
        return nest_of(whole, self.aliasing, self.facts, len(self.loops) + added)

    def perfect(self) -> "Nest":
        """Code sinking: the prologue moves into the body. Legal if no iteration writes what a later one reads there."""
        require(not effects(self.prologue).observable, "a check stands between its loops")
        loops, facts = list(self.loops), self.facts
        for axis in range(1, len(loops)):
            outer, facts = loops[axis - 1], facts.within(loops[axis - 1])
            moved = without_assignment(outer.body)[0][:-1]
            loops[axis - 1] = replace(outer, body=outer.body[len(moved) :])
            loops[axis] = inner = replace(loops[axis], body=(*moved, *loops[axis].body))
            safe = not moved or self.is_repeatable or dependence(inner, facts, self.aliasing) == Independent()
            require(safe, "an inner loop may write what was read before it")
        return self.with_loops(*loops)

    def require_reorderable(self) -> None:
        """That nothing but dependences in memory keeps the iterations in order."""
        done = effects(self.body)
        require(not any(loop.carried or loop.shared for loop in self.loops), "its iterations build up one result")
        require(not done.leaves, "it may stop early")
        calls = done.recurses and self.loops[-1].order is not ir.Order.INDEPENDENT
        require(not (done.host or done.communicates or calls), "it calls Python, or a recursive function")


def nest_of(
    loop: ir.For,
    aliasing: Aliasing,
    facts: Facts | None = None,
    depth: int | None = None,
    wanted: Callable[[Nest], bool] = lambda nest: True,
) -> Nest:
    """The nest that starts at the loop. It takes in one more loop, up to `depth`, as long as the result is `wanted`."""
    nest, named = Nest((loop,), aliasing, facts or Facts()), walk.Substitution()
    while len(nest.loops) != depth:
        outer = nest.loops[-1]
        work, values = without_assignment(outer.body)
        if not work or not isinstance(inner := work[-1], ir.For):
            break
        done = effects(work[:-1])
        if done.writes or done.loops or done.allocates or done.host or done.communicates or done.leaves:
            break
        passed_on = walk.Substitution(dict(zip(inner.carried, inner.initial)))
        if {*values} != {*inner.carried} or tuple(map(passed_on, values)) != outer.carried:
            break
        for stmt in work[:-1]:
            if isinstance(stmt, ir.Let):
                named.mapping[stmt.var] = named(stmt.value)
        inner = updated(inner, start=named(inner.start), stop=named(inner.stop))
        deeper = replace(nest, loops=(*nest.loops, inner))
        computed = walk.defined_in(deeper.prologue).union(*(each.carried for each in nest.loops))
        if not computed.isdisjoint(inner.start.free | inner.stop.free) or not wanted(deeper):
            break
        nest = deeper
    return nest
