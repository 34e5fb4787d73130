"""The parts that users mark: tasks, nested sections, and `parallel_loop` and `loop`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from offload.errors import DeclarationError
from offload.ir import nodes as ir
from offload.ir import poly
from offload.language.loops import loop, parallel_loop, tile_sizes
from offload.language.marks import TARGETS, Options
from offload.rewrite.boundary.domains import Domain
from offload.rewrite.containers import iteration
from offload.rewrite.containers.iteration import Consumer
from offload.rewrite.context import Context
from offload.rewrite.core.registry import composite, register
from offload.rewrite.core.values import (
    NONE,
    Constant,
    Dict,
    Function,
    Object,
    Range,
    Space,
    Tuple,
    Value,
    View,
    contents,
    type_of,
)
from offload.rewrite.objects import attributes
from offload.rewrite.syntax.names import read_name

_HINTS = ("name", "tile", "unroll", "pipeline")


def block_options(cx: Context, kind: str, given: Mapping[str, Value]) -> Options:
    """The keywords of a `with` block or a loop. `ins` and `outs` hold values."""
    options: dict[str, Any] = {"name": kind}
    for key, value in given.items():
        if key not in {field.name for field in fields(Options)}:
            cx.fail(TypeError, f"{kind}() got an unexpected keyword argument {key!r}")
        if value == NONE or key == "example":
            continue
        if key == "domain":
            options[key] = [_live_function(cx, function) for function in iteration.unpack(cx, value)]
        else:
            options[key] = iteration.unpack(cx, value) if key in ("ins", "outs") else cx.static(value, f"`{key}`")
    return Options(**options)


def _live_function(cx: Context, function: Value) -> Any:
    if isinstance(function, Function) and function.parent is None:
        cx.binding.guard("{} is {}", function.live, function.live.value)
        return function.live.value
    return cx.static(function, "a function in `domain`")


def arrays_in(cx: Context, value: Value, seen: frozenset[int] = frozenset()) -> Iterator[View]:
    for part in contents([value]):
        if isinstance(part, View):
            yield part
        elif isinstance(part, Object) and part.owner not in seen:
            for field in attributes.fields_of(cx, part).values():
                yield from arrays_in(cx, field, seen | {part.owner})


def _declared(cx: Context, entries: Any) -> tuple[ir.Array, ...] | None:
    if entries is None:
        return None
    values = []
    for entry in entries:
        path = entry.value if isinstance(entry, Constant) else entry
        if isinstance(path, str):
            root, *names = path.split(".")
            if not _is_visible(cx, root):
                raise DeclarationError(f"`{root}` is declared, but is no variable here", cx.span, "correct the name")
            entry = read_name(cx, root)
            for name in names:
                entry = attributes.get_attribute(cx, entry, name)
        values.append(entry if isinstance(entry, Value) else cx.inputs.fixed(entry))
    return tuple(dict.fromkeys(view.base for value in values for view in arrays_in(cx, value)))


def _is_visible(cx: Context, name: str) -> bool:
    live = cx.frame.function.live.value
    return name in cx.frame.names or name in live.__code__.co_freevars or name in live.__globals__


def region(cx: Context, options: Options, lower: Callable[[], Value | None], hinted: bool = True) -> Value:
    """Lower code as a `Task`, under its options."""
    if options.target not in (None, "auto", *TARGETS):
        cx.refuse(f"there is no target {options.target!r}", f"choose from {', '.join(TARGETS)}")
    follows = hinted and cx.scope.follows_hints and options.target != "auto" and not cx.scope.parallel_depth
    target = options.target if follows else None
    if target == "python":
        cx.refuse("part of a compiled section cannot run on the target 'python'", "make it a `@host` function")
    task = ir.Task(options.name or "task", (), (), target, _declared(cx, options.ins), _declared(cx, options.outs))
    outer = cx.inputs.domain
    if options.domain is not None and (outer is None or outer.functions != list(options.domain)):
        cx.inputs.domain = Domain([*options.domain, *(outer.functions if outer else ())])
    try:
        with cx.within(target=target or cx.scope.target, fastmath=cx.scope.fastmath or options.fastmath):
            return cx.task(replace(task, span=cx.span), lower)
    finally:
        cx.inputs.domain = outer


def _space(parallel: bool, cx: Context, *bounds: Value, **options: Value) -> Value:
    for key in options.keys() - {*_HINTS, *(("ins", "outs", "target", "trusted") if parallel else ())}:
        cx.fail(TypeError, f"unexpected loop option {key!r}")
    tuples = len(bounds) == 1 and issubclass(type_of(bounds[0]), tuple)
    if tuples:
        made = [part if isinstance(part, Range) else cx.run(range, part) for part in iteration.unpack(cx, bounds[0])]
    else:
        made = [cx.run(range, *bounds)]
    ranges = tuple(span for span in made if isinstance(span, Range))
    return Space(ranges, tuples, parallel, Dict.of(options), _run_space)


register(parallel_loop)(partial(_space, True))
register(loop)(partial(_space, False))


@register(np.ndindex)
def _indices(cx: Context, *shape: Value) -> Value:
    return _space(False, cx, shape[0] if len(shape) == 1 and isinstance(shape[0], Tuple) else Tuple(shape))


@composite(np.ndenumerate)
def _enumerated(array: Any) -> Any:
    return ((index, array[index]) for index in np.ndindex(array.shape))


def _run_space(cx: Context, space: Space, consumer: Consumer) -> Value:
    given = space.options.entries
    name, tile, unroll, pipeline, trusted = (cx.static(given.get(k, NONE), f"`{k}`") for k in (*_HINTS, "trusted"))
    order = ir.Order.SEQUENTIAL if not space.parallel else ir.Order.TRUSTED if trusted else ir.Order.CLAIMED
    dimensions = [iteration.items_of(cx, span) for span in space.ranges]
    if space.bars and dimensions:
        dimensions[0] = replace(dimensions[0], bars=space.bars, weight=poly.product(*(x.count for x in dimensions[1:])))
    with cx.failing_on(TypeError, ValueError):
        tiles = tile_sizes(tile, len(dimensions))
    if tiles and cx.scope.target != "cpu":
        cx.report.note(cx.span, "mapping", f"is not tiled, as {cx.scope.target} arranges iterations in its own way")
        tiles = ()

    def level(index: tuple[Value, ...]) -> None:
        depth = len(index)
        if depth == len(dimensions):
            return consumer.visit(Tuple(index) if space.tuples else index[0])
        hints = ir.Hints(name, tiles[depth] if tiles else None)
        if depth == len(dimensions) - 1:
            literal = cx.scope.target == "fpga" and bool(unroll or pipeline)
            hints = replace(hints, unroll=unroll, pipeline=pipeline, literal=literal)
        inner = replace(consumer, visit=lambda i: level((*index, i)), names=consumer.names[depth:])
        iteration.run_items(cx, dimensions[depth], inner, order, hints)

    def run() -> None:
        with cx.within(parallel_depth=cx.scope.parallel_depth + space.parallel):
            level(())

    marks = {key: value for key, value in given.items() if key in ("ins", "outs", "target")}
    if marks:
        return region(cx, replace(block_options(cx, "loop", marks), name=name or "loop"), run)
    run()
    return NONE
