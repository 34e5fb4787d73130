// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef long i64;
typedef double f64;

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    __global const f64* restrict lower,
    __global const f64* restrict diagonal,
    __global const f64* restrict upper,
    __global const f64* restrict rhs,
    __global f64* restrict x,
    __global f64* restrict c,
    i64 lower_n1,
    i64 diagonal_n1,
    i64 upper_n1,
    i64 rhs_n0,
    i64 rhs_n1)
{
    // tridiagonal.py:15: for s in parallel_loop(systems)
    #pragma ivdep array(x)
    for (i64 s = 0; s < rhs_n0; s++) {
        // tridiagonal.py:17: c[0], x[s, 0] = upper[s, 0] / diagonal[s, 0], rhs[s, 0] / diagonal[s, 0]
        f64 upper_at = upper[s * upper_n1];
        f64 diagonal_at = diagonal[s * diagonal_n1];
        f64 rhs_at = rhs[s * rhs_n1];
        f64 t = upper_at / diagonal_at;
        c[0] = t;
        f64 t_2 = rhs_at / diagonal_at;
        x[s * rhs_n1] = t_2;
        // tridiagonal.py:19: pivot = diagonal[s, i] - lower[s, i] * c[i - 1]
        f64 c_2 = t;
        // tridiagonal.py:21: x[s, i] = (rhs[s, i] - lower[s, i] * x[s, i - 1]) / pivot
        f64 x_2 = t_2;
        bool t_3 = 1 < rhs_n1;
        f64 c_3 = t_3 ? c_2 : 0.0;
        f64 x_3 = t_3 ? x_2 : 0.0;
        // tridiagonal.py:18: for i in range(1, n)
        f64 c_4 = c_3;
        f64 x_4 = x_3;
        for (i64 i = 1; i < rhs_n1; i++) {
            // tridiagonal.py:19: pivot = diagonal[s, i] - lower[s, i] * c[i - 1]
            f64 diagonal_at_2 = diagonal[s * diagonal_n1 + i];
            f64 lower_at = lower[s * lower_n1 + i];
            f64 pivot = diagonal_at_2 - (lower_at * c_4);
            // tridiagonal.py:20: c[i] = upper[s, i] / pivot
            f64 upper_at_2 = upper[s * upper_n1 + i];
            f64 t_4 = upper_at_2 / pivot;
            c[i] = t_4;
            // tridiagonal.py:21: x[s, i] = (rhs[s, i] - lower[s, i] * x[s, i - 1]) / pivot
            f64 rhs_at_2 = rhs[s * rhs_n1 + i];
            f64 t_5 = (rhs_at_2 - (lower_at * x_4)) / pivot;
            x[s * rhs_n1 + i] = t_5;
            c_4 = t_4;
            x_4 = t_5;
        }
        f64 x_5;
        i64 t_6 = rhs_n1 - 1;
        if (0 < t_6) {
            // tridiagonal.py:23: x[s, i] -= c[i] * x[s, i + 1]
            f64 x_6 = x[s * rhs_n1 + t_6];
            x_5 = x_6;
        } else {
            x_5 = 0.0;
        }
        // tridiagonal.py:22: for i in range(n - 2, -1, -1)
        f64 x_7 = x_5;
        #pragma ivdep array(x)
        for (i64 i_2 = 0; i_2 < t_6; i_2++) {
            // tridiagonal.py:23: x[s, i] -= c[i] * x[s, i + 1]
            i64 t_7 = rhs_n1 - i_2 - 2;
            f64 x_at = x[s * rhs_n1 + t_7];
            f64 c_at = c[t_7];
            f64 t_8 = x_at - (c_at * x_7);
            x[s * rhs_n1 + t_7] = t_8;
            x_7 = t_8;
        }
    }
}

// By this name the host knows that an image was built from these kernels.
__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void ol_design_bbf63dc0bf48() {}
