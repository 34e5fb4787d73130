"""What `python -m offload.emit` writes."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from fpga_kit import EXAMPLES, NAMES, emitted, example, kernels, needs_emulator, needs_vitis_headers, simulate

from offload import loop, parallel_loop, section, task
from offload.emit import project, write
from offload.emit.__main__ import main

both_vendors = pytest.mark.parametrize("vendor", ["intel", "amd"])


def statements_on(source, name):
    """The lines that subscript the array."""
    return [line for line in source.splitlines() if re.search(rf"\b{name}\[", line)]


@both_vendors
def test_the_stencil_reads_each_input_once(vendor):
    [read] = statements_on(kernels(example("blur_sobel"), vendor=vendor), "image")
    # One read, in the sweep itself and in no inner loop, at the sweep's own position.
    assert read.startswith(" " * 12 + "u8 ") and "scan_y" in read


@both_vendors
def test_the_intermediate_never_reaches_global_memory(vendor):
    source = kernels(example("blur_sobel"), vendor=vendor)
    assert set(re.findall(r"\*(?: restrict)? (\w+),", source)) == {"image", "edges"}
    assert not statements_on(source, "blurred") and source.count("blurred_fifo") >= 3


def test_small_constant_sizes_stream_too():
    def stages(out, image):
        sums = np.zeros((16, 20), np.int32)
        for y, x in parallel_loop((range(1, 15), range(1, 19))):
            sums[y, x] = image[y - 1, x] + image[y + 1, x + 1]
        for y in range(1, 15):
            for x in range(1, 19):
                out[y, x] = sums[y + 1, x] - sums[y - 1, x]

    source = kernels(stages, *np.ones((2, 16, 20), np.int32))
    assert "sums_line0[18]" in source and not statements_on(source, "sums")


@both_vendors
def test_the_filter_has_no_float_type(vendor):
    source = kernels(example("fir"), vendor=vendor)
    assert not re.search(r"float|double|\bf(32|64)\b|\d\.\d", source)
    assert vendor == "intel" or "ap_int<35> total" in source


def shifted(a, b):
    for i in range(len(a) - 1):
        a[i + 1] = a[i] + b[i]


def scattered(a, b):
    for i in range(len(b)):
        a[b[i]] = a[b[i]] // 2


def by_rows(a, b):
    for i in range(len(a) - 1):
        for j in range(len(b)):
            a[i + 1] = a[i + 1] // 2 + a[i]


@both_vendors
@pytest.mark.parametrize("fn", [shifted, scattered, by_rows, "insertion_sort"])
def test_a_loop_that_carries_a_dependence_is_promised_nothing(fn, vendor):
    source = (
        kernels(example(fn), vendor=vendor)
        if isinstance(fn, str)
        else kernels(fn, *np.ones((2, 9), int), vendor=vendor)
    )
    assert "ivdep" not in source and "DEPENDENCE" not in source


def test_trusted_waives_a_dependence():
    def permuted(a, b):
        for i in parallel_loop(len(b), trusted=True):
            a[b[i]] = a[b[i]] // 2

    assert "#pragma ivdep array(a)" in kernels(permuted, np.ones(9, int), np.arange(9))


def test_vitis_figures_stand_beside_the_estimates_while_the_source_is_the_same(tmp_path):
    files = emitted(shifted, np.ones(20), np.ones(20), vendor="amd", counted=True)
    assert "syn.top=shifted_kernel" in files["shifted_kernel.cfg"] and "cosim" in files["build.sh"]
    assert "the load from `b` bursts" in files["report.txt"] and "and 312 global bytes" in files["report.txt"]
    write(files, tmp_path)
    reports = tmp_path / "shifted_kernel" / "hls" / "syn" / "report"
    reports.mkdir(parents=True)
    (reports / "shifted_kernel_csynth.xml").write_text(
        "<profile><EstimatedClockPeriod>2.9</EstimatedClockPeriod><DSP>3</DSP>"
        "<SummaryOfLoopLatency><over_i><PipelineII>5</PipelineII></over_i></SummaryOfLoopLatency></profile>"
    )
    write(files, tmp_path)
    assert "Vitis reports 3 DSP, a clock of 2.9 ns\n    Vitis reports II 5" in (tmp_path / "report.txt").read_text()
    write(emitted(shifted, np.ones(20, int), np.ones(20, int), vendor="amd"), tmp_path)
    assert "Vitis reports" not in (tmp_path / "report.txt").read_text()


def test_proofs_become_directives():
    def distant(a):
        for i in range(4, len(a)):
            a[i] = a[i - 4] * 3

    assert "#pragma ivdep safelen(4) array(a)" in kernels(distant, np.ones(9))
    assert "variable=a type=inter dependent=true distance=4" in kernels(distant, np.ones(9), vendor="amd")
    # The row's entries depend on each other from one row to the next, so the loops may not be merged.
    source = kernels(example("smith_waterman"), vendor="amd")
    assert source.count("DEPENDENCE variable=row") == source.count("LOOP_FLATTEN off") == 1


def test_hints_become_directives_and_banks():
    intel, amd = (kernels(example("gemm"), vendor=vendor) for vendor in ("intel", "amd"))
    for text in ("#pragma unroll 8", "#pragma ii 1", "loop_coalesce 2", "numbanks(8)", "max_global_work_dim(0)"):
        assert text in intel
    assert "get_global_id" not in intel
    for text in ("UNROLL factor=8", "PIPELINE II=1", "variable=sums type=cyclic factor=8", "m_axi port=c"):
        assert text in amd


def test_the_report_names_what_limits_each_loop():
    def dot(a, b):
        total = 0.0
        for i in loop(len(a), pipeline=1):
            total += a[i] * b[i]
        return total

    report = emitted(dot, np.ones(3), np.ones(3))["report.txt"]
    assert "are estimates" in report and "for i in loop(len(a), pipeline=1):" in report
    assert "(II) 8, limited by the dependence through `total`; `pipeline=1` may not be met" in report
    assert "up to 16 read, 0 written" in report
    assert "(II) 1;" in emitted(example("knn"))["report.txt"].partition("for glyph in known")[2]


def test_kernels_keep_names_cite_lines_and_are_the_same_each_time():
    files = emitted(example("gemm"))
    assert "// gemm.py:25: factor = a[i, k]\n" in files["gemm.cl"] and "f32 factor = a[" in files["gemm.cl"]
    assert files == emitted(example("gemm"))


@needs_vitis_headers
@pytest.mark.parametrize("name", NAMES)
def test_examples_pass_their_vitis_test_bench(name, tmp_path):
    done = simulate(emitted(example(name), vendor="amd"), tmp_path)
    assert done.returncode == 0 and done.stdout.endswith("kernel launches: 1\nPASS\n"), done.stderr


@needs_vitis_headers
def test_the_test_bench_follows_the_host_program_and_can_fail(tmp_path):
    def relax(größe, new, device, scale):
        steps = 0
        while np.abs(größe).max() > 0.5:
            for i in parallel_loop(1, len(größe) - 1):
                new[i] = (größe[i - 1] + größe[i + 1]) * scale + np.exp(-device[i])
            größe, new, steps = new, größe, steps + 1
        return steps, (größe[::-2], steps / 4)

    arguments = np.sin(np.arange(20) * np.pi / 19) * 9, np.zeros(20), np.arange(9.0, 49.0)[::-2], 0.3
    assert simulate(project(section(relax), arguments, vendor="amd"), tmp_path).stdout.endswith("PASS\n")
    (tmp_path / "vectors" / "result_expected.bin").write_bytes(np.int64(-1).tobytes())
    done = subprocess.run("./testbench", cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "DIFFERS from vectors/result_expected.bin" in done.stdout


def failing_stages(table, keys, out):
    found = np.empty(len(keys), np.int64)
    with task():
        for i in parallel_loop(len(keys)):
            found[i] = table[keys[i]]
    with task():
        for i in range(1, len(keys)):
            out[i] = 1000 // int(found[i]) + found[i - 1]


@needs_vitis_headers
def test_the_test_bench_expects_pythons_error(tmp_path):
    files = emitted(failing_stages, np.arange(1, 5), np.array([1, 2, 9, 3]), np.zeros(4, int), vendor="amd")
    assert "DATAFLOW" in files["failing_stages.cpp"]
    assert re.search(
        r"matches Python's IndexError: .*test_emit.py:\d+.*\n.*: 1\nPASS", simulate(files, tmp_path).stdout
    )


@needs_emulator
def test_the_opencl_host_program_runs_on_the_emulator(tmp_path):
    from offload.targets.fpga.devices import emulator_library

    probe = ["g++", *os.environ.get("CXXFLAGS", "").split(), "-E", "-include", "CL/cl.h", "-xc++", os.devnull]
    if not shutil.which("g++") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs g++ and the OpenCL headers")
    write(emitted(example("blur_sobel")), tmp_path)
    folder = os.path.dirname(emulator_library())
    environment = {
        **os.environ,
        "OPENCL_LIBS": f"-L{folder} -lOpenCL",
        "LD_LIBRARY_PATH": folder,
        "OCL_ICD_FILENAMES": emulator_library(),
    }
    subprocess.run([tmp_path / "build.sh", "host"], env=environment, check=True)
    done = subprocess.run(["./host", "blur_sobel.cl"], cwd=tmp_path, env=environment, capture_output=True, timeout=120)
    assert done.stdout.endswith(b"PASS\n")


@pytest.mark.parametrize("target, suffix", [("fpga", ".cl"), ("opencl", ".cl"), ("cuda", ".cu")])
def test_the_command_writes_each_targets_sources(target, suffix, tmp_path, capsys):
    main(
        [
            f"{EXAMPLES}/insertion_sort.py:insertion_sort",
            "--target",
            target,
            "--args",
            "np.ones(3)",
            "-o",
            str(tmp_path),
        ]
    )
    main([f"{EXAMPLES}/gemm.py:gemm", "--target", target, "-o", str(tmp_path / "gemm")])
    written = list((tmp_path / "gemm").glob(f"*{suffix}"))
    assert written and all("gemm.py:" in path.read_text() for path in written[:1])
    assert str(written[0]) in capsys.readouterr().out


def test_the_command_explains_what_it_lacks(tmp_path):
    with pytest.raises(SystemExit, match="several sections"):
        main([f"{EXAMPLES}/blur_sobel.py", "-o", str(tmp_path)])
    with pytest.raises(SystemExit, match="needs sample arguments"):
        main([f"{EXAMPLES}/blur_sobel.py:blur", "-o", str(tmp_path)])
    (tmp_path / "taken").touch()
    with pytest.raises(SystemExit, match="cannot write"):
        main([f"{EXAMPLES}/fir.py:fir", "-o", str(tmp_path / "taken")])


def test_the_command_replaces_only_its_own_files(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(SystemExit, match="it has its own README.md"):
        main([f"{EXAMPLES}/fir.py:fir", "-o", str(tmp_path)])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    for vendor in ("intel", "amd"):
        main([f"{EXAMPLES}/fir.py:fir", "--vendor", vendor, "-o", str(tmp_path / "fir")])
    assert "AMD" in (tmp_path / "fir" / "README.md").read_text()


CALLS = np.zeros(1, int)


def test_emitting_leaves_arguments_and_globals_as_they_were():
    def count(a):
        a += 1
        CALLS[0] += 1

    a = np.zeros(3, int)
    files = project(section(count), (a,))
    assert files["vectors/a_expected.bin"] == np.ones(3, int).tobytes()
    assert not a.any() and not CALLS.any()


@needs_vitis_headers
def test_the_test_bench_allows_for_float32_that_no_argument_shows(tmp_path):
    def waves(step, n):
        total = np.float32(0)
        for i in parallel_loop(n):
            total += np.sin(step * np.float32(i))
        return total

    assert simulate(emitted(waves, np.float32(0.3), 50, vendor="amd"), tmp_path).stdout.endswith("PASS\n")
