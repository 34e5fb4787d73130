"""QR factorisation by modified Gram-Schmidt."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(a):
    columns = a.shape[1]
    q = np.zeros_like(a)
    r = np.zeros((columns, columns))
    for k in range(columns):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, columns):
            r[k, j] = q[:, k] @ a[:, j]
            a[:, j] -= r[k, j] * q[:, k]
    return q, r


def inputs(size):
    shape = {"small": (53, 19), "large": (500, 300)}[size]
    return (np.random.default_rng(204).standard_normal(shape),)
