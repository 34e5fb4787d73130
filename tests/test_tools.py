"""Each command-line tool once, as a user runs it. `.ci/platforms` runs this on other platforms."""

import json
from importlib.util import find_spec

import pytest

KERNELS = """
import numpy as np
from offload import parallel_loop, section

@section(example=lambda: (np.arange(9.0), 2.5))
def größe(a, m):
    for i in parallel_loop(len(a)):
        a[i] = a[i] % m + np.floor(np.exp(a[i]))
    return a.sum()
"""
USER = """
import sys
import numpy as np
from kernels import größe
print(größe(np.zeros(300_000), 2.5), "offload.passes.pipeline" in sys.modules)
"""
PLAIN = """
import numpy as np

def squares(a):
    for i in range(len(a)):
        a[i] = i * i

squares(np.zeros(5000))
"""


@pytest.fixture
def run(script):
    start = script(KERNELS, "kernels.py")
    return lambda *args, **variables: start(*args, **variables).output()


def test_the_report_on_targets(run):
    assert "SIMD" in run("-m", "offload")


def test_explain(run):
    assert "parallel" in run("-m", "offload.explain", "kernels:größe")


@pytest.mark.skipif(not find_spec("fast_sugiyama"), reason="needs fast-sugiyama, which some platforms lack")
def test_explains_page(run):
    assert "größe" in run("-m", "offload.explain", "kernels.py", "--format", "html")


@pytest.mark.parametrize(("target", "file"), [("fpga", "host.cpp"), ("cuda", "*.cu"), ("cpu", "*.h")])
def test_emit(run, tmp_path, target, file):
    run("-m", "offload.emit", "kernels:größe", "--target", target, "-o", "out")
    assert list((tmp_path / "out").glob(file))


def test_precompile(run, script):
    script(USER)
    run("-m", "offload.precompile", "kernels", OFFLOAD_VERIFY="")
    assert run("main.py", OFFLOAD_VERIFY="", OFFLOAD_CACHE_DIR="empty") == "300000.0 False"


def test_discover(run, script, tmp_path):
    script(PLAIN)
    options = "--patch", "found.diff", "--min-speedup", "0", "--format", "json"
    [loop] = json.loads(run("-m", "offload.discover", "main.py", *options))["loops"]
    assert loop["verdict"] == "parallel"
    assert "+    for i in parallel_loop(len(a)):" in (tmp_path / "found.diff").read_text()


def test_the_pytest_plugin(run, script):
    script(USER + "def test(): größe(np.ones(5), 0.75)", "test_it.py")
    plugin = "-p", "no:offload", "-p", "pytest_offload"
    assert "1 passed" in run("-m", "pytest", *plugin, "--offload-compare", "test_it.py")
