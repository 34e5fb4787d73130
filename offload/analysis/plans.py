"""What it would take to run one loop's iterations in any order, as far as memory goes."""

from dataclasses import dataclass, field, replace

from offload.analysis.accesses import Access
from offload.analysis.accumulations import Accumulation, accumulations
from offload.analysis.dependence import Conflict, Dependences, Independent, Unknown, dependence
from offload.ir import ops, poly
from offload.ir.expr import Expr

_WORTH_SPLITTING = 32


@dataclass
class Plan:
    """The loop is independent if the `guards` hold, the `accumulations` become updates, and no conflict is real."""

    guards: list[Expr] = field(default_factory=list)
    accumulations: list[Accumulation] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)

    @property
    def is_unconditional(self) -> bool:
        return not self.guards and not self.conflicts


def plan(dependences: Dependences, thorough: bool) -> Plan:
    """Guards, and the conflicts that no guard removes. Unless `thorough`, only the first conflict."""
    result = Plan()
    for a, b in dependences.pairs():
        _add(result, dependences, a, b)
        if result.conflicts and not thorough:
            break
    return result


def plan_with_updates(dependences: Dependences, avoid_guards: bool) -> Plan:
    """Like `plan`, with accumulations in place of the conflicts among them, and optionally of the guards too."""
    verdicts = {pair: dependences.between(*pair) for pair in dependences.pairs()}
    open_pairs = [pair for pair, v in verdicts.items() if not isinstance(v, Independent) or (avoid_guards and v.guards)]
    parts = accumulations(dependences.accesses, dict.fromkeys(access for pair in open_pairs for access in pair))

    def commute(a: Access, b: Access) -> bool:
        return _alike(parts, a, b) and not (parts[a].obstacle or parts[b].obstacle)

    result = Plan(accumulations=list(dict.fromkeys(parts[x] for pair in open_pairs if commute(*pair) for x in pair)))
    updates = dict.fromkeys(store for item in result.accumulations for store in item.stores)
    for pair in verdicts:
        if not (commute(*pair) and all(parts[x] in result.accumulations for x in pair)):
            _add(result, dependences, *pair)
    for position, conflict in enumerate(result.conflicts):
        a, b = conflict.first, conflict.second
        if _alike(parts, a, b):
            result.conflicts[position] = Unknown(a, b, parts[a].obstacle or parts[b].obstacle)
    # An update may reach its element only after the loop, so not even its own iteration may touch that otherwise.
    for update in updates:
        for other in dependences.accesses.all:
            joined = commute(update, other) and parts[other] in result.accumulations
            if not joined and dependences.accesses.may_share(update.array.buffer, other.array.buffer):
                _add(result, dependences, update, other, gap=0)
    return result


def trusted_plan(dependences: Dependences) -> Plan:
    """Only accumulations can collide. They are needed unless the guards hold and there are no conflicts."""
    pairs = [(a, b) for a, b in dependences.pairs() if a.array == b.array and not a.array.overlaps_itself]
    pairs = [(a, b) for a, b in pairs if a.writes and b.writes]
    parts = accumulations(dependences.accesses, dict.fromkeys(access for pair in pairs for access in pair))
    result = Plan()
    for a, b in pairs:
        if a in parts and b in parts and dependences.between(a, b) != Independent():
            _add(result, dependences, a, b)
            result.accumulations += (parts[x] for x in (a, b) if parts[x] not in result.accumulations)
    return result


def pivot(dependences: Dependences, conflict: Conflict) -> Expr | None:
    """An iteration that is a party to every conflict, as row `k` is in a step of Floyd-Warshall."""
    accesses, a, b = dependences.accesses, conflict.first, conflict.second
    loop = accesses.loop
    if loop.carried or loop.stop.high - loop.start.low < _WORTH_SPLITTING or not dependences.alike(a, b):
        return None
    for x, y in zip(a.index or (), b.index or ()):
        for moving, fixed in ((x, y), (y, x)):
            middle = ops.sub(fixed, ops.sub(moving, loop.index))
            if loop.index in moving.free and accesses.is_fixed(middle):
                parts = replace(loop, stop=middle), replace(loop, start=poly.add(middle, 1))
                if all(dependence(part, dependences.facts, accesses.aliasing) == Independent() for part in parts):
                    return middle
    return None


def _alike(parts: dict[Access, Accumulation], a: Access, b: Access) -> bool:
    return a in parts and b in parts and parts[a].op == parts[b].op and a.array == b.array


def _add(result: Plan, dependences: Dependences, a: Access, b: Access, gap: int = 1) -> None:
    verdict = dependences.between(a, b, gap)
    if isinstance(verdict, Independent):
        result.guards += (guard for guard in verdict.guards if guard not in result.guards)
    else:
        result.conflicts.append(verdict)
