"""Takes the `launch` blocks out of a `@host` function. Each becomes a section over the variables that it captures."""

import ast
import copy
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import CellType, FunctionType
from typing import Any

import numpy as np

from offload.errors import CompileError, Span
from offload.language.marks import Options, keyword_of
from offload.memory.holdings import closure_of, global_names
from offload.memory.resident import resident
from offload.rewrite.source.definitions import FunctionNode, Source, remember, source_of
from offload.rewrite.source.liveness import Liveness
from offload.rewrite.source.restrictions import check_syntax
from offload.rewrite.source.scopes import bound_names, jumps_out, own_nodes, reads
from offload.rewrite.source.synthesis import define, parsed
from offload.runtime.calls.sections import Section, task
from offload.runtime.jobs.launches import LaunchBlock, launch
from offload.runtime.jobs.workers import Job

_START = "__offload_start__"
_BLOCK = "launch_block"


def with_blocks_launched(function: FunctionType) -> FunctionType:
    """A function that starts a job wherever this one has a block; the same function if it has none."""
    visible = {**function.__globals__, **closure_of(function)}
    names = (*global_names(function.__code__), *function.__code__.co_freevars)
    if not any(name == "launch" or keyword_of(visible.get(name)) == "launch" for name in names):
        return function
    try:
        source = source_of(function)
    except CompileError:
        return function  # It may only call `launch`. A block says what is wrong when it is entered.
    nodes = [node for node in own_nodes(source.body) if isinstance(node, ast.With) and _launches(node, source, visible)]
    if not nodes:
        return function
    blocks = [_Block(function, source, node) for node in nodes]

    def start(number: int, marker: LaunchBlock) -> Job[None]:
        return blocks[number].start(marker.options, sys._getframe(1).f_locals)

    rewritten = define(_without_blocks(source, nodes), function, source, {_START: CellType(start)})
    rewritten.__defaults__, rewritten.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return rewritten


def _launches(node: ast.With, source: Source, visible: Mapping[str, object]) -> bool:
    def names_launch(callee: ast.expr) -> bool:
        root, *path = ast.unparse(callee).split(".")
        if root in source.locals or root not in visible:
            aliases = (alias for alias in own_nodes(source.body) if isinstance(alias, ast.alias))
            return [root, *path][-1] in ("launch", *(alias.asname for alias in aliases if alias.name == "launch"))
        value = visible[root]
        for name in path:
            value = getattr(value, "__dict__", {}).get(name)
        return keyword_of(value) == "launch"

    managers = [item.context_expr for item in node.items]
    found = any(isinstance(manager, ast.Call) and names_launch(manager.func) for manager in managers)
    if found and len(managers) > 1:
        raise CompileError("`launch` needs a `with` of its own", source.span(managers[1]), "nest the two statements")
    return found


class _Block:
    def __init__(self, host: FunctionType, source: Source, node: ast.With) -> None:
        call = node.items[0].context_expr
        assert isinstance(call, ast.Call)
        if call.args:
            fix = "write `job = launch(function, ...)`, or `with launch() as job:`"
            raise CompileError("a `launch` block takes only keywords", source.span(call.args[0]), fix)
        self._host, self._source, self._node = host, source, node
        self._sections: dict[tuple[object, ...], Section[..., None]] = {}
        self._refuse_escapes()
        self._checked_body = _declared(call, node)
        variables = {*source.locals, *host.__code__.co_freevars}
        exposed = Liveness(self._checked_body).exposed
        self._captures = [name for name in exposed if {name, source.mangle(name)} & variables]
        check_syntax(Source(self._definition(self._captures, node.body), source.file, source.class_name))
        self._used_later = _later_reads(source, node)
        # `a += 1` changes an array in place, so whether that is an assignment shows only at the launch.
        updates = [inner.target for inner in own_nodes(node.body) if isinstance(inner, ast.AugAssign)]
        stores = [inner for inner in own_nodes(node.body) if isinstance(inner, ast.Name | ast.alias | ast.FunctionDef)]
        for name in sorted(bound_names(inner for inner in stores if inner not in updates) & self._used_later.keys()):
            raise self._stale(name)

    def _refuse_escapes(self) -> None:
        source, body = self._source, self._node.body
        jumps = jumps_out(body)
        for inner in own_nodes(body):
            if inner in jumps:
                cause = f"`{type(inner).__name__.lower()}` cannot leave a `launch` block, as the host has moved on"
                raise CompileError(cause, source.span(inner), "put the rest of the block under an `if`")
            if isinstance(inner, ast.Name) and not isinstance(inner.ctx, ast.Load) and inner.id not in source.locals:
                cause = f"a `launch` block cannot assign `{inner.id}`, which lives outside the function"
                raise CompileError(cause, source.span(inner), f"write into an array: `{inner.id}[...] = ...`")

    def _stale(self, name: str) -> CompileError:
        source = self._source
        stores = (n for n in own_nodes(self._node.body) if isinstance(n, ast.Name) and name in bound_names([n]))
        spans: tuple[Span, ...] = source.span(self._used_later[name]), source.span(next(stores, self._node))
        cause = f"`{name}` is used after a `launch` block that assigns it, but a block has only copies of variables"
        return CompileError(cause, spans, "write the value into an array, or launch a function and take its result")

    def start(self, options: Options, variables: Mapping[str, Any]) -> Job[None]:
        mangle = self._source.mangle
        captured = {name: variables[mangle(name)] for name in self._captures if mangle(name) in variables}
        for name in self._used_later:
            if not (isinstance(captured.get(name), np.ndarray) or resident(captured.get(name))):
                raise self._stale(name)
        key = (*captured, options.target, options.name, options.fastmath, options.domain and tuple(options.domain))
        if key not in self._sections:
            self._sections[key] = self._section(list(captured), options)
        return launch(self._sections[key], *captured.values())

    def _section(self, parameters: Sequence[str], options: Options) -> Section[..., None]:
        source = self._source
        function = define(self._definition(parameters, self._node.body), self._host, source, {})
        remember(function, Source(self._definition(parameters, self._checked_body), source.file, source.class_name))
        name = options.name or f"{source.name}_line_{self._node.lineno}"
        return Section(function, "section", replace(options, ins=None, outs=None, name=name))

    def _definition(self, parameters: Sequence[str], body: list[ast.stmt]) -> ast.FunctionDef:
        definition = parsed(f"def {_BLOCK}({', '.join(parameters)}): pass", self._node)
        assert isinstance(definition, ast.FunctionDef)
        # A variable that has no value yet is not captured, but must stay a local and not become a global.
        unbound = (name for name in self._captures if name not in parameters)
        definition.body = [*(parsed(f"if False: {name} = None", self._node) for name in unbound), *body]
        return definition


def _declared(call: ast.Call, node: ast.With) -> list[ast.stmt]:
    """The block's body, as a task if it has `ins` or `outs`."""
    lists = [keyword for keyword in call.keywords if keyword.arg in ("ins", "outs")]
    if not lists:
        return node.body
    marker = ast.copy_location(ast.Constant(task), call)  # type: ignore[arg-type]
    item = ast.withitem(ast.copy_location(ast.Call(marker, [], lists), call))
    return [ast.copy_location(ast.With([item], node.body), node)]


def _later_reads(source: Source, block: ast.With) -> dict[str, ast.AST]:
    """Where the host, or the block when it runs again, may read what the block assigned."""
    inside = set(own_nodes(block.body))
    # A nested function may be called at any time.
    nested = (n for n in own_nodes(source.body) if isinstance(n, FunctionNode) and n not in inside)
    found: dict[str, ast.AST] = {name.id: name for function in nested for name in reads(function)}
    for name, places in source.liveness.after[block].items():
        found[name] = min(places, key=lambda place: (place in inside, source.span(place).line))
    return {name: found[name] for name in sorted(bound_names(block.body) & found.keys())}


def _without_blocks(source: Source, blocks: Sequence[ast.With]) -> ast.stmt:
    copies: dict[int, Any] = {}
    definition = copy.deepcopy(source.node, copies)
    numbers = {copies[id(block)]: number for number, block in enumerate(blocks)}

    class Replace(ast.NodeTransformer):
        def visit_With(self, node: ast.With) -> Any:
            if node not in numbers:
                return self.generic_visit(node)
            [item] = node.items
            start: Any = parsed(f"{_START}({numbers[node]})", item.context_expr)
            start.value.args.append(item.context_expr)
            if item.optional_vars:
                start = ast.copy_location(ast.Assign([item.optional_vars], start.value), start)
            # The body stays as dead code, so that each name keeps its scope.
            dead: Any = parsed("if False: pass", node)
            dead.body = node.body
            return [start, dead]

    rewritten: ast.stmt = Replace().visit(definition)
    return rewritten
