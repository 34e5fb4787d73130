"""Computer graphics: a mesh's face normals, summed at its vertices."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-11


@section
def main(vertices, faces):
    corners = vertices[faces]
    face_normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals = np.zeros_like(vertices)
    for k in range(3):
        np.add.at(normals, faces[:, k], face_normals)
    lengths = np.sqrt((normals**2).sum(-1))
    return normals / lengths[:, None], 0.5 * np.linalg.norm(face_normals, axis=1).sum()


def inputs(size):
    n = {"small": 7, "large": 400}[size]
    y, x = np.divmod(np.arange(n * n), n)
    v = np.flatnonzero((x < n - 1) & (y < n - 1))
    faces = np.vstack([np.column_stack([v, v + 1, v + n]), np.column_stack([v + 1, v + n + 1, v + n])])
    return np.column_stack([x, y, np.random.default_rng(25).random(n * n)]), faces
