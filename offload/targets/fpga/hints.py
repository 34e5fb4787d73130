"""The user's `on_chip` and `stream` hints, which overrule the heuristics."""

from dataclasses import dataclass, field, replace

from offload.analysis.memory.aliasing import Aliasing
from offload.errors import PerformanceWarning, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr
from offload.ir.report import Report
from offload.targets.fpga.nodes import Memory
from offload.targets.gpu import survey

_OBSTACLES = {
    "on_chip": "`assert` a bound on its size, and keep Python calls out from between its uses",
    "stream": "write one element in each iteration, in order, and read it at small offsets from the loops' indices",
}


@dataclass
class Hint:
    span: Span
    banks: int | str | None = None
    axis: int = -1
    depth: int | None = None
    is_followed: bool = False


@dataclass
class Hints:
    """Passes copy a local array's buffer, so it is known by the place where it is made."""

    given: dict[tuple[str, Span | Expr], Hint] = field(default_factory=dict)

    def taken_from(self, program: ir.Program) -> ir.Program:
        """The program without them."""
        aliasing, made = Aliasing(program), (s for s in walk.statements(program.body) if isinstance(s, ir.Alloc))
        places: dict[Expr, Span] = {stmt.array.buffer: stmt.span for stmt in made}

        for stmt in (stmt for stmt in walk.statements(program.body) if isinstance(stmt, ir.Placement)):
            for root in aliasing.roots(stmt.array.buffer):
                self.given[stmt.hint, places.get(root, root)] = Hint(stmt.span, **dict(stmt.options))
        return replace(program, body=walk.rewrite(program.body, lambda s: () if isinstance(s, ir.Placement) else s))

    def of(self, name: str, array: ir.Alloc | ir.Array) -> Hint | None:
        return self.given.get((name, array.span if isinstance(array, ir.Alloc) else array.buffer))

    def warn_of_the_rest(self, report: Report) -> None:
        followed = {hint.span for hint in self.given.values() if hint.is_followed}
        for (name, _), hint in self.given.items():
            if hint.span not in followed:
                report.note(hint.span, "hardware", f"`{name}` cannot be followed", _OBSTACLES[name], PerformanceWarning)


def partitioned(body: ir.Body, buffer: Expr, hint: Hint | None) -> ir.Body:
    """With the memory as the hint says. The axis becomes the one that runs fastest, and is padded to the banks."""
    if hint is None:
        return body
    arrays = {access.array for access in survey.accesses(body) if access.array.buffer is buffer}
    [memory] = (stmt for stmt in walk.statements(body) if isinstance(stmt, Memory) and stmt.array.buffer is buffer)
    hint.is_followed = True
    if not isinstance(banks := hint.banks, int):
        changed = replace(memory, registers=hint.banks == "all")
        return walk.rewrite(body, lambda stmt: changed if stmt is memory else stmt)
    length, laid = memory.array.size.low, {}
    match list(arrays):
        case [array] if array.shape and not array.size.free and -array.rank <= hint.axis < array.rank:
            axis, length, strides = hint.axis % array.rank, 1, [ops.ONE] * len(array.shape)
            for k in sorted(reversed(range(len(array.shape))), key=lambda k: k != axis):
                strides[k] = Const(length)
                length *= array.shape[k].low + (-array.shape[k].low % banks if k == axis else 0)
            laid[array] = replace(array, strides=tuple(strides), offset=ops.ZERO)
        case _:
            hint.is_followed = hint.axis == -1
    flat = replace(memory.array, shape=(Const(length + -length % banks),), strides=(ops.ONE,))

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Access) and stmt.array in laid:
            return replace(stmt, array=laid[stmt.array])
        return replace(memory, array=flat, banks=banks) if stmt is memory else stmt

    return walk.rewrite(body, change)
