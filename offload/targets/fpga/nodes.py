"""What the hardware passes add to the IR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from offload.analysis.memory.effects import communicates
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.editing import counter, trip_count
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily.nodes import Declare
from offload.targets.gpu.nodes import Circuit

FPGA = "fpga"


class Memory(Declare):
    """An array on the chip: in `registers`, or in RAM with its elements dealt round `banks`."""

    registers: bool = False
    banks: int = 1


def on_chip(name: str, type: Type, shape: Sequence[int], registers: bool = False) -> Memory:
    return Memory(ir.Array.fresh(name, type.dtype, [Const(length) for length in shape]), "private", registers)


@dataclass(frozen=True, eq=False)
class Channel:
    """A FIFO from one stage to the next."""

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
    """Its body is `Stage`s that run at once, each feeding the next. Only the last has results."""

    alone: bool = True


class Attempt(ir.Block):
    """Part of a stage that is skipped once a check has failed. Its results are then `fallback`."""

    fallback: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Pipeline:
    """A loop's `schedule`.

    `apart` pairs buffers with a proven least distance, in iterations, between two that touch one element; None if
    no two do. `coalesce` counts the loops, from this one inwards, that share one pipeline. If `flushes`, the loop
    round this one must not be merged with it, as `apart` would not hold for the two together.
    """

    innermost: bool
    apart: tuple[tuple[Expr, int | None], ...] = ()
    coalesce: int = 1
    flushes: bool = False

    def __str__(self) -> str:
        return "pipelined"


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
