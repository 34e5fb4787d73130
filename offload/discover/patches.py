"""Writing annotations into source text, and the diff of it. All else stays byte for byte."""

import ast
import difflib
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from pathlib import Path

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from offload.discover.records import Annotation
from offload.discover.source.survey import survey
from offload.rewrite.source.scopes import bindings

_NAMES = ("parallel_loop", "section", "task")


class Editor:
    """`names` has the file's spelling of each of offload's names: its own, unless the file uses that otherwise."""

    def __init__(self, file: str) -> None:
        self._source, scope = Path(file).read_bytes(), survey(file)
        assert isinstance(scope.node, ast.Module)
        opening = takewhile(lambda stmt: isinstance(stmt, ast.Import | ast.ImportFrom | ast.Expr), scope.node.body)
        imports = (stmt for stmt in opening if isinstance(stmt, ast.ImportFrom) and stmt.module == "offload")
        ours = {alias: alias.name for stmt in imports for alias in stmt.names if not alias.asname}
        nodes = list(ast.walk(scope.node))
        bound = {name for name, node in bindings(nodes) if node not in ours}
        bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        self._imported = set(ours.values()) - bound
        # A name that is only read may come from `import *`.
        taken = (bound | {node.id for node in nodes if isinstance(node, ast.Name)}) - self._imported
        self.names = {name: f"offload_{name}" if name in taken else name for name in _NAMES}

    def annotated(self, annotations: Sequence[Annotation]) -> bytes:
        annotator = _Annotator(annotations, self.names)
        module = MetadataWrapper(cst.parse_module(self._source)).visit(annotator)
        needed = [name for name in _NAMES if name in annotator.used - self._imported]
        spelt = (name if self.names[name] == name else f"{name} as {self.names[name]}" for name in needed)
        return (_with_import(module, f"from offload import {', '.join(spelt)}") if needed else module).bytes


def _with_import(module: cst.Module, text: str) -> cst.Module:
    """After the docstring and the imports that open the file."""
    body, position = list(module.body), int(module.get_docstring() is not None)
    while position < len(body) and _is_import(body[position]):
        position += 1
    line = cst.parse_statement(text)
    if position == 0:
        body[0] = body[0].with_changes(leading_lines=[cst.EmptyLine(), *body[0].leading_lines])
    return module.with_changes(body=[*body[:position], line, *body[position:]])


def _is_import(stmt: cst.CSTNode) -> bool:
    return isinstance(stmt, cst.SimpleStatementLine) and isinstance(stmt.body[0], cst.Import | cst.ImportFrom)


class _Annotator(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, annotations: Sequence[Annotation], names: dict[str, str]) -> None:
        self._functions = {annotation.function.line: annotation for annotation in annotations}
        self._loops = {loop.line for annotation in annotations for loop in annotation.loops}
        self._names = names
        self.used: set[str] = set()

    def _name(self, name: str) -> cst.Name:
        self.used.add(name)
        return cst.Name(self._names[name])

    def _line(self, node: cst.CSTNode) -> int:
        return self.get_metadata(PositionProvider, node).start.line

    def leave_For(self, original_node: cst.For, updated_node: cst.For) -> cst.For:
        if self._line(original_node) not in self._loops:
            return updated_node
        return updated_node.with_changes(iter=updated_node.iter.with_changes(func=self._name("parallel_loop")))

    def leave_FunctionDef(self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef) -> cst.FunctionDef:
        annotation = self._functions.get(self._line(original_node))
        if annotation is None:
            return updated_node
        if annotation.tasks:
            lines = map(self._line, original_node.body.body)
            body = list(self._in_tasks(zip(lines, updated_node.body.body), annotation))
            updated_node = updated_node.with_changes(body=updated_node.body.with_changes(body=body))
        return updated_node.with_changes(decorators=[*updated_node.decorators, cst.Decorator(self._name("section"))])

    def _in_tasks(self, body: Iterable[tuple[int, cst.CSTNode]], annotation: Annotation) -> Iterator[cst.CSTNode]:
        def task_at(numbered: tuple[int, cst.CSTNode]) -> str | None:
            return next((name for name, first, last in annotation.tasks if first <= numbered[0] <= last), None)

        for name, run in groupby(body, task_at):
            first, *rest = (stmt for _, stmt in run)
            if name is None:
                yield from (first, *rest)
                continue
            call = cst.parse_expression(f'{self._name("task").value}(name="{name}")')
            block = cst.IndentedBlock([first.with_changes(leading_lines=()), *rest])  # type: ignore[list-item]
            yield cst.With([cst.WithItem(call)], block, leading_lines=getattr(first, "leading_lines", ()))


def patched_sources(annotations: Sequence[Annotation]) -> dict[str, bytes]:
    """The new contents of each file."""
    files = sorted({annotation.function.file for annotation in annotations})
    return {file: Editor(file).annotated([a for a in annotations if a.function.file == file]) for file in files}


def patch_for(annotations: Sequence[Annotation]) -> tuple[bytes, Path]:
    """A unified diff, and the folder to apply it in: the working one, unless a file lies outside it."""
    sources = {Path(file).resolve(): source for file, source in patched_sources(annotations).items()}
    root = Path.cwd()
    if not all(path.is_relative_to(root) for path in sources):
        root = Path(os.path.commonpath([path.parent for path in sources]))
    names = {path: os.fsencode(path.relative_to(root).as_posix()) for path in sources}
    return b"".join(_diff(path.read_bytes(), source, names[path]) for path, source in sources.items()), root


def _diff(before: bytes, after: bytes, name: bytes) -> bytes:
    # As for git, only a line feed ends a line, and a tab ends a name with spaces in it.
    old, new, end = io.BytesIO(before).readlines(), io.BytesIO(after).readlines(), b"\t" * (b" " in name)
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name + end, b"b/" + name + end)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
