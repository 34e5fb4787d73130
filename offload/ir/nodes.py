"""Statements and programs.

Every variable has one defining statement, and is in scope from there to the end of that statement's list.
Values leave an `If`, `Block` or `Task` through its `results`, and go round a loop through `carried`; `Assign` sets
those, as the last thing before control leaves. A `For`'s carried variables stay in scope after it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, Flag
from typing import Any, ClassVar, Literal, dataclass_transform

import numpy as np

from offload.errors import NOWHERE, Span
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type, is_record
from offload.records import record


@record(slots=True)
class Array:
    """Where elements live: `a[i, j]` is `offset + i * strides[0] + j * strides[1]` units into `buffer`.

    A unit is one `type`, or one byte if `packed`, in which case elements may be misaligned. `dtype` is the element
    as NumPy sees it. If that is complex, structured or text, a last axis of stride 1 runs over the inside of an element
    (its two parts, or its bytes), and `type` is what one access reads.
    Different subscripts name different memory unless `overlaps_itself`, so two accesses with the same `geometry`
    can be compared subscript by subscript. Views of an array are subscripts of it, not new arrays.
    """

    name: str = field(compare=False)
    type: Type
    dtype: np.dtype[Any]
    buffer: Expr
    offset: Expr
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    packed: bool = False
    overlaps_itself: bool = False

    @property
    def geometry(self) -> tuple[object, ...]:
        return self.buffer, self.offset, self.shape, self.strides, self.unit

    @property
    def unit(self) -> int:
        """Bytes in one unit."""
        return 1 if self.packed else self.type.size

    @property
    def rank(self) -> int:
        """The rank as NumPy sees it."""
        return len(self.shape) - (self.dtype.kind == "c" or is_record(self.dtype))

    @property
    def size(self) -> Expr:
        return poly.product(*self.shape)

    @property
    def exprs(self) -> tuple[Expr, ...]:
        return self.buffer, self.offset, *self.shape, *self.strides

    def position(self, index: Sequence[Expr]) -> Expr:
        """Units from the start of the buffer."""
        return poly.total(self.offset, *map(poly.mul, index, self.strides))

    @staticmethod
    def fresh(name: str, dtype: np.dtype[Any], shape: Sequence[Expr]) -> "Array":
        """A C-contiguous array in a new buffer, for an `Alloc` or a `Host` to define."""
        if dtype.kind == "c" or is_record(dtype):
            shape = (*shape, Const(2 if dtype.kind == "c" else dtype.itemsize))
        strides = c_strides(shape)
        type = Type.stored(dtype)
        return Array(name, type, dtype, Var(name, Type.BUFFER), ops.ZERO, tuple(shape), strides, is_record(dtype))


def c_strides(shape: Sequence[Expr]) -> tuple[Expr, ...]:
    return tuple(poly.product(*shape[axis + 1 :]) for axis in range(len(shape)))


@record(eq=False, slots=True)
class Label:
    name: str = "end"

    @property
    def is_handler(self) -> bool:
        """Whether only errors lead to it."""
        return self.name == "except"


@record(eq=False, slots=True)
class Fault:
    """An error of the user's program. `build` gets a failed `Check`'s values, as Python numbers."""

    kind: type[BaseException]
    text: str
    span: Span
    build: Callable[..., BaseException] | None = None

    def exception(self, values: Sequence[Any] = ()) -> BaseException:
        if self.build is None:
            return self.kind(f"{self.text.format(*values)}\n{self.span.excerpt()}")
        error = self.build(*values)
        if not any(isinstance(text, str) and str(self.span) in text for text in error.args):
            error.add_note(self.span.excerpt())
        return error


@dataclass(frozen=True, eq=False, slots=True)
class Routine:
    """Python code that compiled code calls: `run(*operands)` gives the results, in order.

    Scalars travel as Python numbers and arrays as NumPy arrays; a "library" routine takes and gives CuPy arrays
    just as well, and keeps none. Routines of kind "host" (`@host` functions, `print`) keep their order.
    A "notice" only warns, once, so it needs no order, and code on a device may drop it.
    If it runs the user's code, `reach()` gives the functions and objects from which that code can find arrays.
    """

    name: str
    kind: Literal["host", "library", "notice"]
    run: Callable[..., Sequence[Any]]
    reach: Callable[[], Sequence[object]] | None = field(default=None, kw_only=True)


# It does nothing, but as a host routine may keep what it is given, stores to its operands are never dead.
KEEP = Routine("keep", "host", lambda _: ())


class Order(Enum):
    SEQUENTIAL = "range"  # in order, unless proven independent
    CLAIMED = "claimed"  # a `parallel_loop`, not yet checked
    TRUSTED = "trusted"  # no conflict in memory, by construction or on the user's word; carried values not yet checked
    INDEPENDENT = "parallel"  # any order and any number at once, given `reductions` and `shared`


class Grouping(Flag):
    """How NumPy groups a float sum, which decides whether it overflows. Fused loops join theirs with `|`."""

    OPEN = 0  # as in a dot product, where that depends on the processor
    IN_ORDER = 1
    PAIRWISE = 2
    OTHER = IN_ORDER | PAIRWISE


@record(slots=True)
class Bar:
    """What moves a loop's progress bar: see `Meters`. Each takes a number of iterations, or of parts for `follow`."""

    pace: Routine
    follow: Routine
    end: Routine
    cuts_kernels: bool


@record(slots=True)
class Hints:
    """If `literal`, the target carries out `unroll` and `pipeline` as given, so the loop must reach it whole."""

    name: str | None = None
    tile: int | None = None
    unroll: int | None = None
    pipeline: int | None = None
    # It marks every long loop of a program for hardware, so it does not count as the user's tuning.
    literal: bool = field(default=False, compare=False)
    # The loop is a small part of one item's work, and so not worth sharing out.
    in_order: bool = False
    bar: Bar | None = field(default=None, compare=False)


@record(slots=True)
class Reduction:
    """How some of an independent loop's carried variables are split over parts of its range and joined again.

    Each part runs the unchanged body with `vars` starting at `seeds`, which are in scope before the loop. `merged`
    joins two results, the earlier in `vars` and the later in `others`; if `fits` is then false, `overflow` is
    raised. The loop's result is its initial value merged with all parts.
    A `commutative` reduction allows parts that interleave, each in rising order, merged in any order; the others
    need consecutive parts, merged in order. If it `rounds`, the grouping must depend on the loop's length alone,
    and be a tree, so that long sums do not drift.
    """

    vars: tuple[Var, ...]
    seeds: tuple[Expr, ...]
    others: tuple[Var, ...]
    merged: tuple[Expr, ...]
    commutative: bool = True
    rounds: bool = False
    fits: Expr = ops.TRUE
    overflow: Fault | None = None


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
@record(eq=False)
class Stmt:
    """A target may add kinds of its own: `offload.ir.walk` finds their parts from their fields."""

    # The fields that define variables, and those that hold statement lists.
    DEFINES: ClassVar[tuple[str, ...]] = ()
    BODIES: ClassVar[tuple[str, ...]] = ()

    span: Span = field(default=NOWHERE, kw_only=True)

    def __init_subclass__(cls) -> None:
        record(cls, eq=False)


Body = tuple[Stmt, ...]


class Let(Stmt):
    """Gives a value the user's name, and keeps expressions shallow."""

    DEFINES = ("var",)
    var: Var
    value: Expr


class Assign(Stmt):
    """Sets results or carried variables, all at once."""

    vars: tuple[Var, ...]
    values: tuple[Expr, ...]


class Load(Stmt):
    """The subscripts lie inside the array's shape whenever this runs; so do those of `Store` and `Update`."""

    DEFINES = ("var",)
    var: Var
    array: Array
    index: tuple[Expr, ...]


class Store(Stmt):
    array: Array
    index: tuple[Expr, ...]
    value: Expr


class Coordinate(Store):
    """Where a mask is true. The nest round it stores each element of its vector exactly once."""


class Update(Stmt):
    """`array[index] = op(array[index], value)`, for one of `add mul and or xor min max`. See `For.shared`."""

    array: Array
    index: tuple[Expr, ...]
    op: str
    value: Expr


Access = Load | Store | Update


class Alloc(Stmt):
    """Defines the buffer of an `Array.fresh`, with any contents. It lasts while a variable that names it is live."""

    DEFINES = ("array",)
    array: Array


class Placement(Stmt):
    """The user's `on_chip` or `stream` hint, with its keywords. Only a program for an FPGA holds one."""

    array: Array
    hint: str
    options: tuple[tuple[str, Any], ...] = ()


class Check(Stmt):
    """Unless `ok`, the call ends with `fault`, and what follows in this iteration does not run.

    Which other writes have been made by then is unspecified. See `Return` for an error that leaves memory exact.
    """

    ok: Expr
    fault: Fault
    values: tuple[Expr, ...] = ()


class If(Stmt):
    DEFINES, BODIES = ("results",), ("then", "orelse")
    condition: Expr
    then: Body
    orelse: Body = ()
    results: tuple[Var, ...] = ()


class Reshape(If):
    """Gives a view if it can, and otherwise a copy, which is valid either way. Only lowered code holds one.

    With `same_layout`, the two differ in nothing but their buffer.
    """

    same_layout: bool = False


class Block(Stmt):
    """Ends at the end of its body, or at an `Exit` to its label."""

    DEFINES, BODIES = ("results",), ("body",)
    label: Label
    body: Body
    results: tuple[Var, ...] = ()


class Exit(Stmt):
    """`break`, `continue` and a helper's `return`. It never leaves an independent loop."""

    label: Label


class For(Stmt):
    """`index` takes each value from `start` to below `stop`. A body that can reach its end assigns `carried` there.

    `reorder` allows float reductions over this loop to be regrouped; `fastmath` also lets multiplies and adds fuse.
    In an independent loop, `reductions` cover all of `carried`, and `shared` lists the arrays whose `Update`s may
    hit one element from several iterations; the loop touches those elements in no other way, and with one `op`.
    `schedule` belongs to the target. A loop that `is_users` stands in the source, so plain Python runs it in order.
    """

    DEFINES, BODIES = ("index", "carried"), ("body",)
    index: Var
    start: Expr
    stop: Expr
    body: Body
    carried: tuple[Var, ...] = ()
    initial: tuple[Expr, ...] = ()
    order: Order = Order.SEQUENTIAL
    reorder: bool = False
    fastmath: bool = False
    reductions: tuple[Reduction, ...] = ()
    shared: tuple[Array, ...] = ()
    hints: Hints = Hints()
    schedule: Any = None
    is_users: bool = False
    grouping: Grouping = Grouping.OPEN

    @property
    def trips(self) -> Expr:
        return ops.trips(self.start, self.stop)

    @property
    def seeds(self) -> tuple[Expr, ...]:
        """Those of its reductions, in the order of `carried`."""
        found = {var: seed for reduction in self.reductions for var, seed in zip(reduction.vars, reduction.seeds)}
        return tuple(found[var] for var in self.carried)


class Loop(Stmt):
    """Repeats until an `Exit` or a `Return` leaves it."""

    DEFINES, BODIES = ("carried",), ("body",)
    body: Body
    carried: tuple[Var, ...] = ()
    initial: tuple[Expr, ...] = ()


class Task(Stmt):
    """A node that the user marked. It runs like a plain list of statements.

    `ins` and `outs` are as declared, or None.
    `target` is its hint, kept only where hints apply to this call.
    """

    DEFINES, BODIES = ("results",), ("body",)
    name: str
    body: Body
    results: tuple[Var, ...] = ()
    target: str | None = None
    ins: tuple[Array, ...] | None = None
    outs: tuple[Array, ...] | None = None


class Host(Stmt):
    """Calls Python; never inside an independent loop. Array operands are read, and those in `writes` written.

    An array among `results` is an `Array.fresh` whose buffer and shape variables this statement defines.
    An operand that is exactly one of the program's arrays arrives as the caller's own object.
    Those that are `exposed` may be read and written too, if the routine can reach them.
    """

    DEFINES = ("results",)
    routine: Routine
    operands: tuple[Expr | Array, ...] = ()
    writes: tuple[Array, ...] = ()
    results: tuple[Var | Array, ...] = ()
    exposed: tuple[Array, ...] = ()


# What a `Foreign` step may touch: only its operands, also a random stream or other state of its own, or any array too.
Reach = Literal["operands", "stream", "state", "anything"]


class Foreign(Stmt):
    """A step that the CPU takes without Python, outside the program's own code. An array stands for its address.

    The first operand is an address: of a C function to "call" with the others, or of a number to "load" or "store".
    "address" gives it as a number, and "keep" does nothing but keep a buffer live.
    Arrays are read and written as by a `Host`. A step that reaches beyond its operands keeps its order as one does,
    but unless that is a "stream" it may stand in a `parallel_loop`, on the user's word.
    """

    DEFINES = ("results",)
    action: Literal["call", "load", "store", "address", "keep"]
    name: str
    operands: tuple[Expr | Array, ...]
    results: tuple[Var, ...] = ()
    reach: Reach = "operands"
    writes: tuple[Array, ...] = ()
    exposed: tuple[Array, ...] = ()

    @property
    def is_pure(self) -> bool:
        """Whether it is a function of numbers alone."""
        return self.reach == "operands" and not any(isinstance(operand, Array) for operand in self.operands)


def stored_by(stmt: Stmt) -> tuple[Array, ...]:
    """The arrays that a statement of lowered code says it writes."""
    says = isinstance(stmt, Host | Foreign | Procedure)
    return (stmt.array,) if isinstance(stmt, Store) else stmt.writes if says else ()  # type: ignore[attr-defined]


class Verbatim(Stmt):
    """Calls a pure C function of scalars, whose body the user gave in a `@variant`."""

    DEFINES = ("var",)
    var: Var
    name: str
    parameters: tuple[str, ...]
    source: str
    args: tuple[Expr, ...]


class Call(Stmt):
    """Calls one of `Program.functions`. It may read `reads` and write `writes`, anywhere."""

    DEFINES = ("results",)
    function: str
    args: tuple[Expr, ...]
    results: tuple[Var, ...]
    reads: tuple[Array, ...] = ()
    writes: tuple[Array, ...] = ()


class Procedure(Call):
    """As an `Apply` of `callee`, which may write too, or read what others write. Only the CPU has it."""

    callee: "Function" = field(kw_only=True)


class Apply(Stmt):
    """Calls an outlined helper, which sees only its parameters, ends in its one `Return`, and neither writes nor fails.

    No statement of the program writes the arrays that it `reads`.
    """

    DEFINES = ("results",)
    function: "Function"
    args: tuple[Expr, ...]
    results: tuple[Var, ...]
    reads: tuple[Array, ...] = ()


class Return(Stmt):
    """Ends a function, or the program, whose caller gets `site` and the values as a `Host` would.

    One with a `fault` is the user's own `raise` or `assert`. It ends the program.
    """

    values: tuple[Expr | Array, ...] = ()
    site: int = 0
    fault: Fault | None = None


@record(eq=False)
class Function:
    """A helper that is not inlined. It returns scalars. A recursive one sees the program's parameters too."""

    name: str
    parameters: tuple[Var, ...]
    results: tuple[Type, ...]
    body: Body
    span: Span = NOWHERE


@record(eq=False)
class Program:
    """One specialisation of a section. A call passes a number for each of `scalars` and an array for each of `arrays`.

    Each part of a parameter array is a constant, a variable that it defines, or an expression in its own shape.
    Arrays that overlap share a buffer variable, and have variable offsets; all others have buffers of their own,
    and offset 0. `globals` are the buffers that were not arguments. `assumptions` hold on every call.
    `contents` has the elements, in order, of some buffers that hold the same all through every call.
    """

    name: str
    scalars: tuple[Var, ...]
    arrays: tuple[Array, ...]
    body: Body
    assumptions: tuple[Expr, ...] = ()
    functions: tuple[Function, ...] = ()
    globals: tuple[Expr, ...] = ()
    span: Span = NOWHERE
    contents: tuple[tuple[Expr, tuple[Const, ...]], ...] = ()

    @property
    def parameters(self) -> tuple[Var, ...]:
        parts = (e for array in self.arrays for e in array.exprs if isinstance(e, Var))
        return tuple(dict.fromkeys((*self.scalars, *parts)))
