"""What the user is told about compiling."""

import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

from offload import PerformanceWarning, section
from offload.ir import progress
from offload.runtime.calls import recompiling

WEIGHTS = ()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_first_call_says_once_what_it_is_compiling(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 1e-4)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    double = section(lambda x: 2 * x, target="cpu", name="double")
    assert (double(1), double(2)) == (2, 4)
    assert capsys.readouterr().err == "offload: compiling `double` ...\n" * is_terminal


def test_a_quick_first_call_says_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 600)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    triple = section(lambda x: 3 * x, target="cpu")
    assert triple(1) == 3
    assert not capsys.readouterr().err


def with_weights(k):
    global WEIGHTS
    WEIGHTS = (1.0,) * k
    return [0.5]


def in_a_field(k):
    return [SimpleNamespace(terms=(1.0,) * k)]


@pytest.mark.parametrize(
    ("function", "arguments", "reason"),
    [
        (lambda terms: sum(terms), lambda k: [(1.0,) * k], "the length of `terms`"),
        (lambda x: x + sum(WEIGHTS), with_weights, "the length of `WEIGHTS`"),
        (lambda model: sum(model.terms), in_a_field, "the length of `model.terms`"),
        (lambda fs: fs[0](1.0), lambda k: [([np.sin, np.cos, np.tan, np.exp, np.log][k - 1],)], "the value of `fs[0]`"),
        (lambda a: a.ndim, lambda k: [np.ones((2,) * k)], None),
    ],
)
def test_a_section_that_keeps_being_compiled_says_why_once(function, arguments, reason, monkeypatch):
    monkeypatch.setattr(recompiling, "OFTEN", 2)
    compiled = section(function, target="cpu")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for k in range(1, 5):
            assert compiled(*arguments(k)) == pytest.approx(function(*arguments(k)))
    assert [(each.category, reason in str(each.message)) for each in caught] == [(PerformanceWarning, True)] * bool(
        reason
    )
