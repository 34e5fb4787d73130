"""Loop fusion, for the loops of array statements.

    for i in ...: t[i] = f(a[i])
    for i in ...: b[i] = g(t[i])      ->      for i in ...: t[i] = f(a[i]); b[i] = g(t[i])

Legal when each dependence between the two loops stays within one iteration. Outer loops are fused first; their bodies
are then a list in which the inner loops are neighbours.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from offload.analysis.dependence.accesses import Access, Around
from offload.analysis.dependence.overlap import loop_independent, never_meet
from offload.analysis.dependence.survey import Survey, unclamped
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import raising_branch, with_assignment, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.passes.fuse.context import Context
from offload.passes.fuse.digits import share_a_digit
from offload.passes.fuse.short_loops import has_few_trips
from offload.records import record

# These bound the search, and with it the compile time, and keep loop bodies within the registers and prefetchers.
_FARTHEST = 48
_MOST_ACCESSES = 96
_MOST_UNRELATED_ARRAYS = 8
# A loop that is a little shorter than its neighbour joins it under a guard, if it is small.
_MOST_MISSING = 8
_MOST_GUARDED_ACCESSES = 6


def fuse_loops(body: ir.Body, context: Context) -> ir.Body:
    return _merge_list(body, context, (), context.facts)


def _merge_list(body: ir.Body, context: Context, around: Around, facts: Facts) -> ir.Body:
    if sum(isinstance(stmt, ir.For) and _is_mergeable(stmt) for stmt in body) > 1:
        items: list[_Item] = []
        known = facts
        for stmt in body:
            known = _passing(known, stmt)
            _Merger(context, around, known).append(items, _Item(stmt, around))
        body = tuple(item.stmt for item in items)
    result = []
    for stmt in body:
        facts = _passing(facts, stmt)
        inside, known = ((*around, stmt), facts.within(stmt)) if isinstance(stmt, ir.For) else (around, facts)
        result.append(walk.map_bodies(stmt, partial(_merge_list, context=context, around=inside, facts=known)))
    return tuple(result)


def _passing(facts: Facts, stmt: ir.Stmt) -> Facts:
    """With what a check or an `assert` has established."""
    return flow.after(facts, stmt) if isinstance(stmt, ir.Check) or raising_branch(stmt) else facts


def _is_mergeable(loop: ir.For) -> bool:
    done = effects(loop)
    if loop.order is not ir.Order.TRUSTED or loop.hints != ir.Hints() or not walk.falls_through(loop.body):
        return False
    return (loop.reorder or not loop.carried) and not (done.leaves or done.host or done.may_not_end)


@dataclass
class _Needs:
    """What some statements depend on."""

    uses: set[Var] = field(default_factory=set)
    reads: set[Expr] = field(default_factory=set)
    writes: set[Expr] = field(default_factory=set)

    def add(self, other: "_Needs") -> None:
        self.uses |= other.uses
        self.reads |= other.reads
        self.writes |= other.writes


class _Item:
    def __init__(self, stmt: ir.Stmt, around: Around) -> None:
        self.stmt, self._around = stmt, around
        self.effects = effects(stmt)

    @cached_property
    def needs(self) -> _Needs:
        reads, writes = ({array.buffer for array in arrays} for arrays in (self.effects.reads, self.effects.writes))
        return _Needs(walk.free_vars([self.stmt]), reads, writes)

    @cached_property
    def survey(self) -> Survey:
        return Survey((self.stmt,), self._around)

    @cached_property
    def accesses(self) -> list[Access]:
        return [access for accesses in self.survey.accesses.values() for access in accesses]

    @property
    def is_barrier(self) -> bool:
        return self.effects.ordered or self.effects.leaves or self.effects.may_not_end or isinstance(self.stmt, ir.Task)

    @property
    def is_guard(self) -> bool:
        """Whether what follows may rely on its checks. One inside a loop guards only its own iteration."""
        return self.effects.checks and not isinstance(self.stmt, ir.For)


@record
class _Merger:
    context: Context
    around: Around
    # What holds at the new statement, and so at any loop that it joins, since the checks between move up.
    facts: Facts

    def append(self, items: list[_Item], new: _Item) -> None:
        """Join the new statement to the nearest loop that will take it. What it needs from between moves up too."""
        if isinstance(new.stmt, ir.For) and _is_mergeable(new.stmt):
            needed: list[_Item] = []
            passed: list[_Item] = []
            needs = _Needs()
            for position in reversed(range(max(len(items) - _FARTHEST, 0), len(items))):
                item = items[position]
                if item.is_barrier:
                    break
                pinned = self._depends(needs, item)
                if not pinned and (merged := self._merged(item, new)):
                    self.context.note(new.stmt.span, f"runs in one sweep with line {item.stmt.span.line}")
                    items[position:] = reversed(needed)
                    self.append(items, _Item(merged, self.around))
                    items += reversed(passed)
                    return
                if pinned or item.is_guard or self._depends(new.needs, item):
                    needed.append(item)
                    needs.add(item.needs)
                else:
                    passed.append(item)
        items.append(new)

    def _depends(self, needs: _Needs, item: _Item) -> bool:
        if not needs.uses.isdisjoint(walk.defines(item.stmt)):
            return True
        touches = self.context.aliasing.may_touch
        done = item.effects
        return any(touches(buffer, done.writes) for buffer in needs.reads | needs.writes) or any(
            touches(buffer, done.reads) for buffer in needs.writes
        )

    def _merged(self, first: _Item, second: _Item) -> ir.For | None:
        a, b = first.stmt, second.stmt
        if not isinstance(a, ir.For) or not isinstance(b, ir.For) or not _is_mergeable(a):
            return None
        if a.fastmath != b.fastmath or a.start is not b.start:
            return None
        if not second.needs.uses.isdisjoint(a.carried):
            return None
        if len(first.accesses) + len(second.accesses) > _MOST_ACCESSES or not _pays(first, second, self.context):
            return None
        canonical = self.context.canonical
        if canonical(a.stop) is not canonical(b.stop) and not self.facts.proves(ops.eq(a.stop, b.stop)):
            widened = self._widened(first, second)
            if widened is None:
                return None
            first, second = widened
        return self._joined(first, second)

    def _conflicts(self, first: _Item, second: _Item) -> Iterator[tuple[Access, Access]]:
        for x in first.accesses:
            for y in second.accesses:
                if (x.writes or y.writes) and self.context.aliasing.may_alias(x.array.buffer, y.array.buffer):
                    yield x, y

    def _joined(self, first: _Item, second: _Item) -> ir.For | None:
        a, b = first.stmt, second.stmt
        assert isinstance(a, ir.For) and isinstance(b, ir.For)

        def varies(var: Var) -> bool:
            return var in first.survey.depths or var in second.survey.depths

        rename = walk.Substitution({b.index: a.index})
        for x, y in self._conflicts(first, second):
            aligned = replace(y, index=y.index and tuple(map(rename, y.index)))
            if loop_independent(x, aligned, [a], varies) or never_meet(x, y, varies, self.context.facts):
                continue
            if not share_a_digit(x, aligned, a, varies, self.facts, self.context.fold):
                return None
        ours, before = without_assignment(a.body)
        theirs, after = without_assignment(walk.substitute_body(b.body, rename.mapping))
        carried = a.carried + b.carried
        return replace(
            a,
            body=with_assignment((*ours, *theirs), carried, before + after),
            carried=carried,
            initial=a.initial + b.initial,
            reorder=a.reorder or b.reorder,
            is_users=a.is_users or b.is_users,
            grouping=a.grouping | b.grouping,
        )

    def _widened(self, first: _Item, second: _Item) -> tuple[_Item, _Item] | None:
        """The two with one range: the shorter loop is shifted to line up with the other, and guarded."""
        assert isinstance(first.stmt, ir.For) and isinstance(second.stmt, ir.For)
        surplus = self.context.canonical(poly.sub(unclamped(first.stmt.stop), unclamped(second.stmt.stop)))
        if not isinstance(surplus, Const):
            return None
        wide, narrow = (first, second) if surplus.value > 0 else (second, first)
        long, short, missing = wide.stmt, narrow.stmt, abs(surplus.value)
        assert isinstance(long, ir.For) and isinstance(short, ir.For)
        if not 0 < missing <= _MOST_MISSING or long.start is not ops.ZERO or short.carried:
            return None
        if len(narrow.accesses) > _MOST_GUARDED_ACCESSES or narrow.effects.checks:
            return None
        offsets = (
            poly.sub(poly.sub(t, short.index), poly.sub(s, long.index))
            for x, y in self._conflicts(wide, narrow)
            for s, t in zip(x.index or (), y.index or ())
            if long.index in s.free and short.index in t.free
        )
        shift = next(offsets, None)
        if not isinstance(shift, Const) or not 0 <= shift.value <= missing:
            return None
        index = long.index.fresh()
        below = ops.TRUE if shift.value == missing else ops.lt(index, poly.add(unclamped(short.stop), shift))
        body = walk.substitute_body(short.body, {short.index: poly.sub(index, shift)})
        guarded = _guarded(ops.and_(ops.le(shift, index), below), body, index)
        narrow = _Item(replace(short, index=index, stop=long.stop, body=guarded), self.around)
        return (wide, narrow) if wide is first else (narrow, wide)


def _guarded(condition: Expr, body: ir.Body, index: Var) -> ir.Body:
    """Puts the guard innermost, so that inner loops can merge in their turn."""
    match body:
        case [ir.For(carried=()) as loop] if index not in loop.start.free | loop.stop.free:
            return (replace(loop, body=_guarded(condition, loop.body, index)),)
        case [ir.If(orelse=(), results=()) as branch]:
            return (replace(branch, condition=ops.and_(branch.condition, condition)),)
    return (ir.If(condition, body, span=body[0].span),) if body else ()


def _pays(first: _Item, second: _Item, context: Context) -> bool:
    a, b = first.stmt, second.stmt
    assert isinstance(a, ir.For) and isinstance(b, ir.For)
    ours, theirs = _swept(first), _swept(second)
    if any(not axes.isdisjoint(theirs.get(buffer, ())) for buffer, axes in ours.items()):
        # A short loop that feeds a nest is better left to use SIMD by itself.
        inner = (stmt for stmt in walk.statements(b.body) if isinstance(stmt, ir.For | ir.Loop))
        return effects(a.body).loops or all(map(has_few_trips, inner))
    # With nothing in common, merging saves only the start of a loop; that must cost the bodies nothing.
    plain = not (first.effects.checks or second.effects.checks or a.carried or b.carried)
    domains = _domains(a, context) | _domains(b, context)
    few = len(ours.keys() | theirs.keys()) <= _MOST_UNRELATED_ARRAYS
    return plain and few and len(domains) == 1 and None not in domains


def _domains(stmt: ir.Stmt, context: Context) -> set[tuple[Expr, ...] | None]:
    """The bounds on each way down to an innermost loop, or None where loops stand among other statements."""
    if not isinstance(stmt, ir.For) or stmt.carried:
        return {None}
    bounds = stmt.start, context.canonical(stmt.stop)
    if not effects(stmt.body).loops:
        return {bounds}
    return {rest and (*bounds, *rest) for inner in stmt.body for rest in _domains(inner, context)}


def _swept(item: _Item) -> dict[Expr, set[int]]:
    """For each buffer, the axes along which the loop moves."""
    assert isinstance(item.stmt, ir.For)
    swept: dict[Expr, set[int]] = {}
    for access in item.accesses:
        axes = (axis for axis, subscript in enumerate(access.index or ()) if item.stmt.index in subscript.free)
        swept.setdefault(access.array.buffer, set()).update(axes)
    return swept
