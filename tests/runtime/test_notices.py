"""What the user is told about compiling."""

import sys

import pytest

from offload import section
from offload.ir import progress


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
