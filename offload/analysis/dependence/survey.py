"""Def-use information for buffers: where each is allocated, read, written and passed on."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from offload.analysis.dependence.accesses import Access, Around, Context, accesses_of
from offload.analysis.dependence.overlap import Varies
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.records import record


@record(slots=True)
class Site:
    """Statements are numbered in source order. One at `start` holds all those up to `end`."""

    start: int
    end: int
    around: Around
    siblings: ir.Body


class Survey:
    def __init__(self, body: ir.Body, around: Around = ()) -> None:
        self.statements: list[ir.Stmt] = []
        self.allocs: list[ir.Alloc] = []
        self.sites: dict[ir.Stmt, Site] = {}
        self.accesses: defaultdict[Expr, list[Access]] = defaultdict(list)
        # Where a buffer is used other than as the array of an access: from there on it may have other names.
        self.escapes: defaultdict[Expr, list[int]] = defaultdict(list)
        # How many loops and tasks lie round each variable's definition. A loop lies round its own variables.
        self.depths: dict[Var, int] = {}
        self.definitions: dict[Var, int] = {}
        self._scan(body, Context(around=around))
        self.of = {access.stmt: access for accesses in self.accesses.values() for access in accesses}

    def varies_below(self, depth: int) -> Varies:
        return lambda var: self.depths.get(var, 0) > depth

    def is_plain(self, array: ir.Array) -> bool:
        """Whether the buffer is only ever reached by subscripts of this very array."""
        return not self.escapes[array.buffer] and all(
            access.index is not None and access.array == array for access in self.accesses[array.buffer]
        )

    def holder(self, access: Access, siblings: ir.Body) -> ir.Stmt | None:
        """The outermost loop round the access that stands in this list."""
        return next((stmt for stmt in access.around if self.sites[stmt].siblings is siblings), None)

    def _scan(self, body: ir.Body, context: Context) -> None:
        for stmt in body:
            start = len(self.statements)
            self.statements.append(stmt)
            inside = (
                Context(around=(*context.around, stmt)) if isinstance(stmt, ir.For | ir.Loop | ir.Task) else context
            )
            for var in walk.defines(stmt):
                self.depths[var], self.definitions[var] = len(inside.around), start
            for access in accesses_of(stmt, context, start):
                self.accesses[access.array.buffer].append(access)
            if isinstance(stmt, ir.Alloc):
                self.allocs.append(stmt)
            elif not (isinstance(stmt, ir.Host) and stmt.routine.kind == "library"):
                passed_on = stmt.array.buffer.args if isinstance(stmt, ir.Access) else walk.uses(stmt)
                for var in {var for expr in passed_on for var in expr.free if var.type is Type.BUFFER}:
                    self.escapes[var].append(start)
            for inner in walk.bodies(stmt):
                self._scan(inner, inside)
            self.sites[stmt] = Site(start, len(self.statements) - 1, context.around, body)


def common_loops(a: Access, b: Access) -> Around:
    return tuple(x for x, y in zip(a.around, b.around) if x is y)


def covered_axes(
    array: ir.Array,
    index: tuple[Expr, ...],
    loops: Sequence[ir.Stmt],
    canonical: Callable[[Expr], Expr] = lambda length: length,
) -> list[int] | None:
    """The axis that each loop runs over, if together they visit every element of the array just once."""
    axes: list[int] = []
    for loop in loops:
        if not isinstance(loop, ir.For) or loop.index not in index[: array.rank]:
            return None
        axes.append(index.index(loop.index))
        if poly.terms(loop.start) or canonical(loop.stop) is not canonical(array.shape[axes[-1]]):
            return None
    rest = (length for axis, length in enumerate(array.shape[: array.rank]) if axis not in axes)
    return axes if all(length.high <= 1 for length in rest) else None


def unclamped(length: Expr) -> Expr:
    """Without the limits that keep a length valid."""
    while isinstance(length, Op) and (length.op, length.args[-1]) in (("max", ops.ZERO), ("min", Const(MAX_LENGTH))):
        length = length.args[0]
    return length
