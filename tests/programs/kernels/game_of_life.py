"""Conway's Game of Life on a torus."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(board, generations):
    population = np.empty(generations, dtype=np.int64)
    for t in range(generations):
        column = board + np.roll(board, 1, axis=0) + np.roll(board, -1, axis=0)
        around = column + np.roll(column, 1, axis=1) + np.roll(column, -1, axis=1) - board
        board = ((around == 3) | ((board == 1) & (around == 2))).astype(np.uint8)
        population[t] = np.count_nonzero(board)
    return board, population


def inputs(size):
    shape, generations = {"small": ((23, 37), 9), "large": ((1000, 1200), 120)}[size]
    return np.random.default_rng(225).integers(0, 2, shape, dtype=np.uint8), generations
