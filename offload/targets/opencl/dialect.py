"""OpenCL C 1.2.

PoCL 3.1 miscompiles barriers under branches. So `POCL_C` prints each kernel that has barriers as a loop round a single
one, with a `switch` that resumes the body. Other drivers get the plain form.
"""

from dataclasses import replace

from offload.ir.types import Type
from offload.targets.cfamily.dialect import Dialect, Phases

_TYPES = {
    Type.I8: "char",
    Type.I16: "short",
    Type.I32: "int",
    Type.I64: "long",
    Type.U8: "uchar",
    Type.U16: "ushort",
    Type.U32: "uint",
    Type.U64: "ulong",
    Type.F32: "float",
    Type.F64: "double",
}
_PRELUDE = """\
// Build with -cl-fp32-correctly-rounded-divide-sqrt: results depend on it.
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif"""
_KEYWORDS = """
    barrier clz constant generic global kernel local mul_hi pipe popcount quad read_only read_write uniform
    vec_step write_only
"""

OPENCL_C = Dialect(
    suffix="cl",
    prelude=_PRELUDE,
    types=_TYPES,
    enables={Type.F64: "#pragma OPENCL EXTENSION cl_khr_fp64 : enable"},
    long_suffix="L",
    kernel="__kernel __attribute__((reqd_work_group_size({threads}, 1, 1))) void {name}",
    function="static inline",
    rare_function="static __attribute__((noinline))",
    restrict="restrict",
    pointers={"global": "__global ", "shared": "__local ", "private": ""},
    declarations={"shared": "__local ", "private": ""},
    buffer_offsets=True,
    coordinates={"thread": "get_local_id(0)", "block": "get_group_id(0)", "blocks": "get_num_groups(0)"},
    barriers={"block": "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"},
    mul_high="mul_hi",
    bitcast=lambda source, result: f"as_{_TYPES[result]}({{}})",
    truncation=lambda source, result: f"convert_{_TYPES[result]}_sat({{}})",
    compare_and_swap={Type.U32: "atomic_cmpxchg({}, {}, {})", Type.U64: "atom_cmpxchg({}, {}, {})"},
    atomics={
        **{
            (op, type): f"atomic_{op}(p, v); return;"
            for op in ("add", "and", "or", "xor", "min", "max")
            for type in (Type.I32, Type.U32)
        },
        **{("add", type): "atom_add(p, v); return;" for type in (Type.I64, Type.U64)},
    },
    keywords=frozenset(_KEYWORDS.split()),
)

# PoCL miscompiles barriers under branches, and can take exponential time over them. It gets one barrier, in one loop.
POCL_C = replace(
    OPENCL_C,
    # PoCL folds such a call to an undefined value.
    rounds_nan=False,
    phases=Phases(
        opening=("volatile int ol_resume = 0;", "do { switch (ol_resume) { case 0:"),
        barrier="ol_resume = __LINE__; goto ol_wait; case __LINE__:;",
        leave="ol_resume = -1; goto ol_wait;",
        closing=("} ol_resume = -1;", f"ol_wait: {OPENCL_C.barriers['block']}", "} while (ol_resume >= 0);"),
    ),
)
