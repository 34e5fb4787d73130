"""The node graph, built from the source alone."""

import ast
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from kit import difference, load

from offload import host, loop, parallel_loop, section, task, use
from offload.explain.outline import outline
from offload.rewrite.graph.parts import parts_of

TESTS = Path(__file__).parents[1] / "programs"
SHARED = np.zeros(4)


def edges(node):
    return {inner.name: list(inner.after) for inner in node.nodes}


def sides(node):
    return " ".join(node.ins), " ".join(node.outs)


def order(function):
    """For each top-level node, the positions of those that it waits for."""
    nodes = function.graph.nodes
    return [[[n.name for n in nodes].index(name) for name in node.after] for node in nodes]


@task(ins=["a", "b"], outs=["a"])
def scale(a, b):
    for i in parallel_loop(len(a)):
        a[i] *= b[i]


@task
def fill(out, value=1.0):
    out[:] = value


@task
def total(a):
    return a.sum()


def test_two_independent_tasks_and_one_that_needs_both():
    @section
    def bar(p1, p2):
        with task(ins=[p1], outs=[p1], name="T1"):
            p1 += 1
        with task([p2], [p2], name="T2"):
            p2 *= 2
        with task(name="T3"):
            p1 += p2
            p2[:] = 0

    assert edges(bar.graph) == {"T1": [], "T2": [], "T3": ["T1", "T2"]}
    assert [sides(node) for node in bar.graph.nodes] == [("p1", "p1"), ("p2", "p2"), ("p1 p2", "p1 p2")]


def test_the_same_with_loops():
    @section
    def bar(p1, p2):
        for i in parallel_loop(len(p1), name="L1"):
            p1[i] += 1
        for i in parallel_loop(len(p2), ins=[p2], outs=[p2], name="L2"):
            p2[i] *= 2
        for i in loop(len(p2), name="L3"):
            p1[i], p2[i] = p2[i], p1[i]

    assert edges(bar.graph) == {"L1": [], "L2": [], "L3": ["L1", "L2"]}
    assert [node.kind for node in bar.graph.nodes] == ["parallel_loop", "parallel_loop", "loop"]


def test_multiply_accumulate_nests_across_functions_defined_later():
    @section
    def mac(p1, p2, p3, p4):
        with task(name="T1"):
            prod(p1, p2, z=p3, w=p4)
        with task(ins=[p1, p2], outs=[p1], name="T2"):
            p1 += p2

    @section
    def prod(x, y, z, w):
        scale(x, w)
        scale(y, z)

    graph = mac.graph
    assert edges(graph) == {"T1": [], "T2": ["T1"]}
    assert sides(graph) == sides(graph["T1"]) == sides(graph["T1"]["prod"]) == ("p1 p2 p3 p4", "p1 p2")
    assert edges(graph["T1"]["prod"]) == {"scale": [], "scale#2": []}
    assert sides(graph["T1"]["prod"]["scale#2"]) == ("y z", "y")
    assert graph["T1"]["prod"].line == graph.line + 2


def test_tasks_of_another_module():
    other = load(TESTS / "applications/edge_detection.py")

    @section
    def run(picture, soft, bends, slopes):
        other.blur(picture, soft)
        other.laplacian(soft, bends)
        other.sobel(strength=slopes, smooth=soft)

    assert edges(run.graph) == {"blur": [], "laplacian": ["blur"], "sobel": ["blur"]}
    assert sides(run.graph["sobel"]) == ("soft", "slopes")
    assert run.graph["sobel"].nodes[0].lines.file == other.__file__


def test_each_hazard_makes_an_edge_and_readers_do_not_wait():
    @section
    def run(a, x, y):
        fill(a)
        scale(x, a)
        scale(y, a)
        fill(a)
        fill(a)

    assert order(run) == [[], [0], [0], [1, 2], [3]]
    hazards = [[c.hazard for edge in node.edges for c in edge.conflicts] for node in run.graph.nodes]
    assert hazards == [[], ["write-read"], ["write-read"], ["read-write"] * 2, ["write-write"]]


def test_a_scalar_is_a_dependence_but_a_private_one_is_not():
    @section
    def run(a, b, c):
        with task(ins=[a], outs=[]):
            s = a.sum()
        for i in parallel_loop(len(c)):
            t = c[i]
            t += 1
            c[i] = t
        for i in parallel_loop(len(b)):
            t = s
            b[i] = t

    assert order(run) == [[], [], [0]]


def test_views_count_as_their_base_inside_blocks_too():
    @section
    def run(a, b):
        v = a[1:].reshape(-1).T
        with section():
            fill(v)
            scale(b, a)
            total(b[::2])

    assert sides(run.graph) == ("a b", "a b")
    assert edges(run.graph.nodes[1]) == {"fill": [], "scale": ["fill"], "total": ["scale"]}


def test_names_are_distinct_arrays_unless_one_is_assigned_from_another():
    @section
    def run(a, b, c, n):
        for _ in range(n):
            fill(a)
            fill(b)
            fill(c)
            a, b = b, a

    assert [node.after for node in run.graph.nodes[0].nodes[:3]] == [(), ("fill",), ()]
    assert "assume distinct arrays" in run.explain()


def add_to(x, y):
    x += y


def countdown(n, out):
    while n > 0:
        n -= 1
        out[n] = 0


@pytest.mark.parametrize(
    "function, expected",
    [
        (lambda a, b: np.add(b, 1, out=a), ("b", "a")),
        (lambda a, b: [np.add(b, 1, a), None][1], ("a b", "a")),
        (lambda a, b: np.add.at(a, b, 1), ("a b", "a")),
        (lambda a, b: np.copyto(a, b), ("b", "a")),
        (lambda a, b: a[2:].fill(len(b)), ("", "a")),
        (lambda a, b: np.sort(a) + np.zeros_like(b), ("a", "")),
        (lambda a, b: add_to(a.T, b), ("a b", "a")),
        (lambda a, b: add_to(a[0], b), ("a b", "")),
        (lambda a, b: countdown(len(a), b), ("", "b")),
        (lambda a, b: fill(a[1:], b[0]), ("b", "a")),
        (lambda a, b: sum(x * b[0] for x in a), ("a b", "")),
        (lambda a, b: fill(SHARED), ("", "SHARED")),
        (lambda a, b: a(b), ("b", "b")),
    ],
)
def test_reads_and_writes(function, expected):
    assert sides(section(function).graph) == expected


def test_closures_and_domains():
    def peek(x):
        return x[0]

    @section(domain=[peek])
    def run(f, a, b, c):
        def inner():
            c[0] = 1

        f(a)
        with task(domain=[peek], name="block"):
            inner()

    assert sides(run.graph["block"]) == ("", "c")
    assert run.graph.domain == (peek.__qualname__,)
    assert run.graph["block"].domain == (peek.__qualname__,)


@dataclass
class World:
    x: np.ndarray
    v: np.ndarray

    @task
    def damp(self):
        self.v *= 0.5

    @section
    def step(self):
        self.damp()
        fill(self.x)
        scale(self.x, self.v)


def test_fields_are_apart():
    assert edges(World.step.graph) == {"damp": [], "fill": [], "scale": ["damp", "fill"]}
    assert sides(World.step.graph["damp"]) == ("self.v", "self.v")


def test_nothing_moves_across_a_host_node():
    @host(ins=["x"], outs=[])
    def look(x):
        pass

    @host
    def anything(x):
        pass

    @section
    def run(a, b, c):
        look(a)
        total(a)
        anything(b)
        print(c[0])

    assert order(run) == [[], [0], [1], [2]]
    assert [sides(node) for node in run.graph.nodes[::2]] == [("a", ""), ("b", "b")]


def test_branches_jumps_and_recursion():
    @section
    def run(a, b, n):
        if n == 0:
            return
        if n % 2:
            fill(a)
        else:
            run(a, b, n - 1)
        fill(b)

    guard, choice, _ = run.graph.nodes
    assert order(run) == [[], [0], [1]]
    assert [(node.kind, node.after) for node in choice.nodes] == [("then", ()), ("else", ())]
    assert choice.nodes[1]["run"].nodes == ()
    assert choice.nodes[1]["run"].outs == ("a", "b")


def test_several_calls_in_one_statement():
    @section
    def run(a, b):
        return total(a) + total(b)

    assert order(run) == [[], [], [0, 1]]


PROGRAMS = sorted([*TESTS.glob("kernels/*.py"), *TESTS.glob("applications/*.py")])


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_outlined_nodes_give_the_same_result_in_another_order_that_the_edges_allow(path):
    module = load(path)
    function, args = module.main, module.inputs("small")
    want = function.on("python")(*args), args
    args = module.inputs("small")
    definition = ast.parse("\n".join(text for _, text in outline(parts_of(function)))).body
    definition[-1].body = latest_first(definition[-1].body, function.graph)
    namespace = dict(function.function.__globals__)
    exec(compile(ast.Module(definition, []), "<outline>", "exec"), namespace)
    with use("python"):
        assert difference((namespace[definition[-1].name](*args), args), want, 0.0) is None


def latest_first(statements, graph):
    """Each node is one statement once outlined, but for those that return."""
    nodes = [node for node in graph.nodes[: len(statements) - 1]]
    done = []
    while len(done) < len(nodes):
        ready = (node for node in reversed(nodes) if node not in done)
        done.append(next(node for node in ready if set(node.after) <= {other.name for other in done}))
    nodes_left_in_place = len(statements) != len(graph.nodes)
    return statements if nodes_left_in_place else [statements[nodes.index(node)] for node in done] + statements[-1:]
