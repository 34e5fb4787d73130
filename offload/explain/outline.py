"""The rewritten Python: a section with each node's body outlined as a function. It is for people to read."""

import ast
import copy
import keyword
import re
import warnings
from collections.abc import Sequence

from offload.errors import from_tools_extra
from offload.ir.graph import Lines
from offload.rewrite.graph.callees import Callee
from offload.rewrite.graph.parts import Part
from offload.rewrite.source.liveness import Liveness
from offload.rewrite.source.scopes import bound_names, own_nodes, read_names


def outline(root: Part) -> list[tuple[Lines, str]]:
    """The text of each function, with the source that it was made from."""
    outliner = _Outliner()
    outliner.define(root)
    return [(lines, _printed(function)) for lines, function in outliner.functions]


class _Outliner:
    def __init__(self) -> None:
        self.functions: list[tuple[Lines, ast.stmt]] = []
        self._defined: set[Callee] = set()
        self._taken: set[str] = set()

    def define(self, part: Part) -> None:
        """The function that a part calls, after the functions of its nodes."""
        callee = part.callee
        if callee is None or callee in self._defined or callee.kind == "host" or callee.outer:
            return
        self._defined.add(callee)
        self._taken |= read_names(callee.source.body) | callee.source.locals | {callee.source.name}
        body = self._body(part.parts, callee) or callee.source.body
        self._add(callee.lines, callee.source.name.replace("<lambda>", "lambda_"), callee.source.node.args, body)

    def _add(self, lines: Lines, name: str, parameters: ast.arguments, body: Sequence[ast.stmt]) -> None:
        [function] = ast.parse("def _(): pass").body
        assert isinstance(function, ast.FunctionDef)
        function.name, function.args, function.body = name, parameters, list(body)
        self.functions.append((lines, function))

    def _body(self, parts: Sequence[Part], owner: Callee) -> list[ast.stmt]:
        return [stmt for part in parts for stmt in self._node(part, owner)]

    def _node(self, part: Part, owner: Callee) -> Sequence[ast.stmt]:
        if part.callee:
            self.define(part)
            return () if part.call else part.statements
        body = self._statements(part, owner)
        if not _can_move(part, owner):
            return body
        name = self._name(f"{owner.source.name}_{part.name}")
        parameters = ", ".join(sorted(part.inputs & owner.source.locals))
        results = ", ".join(sorted(part.outputs))
        header, call, ending = ast.parse(f"lambda {parameters}: 0\n{name}({parameters})\nreturn {results}").body
        assert isinstance(header, ast.Expr) and isinstance(header.value, ast.Lambda)
        self._add(part.lines, name, header.value.args, [*body, ending] if results else body)
        return ast.parse(f"{results} = {name}({parameters})").body if results else [call]

    def _statements(self, part: Part, owner: Callee) -> Sequence[ast.stmt]:
        if not part.parts:
            return part.statements
        stmt = copy.copy(part.statements[0])
        branches = [inner for inner in part.parts if inner.is_branch]
        bodies = [self._body(branch.parts, owner) or branch.statements for branch in branches]
        bodies = bodies or [self._body(part.parts, owner)]
        if isinstance(stmt, ast.Match):
            stmt.cases = [ast.match_case(c.pattern, c.guard, list(body)) for c, body in zip(stmt.cases, bodies)]
        else:
            vars(stmt).update(zip(("body", "orelse"), map(list, bodies)))
        return [stmt]

    def _name(self, wanted: str) -> str:
        name = re.sub("_+", "_", "".join(c if f"_{c}".isidentifier() else "_" for c in wanted)).strip("_")
        while name in self._taken or keyword.iskeyword(name) or not name.isidentifier():
            name = f"_{name}"
        self._taken.add(name)
        return name


def _can_move(part: Part, owner: Callee) -> bool:
    """Jumps, closures and variables that it only may assign keep a part where it is."""
    shares = not owner.source.cells.isdisjoint({*part.inputs, *bound_names(part.statements)})
    optional = part.outputs - part.inputs - Liveness(part.statements, part.outputs).assigned
    defines = any(isinstance(node, ast.FunctionDef) for node in own_nodes(part.statements))
    return not (part.jumps or shares or optional or defines)


def _printed(function: ast.stmt) -> str:
    """astor wraps long lines, but predates `match`, and the f-strings of newer Pythons."""
    if any(isinstance(node, ast.Match | ast.JoinedStr) for node in ast.walk(function)):
        return ast.unparse(function)
    with warnings.catch_warnings(action="ignore"), from_tools_extra("the rewritten Python"):
        import astor

        return str(astor.to_source(copy.deepcopy(function))).rstrip()
