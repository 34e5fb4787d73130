"""Conway's Life on a torus of bytes."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(board, steps):
    n, m = board.shape
    following = np.empty_like(board)
    for _ in range(steps):
        for i in parallel_loop(n):
            for j in range(m):
                alive = 0
                for di in range(-1, 2):
                    for dj in range(-1, 2):
                        if di != 0 or dj != 0:
                            alive += board[(i + di) % n, (j + dj) % m]
                following[i, j] = 1 if alive == 3 or (alive == 2 and board[i, j] == 1) else 0
        board, following = following, board
    return board


def inputs(size):
    shape, steps = {"small": ((13, 41), 4), "large": ((1000, 1200), 12)}[size]
    return np.random.default_rng(206).integers(0, 2, shape, np.uint8), steps
