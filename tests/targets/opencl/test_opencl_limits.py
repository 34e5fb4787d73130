"""Staying within what the OpenCL standard promises, and what a device says that it has."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpu_kit import agree, launches, on_devices

from offload import TargetUnavailable, launch, parallel_loop, section, task, to_device, to_host
from offload.targets import load
from offload.targets.gpu import tuning
from offload.targets.gpu.driver import Limits, open_queue

on_opencl = pytest.mark.skipif(bool(load("opencl").missing()), reason="no opencl device")
LEAST = Limits(shared_bytes=32 << 10, parameter_bytes=1024)


def limit(monkeypatch, limits):
    monkeypatch.setattr(type(open_queue("opencl")), "limits", lambda queue: limits)


def defined(tmp_path, text):
    path, namespace = tmp_path / "generated.py", {"parallel_loop": parallel_loop, "np": np}
    path.write_text(text)
    exec(compile(text, path, "exec"), namespace)
    return namespace["run"]


def many_reductions(count):
    """Float sums, sums of ints that may overflow, and maxima with their positions."""
    steps = ["s{0} += a[i] * {0}", "s{0} += int(a[i]) + {0}", "if a[i] % {0} > s{0}: s{0}, p{0} = a[i] % {0}, i"]
    lines = [f"s{k}, p{k} = {0 if k % 3 == 1 else 0.0}, 0" for k in range(count)]
    lines += ["for i in parallel_loop(len(a)):", *(f"    {steps[k % 3].format(k)}" for k in range(count))]
    lines += [f"return {', '.join(f's{k}, p{k}' for k in range(count))}"]
    return "def run(a):\n" + "".join(f"    {line}\n" for line in lines)


def many_parameters(count):
    names = [f"a{k}, s{k}" for k in range(count)]
    total = " + ".join(f"a{k}[i] * s{k}" for k in range(count))
    return f"def run(out, {', '.join(names)}):\n    for i in parallel_loop(len(out)):\n        out[i] = {total}\n"


def double(a):
    for i in parallel_loop(len(a)):
        a[i] *= 2
    return a[1:]


@on_devices
def test_many_reductions_fit_the_least_shared_memory(target, tmp_path, monkeypatch):
    monkeypatch.setattr(type(open_queue(target)), "limits", lambda queue: LEAST._replace(parameter_bytes=4096))
    with launches() as seen:
        agree(target, defined(tmp_path, many_reductions(15)), (np.arange(1000.0),))
    assert any(code.threads > 1 for code in seen)


@on_opencl
def test_many_parameters_go_through_memory(tmp_path, monkeypatch):
    limit(monkeypatch, LEAST)
    scalars = [2, 0.5, np.float32(1.5), np.int8(-3), True, np.uint16(7)] * 8
    base = np.arange(400.0)
    args = [x for k, s in enumerate(scalars) for x in (base[k : k + 300] if k < 2 else base * k, s)]
    agree("opencl", defined(tmp_path, many_parameters(len(scalars))), (np.zeros(300), *args))


@on_opencl
def test_table_of_parameters_serves_reductions_and_checks(monkeypatch):
    def run(a, picks, b, c, d):
        s = 0
        for i in parallel_loop(len(picks)):
            s += a[picks[i]] * b + c * d
        return s

    limit(monkeypatch, LEAST._replace(parameter_bytes=48))
    agree("opencl", run, (np.arange(900), np.arange(900)[::-3], 2, 3, np.int16(-4)))
    with pytest.raises(IndexError, match="900"):
        section(run).on("opencl")(np.arange(900), np.arange(901), 2, 3, 4)


@on_opencl
@pytest.mark.parametrize(("limits", "what"), [(Limits(64, 1024), "shared memory"), (Limits(1 << 15, 8), "parameters")])
def test_kernel_that_cannot_fit_is_refused(limits, what, monkeypatch):
    def run(a):
        return (a * a).sum()

    limit(monkeypatch, limits)
    with pytest.raises(TargetUnavailable, match=rf"(?s)bytes of {what}.*\(a \* a\).sum\(\).*fix: split"):
        section(run).on("opencl")(np.ones(5000))


@on_opencl
def test_device_without_exact_division_is_not_asked_for_it(monkeypatch):
    import pyopencl as cl

    def third(a):
        return np.sqrt(a) / 3

    asked, build = [], cl.Program.build
    monkeypatch.setattr(
        cl.Program, "build", lambda self, given, *a, **k: asked.extend(given) or build(self, given, *a, **k)
    )
    monkeypatch.setattr(type(open_queue("opencl")), "_float32", cl.device_fp_config.DENORM)
    agree("opencl", third, (np.arange(100.0),))
    assert asked and not any("correctly-rounded" in option for option in asked)
    with pytest.raises(TargetUnavailable, match="float32"):
        section(third).on("opencl")(np.arange(100, dtype="f4"))


@on_opencl
def test_tasks_jobs_and_threads_use_one_command_queue(monkeypatch):
    import pyopencl as cl

    def run(a, b):
        with task():
            double(a)
        with task():
            double(b)

    queues, enqueue = set(), cl.enqueue_nd_range_kernel
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", lambda q, *a, **k: queues.add(q) or enqueue(q, *a, **k))
    monkeypatch.setattr(tuning, "LONG_CHAIN", 0)
    a, compiled = to_device(np.ones(600), "opencl"), section(run)
    with ThreadPoolExecutor(1) as pool:
        waits = launch(compiled, a[:100], a[100:200]), pool.submit(compiled, a[200:300], a[300:400])
        compiled(a[400:500], a[500:])
        for each in waits:
            each.result()
    assert len(queues) == 1 and set(to_host(a)) == {2.0}


@on_opencl
@pytest.mark.parametrize("target", ["opencl", "cpu"])
def test_arrays_in_shared_virtual_memory(target):
    import pyopencl as cl
    import pyopencl.array
    import pyopencl.tools

    def shift(out, a):
        for i in range(len(out)):
            out[i] += a[i]

    queue = cl.CommandQueue(open_queue("opencl").context)
    if queue.device.version < "OpenCL 2" or not queue.device.svm_capabilities:
        pytest.skip("the device has no shared virtual memory")
    expected = np.arange(40.0)
    a = cl.array.to_device(queue, expected, allocator=cl.tools.SVMAllocator(queue.context, queue=queue))
    for array, run in ((a, lambda f: section(f).on(target)), (expected, lambda f: f)):
        view = run(double)(array[5:30])
        run(shift)(view, array[5:29])
    np.testing.assert_array_equal(to_host(a), expected)
    np.testing.assert_array_equal(a.get(), expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.parametrize("target", ["opencl", "cuda", "fpga"])
def test_device_after_fork(target, script):
    if reason := load(target).missing():
        pytest.skip(reason)
    start = script("""
        import multiprocessing, sys
        import numpy as np
        import offload

        @offload.section
        def total(a):
            return (a + 1).sum()

        def attempt(target):
            try:
                return total.on(target)(np.zeros(9))
            except offload.TargetUnavailable as error:
                return "spawn" in str(error) and target not in offload.available_targets()

        def in_child(target):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                return pool.apply_async(attempt, (target,)).get(100)

        target = sys.argv[1]
        print(in_child(target), attempt(target), in_child(target), in_child("cpu"), attempt(target))
    """)
    assert start("main.py", target).output() == "9.0 9.0 True 9.0 9.0"
