"""What works with the core requirements alone, and what the tools say there."""

import configparser
import re
import threading
from importlib import metadata

import pytest
from paths import ROOT

from offload.targets.cpu import toolchain

INSTALL = 'pip install ".[tools]"'

PROGRAM = """
import numpy as np
from offload import parallel_loop, section

@section(example=lambda: (np.ones(8),))
def double(a):
    for i in parallel_loop(len(a)):
        a[i] *= 2
    return a.sum()
"""

# Run at Python's start: other packages are then as if not installed.
HIDING = """
import sys

class Hiding:
    def find_spec(self, name, path, target=None):
        if name in {hidden}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, Hiding())
"""


def project(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def with_their_requirements(requirements):
    found = set()
    for name in (project(line) for line in requirements if ";" not in line):
        found |= {name, *with_their_requirements(metadata.requires(name) or ())}
    return found


@pytest.fixture(scope="module")
def hidden():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    core = {"offload", *with_their_requirements(setup["options"]["install_requires"].split())}
    modules = metadata.packages_distributions()
    return {module for module, owners in modules.items() if core.isdisjoint(map(project, owners))}


@pytest.fixture
def core_only(script, hidden):
    script(PROGRAM, "program.py")
    return lambda text: script(HIDING.format(hidden=hidden) + text)()


def test_calls_and_plain_explanations_need_no_extra(core_only):
    text = """
import copy, pickle
import numpy as np
import offload, offload.emit, offload.explain, offload.testing
from program import double

with offload.profile() as profile:
    assert offload.launch(pickle.loads(pickle.dumps(double)), np.ones(8)).wait() == 16
assert "double" in str(profile)
local = (lambda: offload.section(lambda: 1))()
assert copy.deepcopy(local) is local
offload.testing.compare(double, np.ones(8), targets=["cpu"])
shown = double.explain()
assert all("double" in shown.render(format) for format in ("text", "json", "dot", "mermaid"))
assert shown.stage("source") and "[parallel]" in shown._repr_html_()
print(shown._repr_html_())
"""
    assert ".[tools]" in core_only(text).output()


@pytest.mark.parametrize(
    "command", ["discover program.py", "explain program.py --format html", "explain program.py --stage python"]
)
def test_a_tool_says_what_to_install(core_only, command):
    tool, *args = command.split()
    process = core_only(f"import runpy\nsys.argv[1:] = {args}\nrunpy.run_module('offload.{tool}', run_name='__main__')")
    [message] = process.communicate()[1].splitlines()
    assert process.returncode == 1 and INSTALL in message


def test_pickling_by_value_says_what_to_install(core_only):
    process = core_only("import offload, pickle\npickle.dumps(offload.section(lambda: 1))")
    assert INSTALL in process.communicate()[1]


def test_numba_compiles_under_the_lock_that_offload_takes():
    """It is the one name of numba's that offload uses and that numba does not document."""
    import numba

    taken, others = [], []

    def try_to_take():
        with toolchain.lock():
            taken.append(True)

    @numba.extending.intrinsic
    def probe(context):
        others.append(threading.Thread(target=try_to_take))
        others[-1].start()
        others[-1].join(0.1)
        assert not taken
        return numba.none(), lambda context, *_: context.get_dummy_value()

    numba.njit(lambda: probe())()
    others[0].join()
    assert taken
