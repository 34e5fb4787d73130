"""Life insurance: the present value of each policy's claims less its premiums, from a mortality table."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(age, term, assured, premium, mortality, interest):
    years = np.arange(len(interest))
    q = mortality[np.minimum(age[:, None] + years, len(mortality) - 1)]
    alive = np.ones(q.shape)
    alive[:, 1:] = np.cumprod(1 - q, axis=1)[:, :-1]
    alive *= years < term[:, None]
    discount = np.cumprod(1 / (1 + interest))
    return assured * (alive * q * discount).sum(axis=1) - premium * (alive @ (discount * (1 + interest)))


def inputs(size):
    n, rng = {"small": 33, "large": 80_000}[size], np.random.default_rng(28)
    policies = rng.integers(20, 70, n), rng.integers(5, 41, n), rng.uniform(1e4, 1e6, n), rng.uniform(100, 3e3, n)
    return *policies, np.minimum(5e-5 * 1.095 ** np.arange(111), 1), rng.uniform(0.01, 0.04, 40)
