"""The values of expressions. Each is computed where it is first needed, and LLVM hoists it from there."""

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Monomial, Op, Poly, Var
from offload.ir.types import Type
from offload.targets.cpu.cost import is_maths_call, is_narrow
from offload.targets.cpu.emit.llvm import Builder, Value, constant, vector
from offload.targets.cpu.emit.masks import Mask
from offload.targets.cpu.emit.operations import Operations
from offload.targets.cpu.variance import Variance


class Values:
    """For code that runs in `width` lanes. A linear variable is held as its value in the first lane."""

    def __init__(self, builder: Builder, operations: Operations, variance: Variance, width: int = 1) -> None:
        self._out, self._operations, self.variance, self.width = builder, operations, variance, width
        # The lanes that are active; None for all. Within one scope of the builder, they never grow.
        self.mask: Mask | None = None
        # The innermost loop round the code. Lanes start afresh, with none.
        self.loop: ir.For | ir.Loop | None = None

    def width_of(self, expr: Expr) -> int:
        return self.width if self.width > 1 and self.variance.varies(expr) else 1

    def bind(self, var: Var, value: Value) -> None:
        self._out.known[var if value.width == 1 else (var, value.width)] = value

    def __call__(self, expr: Expr) -> Value:
        """A scalar if the lanes agree, else a vector."""
        return self.scalar(expr) if self.width_of(expr) == 1 else self.vector(expr)

    def at_width(self, expr: Expr, width: int) -> Value:
        return self.scalar(expr) if width == 1 else self.vector(expr)

    def compact(self, expr: Expr) -> Value:
        """The form in which a variable that holds `expr` is bound."""
        return self.vector(expr) if self.variance.step(expr) is None else self.scalar(expr)

    def scalar(self, expr: Expr) -> Value:
        """A uniform value, or the first lane of a linear one."""
        if isinstance(expr, Const):
            return constant(expr.value, expr.type)
        found = self._out.known.get(expr)
        if found is None:
            found = self._out.known[expr] = self._compute(expr, 1)
        return found

    def vector(self, expr: Expr) -> Value:
        out, width = self._out, self.width
        if isinstance(expr, Const):
            return constant(expr.value, expr.type, width)
        if self.width_of(expr) == 1:
            return out.splat(self.scalar(expr), width)
        found = out.known.get((expr, width))
        if found is None:
            step = self.variance.step(expr)
            if step is None:
                found = self._compute(expr, width)
            else:
                steps = out.binary("mul", self.vector(step), vector(range(width), Type.I64))
                found = out.binary("add", out.splat(self.scalar(expr), width), steps)
            out.known[expr, width] = found
        return found

    def _compute(self, expr: Expr, width: int) -> Value:
        type = Type.I32 if width > 1 and is_narrow(expr) else Type.I64
        result = self._polynomial(expr, width, type) if isinstance(expr, Poly) else self._operation(expr, width, type)
        return self._operations.convert(result, expr.type)

    def _integer(self, value: Value, type: Type) -> Value:
        return self._operations.convert(value, type) if value.type is Type.I64 else value

    def _operation(self, expr: Expr, width: int, integers: Type) -> Value:
        assert isinstance(expr, Op), f"{expr} has no value here"
        if expr.op == "select":
            args = [self(expr.args[0]), *(self.at_width(arg, width) for arg in expr.args[1:])]
        else:
            args = [self.at_width(arg, width) for arg in expr.args]
        args = [self._integer(arg, integers) for arg in args]
        if width > 1 and self.mask and is_maths_call(expr.op):
            # What idle lanes hold could send the function down its slow path for special values.
            ordinary = constant(1.5 if expr.op == "acosh" else 0.5, expr.type, width)
            args = [self._out.select(self.mask.bools, arg, ordinary) for arg in args]
        if expr.op in ops.MATH:
            return self._operations.maths(expr, args, inline=self._is_worth_inlining(expr, width))
        return self._operations.apply(expr, args)

    def _is_worth_inlining(self, expr: Op, width: int) -> bool:
        """If it changes in each iteration: in lanes, or in an innermost loop."""
        if self.loop is None:
            return width > 1
        is_hot = width > 1 or not effects(self.loop.body).loops
        return is_hot and not walk.defined_in((self.loop,)).isdisjoint(expr.free)

    def _polynomial(self, expr: Poly, width: int, integers: Type) -> Value:
        """Uniform terms come first, and older variables before newer, so that a prefix is shared or invariant."""
        out = self._out
        total: Value | None = None
        for monomial, coefficient in sorted(expr.terms, key=lambda term: self._lateness(term[0], width)):
            term = constant(coefficient, integers)
            for atom in monomial:
                factor = self._integer(self(atom) if width > 1 else self.scalar(atom), integers)
                term = factor if term.name == "1" else self._mixed("mul", factor, term)
            total = term if total is None else self._mixed("add", total, term)
        assert total is not None
        return out.splat(total, width)

    def _lateness(self, monomial: Monomial, width: int) -> tuple[bool, bool, int]:
        newest = max((var.serial for atom in monomial for var in atom.free), default=0)
        return width > 1 and self.variance.varies(*monomial), not monomial, newest

    def _mixed(self, instruction: str, a: Value, b: Value) -> Value:
        width = max(a.width, b.width)
        return self._out.binary(instruction, self._out.splat(a, width), self._out.splat(b, width))
