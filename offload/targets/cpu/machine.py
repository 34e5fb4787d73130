"""What schedules and code depend on in a processor."""

import functools

from offload.ir.types import Type
from offload.records import record
from offload.targets.cpu import toolchain


@record
class Machine:
    register_bytes: int
    registers: int
    # The smallest element that one instruction loads or stores under a mask.
    maskable_bytes: int | None
    # Whether masks have registers of their own. Elsewhere they are vectors of integers.
    mask_registers: bool = False
    # Whether vectors convert between int64 and float64.
    converts_int64: bool = False

    def lanes(self, type: Type) -> int:
        return self.register_bytes // type.size

    def can_mask(self, type: Type) -> bool:
        return self.maskable_bytes is not None and type.size >= self.maskable_bytes


SSE = Machine(16, 16, None)
AVX2 = Machine(32, 16, 4)
AVX512 = Machine(64, 32, 1, mask_registers=True, converts_int64=True)
NEON = Machine(16, 32, None, converts_int64=True)


@functools.cache
def host_machine() -> Machine:
    triple, features = toolchain.processor()
    if not triple.startswith("x86_64"):
        return NEON
    if features >= {"avx512f", "avx512bw", "avx512dq", "avx512vl"}:
        return AVX512
    return AVX2 if "avx2" in features else SSE
