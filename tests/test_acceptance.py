"""The acceptance cases, and realistic programs, against plain Python on each target."""

from pathlib import Path

import check
import kit
import plain
import pytest

TESTS = Path(__file__).parent
CASES = {
    f"{path.stem}:{name}": (path, name)
    for path in sorted(TESTS.glob("acceptance/*/*.py"))
    for name in check.cases(kit.load(path, plain))
}
WORKLOADS = sorted(TESTS.glob("workloads/*.py"))


@pytest.fixture
def target(offload_target, monkeypatch):
    if offload_target in ("python", "fpga"):
        pytest.skip("the reference itself, or held in test_fpga")
    monkeypatch.setenv("OFFLOAD_TARGET", offload_target)  # for the threads that a case starts
    return offload_target


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_case(case, target):
    assert check.verdict(*CASES[case], target) is None


@pytest.mark.parametrize("path", WORKLOADS, ids=lambda path: path.stem)
def test_workload(path, target, offload_compare):
    program = kit.load(path)
    offload_compare(program.main, *program.inputs("small"))
