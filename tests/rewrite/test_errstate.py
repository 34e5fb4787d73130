"""An error state in which NumPy would raise is refused, wherever it was set."""

import numpy as np
import pytest
from snippets import run

from offload import CompileError, host, launch, section


@section
def ratio(a, b):
    return a / b


@pytest.mark.parametrize("setting", [{"all": "raise"}, {"divide": "raise"}, {"under": "print"}, {"over": "call"}])
def test_a_state_around_the_call_is_refused_even_after_compiling(setting):
    a, b = np.ones(3), np.zeros(3)
    assert ratio(a, b).tolist() == [np.inf] * 3
    with np.errstate(**setting), pytest.raises(CompileError, match="error state") as caught:
        ratio(a, b)
    assert "a / b" in str(caught.value)
    with np.errstate(all="ignore"):
        assert ratio(a, b).tolist() == [np.inf] * 3


def test_seterr_is_seen_by_a_launch():
    with np.errstate(), pytest.raises(CompileError, match="invalid='raise'"), launch():
        np.seterr(invalid="raise")
        ratio(np.zeros(3), np.zeros(3))


@pytest.mark.parametrize(
    "text",
    [
        "x[0] / x[1]",
        "a.sum()",
        "sum(x)",
        "a.astype(np.float32)",
        "f[0, 0] = h",
        "f[:] = a",
        "a @ x",
        "np.linalg.inv(s)",
    ],
)
def test_each_kind_of_operation_consults_the_state(text):
    with np.errstate(over="raise"), pytest.raises(CompileError, match="over='raise'"):
        run(text)


@pytest.mark.parametrize(
    "setting", ["all='raise'", "invalid='raise'", "all='ignore', over='raise'", "**{'all': 'log'}"]
)
def test_a_state_in_the_section_is_refused(setting):
    with pytest.raises(CompileError, match=r"np\.errstate` with"):
        run(f"with np.errstate({setting}): return x / 0")


def test_a_mode_that_is_an_argument_is_followed():
    @section
    def inverse(a, mode):
        with np.errstate(divide=mode):
            return 1 / a

    assert inverse(np.zeros(1), "ignore") == np.inf
    with pytest.raises(CompileError, match="divide='raise'"):
        inverse(np.zeros(1), "raise")
    with pytest.raises(ValueError, match="mode"):
        inverse(np.zeros(1), "never")


def test_a_block_in_the_section_overrides_the_callers_state():
    @section
    def quiet(a, everything):
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1 / a, np.corrcoef(a, everything)

    with np.errstate(divide="raise", invalid="raise"):
        inverse, correlation = quiet(np.zeros(3), np.arange(3.0))
    assert np.isinf(inverse).all() and np.isnan(correlation[0, 1])
    with np.errstate(all="raise"), pytest.raises(CompileError, match="over='raise'"):
        quiet(np.zeros(3), np.arange(3.0))


def test_code_without_numpy_arithmetic_runs_in_any_state():
    @section
    def swap(a, n):
        a[0], a[1] = a[1], a[0]
        return n / 2

    a = np.arange(2.0)
    with np.errstate(all="raise"):
        assert swap(a, 3) == 1.5
    assert a.tolist() == [1, 0]


def test_a_host_node_cannot_leave_a_state_that_raises():
    @host
    def be_strict():
        np.seterr(all="raise")

    @section
    def inverse(a):
        be_strict()
        return 1 / a

    with np.errstate(), pytest.raises(CompileError, match="error state"):
        inverse(np.zeros(1))
