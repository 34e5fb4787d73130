"""Persistent kernels: the kernels of a loop, and the host's code between them, become one kernel with grid barriers.

    for k in range(n):                      kernel:
        launch first(k)             ->          for k in range(n):
        launch second(k)                            first(k); wait for all blocks; second(k); wait for all blocks

Each kernel becomes a section, whose blocks are played by groups of threads. Its code is unchanged, so float sums keep
their grouping. Every block follows the control flow and computes the scalars; the first does any stores among them.
Legal if nothing needs the host, and each array has a bound from before the loop. All blocks must run at the same time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby

import numpy as np

from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, has_fallback, hot_bodies
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import kernels, scratch, survey, tuning
from offload.targets.gpu.cooperative_groups import Team, votes_in_memory
from offload.targets.gpu.nodes import CPU, STATE, WIDE, Chain, Flag, Kernel, Machine, Scratch
from offload.targets.gpu.state import WORD
from offload.transforms.nest import require

# The buffers that some block may still be using, each with whether it writes.
_Uses = frozenset[tuple[Var, bool]]


def fuse(
    body: ir.Body, live: Sequence[Var], blocks: Expr, facts: Facts, machine: Machine, aliasing: Aliasing
) -> ir.Body:
    """Statements for the host that launch a scheduled body as one kernel, and define its `live` variables."""
    require(not any(isinstance(s, ir.Task) and s.target == CPU for s in walk.statements(body)), "the CPU runs a part")
    ahead: list[ir.Stmt] = []
    after: list[ir.Stmt] = []
    body, renamed = walk.clone(_in_kernels(body, machine, aliasing))
    aliasing.learn(whole := ir.Block(ir.Label(), _with_invariants_moved(body, ahead)))
    body = walk.bodies(scratch.bound_allocations(whole, facts, aliasing, loosely=True))[0]
    body = _with_allocations_moved(body, ahead)
    for stmt in ahead:
        aliasing.learn(stmt)
    inputs = tuple(ordered(walk.free_vars(body)))
    local, stores = Aliasing(ir.Program("kernel", inputs, (), body)), list[ir.Stmt]()
    for var in live:
        stores.append(_hand_over(renamed(var), var, ordered(local.roots(renamed(var))), ahead, after))
    body += _in_kernels(tuple(stores), machine, aliasing)
    counter = ir.Array.fresh("arrivals", Type.U32.dtype, [])
    fusion = _Fusion(machine, counter, local, aliasing)
    choices = {s.condition for s in walk.statements(body) if isinstance(s, ir.If) and _holds_kernel(s)}
    body = fusion.inlined(fusion.with_barriers(body, frozenset())[0])
    clear = ir.Alloc(counter), ir.Store(counter, (), Const(0, Type.U32))
    [kernel] = fusion.grid.launch((fusion.pool(), *body), blocks, ops.ZERO, 1)
    assert isinstance(kernel, Kernel)
    # With the loads first, one read from the device serves them all.
    after.sort(key=lambda stmt: isinstance(stmt, ir.Let))
    return *ahead, *clear, replace(kernel, choices=tuple(var for var in inputs if var in choices)), *after


def _hand_over(value: Expr, var: Var, roots: list[Var], ahead: list[ir.Stmt], after: list[ir.Stmt]) -> ir.Stmt:
    """The store that gets a value out of a kernel, for `after` to load. A buffer goes as its place in `roots`."""
    word = Var(var.name, Type.I64) if var.type is Type.BUFFER else var
    cell = ir.Array.fresh(var.name, word.type.dtype, [])
    ahead.append(ir.Alloc(cell))
    after.append(ir.Load(word, cell, ()))
    if word is var:
        return ir.Store(cell, (), value)
    place: Expr = Const(-1)
    buffer: Expr = Const(0, Type.BUFFER)
    for k, root in enumerate(roots):
        place, buffer = ops.select(ops.eq(value, root), k, place), ops.select(ops.eq(word, k), root, buffer)
    after.append(ir.Let(var, buffer))
    return ir.Store(cell, (), place)


def _holds_kernel(stmt: ir.Stmt) -> bool:
    return any(isinstance(inner, Kernel) for inner in walk.statements([stmt]))


def _is_control(stmt: ir.Stmt) -> bool:
    """Whether all blocks must go through the statement, rather than leave it to one."""
    gives_buffer = any(var.type is Type.BUFFER for var in survey.outlives(stmt))
    # The stores of a rare branch must not cost the usual one a barrier.
    seldom_writes = has_fallback(stmt) and not effects(hot_bodies(stmt)[0]).writes
    return gives_buffer or seldom_writes or _holds_kernel(stmt) or effects(stmt).leaves or isinstance(stmt, ir.Assign)


def _in_kernels(body: ir.Body, machine: Machine, aliasing: Aliasing) -> ir.Body:
    """Stores outside any kernel get one of a single block, together with the loads that they must follow."""
    out: list[ir.Stmt] = []
    body = tuple(stmt for stmt in body if not isinstance(stmt, Chain) and not survey.is_notice(stmt))
    last_use = survey.last_uses(body)
    for is_control, found in groupby(body, _is_control):
        run = tuple(found)
        written = effects(run).writes
        if is_control or not written:
            out += (walk.map_bodies(s, lambda b: _in_kernels(b, machine, aliasing)) if _enters(s) else s for s in run)
            continue
        touching = (
            any(aliasing.may_touch(a.buffer, written) for a in effects(s).reads + effects(s).writes) for s in run
        )
        start = list(touching).index(True)
        stop = max(k for k, stmt in enumerate(run, 1) if effects(stmt).writes)
        own, renamed = walk.clone(run[start:stop])
        after: list[ir.Stmt] = []
        out += run[:start]
        for var in survey.used_from(body.index(run[0]) + stop, run[start:stop], last_use):
            own += (_hand_over(renamed(var), var, [], out, after),)
        aliasing.learn(ir.Block(ir.Label(), own))
        out += *kernels.solo(own, machine, aliasing), *after, *run[stop:]
    return tuple(out)


def _enters(stmt: ir.Stmt) -> bool:
    return bool(stmt.BODIES) and not isinstance(stmt, Kernel) and _is_control(stmt)


def _with_invariants_moved(body: ir.Body, ahead: list[ir.Stmt]) -> ir.Body:
    """The host works out the sizes and the choices between versions that no step changes."""
    inside, known = walk.defined_in(body), walk.Substitution()

    def outside(value: Expr) -> Expr:
        fixed = known(value)
        return bind(ahead, "fixed", fixed) if inside.isdisjoint(fixed.free) and value.type is not Type.BUFFER else value

    def visit(body: ir.Body) -> Iterator[ir.Stmt]:
        for stmt in body:
            if isinstance(stmt, ir.Let) and inside.isdisjoint((value := outside(stmt.value)).free):
                known.mapping[stmt.var] = value
                stmt = replace(stmt, value=value)
            elif isinstance(stmt, ir.If):
                stmt = replace(stmt, condition=outside(stmt.condition))
            elif isinstance(stmt, ir.Alloc):
                stmt = walk.map_exprs(stmt, known)
            yield stmt if isinstance(stmt, Kernel) else walk.map_bodies(stmt, visit)

    return tuple(visit(body))


def _with_allocations_moved(body: ir.Body, ahead: list[ir.Stmt]) -> ir.Body:
    def change(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, Scratch):
            require(type(stmt) is not ir.Alloc, "nothing bounds the size of an array")
            return stmt
        assert isinstance(stmt.array.buffer, Var)
        slots = [ir.Array.fresh(stmt.array.name, np.dtype(np.uint8), [stmt.limit]) for _ in (stmt, *stmt.holders)]
        ahead.extend(ir.Alloc(slot, span=stmt.span) for slot in slots)
        return ir.Let(stmt.array.buffer, scratch.free_slot(stmt, [slot.buffer for slot in slots]), span=stmt.span)

    return walk.rewrite(body, change)


class _Fusion:
    """`local` finds the kernel's parameters behind a buffer, and `aliasing` says which of those may be one."""

    def __init__(self, machine: Machine, counter: ir.Array, local: Aliasing, aliasing: Aliasing) -> None:
        assert machine.barriers
        self.grid, self._sources = kernels.Grid.of(machine, machine.largest_block), machine.barriers
        self._counter, self._local, self._aliasing = counter, local, aliasing
        self._exits: defaultdict[ir.Label, _Uses] = defaultdict(frozenset)
        self._pool, self._pool_bytes = Var("pool", Type.BUFFER), 0

    def with_barriers(self, body: ir.Body, pending: _Uses) -> tuple[ir.Body, _Uses]:
        """A barrier goes just before each use that clashes with one since the last barrier."""
        out: list[ir.Stmt] = []
        for stmt in body:
            if isinstance(stmt, ir.Exit):
                self._exits[stmt.label] |= pending
                return (*out, stmt), frozenset()
            if _enters(stmt):
                stmt, pending = self._control(stmt, pending)
            else:
                uses = self._uses(stmt)
                if any((x or y) and self._aliasing.may_alias(a, b) for a, x in uses for b, y in pending):
                    out += self._barrier(follows_checks=False)
                    pending = frozenset()
                pending |= uses
            out.append(stmt)
            if isinstance(stmt, Kernel) and any(isinstance(s, ir.Check | Flag) for s in walk.statements(stmt.body)):
                # What follows may count on those checks.
                out += self._barrier(follows_checks=True)
                pending = frozenset()
        return tuple(out), pending

    def _control(self, stmt: ir.Stmt, pending: _Uses) -> tuple[ir.Stmt, _Uses]:
        bodies, ends = zip(*(self.with_barriers(body, pending) for body in walk.bodies(stmt)))
        end = reduce(frozenset.union, ends, self._exits[stmt.label] if isinstance(stmt, ir.Block) else frozenset())
        if isinstance(stmt, ir.For | ir.Loop):
            if not end <= pending:
                return self._control(stmt, pending | end)
            end = pending
        return replace(stmt, **dict(zip(stmt.BODIES, bodies))), end

    def _uses(self, stmt: ir.Stmt) -> _Uses:
        done, own = effects(stmt), walk.defined_in([stmt])
        arenas = {
            root for s in walk.statements([stmt]) if isinstance(s, c.Slice) for root in self._local.roots(s.buffer)
        }
        reads, writes = self._local.roots_of(done.reads) - own, (self._local.roots_of(done.writes) | arenas) - own
        return frozenset((root, root in writes) for root in reads | writes)

    def _barrier(self, follows_checks: bool) -> ir.Body:
        seen, failed, anyone = (Var(name, Type.BOOL) for name in ("seen", "failed", "any_failed"))
        operands = self._counter.buffer, STATE, Const(follows_checks, Type.BOOL)
        wait = ir.Verbatim(seen, "grid_barrier", ("counter", "record", "follows_checks"), self._sources.grid, operands)
        then, orelse = (wait, ir.Assign((failed,), (seen,))), (ir.Assign((failed,), (ops.FALSE,)),)
        first = ir.If(ops.eq(self.grid.thread, 0), then, orelse, (failed,))
        return c.Barrier("block"), first, c.Vote(anyone, failed, "block"), ir.If(anyone, (c.Leave(),))

    def inlined(self, body: ir.Body) -> ir.Body:
        grid, out = self.grid, list[ir.Stmt]()
        for stmt in body:
            if isinstance(stmt, Kernel):
                out += self._section(stmt)
            elif _enters(stmt):
                out.append(walk.map_bodies(stmt, self.inlined))
            else:
                team = Team(grid.threads, grid.thread, grid.machine.warp, self._aliasing, streams=True)
                together = team.together((stmt,))
                out += self._pooled((*team.declarations, *together), ops.ZERO, 1)
        return tuple(out)

    def _section(self, kernel: Kernel) -> ir.Body:
        """A kernel takes turns at its work, so it can do with fewer blocks than it asks for."""
        grid, threads, end = self.grid, kernel.threads, ir.Label("section")
        require(threads <= grid.threads, "a kernel needs a larger block")
        body = walk.substitute_body(kernel.body, {WIDE: ops.gt(kernel.extent, Type.I32.high)})
        meetings = (s for s in walk.statements(body) if isinstance(s, c.Barrier | c.Vote) and s.scope == "block")
        kinds = set(map(type, meetings)) if threads < grid.threads else set()
        body = votes_in_memory(body) if c.Vote in kinds else body
        groups = min(grid.threads // threads, max(tuning.POOL_BYTES // max(_places(body)[1], 1), 1))
        group, out = ops.floordiv(grid.thread, threads), list[ir.Stmt]()
        positions = {
            "thread": ops.mod(grid.thread, threads),
            "block": bind(out, "block", ops.add(ops.mul(group, grid.blocks), grid.block)),
            "blocks": bind(out, "blocks", ops.minimum(kernel.blocks, ops.mul(grid.blocks, groups))),
        }

        def meet(is_done: Expr) -> ir.Stmt:
            return ir.Verbatim(Var("met", Type.BOOL), "group_barrier", ("is_done",), self._sources.group, (is_done,))

        def change(stmt: ir.Stmt) -> ir.Stmt | ir.Body:
            match stmt:
                case c.Position(var, coordinate):
                    return ir.Let(var, positions[coordinate])
                case c.Leave():
                    return ir.Exit(end)
                case ir.Check(ok, fault, values):
                    giving_up = Flag(fault, values, span=stmt.span), ir.Exit(end)
                    return giving_up if ok is ops.FALSE else ir.If(ops.not_(ok), giving_up, span=stmt.span)
                case c.Barrier("block") if kinds:
                    return meet(ops.FALSE)
            return stmt

        own = ir.Block(end, walk.rewrite(body, change))
        body = (ir.If(ops.lt(positions["block"], positions["blocks"]), (own,), span=kernel.span),)
        return *out, *self._pooled((*body, meet(ops.TRUE)) if kinds else body, group, groups)

    def _pooled(self, body: ir.Body, group: Expr, groups: int) -> ir.Body:
        """Sections take turns with the block's shared memory, and each group has a part of it."""
        places, size = _places(body)
        self._pool_bytes = max(self._pool_bytes, size * groups)

        def change(stmt: ir.Stmt) -> ir.Stmt | ir.Body:
            if not isinstance(stmt, ir.Access | c.Declare) or (array := stmt.array).buffer not in places:
                return stmt
            start = ops.add(ops.mul(group, size // array.unit), places[array.buffer] // array.unit)
            moved = replace(array, buffer=self._pool, offset=ops.add(start, array.offset))
            return () if isinstance(stmt, c.Declare) else replace(stmt, array=moved)

        return (*walk.rewrite(body, change), c.Barrier("block")) if places else body

    def pool(self) -> ir.Stmt:
        words = ir.Array.fresh("pool", Type.U64.dtype, [Const(self._pool_bytes // WORD)])
        return c.Declare(replace(words, buffer=self._pool), "shared")


def _places(body: ir.Body) -> tuple[dict[Expr, int], int]:
    """Where each shared array starts if they lie in a row, and the bytes of all."""
    places, size = dict[Expr, int](), 0
    for stmt in walk.statements(body):
        if isinstance(stmt, c.Declare) and stmt.space == "shared":
            places[stmt.array.buffer] = size
            size += -(-stmt.array.size.high * stmt.array.unit // WORD) * WORD
    return places, size
