"""Values that a host node hands to compiled code. Nothing is converted: a value fits one of the forms, or none."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from offload.ir import nodes as ir
from offload.ir.expr import Var
from offload.ir.types import Type
from offload.rewrite.context import Context
from offload.rewrite.core.values import PYTHON_TYPES, Scalar, Tuple, Value, unknown
from offload.rewrite.objects.exports import words_of

Result = Var | ir.Array
# Gets the value, and what else is known about this run of the node.
Encode = Callable[[Any, Any], list[Any] | None]


class Form(NamedTuple):
    """`encode` gives the `results` of the `Host` for a value, or None if it has another form. `value` lowers it."""

    results: tuple[Result, ...]
    encode: Encode
    value: Callable[[], Value]

    @property
    def blank(self) -> list[Any]:
        """What the results hold when the value has another form."""
        return [0 if isinstance(each, Var) else np.empty((0,) * each.rank, each.dtype) for each in self.results]

    def __reduce__(self) -> tuple[Any, ...]:
        """An artifact has no use for `value`, which holds the whole lowering."""
        return Form, (self.results, self.encode, None)


def known(value: Value, fits: Callable[[Any, Any], bool] | None = None) -> Form:
    """Something that compiled code has already. Without `fits`, it stands for anything."""
    return Form((), partial(_encode_known, fits), lambda: value)


def _encode_known(fits: Callable[[Any, Any], bool] | None, found: Any, run: Any) -> list[Any] | None:
    return [] if fits is None or fits(found, run) else None


def number(name: str, cls: Any) -> Form:
    """An instance of just this class, which may be an enum."""
    base: Any = cls if issubclass(cls, np.generic) else next(t for t in PYTHON_TYPES.values() if issubclass(cls, t))
    fresh = unknown(name, np.dtype(base), weak=base in PYTHON_TYPES.values())
    scalar = Scalar(fresh.parts, fresh.dtype, fresh.weak, None if cls is base else cls)
    encode = partial(_encode_number, cls, base if fresh.weak else None)
    return Form(tuple(part for part in fresh.parts if isinstance(part, Var)), encode, lambda: scalar)


def _encode_number(cls: Any, python_type: Any, found: Any, run: Any) -> list[Any] | None:
    if type(found) is not cls or (python_type is int and not Type.I64.low <= found <= Type.I64.high):
        return None
    return words_of(python_type(found) if python_type else found)


def sequence(cls: type, items: Sequence[Form], any_class: bool = False) -> Form:
    """A tuple of class `cls`, or with `any_class`, a tuple or list that will only be unpacked."""
    encode = partial(_encode_sequence, None if any_class else cls, [form.encode for form in items])
    results = tuple(result for form in items for result in form.results)
    return Form(results, encode, lambda: Tuple(tuple(form.value() for form in items), cls))


def _encode_sequence(cls: type | None, items: Sequence[Encode], found: Any, run: Any) -> list[Any] | None:
    if not (type(found) is cls if cls else isinstance(found, tuple | list)) or len(found) != len(items):
        return None
    parts = [encode(item, run) for encode, item in zip(items, found)]
    return None if None in parts else [word for part in parts for word in part or ()]


def one_of(cx: Context, name: str, forms: Sequence[Form]) -> Form:
    """The first form that fits, with a tag that says which."""
    if len(forms) == 1:
        return forms[0]
    tag = Var(name, Type.I64, 0, len(forms) - 1)
    encode = partial(_encode_first, [form.encode for form in forms], [form.blank for form in forms])
    results = (tag, *(result for form in forms for result in form.results))
    return Form(results, encode, partial(cx.switch, tag, [form.value for form in forms]))


def _encode_first(options: Sequence[Encode], blanks: Sequence[list[Any]], found: Any, run: Any) -> list[Any] | None:
    for k, encode in enumerate(options):
        if (words := encode(found, run)) is not None:
            return [k, *(word for part in (*blanks[:k], words, *blanks[k + 1 :]) for word in part)]
    return None
