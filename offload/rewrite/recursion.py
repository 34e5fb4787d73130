"""Helpers that call themselves become functions of the IR, one for each mix of argument types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Var
from offload.rewrite.builder import Pending, Unreachable, resolve
from offload.rewrite.context import Context
from offload.rewrite.merge import Merger
from offload.rewrite.values import Dict, Function, Object, State, Tuple, Value, View, contents

_MOST_TRIES = 8
_DEEPEST_INLINED = 64


@dataclass
class _Instance:
    """`passed` and `state` are what every call gives it, in terms of `parameters`."""

    name: str
    pool: dict[Any, Any]
    passed: Value
    state: State
    parameters: tuple[Var, ...]
    # A value of the type that it returns; None until a path that returns has been seen.
    result: Value | None = None
    function: ir.Function | None = None


class Recursion:
    def __init__(self, cx: Context) -> None:
        self.cx = cx
        self._instances: list[_Instance] = []

    @staticmethod
    def applies(function: Function, arguments: Mapping[str, Value], active: Sequence[tuple[Function, object]]) -> bool:
        """Whether this call repeats one in progress. One on other functions or shorter tuples does not."""
        repeats = [outline for other, outline in active if _closure(other) == _closure(function)]
        return Recursion.outline(arguments) in repeats or len(repeats) > _DEEPEST_INLINED

    @staticmethod
    def outline(arguments: Mapping[str, Value]) -> object:
        parts = contents(arguments.values())
        return [_closure(p) if isinstance(p, Function) else getattr(p, "ref", None) or type(p) for p in parts]

    def finish(self, body: ir.Body) -> tuple[ir.Body, tuple[ir.Function, ...]]:
        """The program's body and its functions. Calls write nothing if no function does."""
        functions = [instance.function for instance in self._instances if instance.function]
        inside = [stmt for function in functions for stmt in walk.statements(function.body)]
        own = {stmt.array.buffer for stmt in inside if isinstance(stmt, ir.Alloc)}
        if all(stmt.array.buffer in own for stmt in inside if isinstance(stmt, ir.Store)):

            def pure(stmt: ir.Stmt) -> ir.Stmt:
                return replace(stmt, writes=()) if isinstance(stmt, ir.Call) else stmt

            return walk.rewrite(body, pure), tuple(replace(f, body=walk.rewrite(f.body, pure)) for f in functions)
        return body, tuple(functions)

    def _generalise(self, values: Sequence[Value], pool: dict[Any, Any]) -> tuple[Merger, Value]:
        merger = Merger(self.cx, [self.cx.state] * len(values), 0, pool)
        merger.keep_scalars = False
        return merger, merger.value(values, ())

    def call(self, function: Function, arguments: Mapping[str, Value], inline: Callable[..., Value]) -> Value:
        cx = self.cx
        if cx.target != "cpu":
            cx.refuse(f"recursion does not run on {cx.target!r}", "write it as a loop, or run it on 'cpu'")
        passed = Tuple((function, Dict(tuple(arguments), tuple(arguments.values()))))
        for instance in self._instances:
            merger, general = self._generalise([passed], instance.pool)
            if _same_call(general, instance.passed) and merger.state == instance.state:
                break
        else:
            if len(self._instances) > _DEEPEST_INLINED:
                cx.refuse("the types of this recursion's arguments never settle", "pass numbers and arrays only")
            merger, general = self._generalise([passed], pool := dict[Any, Any]())
            name = f"{function.source.name.strip('<>')}_{len(self._instances)}"
            self._instances.append(instance := _Instance(name, pool, general, merger.state, tuple(merger.inputs)))
            self._define(instance, inline)
        if instance.result is None:
            cx.fail(RecursionError, "maximum recursion depth exceeded")
        results, value = self._generalise([instance.result], {})
        held = [passed, *(value for owner in merger.state for value in cx.state.get(owner, {}).values())]
        arrays = tuple(dict.fromkeys([*(v.base for v in contents(held) if isinstance(v, View)), *cx.inputs.arrays]))
        args = tuple(merger.inputs[var][0] for var in instance.parameters)
        cx.emit(ir.Call(instance.name, args, tuple(results.inputs), arrays, arrays))
        return value

    def _define(self, instance: _Instance, inline: Callable[..., Value]) -> None:
        """Lower the body until the type that it returns stops changing."""
        cx, pool, count = self.cx, dict[Any, Any](), len(self._instances)
        assert isinstance(instance.passed, Tuple)
        named = instance.passed.items[1]
        assert isinstance(named, Dict)
        returns: list[tuple[Value, list[ir.Stmt]]] = []

        def leave(value: Value) -> None:
            changed = any(cx.state.get(owner, scope) != scope for owner, scope in instance.state.items())
            if changed or any(cx.state.get(owner) != instance.state.get(owner) for owner in cx.inputs.objects):
                cx.refuse("a recursive helper cannot set fields or outer variables", "return the new value")
            if any(isinstance(part, View | Object) for part in contents([value])):
                cx.refuse("a recursive helper can only return numbers", "pass in an array for it to fill")
            returns.append((value, []))
            cx.emit(Pending(returns[-1][1]))
            raise Unreachable

        def lower() -> None:
            cx.state = instance.state
            inline(dict(zip(named.keys, named.items)), leave=leave)

        for _ in range(_MOST_TRIES):
            del returns[:], self._instances[count:]
            cx.attempt(lower, body := list[ir.Stmt]())
            if not returns:
                return
            merger, result = self._generalise(
                [value for value, _ in returns] + [instance.result or returns[0][0]], pool
            )
            settled, instance.result = result == instance.result, result
            if settled:
                break
        else:
            cx.refuse("the type that this recursion returns never settles", "return numbers of one type")
        for k, (_, pending) in enumerate(returns):
            pending += [*merger.checks[k], ir.Return(tuple(inputs[k] for inputs in merger.inputs.values()))]
        types = tuple(var.type for var in merger.inputs)
        instance.function = ir.Function(instance.name, instance.parameters, types, resolve(body), cx.span)


def _closure(function: Function) -> object:
    """What tells one function from another, by whichever name it was reached."""
    return function.source, function.parent or id(function.live.value)


def _same_call(a: Value, b: Value) -> bool:
    assert isinstance(a, Tuple) and isinstance(b, Tuple)
    (f, x), (g, y) = a.items, b.items
    return isinstance(f, Function) and isinstance(g, Function) and _closure(f) == _closure(g) and x == y
