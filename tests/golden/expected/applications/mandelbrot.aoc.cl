// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef int i32;
typedef long i64;
typedef ulong u64;
typedef double f64;

static inline i64 ol_min_i64(i64 a, i64 b) {
    return a < b ? a : b;
}

static inline i64 ol_max_i64(i64 a, i64 b) {
    return a > b ? a : b;
}

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    __global i32* restrict counts,
    f64 window,
    f64 window_2,
    i64 height,
    i64 width,
    i64 max_iter,
    f64 dx,
    f64 dy,
    __global i64* restrict state)
{
    i64 fault[2] __attribute__((register));
    fault[0] = 0;
    fault[1] = 0;
    bool left_work = false;
    {
        // mandelbrot.py:26: for row in parallel_loop(height)
        for (i64 row = 0; row < height; row++) {
            // mandelbrot.py:27: ci = bottom + (row + 0.5) * dy
            f64 ci = window_2 + (((f64)row + 0.5) * dy);
            // mandelbrot.py:28: for col in range(width)
            for (i64 col = 0; col < width; col++) {
                // mandelbrot.py:29: counts[row, col] = escape_time(left + (col + 0.5) * dx, ci, max_iter)
                f64 cr = window + (((f64)col + 0.5) * dx);
                bool left_escape_time = false;
                i64 value;
                {
                    // mandelbrot.py:13: for n in range(max_iter)
                    f64 zr = 0.0;
                    f64 zi = 0.0;
                    for (i64 n = 0; n < max_iter; n++) {
                        // mandelbrot.py:14: if zr * zr + zi * zi > 4.0
                        f64 t = zr * zr;
                        f64 t_2 = zi * zi;
                        if (4.0 < (t + t_2)) {
                            value = n;
                            // mandelbrot.py:15: return n
                            left_escape_time = true;
                            break;
                        }
                        // mandelbrot.py:16: zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
                        f64 zr_2 = (t - t_2) + cr;
                        f64 zi_2 = ((2.0 * zr) * zi) + ci;
                        zr = zr_2;
                        zi = zi_2;
                    }
                    if (!left_escape_time) {
                        value = max_iter;
                    }
                }
                // mandelbrot.py:29: counts[row, col] = escape_time(left + (col + 0.5) * dx, ci, max_iter)
                if (!(((-2147483648L) <= value) && (value <= 2147483647))) {
                    i64 fault_code = fault[0];
                    if (fault_code == 0) {
                        fault[0] = 1;
                        fault[1] = value;
                    }
                    left_work = true;
                    break;
                }
                counts[row * ol_min_i64(ol_max_i64(width, 0L), 281474976710656L) + col] = (i32)value;
            }
            if (left_work) break;
        }
    }
    i64 report = fault[0];
    i64 report_2 = fault[1];
    if (report != 0) {
        state[0] = report;
        state[1] = report_2;
    }
}

// By this name the host knows that an image was built from these kernels.
__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void ol_design_02e45fffe3f3() {}
