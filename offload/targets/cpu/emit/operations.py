"""The IR's operations as LLVM instructions, for scalars and vectors alike. None of them traps or gives poison."""

from collections.abc import Sequence

from offload.ir import maths, ops
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.operations import OPERATIONS, spelled
from offload.ir.types import Type
from offload.targets.cpu.cost import divides_in_floats, wraps_an_index
from offload.targets.cpu.emit import division, wide
from offload.targets.cpu.emit.llvm import PURE, Builder, Value, constant, spell, suffix
from offload.targets.cpu.emit.routines import Routines
from offload.targets.cpu.machine import NEON, SSE, Machine

# These take a flag, for whether the least integer or zero gives poison.
_FLAGGED = ("llvm.abs", "llvm.ctlz")


class Operations:
    def __init__(self, builder: Builder, machine: Machine) -> None:
        self._out, self._machine = builder, machine
        self._routines = Routines(builder, machine, lambda inner: Operations(inner, machine).apply)
        self.fuses = False  # whether multiplies and adds may fuse

    def apply(self, expr: Op, args: Sequence[Value]) -> Value:
        """`args` are the values of the operands, all of one width, but a `select` may have a scalar condition."""
        op, a, b = expr.op, args[0], args[-1]
        match op:
            case "select":
                return self._out.select(*args)
            case "likely":
                return a
            case "cast":
                return self._cast(a, expr.type, expr.args[0])
            case "bitcast":
                return self._bitcast(a, expr.type)
            case "mod" if a.width > 1 and wraps_an_index(expr):
                return self._wrapped_once(a, b, expr)
            case "floordiv" | "mod":
                return self._divide(op, a, b, *expr.args)
            case "fmod" if self._machine != SSE:  # which has no fused multiply-add
                return division.float_remainder(self._out, a, b, lambda: self._library("fmod", args))
            case "mul_fits" if a.width > 1:
                return self._product_fits(a, b, expr)
            case _ if op in ops.FITS:
                return self._fits(op[:3], a, b)
            case _ if op in ops.MATH:
                return self.maths(expr, args, inline=False)
        return self.arithmetic(op, args)

    def maths(self, expr: Op, args: Sequence[Value], *, inline: bool) -> Value:
        if isinstance(folded := maths.fold(expr), Const):
            return constant(folded.value, expr.type, args[0].width)
        return self._routines.call(maths.routine(expr.op, expr.type), args, inline=inline)

    def arithmetic(self, op: str, args: Sequence[Value]) -> Value:
        out, a, b = self._out, args[0], args[-1]
        text = spelled(OPERATIONS[op].llvm, a.type)
        match op:
            case "neg" if a.type.is_float:
                return out.pure(a.type, a.width, f"fneg {a}")
            case "neg":
                return out.binary("sub", constant(0, a.type, a.width), a)
            case "not":
                return out.binary("xor", a, -1)
            case "abs" if not text:
                return a
            case "min" | "max" if a.type.is_float:
                # In this form the inner choice is one instruction on x86.
                ordinary = out.select(out.compare("olt" if op == "min" else "ogt", b, a), b, a)
                # Without the fence, LLVM would join the two choices and lose that instruction.
                nan = out.intrinsic("arithmetic.fence", b) if b.width > 1 and self._machine != NEON else b
                return out.select(out.compare("uno", b, b), nan, ordinary)
            case "shl" | "shr":
                b = out.binary("and", b, a.type.bits - 1)
        assert text, f"{op} on {a.type} has no spelling in LLVM"
        if text.startswith("llvm."):
            return out.intrinsic(text.removeprefix("llvm."), *args, *[constant(False, Type.BOOL)] * (text in _FLAGGED))
        if text.startswith("@"):
            return self._library(text[1:], args)
        if OPERATIONS[op].gives_bool:
            return out.compare(text, a, b)
        return out.binary(f"{text} contract" if self.fuses and a.type.is_float else text, a, b)

    def _library(self, function: str, args: Sequence[Value]) -> Value:
        """An exact function of the C library, for one lane at a time."""
        out, (_, type, width) = self._out, args[0]
        if width > 1:
            return out.assemble([self._library(function, [out.extract(a, k) for a in args]) for k in range(width)])
        # As a builtin, LLVM takes `fmod` of anything that is never infinite to be no NaN.
        name = function + "f" * (type is Type.F32)
        return out.pure(type, 1, out.invocation(spell(type), name, args, f"nobuiltin {PURE}"))

    def _fits(self, op: str, a: Value, b: Value) -> Value:
        out, pair = self._out, f"{{ {a.spelling}, {spell(Type.BOOL, a.width)} }}"
        both = out.pure(
            a.type, a.width, out.invocation(pair, f"llvm.s{op}.with.overflow.{suffix(a.type, a.width)}", [a, b])
        )
        return out.negate(out.pure(Type.BOOL, a.width, f"extractvalue {pair} {both.name}, 1"))

    def _product_fits(self, a: Value, b: Value, expr: Op) -> Value:
        """Floats settle nearly all cases, and the exact test goes lane by lane."""
        out, (x, y) = self._out, (self._cast(value, Type.F64, arg) for value, arg in zip((a, b), expr.args))
        size = out.intrinsic("fabs", out.binary("fmul", x, y))
        result = out.slot_with(constant(True, Type.BOOL, a.width))
        with out.when(out.reduce("or", out.compare("ogt", size, constant(9.2e18, Type.F64, a.width))), expected=False):
            out.set(result, self._fits("mul", a, b))
        return out.get(result)

    def _wrapped_once(self, a: Value, b: Value, expr: Op) -> Value:
        """A remainder that needs no division if the dividend is less than one period out of range."""
        out, zero = self._out, constant(0, a.type, a.width)
        raised = out.binary("add", a, out.select(out.compare("slt", a, 0), b, zero))
        near = out.binary("sub", raised, out.select(out.compare("slt", a, b), zero, b))
        result, missed = out.slot_with(near), out.binary("or", out.compare("slt", near, 0), out.compare("sge", near, b))
        with out.when(out.reduce("or", missed), expected=False):
            out.set(result, self._divide("mod", a, b, *expr.args))
        return out.get(result)

    def _divide(self, op: str, a: Value, b: Value, dividend: Expr, divisor: Expr) -> Value:
        out, type = self._out, a.type
        zero, one = constant(0, type, a.width), constant(1, type, a.width)
        if isinstance(divisor, Const) and divisor.low > 0 and divisor.low.bit_count() == 1:
            shift = "la"[type.is_signed] + "shr"
            return (
                out.binary("and", a, divisor.low - 1)
                if op == "mod"
                else out.binary(shift, a, divisor.low.bit_length() - 1)
            )
        unsigned = dividend.low >= 0 and divisor.low >= 0
        # Bounds say nothing of an idle lane, or of an expression whose value a `select` discards.
        if divisor.low > 0 and (isinstance(divisor, Const) or (isinstance(divisor, Var) and b.width == 1)):
            return self._floored(op, a, b, dividend, divisor)
        is_zero = out.compare("eq", b, 0)
        is_minus_one = constant(False, Type.BOOL, a.width) if unsigned else out.compare("eq", b, -1)
        result = self._floored(op, a, out.select(out.binary("or", is_zero, is_minus_one), one, b), dividend, divisor)
        if op == "mod":
            return result
        return out.select(is_zero, zero, out.select(is_minus_one, out.binary("sub", zero, a), result))

    def _floored(self, op: str, a: Value, b: Value, dividend: Expr, divisor: Expr) -> Value:
        out = self._out
        if a.width > 1 and divides_in_floats(a.type, divisor):
            return division.divide(out, a, b, dividend, divisor, self._cast)[op == "mod"]
        if dividend.low >= 0 and divisor.low >= 0:
            return out.binary("urem" if op == "mod" else "udiv", a, b)
        quotient = out.binary("sdiv", a, b)
        remainder = out.binary("sub", a, out.binary("mul", quotient, b))
        signs_differ = out.compare("slt", out.binary("xor", remainder, b), 0)
        rounded_up = out.binary("and", out.compare("ne", remainder, 0), signs_differ)
        if op == "mod":
            return out.select(rounded_up, out.binary("add", remainder, b), remainder)
        return out.binary("add", quotient, out.convert("sext", rounded_up, a.type))

    def _bitcast(self, value: Value, type: Type) -> Value:
        if type is Type.BOOL:
            return self._out.compare("ne", value, 0)
        if Type.BUFFER in (value.type, type):
            return self._out.convert("inttoptr" if type is Type.BUFFER else "ptrtoint", value, type)
        return self._out.convert("zext" if value.type is Type.BOOL else "bitcast", value, type)

    def _cast(self, value: Value, type: Type, source: Expr) -> Value:
        if value.width > 1 and not self._machine.converts_int64:
            if type.is_float and value.type.is_int and value.type.size == 8:
                value = wide.towards_float(self._out, value, type, source)
            elif type is Type.I64 and value.type.is_float:
                return wide.to_int64(self._out, self.convert(value, Type.F64))
        return self.convert(value, type)

    def convert(self, value: Value, type: Type) -> Value:
        out, old = self._out, value.type
        if spell(old) == spell(type):
            return value._replace(type=type)
        if old.is_float and type.is_float:
            return out.convert("fpext" if type is Type.F64 else "fptrunc", value, type)
        if old.is_float:
            truncated = out.convert("fptosi" if type.is_signed else "fptoui", value, type)
            return out.pure(type, value.width, f"freeze {truncated}")
        if type.is_float:
            return out.convert("sitofp" if old.is_signed else "uitofp", value, type)
        if type is Type.BOOL:
            return out.compare("ne", value, 0)
        return out.convert("trunc" if type.size < old.size else "sext" if old.is_signed else "zext", value, type)
