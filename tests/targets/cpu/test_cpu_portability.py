"""The generated and the hand-written code compile for the platforms that the tests do not run on."""

from unittest import mock

import pytest
from llvmlite import binding as llvm
from random_lanes import Generator

from offload.ir.report import Report
from offload.targets.cpu import machine, native, toolchain
from offload.targets.cpu.emit.program import emit
from offload.targets.cpu.schedule import schedule


@pytest.mark.parametrize(
    ("triple", "platform", "features", "kind"),
    [
        ("arm64-apple-darwin", "darwin", "+neon", machine.NEON),
        ("aarch64-unknown-linux-gnu", "linux", "+neon", machine.NEON),
        ("x86_64-pc-windows-msvc", "win32", "+sse2", machine.SSE),
        ("x86_64-unknown-linux-gnu", "linux", "+avx512f,+avx512bw,+avx512dq,+avx512vl", machine.AVX512),
    ],
)
def test_code_compiles(triple, platform, features, kind):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple(triple).create_target_machine(features=features)
    except RuntimeError:
        pytest.skip("this build of LLVM lacks the target")
    with mock.patch("sys.platform", platform), mock.patch.object(toolchain, "processor", lambda: (triple, ())):
        sources = [native.source()]
    with mock.patch("offload.targets.cpu.tuning.LANES_GAIN", float("inf")):
        sources += [emit(schedule(Generator(seed).program(), kind, Report()), kind).source for seed in range(3)]
    for source in sources:
        module = llvm.parse_assembly(source)
        module.triple, module.data_layout = triple, str(target.target_data)
        module.verify()
        assert target.emit_object(module)
