"""Sets of lanes.

On a processor without mask registers, LLVM packs a vector of bools into narrow integers wherever it combines two or
carries one across a branch, and unpacks it for each use. So there a mask is a vector of integers as wide as the data,
behind a fence that keeps LLVM from seeing the bools in it.
"""

from offload.ir.types import Type
from offload.records import record
from offload.targets.cpu.emit.llvm import SIGNED, Builder, Slot, Value, constant
from offload.targets.cpu.machine import Machine


class Masks:
    """Makes the masks of code that runs in `width` lanes, on data of the size of `element`."""

    def __init__(self, out: Builder, width: int, machine: Machine, element: Type) -> None:
        self.out, self._width = out, width
        self.type = Type.BOOL if machine.mask_registers else SIGNED[element.size]
        # The lanes in one register.
        self.lanes = width if machine.mask_registers else machine.lanes(element)
        self.everybody = Mask(self, constant(-1, self.type, width))
        self.nobody = Mask(self, constant(0, self.type, width))

    def of(self, bools: Value) -> "Mask":
        out, bools = self.out, self.out.splat(bools, self._width)
        if self.type is Type.BOOL:
            return Mask(self, bools)
        bits = out.convert("sext", bools, self.type)
        if self.type.size >= 4:
            floats = out.convert("bitcast", bits, Type.F32 if self.type.size == 4 else Type.F64)
            bits = out.convert("bitcast", out.intrinsic("arithmetic.fence", floats), self.type)
        return Mask(self, bits)

    def slot(self) -> Slot:
        return self.out.slot(self.type, self._width)

    def restore(self, slot: Slot) -> "Mask":
        return Mask(self, self.out.get(slot))


@record
class Mask:
    masks: Masks
    bits: Value

    def __and__(self, other: "Mask") -> "Mask":
        return Mask(self.masks, self.masks.out.binary("and", self.bits, other.bits))

    def __or__(self, other: "Mask") -> "Mask":
        return Mask(self.masks, self.masks.out.binary("or", self.bits, other.bits))

    def __sub__(self, other: "Mask") -> "Mask":
        return self & Mask(self.masks, self.masks.out.binary("xor", other.bits, -1))

    def save(self, slot: Slot) -> None:
        self.masks.out.set(slot, self.bits)

    @property
    def bools(self) -> Value:
        return self.bits if self.bits.type is Type.BOOL else self.masks.out.compare("slt", self.bits, 0)

    def any(self) -> Value:
        return self._reduce("or")

    def all(self) -> Value:
        return self._reduce("and")

    def _reduce(self, op: str) -> Value:
        out, bits = self.masks.out, self.bits
        while bits.width > self.masks.lanes:
            bits = out.binary(op, *out.halves(bits))
        return out.reduce(op, Mask(self.masks, bits).bools)
