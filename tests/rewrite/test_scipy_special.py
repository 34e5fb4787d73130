"""`scipy.special` without Python."""

import sys

import kit
import numpy as np
import pytest

from offload import driver, parallel_loop, section
from offload.rewrite.library.scipy.formulas import FORMULAS

special = pytest.importorskip("scipy.special")
pytestmark = pytest.mark.filterwarnings("error::offload.PerformanceWarning")

X = np.array([0.0, -0.0, 1, -1, 2, 0.5, 0.3, -2.5, 1e-30, 30, 171.5, 200, -40, 800, np.inf, -np.inf, np.nan])


@section
def each(function, x):
    out = np.empty_like(x)
    for i in parallel_loop(len(x)):
        out[i] = function(x[i])
    return out


def test_the_cpu_gives_scipys_bits():
    def mixed(x):
        sine, cosine = special.fresnel(x)
        return sine - cosine + special.eval_legendre(3, x) * special.j1(x) + special.sici(np.full(2, x))[1].sum()

    @section
    def whole(x, single):
        special.erf(x, out=x)
        return special.jv(np.arange(3)[:, None], x), special.airy(x), special.expit(single), special.gamma(4)

    with np.errstate(all="ignore"):
        kit.assert_agree(each.on("cpu"), each.function, (mixed, X), (mixed, X[:0]))
    kit.assert_agree(whole.on("cpu"), whole.function, (X, X.astype(np.float32)))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows passes complex numbers in another way")
def test_complex_numbers():
    kit.assert_agree(each.on("cpu"), each.function, (special.wofz, X + 0.5j))


def test_an_error_state_that_acts_is_left_to_scipy():
    @section
    def pole(x):
        return special.gammaln(x)

    assert pole.on("cpu")(np.zeros(1)) == np.inf
    with special.errstate(singular="raise"), pytest.raises(special.SpecialFunctionError):
        pole.on("cpu")(np.zeros(1))


@pytest.mark.parametrize("name", FORMULAS)
def test_formulas_for_devices(name):
    ufunc = getattr(special, name)
    grid = [x.ravel() for x in np.meshgrid(*[X] * ufunc.nin)]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(list(map(FORMULAS[name], *grid)), ufunc(*grid), rtol=1e-13, atol=1e-300)


def test_every_target(offload_target):
    def mixed(x):
        return special.ndtr(x) * special.gammaln(x + 3)

    for function in (mixed, special.i0):
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(each.on(offload_target)(function, X), function(X), rtol=1e-12, atol=1e-300)


def test_cuda_calls_its_own_library():
    sources = driver.start(each, (special.j1, X), "cuda").generate().sources()
    assert any("j1(x)" in text for name, text in sources.items() if name.endswith(".cu"))


def test_a_warm_start_finds_the_functions_again(script):
    start = script("""
        import sys
        import numpy as np
        from scipy import linalg, special
        from offload import parallel_loop, section

        @section
        def rings(x):
            for i in parallel_loop(len(x)):
                x[i, 0, 0] = special.j1(linalg.det(x[i]))
            return x[:, 0, 0].copy()

        print((rings(np.full((3, 1, 1), 2.0)) == special.j1(2.0)).all(), "offload.rewrite.lower" in sys.modules)
    """)
    assert start(OFFLOAD_VERIFY="").output() == "True True"
    assert start(OFFLOAD_VERIFY="").output() == "True False"
