"""Generators. One that a single loop uses up is inlined, with the loop's body at each `yield`, and costs nothing.

    def odd(a):                       for x in a:
        for x in a:                       if x % 2:
            if x % 2: yield x    ->           s += x
    for x in odd(a): s += x

Any other is a state machine. Its cursor says at which `yield` it stopped, and holds the variables that are live there.
A step lowers the rest of the function from that point, as far as the next `yield`.
"""

import ast
import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NoReturn

from offload.ir import nodes as ir
from offload.ir.expr import Var
from offload.records import record
from offload.rewrite.containers import iteration, iterators
from offload.rewrite.containers.iteration import Consumer
from offload.rewrite.context import Context
from offload.rewrite.core.builder import Join, keep_all
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.values import NONE, UNBOUND, Adapter, Constant, Frame, Function, Native, Tuple, Value
from offload.rewrite.objects.exports import raise_exception
from offload.rewrite.objects.operators import identical
from offload.rewrite.source.definitions import Source
from offload.rewrite.source.scopes import has_yield, makes_closures, own_nodes, parameter_names
from offload.rewrite.syntax.expressions import evaluate, inside
from offload.rewrite.syntax.names import keeping, write_name
from offload.rewrite.syntax.statements import Activation, Yields, execute

_DEEPEST = 12


def make(cx: Context, function: Function, arguments: Mapping[str, Value]) -> Value:
    """What a call of a generator function gives."""
    is_managed = cx.frame.function.live.value is iterators.Managed.__init__
    for node in own_nodes(function.source.body):
        if isinstance(node, ast.Try) and node.finalbody and has_yield([node]):
            guarded = [*node.handlers, *node.orelse, *node.finalbody] if is_managed else [node]
        else:
            guarded = [node] * isinstance(node, ast.With | (ast.YieldFrom if is_managed else ast.With))
        if has_yield(guarded):
            cx.span = function.source.span(node, cx.callers)
            cause = "a `yield` cannot be compiled here, as Python would clean up whenever it drops the generator"
            cx.refuse(cause, "put the `with` or `finally` round the loop that uses the generator")
    if _may_gather(cx, function.source):
        return cx.call(replace(function, source=_gathering(function.source)), list(arguments.values()))
    return iteration.adapter(cx, _Body(function.source, tuple(arguments)), function, *arguments.values())


def _may_gather(cx: Context, source: Source) -> bool:
    """Whether the generator calls itself, and `list` is about to take all its items, so that none need be lazy."""
    nodes = list(own_nodes(source.body))
    called = (
        getattr(node.func, "id", getattr(node.func, "attr", None)) for node in nodes if isinstance(node, ast.Call)
    )
    is_plain = not any(isinstance(node, ast.Try) or (isinstance(node, ast.Return) and node.value) for node in nodes)
    is_plain &= not any(isinstance(node, ast.Assign) and has_yield([node]) for node in nodes)
    if source.internal or source.name not in called or not is_plain:
        return False
    calls = (node for node in own_nodes(cx.frame.function.source.body) if isinstance(node, ast.Call))
    taker = next((call.func for call in calls if call.args == [cx.node] and not call.keywords), None)
    return isinstance(taker, ast.Name | ast.Constant) and evaluate(cx, taker) in (Constant(list), Constant(sorted))


@lru_cache(maxsize=64)
def _gathering(source: Source) -> Source:
    """The function that returns a list of what the generator yields."""

    def call(method: str, value: ast.expr) -> ast.expr:
        return ast.Call(ast.Attribute(ast.Name("_found_", ast.Load()), method, ast.Load()), [value], [])

    function: Any = ast.parse(
        f"def f({', '.join(parameter_names(source.node.args))}): _found_ = []; return _found_"
    ).body[0]
    start, end = function.body
    function.name, function.body = source.name, [start, *copy.deepcopy(source.body), end]
    for node in own_nodes(function.body):
        match node:
            case ast.Expr(ast.Yield(value)):
                node.value = call("append", value or ast.Constant(None))
            case ast.Expr(ast.YieldFrom(value)):
                node.value = call("extend", ast.Call(ast.Constant(list), [value], []))  # type: ignore[arg-type]
            case ast.Return():
                node.value = end.value
    for node in (function, *ast.walk(start), *ast.walk(end)):
        ast.copy_location(node, source.node)
    return source.nested(ast.fix_missing_locations(function))


def _frame(function: Function) -> Frame:
    return Frame(function, Var.next_serial(), function.source.locals, function.parent)


@contextmanager
def _running(cx: Context, frame: Frame, callers: list[Any]) -> Iterator[None]:
    outer, cx.callers = cx.callers, callers
    try:
        with inside(cx, frame):
            yield
    finally:
        cx.callers = outer


def _run(cx: Context, frame: Frame, variables: Mapping[str, Value], yields: Yields) -> None:
    """Lower the body until it returns."""
    source = frame.function.source
    if cx.scope.generators.count(source) > _DEEPEST:
        fix = "write each call of it as `list(...)`, or after its own `yield from`"
        cx.refuse(f"the generator `{source.name}` calls itself, so it cannot give its items one at a time", fix)

    def body(end: Join) -> None:
        execute(cx, source.body, Activation(lambda _: cx.jump(end), yields=yields))

    callers = cx.callers + [cx.span] * (not source.internal)
    with _running(cx, frame, callers), cx.within(generators=(*cx.scope.generators, source)):
        for name, value in variables.items():
            write_name(cx, name, value)
        with iteration.lazily(cx, not source.internal):
            cx.joined(source.name.strip("<>"), body, keeping(frame, ()))


@record
class _Body(iteration.Generator):
    source: Source
    names: tuple[str, ...]

    def push(self, cx: Context, generator: Adapter, consumer: Consumer) -> None:
        function, *values = generator.sources
        assert isinstance(function, Function)
        cx.state = consumer.tidy(cx.state)
        _run(cx, _frame(function), dict(zip(self.names, values)), _Inlined(cx, consumer))

    def cursor(self, cx: Context, generator: Adapter) -> Value:
        function, *values = generator.sources
        assert isinstance(function, Function)
        # Closures need one frame for all steps, which then lasts as the parent of the function.
        keeps_frame = makes_closures(self.source.body)
        held = replace(function, parent=_frame(function)) if keeps_frame else function
        return Native(_Point(None, self.names, keeps_frame, self.source), (held, *values))


class _Inlined(Yields):
    def __init__(self, cx: Context, consumer: Consumer) -> None:
        self.cx, self.consumer = cx, consumer
        self.scope, self.place = cx.scope, (cx.frame, cx.callers)

    def give(self, node: ast.stmt, value: Value) -> None:
        cx = self.cx
        if cx.scope.parallel_depth != self.scope.parallel_depth:
            cx.refuse("`yield` cannot stand in a `parallel_loop`, whose iterations have no order", "use `range`")
        with _running(cx, *self.place), cx.within(**vars(self.scope)):
            self.consumer.visit(value)
        cx.state = self.consumer.tidy(cx.state)

    def loop(self, node: ast.stmt, items: Value | None, consumer: Consumer) -> None:
        assert items
        guess = lambda state: self.consumer.guess(consumer.guess(state))  # noqa: E731
        iteration.for_each(self.cx, items, replace(consumer, guess=guess))


@record
class _Point:
    """Where a generator has stopped, or None at its start. The cursor holds the function, and a value for each name."""

    node: ast.stmt | None
    names: tuple[str, ...]
    keeps_frame: bool
    source: Source

    def __call__(self, cx: Context, ended: Callable[[], Any], thrown: Value, held: Function, *values: Value) -> Value:
        frame = held.parent if self.keeps_frame else _frame(held)
        assert frame
        if isinstance(thrown, Tuple) and not self.node:
            is_none = identical(cx, thrown.items[0], NONE)
            cx.check(is_none, TypeError, "can't send non-None value to a just-started generator")

        def lower(out: Join) -> None:
            steps, variables = _Steps(cx, self, held, out, thrown), dict(zip(self.names, values))
            for name in self.names:
                if not name.isidentifier():
                    cx.set(steps.owner, name, variables.pop(name))
            _run(cx, frame, variables, steps)
            ended()

        return cx.joined("yielded", lower, keeping(frame, ()))


class _Steps(Yields):
    """The cursors of the loops that hold a `yield` are in the state under `owner`."""

    def __init__(self, cx: Context, point: _Point, held: Function, out: Join, thrown: Value) -> None:
        self.cx, self.point, self.held, self.out, self.thrown = cx, point, held, out, thrown
        self.owner, self.sought = Var.next_serial(), point.node

    def arrive(self) -> Value:
        self.sought = None
        if isinstance(self.thrown, Tuple):  # from `send`
            return self.thrown.items[0]
        with self.cx.within(iterating=None):
            return self.cx.each(self.thrown, lambda error: None if error == NONE else raise_exception(self.cx, error))

    def give(self, node: ast.stmt, value: Value) -> NoReturn:
        cx, source = self.cx, self.point.source
        names = sorted((source.locals - source.cells).intersection(source.liveness.after[node]))
        saved = {name: cx.state.get(cx.frame.owner, {}).get(name, UNBOUND) for name in names}
        around = {_name(each) for each in own_nodes(source.body) if node is each or node in _looped(each)}
        saved |= sorted((name, cursor) for name, cursor in cx.state.get(self.owner, {}).items() if name in around)
        cursor = Native(replace(self.point, node=node, names=tuple(saved)), (self.held, *saved.values()))
        cx.jump(self.out, Tuple((value, cursor)))

    def loop(self, node: ast.stmt, items: Value | None, consumer: Consumer) -> None:
        cx, name = self.cx, _name(node)
        if items:
            cx.set(self.owner, name, iteration.cursor_of(cx, items))

        def trip(done: Join) -> None:
            item, cursor = iteration.step(cx, cx.state[self.owner][name], partial(cx.jump, done))
            cx.set(self.owner, name, cursor)
            consumer.visit(item)

        def whole(done: Join) -> None:
            cx.repeat(ir.Loop(()), partial(trip, done), consumer.tidy, cx.state)
            raise Unreachable

        cx.joined("done", whole, keep_all)


def _name(loop: Any) -> str:
    return str(id(loop))


def _looped(node: ast.AST) -> Iterator[ast.AST]:
    return own_nodes(node.body if isinstance(node, ast.For) else ())
