"""Recording what calls reach and what variables hold, so that the node graph can give the IR the user's names."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from offload.ir.expr import Expr
from offload.ir.report import Trace
from offload.rewrite.context import Context
from offload.rewrite.core.values import Constant, Function, Object, Scalar, State, Value, View, contents


def note_call(cx: Context, function: Value) -> None:
    if cx.report.trace and isinstance(function, Constant | Function):
        # A nested function has the live object of the outermost, and is found by its name.
        live = function.value if isinstance(function, Constant) else None if function.parent else function.live.value
        cx.report.trace.callees[cx.span].append(live)


def statement(cx: Context) -> AbstractContextManager[None]:
    """Round the lowering of the statement at `cx.span`."""
    trace = cx.report.trace
    return _recording(cx, trace) if trace and not cx.frame.function.source.internal else nullcontext()


@contextmanager
def _recording(cx: Context, trace: Trace) -> Iterator[None]:
    """A field or a global is known only once it has been read."""
    key, start = cx.span.chain, cx.state
    try:
        yield
    finally:
        before, after = set(_variables(cx, start)), set(_variables(cx, cx.state))
        trace.held[key] |= before | after
        trace.changed[key] |= {name for name, _ in after - before}


def _variables(cx: Context, state: State) -> Iterator[tuple[str, Expr]]:
    locations = [each for each in cx.inputs.locations if each.initial and not each.key]

    def held(name: str, value: Value, seen: tuple[int, ...]) -> Iterator[tuple[str, Expr]]:
        for part in contents([value]):
            if isinstance(part, View | Scalar):
                yield from ((name, e) for e in ((part.base.buffer,) if isinstance(part, View) else part.parts))
            elif isinstance(part, Object) and part.owner not in seen:
                fields = {each.name: each.value({}) for each in locations if each.owner == part.owner}
                for field, inner in {**fields, **state.get(part.owner, {})}.items():
                    yield from held(f"{name}.{field}", inner, (*seen, part.owner))

    outside = (each for each in locations if each.owner in cx.inputs.locations.variables)
    variables = {each.name: each.value(state) for each in outside if not isinstance(each.initial, Scalar)}
    for frame in filter(None, (cx.frame.parent, cx.frame)):
        variables.update(state.get(frame.owner, {}))
    for name, value in variables.items():
        yield from held(name, value, ())
