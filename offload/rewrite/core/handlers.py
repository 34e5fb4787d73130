"""Catching errors: a check that a handler would catch becomes a jump to it.

    try: x = a[k]                     block done: block caught: if not k < n: exit caught
    except IndexError: x = 0     ->                             x = a[k]; exit done
                                                  x = 0

Classes are known when compiling, so each check has at most one handler. It stays a `Check`, with a note of the
variables at that point, until the whole body is lowered. Checks that nothing catches stay checks.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import field, replace
from functools import partial
from typing import Any

from offload.errors import OffloadError, OrderMatters
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import is_unordered
from offload.ir.expr import Expr
from offload.records import record
from offload.rewrite.core.builder import Builder, Edge, Join, Pending, keep_all
from offload.rewrite.core.conversions import TOO_LARGE
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.values import NONE, Dict, Raised, State, Tuple, Value, python


@record(eq=False)
class Handler:
    """`run` lowers it, and is given the error if it `needs_error`."""

    classes: tuple[type[BaseException], ...]
    run: Callable[[Value], Any]
    needs_error: bool = True


class _Caught(ir.Check):
    handler: Any = None
    edge: Any = None


def is_pythons(cls: type[BaseException], text: str) -> bool:
    """Whether plain Python raises this error too. No handler of the user's may see one that only offload raises."""
    return not issubclass(cls, OffloadError | OrderMatters) and TOO_LARGE not in text


def caught_classes(cx: Builder) -> tuple[type[BaseException], ...]:
    return tuple(dict.fromkeys(cls for handler in cx.scope.handlers for cls in handler.classes))


def throw_unless(cx: Builder, ok: Expr, error: Raised) -> bool:
    """Go to the handler of this error unless `ok`. False if it has none."""
    handler = next((each for each in cx.scope.handlers if issubclass(error.cls, each.classes)), None)
    if handler:
        edge = Edge(cx.state, error if handler.needs_error else NONE)
        cx.emit(_Caught(ok, ir.Fault(error.cls, error.cls.__name__, cx.span), (), handler, edge))
        if ok is ops.FALSE:
            raise Unreachable
    return handler is not None


def intercepts(cx: Builder, ok: Expr, fault: ir.Fault, values: Sequence[Expr]) -> bool:
    """As `throw_unless`, for the fault of a check."""
    if not (cx.scope.handlers and is_pythons(fault.kind, fault.text)):
        return False
    key = fault.text, fault.span
    return throw_unless(cx, ok, Raised(fault.kind, Tuple(tuple(map(python, values))), Dict((), ()), _Of(fault, key)))


@record
class _Of:
    """Makes a fault's error, with the line in a note, so that the message can be shown alone."""

    fault: ir.Fault = field(compare=False)
    key: object

    def __call__(self, *values: Any) -> BaseException:
        fault = self.fault
        return replace(fault, build=fault.build or (lambda *_: fault.kind(fault.text.format(*values)))).exception(
            values
        )


def catch(
    cx: Builder,
    handlers: Sequence[Handler],
    body: Callable[[], Value | None],
    orelse: Callable[[], None] | None = None,
    at_handler: Callable[[State], State] = keep_all,
    at_end: Callable[[State], State] = keep_all,
) -> Value:
    """`try: body()`, with these handlers. The last two arguments tidy the state."""

    def level(count: int, done: Join) -> Value | None:
        if count:
            handler = handlers[count - 1]
            result: Value | None = handler.run(cx.joined("except", partial(guarded, count, done), at_handler))
            return result
        with cx.within(handlers=(*handlers, *cx.scope.handlers)):
            result = body()
        return orelse() if orelse else result

    def guarded(count: int, done: Join, caught: Join) -> None:
        with suppress(Unreachable):
            cx.jump(done, level(count - 1, done) or NONE)
        cx.body[:] = walk.rewrite(cx.body, partial(_as_jump, handlers[count - 1], caught))
        raise Unreachable

    return cx.joined("tried", partial(level, len(handlers)), at_end)


def _as_jump(handler: Handler, caught: Join, stmt: ir.Stmt) -> ir.Stmt | Sequence[ir.Stmt]:
    if isinstance(stmt, _Caught) and stmt.handler is handler:
        caught.edges.append(edge := Edge(caught.tidy(stmt.edge.state), stmt.edge.value))
        jump = Pending(edge.pending, span=stmt.span), ir.Exit(caught.label, span=stmt.span)
        return jump if stmt.ok is ops.FALSE else ir.If(ops.not_(stmt.ok), jump, span=stmt.span)
    # The handler must find memory as Python leaves it. `parallelise` may still prove the loop independent.
    if is_unordered(stmt) and any(isinstance(s, ir.Exit) and s.label is caught.label for s in walk.statements([stmt])):
        assert isinstance(stmt, ir.For)
        return replace(stmt, order=ir.Order.SEQUENTIAL)
    return stmt
