"""Strength reduction of conversions, where fixed-point code reads and writes arrays of floats.

    int(floor(a[i] * 256))    ->    the mantissa of a[i], shifted by its exponent

The bits are the same, and a shifter is much smaller than a floating-point unit.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.rewrite.core.conversions import is_finite
from offload.rewrite.library.python import narrow
from offload.targets.cfamily.support import unsigned
from offload.targets.gpu.survey import accesses

# Scaled by more than this, a float32 may leave the normal range, or a subnormal one reach 1.
_FURTHEST = 60


def convert_by_bits(program: ir.Program) -> ir.Program:
    used = dict.fromkeys(walk.operations(walk.statements(program.body)))
    logic = walk.Substitution()
    for expr in used:
        if expr.op == "floor" and expr.type is Type.F64:
            pairs = dict(_in_integers(expr.args[0]))
            if any(cast in used for cast in pairs if cast.type is Type.I64):
                # Inner casts come first, so those in the new logic are replaced as well.
                logic.mapping.update({old: logic(new) for old, new in pairs.items()})
    body = walk.rewrite(walk.substitute_body(program.body, logic.mapping), _storing_bits)
    return _with_integer_ports(replace(program, body=body))


def _unscaled(value: Expr) -> tuple[Expr, int]:
    """A factor, and the power of two that it is multiplied by."""
    match value:
        case Op("mul", (factor, Const(scale))) if math.frexp(scale)[0] == 0.5:
            return factor, math.frexp(scale)[1] - 1
    return value, 0


def _shl(value: Expr, count: Expr | int) -> Expr:
    return ops.apply("shl", value, ops.minimum(ops.maximum(count, 0), 63))


def _shr(value: Expr, count: Expr | int) -> Expr:
    return ops.apply("shr", value, ops.minimum(ops.maximum(count, 0), 63))


def _in_integers(scaled: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The parts of a `Fixed` cast that has come to this value, each with its equal in integer logic."""
    value, power = _unscaled(scaled)
    if not 0 <= power <= _FURTHEST:
        return
    source = value.args[0] if isinstance(value, Op) and value.op == "cast" and value.args[0].type.is_float else value
    layout = np.finfo(source.type.dtype)
    word, top = ops.cast(ops.bitcast(source, unsigned(source.type)), Type.I64), 2 * layout.maxexp - 1
    field, fraction = ops.apply("and", _shr(word, layout.nmant), top), ops.apply("and", word, (1 << layout.nmant) - 1)
    magnitude = ops.select(ops.eq(field, 0), fraction, ops.add(fraction, 1 << layout.nmant))
    negative = ops.ne(_shr(word, source.type.bits - 1), 0)
    shift = ops.add(ops.maximum(field, 1), power - top // 2 - layout.nmant)

    def signed(size: Expr) -> Expr:
        return ops.select(negative, ops.apply("neg", size), size)

    small, below = ops.lt(shift, 0), ops.sub(0, shift)
    floor, large = _shr(signed(magnitude), below), _shl(magnitude, shift)
    saturated = ops.select(ops.lt(shift, 63 - layout.nmant), large, narrow.LARGEST_FLOAT)
    half = ops.apply("and", _shr(signed(magnitude), ops.sub(below, 1)), 1)
    yield narrow.floor_saturated(scaled), ops.select(small, floor, signed(saturated))
    yield narrow.floor_wrapped(scaled), ops.select(small, floor, signed(ops.apply("and", large, Type.I64.high)))
    yield narrow.rounds_up(scaled), ops.and_(small, ops.ne(half, 0))
    yield is_finite(value), ops.ne(field, top)
    yield ops.eq(source, source), ops.or_(ops.ne(field, top), ops.eq(fraction, 0))


def _storing_bits(stmt: ir.Stmt) -> ir.Stmt:
    """A store of an integer that a float holds exactly, times a power of two."""
    if not isinstance(stmt, ir.Store) or not stmt.value.type.is_float:
        return stmt
    (value, power), type = _unscaled(stmt.value), stmt.value.type
    layout = np.finfo(type.dtype)
    if not (isinstance(value, Op) and value.op == "cast" and value.args[0].type.is_int and abs(power) <= _FURTHEST):
        return stmt
    if max(-value.args[0].low, value.args[0].high) >> layout.nmant + 1:
        return stmt
    raw = ops.cast(value.args[0], Type.I64)
    magnitude = ops.apply("abs", raw)
    leading = ops.sub(63, ops.apply("clz", magnitude))
    # The leading one lands in the exponent's field, and adds 1 to it.
    field = ops.add(leading, power + layout.maxexp - 2)
    word = ops.add(_shl(field, layout.nmant), _shl(magnitude, ops.sub(layout.nmant, leading)))
    word = ops.apply("or", word, _shl(ops.cast(ops.lt(raw, 0), Type.I64), type.bits - 1))
    return replace(stmt, value=ops.bitcast(ops.cast(ops.select(ops.eq(raw, 0), 0, word), unsigned(type)), type))


def _with_integer_ports(program: ir.Program) -> ir.Program:
    """ir.Access as integers the arrays of which only the bits are wanted."""
    aliasing, statements = Aliasing(program), list(walk.statements(program.body))
    roots = [expr for stmt in statements for expr in walk.uses(stmt)]
    operands = (arg for expr in walk.subexpressions(*roots) if _bits_of(expr) is None for arg in expr.args)
    as_floats = {*roots, *operands}

    def wants_float(access: ir.Access) -> bool:
        if isinstance(access, ir.Load):
            return access.var in as_floats
        return isinstance(access, ir.Update) or not (isinstance(access.value, Const) or _bits_of(access.value))

    everything = list(accesses(program.body))
    wanted = (access for access in everything if access.array.dtype.kind != "f" or wants_float(access))
    kept = aliasing.roots_of(access.array for access in wanted)
    # A root that shares a variable with a kept one must stay too, or it would be accessed in two types.
    shared = (aliasing.roots(access.array.buffer) for access in everything)
    kept.update(root for group in shared if len(group) > 1 for root in group)
    words: dict[Expr, Expr] = {}

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.Load | ir.Store | ir.Alloc) or stmt.array.dtype.kind != "f":
            return stmt
        if not kept.isdisjoint(aliasing.roots(stmt.array.buffer)):
            return stmt
        type = unsigned(stmt.array.type)
        array = replace(stmt.array, type=type, dtype=type.dtype)
        if isinstance(stmt, ir.Store):
            return replace(stmt, array=array, value=ops.bitcast(_bits_of(stmt.value) or stmt.value, type))
        if isinstance(stmt, ir.Alloc):
            return replace(stmt, array=array)
        word = Var(stmt.var.name, type)
        words.update(
            {ops.bitcast(stmt.var, to): ops.cast(word, to) for to in Type if to.is_int and to.size == type.size}
        )
        return replace(stmt, array=array, var=word)

    return replace(program, body=walk.substitute_body(walk.rewrite(program.body, change), words))


def _bits_of(value: Expr) -> Expr | None:
    return value.args[0] if isinstance(value, Op) and value.op == "bitcast" else None
