"""How values pass through local variables. The source settles that for every input, so the run need not watch."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from offload.discover.records import Dependence
from offload.discover.source.survey import Loop, Scope, suspends
from offload.discover.source.updates import Update, update_in
from offload.rewrite.source.liveness import Liveness
from offload.rewrite.source.scopes import Names, bindings, bound_names, jumps_out, own_nodes, reads

_MAY_RUN_METHODS = (ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.FormattedValue)


class Flow(Liveness):
    """Liveness in any Python, where a call may read what functions capture, and a `with` may end an exception."""

    def __init__(self, scope: Scope, body: Sequence[ast.stmt], at_end: Iterable[str] = ()) -> None:
        self._scope = scope
        super().__init__(body, at_end)

    def reads(self, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
        return uses(self._scope, node)

    def swallows_errors(self, item: ast.withitem) -> bool:
        manager = item.context_expr
        function = manager.func if isinstance(manager, ast.Call) else manager
        if self._scope.module.may_swallow_errors and may_call_the_user(self._scope, ast.Call(function, [], [])):
            return True
        return ast.unparse(function).rpartition(".")[2] in ("suppress", "raises")


def targets(loop: Loop) -> Names:
    return bound_names([loop.target] if isinstance(loop, ast.For) else [])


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
    flow, carried = Flow(scope, [*header, *loop.body], bound_names([loop])), Carried(_control_obstacle(loop))
    exposed, assigned = flow.exposed.keys() - targets(loop), flow.assigned | targets(loop)
    written: dict[str, list[ast.AST]] = {}
    for name, node in bindings([*header, *loop.body]):
        if not scope.is_shared(name):
            written.setdefault(name, []).append(node)
    updates = [update for node in own_nodes(loop.body) if (update := update_in(node))]
    every_use = [use for stmt in (*header, *loop.body) for use in uses(scope, stmt)]
    for name in written:
        if name in exposed and (folds := _folded(name, every_use, updates, written)):
            carried.reductions[name] = folds
    companions = {node for folds in carried.reductions.values() for fold in folds for node in fold.companions}
    for name, writes in written.items():
        last = scope.line(writes[-1])
        if name in carried.reductions:
            continue
        if name in exposed:
            operands = {operand for update in updates for operand in update.operands}
            read = min((place for used, place in every_use if used == name), key=lambda node: node in operands)
            carried.dependences.append(Dependence("write-read", name, last, scope.line(read)))
        elif name not in assigned and not companions.issuperset(writes) and name in _whole(scope).head[loop]:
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
    for node in jumps_out(loop.body):
        if not isinstance(node, ast.Continue):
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


@lru_cache(maxsize=8)
def _whole(scope: Scope) -> Flow:
    return Flow(scope, scope.node.body, scope.captured)
