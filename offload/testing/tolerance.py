"""How far compiled code may be from plain Python, which follows from what the code uses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from offload.analysis.joins import all_statements
from offload.analysis.memory.effects import effects
from offload.driver import Compilation
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.types import Type
from offload.testing.values import reachable

# A few ulp in one operation grow through those that follow, so these leave room for that.
_FOR_MATHS = {Type.F32: 1e-5, Type.F64: 1e-12}
_FOR_SUMS = {Type.F32: 1e-4, Type.F64: 1e-10}
# Plain Python's own sums drift as they get longer, but a result that is this far off is worth a look in any case.
_MOST_DRIFT = 1e-2
_SUMS = "reordered sums"
_ROUNDING = frozenset({"add", "sub", "mul", "fma"})


@dataclass(frozen=True)
class Tolerance:
    """A float may be off by `atol`, by `rtol` of itself, and by `of_largest` of its array's largest magnitude."""

    rtol: float = 0.0
    atol: float = 0.0
    of_largest: float = 0.0
    reasons: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.reasons:
            return f"{self.of_largest:.2g} of the largest magnitude, as the code uses {' and '.join(self.reasons)}"
        return f"rtol={self.rtol:g}, atol={self.atol:g}" if self.rtol or self.atol else "none, the comparison is exact"

    def allowed(self, want: np.ndarray[Any, Any]) -> Any:
        size = np.where(np.isfinite(want), np.abs(want), 0)
        return self.atol + self.rtol * size + self.of_largest * size.max(initial=0)


def tolerance_for(compilations: Iterable[Compilation], arguments: object) -> Tolerance:
    """The largest array among the `arguments` stands for the length of their sums."""
    elements = max((item.size for item in reachable(arguments) if isinstance(item, np.ndarray)), default=0)
    found = [cause for compilation in compilations for cause in _causes(compilation)]
    bounds = [
        max(_FOR_SUMS[type], min(elements * float(np.finfo(type.dtype).eps), _MOST_DRIFT))
        if reason == _SUMS
        else (_FOR_SUMS if reason == "small solvers" else _FOR_MATHS)[type]
        for reason, type in found
    ]
    return Tolerance(of_largest=max(bounds, default=0.0), reasons=tuple(sorted({reason for reason, _ in found})))


@lru_cache(maxsize=64)
def _causes(compilation: Compilation) -> frozenset[tuple[str, Type]]:
    written = all_statements(compilation.lowered.program)
    written += walk.statements(stmt for function in walk.outlined(written) for stmt in function.body)
    found = [cause for stmt in written for cause in _as_written(stmt)]
    loops = (stmt for stmt in all_statements(compilation.optimise()) if isinstance(stmt, ir.For))
    found += [(_SUMS, type) for loop in loops for type in _reduced_in_parallel(loop)]
    found += compilation.report.stand_ins
    return frozenset((reason, type) for reason, type in found if type.is_float)


def _as_written(stmt: ir.Stmt) -> Iterator[tuple[str, Type]]:
    # As written, only a small power or a `hypot` holds a fused multiply-add.
    yield from (("maths functions", op.type) for op in walk.operations([stmt]) if op.op in ops.MATH or op.op == "fma")
    match stmt:
        case ir.Load(array=array) | ir.Store(array=array) if array.dtype.kind == "c":
            yield "complex arithmetic", array.type
        case ir.Verbatim(var):
            yield "a variant in C", var.type
        case ir.Host(routine) if routine.kind == "library":
            yield from ((_SUMS, result.type) for result in stmt.results)
        case ir.For() if stmt.fastmath or _is_numpy_reduction(stmt):
            yield from ((_SUMS, op.type) for op in walk.operations(walk.statements(stmt.body)) if op.op in _ROUNDING)


def _is_numpy_reduction(loop: ir.For) -> bool:
    """NumPy groups these in a way of its own, so they differ even where they run in order."""
    accumulates = any(var.type.is_float for var in loop.carried) or (
        loop.order is ir.Order.SEQUENTIAL and any(array.type.is_float for array in effects(loop).writes)
    )
    return loop.reorder and loop.order is not ir.Order.CLAIMED and accumulates


def _reduced_in_parallel(loop: ir.For) -> Iterator[Type]:
    yield from (var.type for reduction in loop.reductions if reduction.rounds for var in reduction.vars)
    if loop.shared:
        updates = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Update))
        yield from (update.array.type for update in updates if update.op in _ROUNDING)
