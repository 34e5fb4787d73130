"""Crystallography: a nanoparticle's powder pattern, as a sum over all pairs of its atoms."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-11


@section
def main(atoms, form, q):
    intensity = np.zeros_like(q)
    for k in parallel_loop(q.shape[0]):
        total = 0.0
        for i in range(atoms.shape[0]):
            total += form[i] ** 2
            for j in range(i):
                d2 = 0.0
                for axis in range(3):
                    d2 += (atoms[i, axis] - atoms[j, axis]) ** 2
                qr = q[k] * np.sqrt(d2)
                total += 2 * form[i] * form[j] * np.sin(qr) / qr
        intensity[k] = total
    return intensity


def inputs(size):
    n, m = {"small": (13, 11), "large": (250, 200)}[size]
    rng = np.random.default_rng(31)
    return 20 * rng.random((n, 3)), rng.choice([8.0, 26.0], n), np.linspace(0.5, 12, m)
