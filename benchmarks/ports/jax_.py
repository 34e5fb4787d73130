"""Functional versions under `jax.jit`, with `lax` loops."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from benchmarks.ports.shared import original

jax.config.update("jax_default_matmul_precision", "highest")  # float32, as the others compute

haversine_matrix = jax.jit(original("haversine_matrix", jnp).main)
layer_norm_mlp = jax.jit(original("layer_norm_mlp", jnp).main)
_water, _wave = original("shallow_water"), original("wave3d")


@jax.jit
def all_pairs_paths(lengths):
    nodes = jnp.arange(len(lengths))
    dist = jnp.where(lengths > 0, lengths, jnp.inf).at[nodes, nodes].set(0.0)

    def relax(k, state):
        dist, next_hop = state
        detour = dist[:, k, None] + dist[None, k, :]
        return jnp.minimum(dist, detour), jnp.where(detour < dist, next_hop[:, k, None], next_hop)

    dist, next_hop = lax.fori_loop(0, len(lengths), relax, (dist, jnp.where(jnp.isfinite(dist), nodes[None, :], -1)))
    unreachable = jnp.isinf(dist)
    return dist, next_hop, jnp.where(unreachable, 0.0, dist).max(axis=1), unreachable.sum()


@partial(jax.jit, static_argnums=2)
def conjugate_gradient(rhs, absorption, iterations):
    diagonal = 4.0 + absorption

    def step(state, _):
        x, r, p, rz = state
        wide = jnp.pad(p, 1)
        ap = diagonal * p - wide[:-2, 1:-1] - wide[2:, 1:-1] - wide[1:-1, :-2] - wide[1:-1, 2:]
        alpha = rz / jnp.sum(p * ap)
        r = r - alpha * ap
        z = r / diagonal
        rz_new = jnp.sum(r * z)
        return (x + alpha * p, r, z + (rz_new / rz) * p, rz_new), jnp.linalg.norm(r)

    z = rhs / diagonal
    state, residuals = lax.scan(step, (jnp.zeros_like(rhs), rhs, z, jnp.sum(rhs * z)), length=iterations)
    return state[0], residuals


def _reflect(q, x_sign, y_sign):
    q = q.at[:, 0].set(x_sign * q[:, 1]).at[:, -1].set(x_sign * q[:, -2])
    return q.at[0].set(y_sign * q[1]).at[-1].set(y_sign * q[-2])


@jax.jit
def _shallow_water(h, hu, hv, dx, steps, cfl):
    def step(_, state):
        h, hu, hv = _reflect(state[0], 1, 1), _reflect(state[1], -1, 1), _reflect(state[2], 1, -1)
        u, v, pressure = hu / h, hv / h, 0.5 * _water.GRAVITY * h * h
        dt = cfl * dx / jnp.max(jnp.maximum(jnp.abs(u), jnp.abs(v)) + jnp.sqrt(_water.GRAVITY * h))
        fluxes = (h, hu, hv), (hu, hu * u + pressure, hu * v), (hv, hv * u, hv * v + pressure)
        return *(q.at[1:-1, 1:-1].set(_water.advance(q, fx, fy, dt / dx)) for q, fx, fy in fluxes), state[3] + dt

    return lax.fori_loop(0, steps, step, (h, hu, hv, 0.0))


def shallow_water(h, hu, hv, dx, steps, cfl=0.4):
    return _shallow_water(h, hu, hv, dx, steps, cfl)[3]


@partial(jax.jit, static_argnums=(2, 3, 4))
def wave3d(velocity, wavelet, source, dt, dx):
    inner = (slice(2, -2),) * 3
    courant2 = (velocity[inner] * (dt / dx)) ** 2

    def step(state, amplitude):
        previous, current = state
        following = jnp.pad(2 * current[inner] - previous[inner] + courant2 * _wave.laplacian(current), 2)
        following = following.at[source].add(amplitude)
        return (current, following), following[3, source[1], :]

    state, traces = lax.scan(step, (jnp.zeros_like(velocity), jnp.zeros_like(velocity)), wavelet)
    return state[1], traces
