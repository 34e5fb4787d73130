"""Edges from names alone, for `fn.graph` and for `explain` without arguments. Nothing that runs relies on them.

A path such as `a` or `self.x` stands for its memory, and different paths are taken for different arrays, unless one
was assigned from the other anywhere in the function.
"""

import ast
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType

import numpy as np

from offload.ir.graph import Conflict, Hazard, Node
from offload.language.marks import Marked
from offload.language.narrow import bits
from offload.rewrite.graph.callees import UNKNOWN, Callee, Namespace
from offload.rewrite.graph.parts import Part, declared_by, parts_of, renamed
from offload.rewrite.source.scopes import bound_names, own_nodes, parameter_names

# NumPy's functions, methods and attributes, by what they do with their first operand. All others only read it.
MAY_GIVE_VIEWS = frozenset(
    {"T", "mT", "real", "imag", "flat", "view", "reshape", "ravel", "squeeze", "transpose", "swapaxes", "moveaxis"}
    | {"expand_dims", "broadcast_to", "diagonal", "flip", "asarray", "asanyarray", "ascontiguousarray"}
    | {"atleast_1d", "atleast_2d", "sliding_window_view"}
)
_DESCRIBING = {"len", "shape", "ndim", "size", "dtype", "empty_like", "zeros_like", "ones_like", "full_like"}
_OVERWRITING = {"fill", "copyto", "put", "place", "putmask", "put_along_axis", "fill_diagonal"}

_ASSUMPTION = "from the source alone: the edges assume distinct arrays for different names"


@dataclass
class _Uses:
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    calls_python: bool = False


def graph_of(marked: Marked) -> Node:
    return replace(_node(parts_of(marked), {}, ())[0], note=_ASSUMPTION)


def _node(part: Part, summaries: dict[Callee, _Uses], results: Collection[ast.Call | None]) -> tuple[Node, _Uses]:
    """`results` are the calls that earlier siblings make."""
    reader = _Reader(part.names, summaries, results)
    found = reader.read(part.code)
    if part.call:
        found.writes.add(ast.unparse(part.call))
    inner = [_node(each, summaries, [p.call for p in part.parts[:k]]) for k, each in enumerate(part.parts)]

    def why(earlier: int, later: int) -> set[Conflict]:
        (first, did), (second, does) = ((part.parts[k], inner[k][1]) for k in (earlier, later))
        hazards: dict[Hazard, set[str]] = {
            "write-read": _overlap(did.writes, does.reads) | first.outputs & second.inputs,
            "read-write": _overlap(did.reads, does.writes) | first.inputs & second.outputs,
            "write-write": _overlap(did.writes, does.writes) | first.outputs & second.outputs,
        }
        is_ordered = first.jumps or second.jumps or did.calls_python or does.calls_python
        conflicts = {Conflict(hazard, name) for hazard, names in hazards.items() for name in names}
        return conflicts or ({Conflict("order")} if is_ordered else set())

    # The variables that it makes for itself mean nothing outside.
    given = part.inputs | part.source.cells
    private = part.source.locals.union(bound_names(ast.walk(part.source.node))) - given
    ins, outs = (_without(reader.bases(side, stop=given), private) for side in (found.reads, found.writes))
    writes = outs if part.options.outs is None else part.options.outs
    uses = _Uses(reader.bases([*ins, *(part.options.ins or ())]), reader.bases(writes), found.calls_python)
    return part.node(ins, outs, [node for node, _ in inner], why), uses


def _overlap(these: Collection[str], those: Iterable[str]) -> set[str]:
    return {q for q in those for p in these if f"{p}.".startswith(f"{q}.") or q.startswith(f"{p}.")}


def _without(paths: Iterable[str], variables: Collection[str]) -> set[str]:
    return {path for path in paths if path.partition(".")[0] not in variables}


class _Reader(ast.NodeVisitor):
    """Gathers the paths that code of one function reads and writes."""

    def __init__(self, names: Namespace, summaries: dict[Callee, _Uses], results: Collection[ast.Call | None]) -> None:
        self._names, self._summaries, self._results, self._found = names, summaries, results, _Uses()
        self._taken_from: dict[str, set[str]] = {}
        for node in own_nodes(names.callee.source.body):
            if isinstance(node, ast.Assign):
                self._bind(node.targets[0], node.value)
            elif isinstance(node, ast.For):
                self._bind(node.target, node.iter, is_item=not isinstance(node.iter, ast.Tuple | ast.List))

    def read(self, code: Sequence[ast.stmt]) -> _Uses:
        self.visit(ast.Module(list(code), []))
        return self._found

    def bases(self, paths: Iterable[str], stop: Collection[str] = ()) -> set[str]:
        """With all that they were taken from, as far back as the variables `stop`."""
        found, sources = set(paths), {name: bases for name, bases in self._taken_from.items() if name not in stop}
        for _ in sources:
            found |= {base for path in found for base in renamed(path, sources)}
        return found

    def _bind(self, target: ast.expr, value: ast.expr, is_item: bool = False) -> None:
        match target, value:
            case ast.Tuple(targets), ast.Tuple(values) | ast.Call(ast.Name("zip"), values) if len(targets) == len(
                values
            ):
                for pair in zip(targets, values):
                    self._bind(*pair, is_item)
            case ast.Tuple([_, item]), ast.Call(ast.Name("enumerate"), [items, *_]):
                self._bind(item, items, is_item)
            case ast.Name() | ast.Tuple(), _:
                for name in bound_names([target]):
                    shared = self._shared(value, self._names.callee, name, is_item or isinstance(target, ast.Tuple))
                    self._taken_from.setdefault(name, set()).update(shared)

    def _shared(self, value: ast.expr, function: Callee, variable: str, is_item: bool = False) -> set[str]:
        """The memory that a variable gets with a value. An item is a number, unless the function looks inside it."""
        is_item |= isinstance(value, ast.Subscript) and not any(isinstance(n, ast.Slice) for n in ast.walk(value.slice))
        opened = (n.value for n in ast.walk(function.source.node) if isinstance(n, ast.Subscript | ast.Attribute))
        return set() if is_item and all(getattr(n, "id", "") != variable for n in opened) else self._paths(value)

    def _paths(self, expr: ast.expr) -> set[str]:
        value = self._names.value(expr)
        if callable(value) or isinstance(value, ModuleType | int | float | complex | np.generic | str | None):
            return set()
        match expr:
            case ast.Name(name):
                return {name}
            case ast.Attribute(owner, name) if name not in MAY_GIVE_VIEWS and name not in _DESCRIBING:
                return {f"{path}.{name}" for path in self._paths(owner)} if value is UNKNOWN else {ast.unparse(expr)}
            case ast.Attribute(inner, name) if name in MAY_GIVE_VIEWS:
                return self._paths(inner)
            case ast.Subscript(inner) | ast.Starred(inner):
                return self._paths(inner)
            case ast.Call(ast.Attribute(owner, name), args) if name in MAY_GIVE_VIEWS:
                return self._paths(owner) or self._all_paths(args[:1])
            case ast.Call(function, [inner]) if self._names.value(function) is bits:
                return self._paths(inner)
            case ast.IfExp(_, body, orelse):
                return self._all_paths([body, orelse])
        return self._all_paths(getattr(expr, "elts", ()))

    def _all_paths(self, exprs: Iterable[ast.expr]) -> set[str]:
        return {path for expr in exprs for path in self._paths(expr)}

    def _located(self, expr: ast.expr) -> set[str]:
        """The paths of an expression that is evaluated, but whose contents are not read."""
        inner = expr
        while isinstance(inner, ast.Subscript | ast.Attribute):
            self.visit(getattr(inner, "slice", ast.Pass()))
            inner = inner.value
        if not isinstance(inner, ast.Name):
            self.visit(inner)
        return self._paths(expr)

    def generic_visit(self, node: ast.AST) -> None:
        match node:
            case ast.Name(ctx=ast.Store()) | ast.FunctionDef():
                pass
            case ast.Name() | ast.Attribute() | ast.Subscript():
                side = self._found.reads if isinstance(node.ctx, ast.Load) else self._found.writes
                side.update(self._located(node))
            case ast.AugAssign(target):
                self._found.reads |= self._paths(target)
                self._found.writes |= self._paths(target)
                super().generic_visit(node)
            case ast.With(_, body):
                self.read(body)
            case ast.Call() if node in self._results:
                self._found.reads.add(ast.unparse(node))
            case ast.Call() if callee := self._names.direct(node):
                self._helper(node, callee)
            case ast.Call():
                self._library(node)
            case _:
                super().generic_visit(node)

    def _helper(self, call: ast.Call, callee: Callee) -> None:
        if callee not in self._summaries:
            self._summaries[callee] = _Uses()  # for a recursive call
            self._summaries[callee] = _Reader(self._names.of(callee), self._summaries, ())._summary()
        done, given = self._summaries[callee], dict[str, set[str]]()
        for name, args in self._names.arguments(call, callee).items():
            given[name] = {path for arg in args for path in self._shared(arg, callee, name)}
            self._found.reads |= {path for arg in args for path in self._located(arg)} - given[name]
        self._found.reads.update(*(renamed(path, given) for path in done.reads))
        self._found.writes.update(*(renamed(path, given) for path in done.writes))
        self._found.calls_python |= done.calls_python

    def _summary(self) -> _Uses:
        """What a call of this function does, in terms of its parameters."""
        callee = self._names.callee
        declared, parameters = declared_by(callee), set(parameter_names(callee.source.node.args))
        if callee.kind == "host":
            writes = parameters if declared.ins is None and declared.outs is None else set(declared.outs or ())
            return _Uses(parameters, writes, calls_python=True)
        found, own = self.read(callee.source.body), callee.source.locals - parameters
        reads, writes = (_without(self.bases(side), own) for side in (found.reads, found.writes))
        return _Uses(reads, writes if declared.outs is None else set(declared.outs), found.calls_python)

    def _library(self, call: ast.Call) -> None:
        """A call of something unknown may write all that it gets."""
        live, name = self._names.value(call.func), getattr(call.func, "attr", getattr(call.func, "id", ""))
        is_method = live is UNKNOWN and isinstance(call.func, ast.Attribute)
        operands = [call.func.value, *call.args] if is_method else call.args  # type: ignore[attr-defined]
        paths = [*map(self._located, operands)]
        if live is UNKNOWN and not (is_method and (hasattr(np.ndarray, name) or hasattr(int, name))):
            written = paths
        elif name in _OVERWRITING or name in (("sort", "partition") if is_method else ("at",)):
            written = paths[:1]
        else:
            written = paths[live.nin :] if isinstance(live, np.ufunc) else []
        self._found.reads.update(*paths[name in _DESCRIBING or name in _OVERWRITING :])
        self._found.writes.update(*written)
        self._found.calls_python |= live is print
        for keyword in (keyword for keyword in call.keywords if keyword.arg not in ("ins", "outs")):
            (self._found.writes if keyword.arg == "out" else self._found.reads).update(self._located(keyword.value))
