"""The fpga target gives plain Python's results, through each hardware pass."""

import re
import threading
import warnings

import numpy as np
import pytest
from fpga_kit import EXAMPLES, NAMES, agree, emitted, example, kernels, needs_device, needs_emulator

import offload
from offload import CompileError, PerformanceWarning, TargetUnavailable, loop, parallel_loop, section, task
from offload.targets import fpga

pytestmark = needs_device
rng = np.random.default_rng(0)


def pixels(*shape):
    return rng.integers(1, 200, shape).astype(np.int32)


@needs_emulator
@pytest.mark.parametrize("name", NAMES)
def test_examples_run_on_the_emulator(name):
    assert fpga.runs_on().startswith("emulator")
    run = example(name)
    assert agree(run, run.options.example()) == 1


@needs_emulator
def test_the_emulators_compiler_knows_every_directive():
    import pyopencl

    from offload.targets.fpga.devices import runner

    strict = "".join(f'#pragma clang diagnostic error "-W{name}"\n' for name in ("unknown-pragmas", "attributes"))
    context = pyopencl.Context([runner().device])

    def build(text):
        with warnings.catch_warnings(action="ignore"):
            return pyopencl.Program(context, strict + text).build(cache_dir=False)

    assert "gemm_kernel" in build(kernels(example("gemm"))).kernel_names
    assert "blur_stage" in build(kernels(example("blur_sobel"))).kernel_names
    with pytest.raises(pyopencl.RuntimeError):
        build(kernels(example("gemm")).replace("ivdep", "ivdeep"))


@needs_emulator
def test_pipeline_runs_at_its_real_depth(script):
    program = script(f"""
        import os, sys
        os.environ["CL_CONFIG_CHANNEL_DEPTH_EMULATION_MODE"] = "strict"
        sys.path.insert(0, {str(EXAMPLES)!r})
        from blur_sobel import blur_sobel
        [image] = blur_sobel.options.example()
        print((blur_sobel.on("fpga")(image) == blur_sobel.on("python")(image)).all())
    """)
    assert program().output() == "True"


@needs_emulator
def test_emulator_is_hidden_from_the_opencl_target():
    import pyopencl

    fpga.runs_on()
    assert not any("Emulation" in platform.name for platform in pyopencl.get_platforms())


@pytest.mark.skipif("opencl" not in offload.available_targets(), reason="no OpenCL device")
def test_any_opencl_device_runs_the_kernels_without_channels(monkeypatch):
    monkeypatch.setattr("offload.targets.fpga.devices._emulator", lambda: None)
    assert fpga.runs_on().startswith("opencl")
    run = example("blur_sobel")
    assert agree(run, run.options.example()) == 2


@needs_emulator
def test_an_image_serves_only_the_kernels_that_it_was_built_from(tmp_path, monkeypatch):
    import pyopencl

    from offload.targets.fpga.devices import runner

    def double(a):
        for i in parallel_loop(len(a)):
            a[i] *= 2

    built = pyopencl.Program(pyopencl.Context([runner().device]), emitted(double, pixels(4))["v_double.cl"])
    with pytest.warns(pyopencl.CompilerWarning):
        (tmp_path / "double.aocx").write_bytes(built.build(cache_dir=False).binaries[0])
    monkeypatch.setenv("OFFLOAD_FPGA_IMAGE", str(tmp_path / "double.aocx"))
    agree(double, (pixels(9),))
    with pytest.raises(TargetUnavailable, match="no image"):
        section(double).on("fpga")(np.ones(3))


def test_windows_at_every_small_size():
    def lopsided(out, a, b):
        for y, x in parallel_loop((range(2, a.shape[0]), range(1, a.shape[1] - 2))):
            out[y, x] = a[y - 2, x + 2] - a[y, x - 1] + 3 * b[y, x] - b[y - 1, x]

    assert "a_line1" in kernels(lopsided, *[pixels(4, 5) for _ in range(3)])
    assert agree(lopsided, *[[pixels(h, w) for _ in range(3)] for h in (0, 2, 3, 6) for w in (1, 3, 4, 9)])


def test_windows_with_guarded_and_clamped_borders():
    def borders(out, a, b):
        h, w = a.shape
        for y, x in parallel_loop((h, w)):
            total = 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    total += b[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)] * (dy + 2 * dx)
                    if 0 <= y + dy < h and 0 <= x + dx < w:
                        total += a[y + dy, x + dx]
            out[y, x] = total

    source = kernels(borders, *[pixels(4, 5) for _ in range(3)])
    assert "a_line1" in source and "b_line1" in source
    assert agree(borders, *[[pixels(*shape) for _ in range(3)] for shape in ((1, 1), (1, 4), (5, 1), (6, 7))])


def test_window_under_a_recurrence_and_on_a_reversed_array():
    def smooth(out, a):
        state = 0.0
        for i in range(2, len(a)):
            state = 0.5 * state + a[i] - a[i - 2]
            out[i] = state
        return state

    agree(smooth, *[(np.zeros(n), rng.random(n)) for n in (0, 2, 3, 20)], (np.zeros(4), rng.random(9)))
    a = rng.random(20)[::-2]
    assert section(smooth).on("fpga")(np.zeros(10), a) == smooth(np.zeros(10), a)


def test_rows_beyond_the_line_buffers_run_on_the_cpu_with_a_warning():
    def down(out, a):
        for y, x in parallel_loop(out.shape):
            out[y, x] = a[y + 1, x] - a[y, x]

    assert agree(down, (pixels(2, 4096), pixels(3, 4096))) == 1
    with pytest.warns(PerformanceWarning, match="line buffers"):
        assert agree(down, (pixels(2, 4097), pixels(3, 4097))) == 0


@task
def interior_sums(sums, a):
    for y, x in parallel_loop((range(1, a.shape[0] - 1), range(1, a.shape[1] - 1))):
        sums[y, x] = a[y - 1, x] + a[y, x + 1]


@task
def gradient(out, a):
    for y, x in parallel_loop((range(1, a.shape[0] - 1), range(1, a.shape[1] - 1))):
        out[y, x] = a[y + 1, x + 1] - a[y - 1, x - 1] + a[y, x]


def test_three_stages_with_borders_that_no_stage_writes():
    def stages(a):
        first = np.full(a.shape, 7, np.int32)
        interior_sums(first, a)
        second = np.zeros(a.shape, np.int32)
        gradient(second, first)
        out = np.zeros(a.shape, np.int32)
        gradient(out, second)
        return out

    assert not re.search(r"\b(first|second)\[", kernels(stages, pixels(4, 4)))
    agree(stages, *[(pixels(*shape),) for shape in ((0, 5), (1, 1), (2, 9), (9, 2), (3, 3), (8, 11))])


def test_an_array_that_the_caller_sees_is_stored_as_well_as_sent():
    def stages(squares, a):
        with task():
            for i in parallel_loop(len(squares)):
                squares[i] = a[i] * a[i]
        total = 0
        with task():
            for i in range(0, len(squares) - 1):
                total = total // 2 + int(squares[i + 1] - squares[i])
        return total

    assert "write_channel_intel" in kernels(stages, pixels(4), pixels(4))
    agree(stages, *[(pixels(n), pixels(m)) for n, m in ((0, 0), (1, 1), (300, 300), (5, 3))])


def test_a_stage_with_branches_and_an_array_that_it_writes_in_part():
    def stages(out, partly, a):
        for y, x in parallel_loop((range(1, a.shape[0] - 1), range(2, a.shape[1]))):
            if a[y, x] % 3 == 0:
                partly[y, x] = a[y - 1, x]
            elif x > 4:
                partly[y, x] = a[y + 1, x]
            else:
                partly[y, x] = 0
        gradient(out, partly)

    assert "partly_fifo" in kernels(stages, *[pixels(4, 4) for _ in range(3)])
    assert agree(stages, *[[pixels(*shape) for _ in range(3)] for shape in ((2, 2), (3, 3), (7, 9))])


@pytest.mark.parametrize("bad", [None, (0, 0), (0, 299), (1, 1), (1, 250)])
def test_an_error_in_one_stage_does_not_hang_the_others(bad):
    def stages(table, keys):
        found, out = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
        with task():
            for i in parallel_loop(len(keys)):
                found[i] = table[keys[i]]
        with task():
            for i in range(1, len(keys)):
                out[i] = 1000 // int(found[i]) + found[i - 1]
        return out[1:]

    table, keys = np.arange(10), rng.integers(1, 10, 300)
    if bad:
        # A zero that stands in for the bad key must not become a ZeroDivisionError downstream.
        keys[bad[1]] = (99, 0)[bad[0]]
    assert "found_fifo" in kernels(stages, table, keys)
    # Without channels, the stages are launched one by one.
    assert agree(stages, (table, keys)) == 1 or fpga.runs_on().startswith("opencl")


def test_threads_take_turns_at_the_channels():
    run, right = example("blur_sobel"), []

    def work(image):
        right.extend(np.array_equal(run.on("fpga")(image), run.on("python")(image)) for _ in range(3))

    threads = [threading.Thread(target=work, args=(pixels(9, 9 + k).astype(np.uint8),)) for k in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 9


def test_partial_sums_are_close_and_do_not_drift():
    def moments(a):
        total, largest, count = np.float32(1), np.float32(0), 0
        for i in parallel_loop(len(a)):
            total += a[i]
            largest = max(largest, a[i])
            count += a[i] > 0.5
        return total, largest, count

    assert "total_part7" in kernels(moments, np.ones(3, np.float32))
    agree(moments, *[(rng.random(n, np.float32),) for n in (0, 1, 7, 9, 1500)], rtol=1e-5)
    total = section(moments).on("fpga")(np.full(3_000_000, 0.1, np.float32))[0]
    assert total == pytest.approx(300_001, rel=1e-5)


def test_a_small_table_is_updated_on_the_chip_and_copied_back():
    def histogram(counts, data):
        for i in parallel_loop(len(data)):
            counts[data[i]] += 1

    data = rng.integers(0, 100, 500).astype(np.uint8)
    assert "counts_copy[256]" in kernels(histogram, pixels(256), data)
    agree(histogram, *[(pixels(n), data) for n in (100, 256, 300, 50)])


def test_local_arrays_that_swap_or_have_a_run_time_size():
    def rows(out, a, width):
        for i in parallel_loop(len(out)):
            old, new = np.zeros(width), np.ones(width)
            for value in a[i]:
                for j in range(width):
                    new[j] = old[j] * 0.5 + value + j
                old, new = new, old
            out[i] = old[-1]

    agree(rows, (np.zeros(4), rng.random((4, 5)), 3), (np.zeros(4), rng.random((4, 5)), 0))


def test_a_loop_that_returns_is_one_kernel():
    def find(a, wanted):
        total = 0
        for y in range(a.shape[0]):
            for x in range(a.shape[1]):
                if a[y, x] == wanted:
                    return a[y, x:], total
                total += int(a[y, x])
            if total > 60:
                return a[y], -total
        return a[0], total

    a = np.arange(20).reshape(4, 5)
    assert kernels(find, a, 3).count("for (") == 2
    agree(find, (a, 0), (a, 7), (a, 19), (a[:2], 19))


def test_arrays_that_swap_in_a_loop_with_no_loop_inside():
    def swapping(a, b, steps):
        for step in range(steps):
            a[step % 3] = b[0] + step
            a, b = b, a

    agree(swapping, (pixels(3), pixels(3), 8))


def test_a_view_that_may_not_exist_is_not_read_ahead():
    def viewing(a, n, flags):
        for i in range(len(flags)):
            if flags[i]:
                a.reshape(n, 50)[3, 40] += 1

    assert "a_copy" not in kernels(viewing, pixels(200), 4, np.ones(3, bool))
    agree(viewing, (pixels(200), 4, np.ones(3, bool)), (pixels(2), 4, np.zeros(3, bool)))


def test_float32_division_and_roots_are_correctly_rounded():
    def both(a, b):
        return a / b, np.sqrt(a)

    values = rng.integers(1, 0x7F000000, (2, 20_000), dtype=np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        agree(both, tuple(values))


def test_a_hinted_task_runs_on_the_fpga_among_others():
    @section
    def graph(a, b):
        a += 1
        with task(target="fpga"):
            for i in loop(len(b), unroll=2):
                b[i] = a[i] + a[i + 1]
        return b.sum()

    a, b = pixels(10), pixels(9)
    assert graph(a.copy(), b.copy()) == graph.on("python")(a, b)


def test_what_hardware_cannot_hold_is_refused():
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    def recursive(a):
        a[0] = factorial(int(a[0]))

    def unbounded(a):
        for i in parallel_loop(len(a)):
            work = np.ones(int(a[i]) * int(a[i]), np.int64)
            for j in range(1, len(work)):
                work[j] += work[j // 2]
            a[i] = work[-1]

    for fn, cause in ((recursive, "recursi"), (unbounded, "constant bound")):
        with pytest.raises(CompileError, match=cause):
            section(fn).on("fpga")(np.arange(1, 4))
