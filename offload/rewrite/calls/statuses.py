"""Carries errors out of an outlined helper as results, so that the helper itself never fails.

    def f(x): check x != 0; ...; return y          def f(x): if x == 0: return 0, status; ...; return y, 0
    y = f(a)                                 ->    y, status = f(a); check status == 0

A status holds the number of the error, and of its group. The bits of the error's values follow it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.rewrite.calls.unwinding import as_word, from_word
from offload.rewrite.context import Context
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.values import python
from offload.rewrite.objects.exports import Exporter, end_call

_GROUP_BITS, _LONGEST_RUN = 16, 16
_Errors = list[tuple[ir.Fault, list[Type]]]


class Group(NamedTuple):
    """Errors that a caller reports alike. The user's own `raise` leaves memory exact, and a `Check` need not."""

    kind: type[BaseException]
    is_raise: bool


class Statuses:
    def __init__(self) -> None:
        self._errors: _Errors = []
        self._groups: dict[Group, int] = {}
        # The faults whose values are a status already.
        self._relayed: set[ir.Fault] = set()

    def total(self, body: ir.Body, values: Sequence[Expr]) -> tuple[ir.Body, list[Expr], list[Group]]:
        """A body that cannot fail, its values with any status after them, and the groups of its errors."""
        failures = [s for s in walk.statements(body) if isinstance(s, ir.Check | ir.Return)]
        if not failures:
            return body, list(values), []
        groups = {stmt: Group(stmt.fault.kind, isinstance(stmt, ir.Return)) for stmt in failures if stmt.fault}
        words = {stmt: self._words(stmt, group) for stmt, group in groups.items()}
        blank = [ops.ZERO] * max(map(len, words.values()))
        results = (*(Var("result", e.type, e.low, e.high) for e in values), *(Var("status", Type.I64) for _ in blank))
        spare, label = [Const(min(max(e.low, 0), e.high), e.type) for e in values], ir.Label("failed")

        def leave_at_first(run: list[ir.Check | ir.Return]) -> Iterator[ir.Stmt]:
            oks = [stmt.ok if isinstance(stmt, ir.Check) else ops.FALSE for stmt in run]
            status = [*words[run[-1]], *blank][: len(blank)]
            for stmt, ok in zip(run[-2::-1], oks[-2::-1]):
                status = [ops.select(ok, later, own) for later, own in zip(status, [*words[stmt], *blank])]
            way_out, ok = (ir.Assign(results, (*spare, *status)), ir.Exit(label)), reduce(ops.and_, oks)
            yield from way_out if ok is ops.FALSE else [ir.If(ops.not_(ok), way_out)]

        def visit(body: ir.Body) -> Iterator[ir.Stmt]:
            """Checks wait while only arithmetic follows, as each way out costs lanes a mask."""
            run: list[ir.Check | ir.Return] = []
            for stmt in body:
                if run and (len(run) == _LONGEST_RUN or not _may_overtake(stmt)):
                    yield from leave_at_first(run)
                    run = []
                if isinstance(stmt, ir.Check | ir.Return):
                    run.append(stmt)
                else:
                    yield walk.map_bodies(stmt, visit)
            yield from leave_at_first(run) if run else ()

        block = ir.Block(label, (*visit(body), ir.Assign(results, (*values, *blank))), results)
        return (block,), list(results), list(dict.fromkeys(groups.values()))

    def _words(self, stmt: ir.Check | ir.Return, group: Group) -> list[Expr]:
        values = list(walk.parts(stmt.values))
        if stmt.fault in self._relayed:
            return values
        assert stmt.fault
        self._errors.append((stmt.fault, [value.type for value in values]))
        number = self._groups.setdefault(group, len(self._groups) + 1)
        return [Const((len(self._errors) - 1) << _GROUP_BITS | number), *map(as_word, values)]

    def report(self, cx: Context, groups: Sequence[Group], status: Sequence[Var], first: Span | None) -> None:
        """After a call, raise the error that it gave. A library helper's errors have the place of its `first` call."""
        for group in groups:
            build = partial(_error, self._errors, cx.site().calls, first, here=cx.span)
            fault = ir.Fault(group.kind, group.kind.__name__, cx.span, build)
            # A refusal lists each call that led to it, and the library's error has no place but its call.
            self._relayed.update([] if first or issubclass(group.kind, CompileError) else [fault])
            ok = ops.ne(ops.apply("and", status[0], (1 << _GROUP_BITS) - 1), self._groups[group])
            if group.is_raise and cx.scope.runs_in_order:
                cx.branch(ops.not_(ok), partial(_raise, cx, fault, status))
            else:
                cx.check_for(ok, fault, status)


def _may_overtake(stmt: ir.Stmt) -> bool:
    """An integer division may rely on the bounds of its divisor, which hold only once earlier checks have passed."""
    divides = any(op.op in ("floordiv", "mod") and op.args[1].free for op in walk.operations([stmt]))
    return isinstance(stmt, ir.Let | ir.Check) and not divides


def _raise(cx: Context, fault: ir.Fault, status: Sequence[Var]) -> None:
    if cx.scope.recursive_at is None:
        exporter = Exporter(cx)
        end_call(exporter, exporter.call(fault.build or fault.kind, *map(python, status)), fault)
    cx.emit(ir.Return(tuple(status), fault=fault))
    raise Unreachable


def _error(
    errors: _Errors, calls: tuple[Span, ...], first: Span | None, status: int, *words: int, here: Span
) -> BaseException:
    fault, types = errors[status >> _GROUP_BITS]
    if fault.span == first:
        build = fault.build
        is_relayed = isinstance(build, partial) and build.func is _error
        fault = replace(fault, span=here, build=partial(build, here=here) if build and is_relayed else build)
    error = fault.exception(list(map(from_word, words, types)))
    if isinstance(error, CompileError):
        # Its last place is the call that the helper was lowered for.
        own = (span for span in error.spans[:-1] or error.spans if span != first)
        error.spans = tuple(dict.fromkeys((*own, *calls)))
        error.args = error.cause, error.spans, error.fix
    return error
