"""Building objects, and the methods that `dataclass` and `NamedTuple` write, for which Python keeps no source."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from enum import Enum, Flag, IntEnum, IntFlag
from functools import partial
from typing import Any

import numpy as np

from offload.ir.expr import Var
from offload.rewrite.containers import iteration
from offload.rewrite.context import Context
from offload.rewrite.core import handlers, registry
from offload.rewrite.core.fields import Fields
from offload.rewrite.core.registry import MEMBERS, generated, register
from offload.rewrite.core.values import (
    NONE,
    Constant,
    Dict,
    Object,
    Raised,
    Row,
    Store,
    Tuple,
    Value,
    is_frozen,
    type_of,
)
from offload.rewrite.objects import attributes, exceptions, operators
from offload.rewrite.scalars import enums
from offload.rewrite.source.restrictions import USE_HOST


def _bind(cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> dict[str, Any]:
    """The arguments by name; a default that applies is still a Python object."""
    with cx.failing_on(TypeError, prefix=f"{function.__qualname__}: "):
        bound = inspect.signature(function).bind(NONE, *args, **keywords)
    bound.apply_defaults()
    return dict(list(bound.arguments.items())[1:])


def _value(cx: Context, given: Any) -> Value:
    return given if isinstance(given, Value) else cx.inputs.fixed(given)


def instantiate(cx: Context, cls: type, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if issubclass(cls, BaseException):
        return _exception(cx, cls, Tuple(tuple(args)), keywords)
    if issubclass(cls, IntEnum | IntFlag) and len(args) == 1 and "_missing_" not in vars(cls):
        return enums.look_up(cx, cls, args[0])
    if issubclass(cls, Enum) and not issubclass(cls, Flag) and len(args) == 1 and "_missing_" not in vars(cls):
        return cx.run(_member_with, Constant(cls), args[0])
    if issubclass(cls, np.generic) and cls.__name__ == "bfloat16":  # which cannot be registered without importing it
        return registry.invoke("`bfloat16`", partial(registry.MEMBERS[np.generic], cls), cx, *args, **keywords)
    new: Any = cls.__new__
    if issubclass(cls, tuple) and hasattr(cls, "_fields") and attributes.is_generated(new):
        cx.inputs.check_tuple_class(cls)
        return Tuple(tuple(_value(cx, given) for given in _bind(cx, new, args, keywords).values()), cls)
    if new is not object.__new__ or type(cls).__call__ is not type.__call__ or cls.__module__ == "builtins":
        cx.refuse(f"`{cls.__name__}(...)` cannot be compiled", f"build it before the call, or {USE_HOST}")
    if inspect.isabstract(cls):
        cx.fail(TypeError, f"can't instantiate the abstract class {cls.__name__}")
    if cls in cx.inputs.heap.promoted:
        instance = MEMBERS[Fields.blank](cx, cls)
    else:
        instance = Object(cls, Var.next_serial())
        cx.state = {**cx.state, instance.owner: {}}
    cx.call(attributes.get_attribute(cx, instance, "__init__"), args, keywords)
    return instance


def _exception(cx: Context, cls: type[BaseException], args: Tuple, keywords: Mapping[str, Value]) -> Value:
    """Python runs its `__init__`, unless compiled code may catch it."""
    if not (exceptions.has_own_init(cls) and issubclass(cls, handlers.caught_classes(cx))):
        return Raised(cls, args, Dict.of(keywords))
    instance = Object(cls, Var.next_serial())
    cx.set(instance.owner, "args", args)
    cx.call(attributes.get_attribute(cx, instance, "__init__"), args.items, keywords)
    fields = dict(cx.state[instance.owner])
    return Raised(
        cls, Tuple(tuple(iteration.unpack(cx, fields.pop("args")))), Dict.of(fields), exceptions.Restored(cls)
    )


def _member_with(cls: Any, value: Any) -> Any:
    for member in cls:
        if (type(value) is cls and member is value) or member.value == value:
            return member
    raise ValueError(f"{value!r} is not a valid {cls.__name__}")


@generated("__init__")
def _initialise(cx: Context, home: Constant, instance: Object, /, *args: Value, **keywords: Value) -> Value:
    given = _bind(cx, home.value.__init__, args, keywords)
    for field in dataclasses.fields(home.value):
        value = given.pop(field.name, field.default)
        if not isinstance(value, Value) and field.default_factory is not dataclasses.MISSING:
            value = cx.run(field.default_factory)
        if value is not dataclasses.MISSING:
            assign = attributes.set_field if is_frozen(home.value) else attributes.set_attribute
            assign(cx, instance, field.name, _value(cx, value))
    if after := attributes.special_method(cx, instance, "__post_init__"):
        cx.call(after, [_value(cx, value) for value in given.values()])
    return NONE


def _compare(op: operators.Operator, cx: Context, home: Constant, a: Value, b: Value) -> Value:
    if type_of(a) is not type_of(b):
        return Constant(NotImplemented)
    names = [field.name for field in dataclasses.fields(home.value) if field.compare]
    return operators.binary(cx, op, *(Tuple(tuple(attributes.get_attribute(cx, x, n) for n in names)) for x in (a, b)))


for _op in map(operators.OPERATORS.__getitem__, ("Eq", "Lt", "LtE", "Gt", "GtE")):
    generated(f"__{_op.name}__")(partial(_compare, _op))


@generated("_replace")
def _replace(cx: Context, home: Constant, instance: Tuple, /, **changes: Value) -> Value:
    items = tuple(changes.pop(name, item) for name, item in zip(home.value._fields, instance.items))
    if changes:
        cx.fail(ValueError, f"Got unexpected field names: {list(changes)}")
    return Tuple(items, instance.cls)


@generated("_asdict")
def _as_dict(cx: Context, home: Constant, instance: Tuple) -> Value:
    return Dict(home.value._fields, instance.items)


@register(dataclasses.replace)
def _replace_fields(cx: Context, instance: Value, /, **changes: Value) -> Value:
    if not isinstance(instance, Object | Row | Store) or not dataclasses.is_dataclass(instance.cls):
        cx.fail(TypeError, "replace() should be called on dataclass instances")
    names = [field.name for field in dataclasses.fields(instance.cls) if field.init]
    return instantiate(cx, instance.cls, (), {n: attributes.get_attribute(cx, instance, n) for n in names} | changes)


@register(object.__setattr__)
def _set_directly(cx: Context, instance: Value, name: Value, value: Value) -> Value:
    if not isinstance(instance, Object | Store) or getattr(instance, "ref", None):
        cx.refuse("`object.__setattr__` works only on an object built in compiled code", "assign the attribute")
    attributes.set_field(cx, instance, cx.static(name, "the name"), value)
    return NONE


@register(super)
def _super(cx: Context, cls: Value | None = None, instance: Value | None = None) -> Value:
    if cls is None or instance is None:
        function = cx.frame.function
        cell = function.live.value.__closure__[function.live.value.__code__.co_freevars.index("__class__")]
        arguments = function.source.node.args
        first = (arguments.posonlyargs + arguments.args)[0].arg
        cls, instance = Constant(cell.cell_contents), cx.state[cx.frame.owner][first]
    return attributes.Super(cx.static(cls, "the class"), instance)
