"""The cliffs under `jax.jit`, with `lax` loops. JAX has no arrays whose sizes change, so masks stand in for those.

Each gives the program's result, and then the arguments that the program writes.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_default_matmul_precision", "highest")


@jax.jit
def channel_coherence(samples):
    return jnp.tril(jax.vmap(lambda channel: samples.T @ channel)(samples.T))


@jax.jit
def error_diffusion(image):
    """By diagonals, on which x + 2 y is constant. Each pixel gathers its neighbours' errors in the loops' order."""
    rows, columns = image.shape
    y = jnp.arange(rows)

    def diagonal(d, state):
        image, (left, above, above_left) = state
        x = d - 2 * y
        value = image[y, x.clip(0, columns - 1)]
        for error, weight in (above_left, 0.0625), (above, 0.3125), (left, 0.1875):
            value += jnp.roll(error, 1) * weight
        value += left * 0.4375
        inside = (y < rows - 1) & (x >= 1) & (x < columns - 1)
        new = jnp.where(inside, jnp.where(value >= 128.0, 255.0, 0.0), value)
        return image.at[y, jnp.where(x < 0, columns, x)].set(new, mode="drop"), (value - new, left, above)

    return None, lax.fori_loop(0, columns + 2 * rows, diagonal, (image, (jnp.zeros(rows),) * 3))[0]


@partial(jax.jit, static_argnums=3)
def landweber(a, b, rate, steps):
    return lax.fori_loop(0, steps, lambda _, x: x - rate * (a.T @ (a @ x - b)), jnp.zeros(a.shape[1]))


@jax.jit
def match_one_query(query, table):
    return jnp.dot(query, table.T) / (jnp.linalg.norm(query) * jnp.sqrt(jnp.sum(table * table, axis=1)))


@partial(jax.jit, static_argnums=2)
def photon_survival(depth, heading, rounds):
    def walk(k, state):
        depth, heading, fate = state
        heading = 3.9 * heading * (1.0 - heading)
        depth = depth + (heading - 0.6) * 0.3
        return depth, heading, jnp.where((fate < 0) & ((depth < 0.0) | (depth > 1.0)), k, fate)

    return lax.fori_loop(0, rounds, walk, (depth, heading, jnp.full(len(depth), -1)))[2]


@partial(jax.jit, static_argnums=2)
def plucked_string(height, speed, steps):
    def step(_, state):
        height, speed = state
        speed = speed.at[1:-1].add(0.2 * (height[:-2] - 2.0 * height[1:-1] + height[2:]))
        return height.at[1:-1].add(speed[1:-1]), speed

    return None, *lax.fori_loop(0, steps, step, (height, speed))


@jax.jit
def qubit_gates(state, gates):
    """Shapes change with the qubit, so the loop is Python's."""
    for q, gate in enumerate(gates):
        front = state.reshape(2**q, 2, -1).transpose(1, 0, 2).reshape(2, -1)
        state = (gate @ front).reshape(2, 2**q, -1).transpose(1, 0, 2).reshape(-1)
    return None, state


@jax.jit
def relax_until_still(volts, charge, enough):
    def sweep(state):
        old, steps, _ = state
        around = old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2]
        volts = old.at[1:-1, 1:-1].set(0.24 * around + charge[1:-1, 1:-1])
        volts = volts.at[:, 0].set(volts[:, -2])
        volts = volts.at[:, -1].set(volts[:, 1]).at[0].set(0.0)
        volts = volts.at[-1].set(volts[-2])
        return volts, steps + 1, jnp.abs(volts - old).max()

    volts, steps, _ = lax.while_loop(lambda state: state[2] > enough, sweep, (volts, 0, jnp.inf))
    return steps, volts


@jax.jit
def series_reciprocal(f):
    n = len(f)
    backwards = jnp.concatenate([f[::-1], jnp.zeros(n)])

    def term(k, g):
        return g.at[k].set(-jnp.dot(lax.dynamic_slice(backwards, [n - 1 - k], [n]), g) * g[0])

    return lax.fori_loop(1, n, term, jnp.zeros(n).at[0].set(1.0 / f[0]))


@partial(jax.jit, static_argnums=3)
def soft_spheres(place, speed, weight, steps):
    def step(state, _):
        place, speed = state
        dx, dy = place[:, :1] - place[:, :1].T, place[:, 1:] - place[:, 1:].T
        gap = dx * dx + dy * dy
        gap = jnp.where(gap > 0, (gap + 0.5) ** -2.0, gap)
        speed += 1e-3 * jnp.hstack(((dx * gap) @ weight, (dy * gap) @ weight))
        place += 1e-3 * speed
        return (place, speed), jnp.sum(jnp.triu(place @ place.T, 1))

    state, spread = lax.scan(step, (place, speed), length=steps)
    return spread, *state


@jax.jit
def spectra_to_basis(cube, basis):
    return (cube[:, :, None, :] @ basis)[:, :, 0, :]


@jax.jit
def symmetrise(out, a):
    return None, jnp.maximum(a, a.T)


@jax.jit
def warp_two_signals(cost, a, b):
    """By anti-diagonals."""
    i = jnp.arange(1, len(a) + 1)

    def diagonal(d, cost):
        j = jnp.clip(d - i, 1, len(b))
        best = jnp.minimum(jnp.minimum(cost[i - 1, j], cost[i, j - 1]), cost[i - 1, j - 1])
        return cost.at[i, jnp.where(j == d - i, j, len(b) + 1)].set(jnp.abs(a - b[j - 1]) + best, mode="drop")

    cost = lax.fori_loop(2, len(a) + len(b) + 1, diagonal, cost)
    return cost[-1, -1], cost
