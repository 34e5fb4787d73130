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

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    __global const f64* restrict points,
    __global const f64* restrict centres,
    __global i32* restrict labels,
    i64 points_n0,
    i64 points_n1,
    i64 centres_n0,
    i64 centres_n1,
    __global i64* restrict state)
{
    i64 fault[2] __attribute__((register));
    fault[0] = 0;
    fault[1] = 0;
    bool left_work = false;
    {
        // kmeans_assign.py:21: for i in parallel_loop(points.shape[0])
        f64 inertia = 0.0;
        for (i64 run = 0; run < points_n0; run += 1048576) {
            f64 inertia_2 = -0.0;
            i64 t = ol_min_i64(run + 1048576, points_n0);
            for (i64 run_2 = run; run_2 < t; run_2 += 1024) {
                f64 inertia_3 = -0.0;
                for (i64 i = run_2; i < ol_min_i64(run_2 + 1024, t); i++) {
                    // kmeans_assign.py:24: for c in range(centres.shape[0])
                    f64 best = as_double(0x7ff0000000000000UL);
                    i64 nearest = -1;
                    #pragma loop_coalesce 2
                    for (i64 c = 0; c < centres_n0; c++) {
                        // kmeans_assign.py:12: for d in range(len(a))
                        f64 total = 0.0;
                        for (i64 d = 0; d < points_n1; d++) {
                            // kmeans_assign.py:13: diff = a[d] - b[d]
                            f64 points_at = points[i * points_n1 + d];
                            f64 centres_at = centres[c * centres_n1 + d];
                            f64 diff = points_at - centres_at;
                            // kmeans_assign.py:14: total += diff * diff
                            f64 total_2 = total + (diff * diff);
                            total = total_2;
                        }
                        bool t_2 = total < best;
                        i64 next_nearest = t_2 ? c : nearest;
                        best = t_2 ? total : best;
                        nearest = next_nearest;
                    }
                    // kmeans_assign.py:29: labels[i] = nearest
                    if (2147483647 < nearest) {
                        i64 fault_code = fault[0];
                        if (fault_code == 0) {
                            fault[0] = 1;
                            fault[1] = nearest;
                        }
                        left_work = true;
                        break;
                    }
                    labels[i] = (i32)nearest;
                    // kmeans_assign.py:30: inertia += best
                    f64 inertia_4 = inertia_3 + best;
                    inertia_3 = inertia_4;
                }
                if (left_work) break;
                inertia_2 = inertia_2 + inertia_3;
            }
            if (left_work) break;
            inertia = inertia + inertia_2;
        }
        if (!left_work) {
            f64 inertia_5 = inertia;
            state[3] = (i64)as_ulong(inertia_5);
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
__kernel void ol_design_118b3daa5fec() {}
