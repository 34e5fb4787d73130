"""Python's statements."""

import ast
import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from offload.errors import WraparoundWarning
from offload.ir import nodes as ir
from offload.language.marks import keyword_of
from offload.rewrite.arrays import errstate
from offload.rewrite.arrays.tensors import indexing, operations
from offload.rewrite.containers import iteration, meters, subscripts
from offload.rewrite.context import Context
from offload.rewrite.core import handlers, unions
from offload.rewrite.core.builder import Join
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.registry import MEMBERS
from offload.rewrite.core.unions import Number
from offload.rewrite.core.values import (
    NONE,
    UNBOUND,
    Constant,
    Opaque,
    Row,
    Scalar,
    Space,
    State,
    Tuple,
    Value,
    View,
    constant,
    options_of,
    python,
    type_of,
)
from offload.rewrite.objects import attributes, operators
from offload.rewrite.source.restrictions import USE_HOST, check_parallel_body
from offload.rewrite.source.scopes import bound_names, has_yield, own_nodes
from offload.rewrite.syntax import catching, privates, sums, tracing
from offload.rewrite.syntax.expressions import arguments_of, assign, choose, condition, define, evaluate, locate
from offload.rewrite.syntax.names import keeping, read_name, write_name
from offload.rewrite.syntax.narrowing import narrow
from offload.rewrite.syntax.patterns import matches
from offload.rewrite.syntax.regions import block_options, region


class Yields(ABC):
    """What a generator's `yield`s do. One that resumes skips all that comes before the statement that is `sought`."""

    sought: ast.stmt | None = None

    @abstractmethod
    def give(self, node: ast.stmt, value: Value) -> None: ...

    @abstractmethod
    def loop(self, node: ast.stmt, items: Value | None, consumer: iteration.Consumer) -> None:
        """A loop with a `yield` in it. With no `items`, it goes on from where it stopped."""

    def arrive(self) -> Value:
        """Gives what was sent."""
        self.sought = None
        return NONE


@dataclass
class Activation:
    """Where the jumps of one inlined function lead."""

    leave: Callable[[Value], Any]
    stop: Callable[[], Any] = lambda: None
    again: Callable[[], Any] = lambda: None
    yields: Yields | None = None
    # The error that an `except` clause is handling.
    error: Value | None = None

    def resumes_in(self, nodes: Sequence[ast.AST]) -> bool:
        return bool(self.yields and self.yields.sought and self.yields.sought in own_nodes(nodes))

    def after(self, cleanup: Callable[[], Any]) -> "Activation":
        """The same jumps, each of which runs `cleanup` first."""

        def first(jump: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *value: (cleanup(), jump(*value))

        return replace(self, leave=first(self.leave), stop=first(self.stop), again=first(self.again))


def execute(cx: Context, body: Sequence[ast.stmt], jumps: Activation) -> None:
    for node in body:
        locate(cx, node)
        with tracing.statement(cx):
            if cx.inputs.has_opaques and not jumps.yields:
                MEMBERS[ast.stmt](cx, node, partial(_statement, cx, node, jumps), jumps.leave)
            elif not (jumps.yields and jumps.yields.sought):
                _statement(cx, node, jumps)
            elif jumps.resumes_in([node]):
                _resume(cx, node, jumps)


def _resume(cx: Context, node: ast.stmt, jumps: Activation) -> None:
    parts = [node, *getattr(node, "cases", ()), *getattr(node, "handlers", ())]
    blocks = (getattr(part, name, ()) for part in parts for name in ("body", "orelse"))
    block = next(filter(jumps.resumes_in, blocks), None)
    if block is None or (isinstance(node, ast.For | ast.While | ast.Try) and block is node.body):
        return _statement(cx, node, jumps)
    execute(cx, block, jumps)


def _yield(cx: Context, node: ast.stmt, expression: ast.Yield | ast.YieldFrom, yields: Yields) -> Value:
    value = None if yields.sought else evaluate(cx, expression.value) if expression.value else NONE
    sent = yields.arrive() if yields.sought else NONE
    if isinstance(expression, ast.YieldFrom):
        cause = "`send` cannot be compiled for a generator that has stopped at `yield from`"
        cx.refuse_unless(operators.identical(cx, sent, NONE), cause, "send to the inner generator itself")
        yields.loop(node, value, iteration.Consumer(partial(yields.give, node)))
    elif value:
        yields.give(node, value)
    return sent


def _statement(cx: Context, node: ast.stmt, jumps: Activation) -> None:
    match node:
        case ast.Expr(ast.Yield() | ast.YieldFrom() as expression) if jumps.yields:
            _yield(cx, node, expression, jumps.yields)
        case ast.Assign([target], ast.Yield() as expression) if jumps.yields:
            assign(cx, target, _yield(cx, node, expression, jumps.yields))
        case ast.Expr(expression):
            evaluate(cx, expression)
        case ast.Assign([target], ast.BinOp(left, op, right) as expression) if node in cx.sum_steps:
            operands = operators.OPERATORS[type(op).__name__], evaluate(cx, left), evaluate(cx, right)
            locate(cx, expression)
            assign(cx, target, sums.step(cx, *operands) or operators.binary(cx, *operands))
        case ast.Assign(targets, expression):
            value = evaluate(cx, expression)
            for target in targets:
                assign(cx, target, value)
        case ast.AnnAssign(target, _, given) if given:
            assign(cx, target, evaluate(cx, given))
        case ast.AugAssign():
            _update(cx, node)
        case ast.If():
            _if(cx, node, jumps)
        case ast.For() | ast.While():
            _loop(cx, node, jumps)
        case ast.Match(subject, cases):
            _match(cx, evaluate(cx, subject), cases, node, jumps)
        case ast.With(items):
            _with(cx, items, node, jumps)
        case ast.Try():
            _try(cx, node, jumps)
        case ast.Return(result):
            value = evaluate(cx, result) if result else NONE
            locate(cx, node)
            jumps.leave(value)
        case ast.Break():
            jumps.stop()
        case ast.Continue():
            jumps.again()
        case ast.Assert(test, message) if __debug__:
            error = ast.Call(ast.Constant(AssertionError), [message] if message else [], [])  # type: ignore[arg-type]
            ast.copy_location(error.func, ast.copy_location(error, node))
            cx.branch(condition(cx, test), lambda: narrow(cx, test, True), partial(_raise, cx, error, node))
        case ast.Raise(exception, cause) if exception:
            _raise(cx, exception, node, cause)
        case ast.Raise() if jumps.error:
            catching.throw(cx, jumps.error)
        case ast.FunctionDef(name):
            decorators = [evaluate(cx, decorator) for decorator in node.decorator_list]
            value = define(cx, node)
            for decorator in reversed(decorators):
                value = cx.call(decorator, (value,))
            write_name(cx, name, value)
        case ast.Delete(targets) if all(isinstance(target, ast.Name | ast.Subscript) for target in targets):
            for target in targets:
                if isinstance(target, ast.Subscript):
                    container, key = evaluate(cx, target.value), evaluate(cx, target.slice)
                    cx.call(attributes.get_attribute(cx, container, "__delitem__"), (key,))
                for name in bound_names([target]):
                    write_name(cx, name, UNBOUND)
        case ast.Import() | ast.ImportFrom():
            with cx.failing_on(ImportError):
                _import(cx, node)
        case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign() | ast.Assert():
            pass
        case _:
            cx.refuse(f"this `{type(node).__name__.lower()}` statement cannot be compiled", USE_HOST)


def _after(cx: Context, node: ast.stmt) -> Callable[[State], State]:
    return keeping(cx.frame, cx.frame.function.source.liveness.after[node])


def _raise(cx: Context, exception: ast.expr, node: ast.stmt, cause: ast.expr | None = None) -> None:
    value, reason = evaluate(cx, exception), evaluate(cx, cause) if cause else UNBOUND
    locate(cx, node)
    catching.throw(cx, value, reason)


def _try(cx: Context, node: ast.Try, jumps: Activation) -> None:
    caught = keeping(cx.frame, cx.frame.function.source.liveness.head[node])

    def handler(clause: ast.ExceptHandler, jumps: Activation) -> handlers.Handler:
        def run(error: Value) -> None:
            if clause.name:
                write_name(cx, clause.name, error)
            execute(cx, clause.body, replace(jumps, error=error))
            if clause.name:
                write_name(cx, clause.name, UNBOUND)

        classes = catching.classes_of(cx, evaluate(cx, clause.type)) if clause.type else (BaseException,)
        raises_again = any(isinstance(each, ast.Raise) and not each.exc for each in own_nodes(clause.body))
        return handlers.Handler(classes, run, bool(clause.name) or raises_again)

    def attempt(jumps: Activation) -> None:
        clauses, body = [handler(clause, jumps) for clause in node.handlers], partial(execute, cx, node.body, jumps)
        tidy = keeping(cx.frame, cx.frame.function.source.liveness.after[(node.orelse or node.body)[-1]])
        handlers.catch(cx, clauses, body, partial(execute, cx, node.orelse, jumps), caught, tidy)

    def finish(error: Value | None) -> None:
        execute(cx, node.finalbody, replace(jumps, error=error or jumps.error))
        if error:
            catching.throw(cx, error)

    _protected(cx, node, jumps, attempt, finish) if node.finalbody else attempt(jumps)


def _protected(
    cx: Context, node: ast.stmt, jumps: Activation, body: Callable[[Activation], None], finish: Callable[..., None]
) -> None:
    """`finish(error)` runs however the body is left: with None, if that is not by an error."""
    outer = cx.scope.handlers

    def cleanup() -> None:
        with cx.within(handlers=outer):
            finish(None)

    clause = handlers.Handler((BaseException,), finish)
    handlers.catch(cx, [clause], partial(body, jumps.after(cleanup)), cleanup, at_end=_after(cx, node))


def _update(cx: Context, node: ast.AugAssign) -> None:
    target = node.target
    read: Callable[[], Value]
    write: Callable[[Value], None]
    holder: Value = NONE
    if isinstance(target, ast.Name):
        read, write = partial(read_name, cx, target.id), partial(write_name, cx, target.id)
    elif isinstance(target, ast.Attribute):
        place = cx, (holder := evaluate(cx, target.value)), cx.frame.function.source.mangle(target.attr)
        read, write = partial(attributes.get_attribute, *place), partial(attributes.set_attribute, *place)
    else:
        item = cx, (holder := evaluate(cx, target.value)), evaluate(cx, target.slice)
        read, write = partial(subscripts.get_item, *item), partial(subscripts.set_item, *item)
    locate(cx, target)
    old = indexing.loaded(cx, read()) if isinstance(holder, View) else read()
    operand = evaluate(cx, node.value)
    locate(cx, node)
    if isinstance(target, ast.Name) and cx.inputs.has_tensors:
        operations.check_unshared(cx, target.id, cx.frame.function.source.liveness.after[node])
    operands = operators.OPERATORS[type(node.op).__name__], old, operand
    new = (sums.step(cx, *operands) if node in cx.sum_steps else None) or operators.in_place(cx, *operands)
    locate(cx, target)
    # An array that was changed in place is in its list, dict or field already.
    in_place = all(isinstance(option, View) for option in options_of(old))
    if not (in_place and all(isinstance(x, Row) or type_of(x) in (list, dict) for x in options_of(holder))):
        write(new)


def _if(cx: Context, node: ast.If, jumps: Activation) -> None:
    choose(cx, node, partial(execute, cx, jumps=jumps), _after(cx, node))


def _loop(cx: Context, node: ast.For | ast.While, jumps: Activation) -> None:
    frame, source = cx.frame, cx.frame.function.source
    resumes = jumps.resumes_in(node.body)
    iterable: Any = evaluate(cx, node.iter) if isinstance(node, ast.For) and not resumes else None
    if isinstance(iterable, Opaque) and not jumps.yields and MEMBERS[ast.For](cx, node, iterable, jumps.leave):
        return
    steps = node.body
    if iterable and cx.inputs.has_opaques and not jumps.yields:
        iterable, steps = cast(Any, MEMBERS[meters.Metering](cx, node, iterable))
    tidy = keeping(frame, source.liveness.head[node])
    entry, assigned = cx.state.get(frame.owner, {}), bound_names(node.body)

    def guess(state: State) -> State:
        """Numbers that the body assigns will most likely vary, which saves a try."""
        variables = state.get(frame.owner, {})
        varying = {n: unions.varying(n, v) for n, v in variables.items() if n in assigned and isinstance(v, Number)}
        return {**state, frame.owner: {**variables, **varying}}

    def trip(out: Join, again: Join) -> None:
        execute(cx, steps, replace(jumps, stop=partial(cx.jump, out), again=partial(cx.jump, again)))

    def whole(out: Join) -> None:
        def body() -> None:
            cx.joined("next", partial(trip, out), tidy)

        if resumes:
            body()
        if isinstance(node, ast.For):
            yields = jumps.yields if jumps.yields and has_yield(node.body) else None
            run = partial(yields.loop, node) if yields else partial(iteration.for_each, cx)
            run(iterable, _consumer(cx, node, iterable, iteration.Consumer(lambda item: None, tidy, guess), body))
        else:
            at_end = keeping(frame, {*source.liveness.head[node], *bound_names([node.test])})
            cx.joined("done", partial(_while, cx, node, body, tidy, guess), at_end)
        _warn_of_wrapping(cx, node, entry)
        execute(cx, node.orelse, jumps)

    cx.joined("done", whole, _after(cx, node))


def _consumer(
    cx: Context, node: ast.For, iterable: Value | None, consumer: iteration.Consumer, body: Callable[[], None]
) -> iteration.Consumer:
    is_parallel = isinstance(iterable, Space) and iterable.parallel

    def visit(item: Value) -> None:
        with privates.iteration_of(cx, node) if is_parallel else nullcontext():
            assign(cx, node.target, item)
            body()

    locate(cx, node.iter)
    if is_parallel:
        check_parallel_body(cx.frame.function.source, node)
        cx.sum_steps |= sums.steps_of(node)
    targets = node.target.elts if isinstance(node.target, ast.Tuple) else [node.target]
    indices = [target.id for target in targets if isinstance(target, ast.Name)]
    return replace(consumer, visit=visit, names=indices)


def _while(
    cx: Context,
    node: ast.While,
    body: Callable[[], None],
    tidy: Callable[[State], State],
    guess: Callable[[State], State],
    done: Join,
) -> None:
    def trip() -> None:
        cx.branch(condition(cx, node.test), lambda: narrow(cx, node.test, True), partial(cx.jump, done))
        body()

    locate(cx, node.test)
    cx.repeat(ir.Loop(()), trip, tidy, guess(cx.state))
    raise Unreachable


def _warn_of_wrapping(cx: Context, loop: ast.For | ast.While, entry: Any) -> None:
    now, source = cx.state.get(cx.frame.owner, {}), cx.frame.function.source
    for node in own_nodes(loop.body):
        match node:
            case ast.AugAssign(ast.Name(name), ast.Add()) | ast.Assign([ast.Name(name)], ast.BinOp(op=ast.Add())):
                before, after = entry.get(name), now.get(name)
                after = unions.options(after)[-1] if isinstance(after, Number) else after
                narrow_sum = isinstance(after, Scalar) and after.kind in "iu" and after.dtype.itemsize <= 2
                if isinstance(before, Scalar) and before.weak and narrow_sum and isinstance(after, Scalar):
                    text = f"`{name}` becomes {after.dtype}, as it does in NumPy, so this sum wraps"
                    advice = "add `int(...)` of each value, or start from `np.int64(0)`"
                    cx.report.note(source.span(node), "types", text, advice, WraparoundWarning)


def _match(cx: Context, subject: Value, cases: Sequence[ast.match_case], node: ast.Match, jumps: Activation) -> None:
    if not cases:
        return
    fits, guard = matches(cx, subject, cases[0].pattern), cases[0].guard
    if guard:
        fits = operators.truth(cx, cx.branch(fits, lambda: python(condition(cx, guard)), lambda: constant(False)))
    others = partial(_match, cx, subject, cases[1:], node, jumps)
    cx.branch(fits, partial(execute, cx, cases[0].body, jumps), others, _after(cx, node))


def _with(cx: Context, items: Sequence[ast.withitem], node: ast.With, jumps: Activation) -> None:
    if not items:
        return execute(cx, node.body, jumps)
    manager, rest = items[0].context_expr, partial(_with, cx, items[1:], node, jumps)
    callee = evaluate(cx, manager.func) if isinstance(manager, ast.Call) else NONE
    locate(cx, manager)
    kind = keyword_of(callee.value) if isinstance(callee, Constant) else None
    if isinstance(manager, ast.Call) and callee == Constant(np.errstate):
        with errstate.block(cx, arguments_of(cx, manager)[1]):
            return rest()
    if kind == "launch":
        cx.refuse("a `launch` block can only stand in a `@host` function", "use `with task():` here")
    args, keywords = arguments_of(cx, manager) if isinstance(manager, ast.Call) else ((), {})
    tidy = _after(cx, node)
    if callee == Constant(suppress) and not items[0].optional_vars:
        clause = handlers.Handler(catching.classes_of(cx, Tuple(tuple(args))), lambda _: None, False)
        handlers.catch(cx, [clause], rest, None, tidy, tidy)
        return
    if kind not in ("section", "task"):
        made = cx.call(callee, args, keywords) if isinstance(manager, ast.Call) else evaluate(cx, manager)
        close: Any = MEMBERS[ast.With](cx, made)
        entered, finish = (made, partial(_closing, cx, close)) if close else catching.enter(cx, made)

        def body(jumps: Activation) -> None:
            if items[0].optional_vars:
                assign(cx, items[0].optional_vars, entered)
            _with(cx, items[1:], node, jumps)

        if close and not cx.scope.handlers:
            body(jumps.after(close))
            return finish(None)
        return _protected(cx, node, jumps, body, finish)
    if items[0].optional_vars:
        cx.refuse(f"`with {kind}():` gives no value", "leave out the `as`")

    def lower() -> None:
        rest()
        cx.state = tidy(cx.state)

    region(cx, block_options(cx, kind, dict(zip(("ins", "outs"), args)) | keywords), lower)


def _closing(cx: Context, close: Callable[[], None], error: Value | None) -> None:
    close()
    if error:
        catching.throw(cx, error)


def _import(cx: Context, node: ast.Import | ast.ImportFrom) -> None:
    package = cx.frame.function.live.value.__globals__.get("__package__")
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = importlib.import_module("." * node.level + (node.module or ""), package)
            write_name(cx, alias.asname or alias.name, attributes.get_attribute(cx, Constant(module), alias.name))
        else:
            module, top = importlib.import_module(alias.name), alias.name.partition(".")[0]
            write_name(cx, alias.asname or top, Constant(module if alias.asname else importlib.import_module(top)))
