"""Finding the syntax tree of a live function."""

import __future__

import ast
import dis
import linecache
import sysconfig
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from offload.errors import CompileError, Span, refusing_deep_code
from offload.memory.holdings import code_objects
from offload.rewrite.source.liveness import Liveness, end_of, start_of
from offload.rewrite.source.scopes import captured_names, has_yield, local_names, parameter_names, read_names

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_PACKAGE = str(Path(__file__).parents[2])
_found: WeakKeyDictionary[FunctionType, tuple[CodeType, "Source"]] = WeakKeyDictionary()


class Source:
    """One `def` or `lambda`."""

    def __init__(self, node: FunctionNode, file: str, class_name: str | None = None) -> None:
        self.node, self.file, self.class_name = node, file, class_name
        self.name = "<lambda>" if isinstance(node, ast.Lambda) else node.name
        # Errors in offload's own helpers are reported at the user's call.
        self.internal = file.startswith(_PACKAGE)
        self._nested: dict[FunctionNode, Source] = {}

    @property
    def is_standard(self) -> bool:
        """Whether it is of Python's standard library."""
        return self.file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in self.file

    @cached_property
    def body(self) -> list[ast.stmt]:
        if isinstance(self.node, ast.Lambda):
            return [ast.copy_location(ast.Return(self.node.body), self.node.body)]
        return self.node.body

    @cached_property
    def locals(self) -> frozenset[str]:
        return local_names(self.node)

    @cached_property
    def cells(self) -> frozenset[str]:
        """The locals that nested functions, generators and `super()` may use at any time."""
        receiver = parameter_names(self.node.args)[:1] if "super" in read_names(self.body) else []
        return self.locals & captured_names(self.body).union(receiver)

    @cached_property
    def is_generator(self) -> bool:
        return has_yield(self.body)

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.body)

    def is_message(self, node: ast.AST | None) -> bool:
        """Whether the node is part of what a `raise`, an `assert` or a `print` shows."""
        return node in self._messages

    @cached_property
    def _messages(self) -> set[ast.AST]:
        shown: list[ast.AST] = []
        for node in ast.walk(self.node):
            match node:
                case ast.Raise(part) | ast.Assert(_, part) | (ast.Call(ast.Name("print")) as part) if part:
                    shown += ast.walk(part)
        return set(shown)

    def nested(self, node: FunctionNode) -> "Source":
        return self._nested.setdefault(node, Source(node, self.file, self.class_name))

    def span(self, node: Any, callers: Iterable[Span] = ()) -> Span:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return Span(self.file, node.lineno, node.col_offset, end, tuple(callers))

    def mangle(self, name: str) -> str:
        private = self.class_name and name.startswith("__") and not name.endswith("__")
        return f"_{(self.class_name or '').lstrip('_')}{name}" if private else name


def source_of(function: FunctionType) -> Source:
    code = function.__code__
    known = _found.get(function)
    if known is None or known[0] is not code:
        with refusing_deep_code(Span(code.co_filename, code.co_firstlineno)):
            known = _found[function] = code, _search(code, function.__globals__)
    return known[1]


def remember(function: FunctionType, source: Source) -> None:
    """Give the source of a function that was built from syntax."""
    _found[function] = function.__code__, source


def _search(code: CodeType, namespace: dict[str, Any]) -> Source:
    file, line = code.co_filename, code.co_firstlineno
    place = Span(file, line)
    # The lines already read may be older or newer than the function.
    text = "".join(linecache.getlines(file, namespace))
    found = _locate(file, text, code, line)
    if found is None:
        if Path(file).is_file():
            linecache.updatecache(file, namespace)
        text = "".join(linecache.getlines(file, namespace))
        found = _locate(file, text, code, line)
    if file == "<dynamic-code>":  # cloudpickle's name for any file; a section that came along has left the text here
        others = (_locate(name, "".join(linecache.getlines(name)), code, line) for name in [*linecache.cache][::-1])
        found = next(filter(None, others), None)
    if found:
        return found
    if not text:
        raise CompileError(
            f"Python keeps no source for `{code.co_name}`",
            place,
            "define it in a file, or in a notebook cell with no `%%time`",
        )
    raise CompileError(
        f"the source of `{code.co_name}` has changed since it was imported", place, "reload the module, or restart"
    )


@lru_cache(maxsize=32)
def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:
        return ast.Module([], [])


@lru_cache(maxsize=512)
def _locate(file: str, text: str, code: CodeType, line: int) -> Source | None:
    for top in _parse(text).body:
        if _first_line(top) <= line <= (top.end_lineno or line):
            fitting = [(node, owner) for node, owner in _functions(top, None) if _is_at(node, code)]
            if fitting and _compiles_to(top, text, file, code):
                node, owner = fitting[-1]
                return Source(node, file, owner)
    return None


def _first_line(node: Any) -> int:
    return min(int(n.lineno) for n in [node, *getattr(node, "decorator_list", [])])


def _functions(node: ast.AST, class_name: str | None) -> Iterator[tuple[FunctionNode, str | None]]:
    pending = [(node, class_name)]
    while pending:
        node, class_name = pending.pop()
        if isinstance(node, FunctionNode):
            yield node, class_name
        owner = node.name if isinstance(node, ast.ClassDef) else class_name
        pending += [(child, owner) for child in ast.iter_child_nodes(node)][::-1]


def _is_at(node: FunctionNode, code: CodeType) -> bool:
    if _first_line(node) != code.co_firstlineno or getattr(node, "name", "<lambda>") != code.co_name:
        return False
    if not isinstance(node, ast.Lambda):
        return True
    # Lambdas share lines: this one's body must hold every instruction.
    first, last = start_of(node.body), end_of(node.body)
    places = [i.positions for i in dis.get_instructions(code) if i.positions and i.opname != "RETURN_VALUE"]
    return all(first <= (p.lineno or 0, p.col_offset or 0) <= last for p in places if p.end_col_offset)


def _compiles_to(top: ast.stmt, text: str, file: str, live: CodeType) -> bool:
    if any("@pytest_ar" in code.co_names for code in code_objects(live)):
        return True  # pytest rewrote its assertions, so nothing compiles to it
    flags = live.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        compiled = compile(ast.Module([top], []), file, "exec", flags, dont_inherit=True)
    except RecursionError:  # Python takes deeper code as text than as a tree
        compiled = compile(text, file, "exec", flags, dont_inherit=True)
    twins = [c for c in code_objects(compiled) if (c.co_name, c.co_firstlineno) == (live.co_name, live.co_firstlineno)]
    return live in twins or _meaning(live) in map(_meaning, twins)


def _meaning(code: CodeType) -> list[object]:
    """The instructions, less what depends on the rest of the module: calls through imported names differ."""
    kept = [i for i in dis.get_instructions(code) if i.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP")]
    meaning: list[object] = [code.co_varnames]
    for step in kept:
        if step.opcode in dis.hasjrel:
            meaning.append((step.opname, bisect_left(kept, step.argval, key=lambda other: other.offset)))
        else:
            argument = _meaning(step.argval) if isinstance(step.argval, CodeType) else repr(step.argval)
            meaning.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument))
    return meaning
