import asyncio
import concurrent.futures
import functools
import gc
import os
import subprocess
import sys
import textwrap
import threading
from dataclasses import dataclass

import numpy as np
import pytest

import offload
from offload import CompileError, DeclarationError, host, launch, parallel_loop, section
from offload.runtime.ordering.attention import REASONS

PATIENCE = 60
GAIN = 2.0

on_both = pytest.mark.parametrize("target", ["cpu", "python"])
needs_opencl = pytest.mark.skipif("opencl" not in offload.available_targets(), reason="needs OpenCL")


@section
def step(a, k):
    for i in parallel_loop(len(a)):
        a[i] = (a[i] * 3 + k) % 1009


@section
def copy(out, a):
    out[:] = a


@section
def poke(a, k):
    a[k] = 7


@section
def peek(a, k):
    return a[k]


@section
def amplify(a):
    a *= GAIN


@host(ins=["read"], outs=["written"])
def hold(gate, read=None, written=None):
    assert gate.wait(PATIENCE)


@pytest.fixture
def gate():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(autouse=True)
def nothing_stays_listed():
    yield
    for thread in threading.enumerate():
        if thread.name == "offload job":
            thread.join(PATIENCE)
    assert not REASONS


def run_script(tmp_path, text):
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(text))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=3 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return done


def test_a_job_waits_only_for_those_it_conflicts_with(gate):
    a, b, out = np.arange(10), np.arange(10), np.zeros(10, int)
    held = launch(hold, gate, read=a, written=b[:5])
    reader, writer = launch(copy, out, a), launch(step, a, 1)
    overlapping, apart = launch(poke, b[4:], 0), launch(poke, b[5:], 1)
    reader.wait(PATIENCE)
    assert peek(out, 3) == 3
    assert not (held.done() or writer.done() or overlapping.done() or apart.done())
    gate.set()
    concurrent.futures.wait([writer, apart], PATIENCE)
    assert list(a) == [3 * k + 1 for k in range(10)] and b[4] == b[6] == 7


def test_views_that_share_no_element_do_not_conflict(gate):
    a = np.zeros(10, int)
    launch(hold, gate, written=a[::2])
    launch(step, a[1::2], 5).wait(PATIENCE)
    assert list(a) == [0, 5] * 5


@needs_opencl
def test_device_arrays_conflict_by_their_memory(gate):
    a, b = offload.to_device(np.arange(8), "opencl"), offload.to_device(np.arange(8), "opencl")
    launch(hold, gate, written=a[:4])
    blocked = launch(step, a, 1)
    launch(step, b, 1).wait(PATIENCE)
    assert not blocked.done()
    gate.set()
    step(a, 2)
    assert list(offload.to_host(a)) == [9 * k + 5 for k in range(8)]


def test_a_long_chain_keeps_its_order_on_few_threads(gate):
    a, expected = np.arange(50), np.arange(50)
    launch(hold, gate, written=a)
    jobs = [launch(step, a, k) for k in range(2000)]
    assert threading.active_count() < 50
    gate.set()
    step(a, 5)
    assert all(job.done() for job in jobs)
    for k in (*range(2000), 5):
        expected = (expected * 3 + k) % 1009
    assert list(a) == list(expected)


def test_globals_and_target_are_those_of_the_launch(gate, monkeypatch):
    a = np.ones(4)
    launch(hold, gate, written=a)
    job = launch(amplify, a)
    monkeypatch.setitem(globals(), "GAIN", 100.0)
    monkeypatch.setenv("OFFLOAD_TARGET", "python")
    gate.set()
    job.wait(PATIENCE)
    assert list(a) == [2.0] * 4


@on_both
def test_an_error_reaches_what_needed_the_outputs_until_it_is_waited_for(target):
    a, b, c, other = (np.zeros(4, int) for _ in range(4))
    with offload.use(target):
        bad, second, third = launch(poke, a, 9), launch(copy, b, a), launch(copy, c, b)
        unrelated, overwrites = launch(step, other, 1), launch(copy, a, other)
        unrelated.wait(PATIENCE), overwrites.wait(PATIENCE)
        with pytest.raises(IndexError) as caught:
            third.wait(PATIENCE)
        assert bad.exception() is second.exception() is caught.value
        assert launch(peek, a, 0).wait(PATIENCE) == 1


@on_both
def test_a_direct_call_raises_the_error_of_a_job_that_it_needs_once(target):
    a = np.zeros(4, int)
    with offload.use(target):
        launch(poke, a, 9)
        with pytest.raises(IndexError):
            peek(a, 0)
        assert peek(a, 0) == 0


@on_both
def test_a_failed_reader_fails_nothing_else(target):
    a = np.arange(4)
    with offload.use(target):
        bad, good = launch(peek, a, 4), launch(peek, a, 3)
    assert good.wait(PATIENCE) == 3 and isinstance(bad.exception(), IndexError)


def test_errors_of_binding_and_compiling_come_out_of_wait():
    def racy(a):
        for i in parallel_loop(1, len(a)):
            a[i] = a[i - 1]

    assert isinstance(launch(step, np.zeros(3)).exception(PATIENCE), TypeError)
    assert isinstance(launch(racy, np.zeros(3)).exception(PATIENCE), offload.RaceError)
    with pytest.raises(TypeError, match="@host"):
        launch(np.sort, np.zeros(3))


@on_both
def test_a_failure_is_logged_only_if_nobody_waited(target, caplog):
    with offload.use(target):
        launch(peek, np.zeros(2), 5).exception(PATIENCE)
        concurrent.futures.wait([launch(peek, np.zeros(2), 6)], PATIENCE)
    for thread in threading.enumerate():
        if thread.name == "offload job":
            thread.join(PATIENCE)
    gc.collect()
    [record] = caplog.records
    assert "`peek`" in record.getMessage() and "6" in str(record.exc_info[1])


def test_jobs_can_be_awaited_in_a_coroutine_with_a_block():
    @host
    async def frame(a):
        with launch() as job:
            a += 1
        await job
        return await launch(peek, a, 1)

    assert asyncio.run(frame(np.arange(3))) == 2


def test_a_host_node_in_a_job_may_launch_and_call(gate):
    @host
    def inner(a):
        assert gate.wait(PATIENCE)
        step(a, 1)
        launch(step, a, 2).wait(PATIENCE)

    @host
    def leaves_a_job_behind(a):
        launch(inner, a)

    @section
    def outer(a):
        inner(a)

    a = np.zeros(3, int)
    launch(outer, a), launch(leaves_a_job_behind, a)
    last = launch(step, a, 3)
    gate.set()
    last.wait(PATIENCE)
    assert list(a) == [functools.reduce(lambda x, k: 3 * x + k, (1, 2, 1, 2, 3), 0)] * 3


def test_a_callback_may_use_the_jobs_arrays(gate):
    a, seen = np.arange(3), concurrent.futures.Future()
    launch(hold, gate, written=a).add_done_callback(lambda _: seen.set_result(peek(a, 2)))
    gate.set()
    assert seen.result(PATIENCE) == 2


def test_callbacks_that_block_do_not_hold_up_other_jobs(gate):
    a = np.zeros(3, int)
    launch(hold, gate, written=a)
    jobs = [launch(step, a, k) for k in range(3 * os.cpu_count())]
    for job in jobs[:-1]:
        job.add_done_callback(lambda _: jobs[-1].wait())
    gate.set()
    assert jobs[-1].wait(PATIENCE) is None


@dataclass
class Counter:
    total: int
    values: np.ndarray

    @section
    def add(self, times):
        for k in range(times):
            self.total += int(self.values[k % 3])

    def doubled(self):
        return 2 * self.total


@on_both
def test_methods_and_plain_functions_see_the_fields_that_earlier_jobs_set(target):
    counter = Counter(0, np.arange(3))
    with offload.use(target):
        launch(counter.add, 30_000), launch(functools.partial(counter.add, times=3))
        assert launch(counter.doubled).wait(PATIENCE) == 60_006


@dataclass
class World:
    grid: np.ndarray
    time: float = 0.0

    @section
    def age(self):
        return self.time


SHARED = np.zeros(2)


def fill(gate, world, spare=SHARED):
    assert gate.wait(PATIENCE)
    world.grid[:] = SHARED[:] = world.time = 5.0


@pytest.mark.parametrize("outs", [["world.grid"], ["world"], "world", ["SHARED"], ["spare"], [SHARED]], ids=str)
def test_a_host_job_guards_the_fields_globals_and_defaults_that_it_declares(gate, outs):
    world = World(np.zeros(2))
    SHARED[:] = 0
    peek(SHARED, 0)
    launch(host(outs=outs)(fill), gate, world)
    reader = launch(peek, world.grid if "world" in str(outs) else SHARED, 0)
    assert not concurrent.futures.wait([reader], 0.2).done
    gate.set()
    assert reader.wait(PATIENCE) == 5


def test_a_call_sees_the_fields_that_a_host_job_sets(gate):
    world = World(np.zeros(2))
    world.age()
    launch(host(fill), gate, world)
    threading.Timer(0.2, gate.set).start()
    assert world.age() == 5


def test_host_jobs_that_share_an_object_run_at_once(gate):
    class Mailbox:
        arrived = gate

    mailbox = Mailbox()
    receiver = launch(host(lambda box: box.arrived.wait(PATIENCE)), mailbox)
    launch(host(functools.partial(lambda box: box.arrived.set())), mailbox)
    assert receiver.wait()


def test_a_misspelt_declaration_of_a_host_function_is_refused():
    with pytest.raises(DeclarationError, match="`wrold` is declared, but `fill` has no such parameter"):
        host(outs=["wrold"])(fill)


@pytest.mark.parametrize(
    "mistake, words",
    [
        (lambda: section(parallel=True), r"section\(\) got an unexpected keyword argument 'parallel'; it takes"),
        (lambda: launch(trusted=True), r"launch\(\) got an unexpected keyword argument 'trusted'"),
        (lambda: section("cuda"), r"as in `@section\(target='cuda'\)`"),
        (lambda: section(example=(SHARED,)), "`example` must be a function"),
        (lambda: offload.task(domain=fill), "`domain` must be a list of functions"),
    ],
)
def test_a_wrong_option_is_named_where_it_is_written(mistake, words):
    with pytest.raises(TypeError, match=words):
        mistake()


def test_a_sections_method_has_its_name_and_equals_itself():
    world, other = World(SHARED), World(SHARED)
    assert world.age.__name__ == world.age.graph.name == "age"
    assert len({world.age, world.age, other.age}) == 2


def test_a_keyword_may_be_called_self():
    def twice(self):
        return 2 * self

    assert section(twice)(self=2) == host(twice)(self=2) == 4


def test_the_interpreter_waits_and_logs_at_exit_and_a_fork_starts_afresh(tmp_path):
    script = """
        import os, threading, numpy as np, offload
        from offload import host, launch, section

        @section
        def bump(a, k):
            a[k] += 1

        @host
        def after_the_main_thread(a):
            threading.main_thread().join()

        @host
        def show(a):
            print(a)

        a = np.zeros(2, int)
        first = launch(bump, a, 0)
        held = launch(after_the_main_thread, a)
        if hasattr(os, "fork"):
            if not os.fork():
                a[:] = 0
                launch(bump, a, 1).wait(60)
                try:
                    held.wait()
                except offload.OffloadError:
                    os._exit(int(list(a) != [0, 1]))
            assert os.wait()[1] == 0
        launch(bump, a, 1), launch(show, a)
        kept = launch(bump, a, 2)
    """
    done = run_script(tmp_path, script)
    assert done.stdout == "[1 1]\n"
    assert done.stderr.count("nobody waited") == 1 and "IndexError" in done.stderr


@on_both
def test_a_block_takes_closures_globals_and_private_names(target):
    offset = 1.0

    class Game:
        def __init__(self):
            self.__scale = 10.0

        @host
        def frame(self, rows, *, flag=False):
            if flag:
                extra = 100.0
            jobs = []
            for k, row in enumerate(rows):
                try:
                    with offload.launch(name="fill") as job:
                        for i in parallel_loop(len(row)):
                            row[i] = self.__scale * k + offset + GAIN * i
                        row += sum(i for i in range(2))
                finally:
                    jobs.append(job)
            return [i.wait(PATIENCE) for i in jobs], [i.name for i in jobs], row

    rows = np.zeros((2, 2))
    with offload.use(target):
        assert Game().frame(rows)[:2] == ([None, None], ["fill", "fill"])
        assert rows.tolist() == [[2, 4], [12, 14]]
        offset = 2.0
        Game().frame(rows)
    assert rows.tolist() == [[3, 5], [13, 15]]


@needs_opencl
def test_a_blocks_target_is_a_hint():
    @host
    def frame(a, where):
        with launch(target=where) as job:
            a *= 2
        job.wait(PATIENCE)

    a = np.ones(100)
    with offload.profile() as profile:
        frame(a, "opencl"), frame(a, "cpu")
        with offload.use("cpu"):
            frame(a, "opencl")
    assert [call.device for call in profile.select("call")] == ["opencl", "cpu", "cpu"] and a[0] == 8


def test_errors_in_a_block_show_the_users_line():
    @host
    def frame(a, b, k):
        with launch() as job:
            a[k] = 1.0
        with launch(ins=[a], outs=[]) as declared:
            b[0] = 2.0
        return job.exception(PATIENCE), declared.exception(PATIENCE)

    index, declaration = frame(np.zeros(2), np.zeros(2), 2)
    assert isinstance(index, IndexError) and "a[k] = 1.0" in str(index) and os.path.basename(__file__) in str(index)
    assert isinstance(declaration, DeclarationError) and "b[0] = 2.0" in str(declaration)


@on_both
def test_a_variable_without_a_value_fails_only_where_the_block_reads_it(target):
    @host
    def frame(a, given, used):
        if given:
            GAIN = 5.0
        with launch() as job:
            if used:
                a[0] = GAIN
        return job.exception(PATIENCE), a[0]

    with offload.use(target):
        assert frame(np.zeros(1), True, True) == (None, 5) and frame(np.zeros(1), False, False) == (None, 0)
        assert isinstance(frame(np.zeros(1), False, True)[0], UnboundLocalError)


def test_threads_may_launch_at_once():
    def work(seed):
        a = np.arange(20) + seed
        for k in range(100):
            launch(step, a, k) if k % 7 else step(a, k)
        return launch(peek, a, 3).wait(PATIENCE)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
    assert results == [functools.reduce(lambda x, k: (3 * x + k) % 1009, range(100), 3 + seed) for seed in range(4)]


def read_later(a):
    with launch():
        x = a[0]
    if a[0]:
        x = 1
    return x


def read_next_time_round(a):
    x = 0
    while a[0]:
        print(x)
        with launch():
            x = a[0]
        if a[1]:
            continue
        x = 0


def read_in_a_handler(a):
    try:
        with launch():
            x = a[0]
        a[9] = x = 0
    except IndexError:
        return x


def read_by_a_closure(a):
    x, get = 0, lambda: x
    with launch():
        x = a[0]
    return get()


def updated_number(a):
    x = 0
    with launch():
        x += a[0]
    return x


def returns(a):
    with launch():
        return


def breaks(a):
    for _ in a:
        with launch():
            break


def sets_a_global(a):
    global GAIN
    with launch():
        GAIN = a[0]


def shares_its_with(a):
    with launch(), np.errstate():
        pass


@pytest.mark.parametrize(
    "function, words",
    [
        *((f, "`x` is used after") for f in (read_later, read_next_time_round, read_in_a_handler, read_by_a_closure)),
        (updated_number, "`x` is used after"),
        (returns, "`return` cannot leave"),
        (breaks, "`break` cannot leave"),
        (sets_a_global, "cannot assign `GAIN`"),
        (shares_its_with, "of its own"),
    ],
)
def test_blocks_that_cannot_mean_what_they_say_are_refused(function, words):
    with pytest.raises(CompileError, match=words):
        host(function)(np.zeros(2))


def test_a_block_outside_a_host_function_is_refused():
    with pytest.raises(CompileError, match=r"with launch\(\):"):
        with launch():
            pass


def test_a_host_function_without_blocks_needs_no_source():
    namespace = {"launch": launch, "peek": peek}
    exec("def first(a): return launch(peek, a, 0).wait()", namespace)
    assert host(namespace["first"])(np.arange(4, 6)) == 4
