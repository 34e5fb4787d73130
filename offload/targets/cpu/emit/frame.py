"""One native function: how it ends, talks to Python, and stays interruptible.

Each takes its thread's `%Thread` of `native/calls.ll`, and returns whether the call goes on.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.emit.llvm import Builder, Slot, Value, constant, spell
from offload.targets.cpu.emit.operations import Operations
from offload.targets.cpu.emit.unit import Unit
from offload.targets.cpu.protocol import Outcome, Service

THREAD = Value("%thread", Type.BUFFER)
_FUEL, STACK_FLOOR, PARAMETERS = (0, 1, 2)
_WORDS = Value("%words", Type.BUFFER)
_BLOCKS = Value("%blocks", Type.BUFFER)


def _word_type(type: Type) -> Type:
    return Type.F64 if type.is_float else type if type is Type.BUFFER else Type.I64


SCRAP_REACH = 56


class Frame:
    def __init__(self, unit: Unit, *, recursive: bool = False) -> None:
        self.unit, self.recursive = unit, recursive
        self.out = Builder(unit.module)
        self.operations = Operations(self.out, unit.machine)
        self.stack_bytes = 0
        # Instructions that run on every way out.
        self.on_leaving: list[str] = []
        self._block_count = 0
        self._word_count = 1
        self._scrap: Slot | None = None
        self._fuel = self.out.slot_with(self.read_word(THREAD, _FUEL, Type.I64))
        self._goes_on = self.out.slot(Type.BOOL, cleared=True)

    def define(self, name: str, parameters: Iterable[Value], attributes: str = "") -> None:
        out = self.out
        self.leave()
        out.place("unwind")
        self.write_words(THREAD, [out.get(self._fuel)])
        for instruction in self.on_leaving:
            out.do(instruction)
        if self._block_count:
            out.stack(f"[{2 * self._block_count} x i64]", _BLOCKS.name, cleared=True)
            out.do(out.invocation("void", "offload.release", [_BLOCKS, constant(self._block_count)]))
        out.end_block(f"ret {out.get(self._goes_on)}")
        out.stack(f"[{self._word_count} x i64]", _WORDS.name)
        listed = ", ".join([f"ptr noalias {THREAD.name}", *map(str, parameters)])
        out.define(f"internal i1 @{name}({listed}) nounwind {attributes}")

    def leave(self) -> None:
        self.out.set(self._goes_on, constant(True, Type.BOOL))
        self.out.jump("unwind")

    def unwind_unless(self, goes_on: Value) -> None:
        self.out.jump_unless(goes_on, "unwind", expected=True)

    def private_block(self) -> tuple[Slot, Slot]:
        """The address and the size of a block that is freed on the way out.

        They stay in memory: as variables, each would need a value on each path that unwinds.
        """
        self._block_count += 1
        address, size = (self.out.offset(_BLOCKS, 2 * self._block_count - k, 8).name for k in (2, 1))
        return Slot(address, Type.BUFFER, 1), Slot(size, Type.I64, 1)

    # Words

    def read_word(self, words: Value, position: int, type: Type) -> Value:
        wide = _word_type(type)
        word = self.out.emit(wide, 1, f"load {spell(wide)}, {self.out.offset(words, position, 8)}")
        return self.operations.convert(word, type)

    def read_words(self, words: Value, exprs: Iterable[Expr]) -> list[Value]:
        return [self.read_word(words, position, expr.type) for position, expr in enumerate(exprs)]

    def write_words(self, words: Value, values: Iterable[Value], start: int = 0) -> None:
        for position, value in enumerate(values, start):
            word = self.operations.convert(value, _word_type(value.type))
            self.out.do(f"store {word}, {self.out.offset(words, position, 8)}")

    def stage(self, values: Sequence[Value], room: int = 0) -> Value:
        """Put values into words that stay until the next use."""
        self._word_count = max(self._word_count, len(values), room)
        self.write_words(_WORDS, values)
        return _WORDS

    def scrap(self) -> Value:
        """A word whose contents mean nothing, as do those of the `SCRAP_REACH` bytes on each side of it."""
        self._scrap = self._scrap or self.out.slot(Type.I64, SCRAP_REACH // 4 + 2, cleared=True)
        return self.out.offset(Value(self._scrap.address, Type.BUFFER), SCRAP_REACH)

    # Python

    def finish(self, outcome: Outcome, values: Sequence[Value]) -> None:
        words = self.stage([constant(self.unit.outcome(outcome)), *values])
        self.out.do(self.out.invocation("void", "offload.finish", [THREAD, words, constant(1 + len(values))]))
        self.out.jump("unwind")

    def ask(
        self, service: Service, values: Sequence[Value], answer: Sequence[Expr], *more: Value, through: str = "callback"
    ) -> list[Value]:
        """The shared function that it goes `through` may answer by itself, from `more` arguments."""
        words = self.stage([constant(self.unit.service(service)), *values], len(answer))
        call = self.out.invocation("i1", f"offload.{through}", [THREAD, words, constant(1 + len(values)), *more])
        self.unwind_unless(self.out.emit(Type.BOOL, 1, call))
        return self.read_words(words, answer)

    # Fuel

    def spend(self, cost: Value) -> None:
        self.out.set(self._fuel, self.out.binary("sub", self.out.get(self._fuel), cost))

    def poll(self, cost: Value) -> None:
        """Spend fuel, and when none is left, look whether the call should stop."""
        out = self.out
        self.spend(cost)
        with out.when(out.compare("slt", out.get(self._fuel), 0), expected=False):
            out.set(self._fuel, constant(tuning.FUEL))
            touches = "cold memory(argmem: readwrite, inaccessiblemem: readwrite)"
            call = out.invocation("preserve_mostcc i1", "offload.poll", [THREAD], touches)
            self.unwind_unless(out.emit(Type.BOOL, 1, call))

    @contextmanager
    def lending_fuel(self) -> Iterator[None]:
        """For a call of other generated code."""
        self.write_words(THREAD, [self.out.get(self._fuel)])
        yield
        self.out.set(self._fuel, self.read_word(THREAD, _FUEL, Type.I64))
