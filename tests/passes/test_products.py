"""A nest that adds up to one matrix product becomes a call to BLAS, for `cuda`."""

import numpy as np
import pytest
from compiling import lower_call, optimise
from kit import assert_agree

from offload import driver, section
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.passes import products


def whole(*shape):
    return np.random.default_rng(0).integers(-9, 9, shape).astype(float)


def triangle(x):
    out = np.zeros((x.shape[1], x.shape[1]))
    for c in range(x.shape[1]):
        out[c, :c] = x[:, :c].T @ x[:, c]
    return out


def one_row_products(cube, basis):
    return cube[:, :, None, :] @ basis


def two_axes(a, b):
    return np.einsum("ikl,lkj->ij", a, b)


def summed(a, b):
    return (a[:, None] * b).sum(-1)


def calls(function, *arguments, target="cuda"):
    program = products.call_blas(optimise(lower_call(function, *arguments), Report()), Report(), target)
    return sum(isinstance(stmt, ir.Host) for stmt in walk.statements(program.body))


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (triangle, [whole(5, 9)]),
        (one_row_products, [whole(3, 4, 5) * (1 + 2j), whole(5, 6) - 3j]),
        (two_axes, [whole(4, 3, 2), whole(2, 3, 5)]),
    ],
)
def test_the_call_gives_the_nests_result(function, arguments, monkeypatch):
    monkeypatch.setattr(products, "_LEAST_WORK", 1.0)
    monkeypatch.setattr(products, "_SHORTEST_SIDE", 2)
    assert calls(function, *arguments) and not calls(function, *arguments, target="opencl")
    # NumPy's BLAS stands in for the card's.
    monkeypatch.setattr(driver, "COMMON", [*driver.COMMON, lambda *both: products.call_blas(*both, "cuda")])
    assert_agree(section(function), function, arguments)


def test_a_sum_whose_grouping_is_known_stays_a_loop():
    assert not calls(summed, whole(9, 9), whole(9, 9))
