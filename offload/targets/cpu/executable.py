"""Python's side of a compiled program: starting a call, serving its requests, and reading its outcome."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr
from offload.ir.lock import COMPILING
from offload.ir.progress import Progress
from offload.ir.types import Type
from offload.memory.generators import Borrower
from offload.records import record
from offload.targets.base import Executable
from offload.targets.cpu import native, toolchain
from offload.targets.cpu.blocks import Blocks
from offload.targets.cpu.native.builtin import as_builtin
from offload.targets.cpu.protocol import (
    Allocate,
    Declined,
    Emitted,
    Outcome,
    Reserve,
    RunHost,
    Service,
    layout,
    types_of,
)
from offload.targets.stacks import with_room_to_compile

_Handler = Callable[[Blocks, bytes], bytes]
_Ending = Callable[[Any, bytes], tuple[int, Sequence[Any]]]
_WORD = layout([Type.I64])
_pack_word, _first_word = _WORD.pack, _WORD.unpack_from


@record
class CpuCode:
    scalars: Sequence[Expr]
    arrays: Sequence[ir.Array]
    emitted: Emitted
    # A copy has this in place of `emitted.source`.
    packed: toolchain.Packed | None = None
    name: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        packed = toolchain.Packed.of(self.emitted.source) if self.emitted.source else self.packed
        return CpuCode, (self.scalars, self.arrays, replace(self.emitted, source=""), packed, self.name)

    def sources(self) -> dict[str, str]:
        return {"program.ll": self.emitted.source or str(self.packed)}

    def link(self) -> Executable:
        native.pool()
        address = toolchain.load(self.emitted.source or self.packed or "", toolchain.UNIQUE)
        # Called with the GIL, which it releases itself: so an exception that a callback leaves set is raised as it is.
        entry = as_builtin(address, types_of(self.scalars), len(self.arrays))
        handlers = [_handler(service) for service in self.emitted.services]
        if self.emitted.borrows:
            entry = functools.partial(Borrower.native, entry)
            pairs = zip(self.emitted.services, handlers)
            handlers = [functools.partial(Borrower.python, run) if isinstance(s, RunHost) else run for s, run in pairs]
        endings = {number: ending(outcome) for number, outcome in enumerate(self.emitted.outcomes, 1)}
        endings[0] = _lack_room

        # An outcome without values is the same each time.
        plain: dict[bytes, tuple[int, Sequence[Any]]] = {
            _pack_word(number): (outcome.cause, ())
            for number, outcome in enumerate(self.emitted.outcomes, 1)
            if isinstance(outcome.cause, int) and not outcome.values
        }

        # Once there is code with every version, it takes all calls.
        successor: Executable | None = None

        def hand_over(scalars: Sequence[Any], arrays: Sequence[Any]) -> tuple[int, Sequence[Any]]:
            nonlocal successor
            other = fallback()
            successor = other if self.emitted.every_version else None
            return other(scalars, arrays)

        @functools.cache
        @with_room_to_compile
        def fallback() -> Executable:
            emit = self.emitted.every_version or self.emitted.for_small_stacks
            assert emit
            with COMPILING, Progress(self.name).stage():
                return replace(self, emitted=emit()).link()

        def call_alone(scalars: Sequence[Any], arrays: Sequence[Any]) -> tuple[int, Sequence[Any]]:
            if successor:
                return successor(scalars, arrays)
            words = entry(*scalars, *arrays, None)
            try:
                return plain.get(words) or endings[_first_word(words)[0]](None, words)
            except Declined:
                pass
            return hand_over(scalars, arrays)

        def call_and_serve(scalars: Sequence[Any], arrays: Sequence[Any]) -> tuple[int, Sequence[Any]]:
            if successor:
                return successor(scalars, arrays)
            blocks = Blocks(self.arrays, arrays)
            words = entry(*scalars, *arrays, lambda asked: handlers[_first_word(asked)[0]](blocks, asked))
            try:
                return endings[_first_word(words)[0]](blocks, words)
            except Declined:
                pass
            return hand_over(scalars, arrays)

        returns_arrays = any(isinstance(value, ir.Array) for each in self.emitted.outcomes for value in each.values)
        return call_and_serve if handlers or returns_arrays else call_alone


def _lack_room(blocks: Blocks, words: bytes) -> tuple[int, Sequence[Any]]:
    raise Declined


def _reader(values: Sequence[Expr | ir.Array]) -> Callable[[Blocks, bytes], Sequence[Any]]:
    """Turns the words after a message's first into numbers and ndarrays."""
    unpack = layout(types_of(values)).unpack_from
    if not any(isinstance(value, ir.Array) for value in values):
        return lambda blocks, message: unpack(message, 8)
    ends = list(itertools.accumulate(len(types_of([value])) for value in values))
    places = [(_converter(value), value, slice(start, end)) for value, start, end in zip(values, [0, *ends], ends)]

    if len(values) == 1:
        convert, value, _ = places[0]
        return lambda blocks, message: (convert(blocks, value, unpack(message, 8)),)

    def read(blocks: Blocks, message: bytes) -> list[Any]:
        words = unpack(message, 8)
        return [convert(blocks, value, words[place]) for convert, value, place in places]

    return read


def _converter(value: Expr | ir.Array) -> Callable[[Blocks, Any, Sequence[Any]], Any]:
    if not isinstance(value, ir.Array):
        return lambda blocks, expr, words: words[0]
    contiguous = ir.Array.fresh(value.name, value.type.dtype, value.shape).strides
    return Blocks.whole if value.offset is ops.ZERO and value.strides == contiguous else Blocks.view


def ending(outcome: Outcome) -> _Ending:
    if isinstance(cause := outcome.cause, int):
        read = _reader(outcome.values)
        return lambda blocks, words: (cause, read(blocks, words))

    def fail(blocks: Blocks, words: bytes) -> tuple[int, Sequence[Any]]:
        raise cause.exception(_reader(outcome.values)(blocks, words))

    return fail


def _handler(service: Service) -> _Handler:
    if isinstance(service, RunHost):
        return _host_handler(service)
    return _reserve_handler(service) if isinstance(service, Reserve) else _allocate_handler(service)


def _allocate_handler(service: Allocate) -> _Handler:
    array, rank, exposed, knows_live = service.array, service.array.rank, service.exposed, service.live is not None
    unpack = layout([Type.I64] * (rank + (service.live or 0))).unpack_from

    def allocate(blocks: Blocks, message: bytes) -> bytes:
        words = unpack(message, 8)
        return _pack_word(blocks.allocate(array, words[:rank], words[rank:] if knows_live else None, exposed))

    return allocate


def _reserve_handler(service: Reserve) -> _Handler:
    array = service.array
    unpack = layout([Type.I64] * (array.rank + 2)).unpack_from

    def reserve(blocks: Blocks, message: bytes) -> bytes:
        words = unpack(message, 8)
        return _pack_word(blocks.reserve(array, words[:-2], words[-2], words[-1]))

    return reserve


def _host_handler(service: RunHost) -> _Handler:
    host = service.host
    run, read, pack = host.routine.run, _reader(host.operands), layout(types_of(service.answer)).pack
    if service.live is None and not any(isinstance(result, ir.Array) for result in host.results):
        return lambda blocks, message: pack(*(run(*read(blocks, message)) or ()))
    read_live = layout([Type.I64] * (service.live or 0)).unpack_from
    live_at = 8 * (1 + len(types_of(host.operands)))

    def run_host(blocks: Blocks, message: bytes) -> bytes:
        if service.live is not None:
            blocks.drop_dead(read_live(message, live_at))
        answer: list[Any] = []
        for result, value in zip(host.results, run(*read(blocks, message)) or ()):
            answer += blocks.adopt(result, value) if isinstance(result, ir.Array) else (value,)
        return pack(*answer)

    return run_host
