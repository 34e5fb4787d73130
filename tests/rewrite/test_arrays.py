"""Whole-array functions against NumPy: values, dtypes, shapes, writes through views, and errors."""

# Each line of the tables is one compilation, so they are kept long.
# ruff: noqa: E501

import numpy as np
import numpy_reference
import pytest
from snippets import assert_as_numpy, run

from offload import CompileError, PerformanceWarning

CREATION = """
np.r_[0:1:5j, n, 2:n], np.c_[0:7, x], a.astype(np.float32, casting="same_kind"), np.reciprocal(picks | 1)
np.round(x, 1, out=y); np.divmod(a, h, b, c); np.copyto(counts, 3 * z, casting="unsafe"); np.fill_diagonal(s, z[:5])
a.astype(int, casting="safe")
records.astype(float)
[round(v, -2) for v in (h * 600, h * 1000, -h, h * 1e22, h * 4938.1, h * np.inf)]
big.tolist()[3][4], pixels.tolist(), x[0].tolist(), np.fromiter((2 * v for v in long), np.float32)
np.array([[i * j for j in range(len(big))] for i in range(len(big))]), np.array([2 * row for row in big])
np.array([v for v in long if v > 0]), np.array([(v, -v) for v in long]), np.array([v for v in x if v > 99])
np.zeros((n, 2)), np.ones(n, np.int8), np.full((2, n), h), np.full(n, 7, bool), np.empty((n, 0)), np.zeros(())
np.zeros_like(f), np.ones_like(small, dtype=complex), np.full_like(small, 2.7), np.zeros_like(a, shape=(n,))
np.full((n, 7), x), np.zeros((n, 2), order="F"), np.zeros_like(records), np.zeros(a.shape, a.dtype)
np.array([[1, n], [h, 2]]), np.array(a, np.float32), np.array([x, y]), np.array(n), np.array(x, ndmin=3)
v = np.asarray(a); v[0] = 1; u = np.array(a); u[1] = 2; a.astype(float, copy=False)[2] = 3; a.copy()[3] = 4
a.astype(np.int16), w.astype(np.complex64), small.astype(bool), x[0].astype(np.int32), records.copy(), a.fill(h)
np.ascontiguousarray(a)[0] = 1; np.ascontiguousarray(b.T)[0] = 1
np.arange(n), np.arange(2, 20, n), np.arange(n, -5, -2), np.arange(0.1, 2, h), np.arange(n, dtype=np.float32)
np.arange(h), np.arange(5, n), np.arange(1, 300, 70, dtype=np.uint8), np.arange(counts[0] + 2), np.arange(f[0, 0], 3)
np.linspace(0, h, 7), np.linspace(h, n, n, endpoint=False), np.linspace(1, 2, 1), np.linspace(-4, 5, 6, dtype=int)
np.linspace(0, 1, n, retstep=True), np.linspace(f[0, 0], 9, 5), np.linspace(x, y, 3), np.linspace(0, 1, 0)
np.eye(n), np.eye(n, 5, 1, dtype=int), np.identity(2), np.tri(n, k=-1), np.indices((n, 2))
np.mgrid[0:n, 1:5], np.mgrid[0:1:5j, 0:n], np.ogrid[:n, :4], np.mgrid[0:2:h], np.mgrid[-1:1:4j], np.mgrid[0:1:h, 0:2]
np.meshgrid(x, counts), np.meshgrid(x, y, counts, indexing="ij", sparse=True), np.fromfunction(lambda i, j: i - j, (n, 2))
v = np.ndarray((n, 2), np.int8); v[:] = 1; v, isinstance(v, np.ndarray), type(v) is np.ndarray
v = fortran * 2; v.reshape(-1)[0] = 5; v.T.reshape(-1)[1] = 7; u = np.zeros_like(fortran); u.ravel()[0] = 1; u, v
np.zeros(n - 5)
np.arange(0, 5, n - 3)
np.linspace(0, 1, -n)
np.full(3, 300, np.uint8)
pixels[:0] - (n - 4)
pixels[:0] += 100 * n
pixels[:0] = 100 * n
pixels[:0] < 100 * n, np.arange(100 * n, 100 * n, dtype=np.uint8), np.array([int(h / (n - 3.0 + 1e-300)) for _ in range(n - 3)], float)
np.array(a, np.float32, copy=False)
"""
SHAPES = """
np.rollaxis(t, 2), np.rollaxis(t, 0, 3), np.rollaxis(t, 1, -1), np.dsplit(t, 2), np.unstack(t, axis=1), np.linalg.diagonal(t)
np.trim_zeros(counts * (x > 0)), np.trim_zeros(0 * x), np.trim_zeros(counts * (x > 0), "b"), a.item(9), a.item(1, -2)
np.broadcast_arrays(x, a, h), np.broadcast_shapes(x.shape, (n, 1)), t.transpose(range(3)[::-1]), np.zeros(range(1, n))
np.einsum("ii->i", s)[0] = 1; np.einsum("ji", a)[1] = 2; np.einsum("ij->j", small), np.einsum("ij->", a)
np.rot90(a, n), np.rot90(t, 2), np.rot90(a, counts[1])
np.asarray(fortran, order="F")[0] = 1; np.asarray(fortran, order="C")[1] = 2; np.asfortranarray(a).ravel("F")[0] = 3
t.T, t.transpose(1, 0, 2), np.transpose(t, (2, 0, 1)), t.swapaxes(0, -1), np.moveaxis(t, 0, -1), t.mT, x.T
np.expand_dims(a, 1), np.expand_dims(a, (0, -1)), a[:1].squeeze(), a[:, None].squeeze(1), np.atleast_2d(x), np.atleast_3d(x)
np.broadcast_to(x, (n, 7)) + 1, np.flip(t), np.flip(t, 1), np.fliplr(a), np.flipud(a), np.split(a, 3), np.split(x, [2, n])
np.diagonal(a), a.diagonal(-n), np.diagonal(t, 1, 2, 0), np.diag(a, 9), np.diag(x, -2), np.fill_diagonal(b, h)
np.lib.stride_tricks.sliding_window_view(a, (2, n)).sum(axis=(2, 3))
a.reshape(-1), a.reshape(n, -1), t.reshape(2, -1, n), np.reshape(w, (7, 6)), a.reshape(7, 6, order="F"), empty.reshape(3, 0)
a.T.reshape(2, 21), strided.reshape(-1), strided.reshape(2, 3, 3, 2), fortran.ravel(), w.T.flatten(), x[::-1].reshape(1, 7, 1)
a.reshape(2, -1)[1, 3] = 1; b.T.reshape(-1)[4] = 2; c.ravel()[5] = 3; c.flatten()[6] = 4; x[::2].ravel()[1] = 5
strided.reshape(2, 3, 3, 2)[1, 2, 1, 1] = 1; strided.reshape(4, 9)[1, 1] = 2; t[::2].reshape(2, 24)[1, 7] = 3
t[:, :, ::2].reshape(9, 4)[4, 1] = 1; t[:, :2].reshape(3, 3, 4)[1, 2, 3] = 2; t[:, :2].reshape(6, 6)[3, 3] = 3
v = a[:, : counts[0] + 2]; v.reshape(-1)[0] = 1; u = b[: counts[0] + 2]; u.reshape(-1)[0] = 1
a.reshape(5, -1)
a.reshape(-1, -1)
a.reshape(n, n)
empty.reshape(0, -1)
t.transpose(0, 1)
t.swapaxes(0, 3)
a.squeeze(0)
np.broadcast_to(x, (n, 7))[0] = 1
np.broadcast_to(x, (7, n))
np.diagonal(a)[0] = 1
"""
JOINING = """
np.r_[0, f[0], 1.5], np.c_[a, np.ones(6)], np.array_split(x, n), np.hsplit(t, 2), np.vsplit(a, 2)
np.concatenate([a, f]), np.concatenate((a, small, b[:, :2]), axis=-1), np.concatenate([a, x], axis=None), np.append(x, h)
np.stack([x, y]), np.stack([a, b], axis=-1), np.hstack([x, [1, 2]]), np.hstack([a, b]), np.vstack([a, x]), np.dstack([a, b])
np.column_stack([x, counts, a.T]), np.concatenate([records, records[:2]]), np.concatenate(a)
np.roll(x, n), np.roll(a, -9), np.roll(a, 1, 0), np.roll(w, (n, -1), (0, 1)), np.roll(a, (1, 2), 1), np.roll(empty, 1, 0)
np.repeat(x, n), a.repeat(2, axis=0), np.repeat(a, counts, axis=1), np.repeat(h, 2), np.tile(x, n), np.tile(a, (2, 1, n))
np.triu(a), np.tril(small, -1), np.triu(t, n), np.tril(x), np.tril(mask)
np.diff(a), np.diff(pixels, 2, axis=0), np.diff(mask), np.diff(x, prepend=0, append=y), np.diff(x, 9)
np.pad(a, 1), np.pad(x, (n, 0), constant_values=h), np.pad(a, ((1, 0), (2, n))), np.pad(a, n, mode="reflect")
np.concatenate([a, b.T])
np.concatenate([a, x])
np.stack([x, y[1:]])
np.repeat(x, -n)
np.repeat(x, counts - 1)
"""
REDUCTIONS = """
np.subtract.reduce(a), np.fmax.reduce(gaps, None), np.gcd.reduce(small, (0, 1)), np.divide.reduce(x, initial=3)
np.subtract.reduce(a, None)
np.fmin.reduce(empty)
z = 0.0 * x; np.signbit([np.maximum(z, 0), np.minimum(z, -z), np.clip(z, 0, 1), np.clip(z, 0, None), np.clip(z, -z, 1)])
t.sum(), t.sum(axis=1), t.sum((0, 2), keepdims=True), np.prod(t, -1), w.sum(0), w.prod(1), empty.sum(0), np.sum([1, n])
small.sum(), pixels.sum(0), mask.sum(1), small.sum(dtype=np.int8), small.prod(0), a.sum(dtype=int), np.sum(h)
a.sum(0, out=x), a.max(axis=0, out=y), a.sum(initial=n), a.sum(1, where=mask), a.max(initial=0, where=mask)
t.min(), t.max(1), small.min(0), mask.max(0), gaps.max(1), gaps.min(0), empty.max(1), empty.max(initial=n), w.max(0)
mask.any(), mask.all(0), np.any(a > 9, axis=1), small.all(), empty.all(), np.count_nonzero(small > 0, axis=0), np.ptp(a, 0)
t.argmin(), t.argmax(1), gaps.argmax(1), gaps.argmin(0), gaps.argmin(), mask.argmax(1), counts.argmin(), a.argmax(0, keepdims=True)
t.mean(), small.mean(0), w.mean(1), t.var((0, 1)), pixels.std(), a.std(0, ddof=1), w.var(), empty.mean(0), x.var(ddof=9)
np.add.reduce(a), np.maximum.reduce(t, (0, 1)), np.bitwise_xor.reduce(pixels), np.subtract.reduce(a), np.logical_or.reduce(a)
np.cumsum(a), a.cumsum(0), small.cumsum(1), np.cumprod(x), w.cumsum(1), mask.cumsum(), empty.cumsum(), long.cumsum()
np.maximum.accumulate(long), np.minimum.accumulate(gaps, 1), np.subtract.accumulate(a), (long > 0).cumsum(), np.nansum(gaps, 0)
np.bincount(counts), np.bincount(counts, x, 9), np.bincount(pixels.ravel()), np.bincount(counts[:0], minlength=n)
np.histogram(long), np.histogram(a, n, (-1, 1)), np.histogram(pixels, 256, (0, 256)), np.histogram(a, 4, weights=b)
np.histogram(long, [-1, 0, 0, h, 2]), np.histogram(a, 5, density=True), np.histogram(empty, 2), np.histogram(f, 7)
np.histogram(counts, np.arange(4)), np.histogram(gaps, 3, (0, 1)), np.histogram(x[:1], 2), np.histogram(a, "sturges")
empty.max()
empty.min(0)
empty.argmax(0)
a.sum(2)
a.sum((0, 0))
a.sum(1, out=x)
np.bincount(picks)
np.bincount(x)
np.histogram(gaps)
np.histogram(a, [1, 0])
np.bitwise_or.reduce(a)
"""
INDEXING = """
pixels[:0] *= 1.5
records[:2] = [(1, 2), (3, 4)]; records[x > 0] = (n, h); np.array([(1, 2), (n, h)], records.dtype)
np.add.at(f, 0, 0.1); np.add.at(pixels, 1, 300)
records.astype([("k", "f4"), ("m", "i4")]), x.astype(records.dtype)
np.zeros(1, np.uint8) + 300
a[picks], a[:, picks], a[picks, picks], a[picks[:, None], counts], a[[0, 2], 1:], w[n, picks], x[[]], records[picks]
t[counts[:2] % 3, :, [1, 2]], t[0, :, [1, 2]], t[:, [0, 1], [1, 2]], t[..., picks], t[None, [0], ..., [1]], a[pixels % 6]
a[mask], a[mask[:, 0]], a[:, x > 0], t[t[:, :, 0] > 0], a[mask[:, 0], n], long[long > 1], a[a > 9], records[x > 0]
a[np.ix_(picks, x > 0)], a.take(picks), np.take(a, [1, 2], axis=1), np.take_along_axis(a, a.argsort(1), 1)
np.nonzero(mask), np.where(t > 1), np.flatnonzero(long > 2), np.argwhere(small > 0), empty.nonzero()
x[picks] = np.arange(9); a[picks, 1:] = y[1:]; b[:, [0, 0]] = c[:, :2]; t[[0, 1], :, [2, 3]] = h; small[picks] = h
x[picks] += 1; a[picks, picks] *= h; b[mask] -= c[mask]; y[y > 0] += n; pixels[mask] //= 2
a[mask] = 0; b[:, x > 0] = h; c[mask] = np.arange(mask.sum()); mask[mask] = False; small[small > 0] = -1
counts[counts] = counts[::-1]; a[[0, 1]] = a[[1, 0]]; x[x > 0] = x[x > 0][::-1]
m = a > 0; v = a[m] * 2; a[0] = 9; v += b[m]; c[m] = v; w[m] *= w[m]; v.max(), a[m].std(), x[x > 9].sum()
m = a > 0; v = a[m]; v[0] = 1; b[m] = v; c[m] = a[m][::-1] + np.arange(len(v)); small[m] **= abs(small[m]) % 3
m = a > 0; first = a[m]; m[0] = True; first, a[m]
m = a > 0; other = m if x[0] > -9 else mask; first = a[m]; other[0] = True; first, a[m]
first = a[mask]; mask[0] = True; first, a[mask]
np.add.at(x, picks, 1); np.add.at(a, picks, y); np.maximum.at(b, (picks, picks), h); np.negative.at(z, picks)
np.where(mask, a, 0), np.where(a, small, f), np.where(x > 0, 1, h), np.where(mask, w, x), np.where(mask, pixels, 3)
np.clip(a, -h, h), small.clip(0, None), np.clip(f, x, 1), np.clip(gaps, 0, 1), np.clip(a, 1, -1), np.clip(b, 0, 1, out=b)
np.subtract.outer(x, counts), np.isclose(a, a + 1e-7), np.allclose(gaps, gaps), np.array_equal(a, b), np.angle(w)
np.round(a, 2), a.round(), np.round(small * 1.0, -1), small.round(), x[0].item(), np.size(a, 1), np.copyto(b, x)
a[a > 9].max()
np.copyto(mask, b > 0); np.copyto(pixels, n, where=mask); np.copyto(f, x); np.allclose(x[:2], [h, 1])
np.copyto(small, h)
x[picks + 9]
a[picks, counts]
a[x > 0]
x[y]
x[picks] = y
a[mask] = b
small[mask] = 300
counts[picks] += h
"""
PRODUCTS = """
a @ b.T, a @ x, x @ a.T, x @ y, t @ a, a.T @ t.mT, t[:, None] @ t.mT, small @ small.T, mask @ mask.T, w @ w.T, f @ x
big @ big.T, big.reshape(7, 10, 80) @ big.T, (big * 1j).T @ big, big[::-1, ::2].T @ big, empty.T @ empty
np.dot(a, x), a.dot(b.T), np.dot(h, a), np.dot(t, t.mT), np.vdot(w, w), np.outer(a, x), np.trace(a), np.trace(small, 1)
np.matmul(s, s, out=s), np.linalg.norm(t), np.linalg.norm(w, axis=0), np.linalg.norm(small, "fro"), np.linalg.norm(s, 2)
[np.linalg.norm(x, 1), np.linalg.norm(x, np.inf), np.linalg.norm(x, 3), np.linalg.norm(a, 1), np.linalg.norm(a, -np.inf)]
a @ b
x @ h
"""
NODES = """
np.polynomial.polynomial.polyval(x, y), np.polynomial.legendre.leggauss(n), np.emath.sqrt(abs(x))
a.mean(where=mask), a.std(where=mask), x.take(picks, mode="clip"), a.compress(x > 0, axis=1)
np.apply_along_axis(lambda v, k: v[:2] * k, 1, t, 2), np.apply_along_axis(np.sum, -1, x), np.apply_along_axis(np.diag, 0, a)
np.piecewise(x, [x < 0, x > 1], [lambda v: -v, 2.0, np.sqrt]), np.piecewise(counts, counts > 1, [0.5])
np.linalg.eigvals(s), np.linalg.eig(s + s.T)[0], abs(np.roots(x)).max()
np.mean(a, where=mask), np.take(x, 9 * picks, mode="wrap"), np.linspace(x, y, 4, axis=1)
np.fft.fft(a), np.fft.irfft(np.fft.rfft(x), 7), np.fft.fftfreq(n, h), np.fft.fftshift(a, axes=n - 2), np.fft.fft2(w.T)
np.linalg.solve(s, r), np.linalg.det(s), np.linalg.eigh(s + s.T).eigenvalues, np.linalg.slogdet(s), np.linalg.qr(a)
np.sort(a, axis=0), x.argsort(), np.median(a), np.percentile(a, [10, 50]), np.unique(counts, return_counts=True)
np.einsum("ij,kj", a, b), np.einsum("ij,ij,kj->ki", a, b[:1], a > 0), np.einsum("i,i", x, y), np.einsum("i,j->ji", x, y)
np.einsum("ij,kj->ik", a, b[:, 1:])
np.einsum("...j,kj", a, b), np.einsum("ij,kj->ik", a, b, optimize=True), np.einsum("ij->j", a)
np.einsum("ij,kj->ik", a, b), np.cov(a), np.convolve(x, y), np.interp(h, np.sort(x), y), np.cross(a[:, :3], b[:, :3])
x.sort(); a[1:].sort(axis=0); np.searchsorted(x, y), np.gradient(a), np.add.reduceat(y, [0, 2])
np.finfo(f.dtype).eps, np.iinfo(np.int8).max, np.zeros(2, np.result_type(f, small)), np.iscomplexobj(w), np.isscalar(h)
np.searchsorted(np.sort(gaps[1]), gaps), np.searchsorted([1, 2, 2], n - 1, "right"), np.sort(x).searchsorted(h)
np.interp(gaps, np.sort(x), y), np.interp(counts, [1, 2], [5, 7], -1, n), np.interp(a, np.sort(x), y, period=2)
np.nan_to_num(gaps / a[:4, :5].round()), np.nan_to_num(f, nan=h), np.nan_to_num(counts), np.nan_to_num(gaps[1, 2])
np.select([a > 1, b > 0], [f, 2]), np.select((mask, x > 0), (1, n), h), np.select([mask, a > 0], [mask, b > 0])
np.select([x > 0, y > 0], [a, counts], default=b[:, :1]), np.select([mask], [pixels]), np.select([mask], [small], pixels)
np.select([mask, a > 0], [small, 5], 1), np.select([mask], [True], False), np.select([a > 0, a < 1], [h, 0.1], f)
np.select([x > 0, a[:, 0] > 0], [1, 2])
np.sinc(counts), np.sinc(h), np.polyval(x, a), np.polyval([2, n], counts), np.polyval(y, h), np.cross(x[:3], (1, 0, n))
np.linalg.inv(s * 0)
np.linalg.solve(s, x)
"""
IN_PARALLEL_LOOPS = """
a[i, 0] = np.inner(b[i], c[i])
b[i] = np.roll(a[i], i) + np.cumsum(a[i]) - a[i].mean() / a[i].std() + np.flip(c[i])[a[i].argmax()]
b[i] = np.concatenate([a[i, i:], np.zeros(i)]) + np.outer(a[i], x) @ y + a[i][counts] + np.linspace(0, i, 7)
b[i, :4] = np.bincount(counts, a[i], 4) + np.histogram(a[i], 4)[0] + a[i][a[i] > 0].sum(); b[i][a[i] < 0] = 0
b[i] = np.sort(a[i]) + np.median(a[i, :i + 1]) + np.median(pixels[i:]); c[i].sort(); x[i] = np.median(gaps[i % 4])
b[i] = np.argsort(a[i]) + counts.argsort(kind="stable") + np.sort(small)[i] + np.subtract.reduce(a[i]) + w[i].argmax()
b[i] = np.convolve(y[: i + 1], a[i], "same") + np.convolve(a[i], small[i])[3:10]; x[i] = abs(w[i].max())
x[i] = np.nanmax(gaps[i % 4]) + np.nanmin(gaps, 0)[i % 5] + np.nanmean(gaps) + np.average(a[i], weights=counts)
x += np.clip(a[i], 0, 1) * np.trace(np.eye(n) * i) + np.repeat(a[i, :1], 7)
"""


def lines(*texts):
    return [line for text in texts for line in text.strip().splitlines()]


@pytest.mark.parametrize("text", lines(CREATION, SHAPES, JOINING, REDUCTIONS, INDEXING, PRODUCTS, NODES), ids=str)
def test_agrees_with_numpy(text):
    assert_as_numpy(text)


@pytest.mark.parametrize("text", lines(IN_PARALLEL_LOOPS))
def test_agrees_with_numpy_in_a_parallel_loop(text):
    assert_as_numpy(f"for i in parallel_loop(len(a)): {text}")


# Anywhere else, Python makes such a call.
IN_PARALLEL = "for _ in parallel_loop(2): "


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a.flat.coords", ["flat"]),
        (IN_PARALLEL + "a.tobytes()", ["tobytes"]),
        ("a.flatten(1, 2)", ["flatten", "arguments"]),
        ("np.round(mask)", ["np.round", "float16"]),
        (IN_PARALLEL + "np.nancumsum(x, 0, None, y)", ["np.nancumsum"]),  # older NumPy writes to a read-only sample
        (IN_PARALLEL + "np.fix(x, y)", ["np.fix", "writes into an argument"]),
        ("getattr(a, 'strides', None)", ["strides"]),
        ("a[0] = records", ["cast", "fields"]),
        ("a.shape = -1", [".shape", "reshape"]),
        ("p = a + 1; q = p if x[0] > 0 else b; p.shape = -1; q", [".shape", "reshape"]),
        (IN_PARALLEL + "np.roll(records, 1)", ["structured", "field"]),
        ("records[0] == records[1]", ["records", "fields"]),
        ("np.array([k for k in picks if k > 99])", ["empty", "dtype"]),
        ("sorted(gaps[1])", ["NaN", "np.sort"]),
        (IN_PARALLEL + "np.save('never_written', a)", ["np.save", "@host"]),
        (IN_PARALLEL + "np.putmask(a, mask, 0)", ["np.putmask", "a[mask]"]),
        (IN_PARALLEL + "np.einsum('...ii->...i', s)", ["np.einsum", "view"]),
        (IN_PARALLEL + "np.fft.fft(w, out=w)", ["np.fft.fft", "out="]),
        ("for i in parallel_loop(6): a[i] = np.argsort(np.sign(a[i]))", ["np.argsort", "stable"]),
        (IN_PARALLEL + "a.sum(axis=counts[0] % 2)", ["axis", "known when compiling"]),
    ],
)
def test_refusals_name_the_function_and_a_way_out(text, words):
    with pytest.raises(CompileError) as caught:
        run(text)
    assert [word for word in words if word not in str(caught.value)] == []


def test_a_library_node_keeps_a_parallel_loop_in_order():
    with pytest.warns(PerformanceWarning, match="np.linalg.lstsq"):
        assert_as_numpy("for i in parallel_loop(6): a[i, :5] = np.linalg.lstsq(s, b[i, :5])[0]")


@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning")
def test_the_shape_of_a_new_array_can_be_set():
    assert_as_numpy("i, j = np.mgrid[0:n, 0:4]; z = i + 1j * j; i.shape = j.shape = z.shape = n * 4; z[i > j], j")


def test_a_result_whose_type_depends_on_the_data_is_checked():
    with pytest.raises(CompileError, match="depends on the data"):
        run("np.cov(a[: counts[0] * 0 + 1])")


def test_a_library_error_names_the_line():
    with pytest.raises(np.linalg.LinAlgError) as caught:
        run("np.linalg.cholesky(-s)")
    assert "np.linalg.cholesky(-s)" in "".join(caught.value.__notes__)


def test_the_reference_page_is_current():
    assert numpy_reference.PAGE.read_text(encoding="utf-8") == numpy_reference.page(), (
        "run tests/support/numpy_reference.py"
    )
