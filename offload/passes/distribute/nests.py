"""Localisation: a nest as a kernel that runs some of its iterations on a window of each spread array.

    for i in parallel(1, n - 1):            for i in parallel(first, stop):
        new[i] = old[i - 1]         ->          new[i - a] = old[i - 1 - b]

Indices stay global, so checks and messages do. Subscripts that differ by a small constant share a shift. Where one
wraps round, its rows lie in several segments of the window, and it chooses among as many shifts.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from offload.analysis.memory.effects import effects
from offload.analysis.memory.rows import Definitions
from offload.errors import NOWHERE, CompileError
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import is_independent, without_assignment
from offload.ir.expr import Expr, Var, ordered
from offload.ir.types import MAX_LENGTH, Type
from offload.passes.distribute.placement import FEW, Placement, dense, to_front
from offload.passes.tasks.partition import as_bytes

_FAR = 1 << 56


class Group(NamedTuple):
    """Accesses that share a shift. `row` counts rows, or if `axis` is None, units from the start of the buffer."""

    array: ir.Array
    axis: int | None
    row: Expr


class Nest:
    """Statements that touch spread arrays, with the `loop` over their rows, if there is one.

    If it runs `in_order`, each part starts when the one before has ended, unless that has set the cell `jumps`.
    Otherwise each part fills its own copy of the keys of `stacks`, and of the small arrays that are `merged`.
    """

    def __init__(
        self,
        body: ir.Body,
        index: Var | None,
        in_order: bool,
        jumps: ir.Array | None,
        stacks: Mapping[ir.Array, ir.Array],
        target: str,
        whole: ir.Program,
        placement: Placement,
    ) -> None:
        self.body = body = walk.rewrite(body, _for_a_worker)
        self.in_order, self.jumps, self.stacks, self.target, self._whole = in_order, jumps, stacks, target, whole
        self.definitions, done, inside = Definitions(body), effects(body), walk.defined_in(body)
        self.loop = self.definitions.loops[index] if index else None
        self.groups: dict[Group, list[ir.Access]] = {}
        self.rows: dict[ir.Access, Expr] = {}
        for access in placement.accesses(body):
            axis = placement.axis(access.array)
            self.rows[access] = access.array.position(access.index) if axis is None else access.index[axis]
            row = {monomial: c for monomial, c in poly.terms(self.rows[access]).items() if monomial or abs(c) > FEW}
            self.groups.setdefault(Group(access.array, axis, poly.build(row)), []).append(access)
        first = next(iter(self.groups.values()))[0]
        self.span = next((stmt.span for stmt in (self.loop, first, *body) if stmt and stmt.span != NOWHERE), whole.span)
        self.buffers = tuple(dict.fromkeys(group.array.buffer for group in self.groups))
        arrays = [a for a in (*done.reads, *done.writes) if not placement.aliasing.roots(a.buffer) <= inside]
        self.small = tuple(dict.fromkeys(a for a in arrays if not placement.holds(a.buffer) and a not in stacks))
        self.written = tuple(array for array in self.small if array in done.writes)
        self.merged = _merges(body, self.written) if self.loop and not in_order else {}
        self.can_fail, self.functions = done.checks, whole.functions if done.recurses else ()
        free = walk.free_vars(body).union(*(walk.free_vars(f.body) - set(f.parameters) for f in self.functions))
        self.scalars = tuple(var for var in ordered(free) if var.type is not Type.BUFFER)
        named = walk.variables(expr for array in (*arrays, *(g.array for g in self.groups)) for expr in array.exprs)
        if not named.isdisjoint(inside) or not free <= named.union(self.scalars):
            cause = "which array, or which view of one, this loop over a Dask array uses depends on the iteration"
            raise CompileError(cause, self.span, "choose the array before the loop, and index it directly")
        # The numbers and the small arrays that decide which rows it touches.
        tests = (test for access in self.rows for test in self.definitions.conditions[access])
        sizes = (expr for group in self.groups for expr in group.array.exprs[1:])
        self.steering = self.definitions.sources([*self.rows.values(), *tests, *sizes, index or ops.ZERO])
        loaded = (self.definitions.loads.get(var) for var in self.steering)
        self.tables = {a for a in loaded if a in self.small and a not in self.written and a.dtype.kind in "iu"}
        self.operands: tuple[Expr | ir.Array, ...] = (*self.scalars, *self.buffers, *self.small, *stacks.values())
        # Whether it goes on a time step that an earlier nest began.
        self.follows = False

    @staticmethod
    def runs_at_once(loop: ir.For, placement: Placement) -> bool:
        own = walk.defined_in([loop])
        written = [a for a in effects(loop).writes if not (placement.holds(a.buffer) or a.buffer.free <= own)]
        collides = any(isinstance(access, ir.Update) for access in placement.accesses([loop]))
        return is_independent(loop) and not collides and len(_merges(loop.body, written)) == len(written)

    def kernel(self, ways: int, twins: Sequence[int]) -> ir.Program:
        """Each group's rows lie in so many segments. `twins` has, for each buffer, the first that is the same array.

        Its numbers are `scalars`, the range, each window's rows, and for each group each segment's first row and shift.
        Its arrays are the bytes of each distinct window, of `small` and of the keys of `stacks`.
        """
        windows = {twin: as_bytes(Var("window", Type.BUFFER)) for twin in twins}
        rows = {twin: Var("rows", Type.I64, 0, MAX_LENGTH) for twin in windows}
        places = {group: [_number("at") for _ in range(2 * ways)] for group in self.groups}
        copies, (first, stop) = {array: dense(array) for array in (*self.small, *self.stacks)}, self.limits()
        where = {b: (windows[twin].buffer, rows[twin], windows[twin].size) for b, twin in zip(self.buffers, twins)}
        body = self.localised(first, stop, where.__getitem__, places, copies)
        numbers = (*self.scalars, first, stop, *rows.values(), *(var for each in places.values() for var in each))
        return self.program(numbers, [*windows.values()], copies, body, ())

    def limits(self) -> tuple[Var, Var]:
        low, high = (self.loop.start.low, self.loop.stop.high) if self.loop else (0, 1)
        return Var("first", Type.I64, low, high), Var("stop", Type.I64, low, high)

    def localised(
        self,
        first: Var,
        stop: Var,
        where: Callable[[Expr], tuple[Expr, Expr, Expr]],
        places: Mapping[Group, Sequence[Expr]],
        copies: Mapping[ir.Array, ir.Array],
    ) -> ir.Body:
        """`where` gives a spread buffer's window, and the rows and the bytes in that."""
        group_of = {access: group for group, accesses in self.groups.items() for access in accesses}

        def moved(access: ir.Access) -> ir.Stmt:
            (array, axis, _), (window, rows, size) = group_of[access], where(access.array.buffer)
            index = (array.position(access.index),) if axis is None else to_front(access.index, axis)
            _, shift, *rest = places[group_of[access]]
            for start, other in zip(rest[::2], rest[1::2]):
                shift = ops.select(ops.le(start, index[0]), other, shift)
            shape = (ops.floordiv(size, array.unit),) if axis is None else (rows, *to_front(array.shape, axis)[1:])
            strides = (ops.ONE,) if axis is None else dense(array, axis).strides
            local = replace(array, buffer=window, offset=ops.ZERO, shape=shape, strides=strides)
            return replace(access, array=local, index=(poly.sub(index[0], shift), *index[1:]))

        def change(stmt: ir.Stmt) -> ir.Stmt:
            if isinstance(stmt, ir.Access):
                return moved(stmt) if stmt in group_of else replace(stmt, array=_in(copies, stmt.array))
            if isinstance(stmt, ir.For):
                stmt = replace(stmt, shared=tuple(_in(copies, array) for array in stmt.shared))
                if self.loop and stmt.index is self.loop.index:
                    is_fixed = (stmt.start.free | stmt.stop.free) <= set(self.scalars)
                    start, end = ops.maximum(stmt.start, first), ops.minimum(stmt.stop, stop)
                    return replace(stmt, start=first if is_fixed else start, stop=stop if is_fixed else end)
            return stmt

        return walk.rewrite(self.body, change)

    def program(
        self,
        numbers: Sequence[Var],
        windows: Sequence[ir.Array],
        copies: Mapping[ir.Array, ir.Array],
        body: ir.Body,
        results: Sequence[ir.Array],
    ) -> ir.Program:
        facts = tuple(fact for fact in self._whole.assumptions if fact.free <= set(numbers))
        body = (*body, ir.Return(tuple(results))) if walk.falls_through(body) else body
        arrays = (*windows, *(as_bytes(copy.buffer) for copy in copies.values()))
        return ir.Program(self._whole.name, tuple(numbers), arrays, body, facts, self.functions, span=self.span)


class Steps:
    """A time loop whose nests cannot fail and report nothing. Many steps can be one kernel, for the target to block.

    All windows then hold the same rows, and each nest keeps the widest range of those steps. It so works out some rows
    from stale ones, but no row that is needed depends on those.
    """

    def __init__(self, loop: ir.For, requests: Mapping[ir.Routine, Any], placement: Placement) -> None:
        self._loop, self._requests = loop, requests
        hosts = (requests[stmt.routine] for stmt in loop.body if isinstance(stmt, ir.Host))
        self.nests: list[Nest] = [subject for subject in hosts if isinstance(subject, Nest)]
        free = walk.free_vars([s for s in loop.body if not isinstance(s, ir.Check)]) - {loop.index, *loop.carried}
        loads = (stmt.array for stmt in loop.body if isinstance(stmt, ir.Load))
        self.small = tuple(dict.fromkeys((*loads, *(array for nest in self.nests for array in nest.small))))
        variables = (*loop.carried, *ordered(free))
        self.scalars = (loop.index, *(var for var in variables if var.type is not Type.BUFFER))
        self.buffers = tuple(var for var in variables if var.type is Type.BUFFER and placement.holds(var))
        self.handed = {
            var: new for var, new in zip(loop.carried, without_assignment(loop.body)[1]) if var in self.buffers
        }
        self.target = self.nests[0].target if self.nests else ""
        is_first = ops.eq(loop.index, loop.start)
        self.operands: tuple[Expr | ir.Array, ...] = (
            is_first,
            *self.scalars,
            *self.buffers,
            *self.handed.values(),
            *self.small,
        )

    @staticmethod
    def of(loop: ir.For, requests: Mapping[ir.Routine, Any], placement: Placement) -> "Steps | None":
        inside = walk.defined_in([loop])
        for stmt in loop.body:
            is_ours = isinstance(stmt, ir.Host) and stmt.routine in requests and stmt.routine.name != "settle"
            is_spread = isinstance(stmt, ir.Alloc) and placement.axes.get(stmt.array.buffer) == 0
            if not (is_ours or is_spread or isinstance(stmt, ir.Let | ir.Check | ir.Load | ir.Assign)):
                return None
        steps = Steps(loop, requests, placement)
        for nest in steps.nests:
            moves = nest.steering & inside
            is_simple = not (nest.can_fail or nest.written or nest.stacks or nest.in_order or moves)
            if not is_simple or effects(nest.body).may_not_end or any(group.axis != 0 for group in nest.groups):
                return None
        is_fixed = all(inside.isdisjoint(expr.free) for array in steps.small for expr in array.exprs)
        is_fixed &= all(var in steps.handed for var in loop.carried if var.type is Type.BUFFER)
        if len({nest.target for nest in steps.nests}) != 1 or not is_fixed:
            return None
        for nest in steps.nests[1:]:
            nest.follows = True
        return steps

    def kernel(self, twins: Sequence[int]) -> ir.Program:
        """Its numbers are `scalars`, the step to stop at, the windows' rows, each nest's range and shift, and the bytes
        of each window that is `handed` on. It takes the distinct windows and `small`, and returns those handed on.
        """
        loop, rows = self._loop, Var("rows", Type.I64, 0, MAX_LENGTH)
        firsts = {var: var.fresh() for var in (loop.index, *loop.carried)}
        windows = {twin: Var("window", Type.BUFFER) for twin in twins}
        outer = {firsts.get(var, var): windows[twin] for var, twin in zip(self.buffers, twins)}
        copies, end = (
            {array: dense(array) for array in self.small},
            Var("end", Type.I64, loop.start.low, loop.stop.high),
        )
        numbers, code = [*(firsts.get(var, var) for var in self.scalars), end, rows], list[ir.Stmt]()
        for stmt in loop.body:
            subject = self._requests[stmt.routine] if isinstance(stmt, ir.Host) else None
            if isinstance(subject, Nest):
                numbers += (*subject.limits(), shift := _number("at"))
                first, stop = numbers[-3:-1]
                places = dict.fromkeys(subject.groups, (ops.ZERO, shift))
                body = subject.localised(first, stop, lambda buffer: (buffer, rows, rows), places, copies)
                code += body if subject.loop else [ir.If(ops.lt(first, stop), body)]
            elif isinstance(subject, ir.Array):
                code.append(ir.Alloc(replace(subject, shape=(rows, *subject.shape[1:])), span=stmt.span))
            elif not isinstance(stmt, ir.Alloc | ir.Check):
                code.append(replace(stmt, array=copies[stmt.array]) if isinstance(stmt, ir.Load) else stmt)
        initial = tuple(firsts[var] for var in loop.carried)
        steps = replace(loop, start=firsts[loop.index], stop=end, initial=initial, body=tuple(code))
        results = [as_bytes(var) for var in self.handed]
        numbers += ordered(walk.variables(array.shape[0] for array in results))
        return self.nests[0].program(
            numbers, [*map(as_bytes, windows.values())], copies, walk.substitute_body([steps], outer), results
        )


def _number(name: str) -> Var:
    return Var(name, Type.I64, -_FAR, _FAR)


def _in(copies: Mapping[ir.Array, ir.Array], array: ir.Array) -> ir.Array:
    return replace(copies[array], type=array.type) if array in copies else array


def _merges(body: ir.Body, arrays: Sequence[ir.Array]) -> dict[ir.Array, str]:
    """The operation of each of the arrays that the statements only accumulate into."""
    accesses = [stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Access)]
    ways = {a: {getattr(s, "op", "") for s in accesses if s.array.buffer is a.buffer} for a in arrays}
    return {array: min(found) for array, found in ways.items() if len(found) == 1 and min(found)}


def _for_a_worker(stmt: ir.Stmt) -> ir.Body:
    if isinstance(stmt, ir.Host) and stmt.routine.kind == "notice":
        return ()
    if isinstance(stmt, ir.For) and stmt.hints.bar:
        return (replace(stmt, hints=replace(stmt.hints, bar=None)),)  # The client moves it when the loop has ended.
    if isinstance(stmt, ir.Foreign) and stmt.reach == "stream":
        what, fix = "draw from a random stream", "draw from `offload.random`, or pass the numbers as a Dask array"
    elif isinstance(stmt, ir.Host | ir.Foreign):
        name = stmt.routine.name if isinstance(stmt, ir.Host) else stmt.name
        what, fix = f"call `{name}`", "move the call out of the loop, or map the section over the chunks"
    elif isinstance(stmt, ir.Call) and (stmt.reads or stmt.writes):
        what, fix = "use a container that grows, or an array in a recursive helper", "use an array of fixed size"
    else:
        return (stmt,)
    raise CompileError(f"a loop over the rows of a Dask array cannot {what}", stmt.span, fix)
