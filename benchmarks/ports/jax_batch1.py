"""The first batch's NumPy programs under `jax.jit`. Those whose source JAX can trace are not written again."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from benchmarks.ports.shared import original

income_inequality = jax.jit(original("income_inequality", jnp).main)
attitude_update = jax.jit(original("attitude_update", jnp).main)
potential_vorticity = jax.jit(original("potential_vorticity", jnp).main)
anchor_matching = jax.jit(original("anchor_matching", jnp).main)
quake_trigger = jax.jit(original("quake_trigger", jnp).main, static_argnums=(1, 2))
colour_difference = jax.jit(original("colour_difference", jnp).main)
association_scan = jax.jit(original("association_scan", jnp).main)
_mixture, _epidemic = original("mixture_fit", jnp), original("epidemic_ensemble", jnp)


@jax.jit
def periodogram(t, flux, frequencies):
    y = flux - flux.mean()

    def power(f):
        w = 2 * jnp.pi * f
        tau = jnp.arctan2(jnp.sin(2 * w * t).sum(), jnp.cos(2 * w * t).sum()) / (2 * w)
        c, s = jnp.cos(w * (t - tau)), jnp.sin(w * (t - tau))
        return jnp.sum(y * c) ** 2 / jnp.sum(c**2) + jnp.sum(y * s) ** 2 / jnp.sum(s**2)

    return jax.vmap(power)(frequencies) / (2 * y.var())


@jax.jit
def particle_filter(particles, readings, noise, offsets):
    n = len(particles)

    def step(x, given):
        t, reading, kick, offset = given
        x = 0.5 * x + 25 * x / (1 + x**2) + 8 * jnp.cos(1.2 * t) + kick
        weights = jnp.exp(-0.5 * (reading - x**2 / 20) ** 2) + 1e-300
        weights /= weights.sum()
        chosen = jnp.searchsorted(jnp.cumsum(weights), (jnp.arange(n) + offset) / n)
        return x[jnp.minimum(chosen, n - 1)], jnp.dot(weights, x)

    return lax.scan(step, particles, (jnp.arange(len(readings)), readings, noise, offsets))[1]


@jax.jit
def greenness_composite(red, infrared, quality):
    r, nir = red.astype(jnp.float32) / 10000, infrared.astype(jnp.float32) / 10000
    cloudy = ((quality >> 3) & 1).astype(bool) | ((quality & 0b10000) != 0)
    ndvi = jnp.where(cloudy, jnp.nan, (nir - r) / (nir + r + 1e-6))
    clear = (~cloudy).sum(axis=0)
    return jnp.nansum(ndvi, axis=0) / jnp.maximum(clear, 1), jnp.argmax(jnp.where(cloudy, -1, ndvi), axis=0)


@jax.jit
def mixture_fit(x, mu, sigma, weight, iterations):
    return lax.fori_loop(0, iterations, lambda _, state: _mixture.main(x, *state, 1), (mu, sigma, weight))


@jax.jit
def vertex_normals(vertices, faces):
    corners = vertices[faces]
    face_normals = jnp.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals = jnp.zeros_like(vertices)
    for k in range(3):
        normals = normals.at[faces[:, k]].add(face_normals)
    return normals / jnp.sqrt((normals**2).sum(-1))[:, None], 0.5 * jnp.linalg.norm(face_normals, axis=1).sum()


@partial(jax.jit, static_argnums=5)
def epidemic_ensemble(state, beta, sigma, gamma, dt, steps):
    def step(_, carried):
        state, peak = _epidemic.main(carried[0], beta, sigma, gamma, dt, 1)
        return state, jnp.maximum(carried[1], peak)

    return lax.fori_loop(0, steps, step, (state, jnp.zeros(len(beta))))


@jax.jit
def policy_reserves(age, term, assured, premium, mortality, interest):
    years = jnp.arange(len(interest))
    q = mortality[jnp.minimum(age[:, None] + years, len(mortality) - 1)]
    alive = jnp.ones(q.shape).at[:, 1:].set(jnp.cumprod(1 - q, axis=1)[:, :-1]) * (years < term[:, None])
    discount = jnp.cumprod(1 / (1 + interest))
    return assured * (alive * q * discount).sum(axis=1) - premium * (alive @ (discount * (1 + interest)))
