"""Loads and stores, of one element or of one for each lane."""

from collections.abc import Iterator, Sequence
from copy import copy

from offload.analysis.cost.code import own_cost
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.ir.poly import Coefficients
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.emit.allocation import CACHE_LINE
from offload.targets.cpu.emit.frame import SCRAP_REACH, Frame
from offload.targets.cpu.emit.llvm import Value, constant, spell, suffix, vector
from offload.targets.cpu.emit.values import Values
from offload.targets.cpu.variance import is_usually_a_run, step_along


class Element:
    """`array[index]` in the active lanes, of which there is at least one."""

    def __init__(self, frame: Frame, values: Values, array: ir.Array, index: Sequence[Expr]) -> None:
        self._frame, self._out, self._values, self._array, self._mask = frame, frame.out, values, array, values.mask
        self._machine = frame.unit.machine
        self._position = array.position(index)
        self._step = values.variance.step(self._position)
        self._type = Type.U8 if array.type is Type.BOOL else array.type
        self._alignment = array.unit
        self._tag = frame.unit.alias_tag(array.buffer)
        # Where the lanes' run starts, or that they form none, once a test has shown it.
        self._start: Value | None = None
        self._tested = False
        # How many elements apart the lanes are, if that is known.
        self._stride: int | None = None
        if isinstance(self._step, Const) and self._step.low * array.unit % self._type.size == 0:
            self._stride = self._step.low * array.unit // self._type.size

    def load(self) -> Value:
        out, width, stride = self._out, self._values.width, self._stride
        if stride == 1 and width > 1 and not self._start:
            self._prefetch()
        if self._values.width_of(self._position) == 1:
            value = self._plain_load(self._first(), 1)
        elif self._is_own_run():
            value = self._own_run()
            if self._mask and self._type.is_float:
                # Leftover bytes often read as subnormal numbers, on which arithmetic is slow.
                value = out.select(self._mask.bools, value, constant(0, self._type, width))
        elif stride in (1, -1) and (self._mask is None or self._machine.can_mask(self._type)):
            value = self._in_memory_order(self._load_run(self._lowest()))
        elif stride is not None and 1 < stride <= tuning.SHUFFLED_STRIDE and self._mask is None:
            value = self._load_every(stride, width)
        elif stride == 1 and self._mask is not None:
            result = out.slot(self._type, width)
            with out.when(self._mask.all()):
                out.set(result, self._plain_load(self._first(), width))
            with out.when(out.negate(self._mask.all())):
                out.set(result, self._gather())
            value = out.get(result)
        elif self._is_usually_a_run():
            result = out.slot(self._type, width)
            for element in self._as_a_run_or_not():
                out.set(result, self._frame.operations.convert(element.load(), self._type))
            value = out.get(result)
        else:
            value = self._gather()
        return self._frame.operations.convert(value, self._array.type)

    def store(self, value: Value) -> None:
        out, width = self._out, self._values.width
        value = self._frame.operations.convert(value, self._type)
        if value.width == 1 and self._values.width_of(self._position) == 1:
            self._plain_store(value, self._first())
        elif self._mask and self._is_own_run():
            self._plain_store(out.select(self._mask.bools, out.splat(value, width), self._own_run()), self._first())
        elif self._stride in (1, -1):
            self._store_run(out.splat(value, width))
        elif self._is_usually_a_run():
            for element in self._as_a_run_or_not():
                element.store(value)
        else:
            self._scatter(out.splat(value, width))

    def update(self, op: str, value: Value) -> None:
        """One lane after another, as several may name the same element."""
        operations, out = self._frame.operations, self._out
        width = max(value.width, self._values.width)
        if self._stride or width == 1:
            self.store(operations.arithmetic(op, [self.load(), out.splat(value, width)]))
            return
        for lane, address in enumerate(self._addresses()):
            old = operations.convert(self._plain_load(address, 1), self._array.type)
            new = operations.arithmetic(op, [old, out.extract(value, lane)])
            self._plain_store(operations.convert(new, self._type), address)

    def interleave(self, values: Sequence[Value]) -> None:
        """Store to this element and those after it, which together fill the step between lanes."""
        out, width, count = self._out, self._values.width, len(values)
        runs = [out.splat(self._frame.operations.convert(value, self._type), width) for value in values]
        joined = out.concatenate(runs + runs[:1] * ((1 << (count - 1).bit_length()) - count))
        order = [member * width + lane for lane in range(width) for member in range(count)]
        self._plain_store(out.shuffle(joined, order), self._first())

    def _prefetch(self) -> None:
        """A processor does not foresee a leap from one row to the next, if that is to another page."""
        out, loop = self._out, self._values.loop
        if not isinstance(loop, ir.For) or self._is_own_run() or own_cost(loop.body) <= tuning.PREFETCH_COST:
            return
        leap = step_along(loop, self._position)
        if leap is not None and leap.free and not self._values.variance.varies(leap) and not effects(loop.body).loops:
            ahead = self._address(poly.terms(poly.add(self._position, poly.mul(leap, tuning.PREFETCH_ROWS))))
            last = self._values.width * self._type.size - 1
            for byte in (*range(0, last, CACHE_LINE), last):
                to_read = (constant(flag, Type.I32) for flag in (0, 3, 1))
                out.do(out.invocation("void", "llvm.prefetch.p0", [out.offset(ahead, byte), *to_read]))

    def _is_own_run(self) -> bool:
        """Whether it is one element of a private array, of which idle lanes have their copies too."""
        return self._stride == 1 and self._values.variance.is_private(self._array.buffer)

    def _is_usually_a_run(self) -> bool:
        return not self._tested and is_usually_a_run(self._values.variance, self._array, self._position)

    def _as_a_run_or_not(self) -> Iterator["Element"]:
        """In one branch each: the element if its lanes turn out to be neighbours, and if they do not."""
        out, (base, offsets) = self._out, self._base_and_offsets()
        first, lanes = out.extract(offsets, 0), vector(range(offsets.width), Type.I64)
        in_order = out.compare("eq", offsets, out.binary("add", out.splat(first, offsets.width), lanes))
        is_run, run, apart = out.reduce("and", in_order), copy(self), copy(self)
        run._stride, run._start, apart._tested = 1, out.offset(base, first, self._array.unit), True
        with out.when(is_run, expected=True):
            yield run
        with out.when(out.negate(is_run), expected=False):
            yield apart

    # Addresses

    def _first(self) -> Value:
        return self._start or self._address(poly.terms(self._position))

    def _address(self, position: Coefficients) -> Value:
        """The constant goes last, where it becomes a displacement, and neighbours share the rest."""
        out, unit = self._out, self._array.unit
        variable = poly.build({monomial: c for monomial, c in position.items() if monomial})
        base = out.offset(self._values.scalar(self._array.buffer), self._values.scalar(variable), unit)
        return out.offset(base, position.get((), 0), unit)

    def _lowest(self) -> Value:
        return self._out.offset(self._first(), 0 if self._stride == 1 else 1 - self._values.width, self._type.size)

    def _in_memory_order(self, value: Value) -> Value:
        return value if self._stride == 1 else self._out.shuffle(value, range(value.width)[::-1])

    def _base_and_offsets(self, displacement: int = 0) -> tuple[Value, Value]:
        """An address, and each lane's units from it to `displacement` before its element. Neighbours share those."""
        position = poly.plus(poly.terms(self._position), {(): -displacement})
        if self._step is not None:
            lanes = vector(range(self._values.width), Type.I64)
            return self._address(position), self._out.binary("mul", self._values.vector(self._step), lanes)
        own = {monomial: c for monomial, c in position.items() if self._values.variance.varies(*monomial)}
        return self._address(poly.plus(position, own, -1)), self._values.vector(poly.build(own))

    def _address_vector(self, displacement: int = 0) -> Value:
        return self._out.offset(*self._base_and_offsets(displacement), self._array.unit)

    def _addresses(self) -> list[Value]:
        """One for each lane. Idle lanes get a place on the stack, which spares a branch for each."""
        out, lanes, unit = self._out, range(self._values.width), self._array.unit
        if self._mask is not None:
            near = poly.terms(self._position).get((), 0)
            near = near if abs(near) * unit <= SCRAP_REACH else 0
            scrap = out.splat(self._frame.scrap(), len(lanes))
            addresses = out.select(self._mask.bools, out.splat(self._address_vector(near), len(lanes)), scrap)
            return [out.offset(out.extract(addresses, lane), near, unit) for lane in lanes]
        if self._step is None:
            base, offsets = self._base_and_offsets()
            return [out.offset(base, out.extract(offsets, lane), unit) for lane in lanes]
        return [out.offset(self._first(), self._values.scalar(ops.mul(self._step, lane)), unit) for lane in lanes]

    # Instructions

    def _plain_load(self, address: Value, width: int) -> Value:
        instruction = f"load {spell(self._type, width)}, {address}, align {self._alignment}{self._tag}"
        return self._out.emit(self._type, width, instruction)

    def _plain_store(self, value: Value, address: Value) -> None:
        self._out.do(f"store {value}, {address}, align {self._alignment}{self._tag}")

    def _masked(self, kind: str, address: Value, mask: Value, value: Value | None = None) -> str:
        """A call of `llvm.masked.KIND`, which stores `value` if there is one."""
        width = self._values.width
        name = f"llvm.masked.{kind}.{suffix(self._type, width)}.{suffix(Type.BUFFER, address.width)}"
        place = [address, constant(self._alignment, Type.I32), mask]
        if value is not None:
            return self._out.invocation("void", name, [value, *place]) + self._tag
        zeros = constant(0, self._type, width)
        return self._out.invocation(zeros.spelling, name, [*place, zeros]) + self._tag

    def _own_run(self) -> Value:
        """Idle lanes may hold what nobody wrote."""
        width = self._values.width
        return self._out.emit(self._type, width, f"freeze {self._plain_load(self._first(), width)}")

    def _load_run(self, address: Value) -> Value:
        if self._mask is None:
            return self._plain_load(address, self._values.width)
        call = self._masked("load", address, self._in_memory_order(self._mask.bools))
        return self._out.emit(self._type, self._values.width, call)

    def _load_every(self, stride: int, width: int) -> Value:
        """From two runs that overlap, so that nothing beyond the last lane's element is read."""
        span = (width - 1) * stride + 1
        length = 1 << (span - 1).bit_length() - 1
        low = self._plain_load(self._first(), length)
        high = self._plain_load(self._out.offset(self._first(), span - length, self._type.size), length)
        wanted = range(0, span, stride)
        return self._out.shuffle(low, [k if k < length else k + 2 * length - span for k in wanted], high)

    def _store_run(self, value: Value) -> None:
        out, mask, address, ordered = self._out, self._mask, self._lowest(), self._in_memory_order(value)
        if mask is None:
            self._plain_store(ordered, address)
        elif self._machine.mask_registers:
            out.do(self._masked("store", address, self._in_memory_order(mask.bools), ordered))
        else:
            # Without mask registers, a masked store is slow or missing.
            with out.when(mask.all()):
                self._plain_store(ordered, address)
            with out.when(out.negate(mask.all())):
                if self._machine.can_mask(self._type):
                    out.do(self._masked("store", address, self._in_memory_order(mask.bools), ordered))
                else:
                    self._scatter(value)

    def _has_gather(self) -> bool:
        return self._machine.mask_registers and self._type.size >= 4

    def _active(self) -> Value:
        return self._mask.bools if self._mask else constant(True, Type.BOOL, self._values.width)

    def _gather(self) -> Value:
        width = self._values.width
        if self._has_gather():
            return self._out.emit(self._type, width, self._masked("gather", self._address_vector(), self._active()))
        if self._machine.mask_registers and self._step is None and not self._array.packed:
            return self._gather_from_words()
        return self._out.assemble([self._plain_load(address, 1) for address in self._addresses()])

    def _gather_from_words(self) -> Value:
        """Gathers take 32 bits or more. The aligned word round a smaller element lies in that element's page."""
        out, word = self._out, copy(self)
        word._type, addresses = Type.U32, out.convert("ptrtoint", self._address_vector(), Type.I64)
        aligned = out.convert("inttoptr", out.binary("and", addresses, -4), Type.BUFFER)
        words = out.emit(Type.U32, addresses.width, word._masked("gather", aligned, self._active()))
        bits_before = out.binary("shl", out.binary("and", out.convert("trunc", addresses, Type.U32), 3), 3)
        return out.convert("trunc", out.binary("lshr", words, bits_before), self._type)

    def _scatter(self, value: Value) -> None:
        if self._has_gather():
            self._out.do(self._masked("scatter", self._address_vector(), self._active(), value))
        else:
            for lane, address in enumerate(self._addresses()):
                self._plain_store(self._out.extract(value, lane), address)
