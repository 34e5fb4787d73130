"""Which statements of one list need not wait for each other."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import groupby

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import hoisted, with_assignment, without_assignment
from offload.ir.expr import Var
from offload.ir.graph import Hazard
from offload.records import record


@record
class Together:
    """Lists of statements that conflict in nothing. Each sees only what is defined before all of them."""

    chains: tuple[ir.Body, ...]


Step = ir.Stmt | Together
# The position of an earlier statement, why it comes first, and the buffer or the value that links the two.
Dependence = tuple[int, Hazard, Var | None]
Test = Callable[[ir.Stmt], bool]


def is_preparation(stmt: ir.Stmt) -> bool:
    """Whether the statement only computes, checks or allocates: it is quick, and touches no element."""
    done = effects(stmt)
    return not (done.reads or done.writes or done.loops or done.may_not_end or is_fixed(stmt))


def plan(body: ir.Body, aliasing: Aliasing, starts: Test, early: Test = is_preparation) -> Sequence[Step]:
    """The list, rearranged so that chains of statements stand side by side. `starts` says which are worth that.

    Nothing moves across a call of Python or a jump. The chains themselves are not planned. `early` is for `peel`.
    """
    steps: list[Step] = []
    for fixed, group in groupby(body, is_fixed):
        run = tuple(group)
        if fixed or sum(map(starts, run)) < 2:
            steps += run
        else:
            peeled = peel(run, early)
            arranged = list(_arrange(peeled, waits(peeled, aliasing), [starts(stmt) for stmt in peeled]))
            steps += arranged if any(isinstance(step, Together) for step in arranged) else run
    return steps


def is_fixed(stmt: ir.Stmt) -> bool:
    """Whether nothing may move across the statement."""
    done = effects(stmt)
    return isinstance(stmt, ir.Assign) or done.host or done.leaves or not walk.falls_through((stmt,))


def peel(body: Iterable[ir.Stmt], early: Test = is_preparation) -> ir.Body:
    """Move to before each task its `early` statements that need none of its work, and the results that they give."""
    return tuple(part for stmt in body for part in (_peel(stmt, early) if isinstance(stmt, ir.Task) else (stmt,)))


def _peel(task: ir.Task, early: Test) -> ir.Body:
    done = effects(task)
    if done.leaves or done.host or not walk.falls_through(task.body):
        return (task,)
    body, values = without_assignment(task.body)
    before, kept = hoisted(peel(body, early), early)
    inner = walk.defined_in(kept)
    late = {var: value for var, value in zip(task.results, values) if not inner.isdisjoint(value.free)}
    given = (ir.Let(var, value) for var, value in zip(task.results, values) if var not in late)
    return (*before, *given, replace(task, body=with_assignment(kept, late, late.values()), results=tuple(late)))


def waits(body: Sequence[ir.Stmt], aliasing: Aliasing) -> list[set[int]]:
    """For each statement, the positions of the earlier ones that it must follow directly."""
    return [{position for position, _, _ in found} for found in dependences(body, aliasing)]


def dependences(body: Sequence[ir.Stmt], aliasing: Aliasing) -> Iterator[list[Dependence]]:
    """Each statement's flow, anti and output dependences. It follows checks and calls of Python in "order"."""
    giver: dict[Var, int] = {}
    checkers: defaultdict[Var, set[int]] = defaultdict(set)
    writer: dict[Var, int] = {}
    readers: defaultdict[Var, set[int]] = defaultdict(set)
    last_guard: set[int] = set()
    last_host: set[int] = set()
    for position, stmt in enumerate(body):
        done = effects(stmt)
        reads, writes = aliasing.roots_of(done.reads), aliasing.roots_of(done.writes)
        used = walk.free_vars([stmt])
        in_order = last_guard.union(last_host if done.ordered else (), *(checkers[var] for var in used))
        yield [
            *((giver[var], "write-read", var) for var in used if var in giver),
            *((writer[root], "write-read", root) for root in reads if root in writer),
            *((writer[root], "write-write", root) for root in writes if root in writer),
            *((reader, "read-write", root) for root in writes for reader in readers.pop(root, ())),
            *((earlier, "order", None) for earlier in in_order),
        ]
        writer.update(dict.fromkeys(writes, position))
        for root in reads - writes:
            readers[root].add(position)
        giver.update(dict.fromkeys(walk.defines(stmt), position))
        for var in _vouched_for([stmt]):
            checkers[var].add(position)
        last_guard = {position} if _is_guard(stmt) else last_guard
        last_host = {position} if done.ordered else last_host


def _is_guard(stmt: ir.Stmt) -> bool:
    """Whether checks may have been dropped from what follows, on the strength of this statement."""
    return isinstance(stmt, ir.Check) or not all(map(walk.falls_through, _ways_through(stmt)))


def _ways_through(stmt: ir.Stmt) -> list[ir.Body]:
    return walk.bodies(stmt) if isinstance(stmt, ir.If) else [(stmt,)]


def _vouched_for(body: Sequence[ir.Stmt]) -> Set[Var]:
    """The outer variables that are checked on every way through. A view `a[k]` made there is unchecked afterwards."""
    inner = walk.defined_in(body)

    def checked(body: Sequence[ir.Stmt]) -> set[Var]:
        found: set[Var] = set()
        for stmt in body:
            if isinstance(stmt, ir.Check) and inner.isdisjoint(stmt.ok.free):
                found |= stmt.ok.free
            elif stmt.BODIES and not isinstance(stmt, ir.For):
                ways = [checked(way) for way in walk.bodies(stmt) if not _only_raises(way)]
                found |= set.intersection(*ways) if ways else set()
        return found

    return checked(body)


def _only_raises(body: ir.Body) -> bool:
    return bool(body) and isinstance(body[-1], ir.Check) and not walk.falls_through(body)


def _arrange(body: ir.Body, follows: Sequence[Set[int]], starts: Sequence[bool]) -> Iterator[Step]:
    pending = list(range(len(body)))
    while sum(starts[position] for position in pending) > 1:
        first, chains = _chains(pending, follows, starts)
        yield from (body[position] for position in first)
        if len(chains) == 1:
            # The rest of it may branch.
            del chains[0][1:]
            yield body[chains[0][0]]
        else:
            yield Together(tuple(tuple(body[position] for position in chain) for chain in chains))
        placed = set(first).union(*chains)
        pending = [position for position in pending if position not in placed]
    yield from (body[position] for position in pending)


def _chains(
    pending: Sequence[int], follows: Sequence[Set[int]], starts: Sequence[bool]
) -> tuple[list[int], list[list[int]]]:
    """What goes ahead of all chains, and the chains: each grows until it would have to wait for another."""
    first: list[int] = []
    chains: list[list[int]] = []
    # The chain of each statement that is not ahead of them all; None if it comes after them.
    chain_of: dict[int, int | None] = {}
    for position in pending:
        joined = {chain_of[earlier] for earlier in follows[position] if earlier in chain_of}
        if not joined and not starts[position]:
            first.append(position)
            continue
        if not joined:
            joined.add(len(chains))
            chains.append([])
        chain = chain_of[position] = joined.pop() if len(joined) == 1 else None
        if chain is not None:
            chains[chain].append(position)
    for members in chains:
        while not starts[members[-1]]:
            members.pop()
    return first, chains
