"""One thread for each element, last axis on x, as numba.cuda's manual teaches."""

import math

import cupy as cp
import numpy as np

np.row_stack = np.vstack  # numba-cuda 0.30 still refers to it
from numba import cuda, float32  # noqa: E402


def _over(kernel, *shape):
    block = (256,) if len(shape) == 1 else (32, 8)
    launch = kernel[tuple(-(-n // b) for n, b in zip(shape[::-1], block)), block]
    return lambda *args: launch(*(cuda.as_cuda_array(a, sync=False) if isinstance(a, cp.ndarray) else a for a in args))


@cuda.jit
def _black_scholes(spot, strike, expiry, volatility, rate, call, put):
    i = cuda.grid(1)
    if i < len(spot):
        s, k, t, sigma = spot[i], strike[i], expiry[i], volatility[i]
        spread = sigma * math.sqrt(t)
        d1 = (math.log(s / k) + (rate + 0.5 * sigma**2) * t) / spread
        discounted = k * math.exp(-rate * t)
        price = s * 0.5 * (1.0 + math.erf(d1 / math.sqrt(2.0)))
        price -= discounted * 0.5 * (1.0 + math.erf((d1 - spread) / math.sqrt(2.0)))
        call[i], put[i] = price, price - s + discounted


def black_scholes(spot, *rest):
    call, put = cp.empty_like(spot), cp.empty_like(spot)
    _over(_black_scholes, len(spot))(spot, *rest, call, put)
    return call, put


@cuda.jit
def _convolve(image, kernel, out):
    x, y = cuda.grid(2)
    height, width = image.shape
    if y < height and x < width:
        acc = float32(0.0)
        for dy in range(-2, 3):
            for dx in range(-2, 3):
                acc += kernel[2 - dy, 2 - dx] * image[min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)]
        out[y, x] = acc


def convolve2d(image, kernel):
    out = cp.empty(image.shape, cp.float32)
    _over(_convolve, *image.shape)(image, kernel, out)
    return out


@cuda.jit
def _heat(old, new, heating, r, dt):
    j, i = cuda.grid(2)
    if 0 < i < old.shape[0] - 1 and 0 < j < old.shape[1] - 1:
        laplacian = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1] - 4.0 * old[i, j]
        new[i, j] = old[i, j] + r * laplacian + dt * heating[i, j]


def heat2d(initial, heating, diffusivity, dx, dt, steps):
    old, new, step = initial.copy(), initial.copy(), _over(_heat, *initial.shape)
    for _ in range(steps):
        step(old, new, heating, diffusivity * dt / (dx * dx), dt)
        old, new = new, old
    return old


@cuda.jit
def _assign(points, centres, labels, distances):
    i = cuda.grid(1)
    if i < len(points):
        best, nearest = math.inf, -1
        for c in range(len(centres)):
            total = 0.0
            for d in range(points.shape[1]):
                diff = points[i, d] - centres[c, d]
                total += diff * diff
            if total < best:
                best, nearest = total, c
        labels[i], distances[i] = nearest, best


def kmeans_assign(points, centres, labels):
    distances = cp.empty(len(points))
    _over(_assign, len(points))(points, centres, labels, distances)
    return float(distances.sum())


@cuda.jit
def _mandelbrot(counts, left, bottom, dx, dy, max_iter):
    col, row = cuda.grid(2)
    if row < counts.shape[0] and col < counts.shape[1]:
        cr, ci, zr, zi, n = left + (col + 0.5) * dx, bottom + (row + 0.5) * dy, 0.0, 0.0, 0
        while n < max_iter and zr * zr + zi * zi <= 4.0:
            zr, zi, n = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci, n + 1
        counts[row, col] = n


def mandelbrot(window, height, width, max_iter):
    (left, right, bottom, top), counts = window, cp.empty((height, width), cp.int32)
    _over(_mandelbrot, height, width)(counts, left, bottom, (right - left) / width, (top - bottom) / height, max_iter)
    return counts.get()  # no argument is on the device, so the caller expects a NumPy array


@cuda.jit
def _matmul(a, b, out):
    j, i = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        acc = float32(0.0)
        for k in range(a.shape[1]):
            acc += a[i, k] * b[k, j]
        out[i, j] = acc


def matmul(a, b, out):
    _over(_matmul, *out.shape)(a, b, out)


@cuda.jit
def _accelerate(pos, mass, eps2, acc):
    i = cuda.grid(1)
    if i < len(mass):
        ax = ay = az = 0.0
        for j in range(len(mass)):
            if j != i:
                dx, dy, dz = pos[j, 0] - pos[i, 0], pos[j, 1] - pos[i, 1], pos[j, 2] - pos[i, 2]
                r2 = dx * dx + dy * dy + dz * dz + eps2
                pull = mass[j] / (r2 * math.sqrt(r2))
                ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
        acc[i, 0], acc[i, 1], acc[i, 2] = ax, ay, az


def nbody(pos, vel, mass, dt, softening, steps):
    acc, accelerate = cp.empty_like(pos), _over(_accelerate, len(mass))
    accelerate(pos, mass, softening * softening, acc)
    for _ in range(steps):
        vel += 0.5 * dt * acc
        pos += dt * vel
        accelerate(pos, mass, softening * softening, acc)
        vel += 0.5 * dt * acc


@cuda.jit
def _softmax(logits, probs):
    i = cuda.grid(1)
    if i < len(logits):
        peak, total = logits[i, 0], float32(0.0)
        for j in range(logits.shape[1]):
            peak = max(peak, logits[i, j])
        for j in range(logits.shape[1]):
            probs[i, j] = e = math.exp(logits[i, j] - peak)
            total += e
        for j in range(logits.shape[1]):
            probs[i, j] /= total


def row_softmax(logits):
    probs = cp.empty_like(logits)
    _over(_softmax, len(logits))(logits, probs)
    return probs


@cuda.jit
def _spmv(indptr, indices, data, x, y):
    row = cuda.grid(1)
    if row < len(y):
        total = 0.0
        for k in range(indptr[row], indptr[row + 1]):
            total += data[k] * x[indices[k]]
        y[row] = total


def spmv_csr(indptr, indices, data, x, y):
    _over(_spmv, len(y))(indptr, indices, data, x, y)
