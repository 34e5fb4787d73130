"""From the statements of a block to computational units, and from those to tasks and pipeline stages.

- A unit is a statement that writes, calls or loops, with the cheap assignments that compute its values.
- The strongly connected components of the units' dependence graph are merged, and then its chains.
- Two groups A and B with `d` dependences between them have the affinity `(w(A & B) + d) / (w(A | B) + d)`. The weight
  `w` adds up each statement's operations, and the accesses of its loops and array expressions.
- Each connected part is split at its minimum cut (Stoer-Wagner) into S and T, for as long as `cut / (|S| |T|)` is below
  `_LEAST_AFFINITY`. What remains are the tasks.

A loop's pipeline stages are the strongly connected components of its statements, under the dependences within and
between iterations. The method follows Zhao and Jannesari's slides "Dependence-Based Automatic Parallelization using
CnC" (2015); the formulas are offload's own.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import networkx as nx

from offload.discover.records import BlockTrace, Dependence
from offload.discover.source.survey import Function, Loop, Owner, Scope
from offload.discover.source.variables import Flow, carried_by, may_call_the_user, targets
from offload.ir.graph import Conflict
from offload.rewrite.source.scopes import bindings, bound_names, own_nodes

# Statements, by their positions in the block.
Group = frozenset[int]

# Units stay one task unless a cut through them has a mean affinity below this.
_LEAST_AFFINITY = 0.5
_NO_WORK = (ast.Import, ast.ImportFrom, ast.ClassDef, ast.Pass, ast.Global, ast.Nonlocal, Function)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Subscript)


@dataclass(frozen=True)
class Stage:
    """A stage with no `state` takes nothing from its own earlier iterations, so several may run at once."""

    statements: Group
    state: tuple[str, ...]


class Block:
    """The body of a module, function or loop. `edges` has the dependences between its statements."""

    def __init__(self, scope: Scope, owner: Owner | Loop, trace: BlockTrace) -> None:
        self.scope, self.owner, self.body, self._trace = scope, owner, owner.body, trace
        self._flows = [Flow(scope, [stmt], bound_names([stmt])) for stmt in self.body]
        self._positions = [k for k, stmt in enumerate(self.body) if _does_work(stmt)]
        self._values = dict(self._through_variables())
        self.edges = {pair: found for pair, found in (trace.within | self._values).items() if self._holds(pair)}

    def _holds(self, positions: Iterable[int]) -> bool:
        return all(position in self._positions for position in positions)

    def _through_variables(self) -> Iterator[tuple[tuple[int, int], Dependence]]:
        """Only a value that is passed on counts: a name that is used again could as well be another."""
        writers: dict[str, list[int]] = {}
        for position in self._positions:
            flow, stmt = self._flows[position], self.body[position]
            for name, places in flow.exposed.items():
                for writer in writers.get(name, ()):
                    first, second = self.scope.line(self.body[writer]), self.scope.line(places[0])
                    yield (writer, position), Dependence("write-read", name, first, second)
            for name, _ in bindings([stmt]):
                writers[name] = [position] if name in flow.assigned else [*writers.get(name, ()), position]

    def is_heavy(self, position: int) -> bool:
        """Whether it ran a loop, or went through a whole array."""
        return self._trace.work[position] > 0

    def _only_computes(self, position: int) -> bool:
        """Whether it is a step on the way to a write: it gives local variables a value, cheaply."""
        stmt = self.body[position]
        if not isinstance(stmt, ast.Assign | ast.AnnAssign | ast.AugAssign) or self.is_heavy(position):
            return False
        stores = (node for node in own_nodes([stmt]) if isinstance(node, ast.Subscript | ast.Attribute))
        call = stmt.value if isinstance(stmt.value, ast.Call) and isinstance(stmt.value.func, ast.Name) else None
        return not (call and may_call_the_user(self.scope, call)) and not any(map(_is_store, stores))

    @cached_property
    def units(self) -> list[Group]:
        """Each write, with the steps that compute its value. Units may share steps."""
        steps = {writer for writer, _ in self._values if self._only_computes(writer)}
        feeds = nx.DiGraph(pair for pair in self._values if pair[0] in steps)
        ends = (position for position in self._positions if position not in steps)
        return [frozenset({end, *(nx.ancestors(feeds, end) if end in feeds else ())}) for end in ends]

    def between(self, first: Group, second: Group) -> list[Dependence]:
        """Why `second` waits for `first`. Each computes for itself the steps that they share."""
        return [found for (a, b), found in self.edges.items() if a in first and a not in second and b in second - first]

    def conflicts(self, first: Group, second: Group) -> list[Conflict]:
        return list(dict.fromkeys(Conflict(found.hazard, found.variable) for found in self.between(first, second)))

    def _graph(self, groups: Sequence[Group]) -> nx.DiGraph:
        graph, holders = nx.DiGraph(), {position: [g for g in groups if position in g] for position in self._positions}
        graph.add_nodes_from(groups)
        for a, b in self.edges:
            graph.add_edges_from((x, y) for x in holders[a] for y in holders[b] if a not in y and b not in x)
        return graph

    @cached_property
    def tasks(self) -> list[Group]:
        """In an order in which they can run."""
        groups = self._without_chains(self._without_cycles(self.units))
        graph = self._graph(self._without_cycles(list(self._cut(self._affinities(groups)))))
        return list(nx.lexicographical_topological_sort(graph, key=max))

    def _without_cycles(self, groups: Sequence[Group]) -> list[Group]:
        merged = _merged(nx.strongly_connected_components(self._graph(groups)))
        return merged if len(merged) == len(groups) else self._without_cycles(merged)

    def _without_chains(self, groups: Sequence[Group]) -> list[Group]:
        graph, chains = nx.transitive_reduction(self._graph(groups)), nx.Graph()
        chains.add_nodes_from(graph)
        chains.add_edges_from((a, b) for a, b in graph.edges if graph.out_degree(a) == 1 == graph.in_degree(b))
        return _merged(nx.connected_components(chains))

    def _affinities(self, groups: Sequence[Group]) -> nx.Graph:
        graph = nx.Graph()
        graph.add_nodes_from(groups)
        for a, b in combinations(groups, 2):
            links = len(self.between(a, b)) + len(self.between(b, a))
            if common := self._weight(a & b) + links:
                graph.add_edge(a, b, weight=common / (self._weight(a | b) + links))
        return graph

    def _cut(self, graph: nx.Graph) -> Iterator[Group]:
        for component in nx.connected_components(graph):
            inner = graph.subgraph(component)
            if len(component) > 1 and max(weight for *_, weight in inner.edges(data="weight")) < _LEAST_AFFINITY:
                yield from component
                continue
            weight, sides = nx.stoer_wagner(inner) if len(component) > 1 else (0.0, ())
            if sides and weight / (len(sides[0]) * len(sides[1])) < _LEAST_AFFINITY:
                yield from (group for side in sides for group in self._cut(inner.subgraph(side)))
            else:
                yield frozenset().union(*component)

    @cached_property
    def _weights(self) -> list[int]:
        operations = (sum(isinstance(node, _OPERATIONS) for node in own_nodes([stmt])) for stmt in self.body)
        return [max(1, count + self._trace.work[position]) for position, count in enumerate(operations)]

    def _weight(self, group: Group) -> int:
        return sum(self._weights[position] for position in group)

    def share_of(self, group: Group) -> float:
        """Its part of the block's work, by the count of operations and accesses."""
        return self._weight(group) / self._weight(frozenset(self._positions))

    def own(self, task: Group) -> Group:
        """The statements of a task that no other task has."""
        return task.difference(*(other for other in self.tasks if other != task)) or task

    def unordered(self) -> list[tuple[Group, Group]]:
        """The pairs of tasks that may run at once."""
        order = nx.transitive_closure_dag(self._graph(self.tasks))
        return [(a, b) for a, b in combinations(self.tasks, 2) if not order.has_edge(a, b)]

    def critical_share(self) -> float:
        """The part of the work that lies on the longest path through the tasks."""
        graph, longest = self._graph(self.tasks), dict[Group, float]()
        for task in self.tasks:
            longest[task] = self.share_of(task) + max((longest[before] for before in graph.pred[task]), default=0.0)
        return min(1.0, max(longest.values()))

    def stages(self) -> list[Stage]:
        """Of a loop's body: parts that hand values only forwards, in this iteration or to a later one."""
        assert isinstance(self.owner, Loop)
        carried = {pair: found.variable for pair, found in self._trace.carried.items() if self._holds(pair)}
        carried |= dict(self._carried_by_variables(self.owner))
        statements = nx.DiGraph([*self.edges, *carried])
        statements.add_nodes_from(self._positions)
        graph = nx.condensation(statements)
        groups = {node: frozenset(members) for node, members in graph.nodes(data="members")}
        stages: list[Stage] = []
        for node in nx.lexicographical_topological_sort(graph, key=lambda node: min(groups[node])):
            group = groups[node]
            state = tuple(dict.fromkeys(name for pair, name in carried.items() if group.issuperset(pair)))
            if stages and not state and not stages[-1].state and not _joins(carried, stages[-1].statements, group):
                group |= stages.pop().statements
            stages.append(Stage(group, state))
        return stages

    def _carried_by_variables(self, loop: Loop) -> Iterator[tuple[tuple[int, int], str]]:
        carried = carried_by(self.scope, loop)
        for name in sorted({found.variable for found in carried.dependences}.union(carried.reductions) - targets(loop)):
            writers = [k for k in self._positions if name in dict(bindings([self.body[k]]))]
            readers = [k for k in self._positions if name in self._flows[k].exposed] or writers
            yield from (((writer, reader), name) for writer in writers for reader in readers)

    def name_of(self, task: Group) -> str:
        """After the function that its last statement calls, or else what that writes."""
        stmt = self.body[max(task)]
        call = getattr(stmt, "value", None)
        if isinstance(call, ast.Call) and (isinstance(stmt, ast.Expr) or isinstance(call.func, ast.Name)):
            return getattr(call.func, "id", None) or getattr(call.func, "attr", "call")
        if isinstance(stmt, ast.Assign) and isinstance(stmt.targets[0], ast.Attribute):
            return stmt.targets[0].attr
        return next(iter(self.writes(frozenset({max(task)}))), f"line_{stmt.lineno}")

    def reads(self, group: Group) -> tuple[str, ...]:
        names = Flow(self.scope, [self.body[position] for position in sorted(group)]).exposed
        read = (name for name, places in names.items() if any(isinstance(place, ast.Name) for place in places))
        return tuple(name for name in read if name in self.scope.variables)

    def writes(self, group: Group) -> tuple[str, ...]:
        """The containers that it stores into, then the variables that its last statement assigns."""
        statements = [self.body[position] for position in sorted(group)]
        places = (node for node in own_nodes(statements) if isinstance(node, ast.Subscript | ast.Attribute))
        roots = (
            next(own for own in own_nodes([node]) if not hasattr(own, "value")) for node in places if _is_store(node)
        )
        stored = [root.id for root in roots if isinstance(root, ast.Name)]
        assigned = (
            self._flows[max(group)].assigned or [name for name, _ in bindings(statements[-1:]) if not stored][-1:]
        )
        return tuple(dict.fromkeys([*stored, *sorted(assigned)]))


def _is_store(node: ast.Subscript | ast.Attribute) -> bool:
    return not isinstance(node.ctx, ast.Load)


def _does_work(stmt: ast.stmt) -> bool:
    """A `return` only gathers results, unless it computes them."""
    if isinstance(stmt, ast.Return):
        return any(isinstance(node, ast.Call) for node in own_nodes([stmt]))
    return not isinstance(stmt, _NO_WORK) and not (isinstance(stmt, ast.Expr) and isinstance(stmt.value, ast.Constant))


def _joins(pairs: Iterable[tuple[int, int]], first: Group, second: Group) -> bool:
    return any(a in first and b in second for a, b in pairs)


def _merged(components: Iterable[Iterable[Group]]) -> list[Group]:
    return sorted((frozenset().union(*component) for component in components), key=max)
