// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef long i64;
typedef uchar u8;
typedef double f64;

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    __global const f64* restrict initial,
    __global f64* restrict old,
    __global f64* restrict v_new,
    i64 initial_n0,
    i64 initial_n1)
{
    // heat2d.py:14: old = initial.copy()
    #pragma loop_coalesce 2
    for (i64 i = 0; i < initial_n0; i++) {
        for (i64 i_2 = 0; i_2 < initial_n1; i_2++) {
            f64 initial_at = initial[i * initial_n1 + i_2];
            old[i * initial_n1 + i_2] = initial_at;
            // heat2d.py:15: new = initial.copy()
            v_new[i * initial_n1 + i_2] = initial_at;
        }
    }
}

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel_2(
    __global const f64* restrict heating,
    __global const f64* restrict old,
    __global f64* restrict v_new,
    i64 initial_n0,
    i64 initial_n1,
    i64 heating_n1,
    f64 dt,
    f64 r)
{
    f64 old_window[9] __attribute__((register));
    #pragma unroll
    for (int entry = 0; entry < 9; entry++) {
        old_window[entry] = 0.0;
    }
    f64 old_line0[4096];
    f64 old_line1[4096];
    // heat2d.py:17: for i in parallel_loop(1, ny - 1)
    for (i64 scan_i = -1; scan_i < (initial_n0 - 1); scan_i++) {
        // heat2d.py:18: for j in range(1, nx - 1)
        #pragma ivdep array(old_line0)
        #pragma ivdep array(old_line1)
        for (i64 scan_j = -1; scan_j < (initial_n1 - 1); scan_j++) {
            i64 t = scan_j + 1;
            f64 old_in = old[(scan_i + 1) * initial_n1 + t];
            f64 above = old_line0[t];
            f64 above_2 = old_line1[t];
            old_line0[t] = above_2;
            old_line1[t] = old_in;
            #pragma unroll
            for (int tap = 0; tap < 2; tap++) {
                u8 t_2 = tap + 1;
                f64 next = old_window[t_2];
                f64 next_2 = old_window[3 + t_2];
                f64 next_3 = old_window[6 + t_2];
                old_window[tap] = next;
                old_window[3 + tap] = next_2;
                old_window[6 + tap] = next_3;
            }
            old_window[2] = above;
            old_window[3 + 2] = above_2;
            old_window[6 + 2] = old_in;
            if ((1 <= scan_i) && (1 <= scan_j)) {
                i64 i = scan_i;
                i64 j = scan_j;
                // heat2d.py:19: laplacian = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1] - 4.0 * old[
                f64 old_at = old_window[1];
                f64 old_at_2 = old_window[6 + 1];
                f64 old_at_3 = old_window[3];
                f64 old_at_4 = old_window[3 + 2];
                f64 old_at_5 = old_window[3 + 1];
                f64 laplacian = (((old_at + old_at_2) + old_at_3) + old_at_4) - (4.0 * old_at_5);
                // heat2d.py:20: new[i, j] = old[i, j] + r * laplacian + dt * heating[i, j]
                f64 heating_at = heating[i * heating_n1 + j];
                v_new[i * initial_n1 + j] = (old_at_5 + (r * laplacian)) + (dt * heating_at);
            }
        }
    }
}

// By this name the host knows that an image was built from these kernels.
__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void ol_design_d6d484aa725a() {}
