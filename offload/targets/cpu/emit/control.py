"""Statements whose control flow is the same in all lanes. Scalar code is the case of one lane."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from offload.analysis.cost.code import own_cost
from offload.analysis.memory.effects import effects
from offload.errors import InternalError
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Op, Var
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.emit.access import Element
from offload.targets.cpu.emit.allocation import Allocator
from offload.targets.cpu.emit.foreign import emit_foreign
from offload.targets.cpu.emit.frame import THREAD, Frame
from offload.targets.cpu.emit.llvm import Slot, Value, constant
from offload.targets.cpu.emit.values import Values
from offload.targets.cpu.protocol import Outcome
from offload.targets.cpu.toolchain import PIECE
from offload.targets.cpu.variance import Variance, step_along


def expectation(condition: Expr) -> bool | None:
    match condition:
        case Op("likely"):
            return True
        case Op("not", (Op("likely"),)):
            return False
    return None


class Control:
    def __init__(self, frame: Frame, variance: Variance, width: int = 1, *, in_parallel: bool) -> None:
        self.frame, self.out, self.variance, self.width = frame, frame.out, variance, width
        self.values = Values(frame.out, frame.operations, variance, width)
        self.allocator = Allocator(frame, self.values, in_parallel)
        self.slots: dict[Var, Slot] = {}
        self.block_ends: dict[ir.Label, str] = {}

    def body(self, body: Sequence[ir.Stmt]) -> None:
        for stmt in body:
            self.statement(stmt)

    def statement(self, stmt: ir.Stmt) -> None:
        values = self.values
        match stmt:
            case ir.Let():
                values.bind(stmt.var, values.compact(stmt.value))
            case ir.Assign():
                self.assign(stmt)
            case ir.Load():
                values.bind(stmt.var, self.out.splat(self.element(stmt).load(), values.width_of(stmt.var)))
            case ir.Store():
                self.element(stmt).store(values(stmt.value))
            case ir.Update():
                self.element(stmt).update(stmt.op, values(stmt.value))
            case ir.Alloc():
                assert isinstance(stmt.array.buffer, Var)
                values.bind(stmt.array.buffer, self.allocator.allocate(stmt))
            case ir.Check():
                self.check(stmt.ok, stmt.fault, stmt.values)
            case ir.Apply():
                self.apply(stmt)
            case ir.Foreign():
                self.frame.unit.borrows |= stmt.reach == "stream"
                emit_foreign(self.out, values, stmt)
            case ir.If():
                with self.results(stmt.results):
                    self.branch(stmt)
            case ir.Block():
                with self.results(stmt.results):
                    self.block(stmt)
            case ir.Task():
                with self.results(stmt.results):
                    self.body(stmt.body)
            case ir.Exit():
                self.exit(stmt.label)
            case ir.For():
                with self.results(stmt.carried, stmt.initial), self.fusing(stmt.fastmath), self.inside(stmt):
                    self.counted_loop(stmt)
            case ir.Loop():
                with self.results(stmt.carried, stmt.initial), self.inside(stmt):
                    self.endless_loop(stmt)
            case _:
                raise InternalError(f"the cpu target cannot run a {type(stmt).__name__} at {stmt.span}")

    def element(self, stmt: ir.Access) -> Element:
        return Element(self.frame, self.values, stmt.array, stmt.index)

    # Outlined helpers

    def apply(self, stmt: ir.Apply) -> None:
        self.call(stmt, (), lambda frame: Control(frame, Variance(), in_parallel=True))

    def call(self, stmt: ir.Apply, hidden: Sequence[Value], enter: Callable[..., "Control"]) -> None:
        """There is a function for each mix of scalars and vectors. `enter(frame, *hidden)` starts its code."""
        function, unit, out = stmt.function, self.frame.unit, self.out
        args = [*map(self.values, stmt.args), *hidden]
        slots = [out.slot(var.type, self.values.width_of(var)) for var in stmt.results]
        key = function, *(arg.spelling for arg in args)
        if key not in unit.outlined:
            unit.outlined[key] = f"{PIECE if function.name == PIECE else 'outlined'}{len(unit.outlined)}"
            parameters = [arg._replace(name=f"%given{k}") for k, arg in enumerate(args)]
            places = [slot._replace(address=f"%result{k}") for k, slot in enumerate(slots)]
            code = enter(Frame(unit), *parameters[len(stmt.args) :])
            code._outlined(unit.outlined[key], function, parameters, places)
        listed = ", ".join(map(str, [THREAD, *args, *(Value(slot.address, Type.BUFFER) for slot in slots)]))
        with self.frame.lending_fuel():
            goes_on = out.emit(Type.BOOL, 1, f"call i1 @{unit.outlined[key]}({listed})")
        self.frame.unwind_unless(goes_on)
        for var, slot in zip(stmt.results, slots):
            self.values.bind(var, out.get(slot))

    def _outlined(self, name: str, function: ir.Function, parameters: Sequence[Value], places: Sequence[Slot]) -> None:
        for var, value in zip(function.parameters, parameters):
            self.values.bind(var, value)
        self.frame.poll(constant(own_cost([stmt for stmt in function.body if not isinstance(stmt, ir.Apply)])))
        self.body(function.body[:-1])
        for place, result in zip(places, walk.uses(function.body[-1])):
            self.out.set(place, self.values.at_width(result, place.width))
        self.frame.define(name, [*parameters, *(Value(place.address, Type.BUFFER) for place in places)], "noinline")

    # Variables

    @contextmanager
    def results(self, variables: Sequence[Var], initial: Sequence[Expr] = ()) -> Iterator[None]:
        """Around a statement that assigns `variables`, which then come into scope."""
        for position, var in enumerate(variables):
            width = self.values.width_of(var)
            first = self.values.at_width(initial[position], width) if initial else constant(0, var.type, width)
            self.slots[var] = self.out.slot_with(first)
        with self.out.scope():
            yield
        self.fetch(variables)

    def fetch(self, variables: Sequence[Var]) -> None:
        for var in variables:
            self.values.bind(var, self.out.get(self.slots[var]))

    def assign(self, stmt: ir.Assign) -> None:
        for var, value in zip(stmt.vars, stmt.values):
            self.out.set(self.slots[var], self.values.at_width(value, self.slots[var].width))

    @contextmanager
    def fusing(self, allowed: bool) -> Iterator[None]:
        operations = self.frame.operations
        outer, operations.fuses = operations.fuses, allowed
        yield
        operations.fuses = outer

    @contextmanager
    def inside(self, loop: ir.For | ir.Loop) -> Iterator[None]:
        outer, self.values.loop = self.values.loop, loop
        yield
        self.values.loop = outer

    # Branches

    def check(self, ok: Expr, fault: ir.Fault, shown: tuple[Expr, ...] = ()) -> None:
        with self.out.when(self.out.negate(self.out.reduce("and", self.values(ok))), expected=False):
            self.frame.finish(Outcome(fault, shown), [self.values.scalar(expr) for expr in shown])

    def branch(self, stmt: ir.If) -> None:
        out = self.out
        then, orelse, end = out.label("then"), out.label("else"), out.label("end")
        out.branch(self.values.scalar(stmt.condition), then, orelse, expectation(stmt.condition))
        for label, body in ((then, stmt.then), (orelse, stmt.orelse)):
            out.place(label)
            self.path(body)
            out.jump(end)
        out.place(end)

    def path(self, body: ir.Body) -> None:
        """Statements that do not always run."""
        with self.out.scope():
            self.body(body)

    def block(self, stmt: ir.Block) -> None:
        end = self.block_ends[stmt.label] = self.out.label("after")
        self.path(stmt.body)
        self.out.place(end)

    def exit(self, label: ir.Label) -> None:
        self.out.jump(self.block_ends[label])

    # Loops

    def iteration(self, loop: ir.For | ir.Loop, end: str) -> None:
        """One pass through the body, which may jump to the `end` of the loop."""
        self.fetch(loop.carried)
        self.body(loop.body)

    def endless_loop(self, loop: ir.Loop) -> None:
        out = self.out
        head, end = out.label("loop"), out.label("done")
        out.place(head)
        with out.scope():
            self.iteration(loop, end)
            self.frame.poll(constant(own_cost(loop.body)))
        out.jump(head)
        out.place(end)

    def counted_loop(self, loop: ir.For) -> None:
        def each(index: Value, end: str) -> None:
            self.values.bind(loop.index, index)
            self.iteration(loop, end)

        self.repeat(loop, self.values.scalar(loop.start), self.values.scalar(loop.stop), 1, each)

    def repeat(self, loop: ir.For, start: Value, stop: Value, step: int, each: Callable[[Value, str], None]) -> None:
        """Call `each` to write the body, which takes `step` iterations of `loop` at a time."""
        out, frame = self.out, self.frame
        counter, end = out.slot_with(start), out.label("done")

        def run_until(limit: Value, cost: int | None = None) -> None:
            head, after = out.label("for"), out.label("next")
            out.place(head)
            with out.scope():
                index = out.get(counter)
                each(index, end)
                if cost is not None:
                    frame.poll(constant(cost))
                if loop.index.high + step <= Type.I64.high:
                    following = out.binary("add nsw", index, step)
                    goes_on = out.compare("slt", following, limit)
                else:
                    following = out.binary("add", index, step)
                    goes_on = out.compare("ugt", out.binary("sub", limit, index), step)
                out.set(counter, following)
                out.branch(goes_on, head, after)
            out.place(after)

        out.jump_unless(out.compare("slt", start, stop), end)
        cost = own_cost(loop.body)
        most = ops.sub(loop.stop, loop.start).high
        with out.scope():
            if effects(loop.body).loops or effects(loop.body).host:
                run_until(stop, cost * step)
            elif most * cost <= tuning.STRETCH_COST:
                frame.spend(constant(max(most, 0) * cost))
                run_until(stop)
            elif cost <= tuning.UNWATCHED_COST and _walks_memory(loop):
                frame.spend(out.binary("mul", out.binary("sub", stop, start), cost))
                run_until(stop)
            else:
                stretch = out.label("stretch")
                out.place(stretch)
                first, longest = out.get(counter), max(tuning.STRETCH_COST // (cost * step), 1) * step
                length = out.intrinsic("umin", out.binary("sub", stop, first), constant(longest))
                frame.poll(out.binary("mul", length, cost))
                limit = out.binary("add", first, length)
                run_until(limit)
                out.branch(out.compare("slt", limit, stop), stretch, end)
        out.place(end)


def _walks_memory(loop: ir.For) -> bool:
    """Whether the loop cannot be longer than an array, which makes it short enough to go unwatched."""
    accesses = (s for s in loop.body if isinstance(s, ir.Load | ir.Store) and not s.array.overlaps_itself)
    return any(step_along(loop, subscript) is ops.ONE for stmt in accesses for subscript in stmt.index)
