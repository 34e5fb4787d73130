"""Dead-code elimination, by mark and sweep: removes what no result, output or error depends on.

    t = np.empty(n); t[:] = f(a); return x      ->      return x

An array's contents count as one value, so an array that nothing reads goes with all its stores.
"""

from collections import defaultdict
from collections.abc import Iterable

from offload.analysis import joins
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import keeping, map_program, updated
from offload.ir.expr import Expr
from offload.search import reachable

# Any other statement stays: it may raise, call Python, or never end.
_REMOVABLE = (ir.Let, ir.Load, ir.Alloc, ir.Verbatim, ir.Assign, ir.If, ir.Block, ir.Exit, ir.For, ir.Task)


def remove_dead_code(program: ir.Program) -> ir.Program:
    return map_program(program, _Needs(program).sweep)


class _Needs:
    """A graph from each statement, variable or array's contents to what it needs, and the part that is live."""

    def __init__(self, program: ir.Program) -> None:
        self._aliasing = Aliasing(program)
        self._needs: defaultdict[object, list[object]] = defaultdict(list)
        self._roots: list[object] = [item for array in program.arrays for item in self._contents(array)]
        for body in (program.body, *(function.body for function in program.functions)):
            self._scan(body, None)
        self._live = set(reachable(self._roots, self._needs.__getitem__))

    def _contents(self, array: ir.Array) -> list[object]:
        return [("contents", root) for root in self._aliasing.roots(array.buffer)]

    def _scan(self, body: ir.Body, parent: ir.Stmt | None, claimed: ir.For | None = None) -> None:
        for stmt in body:
            needs = self._needs[stmt]
            needs.append(parent)
            for var, value in joins.assignments(stmt):
                self._needs[var] += stmt, *value.free
            for var in walk.defines(stmt):
                self._needs[var].append(stmt)
            needs += walk.variables(self._operands(stmt))
            if isinstance(stmt, ir.Store | ir.Update):
                for contents in self._contents(stmt.array):
                    self._needs[contents].append(stmt)
                # It may be a race, which `parallelise` has yet to report.
                if claimed and stmt.array.buffer.free.isdisjoint(variables_of(claimed)):
                    self._roots.append(stmt)
            elif not stmt.BODIES:
                needs += (item for array in effects(stmt).reads for item in self._contents(array))
            ends = isinstance(stmt, ir.Apply) and not effects(stmt).may_not_end
            ends |= isinstance(stmt, ir.Foreign) and stmt.is_pure
            if not (ends or isinstance(stmt, (*_REMOVABLE, ir.Store, ir.Update))):
                self._roots.append(stmt)
            self._control(stmt)
            for inner in walk.bodies(stmt):
                self._scan(
                    inner, stmt, stmt if isinstance(stmt, ir.For) and stmt.order is ir.Order.CLAIMED else claimed
                )

    def _operands(self, stmt: ir.Stmt) -> Iterable[Expr]:
        """What the statement evaluates whichever of its variables are live."""
        if isinstance(stmt, ir.For):
            return stmt.start, stmt.stop
        return () if isinstance(stmt, ir.Let | ir.Assign | ir.Loop) else walk.uses(stmt)

    def _control(self, stmt: ir.Stmt) -> None:
        if isinstance(stmt, ir.Block):
            self._needs[stmt].append(stmt.label)
        elif isinstance(stmt, ir.Exit):
            self._needs[stmt.label].append(stmt)
        elif isinstance(stmt, ir.For):
            for reduction in stmt.reductions:
                for var in reduction.vars:
                    self._needs[var].append(reduction)
                self._needs[reduction] += walk.variables((*reduction.vars, *reduction.seeds, *reduction.merged))
                if reduction.fits is not ops.TRUE:
                    self._roots.append(reduction)

    def sweep(self, body: ir.Body) -> list[ir.Stmt]:
        return [self._trim(walk.map_bodies(stmt, self.sweep)) for stmt in body if stmt in self._live]

    def _trim(self, stmt: ir.Stmt) -> ir.Stmt:
        stmt = keeping(stmt, self._live.__contains__)
        if isinstance(stmt, ir.For):
            reductions = tuple(reduction for reduction in stmt.reductions if reduction in self._live)
            shared = tuple(array for array in stmt.shared if not self._live.isdisjoint(self._contents(array)))
            return updated(stmt, reductions=reductions, shared=shared)
        return stmt
