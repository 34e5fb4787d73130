"""The program's parameters: the numbers and arrays that the binder hands to compiled code on each call."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from offload.errors import NOWHERE, CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.types import Type
from offload.rewrite.boundary import layouts, strings
from offload.rewrite.boundary.domains import Domain
from offload.rewrite.boundary.locations import Locations
from offload.rewrite.boundary.short_axes import is_large, short_axes
from offload.rewrite.core.binding import Binding, Ref
from offload.rewrite.core.kinds import Kinds
from offload.rewrite.core.retry import Knowledge, LowerAgain
from offload.rewrite.core.values import String, Value, View


class Parameters(ABC):
    def __init__(self, binding: Binding, knowledge: Knowledge) -> None:
        self.binding, self.knowledge = binding, knowledge
        self.span: Callable[[], Span] = lambda: NOWHERE
        self.parameters: set[Var] = set()
        self.arrays: list[ir.Array] = []
        self.constants: dict[Var, Const] = {}
        self.devices: set[str] = set()
        self.locations = Locations(binding)
        self.heap = Kinds(self, knowledge.promoted)
        self.domain: Domain | None = None
        # The `Column`s of objects and the `PackedArrays`, whose changes are copied back after the call.
        self.tables: list[Any] = []
        self.packed_lists: list[Any] = []
        self._buffers: dict[str, Var] = {}
        self._twins: dict[str, ir.Array] = {}
        self._steady: set[Var] = set()
        self.text_is_data = bool(knowledge.text_is_data)
        self._strings: dict[str | bytes, String] = {}

    @abstractmethod
    def fixed(self, value: Any) -> Value: ...

    @abstractmethod
    def take(self, ref: Ref, name: str) -> Value: ...

    @abstractmethod
    def prefer(self, key: object, value: object, linked: type | None = None) -> None:
        """Lower again with `key` promoted, if the value can be data and that has not failed."""

    def scalar(self, ref: Ref, var: Var) -> Var:
        """Make `var` a parameter, whose value `ref` gives as a Python number."""
        if not var.type.is_float:
            self.binding.define(var, lambda: ref)
        self.binding.scalars[var] = ref
        self.parameters.add(var)
        return var

    def specialise(self, expr: Expr) -> Expr:
        """Compile for the present value of an expression in the parameters, if it is one."""
        if expr in self.binding.scalars and isinstance(expr, Var):
            ref = self.binding.scalars[expr]
            self.binding.guard("repr({}) == {}" if expr.type.is_float else "{} == {}", ref, _exactly(ref.value))
            self.binding.assumed.append(ops.eq(*map(ops.bit_pattern, (expr, Const(ref.value, expr.type)))))
            return self.constants.setdefault(expr, Const(ref.value, expr.type))
        if not expr.free or not self.binding.is_decided(expr):
            return expr
        value = Const(self.binding.evaluate(expr).value, expr.type)
        self.binding.assume(ops.eq(expr, value))
        return value

    def settle(self, expr: Expr, limit: float) -> Expr:
        """A constant in place of a number up to `limit` that only globals decide, until one is seen to change."""
        if not expr.free or not expr.free <= self._steady:
            return expr
        refs = {var: self.binding.scalars[var] for var in ordered(expr.free)}
        value = walk.substitute(expr, {var: Const(ref.value, var.type) for var, ref in refs.items()})
        if not isinstance(value, Const) or not abs(value.value) <= limit:
            return expr
        for ref in refs.values():
            if self.knowledge.settled.setdefault(ref.path, ref.value) != ref.value:
                self.knowledge.settled[ref.path] = None
                return expr
        for var in refs:
            self.specialise(var)
        return value

    def array(self, ref: Ref, name: str) -> View:
        found = layouts.guard_layout(self.binding, ref)
        if not self.knowledge.is_large and is_large(ref.value.shape):
            self.knowledge.is_large = True
            if any(short_axes(earlier.value.shape) for earlier in self.binding.arrays):
                raise LowerAgain
        group, twin, packed = self.knowledge.sharing.get(ref.path, (None, ref.path, False))
        if twin not in self._twins:
            shared = self._buffers.setdefault(group, Var(name, Type.BUFFER)) if group else None
            known = short_axes(ref.value.shape) if self.knowledge.is_large else {}
            array = self._twins[twin] = layouts.describe_array(self.binding, ref, name, found, shared, packed, known)
            self.arrays.append(array)
            self.binding.arrays.append(ref)
            self.parameters.update(var for expr in array.exprs for var in expr.free)
        self.devices.update(filter(None, [found.device]))
        return View.of(self._twins[twin], Const(found.writable, Type.BOOL))

    def string(self, text: str | bytes) -> String:
        """A constant as data."""
        if text not in self._strings:
            self._strings[text] = String(self.array(self.binding.read("{}({})", strings.encode, text), "text"))
        return self._strings[text]

    def prefer_data(self) -> None:
        """Start again with strings as data, unless that has been tried."""
        if self.knowledge.text_is_data is None:
            self.knowledge.text_is_data = True
            raise LowerAgain

    def check_tuple_class(self, cls: type) -> None:
        """Much of the library takes a tuple's items as they are stored."""
        if inspect.getattr_static(cls, "__iter__") is not tuple.__iter__:
            raise self._refuse(f"the tuple `{cls.__name__}` has an `__iter__` of its own", "pass `tuple(...)` of it")

    def _refuse(self, cause: str, fix: str) -> CompileError:
        return CompileError(cause, self.span(), fix)


def _exactly(number: Any) -> Any:
    """Floats are compared as text, which tells 0.0 from -0.0 and finds NaN equal to itself."""
    return repr(number) if isinstance(number, float) else number
