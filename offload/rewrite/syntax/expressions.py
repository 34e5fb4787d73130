"""Python's expressions, in Python's order of evaluation."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from offload.errors import CompileError
from offload.ir import ops
from offload.ir.expr import Expr, Var
from offload.memory.holdings import code_objects
from offload.rewrite.containers import iteration, listing, primitive, stores, subclasses, subscripts
from offload.rewrite.containers.iteration import Consumer
from offload.rewrite.containers.list_writes import new_list
from offload.rewrite.context import Context
from offload.rewrite.core import registry
from offload.rewrite.core.builder import Join, keep_all
from offload.rewrite.core.formats import NeedsNumPy
from offload.rewrite.core.values import (
    NONE,
    Adapter,
    Choice,
    Constant,
    Dict,
    Frame,
    Function,
    NotConstant,
    Scalar,
    Slice,
    State,
    Store,
    String,
    Table,
    Text,
    Tuple,
    Value,
    View,
    constant,
    describe,
    itself,
    known,
    python,
)
from offload.rewrite.objects import attributes, operators, texts
from offload.rewrite.source.restrictions import USE_HOST
from offload.rewrite.source.scopes import alternatives, bound_names, read_names, spelt_out
from offload.rewrite.syntax import modular
from offload.rewrite.syntax.names import read_name, write_name
from offload.rewrite.syntax.narrowing import is_not_none, narrow, only

_DEEPEST = 24
_LONGEST_NESTED = 64


def locate(cx: Context, node: ast.AST) -> None:
    source, cx.node = cx.frame.function.source, node
    if not source.internal:
        cx.span = source.span(node, cx.callers)


def evaluate(cx: Context, node: ast.expr) -> Value:
    locate(cx, node)
    lower: Callable[[Context, Any], Value] | None = _LOWER.get(type(node))
    if lower is None:
        cx.refuse(f"a {type(node).__name__} expression cannot be compiled", USE_HOST)
    if (
        not (places := cx.inputs.knowledge.handed_over)
        or cx.site().calls not in places
        or cx.frame.function.source.internal
    ):
        return lower(cx, node)
    if isinstance(node, ast.ListComp):
        made = cx.in_python(list)
        append = cx.in_python(getattr, made, Constant("append"))
        iteration.for_each(cx, _generator(cx, node), Consumer(lambda item: cx.call(append, (item,))))  # type: ignore[arg-type]
        return made
    if isinstance(node, ast.List) and not any(isinstance(item, ast.Starred) for item in node.elts):
        return cx.in_python(list, Tuple(tuple(_operands(cx, node, *node.elts))))  # A store could not hold them all.
    value = lower(cx, node)
    return cx.in_python(itself, value) if isinstance(value, Store | Tuple | Table | Dict) else value


def _operands(cx: Context, parent: ast.AST, *nodes: ast.expr) -> list[Value]:
    values = [evaluate(cx, node) for node in nodes]
    locate(cx, parent)
    return values


def _binary(cx: Context, node: ast.BinOp) -> Value:
    if leaves := modular.leaves_of(node):
        return modular.lower(cx, node, dict(zip(leaves, _operands(cx, node, *leaves))))
    # Long sums lean left: walk down them in a loop, to stay clear of the recursion limit.
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    value = evaluate(cx, chain[-1].left)
    for link in reversed(chain):
        value = operators.binary(
            cx, operators.OPERATORS[type(link.op).__name__], value, *_operands(cx, link, link.right)
        )
        if isinstance(value, Scalar) and value.expr.depth > _DEEPEST:
            value = replace(value, parts=tuple(cx.let("value", part) for part in value.parts))
    return value


def _unary(cx: Context, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return python(ops.not_(condition(cx, node.operand)))
    return operators.unary(cx, operators.OPERATORS[type(node.op).__name__], *_operands(cx, node, node.operand))


def _balanced(node: ast.BoolOp) -> ast.BoolOp:
    """`a or b or c or d` is `(a or b) or (c or d)`, which nests less deeply."""
    if (count := len(node.values)) <= _LONGEST_NESTED:
        return node
    halves = (ast.BoolOp(node.op, half) for half in (node.values[: count // 2], node.values[count // 2 :]))
    return ast.copy_location(ast.BoolOp(node.op, [ast.copy_location(half, node) for half in halves]), node)


def _boolean(cx: Context, node: ast.BoolOp, first: int = 0) -> Value:
    node = _balanced(node)
    value = evaluate(cx, node.values[first])
    if first == len(node.values) - 1:
        return value
    holds, rest = operators.truth(cx, value), partial(_boolean, cx, node, first + 1)
    if isinstance(node.op, ast.And):
        return cx.branch(holds, rest, lambda: value)
    return cx.branch(holds, lambda: only(cx, value, is_not_none), rest)


def condition(cx: Context, node: ast.expr) -> Expr:
    """Only the truth of an expression, so that the operands of `and` and `or` need no common type."""
    if isinstance(node, ast.BoolOp):
        return _all_or_any(cx, _balanced(node).values, isinstance(node.op, ast.And))
    return operators.truth(cx, *_operands(cx, node, node))


def _all_or_any(cx: Context, tests: Sequence[ast.expr], every: bool) -> Expr:
    first = condition(cx, tests[0])
    if len(tests) == 1:
        return first

    def rest() -> Value:
        narrow(cx, tests[0], every)
        return python(_all_or_any(cx, tests[1:], every))

    return operators.truth(cx, cx.branch(first if every else ops.not_(first), rest, lambda: constant(not every)))


def _compare(cx: Context, node: ast.Compare, left: Value | None = None, at: int = 0) -> Value:
    left = left or evaluate(cx, node.left)
    (right,), op = _operands(cx, node, node.comparators[at]), node.ops[at]
    if isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
        identity = isinstance(op, ast.Is | ast.IsNot)
        found = operators.identical(cx, left, right) if identity else operators.contains(cx, right, left)
        result: Value = python(ops.not_(found) if isinstance(op, ast.IsNot | ast.NotIn) else found)
    else:
        result = operators.binary(cx, operators.OPERATORS[type(op).__name__], left, right)
    if at == len(node.ops) - 1:
        return result
    return cx.branch(operators.truth(cx, result), lambda: _compare(cx, node, right, at + 1), lambda: result)


def _conditional(cx: Context, node: ast.IfExp) -> Value:
    return choose(cx, node, partial(evaluate, cx), keep_all)


def choose(
    cx: Context, node: ast.If | ast.IfExp, lower: Callable[[Any], Value | None], tidy: Callable[[State], State]
) -> Value:
    """A long chain of `elif`s becomes a flat list of tests that jump to its end, as all later stages recurse."""

    def side(link: ast.If | ast.IfExp, holds: bool) -> Value | None:
        narrow(cx, link.test, holds)
        return lower(link.body if holds else link.orelse)

    def in_turn(end: Join) -> Value | None:
        def taken(link: ast.If | ast.IfExp) -> None:
            cx.jump(end, side(link, True) or NONE)

        for link in chain:
            cx.branch(condition(cx, link.test), partial(taken, link), partial(narrow, cx, link.test, False))
        return lower(chain[-1].orelse)

    chain = list(alternatives(node))
    if len(chain) > _LONGEST_NESTED:
        return cx.joined("chosen", in_turn, tidy)
    return cx.branch(condition(cx, node.test), partial(side, node, True), partial(side, node, False), tidy)


def _spread(cx: Context, nodes: Sequence[ast.expr]) -> tuple[Value, ...]:
    values: list[Value] = []
    for node in nodes:
        values += (
            iteration.unpack(cx, evaluate(cx, node.value)) if isinstance(node, ast.Starred) else [evaluate(cx, node)]
        )
    return tuple(values)


def _keywords(cx: Context, pairs: Sequence[tuple[str | None, ast.expr]]) -> dict[Any, Value]:
    entries: dict[Any, Value] = {}
    for key, node in pairs:
        value = evaluate(cx, node)
        if key is not None:
            entries[key] = value
        elif isinstance(mapping := subclasses.as_builtin(cx, value), Dict):
            entries.update(cx.inputs.current(cx.state, mapping).entries)
        else:
            cx.refuse(f"`**` on {describe(value)} cannot be compiled", "pass the keywords one by one")
    return entries


def _dictionary(cx: Context, node: ast.Dict) -> Value:
    site, entries = cx.site(), dict[Any, Value]()
    table = registry.FUNCTIONS[dict, primitive.new](cx) if site in cx.inputs.heap.promoted else None
    for part, item in zip(node.keys, node.values):
        key, value = part and evaluate(cx, part), evaluate(cx, item)
        locate(cx, node)
        if table and key:
            subscripts.set_item(cx, table, key, value)
        elif table:
            cx.call(attributes.get_attribute(cx, table, "update"), (subclasses.as_builtin(cx, value),))
        elif key:
            try:
                entries[known(key)] = value
            except NotConstant:
                cx.inputs.heap.promote(site)
        elif isinstance(mapping := subclasses.as_builtin(cx, value), Dict):
            entries.update(cx.inputs.current(cx.state, mapping).entries)
        else:
            cx.inputs.heap.promote(site)
    return table or replace(Dict.of(entries), site=site)


@lru_cache
def _as_clauses(node: ast.DictComp | ast.SetComp) -> ast.ListComp:
    item = node.elt if isinstance(node, ast.SetComp) else ast.copy_location(ast.Tuple([node.key, node.value]), node)
    return ast.copy_location(ast.ListComp(item, node.generators), node)


def _table_comprehension(cx: Context, node: ast.DictComp | ast.SetComp) -> Value:
    generator = _generator(cx, _as_clauses(node))
    locate(cx, node)
    return cx.run(set if isinstance(node, ast.SetComp) else dict, generator)


def arguments_of(cx: Context, node: ast.Call) -> tuple[Sequence[Value], dict[str, Value]]:
    args = _spread(cx, node.args)
    keywords = _keywords(cx, [(keyword.arg, keyword.value) for keyword in node.keywords])
    locate(cx, node)
    return args, keywords


def _call(cx: Context, node: ast.Call) -> Value:
    method = node.func if isinstance(node.func, ast.Attribute) else None
    callee = evaluate(cx, method.value if method else node.func)
    name = cx.frame.function.source.mangle(method.attr) if method else None
    # A method of one of several objects is looked up in each one's branch, with no function value in between.
    receiver = callee
    if method and not isinstance(callee, Choice):
        locate(cx, method)
        callee, name = attributes.get_attribute(cx, callee, name or ""), None
    match node:
        case ast.Call(_, [ast.Starred(spread)], named) if entry := _on_any_number(callee):
            rows, keywords = evaluate(cx, spread), _keywords(cx, [(each.arg, each.value) for each in named])
            locate(cx, node)
            return cx.each(rows, lambda option: _with_all(cx, callee, entry, option, keywords))
    args, keywords = arguments_of(cx, node)
    if method and cx.has_opaque(*args, *keywords.values()) and isinstance(receiver, Scalar | View | String | Text):
        callee = cx.in_python(getattr, receiver, Constant(method.attr))
    if name is None:
        return cx.call(callee, args, keywords)
    return cx.each(callee, lambda receiver: cx.call(attributes.get_attribute(cx, receiver, name), args, keywords))


def _on_any_number(callee: Value) -> registry.Entry | None:
    """What takes the place of `callee(*rows)`, given a list of the rows."""
    return registry.lookup((callee.value, ast.Starred)) if isinstance(callee, Constant) else None


def _with_all(cx: Context, callee: Value, entry: registry.Entry, rows: Value, keywords: dict[str, Value]) -> Value:
    is_counted = isinstance(rows, Tuple | View) or (isinstance(rows, Table) and cx.binding.is_decided(rows.length))
    if is_counted or registry.mismatch(entry, [rows], keywords):
        return cx.call(callee, iteration.unpack(cx, rows), keywords)
    return entry(cx, cx.run(list, rows), **keywords)


def _attribute(cx: Context, node: ast.Attribute) -> Value:
    (value,) = _operands(cx, node, node.value)
    return attributes.get_attribute(cx, value, cx.frame.function.source.mangle(node.attr))


def _slice(cx: Context, node: ast.Slice) -> Value:
    return Slice(*(evaluate(cx, part) if part else NONE for part in (node.lower, node.upper, node.step)))


def _named(cx: Context, node: ast.NamedExpr) -> Value:
    assign(cx, node.target, evaluate(cx, node.value))
    return read_name(cx, node.target.id)


def _joined(cx: Context, node: ast.JoinedStr) -> Value:
    return texts.make(cx, str.join, Constant(""), Tuple(tuple(_operands(cx, node, *node.values))))


def _formatted(cx: Context, node: ast.FormattedValue) -> Value:
    value, spec = evaluate(cx, node.value), evaluate(cx, node.format_spec) if node.format_spec else Constant("")
    convert: Any = {"s": str, "r": repr, "a": ascii}.get(chr(max(node.conversion, 0)))
    locate(cx, node)
    return texts.make(cx, format, texts.make(cx, convert, value) if convert else value, spec)


def define(cx: Context, node: ast.Lambda | ast.FunctionDef) -> Value:
    arguments, outer = node.args, cx.frame.function
    positional = (arguments.posonlyargs + arguments.args)[::-1]
    pairs = [*zip(positional, arguments.defaults[::-1])][::-1] + [*zip(arguments.kwonlyargs, arguments.kw_defaults)]
    defaults = {parameter.arg: evaluate(cx, default) for parameter, default in pairs if default}
    return Function(outer.source.nested(node), outer.live, cx.frame, Dict.of(defaults))


def assign(cx: Context, target: ast.expr, value: Value) -> None:
    locate(cx, target)
    match target:
        case ast.Name(name):
            write_name(cx, name, value)
        case ast.Attribute(owner, name):
            (instance,) = _operands(cx, target, owner)
            attributes.set_attribute(cx, instance, cx.frame.function.source.mangle(name), value)
        case ast.Subscript(owner, key):
            container, index = _operands(cx, target, owner, key)
            subscripts.set_item(cx, container, index, value)
        case ast.Tuple(parts) | ast.List(parts):
            star = next((k for k, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
            if star is not None and type(value) is Choice:
                cx.each(value, partial(assign, cx, target))
                return
            if star is not None and not isinstance(value, Tuple | View | Dict | Constant):
                value = value if isinstance(value, Store | Table) else listing.listed(cx, value)
                value = cx.run(_split, value, star, len(parts) - star - 1)
                parts, star = [part.value if isinstance(part, ast.Starred) else part for part in parts], None
            items = iteration.unpack(cx, value, len(parts) if star is None else None)
            if star is not None:
                if len(items) < len(parts) - 1:
                    cx.fail(ValueError, "not enough values to unpack")
                rest = slice(star, len(items) - len(parts) + star + 1)
                items[rest] = [new_list(cx, Tuple(tuple(items[rest])))]
            for part, item in zip(parts, items):
                assign(cx, part.value if isinstance(part, ast.Starred) else part, item)


def _split(items: Any, before: int, after: int) -> Any:
    if len(items) < before + after:
        raise ValueError("not enough values to unpack")
    rest = list(items)[before : len(items) - after]
    return *(items[k] for k in range(before)), rest, *(items[k - after] for k in range(after))


@contextmanager
def inside(cx: Context, frame: Frame) -> Iterator[None]:
    outer, cx.frame = (cx.frame, cx.span, cx.node), frame
    try:
        yield
    except NeedsNumPy as error:
        error.spans = error.spans or (cx.span,)
        raise
    finally:
        cx.frame, cx.span, cx.node = outer


def _generator(cx: Context, node: ast.GeneratorExp | ast.ListComp) -> Value:
    return iteration.adapter(cx, _Clauses(node), evaluate(cx, node.generators[0].iter))


def _sequence(cx: Context, node: ast.List | ast.Tuple) -> Value:
    """It is a store if the number of items that a `*` gives is not known when compiling."""
    made, items, kinds = None, list[Value](), cx.inputs.heap
    for item in node.elts:
        is_starred = isinstance(item, ast.Starred)
        value = evaluate(cx, item.value if isinstance(item, ast.Starred) else item)
        locate(cx, node)
        if made or (is_starred and (isinstance(value, Store) or cx.site() in kinds.promoted)):
            made = made or stores.filled(cx, Tuple(tuple(items)))
            cx.call(attributes.get_attribute(cx, made, "extend" if is_starred else "append"), [value])
            continue
        try:
            items += iteration.unpack(cx, value) if is_starred else [value]
        except CompileError:
            if cx.scope.target == "fpga":
                raise
            locate(cx, node)
            kinds.promote(cx.site())
    locate(cx, node)
    if isinstance(node, ast.Tuple):
        return replace(made, cls=tuple) if made else Tuple(tuple(items))
    return made or new_list(cx, Tuple(tuple(items)))


def _set(cx: Context, node: ast.Set) -> Value:
    if any(isinstance(item, ast.Starred) for item in node.elts):
        made = cx.run(set)
        for item in node.elts:
            name, part = ("update", item.value) if isinstance(item, ast.Starred) else ("add", item)
            cx.call(attributes.get_attribute(cx, made, name), _operands(cx, node, part))
        return made
    site, items = cx.site(), _fixed_set(cx, node)
    locate(cx, node)
    if site not in cx.inputs.heap.promoted or not isinstance(items, Tuple):
        return replace(items, site=site) if isinstance(items, Tuple) else items
    if items.ref and len(node.elts) > 2:  # CPython copies those from a constant, and does not add them one by one.
        return cx.run(set, _fixed_set(cx, node, copied=False))
    return cx.run(set, Tuple(_spread(cx, node.elts) if items.ref else items.items))


def _fixed_set(cx: Context, node: ast.Set, copied: bool = True) -> Value:
    """Python itself builds a set of literals, which settles its order and drops its repeats."""
    parts = (part for item in node.elts for part in ast.walk(item))
    if not all(isinstance(part, ast.Constant | ast.UnaryOp | ast.unaryop) for part in parts):
        return Tuple(_spread(cx, node.elts), set)
    made, function = eval(compile(ast.Expression(node), "<set>", "eval")), cx.frame.function
    # CPython keeps most as a frozenset in the code, whose order differs once that has been through a .pyc file.
    constants = (item for code in code_objects(function.live.value.__code__) for item in code.co_consts)
    spelt = set(map(repr, made))
    kept = next((item for item in constants if type(item) is frozenset and set(map(repr, item)) == spelt), None)
    is_looped = any(getattr(loop, "iter", None) is node for loop in ast.walk(function.source.node))
    if kept is not None and (is_looped or not copied):
        return cx.inputs.fixed(kept)
    return cx.inputs.fixed(set(kept) if kept is not None and len(node.elts) > 2 else made)


def _comprehension(cx: Context, node: ast.ListComp) -> Value:
    generator = _generator(cx, node)
    locate(cx, node)
    return listing.listed(cx, generator)


def _frame_of(generator: Adapter) -> Frame:
    parent, targets = generator.frame, (clause.target for clause in generator.kind.node.generators)
    assert parent
    return Frame(parent.function, Var.next_serial(), bound_names(targets), parent)


class _Clauses(iteration.Comprehension):
    def _running(self, cx: Context, frame: Frame) -> AbstractContextManager[None]:
        is_lazy = isinstance(self.node, ast.GeneratorExp)
        return iteration.lazily(cx, not frame.function.source.internal) if is_lazy else nullcontext()

    def produce(self, cx: Context, generator: Adapter, emit: Callable[[Value], None], loop: Consumer | None) -> None:
        node, frame, caller, outer = self.node, _frame_of(generator), cx.frame, cx.scope.iterating

        def level(depth: int, source: Value | None = None) -> None:
            if depth == len(node.generators):
                value = evaluate(cx, node.elt)
                with inside(cx, caller), cx.within(iterating=outer):
                    return emit(value)
            clause = node.generators[depth]
            source, own = source or evaluate(cx, clause.iter), bound_names([clause.target])

            def visit(item: Value) -> None:
                assign(cx, clause.target, item)
                holds = _all_or_any(cx, clause.ifs, True) if clause.ifs else ops.TRUE
                if loop is None:
                    holds = operators.boolean(cx.static(python(holds), "this condition", "fill an array in a loop"))
                cx.branch(holds, lambda: level(depth + 1))

            def tidy(state: State) -> State:
                kept = {name: value for name, value in state.get(frame.owner, {}).items() if name not in own}
                return (loop.tidy if loop else dict)({**state, frame.owner: kept})

            if loop:
                iteration.for_each(cx, source, replace(loop, visit=visit, tidy=tidy, names=sorted(own)[:1]))
            else:
                for item in iteration.unpack(cx, source):
                    visit(item)

        with inside(cx, frame), self._running(cx, frame):
            level(0, generator.sources[0])

    def element(self, cx: Context, generator: Adapter, item: Value) -> Value:
        with inside(cx, frame := _frame_of(generator)), self._running(cx, frame):
            assign(cx, self.node.generators[0].target, item)
            return evaluate(cx, self.node.elt)

    def function(self, generator: Adapter) -> Value:
        assert generator.frame
        outer = generator.frame.function
        return Function(outer.source.nested(spelt_out(self.node)), outer.live, generator.frame, Dict.of({}))

    def inner_counts(self, cx: Context, generator: Adapter) -> list[Expr] | None:
        frame, start, counts = _frame_of(generator), Var.next_serial(), list[Expr | None]()
        sources, parameters = [clause.iter for clause in self.node.generators[1:]], cx.inputs.parameters
        if frame.names & read_names(sources):
            return None
        with inside(cx, frame):
            cx.attempt(lambda: counts.extend(listing.count_of(cx, evaluate(cx, source)) for source in sources), [])
        early = [n for n in counts if n is not None and all(v.serial < start or v in parameters for v in n.free)]
        return early if len(early) == len(sources) else None


_LOWER: dict[type, Callable[[Context, Any], Value]] = {
    ast.Constant: lambda cx, node: constant(node.value),
    ast.Name: lambda cx, node: read_name(cx, node.id),
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.Call: _call,
    ast.Attribute: _attribute,
    ast.Subscript: lambda cx, node: subscripts.get_item(cx, *_operands(cx, node, node.value, node.slice)),
    ast.Slice: _slice,
    ast.Tuple: _sequence,
    ast.List: _sequence,
    ast.Set: _set,
    ast.Dict: _dictionary,
    ast.DictComp: _table_comprehension,
    ast.SetComp: _table_comprehension,
    ast.NamedExpr: _named,
    ast.JoinedStr: _joined,
    ast.FormattedValue: _formatted,
    ast.Lambda: define,
    ast.GeneratorExp: _generator,
    ast.ListComp: _comprehension,
}
