"""tqdm's bars and rich's `track`. Python makes and draws a bar, and compiled code loops over its items."""

import ast
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from offload.ir import ops
from offload.memory.meters import Tracked, bar_over
from offload.rewrite.boundary.guests import is_bar
from offload.rewrite.calls import host_results
from offload.rewrite.calls.guests import ask, decline, model
from offload.rewrite.containers import iteration, iterators, meters
from offload.rewrite.context import Context
from offload.rewrite.core.registry import member, register
from offload.rewrite.core.values import (
    NONE,
    Choice,
    Guest,
    Native,
    Opaque,
    Range,
    Scalar,
    Space,
    Tuple,
    Value,
    View,
    class_of,
    constant,
    contents,
    known,
    python,
)
from offload.rewrite.objects.exports import call_python
from offload.rewrite.source.scopes import bound_names, jumps_out

# These only draw, and give nothing.
_DRAWING = ("set_description", "set_description_str", "set_postfix", "set_postfix_str", "write", "clear")


@member(Tracked)
def _make(cx: Context, maker: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Any:
    """The bar that this call makes, if it makes one, and its items are not Python's."""
    home, name, keywords = str(getattr(maker, "__module__", "")), getattr(maker, "__name__", ""), dict(keywords)
    is_track, is_range = (home, name) == ("rich.progress", "track"), home.startswith("tqdm") and name == "trange"
    if not (is_track or is_range or is_bar(maker)) or any(type(x) is Opaque for x in contents(args)):
        return None
    if cx.scope.parallel_depth:
        meters.refuse_in_parallel(cx)
    make: Any = partial(Tracked, maker) if is_track else maker
    if is_range:
        items = cx.run(range, *args)
    else:
        items = args[0] if args else keywords.pop("sequence" if is_track else "iterable", NONE)
        shown = items.ranges[0] if isinstance(items, Space) and not items.tuples else items
        if shown != NONE and not isinstance(shown, Range | View):
            make, shown = partial(bar_over, make), cx.run(len, items) if hasattr(class_of(items), "__len__") else NONE
        args = [shown, *args[1:]]
    result = host_results.anything(cx, "bar")
    call_python(cx, name, partial(_boxed, result.encode, make), args, keywords, result.results, "host")
    box = result.value()
    assert isinstance(box, Opaque)
    cls, family = (Tracked, "track") if is_track else (sys.modules["tqdm.std"].tqdm, "tqdm")
    return Guest(box.key, box.token, None, "bar", cls, family, items=items)


def _boxed(encode: Any, make: Any, /, *args: Any, **keywords: Any) -> Any:
    return encode(make(*args, **keywords), None)


def _items(bar: Any) -> Any:
    return ask(bar, getattr, "iterable")


def _iterate(cx: Context, bar: Guest) -> Value:
    return _metered(cx, cx.run(_items, bar) if bar.ref else bar.items, bar, python(1), True)


def _metered(cx: Context, items: Value, bar: Value, step: Value, closes: bool) -> Value:
    entry = Tuple((bar, step, constant(closes)))
    if isinstance(items := iteration.opened(cx, items), Space):
        return replace(items, bars=(*items.bars, entry))
    return iteration.adapter(cx, iterators.metered, entry, items)


@member(meters.Metering)
def _loop(cx: Context, node: ast.For, items: Value) -> Any:
    """What a `for` goes over, and its body. If each iteration calls `bar.update(k)`, the loop moves the bar instead."""
    items, body = iteration.opened(cx, items) if isinstance(items, Guest) else items, node.body
    assigned = bound_names([node])
    steady = {name: value for name, value in cx.state.get(cx.frame.owner, {}).items() if name not in assigned}
    # A loop in order must show each update in its place to what reads the bar, or catches an error after it.
    in_order = not (isinstance(items, Space) and items.parallel)
    stays = isinstance(items, Opaque | Choice) or (in_order and cx.inputs.knowledge.bars_are_read)
    for stmt in () if stays else body[-1:] if in_order and cx.scope.handlers else body:
        match stmt:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "update"), [] | [_] as args, [])):
                bar, given = steady.get(name), args[0] if args else ast.Constant(1)
                step = constant(given.value) if isinstance(given, ast.Constant) else steady.get(ast.unparse(given))
                if _is_tqdm(bar) and isinstance(step, Scalar) and step.kind == "i" and _runs_once(stmt, body, name):
                    items, body = _metered(cx, items, steady[name], step, False), [x for x in body if x is not stmt]
    return items, body


def _is_tqdm(value: Value | None) -> bool:
    return isinstance(value, Guest) and value.family == "tqdm"


def _runs_once(update: ast.stmt, body: Sequence[ast.stmt], name: str) -> bool:
    """Whether each iteration that ends calls it, no other does, and nothing in the loop reads the bar's count."""
    place = body.index(update)
    if jumps_out(body[place:]) or any(isinstance(jump, ast.Continue) for jump in jumps_out(body[:place])):
        return False
    nodes = [node for stmt in body if stmt is not update for node in ast.walk(stmt)]
    drawn = [node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in _DRAWING]
    return all(node in drawn for node in nodes if isinstance(node, ast.Name) and node.id == name)


def _tell(name: str, cx: Context, bar: Guest, /, *args: Value, **keywords: Value) -> Value:
    """A host node that can change nothing that compiled code reads, and so costs little."""
    if cx.scope.parallel_depth or (name in ("update", "refresh") and not host_results.statement_of(cx, ast.Expr)):
        cx.run(decline)
    call_python(cx, name, partial(_call, name), (bar, *args), keywords, kind="host")
    return NONE


def _call(name: str, bar: Any, /, *args: Any, **keywords: Any) -> None:
    getattr(bar, name)(*args, **keywords)


# The call closes the bar if an error ends it, so the block needs no handler, which would put its loops in order.
@member(ast.With)
def _enter(cx: Context, bar: Value) -> Any:
    """Gives what closes the bar, if this is one."""
    return meters.Metering(cx, [Tuple((bar, python(0), constant(True)))]).end if _is_tqdm(bar) else None


_ITERABLE = {"__iter__": partial(_iterate)}
_TOLD = {name: partial(_tell, name) for name in (*_DRAWING, "update", "refresh", "reset", "close")}
model("track")(type("Track", (), _ITERABLE))
model("tqdm")(type("Bar", (), _ITERABLE | _TOLD))


@register(iterators.begin_metering)
def _begin(cx: Context, entry: Value) -> Value:
    return Native(partial(_step, meters.Metering(cx, [entry])))


def _step(metering: meters.Metering, cx: Context, is_done: Scalar) -> Value:
    metering.end() if known(is_done) else metering.pace(ops.ONE)
    return NONE
