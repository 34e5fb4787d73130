"""The forms that a host node's result may take, and those of a location that it changes."""

import ast
import inspect
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import Enum, Flag
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from offload.ir import nodes as ir
from offload.ir.expr import Var
from offload.ir.generated import CALL_OBJECTS
from offload.ir.types import Type
from offload.memory.generators import Borrower, loan_of
from offload.memory.resident import address
from offload.records import record
from offload.rewrite.boundary.columns import NUMBER_TYPES
from offload.rewrite.boundary.locations import Leniency, Location
from offload.rewrite.calls import replies
from offload.rewrite.calls.reach import Assignments, returns_a_value
from offload.rewrite.calls.replies import Form
from offload.rewrite.context import Context
from offload.rewrite.core.binding import same
from offload.rewrite.core.values import (
    NONE,
    UNBOUND,
    Choice,
    Constant,
    Opaque,
    Scalar,
    Stream,
    Tuple,
    Value,
    View,
    class_of,
    contents,
)
from offload.rewrite.objects.exports import boxes, new_array

# Ordinary code passes freely from one type of a pair to the other.
_TWINS: tuple[tuple[type, type], ...] = (
    (bool, np.bool_),
    (int, np.int64),
    (float, np.float64),
    (complex, np.complex128),
)
# What an annotation admits besides, with the kinds of NumPy's numbers that it does.
_ADMITTED: dict[type, tuple[tuple[type, ...], str]] = {
    int: ((bool,), "iu"),
    float: ((int, np.int64), "f"),
    complex: ((int, float, np.float64), "c"),
}


@record
class Run:
    """One run of a host node: what the locations held before it, and the arrays that it may have moved into them."""

    before: Sequence[Any]
    arrays: Sequence[Any]
    # The owners of all memory that compiled code has used in this call.
    used: WeakValueDictionary[int, Any]


def owner_of(array: Any) -> Any:
    return array.base if isinstance(array.base, np.ndarray) else array


def _with_twins(classes: Iterable[type]) -> list[type]:
    return list(dict.fromkeys(twin for cls in classes for twin in next((p for p in _TWINS if cls in p), (cls,))))


def result_form(cx: Context, function: Callable[..., Any], arrays: Sequence[View]) -> Form:
    """What the function's annotation admits. NumPy's narrow numbers count if one of `arrays` holds them."""
    if statement_of(cx, ast.Expr):
        return replies.known(NONE)
    annotations = getattr(function, "__annotations__", {})
    if "return" not in annotations:
        return anything(cx, function.__name__) if returns_a_value(function) else replies.known(NONE)
    annotation = annotations["return"]
    if isinstance(annotation, str):
        with suppress(NameError):  # imported only for type checkers
            annotation = eval(annotation, inspect.unwrap(function).__globals__)
    name, assignment = function.__name__, statement_of(cx, ast.Assign)
    is_unpacked = assignment and all(isinstance(target, ast.Tuple | ast.List) for target in assignment.targets)

    def admitted(cls: type) -> list[type]:
        if cx.inputs.locations.leniency < Leniency.RELATED_TYPES:
            return [cls]
        others, kinds = _ADMITTED.get(cls, ((), ""))
        narrow = [view.dtype.type for view in arrays if view.dtype.kind in kinds]
        sums = [np.uint64 for cls in narrow if issubclass(cls, np.unsignedinteger)]
        return [*_with_twins([cls]), *others, *narrow, *sums]

    def form(kind: Any, any_class: bool = False) -> Form:
        if typing.get_origin(kind) is tuple and ... not in typing.get_args(kind):
            return replies.sequence(tuple, list(map(form, typing.get_args(kind))), any_class)
        kinds = typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)
        numbers = [each for each in kinds if each not in (None, type(None))]
        if not all(isinstance(each, type) and each in NUMBER_TYPES for each in numbers):
            return anything(cx, name)
        classes = dict.fromkeys(cls for each in numbers for cls in admitted(each))
        nothing = [_just(None)] * (len(numbers) < len(kinds))
        return replies.one_of(cx, name, [*(replies.number(name, cls) for cls in classes), *nothing])

    return form(annotation, bool(is_unpacked))


def anything(cx: Context, name: str) -> Form:
    cx.inputs.has_opaques = True
    key, token = Var(name, Type.I64, 0), new_array(name, np.dtype(np.uint8), 1)
    return Form((key, token), partial(_box, boxes(cx)), lambda: Opaque(key, token.buffer))


def _box(place: int, found: Any, run: Run) -> list[Any]:
    return CALL_OBJECTS.get()[place].put(found)  # type: ignore[no-any-return]


def stream(cx: Context, maker: Any) -> Form:
    """A random generator that `maker` gives. Its box holds its loan."""
    cls, loan = maker if isinstance(maker, type) else np.random.Generator, anything(cx, "generator")
    bitgen, spare = Var("bitgen", Type.I64), Var("spare", Type.I64)
    encode = partial(_lend, loan.encode)
    return Form((*loan.results, bitgen, spare), encode, lambda: Stream(cls, bitgen, spare, loan.value()))


def _lend(box: Callable[..., Any], found: Any, run: Run) -> list[Any]:
    loan = loan_of(found)
    if borrower := Borrower.current.get(None):
        borrower.loans.add(loan)
    return [*box(loan, run), *loan.words]


def statement_of(cx: Context, kind: type) -> Any:
    """The statement of this kind whose whole value is the call being lowered, if there is one."""
    nodes = ast.walk(cx.frame.function.source.node)
    return next((node for node in nodes if isinstance(node, kind) and vars(node)["value"] is cx.node), None)


def is_assigned(location: Location, value: Value, assignments: Assignments) -> bool:
    """Whether host code may well give the location another value."""
    if location.key:
        return assignments.any_item
    updated = location.name in assignments.updated and not isinstance(value, View)
    return updated or location.name in assignments.names or assignments.any_name


def unchanged(value: Value, position: int) -> Form:
    return replies.known(value, partial(_is_unchanged, position))


def _is_unchanged(position: int, found: Any, run: Run) -> bool:
    return same(found, run.before[position])


def location_form(
    cx: Context, location: Location, position: int, assigned: bool, arrays: Sequence[View], is_read: bool
) -> Form:
    """Its first option is that nothing changed. `arrays` are those of the `Run`."""
    value, name, leniency = location.value(cx.state), location.name, cx.inputs.locations.leniency
    forms = [unchanged(value, position)]
    if isinstance(value, View):
        forms += _arrays_like(cx, name, value, arrays) if assigned and leniency > Leniency.FLOATS_ONLY else ()
    elif (assigned and leniency > Leniency.FLOATS_ONLY) or _is_float(value) or not is_read:
        forms += _values_like(cx, name, value, assigned and leniency is Leniency.RELATED_TYPES)
    if not is_read and not any(isinstance(part, View) for part in contents([value])):
        # Nothing reads it again, so it is enough not to write it back.
        forms.append(replies.known(UNBOUND))
    elif not is_read and not location.is_written:
        forms.append(replies.known(value))
    return replies.one_of(cx, name, forms)


def _is_float(value: Value) -> bool:
    """A float seldom has to be known when compiling, so it is followed however it may change."""
    return all(isinstance(option, Scalar) and option.kind in "fc" for option in _leaves(value))


def _leaves(value: Value) -> list[Value]:
    return [leaf for option in value.options for leaf in _leaves(option)] if isinstance(value, Choice) else [value]


def _values_like(cx: Context, name: str, value: Value, related: bool) -> list[Form]:
    """Numbers, members of enums, and tuples of those."""
    options = _leaves(value)
    classes = list(dict.fromkeys(class_of(option) for option in options if isinstance(option, Scalar)))
    if related:
        classes = _with_twins(classes) + [int] * (float in classes and int not in classes)
    forms = [replies.number(name, cls) for cls in classes]
    for cls in dict.fromkeys(class_of(option) for option in options if isinstance(option, Constant)):
        if issubclass(cls, Enum) and not issubclass(cls, Flag):
            forms += map(_just, cls)
    for option in options:
        if isinstance(option, Tuple) and issubclass(option.cls, tuple):
            items = [_values_like(cx, name, item, related) for item in option.items]
            if all(items):
                forms.append(replies.sequence(option.cls, [replies.one_of(cx, name, item) for item in items]))
    return forms


def _just(constant: object) -> Form:
    return replies.known(Constant(constant), partial(_is_just, constant))


def _is_just(constant: object, found: Any, run: Run) -> bool:
    return found is constant


def _arrays_like(cx: Context, name: str, view: View, arrays: Sequence[View]) -> list[Form]:
    """One of `arrays`, as after a swap, or a new array, which nothing that compiled code holds can overlap."""
    if cx.inputs.devices or view.dtype.fields:
        return []

    new = View.of(new_array(name, view.dtype, view.rank))

    def adopted() -> Value:
        # Python holds the array too.
        cx.emit(ir.Host(ir.KEEP, (new.base,)))
        return new

    alike = [k for k, other in enumerate(arrays) if (other.dtype, other.rank) == (view.dtype, view.rank)]
    known = (replies.known(arrays[k], partial(_has_same_elements, k)) for k in alike)
    return [*known, Form((new.base,), partial(_encode_new_array, view.dtype, view.rank), adopted)]


def _encode_new_array(dtype: np.dtype[Any], rank: int, found: Any, run: Run) -> list[Any] | None:
    if type(found) is not np.ndarray or (found.dtype, found.ndim) != (dtype, rank):
        return None
    if not (found.flags.owndata and found.flags.carray) or id(found) in run.used:
        return None
    run.used[id(found)] = found
    return [found]


def _has_same_elements(position: int, a: Any, run: Run) -> bool:
    b = run.arrays[position]
    alike = type(a) is type(b) and (a.dtype, a.shape, a.strides) == (b.dtype, b.shape, b.strides)
    return alike and address(a) == address(b) and a.flags.writeable == b.flags.writeable
