"""Functions that are made from syntax."""

import __future__

import ast
from collections.abc import Mapping
from types import CellType, FunctionType
from typing import Any

from offload.memory.holdings import code_objects
from offload.rewrite.source.definitions import Source


def parsed(text: str, place: ast.AST) -> ast.stmt:
    [statement] = ast.parse(text).body
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def define(definition: ast.stmt, host: FunctionType, source: Source, more: Mapping[str, CellType]) -> FunctionType:
    """A function with the host's globals, closure and private names. Decorators and defaults are not evaluated."""
    code, name = host.__code__, getattr(definition, "name", "")
    cells = {**dict(zip(code.co_freevars, host.__closure__ or ())), **more}
    # The closure already holds any type parameters.
    vars(definition)["type_params"] = []
    # Leading underscores do not change how a class mangles names, and keep this one from hiding the user's.
    scope: Any = parsed(f"def scope({', '.join(cells)}):\n class ____{source.class_name or ''}: pass", definition)
    scope.body[0].body = [definition]
    flags = code.co_flags & __future__.annotations.compiler_flag
    module = compile(ast.Module([scope], []), source.file, "exec", flags, dont_inherit=True)
    _module, _scope, _class, *inside = code_objects(module)
    made = next(inner for inner in inside if inner.co_name == name).replace(co_qualname=code.co_qualname)
    return FunctionType(made, host.__globals__, name, None, tuple(cells[name] for name in made.co_freevars))
