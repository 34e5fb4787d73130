"""What compiled code and Python say to each other. Each value is one 64-bit word, and arrays are their `exprs`."""

import struct
from collections.abc import Callable, Iterable, Sequence

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.records import record

MOST_THREADS = 512


@record
class Outcome:
    """A way for a call to end: a fault, or the site of a `Return`."""

    cause: ir.Fault | int
    values: tuple[Expr | ir.Array, ...]


@record
class Allocate:
    """Asks for a block. Python gets the shape, then `live` buffers, and may reuse or drop all other large blocks.

    With `live` None, nothing is known to be dead. A block that is `exposed` to the user's code is never reused.
    """

    array: ir.Array
    live: int | None
    exposed: bool


@record
class Reserve:
    """Asks for a small block that one site keeps. Python gets the shape, the block that it replaces, and its size."""

    array: ir.Array


@record
class RunHost:
    """Python gets the operands, then `live` buffers as for `Allocate`, and answers with `answer`."""

    host: ir.Host
    live: int | None

    @property
    def answer(self) -> list[Expr]:
        return [e for r in self.host.results for e in ((r.buffer, *r.shape) if isinstance(r, ir.Array) else (r,))]


Service = Allocate | Reserve | RunHost


@record
class Emitted:
    """`outcomes` count from 1 and `services` from 0.

    Code with arrays on the stack ends at once with outcome 0 on a thread that lacks the room. `for_small_stacks` gives
    the same program with those arrays on the heap.
    Code with only some versions of its loops ends at once with `Declined` on a call that needs `every_version`.
    """

    source: str
    outcomes: Sequence[Outcome]
    services: Sequence[Service]
    for_small_stacks: Callable[[], "Emitted"] | None
    # Whether it draws from random generators.
    borrows: bool = False
    every_version: Callable[[], "Emitted"] | None = None


class Declined(Exception):
    """Nothing has run, and other code must serve the call."""


def layout(types: Iterable[Type]) -> struct.Struct:
    """Floats travel as float64, and integers and bools are extended."""
    codes = ("d" if t.is_float else "?7x" if t is Type.BOOL else "q" if t.is_signed else "Q" for t in types)
    return struct.Struct("<" + "".join(codes))


def types_of(values: Iterable[Expr | ir.Array]) -> list[Type]:
    return [expr.type for expr in walk.parts(tuple(values))]
