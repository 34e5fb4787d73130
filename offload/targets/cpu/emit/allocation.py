"""Memory for an `Alloc`: the stack, blocks that the site keeps, or a block from Python.

Nothing counts references. A block is free when no live variable names it, and those variables are known.

A small array of constant size that Python never sees goes on the stack. Other small arrays, and those made inside a
parallel loop, use the site's blocks. A large one takes a dead NumPy block of about its size, or else a new one, after
all dead ones are dropped. An array for a `@host` function is always new, because the function may keep it.
"""

from functools import cached_property

from offload.ir import nodes as ir
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.emit.frame import Frame
from offload.targets.cpu.emit.llvm import Slot, Value, constant
from offload.targets.cpu.emit.values import Values
from offload.targets.cpu.protocol import Allocate, Outcome, Reserve

_TOO_LARGE = 1 << 60
_RECENT = "[8 x { ptr, i64 }]"
CACHE_LINE = 64


class Allocator:
    """Code that runs `in_parallel` cannot ask Python."""

    def __init__(self, frame: Frame, values: Values, in_parallel: bool) -> None:
        self._frame, self._values, self._in_parallel = frame, values, in_parallel
        self._out, self._unit = frame.out, frame.unit

    @cached_property
    def _recent(self) -> Value:
        """The table of `offload.recycle`: the large blocks that Python gave to loops, and is sure to have kept."""
        return self._out.stack(_RECENT, cleared=True)

    def forget_recent(self) -> None:
        """Before Python gets a chance to drop dead blocks."""
        self._out.do(f"store {_RECENT} zeroinitializer, {self._recent}")

    def live_blocks(self, stmt: ir.Stmt) -> list[Value] | None:
        """The addresses that Python must keep. None if it may drop nothing, as when callers have variables too."""
        unit = self._unit
        if self._frame.recursive:
            return None
        return [self._values.scalar(var) for var in unit.live[stmt] if not unit.made.isdisjoint(unit.roots(var))]

    def allocate(self, stmt: ir.Alloc) -> Value:
        array, out, frame = stmt.array, self._out, self._frame
        escapes = array.buffer in self._unit.escaping
        # Variables that may still name what this site gave earlier.
        earlier = [var for var in self._unit.live[stmt] if array.buffer in self._unit.roots(var)]
        if not escapes and not earlier and (place := self._on_stack(array)):
            return place
        if array.buffer in self._unit.exposed or (escapes and frame.recursive):
            return self._from_python(stmt)
        size = self._size(array)
        if self._in_parallel or frame.recursive:
            return self._from_site(stmt, size, earlier, escapes)
        if not (self._values.loop or escapes):
            # One call in place of a dozen blocks, which a long run of array statements would have for each.
            self.forget_recent()
            return self._ask_python(stmt, Value(frame.private_block()[0].address, Type.BUFFER), size, through="take")
        result = out.slot(Type.BUFFER)
        is_small = out.compare("ule", size, tuning.SMALL_BLOCK_BYTES)
        with out.when(is_small):
            out.set(result, self._from_site(stmt, size, earlier, escapes))
        with out.when(out.negate(is_small)):
            out.set(result, self._recycled(stmt, size) if self._values.loop else self._from_python(stmt))
        return out.get(result)

    def _on_stack(self, array: ir.Array) -> Value | None:
        may = self._unit.arrays_on_stack and not self._frame.recursive
        if not may or not all(isinstance(extent, Const) for extent in array.shape):
            return None
        size = array.size.low * array.unit
        if not 0 <= size <= min(tuning.STACK_ARRAY_BYTES, tuning.STACK_FRAME_BYTES - self._frame.stack_bytes):
            return None
        self._frame.stack_bytes += size
        self._unit.stack_bytes += size
        # Lanes may read the whole word that holds an element.
        return self._out.block(max(size + -size % 4, 4))

    def _size(self, array: ir.Array) -> Value:
        """In bytes, at least 1. It saturates."""
        out, size, most = self._out, constant(array.unit), array.unit
        for extent in array.shape:
            most *= extent.high if extent.low >= 0 else _TOO_LARGE
            length = self._longest(extent)
            if most < _TOO_LARGE:
                size = out.binary("mul", length, size)
            else:
                size = out.intrinsic("umul.fix.sat", length, size, constant(0, Type.I32))
        return out.intrinsic("umax", size, constant(1))

    def _longest(self, extent: Expr) -> Value:
        """Lanes whose arrays differ in length all get room for the longest."""
        lengths, mask = self._values(extent), self._values.mask
        if mask and lengths.width > 1:
            lengths = self._out.select(mask.bools, lengths, constant(0, lengths.type, lengths.width))
        return self._out.reduce("umax", lengths)

    def _shape(self, array: ir.Array) -> list[Value]:
        return [self._values.scalar(extent) for extent in array.shape[: array.rank]]

    def _recycled(self, stmt: ir.Alloc, size: Value) -> Value:
        """Asking Python takes as long as a short step, so a loop first looks for a dead block that it had before."""
        out, live = self._out, self.live_blocks(stmt) or []
        args = [self._recent, size, self._frame.stage(live), constant(len(live))]
        entry = Slot(out.emit(Type.BUFFER, 1, out.invocation("ptr", "offload.recycle", args)).name, Type.BUFFER, 1)
        with out.when(out.compare("eq", out.get(entry), 0)):
            out.set(entry, self._ask_python(stmt))
        return out.get(entry)

    def _from_python(self, stmt: ir.Alloc) -> Value:
        self.forget_recent()
        return self._ask_python(stmt)

    def _ask_python(self, stmt: ir.Alloc, *more: Value, through: str = "callback") -> Value:
        array, live = stmt.array, self.live_blocks(stmt)
        service = Allocate(array, None if live is None else len(live), array.buffer in self._unit.exposed)
        return self._frame.ask(service, [*self._shape(array), *(live or ())], [array.buffer], *more, through=through)[0]

    def _from_site(self, stmt: ir.Alloc, size: Value, earlier: list[Var], escapes: bool) -> Value:
        """The site has one block more than `earlier` can name. It moves a free one to the front, and uses that."""
        out = self._out
        blocks, sizes = zip(*(self._block(escapes) for _ in range(len(earlier) + 1)))
        size = size if escapes else out.intrinsic("uadd.sat", size, constant(CACHE_LINE))

        def start() -> Value:
            """A vector that lies across two cache lines costs double. Python knows its own blocks by their address."""
            block = out.get(blocks[0])
            short = out.binary("sub", constant(0), out.convert("ptrtoint", block, Type.I64))
            return block if escapes else out.offset(block, out.binary("and", short, CACHE_LINE - 1))

        for other in range(1, len(blocks)):
            taken = constant(False, Type.BOOL)
            for var in earlier:
                taken = out.binary("or", taken, out.compare("eq", self._values.scalar(var), start()))
            # A variable may be null on a path that does not use it.
            taken = out.binary("and", taken, out.compare("ne", out.get(blocks[0]), 0))
            for slots in (blocks, sizes):
                self._swap_if(taken, slots[0], slots[other])
        capacity = out.get(sizes[0])
        unfit = out.compare("ugt", size, capacity)
        if escapes:
            # What the caller gets must not pin a much larger block.
            unfit = out.binary("or", unfit, out.compare("ult", size, out.binary("lshr", capacity, 2)))
        with out.when(unfit, expected=False):
            # A site whose arrays grow doubles its block.
            doubled = out.intrinsic("umax", size, out.binary("shl", capacity, 1))
            wanted = out.select(out.compare("ugt", size, capacity), doubled, size)
            self._replace(stmt, blocks[0], wanted, escapes)
            out.set(sizes[0], wanted)
        return start()

    def _block(self, escapes: bool) -> tuple[Slot, Slot]:
        """Where a site keeps a block's address and size. Python frees those that it gave."""
        if escapes:
            return self._out.slot(Type.BUFFER, cleared=True), self._out.slot(Type.I64, cleared=True)
        return self._frame.private_block()

    def _swap_if(self, condition: Value, a: Slot, b: Slot) -> None:
        out = self._out
        first, second = out.get(a), out.get(b)
        out.set(a, out.select(condition, second, first))
        out.set(b, out.select(condition, first, second))

    def _replace(self, stmt: ir.Alloc, block: Slot, size: Value, escapes: bool) -> None:
        out, array = self._out, stmt.array
        if escapes:
            out.set(
                block, self._frame.ask(Reserve(array), [*self._shape(array), out.get(block), size], [array.buffer])[0]
            )
            return
        new = out.emit(Type.BUFFER, 1, out.invocation("ptr", "offload.replace", [out.get(block), size]))
        out.set(block, new)
        with out.when(out.compare("eq", new, 0), expected=False):
            fault = ir.Fault(MemoryError, "unable to allocate {} bytes for an array", stmt.span)
            self._frame.finish(Outcome(fault, (Var("size", Type.U64),)), [size])
