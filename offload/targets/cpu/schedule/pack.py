"""Packing (the copy optimisation): what a vectorised loop reads again and again goes into a contiguous array.

    for c in centres:                       for d in dims: panel[d] = points[i, d]
        for d in dims:              ->      for c in centres:
            ... points[i, d] ...                for d in dims: ... panel[d] ...

Legal when the repeating loop runs to its end, and does not write the array.
"""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing, may_change
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Var
from offload.targets.cpu.variance import Variance, step_along


def pack_panels(loop: ir.For, aliasing: Aliasing) -> ir.For:
    if not any(isinstance(inner, ir.For) for stmt in loop.body if isinstance(stmt, ir.For) for inner in stmt.body):
        return loop
    variance, code = Variance(loop), list[ir.Stmt]()
    for stmt in loop.body:
        if isinstance(stmt, ir.For) and stmt not in variance.divergent and _always_completes(stmt):
            stmt = _Packer(code, stmt, variance, aliasing).run()
        code.append(stmt)
    return replace(loop, body=tuple(code))


def _always_completes(loop: ir.For) -> bool:
    found = effects(loop)
    return not (found.checks or found.leaves or found.may_not_end)


class _Packer:
    """For the loop that repeats the reads."""

    def __init__(self, code: list[ir.Stmt], repeat: ir.For, variance: Variance, aliasing: Aliasing) -> None:
        self._code, self._repeat, self._variance, self._aliasing = code, repeat, variance, aliasing
        self._local = walk.defined_in((repeat,))

    def run(self) -> ir.For:
        body = tuple(self._sweep(stmt) if isinstance(stmt, ir.For) else stmt for stmt in self._repeat.body)
        return replace(self._repeat, body=body)

    def _sweep(self, sweep: ir.For) -> ir.For:
        if self._variance.varies(sweep.start, sweep.stop) or not self._local.isdisjoint(
            sweep.start.free | sweep.stop.free
        ):
            return sweep
        body = tuple(
            self._pack(s, sweep) if isinstance(s, ir.Load) and self._is_worth_packing(s, sweep) else s
            for s in sweep.body
        )
        return replace(sweep, body=body)

    def _is_worth_packing(self, load: ir.Load, sweep: ir.For) -> bool:
        array = load.array
        used = frozenset().union(*(expr.free for expr in (*load.index, *array.exprs)))
        if used & self._local != {sweep.index} or load.var not in self._variance.varying:
            return False
        if self._variance.is_private(array.buffer) or may_change(self._aliasing, array, self._repeat):
            return False
        # Lanes that are neighbours gain only if the sweep leaps from one cache line to another.
        position = array.position(load.index)
        leap = step_along(sweep, position)
        return self._variance.step(position) is not ops.ONE or not isinstance(leap, Const)

    def _pack(self, load: ir.Load, sweep: ir.For) -> ir.Load:
        panel = ir.Array.fresh(load.array.name, load.var.type.dtype, [sweep.trips])
        index, value = sweep.index.fresh(), Var(load.var.name, load.var.type)
        (read,) = walk.substitute_body((load,), {sweep.index: index, load.var: value})
        fill = ir.For(index, sweep.start, sweep.stop, (read, ir.Store(panel, (poly.sub(index, sweep.start),), value)))
        self._code += ir.Alloc(panel, span=load.span), ir.If(ops.lt(self._repeat.start, self._repeat.stop), (fill,))
        return replace(load, array=panel, index=(poly.sub(sweep.index, sweep.start),))
