"""Helpers that call themselves become functions of the IR, one for each mix of argument types."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.calls import recursion_abi
from offload.rewrite.calls.unwinding import Unwinding
from offload.rewrite.containers import primitive, stores
from offload.rewrite.context import Context
from offload.rewrite.core import views
from offload.rewrite.core.builder import Pending, resolve
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.fields import is_plain_class
from offload.rewrite.core.merge import Merger
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    NONE,
    Adapter,
    Dict,
    Function,
    Object,
    State,
    Table,
    Text,
    Tuple,
    Value,
    View,
    contents,
    is_frozen,
    itself,
    type_of,
)
from offload.rewrite.objects import texts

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
    node: object
    in_heap: bool
    # A value of the type that it returns; None until a path that returns has been seen.
    result: Value | None = None
    function: ir.Function | None = None
    # The arrays that a caller makes for it to return, with shapes in terms of `parameters`.
    outputs: list[ir.Array] = field(default_factory=list)


class Recursion:
    def __init__(self, cx: Context) -> None:
        self.cx = cx
        self._instances: list[_Instance] = []
        # The buffers of all outputs, as callers and callees name them.
        self._outputs: set[Expr] = set()
        self._unwinding = Unwinding()

    @staticmethod
    def applies(function: Function, arguments: Mapping[str, Value], active: Sequence[tuple[Function, object]]) -> bool:
        """Whether this call repeats one in progress. One on other functions, generators or tuples does not."""
        if function.source.internal:
            return False
        repeats = [outline for other, outline in active if closure_of(other) == closure_of(function)]
        return Recursion.outline(arguments) in repeats or len(repeats) > _DEEPEST_INLINED

    @staticmethod
    def outline(arguments: Mapping[str, Value]) -> object:
        return list(map(_outline, contents(arguments.values())))

    def finish(self, body: ir.Body) -> tuple[ir.Body, tuple[ir.Function, ...]]:
        """The program's body and its functions. Calls write only their outputs if no function writes more."""
        functions = [instance.function for instance in self._instances if instance.function]
        inside = [stmt for function in functions for stmt in walk.statements(function.body)]
        own = {stmt.array.buffer for stmt in inside if isinstance(stmt, ir.Alloc)} | self._outputs
        pure = all(stmt.array.buffer in own for stmt in inside if isinstance(stmt, ir.Store))

        def narrowed(stmt: ir.Stmt) -> ir.Stmt:
            if type(stmt) is not ir.Call:
                return stmt
            return replace(stmt, writes=tuple(array for array in stmt.writes if array.buffer in self._outputs))

        if functions and pure:
            body, functions = (
                walk.rewrite(body, narrowed),
                [replace(f, body=walk.rewrite(f.body, narrowed)) for f in functions],
            )
        self._unwinding.learn(functions)
        return self._unwinding.unwind(body, functions)

    def call(self, function: Function, arguments: Mapping[str, Value], inline: Callable[..., Value]) -> Value:
        cx = self.cx
        if cx.scope.target == "fpga":
            cx.refuse(f"recursion does not run on {cx.scope.target!r}", "write it as a loop, or run it on 'cpu'")
        on_text = cx.inputs.knowledge.recurs_on_text
        words = [name for name, value in arguments.items() if type_of(value) in (str, bytes)]
        if function.source.node in on_text:
            arguments = {**arguments, **{name: texts.as_data(cx, arguments[name]) for name in words}}
        passed = Tuple((function, recursion_abi.pack(cx, itself, Dict.of(arguments))))
        for instance in self._instances:
            merger, general = generalise_call(cx, passed, instance.pool)
            if _same_call(general, instance.passed) and merger.state == instance.state:
                break
        else:
            if len(self._instances) > _MOST_TRIES and words and function.source.node not in on_text:
                on_text.add(function.source.node)
                raise LowerAgain
            if len(self._instances) > _DEEPEST_INLINED:
                cx.refuse("the types of this recursion's arguments never settle", "pass numbers and arrays only")
            merger, general = generalise_call(cx, passed, pool := dict[Any, Any]())
            name = f"{function.source.name.strip('<>')}_{len(self._instances)}"
            count, node = len(self._instances), function.source.node
            in_heap = node in cx.inputs.knowledge.returns_in_heap
            instance = _Instance(name, pool, general, merger.state, tuple(merger.inputs), node, in_heap)
            self._instances.append(instance)
            try:
                self._define(instance, inline)
            except CompileError:
                # Lowering may go on, as it does if this was a try at outlining.
                del self._instances[count:]
                raise
        if instance.result is None:
            cx.fail(RecursionError, "maximum recursion depth exceeded")
        results, value = _generalise(cx, [instance.result], {})
        held = [passed, *(value for owner in merger.state for value in cx.state.get(owner, {}).values())]
        arrays = tuple(dict.fromkeys([*(v.base for v in contents(held) if isinstance(v, View)), *cx.inputs.arrays]))
        given: dict[Expr, Expr] = {var: merger.inputs[var][0] for var in instance.parameters}
        outputs = [self._output_like(model, given) for model in instance.outputs]
        for output, model in zip(outputs, instance.outputs):
            memory_order.noted(cx, output, [model.buffer], guessed=False)
        made = tuple(view.base for view in outputs)
        args = (*given.values(), *(array.buffer for array in made))
        self._unwinding.learn(each.function for each in self._instances if each.function)
        status = self._unwinding.status() if cx.scope.runs_in_order and cx.scope.recursive_at is None else ()
        cx.emit(ir.Call(instance.name, args, (*results.inputs, *status), arrays, arrays + made))
        self._unwinding.end_if_raised(cx, status)
        if instance.in_heap:
            return cx.each(value, lambda held: cx.run(primitive.get, held, 0) if held != NONE else held)
        return recursion_abi.unpack(cx, outputs, False, value)

    def _output_like(self, model: ir.Array, given: Mapping[Expr, Expr]) -> View:
        view = views.allocate(self.cx, model.dtype, [walk.substitute(n, given) for n in model.shape[: model.rank]])
        self._outputs.add(view.base.buffer)
        return view

    def _returned(self, instance: _Instance, value: Value) -> Value:
        """The value as numbers, with its arrays copied into the outputs."""
        cx, arrays, owners = self.cx, list[View](), set[int]()
        if instance.in_heap:
            return cx.run(deque, Tuple((value,)))

        def see(part: Object | View) -> Value:
            if isinstance(part, Object):
                if (part.owner in cx.inputs.sealed or part.owner in owners) and not is_frozen(part.cls):
                    cx.refuse("a recursive helper cannot return an object that has another name", "build a new one")
                owners.add(part.owner)
                return part
            if part.base.buffer not in cx.allocated or any(part.base.buffer is other.base.buffer for other in arrays):
                cx.refuse(
                    "a recursive helper can only return arrays and lists that it has just made", "return a `.copy()`"
                )
            if part.cls:
                cx.refuse(f"a recursive helper cannot return a `{part.cls.__name__}`", "return `np.array(...)` of it")
            arrays.append(part)
            return recursion_abi.Output(len(arrays) - 1)

        packed = recursion_abi.pack(cx, see, value)
        for position, view in enumerate(arrays):
            if position == len(instance.outputs):
                instance.outputs.append(ir.Array.fresh("result", view.dtype, view.shape))
                self._outputs.add(instance.outputs[-1].buffer)
            output = self._output_for(instance, position, view)
            memory_order.copied(cx, output, view)
            elementwise.fill(cx, output, view)
        return packed

    def _output_for(self, instance: _Instance, position: int, view: View) -> View:
        cx, output = self.cx, View.of(instance.outputs[position])
        cause = "the arrays that a recursive helper returns need one dtype, and a shape that its arguments decide"
        fix = "pass in an array for it to fill"
        known = cx.inputs.parameters.union(instance.parameters)
        if (view.dtype, view.rank) != (output.dtype, output.rank) or not all(n.free <= known for n in output.shape):
            cx.refuse(cause, fix)
        cx.refuse_unless(ops.and_(*map(ops.eq, view.shape, output.shape)), cause, fix)
        return replace(output, shape=view.shape)

    def _define(self, instance: _Instance, inline: Callable[..., Value]) -> None:
        """Lower the body until the type that it returns stops changing."""
        cx, pool, count = self.cx, dict[Any, Any](), len(self._instances)
        assert isinstance(instance.passed, Tuple)
        named = instance.passed.items[1]
        assert isinstance(named, Dict)
        returns: list[tuple[Value, list[ir.Stmt]]] = []

        def leave(value: Value) -> None:
            _keep_state(cx, instance)
            if any(isinstance(part, Text) for part in contents([value])):
                cx.inputs.prefer_data()  # Or else it would nest deeper at each try.
            try:
                returns.append((self._returned(instance, value), []))
            except CompileError:
                for part in contents([value]):
                    if isinstance(part, Table) and part.cls is list:
                        stores.promote(cx, part)  # A store may have any length, and any other names.
                if not instance.in_heap and any(isinstance(part, View) for part in contents([value])):
                    cx.inputs.knowledge.returns_in_heap.add(instance.node)
                    raise LowerAgain from None
                raise
            cx.emit(Pending(returns[-1][1]))
            raise Unreachable

        def lower() -> None:
            cx.state = instance.state
            with cx.within(recursive_at=cx.scope.parallel_depth):
                arguments = map(partial(recursion_abi.unpack, cx, [], True), named.items)
                inline(dict(zip(named.keys, arguments)), leave=leave)

        for _ in range(_MOST_TRIES):
            del returns[:], self._instances[count:]
            cx.attempt(lower, body := list[ir.Stmt]())
            if not returns and not any(map(walk.raises, walk.statements(resolve(body)))):
                return
            if not returns:
                # It ends only by raising. What its calls would give is never used.
                returns.append((NONE, []))
            merger, result = _generalise(cx, [value for value, _ in returns] + [instance.result or returns[0][0]], pool)
            settled, instance.result = result == instance.result, result
            if settled:
                break
        else:
            cx.refuse("the type that this recursion returns never settles", "return numbers of one type")
        for k, (_, pending) in enumerate(returns):
            pending.append(ir.Return(tuple(inputs[k] for inputs in merger.inputs.values())))
        types = tuple(var.type for var in merger.inputs)
        parameters = (*instance.parameters, *(var for array in instance.outputs for var in array.buffer.free))
        instance.function = ir.Function(instance.name, parameters, types, resolve(body), cx.span)


def _keep_state(cx: Context, instance: _Instance) -> None:
    """A call carries no state back, so the variables and objects that it sets must move to the heap."""
    owners = dict.fromkeys((*instance.state, *cx.inputs.objects))
    old = {owner: instance.state.get(owner, {}) for owner in owners}
    changed = [(o, name) for o in owners for name, value in cx.state.get(o, {}).items() if old[o].get(name) != value]
    if not changed:
        return
    frames: dict[int, frozenset[str]] = {}
    for part in contents([instance.passed, *(value for scope in old.values() for value in scope.values())]):
        frame = part.parent if isinstance(part, Function) else None
        while frame:
            frames[frame.owner], frame = frame.names, frame.parent
    cells = cx.inputs.knowledge.cells
    if new := {(frames[owner], name) for owner, name in changed if owner in frames} - cells:
        cells |= new
        raise LowerAgain
    for given in filter(None, (cx.inputs.objects.get(owner) for owner, _ in changed)):
        if given.ref and is_plain_class(given.cls):
            cx.inputs.prefer(given.cls, given.ref.value)
    cause = f"a recursive helper cannot set `{changed[0][1]}`"
    cx.refuse(cause, "give it a value before the call, or keep it in an array or a list")


def _generalise(cx: Context, values: Sequence[Value], pool: dict[Any, Any]) -> tuple[Merger, Value]:
    merger = Merger(cx.inputs, cx.decide, [cx.state] * len(values), 0, pool)
    merger.keep_scalars = False
    return merger, merger.value(values, ())


def generalise_call(cx: Context, passed: Value, pool: dict[Any, Any]) -> tuple[Merger, Value]:
    """What a call gives, and the state that it sees, with a variable for each number."""
    merger, general = _generalise(cx, [passed], pool)
    merger.merge_inputs()
    return merger, general


def _outline(value: Value) -> object:
    if isinstance(value, Adapter):
        return value.kind
    return closure_of(value) if isinstance(value, Function) else getattr(value, "ref", None) or type(value)


def closure_of(function: Function) -> object:
    """What tells one function from another, by whichever name it was reached."""
    return function.source, function.parent or id(function.live.value)


def _same_call(a: Value, b: Value) -> bool:
    assert isinstance(a, Tuple) and isinstance(b, Tuple)
    (f, x), (g, y) = a.items, b.items
    return isinstance(f, Function) and isinstance(g, Function) and closure_of(f) == closure_of(g) and x == y
