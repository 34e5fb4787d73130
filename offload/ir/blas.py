"""The library node for a matrix product, which passes and targets know by its identity."""

from typing import Any

import numpy as np

from offload.ir import nodes as ir


def _multiply_into(a: Any, b: Any, out: Any) -> tuple[()]:
    if a.ndim > b.ndim == 2 and a.flags.c_contiguous:
        # One tall product, not a stack of short ones.
        a, out = a.reshape(-1, a.shape[-1]), out.reshape(-1, out.shape[-1])
    np.matmul(a, b, out=out)
    return ()


BLAS = ir.Routine("matmul", "library", _multiply_into)
