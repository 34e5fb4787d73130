"""NumPy's functions of whole arrays. Importing a module registers its entries.

Each entry lowers eagerly, to a new array and the loops that fill it, and leaves it to `passes.fuse` to join them.
"""

from offload.rewrite.library.numpy import (
    composites,
    counting,
    creation,
    dtypes,
    einsum,
    indexing,
    joining,
    masks,
    nodes,
    products,
    reductions,
    reshaping,
    scans,
    selecting,
    shapes,
    ufunc_methods,
    ufuncs,
)

__all__ = [
    "composites",
    "counting",
    "creation",
    "dtypes",
    "einsum",
    "indexing",
    "joining",
    "masks",
    "nodes",
    "products",
    "reductions",
    "reshaping",
    "scans",
    "selecting",
    "shapes",
    "ufunc_methods",
    "ufuncs",
]
