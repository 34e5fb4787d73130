"""The second batch's NumPy programs under `jax.jit`. Masks take the place of arrays whose sizes the data decide."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from benchmarks.ports.shared import original

backbone_angles = jax.jit(original("backbone_angles", jnp).main)
star_stack = jax.jit(original("star_stack", jnp).main)
_logsumexp, _rastrigin = original("transport_plan", jnp).logsumexp, original("swarm_search", jnp).rastrigin


@jax.jit
def wind_farm(x, y, directions, speeds, frequency, curve_speed, curve_power):
    def sector(given):
        theta, share = given
        along, across = x * jnp.cos(theta) + y * jnp.sin(theta), y * jnp.cos(theta) - x * jnp.sin(theta)
        downwind, offset = along[:, None] - along, across[:, None] - across
        width = 0.04 * jnp.abs(downwind) + 40.0
        deficit = (downwind > 0) * (1 - jnp.sqrt(1 - 1200 / width**2)) * jnp.exp(-0.5 * (offset / width) ** 2)
        felt = jnp.outer(1 - jnp.sqrt(jnp.square(deficit).sum(axis=1)), speeds)
        return jnp.interp(felt, curve_speed, curve_power).sum(axis=0) @ share

    return 8760 * lax.map(sector, (jnp.radians(directions), frequency), batch_size=20).sum()


@jax.jit
def thin_film(index, thickness, wavelength, angle):
    def normal(n):
        return 2 * jnp.pi / wavelength[:, None] * jnp.sqrt(n**2 - jnp.sin(angle) ** 2)

    def layer(state, given):
        (r, kz), above = state, normal(given[0])
        fresnel, r = (above - kz) / (above + kz), r * jnp.exp(2j * kz * given[1])
        return ((fresnel + r) / (1 + fresnel * r), above), None

    kz = normal(index[-1])
    return jnp.abs(lax.scan(layer, (jnp.zeros_like(kz), kz), (index[:-1], thickness[1:]), reverse=True)[0][0]) ** 2


@jax.jit
def jpeg_blocks(image, quantiser):
    k, (h, w) = jnp.arange(8), image.shape
    basis = (jnp.cos(jnp.pi * jnp.outer(k, 2 * k + 1) / 16) / 2).at[0].divide(jnp.sqrt(2))
    blocks = (image - 128.0).reshape(h // 8, 8, w // 8, 8).swapaxes(1, 2)
    levels = jnp.round(basis @ blocks @ basis.T / quantiser)
    restored = (basis.T @ (levels * quantiser) @ basis).swapaxes(1, 2).reshape(h, w) + 128
    return jnp.count_nonzero(levels), 10 * jnp.log10(255**2 / jnp.mean((jnp.clip(restored, 0, 255) - image) ** 2))


@jax.jit
def bootstrap_slope(x, y, picks):
    xs = x[picks] - x[picks].mean(axis=1)[:, None]
    slopes = (xs * y[picks]).sum(axis=1) / (xs * xs).sum(axis=1)
    return jnp.percentile(slopes, jnp.array([2.5, 97.5])), slopes.std(ddof=1)


@partial(jax.jit, static_argnums=(1, 2))
def lidar_ground(points, reach, cells):
    keep = jnp.all(jnp.abs(points[:, :2]) < reach, axis=1) & (points[:, 2] > -2)
    ij = jnp.floor((points[:, :2] + reach) / (2 * reach) * cells).astype(jnp.int64).clip(0, cells - 1)
    flat = jnp.where(keep, ij[:, 0] * cells + ij[:, 1], cells * cells)
    top = jnp.full(cells * cells, -2, jnp.float32).at[flat].max(points[:, 2], mode="drop")
    density = jnp.minimum(1.0, jnp.log1p(jnp.bincount(flat, length=cells * cells)) / jnp.log(64))
    return top.reshape(cells, cells), density.reshape(cells, cells)


@jax.jit
def word_vectors(words, contexts, centre, targets, rate):
    def step(words, given):
        v, u = words[given[0]], contexts[given[1]]
        p = 1 / (1 + jnp.exp(-jnp.einsum("bd,bkd->bk", v, u)))
        loss = -jnp.log(p[:, 0]).mean() - jnp.log(1 - p[:, 1:]).sum(axis=1).mean()
        return words.at[given[0]].add(-rate * jnp.einsum("bk,bkd->bd", p.at[:, 0].add(-1), u)), loss

    return lax.scan(step, words, (centre, targets))[1]


@jax.jit
def traffic_ring(position, speed, dawdle, length, limit):
    def step(state, slow):
        position, speed = state
        gap = (jnp.roll(position, -1, axis=1) - position - 1) % length
        speed = jnp.maximum(jnp.minimum(jnp.minimum(speed + 1, limit), gap) - slow, 0)
        return ((position + speed) % length, speed), speed.sum() / (length * len(position))

    (position, _), flow = lax.scan(step, (position, speed), dawdle)
    return position, flow


@jax.jit
def solar_yield(latitude, tilt, clearness):
    hour = jnp.arange(clearness.shape[1])
    declination = jnp.radians(23.45) * jnp.sin(2 * jnp.pi * (284 + hour // 24) / 365)
    high, level = jnp.sin(declination), jnp.cos(declination) * jnp.cos(jnp.radians(15.0 * (hour % 24 - 12)))
    angles = jnp.radians(jnp.stack([latitude, latitude - tilt]))[..., None]
    up, onto = jnp.sin(angles) * high + jnp.cos(angles) * level
    beam = jnp.where(up > 0.05, 1353 * 0.7 ** ((1 / up) ** 0.678), 0)
    return (clearness * beam * (jnp.maximum(onto, 0) + 0.1)).reshape(len(latitude), 12, -1).sum(axis=2)


@jax.jit
def brain_synchrony(eeg):
    n, (a, b) = eeg.shape[-1], jnp.tril_indices(len(eeg), -1)
    gain = jnp.zeros(n).at[: n // 2 + 1].set(1).at[1 : n // 2].set(2)
    phase = jnp.angle(jnp.fft.ifft(jnp.fft.fft(eeg) * gain))
    locking = jnp.abs(jnp.exp(1j * (phase[a] - phase[b])).mean(axis=1))
    return jnp.eye(len(eeg)).at[a, b].set(locking).at[b, a].set(locking)


@jax.jit
def credit_losses(exposure, recovery, barrier, sector, factors, shocks, rho):
    fails = jnp.sqrt(rho) * factors[:, sector] + jnp.sqrt(1 - rho) * shocks < barrier
    losses = (fails * exposure * (1 - recovery)).sum(axis=1)
    at_risk = jnp.sort(losses)[int(0.99 * len(losses))]
    tail = losses >= at_risk
    return at_risk, losses.mean(where=tail), fails.mean(axis=0, where=tail[:, None]) * exposure


@jax.jit
def transport_plan(x, y, epsilon, iterations):
    cost = ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)

    def step(_, state):
        f = -epsilon * (_logsumexp((state[1][None, :] - cost) / epsilon, 1) - jnp.log(len(y)))
        return f, -epsilon * (_logsumexp((f[:, None] - cost) / epsilon, 0) - jnp.log(len(x)))

    f, g = lax.fori_loop(0, iterations, step, (jnp.zeros(len(x)), jnp.zeros(len(y))))
    return jnp.mean(jnp.exp((f[:, None] + g[None, :] - cost) / epsilon) * cost)


@jax.jit
def swarm_search(x, pulls):
    def step(state, pull):
        x, v, best_x, best = state
        v = 0.7 * v + 1.5 * pull[0, :, None] * (best_x - x) + 1.5 * pull[1, :, None] * (best_x[best.argmin()] - x)
        x = jnp.clip(x + v, -5.12, 5.12)
        found = _rastrigin(x)
        return (x, v, jnp.where((found < best)[:, None], x, best_x), jnp.minimum(found, best)), None

    *_, best_x, best = lax.scan(step, (x, jnp.zeros_like(x), x, _rastrigin(x)), pulls)[0]
    return best.min(), best_x[best.argmin()]
