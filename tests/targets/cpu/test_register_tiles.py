"""A last group of rows is padded with copies of the last row, which must not write twice."""

import numpy as np
import pytest
from kit import assert_agree

from offload import parallel_loop, section
from offload.explain import explain


def thresholded(a, b, c):
    for i in parallel_loop(len(a)):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            if total > c[i, j]:
                c[i, j] += total


def projected(a, b, c):
    for i in parallel_loop(len(a)):
        for j in range(b.shape[1]):
            total = norm = 0.0
            for k in parallel_loop(len(b)):
                total += a[i, k] * b[k, j]
                norm += b[k, j] * b[k, j]
            if norm == 0:
                continue
            c[i, j] -= total / norm


@pytest.mark.parametrize("function", [thresholded, projected])
def test_a_product_that_stores_under_a_condition_is_tiled(function):
    rng, compiled = np.random.default_rng(0), section(function)
    calls = [tuple(rng.integers(-4, 5, s).astype(float) for s in ((n, 13), (13, 29), (n, 29))) for n in (37, 9, 3)]
    assert "iterations at a time" in explain(compiled, *calls[0]).verbose
    assert_agree(compiled, function, *calls)
