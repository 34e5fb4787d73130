"""Textbook kernels in idiomatic NumPy run unchanged, and give NumPy's results."""

from pathlib import Path

import pytest
from kit import difference, load

KERNELS = sorted((Path(__file__).parent / "kernels").glob("*.py"))


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_kernel_agrees_with_numpy(path):
    kernel = load(path)

    def outcome(target):
        arguments = kernel.inputs("small")
        return kernel.main.on(target)(*arguments), arguments

    assert difference(outcome("cpu"), outcome("python"), kernel.RTOL) is None
