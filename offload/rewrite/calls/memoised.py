"""Helpers under `functools.lru_cache`. Compiled code keeps no results, so it takes those whose cache cannot show."""

import ast
import functools
from collections.abc import Mapping, Sequence
from itertools import filterfalse
from typing import Any

from offload.rewrite.context import Context
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import Choice, Constant, Function, Scalar, Tuple, Value, contents, describe
from offload.rewrite.objects.operators import check_hashable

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
        cause = f"`{name}` needs its cache to recur in good time, and compiled code keeps no results"
        cx.refuse(cause, "fill a table in a loop")
    with cx.within(memoising=(*cx.scope.memoising, wrapper)):
        for value in filterfalse(_never_changes, given):
            cx.refuse_if_memoised(f"takes {describe(value)}, which may have changed since a result was kept")
        result = cx.call(function, args, keywords)
        for value in filterfalse(_never_changes, contents([result])):
            cx.refuse_if_memoised(f"returns {describe(value)}, which all its callers would share")
        return result


@register(functools.lru_cache, functools.cache)
def _decorate(cx: Context, *args: Value, **keywords: Value) -> Value:
    cx.refuse("compiled code keeps no results, so it cannot make a cache", "drop the cache, or fill a table in a loop")


def _never_changes(value: Value) -> bool:
    if isinstance(value, Tuple):
        return issubclass(value.cls, tuple)
    return isinstance(value, Scalar | Constant | Choice) or (isinstance(value, Function) and value.parent is None)


def _recurs_once(function: Value, name: str) -> bool:
    """Whether each call makes at most one more, so that the cache saves it nothing."""
    nodes = list(ast.walk(function.source.node)) if isinstance(function, Function) else []
    calls = sum(isinstance(node, ast.Name) and node.id == name for node in nodes)
    return calls == 1 and not any(isinstance(node, _LOOPS) for node in nodes)
