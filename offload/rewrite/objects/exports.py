"""Handing values back to Python: results, exceptions, and the arguments of host and library nodes."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NoReturn

import numpy as np

from offload.ir import heap, ops
from offload.ir import nodes as ir
from offload.ir.expr import Const, Expr, Var
from offload.ir.generated import CALL_OBJECTS, Generated
from offload.ir.types import MAX_LENGTH, Type, from_parts, parts_of
from offload.memory.boxes import Boxes
from offload.rewrite.arrays import elementwise, errstate
from offload.rewrite.boundary import packed_stores, strings
from offload.rewrite.context import Context
from offload.rewrite.core import handlers, unions, views
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.fields import frozen_instance
from offload.rewrite.core.tagged import Storage, storage_of
from offload.rewrite.core.values import (
    NONE,
    UNBOUND,
    Adapter,
    Choice,
    Constant,
    Dict,
    DType,
    Function,
    Guest,
    Lookup,
    Object,
    Opaque,
    Raised,
    Range,
    Row,
    Rows,
    Scalar,
    Slice,
    Store,
    Stream,
    String,
    Table,
    Text,
    Tuple,
    Union,
    Value,
    View,
    call_arguments,
    contents,
    describe,
    is_frozen,
    map_contents,
    python,
    replaced,
    sequence_of,
    type_of,
)
from offload.rewrite.objects import attributes, exceptions, texts

_MOST_ELEMENTS_RAISED = 16


class _Only(Value):
    """The one item of a store."""

    store: Any


class Exporter:
    """Collects the operands that a value is made of, and gives the Python that makes it again from their `values`."""

    def __init__(self, cx: Context) -> None:
        self.cx = cx
        self.operands: list[Expr | ir.Array] = []
        self._has_stores = False
        self.guests: list[Guest] = []

    def __call__(self, value: Value) -> str:
        match value:
            case Constant(item):
                return self.cx.binding.constant(item).name
            case Scalar() | View() if value.tensor and self.cx.inputs.host_tensors and not value.tensor.mixed:
                return self._tensor(value)
            case Scalar(parts, dtype) if value.kind in "mMSU":
                return f"{self(Constant(partial(from_parts, dtype)))}({', '.join(map(self.operand, parts))})"
            case Scalar(parts):
                number = ", ".join(map(self.operand, parts))
                cls = self(Constant(value.enum or value.python_type))
                return f"{cls}(complex({number}))" if value.kind == "c" else f"{cls}({number})"
            case View():
                if any(value.base.buffer is packed.elements.buffer for packed in self.cx.inputs.packed_lists):
                    self.cx.refuse(
                        "an array from a long list cannot leave compiled code", "hand over a `.copy()` of it"
                    )
                array = self.operand(value.flatten())
                if value.dtype.fields and not value.rank:
                    return f"{array}[()]"
                if any(_is_subclassed(ref.value) for ref in self.cx.inputs.users_arrays):
                    array = f"{self(Constant(_of_class))}({array}, {self(Constant(value.cls or np.ndarray))})"
                if not (is_new := self._is_new_view(value)) and value.writable is ops.TRUE:
                    return array
                return f"{self(Constant(_as_given))}({array}, {self(python(value.writable))}, {is_new})"
            case Tuple(ref=Ref() as ref) | Dict(ref=Ref() as ref) | Table(ref=Ref() as ref):
                original = self.live(ref)
                # The arrays in it go along, to be up to date when Python looks at them.
                self(Tuple(tuple(part for part in contents([value]) if isinstance(part, View))))
                return original
            case Tuple(items, cls) if cls is tuple:
                return self.spell("(" + "{}, " * len(items) + ")", *items)
            case Tuple(items, cls):
                return self.call(partial(tuple.__new__, cls) if issubclass(cls, tuple) else cls, Tuple(items))
            case Dict(keys, items):
                return "{" + ", ".join(self.spell("{}: {}", Constant(k), item) for k, item in zip(keys, items)) + "}"
            case Slice(start, stop, step):
                return self.call(slice, start, stop, step)
            case Range(start, stop, step):
                return self.call(range, *map(python, (start, stop, step)))
            case Text(render, operands):
                texts.show(self.cx, value)
                return self.call(render, *operands)
            case String(codes, ref):
                return self.live(ref) if ref else self.call(strings.decode, codes)
            case Store():
                return self._store(value)
            case _Only(store):
                return f"{self._store(store)}[0]"
            case Raised(cause=cause) if cause != UNBOUND:
                return self.call(exceptions.caused, replace(value, cause=UNBOUND), cause)
            case Raised(cls, args, keywords, make):
                return self.spell("{}(*{}, **{})", Constant(make or cls), args, keywords)
            case Guest(ref=Ref() as ref, via=via):
                self.guests.append(value)
                return self.live(ref) + f".{via}" * bool(via)
            case Opaque(key, token):
                self.guests += [value] if isinstance(value, Guest) else []
                self.operand(token)
                return f"{self(Constant(CALL_OBJECTS))}.get()[{boxes(self.cx)}][{self.operand(key)}]"
            case Stream(box=Opaque() as loan):
                return self.call(getattr, loan, Constant("generator"), NONE)
            case Stream(ref=Ref() as ref) | Object(ref=Ref() as ref) | Lookup(ref) | Function(live=ref, parent=None):
                return self.live(ref)
            case Row(column, index):
                return f"{self.live(column.ref)}[{self(python(index))}]"
            case Table(Rows() as rows, start, length):
                rebuild = partial(_as_list, storage_of(rows), rows.nesting)
                return self.call(rebuild, python(start), python(length), *rows.views)
            case Table(column, start, length):
                return f"{self.live(column.ref)}[{self(Slice(python(start), python(ops.add(start, length))))}]"
            case Object(cls) if is_frozen(cls):
                return self.call(frozen_instance, Constant(cls), Dict.of(attributes.fields_of(self.cx, value)))
            case Union(selector, options):
                # Only the active option is made: the number of another may be no member of its enum.
                active, (*others, last) = self.operand(selector), map(self, options)
                return "(" + "".join(f"{each} if {active} == {k} else " for k, each in enumerate(others)) + f"{last})"
            case Choice(selector, options) if not any(isinstance(option, View) for option in options):
                return self.spell("{1}[{0}]", python(selector), Tuple(options))
        fix = "return its fields, or make it a named tuple or a frozen dataclass"
        fix = "define it outside the section, and pass it what it needs" if isinstance(value, Function) else fix
        fix = "hand over a `list` of its items" if isinstance(value, Adapter) else fix
        self.cx.refuse(f"{describe(value)} that was made in compiled code cannot leave it", fix)

    def _tensor(self, value: Scalar | View) -> str:
        """As its library's own, on the host. PyTorch has no views that are read-only."""
        bare = replace(value, tensor=None)
        plain = self(replace(bare, writable=ops.TRUE) if isinstance(bare, View) else bare)
        given = next((ref for ref, view in self.cx.inputs.host_tensors if view == bare), None)
        return self.live(given) if given else f"{self(Constant(value.tensor.on_host))}({plain})"

    def _store(self, store: Store) -> str:
        """Python reads it here, as the heap is gone once the call has ended."""
        cx, kinds = self.cx, self.cx.inputs.heap
        held = kinds.reachable(each.kind for each in (store, *kinds.inputs.values()))
        for kind in held:
            kind.is_used = True
            if not packed_stores.can_cross(kind):
                cx.refuse(
                    f"what this {store.cls.__name__} holds cannot leave compiled code",
                    "keep numbers in it, such as indices",
                )
        kinds.exported.update(held)
        crossing = packed_stores.crossing_of(kinds, cx.binding)
        read = partial(packed_stores.read_store, cx.binding.keep(crossing), store, not self._has_stores)
        buffers, self._has_stores = [buffer for kind in held for buffer in kind.buffers], True
        cx.emit(heap.step("fence", (), (), buffers))
        cx.emit(ir.Host(ir.Routine("containers", "host", read), (store.handle,)))
        cx.emit(heap.step("fence", (), (), buffers))
        return f"{self.live(crossing)}.objects[{self.operand(store.handle)}]"

    def _is_new_view(self, view: View) -> bool:
        """Whether it is another object than the caller's array, of which it may yet be the whole: `a[:]`."""
        parts = view.flatten().exprs
        return (
            all(part.free <= self.cx.inputs.parameters for part in parts)
            and view.base.buffer in self.cx.inputs.parameters
            and not self.cx.inputs.origin(view)
        )

    def operand(self, operand: Expr | ir.Array) -> str:
        self.operands.append(operand)
        return f"values[{len(self.operands) - 1}]"

    def spell(self, template: str, *parts: Value) -> str:
        return template.format(*map(self, parts))

    def call(self, function: Callable[..., Any], *parts: Value) -> str:
        return f"{self(Constant(function))}({', '.join(map(self, parts))})"

    def live(self, ref: Ref) -> str:
        return f"{self(Constant(CALL_OBJECTS))}.get()[{self.cx.binding.keep(ref)}]"

    def function(self, value: Value) -> Generated:
        """It makes the value from the operands."""
        return self.cx.binding.generate([f"return {self(value)}"])


def boxes(cx: Context) -> int:
    """The place of the call's `Boxes` among its objects."""
    with cx.binding.aside():
        return cx.binding.keep(cx.binding.read("{}()", Boxes))


def set_field(instance: object, name: str, value: object) -> None:
    """A field is left alone on the paths that did not set it."""
    if value is not UNBOUND.value:
        object.__setattr__(instance, name, value)


def each_export(cx: Context, value: Value, lower: Callable[[Value], Value | None]) -> Value:
    """`lower(value)`, once for each thing that the choices in it may be, since an array cannot leave in a `Choice`."""
    choices = (part for part in contents([value]) if type(part) is Choice)
    choice = next((choice for choice in choices if not all(map(_is_plain, choice.options))), None)
    if choice is None:
        return lower(value) or NONE
    return cx.each(choice, lambda option: each_export(cx, replaced(value, choice, option), lower))


def _is_plain(value: Value) -> bool:
    return isinstance(value, Scalar | Union | Constant | Opaque) and not getattr(value, "enum", None)


def merged(cx: Context, value: Value) -> Value:
    """A result. A number whose type depends on data takes the widest, if that keeps its value, so no tag is needed."""

    for made in contents([value]):
        if isinstance(made, Object) and not made.ref and not is_frozen(made.cls):
            cx.inputs.heap.link(made.cls)

    _keep_identities(cx, value)

    def widest(part: Value) -> Value:
        if not isinstance(part, Union):
            return replace(part) if isinstance(part, Text) else part  # text shows the type, so it is not looked into
        is_free = all(map(cx.binding.is_decided, part.tests))
        return part if is_free or any(option.enum for option in part.options) else unions.widest(part) or part

    def kept(part: Value) -> Value:
        """What lies in the heap must not go with it. An array leaves as a list's do, and so keeps its identity."""
        if isinstance(part, String) and not part.ref and cx.inputs.heap.may_hold(part.codes.base.buffer):
            return String(elementwise.copy(cx, part.codes))
        is_held = isinstance(part, View) and cx.inputs.heap.may_hold(part.base.buffer)
        return _Only(cx.run(deque, Tuple((part,)))) if is_held else part

    value = map_contents(value, kept) if cx.inputs.heap.boxes else value
    # A number from a host node goes back as it came.
    return value if cx.inputs.locations.sites else map_contents(value, widest)


def _keep_identities(cx: Context, result: Value) -> None:
    """Python makes a plain list anew at each place in the result. One that may stand at two must be a store."""
    seen: dict[object, tuple[Value, Any]] = {}
    for holder in contents([result]):
        for part in holder.items if isinstance(holder, Tuple | Dict) else ():
            if isinstance(part, Tuple | Table | Dict) and type_of(part) in (list, dict, set) and not part.ref:
                rows = getattr(part, "column", None)
                key = rows.view.base.buffer if isinstance(rows, Rows) else part.site
                other_holder, other = seen.get(key, (None, None))
                # The rows that one comprehension made have one site, and lie side by side.
                is_shared = key and other and (other_holder is not holder or other == part or rows)
                sites = [x.site for x in (other, part) if is_shared and x is not None and x.site]
                if any(site not in cx.inputs.heap.promoted for site in sites):
                    cx.inputs.heap.promote(*sites)
                seen[key] = holder, part


def _is_subclassed(array: Any) -> bool:
    return isinstance(array, np.ndarray) and type(array) not in (np.ndarray, np.memmap)


def _of_class(array: Any, cls: type) -> Any:
    return array.view(cls) if isinstance(array, np.ndarray) and type(array) is not cls else array


def _as_given(array: Any, writable: bool, is_new: bool) -> Any:
    """Targets know only memory: they make it writable, and give the caller's own object for all of its elements."""
    if not isinstance(array, np.ndarray) or not (is_new or array.flags.writeable > writable):
        return array
    view = array.view()
    view.flags.writeable &= writable
    return view


def _as_list(storage: Storage, nesting: Sequence[type], start: int, length: int, *arrays: Any) -> list[Any]:
    def items(blocks: Sequence[Any], depth: int) -> list[Any]:
        if depth < len(nesting):
            cls = list if nesting[depth] is Table else nesting[depth]
            return [sequence_of(cls, items(rows, depth + 1)) for rows in zip(*blocks)]
        return list(blocks[0]) if blocks[0].ndim > 1 else storage.unpack(*blocks)

    return items([array[start : start + length] for array in arrays], 0)


class _NumbersExporter(Exporter):
    """Only numbers leave a `parallel_loop` or a recursive helper, so an array or a string goes as its elements."""

    def __call__(self, value: Value) -> str:
        if isinstance(value, String) and not value.ref:
            return self._start_of(value.codes)
        if not isinstance(value, View):
            return super().__call__(value)
        if value.dtype.fields or not self.cx.decide(ops.le(value.size, _MOST_ELEMENTS_RAISED)):
            self.cx.refuse("an exception cannot hold a large array", "report single elements, or the shape")
        shape, dtype = self.cx.static(Tuple(tuple(map(python, value.shape))), "the shape"), value.dtype
        elements = [views.load(self.cx, value, tuple(map(Const, index))) for index in np.ndindex(shape)]
        return self.call(np.array, Tuple(tuple(elements)), Constant(dtype)) + f".reshape({shape})"

    def _start_of(self, codes: View) -> str:
        cx, (length,) = self.cx, codes.shape
        places = [ops.minimum(ops.sub(length, 1), k) for k in range(min(length.high, _MOST_ELEMENTS_RAISED))]
        zeros = Tuple((Scalar((Const(0, Type.of(codes.dtype)),), codes.dtype),) * len(places))
        first = cx.branch(
            ops.lt(0, length), lambda: Tuple(tuple(views.load(cx, codes, (k,)) for k in places)), lambda: zeros
        )
        return self.call(strings.from_start, first, Constant(codes.dtype), python(length))


def raise_exception(cx: Context, value: Value) -> NoReturn:
    if isinstance(value, Constant) and isinstance(value.value, type):
        value = cx.call(value, ())
    cls: Any = getattr(value, "cls", object)
    if not issubclass(cls, BaseException):
        cx.fail(TypeError, "exceptions must derive from BaseException")
    if issubclass(cls, StopIteration) and cx.scope.iterating:
        is_users, outer = cx.scope.iterating
        if not any(issubclass(cls, each.classes) for each in cx.scope.handlers if each not in outer):
            cause = "a `StopIteration` from a function that `map` or the like calls cannot be compiled"
            cx.refuse_unless(ops.TRUE if is_users else ops.FALSE, cause, "write a loop that catches it")
            cx.fail(RuntimeError, "generator raised StopIteration")
    if isinstance(value, Raised) and cx.scope.handlers and handlers.is_pythons(cls, ""):
        if isinstance(value.make, exceptions.Kept):
            call_python(cx, "raise", exceptions.raise_if_among, (Constant(handlers.caught_classes(cx)), value), {})
        else:
            handlers.throw_unless(cx, ops.FALSE, value)
    elif cx.scope.handlers and issubclass(cls, handlers.caught_classes(cx)) and not isinstance(value, Raised):
        cx.refuse("an error that was made before the call cannot be caught", "make it in the `raise` statement")
    ends_the_call = cx.scope.runs_in_order and not cx.frame.function.source.internal
    exporter = Exporter(cx) if ends_the_call and cx.scope.recursive_at is None else _NumbersExporter(cx)
    fault = ir.Fault(cls, cls.__name__, cx.span, exporter.function(value))
    if not ends_the_call:
        cx.check_for(ops.FALSE, fault, [operand for operand in exporter.operands if isinstance(operand, Expr)])
    elif cx.scope.recursive_at is None:
        end_call(exporter, f"{exporter(Constant(fault))}.exception(values[:{len(exporter.operands)}])", fault)
    else:
        cx.emit(ir.Return(tuple(exporter.operands), fault=fault))
    raise Unreachable


def end_call(exporter: Exporter, outcome: str, fault: ir.Fault | None = None) -> NoReturn:
    """Return the outcome, or with a `fault` raise it. Either way the caller's objects get their fields first."""
    cx = exporter.cx
    for store in list(cx.inputs.heap.inputs.values())[:1]:
        exporter(store)  # That writes all of them back.
    fields = attributes.fields_to_write(cx).items()
    lines = [exporter.call(set_field, owner, Constant(name), merged(cx, value)) for (owner, name), value in fields]
    cx.emit(ir.Return(tuple(exporter.operands), len(cx.finishes), fault))
    cx.finishes.append([*lines, f"{'raise' if fault else 'return'} {outcome}"])
    raise Unreachable


words_of = parts_of


def new_array(name: str, dtype: DType, rank: int) -> ir.Array:
    """The result of a `Host` that holds an array."""
    return ir.Array.fresh(name, dtype, [Var(f"{name}_n{axis}", Type.I64, 0, MAX_LENGTH) for axis in range(rank)])


def call_python(
    cx: Context,
    name: str,
    function: Callable[..., Any],
    args: Sequence[Value],
    keywords: Mapping[str, Value],
    results: Sequence[Var | ir.Array] = (),
    kind: Literal["host", "library"] = "library",
) -> None:
    """A `Host` statement that runs `function(*args, **keywords)`, which lists the values of any `results`."""
    exporter = Exporter(cx)
    arguments = exporter.function(call_arguments(args, keywords))
    run = partial(_run, errstate.following(function, cx.span), arguments)
    host = ir.Host(ir.Routine(name, kind, run), tuple(exporter.operands), results=tuple(results))
    guard = exceptions.Guard.of(cx)
    cx.emit(guard.around(host) if guard else host)
    if guard:
        guard.throw(cx)


def _run(call: Callable[..., Any], arguments: Generated, *operands: Any) -> list[Any]:
    return call(*arguments.function(*operands)) or []
