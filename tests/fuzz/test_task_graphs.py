"""Random task graphs over arrays that alias, with random hints and launches, against plain Python.

OFFLOAD_FUZZ_EXAMPLES sets the number of graphs, and makes them differ from run to run.
"""

import itertools
import linecache
import os
from contextlib import nullcontext

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import offload

EXAMPLES = os.environ.get("OFFLOAD_FUZZ_EXAMPLES")
# Long enough for a sequential task to be worth a thread.
LENGTH = 6000
NAMES = "abcd"
HINTS = [None, None, "cpu", *(["opencl"] if "opencl" in offload.available_targets() else [])]

PRELUDE = """
import numpy as np
from offload import host, parallel_loop, section, task

@task
def recur(out, a, k):
    for i in range(1, len(out)):
        out[i] = (out[i - 1] * 3 + a[i] + k) % 1009

@task(ins=["a"], outs=[])
def digest(a):
    h = 0
    for v in a:
        h = (h * 31 + v) % 1009
    return h

@task
def scanned(a):
    made = np.zeros_like(a)
    recur(made, a, 1)
    return made

@task
def mix(out, a, b, k):
    out[:] = (a + 2 * b + k) % 1009

@host(ins=["a"], outs=["out"])
def peek(out, a):
    LOG.append(int(a.sum()))
    out[0] = a[-1]
"""

STEPS = [
    "recur({x}, {y}, {s})",
    "recur({x}, {x}, 1)",
    "{s} = digest({x})",
    "{x} = scanned({y})",
    "mix({x}, {y}, {z}, {s})",
    "{x}[{s}] = {y}[-1]",
    "{x}, {y} = {y}, {x}",
    "peek({x}, {y})",
]

names = st.sampled_from(NAMES)
steps = st.builds(str.format, st.sampled_from(STEPS), x=names, y=names, z=names, s=st.sampled_from("st"))


def under(heading, body):
    return [heading, *("    " + line for lines in body for line in lines)]


def nested(inner):
    headings = [*(f"with task(target={hint!r}):" for hint in HINTS), "if s % 2:", "for _ in range(2):"]
    return st.builds(under, st.sampled_from(headings), st.lists(inner, min_size=1, max_size=3))


graphs = st.lists(st.recursive(steps.map(lambda step: [step]), nested, max_leaves=3), min_size=3, max_size=6)
# Each view is a block of memory, a start and a step. Most of them overlap no other.
views = st.tuples(st.integers(0, 7), st.sampled_from([0, 0, 1, LENGTH]), st.sampled_from([1, 1, 1, 2]))
# A call takes the first four views or the last four, and is launched or not.
calls = st.lists(st.tuples(st.sampled_from([0, 0, 4]), st.booleans()), min_size=1, max_size=4)

serials = itertools.count()


def compiled(graph):
    lines = under("def run(a, b, c, d, s):", [["t = 5"], *graph, ["return s, t, a[7], b[7], c[7], d[7]"]])
    text, file = PRELUDE + "\n".join(["@section", *lines, ""]), f"<task graph {next(serials)}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    namespace = {"LOG": []}
    exec(compile(text, file, "exec"), namespace)
    return namespace["run"], namespace["LOG"]


def outcome(function, log, layout, schedule, may_launch):
    log.clear()
    blocks = [np.arange(3 * LENGTH) * (k + 3) % 1009 for k in range(8)]
    arrays = [blocks[block][start::step][:LENGTH] for block, start, step in layout]
    results = []
    for number, (first, launched) in enumerate(schedule):
        args = *arrays[first : first + 4], number
        results.append(offload.launch(function, *args) if launched and may_launch else function(*args))
    results = [result.wait(300) if isinstance(result, offload.Job) else result for result in results]
    # Jobs that do not conflict may reach their host nodes in any order.
    return results, blocks, sorted(log) if any(launched for _, launched in schedule) else list(log)


@settings(
    max_examples=int(EXAMPLES or 6),
    derandomize=not EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(graphs, st.lists(views, min_size=8, max_size=8), calls, st.sampled_from(["cpu", "auto"]), st.booleans())
def test_random_graphs_do_what_python_does(graph, layout, schedule, target, profiled):
    run, log = compiled(graph)
    expected = outcome(run.on("python"), log, layout, schedule, may_launch=False)
    with offload.profile() if profiled else nullcontext():
        np.testing.assert_equal(outcome(run.on(target), log, layout, schedule, may_launch=True), expected)
