"""OpenCL C 1.2 as Intel's FPGA compiler takes it."""

from dataclasses import replace

from offload.targets.opencl.dialect import OPENCL_C

_PRELUDE = """\
// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF"""
_KERNEL = "__attribute__((max_global_work_dim(0)))\n__attribute__((uses_global_work_offset(0)))\n__kernel void {name}"
_KEYWORDS = frozenset({"channel", "read_channel_intel", "write_channel_intel", "memory", "numbanks", "bankwidth"})

INTEL_OPENCL = replace(
    OPENCL_C,
    prelude=_PRELUDE,
    kernel=_KERNEL,
    keywords=OPENCL_C.keywords | _KEYWORDS,
    rare_function=OPENCL_C.function,
    # A vendor's cores take far less area than a chain of fused multiply-adds.
    vendor_maths=True,
)
