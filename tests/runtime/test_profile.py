import json
import threading

import numpy as np
import pytest

import offload
from offload import host, launch, parallel_loop, section, task
from offload.runtime.profiling import recording

needs_opencl = pytest.mark.skipif("opencl" not in offload.available_targets(), reason="needs OpenCL")


@task
def halve(grid):
    for i in parallel_loop(len(grid), name="cells"):
        grid[i] *= 0.5


@host(ins=["grid"], outs=[])
def look(grid) -> float:
    return float(grid[0])


@section
def relax(grid, steps):
    for _ in range(steps):
        halve(grid)
        seen = look(grid)
        if seen < 0.1:
            break
    with task(name="[bold]épilogue"):
        return np.sort(grid)[steps]


@section
def total(grid):
    return grid.sum()


def test_each_run_of_each_node_is_recorded_inside_its_parent():
    with offload.profile() as profile:
        assert relax(np.ones(10), 6) == 1 / 16
    [call], [loop], [last] = profile.select("call"), profile.select("loop"), profile.select(name="[bold]épilogue")
    steps = [record for record in profile.records if record.path == ("relax", loop.name)]
    assert [(record.name, record.kind) for record in steps] == [("halve", "task"), ("look", "host")] * 4
    times = [call.start, loop.start, *(t for r in steps for t in (r.start, r.end)), loop.end, last.start, last.end]
    assert times == sorted(times) and last.end <= call.end
    assert [record.path[-1] for record in profile.select("library")] == [last.name]
    assert {record.device for record in profile.records} == {"cpu"}


def test_a_call_that_raises_is_recorded():
    with offload.profile() as profile, pytest.raises(IndexError):
        relax(np.ones(2), 2)
    assert len(profile.select("call")) == 1 and len(profile.select(name="halve")) == 2


def test_only_what_is_made_inside_is_recorded():
    grid = np.ones(10)
    with offload.profile() as outer:
        total(grid)
        with offload.profile() as inner:
            job = launch(halve, grid)
        elsewhere = threading.Thread(target=total, args=(grid,))
        elsewhere.start(), elsewhere.join()
        total.on("python")(grid)
    job.wait(), total(grid)
    calls = [(record.name, record.device) for record in outer.select("call")]
    assert calls == [("total", "cpu"), ("halve", "cpu"), ("total", "python")]
    assert [record.name for record in inner.select("call")] == ["halve"]


def test_a_full_log_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(recording, "_MOST_EVENTS", 5)
    with offload.profile() as profile:
        relax(np.ones(10), 6)
    assert len(profile.select(name="halve")) == 1 and profile.dropped and "not listed" in str(profile)


def test_the_table_and_the_trace_hold_every_node(tmp_path):
    with offload.profile() as profile:
        relax(np.ones(10), 6)
    rows = {line.split()[0]: line.split() for line in str(profile).splitlines()}
    assert rows["halve"][1:4] == ["task", "cpu", "4"] and "[bold]épilogue" in rows
    profile.save(tmp_path / "trace.json")
    events = [event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert [(e["name"], e["dur"]) for e in events] == [(r.name, 1e6 * r.seconds) for r in profile.records]


def test_a_changed_table_compiles_nothing():
    def double(x):
        return 2 * x

    def negate(x):
        return -x

    table = [double, double]

    @section(domain=[double, negate])
    def apply(kinds, v):
        for i in parallel_loop(len(v)):
            v[i] = table[kinds[i]](v[i])

    kinds, v = np.array([0, 1]), np.ones(2)
    with offload.profile() as first:
        apply(kinds, v)
    table[1] = negate
    with offload.profile() as second:
        apply(kinds, v)
    assert list(v) == [4, -2] and len(first.select("compile")) == 1 and not second.select("compile")


@needs_opencl
def test_advice_on_an_array_that_keeps_going_to_a_device():
    grid, on_device = np.ones(1000), total.on("opencl")
    with offload.profile() as same:
        for _ in range(6):
            on_device(grid)
    with offload.profile() as changing:
        for _ in range(6):
            grid[500] += 1
            on_device(grid)
    kept = offload.to_device(grid, "opencl")
    with offload.profile() as resident:
        assert on_device(kept) == 1006
    assert same.advice == ["`grid` went to the device 5 times unchanged: use `to_device(grid, 'opencl')`"]
    assert [call.bytes for call in same.select("call")] == [8000] * 6
    assert not changing.advice and not resident.select("transfer")


@needs_opencl
def test_kernels_and_transfers_belong_to_their_nodes():
    with offload.profile() as profile:
        relax.on("opencl")(np.ones(100_000), 6)
    kernels = [kernel for kernel in profile.select("kernel") if kernel.path[-1] == "halve"]
    assert len(kernels) == 4 and all(kernel.lane.startswith("opencl") and kernel.seconds > 0 for kernel in kernels)
    assert {(r.device, r.bytes) for r in profile.select("host")} == {("cpu", 800_000)}
    assert {r.device for r in profile.select(name="halve")} == {"opencl"}
    assert any("`grid` came back from the device 4 times for `look`" in line for line in profile.advice)
