"""Calls that run in the interpreter, in order: `@host` functions and `print`.

Compiled code holds copies of fields, globals and lists. So a host node first writes back what has been set, then runs
the function, and then reads again what is used later. A change that compiled code cannot follow is an error.
"""

import inspect
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from types import FunctionType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir.expr import Var
from offload.ir.generated import CALL_OBJECTS, Finding, Generated
from offload.language.marks import Marked
from offload.memory.boxes import Boxes
from offload.memory.resident import resident
from offload.rewrite.arrays import errstate
from offload.rewrite.arrays.tensors.hosts import as_tensors, kinds_in
from offload.rewrite.boundary.inputs import stored_field
from offload.rewrite.boundary.locations import HostSite, Location
from offload.rewrite.calls import guests, host_lists, host_results, reach, replies
from offload.rewrite.calls.host_lists import SharedList
from offload.rewrite.calls.host_results import Run, owner_of
from offload.rewrite.calls.replies import Form
from offload.rewrite.containers import stores
from offload.rewrite.context import Context
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import (
    NONE,
    Bound,
    Choice,
    Constant,
    Dict,
    Function,
    Object,
    Row,
    Rows,
    Scalar,
    Table,
    Tuple,
    Value,
    View,
    call_arguments,
    contents,
    is_frozen,
    replaced,
)
from offload.rewrite.objects import attributes, exceptions
from offload.rewrite.objects.exports import Exporter, call_python, set_field
from offload.rewrite.syntax.regions import arrays_in

_DESCRIPTOR = operator.attrgetter("shape", "strides", "dtype")


@register(print)
def _print(cx: Context, *args: Value, **keywords: Value) -> Value:
    cx.refuse_if_memoised("calls `print`, which a result that was kept would skip")
    passed = call_arguments(args, keywords)
    if not any(_live_refs(passed)) and not cx.has_opaque(passed):
        call_python(cx, "print", print, args, keywords, kind="host")
        return NONE
    return _host_node(cx, "print", print, passed, replies.known(NONE), [])


def call_host(cx: Context, marked: Marked, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    function, options = marked.function, marked.options
    name = options.name or function.__name__
    cx.refuse_if_memoised(f"calls `{name}`, which a result that was kept would skip")
    if cx.scope.parallel_depth:
        cx.refuse("a `@host` function cannot be called inside a `parallel_loop`", "call it before or after the loop")
    with cx.failing_on(TypeError, prefix=f"{function.__name__}: "):
        given = inspect.signature(function).bind(*args, **keywords).arguments
    changed = map(given.get, reach.changed_parameters(function))
    stores.hand_over(cx, (value for value in changed if isinstance(value, Value)))
    declared = options.ins is not None or options.outs is not None
    outs = _named(cx, options.outs or (), given) if declared else [*args, *keywords.values()]
    packed = [
        Tuple(out) if isinstance(out, tuple) else Tuple((*out.values(),)) if isinstance(out, dict) else out
        for out in outs
    ]
    passed = call_arguments(args, keywords)
    arrays = [*arrays_in(cx, passed), *map(View.of, cx.inputs.arrays)]
    assert callable(marked)
    return call_any(cx, name, marked, passed, partial(host_results.result_form, cx, function, arrays), packed)


def call_any(
    cx: Context,
    name: str,
    function: Callable[..., Any],
    passed: Tuple,
    result: Callable[[], Form],
    outs: Sequence[Value],
) -> Value:
    """A node that may run any Python, and writes the arrays in `outs`."""
    choices = (part for part in contents([passed]) if type(part) is Choice)
    if choice := next((each for each in choices if _views([each])), None):

        def narrowed(option: Value) -> Value:
            chosen: Any = [replaced(value, choice, option) for value in (passed, *outs)]
            return call_any(cx, name, function, chosen[0], result, chosen[1:])

        return cx.each(choice, narrowed)
    value = _host_node(cx, name, function, passed, result(), [view for out in outs for view in arrays_in(cx, out)])
    cx.last_change = cx.last_write = Var.next_serial()
    return value


def _named(cx: Context, entries: Iterable[object], given: Mapping[str, Any]) -> list[Any]:
    """The arguments, and their fields, that a declaration names."""
    paths = (entry.split(".") for entry in entries if isinstance(entry, str))
    return [
        reduce(partial(attributes.get_attribute, cx), names, given[root]) for root, *names in paths if root in given
    ]


def _live_refs(value: Value) -> Iterator[Ref]:
    """The caller's own objects, containers and functions among what a value holds."""
    for part in contents([value]):
        match part:
            case Row(column) | Table(column) if not isinstance(column, Rows):
                yield column.root.ref
            case Object(ref=Ref() as ref) | Tuple(ref=Ref() as ref) | Dict(ref=Ref() as ref) | Function(live=ref):
                yield ref
            case Bound(function):
                yield from _live_refs(function)


def _objects(cx: Context, value: Value, found: dict[int, Object]) -> list[Object]:
    """The objects of the user's own classes that were passed in, and that a value leads to."""
    for part in contents([value]):
        if isinstance(part, Object) and part.ref and part.owner not in found:
            found[part.owner] = part
            for field in attributes.fields_of(cx, part).values():
                _objects(cx, field, found)
    return list(found.values())


def _views(values: Iterable[Value]) -> list[View]:
    return list(dict.fromkeys(part for part in contents(values) if isinstance(part, View)))


def _reached(cx: Context) -> Ref:
    """The identities of all that the call's host nodes can reach."""
    with cx.binding.aside():
        return cx.binding.read("{}(*{})", reach.identities, cx.binding.read_all(cx.inputs.locations.roots))


def _fields_to_show(cx: Context, given: Sequence[Object]) -> dict[tuple[Object, str], Value]:
    """The fields that compiled code has set. An array may have to leave a device, so only if it can be reached."""
    return {
        (instance, name): value
        for (instance, name), value in attributes.fields_to_write(cx).items()
        if not _views([value]) or instance in given or cx.binding.decide("id({}) in {}", instance.ref, _reached(cx))
    }


def _host_node(
    cx: Context, name: str, function: Callable[..., Any], passed: Tuple, result: Form, writes: Sequence[View]
) -> Value:
    locations, binding = cx.inputs.locations, cx.binding
    site, given = locations.site(cx.site().calls), _objects(cx, passed, {})
    code = [cx.binding.constant(part.value) for part in contents([passed]) if isinstance(part, Constant)]
    roots = [binding.constant(function), *(ref for ref in code if callable(ref.value)), *_live_refs(passed)]
    # A bare function would make its whole package count as the user's, and the search would cover every module.
    roots = [binding.read_all([x]) if type(x.value) is FunctionType and cx.is_foreign(x.value) else x for x in roots]
    locations.roots.update(dict.fromkeys(roots))
    fields = _fields_to_show(cx, given)
    set_arrays = _views(value for (instance, _), value in fields.items() if instance not in given)
    for instance in given:
        for key, value in attributes.fields_of(cx, instance).items():
            if isinstance(value, View) and cx.inputs.devices:
                fields[instance, key] = value
            # On a cluster, only what is written back reaches the caller.
            is_settable = function is not print and isinstance(value, Scalar) and not is_frozen(instance.cls)
            attributes.location_of(cx, instance, key).is_written |= is_settable
    assignments = reach.Assignments.of([ref.value for ref in roots])
    with binding.aside():
        slots = "".join(f"{{{k}}}, " for k in range(1, len(roots) + 1))
        binding.guard(f"{{0}}.holds or {{0}}.again([{slots}])", Finding(reach.Assignments.of, assignments), *roots)
    watched, forms, moved = _watched(cx, site, assignments, _views([passed]))
    lists = [host_lists.share(cx, root) for root in site.lists if host_lists.is_reached(cx, root, _reached(cx))]
    adopted = _views(each.value(cx.state) for each in locations if each.is_shared and not each.is_written)

    exporter = Exporter(cx)
    shown = Tuple(tuple(Tuple((instance, Constant(key), value)) for (instance, key), value in fields.items()))
    made = exporter.spell("lambda: {}, {}, {}", passed, shown, Tuple(tuple(moved)))
    rebuild = binding.generate([f"return {made}, iter(values[{len(exporter.operands)}:])"])
    mine = [ref for ref in roots if not (callable(ref.value) and cx.is_foreign(ref.value))]
    guests.note_host(cx, site, exporter.guests, mine)
    exporter.operands += (view.base for _, views in lists for view in views)
    # These go along only to be up to date when Python looks at them.
    exporter.operands += (view.flatten() for view in (*arrays_in(cx, passed), *adopted))
    with binding.aside():
        used = binding.read("{}(*{})", _owners, binding.read_all(cx.inputs.users_arrays)) if locations.adopts else None
        peek = binding.deferred("(" + "".join(f"{location.text}, " for location in watched) + ")")
        shared = binding.keep(binding.read_all([peek, binding.read_all(ref for ref, _ in lists), used]))
    labels = [each.label for each in watched]
    run = errstate.following(function, cx.span)
    guard = exceptions.Guard.of(cx)
    call = _Call(name, run, cx.span, rebuild, kinds_in(passed), shared, result, labels, forms, guard)
    given_arrays = {view.flatten() for view in arrays_in(cx, passed)}
    exposed = tuple(x for x in exporter.operands if isinstance(x, ir.Array) and x not in given_arrays)
    written = (*writes, *set_arrays, *adopted, *(view for _, views in lists for view in views))
    results = tuple(each for form in (result, *forms) for each in form.results) + (guard.results if guard else ())
    # What Python gave earlier may be a view of any of the caller's arrays.
    aliased = cx.inputs.users_arrays if cx.has_opaque(passed) else []
    routine = ir.Routine(name, "host", call, reach=_code_of(cx, function, [*roots, *aliased], given))
    cx.emit(ir.Host(routine, tuple(exporter.operands), tuple(view.flatten() for view in written), results, exposed))

    for instance, key in fields:
        attributes.location_of(cx, instance, key).is_shared = True
    for location, form in zip(watched, forms):
        if form.results:
            cx.set(location.owner, location.name, form.value())
            location.is_shared = True
    if guard:
        guard.throw(cx)
    return result.value()


def _note_other_arrays(cx: Context, site: HostSite, assignments: reach.Assignments) -> None:
    """The node may swap a field's array with one in a field that compiled code never names."""
    used = (each for each in (*site.read_later, *site.written) if isinstance(each.initial, View))
    owners = dict.fromkeys(each.owner for each in used if each.name in assignments.names)
    for instance in filter(None, map(cx.inputs.objects.get, owners)):
        for name, value in attributes.fields_of(cx, instance).items():
            if isinstance(value, View) and name in assignments.names:
                attributes.location_of(cx, instance, name)


def _watched(
    cx: Context, site: HostSite, assignments: reach.Assignments, given: Sequence[View]
) -> tuple[list[Location], list[Form], list[View]]:
    """The locations to read again, the forms that each may have, and the arrays that may have moved among them."""
    locations = cx.inputs.locations
    _note_other_arrays(cx, site, assignments)
    values = {each: each.value(cx.state) for each in locations if each.initial and cx.scope.recursive_at is None}
    assigned = [each for each, value in values.items() if host_results.is_assigned(each, value, assignments)]
    movable = [each for each in assigned if isinstance(values[each], View)]
    watched = list(dict.fromkeys((*site.read_later, *site.written)))
    arrays = []
    if not set(movable).isdisjoint(watched):
        # An array may come back from a location that compiled code does not read.
        watched += [each for each in movable if each not in watched]
        arrays = _views([*(values[each] for each in movable), *(each.value({}) for each in movable), *given])
        locations.adopts = True
    forms = [
        host_results.location_form(cx, each, k, each in assigned, arrays, each in site.read_later)
        if each in values
        else host_results.unchanged(NONE, k)
        for k, each in enumerate(watched)
    ]
    return watched, forms, arrays


def _code_of(cx: Context, function: object, roots: Sequence[Ref], given: Sequence[Object]) -> Callable[[], Any] | None:
    """Gives what may lead the node to the program's arrays. Those in the fields of `given` are its operands already."""
    if function is print:
        return None
    whole = {instance.ref for instance in given if not issubclass(instance.cls, attributes.CONTAINERS)}
    refs = [ref for ref in roots if ref not in whole] + [cx.binding.constant(instance.cls) for instance in given]
    with cx.binding.aside():
        found = Exporter(cx).live(cx.binding.deferred(cx.binding.read_all(refs).name))
    return cx.binding.generate([f"return {found}()"])


def _owners(*arrays: Any) -> WeakValueDictionary[int, Any]:
    owners = (owner_of(array) for array in arrays if isinstance(array, np.ndarray))
    return WeakValueDictionary({id(owner): owner for owner in owners})


@dataclass(eq=False)
class _Call:
    """The run-time side of a host node."""

    name: str
    function: Callable[..., Any]
    span: Span
    rebuild: Generated
    tensor_kinds: Any
    # The place among the call's objects of what the binder prepared for this node.
    shared: int
    result: Form
    labels: Sequence[str]
    forms: Sequence[Form]
    guard: exceptions.Guard | None

    def __post_init__(self) -> None:
        self._unchanged = [word for form in self.forms for word in form.blank]

    def __call__(self, *operands: Any) -> list[Any]:
        objects = CALL_OBJECTS.get()
        peek, lists, used = objects[self.shared]
        make_arguments, fields, arrays, rest = self.rebuild.function(*operands)
        if used is not None:
            used.update(_owners(*operands))
        swapped, shown = _set_fields(fields), [each.show() for each in lists]
        # Only now, as text among the arguments may show those fields and lists.
        args, keywords = as_tensors(self.tensor_kinds, make_arguments())
        originals = [*objects, *(value for each in objects if type(each) is Boxes for value in each.opened())]
        copies = list(_copies_in([*args, *keywords.values(), *(value for _, _, value in fields)], originals))
        copied, run = _items_of(copies), Run(self._read(peek), arrays, used)
        described = [x for x in (*operands, *run.before) if isinstance(x, np.ndarray)]
        descriptors = list(map(_DESCRIPTOR, described))
        call = partial(self.function, args, keywords)
        returned, status = self.guard.attempt(call) if self.guard else (call(), [])
        after = self._read(peek)
        if descriptors != list(map(_DESCRIPTOR, described)):
            raise self._error("changed an array's shape or dtype in place", "make a view, with `.reshape` or `.view`")
        for instance, key, copy, original in swapped:
            if stored_field(instance, key) is copy:
                object.__setattr__(instance, key, original)
        if copies and not _are_same(copied, _items_of(copies)):
            raise self._error("changed a list or dict that compiled code made", "keep that data in an array")
        self._refill(lists, shown, rest)
        result = self.result.blank if status and status[0] else self._encode_result(returned, run)
        return result + self._encode_changes(after, run) + status

    def _read(self, peek: Callable[[], Sequence[Any]]) -> Sequence[Any]:
        try:
            return peek()
        except (LookupError, AttributeError, ValueError) as error:
            raise self._error(f"removed something that compiled code reads: {error}", "set it instead") from None

    def _refill(self, lists: Sequence[SharedList], shown: Sequence[Any], packed: Iterator[Any]) -> None:
        for each, items in zip(lists, shown):
            if not each.refill(items, packed):
                cause = f"changed a list that compiled code reads, `{each.name}`, in a way that cannot be followed"
                raise self._error(cause, "keep its length, its objects and their types, and make no copy of it")

    def _encode_result(self, returned: Any, run: Run) -> list[Any]:
        if (words := self.result.encode(returned, run)) is not None:
            return words
        cause = f"returned {returned!r:.60}, of type `{type(returned).__name__}`, which its annotation does not give"
        raise self._error(cause, "convert the result, or leave the annotation out")

    def _encode_changes(self, after: Sequence[Any], run: Run) -> list[Any]:
        if all(map(operator.is_, run.before, after)):
            return self._unchanged
        words = []
        for label, form, found in zip(self.labels, self.forms, after):
            if (encoded := form.encode(found, run)) is None:
                fix = "keep its type, and change an array in place; or end the section before this call"
                raise self._error(f"changed `{label}` in a way that the compiled code after it cannot follow", fix)
            words += encoded
        return words

    def _error(self, cause: str, fix: str) -> CompileError:
        return CompileError(f"`{self.name}` {cause}", self.span, fix)


def _set_fields(fields: Iterable[tuple[Any, str, Any]]) -> list[tuple[Any, str, Any, Any]]:
    """Gives the fields whose device array has been replaced by its copy on the host, with both of those."""
    swapped = []
    for instance, key, value in fields:
        if isinstance(value, np.ndarray) and resident(original := stored_field(instance, key)):
            swapped.append((instance, key, value, original))
        set_field(instance, key, value)
    return swapped


def _copies_in(pending: list[Any], originals: Sequence[Any]) -> Iterator[Any]:
    """The lists and dicts among these values that were made for the call, so that a change to them would be lost."""
    while pending:
        item = pending.pop()
        if isinstance(item, tuple | list | dict) and not any(item is original for original in originals):
            pending += item.values() if isinstance(item, dict) else item
            yield item


def _items_of(containers: Iterable[Any]) -> list[list[Any]]:
    return [[*container, *(container.values() if isinstance(container, dict) else ())] for container in containers]


def _are_same(before: Sequence[list[Any]], after: Sequence[list[Any]]) -> bool:
    return all(len(a) == len(b) and all(map(operator.is_, a, b)) for a, b in zip(before, after))
