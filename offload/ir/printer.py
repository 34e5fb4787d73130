"""The IR as text, for people."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.types import Type

# Shared operands are spelt out at each use, which could take exponential space.
_LONGEST = 400


class Printer:
    """Keeps names distinct, and the same from run to run."""

    def __init__(self) -> None:
        self._texts: dict[Expr | ir.Label, str] = {}
        self._taken: Counter[str] = Counter()

    def name(self, item: Var | ir.Label) -> str:
        if item not in self._texts:
            count = self._taken[item.name]
            self._taken[item.name] += 1
            self._texts[item] = f"{item.name}.{count}" if count else item.name
        return self._texts[item]

    def expr(self, expr: Expr) -> str:
        if isinstance(expr, Var):
            return self.name(expr)
        if expr not in self._texts:
            text = self._spell(expr)
            self._texts[expr] = text if len(text) <= _LONGEST else text[:_LONGEST] + "..."
        return self._texts[expr]

    def _operand(self, expr: Expr) -> str:
        compound = isinstance(expr, Poly) or (isinstance(expr, Op) and expr.operation.symbol)
        return f"({self.expr(expr)})" if compound else self.expr(expr)

    def _spell(self, expr: Expr) -> str:
        if isinstance(expr, Const):
            return repr(expr.value) + ("" if expr.type in (Type.I64, Type.F64, Type.BOOL) else str(expr.type))
        if isinstance(expr, Poly):
            text = ""
            for monomial, c in expr.terms:
                factors = [str(abs(c))] * (abs(c) != 1 or not monomial) + [self._operand(a) for a in monomial]
                text += (" - " if c < 0 else " + ") + "*".join(factors)
            return text[3:] if text[1] == "+" else "-" + text[3:]
        assert isinstance(expr, Op)
        if expr.operation.symbol:
            return f" {expr.operation.symbol} ".join(map(self._operand, expr.args))
        return f"{expr.type if expr.op == 'cast' else expr.op}({self.values(expr.args)})"

    def values(self, values: Iterable[object]) -> str:
        return ", ".join(map(self._value, values))

    def _value(self, value: object) -> str:
        if isinstance(value, ir.Array):
            layout = f"{self.expr(value.offset)}; {self.values(value.strides)}"
            return f"{self._operand(value.buffer)}: {value.type}[{self.values(value.shape)}]@({layout})"
        if isinstance(value, tuple):
            return f"({self.values(value)})"
        return self.expr(value) if isinstance(value, Expr) else repr(value)

    def element(self, array: ir.Array, index: tuple[Expr, ...]) -> str:
        shifted = "" if array.offset is ops.ZERO else f"@({self.expr(array.offset)})"
        return f"{self._operand(array.buffer)}{shifted}[{self.values(index)}]"

    def _typed(self, variables: Iterable[Var]) -> str:
        return ", ".join(f"{self.name(var)}: {var.type}" for var in variables)

    def _gives(self, variables: Iterable[Var]) -> str:
        text = self._typed(variables)
        return f"{text} = " if text else ""

    def _carried(self, loop: ir.For | ir.Loop) -> str:
        pairs = [f"{self._typed([var])} = {self.expr(value)}" for var, value in zip(loop.carried, loop.initial)]
        return f" carry({', '.join(pairs)})" if pairs else ""

    def _heading(self, stmt: ir.Stmt) -> str:
        match stmt:
            case ir.Let(var, value):
                return f"{self._gives([var])}{self.expr(value)}"
            case ir.Assign(variables, values):
                return f"{self.values(variables)} <- {self.values(values)}"
            case ir.Load(var, array, index):
                return f"{self._gives([var])}{self.element(array, index)}"
            case ir.Store(array, index, value):
                return f"{self.element(array, index)} = {self.expr(value)}"
            case ir.Update(array, index, op, value):
                return f"update {op} {self.element(array, index)}, {self.expr(value)}"
            case ir.Alloc(array):
                return f"alloc {self._value(array)}"
            case ir.Check(ok, fault):
                return f"check {self.expr(ok)} else {fault.kind.__name__}"
            case ir.Return(values, site, fault):
                return f"{f'raise {fault.kind.__name__}' if fault else 'return'} {self.values((values, site))}"
            case ir.If(condition, results=results):
                return f"{self._gives(results)}if {self.expr(condition)}:"
            case ir.Block(label, results=results):
                return f"{self._gives(results)}block {self.name(label)}:"
            case ir.Exit(label):
                return f"exit {self.name(label)}"
            case ir.For(index, start, stop):
                text = f"for {self.name(index)} in {stmt.order.value}({self.values((start, stop))})"
                text += self._carried(stmt) + "".join(f" reduce({self.values(r.merged)})" for r in stmt.reductions)
                text += "".join(f" shared({self.expr(array.buffer)})" for array in stmt.shared)
                return text + (f" {stmt.schedule}:" if stmt.schedule else ":")
            case ir.Loop():
                return f"loop{self._carried(stmt)}:"
            case ir.Task(name, results=results, target=target):
                return f"{self._gives(results)}task {name!r}{f' on {target}' if target else ''}:"
            case ir.Apply(function, args, results):
                return f"{self._gives(results)}apply {function.name}({self.values(args)})"
            case ir.Procedure(name, args, results):
                return f"{self._gives(results)}procedure {name}({self.values(args)})"
            case ir.Foreign(action, name, operands, results):
                return f"{self._gives(results)}foreign {action} {name}({self.values(operands)})"
            case ir.Host(routine, operands):
                return f"{self._gives(walk.defines(stmt))}{routine.kind} {routine.name}({self.values(operands)})"
        names = [f.name for f in fields(stmt) if f.name not in ("span", *stmt.BODIES, *stmt.DEFINES)]
        text = f"{type(stmt).__name__.lower()} {self.values(getattr(stmt, name) for name in names)}"
        return self._gives(walk.defines(stmt)) + text + ":" * bool(stmt.BODIES)

    def lines(self, body: Iterable[ir.Stmt], indent: str = "") -> Iterator[str]:
        for stmt in body:
            yield indent + self._heading(stmt)
            for position, inner in enumerate(walk.bodies(stmt)):
                if position and inner:
                    yield f"{indent}{'else' if isinstance(stmt, ir.If) else stmt.BODIES[position]}:"
                yield from self.lines(inner, indent + "  ")

    def program(self, program: ir.Program) -> Iterator[str]:
        parameters = [self._typed([var]) for var in program.scalars] + [self._value(a) for a in program.arrays]
        yield f"program {program.name}({', '.join(parameters)}):"
        yield from (f"  assume {self.expr(condition)}" for condition in program.assumptions)
        yield from self.lines(program.body, "  ")
        for function in (*program.functions, *walk.outlined(program.body)):
            yield f"function {function.name}({self._typed(function.parameters)}):"
            yield from self.lines(function.body, "  ")


def show(item: ir.Program | Expr | Iterable[ir.Stmt]) -> str:
    printer = Printer()
    if isinstance(item, Expr):
        return printer.expr(item)
    return "\n".join(printer.program(item) if isinstance(item, ir.Program) else printer.lines(item))
