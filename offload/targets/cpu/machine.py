"""What schedules and code depend on in a processor."""

import functools
from dataclasses import dataclass

from offload.ir.types import Type
from offload.targets.cpu import toolchain


@dataclass(frozen=True)
class Machine:
    register_bytes: int
    registers: int
    # The smallest element that one instruction loads or stores under a mask.
    maskable_bytes: int | None
    # Whether masks have registers of their own. Elsewhere they are vectors of integers.
    mask_registers: bool = False
    # Whether vectors convert between int64 and float64.
    converts_int64: bool = False
    # For each size of vector in bytes, the letter that names it in glibc's vector maths library.
    maths_variants: tuple[tuple[int, str], ...] = ()

    def lanes(self, type: Type) -> int:
        return self.register_bytes // type.size

    def can_mask(self, type: Type) -> bool:
        return self.maskable_bytes is not None and type.size >= self.maskable_bytes

    def vector_maths(self, function: str, arity: int, type: Type, width: int) -> tuple[str, int] | None:
        """The symbol of the library function that best suits `width` lanes, and how many lanes it takes."""
        for size, letter in reversed(self.maths_variants):
            lanes = size // type.size
            if lanes <= width or size == self.maths_variants[0][0]:
                symbol = f"_ZGV{letter}N{lanes}{'v' * arity}_{function}{'f' * (type is Type.F32)}"
                return (symbol, lanes) if _in_vector_library(symbol) else None
        return None


@functools.cache
def _in_vector_library(symbol: str) -> bool:
    return toolchain.open_library("libmvec.so.1") and toolchain.has_symbol(symbol)


SSE = Machine(16, 16, None, maths_variants=((16, "b"),))
AVX2 = Machine(32, 16, 4, maths_variants=(*SSE.maths_variants, (32, "d")))
AVX512 = Machine(64, 32, 1, mask_registers=True, converts_int64=True, maths_variants=(*AVX2.maths_variants, (64, "e")))
NEON = Machine(16, 32, None, converts_int64=True, maths_variants=((16, "n"),))


@functools.cache
def host_machine() -> Machine:
    triple, features = toolchain.processor()
    if not triple.startswith("x86_64"):
        return NEON
    if features >= {"avx512f", "avx512bw", "avx512dq", "avx512vl"}:
        return AVX512
    return AVX2 if "avx2" in features else SSE
