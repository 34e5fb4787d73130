"""Task parallelism (fork and join): independent chains of sequential work become the iterations of one `Fork`.

    f(a); g(b)    ->    for k in threads: (f(a) if k == 0 else g(b))

A parallel loop fills the cores by itself, and would lose its workers to a neighbour. So the fork takes more than one
thread only if an estimate, made as it starts, says that this beats running the chains in turn.
"""

from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial, reduce

from offload.analysis.cost.work import Estimate, Work
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, counter, hot_bodies, is_independent, is_short, map_hot_bodies
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.heap import Heap
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.tasks.task_dependences import Step, Together, plan
from offload.targets.cpu import tuning
from offload.targets.cpu.statements import Fork, thread_count


def overlap_tasks(program: ir.Program, report: Report) -> ir.Program:
    if any(isinstance(stmt, Heap) for stmt in program.body):
        return program  # An arena belongs to one thread, and its collector must not find a store half written.
    return replace(program, body=_Overlap(Aliasing(program), report).body(program.body, repeats=False))


class _Overlap:
    def __init__(self, aliasing: Aliasing, report: Report) -> None:
        self._aliasing, self._report = aliasing, report

    def body(self, body: ir.Body, repeats: bool, used_after: Set[Var] = frozenset()) -> ir.Body:
        steps = plan(body, self._aliasing, partial(_is_worth_a_thread, repeats=repeats))
        used = _passed_on(steps).union(used_after) if any(isinstance(step, Together) for step in steps) else set()
        code: list[ir.Stmt] = []
        for step in steps:
            if isinstance(step, Together):
                self._together(code, step.chains, used, repeats)
            elif is_independent(step):
                code.append(step)
            else:
                again = repeats or isinstance(step, ir.For | ir.Loop)
                code.append(map_hot_bodies(step, partial(self.body, repeats=again)))
        return tuple(code)

    def _together(self, code: list[ir.Stmt], chains: Sequence[ir.Body], used: Set[Var], repeats: bool) -> None:
        forked = []
        for chain in chains:
            if any(var.type is Type.BUFFER for var in _results(chain, used)):
                text = "overlaps no other node, as its work decides which array it leaves behind, or how large"
                self._report.note(chain[0].span, "mapping", text, "fill an array that is made before it")
                code += self.body(chain, repeats, used)
            else:
                forked.append(chain)
        if len(forked) > 1:
            self._fork(code, forked, used, repeats)
        elif forked:
            code += self.body(forked[0], repeats, used)

    def _fork(self, code: list[ir.Stmt], chains: Sequence[ir.Body], used: Set[Var], repeats: bool) -> None:
        seats, count = _seats(code, chains, repeats), Const(len(chains))
        number, seat = counter("chain", count), counter("seat", seats)
        arms: list[ir.Stmt] = []
        fetches: list[ir.Stmt] = []
        for k, chain in enumerate(chains):
            self._report.note(chain[0].span, "mapping", "overlaps with independent nodes when that saves time")
            # Scalars leave a chain through memory, as nothing else leaves a fork.
            slots = {var: ir.Array.fresh(var.name, var.type.dtype, ()) for var in _results(chain, used)}
            code += map(ir.Alloc, slots.values())
            fetches += (ir.Load(var, slot, ()) for var, slot in slots.items())
            stores = (ir.Store(slot, (), var) for var, slot in slots.items())
            inner = self.body(chain, repeats, used)
            arm = walk.substitute_body((*inner, *stores), {var: var.fresh() for var in slots})
            arms.append(ir.If(ops.eq(number, k), arm))
        order, span = ir.Order.INDEPENDENT, chains[0][0].span
        code += Fork(number, ops.ZERO, count, tuple(arms), order=order, seats=seats, seat=seat, span=span), *fetches


def _passed_on(steps: Sequence[Step]) -> set[Var]:
    """The variables that some statement or chain takes from outside itself."""
    parts = (part for step in steps for part in (step.chains if isinstance(step, Together) else [(step,)]))
    return set().union(*map(walk.free_vars, parts))


def _results(chain: ir.Body, used: Set[Var]) -> list[Var]:
    return ordered(var for stmt in chain for var in walk.defines(stmt) if var in used)


def _is_worth_a_thread(stmt: ir.Stmt, repeats: bool) -> bool:
    """An unmarked loop counts only if it runs once, and makes no arrays, which a fork cannot take from NumPy."""
    if (repeats or effects(stmt).allocates) and not isinstance(stmt, ir.Task):
        return False
    return _has_sequential_work(stmt) and Estimate((stmt,), _unknown_trips(repeats)).total().most >= tuning.SEAT_WORK


def _has_sequential_work(stmt: ir.Stmt) -> bool:
    if is_independent(stmt) or not (effects(stmt).loops or effects(stmt).may_not_end):
        return False
    if isinstance(stmt, ir.For | ir.Loop | ir.Call) and not is_short(stmt):
        return True
    return any(_has_sequential_work(inner) for body in hot_bodies(stmt) for inner in body)


def _unknown_trips(repeats: bool) -> int:
    """A fork that happens once costs too little to matter, so a loop of unknown length is then taken to be long."""
    return tuning.MANY_TRIPS if repeats else 2 * tuning.SEAT_WORK


def _seats(code: list[ir.Stmt], chains: Sequence[ir.Body], repeats: bool) -> Expr:
    """Side by side, a chain may find no worker free. In turn, each has them all."""
    threads = thread_count(code)
    unknown = _unknown_trips(repeats)
    works = [Estimate(chain, unknown).total().value for chain in chains]
    longest, total = reduce(ops.maximum, works), reduce(ops.add, works)
    # With too few threads, the longest may start last.
    queued = ops.div(ops.sub(total, longest), ops.cast(threads, Type.F64))
    side_by_side = ops.add(longest, ops.select(ops.lt(threads, len(chains)), queued, 0.0))
    in_turn = reduce(ops.add, (_WithAllThreads(chain, unknown, threads).total().value for chain in chains))
    pays = ops.le(ops.add(side_by_side, tuning.SEAT_WORK), in_turn)
    return bind(code, "seats", ops.select(pays, ops.minimum(threads, len(chains)), 1))


class _WithAllThreads(Estimate):
    """The time that a nest takes if its outermost independent loops get as many threads as pay."""

    def __init__(self, body: ir.Body, unknown_trips: int, threads: Expr) -> None:
        super().__init__(body, unknown_trips)
        self._threads, self._forked = ops.cast(threads, Type.F64), False

    def loop(self, loop: ir.For, scale: float) -> Work:
        if self._forked or not is_independent(loop):
            return super().loop(loop, scale)
        self._forked = True
        work = super().loop(loop, scale)
        self._forked = False
        seats = ops.maximum(ops.minimum(ops.mul(work.value, 1 / tuning.SEAT_WORK), self._threads), 1.0)
        return Work(ops.div(work.value, seats), work.most)
