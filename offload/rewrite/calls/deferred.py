"""Loops that are compiled when they are reached, as they work on a value whose type is known only then.

    r = host_function()                 r = host_function()
    for i in range(len(r)):      ->     total = section_for_this_loop(r, total)
        total += r[i]

The loop becomes a section of its own, which a host node calls with the variables that it uses. Those that it assigns
come back as `Opaque`s. Nothing runs twice. If that section cannot be compiled, Python runs the loop, with a warning.
"""

import ast
import copy
import pkgutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any, cast
from weakref import WeakKeyDictionary

from offload.errors import CompileError, PerformanceWarning, RaceError
from offload.ir.report import Remark
from offload.rewrite.calls import host_results, hosts, replies
from offload.rewrite.containers import stores
from offload.rewrite.context import Context
from offload.rewrite.core.registry import member, register
from offload.rewrite.core.values import UNBOUND, Constant, Function, Opaque, Tuple, Value, call_arguments, is_opaque
from offload.rewrite.objects.exports import Exporter
from offload.rewrite.objects.operators import truth
from offload.rewrite.source.definitions import Source, remember
from offload.rewrite.source.scopes import bound_names, jumps_out, read_names
from offload.rewrite.source.synthesis import define, parsed
from offload.rewrite.syntax.names import frame_of, write_name

_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return)
_ITEMS, _VALUES = "_offload_items", "_offload_values"


def _variables(cx: Context, node: ast.stmt) -> dict[str, Value]:
    frames = ((name, frame_of(cx, name)) for name in sorted(read_names([node]) | bound_names([node])))
    return {name: cx.state.get(frame.owner, {}).get(name, UNBOUND) for name, frame in frames if frame}


def _can_wait(cx: Context, node: ast.stmt, variables: dict[str, Value]) -> bool:
    jumps = any(isinstance(jump, ast.Break | ast.Continue) for jump in jumps_out([node]))
    # After an error, a handler would miss what the loop had assigned.
    if jumps or cx.scope.handlers or cx.scope.parallel_depth or cx.frame.function.source.internal:
        return False
    try:
        for value in variables.values():
            cx.attempt(partial(_export, cx, value), [])
    except CompileError:
        return False
    return True


def _export(cx: Context, value: Value) -> None:
    cx.each(value, lambda option: Constant(Exporter(cx)(option)))


@member(ast.stmt)
def _statement(cx: Context, node: ast.stmt, lower: Callable[[], None], leave: Callable[[Value], Any]) -> Any:
    """`lower()`, unless that would loop over operations that Python has to do."""
    has_loop = isinstance(node, _LOOPS + _SIMPLE) and any(isinstance(inner, _LOOPS) for inner in ast.walk(node))
    has_waited = _VALUES in cx.frame.names and node is cx.frame.function.source.body[0]
    if cx.scope.deferrable or has_waited or not has_loop:
        return lower()
    # A global or a field may be a guest.
    if not (is_opaque(*(variables := _variables(cx, node)).values()) or cx.inputs.knowledge.guests_in_python):
        return lower()
    if cx.site() in cx.inputs.knowledge.deferred:
        return _defer(cx, node, node, variables, leave)
    with cx.within(deferrable=cx.site() if _can_wait(cx, node, variables) else None):
        lower()


@member(ast.For)
def _loop_over(cx: Context, node: Any, items: Value, leave: Callable[[Value], Any]) -> Any:
    """Defer a loop over an `Opaque`, which has been evaluated, if that is possible."""
    loop = copy.copy(node)
    loop.iter = ast.copy_location(ast.Name(_ITEMS, ast.Load()), node.iter)
    variables = {**_variables(cx, loop), _ITEMS: items}
    if can_wait := type(items) is Opaque and not cx.scope.deferrable and _can_wait(cx, node, variables):
        _defer(cx, node, loop, variables, leave)
    return can_wait


def _defer(
    cx: Context, node: ast.stmt, body: ast.stmt, variables: dict[str, Value], leave: Callable[[Value], Any]
) -> None:
    # The loop may change them.
    stores.hand_over(cx, variables.values())
    source = cx.frame.function.source
    later = {*source.liveness.after.get(node, variables), *source.cells}
    assigned = [name for name in sorted(bound_names([node])) if name in later or name not in source.locals]
    names = "".join(f"{name!r}, " for name in assigned)
    definition: Any = parsed(f"def {source.name.strip('<>')}({', '.join([_VALUES, *variables])}): pass", node)
    definition.body = [_Returns().visit(copy.deepcopy(body))]
    # The dead reads keep the variables live.
    ending = f"if False: [{', '.join(assigned)}]", f"return False, *{_VALUES}({names})"
    definition.body += [parsed(line, node) for line in ending]
    loop = _Loop(Source(definition, source.file, source.class_name), cx.scope.target, cx.scope.fastmath, len(assigned))
    cx.report.note(cx.span, "python", "this loop is compiled when it is reached, as its types are known only then")

    def result() -> replies.Form:
        maybe = [replies.known(UNBOUND, _is_unbound)]
        each = (replies.one_of(cx, name, [*maybe, host_results.anything(cx, name)]) for name in assigned)
        return replies.sequence(tuple, [replies.number("left", bool), host_results.anything(cx, "result"), *each])

    passed = call_arguments((Function(source, cx.frame.function.live), *variables.values()), {})
    found = hosts.call_any(cx, f"loop at line {node.lineno}", loop, passed, result, [passed])
    assert isinstance(found, Tuple)
    has_left, returned, *values = found.items
    if isinstance(node, ast.Return):
        leave(returned)
    if jumps_out([node]):
        cx.branch(truth(cx, has_left), partial(leave, returned))
    for name, value in zip(assigned, values):
        write_name(cx, name, value)


def _is_unbound(found: object, run: object) -> bool:
    return found is UNBOUND.value


class _Returns(ast.NodeTransformer):
    """`return x` becomes `return True, x`."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        return node

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        tagged: Any = parsed("return True, None", node)
        tagged.value.elts[1] = node.value or tagged.value.elts[1]
        return tagged  # type: ignore[no-any-return]


def _values(*names: str) -> Sequence[Any]:
    """The caller's variables, even those that have no value."""
    found = sys._getframe(1).f_locals
    return [found.get(name, UNBOUND.value) for name in names]


@register(_values)
def _compiled_values(cx: Context, *names: Constant) -> Value:
    return Tuple(tuple(cx.state.get(cx.frame.owner, {}).get(name.value, UNBOUND) for name in names))


@dataclass(eq=False)
class _Loop:
    """The run-time side. Each function object has its own globals and closure, and so its own section."""

    source: Source
    target: str
    fastmath: bool
    assigned: int
    _sections: WeakKeyDictionary[FunctionType, Any] = field(default_factory=WeakKeyDictionary)
    _refused: set[tuple[type, ...]] = field(default_factory=set)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Loop, (self.source, self.target, self.fastmath, self.assigned)

    def __call__(self, outer: FunctionType, *variables: Any) -> tuple[Any, ...]:
        has_left, *values = self._runner(outer, (_values, *variables))(_values, *variables)
        return (True, *values, *[UNBOUND.value] * self.assigned) if has_left else (False, None, *values)

    def _runner(self, outer: FunctionType, arguments: Sequence[Any]) -> Any:
        if outer not in self._sections:
            remember(function := define(cast(ast.stmt, self.source.node), outer, self.source, {}), self.source)
            # The run-time is built on the compiler, so it is found only now.
            self._sections[outer] = pkgutil.resolve_name("offload:section")(function, fastmath=self.fastmath)
        section, types = self._sections[outer], tuple(map(type, arguments))
        if types not in self._refused:
            try:
                section.prepare(self.target, arguments)
                return section.on(self.target)
            except RaceError:
                raise
            except CompileError as error:
                self._refused.add(types)
                text = f"Python runs this loop, as it works on what Python gave, and {error.cause}"
                Remark(self.source.span(self.source.node), "python", text, error.fix, PerformanceWarning).warn()
        return section.function
