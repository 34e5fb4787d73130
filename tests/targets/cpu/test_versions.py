"""The first build holds only the versions that its call takes."""

import numpy as np
import pytest

from offload import driver, parallel_loop, section
from offload.targets.cpu import toolchain


def product(a, b):
    out = np.zeros((len(a), b.shape[1]))
    for i in parallel_loop(len(a)):
        for j in range(b.shape[1]):
            for k in range(len(b)):
                out[i, j] += a[i, k] * b[k, j]
    return out


def centre(a, b):
    for _ in range(2):
        a -= (a * b).mean()
        b += np.sqrt(np.abs(a)) / np.abs(b).sum()
    return a.sum(), b.max()


@pytest.fixture
def builds(monkeypatch):
    sources, load = [], toolchain.load

    def counting(source, function):
        if "@main" in source and function == toolchain.UNIQUE and source not in sources:
            sources.append(source)
        return load(source, function)

    monkeypatch.setattr(toolchain, "load", counting)
    return sources


def outcome(function, n):
    a, b = np.random.default_rng(n).standard_normal((2, n, n))
    return np.asarray(function(a, b)).tobytes(), a.tobytes(), b.tobytes()


@pytest.mark.parametrize("function", [product, centre])
def test_bits_do_not_depend_on_which_call_came_first(function, builds):
    sizes = [9, 150, 2, 31, 150, 9]
    rising, falling = section(function, target="cpu"), section(function, target="cpu")
    first = [outcome(rising, n) for n in sizes]
    assert len(builds) == 2 and len(builds[0]) < 0.8 * len(builds[1])
    assert [outcome(falling, n) for n in sizes[1:]] == first[1:]


def test_a_call_that_is_declined_has_changed_nothing():
    compiled = section(centre, target="cpu")
    for n in (5, 300):
        ours, theirs = (np.random.default_rng(0).random((2, n, n)) for _ in range(2))
        assert compiled(*ours) == pytest.approx(centre(*theirs))
        np.testing.assert_allclose(ours, theirs)


def test_later_calls_may_fail_or_be_empty():
    compiled = section(product, target="cpu")
    assert compiled(np.ones((9, 9)), np.ones((9, 9))).sum() == 9**3
    with pytest.raises(IndexError):
        compiled(np.ones((9, 8)), np.ones((9, 9)))
    assert compiled(np.ones((0, 9)), np.ones((9, 9))).shape == (0, 9)


def test_tools_can_ask_for_every_version():
    compilation = driver.start(section(product), [np.ones((9, 9)), np.ones((9, 9))], "cpu")
    assert compilation.artifact().code.emitted.every_version
    compilation.every_version = True
    assert not compilation.artifact().code.emitted.every_version
