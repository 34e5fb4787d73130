"""A whole program: its entry, its recursive functions, and a function for the body of each `Fork`."""

from collections.abc import Sequence
from functools import partial

from offload.analysis.cost.code import own_cost
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var, ordered
from offload.ir.generated import Later
from offload.ir.heap import Heap
from offload.ir.types import Type
from offload.passes.tasks.probes import Timed
from offload.targets.cpu import blocks
from offload.targets.cpu.emit.control import Control
from offload.targets.cpu.emit.frame import PARAMETERS, STACK_FLOOR, THREAD, Frame
from offload.targets.cpu.emit.heap import emit_heap_step
from offload.targets.cpu.emit.lanes import emit_lane_loop
from offload.targets.cpu.emit.llvm import Builder, Value, constant
from offload.targets.cpu.emit.unit import Unit
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.protocol import Emitted, Outcome, RunHost
from offload.targets.cpu.statements import Fork, LaneLoop, Pace, ThreadCount
from offload.targets.cpu.toolchain import UNIQUE
from offload.targets.cpu.variance import Variance

# The words that a function gets: the call's arguments, a fork's captures, or a recursive function's arguments.
_GIVEN = Value("%given", Type.BUFFER)


def emit_functions(unit: Unit) -> None:
    _Function(Frame(unit), in_parallel=unit.is_entry).main(unit.program)
    for number, function in enumerate(unit.program.functions):
        _Function(Frame(unit, recursive=True), in_parallel=False).recursive(function, f"function{number}")


def emit(program: ir.Program, machine: Machine, arrays_on_stack: bool = True) -> Emitted:
    emit_functions(unit := Unit(program, machine, arrays_on_stack))
    entry = Builder(unit.module)
    words, serve = entry.stack(f"[{unit.longest_outcome} x i64]"), Value("%serve", Type.BUFFER)
    # As much again is left for spilled registers and for what the code calls.
    needed = constant(2 * unit.stack_bytes)
    run = entry.invocation("ptr", "offload.run", [Value("@main", Type.BUFFER), _GIVEN, serve, words, needed])
    entry.end_block(f"ret {entry.emit(Type.BUFFER, 1, run)}")
    entry.define(f"ptr @{UNIQUE}({_GIVEN}, {serve})")
    on_heap = Later(emit, program, machine, False) if unit.stack_bytes else None
    return Emitted(unit.module.text(), list(unit.outcomes), unit.services, on_heap, unit.borrows)


class _Function(Control):
    """Scalar code, which alone may fork, start lanes, recurse and call Python."""

    def __init__(self, frame: Frame, *, in_parallel: bool) -> None:
        super().__init__(frame, Variance(), in_parallel=in_parallel)
        self.unit = frame.unit

    def main(self, program: ir.Program) -> None:
        self._receive(_GIVEN, program.scalars)
        self._receive_arrays(program)
        if self.unit.inherited:
            inherited = self.out.stack(f"[{len(self.unit.inherited)} x i64]")
            self.frame.write_words(inherited, self._scalars(self.unit.inherited))
            self.frame.write_words(THREAD, [inherited], PARAMETERS)
        self.body(program.body)
        self.frame.define("main", [_GIVEN])

    def recursive(self, function: ir.Function, name: str) -> None:
        """Its results replace its arguments."""
        out, frame = self.out, self.frame
        depth = out.convert("ptrtoint", _GIVEN, Type.I64)
        with out.when(out.compare("ult", depth, frame.read_word(THREAD, STACK_FLOOR, Type.I64)), expected=False):
            frame.finish(Outcome(ir.Fault(RecursionError, "maximum recursion depth exceeded", function.span), ()), [])
        frame.poll(constant(own_cost(function.body)))
        self._receive(frame.read_word(THREAD, PARAMETERS, Type.BUFFER), self.unit.inherited)
        self._receive(_GIVEN, function.parameters)
        self.body(function.body)
        frame.define(name, [_GIVEN], '"disable-tail-calls"="true"')

    def part(self, fork: Fork, captures: Sequence[Var]) -> str:
        index, seat = Value("%part", Type.I64), Value("%seat", Type.I64)
        self._receive(_GIVEN, captures)
        self.values.bind(fork.index, index)
        self.values.bind(fork.seat, seat)
        self.frame.poll(constant(own_cost(fork.body)))
        self.body(fork.body)
        name = f"part{len(self.unit.module.definitions)}"
        self.frame.define(name, [_GIVEN, index, seat])
        return name

    def _receive(self, words: Value, variables: Sequence[Var]) -> None:
        for var, value in zip(variables, self.frame.read_words(words, variables)):
            self.values.bind(var, value)

    def _receive_arrays(self, program: ir.Program) -> None:
        """Arrays that share a buffer count their offsets from an aligned address below all their first elements."""
        out, read = self.out, self.frame.read_word
        objects = [read(_GIVEN, len(program.scalars) + k, Type.BUFFER) for k in range(len(program.arrays))]
        firsts = [read(out.offset(pointer, blocks.DATA_FIELD), 0, Type.BUFFER) for pointer in objects]
        bases: dict[Expr, Value] = {}
        for array, first in zip(program.arrays, firsts):
            if isinstance(array.offset, Var):
                aligned = out.binary("and", out.convert("ptrtoint", first, Type.I64), -16)
                bases[array.buffer] = out.intrinsic("umin", bases.get(array.buffer, aligned), aligned)
        for array, pointer, first in zip(program.arrays, objects, firsts):
            if isinstance(array.offset, Var):
                base = bases[array.buffer]
                self._define(
                    array.offset, out.binary("sub", out.convert("ptrtoint", first, Type.I64), base), array.unit
                )
                first = out.convert("inttoptr", base, Type.BUFFER)
            self._define(array.buffer, first)
            shape = read(out.offset(pointer, blocks.SHAPE_FIELD), 0, Type.BUFFER)
            strides = read(out.offset(pointer, blocks.STRIDES_FIELD), 0, Type.BUFFER)
            for axis in range(array.rank):
                self._define(array.shape[axis], read(shape, axis, Type.I64))
            for axis in range(array.rank):
                self._define(array.strides[axis], read(strides, axis, Type.I64), array.unit)

    def _define(self, part: Expr, value: Value, unit: int = 1) -> None:
        """Bind a part of an array, if it is a variable without a value."""
        if isinstance(part, Var) and part not in self.out.known:
            self.values.bind(part, value if unit == 1 else self.out.binary("ashr", value, unit.bit_length() - 1))

    def _scalars(self, values: Sequence[Expr | ir.Array]) -> list[Value]:
        return [self.values.scalar(expr) for expr in walk.parts(tuple(values))]

    def statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case LaneLoop():
                with self.fusing(stmt.fastmath):
                    emit_lane_loop(self, stmt)
            case Fork():
                self._fork(stmt)
            case ThreadCount():
                call = self.out.invocation("i64", "offload.threads", [], "willreturn memory(none)")
                self.values.bind(stmt.var, self.out.pure(Type.I64, 1, call))
            case Pace():
                self._pace(stmt)
            case Timed():
                self._probe(stmt.log, 2 * stmt.site)
                super().statement(stmt)
                self._probe(stmt.log, 2 * stmt.site + 1)
            case ir.Host():
                self._host(stmt)
            case Heap():
                emit_heap_step(self.frame, self.values, stmt)
            case ir.Procedure():
                self.call(ir.Apply(stmt.callee, stmt.args, stmt.results), (), partial(_Function, in_parallel=True))
            case ir.Call():
                self._call(stmt)
            case ir.Return() if self.frame.recursive:
                self.frame.write_words(_GIVEN, self._scalars(stmt.values))
                self.frame.leave()
            case ir.Return(fault=None) if self.unit.is_entry:
                self.frame.leave()
            case ir.Return():
                self.frame.finish(Outcome(stmt.site, stmt.values), self._scalars(stmt.values))
            case _:
                super().statement(stmt)

    def _probe(self, log: Expr, event: int) -> None:
        self.out.do(self.out.invocation("void", "offload.probe", [self.values.scalar(log), constant(event)]))

    def _pace(self, pace: Pace) -> None:
        """The record has room for a `%Pace` of `native/pacing.ll`."""
        record = Value(f"@pace{pace.loop}", Type.BUFFER)
        self.unit.module.declarations[record.name] = f"{record.name} = internal global [16 x i64] zeroinitializer"
        call = self.out.invocation("i64", "offload.pace", [THREAD, record, *self._scalars([pace.work, pace.threads])])
        self.values.bind(pace.var, self.out.emit(Type.I64, 1, call))

    def _fork(self, fork: Fork) -> None:
        captures = ordered(walk.free_vars(fork.body) - {fork.index, fork.seat})
        function = Value("@" + _Function(Frame(self.unit), in_parallel=True).part(fork, captures), Type.BUFFER)
        sharing = self._scalars([fork.stop, fork.seats, fork.is_short])
        args = [THREAD, function, self.frame.stage(self._scalars(captures)), *sharing]
        self._hand_over(self.out.invocation("i1", "offload.fork", args))

    def _call(self, call: ir.Call) -> None:
        number = [function.name for function in self.unit.program.functions].index(call.function)
        words = self.frame.stage(self._scalars(call.args), len(call.results))
        self._hand_over(f"call i1 @function{number}({THREAD}, {words})")
        self._receive(words, call.results)

    def _hand_over(self, call: str) -> None:
        with self.frame.lending_fuel():
            goes_on = self.out.emit(Type.BOOL, 1, call)
        self.frame.unwind_unless(goes_on)

    def _host(self, host: ir.Host) -> None:
        live = self.allocator.live_blocks(host) if effects(host).allocates else None
        if live is not None:
            self.allocator.forget_recent()
        service = RunHost(host, None if live is None else len(live))
        answer = self.frame.ask(service, [*self._scalars(host.operands), *(live or ())], service.answer)
        for part, value in zip(service.answer, answer):
            self._define(part, value)
