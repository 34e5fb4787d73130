"""Annotated with symbolic shapes, and auto-optimised for the CPU, as NPBench runs DaCe."""

import functools
import math
import tempfile
import warnings

import dace
import numpy as np
from dace.transformation.auto.auto_optimize import auto_optimize

from benchmarks.ports.shared import original

dace.Config.set("default_build_folder", value=tempfile.mkdtemp(prefix="dace"))
N, M, L, K = (dace.symbol(name, dace.int64) for name in "NMLK")
f32, f64 = dace.float32, dace.float64
_water = original("shallow_water")
warnings.filterwarnings("ignore", module="dace")


@functools.cache
def _built(program):
    return auto_optimize(program.to_sdfg(simplify=True), dace.DeviceType.CPU).compile()


@dace.program
def _paths(dist: f64[N, N], next_hop: dace.int64[N, N]):
    for k in range(N):
        for i, j in dace.map[0:N, 0:N]:
            detour = dist[i, k] + dist[k, j]
            if detour < dist[i, j]:
                dist[i, j] = detour
                next_hop[i, j] = next_hop[i, k]


def all_pairs_paths(lengths):
    dist = np.where(lengths > 0, lengths, np.inf)
    np.fill_diagonal(dist, 0.0)
    next_hop = np.where(np.isfinite(dist), np.arange(len(dist)), -1)
    _built(_paths)(dist=dist, next_hop=next_hop, N=len(dist))
    return dist, next_hop, np.where(np.isinf(dist), 0.0, dist).max(axis=1), np.isinf(dist).sum()


@dace.program
def _gradient(rhs: f64[N, M], absorption: f64[N, M], x: f64[N, M], residuals: f64[K]):
    diagonal = 4.0 + absorption
    r = np.copy(rhs)
    p = r / diagonal
    rz = np.sum(r * p)
    for k in range(K):
        ap = diagonal * p
        ap[1:, :] -= p[:-1, :]
        ap[:-1, :] -= p[1:, :]
        ap[:, 1:] -= p[:, :-1]
        ap[:, :-1] -= p[:, 1:]
        alpha = rz / np.sum(p * ap)
        x += alpha * p
        r -= alpha * ap
        z = r / diagonal
        rz_new = np.sum(r * z)
        p[:] = z + (rz_new / rz) * p
        rz = rz_new
        residuals[k] = np.sqrt(np.sum(r * r))


def conjugate_gradient(rhs, absorption, iterations):
    x, residuals, (n, m) = np.zeros_like(rhs), np.empty(iterations), rhs.shape
    _built(_gradient)(rhs=rhs, absorption=absorption, x=x, residuals=residuals, N=n, M=m, K=iterations)
    return x, residuals


@dace.program
def _haversine(lat1: f64[N, 1], lon1: f64[N, 1], lat2: f64[1, M], lon2: f64[1, M], km: f64[N, M], nearest: f64[N]):
    a = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    km[:] = 2 * 6371.0088 * np.arcsin(np.sqrt(np.minimum(np.maximum(a, 0.0), 1.0)))
    nearest[:] = np.min(km, axis=1)


def haversine_matrix(customers, depots):
    (lat1, lon1), (lat2, lon2) = np.radians(customers).T[:, :, None], np.radians(depots).T[:, None, :]
    km, nearest = np.empty((len(customers), len(depots))), np.empty(len(customers))
    angles = {"lat1": lat1.copy(), "lon1": lon1.copy(), "lat2": lat2.copy(), "lon2": lon2.copy()}
    _built(_haversine)(**angles, km=km, nearest=nearest, N=len(customers), M=len(depots))
    return km, nearest


@dace.program
def _normalise(x: f32[N, M], gain: f32[M], bias: f32[M], out: f32[N, M]):
    centred = x - np.reshape(np.sum(x, axis=1) / np.float32(M), (N, 1))
    variance = np.reshape(np.sum(centred * centred, axis=1) / np.float32(M), (N, 1))
    out[:] = centred / np.sqrt(variance + np.float32(1e-5)) * gain + bias


@dace.program
def _gelu(h: f32[N, M], bias: f32[M], scale: f32):
    x = h + bias
    h[:] = np.float32(0.5) * x * (np.float32(1) + np.tanh(scale * (x + np.float32(0.044715) * x * x * x)))


def layer_norm_mlp(x, gain, bias, w1, b1, w2, b2):
    """The products go to NumPy's BLAS, so that DaCe needs no library of its own."""
    rows = x.reshape(-1, len(gain)).copy()
    normal = np.empty_like(rows)
    _built(_normalise)(x=rows, gain=gain, bias=bias, out=normal, N=len(rows), M=len(gain))
    hidden = normal @ w1
    _built(_gelu)(h=hidden, bias=b1, scale=np.float32(math.sqrt(2 / math.pi)), N=len(rows), M=len(b1))
    return (rows + hidden @ w2 + b2).reshape(x.shape)


@dace.program
def _advance(q: f64[N, M], flux_x: f64[N, M], flux_y: f64[N, M], ratio: f64):
    average = 0.25 * (q[1:-1, 2:] + q[1:-1, :-2] + q[2:, 1:-1] + q[:-2, 1:-1])
    return average - 0.5 * ratio * (flux_x[1:-1, 2:] - flux_x[1:-1, :-2] + flux_y[2:, 1:-1] - flux_y[:-2, 1:-1])


@dace.program
def _flow(h: f64[N, M], hu: f64[N, M], hv: f64[N, M], dx: f64, cfl: f64, out: f64[3, N - 2, M - 2], elapsed: f64[1]):
    u = hu / h
    v = hv / h
    dt = cfl * dx / np.max(np.maximum(np.abs(u), np.abs(v)) + np.sqrt(9.81 * h))
    pressure = 0.5 * 9.81 * h * h
    out[0] = _advance(h, hu, hv, dt / dx)
    out[1] = _advance(hu, hu * u + pressure, hu * v, dt / dx)
    out[2] = _advance(hv, hv * u, hv * v + pressure, dt / dx)
    elapsed[0] += dt


def shallow_water(h, hu, hv, dx, steps, cfl=0.4):
    """The walls and the copies back stay in NumPy: fused into the program, they gave a wrong result."""
    elapsed, (n, m), reflect = np.zeros(1), h.shape, _water.reflect
    out = np.empty((3, n - 2, m - 2))
    for _ in range(steps):
        reflect(h, 1, 1), reflect(hu, -1, 1), reflect(hv, 1, -1)
        _built(_flow)(h=h, hu=hu, hv=hv, dx=dx, cfl=cfl, out=out, elapsed=elapsed, N=n, M=m)
        h[1:-1, 1:-1], hu[1:-1, 1:-1], hv[1:-1, 1:-1] = out
    return elapsed[0]


@dace.program
def _propagate(previous: f32[N, M, L], p: f32[N, M, L], courant2: f32[N - 4, M - 4, L - 4]):
    near = p[1:-3, 2:-2, 2:-2] + p[3:-1, 2:-2, 2:-2] + p[2:-2, 1:-3, 2:-2] + p[2:-2, 3:-1, 2:-2]
    far = p[:-4, 2:-2, 2:-2] + p[4:, 2:-2, 2:-2] + p[2:-2, :-4, 2:-2] + p[2:-2, 4:, 2:-2]
    laplacian = (
        np.float32(4 / 3) * (near + p[2:-2, 2:-2, 1:-3] + p[2:-2, 2:-2, 3:-1])
        - (far + p[2:-2, 2:-2, :-4] + p[2:-2, 2:-2, 4:]) / np.float32(12)
        - np.float32(7.5) * p[2:-2, 2:-2, 2:-2]
    )
    previous[2:-2, 2:-2, 2:-2] = np.float32(2) * p[2:-2, 2:-2, 2:-2] - previous[2:-2, 2:-2, 2:-2] + courant2 * laplacian


def wave3d(velocity, wavelet, source, dt, dx):
    courant2, (n, m, k) = (velocity[2:-2, 2:-2, 2:-2] * (dt / dx)) ** 2, velocity.shape
    previous, current, traces = np.zeros_like(velocity), np.zeros_like(velocity), []
    for amplitude in wavelet:
        _built(_propagate)(previous=previous, p=current, courant2=courant2, N=n, M=m, L=k)
        previous[source] += amplitude
        previous, current = current, previous
        traces.append(current[3, source[1], :].copy())
    return current, np.array(traces)
