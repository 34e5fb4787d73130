// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF

typedef long i64;
typedef float f32;

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    __global const f32* restrict a,
    __global const f32* restrict b,
    __global f32* restrict out,
    i64 a_n0,
    i64 a_n1,
    i64 b_n1,
    i64 out_n1)
{
    // matmul.py:14: for i in parallel_loop(rows)
    #pragma loop_coalesce 2
    for (i64 i = 0; i < a_n0; i++) {
        // matmul.py:15: for j in range(cols)
        for (i64 j = 0; j < b_n1; j++) {
            // matmul.py:17: for k in range(inner)
            f32 acc = 0.0f;
            for (i64 k = 0; k < a_n1; k++) {
                // matmul.py:18: acc += a[i, k] * b[k, j]
                f32 a_at = a[i * a_n1 + k];
                f32 b_at = b[k * b_n1 + j];
                f32 acc_2 = acc + (a_at * b_at);
                acc = acc_2;
            }
            // matmul.py:19: out[i, j] = acc
            out[i * out_n1 + j] = acc;
        }
    }
}

// By this name the host knows that an image was built from these kernels.
__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void ol_design_5bb53f81b6dd() {}
