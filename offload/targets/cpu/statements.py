"""The statements that schedules add to the IR."""

import math
from dataclasses import field

from offload.analysis.memory.effects import pure
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.records import record
from offload.targets.cpu.protocol import MOST_THREADS as MOST_THREADS

MOST_LANES = 64


@record
class Lanes:
    """The `schedule` of a `LaneLoop`.

    Whole strips of `width` iterations run first. The rest runs in masked strips of `tail`, or one at a time if that
    is 1. Without `whole_strips` only the tail's code exists, which halves the time to compile a large body.
    If it `steps_back`, a last whole strip ends at the loop's end, and the tail runs only if there is no whole strip.
    If it `gives_up`, masked strips of `width` run for as long as their inner loops keep enough lanes busy, and the
    rest runs one at a time. `element` is the type that fills the registers.
    """

    width: int
    tail: int
    element: Type
    whole_strips: bool = True
    steps_back: bool = False
    gives_up: bool = False

    @property
    def speedup(self) -> float:
        """Lanes seldom gain their full width."""
        return math.sqrt(2 * self.width)


class LaneLoop(ir.For):
    """An independent loop whose iterations run in lockstep, in SIMD lanes. `lane` is an iteration's place in its strip.

    The lanes share the buffer of an `Alloc` in the body.
    """

    DEFINES = (*ir.For.DEFINES, "lane")  # type: ignore[assignment]
    lane: Var = field(default_factory=lambda: Var("lane", Type.I64, 0, MOST_LANES - 1))


class Fork(ir.For):
    """An independent loop from 0 that carries nothing, and runs on at most `seats` threads.

    Iterations that run at the same time differ in `seat`. The thread that forks has seat 0. If it `is_short`, a
    thread that has finished its share does not help the others.
    """

    DEFINES = (*ir.For.DEFINES, "seat")  # type: ignore[assignment]
    seat: Var = field(default_factory=lambda: Var("seat", Type.I64, 0))
    seats: Expr = ops.ONE
    is_short: Expr = ops.FALSE


@pure
class ThreadCount(ir.Stmt):
    DEFINES = ("var",)
    var: Var


@pure
class Pace(ir.Stmt):
    """How many of the `threads` a fork with `work` should have. The forks of one `loop` learn that by timing."""

    DEFINES = ("var",)
    var: Var
    work: Expr
    threads: Expr
    loop: int


def thread_count(code: list[ir.Stmt]) -> Var:
    threads = Var("threads", Type.I64, 1, MOST_THREADS)
    code.append(ThreadCount(threads))
    return threads
