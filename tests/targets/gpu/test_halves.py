"""On `cuda`, float16 is converted by the card's instructions, with the bits of the portable formulas."""

import numpy as np
import pytest

import offload
from offload import driver
from offload.targets import load


def convert(a, b, wide):
    return a.astype(np.float32), wide.astype(np.float16), a * b + a, np.where(wide < 0, a, b)


def operands():
    a = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    # Each half, its neighbours in float32, and the ties between two halves.
    wide = a.astype(np.float32).view(np.uint32) + np.array([[0], [1], [0xFFF], [0x1000], [0x1001]], np.uint32)
    return a, np.random.default_rng(0).permutation(a), wide.view(np.float32)


def test_conversions_are_instructions():
    text = "".join(driver.start(offload.section(convert), operands(), "cuda").generate().sources().values())
    assert all(f"{name}_half" in text for name in ("widen", "narrow", "round"))


@pytest.mark.skipif(bool(load("cuda").missing()), reason="no cuda device")
def test_every_half_converts_as_in_numpy():
    with np.errstate(all="ignore"):
        got, want = offload.section(convert).on("cuda")(*operands()), convert(*operands())
    assert all(np.array_equal(x, y, equal_nan=True) for x, y in zip(got, want))
    assert np.array_equal(np.signbit(got[1]), np.signbit(want[1]))
    assert got[0].tobytes() == offload.section(convert).on("cpu")(*operands())[0].tobytes()
    assert got[3].tobytes() == want[3].tobytes()
