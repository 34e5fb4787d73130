"""Gives matrix products of middling size to the pool, in tiles, and leaves the others to BLAS.

BLAS's threads spin for a long while after a call, and take the cores from the program's own loops, if it has any. The
products of one type and layout share a function, so that it is compiled once.
"""

from dataclasses import replace
from functools import reduce

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.blas import BLAS
from offload.ir.editing import counter, is_independent
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH, Type
from offload.targets.cpu import tuning
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.schedule.blocking import Tiles
from offload.transforms.contraction import contractions_in


def tile_matrix_products(program: ir.Program, machine: Machine, report: Report) -> ir.Program:
    aliasing, functions = Aliasing(program), dict[str, ir.Function]()

    has_loops = any(map(is_independent, walk.statements(program.body)))
    if not has_loops or machine.register_bytes < tuning.LEAST_OWN_REGISTER_BYTES:
        return program

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.Host) or stmt.routine is not BLAS:
            return stmt
        a, b, out = arrays = [x for x in stmt.operands if isinstance(x, ir.Array)]
        plain = all(len(x.shape) == 2 and x.dtype == out.dtype and not x.packed for x in arrays)
        # BLAS does half the work for `x.T @ x`.
        symmetric = a.buffer is b.buffer and a.offset is b.offset and a.strides == b.strides[::-1]
        if not plain or symmetric or aliasing.may_touch(out.buffer, (a, b)):
            return stmt
        units = [[stride is ops.ONE for stride in x.strides] for x in arrays]
        name = f"matmul {out.type} {units}"
        functions[name] = functions.get(name) or _function(name, out.type, units, machine, stmt)
        sides = *a.shape, b.shape[1]
        args = *sides, *(part for x in arrays for part in (x.buffer, x.offset, *x.strides))
        work = reduce(ops.mul, (ops.cast(side, Type.F64) for side in sides))
        least, most = float(tuning.LEAST_OWN_WORK), float(tuning.MOST_OWN_WORK)
        # Threads share out the result, so it must not be small beside the depth.
        pays = ops.and_(ops.le(least, work), ops.le(work, most), ops.le(a.shape[1], out.size))
        pays = ops.and_(pays, ops.ge(reduce(ops.minimum, sides), tuning.LEAST_OWN_SIDE))
        report.note(stmt.span, "mapping", "runs in tiles if it is of middling size, and else in BLAS")
        return ir.If(pays, (ir.Call(name, args, (), (a, b), (out,), span=stmt.span),), (stmt,), span=stmt.span)

    body = walk.rewrite(program.body, visit)
    return replace(program, body=body, functions=(*program.functions, *functions.values()))


def _function(name: str, type: Type, units: list[list[bool]], machine: Machine, call: ir.Host) -> ir.Function:
    m, depth, n = parameters = [Var(side, Type.I64, 1, MAX_LENGTH) for side in ("rows", "depth", "columns")]
    arrays = []
    for shape, is_unit in zip(((m, depth), (depth, n), (m, n)), units):
        buffer, offset, *strides = parts = Var("matrix", Type.BUFFER), *(Var("step", Type.I64) for _ in range(3))
        steps: tuple[Expr, ...] = tuple(ops.ONE if unit else stride for unit, stride in zip(is_unit, strides))
        arrays.append(ir.Array("matrix", type, type.dtype, buffer, offset, shape, steps))
        parameters += parts
    i, k, j = counter("i", m), counter("k", depth), counter("j", n)
    x, y, total, other = (Var(text, type) for text in ("x", "y", "total", "other"))
    term = (
        ir.Load(x, arrays[0], (i, k)),
        ir.Load(y, arrays[1], (k, j)),
        ir.Assign((total,), (ops.add(total, ops.mul(x, y)),)),
    )
    adding = ir.Reduction((total,), (ops.identity("add", type),), (other,), (ops.add(total, other),), rounds=True)
    order, span = ir.Order.INDEPENDENT, call.span
    sweep = ir.For(k, ops.ZERO, depth, term, (total,), (Const(0.0, type),), order, reductions=(adding,), span=span)
    row = ir.For(j, ops.ZERO, n, (sweep, ir.Store(arrays[2], (i, j), total)), order=order, span=span)
    nest = ir.For(i, ops.ZERO, m, (row,), order=order, span=span)
    aliasing = Aliasing(ir.Program(name, (), tuple(arrays), (nest,)))
    tiles = Tiles(
        next(contractions_in(nest, aliasing)), machine, aliasing, machine.registers // tuning.WIDE_STRIP_SHARE
    )
    body = tiles.code(lambda rest: rest, has_threads=True)
    return ir.Function(name, tuple(parameters), (), (*body, ir.Return()), span)
