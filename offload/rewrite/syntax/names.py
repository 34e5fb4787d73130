"""Where a name leads: a frame, a closure, the globals or the builtins."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NoReturn

from offload.errors import UnsetError
from offload.ir import ops
from offload.ir.expr import Expr, Var
from offload.ir.nodes import Fault
from offload.rewrite.containers import primitive, stores
from offload.rewrite.context import Context
from offload.rewrite.core import unions
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.values import (
    UNBOUND,
    Choice,
    Frame,
    Native,
    Rows,
    State,
    Store,
    Table,
    Value,
    View,
    options_of,
)
from offload.rewrite.objects.attributes import bound
from offload.rewrite.source.restrictions import USE_HOST

# Past this depth an integer gets a variable of its own, which hides it from subscript analysis but bounds recursion.
_DEEPEST_INTEGER = 10
ANONYMOUS = ("element", "value", "temporary", "acc")


def frame_of(cx: Context, name: str) -> Frame | None:
    frame: Frame | None = cx.frame
    while frame and name not in frame.names:
        frame = frame.parent
    return frame


def read_name(cx: Context, name: str) -> Value:
    if frame := frame_of(cx, name):
        value = cx.state.get(frame.owner, {}).get(name, UNBOUND)
        if _is_in_heap(cx, frame, name):
            value = cx.each(value, lambda x: cx.run(primitive.get, *x.held, 0) if isinstance(x, Native) else x)
        if (frame.owner, name) in cx.scope.private and UNBOUND in options_of(value):
            return cx.each(value, lambda option: _unset(cx, name) if option == UNBOUND else option)
        return bound(cx, value, UnboundLocalError, f"local variable {name!r} has no value yet")
    function, binding = cx.frame.function, cx.binding
    live = function.live.value
    if name in live.__code__.co_freevars:
        place = live.__code__.co_freevars.index(name)
        try:
            ref = binding.read("{}.__closure__[{}].cell_contents", function.live, place)
        except ValueError:
            cx.inputs.locations.guard(
                name, "{}.__closure__[{}] == {}", function.live, place, type(live.__closure__[0])()
            )
            cx.fail(NameError, f"free variable {name!r} has no value yet")
        return cx.read_global(ref, name)
    if function.source.internal:
        return cx.inputs.fixed(live.__globals__[name] if name in live.__globals__ else live.__builtins__[name])
    namespace = binding.read("{}.__globals__", function.live)
    if name not in live.__globals__:
        cx.inputs.locations.guard(name, "{} not in {}", name, namespace)
        if name not in live.__builtins__:
            cx.fail(NameError, f"name {name!r} is not defined")
        namespace = binding.constant(live.__builtins__)
    return cx.read_global(binding.read("{}[{}]", namespace, name), name)


def _is_in_heap(cx: Context, frame: Frame, name: str) -> bool:
    """A variable that a recursion sets lies in a store of one item. The state has a `Native` that holds the store."""
    return bool(cx.inputs.knowledge.cells) and (frame.names, name) in cx.inputs.knowledge.cells


def _new_cell(cx: Context, frame: Frame, name: str) -> Value:
    cx.run(primitive.resize, store := stores.new(cx, list, (frame.names, name)), 1)
    return Native(_new_cell, (store,))


def _unset(cx: Context, name: str) -> NoReturn:
    cause = f"this iteration of a parallel_loop reads `{name}`, but has not set it"
    error = partial(
        UnsetError, cause, cx.span, "give it a value at the top of the body, or use range to keep the order"
    )
    cx.check_for(ops.FALSE, Fault(UnsetError, cause, cx.span, error))
    raise Unreachable


def write_name(cx: Context, name: str, value: Value) -> None:
    frame = frame_of(cx, name)
    if frame is None:
        cx.refuse(f"writing `{name}`, which lives outside the section, cannot be compiled", f"return it, or {USE_HOST}")

    if _is_in_heap(cx, frame, name):
        old = cx.state.get(frame.owner, {}).get(name, UNBOUND)
        cell: Any = cx.each(old, lambda option: _new_cell(cx, frame, name) if option == UNBOUND else option)
        cx.run(primitive.put, cell.held[0], 0, value)
        return cx.set(frame.owner, name, cell) if isinstance(old, Choice) or old == UNBOUND else None

    def named(part: Expr) -> Expr:
        part = cx.let(name, part) if part.type.is_float or part.depth > _DEEPEST_INTEGER else part
        _rename(part, name)
        return part

    if isinstance(value, unions.Number):
        value = unions.map_parts(value, named)
    array = value.column.view if isinstance(value, Table) and isinstance(value.column, Rows) else value
    if isinstance(array, View):
        _rename(array.base.buffer, name)
    for buffer in value.kind.buffers if isinstance(value, Store) and not frame.function.source.internal else ():
        _rename(buffer, name)
    cx.set(frame.owner, name, value)


def _rename(expr: Expr, name: str) -> None:
    if isinstance(expr, Var) and expr.name in ANONYMOUS:
        expr.name = name


def keeping(frame: Frame, live: Collection[str]) -> Callable[[State], State]:
    """Drops a frame's other variables from a state."""
    cells = frame.function.source.cells

    def tidy(state: State) -> State:
        variables = state.get(frame.owner, {})
        kept = {name: value for name, value in variables.items() if name in live or name in cells}
        return state if len(kept) == len(variables) else {**state, frame.owner: kept}

    return tidy
