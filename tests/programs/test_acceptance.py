"""The acceptance cases, realistic programs and textbook NumPy kernels, against plain Python on each target."""

from functools import cache
from pathlib import Path
from unittest import mock

import check
import kit
import plain
import pytest
from gpu_kit import compile_without_gpu

from offload.driver import Compilation
from offload.ir.heap import Heap

TESTS = Path(__file__).parent
FILES = sorted([*TESTS.glob("cases/*.py"), *TESTS.glob("applications/*.py")])
MODULES = {path: kit.load(path, plain) for path in FILES}
CASES = {f"{path.stem}:{name}": (path, name) for path, module in MODULES.items() for name in check.cases(module)}
ON_FPGA = {"core", "narrow", "knn_hamming", *(p.stem for p, m in MODULES.items() if getattr(m, "STYLE", "") == "loops")}
PROGRAMS = sorted([*TESTS.glob("workloads/*.py"), *TESTS.glob("kernels/*.py"), *TESTS.glob("cliffs/*.py")])


@pytest.fixture
def target(offload_target, path, monkeypatch):
    """On `cpu`, it also has NVRTC build every version of every kernel of what the test compiled."""
    if offload_target == "python" or (offload_target == "fpga" and path.stem not in ON_FPGA):
        pytest.skip("the reference itself, or not a program for hardware")
    monkeypatch.setenv("OFFLOAD_TARGET", offload_target)  # for the threads that a case starts
    with mock.patch.object(Compilation, "generate", autospec=True, side_effect=Compilation.generate) as generate:
        yield offload_target
    for call in [*generate.call_args_list] if offload_target == "cpu" else ():
        program = call.args[0]._optimised
        if program and not program.functions and not any(isinstance(stmt, Heap) for stmt in program.body):
            compile_without_gpu(program)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("path", "name"), CASES.values(), ids=CASES)
def test_case(path, name, target):
    assert check.verdict(path, name, target) is None


@cache
def in_python(path):
    program = kit.load(path)
    return kit.outcome(program.main.on("python"), program.inputs("small"))


@pytest.mark.filterwarnings("ignore::offload.PerformanceWarning")
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: f"{path.parent.name}:{path.stem}")
def test_program(path, target):
    program = kit.load(path)
    kit.assert_same(kit.outcome(program.main.on(target), program.inputs("small")), in_python(path), program.RTOL)
