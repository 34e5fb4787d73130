"""The `ins` and `outs` of a `@host` function, whose code cannot be analysed."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from types import FunctionType
from typing import Any

from offload.errors import Span
from offload.language.marks import Marked, Options
from offload.memory.holdings import closure_of, global_names
from offload.runtime.calls.options import check_declared
from offload.runtime.ordering.footprints import Footprint, arrays_in, objects_in


def check_names(function: Callable[..., Any], options: Options) -> None:
    """A misspelt name would leave its array unguarded."""
    plain = inspect.unwrap(function)
    if not isinstance(plain, FunctionType) or plain.__code__.co_flags & inspect.CO_VARKEYWORDS:
        return
    code = plain.__code__
    known = {*inspect.signature(function).parameters, *global_names(code), *code.co_freevars, *plain.__globals__}
    check_declared(options, known, code.co_name, Span(code.co_filename, code.co_firstlineno))


def host_footprint(host: Marked, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Footprint:
    """It reads all that it gets or declares. It writes its `outs`, or with no lists, all that it gets."""
    from offload.rewrite.core.values import is_frozen

    options = host.options
    read = written = owners = [*args, *kwargs.values()]
    if options.ins is not None or options.outs is not None:
        variables = _variables(host.function, args, kwargs)
        ins, outs = ([_path(entry, variables) for entry in side or ()] for side in (options.ins, options.outs))
        read = [*read, *(path[-1] for path in (*ins, *outs))]
        written, owners = [path[-1] for path in outs], [value for path in outs for value in path[-2:]]
    settable = {key: x for key, x in objects_in(*owners).items() if not (isinstance(x, Enum) or is_frozen(type(x)))}
    return Footprint(arrays_in(*read), arrays_in(*written), settable, objects_in(*read), on_host=True)


def _variables(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, object]:
    bound, plain = inspect.signature(function).bind(*args, **kwargs), inspect.unwrap(function)
    bound.apply_defaults()
    outer = plain.__globals__ | closure_of(plain) if isinstance(plain, FunctionType) else {}
    return {**outer, **kwargs, **bound.arguments}


def _path(entry: object, variables: Mapping[str, object]) -> list[object]:
    """For `"world.grid"`, the world and then its grid. An entry that is no name is the value itself."""
    if not isinstance(entry, str):
        return [entry]
    root, *fields = entry.split(".")
    values = [variables.get(root)]
    for name in fields:
        values.append(getattr(values[-1], name, None))
    return values
