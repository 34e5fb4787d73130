"""Which arrays take their memory order from which, and whose order the program can see.

Most new arrays are temporaries whose order nothing sees, so they lie as is quickest. If the order of one does show,
through whatever was made from it, the call is lowered again with NumPy's order at each site on the way.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.rewrite.core.values import Site
from offload.search import reachable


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

    def learn(self, program: Callable[[], tuple[ir.Body, Sequence[ir.Function]]]) -> bool:
        """Find the sites that show in a body and its functions. False if one guessed, so lowering must be redone."""
        guessed, self._guessed = self._guessed - self.exact, set()
        if not guessed:
            return True
        self._read(*program())
        shown: set[Expr | Site] = {*self.shown}
        reached = set(reachable(shown, lambda node: self._sources[node].union(getattr(node, "free", ()))))
        self.exact.update(site for site in reached if isinstance(site, Site))
        return guessed.isdisjoint(reached)

    def _read(self, body: ir.Body, functions: Sequence[ir.Function]) -> None:
        """Add what the IR tells: the buffers that each variable may stand for, and those that go to the user's code."""
        parameters = {function.name: function.parameters for function in functions}
        for stmt in walk.statements(chain(body, *(function.body for function in functions))):
            match stmt:
                case ir.Assign(targets, values) | ir.For(carried=targets, initial=values) | ir.Loop(_, targets, values):
                    self._join(targets, values)
                case ir.Call(name, args):
                    self._join(parameters.get(name, ()), args)
                case ir.Return(operands) | ir.Host(ir.Routine(kind="host"), operands):
                    self.shown.update(array.buffer for array in operands if isinstance(array, ir.Array))

    def _join(self, variables: Sequence[Expr], values: Sequence[Expr]) -> None:
        for var, value in zip(variables, values):
            if var.type is Type.BUFFER:
                self._sources[var].add(value)
