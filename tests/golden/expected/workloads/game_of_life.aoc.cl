// Single-work-item kernels for the Intel FPGA SDK for OpenCL, written by offload.
// Results depend on the order of operations: do not build with -ffp-reassociate or -ffp-contract=fast.
#pragma OPENCL FP_CONTRACT OFF

typedef long i64;
typedef uchar u8;
typedef uint u32;

__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void main_kernel(
    __global const u8* restrict board,
    __global u8* restrict following,
    i64 board_n0,
    i64 board_n1)
{
    // game_of_life.py:16: for i in parallel_loop(n)
    #pragma loop_coalesce 2
    for (i64 i = 0; i < board_n0; i++) {
        // game_of_life.py:17: for j in range(m)
        for (i64 j = 0; j < board_n1; j++) {
            // game_of_life.py:22: alive += board[(i + di) % n, (j + dj) % m]
            i64 t = i - 1;
            i64 t_2 = (t < 0) ? (board_n0 + i - 1) : t;
            i64 t_3 = j - 1;
            i64 t_4 = (t_3 < 0) ? (board_n1 + j - 1) : t_3;
            u8 board_at = board[t_2 * board_n1 + t_4];
            u8 board_at_2 = board[t_2 * board_n1 + j];
            i64 t_5 = j + 1;
            i64 t_6 = (t_5 < board_n1) ? t_5 : (-board_n1 + j + 1);
            u8 board_at_3 = board[t_2 * board_n1 + t_6];
            u8 board_at_4 = board[i * board_n1 + t_4];
            u8 board_at_5 = board[i * board_n1 + t_6];
            i64 t_7 = i + 1;
            i64 t_8 = (t_7 < board_n0) ? t_7 : (-board_n0 + i + 1);
            u8 board_at_6 = board[t_8 * board_n1 + t_4];
            u8 board_at_7 = board[t_8 * board_n1 + j];
            u8 board_at_8 = board[t_8 * board_n1 + t_6];
            // game_of_life.py:23: following[i, j] = 1 if alive == 3 or (alive == 2 and board[i, j] == 1) else 0
            bool value;
            u8 t_9 = (u8)((u32)(u8)((u32)(u8)((u32)(u8)((u32)board_at + (u32)board_at_2) + (u32)board_at_3) + (u32)board_at_4) + (u32)board_at_5);
            u8 t_10 = (u8)((u32)(u8)((u32)(u8)((u32)t_9 + (u32)board_at_6) + (u32)board_at_7) + (u32)board_at_8);
            if (t_10 != 3) {
                bool value_2;
                if (t_10 == 2) {
                    u8 board_at_9 = board[i * board_n1 + j];
                    value_2 = board_at_9 == 1;
                } else {
                    value_2 = false;
                }
                value = value_2;
            } else {
                value = true;
            }
            following[i * board_n1 + j] = (u8)(value ? 1 : 0);
        }
    }
}

// By this name the host knows that an image was built from these kernels.
__attribute__((max_global_work_dim(0)))
__attribute__((uses_global_work_offset(0)))
__kernel void ol_design_5643203da02b() {}
