"""The C-family printer with what hardware adds: narrow integers, on-chip memories, channels and loop directives."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.types import Type
from offload.targets.cfamily.dialect import Dialect
from offload.targets.cfamily.expressions import Speller, operand
from offload.targets.cfamily.names import Names
from offload.targets.cfamily.nodes import Strided
from offload.targets.cfamily.printer import Printer, Promises
from offload.targets.cfamily.support import Support
from offload.targets.fpga.nodes import Channel, Launch, Memory, Port, Receive, Send, channels_of, fits_int

# C promotes each of these to `int`.
_SHORT_TYPES = (Type.U8, Type.I8, Type.U16, Type.I16, Type.I32)
_LONGEST_LINE = 100


def channel_names(launches: Sequence[Launch]) -> dict[Channel, str]:
    names, units = Names(frozenset()), (unit for launch in launches for unit in launch.units)
    found = channels_of(stmt for unit in units for stmt in unit.body)
    return {channel: names.fresh(f"{channel.name}_fifo") for channel in found}


def _exits_from_loop(stmt: ir.Stmt, label: ir.Label) -> bool:
    return any(isinstance(s, ir.For | ir.Loop) and label in effects(s).exits for s in walk.statements([stmt]))


class NarrowSpeller(Speller):
    """Spells in `int` the int64 arithmetic that cannot outgrow one, and widens such values where they meet others."""

    def __init__(self, printer: "HardwarePrinter") -> None:
        super().__init__(printer.support, printer.wide_text)
        self._printer, self.narrow = printer, Speller(printer.support, printer.text)

    def __call__(self, expr: Expr) -> str:
        text = self._printer.text
        if not fits_int(expr):
            return super().__call__(expr) if expr.type is Type.I64 else self.narrow(expr)
        match expr:
            case Const(value):
                return str(value)
            case Poly(terms):
                reach = sum(abs(c) * math.prod(max(-a.low, a.high, 1) for a in monomial) for monomial, c in terms)
                return self.narrow(expr) if reach <= Type.I32.high else super().__call__(expr)
            case Op("min" | "max" as op, (a, b)) if fits_int(a) and fits_int(b):
                return f"{self._printer.support.helper(op, Type.I32)}({text(a)}, {text(b)})"
            case Op("abs", (a,)) if fits_int(a):
                return f"{self._printer.support.define('abs', 'int', 'int a', 'return a < 0 ? -a : a;')}({text(a)})"
            case Op("floordiv" | "mod" as op, (a, b)) if a.low >= 0 and b.low > 0:
                return f"{operand(text(a))} {'/' if op == 'floordiv' else '%'} {operand(text(b))}"
            case Op("shr" | "floordiv", (_, count)) if count.high >= Type.I32.bits or count.low < 0:
                return super().__call__(expr)
        return self.narrow(expr)


class HardwarePrinter(Printer):
    """Prints one kernel's body. A vendor's subclass gives the text of its directives and channel operations."""

    FOREVER = "while (true)"

    def __init__(self, dialect: Dialect, support: Support, body: ir.Body, channels: Mapping[Channel, str]) -> None:
        dialect = replace(dialect, keywords=dialect.keywords | set(channels.values()))
        super().__init__(dialect, body, Promises(narrow=False), support)
        self.channels = channels
        self.spell: NarrowSpeller = NarrowSpeller(self)
        self._short_names: set[str] = set()
        # The blocks and loops in progress, and a flag for each block that a plain `break` cannot leave.
        self._open: list[ir.Label | ir.Stmt] = []
        self._leaving: dict[ir.Label, Var] = {}
        loads = (stmt for stmt in self.statements if isinstance(stmt, ir.Load) and stmt.var.name == "element")
        self._unnamed = {load.var: f"{load.array.name.removesuffix('_window')}_at" for load in loads}

    def memory(self, memory: Memory, declaration: str, initialiser: str) -> Iterable[str]:
        raise NotImplementedError

    def sent(self, channel: str, value: str) -> str:
        raise NotImplementedError

    def received(self, channel: str) -> str:
        raise NotImplementedError

    def function(self, ports: Sequence[Port]) -> tuple[list[str], list[str]]:
        """The parameters' declarations, and the lines of the body."""
        with self.indented():
            declared = [text for port in ports for text in self.port(port)]
            self.statement_list(self.body)
        return declared, self.lines

    def port(self, port: Port) -> list[str]:
        self.dialect = replace(self.dialect, buffer_offsets=port.shifted)
        self.promises = replace(self.promises, distinct=port.exclusive)
        return self.parameter(port.var).split(", ")

    def declared(self, value: Expr, name: str) -> str:
        if not fits_int(value):
            return super().declared(value, name)
        type = next(type for type in _SHORT_TYPES if type.low <= value.low and value.high <= type.high)
        return f"{self.support.type(type)} {name}"

    def name(self, var: Var) -> str:
        name = self.texts[var] = self.names.fresh(self._unnamed.get(var, var.name))
        if fits_int(var):
            self._short_names.add(name)
        return name

    def text(self, expr: Expr, name_shared: bool = True) -> str:
        match expr:
            case Op("cast", (a,)) if fits_int(expr) and a.type in _SHORT_TYPES:
                return self.text(a)
        return super().text(expr, name_shared)

    def wide_text(self, expr: Expr) -> str:
        text = self.text(expr)
        if not fits_int(expr) and text not in self._short_names:
            return text
        return f"{text}{self.dialect.long_suffix}" if isinstance(expr, Const) else self._typed(text, Type.I64)

    def _typed(self, text: str, type: Type) -> str:
        cast = f"({self.support.stored(type)})"
        return text if text.startswith(cast) and operand(text) == text else cast + operand(text)

    def element(self, array: ir.Array, index: tuple[Expr, ...]) -> str:
        is_short = self.spaces.get(array.buffer) == "private" or fits_int(array.position(index))
        if not is_short or array.packed or self.elements.get(array.buffer) is not array.type:
            return super().element(array, index)
        return f"{self.text(array.buffer)}[{self.spell.narrow.position(array.offset, index, array.strides, False)}]"

    def statement_list(self, body: ir.Body) -> None:
        """With no `goto`: an exit sets its block's flag, which ends each loop and skips each statement on the way."""
        for position, stmt in enumerate(body):
            super().statement_list((stmt,))
            taken = [label for label in self._leaving if stmt.BODIES and label in effects(stmt).exits]
            inner = [label for label in taken if not self._is_outside_loop(label)]
            # An exit from this loop has its own `break`, unless an inner loop took that.
            if outer := [label for label in taken if label not in inner and _exits_from_loop(stmt, label)]:
                self.emit(f"if ({self.text(ops.or_(*map(self._leaving.__getitem__, outer)), False)}) break;")
            if inner and (rest := body[position + 1 :]):
                staying = ops.not_(ops.or_(*map(self._leaving.__getitem__, inner)))
                self.nested(f"if ({self.text(staying, False)})", rest)
                return

    def _is_outside_loop(self, label: ir.Label) -> bool:
        return any(isinstance(each, ir.Stmt) for each in self._open[self._open.index(label) :])

    def compound(self, stmt: ir.Stmt) -> None:
        if not isinstance(stmt, ir.Block):
            super().compound(stmt)
            return
        *earlier, last = stmt.body
        inside = walk.bodies(last)[0] if isinstance(last, ir.For | ir.Loop) else None
        if (
            inside is None
            or stmt.label in effects(earlier).exits
            or any(_exits_from_loop(s, stmt.label) for s in inside)
        ):
            self._leaving[stmt.label] = flag = Var(f"left_{stmt.label.name}", Type.BOOL)
            self.define(flag, "false")
        self._open.append(stmt.label)
        super().compound(stmt)
        self._open.pop()

    def loop(self, loop: ir.For | ir.Loop) -> None:
        self._open.append(loop)
        super().loop(loop)
        self._open.pop()

    def counter(self, loop: ir.For, name: str) -> str:
        is_short = all(map(fits_int, (loop.index, loop.start, loop.stop))) and not isinstance(loop, Strided)
        return f"{'int' if is_short else self.support.type(Type.I64)} {name}"

    def simple(self, stmt: ir.Stmt) -> None:
        match stmt:
            case Memory():
                entries = textwrap.wrap(", ".join(map(self.spell, stmt.contents)), _LONGEST_LINE)
                contents = "".join(f"\n{'    ' * (self.depth + 1)}{line}" for line in entries)
                for line in self.memory(stmt, self.array_declaration(stmt), contents and f" = {{{contents}}}"):
                    self.emit(line)
            case Send(channel, value):
                self.emit(self.sent(self.channels[channel], self._typed(self.text(value), channel.type)))
            case Receive(var, channel):
                self.define(var, self.received(self.channels[channel]))
            case ir.Exit(label):
                if label in self._leaving:
                    self.emit(f"{self.texts[self._leaving[label]]} = true;")
                if self._is_outside_loop(label):
                    self.emit("break;")
            case _:
                super().simple(stmt)
