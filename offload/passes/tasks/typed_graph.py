"""The node graph of one call: each node's `ins`, `outs` and edges, from the IR that it was lowered to.

    fill(self.x)          fill
    scale(self.y)    ->   scale   after: fill (self.y), if both fields hold one array

The edges are the `dependences` of that IR, by which the targets order what runs. The trace only gives them names.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var
from offload.ir.graph import Conflict, Node
from offload.ir.report import Trace
from offload.ir.types import Type
from offload.passes.tasks.task_dependences import dependences, is_fixed, is_preparation, peel
from offload.rewrite.graph.parts import Part


def typed_graph(root: Part, program: ir.Program, trace: Trace) -> Node:
    """`program` is as lowered, and `trace` is of that lowering."""
    return _Typing(program, trace).node(root, _lowered_from(root, program.body))


def _lowered_from(part: Part, body: Iterable[ir.Stmt]) -> list[ir.Stmt]:
    """The outermost statements that a part holds. The `Return` at a function's end is no part's."""
    found: list[ir.Stmt] = []
    for stmt in body:
        if not part.holds(stmt.span):
            found += _lowered_from(part, (inner for each in walk.bodies(stmt) for inner in each))
        elif not isinstance(stmt, ir.Return) or stmt.fault or ast.Return in part.jumps:
            found.append(stmt)
    return found


class _Typing:
    def __init__(self, program: ir.Program, trace: Trace) -> None:
        self._aliasing, self._trace = Aliasing(program), trace
        # Lowering tries a loop several times, and only the last try's variables are kept.
        self._kept = walk.defined_in(program.body).union(program.parameters)

    def node(self, part: Part, body: Sequence[ir.Stmt]) -> Node:
        bodies, left = [], body
        for inner in part.parts:
            bodies.append(_lowered_from(inner, left))
            # The last part of a statement with several calls has what they leave.
            left = walk.rewrite(left, lambda s: () if inner.holds(s.span) else s) if inner.call else left  # noqa: B023
        nodes = [self.node(*pair) for pair in zip(part.parts, bodies)]
        found, fixed = self._conflicts(part.parts, bodies), [any(map(is_fixed, each)) for each in bodies]

        def why(earlier: int, later: int) -> set[Conflict]:
            return found[earlier, later] or ({Conflict("order")} if fixed[earlier] or fixed[later] else set())

        done, used, own = effects(body), walk.free_vars(body), walk.defined_in(body)
        variables = self._variables(part, part.inputs)
        ins, outs = (set(self._arrays(side, variables, own)) for side in (done.reads, done.writes))
        numbers = ((name, e) for name, exprs in variables.items() for e in exprs if e.type is not Type.BUFFER)
        ins.update(name for name, expr in numbers if name in part.inputs or expr.free & used)
        changed = (name for stmt in part.code for name in self._trace.changed[self._key(part, stmt)])
        outs.update(name for name in changed if "." in name and name in variables)
        return part.node(ins, outs, nodes, why)

    def _conflicts(
        self, parts: Sequence[Part], bodies: Sequence[Sequence[ir.Stmt]]
    ) -> defaultdict[tuple[int, int], set[Conflict]]:
        """By the positions of two parts."""
        owned = [(position, stmt) for position, body in enumerate(bodies) for stmt in peel(body)]
        variables = [self._variables(part, part.inputs | part.outputs) for part in parts]
        found: defaultdict[tuple[int, int], set[Conflict]] = defaultdict(set)
        # Whether each statement works, or must follow one that does. The others, such as checks of shapes, run first.
        is_late: list[bool] = []
        for (later, stmt), reasons in zip(owned, dependences([stmt for _, stmt in owned], self._aliasing)):
            is_late.append(not is_preparation(stmt) or any(is_late[position] for position, _, _ in reasons))
            for position, hazard, var in reasons:
                earlier = owned[position][0]
                if var is None and is_late[position]:
                    found[earlier, later].add(Conflict(hazard))
                elif var is not None and earlier != later:
                    names = self._holders(var, variables[later]) or [var.name]
                    found[earlier, later].update(Conflict(hazard, name) for name in names)
        # `total = 0` and a helper's `return total` leave no statement. Their edges hold up no work, so they are shown.
        givers: dict[str, int] = {}
        is_idle = [all(map(is_preparation, body)) for body in bodies]
        for later, part in enumerate(parts):
            for name in part.inputs & givers.keys():
                numbers = [e for e in variables[later].get(name, ()) if e.type is not Type.BUFFER]
                if is_idle[givers[name]] or any(e.free & walk.defined_in(bodies[givers[name]]) for e in numbers):
                    found[givers[name], later].add(Conflict("write-read", name))
            givers.update(dict.fromkeys(part.outputs, later))
        return found

    def _key(self, part: Part, stmt: ast.stmt) -> tuple[Span, ...]:
        return *part.callers, part.source.span(stmt)

    def _variables(self, part: Part, names: frozenset[str]) -> dict[str, set[Expr]]:
        """The buffers and numbers that these variables, and their fields, hold on the way through a part."""
        found: defaultdict[str, set[Expr]] = defaultdict(set)
        for stmt in part.statements:
            for name, expr in self._trace.held[self._key(part, stmt)]:
                if name.partition(".")[0] in names and expr.free <= self._kept:
                    found[name].add(expr)
        return dict(found)

    def _holders(self, var: Var, variables: dict[str, set[Expr]]) -> list[str]:
        def holds(expr: Expr) -> bool:
            return var in expr.free or (expr.type is Type.BUFFER and var in self._aliasing.roots(expr))

        return [name for name, exprs in variables.items() if any(map(holds, exprs))]

    def _arrays(self, arrays: Iterable[ir.Array], variables: dict[str, set[Expr]], own: set[Var]) -> Iterator[str]:
        """Their names. One that no variable here holds, such as a helper's global, goes by its own."""
        buffers = [(name, expr) for name, exprs in variables.items() for expr in exprs if expr.type is Type.BUFFER]
        for array in (array for array in arrays if not self._aliasing.roots_of([array]) <= own):
            yield from (
                [name for name, buffer in buffers if buffer is array.buffer]
                or [name for name, buffer in buffers if self._aliasing.may_alias(buffer, array.buffer)]
                or [array.name]
            )
