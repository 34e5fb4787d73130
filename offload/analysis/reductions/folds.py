"""Values that are only ever combined with others by one associative operation."""

from offload.analysis.integers import inequalities as iq
from offload.analysis.reductions.dataflow import Dataflow, State, traces_back
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.types import Type


def fold(flow: Dataflow, origin: Var, value: Expr) -> str | None:
    """The one operation by which `value` comes from `origin`, under no condition that looks at it."""
    watched, found = {origin}, set()
    converted = False

    def undo(state: State) -> list[State]:
        nonlocal converted
        match state[0]:
            case Op("cast", (inner,)) if _commutes_with_cast(origin.type, inner.type):
                converted, earlier = True, inner
            case link if step := _last_step(flow, link, watched):
                found.add(step[0])
                earlier = step[1]
            case _:
                return []
        return [(earlier,)]

    if not traces_back(flow, (value,), (origin,), undo) or len(found) != 1:
        return None
    (op,) = found
    return None if converted and op in ("min", "max") else op


def modular(flow: Dataflow, origin: Var) -> tuple[str, Expr] | None:
    """The operation and the modulus, if each step is `(origin + term) % modulus`, or a product, and does not wrap."""
    found = set()

    def undo(state: State) -> list[State]:
        match state[0]:
            case Op("mod", (Poly() as exact, modulus)) if step := _last_step(flow, exact, {origin}):
                found.add((step[0], modulus))
                return [(step[1],)]
        return []

    return found.pop() if traces_back(flow, (flow.next[origin],), (origin,), undo) and len(found) == 1 else None


def _commutes_with_cast(own: Type, other: Type) -> bool:
    """Integers may wrap to their own width at any point, and floats may round."""
    return other.is_float if own.is_float else own.is_int and other.is_int and other.bits >= own.bits


def _last_step(flow: Dataflow, value: Expr, watched: set[Var]) -> tuple[str, Expr] | None:
    """The operation that made the value, and its one operand that depends on `watched`."""
    moving = [arg for arg in value.args if flow.depends(arg, watched)]
    if len(moving) != 1:
        return None
    (operand,) = moving
    match value:
        case Poly():
            factor, rest = iq.split(poly.terms(value), operand)
            if factor == {(): 1}:
                return "add", operand
            if not rest and not any(operand in monomial for monomial in factor):
                return "mul", operand
        case Op("not" | "ne" | "eq", args) if args[0].type is Type.BOOL:
            return "xor", operand
        case Op("neg"):
            return "mul", operand
        case Op("sub", (total, _)) | Op("fma", (_, _, total)) if operand is total:
            return "add", operand
        case Op(op) if value.operation.reduces:
            return op, operand
    return None


def latch(flow: Dataflow, origin: Var, value: Expr) -> str | None:
    """For a flag that stays True once it is, "or"; for one that stays False, "and"."""
    from_origin = [var for var in flow.cycles if flow.depends(var, {origin})]
    if origin.type is not Type.BOOL or any(var.type is not Type.BOOL for var in from_origin):
        return None
    cycles = [flow.cycles[var] for var in from_origin]
    for op, final in (("or", ops.TRUE), ("and", ops.FALSE)):
        settled = walk.Substitution(dict.fromkeys((origin, *from_origin), final))
        if all(settled(v) is final for v in (value, *(v for cycle in cycles for v in (cycle.initial, cycle.next)))):
            return op
    return None


def complex_product(a: State, b: State) -> State:
    real = ops.sub(ops.mul(a[0], b[0]), ops.mul(a[1], b[1]))
    return real, ops.add(ops.mul(a[0], b[1]), ops.mul(a[1], b[0]))


def is_complex_product(flow: Dataflow, parts: tuple[Var, Var]) -> bool:
    """Whether two carried variables, real part first, are only multiplied by complex numbers."""
    watched = set(parts)

    def factors(product: Expr) -> tuple[Expr, Expr] | None:
        """The operand that depends on the parts, and the other."""
        operands = (
            product.args if isinstance(product, Op) and product.op == "mul" else (product, Const(1, product.type))
        )
        moving = [flow.depends(operand, watched) for operand in operands]
        return None if moving[0] == moving[1] else (operands[moving[1]], operands[moving[0]])

    def undo(state: State) -> list[State]:
        match state:
            case Op("sub", (p, q)), Op("add", crossed) if (real := factors(p)) and (imaginary := factors(q)):
                (x, a), (y, b) = real, imaginary
                if set(map(factors, crossed)) == {(x, b), (y, a)}:
                    return [(x, y)]
        return []

    return parts[0].type.is_float and traces_back(flow, tuple(flow.next[var] for var in parts), parts, undo)
