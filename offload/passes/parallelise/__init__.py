"""Automatic parallelisation: deciding, for each loop, whether its iterations may run in any order.

`decisions` takes the first of these that applies to a loop:

- No two iterations touch one element, perhaps under a test of the arguments: it is parallel, behind that test.
- Only its first and last iterations may, as on a periodic checkerboard: those run apart.
- A subscript is the index plus a shift that the other subscripts fix, as in `g[q, (y + cy[q]) % n]`: it is parallel. A
  shift that overflows its type raises `OverflowError`.
- Iterations meet only to accumulate: it gets copies of the array, or atomics.
- One iteration takes part in every conflict, as in Floyd-Warshall: it runs in three parts.
- Index arrays decide: it is parallel if an inspector finds no conflict in them.
- Two iterations of a `parallel_loop` surely conflict: that is a `RaceError`.
- Only a `raise` or `assert` is in the way: it is parallel if a test before it finds that it will not raise.
- Otherwise it keeps its order, though a target may still run it as a wavefront.

Regrouping a float sum or product may change its rounding, but not what overflows or underflows. So:

- A reduction over a `parallel_loop`, `np.prod` and `np.cumsum` carry a bound on every partial result (`ranges`). Near
  the type's limits they are repeated in order, and a whole-array `np.sum` with NumPy's grouping (`pairwise`).
- A loop that overwrites its own terms cannot be repeated. Its product runs in order, and its sum raises `OverflowError`
  near the limits.
- NumPy's sum inside a parallel nest, or of an array that NumPy would buffer, raises `OrderMatters` near the limits. A
  call that has changed none of its inputs then starts again, with NumPy doing the sums.
- A sum into array elements leaves out huge terms, and adds them afterwards in order (`huge_terms`).
- A product into shared elements, and the innermost sum of a matrix product, run in order.
- Each block of a `cumsum` starts from the last result of the block before, so the result moves as its terms do.

A sum that only rises needs no guard, and `fastmath=True` drops the guards of loops. Dot products have none, because
NumPy leaves their grouping to the processor.
"""
