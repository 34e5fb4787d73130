"""Designs of the usual HLS kinds: their results, their traffic in C simulation, and the hardware that they become."""

import os
import re
import sys

import hardware_kinds
import kit
import numpy as np
import paths
import pytest
from fpga_kit import agree, emitted, needs_device, needs_emulator, needs_vitis_headers, simulate_all

from offload import on_chip, parallel_loop, section

FOLDER = paths.ROOT / "tests" / "programs" / "hardware"
# The least bytes that each source allows, and the II of its busiest loop, which is on the line with this text.
DESIGNS = {
    "aes128": (400, 1, "pipeline=1"),
    "cnn_int8": (2128, 1, "SIDE - 2, SIDE - 2)):"),
    "cordic": (600, 1, "pipeline=1"),
    "crc32": (500, 1, "pipeline=1"),
    "fft256": (12288, 2, "pipeline=2"),
    "histogram": (4024, 1, "for pixel"),
    "md_knn": (22528, 1, "range(NEIGHBOURS)"),
    "merge_sort": (16384, 2, "pipeline=2"),
    "optical_flow": (1776, 1, "sums.shape[:2]"),
    "saxpy_wide": (1920, 1, "pipeline=1"),
    "spmv_crs": (3204, 1, "for k in"),
    "systolic_gemm": (1440, 1, "pipeline=1"),
    "tiled_gemm": (20480, 1, "pipeline=1"),
}


def call_of(name):
    if name in hardware_kinds.CALLS:
        return hardware_kinds.CALLS[name][1:]
    program = kit.load(FOLDER / f"{name}.py")
    return program.main, *program.inputs("small")


# What each design's source must have, and what it must not.
SHAPES = {
    "aes128": (r"static const u8 \w*SBOX\[256\].*type=rom_np", r"u8\* \w*SBOX"),
    "cnn_int8": (r"variable=weights_copy type=complete", r"image_n1|i64 scan_x|\* features"),
    "cordic": (r"ap_int<18>", r"float|double|\bf(32|64)\b"),
    "fft256": (r"variable=re type=inter dependent=false", r"fault|_window"),
    "histogram": (r"variable=counts_copy type=inter dependent=true distance=3", r"= counts\["),
    "md_knn": (r"variable=fx_lanes type=inter dependent=true distance=16", r"break"),
    "merge_sort": (r"source_merged\[4096\]", r"break"),
    "optical_flow": (r"DATAFLOW", r"\b(gx|gy|gt|sums)\["),
    "saxpy_wide": (r"depth=160 max_widen_bitwidth=512.*assert\(.* % 16 == 0\).*skip_exit_check", r"for .*for "),
    "tiled_gemm": (r"variable=right type=cyclic factor=8", r"ol_min"),
    "seven_points": (r"a_plane1.*store_out_stage\([^}]*out\[", r"store_out_stage\([^}]*if "),
    "unsharp": (r"variable=grey_fifo\w* depth=\d{4}", r"\b(grey|blurred)\["),
    "search": (r"break", r"goto"),
    "columns": (r"variable=tile type=cyclic factor=16", r"fault_code"),
    "energy": (r"variable=squares_fifo depth=512", r"squares\["),
}


@needs_vitis_headers
def test_designs_in_c_simulation(tmp_path):
    """One test, as it builds them all as one program."""
    least = {name: row[0] for name, row in (DESIGNS | hardware_kinds.CALLS).items()}
    projects = {name: emitted(*call_of(name), vendor="amd", counted=name in DESIGNS) for name in least}
    for name, run in simulate_all(projects, tmp_path).items():
        source, report = re.sub(r"//.*", "", next(iter(projects[name].values()))), projects[name]["report.txt"]
        assert run.passed and run.launches == 1, run.log
        assert not least[name] or run.moved <= 1.25 * least[name], name
        assert "goto" not in source and source.count('extern "C"') == 1, name
        wanted, unwanted = SHAPES.get(name, ("", "goto"))
        assert re.search(wanted, source, re.DOTALL) and not re.search(unwanted, source, re.DOTALL), name
        if name in DESIGNS:
            _, interval, line = DESIGNS[name]
            remarks = re.search(rf"{re.escape(line)}.*((?:\n    .*)+)", report)[1]
            assert re.findall(r"\(II\) (\d+)", remarks) == [str(interval)], name
            assert f"and {run.moved:,} global bytes" in report, name


@needs_emulator
@pytest.mark.parametrize("name", DESIGNS)
def test_designs_run_on_the_emulator(name):
    function, *arguments = call_of(name)
    assert agree(function, arguments) == 1


@needs_emulator
def test_stages_that_meet_again_do_not_wait_for_ever_at_their_real_depths(script):
    program = script("""
        import os
        os.environ["CL_CONFIG_CHANNEL_DEPTH_EMULATION_MODE"] = "strict"
        import hardware_kinds, offload
        image = hardware_kinds.below(256, 5, 150)
        print((offload.section(hardware_kinds.unsharp).on("fpga")(image) == hardware_kinds.unsharp(image)).all())
    """)
    assert program(PYTHONPATH=os.pathsep.join(sys.path)).output() == "True"


@needs_device
def test_passes_hold_at_every_small_size():
    kinds, below, floats = hardware_kinds, hardware_kinds.below, hardware_kinds.floats
    agree(kinds.unsharp, *[(below(99, *shape),) for shape in ((9, 9), (0, 9), (1, 1), (2, 9), (9, 2))])
    agree(kinds.two_filters, *[(below(9, n), below(99, n)) for n in (9, 2, 3, 4, 5)])
    agree(
        kinds.seven_points,
        *[(floats(*shape), floats(*shape)) for shape in ((6, 6, 6), (2, 6, 6), (6, 0, 6), (3, 3, 3))],
    )
    agree(kinds.wide_sum, *[[below(99, n) for _ in range(3)] for n in (9, 0, 7, 8)])


@needs_device
def test_a_sticky_fault_is_the_first_and_keeps_its_values():
    out, places = np.zeros(12, np.int32), np.array([0, 1, 700, 3, 900, *[5] * 7], np.int32)
    with pytest.raises(IndexError, match="index 700 .* size 12"):
        section(hardware_kinds.scatter).on("fpga")(out, places, np.ones(12, np.int32))
    assert not out[2:].any()


TABLE = np.arange(20, dtype=np.int16) * 3


@needs_device
def test_a_constant_table_that_changes_becomes_data():
    @section
    def look_up(out, keys):
        for i in parallel_loop(len(out)):
            out[i] = TABLE[keys[i]] + TABLE[2]

    arguments = np.zeros(20, np.int16), np.arange(-20, 0)
    assert "const i16 v_TABLE[20]" in emitted(look_up, *arguments)["look_up.cl"]
    for _ in range(3):
        agree(look_up, arguments)
        TABLE[2] += 1


def test_hints_mean_nothing_elsewhere_and_warn_where_they_cannot_be_followed():
    def gather(out, table, keys):
        on_chip(table)
        for i in parallel_loop(len(out)):
            out[i] = table[keys[i]]

    def crooked(a):
        on_chip(a, banks=3)

    arguments = np.zeros(12), np.arange(12.0), np.arange(12)[::-1]
    kit.assert_agree(section(gather).on("cpu"), gather, arguments)
    assert "`on_chip` cannot be followed (try: `assert` a bound" in emitted(gather, *arguments)["report.txt"]
    for function in (crooked, section(crooked)):
        with pytest.raises(ValueError, match="power of two"):
            function(np.zeros(3))
