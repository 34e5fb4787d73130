"""Each step under `torch.compile`, in a Python loop that never reads a value back."""

import torch

from benchmarks.ports.shared import original

torch.set_grad_enabled(False)
_water, _wave = original("shallow_water"), original("wave3d")


@torch.compile
def _relax(dist, next_hop, column, row, hops):
    detour = column[:, None] + row[None, :]
    return torch.minimum(dist, detour), torch.where(detour < dist, hops[:, None], next_hop)


def all_pairs_paths(lengths):
    dist = torch.where(lengths > 0, lengths, torch.inf).fill_diagonal_(0.0)
    next_hop = torch.where(dist.isfinite(), torch.arange(len(dist), device=dist.device)[None, :], -1)
    for k in range(len(dist)):
        dist, next_hop = _relax(dist, next_hop, dist[:, k], dist[k], next_hop[:, k])
    unreachable = dist.isinf()
    return dist, next_hop, torch.where(unreachable, 0.0, dist).amax(dim=1), unreachable.sum()


@torch.compile
def _descend(x, r, p, rz, diagonal):
    wide = torch.nn.functional.pad(p, (1, 1, 1, 1))
    ap = diagonal * p - wide[:-2, 1:-1] - wide[2:, 1:-1] - wide[1:-1, :-2] - wide[1:-1, 2:]
    alpha = rz / (p * ap).sum()
    r = r - alpha * ap
    z = r / diagonal
    rz_new = (r * z).sum()
    return x + alpha * p, r, z + (rz_new / rz) * p, rz_new, torch.linalg.norm(r)


def conjugate_gradient(rhs, absorption, iterations):
    diagonal = 4.0 + absorption
    x, r, p, residuals = torch.zeros_like(rhs), rhs, rhs / diagonal, []
    rz = (r * p).sum()
    for _ in range(iterations):
        x, r, p, rz, residual = _descend(x, r, p, rz, diagonal)
        residuals.append(residual)
    return x, torch.stack(residuals)


@torch.compile
def haversine_matrix(customers, depots):
    (lat1, lon1), (lat2, lon2) = customers.deg2rad().T[:, :, None], depots.deg2rad().T[:, None, :]
    a = ((lat2 - lat1) / 2).sin() ** 2 + lat1.cos() * lat2.cos() * ((lon2 - lon1) / 2).sin() ** 2
    km = 2 * 6371.0088 * a.clamp(0.0, 1.0).sqrt().asin()
    return km, km.amin(dim=1)


@torch.compile
def layer_norm_mlp(x, gain, bias, w1, b1, w2, b2):
    normal = torch.nn.functional.layer_norm(x, gain.shape, gain, bias)
    return x + torch.nn.functional.gelu(normal @ w1 + b1, approximate="tanh") @ w2 + b2


@torch.compile
def _flow(h, hu, hv, dx, cfl):
    u, v, pressure = hu / h, hv / h, 0.5 * 9.81 * h * h
    dt = cfl * dx / (torch.maximum(u.abs(), v.abs()) + (9.81 * h).sqrt()).max()
    fluxes = (h, hu, hv), (hu, hu * u + pressure, hu * v), (hv, hv * u, hv * v + pressure)
    for q, new in [(q, _water.advance(q, fx, fy, dt / dx)) for q, fx, fy in fluxes]:
        q[1:-1, 1:-1] = new
    return dt


def shallow_water(h, hu, hv, dx, steps, cfl=0.4):
    elapsed = 0.0
    for _ in range(steps):
        for q, signs in ((h, (1, 1)), (hu, (-1, 1)), (hv, (1, -1))):
            _water.reflect(q, *signs)
        elapsed = elapsed + _flow(h, hu, hv, dx, cfl)
    return elapsed


@torch.compile
def _propagate(previous, current, courant2):
    inner = (slice(2, -2),) * 3
    return torch.nn.functional.pad(2 * current[inner] - previous[inner] + courant2 * _wave.laplacian(current), (2,) * 6)


def wave3d(velocity, wavelet, source, dt, dx):
    courant2 = (velocity[2:-2, 2:-2, 2:-2] * (dt / dx)) ** 2
    previous, current, traces = torch.zeros_like(velocity), torch.zeros_like(velocity), []
    for amplitude in wavelet:
        previous, current = current, _propagate(previous, current, courant2)
        current[source] += amplitude
        traces.append(current[3, source[1], :].clone())
    return current, torch.stack(traces)
