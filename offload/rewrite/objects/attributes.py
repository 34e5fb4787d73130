"""Reading and writing attributes, as Python's lookup rules have it."""

import dataclasses
import inspect
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, EnumType
from functools import cached_property, partial
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Var
from offload.language.marks import Marked
from offload.memory.holdings import slots_of
from offload.rewrite.arrays import errstate, promotion
from offload.rewrite.arrays.subclasses import as_class
from offload.rewrite.arrays.tensors import methods as tensors
from offload.rewrite.boundary.inputs import MEMOISED, stored_field
from offload.rewrite.boundary.locations import Location
from offload.rewrite.context import Context
from offload.rewrite.core import registry
from offload.rewrite.core.fields import Fields, is_plain_class
from offload.rewrite.core.kinds import FLAVOURS
from offload.rewrite.core.registry import C_METHODS
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    NONE,
    PYTHON_TYPES,
    UNBOUND,
    Adapter,
    Bound,
    Choice,
    Constant,
    Dict,
    Function,
    Lookup,
    Native,
    Object,
    Opaque,
    Raised,
    Range,
    Row,
    Scalar,
    Slice,
    Store,
    Stream,
    String,
    Table,
    Text,
    Tuple,
    Value,
    View,
    class_of,
    contents,
    describe,
    is_fixed_table,
    is_frozen,
    is_string,
    is_supported,
    options_of,
    python,
    type_of,
)
from offload.rewrite.objects import exceptions
from offload.rewrite.scalars import enums
from offload.rewrite.source.restrictions import USE_HOST

# The methods of built-in containers that are often passed as a `key`.
_AS_FUNCTIONS: dict[str, Any] = {"__getitem__": operator.getitem, "__contains__": operator.contains, "__len__": len}
# Their attributes never change, so no call needs to look again.
_STABLE_MODULES = frozenset({"math", "cmath", "numpy", "operator", "itertools", "offload", "builtins"})
CONTAINERS = (dict, list, set, frozenset)
_MISSING: Any = object()


class Super(Value):
    """`super()` in a method of `cls`."""

    cls: type
    instance: Value


def is_linked(value: Value) -> bool:
    return isinstance(value, Store) and is_plain_class(value.cls)


def _is_instance(value: Value) -> bool:
    return (
        isinstance(value, Object | Row)
        or is_linked(value)
        or (isinstance(value, Tuple) and value.cls not in (tuple, list, set))
    )


def is_extended(value: Value) -> bool:
    """Whether this is a number or a constant whose class may add methods: an enum's member, or a kind of string."""
    cls = class_of(value)
    return isinstance(value, Scalar | Constant) and issubclass(cls, Enum | str | bytes) and cls not in (str, bytes)


def is_inherited(member: object) -> bool:
    """Whether this is a method of a built-in container."""
    return isinstance(member, C_METHODS) and issubclass(member.__objclass__, CONTAINERS)


def _in_class(classes: Sequence[type], name: str) -> Any:
    return next((vars(cls)[name] for cls in classes if name in vars(cls)), _MISSING)


def class_member(cx: Context, classes: Sequence[type], name: str, instance: Value | None) -> Value | None:
    """Look `name` up along `classes`, and bind it to `instance`."""
    member, binding = _in_class(classes, name), cx.binding
    for cls in classes:
        if name in vars(cls):
            ref = binding.read("{}.__dict__[{}]", cls, name)
            if hasattr(type(member), "__get__"):
                cx.inputs.locations.rely_on(name, "getattr({}, '__dict__')[{}]", cls, name)
            break
        if cls not in (object, tuple, *CONTAINERS) and not name.startswith("__"):
            cx.inputs.locations.guard(name, "{} not in {}.__dict__", name, cls)
    else:
        return None
    if isinstance(member, staticmethod | classmethod):
        function = cx.inputs.take(binding.read("{}.__func__", ref), name)
        owner = Constant(class_of(instance) if instance else classes[0])
        return Bound(function, (owner,)) if isinstance(member, classmethod) else function
    if instance and getattr(type(member), "__get__", None) is property.__get__:
        return cx.call(cx.inputs.take(binding.read("{}.fget", ref), name), (instance,))
    if name == "__init__" and instance and cls.__module__ == "builtins" and issubclass(cls, BaseException):
        return Native(lambda cx, error, *args: cx.set(error.owner, "args", Tuple(args)) or NONE, (instance,))
    if isinstance(member, cached_property):
        cx.refuse(f"`{name}` is a cached property that has no value yet", "read it once before the call")
    if (isinstance(member, (FunctionType, Marked, MEMOISED)) and not is_generated(member)) or is_inherited(member):
        function = cx.inputs.take(ref, name)
        return Bound(function, (instance,)) if instance else function
    if hasattr(type(member), "__get__"):
        method = _generated_method(name, member, instance, classes)
        if method is None and cls not in (object, tuple) and not isinstance(member, MemberDescriptorType):
            cause = f"`{cls.__name__}.{name}` is not written in Python, so it cannot be compiled"
            cx.refuse(cause, f"pass numbers and NumPy arrays instead, or {USE_HOST}")
        return method
    return cx.read_global(ref, name)


def is_generated(member: object) -> bool:
    """Whether `dataclass` or `namedtuple` wrote this method."""
    code = getattr(inspect.unwrap(member), "__code__", None) if isinstance(member, FunctionType) else None
    return code is not None and (code.co_filename == "<string>" or "namedtuple.<locals>" in code.co_qualname)


def _generated_method(name: str, member: object, instance: Value | None, classes: Sequence[type]) -> Value | None:
    entry = registry.GENERATED.get(name)
    if entry is None or not isinstance(member, FunctionType):
        return Native(lambda cx, *args: NONE) if name == "__init__" and member is object.__init__ else None
    home = Constant(next(cls for cls in classes if name in vars(cls)))
    return Native(entry, (home, instance) if instance else (home,))


def special_method(cx: Context, value: Value, name: str) -> Value | None:
    """A method such as `__add__` that the value's class defines in Python."""
    if isinstance(value, Store | Lookup) and not is_linked(value):
        return _of_store(cx, value, name)
    classes = class_of(value).__mro__
    if is_extended(value):
        member = _in_class(classes, name)
        is_users = isinstance(member, FunctionType) and member.__module__ != "enum" and not is_generated(member)
        return class_member(cx, classes, name, value) if is_users else None
    return class_member(cx, classes, name, value) if _is_instance(value) else None


def _of_store(cx: Context, store: Store | Lookup, name: str) -> Value | None:
    if isinstance(store, Lookup) and hasattr(store.cls, name) and name not in vars(FLAVOURS[Lookup]):
        cx.inputs.heap.promote(store.ref.path)
    member = _in_class(FLAVOURS[Lookup if isinstance(store, Lookup) else store.cls].__mro__, name)
    member = member if hasattr(store.cls, name) or isinstance(store, Store) else None
    if isinstance(member, property) and member.fget:
        return cx.run(member.fget, store)
    return Bound(cx.inputs.fixed(member), (store,)) if isinstance(member, FunctionType) else None


def get_attribute(cx: Context, value: Value, name: str) -> Value:
    if isinstance(value, Opaque) or (isinstance(value, Stream) and name == "bit_generator"):
        return cx.in_python(getattr, value, Constant(name))
    if isinstance(value, Object) and (found := registry.MEMBERS[Object](cx, value, name)):
        return found
    if isinstance(value, Object | Row) and cx.is_foreign(value.cls):
        return cx.or_in_python(partial(_attribute, cx, value, name), Constant(getattr), (value, Constant(name)), {})
    return _attribute(cx, value, name)


def _attribute(cx: Context, value: Value, name: str) -> Value:
    found = find_attribute(cx, value, name)
    if found is None and name in _AS_FUNCTIONS and hasattr(class_of(value), name):
        return Bound(Constant(_AS_FUNCTIONS[name]), (value,))
    if found is None:
        is_known = is_linked(value) or isinstance(value, Object | Row | Scalar | View | Tuple | Constant | String)
        if hasattr(class_of(value), name) or not is_known:
            cx.refuse(f"`.{name}` of {describe(value)} cannot be compiled", USE_HOST)
        cx.fail(AttributeError, f"{describe(value)} has no attribute {name!r}")
    return found


def find_attribute(cx: Context, value: Value, name: str) -> Value | None:
    match value:
        case Choice():
            return cx.each(value, lambda option: get_attribute(cx, option, name))
        case String() | Text() | Constant(str() | bytes()) if entry := registry.member_of(class_of(value), name):
            return Native(entry, (value,))
        case Constant(item):
            is_field = is_extended(value) and not isinstance(item, Enum | np.generic) and name not in dir(str)
            return _as_it_is_now(cx, item, name) if is_field else _of_constant(cx, item, name)
        case Store() | Lookup() if not is_linked(value):
            return _of_store(cx, value, name)
        case Raised(cls):
            found = exceptions.field(value, name)
            is_users = _in_class([base for base in cls.__mro__ if base.__module__ != "builtins"], name) is not _MISSING
            return found or (
                class_member(cx, cls.__mro__, name, value) if is_users and exceptions.field(value, "args") else None
            )
        case Stream() if name in ("bitgen", "spare") and cx.frame.function.source.internal:
            return python(getattr(value, name))
        case Stream(cls) if callable(getattr(cls, name, None)):
            return Native(registry.MEMBERS[Stream], (value, Constant(name)))
        case Adapter(site=site) if name in ("send", "__next__"):
            cx.inputs.knowledge.resumed.add(site)
            raise LowerAgain
        case Super(cls, instance):
            classes = class_of(instance).__mro__
            return class_member(cx, classes[classes.index(cls) + 1 :], name, instance)
        case Scalar() if value.enum and (found := enums.attribute(cx, value, name)):
            return found
        case Scalar() if value.enum and _in_class(value.enum.__mro__, name) is not _in_class([value.python_type], name):
            return class_member(cx, value.enum.__mro__, name, value)
        case Scalar() if is_string(value) and hasattr(str, name):
            return find_attribute(cx, cx.run(operator.getitem, value, Slice()), name)
        case View(cls=type() as cls):
            return _of_subclass(cx, value, cls, name)
        case Scalar() | View():
            return tensors.attribute(cx, value, name) if value.tensor else _of_numbers(cx, value, name)
        case Function(source, live, parent) if name == "__name__":
            return Constant(source.name) if parent else cx.read_global(cx.binding.read("{}.__name__", live), name)
        case Function(live=live, parent=None) if name in vars(live.value):
            return cx.read_global(cx.binding.read("{}.__dict__[{}]", live, name), name)
        case Slice() | Range() if name in ("start", "stop", "step"):
            part = getattr(value, name)
            return part if isinstance(part, Value) else python(part)
        case Tuple(items, cls) if name in getattr(cls, "_fields", ()) and not isinstance(getattr(cls, name), property):
            position: int = cls._fields.index(name)  # type: ignore[attr-defined]
            return items[position]
        case Dict() | Tuple() | Table() if entry := registry.member_of(type_of(value), name):
            return Native(entry, (value,))
        case Dict() | Tuple() if is_fixed_table(value) and hasattr(type_of(value), name):
            registry.MEMBERS[Store](cx, value)
    return _of_instance(cx, value, name) if _is_instance(value) else None


def _of_constant(cx: Context, item: Any, name: str) -> Value | None:
    home = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None) or ""
    if isinstance(item, np.ufunc) and registry.member_of(np.ufunc, name):
        return Native(_ufunc_method, (Constant(item), Constant(name)))
    if isinstance(item, Marked) and name == "on":
        return Native(lambda cx, target: Constant(item.on(cx.static(target, "the target"))))  # type: ignore[attr-defined]
    if home.partition(".")[0] in _STABLE_MODULES or not isinstance(item, ModuleType | type):
        found = getattr(item, name, _MISSING)
        return None if found is _MISSING else cx.inputs.fixed(found)
    if isinstance(item, EnumType) and name in item.__members__:
        return cx.inputs.fixed(item[name])
    if isinstance(item, type) and name != "__name__":
        return class_member(cx, item.__mro__, name, None)
    return _as_it_is_now(cx, item, name)


def _as_it_is_now(cx: Context, item: Any, name: str) -> Value | None:
    if not hasattr(item, name):
        cx.inputs.locations.guard(name, "not hasattr({}, {})", item, name)
        return None
    return cx.read_global(cx.binding.read("getattr({}, {})", item, name), name)


def _ufunc_method(cx: Context, ufunc: Constant, name: Constant, *args: Value, **keywords: Value) -> Value:
    def lower(args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        return registry.MEMBERS[getattr(np.ufunc, name.value)](cx, ufunc.value, name.value, *args, **keywords)

    return promotion.call(cx, None, args, keywords, lower)


def _of_subclass(cx: Context, view: View, cls: type, name: str) -> Value | None:
    if not hasattr(np.ndarray, name):
        if not hasattr(cls, name):
            cx.refuse(f"the attribute `{name}` of one `{cls.__name__}` cannot be compiled", "pass it as an argument")
        return class_member(cx, cls.__mro__, name, view)
    found = _of_numbers(cx, view if name == "flat" else replace(view, cls=None), name)
    if isinstance(found, Native):
        return Native(lambda cx, *args, **keywords: as_class(cx.call(found, args, keywords), cls))
    return found and as_class(found, cls)


def _of_numbers(cx: Context, value: Scalar | View, name: str) -> Value | None:
    if not hasattr(type_of(value), name):
        return None
    if type_of(value) is bool:
        return find_attribute(cx, cx.run(int, value), name)
    if isinstance(value, Scalar) and value.weak and name == "conjugate":
        return Native(lambda cx, z: replace(cx.run(np.conjugate, z), weak=True), (value,))
    if name in registry.ATTRIBUTES:
        return registry.ATTRIBUTES[name](cx, value)
    if name in registry.METHODS and registry.lookup(function := getattr(np, name, None)) is registry.METHODS[name]:
        return Bound(Constant(function), (value,))  # which calls NumPy for arguments that the entry does not take
    if name in registry.METHODS:
        if type_of(value) not in (int, float):
            errstate.require_quiet(cx)
        return Native(partial(registry.invoke, f"`.{name}`", registry.METHODS[name]), (value,))
    return Bound(Constant(getattr(np.ndarray, name)), (value,)) if callable(getattr(np.ndarray, name, 0)) else None


def _of_instance(cx: Context, instance: Value, name: str) -> Value | None:
    cls = type_of(instance)
    if name == "__class__":
        return Constant(cls)
    if isinstance(_in_class(cls.__mro__, "__getattribute__"), FunctionType):
        cx.refuse(f"`{cls.__name__}` defines `__getattribute__`", "pass the values that it computes")
    member, fallback = _in_class(cls.__mro__, name), special_method(cx, instance, "__getattr__")
    if not fallback or not may_be_absent(member):
        return _stored_or_computed(cx, instance, member, name)
    return unless_absent(cx, name, partial(_stored_or_computed, cx, instance, member, name)) or cx.call(
        fallback, (Constant(name),)
    )


def _stored_or_computed(cx: Context, instance: Value, member: object, name: str) -> Value | None:
    cls = type_of(instance)
    if isinstance(member, MemberDescriptorType) or not hasattr(type(member), "__set__"):
        if isinstance(instance, Row) and instance.column.has_field(name):
            item: Value = instance.column.field(name).item(cx, instance.index)
            return item
        if isinstance(instance, Object | Store) and (field := _read_field(cx, instance, name)) != UNBOUND:
            if member is not _MISSING and not isinstance(member, MemberDescriptorType):
                shared = partial(class_member, cx, cls.__mro__, name, instance)
                return (
                    cx.each(field, lambda option: shared() if option == UNBOUND else option)
                    if UNBOUND in options_of(field)
                    else field
                )
            return bound(cx, field, AttributeError, f"{cls.__name__!r} object has no attribute {name!r}")
    return class_member(cx, cls.__mro__, name, instance)


def may_be_absent(member: object) -> bool:
    """Whether an instance may lack an attribute, given what its class has under that name."""
    return member is _MISSING or isinstance(member, property | MemberDescriptorType)


def optional_attribute(cx: Context, value: Value, name: str) -> Value | None:
    """The attribute, or None where Python raises `AttributeError`."""
    if is_certain(value, name) or (isinstance(value, Bound) and name in (*dir(partial), *dir(MethodType))):
        return get_attribute(cx, value, name)
    return unless_absent(cx, name, partial(find_attribute, cx, value, name))


def is_certain(value: Value, name: str) -> bool:
    """Whether the value's class alone shows that it has the attribute."""
    member = _in_class(class_of(value).__mro__, name)
    return not may_be_absent(member) if _is_instance(value) else member is not _MISSING


def unless_absent(cx: Context, name: str, find: Callable[[], Value | None]) -> Value | None:
    """`find()`, with an `AttributeError` caught. That works if the error does not depend on data."""
    found, body = list[Value | None](), list[ir.Stmt]()
    end = cx.attempt(lambda: found.append(find()), body)
    faults = [getattr(stmt, "fault", None) for stmt in walk.statements(body)]
    if any(fault and issubclass(fault.kind, AttributeError) for fault in faults):
        if end or body[-1].BODIES or not all(isinstance(stmt, ir.Let) for stmt in body[:-1]):
            cx.refuse(f"whether `.{name}` exists is known only at run time", "always set it, to None if need be")
        return None
    cx.adopt(body, end)
    return found[0]


def location_of(cx: Context, instance: Object, name: str) -> Location:
    """A field of an object that was passed in."""
    text = cx.binding.spell("{}({}, {})", stored_field, instance.ref, name)
    return cx.inputs.locations.field(text, instance.owner, name, cx.inputs.initial(instance.owner, name))


def fields_to_write(cx: Context) -> dict[tuple[Object, str], Value]:
    """The fields of the objects that were passed in, where Python's copy may be behind."""
    return {
        (instance, name): value
        for owner, instance in list(cx.inputs.objects.items())
        for name, value in cx.state.get(owner, {}).items()
        if (location := location_of(cx, instance, name)).is_written
        and (location.is_shared or value != location.initial)
    }


def _read_field(cx: Context, instance: Object | Store, name: str) -> Value:
    if isinstance(instance, Store):
        return registry.MEMBERS[Fields.unpack](cx, instance, name)
    if instance.ref:
        cx.inputs.locations.note_read(location_of(cx, instance, name))
    return own_field(cx, instance, name)


def own_field(cx: Context, instance: Object, name: str) -> Value:
    written = cx.state.get(instance.owner, {}).get(name)
    return written or (cx.inputs.initial(instance.owner, name) if instance.ref else UNBOUND)


def bound(cx: Context, value: Value, error: type[Exception], message: str) -> Value:
    """Raise on the paths that never gave a variable or a field its value."""
    if value == UNBOUND or (isinstance(value, Choice) and UNBOUND in value.options):
        return cx.each(value, lambda option: cx.fail(error, message) if option == UNBOUND else option)
    return value


def set_attribute(cx: Context, target: Value, name: str, value: Value) -> None:
    if isinstance(target, Choice):
        cx.each(target, lambda option: set_attribute(cx, option, name, value))
        return
    if isinstance(target, Opaque):
        cx.in_python(setattr, target, Constant(name), value)
        return
    cls = type_of(target)
    member = _in_class(cls.__mro__, name)
    if isinstance(target, View) and name in ("real", "imag") and target.dtype.kind == "c":
        cx.run(np.copyto, get_attribute(cx, target, name), value)
    elif isinstance(target, View) and name == "flat":
        cx.call(get_attribute(cx, get_attribute(cx, target, name), "__setitem__"), (Slice(), value))
    elif isinstance(target, View) and name == "shape":
        registry.MEMBERS[np.ndarray.shape](cx, target, value)
    elif isinstance(target, Tuple | Scalar) or target == NONE or (isinstance(member, property) and member.fset is None):
        cx.fail(AttributeError, f"cannot set attribute {name!r}")
    elif not isinstance(target, Object | Row | Store) or not _is_instance(target):
        cx.refuse(f"setting `.{name}` of {describe(target)} cannot be compiled", f"return the value, or {USE_HOST}")
    elif is_frozen(cls):
        cx.fail(dataclasses.FrozenInstanceError, f"cannot assign to field {name!r}")
    elif _in_class(cls.__mro__, "__setattr__") not in (object.__setattr__, BaseException.__setattr__):
        cx.refuse(f"`{cls.__name__}` defines `__setattr__`", USE_HOST)
    elif getattr(type(member), "__set__", None) is property.__set__:
        setter = cx.binding.read("{}.fset", cx.binding.read("getattr({}, {})", cls, name))
        cx.call(cx.inputs.take(setter, name), (target, value))
    elif hasattr(type(member), "__set__") and not isinstance(member, MemberDescriptorType):
        cx.refuse(f"`{name}` is a descriptor of type {type(member).__name__}", "use a plain field or a property")
    elif not isinstance(member, MemberDescriptorType) and not cls.__dictoffset__:
        cx.fail(AttributeError, f"{cls.__name__!r} object has no attribute {name!r}")
    else:
        set_field(cx, target, name, value)


def _leads_to(cx: Context, value: Value, cls: type, depth: int = 3) -> bool:
    made = [part for part in contents([value]) if isinstance(part, Object) and not part.ref]
    fields = (field for part in made for field in cx.state.get(part.owner, {}).values())
    return any(part.cls is cls for part in made) or (
        depth > 0 and any(_leads_to(cx, x, cls, depth - 1) for x in fields)
    )


def set_field(cx: Context, target: Object | Row | Store, name: str, value: Value) -> None:
    if isinstance(target, Store):
        registry.MEMBERS[Fields.fill](cx, target, name, value)
        return
    if _leads_to(cx, value, target.cls):
        cx.inputs.heap.link(target.cls)
    if isinstance(target, Row) or target.ref:
        cx.last_change = Var.next_serial()
    if isinstance(target, Row):
        target.column.field(name).store(cx, target.index, value)
    elif target.owner in cx.inputs.sealed:
        if not cx.inputs.keeps_objects_apart:
            cx.inputs.knowledge.keeps_objects_apart = True
            raise LowerAgain
        cx.inputs.heap.link(target.cls)
        cx.refuse(
            "this object depends on the path taken, or was passed to a recursive helper, so it cannot be changed",
            "build a new object instead, or change it before the paths meet",
        )
    else:
        cx.set(target.owner, name, value)
        if target.ref:
            location_of(cx, target, name).is_written = True


def _is_data(item: object) -> bool:
    if isinstance(item, tuple | list | dict):
        items = list(item.values() if isinstance(item, dict) else item)
        return 0 < len(items) <= 8 and all(isinstance(part, np.ndarray) and _is_data(part) for part in items)
    if isinstance(item, bool | int | float | complex | np.generic | np.ndarray):
        return type(item) in (np.ndarray, np.asarray(item).dtype.type, *PYTHON_TYPES.values()) and is_supported(
            np.asarray(item).dtype
        )
    foreign = type(item).__module__.partition(".")[0] in sys.stdlib_module_names or callable(item)
    return isinstance(item, SimpleNamespace) or not foreign


def fields_of(cx: Context, instance: Object) -> Mapping[str, Value]:
    """The fields of an object that hold numbers, arrays and objects of the user's own, or that compiled code set."""
    names = dict.fromkeys(cx.state.get(instance.owner, ()))
    if instance.ref:
        present = [*getattr(instance.ref.value, "__dict__", ()), *slots_of(instance.cls)]
        names |= dict.fromkeys(name for name in present if _is_data(getattr(instance.ref.value, name, None)))
    return {name: value for name in names if (value := own_field(cx, instance, name)) != UNBOUND}
