"""Carries a `raise` out of recursive helpers as a status, so that the outermost caller can end the call exactly.

    def f(n): ...; raise E(n)          def f(n): ...; return 0, status 1, n
    y = f(k)                     ->    y, status, word = f(k); if status: raise the error of that number

Helpers are lowered with a `Return` that has a fault. Once all are known, `unwind` gives each of them further results:
the number of the fault or 0, and the bits of its values.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.rewrite.context import Context
from offload.rewrite.core.values import python
from offload.rewrite.objects.exports import Exporter, end_call


class Unwinding:
    def __init__(self) -> None:
        self._raises: list[ir.Return] = []
        self._fault = ir.Fault(Exception, "raised by a recursive helper", NOWHERE, self._error)

    def learn(self, functions: Iterable[ir.Function]) -> None:
        statements = (stmt for function in functions for stmt in walk.statements(function.body))
        self._raises = [stmt for stmt in statements if isinstance(stmt, ir.Return) and stmt.fault]

    def status(self) -> tuple[Var, ...]:
        """Variables for the further results, if any helper may raise."""
        count = max((1 + len(ending.values) for ending in self._raises), default=0)
        return tuple(Var("raised", Type.I64) for _ in range(count))

    def end_if_raised(self, cx: Context, status: Sequence[Var]) -> None:
        def end() -> None:
            exporter = Exporter(cx)
            end_call(exporter, exporter.call(self._error, *map(python, status)), self._fault)

        cx.branch(ops.ne(status[0], 0) if status else ops.FALSE, end)

    def _error(self, number: int, *words: int) -> BaseException:
        ending = self._raises[number - 1]
        assert ending.fault
        return ending.fault.exception(
            [from_word(word, value.type) for word, value in zip(words, walk.parts(ending.values))]
        )

    def unwind(self, body: ir.Body, functions: Sequence[ir.Function]) -> tuple[ir.Body, tuple[ir.Function, ...]]:
        own, width = {function.name: len(function.results) for function in functions}, len(self.status())
        numbers = {ending.fault: number for number, ending in enumerate(self._raises, 1)}

        def visit(body: ir.Body, function: ir.Function | None, in_parallel: bool) -> Iterable[ir.Stmt]:
            def leaving(*status: Expr) -> ir.Return:
                assert function
                blank = (Const(0, type) for type in function.results)
                return ir.Return((*blank, *status, *[ops.ZERO] * (width - len(status))))

            for stmt in body:
                if type(stmt) is ir.Call:
                    status = (*stmt.results[own[stmt.function] :], *self.status())[:width]
                    yield replace(stmt, results=(*stmt.results[: own[stmt.function]], *status))
                    if in_parallel:
                        yield ir.Check(ops.eq(status[0], 0), self._fault, status, span=stmt.span)
                    elif function:
                        yield ir.If(ops.ne(status[0], 0), (leaving(*status),), span=stmt.span)
                elif function and isinstance(stmt, ir.Return) and stmt.fault:
                    words = map(as_word, walk.parts(stmt.values))
                    yield leaving(Const(numbers[stmt.fault]), *words)
                elif function and isinstance(stmt, ir.Return):
                    yield replace(stmt, values=(*stmt.values, *[ops.ZERO] * width))
                else:
                    inside = in_parallel or _is_parallel_loop(stmt)
                    yield walk.map_bodies(stmt, lambda inner: visit(inner, function, inside))  # noqa: B023

        if not width:
            return body, tuple(functions)
        widened = (
            replace(f, results=(*f.results, *[Type.I64] * width), body=tuple(visit(f.body, f, False)))
            for f in functions
        )
        return tuple(visit(body, None, False)), tuple(widened)


def _is_parallel_loop(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and stmt.is_users and stmt.order is not ir.Order.SEQUENTIAL


def as_word(value: Expr) -> Expr:
    return ops.cast(ops.bit_pattern(value), Type.I64)


def from_word(word: int, type: Type) -> object:
    return np.array(word, np.int64).astype(f"u{type.size}").view(type.dtype).item()
