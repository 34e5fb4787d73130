"""The statements that exist only inside kernels."""

from typing import Literal

from offload.analysis.memory.effects import communicates, pure
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr, Var

Space = Literal["global", "shared", "private"]
Scope = Literal["warp", "block"]
Coordinate = Literal["thread", "block", "blocks"]


@pure
class Position(ir.Stmt):
    """The thread's number in its block, the block's number, or the number of blocks."""

    DEFINES = ("var",)
    var: Var
    coordinate: Coordinate


class Strided(ir.For):
    """A sequential loop with a positive `step`."""

    step: Expr = ops.ONE


class Speculation(ir.Stmt):
    """Runs its body with no branch for rare inputs or for an `If`, and again as it stands if it needed one."""

    BODIES = ("body",)
    DEFINES = ("results",)
    body: ir.Body
    results: tuple[Var, ...]


class Declare(ir.Alloc):
    """An array of constant size on the chip. Shared ones stand at the top of their kernel."""

    space: Space


@pure
class Slice(ir.Stmt):
    """A buffer that starts `offset` bytes into another."""

    DEFINES = ("var",)
    var: Var
    buffer: Expr
    offset: Expr


class Atomic(ir.Update):
    """An update that other threads may make to the same element at the same time."""


@communicates
class Barrier(ir.Stmt):
    """Waits for all threads of the scope, after which each sees what the others wrote."""

    scope: Scope


@communicates
class Vote(ir.Stmt):
    """Whether `condition` holds in any thread of the scope. All of them must get here."""

    DEFINES = ("var",)
    var: Var
    condition: Expr
    scope: Scope


@communicates
class Shuffle(ir.Stmt):
    """`value` as the warp's thread number `lane`, modulo the warp's size, has it. All of them must get here."""

    DEFINES = ("var",)
    var: Var
    value: Expr
    lane: Expr


@communicates
class Leave(ir.Stmt):
    """Ends the thread."""


@communicates
class Record(ir.Stmt):
    """If the int32 that starts `buffer` is 0, sets it to `code`, and the int64s from byte 8 on to `values`."""

    buffer: Expr
    code: int
    values: tuple[Expr, ...]
