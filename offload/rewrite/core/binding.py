"""The record of what lowering read from the live call, from which the binder of later calls is generated.

Each read is a line of Python, evaluated now and replayed on every call; each assumption is a line that must hold.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field
from typing import Any

import numpy as np

from offload.ir import ops
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.generated import Generated
from offload.ir.operations import spelled
from offload.ir.types import Type
from offload.records import record

_VARIABLE = re.compile(r"\b[av]\d+\b")
_CONSTANT = re.compile(r"\bc\d+\b")
_TAUTOLOGY = re.compile(r"(\w+) is \1")


@record
class Ref:
    """A Python object as the binder reaches it. `path` names it alike in every lowering of one section."""

    name: str
    path: str = field(compare=False)
    value: Any = field(compare=False, repr=False)


def same(a: Any, b: Any) -> bool:
    """Whether code compiled for one serves the other. Unlike `==`, it tells 2 from 2.0, and 0.0 from -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple | frozenset):
        return same_items(list(a), list(b))
    if isinstance(a, float | complex | np.inexact):
        return repr(a) == repr(b)
    return isinstance(a, int | str | bytes | np.generic | np.dtype) and bool(a == b)


def same_items(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


class Binding:
    def __init__(self, arguments: Sequence[Any]) -> None:
        self.arguments = [Ref(f"a{k}", f"a{k}", value) for k, value in enumerate(arguments)]
        self.scalars: dict[Var, Ref] = {}
        self.arrays: list[Ref] = []
        self.objects: list[Ref] = []
        # The conditions on the program's parameters that the binder tests.
        self.assumed: list[Expr] = []
        self._constants: dict[int, Ref] = {}
        self._lines: dict[str, Ref | None] = {}
        self._texts: dict[Ref, str] = {}
        # The lines that `replay` leaves out.
        self._aside: set[str] = set()
        self._values = {ref.name: ref.value for ref in self.arguments}
        self._spellings: dict[Var, Callable[[], Ref]] = {}

    def constant(self, value: Any, path: str = "") -> Ref:
        """An object that each lowering makes anew needs a `path`, or what is read through it is never recognised."""
        if id(value) not in self._constants:
            ref = self._constants[id(value)] = Ref(f"c{len(self._constants)}", path or f"<{id(value)}>", value)
            self._values[ref.name] = value
        return self._constants[id(value)]

    def _spell(self, template: str, operands: Sequence[Any], part: str) -> str:
        def spell(x: Any) -> str:
            if type(x) in (int, str, bool):
                return f"({x!a})"
            return str(getattr(x if isinstance(x, Ref) else self.constant(x), part))

        return template.format(*map(spell, operands))

    def spell(self, template: str, *operands: Any) -> str:
        return self._spell(template, operands, "name")

    def text_of(self, ref: Ref) -> str:
        """The expression that a ref was read by."""
        return self._texts[ref]

    def deferred(self, text: str) -> Ref:
        """A function that evaluates an expression, as `spell` gives it, whenever it is called."""
        return self.read("lambda: " + text.replace("{", "{{").replace("}", "}}"))

    def read(self, template: str, *operands: Any) -> Ref:
        """The value of a Python expression over refs and constants. What it raises now, it raises to the caller."""
        text = self._spell(template, operands, "name")
        ref = self._lines.get(text)
        if ref is None:
            path = f"({self._spell(template, operands, 'path')})"
            ref = self._lines[text] = Ref(f"v{len(self._lines)}", path, eval(text, self._values))
            self._values[ref.name], self._texts[ref] = ref.value, text
        return ref

    def read_all(self, refs: Iterable[Any]) -> Ref:
        """Several objects as one tuple."""
        items = list(refs)
        return self.read("(" + "{}, " * len(items) + ")", *items)

    def guard(self, template: str, *operands: Any) -> None:
        """Take only calls for which the condition holds."""
        if not _TAUTOLOGY.fullmatch(condition := self._spell(template, operands, "name")):
            self._lines[f"if not ({condition}): return None"] = None

    def decide(self, template: str, *operands: Any) -> bool:
        """Take only calls on which the condition comes out as it does now."""
        with self.aside():
            holds = self.read(template, *operands)
            self.guard("{} is {}", holds, holds.value)
        return bool(holds.value)

    def guard_items(self, container: Ref) -> None:
        """Take only calls on which the container yields just these items, in this order."""
        items = list(container.value)
        if {str, int, bool}.issuperset(types := list(map(type, items))):
            self.guard("list({0}) == {1} and list(map(type, {0})) == {2}", container, items, types)
        else:
            self.guard("{}(list({}), {})", same_items, container, items)

    def keep(self, ref: Ref) -> int:
        """Have the binder hand on an object itself; gives its place among those."""
        if ref not in self.objects:
            self.objects.append(ref)
        return self.objects.index(ref)

    def define(self, var: Var, read: Callable[[], Ref]) -> None:
        """Say where an integer parameter's value is found, should an assumption need it."""
        self._spellings[var] = read

    def integers(self) -> dict[Var, int]:
        """The values of all such parameters in this call. Ask only once the binder is made."""
        return {var: read().value for var, read in self._spellings.items()}

    def is_decided(self, expr: Expr) -> bool:
        """Whether the binder can evaluate the expression."""
        if isinstance(expr, Op):
            may_wrap = expr.op == "cast" and (expr.type is not Type.I64 or expr.args[0].type is Type.U64)
            if may_wrap or not spelled(expr.operation.python, expr.type):
                return False
        if isinstance(expr, Var):
            return expr in self._spellings
        return not expr.type.is_float and expr.depth < 12 and all(map(self.is_decided, expr.args))

    def evaluate(self, expr: Expr) -> Ref:
        if isinstance(expr, Var):
            return self._spellings[expr]()
        if isinstance(expr, Const):
            return self.read("{}", expr.value)
        args = [self.evaluate(arg) for arg in expr.args]
        if isinstance(expr, Poly):
            place = {atom: f"{{{k}}}" for k, atom in enumerate(expr.args)}
            return self.read(" + ".join("*".join([str(c), *(place[a] for a in m)]) for m, c in expr.terms), *args)
        assert isinstance(expr, Op)
        return self.read(spelled(expr.operation.python, expr.type), *args)

    def assume(self, condition: Expr) -> None:
        if condition is not ops.TRUE:
            self.assumed.append(condition)
            self.guard("{}", self.evaluate(condition))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Round steps that take nothing from the call for compiled code, and so are never replayed."""
        count = len(self._lines)
        yield
        self._aside.update(list(self._lines)[count:])

    def _steps_from(self, root: Ref) -> dict[str, Ref | None]:
        names, steps = {root.name}, {}
        for text, ref in self._lines.items():
            if text not in self._aside and not names.isdisjoint(_VARIABLE.findall(text)):
                steps[text] = ref
                names.update([ref.name] if ref else ())
        return steps

    def derived_from(self, root: Ref) -> set[Ref]:
        return set(filter(None, self._steps_from(root).values()))

    def replay(self, root: Ref, groups: Iterable[Iterable[Ref]]) -> Ref:
        """A function that repeats the steps that depend on `root`. It gives `groups`, or None if a guard fails."""
        steps = self._steps_from(root)
        used = {root.name, *(name for text in steps for name in _VARIABLE.findall(text) if name in self._values)}
        given = sorted(used - {ref.name for ref in steps.values() if ref})
        function = self.constant(self._function(given, steps, groups))
        return self.deferred(f"{function.name}({', '.join(given)})")

    def binder(self) -> Generated:
        """It gives the scalars, the arrays and the objects of a call, or None if it needs another specialisation."""
        arguments = [ref.name for ref in self.arguments]
        return self._function(arguments, self._lines, (self.scalars.values(), self.arrays, self.objects))

    def _function(
        self, parameters: Iterable[str], steps: dict[str, Ref | None], groups: Iterable[Iterable[Ref]]
    ) -> Generated:
        results = ", ".join("(" + "".join(f"{ref.name}, " for ref in group) + ")" for group in groups)
        lines = [
            "try:",
            *(f" {ref.name} = {text}" if ref else f" {text}" for text, ref in steps.items()),
            f" return {results}",
            "except (AttributeError, LookupError, ValueError, OverflowError):",
            " return None",
        ]
        return self.generate(lines, ", ".join(parameters))

    def generate(self, lines: Iterable[str], parameters: str = "*values") -> Generated:
        """A function with this body, which may name constants."""
        text = "\n ".join([f"def run({parameters}):", *lines])
        return Generated(text, {name: self._values[name] for name in _CONSTANT.findall(text) if name in self._values})

    def release(self) -> None:
        """Let go of the first call's data, which refs in a kept program would otherwise hold."""
        for ref in (*self.arguments, *filter(None, self._lines.values())):
            object.__setattr__(ref, "value", None)
        self._values.clear()
