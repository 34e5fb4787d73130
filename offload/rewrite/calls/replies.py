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


def known(value: Value, fits: Callable[[Any, Any], bool]) -> Form:
    """Something that compiled code has already."""
    return Form((), lambda found, run: [] if fits(found, run) else None, lambda: value)


def number(name: str, cls: Any) -> Form:
    """An instance of just this class, which may be an enum."""
    base: Any = cls if issubclass(cls, np.generic) else next(t for t in PYTHON_TYPES.values() if issubclass(cls, t))
    fresh = unknown(name, np.dtype(base), weak=base in PYTHON_TYPES.values())
    scalar = Scalar(fresh.parts, fresh.dtype, fresh.weak, None if cls is base else cls)

    def encode(found: Any, run: Any) -> list[Any] | None:
        if type(found) is not cls or (base is int and not Type.I64.low <= found <= Type.I64.high):
            return None
        plain = base(found) if fresh.weak else found.item()
        return [plain.real, plain.imag] if fresh.kind == "c" else [plain]

    return Form(tuple(part for part in fresh.parts if isinstance(part, Var)), encode, lambda: scalar)


def sequence(cls: type, items: Sequence[Form], any_class: bool = False) -> Form:
    """A tuple of class `cls`, or with `any_class`, a tuple or list that will only be unpacked."""

    def encode(found: Any, run: Any) -> list[Any] | None:
        if not (isinstance(found, tuple | list) if any_class else type(found) is cls) or len(found) != len(items):
            return None
        parts = [form.encode(item, run) for form, item in zip(items, found)]
        return None if None in parts else [word for part in parts for word in part or ()]

    results = tuple(result for form in items for result in form.results)
    return Form(results, encode, lambda: Tuple(tuple(form.value() for form in items), cls))


def one_of(cx: Context, name: str, forms: Sequence[Form]) -> Form:
    """The first form that fits, with a tag that says which."""
    if len(forms) == 1:
        return forms[0]
    tag, blanks = Var(name, Type.I64, 0, len(forms) - 1), [form.blank for form in forms]

    def encode(found: Any, run: Any) -> list[Any] | None:
        for k, form in enumerate(forms):
            if (words := form.encode(found, run)) is not None:
                return [k, *(word for part in (*blanks[:k], words, *blanks[k + 1 :]) for word in part)]
        return None

    results = (tag, *(result for form in forms for result in form.results))
    return Form(results, encode, partial(cx.switch, tag, [form.value for form in forms]))
