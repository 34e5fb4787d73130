"""Structural biology: the circular mean and spread of each dihedral angle of a chain, over a trajectory."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-9


@section
def main(xyz):
    bonds = np.diff(xyz, axis=1)
    b0, b1, b2 = -bonds[:, :-2], bonds[:, 1:-1], bonds[:, 2:]
    b1 = b1 / np.sqrt(np.einsum("fai,fai->fa", b1, b1))[..., None]
    v = b0 - (b0 * b1).sum(-1, keepdims=True) * b1
    w = b2 - (b2 * b1).sum(-1, keepdims=True) * b1
    angle = np.arctan2((np.cross(b1, v) * w).sum(-1), (v * w).sum(-1))
    mean = np.exp(1j * angle).mean(axis=0)
    return np.degrees(np.angle(mean)), 1 - np.abs(mean)


def inputs(size):
    frames, atoms = {"small": (6, 13), "large": (600, 600)}[size]
    rng = np.random.default_rng(54)
    return (rng.normal(size=(atoms, 3)).cumsum(axis=0) + rng.normal(0, 0.2, (frames, atoms, 3)),)
