"""What the device passes add to the IR, and what they know about a device."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from offload.analysis.memory.effects import communicates, pure
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily.dialect import Dialect
from offload.targets.gpu import tuning

CPU = "cpu"
# One call's error record, then its scalars that live on the device, in slots of 8 bytes.
STATE = Var("state", Type.BUFFER)
# Whether a launch needs 64-bit indices. It is a constant by the time the kernel is printed.
WIDE = Var("wide", Type.BOOL)


class Barriers(NamedTuple):
    """Bodies of C functions, for `persistent`: all blocks meet; or a group of a block's threads meets."""

    grid: str
    group: str


@dataclass(frozen=True, eq=False)
class Machine:
    """What schedules may count on in every device of a target."""

    target: str
    dialect: Dialect
    warp: int | None  # threads that can shuffle values among themselves
    block: int  # threads in a block, as a rule
    largest_block: int
    bin_bytes: int  # shared memory that a block may spend on bins
    arena_bytes: int = 1 << 28  # for the arrays that one kernel's threads make
    threaded: bool = True  # if not, the target has made `Circuit`s of its loops beforehand
    multiprocessors: int = tuning.MULTIPROCESSORS
    fast_doubles: bool = True  # a card made for graphics takes 32 or 64 times as long over them
    barriers: Barriers | None = None  # if a block on each multiprocessor can be sure that the others are running
    idioms: Callable[[ir.Body], ir.Body] | None = None  # gives a kernel the instructions that only this target has

    def __repr__(self) -> str:
        return self.target

    def filled_by(self, each: int) -> int:
        """So many for each multiprocessor, whose number is rounded to a power of two, as array sizes often are."""
        return each << round(math.log2(self.multiprocessors))


class Kernel(ir.Stmt):
    """Runs `body` in each thread of `blocks` blocks. No thread's index reaches `extent`.

    `fills` pairs buffers with a number of their bytes that the kernel is sure to overwrite.
    `choices` are conditions for whose values it is compiled, as it runs few of the branches that they guard.
    """

    BODIES = ("body",)
    machine: Machine
    threads: int
    blocks: Expr
    body: ir.Body
    extent: Expr = ops.ZERO
    fills: tuple[tuple[Expr, Expr], ...] = ()
    choices: tuple[Var, ...] = ()


class Circuit(ir.Task):
    """One work-item runs it, as its target has scheduled it. Loose statements share its kernel, unless `alone`."""

    alone: bool = False


class Chain(ir.Task):
    """If `pays`, a chain of tasks starts here on `device`, beside earlier ones. With no `number`, they all join.

    Its body is empty, so it does nothing where a kernel or the CPU takes over the loop round it.
    """

    device: str = CPU
    number: int | None = None
    pays: Expr = ops.FALSE


class Scratch(ir.Alloc):
    """An allocation in a kernel, of at most `limit` bytes. Earlier ones from here may live on in `holders`."""

    limit: Expr
    holders: tuple[Var, ...] = ()
    owner: Literal["thread", "team"] = "thread"


@pure
class Held(ir.Stmt):
    """Starts the body of a loop that a team writes out: `item` counts each thread's iterations, which are few."""

    DEFINES = ("item",)
    item: Var


@communicates
class Flag(ir.Stmt):
    """Records an error, and goes on."""

    fault: ir.Fault
    values: tuple[Expr, ...] = ()
