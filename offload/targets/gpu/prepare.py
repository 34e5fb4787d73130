"""Changes to the whole program that come before any mapping to threads."""

from collections import defaultdict
from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Op, Var, ordered
from offload.ir.report import Report
from offload.passes.simplify.lengths import unify_lengths
from offload.targets.gpu.containers import mark_heap
from offload.targets.gpu.survey import accesses
from offload.transforms.expand import spread


def pass_buffers_to_functions(program: ir.Program, report: Report) -> ir.Program:
    """Lambda lifting. The CPU runs recursive functions, on copies of the arrays that it gets just before a call."""
    inside = [stmt for function in program.functions for stmt in walk.statements(function.body)]
    for stmt in (stmt for stmt in inside if isinstance(stmt, ir.Host) and stmt.routine.reach):
        fix = 'call it before or after the recursion, or run this section on "cpu" with NumPy arrays'
        raise CompileError("on a device, a recursive function cannot have a host node", stmt.span, fix)
    buffers = tuple(ordered({array.buffer for array in program.arrays}))  # type: ignore[misc]

    def passing(stmt: ir.Stmt) -> ir.Stmt:
        return replace(stmt, args=(*stmt.args, *buffers)) if isinstance(stmt, ir.Call) else stmt

    def lifted(function: ir.Function) -> ir.Function:
        own = {buffer: buffer.fresh() for buffer in buffers}
        body = walk.substitute_body(walk.rewrite(function.body, passing), own)
        return replace(function, parameters=(*function.parameters, *own.values()), body=body)

    if not program.functions:
        return program
    return replace(program, body=walk.rewrite(program.body, passing), functions=tuple(map(lifted, program.functions)))


def access_mixed_types_by_bytes(program: ir.Program, report: Report) -> ir.Program:
    """C may reorder accesses of different types to one place, unless they are made byte by byte."""
    aliasing = Aliasing(program)
    kinds: defaultdict[Var, set[tuple[bool, int]]] = defaultdict(set)
    written: set[Var] = set()
    for access in accesses(program.body):
        array = access.array
        for root in aliasing.roots(array.buffer):
            if array.unit > 1:
                kinds[root].add((array.type.is_float, array.unit))
            if not isinstance(access, ir.Load):
                written.add(root)
    mixed = {root for root in written if len(kinds[root]) > 1}

    def packed(array: ir.Array) -> ir.Array:
        if array.unit == 1 or mixed.isdisjoint(aliasing.roots(array.buffer)):
            return array
        return replace(spread(array, array.unit), packed=True)

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For):
            return replace(stmt, shared=tuple(map(packed, stmt.shared)))
        return replace(stmt, array=packed(stmt.array)) if isinstance(stmt, ir.Access) else stmt

    return replace(program, body=walk.rewrite(program.body, change)) if mixed else program


def serialise_misaligned_updates(program: ir.Program, report: Report) -> ir.Program:
    def change(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For) and any(array.packed and array.type.size > 1 for array in stmt.shared):
            text = "this loop runs in order: a device cannot update packed or reinterpreted elements atomically"
            report.note(stmt.span, "sequential", text, "accumulate into an array of its own")
            return replace(stmt, order=ir.Order.SEQUENTIAL, reductions=(), shared=())
        return stmt

    return replace(program, body=walk.rewrite(program.body, change))


class _Fusing(walk.Substitution):
    def __call__(self, expr: Expr) -> Expr:
        if expr not in self.mapping and expr.args:
            self.mapping[expr] = _fused(walk.with_args(expr, tuple(map(self, expr.args))))
        return self.mapping.get(expr, expr)


def _fused(expr: Expr) -> Expr:
    if expr.type.is_float:
        match expr:
            case Op("add", (Op("mul", (a, b)), c)) | Op("add", (c, Op("mul", (a, b)))):
                return ops.apply("fma", a, b, c)
            case Op("sub", (Op("mul", (a, b)), c)):
                return ops.apply("fma", a, b, ops.apply("neg", c))
            case Op("sub", (c, Op("mul", (a, b)))):
                return ops.apply("fma", ops.apply("neg", a), b, c)
    return expr


def fuse_multiply_adds(program: ir.Program, report: Report) -> ir.Program:
    fuse = _Fusing()

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For) and stmt.fastmath:
            return replace(stmt, body=walk.rewrite(stmt.body, lambda inner: walk.map_exprs(inner, fuse)))
        return stmt

    return replace(program, body=walk.rewrite(program.body, change))


PASSES = (
    mark_heap,
    pass_buffers_to_functions,
    access_mixed_types_by_bytes,
    serialise_misaligned_updates,
    fuse_multiply_adds,
    unify_lengths,
)
