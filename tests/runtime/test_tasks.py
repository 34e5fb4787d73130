import _thread
import threading

import kit
import numpy as np
import paths
import pytest
from compiling import lower_call, optimise
from kit import assert_agree

import offload
from offload import host, parallel_loop, section, task
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.runtime.calls.cores import cpu_pool
from offload.targets.cpu.machine import host_machine
from offload.targets.cpu.schedule import schedule
from offload.targets.cpu.statements import Fork

needs_opencl = pytest.mark.skipif("opencl" not in offload.available_targets(), reason="needs OpenCL")
needs_two_threads = pytest.mark.skipif(cpu_pool().threads < 2, reason="needs two cores")


@task
def churn(a, rounds):
    for _ in range(rounds):
        for i in range(1, len(a)):
            a[i] = (a[i - 1] * 31 + a[i]) % 1009
    return a[-1]


@task
def scale(a, k):
    for i in parallel_loop(len(a)):
        a[i] *= k


@task
def prefix_sums(a):
    out = np.zeros(len(a) + 1)
    for i in range(len(a)):
        out[i + 1] = out[i] + a[i]
    return out


@section
def pair(a, b, rounds):
    return churn(a, rounds) - churn(b, rounds)


def arrays(count, n=1000):
    return [np.arange(n) + k for k in range(count)]


def same_as_python(function, *args):
    assert_agree(function, function.on("python"), args)


def chains(function, *args):
    """The names of the tasks in each chain of each fork of tasks, outermost first."""
    program = schedule(optimise(lower_call(function, *args), Report()), host_machine(), Report())
    forks = (stmt for stmt in walk.statements(program.body) if isinstance(stmt, Fork) and stmt.index.name == "chain")
    return [[[s.name for s in walk.statements([arm]) if isinstance(s, ir.Task)] for arm in f.body] for f in forks]


def first_to_overlap(run):
    """The two records that `run(rounds)` gives, once they overlap. A busy machine only makes the rounds longer."""
    for rounds in (1000 * 4**k for k in range(7)):
        with offload.profile() as profile:
            run(rounds)
        first, second = profile.select("task")
        if first.overlaps(second):
            return first, second
    pytest.fail("the tasks never overlapped")


@needs_two_threads
def test_independent_tasks_overlap_on_two_threads():
    first, second = first_to_overlap(lambda rounds: pair(*arrays(2), rounds))
    assert first.lane != second.lane
    same_as_python(pair, *arrays(2), 20)


def test_tasks_on_overlapping_arguments_run_in_turn():
    [a] = arrays(1)
    with offload.profile() as profile:
        pair(a[:600], a[400:], 2000)
    first, second = profile.select("task")
    assert first.end <= second.start


def test_small_tasks_and_parallel_ones_stay_on_the_calling_thread():
    @section
    def parallel(a, b):
        scale(a, 2), scale(b, 3)

    with offload.profile() as profile:
        for _ in range(20):
            pair(*arrays(2, 10), 1)
    assert len({record.lane for record in profile.records}) == 1
    assert chains(parallel, *arrays(2)) == []


def test_a_chain_stays_on_one_thread_and_may_branch():
    @section
    def graph(a, b, c, d):
        with task(name="source"):
            churn(a, 3)
        with task(name="aside"):
            churn(d, 9)
        with task(name="left"):
            b[0] = a[-1]
            churn(b, 3)
        with task(name="right"):
            c[0] = a[-2]
            churn(c, 3)
        with task(name="join"):
            return churn(d, 1) + b[-1] + c[-1]

    found = [[[n for n in names if n != "churn"] for names in fork] for fork in chains(graph, *arrays(4))]
    assert found == [[["source", "left", "right"], ["aside"]], [["left"], ["right"]]]
    same_as_python(graph, *arrays(4, 5000))


def test_arrays_that_tasks_make_outlive_them():
    @section
    def both(a, b):
        return prefix_sums(a), prefix_sums(b)[::2]

    assert chains(both, *arrays(2)) == [[["prefix_sums"], ["prefix_sums"]]]
    same_as_python(both, *arrays(2, 30_000))


def test_tasks_overlap_inside_a_loop_that_swaps_their_arrays():
    @section
    def steps(a, a2, b, b2):
        total = 0
        for _ in range(3):
            total += churn(a, 2) * churn(b, 2)
            a, a2, b, b2 = a2, a, b2, b
        return total

    assert chains(steps, *arrays(4)) == [[["churn"], ["churn"]]]
    same_as_python(steps, *arrays(4, 5000))


def test_unmarked_sequential_loops_overlap_too():
    @section
    def two_recurrences(a, b):
        x = y = 0.0
        for v in a:
            x = x * 0.5 + v
        while y < len(b):
            y += 0.1 + b[int(y)] % 2
        return x, y

    assert chains(two_recurrences, *arrays(2)) == [[[], []]]
    same_as_python(two_recurrences, *arrays(2, 20_000))


def test_a_task_that_picks_its_array_runs_alone():
    @task
    def kept(a):
        return np.zeros(churn(a, 2) + 1)

    @section
    def run(a, b, c):
        return kept(a), churn(b, 2), churn(c, 2)

    assert chains(run, *arrays(3)) == [[["churn"], ["churn"]]]
    same_as_python(run, *arrays(3, 5000))


def test_a_view_is_not_used_before_the_task_that_checks_it():
    @task
    def row(a, table, k):
        if churn(a, 5) >= 0:
            return table[k]
        return table[k]

    @section
    def run(a, table, k):
        churn(row(a, table, k), 5)

    args = *arrays(1), np.zeros((2, 1000), int)
    assert chains(run, *args, 1) == []
    with pytest.raises(IndexError):
        run(*args, 10**9)


def test_an_error_in_one_task_stops_the_other():
    @section
    def run(a, b, rounds):
        with task():
            for i in range(1, len(a)):
                a[i] = a[a[i - 1]] + 1
        churn(b, rounds)

    with pytest.raises(IndexError):
        run(np.ones(50_000, int) * 49_999, *arrays(1), 10**12)


def test_ctrl_c_stops_overlapping_tasks():
    pair(*arrays(2), 1)
    timer = threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        pair(*arrays(2), 10**12)


def test_host_nodes_run_in_order_on_the_calling_thread():
    seen = []

    @host(ins=["a"], outs=[])
    def note(a):
        seen.append((int(a[-1]), threading.get_ident()))

    @section
    def run(a, b):
        churn(a, 5), churn(b, 5)
        with task():
            churn(a, 5)
            note(a)
        with task():
            note(b)

    same_as_python(run, *arrays(2, 5000))
    assert seen[:2] == seen[2:]


@needs_opencl
def test_a_graph_over_two_devices_moves_each_array_no_more_than_it_must():
    @section
    def run(source, weights, out, untouched):
        middle = np.empty_like(source)
        with task(target="opencl", name="weigh"):
            for i in parallel_loop(len(source)):
                middle[i] = source[i] * weights[i]
        with task(target="cpu", name="scan"):
            sums = prefix_sums(middle)
            untouched += 1
        with task(target="opencl", name="mix"):
            for i in parallel_loop(len(out)):
                out[i] = sums[i] + middle[i] * weights[i]

    n = 5000
    with offload.profile() as profile:
        same_as_python(run, np.arange(n) / 7, np.arange(n) / 3, np.zeros(n), np.zeros(n))
    assert [(record.name, record.device, record.bytes) for record in profile.select("transfer")] == [
        ("source", "opencl", 8 * n),
        ("weights", "opencl", 8 * n),
        ("a temporary", "cpu", 8 * n),
        ("a temporary", "opencl", 8 * n + 8),
        ("out", "cpu", 8 * n),
    ]
    devices = {record.name: record.device for record in profile.select("task")}
    assert [devices[name] for name in ("weigh", "scan", "mix")] == ["opencl", "cpu", "opencl"]


@needs_opencl
def test_device_arrays_visit_the_cpu_only_for_the_task_that_needs_them():
    @section
    def run(a, b):
        scale(b, 3)
        with task(target="cpu"):
            churn(a, 1)
        return a + b

    a, b = (offload.to_device(array, "opencl") for array in arrays(2))
    with offload.profile() as profile:
        result = offload.launch(run, a, b).wait()
    assert [(record.name, record.device) for record in profile.select("transfer")] == [("a", "cpu"), ("a", "opencl")]
    theirs = arrays(2)
    assert type(result) is type(a)
    np.testing.assert_equal([offload.to_host(x) for x in (result, a, b)], [run.on("python")(*theirs), *theirs])


@needs_opencl
def test_tasks_on_different_devices_overlap():
    @section
    def run(a, b, rounds):
        with task(target="cpu"):
            churn.function(a, rounds)
        with task(target="opencl"):
            for i in parallel_loop(len(b)):
                for _ in range(rounds):
                    b[i] = (b[i] * 31 + 1) % 1009

    first, second = first_to_overlap(lambda rounds: run(*arrays(2), rounds))
    assert (first.device, second.device) == ("opencl", "cpu")
    same_as_python(run, *arrays(2), 5)


@pytest.mark.parametrize("name", ["mac", "edge_pipeline", "game_frame", "ray_tracer", "dither"])
def test_examples_agree_with_plain_python(name, tmp_path, monkeypatch):
    """Each script compares its own result."""
    pytest.importorskip("PIL")
    monkeypatch.chdir(tmp_path)
    kit.load(paths.ROOT / "examples" / f"{name}.py").main()
    assert name == "mac" or any(tmp_path.glob(f"{name}.*"))


def test_a_value_leaves_a_chain_that_forks_again():
    @section
    def nested(a, b, c):
        size = churn(a, 2)
        return churn(b, size % 3), churn(c, size % 2), churn(np.arange(5000), 2)

    same_as_python(nested, *arrays(3, 5000))


@pytest.mark.parametrize("target", ["cpu", pytest.param("opencl", marks=needs_opencl)])
def test_a_graph_that_always_raises_ends_there(target):
    @section
    def doomed(a, b):
        first, second = churn(a, 2), churn(b, 2)
        raise ValueError(f"{a[0] - a[0]} {first - first + second - second}")

    with pytest.raises(ValueError, match="0 0"):
        doomed.on(target)(*arrays(2))
