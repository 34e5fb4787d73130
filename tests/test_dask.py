import os
import pickle
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import offload
from offload import host, launch, parallel_loop, section, task
from offload.runtime.calls.cores import cpu_pool

distributed = pytest.importorskip("distributed")
PATIENCE = 180


@section
def double(a):
    return 2 * a


@host
def first(a):
    return a[0]


@dataclass
class Gain:
    factor: float

    @section
    def apply(self, a):
        return self.factor * a


@pytest.mark.parametrize("dumps", [pickle.dumps, cloudpickle.dumps])
def test_importable_functions_pickle_by_name(dumps):
    assert pickle.loads(dumps(double)) is double and pickle.loads(dumps(first)) is first
    assert len(dumps(double)) < 200
    pinned, method = pickle.loads(dumps((double.on("python"), Gain(3.0).apply.on("cpu"))))
    assert repr(pinned) == "<section double on python>" and method(np.ones(1)) == 3


def test_a_local_function_that_names_itself_is_unpacked_once():
    @section
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    data = pickle.dumps(factorial.on("python"))
    assert pickle.loads(data)(5) == 120
    assert pickle.loads(data)._original is pickle.loads(data)._original is not factorial


def test_a_form_feed_in_the_source_survives_pickling(script):
    source = "import cloudpickle, offload\n\f\n@offload.section\ndef third(a):\n    return a[2]\n"
    script(source + "open('sent', 'wb').write(cloudpickle.dumps(third))")().output()
    receiver = """
        import pickle
        try:
            pickle.load(open("sent", "rb"))((1, 2))
        except IndexError as error:
            print(error)
    """
    assert "main.py:5\n    return a[2]" in script(receiver)().output()


def test_notebook_cells_run_in_a_process_that_has_no_source(tmp_path):
    cells = [
        "import numpy as np, cloudpickle\nfrom offload import *\ndef helper(x):\n    return x * SCALE\n",
        "class Shift:\n    def by(self, x):\n        return x + 1\n",
        "SCALE = 3.0\n@section\ndef run(a, shift):\n    return shift.by(helper(a))\n",
        "@host\ndef frame(a):\n    with launch() as job:\n        a[:] = run(a, Shift())\n    job.wait()\n",
        "open('sent', 'wb').write(cloudpickle.dumps((run.on('cpu'), Shift(), frame)))",
    ]
    sender = f"""
        from IPython.core.interactiveshell import InteractiveShell
        for cell in {cells!r}:
            InteractiveShell.instance().run_cell(cell).raise_error()
    """
    receiver = """
        import pickle, numpy as np
        run, shift, frame = pickle.load(open("sent", "rb"))
        a = run(np.ones(1), shift)
        frame(a)
        assert a[0] == 13
    """
    for script in (sender, receiver):
        environment = {**os.environ, "IPYTHONDIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, env=environment, check=True)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def submit(client, function, *args):
    from offload.dask import submit

    return submit(client, function, *args).wait(PATIENCE)


def test_sections_map_over_blocks_compile_once_and_keep_to_their_cores(client):
    import dask.array

    @section
    def blur(a):
        out = a.copy()
        for i in parallel_loop(1, len(a) - 1):
            out[i] = a[i - 1] + a[i] + a[i + 1]
        return out

    def compilations(function, a):
        with offload.profile() as profile:
            function(a)
        return len(profile.select("compile")), cpu_pool().threads

    a = np.arange(40.0) ** 2
    blocks = dask.array.from_array(a, chunks=10)
    np.testing.assert_array_equal(
        blocks.map_overlap(blur, depth=1, boundary="none", meta=a).compute(), blur.function(a)
    )
    np.testing.assert_array_equal(blocks.map_blocks(double).compute(), 2 * a)
    counts, threads = zip(*client.gather(client.map(compilations, [blur] * 8, [a + k for k in range(8)])))
    assert sum(counts) <= 2 and set(threads) == {1}


@task
def running_sum(a):
    out = np.empty_like(a)
    total = 0.0
    for i in range(len(a)):
        total += a[i]
        out[i] = total
    return out, total


@section
def graph(a, b, view, k):
    left, total = running_sum(a)
    right, _ = running_sum(b)
    ranked = np.sort(right)
    with task(name="mix"):
        b += left * ranked / total
    if view[k] < 0:
        return b, view, 0.0
    return left, a[::-2], total


def test_submit_runs_each_task_on_the_cluster(client):
    def arguments(k):
        a = np.linspace(-1, 2, 40)[::-1]
        return a, np.cos(np.arange(80.0))[::2], a[5:], k

    for k in (0, -1):
        ours, theirs = arguments(k), arguments(k)
        result = submit(client, graph, *ours)
        np.testing.assert_equal((result, ours), (graph.on("python")(*theirs), theirs))
        assert np.shares_memory(result[1], ours[0])
    assert result[0] is ours[1]
    started = client.run_on_scheduler(lambda dask_scheduler: {entry[0] for entry in dask_scheduler.transition_log})
    assert sum(str(key).startswith("running_sum-") for key in started) == 4
    with pytest.raises(IndexError, match=r"view\[k\]"):
        submit(client, graph, *arguments(99))


def test_workers_take_the_clients_artifacts_unless_they_are_unlike_it(client):
    @section
    def both(a):
        with task():
            b = a + 7
        return np.cumsum(b)

    def replace(name, value):
        from unittest import mock

        mock.patch(name, value).start() if name else mock.patch.stopall()

    patches = ("offload.driver.lower", None), ("offload.runtime.calls.warm.environment", lambda _: b"other")
    for n, (name, value) in enumerate(patches, 5):
        client.run(replace, name, value)
        try:
            assert submit(client, both, np.zeros(n)).tolist() == [7 * k + 7 for k in range(n)]
        finally:
            client.run(replace, None, None)


def test_submit_knows_two_views_of_the_same_elements_for_one_array(client):
    ours, theirs = np.arange(1.0, 9), np.arange(1.0, 9)
    submit(client, graph, ours, ours[:], ours[2:], 0), graph.on("python")(theirs, theirs[:], theirs[2:], 0)
    np.testing.assert_array_equal(ours, theirs)


def test_submit_says_what_it_cannot_take(client):
    from offload.dask import submit

    with pytest.raises(TypeError, match="takes a `distributed.Client` first"):
        submit(double, np.ones(3))
    with pytest.raises(TypeError, match="use `client.submit`"):
        submit(client, first, np.ones(3))


def test_independent_tasks_do_not_wait_for_each_other():
    from compiling import lower_call

    from offload.passes.tasks.partition import cut

    pieces = cut(lower_call(graph, np.ones(4), np.ones(4), np.ones(4), 0))
    assert [piece.after for piece in pieces if piece.name == "running_sum"] == [(), ()]


def test_tasks_that_may_raise_stay_apart():
    from compiling import lower_call

    from offload.passes.tasks.partition import cut

    @task
    def checked(a):
        assert a[0] > 0
        a += 1

    def both(a, b):
        checked(a)
        checked(b)

    pieces = cut(lower_call(both, np.ones(4), np.ones(4)))
    assert [piece.after for piece in pieces if piece.name == "checked"] == [(), ()]


def test_a_task_that_is_retried_updates_its_array_once(client, tmp_path):
    marker = tmp_path / "pid"

    @host(ins=["a"], outs=[])
    def stall_the_first_time(a):
        if not marker.exists():
            marker.with_suffix(".new").write_text(str(os.getpid()))
            marker.with_suffix(".new").rename(marker)
            time.sleep(PATIENCE)

    @section
    def run(a):
        with task(name="before"):
            a += 1
        with task(name="interrupted"):
            a *= 10
            stall_the_first_time(a)
            a += 2

    from offload.dask import submit

    a = np.arange(5)
    job = submit(client, run, a)
    later = launch(double, a)
    deadline = time.monotonic() + PATIENCE
    while not marker.exists() and not job.done() and time.monotonic() < deadline:
        time.sleep(0.05)
    [victim] = [nanny for nanny in client.cluster.workers.values() if nanny.pid == int(Path(marker).read_text())]
    os.kill(victim.pid, 9)
    job.wait(PATIENCE)
    assert list(a) == [12, 22, 32, 42, 52] and list(later.wait(PATIENCE)) == list(2 * a)
