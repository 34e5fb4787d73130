"""The `Host` statements by which a host program asks its frame for things. Their operands are all scalars."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.blas import BLAS
from offload.ir.expr import Expr, Var
from offload.ir.types import Type, is_plain
from offload.memory.buffers import HOST, View
from offload.targets.gpu.code import Code
from offload.targets.gpu.frame import Assertion, Frame, Product, Window
from offload.targets.gpu.state import read_slot

# The calls in progress, by the number that a host program gets as its first parameter.
FRAMES: dict[int, Frame] = {}
CALL = Var("call", Type.I64)

Values = Sequence[Expr | ir.Array]


@dataclass(frozen=True, eq=False, slots=True)
class Request(ir.Routine):
    """`subject` is what `run` knows besides its operands, for a tool that prints the host program."""

    subject: Any = None


def _request(
    name: str, run: Callable[..., Sequence[Any]], operands: Values, results: Sequence[Any] = (), subject: Any = None
) -> ir.Host:
    if getattr(run, "func", run) not in (_launch, _allocate, _product, _fetch):
        run = partial(_unrecorded, run)
    return ir.Host(Request(name, "host", run, subject), (CALL, *walk.parts(tuple(operands))), (), tuple(results))


def _unrecorded(run: Callable[..., Sequence[Any]], call: int, *words: Any) -> Sequence[Any]:
    FRAMES[call].launches = None
    return run(call, *words)


def launch(code: Code, operands: Sequence[Expr]) -> ir.Host:
    return _request(f"launch {code.name}", partial(_launch, code), tuple(map(ops.bit_pattern, operands)), subject=code)


def _launch(code: Code, call: int, *words: int) -> Sequence[Any]:
    FRAMES[call].launch(code, words)
    return ()


def chain(target: str, number: int | None) -> ir.Host:
    """Start the chain of this number, or with none, join all."""
    name = f"join on {target}" if number is None else f"chain {number} on {target}"
    return _request(name, partial(_chain, target, number), [])


def _chain(target: str, number: int | None, call: int) -> Sequence[Any]:
    if number is None:
        FRAMES[call].queues.join(target)
    else:
        FRAMES[call].start_chain(target, number)
    return ()


def allocate(array: ir.Array) -> ir.Host:
    """Like every request that gives a buffer, it gets the live ones as further operands."""
    return _request("allocate", _allocate, [ops.mul(array.size, array.unit)], [array.buffer])


def _allocate(call: int, nbytes: int, *live: int) -> Sequence[Any]:
    return (FRAMES[call].allocate(nbytes, live),)


def fetch(target: str, slots: Sequence[int], results: Sequence[Var], is_assertion: bool = False) -> ir.Host:
    """One that `is_assertion` gives a single flag, which says that the call must raise."""
    return _request(f"fetch from {target}", partial(_fetch, target, slots, results, is_assertion), [], results, slots)


def is_fetch(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Host) and getattr(stmt.routine.run, "func", None) is _fetch


def _fetch(target: str, slots: Sequence[int], results: Sequence[Var], is_assertion: bool, call: int) -> Sequence[Any]:
    frame = FRAMES[call]
    if is_assertion and frame.launches is not None and not frame.written:
        frame.launches.append(Assertion(*slots))
    else:
        frame.fetches += 1
    snapshot = frame.snapshot(target)
    return [read_slot(snapshot, slot, var.type) for slot, var in zip(slots, results)]


def acquire(buffer: Var, writes: bool) -> tuple[ir.Body, Expr]:
    """The requests, and the buffer that they give: one that the CPU can load from and store to."""
    memory = ir.Array.fresh(buffer.name, np.dtype(np.uint8), [Var("bytes", Type.I64, 0)])
    request = _request("acquire", partial(_acquire, writes), [buffer], [memory], writes)
    return (request, *[ir.Host(ir.KEEP, (memory,))] * writes), memory.buffer


def _acquire(writes: bool, call: int, handle: int) -> Sequence[Any]:
    return (FRAMES[call].acquire(handle, writes),)


def described(frame: Frame, values: Values, words: Iterator[Any]) -> list[Any]:
    """The values that `words` spell out, with a `Window` for each array."""

    def one(array: ir.Array) -> Window:
        handle, offset, *rest = (next(words) for _ in array.exprs)
        shape, strides = rest[: array.rank], rest[len(array.shape) :][: array.rank]
        buffer, unit = frame.buffers[handle], array.unit
        in_bytes = tuple(stride * unit for stride in strides)
        return Window(buffer, View(array.dtype, tuple(shape), in_bytes, buffer.origin + offset * unit))

    return [one(value) if isinstance(value, ir.Array) else next(words) for value in values]


def _note_writes(frame: Frame, written: Sequence[Window], place: str) -> None:
    for buffer, _ in written:
        buffer.bring(place, frame.queues)
        frame.wrote(buffer, place)


def routine(stmt: ir.Host, target: str) -> ir.Host:
    """The user's own `Host` statement, in code that runs on `target`."""
    results = walk.defines(stmt)
    run = partial(_product if stmt.routine.run is BLAS.run else _routine, stmt, target, results)
    return _request(stmt.routine.name, run, (*stmt.operands, *stmt.writes), results, stmt)


def _product(stmt: ir.Host, target: str, results: Sequence[Var], call: int, *words: Any) -> Sequence[Any]:
    """No values can make it fail, so the host need not wait to learn whether an earlier kernel did."""
    frame = FRAMES[call]
    if target != HOST and frame.queues[target].runs_libraries:
        *operands, out = described(frame, (*stmt.operands, *stmt.writes), iter(words))
        arrays = [frame.device_array(each.buffer, each.view, target) for each in operands]
        if frame.queues[target].call(BLAS.run, arrays) is not None:
            _note_writes(frame, [out], target)
            if frame.launches is not None:
                frame.launches.append(Product(BLAS.run, tuple(operands)))
            return ()
    return _unrecorded(partial(_routine, stmt, target, results), call, *words)


def _routine(stmt: ir.Host, target: str, results: Sequence[Var], call: int, *words: Any) -> Sequence[Any]:
    frame, rest, user, count = FRAMES[call], iter(words), stmt.routine, len(stmt.operands)
    values = described(frame, (*stmt.operands, *stmt.writes), rest)
    if any(isinstance(result, ir.Array) for result in stmt.results):
        frame.collect(tuple(rest))
    frame.queues.flush()
    frame.raise_errors()
    if user.reach:
        frame.share_kept(value.buffer for value in values if isinstance(value, Window))
        for buffer in frame.reached_by(user.reach):
            buffer.come_home(frame.queues)
    place, given = target, None
    on_device = user.kind == "library" and target != HOST and any(isinstance(v, Window) for v in values[:count])
    # CuPy lacks some dtypes, and rounds float16 in its own way.
    on_device = on_device and all(is_plain(v.view.dtype) for v in values[:count] if isinstance(v, Window))
    if on_device and frame.queues[target].runs_libraries:
        operands = [frame.device_array(*v, place) if isinstance(v, Window) else v for v in values[:count]]
        given = frame.queues[target].call(user.run, operands)
    if given is None:
        place, shown = HOST, user.kind == "host"
        operands = [frame.array(*v, HOST, shown) if isinstance(v, Window) else v for v in values[:count]]
        try:
            given = user.run(*operands)
        except Exception:
            # The call ends here, and its arguments must be as Python leaves them.
            _note_writes(frame, values[count:], HOST)
            frame.finish()
            raise
    _note_writes(frame, values[count:], place)
    answers: dict[Expr, Any] = {}
    for result, value in zip(stmt.results, given or ()):
        if isinstance(result, ir.Array):
            answers.update(zip((result.buffer, *result.shape), (frame.adopt(value, result.dtype), *value.shape)))
        else:
            answers[result] = value
    return [answers[var] for var in results]
