"""Helpers under `functools.lru_cache`. No result outlasts a call, so Python's cache must not be able to show."""

import ast
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import Any

from offload.ir.expr import Var
from offload.rewrite.context import Context
from offload.rewrite.core.registry import composite
from offload.rewrite.core.values import Choice, Constant, Frame, Function, Scalar, Tuple, Value, contents, describe
from offload.rewrite.objects.operators import check_hashable
from offload.rewrite.scalars.prelude import insist
from offload.rewrite.source.scopes import read_names
from offload.rewrite.syntax.expressions import inside
from offload.rewrite.syntax.names import read_name

_LOOPS = (ast.For, ast.While, ast.comprehension)


def call(cx: Context, wrapper: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    name, function = wrapper.__name__, cx.inputs.fixed(wrapper.__wrapped__)
    given = list(contents([*args, *keywords.values()]))
    check_hashable(cx, Tuple((*args, *keywords.values())))
    if not wrapper.cache_parameters()["typed"]:
        dtypes = [value.dtype for value in given if isinstance(value, Scalar)]
        if cx.memoised_dtypes.setdefault((wrapper, len(dtypes)), dtypes) != dtypes:
            cause = f"the cached `{name}` is called with numbers of different types, which would share their results"
            cx.refuse(cause, "give the cache `typed=True`, or pass one type")
    if wrapper in cx.scope.memoising and not (wrapper is cx.scope.memoising[-1] and _recurs_once(function, name)):
        cause = f"`{name}` needs its cache, which compiled code keeps only where a helper calls itself by name"
        cx.refuse(cause, "fill a table in a loop")
    with cx.within(memoising=(*cx.scope.memoising, wrapper)):
        for value in filterfalse(_never_changes, given):
            cx.refuse_if_memoised(f"takes {describe(value)}, which may have changed since a result was kept")
        result = cx.call(_with_own_cache(cx, wrapper, function), args, keywords)
        for value in filterfalse(_never_changes, contents([result])):
            cx.refuse_if_memoised(f"returns {describe(value)}, which all its callers would share")
        return result


def _with_own_cache(cx: Context, wrapper: Any, function: Value) -> Value:
    """A recursion that needs its cache gets a new one, through a frame that hides the helper's name."""
    name = wrapper.__name__
    if (
        not isinstance(function, Function)
        or name not in read_names(function.source.body)
        or _recurs_once(function, name)
    ):
        return function
    with inside(cx, Frame(function, Var.next_serial(), frozenset(), None)):
        if name in function.source.locals or read_name(cx, name) != Constant(wrapper):
            return function
    frame = Frame(function, Var.next_serial(), frozenset([name]), None)
    cx.set(frame.owner, name, cached := cx.run(_cached, replace(function, parent=frame)))
    return cached


@composite(functools.cache)
def _cached(function: Any, maxsize: int | None = None) -> Any:
    results: dict[Any, Any] = {}

    def look_up(*args: Any, **keywords: Any) -> Any:
        insist(not keywords, "this cached helper cannot be called with keywords", "pass them by position")
        # As in CPython, a lone int is not the float that it equals.
        key = args, len(args) == 1 and type(args[0]) in (int, str)
        if key not in results:
            results[key] = function(*args)
            insist(maxsize is None or len(results) <= maxsize, "this cache is full", "give it `maxsize=None`")
        return results[key]

    return look_up


@composite(functools.lru_cache)
def _decorate(maxsize: Any = 128) -> Any:
    return _cached(maxsize, 128) if callable(maxsize) else lambda function: _cached(function, maxsize)


def _never_changes(value: Value) -> bool:
    if isinstance(value, Tuple):
        return issubclass(value.cls, tuple)
    return isinstance(value, Scalar | Constant | Choice) or (isinstance(value, Function) and value.parent is None)


def _recurs_once(function: Value, name: str) -> bool:
    """Whether each call makes at most one more, so that the cache saves it nothing."""
    nodes = list(ast.walk(function.source.node)) if isinstance(function, Function) else []
    calls = sum(isinstance(node, ast.Name) and node.id == name for node in nodes)
    return calls == 1 and not any(isinstance(node, _LOOPS) for node in nodes)
