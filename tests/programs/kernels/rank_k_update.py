"""A symmetric rank-k update of a lower triangle, then products with the result."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(c, a, x, alpha, beta):
    for i in range(len(a)):
        c[i, : i + 1] *= beta
        for k in range(a.shape[1]):
            c[i, : i + 1] += alpha * a[i, k] * a[: i + 1, k]
    return (c @ x) @ c, alpha * c @ a + beta * a, np.trace(c)


def inputs(size):
    n, k = {"small": (23, 17), "large": (350, 250)}[size]
    rng = np.random.default_rng(227)
    return rng.random((n, n)), rng.random((n, k)), rng.random(n), 1.5, 1.2
