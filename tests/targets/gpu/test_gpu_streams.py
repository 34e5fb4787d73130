"""Independent tasks of one call on queues of their own, and jobs on theirs."""

import time
from itertools import combinations

import numpy as np
import pytest
from gpu_kit import agree, on_devices, transfers

import offload
from offload import host, launch, parallel_loop, section, task, to_device, to_host
from offload.targets import load
from offload.targets.gpu import frame, tuning
from offload.targets.gpu.queues import Queues

on_cuda = pytest.mark.skipif(bool(load("cuda").missing()), reason="no cuda device")

# One block, which leaves the rest of a device to other kernels.
N = 200
# Rounds of `churn` that are worth a fork, and rounds that outlast whatever the host does meanwhile.
LONG, SLOW = 50_000, 400_000


@pytest.fixture
def forks(monkeypatch):
    """Collects the number of each chain that starts."""
    seen, start = [], Queues.start_chain

    def record(queues, target, number):
        seen.append(number)
        start(queues, target, number)

    monkeypatch.setattr(Queues, "start_chain", record)
    return seen


@pytest.fixture
def eager(monkeypatch, forks):
    """Forks however little work there is, so that plain Python can keep up."""
    monkeypatch.setattr(tuning, "LONG_CHAIN", 0)
    return forks


def arrays(count, length=N):
    return [np.arange(length) * (k + 3) % 1009 for k in range(count)]


def agree_with_cpu(target, fn, *args, put=np.copy):
    """For work that would take plain Python minutes. The second call has no compiler to hold it up."""
    theirs = [np.copy(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    expected = section(fn).on("cpu")(*theirs)
    compiled = section(fn).on(target)
    for _ in range(2):
        ours = [put(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        np.testing.assert_equal([*map(to_host, (compiled(*ours), *ours))], [*map(to_host, (expected, *theirs))])


@task
def churn(out, a, rounds):
    for i in parallel_loop(len(out)):
        h = a[i]
        for _ in range(rounds):
            h = (h * 31 + (h >> 9) + 7) & 0xFFFFF
        out[i] = h


@task
def total(a, rounds):
    s = 0
    for i in parallel_loop(len(a)):
        h = a[i]
        for _ in range(rounds):
            h = (h * 31 + (h >> 9) + 7) & 0xFFFFF
        s += h
    return s


@task
def through_a_temporary(out, a, rounds):
    made = np.empty_like(a)
    churn(made, a, 1)
    churn(out, made, rounds)
    churn(made, out, 1)
    churn(out, made, 1)


@task
def gather(out, a, picks):
    for i in parallel_loop(len(out)):
        out[i] = a[picks[i]]


def pair(x, y, a, rounds):
    churn(x, a, rounds)
    churn(y, a, rounds)


def diamond(x, y, z, a, rounds):
    churn(z, a, rounds)
    churn(x, z, rounds)
    churn(y, z, rounds + 1)
    z[:] = x - y


def six(x, y, z, a, rounds):
    s, t = total(a, rounds), total(a, rounds + 1)
    churn(x, a, rounds)
    churn(y, a, rounds + 1)
    churn(z, a, rounds + 2)
    return s + 2 * t + 3 * total(a, rounds + 2)


def chains(x, y, z, a, rounds):
    churn(x, a, rounds)
    churn(y, z, rounds)
    s = total(x, rounds)
    t = total(y, rounds)
    x += s
    return t


def branching(x, y, z, a, rounds):
    with task():
        if total(a, rounds) % 2:
            churn(x, a, rounds)
    with task():
        if total(z, rounds) % 2 == 0:
            churn(y, z, rounds)


def nested(x, y, z, a, rounds):
    with task():
        pair(x, y, a, rounds)
    churn(z, a, rounds)


def with_temporaries(x, y, z, a, rounds):
    through_a_temporary(x, a, rounds)
    through_a_temporary(y, z, rounds // 8)


@on_devices
@pytest.mark.parametrize("graph", [diamond, six, chains, branching, nested, with_temporaries])
def test_forked_graphs_do_what_python_does(target, graph, eager):
    agree(target, graph, (*arrays(4), 9), (*arrays(4, 0), 2))
    assert eager, "nothing forked"


@on_devices
@pytest.mark.parametrize("graph", [diamond, chains, with_temporaries])
@pytest.mark.parametrize("resident", [False, True])
def test_slow_chains_do_not_race(target, graph, resident, forks):
    agree_with_cpu(target, graph, *arrays(4), SLOW, put=(lambda a: to_device(a, target)) if resident else np.copy)
    assert forks == [0, 1, 0, 1]


@on_devices
def test_memory_that_is_given_up_in_a_fork_is_not_in_use(target, forks, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SPARE_BYTES", 0)
    agree_with_cpu(target, with_temporaries, *arrays(4), SLOW)
    assert forks == [0, 1, 0, 1]


@on_devices
def test_forks_in_a_loop_reuse_their_temporaries(target, eager, monkeypatch):
    @host
    def keep_the_loop_on_the_host():
        pass

    def run(x, y, z, a, steps):
        for _ in range(steps):
            with_temporaries(x, y, z, a, 8)
            a[:] = x ^ y
            keep_the_loop_on_the_host()

    made, add = [], frame.Frame.add
    monkeypatch.setattr(frame.Frame, "add", lambda self, buffer: made.append(buffer) or add(self, buffer))
    agree(target, run, (*arrays(4), 20))
    assert eager == [0, 1] * 20
    assert len(made) <= 4 + 2


@on_devices
def test_chain_of_many_launches(target, eager):
    @task
    def steps(x, count):
        for _ in range(count):
            for i in parallel_loop(len(x)):
                x[i] = (x[i] * 31 + 7) & 0xFFFFF

    def run(x, y, count):
        steps(x, count)
        steps(y, count + 1)
        x += y

    agree_with_cpu(target, run, *arrays(2, 20_000), 200)
    assert eager == [0, 1, 0, 1]


@on_devices
def test_array_that_both_read_goes_up_once(target, forks):
    x, y, a = arrays(3)
    with transfers(target) as moved:
        section(pair).on(target)(x, y, a, LONG)
    assert forks == [0, 1]
    assert moved == [("upload", a.nbytes), ("download", x.nbytes), ("download", y.nbytes)]


@on_devices
def test_tasks_that_share_an_output_run_in_turn(target, eager):
    x, a = arrays(2)
    agree(target, pair, (x, x, a, 3))
    agree(target, pair, (x, a, x, 3))
    assert not eager


@on_devices
@pytest.mark.parametrize("bad", [0, 1])
def test_error_in_either_task_comes_out(target, bad, eager):
    def run(x, y, a, first, second):
        gather(x, a, first)
        gather(y, a, second)

    compiled, picks = section(run).on(target), [np.arange(N), np.arange(N)]
    picks[bad][N // 2] = 12345
    with pytest.raises(IndexError, match="12345"):
        compiled(*arrays(3), *picks)
    assert eager == [0, 1]
    picks[bad][N // 2] = 0
    x, y, a = arrays(3)
    compiled(x, y, a, *picks)
    np.testing.assert_equal([x, y], [a[picks[0]], a[picks[1]]])


@on_devices
def test_error_stops_a_later_loop_that_would_not_end(target, eager):
    def run(x, y, a, picks):
        gather(x, a, picks)
        with task():
            for i in parallel_loop(len(y)):
                while y[i] != 1:
                    y[i] = y[i] // 2 if y[i] % 2 == 0 else 3 * y[i] + 1

    agree(target, run, (np.zeros(N, int), np.arange(1, N + 1), np.arange(N), np.arange(N)))
    assert not eager
    with pytest.raises(IndexError):
        section(run).on(target)(np.zeros(N, int), np.zeros(N, int), np.arange(N), np.full(N, N))


@on_devices
def test_small_tasks_and_step_loops_do_not_fork(target, forks):
    def stepping(x, y, a, steps):
        for _ in range(steps):
            pair(x, y, a, 2)
            a[:] = x + y

    agree(target, pair, (*arrays(3), 10))
    agree(target, stepping, (*arrays(3), 30), (*arrays(3, 20_000), 2))
    assert not forks


@on_devices
def test_hinted_tasks_fork_beside_the_cpu(target, eager):
    def run(x, y, z, a):
        churn(z, z, 3)
        with task(target=target):
            churn(x, a, 4)
        with task(target=target):
            churn(y, a, 5)
        z += x + y

    agree("auto", run, arrays(4))
    assert eager == [0, 1]


@on_devices
def test_profile_forks_no_loops_that_are_not_tasks(target, eager):
    def run(x, y):
        for i in parallel_loop(len(x)):
            x[i] += 1
        for i in parallel_loop(len(y)):
            y[i] += 1

    with offload.profile() as profile:
        section(run).on(target)(np.zeros(N), np.zeros(N + 1))
    assert len(profile.select("kernel")) == 2 and not eager


def timeline(records):
    return "\n".join(f"{r.kind} {r.name} on {r.lane}: {r.start * 1e3:.3f} to {r.end * 1e3:.3f} ms" for r in records)


def profiles(run):
    """A few attempts, as the first compiles and allocates, and a busy machine may hold up the host."""
    for _ in range(6):
        with offload.profile() as profile:
            run()
        yield profile


@on_devices
def test_profile_shows_each_task_on_its_own_queue(target):
    def run(x, y, a, rounds):
        pair(x, y, a, rounds)
        a[:] = x + y

    with offload.profile() as profile:
        section(run).on(target)(*arrays(3), LONG)
    kernels = profile.select("kernel")
    assert len({kernel.lane for kernel in kernels}) == len(kernels) == 3, timeline(kernels)


@on_cuda
def test_independent_tasks_overlap_on_cuda():
    @section
    def run(x, y, z, a, rounds):
        churn(x, a, rounds)
        churn(y, a, rounds)
        churn(z, a, rounds)

    for profile in profiles(lambda: run.on("cuda")(*arrays(4), 10 * SLOW)):
        kernels = profile.select("kernel")
        assert len(kernels) == 3, timeline(profile.records)
        # By more than the clocks could be off.
        if any(min(a.end, b.end) - max(a.start, b.start) > a.seconds / 2 for a, b in combinations(kernels, 2)):
            return
    pytest.fail(f"no two kernels ran at once:\n{timeline(profile.records)}")


@on_cuda
def test_one_frames_upload_overlaps_another_frames_kernel():
    @section
    def pipeline(out, picture, rounds):
        rows = np.empty_like(out)
        for i in parallel_loop(len(rows)):
            rows[i] = picture[i, i]
        churn(out, rows, rounds)

    pictures = [np.full((N, 1000), k) for k in range(6)]
    outs = np.zeros((len(pictures), N), int)

    def film():
        jobs = []
        for out, picture in zip(outs, pictures):
            jobs.append(launch(pipeline.on("cuda"), out, picture, 20 * SLOW))
            time.sleep(0.002)
        for job in jobs:
            job.wait(120)

    for profile in profiles(film):
        # A frame's upload ends before its own kernels start, and on a shared stream would outlast another's.
        uploads = [record for record in profile.select("transfer", "picture") if record.device == "cuda"]
        assert len(uploads) == len(pictures), timeline(profile.records)
        if any(k.start < u.start and u.end < k.end for k in profile.select("kernel") for u in uploads):
            break
    else:
        pytest.fail(f"no upload ran within a kernel:\n{timeline(profile.records)}")
    expected = np.zeros(len(pictures), int)
    churn.on("cpu")(expected, np.arange(len(pictures)), 20 * SLOW)
    np.testing.assert_array_equal(outs, np.repeat(expected[:, None], N, axis=1))
