"""A wheel carries precompiled sections, which then need no compiler, no cache and no source."""

import compileall
import shutil
import zipfile

import pytest

from offload.targets.cpu import toolchain

KERNELS = """
import numpy as np
from offload import parallel_loop, section
from shipped.helpers import outer

def examples():
    yield np.zeros(9), 1
    yield np.zeros(9, "f4"), 1

@section(example=examples)
def fill(a, k):
    for i in parallel_loop(len(a)):
        a[i] = outer(i) // k

@section
def without_example(x):
    return x
"""
HELPERS = """
SCALE = 2
def inner(i, step=1):
    return i * SCALE + step
def outer(i):
    return inner(i)
"""
SETUP = """
from setuptools import setup
setup(name="shipped", version="1", packages=["shipped", "shipped.deep"], package_data={"shipped": ["__offload__/*"]})
"""
USER = """
import sys
import numpy as np
from shipped.deep.kernels import fill

for a in np.zeros(3), np.zeros(300_000, "f4"):
    fill(a, 1)
    print(a[2], end=" ")
try:
    fill(a, 0)
except ZeroDivisionError as error:
    assert fill.function.__code__.co_filename in str(error)
print([name for name in ("numba", "offload.passes", "offload.targets.cpu.emit") if name in sys.modules] == [])
"""


def test_a_wheel_runs_elsewhere_and_is_never_stale(script, tmp_path, monkeypatch):
    pytest.importorskip("setuptools")
    monkeypatch.delenv("OFFLOAD_VERIFY")
    (tmp_path / "shipped/deep").mkdir(parents=True)
    files = {"__init__": "", "deep/__init__": "", "deep/kernels": KERNELS, "helpers": HELPERS, "../setup": SETUP}
    for name, text in files.items():
        run = script(text, f"shipped/{name}.py")
    printed = run("-m", "offload.precompile", "shipped", "--level", [*toolchain.levels()][-1]).output()
    assert "kernels:fill: 2 compiled" in printed and "without_example: skipped" in printed
    # A wheel of pure Python is a zip of what this step collects, and needs no further package to make.
    run("setup.py", "-q", "build", "--build-lib", "lib").output()
    wheel = shutil.make_archive(str(tmp_path / "shipped-1-py3-none-any"), "zip", tmp_path / "lib")
    shutil.rmtree(tmp_path / "shipped")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")

    def use():
        return script(USER, "site/user.py")(OFFLOAD_CACHE_DIR=str(tmp_path / "setup.py" / "unwritable")).output()

    assert use() == "5.0 5.0 True"
    helpers = site / "shipped/helpers.py"
    helpers.write_text(HELPERS.replace("SCALE = 2", "SCALE = 3").replace("step=1", "step=4"))
    assert use().startswith("10.0 10.0")
    helpers.write_text(HELPERS.replace("+ step", "- step"))
    assert use() == "3.0 3.0 False"
    helpers.write_text(HELPERS)
    compileall.compile_dir(site / "shipped", ddir="shipped", quiet=1, legacy=True, force=True)
    for source in (site / "shipped").rglob("*.py"):
        source.unlink()
    assert use() == "5.0 5.0 True"


def test_without_source_a_module_imports_and_runs_on_python(script, tmp_path):
    run = script("from offload import section\n@section\ndef twice(x):\n    return 2 * x\nprint(twice(2))\n")
    compileall.compile_file(tmp_path / "main.py", quiet=1, legacy=True)
    (tmp_path / "main.py").unlink()
    assert run("main.pyc", OFFLOAD_TARGET="python").output() == "4"
    assert "keeps no source" in run("main.pyc").communicate()[1]
