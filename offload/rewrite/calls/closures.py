"""A function that compiled code defined, as the argument of a call that Python makes.

Python gets a function with the same source, and the present values of the variables that it reads. Those may change
afterwards, so the function works only until that call returns.
"""

import ast
import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from types import CellType
from typing import Any, NamedTuple

from offload.errors import CompileError
from offload.rewrite.context import Context
from offload.rewrite.core.values import Constant, Dict, Function, Tuple, Value
from offload.rewrite.source.definitions import Source
from offload.rewrite.source.scopes import read_names
from offload.rewrite.source.synthesis import define, parsed
from offload.rewrite.syntax.expressions import inside
from offload.rewrite.syntax.names import frame_of, read_name

_FIX = "define it outside the section, and pass it what it needs"


class Recipe(NamedTuple):
    source: Source
    outer: Any
    variables: dict[str, Any]
    defaults: dict[str, Any]


def for_python(cx: Context, value: Value, around: tuple[Source, ...] = ()) -> Value:
    """A `Recipe` in place of such a function."""
    if not isinstance(value, Function) or not value.parent or value.source.internal:
        return value
    source = value.source
    if source in around or any(isinstance(node, ast.Nonlocal | ast.Global) for node in ast.walk(source.node)):
        cx.refuse(f"Python cannot run `{source.name}`, which calls itself or sets an outer variable", _FIX)
    with inside(cx, value.parent):
        names = [name for name in sorted(read_names(source.body) - source.locals) if frame_of(cx, name)]
        variables = {name: for_python(cx, read_name(cx, name), (*around, source)) for name in names}
    parts = Constant(source), Function(source, value.live), Dict.of(variables), value.defaults or Dict.of({})
    return Tuple(parts, Recipe)


def _made(recipe: Any) -> Any:
    if not isinstance(recipe, Recipe):
        return recipe
    node, source = recipe.source.node, recipe.source
    definition: Any = parsed("def _closure(): pass", node)
    definition.args, definition.body = copy.deepcopy((node.args, list(source.body)))
    cells = {name: CellType(_made(value)) for name, value in recipe.variables.items()}
    function = define(ast.fix_missing_locations(definition), recipe.outer, source, cells)
    function.__name__, named = source.name, {parameter.arg for parameter in node.args.kwonlyargs}
    function.__defaults__ = tuple(value for name, value in recipe.defaults.items() if name not in named)
    function.__kwdefaults__ = {name: value for name, value in recipe.defaults.items() if name in named}
    return function


@contextmanager
def made(arguments: Sequence[Any]) -> Iterator[list[Any]]:
    """The arguments, with a function for each `Recipe`."""
    is_over = False

    def expiring(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def run(*args: Any, **keywords: Any) -> Any:
            if is_over:
                raise CompileError(f"`{function.__name__}` was kept after the call that it was given to", (), _FIX)
            return function(*args, **keywords)

        return run

    try:
        yield [expiring(_made(each)) if isinstance(each, Recipe) else each for each in arguments]
    finally:
        is_over = True
