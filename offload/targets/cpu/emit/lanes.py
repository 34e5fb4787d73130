"""The body of a `LaneLoop`, where lanes may part ways.

Lanes that part run one after another under masks. Whatever touches memory or may fail runs only if a lane is active.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from offload.analysis.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Var
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.cost import own_cost
from offload.targets.cpu.emit.control import Control
from offload.targets.cpu.emit.frame import Frame
from offload.targets.cpu.emit.llvm import SIGNED, Slot, Value, constant, vector
from offload.targets.cpu.statements import LaneLoop, Lanes
from offload.targets.cpu.variance import Variance


def emit_lane_loop(outer: Control, loop: LaneLoop) -> None:
    """Each lane reduces its own iterations. Halves are merged down to the tail's width, and then to one lane."""
    out, frame, plan = outer.out, outer.frame, loop.schedule
    assert isinstance(plan, Lanes)
    variance = Variance(loop)
    start = outer.values.scalar(loop.start)
    stop = out.intrinsic("smax", start, outer.values.scalar(loop.stop))
    seeds = {var: seed for reduction in loop.reductions for var, seed in zip(reduction.vars, reduction.seeds)}
    totals = {var: outer.values.scalar(seeds[var]) for var in loop.carried}
    if plan.whole_strips:
        end = out.binary("sub", stop, out.binary("and", out.binary("sub", stop, start), plan.width - 1))
        totals = _Lanes(frame, variance, plan.width, plan.element).strips(loop, start, end, totals, masked=False)
        start, totals = end, _fold(frame, loop, totals, plan.tail)
    length = ops.sub(loop.stop, loop.start)
    if not plan.whole_strips or length.low != length.high or length.low % plan.width:
        if plan.tail > 1:
            totals = _Lanes(frame, variance, plan.tail, plan.element).strips(loop, start, stop, totals, masked=True)
        else:
            totals = _Lanes(frame, Variance(), 1, plan.element).strips(loop, start, stop, totals, masked=False)
    totals = _fold(frame, loop, totals, 1)
    if any(seeds[var] is not value for var, value in zip(loop.carried, loop.initial)):
        totals = _merge(frame, loop, dict(zip(loop.carried, map(outer.values.scalar, loop.initial))), totals)
    for var, value in totals.items():
        outer.values.bind(var, value)


def _fold(frame: Frame, loop: ir.For, totals: dict[Var, Value], width: int) -> dict[Var, Value]:
    while totals and (half := totals[loop.carried[0]].width // 2) >= width:
        low, high = (
            {var: frame.out.shuffle(value, range(first, first + half)) for var, value in totals.items()}
            for first in (0, half)
        )
        totals = _merge(frame, loop, low, high)
    return totals


def _merge(frame: Frame, loop: ir.For, earlier: dict[Var, Value], later: dict[Var, Value]) -> dict[Var, Value]:
    width = earlier[loop.carried[0]].width
    variance = Variance()
    if width > 1:
        variance.varying.update(var for reduction in loop.reductions for var in (*reduction.vars, *reduction.others))
    code = Control(frame, variance, width, in_parallel=True)
    merged: dict[Var, Value] = {}
    with frame.out.scope():
        for reduction in loop.reductions:
            for var, other in zip(reduction.vars, reduction.others):
                code.values.bind(var, earlier[var])
                code.values.bind(other, later[var])
        for reduction in loop.reductions:
            if reduction.overflow is not None:
                code.check(reduction.fits, reduction.overflow)
            merged.update((var, code.values.at_width(e, width)) for var, e in zip(reduction.vars, reduction.merged))
    return merged


class _Lanes(Control):
    def __init__(self, frame: Frame, variance: Variance, width: int, element: Type) -> None:
        super().__init__(frame, variance, width, in_parallel=True)
        # Across branches, LLVM would pack a vector of bools into narrow integers and unpack it again.
        self._mask_type = Type.BOOL if frame.unit.machine.mask_registers else SIGNED[element.size]
        # The active lanes, where control flow joins.
        self._active = self.out.slot(self._mask_type, width)
        # The lanes that wait at the end of each divergent block.
        self._waiting: dict[ir.Label, Slot] = {}
        self._keeps_idle_lanes: frozenset[Var] = frozenset()

    def strips(
        self, loop: LaneLoop, start: Value, stop: Value, totals: dict[Var, Value], masked: bool
    ) -> dict[Var, Value]:
        out, width = self.out, self.width
        self.slots.update((var, out.slot_with(out.splat(value, width))) for var, value in totals.items())
        self._keeps_idle_lanes = frozenset(loop.carried)

        def each(index: Value, end: str) -> None:
            self.values.bind(loop.index, index)
            self.values.bind(loop.lane, constant(0))
            self.mask = self._first_lanes(out.binary("sub", stop, index)) if masked else None
            self.fetch(loop.carried)
            self.body(loop.body)

        self.repeat(loop, start, stop, width, each)
        return {var: out.get(self.slots[var]) for var in totals}

    # Masks

    def _first_lanes(self, count: Value) -> Value:
        out, type = self.out, Type.I32 if self._mask_type is Type.BOOL else self._mask_type
        limit = self.frame.operations.convert(out.intrinsic("smin", count, constant(self.width)), type)
        return out.compare("slt", vector(range(self.width), type), out.splat(limit, self.width))

    def _lanes(self) -> Value:
        return self.mask or constant(True, Type.BOOL, self.width)

    def _nobody(self) -> Value:
        return constant(False, Type.BOOL, self.width)

    def _among_active(self, condition: Value) -> Value:
        return condition if self.mask is None else self.out.binary("and", self.mask, condition)

    def _save(self, slot: Slot, mask: Value) -> None:
        self.out.set(slot, mask if slot.type is Type.BOOL else self.out.convert("sext", mask, slot.type))

    def _restore(self, slot: Slot) -> Value:
        value = self.out.get(slot)
        return value if slot.type is Type.BOOL else self.out.compare("slt", value, 0)

    def _loses_lanes(self, code: ir.Stmt | Sequence[ir.Stmt]) -> bool:
        return not self.variance.divergent_labels.isdisjoint(effects(code).exits)

    @contextmanager
    def _joining(self, stmt: ir.Stmt) -> Iterator[None]:
        """Around a statement that is entered and left with its active lanes in their slot."""
        before = self.mask
        if self._loses_lanes(stmt):
            self._save(self._active, self._lanes())
        yield
        self.mask = self._restore(self._active) if self._loses_lanes(stmt) else before

    def _if_any_active(self, body: Sequence[ir.Stmt]) -> None:
        """Run statements for lanes of which none may be active."""
        if _is_harmless(body):
            self._run(body, guarded=False)
            return
        before = self._lanes()
        self._save(self._active, before)
        with self.out.when(self.out.any(before)):
            self.body(body)
            self._save(self._active, self._lanes())
        self.mask = self._restore(self._active) if self._loses_lanes(body) else before

    def body(self, body: Sequence[ir.Stmt]) -> None:
        self._run(body, guarded=True)

    def _run(self, body: Sequence[ir.Stmt], guarded: bool) -> None:
        for position, stmt in enumerate(body):
            self.statement(stmt)
            if guarded and stmt.BODIES and self._loses_lanes(stmt):
                self._if_any_active(body[position + 1 :])
                return

    # Statements

    def assign(self, stmt: ir.Assign) -> None:
        for var, expr in zip(stmt.vars, stmt.values):
            slot = self.slots[var]
            value = self.values.at_width(expr, slot.width)
            if self.mask is not None and (stmt in self.variance.partial or var in self._keeps_idle_lanes):
                value = self.out.select(self.mask, value, self.out.get(slot))
            self.out.set(slot, value)

    def path(self, body: ir.Body) -> None:
        before = self.mask
        with self.out.scope():
            self.body(body)
            if self.variance.divergent_labels:
                self._save(self._active, self._lanes())
        self.mask = before

    def branch(self, stmt: ir.If) -> None:
        if stmt not in self.variance.divergent:
            with self._joining(stmt):
                super().branch(stmt)
            return
        before, condition = self.mask, self.values.vector(stmt.condition)
        masks = self._among_active(condition), self._among_active(self.out.negate(condition))
        remaining = []
        for self.mask, body in zip(masks, (stmt.then, stmt.orelse)):
            self._if_any_active(body)
            remaining.append(self._lanes())
        self.mask = self.out.binary("or", *remaining) if self._loses_lanes(stmt) else before

    def block(self, stmt: ir.Block) -> None:
        if stmt not in self.variance.divergent:
            with self._joining(stmt):
                super().block(stmt)
            return
        before = self.mask
        waiting = self._waiting[stmt.label] = self.out.slot(self._mask_type, self.width)
        self._save(waiting, self._nobody())
        self.body(stmt.body)
        self.mask = self.out.binary("or", self._lanes(), self._restore(waiting)) if self._loses_lanes(stmt) else before

    def exit(self, label: ir.Label) -> None:
        if label in self.variance.divergent_labels:
            waiting = self._waiting[label]
            self._save(waiting, self.out.binary("or", self._restore(waiting), self._lanes()))
            self.mask = self._nobody()
        else:
            if self.variance.divergent_labels:
                self._save(self._active, self._lanes())
            super().exit(label)

    # Loops

    def iteration(self, loop: ir.For | ir.Loop, end: str) -> None:
        if not self._loses_lanes(loop):
            super().iteration(loop, end)
            return
        self.mask = self._restore(self._active)
        super().iteration(loop, end)
        self._save(self._active, self._lanes())
        self.out.jump_unless(self.out.any(self._lanes()), end)

    def endless_loop(self, loop: ir.Loop) -> None:
        with self._joining(loop):
            super().endless_loop(loop)

    def counted_loop(self, loop: ir.For) -> None:
        with self._joining(loop):
            if loop in self.variance.divergent:
                self._uneven_loop(loop)
            else:
                super().counted_loop(loop)

    def _uneven_loop(self, loop: ir.For) -> None:
        """Lanes that have done their iterations wait for the others."""
        out, values, before = self.out, self.values, self.mask
        counter, stop = out.slot_with(values.compact(loop.start)), values.vector(loop.stop)
        staying, running = (out.slot(self._mask_type, self.width) for _ in range(2))
        self._save(staying, self._lanes())
        self._save(running, self._lanes())
        head, end = out.label("uneven"), out.label("done")
        out.place(head)
        with out.scope():
            index = out.get(counter)
            values.bind(loop.index, index)
            entered = out.binary("and", self._restore(running), out.compare("slt", values.vector(loop.index), stop))
            out.jump_unless(out.any(entered), end)
            self.mask = entered
            self.fetch(loop.carried)
            self.body(loop.body)
            left = out.binary("xor", entered, self._lanes())
            self._save(staying, out.binary("xor", self._restore(staying), left))
            self._save(running, self._lanes())
            out.set(counter, out.binary("add", index, 1))
            self.frame.poll(constant(own_cost(loop.body) * self.width))
        out.jump(head)
        out.place(end)
        self._save(self._active, self._restore(staying))
        self.mask = before


def _is_harmless(body: Sequence[ir.Stmt]) -> bool:
    """Whether the statements may run with no lane active, and cost less than the branch that would skip them."""
    kinds = ir.Let | ir.Assign | ir.Exit | ir.If | ir.Block
    return all(isinstance(s, kinds) for s in walk.statements(body)) and own_cost(body) <= tuning.UNGUARDED_COST
