"""The footprint of one simple statement, gathered as its expressions are walked in order."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from offload.language.loops import loop, parallel_loop
from offload.language.narrow import bits
from offload.rewrite.graph.callees import UNKNOWN, Reached
from offload.rewrite.graph.footprints import (
    NOTHING,
    NOWHERE,
    Footprint,
    Form,
    Place,
    Places,
    accessed,
    accesses_before,
    held_by,
    not_fresh,
    values_before,
)
from offload.rewrite.graph.ranks import dotted, rank_of, subscripts
from offload.rewrite.source.scopes import parameter_names

if TYPE_CHECKING:
    from offload.rewrite.graph.statements import Reader

# Attributes, methods and library functions, by what they do with their first operand. All others only read.
_DESCRIBING = frozenset(
    {"len", "shape", "ndim", "size", "dtype", "strides", "itemsize", "nbytes", "isinstance"}
    | {"empty_like", "zeros_like", "ones_like", "full_like"}
)
_VIEWING = frozenset(
    {"T", "mT", "real", "imag", "flat", "view", "reshape", "ravel", "squeeze", "transpose", "swapaxes", "moveaxis"}
    | {"expand_dims", "broadcast_to", "diagonal", "flip", "fliplr", "flipud", "asarray", "ascontiguousarray"}
    | {"atleast_1d", "atleast_2d", "rollaxis", "trim_zeros", "reversed", "conj", "conjugate"}
)
_OVERWRITING = frozenset({"fill", "copyto", "put", "place", "putmask", "put_along_axis", "fill_diagonal"})
_UPDATING_METHODS = frozenset({"sort", "partition"})


def _union(groups: Iterable[Places]) -> Places:
    return NOWHERE.union(*groups)


def _as(form: Form, values: Iterable[Place]) -> Places:
    return frozenset(value.having(form) for value in values)


class Step:
    """`results` names the calls that are nodes of their own, whose values are all that is left of them here."""

    def __init__(self, reader: "Reader", results: Mapping[ast.Call, str] | None = None) -> None:
        self._reader, self._names, self._results = reader, reader.names, results or {}
        self._uses: set[str] = set()
        self._reads: set[Place] = set()
        self._writes: set[Place] = set()
        self._binds: dict[str, Places] = {}
        self._flags = NOTHING

    def footprint(self) -> Footprint:
        reads, writes = not_fresh(self._reads), not_fresh(self._writes)
        return replace(self._flags, uses=frozenset(self._uses), reads=reads, writes=writes, binds=dict(self._binds))

    def read(self, expr: ast.expr) -> Places:
        """Evaluate an expression and use its contents."""
        values = self.value(expr)
        self._reads |= accessed(values, if_array=not self._reader.rank(expr))
        return values

    def value(self, expr: ast.expr) -> Places:
        """Evaluate an expression, and give the places that the result may share memory with."""
        match expr:
            case ast.Name(name):
                return self._variable(name) if self._names.is_local(name) or name in self._binds else self._global(expr)
            case ast.Attribute():
                return self._attribute(expr)
            case ast.Subscript():
                return self._subscript(expr)
            case ast.Call():
                return self._variable(self._results[expr]) if expr in self._results else self.call(expr)
            case ast.Tuple(items) | ast.List(items) | ast.Dict(values=items):
                return _as(Form.HOLDER, _union(map(self.copied, items)))
            case ast.Starred(inner):
                return self.value(inner)
            case ast.IfExp(test, body, orelse):
                self.read(test)
                return self.copied(body) | self.copied(orelse)
            case ast.NamedExpr(target, inner):
                self.assign([target], inner)
                return self.value(target)
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [right]):
                self.value(left)
                self.value(right)
            case ast.Lambda() | ast.GeneratorExp() | ast.ListComp():
                self._inner_scope(expr)
            case _:
                self.read_operands(expr)
        return NOWHERE

    def copied(self, expr: ast.expr) -> Places:
        """A value that is handed on. A bare variable may be a number, so that counts as reading it."""
        values = self.read(expr) if dotted(expr) else self.value(expr)
        return NOWHERE if self._reader.rank(expr) == 0 else values

    def read_operands(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.read(child)

    def _variable(self, name: str) -> Places:
        if name not in self._binds:
            self._uses.add(name)
        return held_by(name, self._binds)

    def _global(self, expr: ast.expr) -> Places:
        value = self._names.value(expr)
        if value is UNKNOWN or callable(value) or isinstance(value, ModuleType) or rank_of(value) == 0:
            return NOWHERE
        return frozenset({Place(dotted(expr) or "", identity=id(value))})

    def _attribute(self, expr: ast.Attribute) -> Places:
        if isinstance(self._names.value(expr.value), ModuleType | type):
            return self._global(expr)
        owners = self.value(expr.value)
        if expr.attr in _DESCRIBING:
            return NOWHERE
        return owners if expr.attr in _VIEWING else frozenset(owner.within(expr.attr) for owner in owners)

    def _subscript(self, expr: ast.Subscript) -> Places:
        base, index = subscripts(expr)
        values = self._indexed(expr)
        keeps_axes = any(isinstance(i, ast.Slice) or self._names.value(i) in _SLICING for i in index if not dotted(i))
        if keeps_axes or len(index) < (self._reader.rank(base) or 1):
            return _as(Form.VIEW, values)
        self._reads |= accessed(values)
        return _as(Form.ELEMENT, values)

    def _indexed(self, expr: ast.Subscript) -> Places:
        base, index = subscripts(expr)
        values = self.value(base)
        for subscript in index:
            self.read(subscript)
        return values

    def _inner_scope(self, expr: ast.Lambda | ast.GeneratorExp | ast.ListComp) -> None:
        """Its work counts here, where it is made."""
        outer = dict(self._binds)
        if isinstance(expr, ast.Lambda):
            self._binds.update(dict.fromkeys(parameter_names(expr.args), NOWHERE))
        else:
            for generator in expr.generators:
                self.iterate(generator.target, generator.iter)
                for test in generator.ifs:
                    self.read(test)
        self.read(expr.body if isinstance(expr, ast.Lambda) else expr.elt)
        self._binds = outer

    def assign(self, targets: Sequence[ast.expr], value: ast.expr) -> None:
        pairs = [pair for target in targets for pair in _paired(target, value)]
        values = {expr: self.copied(expr) for expr in dict.fromkeys(expr for _, expr in pairs)}
        for target, expr in pairs:
            self.store(target, values[expr])

    def store(self, target: ast.expr, values: Places) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, values, target.lineno)
            case ast.Tuple(items) | ast.List(items):
                self._reads |= accessed(value for value in values if value.form is Form.VIEW)
                for item in items:
                    self.store(item, _as(Form.ELEMENT, values))
            case ast.Starred(inner):
                self.store(inner, values)
            case _:
                self._reads |= accessed(values, if_array=True)
                self._writes |= accessed(self._written(target))

    def _written(self, target: ast.expr) -> Places:
        return self._indexed(target) if isinstance(target, ast.Subscript) else self.value(target)

    def bind(self, name: str, values: Places, line: int) -> None:
        rank = self._reader.rank(ast.Name(name))
        shared = NOWHERE if rank == 0 else _as(Form.VIEW, values) if rank else values
        self._binds[name] = shared or frozenset({Place.fresh(name, line)})

    def update(self, target: ast.expr) -> None:
        """The left side of an augmented assignment."""
        values, rank = self.read(target), self._reader.rank(target)
        bare = isinstance(target, ast.Name)
        if not bare or rank != 0:
            self._writes |= accessed(values, if_array=bare and not rank)
        if isinstance(target, ast.Name) and not rank:
            self.bind(target.id, values, target.lineno)

    def iterate(self, target: ast.expr, items: ast.expr) -> None:
        match target, items:
            case ast.Tuple(targets), ast.Call(ast.Name("zip"), columns) if len(targets) == len(columns):
                for pair in zip(targets, columns):
                    self.iterate(*pair)
            case ast.Tuple([count, item]), ast.Call(ast.Name("enumerate"), [inner, *_]):
                self.store(count, NOWHERE)
                self.iterate(item, inner)
            case _:
                values = self.value(items)
                rows = (self._reader.rank(items) or 1) > 1 or self._reader.rank(target)
                self._reads |= NOWHERE if rows else accessed(values)
                self.store(target, _as(Form.VIEW if rows else Form.ELEMENT, values))

    def call(self, call: ast.Call) -> Places:
        function = call.func
        if reached := self._names.direct(function):
            self.value(function.value if isinstance(function, ast.Attribute) else function)
            return self._apply(reached, call)
        live = self._names.value(function)
        if isinstance(function, ast.Attribute) and not isinstance(self._names.value(function.value), _NOT_RECEIVERS):
            if hasattr(np.ndarray, function.attr) or hasattr(int, function.attr):
                return self._library(call, function.attr, function.value)
        elif callable(live):
            return self._library(call, getattr(live, "__name__", ""))
        owners = self.value(function.value if isinstance(function, ast.Attribute) else function)
        if options := self._names.indirect(function, self._reader.domain):
            return _union([self._apply(option, call) for option in options])
        return self._anything(call, owners if isinstance(function, ast.Attribute) else NOWHERE)

    def _anything(self, call: ast.Call, owners: Places) -> Places:
        """A call of something unknown, which may read and write all that it gets."""
        operands = [*call.args, *(keyword.value for keyword in call.keywords)]
        self._reads |= accessed(owners)
        self._writes |= accessed(owners | _union(map(self.copied, operands)), if_array=True)
        self._reads |= accessed(_union(map(self.value, operands)), if_array=True)
        return NOWHERE

    def _library(self, call: ast.Call, name: str, receiver: ast.expr | None = None) -> Places:
        live = self._names.value(call.func)
        operands = [receiver, *call.args] if receiver else call.args
        outs = [keyword.value for keyword in call.keywords if keyword.arg == "out"]
        if isinstance(live, np.ufunc):
            operands, outs = operands[: live.nin], [*outs, *operands[live.nin :]]
        views = name in _VIEWING or live is bits
        updates = name in _UPDATING_METHODS if receiver else name == "at"
        looks_only = views or name in _DESCRIBING or name in _OVERWRITING
        first = _union(map(self.value if looks_only else self.read, operands[:1]))
        named = [keyword.value for keyword in call.keywords if keyword.arg not in ("out", "ins", "outs")]
        others = _union(map(self.read, [*operands[1:], *named]))
        written = _union(self.value(item) for out in outs for item in getattr(out, "elts", [out]))
        self._writes |= accessed(written | (first if updates or name in _OVERWRITING else NOWHERE))
        self._flags = self._flags.either(Footprint(on_host=live is print, marked=live in (loop, parallel_loop)))
        if live in (zip, enumerate, tuple) or (isinstance(live, type) and live.__module__ not in ("builtins", "numpy")):
            return _as(Form.HOLDER, first | others)
        return first if views else written

    def arguments(self, reached: Reached, call: ast.Call) -> dict[str, Places]:
        """The places that each parameter of the callee gets."""
        spec = reached.callee.source.node.args
        positional = [parameter.arg for parameter in spec.posonlyargs + spec.args]
        given = dict.fromkeys(parameter_names(spec), NOWHERE)
        spread = False
        for position, argument in enumerate([*reached.leading, *call.args]):
            spread |= isinstance(argument, ast.Starred)
            takers = list(given) if spread else positional[position : position + 1]
            self._give(given, takers or ([spec.vararg.arg] if spec.vararg else []), argument)
        for keyword in call.keywords:
            self._give(given, [keyword.arg] if keyword.arg in given else list(given), keyword.value)
        return given

    def _give(self, given: dict[str, Places], parameters: Sequence[str | None], argument: ast.expr) -> None:
        values = self.read(argument) if self._reader.rank(argument) == 0 else self.value(argument)
        for parameter in filter(None, parameters):
            given[parameter] |= NOWHERE if self._reader.rank(argument) == 0 else values

    def _apply(self, reached: Reached, call: ast.Call) -> Places:
        done = self._reader.library.footprint(reached.callee)
        given = {**self._binds, **self.arguments(reached, call)}
        self._uses |= done.uses - given.keys()
        self._reads |= accesses_before(done.reads, given)
        self._writes |= accesses_before(done.writes, given)
        self._binds.update({name: values_before(values, given) for name, values in done.binds.items()})
        self._flags = self._flags.either(Footprint(on_host=done.on_host, marked=done.marked, callees=done.callees))
        return values_before(done.returns, given)


_SLICING = (None, Ellipsis)
_NOT_RECEIVERS = (ModuleType, type, np.ufunc)


def _paired(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """`a, b = b, a` is two assignments."""
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
        return [pair for items in zip(target.elts, value.elts) for pair in _paired(*items)]
    return [(target, value)]
