"""The body of a `LaneLoop`, where lanes may part ways.

Lanes that part run one after another under masks. Whatever touches memory or may fail runs only if a lane is active.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from offload.analysis.cost.code import own_cost
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Op, Var
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.emit.control import Control
from offload.targets.cpu.emit.frame import Frame
from offload.targets.cpu.emit.llvm import Builder, Slot, Value, constant, vector
from offload.targets.cpu.emit.masks import Mask, Masks
from offload.targets.cpu.emit.squares import Square, squares
from offload.targets.cpu.protocol import Outcome
from offload.targets.cpu.statements import LaneLoop, Lanes
from offload.targets.cpu.stores import store_groups
from offload.targets.cpu.variance import Variance


def emit_lane_loop(outer: Control, loop: LaneLoop) -> None:
    """Each lane reduces its own iterations. Halves are merged down to the tail's width, and then to one lane."""
    out, frame, plan = outer.out, outer.frame, loop.schedule
    assert isinstance(plan, Lanes)
    variance = Variance(loop)
    start = outer.values.scalar(loop.start)
    stop = out.intrinsic("smax", start, outer.values.scalar(loop.stop))
    totals = dict(zip(loop.carried, map(outer.values.scalar, loop.seeds)))
    if plan.steps_back:
        start = _overlapping_strips(_Lanes(frame, variance, plan.width, plan.element), loop, start, stop)
    elif plan.gives_up:
        totals, start = _Lanes(frame, variance, plan.width, plan.element).strips_while_busy(loop, start, stop, totals)
        totals = _fold(frame, loop, totals, 1)
    elif plan.whole_strips:
        end = _end_of_whole_strips(out, start, stop, plan.width)
        totals = _Lanes(frame, variance, plan.width, plan.element).strips(loop, start, end, totals, masked=False)
        start, totals = end, _fold(frame, loop, totals, plan.tail)
    length = ops.sub(loop.stop, loop.start)
    if not plan.whole_strips or length.low != length.high or length.low % plan.width:
        if plan.tail > 1:
            totals = _Lanes(frame, variance, plan.tail, plan.element).strips(loop, start, stop, totals, masked=True)
        else:
            totals = _Lanes(frame, Variance(), 1, plan.element).strips(loop, start, stop, totals, masked=False)
    totals = _fold(frame, loop, totals, 1)
    if loop.initial != loop.seeds:
        totals = _merge(frame, loop, dict(zip(loop.carried, map(outer.values.scalar, loop.initial))), totals)
    for var, value in totals.items():
        outer.values.bind(var, value)


def _end_of_whole_strips(out: Builder, start: Value, stop: Value, width: int) -> Value:
    return out.binary("sub", stop, out.binary("and", out.binary("sub", stop, start), width - 1))


def _overlapping_strips(lanes: "_Lanes", loop: LaneLoop, start: Value, stop: Value) -> Value:
    """Gives where the tail starts."""
    out = lanes.out
    end = _end_of_whole_strips(out, start, stop, lanes.width)
    has_strips = out.compare("ne", start, end)
    with out.when(has_strips):
        first, limit, again, done = out.slot_with(start), out.slot_with(end), out.label("again"), out.label("done")
        out.place(again)
        reached = out.get(limit)
        lanes.strips(loop, out.get(first), reached, {}, masked=False)
        out.set(first, out.binary("sub", stop, lanes.width))
        out.set(limit, stop)
        out.branch(out.compare("eq", reached, stop), done, again)
        out.place(done)
    return out.select(has_strips, stop, start)


def _fold(frame: Frame, loop: ir.For, totals: dict[Var, Value], width: int) -> dict[Var, Value]:
    while totals and totals[loop.carried[0]].width > width:
        low, high = (dict(zip(totals, halves)) for halves in zip(*map(frame.out.halves, totals.values())))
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
        self._masks, self._element = Masks(self.out, width, frame.unit.machine, element), element
        # The active lanes, where control flow joins.
        self._active = self._masks.slot()
        # The lanes that wait at the end of each divergent block.
        self._waiting: dict[ir.Label, Slot] = {}
        self._keeps_idle_lanes: frozenset[Var] = frozenset()
        # For strips that may give up: how far the lanes are ahead of scalar code, and the first iteration not yet run.
        self._lead: Slot | None = None
        self._reached: Slot | None = None

    def strips_while_busy(
        self, loop: LaneLoop, start: Value, stop: Value, totals: dict[Var, Value]
    ) -> tuple[dict[Var, Value], Value]:
        """Gives where the strips ended too."""
        self._lead, self._reached = self.out.slot_with(constant(0)), self.out.slot_with(start)
        return self.strips(loop, start, stop, totals, masked=True), self.out.get(self._reached)

    def _count_busy(self) -> None:
        if self._lead:
            out = self.out
            busy = out.convert("zext", out.reduce("add", out.convert("zext", self._lanes.bools, Type.U8)), Type.I64)
            gained = out.binary("sub", out.binary("mul", busy, tuning.MOST_LANES_PER_BUSY), self.width)
            out.set(self._lead, out.binary("add", out.get(self._lead), gained))

    def strips(
        self, loop: LaneLoop, start: Value, stop: Value, totals: dict[Var, Value], masked: bool
    ) -> dict[Var, Value]:
        out, width = self.out, self.width
        self.slots.update((var, out.slot_with(out.splat(value, width))) for var, value in totals.items())
        self._keeps_idle_lanes = frozenset(loop.carried)

        def each(index: Value, end: str) -> None:
            self.values.bind(loop.index, index)
            self.values.bind(loop.lane, constant(0))
            self.values.mask = self._first_lanes(out.binary("sub", stop, index)) if masked else None
            self.fetch(loop.carried)
            self.body(loop.body)
            if self._lead and self._reached:
                count = out.intrinsic("umin", out.binary("sub", stop, index), constant(width))
                out.set(self._reached, out.binary("add", index, count))
                out.jump_unless(out.compare("sge", out.get(self._lead), 0), end)

        self.repeat(loop, start, stop, width, each)
        return {var: out.get(self.slots[var]) for var in totals}

    # Masks

    def _first_lanes(self, count: Value) -> Mask:
        out, type = self.out, Type.I32 if self._masks.type is Type.BOOL else self._masks.type
        limit = self.frame.operations.convert(out.intrinsic("umin", count, constant(self.width)), type)
        return self._masks.of(out.compare("slt", vector(range(self.width), type), out.splat(limit, self.width)))

    def _where(self, condition: Expr, depth: int = 6) -> Mask:
        match condition:
            case Op("and", (a, b)) if depth:
                return self._where(a, depth - 1) & self._where(b, depth - 1)
            case Op("or", (a, b)) if depth:
                return self._where(a, depth - 1) | self._where(b, depth - 1)
            case Op("not", (a,)):
                return self._masks.everybody - self._where(a, depth)
        return self._masks.of(self.values(condition))

    @property
    def _lanes(self) -> Mask:
        return self.values.mask or self._masks.everybody

    @contextmanager
    def _joining(self, code: ir.Stmt | Sequence[ir.Stmt]) -> Iterator[None]:
        """Around code whose paths all end with their active lanes in their slot."""
        before = self.values.mask
        self._lanes.save(self._active)
        yield
        self.values.mask = self._masks.restore(self._active) if self.variance.loses_lanes(code) else before

    def _if_any_active(self, body: Sequence[ir.Stmt]) -> None:
        """Run statements for lanes of which none may be active."""
        if _is_harmless(body):
            with self.out.scope():
                super().body(body)
            return
        with self._joining(body), self.out.when(self._lanes.any()):
            self.path(body)

    def body(self, body: Sequence[ir.Stmt]) -> None:
        groups = store_groups(body, self.variance) if self.values.mask is None else {}
        found = squares(body, self.variance, self.width) if self.values.mask is None and self.width > 1 else ()
        square_of = {member: square for square in found for member in square}
        for position, stmt in enumerate(body):
            if stmt in square_of:
                self._square(square_of[stmt], body[:position], body[position + 1 :])
            elif stmt not in groups:
                self.statement(stmt)
            elif stmt is groups[stmt][-1]:
                self.element(groups[stmt][0]).interleave([self.values(store.value) for store in groups[stmt]])
            if stmt.BODIES and self.variance.loses_lanes(stmt):
                self._if_any_active(body[position + 1 :])
                return

    def _square(self, members: list[ir.Load | ir.Store], before: Sequence[ir.Stmt], after: Sequence[ir.Stmt]) -> None:
        """All the loads are made at the first of them, and all the stores at the last."""
        square = Square(self.frame, self.values, members[0].array, members[0].index)
        if (loads := [each for each in members if isinstance(each, ir.Load)]) and {*loads}.isdisjoint(before):
            for load, value in zip(loads, square.load_all()):
                self.values.bind(load.var, value)
        if (stores := [each for each in members if isinstance(each, ir.Store)]) and {*stores}.isdisjoint(after):
            square.store_all([self.values(store.value) for store in stores])

    def path(self, body: Sequence[ir.Stmt]) -> None:
        before = self.values.mask
        with self.out.scope():
            self.body(body)
            self._lanes.save(self._active)
        self.values.mask = before

    # Statements

    def assign(self, stmt: ir.Assign) -> None:
        for var, expr in zip(stmt.vars, stmt.values):
            slot = self.slots[var]
            value = self.values.at_width(expr, slot.width)
            if self.values.mask is not None and (stmt in self.variance.partial or var in self._keeps_idle_lanes):
                value = self.out.select(self.values.mask.bools, value, self.out.get(slot))
            self.out.set(slot, value)

    def apply(self, stmt: ir.Apply) -> None:
        if not self.variance.varies(*stmt.args):
            super().apply(stmt)
            return

        def enter(frame: Frame, active: Value) -> Control:
            # Arguments that differ between lanes act as a loop's carried variables do.
            varying = tuple(var for var, arg in zip(stmt.function.parameters, stmt.args) if self.variance.varies(arg))
            once = ir.For(Var("lane", Type.I64), ops.ZERO, ops.ONE, stmt.function.body, varying)
            lanes = _Lanes(frame, Variance(once), self.width, self._element)
            lanes.values.mask = Mask(lanes._masks, active)
            return lanes

        self.call(stmt, [self._lanes.bits], enter)

    def check(self, ok: Expr, fault: ir.Fault, shown: tuple[Expr, ...] = ()) -> None:
        if not self.variance.varies(ok, *shown):
            super().check(ok, fault, shown)
            return
        out, width, failed = self.out, self.width, self._lanes - self._where(ok)
        with out.when(failed.any(), expected=False):
            numbers = out.select(failed.bools, vector(range(width), Type.I32), constant(width, Type.I32, width))
            lane = out.reduce("umin", numbers)
            self.frame.finish(Outcome(fault, shown), [out.extract(self.values(expr), lane) for expr in shown])

    def branch(self, stmt: ir.If) -> None:
        if stmt not in self.variance.divergent:
            with self._joining(stmt):
                super().branch(stmt)
            return
        before, lanes, chosen = self.values.mask, self._lanes, self._where(stmt.condition)
        remaining = self._masks.nobody
        for mask, body in ((lanes & chosen, stmt.then), (lanes - chosen, stmt.orelse)):
            self.values.mask = mask
            self._if_any_active(body)
            remaining |= self._lanes
        self.values.mask = remaining if self.variance.loses_lanes(stmt) else before

    def block(self, stmt: ir.Block) -> None:
        if stmt not in self.variance.divergent:
            with self._joining(stmt):
                super().block(stmt)
            return
        before = self.values.mask
        waiting = self._waiting[stmt.label] = self._masks.slot()
        self._masks.nobody.save(waiting)
        self.body(stmt.body)
        self.values.mask = self._lanes | self._masks.restore(waiting) if self.variance.loses_lanes(stmt) else before

    def exit(self, label: ir.Label) -> None:
        if label in self.variance.divergent_labels:
            waiting = self._waiting[label]
            (self._masks.restore(waiting) | self._lanes).save(waiting)
            self.values.mask = self._masks.nobody
        else:
            self._lanes.save(self._active)
            super().exit(label)

    # Loops

    def iteration(self, loop: ir.For | ir.Loop, end: str) -> None:
        """The loop ends as soon as its last lane has left."""
        if self.variance.loses_lanes(loop):
            self.values.mask = self._masks.restore(self._active)
            self._count_busy()
        self.fetch(loop.carried)
        for stmt in loop.body:
            if not self.variance.loses_lanes(stmt):
                self.statement(stmt)
            elif isinstance(stmt, ir.If) and stmt in self.variance.divergent and not (stmt.orelse or stmt.results):
                self._way_out(stmt, end)
            else:
                self.statement(stmt)
                self._end_unless_any(end)
        self._lanes.save(self._active)

    def _way_out(self, stmt: ir.If, end: str) -> None:
        """In most iterations no lane leaves, and then the masks and results stay as they are."""
        lanes, chosen = self._lanes, self._where(stmt.condition)
        with self._joining(stmt), self.out.when((lanes & chosen).any(), expected=False):
            self.values.mask = lanes & chosen
            self.body(stmt.then)
            self.values.mask = (lanes - chosen) | self._lanes
            self._end_unless_any(end)

    def _end_unless_any(self, end: str) -> None:
        self._lanes.save(self._active)
        self.out.jump_unless(self._lanes.any(), end)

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
        out, values, masks = self.out, self.values, self._masks
        counter, stop = out.slot_with(values.compact(loop.start)), values.vector(loop.stop)
        staying, running = masks.slot(), masks.slot()
        self._lanes.save(staying)
        self._lanes.save(running)
        head, end = out.label("uneven"), out.label("done")
        out.place(head)
        with out.scope():
            index = out.get(counter)
            values.bind(loop.index, index)
            self.values.mask = entered = masks.restore(running) & masks.of(
                out.compare("slt", values.vector(loop.index), stop)
            )
            out.jump_unless(entered.any(), end)
            self._count_busy()
            self.fetch(loop.carried)
            self.body(loop.body)
            (masks.restore(staying) - (entered - self._lanes)).save(staying)
            self._lanes.save(running)
            out.set(counter, out.binary("add", index, 1))
            self.frame.poll(constant(own_cost(loop.body) * self.width))
        out.jump(head)
        out.place(end)
        masks.restore(staying).save(self._active)


def _is_harmless(body: Sequence[ir.Stmt]) -> bool:
    """Whether the statements may run with no lane active, and cost less than the branch that would skip them."""
    kinds = ir.Let | ir.Assign | ir.Exit | ir.If | ir.Block
    inside = list(walk.statements(body))
    # Divisions queue for one unit, which the rest of the loop may need too.
    divisions = sum(expr.op == "div" for expr in walk.operations(inside))
    return all(isinstance(s, kinds) for s in inside) and own_cost(body) <= tuning.UNGUARDED_COST and divisions < 2
