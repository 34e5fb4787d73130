"""The methods of random generators. A common single draw is compiled; any other is a node that keeps its order."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.memory.generators import c_function
from offload.rewrite import native
from offload.rewrite.context import Context
from offload.rewrite.core.registry import member, register
from offload.rewrite.core.unions import Number, options
from offload.rewrite.core.values import (
    NONE,
    Constant,
    Opaque,
    Scalar,
    Stream,
    Value,
    View,
    is_opaque,
    python,
    type_of,
    unknown,
)
from offload.rewrite.library.numpy import nodes
from offload.rewrite.library.random import distributions
from offload.rewrite.scalars.arithmetic import scalar

# Their results' types depend on the data, or they change an argument or the generator.
_UNTYPED = frozenset({"shuffle", "seed", "spawn", "bytes", "get_state", "set_state", "multivariate_normal"})


@register(distributions.foreign)
def _foreign(cx: Context, action: Constant, result: Constant, *operands: Value) -> Value:
    def word(value: Value) -> Any:
        if not isinstance(value, Constant):
            return scalar(value).expr
        return native.address(cx, value.value, "{}({})", c_function, value.value)

    if action.value == "address":
        return python(word(*operands))
    given = [unknown("drawn", np.dtype(result.value), result.value in (int, float))] if result != NONE else []
    results: Any = tuple(each.expr for each in given)
    cx.emit(ir.Foreign(action.value, "draw", tuple(map(word, operands)), results, "stream"))
    return given[0] if given else NONE


@member(Stream)
def _method(cx: Context, stream: Stream, name: Constant, /, *args: Value, **keywords: Value) -> Value:
    cx.refuse_if_memoised("draws a random number, which a result that was kept would skip")
    method, label = getattr(stream.cls, name.value), f"{stream.cls.__name__}.{name.value}"
    compiled = getattr(getattr(distributions, stream.cls.__name__), name.value, None)

    def lower() -> Value:
        value = cx.run(compiled, stream, *args, **keywords)  # type: ignore[arg-type]
        if isinstance(stream.box, Opaque):
            cx.emit(ir.Foreign("keep", "draw", (stream.box.token,), reach="stream"))
        return value

    def as_node() -> Value:
        typed = name.value not in _UNTYPED and "out" not in keywords and not is_opaque(*args, *keywords.values())
        if typed and (stream.cls.__module__ != "random" or name.value.endswith(("variate", "triangular"))):
            return nodes.call_typed(cx, label, partial(_sample, stream.cls, method), args, keywords, (method, stream))
        raise CompileError("the type of this draw is unknown", cx.span, "")

    return cx.or_in_python(
        lower if compiled and _takes(compiled, args, keywords) else as_node, Constant(method), (stream, *args), keywords
    )


def _takes(compiled: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> bool:
    """Whether this is a single draw, with real numbers or one flat sequence for its parameters."""
    try:
        given = inspect.signature(compiled).bind(None, *args, **keywords).arguments
    except TypeError:
        return False
    if compiled is distributions.Random.getrandbits:
        return any(list(args) == [python(count)] for count in range(1, 64))
    if compiled.__name__ not in ("choice", "shuffle"):
        numbers = (value for value in (*args, *keywords.values()) if value != NONE)
        kinds = "biu" if compiled.__qualname__ in ("Random.randint", "Random.randrange") else "biuf"
        return all(isinstance(x, Number) and all(each.kind in kinds for each in options(x)) for x in numbers)
    *_, items = given.values()
    if isinstance(items, View):
        return items.rank == 1 and not items.dtype.fields and not items.tensor
    return type_of(items) in (list, tuple, range, str) or (isinstance(items, Scalar) and items.kind in "iu")


def _sample(cls: Any, method: Any, /, *args: Any, **keywords: Any) -> Any:
    """The same draw from a generator of our own. Sample arrays are no probabilities, which do not change the type."""
    if method.__name__ == "choice":
        args, keywords = args[:2], {key: value for key, value in keywords.items() if key not in ("p", "replace")}
    return method(np.random.default_rng(0) if cls.__name__ == "Generator" else cls(0), *args, **keywords)
