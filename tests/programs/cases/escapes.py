"""NumPy's random streams, and what a host function may return."""

import numpy as np
from kit import case
from offload import host, section


def floats(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def ints(low, high, *shape, seed=0, dtype=np.int64):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


@case()
def generator_argument_keeps_its_stream():
    """A seeded Generator gives NumPy's numbers, and the caller's next draw follows on."""

    @section
    def wander(rng, steps):
        at = 0.0
        for _ in range(steps):
            at += rng.random() - 0.5
        return at

    rng = np.random.default_rng(5)
    return wander(rng, 20), rng.random()


@case()
def legacy_seed_and_draws():
    """Old tests pin results by np.random.seed."""

    @section
    def resample(x, seed):
        np.random.seed(seed)
        out = np.empty_like(x)
        for i in range(len(x)):
            out[i] = x[np.random.randint(len(x))]
        return out

    return resample(floats(9), 3)


@case()
def host_function_returns_an_array():
    """The refusals point at @host, so it has to hand back data whose length it decides."""

    @host
    def first_seen(a) -> np.ndarray:
        return np.array(list(dict.fromkeys(a.tolist())))

    @section
    def doubled_keys(a):
        return first_seen(a) * 2

    return doubled_keys(ints(0, 5, 12))
