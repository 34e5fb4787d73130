"""Exceptions that compiled code catches: their fields, and those that Python code raised."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Var
from offload.ir.generated import CALL_OBJECTS
from offload.ir.types import Type
from offload.records import record
from offload.rewrite.context import Context
from offload.rewrite.core import handlers
from offload.rewrite.core.values import UNBOUND, Dict, Raised, Scalar, Tuple, Value, python


@record
class Restored:
    """Makes an error whose `__init__` has run in compiled code, from its `args` and its fields."""

    cls: type[BaseException]

    def __call__(self, /, *args: Any, **fields: Any) -> BaseException:
        error = self.cls.__new__(self.cls, *args)
        error.args = args
        vars(error).update(fields)
        return error


@record
class Kept:
    """Finds an error that Python code raised. Compiled code knows its number, and a class that it is an instance of."""

    place: int

    def __call__(self, number: int, is_exact: bool) -> BaseException:
        error: BaseException = CALL_OBJECTS.get()[self.place][number]
        return error


class _Errors(list[BaseException]):
    """Those that one call has caught from Python code."""


def caused(error: BaseException, cause: BaseException | None) -> BaseException:
    error.__cause__ = cause
    return error


def has_own_init(cls: type) -> bool:
    return isinstance(cls.__init__, FunctionType)  # type: ignore[misc]


def field(error: Raised, name: str) -> Value | None:
    """An attribute, if compiled code knows it."""
    if name == "__cause__" and error.cause != UNBOUND:
        return error.cause
    if isinstance(error.make, Restored) or not (error.make or has_own_init(error.cls)):
        return error.args if name == "args" else error.keywords.entries.get(name)
    return None


def require_class(cx: Context, value: Value) -> None:
    """For code that depends on an error's very class."""
    if isinstance(value, Raised) and isinstance(value.make, Kept) and isinstance(exact := value.args.items[1], Scalar):
        cause = "the class of an error from Python code is known only as far as an `except` clause names it"
        cx.refuse_unless(exact.expr, cause, "give each class an `except` clause of its own")


@record
class Guard:
    """Lets a `Host` hand an error to the handlers round it, in three more results."""

    classes: tuple[type[BaseException], ...]
    kept: Kept
    results: tuple[Var, Var, Var]

    @staticmethod
    def of(cx: Context) -> "Guard | None":
        if not (classes := handlers.caught_classes(cx)):
            return None
        results = Var("raised", Type.I64, 0, len(classes)), Var("error", Type.I64), Var("is_exact", Type.BOOL)
        return Guard(classes, Kept(cx.binding.keep(cx.binding.read("{}()", _Errors))), results)

    def attempt(self, function: Callable[..., Any], *args: Any) -> tuple[Any, list[Any]]:
        """What the function gives, and the values of the results. An error that no handler takes goes on."""
        try:
            return function(*args), [0, 0, False]
        except self.classes as error:
            if not handlers.is_pythons(type(error), str(error)):
                raise
            which = next(k for k, cls in enumerate(self.classes) if isinstance(error, cls))
            (errors := CALL_OBJECTS.get()[self.kept.place]).append(error)
            return None, [which + 1, len(errors) - 1, type(error) is self.classes[which]]

    def throw(self, cx: Context) -> None:
        """After the `Host`."""
        which, *args = self.results
        for k, cls in enumerate(self.classes, 1):
            error = Raised(cls, Tuple(tuple(map(python, args))), Dict((), ()), self.kept)
            handlers.throw_unless(cx, ops.ne(which, k), error)

    def around(self, host: ir.Host) -> ir.Host:
        """The node with these results too. It runs on the host and in order, where NumPy raises."""
        blank = [0 if isinstance(each, Var) else np.empty((0,) * each.rank, each.dtype) for each in host.results]
        routine = replace(host.routine, kind="host", run=partial(self._run, host.routine.run, blank))
        return replace(host, routine=routine, results=(*host.results, *self.results))

    def _run(self, run: Callable[..., Sequence[Any]], blank: Sequence[Any], *operands: Any) -> list[Any]:
        words, status = self.attempt(run, *operands)
        return [*(blank if status[0] else words), *status]


def raise_if_among(classes: Any, error: BaseException) -> None:
    if isinstance(error, classes):
        raise error
