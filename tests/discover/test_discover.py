"""What `offload.discover` finds, and its command line."""

import json
import re
import subprocess
import sys

import paths
import pytest
from discover_kit import trace_text, traced

from offload.discover import report
from offload.discover.__main__ import main
from offload.discover.graphs import execution_tree
from offload.explain import formats

CORPUS = sorted((paths.PROGRAMS / "discover").glob("*.py"))


def of(function, items):
    return [item for item in items if item["function"] == function]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Each labelled loop's place, label and record."""
    rows = []
    for path in CORPUS:
        found = {loop["line"]: loop for loop in report.record(traced(path, tmp_path_factory.mktemp("run")))["loops"]}
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if re.match(r"\s*(for|while) ", line):
                rows.append((f"{path.name}:{number}", line.rpartition("# ")[2], found[number]))
    return rows


def test_corpus_gets_no_false_parallel_or_reduction(corpus):
    assert len(corpus) >= 40 and {label for _, label, _ in corpus} == {"parallel", "reduction", "sequential"}
    assert [place for place, label, loop in corpus if loop["verdict"] not in (label, "sequential")] == []


@pytest.mark.parametrize("verdict", ["parallel", "reduction"])
def test_corpus_has_its_independent_loops_found(corpus, verdict):
    assert [place for place, label, loop in corpus if label == verdict != loop["verdict"]] == []


HIDDEN = """
import contextlib, operator, types
import numpy as np

class Row(list):
    pass

a, rows, m, x = np.arange(9.0), [[1, 2] for _ in range(9)], np.matrix(np.eye(2)), 0
cells, row = [types.SimpleNamespace(x=1) for _ in a], [1] * 9
for i in range(6):
    np.median(a[i : i + 3], overwrite_input=True)
for i in range(9):
    m = m * np.matrix([[1, i], [0, 1]])
for i in range(9):
    rows[i][0] = max(map(sum, rows))
for i in range(9):
    cells[i].x = sum(map(operator.attrgetter("x"), cells))
for i in range(9):
    row[i] = Row(row)[i - 1]
for i in range(9):
    with contextlib.suppress(ZeroDivisionError):
        x = 7 // (i % 3)
    a[i] = x
"""


def test_dependences_that_a_library_hides_are_seen(tmp_path):
    assert [found.verdict for found in trace_text(HIDDEN, tmp_path).loops] == ["sequential"] * 6


def test_every_sequential_loop_names_two_lines(corpus):
    assert {len(loop["lines"]) for _, label, loop in corpus if label == "sequential"} == {2}


STRUCTURES = """\
import numpy as np
from random import random as rand

def x_and_y():
    x = 3
    y = 4
    a = x + rand() / x
    b = x - rand() / x
    x = a + b
    a = y + rand() / y
    b = y - rand() / y
    y = a + b
    return x, y

def rgb_to_yuv(image, py, pu, pv):
    for i in range(len(image)):
        r = image[i, 0]
        g = image[i, 1]
        b = image[i, 2]
        y = round(0.256788 * r + 0.504129 * g + 0.097906 * b) + 16
        u = round(-0.148223 * r - 0.290993 * g + 0.439216 * b) + 128
        v = round(0.439216 * r - 0.367788 * g - 0.071427 * b) + 128
        py[i] = y
        pu[i] = u
        pv[i] = v

def add(out, a):
    for i in range(len(a)):
        out[i] += a[i]

def diamond(a, b, c, d):
    add(b, a)
    add(c, a[::-1])
    add(d, b + c)

def stream(a, out):
    level = 0.0
    for i in range(len(a)):
        level = 0.9 * level + a[i]
        out[i] = np.sqrt(level)

def previous(a, i):
    return a[i - 1]

def hazards(a):
    for i in range(1, len(a)):
        v = previous(a, i)
        a[i] = v
    for i in range(len(a) - 1):
        v = a[i + 1]
        a[i] = v
    for i in range(len(a)):
        a[0] = i
    for i in range(1):
        a[i] = 0

planes = np.ones((4, 50))
x_and_y()
rgb_to_yuv(np.ones((50, 3)), *planes[:3])
diamond(*planes)
stream(*planes[:2])
hazards(planes[0])
"""


@pytest.fixture(scope="module")
def discovery(tmp_path_factory):
    return trace_text(STRUCTURES, tmp_path_factory.mktemp("structures"))


@pytest.fixture(scope="module")
def structures(discovery):
    return json.loads(json.dumps(report.record(discovery)))


def test_rgb_to_yuv_is_three_independent_tasks(structures):
    tasks = [(t["lines"], t["shared_lines"], t["after"]) for t in of("rgb_to_yuv", structures["tasks"])]
    assert tasks == [([20, 23], [17, 18, 19], []), ([21, 24], [17, 18, 19], []), ([22, 25], [17, 18, 19], [])]


def test_x_and_y_are_two_units(structures):
    units = [(unit["lines"], unit["outs"]) for unit in of("x_and_y", structures["units"])]
    assert units == [([5, 7, 8, 9], ["x"]), ([6, 10, 11, 12], ["y"])]


def test_random_state_orders_the_two_units(structures):
    assert of("x_and_y", structures["tasks"]) == []


def test_a_task_waits_for_those_whose_results_it_reads(structures):
    first, second, last = of("diamond", structures["tasks"])
    assert [task["lines"] for task in (first, second, last)] == [[32], [33], [34]]
    assert (first["after"], second["after"], last["after"]) == ([], [], [first["name"], second["name"]])


def test_a_sequential_loop_has_pipeline_stages(structures):
    (loop,) = of("stream", structures["loops"])
    assert loop["stages"] == [{"lines": [39], "state": ["level"]}, {"lines": [40], "state": []}]
    assert loop["evidence"] == "proved"


def test_dependences_have_their_kind_variable_and_lines_across_calls(structures):
    loops = of("hazards", structures["loops"])[:3]
    found = [(loop["dependences"][0]["hazard"], loop["dependences"][0]["variable"], loop["lines"]) for loop in loops]
    assert found == [("write-read", "a", [48, 43]), ("read-write", "a", [50, 51]), ("write-write", "a", [53, 53])]


def test_one_iteration_shows_nothing(structures):
    loop = of("hazards", structures["loops"])[3]
    assert loop["verdict"] == "sequential" and "never ran two iterations" in loop["reason"]


@pytest.mark.parametrize("format", formats.NAMES)
def test_the_execution_tree_is_drawn(discovery, format):
    drawn = formats.render(execution_tree(discovery), format)
    assert all(name in drawn for name in ("rgb_to_yuv", "diamond", "previous"))


def test_a_long_loop_is_sampled_and_the_report_says_so(tmp_path):
    text = """
        def fill(a):
            for i in range(len(a)):
                a[i] = i
            for i in range(len(a)):
                a[i] = a[0] if i == len(a) - 1 else i
        fill([0] * 5000)
    """
    found = report.record(trace_text(text, tmp_path, budget=500))
    assert [(loop["verdict"], loop["evidence"], loop["iterations"]) for loop in found["loops"]] == [
        ("parallel", "sampled", 5000),
        ("sequential", "sampled", 5000),
    ]
    assert "observed on a sample" in report.text(found)


def test_long_statements_still_conflict_by_single_elements(tmp_path):
    text = """
        def fill(a, first, end):
            for i in range(first, end):
                a[i] = i
        def halves(a):
            fill(a, 0, 20_000)
            fill(a, 20_001, 40_000)
            fill(a, 20_000, 20_001)
            fill(a, 19_999, 20_000)
        halves([0] * 40_000)
    """
    tasks = of("halves", report.record(trace_text(text, tmp_path))["tasks"])
    assert sorted(task["lines"] for task in tasks if not task["after"]) == [[6, 9], [7], [8]]


def test_instrumented_code_does_what_the_plain_code_does(script, tmp_path, capfd):
    path = paths.PROGRAMS / "discover" / "syntax" / "everything.py"
    plain = script("")(str(path)).output()
    traced(path, tmp_path)
    assert capfd.readouterr().err.strip() == plain


def discover(start, *args):
    return start("-m", "offload.discover", *args)


def test_json_is_alone_on_stdout_ranked_and_says_what_stops_a_function(script):
    script("def drift(a):\n    for i in range(1, len(a)):\n        a[i] += a[i - 1]\n", "helpers.py")
    start = script("""
        import os
        import numpy as np
        from helpers import drift

        def light(a):
            for i in range(2):
                a[i] = 1.0

        def heavy(a):
            for i in range(len(a)):
                a[i] = a[i] * 0.5 + 1.0

        def words(a):
            seen = []
            for x in a:
                seen.append(id(x))

        a = np.ones(30_000)
        light(a), heavy(a), drift(a[:9]), words(a[:9])
        print("from the script")
        os.write(1, b"and from its descriptor")
    """)
    found = json.loads(discover(start, "main.py", "--format", "json").output())
    loops = [(loop["function"], loop["line"], loop["verdict"], loop["evidence"]) for loop in found["loops"]]
    assert loops[:2] == [("heavy", 11, "parallel", "proved"), ("light", 7, "parallel", "proved")]
    assert sorted(loops[2:]) == [("drift", 2, "sequential", "observed"), ("words", 16, "sequential", "observed")]
    assert found["tasks"] and all({"function", "name", "lines", "after"} <= task.keys() for task in found["tasks"])
    assert of("heavy", found["functions"])[0]["compiles"]
    assert "main.py:17" in of("words", found["functions"])[0]["refusal"]


def run(capfd, *args):
    """The command, in this process."""
    main(["--format", "json", *args])
    out, err = capfd.readouterr()
    return json.loads(out), err


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_module_gets_its_arguments(here, capfd):
    (here / "pack").mkdir()
    (here / "pack" / "sizes.py").write_text("SCALE = 2\n")
    (here / "pack" / "job.py").write_text(
        "import sys\nfrom .sizes import SCALE\nprint(__name__, sys.argv[1:])\n"
        "for i in range(SCALE * int(sys.argv[1])):\n    pass\n"
    )
    found, err = run(capfd, "-m", "pack.job", "7", "--format", "csv", "-v", "--budget", "99", "--", "--patch")
    assert err.count("__main__ ['7', '--format', 'csv', '-v', '--patch']") == 1
    assert [(loop["function"], loop["iterations"]) for loop in found["loops"]] == [("<module>", 14)]


def test_loops_in_threads_get_a_note(here, capfd):
    (here / "main.py").write_text(
        "import threading\ndef work():\n    for i in range(9):\n        pass\n"
        "thread = threading.Thread(target=work)\nthread.start()\nthread.join()\n"
    )
    found, _ = run(capfd, "main.py")
    assert found["loops"] == [] and found["notes"][0].endswith("main.py:3")


def test_every_run_gets_the_same_input(script, tmp_path):
    script("for i in range(int(input())):\n    pass\n")
    command = [sys.executable, "-m", "offload.discover", "--format", "json", "main.py"]
    done = subprocess.run(command, cwd=tmp_path, input=b"5\n", capture_output=True, check=True)
    assert [loop["iterations"] for loop in json.loads(done.stdout)["loops"]] == [5]


@pytest.mark.parametrize(
    "last, note",
    [
        ("1 / 0", "raised ZeroDivisionError at"),
        ("raise SystemExit(3)", "exited with 3"),
        ("import os; os._exit(4)", "exited with 4"),
    ],
)
def test_a_script_that_stops_still_gets_a_report(here, capfd, last, note):
    (here / "main.py").write_text(f"a = [0] * 9\nfor i in range(9):\n    a[i] = i\n{last}\n")
    found, _ = run(capfd, "main.py")
    assert [loop["verdict"] for loop in found["loops"]] == ["parallel"]
    assert len(found["notes"]) == 1 and note in found["notes"][0]


@pytest.mark.parametrize(
    "args, cause",
    [(["absent.py"], "there is no file absent.py"), (["-m", "absent"], "No module named"), (["bad.py"], "SyntaxError")],
)
def test_what_cannot_run_is_a_short_error(here, capfd, args, cause):
    (here / "bad.py").write_text("def f(:\n")
    with pytest.raises(SystemExit) as stopped:
        main(args)
    out, err = capfd.readouterr()
    assert stopped.value.code and out == "" and cause in f"{stopped.value.code}{err}"


def test_help_says_that_the_script_runs_more_than_once(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    assert "runs more than once" in " ".join(capsys.readouterr().out.split())
