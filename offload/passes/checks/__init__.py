"""Bounds-check elimination: `early` hoists checks out of loops, and `versions` makes copies without them.

Lowering emits a `Check` for every error that Python could raise. The first of these that applies takes it out of a
loop:

    facts prove it                      a[i + 1] for i in range(len(a) - 1)     it is dropped
    every iteration makes it            b[i] for i in range(len(a))             it is made once, before the loop
    ranges and shapes decide it         a[i * n + j], or `if mask[i]: b[i]`     one test picks a copy without checks
    an inner range comes from data      data[k], k in range(p[r], p[r + 1])     one test for each row
    the subscript's type is small       table[pixel] for a uint8                one test of the table's length
    it depends on data                  x[columns[k]]                           it stays, as one unsigned comparison

Outside a `parallel_loop`, a `raise` or `assert` ends the call as a `return` does, so nothing moves across it. Its loop
still gets a copy without it if one test before the loop shows that it will not raise. `parallelise.raises` handles the
conditions that depend on arrays. The copy of a nest that keeps its checks is neither unrolled nor split.
"""

from offload.passes.checks.remaining import merge_checks
from offload.passes.checks.versions import hoist_checks

__all__ = ["hoist_checks", "merge_checks"]
