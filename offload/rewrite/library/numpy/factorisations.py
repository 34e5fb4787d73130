"""LU, Cholesky and symmetric eigenvalue routines for one small matrix, in the Python that we compile.

They take the steps that LAPACK takes, since those decide what is not just rounding: which pivots come out as exactly
zero, and the signs of eigenvectors. Each works in place, on a float64 or complex128 array that nothing else sees.
"""

import math
from typing import Any

import numpy as np

_EPSILON, _TINY = 2.0**-53, 2.0**-1022
_SWEEPS_PER_ROW = 30


def steps(start: int, stop: int) -> Any:
    """`range`, but a tuple over the rows of a tiny matrix. That writes the loop out, and so keeps it in registers."""
    raise NotImplementedError


def _size(x: Any) -> Any:
    return abs(x.real) + abs(x.imag) if np.iscomplexobj(x) else abs(x)


def _dot(u: Any, v: Any, start: int, stop: int, conjugated: bool = False) -> Any:
    total = u.dtype.type(-0.0)
    for k in steps(start, stop):
        total += u[k] * (np.conj(v[k]) if conjugated else v[k])
    return total


def _exchange(x: Any, k: int, other: Any) -> None:
    """Swap `x[k]` with an element at or after it. Registers have no index, so there each one is tried."""
    later = steps(k + 1, len(x))
    if isinstance(later, tuple):
        for i in later:
            first, second = x[k], x[i]
            x[k], x[i] = (second, first) if other == i else (first, second)
    else:
        x[k], x[other] = x[other], x[k]


def lu(a: Any) -> Any:
    """Crout's method with partial pivoting. Gives the row that each row was swapped with.

    Up to 4 by 4, real factors have the bits of OpenBLAS's on x86-64 with AVX2.
    """
    n = len(a)
    pivots = np.empty(n, np.int64)
    for j in steps(0, n):
        for i in steps(1, n):
            a[i, j] -= _dot(a[i], a[:, j], 0, min(i, j))
        row, largest = j, _size(a[j, j])
        for i in steps(j + 1, n):
            size = _size(a[i, j])
            row, largest = (i, size) if (size > largest) | (size != size) else (row, largest)
        pivots[j] = row
        for column in steps(0, n):
            _exchange(a[:, column], j, row)
        scale = 1.0 / _EPSILON if largest < _TINY else 1.0  # or the reciprocal would overflow
        reciprocal = 1.0 / (a[j, j] * scale if largest != 0 else a.dtype.type(1))
        for i in steps(j + 1, n):
            a[i, j] = a[i, j] * scale * reciprocal
    return pivots


def is_singular(triangle: Any) -> Any:
    found = np.False_
    for k in steps(0, len(triangle)):
        found |= triangle[k, k] == 0
    return found


def forward_substitute(lower: Any, x: Any, unit_diagonal: bool = False) -> None:
    for i in steps(0, len(x)):
        rest = x[i] - _dot(lower[i], x, 0, i) if i else x[i]
        x[i] = rest if unit_diagonal else rest / lower[i, i]


def lu_solve(factors: Any, pivots: Any, x: Any) -> None:
    for k in steps(0, len(x)):
        _exchange(x, k, pivots[k])
    forward_substitute(factors, x, unit_diagonal=True)
    forward_substitute(factors[::-1, ::-1], x[::-1])


def cholesky(a: Any) -> Any:
    """Reads the lower triangle, and leaves the factor there. Gives whether that failed, which NaN does not."""
    n, failed = len(a), np.False_
    for j in steps(0, n):
        square = a[j, j].real - _dot(a[j], a[j], 0, j, True).real
        failed |= square <= 0
        a[j, j] = root = np.sqrt(square)
        for i in steps(j + 1, n):
            a[i, j] = (a[i, j] - _dot(a[i], a[j], 0, j, True)) * (1.0 / root)
            a[j, i] = 0
    return failed


def _hypot(x: Any, y: Any) -> Any:
    """Rounded as LAPACK's is. Ties between its results decide signs."""
    large, small = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    return large * np.sqrt(1.0 + (small / large) * (small / large)) if small != 0 else large


def _reflect(a: Any, k: int, w: Any, q: Any) -> Any:
    """Clear column `k` below its subdiagonal by Householder's reflection, and give the real number that is left."""
    n, v = len(a), a[:, k]
    head = v[k + 1]
    rest = head.imag * head.imag + _dot(v, v, k + 2, n, True).real
    if rest < _TINY / _EPSILON:
        return head.real
    length = -np.copysign(_hypot(head.real, np.sqrt(rest)), head.real)
    tau, v[k + 1] = (length - head) / length, 1
    for i in steps(k + 2, n):
        v[i] *= 1.0 / (head - length)
    for i in steps(k + 1, n):
        total = a.dtype.type(0)
        for j in steps(k + 1, i + 1):
            total += tau * v[j] * a[i, j]
        w[i] = total + tau * _dot(v, a[:, i], i + 1, n, True)
    along = 0.5 * tau * _dot(v, w, k + 1, n, True)
    for i in steps(k + 1, n):
        w[i] -= along * v[i]
    for i in steps(k + 1, n):
        for j in steps(k + 1, i + 1):
            a[i, j] = a[i, j] - w[i] * np.conj(v[j]) - v[i] * np.conj(w[j])
    for i in steps(1, 0 if q is None else n):
        part = tau * _dot(q[i], v, k + 1, n)
        for j in steps(k + 1, n):
            q[i, j] -= part * np.conj(v[j])
    return length


def _rotate(q: Any, i: int, j: int, c: Any, s: Any) -> None:
    for row in steps(0, 0 if q is None else len(q)):
        x, y = q[row, i], q[row, j]
        q[row, i], q[row, j] = c * x + s * y, c * y - s * x


def _solve_pair(d: Any, e: Any, q: Any, k: int) -> None:
    """Diagonalise rows `k` and `k + 1`. The eigenvalue of larger size comes first."""
    a, b, c = d[k], e[k], d[k + 1]
    gap = _hypot(a - c, b + b)
    large = 0.5 * (a + c + (-gap if a + c < 0 else gap))
    far, near = (a, c) if abs(a) > abs(c) else (c, a)
    d[k], d[k + 1] = large, far / large * near - b / large * b if a + c != 0 else -large
    x, y = -(b + b), a - c + (gap if a >= c else -gap)
    length = np.copysign(_hypot(x, y), y if abs(y) > abs(x) else x)
    x, y = (-y, x) if (a + c < 0) != (a >= c) else (x, y)
    _rotate(q, k, k + 1, x / length, y / length)


def _sweep(d: Any, e: Any, q: Any, near: int, far: int, step: int) -> None:
    """Chase a bulge from row `far` to row `near`, with Wilkinson's shift: a step of QL, or of QR if `step` is -1."""
    edge = near + min(step, 0)
    g = (d[near + step] - d[near]) / (2.0 * e[edge])
    g = d[far] - d[near] + e[edge] / (g + np.copysign(_hypot(g, 1.0), g))
    s = c = np.float64(1.0)
    moved = np.float64(0.0)
    for done in range(abs(far - near)):
        i = far - step * (done + 1)
        between = i + min(step, 0)
        f, b = s * e[between], c * e[between]
        square = f * f + g * g
        r = np.sqrt(square) if square > _TINY / _EPSILON else _hypot(f, g)
        r = -r if g < 0 else r
        c, s = (g / r, f / r) if f != 0 else (np.float64(1.0), f)
        if done:
            e[between + step] = r
        g = d[i + step] - moved
        r = (d[i] - g) * s + 2.0 * c * b
        moved = s * r
        d[i + step], g = g + moved, c * r - b
        _rotate(q, i + step, i, c, s)
    d[near] -= moved
    e[edge] = g


def _block_end(d: Any, e: Any, row: int, last: int, step: int) -> int:
    """The last row towards `last` that is coupled with `row`."""
    while row != last:
        between = row + min(step, 0)
        if e[between] * e[between] <= _EPSILON**2 * abs(d[row]) * abs(d[row + step]) + _TINY:
            e[between] = 0
            break
        row += step
    return row


def _diagonalise(d: Any, e: Any, q: Any) -> bool:
    """The implicit QL method, on each block of a tridiagonal matrix from its smaller end. False if it does not end."""
    n, start, sweeps = len(d), 0, 0
    while start < n:
        end = _block_end(d, e, start, n - 1, 1)
        row, last, step = (end, start, -1) if abs(d[end]) < abs(d[start]) else (start, end, 1)
        start = end + 1
        while (last - row) * step > 0:
            far = _block_end(d, e, row, last, step)
            if abs(far - row) > 1:
                if sweeps == _SWEEPS_PER_ROW * n:
                    return False
                sweeps += 1
                _sweep(d, e, q, row, far, step)
            else:
                if far != row:
                    _solve_pair(d, e, q, min(row, far))
                row = far + step
    return True


def eigh(a: Any, upper: bool, d: Any, q: Any) -> bool:
    """Eigenvalues into `d`, rising, and eigenvectors into `q` unless it is None. Gives whether it converged."""
    n, largest = len(a), np.float64(0.0)
    e, w = np.zeros(n), np.empty(n, a.dtype)
    # LAPACK reduces an upper triangle from its other end.
    lower, basis = (a[::-1, ::-1], None if q is None else q[::-1, ::-1]) if upper else (a, q)
    for i in steps(0, n):
        lower[i, i] = lower[i, i].real
        for j in steps(0, i + 1):
            largest = np.maximum(largest, _size(lower[i, j]))
    # A power of two changes no rounding, and keeps in range the squares of all entries that matter.
    exponent = max(math.frexp(largest)[1] - 400, -1000)
    scale = np.int64(1023 - exponent << 52).view(np.float64)
    for i in steps(0, n):
        for j in steps(0, i + 1):
            lower[i, j] *= scale
            if q is not None:
                q[i, j] = q[j, i] = i == j
    for k in steps(0, n - 1):
        e[n - 2 - k if upper else k] = _reflect(lower, k, w, basis)
    for k in steps(0, n):
        d[k] = a[k, k].real
    converged = _diagonalise(d, e, q)
    for k in steps(0, n):
        least, value = k, d[k]
        for i in steps(k + 1, n):
            least, value = (i, d[i]) if d[i] < value else (least, value)
        _exchange(d, k, least)
        for row in steps(0, 0 if q is None else n):
            _exchange(q[row], k, least)
        d[k] = d[k] / scale if largest != np.inf or n == 1 else np.nan
    return converged or bool(largest == np.inf)
