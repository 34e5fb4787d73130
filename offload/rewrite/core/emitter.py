"""Emitting statements one after another: values, run-time checks and refusals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, NoReturn

from offload.errors import NOWHERE, CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Expr, Var
from offload.records import record, replaced
from offload.rewrite.core.binding import Binding

# Lowering gets this far in seconds, and the rest of the compiler would take minutes.
MOST_STATEMENTS = 100_000


class Unreachable(Exception):
    """Control does not get past what was just emitted."""


@record
class DynamicScope:
    """What follows from the blocks, loops and calls around the code that is being lowered."""

    target: str
    # Whether a task's own `target` counts.
    follows_hints: bool
    fastmath: bool = False
    # Whether NumPy itself works out float sums, for a call whose terms are near the largest float.
    calls_sums: bool = False
    # Whether the code is for a C library, which has no BLAS to call.
    standalone: bool = False
    # For the loops of one of NumPy's sums.
    grouping: ir.Grouping = ir.Grouping.OPEN
    # How many `parallel_loop`s are around the code.
    parallel_depth: int = 0
    # Within a recursive helper, how many of those are around its call; otherwise None.
    recursive_at: int | None = None
    # The variables, by frame, that are private to the iterations of those loops.
    private: frozenset[tuple[int, str]] = frozenset()
    # The helpers under `lru_cache` that led here.
    memoising: tuple[Any, ...] = ()
    # The `handlers.Handler`s round the code, innermost first, and the sources of the generators that it is in.
    handlers: tuple[Any, ...] = ()
    generators: tuple[Any, ...] = ()
    # While an iterator works out an item: whether it is the user's generator, and the handlers round it.
    iterating: tuple[bool, tuple[Any, ...]] | None = None
    # The site of the outermost statement around the code that could be compiled when it is reached.
    deferrable: Any = None

    @property
    def runs_in_order(self) -> bool:
        """Whether no `parallel_loop` of this function of the IR is around the code."""
        return self.parallel_depth == (self.recursive_at or 0)


class Emitter:
    def __init__(self, binding: Binding, scope: DynamicScope) -> None:
        self.binding, self.scope = binding, scope
        self.body: list[ir.Stmt] = []
        self._emitted = count()
        self.span = NOWHERE
        # The calls that led to `span`, outermost first.
        self.callers: list[Span] = []
        self.assumptions: dict[Expr, None] = {}
        self.allocated: set[Expr] = set()
        # The serial at the last write to any array, and to one that compiled code did not make.
        self.last_write = self.last_store = 0

    @contextmanager
    def within(self, **changes: Any) -> Iterator[None]:
        """Lower some code with these fields of the scope changed."""
        outer, self.scope = self.scope, replace(self.scope, **changes)
        try:
            yield
        finally:
            self.scope = outer

    def emit(self, stmt: ir.Stmt) -> None:
        if next(self._emitted) >= MOST_STATEMENTS:
            cause = f"this section is too large to compile: with its helpers, it has over {MOST_STATEMENTS:,} steps"
            self.refuse(cause, "split it into several sections, or loop over a table of data")
        if isinstance(stmt, ir.Alloc):
            self.allocated.add(stmt.array.buffer)
        for array in ir.stored_by(stmt):
            self.last_write = Var.next_serial()
            self.last_store = self.last_store if array.buffer in self.allocated else self.last_write
        self.body.append(stmt if stmt.span is not NOWHERE else replaced(stmt, {"span": self.span}))

    @contextmanager
    def collecting(self, body: list[ir.Stmt]) -> Iterator[list[ir.Stmt]]:
        """Emit into another list."""
        outer, self.body = self.body, body
        try:
            yield body
        finally:
            self.body = outer

    def let(self, name: str, value: Expr) -> Expr:
        if not value.args:
            return value
        var = Var(name, value.type, value.low, value.high)
        self.emit(ir.Let(var, value))
        return var

    def refuse(self, cause: str, fix: str) -> NoReturn:
        """Give up on code that is valid Python."""
        raise CompileError(cause, self._places(), fix)

    def refuse_unless(self, ok: Expr, cause: str, fix: str) -> None:
        """As `refuse`, at run time, for data on which the code would not do what Python does."""
        if ok is not ops.TRUE:
            error = partial(CompileError, cause, self._places(), fix)
            self.check_for(ok, ir.Fault(CompileError, cause, self.span, error))

    def _places(self) -> tuple[Span, ...]:
        return tuple(dict.fromkeys([self.span, *reversed(self.callers)]))

    def check(self, ok: Expr, kind: type[BaseException], text: str, *values: Expr) -> None:
        """Raise the program's own error at run time unless `ok`. Each `{}` in `text` takes one of `values`."""
        if ok is not ops.TRUE:
            self.check_for(ok, ir.Fault(kind, text, self.span), values)

    def check_for(self, ok: Expr, fault: ir.Fault, values: Sequence[Expr] = ()) -> None:
        self.emit(ir.Check(ok, fault, tuple(values)))
        if ok is ops.FALSE:
            raise Unreachable

    def fail(self, kind: type[BaseException], message: str) -> NoReturn:
        """Python raises here whenever it gets here."""
        self.check(ops.FALSE, kind, message.replace("{", "{{").replace("}", "}}"))
        raise Unreachable

    @contextmanager
    def failing_on(self, *kinds: type[Exception], prefix: str = "") -> Iterator[None]:
        """Round a step that Python takes for the program while compiling. These errors become the program's own."""
        try:
            yield
        except kinds as error:
            # NumPy's own classes cannot all be made from a message.
            kind = next(cls for cls in type(error).__mro__ if not cls.__module__.startswith("numpy"))
            self.fail(kind, f"{prefix}{error}")

    def decide(self, condition: Expr) -> bool | None:
        """Settle a condition on the arguments for this specialisation; None if it depends on anything else.

        A call on which it comes out the other way is compiled afresh, so use it only for what seldom changes.
        """
        if isinstance(condition, Const):
            return bool(condition.value)
        if not self.binding.is_decided(condition):
            return None
        holds = bool(self.binding.evaluate(condition).value)
        fact = condition if holds else ops.not_(condition)
        self.binding.assume(fact)
        self.assumptions[fact] = None
        return holds
