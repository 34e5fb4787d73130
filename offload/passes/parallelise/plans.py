"""What it would take to run one loop's iterations in any order, as far as memory goes."""

from dataclasses import dataclass, field, replace

from offload.analysis.dependence.accesses import Access, Accesses
from offload.analysis.dependence.verdicts import Conflict, Dependences, Independent, Unknown, dependence
from offload.analysis.reductions.accumulations import Accumulation, accumulations
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr, Op

_WORTH_SPLITTING = 32


@dataclass
class Plan:
    """The loop is independent if the `guards` hold, the `accumulations` become updates, and no conflict is real.

    The accumulations in `ties` also need their candidates to hold no zeros whose order matters.
    """

    guards: list[Expr] = field(default_factory=list)
    accumulations: list[Accumulation] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    ties: list[Accumulation] = field(default_factory=list)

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
    accesses = dependences.accesses
    scattered = _scattered(accesses)
    verdicts = {pair: dependences.between(*pair) for pair in dependences.pairs(without=scattered)}
    open_pairs = [pair for pair, v in verdicts.items() if not isinstance(v, Independent) or (avoid_guards and v.guards)]
    parts = accumulations(accesses, dict.fromkeys(access for pair in open_pairs for access in pair))

    def commute(a: Access, b: Access) -> bool:
        return _alike(parts, a, b) and not (parts[a].obstacle or parts[b].obstacle)

    chosen = dict.fromkeys(parts[x] for pair in open_pairs if commute(*pair) for x in pair)
    result = Plan(accumulations=[*dict.fromkeys(scattered.values()), *chosen])
    for pair in verdicts:
        if not (commute(*pair) and all(parts[x] in chosen for x in pair)):
            _add(result, dependences, *pair)
    for position, conflict in enumerate(result.conflicts):
        a, b = conflict.first, conflict.second
        if _alike(parts, a, b):
            result.conflicts[position] = Unknown(a, b, parts[a].obstacle or parts[b].obstacle)
    # An update may reach its element only after the loop, so not even its own iteration may touch that otherwise.
    for update in (store for item in chosen for store in item.stores):
        for other in dependences.accesses.all:
            joined = commute(update, other) and parts[other] in chosen
            if not joined and dependences.accesses.may_share(update.array.buffer, other.array.buffer):
                _add(result, dependences, update, other, gap=0)
    return result


def _scattered(accesses: Accesses) -> dict[Access, Accumulation]:
    """The accesses to arrays that are only accumulated into, where data say. Their many pairs need no look."""
    stores = [x for x in accesses.all if x.writes and accesses.is_scattered(x)]
    found: dict[Access, Accumulation] = {}
    for array in dict.fromkeys(store.array for store in stores):
        group = [x for x in accesses.all if accesses.may_share(x.array.buffer, array.buffer)]
        parts = accumulations(accesses, group)
        if all(_alike(parts, group[0], x) and not parts[x].obstacle for x in group):
            found.update((x, parts[x]) for x in group)
    return found


def trusted_plan(dependences: Dependences) -> Plan:
    """Only accumulations can collide. They are needed unless the guards hold and there are no conflicts."""
    scattered = _scattered(dependences.accesses)
    pairs = [
        (a, b) for a, b in dependences.pairs(without=scattered) if a.array == b.array and not a.array.overlaps_itself
    ]
    pairs = [(a, b) for a, b in pairs if a.writes and b.writes]
    parts = accumulations(dependences.accesses, dict.fromkeys(access for pair in pairs for access in pair))
    result = Plan(accumulations=list(dict.fromkeys(scattered.values())))
    result.conflicts += (Unknown(x, x, "the subscripts depend on data") for x in scattered if x.writes)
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


def interior(dependences: Dependences) -> ir.For | None:
    """The loop less its first and last iterations, if they alone may conflict, as on a periodic checkerboard."""
    accesses = dependences.accesses
    loop = accesses.loop
    changed = (access for access in accesses.all if not accesses.is_data_dependent(access))
    parts = walk.subexpressions(*(subscript for access in changed for subscript in access.index or ()))
    wraps = any(isinstance(e, Op) and e.op in ("mod", "select") and loop.index in e.free for e in parts)
    if not wraps or loop.stop.high - loop.start.low < _WORTH_SPLITTING:
        return None
    inner = replace(loop, start=ops.add(loop.start, 1), stop=ops.sub(loop.stop, 1))
    return inner if dependence(inner, dependences.facts, accesses.aliasing) == Independent() else None


def _alike(parts: dict[Access, Accumulation], a: Access, b: Access) -> bool:
    return a in parts and b in parts and parts[a].op == parts[b].op and a.array == b.array


def _add(result: Plan, dependences: Dependences, a: Access, b: Access, gap: int = 1) -> None:
    verdict = dependences.between(a, b, gap)
    if isinstance(verdict, Independent):
        result.guards += (guard for guard in verdict.guards if guard not in result.guards)
    else:
        result.conflicts.append(verdict)
