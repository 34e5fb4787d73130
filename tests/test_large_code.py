"""Generated code, with thousands of terms or branches."""

import runpy

import numpy as np
import pytest

from offload import CompileError, driver
from offload.ir import lock
from offload.rewrite.core import emitter
from offload.targets.cpu import toolchain, tuning


@pytest.fixture
def generated(tmp_path):
    def load(body):
        path = tmp_path / "generated.py"
        lines = "".join(f"    {line}\n" for line in body.splitlines())
        path.write_text(f"import math\nfrom offload import *\n@section(target='cpu')\ndef main(a, x, n):\n{lines}")
        return runpy.run_path(str(path))["main"]

    return load


def outcome(function, x, n):
    a = np.arange(0.0, 90.0, 7.0)
    try:
        result = function(a, x, n)
    except (IndexError, UnboundLocalError, ZeroDivisionError) as error:
        result = type(error)
    return type(result), result, a.tolist()


def chain(arm, count=66, indent=""):
    return "".join(f"{indent}{'el' * bool(k)}if {arm(k)}\n" for k in range(count))


PROGRAMS = {
    "sum": "return " + " + ".join(f"{k}.5 * x" for k in range(1010)),
    "deep elif": chain(lambda k: f"n == {k}: return {k}", 1010) + "return -1",
    "types differ": chain(lambda k: f"n == {k}: r = {('x', 'n', 'None')[k % 3]}") + "else: r = 0\nreturn r",
    "no else": chain(lambda k: f"n == {k}: r = x / (n - 5)") + "return r",
    "tests run in turn": chain(lambda k: f"a[{k}] > n: a[0] = {k}") + "return x",
    "jumps": "for i in range(len(a)):\n"
    + chain(lambda k: f"a[i] + n == {k}: {('x += 1', 'continue', 'a[i] = x', 'break')[k % 4]}", indent=" ")
    + " x *= 2\nreturn x",
    "parallel": "s = 0\nfor i in parallel_loop(len(a)):\n"
    + chain(lambda k: f"a[i] + n < {k}: s += {k}", indent=" ")
    + " else: a[i] = x\nreturn s",
    "constant test": chain(lambda k: f"{'True' if k == 60 else f'n == {k}'}: x += {k}") + "return x",
    "conditional": "return " + "".join(f"x * {k} if n == {k} else " for k in range(66)) + "n",
    "or": "return " + " or ".join(f"(n == {k}) * {k}" for k in range(66)),
    "and": "if " + " and ".join(f"n != {k} and a[n] >= 0" for k in range(4, 40)) + ": x = 1.0\nreturn x",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_long_chains_agree_with_python(name, generated):
    main = generated(PROGRAMS[name])
    for n in (-1, 0, 1, 2, 5, 40, 65, 1009, 2000):
        assert outcome(main, 0.3, n) == outcome(main.function, 0.3, n)


@pytest.mark.parametrize("tidied", [10**6, 0])
def test_huge_functions_skip_llvms_passes(tidied, generated, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_OPTIMISED_LINES", 50)
    monkeypatch.setattr(tuning, "MOST_TIDIED_LINES", tidied)
    main = generated(f"for i in parallel_loop(len(a)):\n a[i] = math.sqrt(a[i]) * x + {tidied}\nreturn a[n] + n * n")
    for n in (3, 40):
        assert outcome(main, 0.3, n) == outcome(main.function, 0.3, n)
    source = driver.start(main, [np.ones(1), 0.3, 0], "cpu").generate().sources()["program.ll"]
    assert ("optnone" in str(toolchain._optimised(toolchain._parsed(source)))) == (not tidied)


def test_code_that_nests_too_deeply_is_refused(generated, monkeypatch):
    main = generated("return " + "-" * 300 + "x")
    monkeypatch.setattr(lock, "_RECURSION_LIMIT", 0)
    with pytest.raises(CompileError, match="nests too deeply"):
        main(np.ones(1), 1.0, 1)


def test_code_that_is_too_large_is_refused(generated, monkeypatch):
    monkeypatch.setattr(emitter, "MOST_STATEMENTS", 500)
    with pytest.raises(CompileError, match="too large to compile"):
        generated("a[n] += x\n" * 500)(np.ones(1), 1.0, 0)
