"""Distance and direction vectors: how far apart two iterations of a nest are if they touch one element.

`a[i, j] = a[i - 1, j + 2]` has the distance vector (1, -2), and so the direction vector (<, >). Where a distance is not
one number, its bounds give the direction: from 1 up is `<`, from 0 up is `<=`, and no bound at all is `*`.
"""

from collections.abc import Iterator, Sequence

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.verdicts import Dependences, Distance
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir


def vectors(loops: Sequence[ir.For], facts: Facts, aliasing: Aliasing) -> Iterator[tuple[Distance, ...]]:
    """Each dependence between iterations of a perfect nest lies within one of these. `facts` hold before the nest."""
    for level, loop in enumerate(loops):
        if loop.order is not ir.Order.INDEPENDENT or loop.shared:
            dependences = Dependences(Accesses(loop, aliasing), facts)
            for pair in dependences.pairs():
                for first, second in dict.fromkeys((pair, pair[::-1])):
                    found = [dependences.distance(first, second, inner.index) for inner in loops[level:]]
                    if all(found):
                        yield (Distance(0, 0),) * level + tuple(filter(None, found))
        facts = facts.within(loop)
