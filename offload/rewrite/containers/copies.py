"""A store holds a copy of an array, where Python's list holds the array itself. This checks that the copy cannot show.

It shows if one of the two is written while the other can be seen, and that is refused. It also shows if Python gets
both, or two copies of one array. Then lowering starts again, with the container as Python's own.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from offload.errors import CompileError
from offload.ir import heap, walk
from offload.ir import nodes as ir
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.rewrite.containers.stores import Copy
from offload.rewrite.core.kinds import Kinds
from offload.rewrite.core.retry import Knowledge, LowerAgain
from offload.rewrite.core.values import Site
from offload.search import reachable


class Flow:
    """Which variables are computed from which, in a whole program."""

    def __init__(self, body: ir.Body, functions: Sequence[ir.Function]) -> None:
        self.body, self._functions = body, {function.name: function for function in functions}
        # For each variable, those that are computed from it, and those that it is computed from.
        self._users: defaultdict[Expr, list[Expr]] = defaultdict(list)
        self._sources: defaultdict[Expr, list[Expr]] = defaultdict(list)
        for stmt in walk.statements((*body, *(stmt for function in functions for stmt in function.body))):
            for var, value in self._assignments(stmt):
                self._sources[var] += value.free
                for source in value.free:
                    self._users[source].append(var)

    def _assignments(self, stmt: ir.Stmt) -> Iterable[tuple[Var, Expr]]:
        match stmt:
            case ir.Let(var, value):
                return [(var, value)]
            case ir.Assign(targets, values) | ir.For(carried=targets, initial=values) | ir.Loop(_, targets, values):
                return zip(targets, values)
            case ir.Call(name, args) if name in self._functions and not isinstance(stmt, heap.Heap):
                return zip(self._functions[name].parameters, args)
        return ()

    def run_by(self, body: ir.Body) -> list[ir.Stmt]:
        """The statements at any depth, and those of the functions that they lead to."""

        def callees(code: ir.Body) -> Iterator[ir.Body]:
            return (self._functions[stmt.function].body for stmt in walk.statements(code) if is_call(stmt))  # type: ignore[attr-defined]

        return [stmt for code in reachable([body], callees) for stmt in walk.statements(code)]

    def derived(self, variables: Iterable[Expr]) -> set[Expr]:
        return set(reachable(variables, self._users.__getitem__))

    def origins(self, buffer: Expr) -> set[Expr]:
        found = reachable([buffer], lambda value: self._sources.get(value, value.free))
        return {var for var in found if var.type is Type.BUFFER}

    def later_uses(self, copy: Copy) -> dict[ir.Stmt, set[Expr]]:
        """The statements that may use the source after the copy, and its names there. A forward dataflow analysis."""
        aliases = self.derived(origins := self.origins(copy.source.buffer))
        found, exits = defaultdict[ir.Stmt, set[Expr]](set), defaultdict[ir.Label, set[Expr]](set)

        def note(statements: Iterable[ir.Stmt], held: set[Expr]) -> None:
            for stmt in statements if held else ():
                uses = [stmt.source.buffer] if isinstance(stmt, Copy) else walk.uses(stmt)
                if names := held.intersection(var for expr in uses for var in expr.free):
                    found[stmt] |= names

        def after(body: ir.Body, held: set[Expr]) -> set[Expr]:
            for stmt in body:
                note([stmt], held)
                if is_call(stmt):  # Its variables are not followed.
                    note(self.run_by((stmt,)), aliases if stmt in found else set())
                    continue
                pairs = dict(self._assignments(stmt))
                kept = {var for var, value in pairs.items() if not held.isdisjoint(value.free)}
                held = held - {*pairs, *([stmt.array.buffer] if isinstance(stmt, ir.Alloc) else ())} | kept
                if isinstance(stmt, Copy):
                    held = held | aliases if stmt is copy else held
                elif isinstance(stmt, ir.For | ir.Loop):
                    while not (more := after(stmt.body, held)) <= held:
                        held = held | more
                elif isinstance(stmt, ir.Exit):
                    exits[stmt.label] |= held
                    return set()
                elif bodies := list(walk.bodies(stmt)):
                    held = set().union(*(after(each, held) for each in bodies))
                    held |= exits.pop(stmt.label, set()) if isinstance(stmt, ir.Block) else set()
            return held

        home = next((f.body for f in self._functions.values() if copy in walk.statements(f.body)), self.body)
        after(home, set())
        if home is not self.body and not origins <= walk.defined_in(home):  # Its callers may have it.
            note(self.run_by(self.body), aliases)
        return found


def check(kinds: Kinds, flow: Flow, knowledge: Knowledge, parameters: set[Var]) -> None:
    names = {kind.root.items: flow.derived([kind.root.items]) for kind in kinds.arrays}
    everything = flow.run_by(flow.body) if names else []
    copies = [stmt for stmt in everything if isinstance(stmt, Copy)]
    copying, allocated = set(walk.statements(copies)), _allocated(everything)
    changed = {x.buffer for stmt in everything if stmt not in copying for x in ir.stored_by(stmt)}
    for stmt in filter(_may_keep, everything):
        if any(not known.isdisjoint(walk.uses(stmt)) for known in names.values()):
            cause = "an array from a list that grows cannot be handed to Python"
            raise CompileError(cause, stmt.span, "hand over a `.copy()` of it")
    for copy in copies:
        later, fix = flow.later_uses(copy), "put a `.copy()` of it in the list, once it is complete"
        is_written = any(x.buffer in held for stmt, held in later.items() for x in ir.stored_by(stmt))
        is_changed = not changed.isdisjoint(names[copy.kind.root.items])
        if is_written or (is_changed and (later or copy.source.buffer not in allocated)):
            cause = "this array is changed in place while it is both in a list that grows and under another name"
            raise CompileError(cause, copy.span, fix)
        origins = flow.origins(copy.source.buffer)
        is_seen = any(map(_shows, later)) or not parameters.isdisjoint(origins)
        if is_seen and not copy.is_noted and copy.kind.root in {kind.root for kind in kinds.exported}:
            cause = "this array leaves compiled code both in a container that grows and in another way"
            _hand_over(kinds, knowledge, copy, origins, CompileError(cause, copy.span, fix))


def _hand_over(kinds: Kinds, knowledge: Knowledge, copy: Copy, origins: set[Expr], refusal: CompileError) -> None:
    held = {kind.root for kind in kinds.arrays if kind.root.items in origins} | {copy.kind.root}
    sites = [site for site, kind in kinds.by_site.items() if not held.isdisjoint(kinds.reachable([kind])[1:])]
    if not (places := {site.calls for site in sites if isinstance(site, Site)} - knowledge.handed_over):
        raise refusal
    knowledge.handed_over |= places
    knowledge.shared_arrays = refusal
    raise LowerAgain


def _may_keep(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Host) and stmt.routine.kind == "host" and stmt.routine.name != "print"


def _shows(stmt: ir.Stmt) -> bool:
    """Whether Python may get an array that the statement uses. A fence stands where it reads stores."""
    is_fence = isinstance(stmt, heap.Heap) and stmt.function == "fence"
    return is_fence or isinstance(stmt, ir.Return | Copy) or _may_keep(stmt)


def _allocated(body: Iterable[ir.Stmt]) -> set[Expr]:
    return {stmt.array.buffer for stmt in walk.statements(body) if isinstance(stmt, ir.Alloc)}


def is_call(stmt: ir.Stmt) -> bool:
    return type(stmt) is ir.Call
