"""Which arrays take their memory order from which, and whose order the program can see.

Most new arrays are temporaries whose order nothing sees, so they lie as is quickest. If the order of one does show,
through whatever was made from it, the call is lowered again with NumPy's order at each site on the way.
"""

from collections import defaultdict
from collections.abc import Iterable

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.rewrite.values import Site


class Lineage:
    """A graph from each buffer to the site that chose its order, and to the buffers that had a say."""

    def __init__(self) -> None:
        # The sites whose order is known to show.
        self.exact: set[Site] = set()
        # The buffers whose order decides what the program does, or that it hands to Python.
        self.shown: set[Expr] = set()
        self._guessed: set[Site] = set()
        self._sources: defaultdict[Expr | Site, set[Expr | Site]] = defaultdict(set)

    def add(self, buffer: Expr, site: Site, sources: Iterable[Expr], guessed: bool) -> None:
        """If `guessed`, the buffer may not lie as NumPy's would."""
        self._sources[buffer].update([site, *sources])
        self._guessed.update([site] * guessed)

    def learn(self, body: ir.Body) -> bool:
        """Find the sites that show. False if one of them guessed, so that lowering must be redone."""
        guessed, self._guessed = self._guessed - self.exact, set()
        if not guessed:
            return True
        reached: set[Expr | Site] = {*self.shown}
        for stmt in walk.statements(body):
            match stmt:
                case ir.Assign(targets, values) | ir.For(carried=targets, initial=values) | ir.Loop(_, targets, values):
                    for var, value in zip(targets, values):
                        self._sources[var].update([value] * (var.type is Type.BUFFER))
                case ir.Call():
                    reached |= guessed  # a recursive helper may see any of them
        pending = list(reached)
        while pending:
            node = pending.pop()
            found = self._sources[node].union(node.free if isinstance(node, Expr) else ()) - reached
            reached |= found
            pending += found
        self.exact.update(site for site in reached if isinstance(site, Site))
        return guessed.isdisjoint(reached)
