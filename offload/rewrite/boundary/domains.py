"""The `domain` of indirect calls: which function is called becomes a number, so a changed table compiles nothing."""

from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from offload.errors import DomainError, Span
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr
from offload.language.marks import Marked
from offload.rewrite.core.builder import Builder
from offload.rewrite.core.values import Choice, Native, Scalar, Value, python


class Domain:
    """The functions that indirect calls may reach. A function's tag is its place here; strangers come after."""

    def __init__(self, functions: Sequence[Callable[..., Any]]) -> None:
        self.functions = list(functions)
        self._strangers: list[str] = []

    @staticmethod
    def admits(value: object) -> bool:
        return isinstance(value, FunctionType | Marked)

    def tag(self, function: Any) -> int:
        if function in self.functions:
            return self.functions.index(function)
        if function.__qualname__ not in self._strangers:
            self._strangers.append(function.__qualname__)
        return len(self.functions) + self._strangers.index(function.__qualname__)

    def choice(self, tag: Expr, take: Callable[[Any], Value]) -> Value:
        options = (*map(take, self.functions), Native(self._reject, (python(tag),)))
        return Choice(ops.minimum(tag, len(self.functions)), options)

    def _reject(self, cx: Builder, tag: Scalar, *args: Value, **keywords: Value) -> Value:
        span, error = cx.span, partial(self._error, cx.span)
        cx.check_for(ops.FALSE, ir.Fault(DomainError, "a call outside the domain", span, error), [tag.expr])
        raise AssertionError

    def _error(self, span: Span, tag: int) -> DomainError:
        return outside_domain(self._strangers[tag - len(self.functions)], span)


def outside_domain(name: str, span: Span) -> DomainError:
    return DomainError(f"`{name}` is not in this section's domain\n{span.excerpt()}\n  fix: add it to `domain=[...]`")
