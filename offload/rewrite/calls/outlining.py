"""Function outlining: a helper whose inlined copies have grown too large is lowered once, and then called.

    y = f(a) + f(b) + f(c) + ...      ->      y = <f on a> + <f on b> + apply f(c) + apply f(...)

Legal for a helper that only gives numbers, and makes no array or container. One that reads only arrays that the section
never writes is an `Apply`, which no analysis of dependences needs to see. Any other is a `Procedure`, with a summary of
its effects (`summaries.py`). A helper that stays inline may still have helpers of its own outlined.

Inlining every call would make compile time follow the call tree. But a `Procedure` runs only on `cpu`, without lanes or
threads, so its limit is higher. Under a `try`, and on `fpga`, every helper stays inline.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, cast

from offload.errors import CompileError
from offload.ir import heap, walk
from offload.ir import nodes as ir
from offload.ir.editing import is_short, size
from offload.ir.expr import Expr, Op, Var, ordered
from offload.rewrite.calls import recursion_abi, summaries
from offload.rewrite.calls.recursion import closure_of, generalise_call
from offload.rewrite.calls.statuses import Group, Statuses
from offload.rewrite.context import Context
from offload.rewrite.core.builder import resolve
from offload.rewrite.core.merge import Merger
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    Bound,
    Choice,
    Constant,
    Dict,
    Function,
    Object,
    Row,
    Scalar,
    Store,
    String,
    Tuple,
    Value,
    View,
    contents,
    is_frozen,
    itself,
)

# Sizes are in nodes of the syntax tree, with those of the helpers inside. One below the first is never worth a call,
# and beside the second a call costs little.
_LEAST_SIZE, _LARGE = 100, 600
# The most that a helper's copies may add up to. It is more where a call would slow the program: for a helper that is
# not large, or whose loops might get lanes and threads of their own.
_MOST_INLINED, _MOST_INLINED_FOR_SPEED = 6_000, 20_000
# For the library's helpers, in statements: the least, what is large, and the most that copies inside loops add up to.
_LEAST_STATEMENTS, _MANY_STATEMENTS, _MOST_STATEMENTS_IN_LOOPS = 24, 75, 1200
_MOST_INSTANCES = 32
# A result's last operations on the arguments stay with the caller, whose sums and subscripts they may be.
_DEEPEST_KEPT = 3

Inline = Callable[[Mapping[str, Value]], Value]


@dataclass
class _Instance:
    """For the calls that generalise to `key`. `value` is in terms of the function's parameters and `outputs`."""

    key: object
    function: ir.Function
    value: Value
    outputs: list[Var]
    groups: list[Group]
    reads: tuple[ir.Array, ...]
    writes: tuple[ir.Array, ...]
    is_pure: bool


@dataclass
class _Helper:
    """`copies` has the size at each place where it is inlined, and `sample` the statements of the last."""

    copies: dict[object, int] = field(default_factory=dict)
    size: int = 0
    sample: list[ir.Stmt] = field(default_factory=list)
    limit: float | None = None
    is_pure: bool = False
    pool: dict[Any, Any] = field(default_factory=dict)
    instances: list[_Instance] = field(default_factory=list)


class Outlining:
    def __init__(self, cx: Context) -> None:
        self.cx = cx
        self._helpers: defaultdict[object, _Helper] = defaultdict(_Helper)
        self._sizes: dict[ast.AST, int] = {}
        self._lowered = self._count = 0
        self._statuses = Statuses()
        self._loop_depth = 0

    def call(self, function: Function, arguments: Mapping[str, Value], inline: Inline) -> Value:
        if function.source.internal:
            return self._call_library(function, arguments, inline)
        cx, helper, node = self.cx, self._helpers[closure_of(function)], function.source.node
        place = *cx.callers, cx.span
        if place not in helper.copies and self._is_due(helper) and cx.scope.target != "fpga" and not _accumulates(cx):
            # A recursive helper's callers know only of the stores that stand in it.
            hides_writes = cx.scope.target == "cpu" and cx.scope.recursive_at is None
            may_call = helper.is_pure or (hides_writes and summaries.is_placed_alike(cx, arguments.values()))
            if may_call and (value := self._try(helper, function, arguments, inline)):
                return value
        if node not in self._sizes:
            self._sizes[node] = sum(1 for _ in ast.walk(node))
        before, start, state = self._lowered, len(cx.body), cx.state
        self._lowered += self._sizes[node]
        value = inline(arguments)
        helper.size = helper.copies[place] = self._lowered - before
        helper.sample = cx.body[start:]
        if helper.size >= _LEAST_SIZE and any(cx.state.get(owner) != scope for owner, scope in state.items()):
            helper.limit = float("inf")  # It sets fields or outer variables.
        return value

    def _call_library(self, function: Function, arguments: Mapping[str, Value], inline: Inline) -> Value:
        """Only helpers of containers and strings are outlined, as any other may want lanes, threads or a device."""
        cx, held = self.cx, contents(arguments.values())
        if cx.scope.target != "cpu" or not (
            cx.inputs.heap.by_site and any(isinstance(x, Store | String) for x in held)
        ):
            return inline(arguments)
        helper = self._helpers[function.source, *map(type, arguments.values())]
        # A call costs little beside a large helper's own loop, and nothing in a lowering that is to be done again.
        is_long = helper.size >= _MANY_STATEMENTS and _has_loop(function.source.node)
        is_hot = self._loop_depth and not (is_long or cx.inputs.heap.is_stale)
        stays = is_hot and sum(helper.copies.values()) < _MOST_STATEMENTS_IN_LOOPS
        if helper.size >= _LEAST_STATEMENTS and not stays:
            if helper.limit is None:
                helper.limit = 0 if all(map(_suits_library, walk.statements(resolve(helper.sample)))) else float("inf")
            if not helper.limit and (value := self._try(helper, function, arguments, inline)):
                return value
        start = len(cx.body)
        value = inline(arguments)
        helper.sample = cx.body[start:]
        helper.size = size(helper.sample)
        helper.copies[len(helper.copies)] = helper.size if self._loop_depth else 0
        return value

    @contextmanager
    def repeating(self) -> Iterator[None]:
        """Round a loop's body."""
        self._loop_depth += 1
        try:
            yield
        finally:
            self._loop_depth -= 1

    def _try(self, helper: _Helper, function: Function, arguments: Mapping[str, Value], inline: Inline) -> Value | None:
        try:
            with self.cx.inputs.locations.recurring(), self.repeating():
                return self._apply(helper, function, arguments, inline)
        except CompileError:
            # It may need an argument to be a constant. If the fault is the user's, inlining reports it.
            helper.limit = float("inf")
            return None

    def _is_due(self, helper: _Helper) -> bool:
        if len(helper.copies) < 2 or helper.size < _LEAST_SIZE or sum(helper.copies.values()) <= _MOST_INLINED:
            return False
        if helper.limit is None:
            inside = list(walk.statements(resolve(helper.sample)))
            loops = any(isinstance(stmt, ir.For) and not is_short(stmt) for stmt in inside)
            most = _MOST_INLINED_FOR_SPEED if loops or helper.size < _LARGE else _MOST_INLINED
            helper.is_pure = all(map(self._is_pure, inside))
            # A procedure's loops get no lanes or threads, and it keeps the loops round it out of lanes.
            others = _MOST_INLINED_FOR_SPEED if not loops and all(map(summaries.has_summary, inside)) else float("inf")
            helper.limit = most if helper.is_pure else others
        return sum(helper.copies.values()) > helper.limit

    def _is_pure(self, stmt: ir.Stmt) -> bool:
        inputs = self.cx.inputs
        match stmt:
            case ir.Load(array=array):
                return array.buffer in inputs.parameters and _name(array) not in inputs.knowledge.written
            case ir.For():
                return stmt.is_users and stmt.order is ir.Order.SEQUENTIAL
        return summaries.is_plain(stmt)

    def _apply(self, helper: _Helper, function: Function, arguments: Mapping[str, Value], inline: Inline) -> Value:
        cx = self.cx
        passed = Tuple((function, recursion_abi.pack(cx, itself, Dict.of(arguments))))
        merger, general = generalise_call(cx, passed, helper.pool)
        named = cast(Dict, cast(Tuple, general).items[1])
        private = frozenset(variable for variable in cx.scope.private if variable[0] in merger.state)
        with cx.within(parallel_depth=0, recursive_at=0, private=private):
            key = named, merger.state, cx.scope
            instance = next((each for each in helper.instances if each.key == key), None)
            if instance is None:
                self._require(len(helper.instances) < _MOST_INSTANCES)
                helper.instances.append(instance := self._define(helper, function, key, named, merger, inline))
        given = walk.Substitution({var: inputs[0] for var, inputs in merger.inputs.items()})
        callee, results = instance.function, tuple(output.fresh() for output in instance.outputs)
        status = tuple(Var("status", type) for type in callee.results[len(results) :])
        args = tuple(map(given, callee.parameters))
        self._lowered += 0 if function.source.internal else helper.size
        if instance.is_pure:
            cx.emit(ir.Apply(callee, args, (*results, *status), instance.reads))
        else:
            self._require(not instance.writes or summaries.are_apart(cx, instance.reads, given))
            reads, writes = (summaries.for_caller(cx, arrays, given) for arrays in (instance.reads, instance.writes))
            cx.emit(ir.Procedure(callee.name, args, (*results, *status), reads, writes, callee=callee))
        self._statuses.report(cx, instance.groups, status, callee.span if function.source.internal else None)
        given.mapping.update(zip(instance.outputs, results))
        return recursion_abi.unpack(cx, [], False, self._with_parts(instance.value, given))

    def _define(
        self, helper: _Helper, function: Function, key: object, named: Dict, merger: Merger, inline: Inline
    ) -> _Instance:
        cx, owners, statements = self.cx, set[int](), list[ir.Stmt]()

        def see(part: Object | View) -> Value:
            """The caller gets new objects, so none may have another name."""
            self._require(isinstance(part, Object))
            assert isinstance(part, Object)
            self._require(is_frozen(part.cls) or not (part.owner in cx.inputs.sealed or part.owner in owners))
            owners.add(part.owner)
            return part

        def lower() -> Value:
            cx.state = merger.state
            value = inline(dict(zip(named.keys, map(partial(recursion_abi.unpack, cx, [], True), named.items))))
            kept = filter(lambda owner: owner in merger.state or cx.inputs.is_input(owner), cx.state)
            self._require(all(cx.state[owner] == merger.state.get(owner) for owner in kept))
            return recursion_abi.pack(cx, see, value)

        callers, cx.callers, lowered = cx.callers, [], self._lowered
        try:
            end = cx.attempt(lower, statements)
        finally:
            cx.callers, self._lowered = callers, lowered
        body = walk.rewrite(resolve(statements), lambda s: s.written_out() if isinstance(s, heap.Append) else s)
        inside = list(walk.statements(body))
        may_touch = _suits_library if function.source.internal else summaries.has_summary
        suits = self._is_pure if helper.is_pure else may_touch
        self._require(end and all(map(_is_numbers, contents([end.value]))) and all(map(suits, inside)))
        # That stands for a recursive call whose type is not known yet, and will be lowered again.
        self._require(not any(isinstance(s, ir.Check) and s.fault.kind is RecursionError for s in inside))
        assert end
        outputs: dict[Expr, Var] = {}
        value = self._with_parts(end.value, _callers_share(body, outputs))
        body, values, groups = self._statuses.total(body, list(outputs))
        body = *body, ir.Return(tuple(values))
        parameters = ordered(walk.free_vars(body))
        known = cx.inputs.parameters.union(merger.inputs, summaries.heap_variables(cx))
        self._require(known.issuperset(parameters) and not walk.exits(body))
        self._count += 1
        name, types = f"{function.source.name.strip('<>')}_{self._count}", tuple(value.type for value in values)
        reads, writes = summaries.touched(inside)
        reads = tuple(dict.fromkeys(reads + writes))
        self._require(walk.variables(array.buffer for array in reads) <= known)
        defined = ir.Function(name, tuple(parameters), types, body, cx.span)
        return _Instance(key, defined, value, list(outputs.values()), groups, reads, writes, helper.is_pure)

    def _with_parts(self, value: Value, change: Callable[[Expr], Expr]) -> Value:
        merger = Merger(self.cx.inputs, self.cx.decide, [self.cx.state], 0)
        merger.choose = lambda parts: change(parts[0])
        return merger.value([value], ())

    def _require(self, holds: object) -> None:
        if not holds:
            self.cx.refuse("this helper cannot be outlined", "")

    def finish(self, program: Callable[[], tuple[ir.Body, tuple[ir.Function, ...]]]) -> None:
        """Start again if an outlined helper reads an array that turned out to be written."""
        cx = self.cx
        instances = (each for helper in self._helpers.values() for each in helper.instances)
        read = {array for each in instances if each.is_pure for array in each.reads}
        body, functions = program() if read else ((), ())
        _, arrays = summaries.touched(walk.statements((*body, *(stmt for f in functions for stmt in f.body))))
        buffers = {array.buffer for array in arrays} - cx.allocated
        # A variable that holds different arrays on different paths may be any of them.
        if written := {_name(a) for a in read if a.buffer in buffers or not buffers <= cx.inputs.parameters}:
            cx.inputs.knowledge.written |= written
            raise LowerAgain


@cache
def _has_loop(node: ast.AST) -> bool:
    return any(isinstance(inner, ast.For | ast.While) for inner in ast.walk(node))


def _suits_library(stmt: ir.Stmt) -> bool:
    """An exception's values, such as a missing key, could not all go into a status."""
    return summaries.has_summary(stmt) and not (isinstance(stmt, ir.Return) and stmt.values)


def _accumulates(cx: Context) -> bool:
    """Whether this is the call in a loop's `s = f(s, x)`, which may be a reduction."""
    loops = (node for node in ast.walk(cx.frame.function.source.node) if isinstance(node, ast.For))
    steps = (node for loop in loops for node in ast.walk(loop) if isinstance(node, ast.Assign))
    return any(_names(step.targets[0]) & _names(step.value) for step in steps if step.value is cx.node)


def _names(node: ast.expr) -> set[str]:
    parts = node.args if isinstance(node, ast.Call) else node.elts if isinstance(node, ast.Tuple) else [node]
    return {part.id for part in parts if isinstance(part, ast.Name)}


def _name(array: ir.Array) -> str:
    """It is alike in every lowering."""
    return getattr(array.buffer, "name", "")


def _is_numbers(value: Value) -> bool:
    is_object = isinstance(value, Bound) and isinstance(value.function, recursion_abi.Fields)
    return is_object or isinstance(value, Scalar | Choice | Tuple | Dict | Constant | Row)


def _callers_share(body: ir.Body, outputs: dict[Expr, Var]) -> Callable[[Expr], Expr]:
    """Gives a result in terms of the arguments and of `outputs`, to which it adds what the function must give."""
    inside, lets = walk.defined_in(body), {stmt.var: stmt.value for stmt in body if isinstance(stmt, ir.Let)}

    def stays(expr: Expr, depth: int) -> bool:
        if isinstance(expr, Var):
            return stays(lets[expr], depth) if expr in lets else expr not in inside
        is_cheap = not (isinstance(expr, Op) and expr.operation.has_formula)
        return depth > 0 and is_cheap and any(stays(arg, depth - 1) for arg in expr.args)

    def share(expr: Expr, depth: int = _DEEPEST_KEPT) -> Expr:
        if expr.free and not stays(expr, depth):
            return outputs.setdefault(expr, Var("value", expr.type, expr.low, expr.high))
        if isinstance(expr, Var) and expr in lets:
            return share(lets[expr], depth)
        return walk.with_args(expr, tuple(share(arg, depth - 1) for arg in expr.args))

    return share
