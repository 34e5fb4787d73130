"""Bringing live Python objects into a lowering: arguments, globals, closures and their fields."""

import array
import enum
import functools
import inspect
import operator
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import replace
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np

from offload.errors import NOWHERE, CompileError
from offload.ir import ops
from offload.ir.expr import Expr, Var
from offload.ir.generated import KnownCode
from offload.ir.types import MAX_LENGTH, Type
from offload.ir.types import kind_of as kind_of_dtype
from offload.language.marks import Marked, keyword_of
from offload.language.narrow import Fixed, Int
from offload.memory.generators import is_generator, loan_of
from offload.memory.resident import resident
from offload.memory.tensors import host_array, is_torch_dtype
from offload.rewrite.boundary import file_maps, guests, layouts, packed_stores, strings
from offload.rewrite.boundary.columns import NUMBER_TYPES, Column, suits_a_table
from offload.rewrite.boundary.domains import Domain
from offload.rewrite.boundary.parameters import Parameters
from offload.rewrite.boundary.tensor_libraries import kind_of, typing_rules
from offload.rewrite.core import registry
from offload.rewrite.core.binding import Binding, Ref
from offload.rewrite.core.fields import is_plain_class
from offload.rewrite.core.registry import C_METHODS
from offload.rewrite.core.retry import Knowledge
from offload.rewrite.core.values import (
    UNBOUND,
    Bound,
    Constant,
    Dict,
    Function,
    Guest,
    Lookup,
    Native,
    Object,
    Range,
    Scalar,
    Slice,
    State,
    Stream,
    String,
    Table,
    Tuple,
    Value,
    View,
    constant,
    is_supported,
    unknown,
)
from offload.rewrite.source.definitions import source_of

V = TypeVar("V", bound=Value)

_MOST_CONSTANTS = 256
_MOST_MODES = 4
_MOST_COMPARED = 8
MEMOISED = type(functools.cache(len))
_BY_VALUE = (str, bytes, np.dtype, Int, Fixed)
_SINGLETONS = (type(None), type(...), type(NotImplemented), type(sys.float_info))
_BY_IDENTITY = (*_SINGLETONS, *C_METHODS, type, ModuleType, BuiltinFunctionType, np.ufunc, enum.Enum, Marked, MEMOISED)


ABSENT = object()


def stored_field(instance: object, name: str) -> Any:
    """What an instance holds in its `__dict__` or in a slot, or `ABSENT`. None of its class's code runs."""
    member = getattr(type(instance), name, None)
    try:
        if type(member) is MemberDescriptorType:
            return member.__get__(instance)
        return object.__getattribute__(instance, "__dict__").get(name, ABSENT)
    except AttributeError:
        return ABSENT


class Inputs(Parameters):
    def __init__(self, binding: Binding, knowledge: Knowledge, constant_globals: bool) -> None:
        """With `constant_globals`, a global's number or shape is compiled in, as hardware wants."""
        super().__init__(binding, knowledge)
        self._constant_globals = constant_globals
        self.globals: list[Expr] = []
        self.objects: dict[int, Object] = {}
        self.sealed: set[int] = set()
        self.keeps_objects_apart, self.keeps_containers_apart = knowledge.keeps_objects_apart, False
        # For each view of a dict that was passed in, the dict and the method that gave it.
        self._dict_views: dict[Ref, tuple[Dict, str]] = {}
        self._names: dict[Ref, str] = {}
        # Whether anything is PyTorch's or JAX's, and the PyTorch tensors whose elements were taken as numbers.
        self.has_tensors = False
        # Whether any value so far is an `Opaque`.
        self.has_opaques = knowledge.guests_in_python
        # The guests, and the tensors that are in the host's memory.
        self.guests: list[Ref] = []
        self.host_tensors: list[tuple[Ref, View]] = []
        self.loaded_tensors: set[str] = set()
        self._taken: dict[Ref, Value] = {}
        self.users_arrays: list[Ref] = []
        self.containers: list[Ref] = []
        self._originals: dict[Ref, Ref] = {}

    def fixed(self, value: Any) -> Value:
        """An object that is the same on every call."""
        plain = constant(value)
        if isinstance(value, tuple) and not isinstance(value, enum.Enum):
            return Tuple(tuple(map(self.fixed, tuple.__iter__(value))), type(value))
        if isinstance(value, FunctionType) and _is_internal(value) and not registry.knows(value):
            # It never changes, and a guard would make a warm start import it.
            return self._taken.setdefault(ref := self.binding.constant(value), Function(source_of(value), ref))
        is_plain = type(value) in (*NUMBER_TYPES, slice) and not isinstance(plain, Constant)
        return plain if is_plain else self.take(self.binding.constant(value), "value")

    def take(self, ref: Ref, name: str, is_global: bool = False) -> Value:
        """The value that `ref` has on each call. A global's integers may be settled, and its arrays go unlisted."""
        if ref not in self._taken:
            self._taken[ref], self._names[ref] = self._take(ref, name, is_global), name
        return self._taken[ref]

    def indirect(self, ref: Ref, name: str) -> Value:
        """As `take`, for an argument or a field: under a `domain`, which function it is becomes data."""
        if self.domain is None or not Domain.admits(ref.value):
            return self.take(ref, name)
        self.binding.guard("{}({})", Domain.admits, ref)
        tag = self.scalar(self.binding.read("{}({})", self.domain.tag, ref), Var(name, Type.I64, 0, MAX_LENGTH))
        return self.domain.choice(tag, self.fixed)

    def current(self, state: State, value: V) -> V:
        """A container that is about to be looked into, with the items that host nodes have left in it."""
        if isinstance(value, Table) and isinstance(value.column, Column):
            self.locations.note_list(value.column.root)
        if not isinstance(value, Tuple | Dict) or not value.ref:
            return value
        if value.ref in self._dict_views:
            table, method = self._dict_views[value.ref]
            return replace(value, items=self.dict_view(self.current(state, table), method).items)
        ref, name, taken = value.ref, self._names[value.ref], self._taken[value.ref]
        assert isinstance(taken, Tuple | Dict)
        self.locations.rely_on(name, "len({})" if type(ref.value) is list else "tuple({})", ref)
        if isinstance(taken, Tuple) and taken.cls is set:
            return value
        keys = taken.keys if isinstance(taken, Dict) else range(len(taken.items))
        places = ((self.binding.read("{}[{}]", ref, key), name, item, key) for key, item in zip(keys, taken.items))
        items = tuple(self.locations.read(state, *place) for place in places)
        return value if items == value.items else replace(value, items=items)

    def dict_view(self, table: Dict, method: str) -> Tuple:
        """`table.values()` or `table.items()`, which show later changes to the dict."""
        pairs = (Tuple((self.fixed(key), item)) for key, item in zip(table.keys, table.items))
        ref = table.ref and self.binding.read(f"{{}}.{method}()", table.ref)
        if ref:
            self._dict_views[ref] = table, method
        return Tuple(table.items if method == "values" else tuple(pairs), ref=ref, is_view=True)

    def all_current(self, state: State, value: V) -> V:
        """As `current`, at any depth."""
        value = self.current(state, value)
        if not isinstance(value, Tuple | Dict):
            return value
        items = tuple(self.all_current(state, item) for item in value.items)
        return value if all(map(operator.is_, items, value.items)) else replace(value, items=items)

    def _take(self, ref: Ref, name: str, is_global: bool) -> Value:
        value, binding = ref.value, self.binding

        def part(template: str, *operands: Any) -> Value:
            inner = binding.read(template, ref, *operands)
            return self.take(inner, name, True) if is_global else self.indirect(inner, name)

        if is_generator(type(value)):
            return self._stream(ref, name)
        if callable(value) and is_generator(type(getattr(value, "__self__", None))):
            binding.guard("{}.__name__ == {}", ref, value.__name__)
            return Native(registry.MEMBERS[Stream], (part("{}.__self__"), Constant(value.__name__)))
        if (
            isinstance(value, _BY_IDENTITY)
            or value is UNBOUND.value
            or is_torch_dtype(value)
            or registry.knows(value)
            or (callable(value) and (keyword_of(value) or type(value).__module__.startswith("numba.")))
        ):
            binding.guard("{} is {}", ref, binding.constant(value))
            return _member(value) if isinstance(value, enum.Enum) else Constant(value)
        if (family := guests.family_of(value)) is not None and (
            family != "bytearray" or (Guest, ref.path) in self.heap.promoted
        ):
            return self._guest(ref, name, family)
        binding.guard("type({}) is {}", ref, type(value))
        self._consider(ref)
        if (
            ref.path in self.heap.promoted
            or type(value) in self.heap.promoted
            or type(value) in (deque, array.array, bytearray)
        ):
            return packed_stores.adopt(self, ref, name)
        self.containers += [ref] * (type(value) is list or (type(value) is tuple and suits_a_table(value)))
        if isinstance(value, bool | int | float | complex) or (
            isinstance(value, np.generic) and kind_of_dtype(value.dtype) in "biufcmM"
        ):
            return self._number(ref, name, is_global)
        if type(value) in (str, bytes) and ref.name[0] != "c" and self._varies(ref, is_global):
            return String(self.array(binding.read("{}({})", strings.encode, ref), name), ref)
        if isinstance(value, _BY_VALUE):
            has_fields = isinstance(value, str | bytes) and type(value) not in (str, bytes, np.str_, np.bytes_)
            binding.guard("{} is {}" if has_fields else "{} == {}", ref, value)
            return Constant(value)
        if isinstance(value, np.ndarray | np.void) or resident(value) or host_array(value) is not None:
            return self._array(ref, name, is_global)
        if isinstance(value, FunctionType):
            return self._function(ref)
        if isinstance(value, MethodType):
            return Bound(self.take(binding.read("{}.__func__", ref), name), (part("{}.__self__"),))
        if type(value).__call__ is functools.partial.__call__:
            args, keywords = part("{}.args"), part("{}.keywords")
            assert isinstance(args, Tuple) and isinstance(keywords, Dict)
            return Bound(part("{}.func"), args.items, keywords)
        if isinstance(value, slice):
            return Slice(part("{}.start"), part("{}.stop"), part("{}.step"))
        if isinstance(value, range):
            bounds = (binding.read("getattr({}, {})", ref, bound) for bound in ("start", "stop", "step"))
            return Range(*(self.scalar(bound, Var(name, Type.I64)) for bound in bounds))
        self.containers += [ref] * (type(value) in (dict, set))
        if (Lookup, ref.path) in self.heap.promoted:
            return Lookup(ref, name, type(value))
        if type(value) is dict:
            binding.guard_items(ref)
            return Dict(tuple(value), tuple(part("{}[{}]", key) for key in value), ref)
        if type(value) in (set, frozenset):
            binding.guard_items(ref)
            return Tuple(tuple(map(self.fixed, value)), set, ref)
        if isinstance(value, tuple) and type(value) is not tuple:
            self.check_tuple_class(type(value))
            if type(value).__dictoffset__:
                if vars(value):
                    raise self._refuse(f"the tuple `{name}` has attributes of its own", "pass them separately")
                binding.guard("not {}.__dict__", ref)
            binding.guard("tuple.__len__({}) == {}", ref, count := tuple.__len__(value))
            return Tuple(tuple(part("tuple.__getitem__({}, {})", k) for k in range(count)), type(value))
        if type(value) in (tuple, list):
            if suits_a_table(value) and not (is_global and self._constant_globals and len(value) <= _MOST_CONSTANTS):
                return self._table(ref, name)
            binding.guard("len({}) == {}", ref, len(value))
            items = tuple(part("{}[{}]", k) for k in range(len(value)))
            return Tuple(items, type(value), ref if isinstance(value, list) else None)
        return self.as_object(ref)

    def _guest(self, ref: Ref, name: str, family: str) -> Guest:
        cls = type(ref.value)
        if family == "ctypes":
            cls = cls.__mro__[1]  # Each length has a class of its own.
        else:
            self.binding.guard("type({}) is {}", ref, cls)
        self.binding.guard("{}({}) == {}", guests.family_of, ref, family)
        self.guests.append(ref)
        self.has_opaques = True
        return Guest(ops.ZERO, ops.ZERO, ref, name, cls, family)

    def _consider(self, ref: Ref) -> None:
        """Take as data a dict or set that is large or keeps changing, and an object that is linked."""
        value = ref.value
        cls: type = type(value)
        if cls in (dict, set, frozenset) and ref.name[0] != "c":
            seen = self.knowledge.settled.setdefault(f"keys of {ref.path}", set())
            seen.update([hash(tuple(value))] * (len(seen) <= _MOST_MODES))
            if len(value) > _MOST_CONSTANTS or len(seen) > _MOST_MODES:
                self.prefer((Lookup, ref.path), value)
        elif cls in (Counter, defaultdict, OrderedDict):
            self.prefer(ref.path, value)
        elif is_plain_class(cls):
            self.prefer(cls, value, linked=cls)

    def search(self, table: Dict | Tuple) -> None:
        """Before a search for a key that is data. Only a few keys are worth comparing one by one."""
        most = _MOST_COMPARED if table.ref in self.binding.arguments else _MOST_CONSTANTS // 4
        if table.ref and len(table.items) > most and table.ref.name[0] != "c":
            self.prefer((Lookup, table.ref.path), table.ref.value)

    def prefer(self, key: object, value: object, linked: type | None = None) -> None:
        is_open = not (self.knowledge.refusal or self._constant_globals or key in self.heap.promoted)
        if is_open and packed_stores.can_be_data(value, linked):
            self.knowledge.preferred.add(key)
            self.heap.promote(key)

    def _varies(self, ref: Ref, is_global: bool) -> bool:
        """Whether a string is taken as data. One that has had many values is not a mode."""
        seen = self.knowledge.settled.setdefault(f"strings of {ref.path}", set())
        seen.add(hash(ref.value))
        if len(seen) > _MOST_MODES:
            self.prefer_data()
        return self.text_is_data and (not is_global or len(seen) > 1)

    def _stream(self, ref: Ref, name: str) -> Stream:
        self.binding.guard("type({}) is {}", ref, type(ref.value))
        self.binding.keep(loan := self.binding.read("{}({})", loan_of, ref))
        bitgen, spare = (self.scalar(self.binding.read("{}.words[{}]", loan, k), Var(name, Type.I64)) for k in (0, 1))
        return Stream(type(ref.value), bitgen, spare, ref=ref)

    def _number(self, ref: Ref, name: str, is_global: bool) -> Value:
        value, binding = ref.value, self.binding
        model = constant(value)
        if type(value) is int:
            if not isinstance(model, Scalar):
                binding.guard("{} == {}", ref, value)
                return model
            binding.guard("{1} <= {0} <= {2}", ref, Type.I64.low, Type.I64.high)
        if not isinstance(model, Scalar) or type(value) is not model.python_type:
            cause = f"`{name}` is of type {type(value).__name__}, which cannot be compiled"
            raise self._refuse(cause, "convert it to a Python number, or to a NumPy number of 32 or 64 bits")
        if model.kind in "mM":
            binding.guard("{}.dtype == {}", ref, model.dtype)
            ref = binding.read("{}.view({})", ref, np.int64)
        scalar, plain = unknown(name, model.dtype, model.weak), ref if model.weak else binding.read("{}.item()", ref)
        refs = [binding.read("{}.real", plain), binding.read("{}.imag", plain)] if model.kind == "c" else [plain]
        for var, source in zip(scalar.parts, refs):
            assert isinstance(var, Var)
            self.scalar(source, var)
            if is_global:
                self._steady.add(var)
        if is_global and self._constant_globals:
            return replace(scalar, parts=tuple(map(self.specialise, scalar.parts)))
        return scalar

    def _array(self, ref: Ref, name: str, is_global: bool) -> Value:
        value, cls, given = ref.value, None, ref
        if isinstance(value, np.void):
            ref = self.binding.read("{}({})", np.asarray, ref)
        elif not isinstance(value, np.ndarray):
            ref = self._memory_of(ref, name)
        elif type(value) not in (np.ndarray, np.memmap) and not (cls := _if_overrides_nothing(type(value))):
            cause = f"`{name}` is a {type(value).__name__}, whose operations differ from an ndarray's"
            raise self._refuse(cause, "pass `np.asarray(...)`, if its plain data is what you mean")
        if ref.path in self.knowledge.remapped:
            ref = self.binding.read("{}({})", file_maps.in_one_map, original := ref)
            self.binding.guard("{} is not None", ref)
            if ref.value is None:
                raise self._refuse(f"`{name}` is one of two maps of memory that has no name", "pass views of one map")
            self._originals[ref] = original
        if not is_supported(ref.value.dtype):
            cause = f"`{name}` has dtype {ref.value.dtype}, which cannot be compiled"
            raise self._refuse(cause, "use `astype` to make it an array of numbers, times or fixed-width text")
        self.users_arrays.append(ref)
        view = self.array(ref, name)
        if is_global:
            self.globals.append(view.base.buffer)
            if self._constant_globals:
                view = replace(view, shape=tuple(map(self.specialise, view.shape)))
        self.host_tensors += [(given, view)] * (host_array(value) is not None)
        return replace(view, tensor=kind_of(value), cls=cls)

    def _memory_of(self, ref: Ref, name: str) -> Ref:
        """Of an array that is not NumPy's."""
        if host_array(ref.value) is not None:
            self.binding.guard("{} is not None", described := self.binding.read("{}({})", host_array, ref))
        else:
            described = self.binding.read("{}({})", resident, ref)
            if obstacle := described.value.obstacle:
                raise self._refuse(f"`{name}` {obstacle.cause}", obstacle.fix)
            self.binding.guard("{0} is not None and not {0}.obstacle", described)
        if kind_of(ref.value):
            self.has_tensors = True
            self.binding.guard("{}({}) == {}", typing_rules, ref, typing_rules(ref.value))
        return described

    def _function(self, ref: Ref) -> Value:
        function = ref.value
        self.binding.guard("{0}.__code__ is {1}.code or {1}.adopts({0})", ref, KnownCode(function))
        try:
            source = source_of(function)
        except CompileError as error:
            if self.span() is NOWHERE:
                raise
            raise CompileError(error.cause, (self.span(), *error.spans), error.fix) from None
        return Function(source, ref)

    def _table(self, ref: Ref, name: str) -> Table:
        self.binding.guard("{}({})", suits_a_table, ref)
        length = self.scalar(self.binding.read("len({})", ref), Var(f"{name}_n", Type.I64, 0, MAX_LENGTH))
        return Table(Column(self, ref, name), ops.ZERO, length, type(ref.value), ref)

    def as_object(self, ref: Ref) -> Value:
        for other in self.objects.values():
            if other.ref and other.cls is type(ref.value):
                self.binding.guard("{} is {}" if other.ref.value is ref.value else "{} is not {}", ref, other.ref)
                if other.ref.value is ref.value:
                    return other
        instance = Object(type(ref.value), Var.next_serial(), ref)
        self.objects[instance.owner] = instance
        return instance

    def has_field(self, owner: int, name: str) -> bool:
        """Whether the instance itself, rather than its class, gives this attribute."""
        ref = self.objects[owner].ref
        assert ref
        if inspect.ismemberdescriptor(inspect.getattr_static(type(ref.value), name, None)):
            return True
        if not type(ref.value).__dictoffset__:
            return False
        present = name in vars(ref.value)
        if not present:
            self.binding.guard("{} not in {}.__dict__", name, ref)
        return present

    def field(self, owner: int, name: str) -> Value:
        """A field of an object that was passed in, as it was when the call began."""
        ref = self.objects[owner].ref
        assert ref
        if not self.has_field(owner, name):
            return UNBOUND
        if stored_field(ref.value, name) is ABSENT:
            self.binding.guard("{}({}, {}) is {}", stored_field, ref, name, ABSENT)
            return UNBOUND
        return self.indirect(self.binding.read("{}({}, {})", object.__getattribute__, ref, name), name)

    def is_input(self, owner: int) -> bool:
        return owner in self.objects or owner in self.locations.variables

    def initial(self, owner: int, name: str) -> Value:
        variable = self.locations.variables.get(owner)
        return variable.value({}) if variable else self.field(owner, name)

    def origin(self, value: Value) -> Ref | None:
        """Where a value came from, if it is an input just as it was taken."""
        return next((ref for ref, taken in self._taken.items() if taken is value), None)

    def learn_sharing(self) -> bool:
        """Guard how the arrays overlap. False if that was not known from the start, so lowering must be redone."""
        refs = self.users_arrays
        if twice := file_maps.mapped_twice(*(ref.value for ref in refs)):
            self.knowledge.remapped.update(self._originals.get(refs[k], refs[k]).path for k in twice)
            return False
        found = layouts.sharing(*(ref.value for ref in refs))
        named = {refs[k].path: (refs[s.group].path, refs[s.twin].path, s.packed) for k, s in found.items()}
        if any(self.knowledge.sharing.get(path) != entry for path, entry in named.items()):
            self.knowledge.sharing.update(named)
            return False
        layouts.guard_sharing(self.binding, refs, found)
        return True


def _is_internal(function: FunctionType) -> bool:
    return bool(function.__globals__.get("__name__", "").startswith("offload.rewrite."))


def _if_overrides_nothing(cls: type) -> type | None:
    """A subclass of `ndarray` may add properties, methods and a constructor, but nothing that NumPy or Python calls."""
    names = {name for base in cls.__mro__ if base not in (np.ndarray, object) for name in vars(base)}
    names -= {"__new__", "__init__", "__doc__", "__module__", "__dict__"}
    is_hooked = any(hasattr(np.ndarray, name) or name.startswith(("__array", "__getattr")) for name in names)
    return None if is_hooked else cls


def _member(member: enum.Enum) -> Value:
    number = constant(int.__int__(member)) if isinstance(member, int) else None
    number = constant(float.__float__(member)) if isinstance(member, float) else number
    return replace(number, enum=type(member)) if isinstance(number, Scalar) else Constant(member)
