"""Number theory: a sieve, then the number of ways to write each even number as a sum of two primes."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(limit):
    is_prime = np.ones(limit + 1, dtype=np.bool_)
    is_prime[:2] = False
    for p in range(2, int(limit**0.5) + 1):
        if is_prime[p]:
            for multiple in range(p * p, limit + 1, p):
                is_prime[multiple] = False
    primes = np.nonzero(is_prime)[0]
    ways = np.zeros(limit // 2 + 1, dtype=np.int64)
    for half in parallel_loop(2, limit // 2 + 1):
        for p in primes:
            if p > half:
                break
            if is_prime[2 * half - p]:
                ways[half] += 1
    return ways


def inputs(size):
    return ({"small": 200, "large": 60_000}[size],)
