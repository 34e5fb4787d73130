// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF

typedef long i64;
typedef ulong u64;
typedef float f32;

static inline i64 ol_min_i64(i64 a, i64 b) {
    return a < b ? a : b;
}

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    __global const f32* restrict logits,
    __global f32* restrict probs,
    i64 logits_n0,
    i64 logits_n1)
{
    // row_softmax.py:14: for i in parallel_loop(rows)
    #pragma ivdep array(probs)
    for (i64 i = 0; i < logits_n0; i++) {
        // row_softmax.py:15: peak = logits[i, 0]
        f32 peak = logits[i * logits_n1];
        // row_softmax.py:16: for j in parallel_loop(cols)
        f32 peak_2 = peak;
        i64 position = -1;
        for (i64 j = 0; j < logits_n1; j++) {
            // row_softmax.py:17: peak = max(peak, logits[i, j])
            f32 logits_at = logits[i * logits_n1 + j];
            bool t = peak_2 < logits_at;
            f32 peak_3 = t ? logits_at : peak_2;
            i64 next_position = t ? j : position;
            peak_2 = peak_3;
            position = next_position;
        }
        // row_softmax.py:19: for j in parallel_loop(cols)
        f32 total = 0.0f;
        for (i64 run = 0; run < logits_n1; run += 1048576) {
            f32 total_2 = -0.0f;
            i64 t_2 = ol_min_i64(run + 1048576, logits_n1);
            for (i64 run_2 = run; run_2 < t_2; run_2 += 1024) {
                f32 total_3 = -0.0f;
                f32 total_part1 = -0.0f;
                f32 total_part2 = -0.0f;
                f32 total_part3 = -0.0f;
                f32 total_part4 = -0.0f;
                f32 total_part5 = -0.0f;
                f32 total_part6 = -0.0f;
                f32 total_part7 = -0.0f;
                for (i64 j_2 = run_2; j_2 < ol_min_i64(run_2 + 1024, t_2); j_2++) {
                    // row_softmax.py:20: e = np.exp(logits[i, j] - peak)
                    f32 logits_at_2 = logits[i * logits_n1 + j_2];
                    f32 e = exp(logits_at_2 - peak_2);
                    // row_softmax.py:21: probs[i, j] = e
                    probs[i * logits_n1 + j_2] = e;
                    // row_softmax.py:22: total += e
                    f32 total_4 = total_3 + e;
                    total_3 = total_part1;
                    total_part1 = total_part2;
                    total_part2 = total_part3;
                    total_part3 = total_part4;
                    total_part4 = total_part5;
                    total_part5 = total_part6;
                    total_part6 = total_part7;
                    total_part7 = total_4;
                }
                f32 total_5 = ((total_3 + total_part1) + (total_part2 + total_part3)) + ((total_part4 + total_part5) + (total_part6 + total_part7));
                total_2 = total_2 + total_5;
            }
            total = total + total_2;
        }
        // row_softmax.py:23: for j in parallel_loop(cols)
        #pragma ivdep array(probs)
        for (i64 j_3 = 0; j_3 < logits_n1; j_3++) {
            // row_softmax.py:24: probs[i, j] /= total
            f32 probs_at = probs[i * logits_n1 + j_3];
            probs[i * logits_n1 + j_3] = probs_at / total;
        }
    }
}

// By this name the host knows that an image was built from these kernels.
__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void ol_design_1f0b8284331a() {}
