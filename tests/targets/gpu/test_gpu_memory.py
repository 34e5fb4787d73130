"""What moves to and from a device, and arrays that live there."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpu_kit import launches, on_devices, transfers

from offload import host, parallel_loop, section, task, to_device, to_host
from offload.memory.resident import resident

N = 20_000


def double(out, a):
    for i in parallel_loop(len(out)):
        out[i] = 2 * a[i]


@on_devices
def test_inputs_go_up_and_outputs_come_down(target):
    def run(out, a, unused):
        double(out, a)

    out, a = np.zeros(N), np.arange(N, dtype="f4")
    with transfers(target) as moved:
        section(run).on(target)(out, a, np.zeros(N, "i2"))
    assert moved == [("upload", a.nbytes), ("download", out.nbytes)]
    np.testing.assert_array_equal(out, 2 * a)


@on_devices
def test_output_that_is_written_in_part_keeps_the_rest(target):
    def run(out, n):
        for i in parallel_loop(n):
            out[i] = i

    out = np.full(100, -1)
    section(run).on(target)(out, 99)
    assert out.tolist() == [*range(99), -1]


@on_devices
def test_gaps_written_during_the_call_are_left_alone(target):
    base = np.zeros(3000)

    @host(ins=[], outs=[])
    def meddle():
        base[1::3] = 7.0

    def run(a):
        for i in parallel_loop(len(a)):
            a[i] += 1.0
        meddle()

    section(run).on(target)(base[::-3])
    assert base.tolist() == [0.0, 7.0, 1.0] * 1000


@on_devices
def test_overlapping_arguments_of_different_types(target):
    def run(real, raw):
        for i in range(len(real)):
            real[i] = 1.5
            raw[i] += 1
            real[i] *= 2

    ours, theirs = np.zeros(20), np.zeros(20)
    section(run).on(target)(ours, ours.view("i8"))
    run(theirs, theirs.view("i8"))
    np.testing.assert_array_equal(ours, theirs)


@on_devices
def test_scalars_between_kernels_stay_on_the_device(target):
    def run(a, steps):
        for _ in range(steps):
            total = 0.0
            for i in parallel_loop(len(a)):
                total += a[i]
            for i in parallel_loop(len(a)):
                a[i] -= total

    a = np.zeros(N)
    a[0] = 1.0
    with transfers(target, smallest=0) as moved:
        section(run).on(target)(a, 3)
    assert len(moved) <= 3
    assert a[1] == -1 + (N - 1) - (N - 1) ** 2


@on_devices
def test_arrays_follow_hints(target):
    @section
    def run(out, a):
        middle = np.empty(len(a), np.int32)
        with task(target=target):
            double(middle, a)
        for i in range(1, len(a)):
            middle[i] += middle[i - 1]
        with task(target=target):
            double(out, middle)

    out, a = np.zeros(N, "i8"), np.ones(N, "i2")
    with transfers(target) as moved, launches() as seen:
        run(out, a)
    assert moved == [("upload", 2 * N), ("download", 4 * N), ("upload", 4 * N), ("download", 8 * N)]
    assert len(seen) == 2
    np.testing.assert_array_equal(out, 4 * np.arange(1, N + 1))


@on_devices
def test_resident_arrays_are_used_in_place(target):
    def run(a):
        out = np.empty(len(a))
        double(out, a)
        double(a, out)
        return out, a, a[1::2]

    a = to_device(np.arange(N, dtype="f8"), target)
    with transfers(target) as moved:
        out, same, odd = section(run)(a)
    assert not moved and same is a and resident(out).target == target
    np.testing.assert_array_equal(to_host(out), 2 * np.arange(N))
    np.testing.assert_array_equal(to_host(odd), 4 * np.arange(1, N, 2))


@on_devices
@pytest.mark.parametrize("on_cpu", [False, True])
def test_views_of_a_resident_array(target, on_cpu):
    expected = np.arange(300.0)
    base = to_device(expected, target)
    section(double).on("cpu" if on_cpu else target)(base[::3], base[299::-3])
    double(expected[::3], expected[299::-3])
    np.testing.assert_array_equal(to_host(base), expected)


@on_devices
@pytest.mark.parametrize("shape", [(), (0, 3), (5, 7), (3_000_001,)])
def test_round_trip(target, shape):
    a = np.asarray(np.random.default_rng(0).random(shape)).T
    back = to_host(to_device(a, target))
    assert back.dtype == a.dtype and not np.shares_memory(a, back)
    np.testing.assert_array_equal(back, a, strict=True)


@on_devices
def test_array_that_a_host_node_keeps_is_not_reused(target):
    kept = []

    @host(ins=["a"], outs=[])
    def keep(a):
        kept.append(a)

    def run(n):
        for step in range(3):
            a = np.empty(n)
            for i in parallel_loop(n):
                a[i] = step
            keep(a)
            for i in parallel_loop(n):
                a[i] += 10

    section(run).on(target)(100)
    assert [set(a.tolist()) for a in kept] == [{10}, {11}, {12}]


@on_devices
def test_out_of_memory_leaves_the_device_usable(target):
    def run(n):
        a = np.empty(n)
        for i in parallel_loop(n):
            a[i] = i
        return a

    compiled = section(run).on(target)
    with pytest.raises(MemoryError):
        compiled(1 << 40)
    assert compiled(3).tolist() == [0, 1, 2]


@on_devices
def test_calls_from_several_threads(target):
    compiled = section(double).on(target)

    def call(k):
        out = np.zeros(N)
        compiled(out, np.full(N, float(k)))
        return set(out.tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(40))) == [{2 * k} for k in range(40)]
