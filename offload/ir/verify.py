"""The rules of the IR, checked between passes."""

from collections.abc import Sequence

from offload.errors import InternalError
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var
from offload.ir.printer import show
from offload.ir.types import Type


def verify(program: ir.Program, after: str = "lowering") -> None:
    verifier = _Verifier(after)
    verifier.scope.update(program.parameters)
    verifier.body(program.body)
    verifier.require(not walk.falls_through(program.body), program.body[-1:], "the program must end in a return")
    for function in program.functions:
        verifier.scope.update(function.parameters)
        verifier.body(function.body)


class _Verifier:
    def __init__(self, after: str) -> None:
        self.after = after
        self.scope: set[Var] = set()
        self.defined: set[Var] = set()
        self.assignable: set[Var] = set()
        self.labels: set[ir.Label] = set()
        self.independent = False

    def require(self, holds: object, where: Sequence[ir.Stmt], rule: str) -> None:
        if not holds:
            text = "\n".join(show(where).splitlines()[:12])
            raise InternalError(f"invalid IR after {self.after}: {rule}\n{text}")

    def body(self, body: ir.Body) -> None:
        entered: list[Var] = []
        for stmt, following in zip(body, (*body[1:], None)):
            leaves = isinstance(stmt, ir.Exit | ir.Return)
            self.require(following is None or not leaves, [stmt], "nothing may follow a jump")
            last = following is None or isinstance(following, ir.Exit)
            self.require(last or not isinstance(stmt, ir.Assign), [stmt], "control must leave after an assignment")
            entered += self.statement(stmt)
        self.scope.difference_update(entered)

    def statement(self, stmt: ir.Stmt) -> list[Var]:
        """Check one statement, and bring into scope the variables that outlive it."""
        for expr in walk.uses(stmt):
            self.require(expr.free <= self.scope, [stmt], f"{expr.free - self.scope} is not in scope")
        own = walk.defines(stmt)
        self.require(self.defined.isdisjoint(own), [stmt], "a variable is defined twice")
        self.defined.update(own)
        self.types(stmt)
        if stmt.BODIES:
            self.compound(stmt, own)
        if isinstance(stmt, ir.For | ir.Loop):
            self.scope.difference_update(own)
            own = list(stmt.carried) if isinstance(stmt, ir.For) else []
        self.scope.update(own)
        return own

    def compound(self, stmt: ir.Stmt, own: list[Var]) -> None:
        outer = self.assignable, self.labels, self.independent
        if isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT:
            reduced = {var for reduction in stmt.reductions for var in reduction.vars}
            self.require(reduced == set(stmt.carried), [stmt], "an independent loop carries only reductions")
            self.assignable, self.labels, self.independent = set(), set(), True
        self.assignable = self.assignable | set(own)
        if isinstance(stmt, ir.Block):
            self.labels = self.labels | {stmt.label}
        if isinstance(stmt, ir.For | ir.Loop):
            self.scope.update(own)
        joined = walk.joined(stmt)
        for body in walk.bodies(stmt):
            self.body(body)
            if joined and walk.falls_through(body):
                assigns = body and isinstance(body[-1], ir.Assign) and body[-1].vars == joined
                self.require(assigns, [stmt], "a body that reaches its end assigns the results there")
        self.assignable, self.labels, self.independent = outer

    def types(self, stmt: ir.Stmt) -> None:
        def same(left: Sequence[Expr], right: Sequence[Type]) -> None:
            self.require([e.type for e in left] == list(right), [stmt], "types differ")

        match stmt:
            case ir.Let(var, value):
                same([value], [var.type])
            case ir.Assign(variables, values):
                same(values, [var.type for var in variables])
                self.require(self.assignable.issuperset(variables), [stmt], "not a result of an enclosing statement")
            case ir.Load() | ir.Store() | ir.Update():
                same(stmt.index, [Type.I64] * len(stmt.array.shape))
                same([stmt.array.buffer], [Type.BUFFER])
                same([stmt.var if isinstance(stmt, ir.Load) else stmt.value], [stmt.array.type])
            case ir.Check(condition) | ir.If(condition):
                same([condition], [Type.BOOL])
            case ir.Exit(label):
                self.require(label in self.labels, [stmt], "no such block around the exit")
            case ir.Host() | ir.Return():
                self.require(not self.independent, [stmt], "not allowed in an independent loop")
        if isinstance(stmt, ir.For):
            same([stmt.index, stmt.start, stmt.stop], [Type.I64] * 3)
        if isinstance(stmt, ir.For | ir.Loop):
            same(stmt.initial, [var.type for var in stmt.carried])
