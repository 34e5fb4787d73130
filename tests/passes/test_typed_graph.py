"""The node graph of a call, whose edges are those that order what runs."""

from dataclasses import dataclass

import numpy as np

from offload import driver, host, section, task
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report, Trace
from offload.passes.tasks.task_dependences import Together, plan
from offload.passes.tasks.typed_graph import typed_graph
from offload.rewrite.graph.parts import parts_of

SHARED = np.zeros(4)


def graph(function, *args):
    trace = Trace()
    program = driver.start(function, args, "cpu", Report(trace=trace)).lowered.program
    return typed_graph(parts_of(function, trace.callees), program, trace)


def edges(node):
    return [{edge.source: edge.label for edge in inner.edges} for inner in node.nodes]


def sides(node):
    return " ".join(node.ins), " ".join(node.outs)


def overlaps(function, *args):
    """Whether the plan that the targets follow has two tasks side by side."""
    program = driver.start(function, args, "cpu").optimise()
    steps = plan(program.body, Aliasing(program), lambda stmt: isinstance(stmt, ir.Task))
    return any(isinstance(step, Together) for step in steps)


def arrays(count):
    return tuple(np.ones(4) for _ in range(count))


@task
def smooth(v):
    for i in range(1, len(v)):
        v[i] += v[i - 1]


@task
def total(v):
    return v.sum()


@dataclass
class World:
    x: np.ndarray
    y: np.ndarray
    time: float = 0.0

    @task
    def advance(self, dt):
        self.x += self.time
        self.time += dt


def test_two_fields_that_hold_one_array():
    @section
    def run(world):
        smooth(world.x)
        smooth(world.y)

    a, b = arrays(2)
    assert edges(run.explain(World(a, a)).graph) == [{}, {"smooth": "world.x, world.y"}]
    assert not overlaps(run, World(a, a))
    assert edges(graph(run, World(a, b))) == [{}, {}]
    assert overlaps(run, World(a, b))
    assert "assume" not in run.explain(World(a, b))


def test_arrays_unpacked_from_a_tuple():
    @section
    def run(pair):
        x, y = pair
        smooth(x)
        smooth(y)

    a, b = arrays(2)
    unpacking = run.graph.nodes[0].name
    assert edges(graph(run, (a, b))) == [{}, {unpacking: "x"}, {unpacking: "y"}]
    assert [sides(node) for node in graph(run, (a, b)).nodes] == [("", "x y"), ("x", "x"), ("y", "y")]
    assert overlaps(run, (a, b))
    assert edges(graph(run, (a, a[1:]))) == [{}, {unpacking: "x"}, {"smooth": "y"}]
    assert not overlaps(run, (a, a[1:]))


def test_print_between_tasks():
    @section
    def run(a, b):
        smooth(a)
        print("half way")
        smooth(b)

    found = graph(run, *arrays(2))
    assert edges(found) == edges(run.graph) == [{}, {"smooth": "order"}, {found.nodes[1].name: "order"}]
    assert not overlaps(run, *arrays(2))


@section
def both(x, y):
    smooth(x)
    smooth(y)


def test_each_call_of_a_helper_has_its_own_statements_and_edges():
    @section
    def run(a, b, c):
        both(a, b)
        both(c, c[1:])

    first, second = graph(run, *arrays(3)).nodes
    assert (edges(first), edges(second), second.after) == ([{}, {}], [{}, {"smooth": "y"}], ())
    program = driver.start(run, arrays(3), "cpu").optimise()
    stores = [stmt for stmt in walk.statements(program.body) if isinstance(stmt, ir.Store)]
    calls = [call for part in parts_of(run).parts for call in part.parts]
    holders = [[k for k, call in enumerate(calls) if call.holds(stmt.span)] for stmt in stores]
    assert {tuple(found) for found in holders} == {(0,), (1,), (2,), (3,)}


def test_a_value_is_an_edge_but_a_name_that_is_used_again_is_not():
    @section
    def run(a, b, c):
        s = total(a)
        with task(name="use"):
            b *= s
        s = total(c)
        return s + total(a) + total(b)

    found = graph(run, *arrays(3))
    assert edges(found)[:5] == [{}, {"total": "s"}, {}, {}, {"use": "b"}]
    assert [sides(node) for node in found.nodes[:2]] == [("a", "s"), ("b s", "b")]
    assert found.nodes[-1].after == ("total#2", "total#3", "total#4")


def test_types_tell_a_row_from_an_element():
    @section
    def run(a):
        x = a[0]
        x += 1

    assert sides(graph(run, np.zeros(3))) == ("a", "")
    assert sides(graph(run, np.zeros((3, 3)))) == ("a", "a")


def test_globals_that_helpers_write_and_that_are_arguments_too():
    @task
    def clear():
        SHARED[:] = 0

    @section
    def run(a):
        clear()
        smooth(a)

    assert sides(graph(run, *arrays(1))) == ("a", "SHARED a")
    assert edges(graph(run, *arrays(1))) == [{}, {}]
    assert edges(graph(run, SHARED)) == [{}, {"clear": "a"}]


def test_methods_and_functions_that_are_arguments_are_nodes():
    @section
    def run(world, step):
        world.advance(0.5)
        step(world.y)

    found = graph(run, World(*arrays(2)), smooth)
    assert [(node.name, node.after) for node in found.nodes] == [("advance", ()), ("smooth", ())]
    assert sides(found["advance"]) == ("world.time world.x", "world.time world.x")


def test_swapped_buffers_keep_their_names_and_branches_do_not_wait():
    @host(ins=["v"], outs=[])
    def show(v):
        pass

    @section
    def run(a, b, n):
        for _ in range(n):
            with task(name="copy"):
                b[:] = a
            a, b = b, a
        if a[0] > 0:
            smooth(a)
        else:
            show(a)

    loop, choice = graph(run, *arrays(2), 3).nodes
    assert sides(loop["copy"]) == ("a", "b")
    assert (choice.after, edges(choice)) == ((loop.name,), [{}, {}])
    assert [sides(node) for node in choice.nodes] == [("a", "a"), ("a", "")]
