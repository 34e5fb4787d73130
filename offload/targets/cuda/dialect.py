"""CUDA C, as NVRTC takes it: with no headers."""

from offload.ir.types import Type
from offload.targets.cfamily.dialect import Dialect
from offload.targets.cuda.division import BRANCHLESS

_AS_U64 = "{}((unsigned long long*)p, (unsigned long long)v); return;"
_ATOMICS = {
    **{
        (op, type): f"atomic{op.title()}(p, v); return;"
        for op in ("add", "and", "or", "xor", "min", "max")
        for type in (Type.I32, Type.U32, Type.I64, Type.U64)
    },
    **{(op, Type.I64): _AS_U64.format(f"atomic{op.title()}") for op in ("add", "and", "or", "xor")},
    ("add", Type.F64): "atomicAdd(p, v); return;",
    # The instruction flushes subnormals to zero, which cannot show beside an addend of this size.
    ("add", Type.F32): "if (fabs(v) >= 1e-30f) { atomicAdd(p, v); return; }",
}
_BITCASTS_FROM = {
    Type.F32: "__float_as_uint({})",
    Type.U32: "__uint_as_float({})",
    Type.F64: "(unsigned long long)__double_as_longlong({})",
    Type.U64: "__longlong_as_double({})",
}
_IN_CONVERSIONS = {Type.F32: "float", Type.F64: "double", Type.I32: "int", Type.I64: "ll", Type.U64: "ull"}
# SciPy's Bessel functions give NaN at infinity, and its modified ones overflow where `exp` does.
_SPECIAL = {
    **{name: f"{name}(x) + (x - x)" for name in ("j0", "j1", "y0", "y1")},
    **{name: f"cyl_bessel_{name}(x) * (fabs(x) > 709.782712893384 ? 1e30 : 1.0) + (x - x)" for name in ("i0", "i1")},
    **{name: f"{name}(x)" for name in ("erfinv", "erfcinv", "erfcx")},
    "ndtri": "normcdfinv(x)",
}

CUDA_C = Dialect(
    suffix="cu",
    prelude="// Build with --fmad=false: results depend on it.",
    types={
        Type.I8: "signed char",
        Type.I16: "short",
        Type.I32: "int",
        Type.I64: "long long",
        Type.U8: "unsigned char",
        Type.U16: "unsigned short",
        Type.U32: "unsigned int",
        Type.U64: "unsigned long long",
        Type.F32: "float",
        Type.F64: "double",
    },
    enables={},
    long_suffix="LL",
    kernel='extern "C" __global__ void __launch_bounds__({threads}) {name}',
    function="static __device__ __forceinline__",
    rare_function="static __device__ __noinline__",
    # An instruction holds 32 bits of a constant. A double takes two more instructions, or one from this memory.
    constant_array="__constant__",
    restrict="__restrict__",
    pointers={"global": "", "shared": "", "private": ""},
    declarations={"shared": "__shared__ ", "private": ""},
    buffer_offsets=False,
    coordinates={"thread": "threadIdx.x", "block": "blockIdx.x", "blocks": "gridDim.x"},
    barriers={"warp": "__syncwarp();", "block": "__syncthreads();"},
    mul_high="__mul64hi",
    bitcast=lambda source, result: _BITCASTS_FROM[source],
    truncation=lambda source, result: f"__{_IN_CONVERSIONS[source]}2{_IN_CONVERSIONS[result]}_rz({{}})",
    compare_and_swap={Type.U32: "atomicCAS({}, {}, {})", Type.U64: "atomicCAS({}, {}, {})"},
    atomics=_ATOMICS,
    votes={"warp": "__any_sync(0xffffffffu, {})", "block": "__syncthreads_or({})"},
    shuffle="__shfl_sync(0xffffffffu, {}, {})",
    branchless=BRANCHLESS,
    library={f"scipy.special.{name}": text for name, text in _SPECIAL.items()},
    keywords=frozenset({"threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize", "dim3"}),
)
