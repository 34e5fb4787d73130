"""Data placement: which arrays are spread over the workers, along which axis, and which loops run over their rows.

Spread are the arrays that came so, new ones that are as long, those that a loop over rows fills as it goes, and any
that may take the place of one of these.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.memory.rows import Definitions
from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import is_independent
from offload.ir.expr import Expr, Var, ordered

# A number with no more values than this, such as `step % 2`, picks among a few rows and does not run over them.
FEW = 64


def is_dense(array: ir.Array) -> bool:
    return array.offset is ops.ZERO and array.strides == dense(array).strides


def dense(array: ir.Array, axis: int = 0) -> ir.Array:
    """A new array like this one, with that axis first."""
    return ir.Array.fresh(array.name, array.dtype, to_front(array.shape[: array.rank], axis))


def to_front(items: tuple[Expr, ...], axis: int) -> tuple[Expr, ...]:
    return *items[axis : axis + 1], *items[:axis], *items[axis + 1 :]


class Placement:
    """`axes` has the axis along which each spread buffer is cut, and `origins` the array that it was made as."""

    def __init__(self, program: ir.Program, given: Iterable[ir.Array]) -> None:
        self.aliasing, self.definitions = Aliasing(program), Definitions(program.body)
        statements = list(walk.statements(program.body))
        # An argument that is a view, or that Python sees during the call, must stay where it is.
        shown = self.aliasing.roots_of(effects(s for s in statements if isinstance(s, ir.Host | ir.Foreign)).reads)
        self.origins = {a.buffer: a for a in program.arrays if a in given or (is_dense(a) and a.buffer not in shown)}
        self.origins |= {stmt.array.buffer: stmt.array for stmt in statements if isinstance(stmt, ir.Alloc)}
        self.axes = {array.buffer: 0 for array in given}
        self._lengths = walk.variables(array.shape[0] for array in given)
        self._sources = cache(lambda expr: self.definitions.sources([expr], _runs_far))
        count = 0
        while count < (count := len(self.axes)):
            self._spread(program.body)

    def holds(self, buffer: Expr) -> bool:
        return not self.aliasing.roots(buffer).isdisjoint(self.axes)

    def touches(self, stmt: ir.Stmt) -> bool:
        return any(self.holds(array.buffer) for array in effects(stmt).arrays)

    def accesses(self, body: Iterable[ir.Stmt]) -> Iterator[ir.Access]:
        return (s for s in walk.statements(body) if isinstance(s, ir.Access) and self.holds(s.array.buffer))

    def origin(self, buffer: Expr) -> ir.Array:
        """One of the spread arrays that the buffer may be."""
        return self.origins[ordered(self.aliasing.roots(buffer) & self.axes.keys())[0]]

    def axis(self, array: ir.Array) -> int | None:
        """The subscript that counts rows. None for a view such as `a.ravel()`, where only the position tells."""
        origin = self.origin(array.buffer)
        axis = self.axes[origin.buffer]
        if array.buffer is not origin.buffer and array.rank == origin.rank and array.offset is ops.ZERO:
            return axis
        same = array.shape == origin.shape if axis else array.shape[:1] == origin.shape[:1]
        return axis if same and is_dense(array) else None

    def role(self, loop: ir.Stmt) -> Literal["rows", "around"] | None:
        """Whether it is a loop over the rows of spread arrays, or holds one, as a loop over steps or columns does."""
        inner = {s.index: s for s in walk.statements([loop]) if isinstance(s, ir.For) and s is not loop}
        steering = [self._steering(access) for access in self.accesses([loop])]
        own = [isinstance(loop, ir.For) and loop.index in sources for sources in steering]
        others = any(not is_own and not sources.isdisjoint(inner) for sources, is_own in zip(steering, own))
        if not (isinstance(loop, ir.For) and any(own)):
            return "around" if others else None
        sweeps = any(self._is_long(inner[index].stop) for sources in steering for index in sources & inner.keys())
        is_time = not is_independent(loop) and not self._is_long(loop.stop) and (others or sweeps)
        return "around" if is_time else "rows"

    def _steering(self, access: ir.Access) -> set[Var]:
        axis = self.axis(access.array)
        return set().union(*map(self._sources, access.index if axis is None else [access.index[axis]]))

    def _is_long(self, length: Expr) -> bool:
        return not self._sources(length).isdisjoint(self._lengths)

    def _spread(self, body: ir.Body) -> None:
        for stmt in body:
            if isinstance(stmt, ir.Alloc):
                self._add(stmt, stmt.array.buffer, (k for k, n in enumerate(stmt.array.shape) if self._is_long(n)))
            elif isinstance(stmt, ir.For) and self.role(stmt) == "rows":
                for store in (s for s in walk.statements(stmt.body) if isinstance(s, ir.Store)):
                    moving = (k for k, at in enumerate(store.index) if stmt.index in self._sources(at))
                    for root in self.aliasing.roots(store.array.buffer) & self.origins.keys() - variables_of(stmt):
                        is_view = store.array.rank != self.origins[root].rank
                        self._add(store, root, (0 if is_view else k for k in list(moving)))
            else:
                for inner in walk.bodies(stmt):
                    self._spread(inner)
            for buffer in walk.defines(stmt) + [a.buffer for a in effects(stmt).arrays]:
                roots = self.aliasing.roots(buffer)
                for root in roots if (axes := [self.axes[root] for root in roots & self.axes.keys()]) else ():
                    self._add(stmt, root, [min(axes)])

    def _add(self, stmt: ir.Stmt, root: Expr, axes: Iterable[int]) -> None:
        if root not in self.axes and (axis := next(iter(axes), None)) is not None:
            if root not in self.origins:
                cause = "a variable here holds now a Dask array, and now one that must stay on the client"
                raise CompileError(cause, stmt.span, "make both Dask arrays")
            self.axes[root] = axis


def _runs_far(expr: Expr) -> bool:
    return expr.type.is_int and expr.high - expr.low > FEW
