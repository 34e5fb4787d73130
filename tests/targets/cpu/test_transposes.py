"""Nests that go across the rows of an array: tiles, and squares that are transposed in registers."""

import numpy as np
import pytest
from compiling import lower_call, optimise
from cpu_kit import MACHINES
from kit import assert_agree

from offload import section
from offload.ir.report import Report
from offload.targets.cpu import tuning
from offload.targets.cpu.emit.program import emit
from offload.targets.cpu.schedule import schedule


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    for name, value in {
        "CROSSED_BYTES": 128,
        "TILE_COLUMNS": 48,
        "LEAST_TILED_SIDE": 8,
        "CROSSED_CACHE_BYTES": 0,
    }.items():
        monkeypatch.setattr(tuning, name, value)


def copied(a):
    return a.swapaxes(0, -1).copy()


def turned(a):
    return np.rot90(a).copy()


def hermitian(a):
    return a[: a.shape[1]] + a[: a.shape[1]].conj().T


def heavy(a):
    return np.sqrt(a.T) % 3 / (a.reshape(a.T.shape) + 1) // 0.001


def swapped(a):
    for i in range(a.shape[1]):
        for j in range(i, a.shape[1]):
            a[i, j], a[j, i] = a[j, i], a[i, j] + 1


def writes_first(a):
    for i in range(a.shape[1]):
        for j in range(i + 1):
            a[i, j] += 1
            a[j, i] *= 2
            a[i, j] -= 3


def values(dtype, *shape):
    real, imaginary = 200 * np.random.default_rng(3).random((2, *shape))
    return (real > 100 if dtype is bool else real + 1j * imaginary if dtype is complex else real).astype(dtype)


CASES = [
    (copied, bool),
    (copied, "i2"),
    (turned, "f4"),
    (hermitian, complex),
    (heavy, "f8"),
    (swapped, "i8"),
    (writes_first, "f4"),
]


@pytest.mark.parametrize(("plain", "dtype"), CASES)
def test_tiles_give_numpys_values(plain, dtype):
    compiled = section(plain)
    assert "runs in tiles" in compiled.explain(values(dtype, 40, 30)).verbose
    assert_agree(compiled, plain, *((values(dtype, *shape),) for shape in ((151, 139), (32, 32), (40, 3), (5, 0))))


def test_the_crossed_axis_may_be_any_of_the_outer_ones():
    compiled, a = section(copied), values("f4", 35, 3, 50)
    assert "runs in tiles" in compiled.explain(a).verbose
    assert_agree(compiled, copied, (a,))


def test_a_bad_index_still_raises():
    with pytest.raises(IndexError):
        section(swapped)(values("i8", 40, 50))


@pytest.mark.parametrize("machine", ["SSE", "AVX2", "AVX512"])
def test_a_square_moves_by_whole_rows(machine):
    program = schedule(optimise(lower_call(copied, values("f4", 40, 30)), Report()), MACHINES[machine], Report())
    side = MACHINES[machine].register_bytes // 4
    assert str(emit(program, MACHINES[machine])).count(f"= shufflevector <{side} x float>") >= side * (
        side.bit_length() - 1
    )
