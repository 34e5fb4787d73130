"""The ways to run one loop in parallel, best first, given what it does to memory."""

from dataclasses import replace

from offload.analysis.dependence.verdicts import Conflict, Dependences, Dependent
from offload.analysis.reductions.accumulations import Accumulation, accumulations
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr
from offload.passes.parallelise.inspectors import Inspector, inspector
from offload.passes.parallelise.plans import Plan, pivot, plan, plan_with_updates, trusted_plan
from offload.records import record


@record
class Version:
    """It applies if the guards hold and the inspector finds nothing.

    With a `pivot`, the iterations before that one, it alone, and those after it are three parallel loops.
    """

    guards: tuple[Expr, ...] = ()
    accumulations: tuple[Accumulation, ...] = ()
    inspector: Inspector | None = None
    pivot: Expr | None = None

    @property
    def is_certain(self) -> bool:
        return not self.guards and not self.inspector

    @property
    def condition(self) -> Expr:
        return ops.and_(*self.guards, self.inspector.passed if self.inspector else ops.TRUE)

    @property
    def shared(self) -> tuple[ir.Array, ...]:
        return tuple(dict.fromkeys(store.array for item in self.accumulations for store in item.stores))


def versions(dependences: Dependences, nested: bool, frugal: bool) -> tuple[list[Version], Plan]:
    """The versions, and the plan that says what stands in the way where none applies.

    A `nested` loop is inside a parallel one. If `frugal`, only a `parallel_loop` is worth a second copy.
    """
    match dependences.accesses.loop.order:
        case ir.Order.TRUSTED:
            return _trusted(dependences)
        case ir.Order.CLAIMED:
            return _claimed(dependences, nested)
    return _unmarked(dependences, nested, frugal)


def _trusted(dependences: Dependences) -> tuple[list[Version], Plan]:
    needs = trusted_plan(dependences)
    found = [Version(tuple(needs.guards))] if needs.guards and not needs.conflicts else []
    if not any(item.obstacle for item in needs.accumulations):
        found.append(Version((), tuple(needs.accumulations)))
    return found, needs


def _claimed(dependences: Dependences, nested: bool) -> tuple[list[Version], Plan]:
    plain = plan(dependences, thorough=False)
    if not plain.conflicts:
        found = [Version(tuple(plain.guards))]
        if plain.guards and (fallback := plan_with_updates(dependences, avoid_guards=True)).is_unconditional:
            found.append(Version((), tuple(fallback.accumulations)))
        return found, plain
    shared = plan_with_updates(dependences, avoid_guards=False)
    if not shared.conflicts:
        updating = Version(tuple(shared.guards), tuple(shared.accumulations))
        return [*([] if nested else _segmented(dependences, plain.conflicts[0])), updating], shared
    if any(isinstance(conflict, Dependent) for conflict in shared.conflicts):
        return [], shared
    if (middle := pivot(dependences, plain.conflicts[0])) is not None:
        return [Version(pivot=middle)], shared
    return [] if nested else _inspected(dependences, plan(dependences, thorough=True), shared), shared


def _inspected(dependences: Dependences, plain: Plan, shared: Plan) -> list[Version]:
    """An inspector answers for whole arrays, so accumulations into those need no updates."""
    buffers = dict.fromkeys(x.array.buffer for conflict in shared.conflicts for x in (conflict.first, conflict.second))

    def is_inspected(array: ir.Array) -> bool:
        return any(dependences.accesses.may_share(array.buffer, buffer) for buffer in buffers)

    doubts = [conflict for conflict in plain.conflicts if is_inspected(conflict.first.array)]
    others = tuple(item for item in shared.accumulations if not is_inspected(item.stores[0].array))
    test = inspector(dependences, doubts, cheap_only=False) if doubts else None
    return [Version(tuple(dict.fromkeys(plain.guards + shared.guards)), others, test)] if test else []


def _unmarked(dependences: Dependences, nested: bool, frugal: bool) -> tuple[list[Version], Plan]:
    """A `range` loop gets only what is nearly free, as nobody has said that it is worth running in parallel."""
    plain = plan(dependences, thorough=False)
    if not plain.conflicts:
        return [] if frugal and plain.guards else [Version(tuple(plain.guards))], plain
    if (middle := pivot(dependences, plain.conflicts[0])) is not None:
        return [Version(pivot=middle)], plain
    first = plain.conflicts[0]
    if not dependences.accesses.is_data_dependent(first.first):
        return [], plain
    # Inside a parallel loop, only updates that are already shared cost nothing more.
    if isinstance(first.first.stmt, ir.Update) or not (nested or frugal):
        if not nested and (segmented := _segmented(dependences, first)):
            return segmented, plain
        if found := _counting(dependences, first):
            return [found], plain
    return [], plain


def _segmented(dependences: Dependences, first: Conflict) -> list[Version]:
    """A version for a loop whose iterations each work on a segment, as that is cheap to inspect."""
    if not inspector(dependences, [first], cheap_only=True):
        return []
    whole = plan(dependences, thorough=True)
    test = inspector(dependences, whole.conflicts, cheap_only=True)
    return [Version(tuple(whole.guards), (), test)] if test else []


def _counting(dependences: Dependences, first: Conflict) -> Version | None:
    """A version of a `range` loop that counts into bins, as long as no result depends on the order."""
    accesses = dependences.accesses
    if not {first.first, first.second} <= accumulations(accesses, (first.first, first.second)).keys():
        return None
    shared = plan_with_updates(dependences, avoid_guards=False)
    stores = [store for item in shared.accumulations for store in item.stores]
    rounding = (item for item in shared.accumulations if item.op in ("add", "mul"))
    exact = accesses.loop.reorder or not any(item.stores[0].array.type.is_float for item in rounding)
    if shared.conflicts or not exact or not all(map(accesses.is_data_dependent, stores)):
        return None
    return Version(tuple(shared.guards), tuple(shared.accumulations))


def with_updates(loop: ir.For, version: Version) -> ir.For:
    """The loop with an `Update` for each of the version's accumulations."""
    if not version.accumulations:
        return loop
    changes: dict[ir.Stmt, ir.Body] = {}
    identities: dict[Expr, Expr] = {}
    for item in version.accumulations:
        if item.load and isinstance(load := item.load.stmt, ir.Load):
            changes[load], identities[load.var] = (), ops.identity(item.op, load.var.type)
        for store in item.stores:
            if isinstance(stmt := store.stmt, ir.Store):
                changes[stmt] = (ir.Update(store.array, stmt.index, item.op, stmt.value, span=stmt.span),)
    body = walk.substitute_body(walk.rewrite(loop.body, lambda stmt: changes.get(stmt, stmt)), identities)
    return replace(loop, body=body, shared=version.shared)
