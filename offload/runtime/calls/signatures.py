"""Matching a call to a function's parameters, at the speed of Python's own calls."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any


def flattener(function: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    """A function with the same signature, which returns its parameters in the order of the code's variables."""
    code = function.__code__
    starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
    slots = "".join(f"p{k}, " for k in range(len(names)))
    returning = eval(f"lambda {slots}: ({slots})").__code__
    flattening = returning.replace(
        co_name=code.co_name,
        co_varnames=names,
        co_argcount=code.co_argcount,
        co_posonlyargcount=code.co_posonlyargcount,
        co_kwonlyargcount=code.co_kwonlyargcount,
        co_flags=returning.co_flags | code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS),
    )
    flatten = FunctionType(flattening, {}, code.co_name, function.__defaults__)
    flatten.__kwdefaults__, flatten.__qualname__ = function.__kwdefaults__, function.__qualname__
    return flatten


def plain_arity(function: Callable[..., Any]) -> int | None:
    """How many positional arguments need no flattening. None if any parameter is starred or only a keyword."""
    code = function.__code__
    is_plain = not (code.co_kwonlyargcount or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))
    return code.co_argcount if is_plain else None
