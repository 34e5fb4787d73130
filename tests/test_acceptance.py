"""The acceptance cases, programs and workloads, against plain Python on each target."""

from pathlib import Path

import check
import kit
import plain
import pytest

import offload

TESTS = Path(__file__).parent
FILES = [
    path
    for folder in ("acceptance/cases", "acceptance/programs", "workloads")
    for path in sorted(TESTS.glob(f"{folder}/*.py"))
]
CASES = {f"{path.stem}:{name}": (path, name) for path in FILES for name in check.cases(kit.load(path, plain))}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("target", ["cpu", "opencl", "cuda"])
@pytest.mark.parametrize("case", CASES)
def test_case(case, target, monkeypatch):
    if target not in offload.available_targets():
        pytest.skip(f"{target} does not run here")
    monkeypatch.setenv("OFFLOAD_TARGET", target)
    assert check.verdict(*CASES[case], target) is None
