// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef long i64;
typedef double f64;

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    __global const f64* restrict spot,
    __global const f64* restrict strike,
    __global const f64* restrict expiry,
    __global const f64* restrict volatility,
    __global f64* restrict call,
    __global f64* restrict put,
    i64 spot_n0,
    f64 rate,
    __global i64* restrict state)
{
    i64 fault[1] __attribute__((register));
    fault[0] = 0;
    // black_scholes.py:21: for i in parallel_loop(n)
    for (i64 i = 0; i < spot_n0; i++) {
        // black_scholes.py:22: s, k, t, sigma = spot[i], strike[i], expiry[i], volatility[i]
        f64 s = spot[i];
        f64 k = strike[i];
        f64 t = expiry[i];
        f64 sigma = volatility[i];
        // black_scholes.py:23: spread = sigma * math.sqrt(t)
        if (t < 0.0) {
            i64 fault_code = fault[0];
            if (fault_code == 0) {
                fault[0] = 1;
            }
        }
        f64 spread = sigma * sqrt(t);
        // black_scholes.py:24: d1 = (math.log(s / k) + (rate + 0.5 * sigma**2) * t) / spread
        f64 t_2 = s / k;
        if (t_2 <= 0.0) {
            i64 fault_code_2 = fault[0];
            if (fault_code_2 == 0) {
                fault[0] = 2;
            }
        }
        f64 d1 = (log(t_2) + ((rate + (0.5 * (sigma * sigma))) * t)) / spread;
        // black_scholes.py:25: d2 = d1 - spread
        f64 d2 = d1 - spread;
        // black_scholes.py:26: discounted = k * math.exp(-rate * t)
        f64 t_3 = (-rate) * t;
        f64 t_4 = exp(t_3);
        if ((fabs(t_4) == as_double(0x7ff0000000000000UL)) && (fabs(t_3) < as_double(0x7ff0000000000000UL))) {
            i64 fault_code_3 = fault[0];
            if (fault_code_3 == 0) {
                fault[0] = 3;
            }
        }
        f64 discounted = k * t_4;
        // black_scholes.py:27: call[i] = s * normal_cdf(d1) - discounted * normal_cdf(d2)
        f64 t_5 = (s * (0.5 * (1.0 + erf(d1 / 1.4142135623730951)))) - (discounted * (0.5 * (1.0 + erf(d2 / 1.4142135623730951))));
        call[i] = t_5;
        // black_scholes.py:28: put[i] = call[i] - s + discounted
        f64 element = t_5;
        put[i] = (element - s) + discounted;
    }
    i64 report = fault[0];
    if (report != 0) {
        state[0] = report;
    }
}

// By this name the host knows that an image was built from these kernels.
__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void ol_design_bd445de6f570() {}
