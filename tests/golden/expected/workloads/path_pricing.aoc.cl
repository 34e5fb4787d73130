// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef int i32;
typedef long i64;
typedef ulong u64;
typedef double f64;

static inline i64 ol_max_i64(i64 a, i64 b) {
    return a > b ? a : b;
}

static inline i64 ol_min_i64(i64 a, i64 b) {
    return a < b ? a : b;
}

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    i64 paths,
    i64 steps,
    f64 spot,
    f64 strike,
    f64 drift,
    f64 shock,
    __global i64* restrict state)
{
    i64 fault[1] __attribute__((register));
    fault[0] = 0;
    {
        // path_pricing.py:18: for p in parallel_loop(paths)
        f64 payoff = 0.0;
        i64 t = ol_max_i64(paths, 0L);
        for (i64 run = 0; run < t; run += 1048576) {
            f64 payoff_2 = -0.0;
            i64 t_2 = ol_min_i64(run + 1048576, t);
            for (i64 run_2 = run; run_2 < t_2; run_2 += 1024) {
                f64 payoff_3 = -0.0;
                for (i64 p = run_2; p < ol_min_i64(run_2 + 1024, t_2); p++) {
                    // path_pricing.py:20: for _ in range(steps)
                    i32 state_2 = ((i64)((i64)((u64)p * 7919) & 2147483647) * 1103515245 + 12345) & 2147483647;
                    f64 price = spot;
                    f64 average = 0.0;
                    for (i64 v = 0; v < steps; v++) {
                        // path_pricing.py:22: radius = math.sqrt(-2.0 * math.log((state + 1) / 2147483649))
                        i32 t_3 = ((i64)state_2 * 1103515245 + 12345) & 2147483647;
                        f64 t_4 = (-2.0) * log((f64)((i64)t_3 + 1) / 2147483649.0);
                        if (t_4 < 0.0) {
                            fault[0] = 1;
                            goto after_work;
                        }
                        f64 radius = sqrt(t_4);
                        // path_pricing.py:24: price *= math.exp(drift + shock * radius * math.cos(2.0 * math.pi * state / 2147
                        i32 t_5 = ((i64)t_3 * 1103515245 + 12345) & 2147483647;
                        f64 t_6 = (6.283185307179586 * (f64)t_5) * 4.656612873077393e-10;
                        if (fabs(t_6) == as_double(0x7ff0000000000000UL)) {
                            fault[0] = 2;
                            goto after_work;
                        }
                        f64 t_7 = drift + ((shock * radius) * cos(t_6));
                        f64 t_8 = exp(t_7);
                        if ((fabs(t_8) == as_double(0x7ff0000000000000UL)) && (fabs(t_7) < as_double(0x7ff0000000000000UL))) {
                            fault[0] = 3;
                            goto after_work;
                        }
                        f64 price_2 = price * t_8;
                        // path_pricing.py:25: average += price
                        f64 average_2 = average + price_2;
                        state_2 = t_5;
                        price = price_2;
                        average = average_2;
                    }
                    // path_pricing.py:26: payoff += max(average / steps - strike, 0.0)
                    f64 t_9 = (average / (f64)steps) - strike;
                    f64 payoff_4 = payoff_3 + ((t_9 < 0.0) ? 0.0 : t_9);
                    payoff_3 = payoff_4;
                }
                payoff_2 = payoff_2 + payoff_3;
            }
            payoff = payoff + payoff_2;
        }
        f64 payoff_5 = payoff;
        state[1] = (i64)as_ulong(payoff_5);
    }
    after_work:;
    i64 report = fault[0];
    if (report != 0) {
        state[0] = report;
    }
}

// By this name the host knows that an image was built from these kernels.
__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void ol_design_8b17e5c83222() {}
