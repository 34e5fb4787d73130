"""Each maths function as one LLVM function for each width that a module uses it at."""

from collections.abc import Callable, Sequence

from offload.ir import walk
from offload.ir.expr import Const, Expr, Op
from offload.ir.maths import Routine
from offload.targets.cpu import tuning
from offload.targets.cpu.emit.llvm import PURE, Builder, Value, constant, spell
from offload.targets.cpu.machine import Machine

# Writes one operation into a function.
Emitter = Callable[[Op, Sequence[Value]], Value]


class Routines:
    def __init__(self, out: Builder, machine: Machine, emitter: Callable[[Builder], Emitter]) -> None:
        self._out, self._machine, self._emitter = out, machine, emitter

    def call(self, routine: Routine, args: Sequence[Value], *, inline: bool) -> Value:
        """A call that stays a call can leave a loop, which inlined code cannot, since it branches."""
        module, (_, type, width) = self._out.module, args[0]
        name = f"{routine.name}.{width}"
        if name not in module.routines:
            module.routines.add(name)
            Routines(Builder(module), self._machine, self._emitter)._define(routine, name, width)
        text = f"call fastcc {spell(type, width)} @{name}({', '.join(map(str, args))})"
        if text not in self._out.known:
            inline = inline and module.inlined < tuning.MOST_INLINED_MATHS
            module.inlined += inline
            self._out.known[text] = self._out.emit(type, width, f"{text} {'alwaysinline' if inline else 'noinline'}")
        return self._out.known[text]

    def _define(self, routine: Routine, name: str, width: int) -> None:
        out, emit = self._out, self._emitter(self._out)
        args = [Value(f"%{var.name}", var.type, width) for var in routine.parameters]
        values: dict[Expr, Value] = dict(zip(routine.parameters, args))

        def compute(*roots: Expr) -> Value:
            """Gives the first. The builder finds again what it has in scope."""
            for expr in walk.subexpressions(*roots):
                if isinstance(expr, Const):
                    values[expr] = constant(expr.value, expr.type, width)
                elif isinstance(expr, Op):
                    values[expr] = emit(expr, [values[arg] for arg in expr.args])
            return values[roots[0]]

        if routine.shortcut:
            with out.when(out.reduce("and", compute(routine.shortcut[0]))):
                out.end_block(f"ret {compute(routine.shortcut[1])}")
        result = out.slot_with(compute(*routine.results))
        for condition, other in routine.exceptions:
            with out.when(out.reduce("or", values[condition]), expected=False):
                out.set(result, out.select(values[condition], self._by_register(other, args), out.get(result)))
        out.end_block(f"ret {out.get(result)}")
        out.define(f"internal fastcc {args[0].spelling} @{name}({', '.join(map(str, args))}) nounwind {PURE}")

    def _by_register(self, routine: Routine, args: Sequence[Value]) -> Value:
        """Rare code is compiled for one register only, whatever the widths of its callers."""
        out, (_, type, width) = self._out, args[0]
        lanes = self._machine.lanes(type)
        if width in (1, lanes):
            return self.call(routine, args, inline=False)
        pieces = (
            [out.shuffle(arg, [(first + k) % width for k in range(lanes)]) for arg in args]
            for first in range(0, width, lanes)
        )
        results = [self.call(routine, piece, inline=False) for piece in pieces]
        return out.concatenate(results) if lanes < width else out.shuffle(results[0], range(width))
