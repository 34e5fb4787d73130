"""How values pass through local variables. The source settles that for every input, so the run need not watch."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from offload.discover.records import Dependence
from offload.discover.source.survey import COMPREHENSIONS, Loop, Scope, bindings, reads, suspends
from offload.discover.source.updates import Update, update_in
from offload.rewrite.source.scopes import own_nodes

# The names that are assigned on every path to a point, or None if no path leads there.
Assigned = frozenset[str] | None
_MAY_RUN_METHODS = (ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.FormattedValue)


class Flow:
    """`exposed` has the reads that may see a value from before the statements. `assigned` holds at their end."""

    def __init__(self, scope: Scope, body: Sequence[ast.stmt], assigned: Iterable[str] = ()) -> None:
        self._scope = scope
        self.exposed: dict[str, list[ast.AST]] = {}
        self._at_jumps: list[Assigned] = []
        at_end = self._block(body, frozenset(assigned))
        self.assigned = _on_all([at_end, *self._at_jumps]) or frozenset()

    def _block(self, body: Sequence[ast.stmt], assigned: Assigned) -> Assigned:
        for stmt in body:
            if assigned is not None:
                assigned = self._statement(stmt, assigned)
        return assigned

    def _statement(self, stmt: ast.stmt, assigned: frozenset[str]) -> Assigned:
        match stmt:
            case ast.If(test, body, orelse):
                assigned = self._evaluate([test], assigned)
                return _on_all([self._block(body, assigned), self._block(orelse, assigned)])
            case ast.For() | ast.While():
                assigned = self._evaluate([stmt.iter if isinstance(stmt, ast.For) else stmt.test], assigned)
                jumps = len(self._at_jumps)
                self._block(stmt.body, assigned | targets(stmt))
                del self._at_jumps[jumps:]
                self._block(stmt.orelse, assigned)
                return assigned
            case ast.With(items, body):
                assigned = self._evaluate(items, assigned)
                after = self._block(body, assigned)
                return assigned if any(_swallows_errors(self._scope, item) for item in items) else after
            case ast.Try(body, handlers, orelse, final) | ast.TryStar(body, handlers, orelse, final):
                ends = [self._block([*body, *orelse], assigned)]
                ends += [self._block(h.body, assigned | {h.name or ""}) for h in handlers]
                self._block(final, assigned)
                return _on_all(ends)
            case ast.Match(subject, cases):
                assigned = self._evaluate([subject], assigned)
                ends = [self._case(case, assigned) for case in cases]
                always = isinstance(cases[-1].pattern, ast.MatchAs) and not (
                    cases[-1].pattern.pattern or cases[-1].guard
                )
                return _on_all(ends if always else [*ends, assigned])
            case ast.Continue() | ast.Break():
                self._at_jumps.append(assigned)
                return None
            case ast.AnnAssign(value=None):
                return assigned
        after = self._evaluate([stmt], assigned)
        return None if isinstance(stmt, ast.Return | ast.Raise) else after

    def _case(self, case: ast.match_case, assigned: frozenset[str]) -> Assigned:
        assigned = self._evaluate([case.pattern], assigned)
        return self._block(case.body, self._evaluate([case.guard] if case.guard else [], assigned))

    def _evaluate(self, nodes: Sequence[ast.AST], assigned: frozenset[str]) -> frozenset[str]:
        for node in nodes:
            for name, place in uses(self._scope, node):
                if name not in assigned:
                    self.exposed.setdefault(name, []).append(place)
        branching = (n for n in own_nodes(nodes) if _may_skip_parts(n))
        unsure = {node for _, node in bindings(branching)}
        return assigned | {name for name, node in bindings(nodes) if node not in unsure}


def _may_skip_parts(node: ast.AST) -> bool:
    is_chain = isinstance(node, ast.Compare) and len(node.ops) > 1
    return is_chain or isinstance(node, (ast.BoolOp, ast.IfExp, ast.Assert, *COMPREHENSIONS))


def _swallows_errors(scope: Scope, item: ast.withitem) -> bool:
    manager = item.context_expr
    call = manager if isinstance(manager, ast.Call) else ast.Call(manager, [], [])
    if scope.module.may_swallow_errors and may_call_the_user(scope, ast.Call(call.func, [], [])):
        return True
    return ast.unparse(call.func).rpartition(".")[2] in ("suppress", "raises")


def _on_all(paths: Iterable[Assigned]) -> Assigned:
    reached = [path for path in paths if path is not None]
    return frozenset.intersection(*reached) if reached else None


def targets(loop: Loop) -> set[str]:
    return {name for name, _ in bindings([loop.target])} if isinstance(loop, ast.For) else set()


def uses(scope: Scope, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """A call of one of the user's functions counts as a read of all that the scope's functions capture."""
    yield from ((name.id, name) for name in reads(node))
    for inner in own_nodes([node]):
        if isinstance(inner, ast.Call) and (may_call_the_user(scope, inner) or _passes_a_function(scope, inner)):
            yield from ((name, inner) for name in sorted(scope.captured))
        elif isinstance(inner, _MAY_RUN_METHODS):
            yield from ((name, inner) for name in sorted(scope.captured_implicitly))


def _passes_a_function(scope: Scope, call: ast.Call) -> bool:
    """As in `max(items, key=score)`."""
    given = (*call.args, *(keyword.value for keyword in call.keywords))
    return any(isinstance(value, ast.Name) and value.id in scope.owner(value.id).functions for value in given)


def may_call_the_user(scope: Scope, call: ast.Call) -> bool:
    root = call.func
    while isinstance(root, ast.Attribute):
        root = root.value
    if not isinstance(root, ast.Name):
        return True
    owner = scope.owner(root.id)
    return root.id in owner.locals and root.id not in owner.imports


@dataclass
class Carried:
    """What one iteration hands the next, as far as the source shows. `reductions` has each variable's update."""

    obstacle: tuple[str, ast.AST] | None = None
    dependences: list[Dependence] = field(default_factory=list)
    reductions: dict[str, list[Update]] = field(default_factory=dict)

    @property
    def is_sequential(self) -> bool:
        return bool(self.obstacle or self.dependences)


def carried_by(scope: Scope, loop: Loop) -> Carried:
    header = [ast.Expr(loop.test)] if isinstance(loop, ast.While) else []
    flow, carried = Flow(scope, [*header, *loop.body], targets(loop)), Carried(_control_obstacle(loop))
    written: dict[str, list[ast.AST]] = {}
    for name, node in bindings([*header, *loop.body]):
        if not scope.is_shared(name):
            written.setdefault(name, []).append(node)
    updates = [update for node in own_nodes(loop.body) if (update := update_in(node))]
    every_use = [use for stmt in (*header, *loop.body) for use in uses(scope, stmt)]
    for name in written:
        if name in flow.exposed and (folds := _folded(name, every_use, updates, written)):
            carried.reductions[name] = folds
    companions = {node for folds in carried.reductions.values() for fold in folds for node in fold.companions}
    for name, writes in written.items():
        last = scope.line(writes[-1])
        if name in carried.reductions:
            continue
        if name in flow.exposed:
            operands = {operand for update in updates for operand in update.operands}
            read = min((place for used, place in every_use if used == name), key=lambda node: node in operands)
            carried.dependences.append(Dependence("write-read", name, last, scope.line(read)))
        elif name not in flow.assigned and not companions.issuperset(writes) and _is_used_after(scope, loop, name):
            if flag := _flag(loop, writes):
                carried.reductions[name] = flag
            else:
                carried.dependences.append(Dependence("write-write", name, scope.line(writes[0]), last))
    return carried


def _control_obstacle(loop: Loop) -> tuple[str, ast.AST] | None:
    if isinstance(loop, ast.While):
        return "a `while` loop learns only from one iteration whether there is another", loop
    if pause := suspends(loop.body):
        return "it hands control to its caller in each iteration", pause
    inner = {node for other in own_nodes(loop.body) if isinstance(other, Loop) for node in own_nodes(other.body)}
    for node in own_nodes(loop.body):
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break) and node not in inner):
            return "it may stop early", node
    return None


def _folded(
    name: str, every_use: list[tuple[str, ast.AST]], updates: list[Update], written: dict[str, list[ast.AST]]
) -> list[Update]:
    """The updates of a variable, if they share one operator and the loop does nothing else with it."""
    folds = [update for update in updates if update.target in written[name]]
    operands = {operand for fold in folds for operand in fold.operands}
    companions = {node for fold in folds for node in fold.companions}
    names = {node.id for node in companions if isinstance(node, ast.Name)}
    is_reduction = (
        {fold.target for fold in folds} == set(written[name])
        and len({fold.operator for fold in folds}) == 1
        and all(place in operands for used, place in every_use if used == name)
        and all(other in written and companions.issuperset(written[other]) for other in names)
    )
    return folds if is_reduction else []


def _flag(loop: Loop, writes: list[ast.AST]) -> list[Update]:
    """`found = True`: every iteration that writes at all writes the same constant."""
    assignments = (node for node in own_nodes(loop.body) if isinstance(node, ast.Assign))
    constants = {t: repr(a.value.value) for a in assignments if isinstance(a.value, ast.Constant) for t in a.targets}
    own = {target: value for target, value in constants.items() if target in writes}
    is_flag = len(own) == len(writes) and len(set(own.values())) == 1
    return [Update("flag", target, ()) for target in own] if is_flag else []


def _is_used_after(scope: Scope, loop: Loop, name: str) -> bool:
    parents = {
        child: node for node in (scope.node, *own_nodes(scope.node.body)) for child in ast.iter_child_nodes(node)
    }
    node: ast.AST = loop
    rest = list(loop.orelse)
    while node is not scope.node:
        parent = parents[node]
        for _, block in ast.iter_fields(parent):
            if isinstance(node, ast.stmt) and isinstance(block, list) and node in block:
                rest += block[block.index(node) + 1 :]
        flow = Flow(scope, rest)
        if name in flow.exposed or name in flow.assigned:
            return name in flow.exposed
        if isinstance(parent, Loop) and name in Flow(scope, [parent]).exposed:
            return True
        node, rest = parent, [*getattr(parent, "orelse", ()), *getattr(parent, "finalbody", ())]
        rest = [] if isinstance(node, ast.If) else rest
    return name in scope.captured
