"""Like nests of a long program share one function."""

import runpy

import numpy as np
import pytest
from kit import assert_agree

from offload import driver
from offload.targets.cpu import tuning

# Each is repeated, with another constant. Then how many calls of shared functions there are at least.
PROGRAMS = {
    "statements": ("", "a[1:] += {k} * b[:-1]\nb[1:] = b[1:] * 0.5 - a[:-1] * {k}\n", 4),
    "a constant that is a divisor too": ("", "for i in range(1, len(a)): a[i] = a[i - 1] / {k} + a[i] * {k}\n", 0),
    "a constant that is another's": ("", "for i in range(1, len(a)): a[i] = a[i - 1] / 2.5 + a[i] * {k}\n", 3),
    "carried values": ("", "for i in range(1, len(a)): s = s * {k} + a[i]; a[i] -= s\n", 3),
    "in a long loop": ("for _ in range(n):\n", " for i in range(1, len(a)): a[i] = a[i - 1] * 0.25 - {k}\n", 4),
    "a choice of buffers": ("c = a if n else b\n", "for i in range(1, len(a)): a[i] = c[i - 1] * {k} + c[i]\n", 4),
    "checks": ("", "for i in range(len(a)): a[i] += b[int(a[i]) * n] * {k}\n", 0),
    "exits": ("", "for i in range(len(a)):\n a[i] *= {k}\n if a[i] > 3: return float(i)\n", 0),
    "buffers that may be one": (
        "c = b\nfor _ in range(n): c = a\n",
        "for i in range(1, len(a)): a[i] = c[i - 1] * {k} + c[i]\n",
        0,
    ),
}


@pytest.fixture
def repeated(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "LONG_PROGRAM", 12)

    def load(head, line, options=""):
        text = "s = 0.0\n" + head + "".join(line.format(k=k + 0.5) for k in range(4)) + "return s"
        body = "".join(f"    {each}\n" for each in text.splitlines())
        path = tmp_path / "repeated.py"
        path.write_text(f"from offload import *\n@section(target='cpu'{options})\ndef main(a, b, n):\n{body}")
        return runpy.run_path(str(path))["main"]

    return load


def calls_in(main):
    code = driver.start(main, [np.ones(9), np.ones(9), 1], "cpu").generate(to_run=True)
    return code.sources()["program.ll"].count("call i1 @offload.piece")


@pytest.mark.parametrize("name", PROGRAMS)
def test_shared_nests_give_pythons_results(name, repeated):
    head, line, least = PROGRAMS[name]
    main, random = repeated(head, line), np.random.default_rng(0).random
    same, odd = random(9), np.array([0.5, -0.0, np.nan, 2, np.inf, 1])
    calls = [(random(size), random(size), n) for size, n in ((9, 1), (0, 1), (1, 0), (70, 50))] + [(same, same, 2)]
    calls += [(random(200_000), random(200_000), 1)] if name == "statements" else []
    calls += [(odd, odd[::-1].copy(), 1)] if name != "checks" else []
    with np.errstate(all="ignore"):
        assert_agree(main, main.function, *calls, errors=(IndexError,))
    assert calls_in(main) >= least if least else calls_in(main) == 0


def test_nests_that_may_fuse_multiplies_and_adds_stay(repeated):
    assert calls_in(repeated(*PROGRAMS["carried values"][:2], ", fastmath=True")) == 0
