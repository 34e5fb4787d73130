"""The patches of `offload.discover`: they apply, change nothing else, and hold only what was verified."""

import json
import re
import subprocess

import paths
import pytest

from offload.discover.__main__ import main
from offload.discover.loops import find_loops
from offload.discover.patches import patch_for
from offload.discover.program import Program
from offload.discover.records import Annotation, Timing
from offload.discover.runs.script import Runner, Script
from offload.discover.runs.tracing import Tracer
from offload.discover.suggestions import Suggester
from offload.errors import Span

PROGRAMS = paths.PROGRAMS / "applications"

BEFORE = '''\
"""Größen."""
import math  # für sqrt


def füllen(a,b):
    # first 配列
    for i in range( 0,len(a) ):   # keep me
        a[i] = math.sqrt(i)

    # second
    for i in range(len(b)): b[i] = i
    return "π"
'''
AFTER = '''\
"""Größen."""
import math  # für sqrt
from offload import parallel_loop, section, task


@section
def füllen(a,b):
    # first 配列
    with task(name="a"):
        for i in parallel_loop( 0,len(a) ):   # keep me
            a[i] = math.sqrt(i)

    # second
    for i in parallel_loop(len(b)): b[i] = i
    return "π"
'''
SPELLINGS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "no last line end": lambda text: text.rstrip().encode(),
    "all at once": lambda text: text.rstrip().replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig"),
    "gb18030": lambda text: text.replace('"""Größen."""', "# coding: gb18030").encode("gb18030"),
}


def apply(patch, folder):
    subprocess.run(["git", "apply"], input=patch, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_patch_changes_nothing_but_the_annotations(tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    path, spelt = tmp_path / "my größen.py", SPELLINGS[spelling]
    path.write_bytes(spelt(BEFORE))
    function, *loops = (Span(str(path), line) for line in (5, 7, 11))
    patch, folder = patch_for([Annotation(function, tuple(loops), (("a", 7, 8),))])
    assert path.read_bytes() == spelt(BEFORE)
    apply(patch, folder)
    assert path.read_bytes() == spelt(AFTER)


@pytest.mark.parametrize(
    "rest", ["lambda section: 0", "from shapes import *\nsection(3)", "from offload import section"]
)
def test_names_that_the_file_uses_are_left_to_it(tmp_path, rest):
    path = tmp_path / "main.py"
    path.write_text(f"def area(side):\n    return side * 2\n{rest}\n")
    apply(*patch_for([Annotation(Span(str(path), 1))]))
    assert path.read_text().startswith("from offload import section as offload_section\n\n@offload_section\n")


HELPERS = """\
def total(a):
    s = 0.0
    for i in range(len(a)):
        s += a[i]
    return s
"""
MAIN = """\
import numpy as np
from helpers import total

def shuffle(out, order, a):  # é
    for i in range(len(a)):
        out[order[i]] = a[i]

def smooth(a, b):
    for i in range(1, len(a)):
        a[i] += 0.5 * a[i - 1]
    for i in range(1, len(b)):
        b[i] -= 0.5 * b[i - 1]

def labels(a):
    names = {}
    for i in range(len(a)):
        names[i] = eval("i")
    return len(names)

def factorial(n):
    product = 1
    for k in range(1, n):
        product *= k
    return product

def cubes(x):
    s = 0
    for k in range(3):
        s += k * x * x * x
    return s

a, out = np.arange(2000.0), np.zeros(2000)
shuffle(out, np.arange(2000)[::-1].copy(), a)
print(total(out), labels(a), factorial(30), cubes(5), cubes(-(2**40)))
smooth(a, out)
print(a[-1], out[-1])
"""


def test_a_patched_program_gives_the_same_results(script, tmp_path):
    sources = {"helpers.py": HELPERS.encode(), "main.py": MAIN.replace("\n", "\r\n").encode("utf-8-sig")}
    start = [script(source, name) for name, source in sources.items()][-1]
    expected = start().output()
    options = "--patch", "found.diff", "--format", "json", "--min-speedup", "0"
    found = {
        f["function"]: f for f in json.loads(start("-m", "offload.discover", "main.py", *options).output())["functions"]
    }
    assert {name: (tmp_path / name).read_bytes() for name in sources} == sources

    assert {name: (f["parallel_loops"], f["tasks"]) for name, f in found.items() if f["patched"]} == {
        "total": ([3], []),
        "shuffle": ([5], []),
        "smooth": ([], ["a", "b"]),
    }
    assert all(f["replayed_calls"] and f["measured_speedup"] for f in found.values() if f["patched"])
    assert "main.py:17" in found["labels"]["refusal"]
    assert all("OverflowError" in found[name]["left_out"][0] for name in ("factorial", "cubes"))

    patch = (tmp_path / "found.diff").read_bytes()
    assert b"trusted" not in patch
    apply(patch, tmp_path)
    assert (tmp_path / "main.py").read_bytes().count(b"@section\r\n") == 2
    assert start().output() == expected


POWERS = """
def powers(n):
    s = 0
    for i in range(7):
        s += i**n
    return s
print([powers(n) for n in range(16, 30)])
"""
PEAK = """
def peak(a):
    top = 0
    for i in range(len(a)):
        top = max(top, a[i])
    return top
print(peak(-np.ones(5)))
"""
IDENTITY = "print(type(total).__name__)"


@pytest.mark.parametrize(
    "rest, left_out, reason",
    [
        (POWERS, {"powers"}, "in the patched script it raises OverflowError"),
        (PEAK, {"peak"}, "the patched script prints '0.0' for '0'"),
        (IDENTITY, {"total"}, "the patched script prints 'Section' for 'function'"),
    ],
    ids=["a call that is not replayed", "the type of a result", "no call at all"],
)
def test_what_changes_the_whole_run_is_left_out(script, tmp_path, rest, left_out, reason):
    start = script(f"import numpy as np\n{HELPERS}print(total(np.ones(9)))\n{rest}")
    expected = start().output()
    options = "--patch", "found.diff", "--format", "json", "--min-speedup", "0"
    functions = json.loads(start("-m", "offload.discover", "main.py", *options).output())["functions"]
    assert {f["function"] for f in functions if not f["patched"]} == left_out
    assert all(f["left_out"][-1].startswith(reason) for f in functions if not f["patched"])
    if patch := (tmp_path / "found.diff").read_bytes():
        apply(patch, tmp_path)
    assert start().output() == expected


def test_a_function_that_the_script_sends_to_a_new_process_is_patched(script):
    start = script(f"""import multiprocessing\n{HELPERS}
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(total((1.0, 2.0)), pool.apply_async(total, [(3.0, 4.0)]).get(100))
""")
    text = start("-m", "offload.discover", "main.py", "--patch", "found.diff", "--min-speedup", "0").output()
    assert "run time; patched" in text


def test_a_sum_that_rounds_differently_is_patched_with_a_note(script):
    start = script(f"import numpy as np\n{HELPERS}print(total(np.full(20_000, 0.1)))")
    text = start("-m", "offload.discover", "main.py", "--patch", "found.diff", "--min-speedup", "0").output()
    assert f"for '{start().output()}'" in text and "the same results but for rounding" in text


def test_what_is_too_slow_is_left_out(script, tmp_path):
    start = script(HELPERS + "total((1.0, 2.0))\n")
    text = start("-m", "offload.discover", "main.py", "--patch", "found.diff", "--min-speedup", "1e9").output()
    assert "left out: it is too slow once warm" in text
    assert (tmp_path / "found.diff").read_bytes() == b""


def test_the_patch_never_replaces_a_source_file(tmp_path):
    path = tmp_path / "main.py"
    path.write_text("x = 1\n")
    with pytest.raises(SystemExit):
        main([str(path), "--patch", str(path)])
    assert path.read_text() == "x = 1\n"


@pytest.mark.parametrize("name", ["heat2d", "kmeans_assign", "nbody", "spmv_csr"])
def test_stripped_programs_get_their_own_annotations_back(tmp_path, name):
    source, path = (PROGRAMS / f"{name}.py").read_text(), tmp_path / "main.py"
    plain = re.sub(r"^(from offload import .*|@section)$", "", source, flags=re.MULTILINE)
    path.write_text(plain.replace("parallel_loop(", "range(") + 'main(*inputs("small"))\n')
    program = Program(Timing(), Runner(Script(str(path)), tmp_path).run(Tracer(10**5)).result)
    (function,) = (scope for scope in program.scopes if scope.name == "main")
    first = Suggester(program, list(find_loops(program)), []).candidate(function, annotate=True).annotations[0]
    marked = [number for number, line in enumerate(source.splitlines(), 1) if "in parallel_loop(" in line]
    assert sorted(loop.line for loop in first.loops) == marked


ARRAYS = """\
import numpy as np
from vendored import fill

def energy(x, y):
    dx = x[:, None] - x[None, :]
    dy = y[:, None] - y[None, :]
    return np.sum(1 / np.sqrt(dx * dx + dy * dy + 0.1), axis=1)

for _ in range(20):
    energy(*np.random.default_rng(0).random((2, 400)))
fill(np.zeros(9000))
"""


def test_array_statements_get_no_tasks_and_installed_packages_no_patch(script, tmp_path):
    script("def fill(a):\n    for i in range(len(a)):\n        a[i] = i\n", "vendored.py")
    (tmp_path / "vendored-1.dist-info").mkdir()
    script("vendored.py,,\n", "vendored-1.dist-info/RECORD")
    options = "--patch", "found.diff", "--format", "json", "--min-speedup", "0"
    functions = json.loads(script(ARRAYS)("-m", "offload.discover", "main.py", *options).output())["functions"]
    assert [(f["function"], f["patched"], f["tasks"]) for f in functions] == [("energy", True, [])]
