"""The reads and writes of arrays in a loop's body, with what is known wherever each one runs."""

from collections.abc import Iterator, Set
from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Op, Var
from offload.records import record

# Deeper values keep their names, as no subscript worth solving is so long.
_DEEPEST = 16

# The loops and tasks round a statement, outermost first.
Around = tuple[ir.Stmt, ...]


@record(slots=True)
class Range:
    index: Var
    start: Expr
    stop: Expr


@record(slots=True)
class Context:
    """The loops, from the one in question inwards, and the conditions that hold. If `exact`, those are enough.

    `checked` are the conditions of earlier `Check`s.
    """

    ranges: tuple[Range, ...] = ()
    conditions: tuple[Expr, ...] = ()
    checked: tuple[Expr, ...] = ()
    exact: bool = True
    around: Around = ()

    def given(self, condition: Expr) -> "Context":
        return replace(self, conditions=(*self.conditions, condition))


@record(eq=False, slots=True)
class Access:
    """A read or a write of one element; without an `index`, of any. `position` rises in source order."""

    stmt: ir.Stmt
    array: ir.Array
    index: tuple[Expr, ...] | None
    writes: bool
    context: Context
    position: int

    @property
    def around(self) -> Around:
        return self.context.around

    @property
    def span(self) -> Span:
        return self.stmt.span


def accesses_of(stmt: ir.Stmt, context: Context, position: int) -> Iterator[Access]:
    """Those that a statement without bodies makes."""
    if isinstance(stmt, ir.Access):
        yield Access(stmt, stmt.array, stmt.index, not isinstance(stmt, ir.Load), context, position)
    elif isinstance(stmt, ir.Call | ir.Host | ir.Foreign | ir.Return):
        for arrays, writes in ((effects(stmt).reads, False), (effects(stmt).writes, True)):
            yield from (Access(stmt, array, None, writes, context, position) for array in arrays)


class Accesses:
    """Those to arrays that outlive an iteration, in source order, with the body's names replaced by their values.

    `inside` is all that the loop defines, and `varying` the part of it that may differ between iterations.
    `loads` are the elements read from arrays that the loop never writes.
    """

    def __init__(self, loop: ir.For, aliasing: Aliasing) -> None:
        self.loop, self.aliasing = loop, aliasing
        self.all: list[Access] = []
        self.inside: Set[Var] = walk.defined_in([loop])
        self.varying = set(self.inside)
        self.value = walk.Substitution()
        self._written = list(dict.fromkeys(array.buffer for array in effects(loop.body).writes))
        self._unchanged: dict[Expr, bool] = {}
        self.loads: dict[tuple[ir.Array, tuple[Expr, ...]], Var] = {}
        self._scan(loop.body, Context((Range(loop.index, loop.start, loop.stop),)))
        self.of = {access.stmt: access for access in self.all}

    def may_share(self, a: Expr, b: Expr) -> bool:
        """Whether one buffer in one iteration may be the other in another."""
        return self.aliasing.may_share(a, b, self.inside)

    def unchanged(self, array: ir.Array) -> bool:
        """Whether the loop never writes the array's buffer."""
        if array.buffer not in self._unchanged:
            self._unchanged[array.buffer] = not any(self.may_share(array.buffer, other) for other in self._written)
        return self._unchanged[array.buffer]

    def is_private(self, buffer: Expr) -> bool:
        """Whether each iteration has a buffer of its own. One that the loop carries keeps it in order anyway."""
        return not self.is_fixed(buffer) and self.aliasing.roots(buffer) <= self.inside

    def is_fixed(self, *values: Expr) -> bool:
        """Whether they can be computed before the loop."""
        return all(value.free.isdisjoint(self.inside) for value in values)

    def is_uniform(self, *values: Expr) -> bool:
        """Whether they are the same in every iteration."""
        return all(value.free.isdisjoint(self.varying) for value in values)

    def sources(self, access: Access, subscript: Expr) -> frozenset[Var]:
        """The varying variables in a subscript, with those in their bounds in place of inner loops' indices."""
        used = subscript.free
        for span in reversed(access.context.ranges[1:]):
            if span.index in used:
                used = (used - {span.index}) | span.start.free | span.stop.free
        return used & self.varying

    def is_data_dependent(self, access: Access) -> bool:
        """Whether the element that it touches depends on more than arithmetic on indices."""
        return any(self.sources(access, subscript) - {self.loop.index} for subscript in access.index or ())

    def is_arbitrary(self, access: Access, subscript: Expr) -> bool:
        """Whether data alone decide how the subscript differs between iterations."""
        sources = self.sources(access, subscript)
        return bool(sources) and self.loop.index not in sources

    def is_scattered(self, access: Access) -> bool:
        """Whether only data keep the iterations from touching one element."""
        sources = [self.sources(access, subscript) for subscript in access.index or ()]
        return any(sources) and not any(self.loop.index in used for used in sources)

    def _scan(self, body: ir.Body, context: Context) -> None:
        for stmt in body:
            context = self._statement(stmt, context)

    def _statement(self, stmt: ir.Stmt, context: Context) -> Context:
        """Record the statement's accesses, and give the context of what follows it."""
        match stmt:
            case ir.Let():
                self._name(stmt.var, self.value(stmt.value))
            case ir.Check():
                return replace(context, checked=(*context.checked, self.value(stmt.ok)))
            case ir.Foreign(reach="state" | "anything") if self.loop.order is ir.Order.CLAIMED:
                pass  # only the user knows what it touches
            case ir.Load() | ir.Store() | ir.Update() | ir.Call() | ir.Host() | ir.Foreign():
                for access in accesses_of(stmt, context, len(self.all)):
                    self._add(access)
            case ir.If():
                return self._branch(stmt, context)
            case ir.For():
                span = Range(stmt.index, self.value(stmt.start), self.value(stmt.stop))
                exact = context.exact and not effects(stmt).leaves
                ranges, around = (*context.ranges, span), (*context.around, stmt)
                self._scan(stmt.body, replace(context, ranges=ranges, exact=exact, around=around))
            case ir.Loop() | ir.Task():
                self._scan(stmt.body, replace(context, around=(*context.around, stmt)))
            case ir.Block():
                self._scan(stmt.body, context)
        return replace(context, exact=False) if stmt.BODIES and effects(stmt).leaves else context

    def _branch(self, stmt: ir.If, context: Context) -> Context:
        condition = self.value(stmt.condition)
        sides = [(stmt.then, context.given(condition)), (stmt.orelse, context.given(ops.not_(condition)))]
        if isinstance(condition, Op) and condition.op == "likely" and not effects(stmt).leaves:
            # Two versions of the same code: which one runs has no bearing on what the source touches.
            sides = [(stmt.then, context), (stmt.orelse, context)]
        for body, inner in sides:
            self._scan(body, inner)
        staying = [(body, inner) for body, inner in sides if walk.falls_through(body)]
        if stmt.results and staying:
            values = [last.values for body, _ in staying if isinstance(last := body[-1], ir.Assign)]
            for var, a, b in zip(stmt.results, values[0], values[-1]):
                self._name(var, ops.select(condition, self.value(a), self.value(b)))
        if len(staying) == 1:
            context = staying[0][1]
        return replace(context, exact=False) if any(effects(body).leaves for body, _ in staying) else context

    def _name(self, var: Var, value: Expr) -> None:
        if value.depth < _DEEPEST:
            self.value.mapping[var] = value
        elif self.is_uniform(value):
            self.varying.discard(var)

    def _add(self, access: Access) -> None:
        array, index = walk.map_parts((access.array, access.index), self.value)
        if isinstance(load := access.stmt, ir.Load) and index is not None and self.unchanged(array):
            self.value.mapping[load.var] = self.loads.setdefault((array, index), load.var)
            if self.is_uniform(*array.exprs, *index):
                self.varying.discard(load.var)
        elif not self.is_private(array.buffer):
            self.all.append(replace(access, array=array, index=index))
