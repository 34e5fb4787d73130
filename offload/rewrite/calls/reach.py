"""What host functions can reach, and which names their code may assign."""

import ast
import dis
import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from types import CodeType, FunctionType, MethodType
from typing import Any

from offload.errors import CompileError
from offload.language.marks import Marked
from offload.memory.holdings import closure_of, code_objects, global_names, is_own, packages_of, parts
from offload.rewrite.source.definitions import source_of

_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
_BY_ANY_NAME = frozenset({"setattr", "__setattr__", "__dict__", "vars", "globals", "exec", "cell_contents"})
_BY_ANY_KEY = frozenset({"update", "setdefault", "setitem", "__setitem__", "sort", "reverse"})
_CHANGING = _BY_ANY_KEY | {"append", "extend", "insert", "pop", "remove", "clear", "add", "appendleft", "popleft"}
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")


def identities(*roots: object) -> set[int]:
    """The `id` of all that the values hold, or that their code names."""
    return set(map(id, parts(roots, through_code=True)))


def meets(reached: set[int], *lists: Sequence[object]) -> bool:
    return any(id(items) in reached or not reached.isdisjoint(map(id, items)) for items in lists)


@dataclass
class Assignments:
    """What some code may assign, going by its bytecode.

    It only decides what is worth following. A change that it misses is still seen at run time, and is an error.
    """

    names: set[str] = field(default_factory=set)
    # Those in `name += ...` alone, which leaves an array where it is.
    updated: set[str] = field(default_factory=set)
    any_name: bool = False
    any_item: bool = False

    @staticmethod
    def of(roots: Sequence[object]) -> "Assignments":
        found = Assignments()
        for code in (code for function in _callable_from(roots) for code in code_objects(function.__code__)):
            found._add(code)
        return found

    def _add(self, code: CodeType) -> None:
        steps = [step for step in dis.get_instructions(code) if step.opname not in ("SWAP", "EXTENDED_ARG")]
        for before, step in pairwise(steps):
            if step.opname in _STORES:
                in_place = before.opname == "BINARY_OP" and before.argrepr.endswith("=")
                (self.updated if in_place else self.names).add(step.argval)
            self.any_item |= step.opname in ("STORE_SUBSCR", "STORE_SLICE")
        self.any_name |= not _BY_ANY_NAME.isdisjoint(code.co_names)
        self.any_item |= not _BY_ANY_KEY.isdisjoint(code.co_names)


def changed_parameters(function: object) -> set[str]:
    """The parameters that a function plainly changes as containers. A change that this misses is an error."""
    try:
        nodes = list(ast.walk(source_of(function).node)) if isinstance(function, FunctionType) else []
    except CompileError:
        return set()
    changed = [node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in _CHANGING]
    changed += [node.value for node in nodes if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load)]
    return {node.id for node in changed if isinstance(node, ast.Name)}


def is_only_for_hosts(function: FunctionType, name: str) -> bool:
    """Whether the function uses this variable, and only as an argument of `@host` functions."""
    source, visible = source_of(function), {**function.__globals__, **closure_of(function)}
    nodes, given = list(ast.walk(source.node)), set[ast.AST]()
    for call in (node for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        callee = visible.get(ast.unparse(call.func))
        if isinstance(callee, Marked) and callee.kind == "host" and ast.unparse(call.func) not in source.locals:
            given.update(call.args, (keyword.value for keyword in call.keywords))
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return bool(uses) and given.issuperset(uses)


def returns_a_value(function: object) -> bool:
    """Whether some `return` gives more than a literal None."""
    if not isinstance(function, FunctionType) or function.__code__.co_flags & _RESUMABLE:
        return True
    steps = list(dis.get_instructions(function))
    given = (
        step if step.opname == "RETURN_CONST" or step.is_jump_target else before
        for before, step in pairwise(steps)
        if "RETURN_" in step.opname
    )
    return any("CONST" not in step.opname or step.argval is not None for step in given)


def _callable_from(roots: Sequence[object]) -> Iterator[FunctionType]:
    """The user's functions that the roots lead to. A method counts only if some of that code names it."""
    reached, packages = list(parts(roots, through_code=True)), packages_of(roots)
    given = {*_functions(roots), *(part.__func__ for part in reached if isinstance(part, MethodType))}
    pending = [part for part in reached if isinstance(part, FunctionType) and is_own(part, packages)]
    named: set[str] = set()

    def may_run(function: FunctionType) -> bool:
        name, is_method = function.__name__, "." in function.__qualname__.rpartition("<locals>.")[2]
        is_implicit = name.startswith(("__", "<")) and name not in _CONSTRUCTORS
        return function in given or not is_method or is_implicit or name in named

    while running := list(filter(may_run, pending)):
        pending = [function for function in pending if function not in running]
        named.update(name for function in running for name in global_names(function.__code__))
        yield from running


def _functions(values: Iterable[Any]) -> Iterator[object]:
    return (
        value.function if isinstance(value, Marked) else value
        for value in values
        if isinstance(value, Marked | FunctionType)
    )
