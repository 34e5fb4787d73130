"""What the hardware passes add to the IR."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from offload.analysis.memory.effects import communicates
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import counter, trip_count
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily.nodes import Declare
from offload.targets.gpu.nodes import Circuit

FPGA = "fpga"
Distances = tuple[tuple[Expr, int | None], ...]


class Memory(Declare):
    """An array on the chip: in `registers`, or in RAM with its elements dealt round `banks`.

    Each bank has two ports, or else one for writing and one for reading each of its `replicas`.
    One with `contents` is a ROM. Earlier arrays from here may live on in `holders`.
    """

    registers: bool = False
    banks: int = 1
    replicas: int = 1
    contents: tuple[Const, ...] = ()
    holders: tuple[Var, ...] = ()


def on_chip(name: str, type: Type, shape: Sequence[int], registers: bool = False) -> Memory:
    return Memory(ir.Array.fresh(name, type.dtype, [Const(length) for length in shape]), "private", registers)


def memories_of(body: Iterable[ir.Stmt]) -> dict[Expr, Memory]:
    return {stmt.array.buffer: stmt for stmt in walk.statements(body) if isinstance(stmt, Memory)}


@dataclass(frozen=True, eq=False)
class Channel:
    """A FIFO from one stage to a later one."""

    name: str
    type: Type
    depth: int


@communicates
class Send(ir.Stmt):
    channel: Channel
    value: Expr


@communicates
class Receive(ir.Stmt):
    DEFINES = ("var",)
    var: Var
    channel: Channel


class Stage(ir.Task):
    """One of the kernels of a `Dataflow`."""


class Dataflow(Circuit):
    """Its body is `Stage`s that run at once, each feeding later ones. Only the last has results."""

    alone: bool = True


@communicates
class Failed(ir.Stmt):
    """Whether a `Flag` has been raised in this kernel."""

    DEFINES = ("var",)
    var: Var


@dataclass(frozen=True)
class Pipeline:
    """A loop's `schedule`.

    An `independent` loop was a parallel one, by proof or on the user's word, so only its updates can collide.
    `distances` pairs each buffer that it writes with the least distance, in iterations, between two that touch one
    element; None if no two do. Those in `granted` take their place: they hold by construction, across any loops
    that are coalesced with this one. `apart` has the ones to tell the vendor's compiler.
    `coalesce` counts the loops, from this one inwards, that share one pipeline. If `flushes`, the loop round this
    one must not be merged with it, as `apart` would not hold for the two together.
    """

    innermost: bool
    independent: bool = False
    distances: Distances = ()
    granted: Distances = ()
    apart: Distances = ()
    coalesce: int = 1
    flushes: bool = False

    def __str__(self) -> str:
        return "pipelined"


def channels_of(body: Iterable[ir.Stmt]) -> list[Channel]:
    return list(dict.fromkeys(stmt.channel for stmt in walk.statements(body) if isinstance(stmt, Send | Receive)))


def fits_int(value: Expr) -> bool:
    return value.type is Type.I64 and Type.I32.low < value.low and value.high <= Type.I32.high


def copies(loop: ir.Stmt) -> int:
    """How many copies of its body a loop has in hardware."""
    if not isinstance(loop, ir.For):
        return 1
    count, wanted = trip_count(loop), max(loop.hints.unroll or 1, 1)
    return wanted if count is None else max(min(wanted, count), 1)


def is_unrolled(loop: ir.Stmt) -> bool:
    """Whether no loop is left of it."""
    count = trip_count(loop) if isinstance(loop, ir.For) else None
    return count is not None and count <= copies(loop)


def is_rolled(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For | ir.Loop) and not is_unrolled(stmt)


def is_innermost(stmt: ir.Stmt) -> bool:
    """Whether it is a loop that becomes a pipeline."""
    return is_rolled(stmt) and not any(map(is_rolled, walk.statements(walk.bodies(stmt)[0])))


def within_loops(body: ir.Body, loops: tuple[ir.Stmt, ...] = ()) -> Iterator[tuple[ir.Stmt, tuple[ir.Stmt, ...]]]:
    """Each statement at any depth, with the loops round it."""
    for stmt in body:
        yield stmt, loops
        for inner in walk.bodies(stmt):
            yield from within_loops(inner, (*loops, stmt) if isinstance(stmt, ir.For | ir.Loop) else loops)


def unrolled_loop(name: str, count: int, body_of: Callable[[Var], ir.Body]) -> ir.For:
    index = counter(name, Const(count))
    return ir.For(index, ops.ZERO, Const(count), body_of(index), hints=ir.Hints(unroll=count))


@dataclass(frozen=True)
class Port:
    """A kernel's parameter, which a launch gives at `position`.

    A buffer is `exclusive` if no other port can name it, and comes with a byte offset if it is `shifted`.
    """

    var: Var
    position: int
    exclusive: bool
    shifted: bool


@dataclass(frozen=True)
class Unit:
    """A single-work-item kernel, ready to print."""

    name: str
    ports: tuple[Port, ...]
    body: ir.Body


@dataclass(frozen=True)
class Launch:
    """Kernels that the host starts together."""

    name: str
    units: tuple[Unit, ...]
