"""Which buffer expressions may name the same memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.heap import Heap
from offload.ir.types import Type
from offload.search import reachable

_Pair = tuple[Expr, Expr]
_WITHOUT_BUFFERS = {ir.Load, ir.Store, ir.Check}


class Aliasing:
    """Answers for the variables of one program. A variable made since may alias anything."""

    def __init__(self, program: ir.Program) -> None:
        self._fresh: set[Var] = set()
        # When each variable gets its value. Those that one statement sets together share a time.
        self._time: dict[Var, int] = {}
        # For each time, the ways in which its variables are set.
        self._edges: defaultdict[int, list[dict[Var, Expr]]] = defaultdict(list)
        self._arguments: set[Var] = set()
        self._answers: dict[_Pair, bool] = {}
        self._roots: dict[Expr, frozenset[Var]] = {}
        self._assignments: list[dict[Var, Expr]] = []
        self._functions = {function.name: function for function in program.functions}

        self._fresh.update(self._define(program.parameters))
        self._scan(program.body)
        for function in program.functions:
            self._arguments.update(self._define(function.parameters))
            self._scan(function.body)
        self._link()

    def learn(self, stmt: ir.Stmt) -> None:
        """Answer for the variables of a statement made since, such as a copy."""
        if self._time.keys().isdisjoint(walk.defined_in([stmt])):
            self._scan((stmt,))
            self._link()

    def _link(self) -> None:
        for assignment in self._assignments:
            for time in {self._time[var] for var in assignment if var in self._time}:
                self._edges[time].append(assignment)
        self._assignments.clear()

    def may_alias(self, a: Expr, b: Expr) -> bool:
        """Whether two buffers may be one, at a place where both are in scope.

        To compare across the iterations of a loop that defines either, or after it, use `may_share`.
        """
        if a is b or (a in self._fresh and b in self._fresh):
            return a is b
        if (a, b) not in self._answers:
            self._answers[a, b] = self._answers[b, a] = self._search(a, b)
        return self._answers[a, b]

    def may_share(self, a: Expr, b: Expr, inside: Set[Var]) -> bool:
        """Whether two buffers are ever one, while statements that define `inside` run."""
        if inside.isdisjoint(a.free | b.free):
            return self.may_alias(a, b)
        return not self.roots(a).isdisjoint(self.roots(b))

    def may_touch(self, buffer: Expr, arrays: Iterable[ir.Array]) -> bool:
        for array in arrays:  # noqa: SIM110 (a generator would double the time of the simplifier's most frequent question)
            if self.may_alias(buffer, array.buffer):
                return True
        return False

    def roots(self, buffer: Expr) -> frozenset[Var]:
        """The buffers of parameters, `Alloc`s and `Host` results that this one may name."""
        if buffer not in self._roots:
            seen = reachable([buffer], self._inputs)
            found = (var for var in seen if isinstance(var, Var) and (var in self._fresh or var not in self._time))
            self._roots[buffer] = frozenset(found)
        return self._roots[buffer]

    def roots_of(self, arrays: Iterable[ir.Array]) -> set[Var]:
        return {root for array in arrays for root in self.roots(array.buffer)}

    def _define(self, variables: Iterable[Var]) -> list[Var]:
        buffers = [var for var in variables if var.type is Type.BUFFER]
        self._time.update(dict.fromkeys(buffers, len(self._time)))
        return buffers

    def _assign(self, variables: Iterable[Var], values: Iterable[Expr]) -> None:
        if assignment := {var: value for var, value in zip(variables, values) if var.type is Type.BUFFER}:
            self._assignments.append(assignment)

    def _scan(self, body: ir.Body) -> None:
        for stmt in body:
            if type(stmt) in _WITHOUT_BUFFERS or (type(stmt) is ir.Let and stmt.var.type is not Type.BUFFER):
                continue
            match stmt:
                case ir.Alloc() | ir.Host() | ir.Foreign() | Heap():
                    self._fresh.update(self._define(walk.defines(stmt)))
                case ir.Let():
                    self._assign(self._define([stmt.var]), [stmt.value])
                case ir.Assign():
                    self._assign(stmt.vars, stmt.values)
                case ir.Call() if not isinstance(stmt, ir.Procedure):
                    self._assign(self._functions[stmt.function].parameters, stmt.args)
                case ir.For() | ir.Loop():
                    self._define(stmt.carried)
                    self._assign(stmt.carried, stmt.initial)
                    self._scan(stmt.body)
                case _ if stmt.BODIES:
                    for inner in walk.bodies(stmt):
                        self._scan(inner)
                    self._define(walk.defines(stmt))

    def _inputs(self, buffer: Expr) -> list[Expr]:
        if isinstance(buffer, Var) and buffer in self._time:
            return [edge[buffer] for edge in self._edges[self._time[buffer]] if buffer in edge]
        return list(buffer.args[1:])

    def _search(self, a: Expr, b: Expr) -> bool:
        """Follow both back to where they were set. A pair met again adds no way for them to be equal."""
        return any(x is y for x, y in reachable([(a, b)], lambda pair: self._origins(*pair)))

    def _origins(self, a: Expr, b: Expr) -> Iterator[_Pair]:
        """Pairs of which one must have been equal for these two to be."""
        if isinstance(a, Op) and isinstance(b, Op) and a.args[0] is b.args[0]:
            yield from zip(a.args[1:], b.args[1:])
        elif isinstance(a, Op) or isinstance(b, Op):
            chosen, other = (a, b) if isinstance(a, Op) else (b, a)
            yield from ((side, other) for side in chosen.args[1:])
        elif not isinstance(a, Const) and not isinstance(b, Const):
            assert isinstance(a, Var) and isinstance(b, Var)
            yield from self._variable_origins(a, b)

    def _variable_origins(self, a: Var, b: Var) -> Iterator[_Pair]:
        if a not in self._time or b not in self._time:
            yield a, a
            return
        early, late = (a, b) if self._time[a] <= self._time[b] else (b, a)
        if late in self._arguments:
            # Arguments come from other activations, where the order of definitions says nothing.
            yield from ((root, root) for root in self.roots(a) & self.roots(b))
        elif late not in self._fresh:
            together = self._time[early] == self._time[late]
            for edge in self._edges[self._time[late]]:
                yield edge.get(early, early) if together else early, edge.get(late, late)


def may_change(aliasing: Aliasing, array: ir.Array, code: ir.Stmt | Iterable[ir.Stmt]) -> bool:
    return not aliasing.roots(array.buffer).isdisjoint(aliasing.roots_of(effects(code).writes))
