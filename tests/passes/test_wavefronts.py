"""Nests whose diagonals are parallel, with tiles small enough to check against plain Python."""

import math
import os
import random

import numpy as np
import pytest
from cpu_kit import threads
from gpu_kit import launches, on_devices
from kit import assert_agree, load

from offload import section
from offload.targets.cpu import tuning
from offload.targets.gpu import tuning as gpu_tuning


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    for name, value in {"BAND_WORK": 20, "TILE_ROW_WORK": 20, "LEAST_WAVE_ROWS": 2, "WAVE_SLACK": 1}.items():
        monkeypatch.setattr(tuning, name, value)
    monkeypatch.setattr(tuning, "WAVE_SLOPES", 2)
    monkeypatch.setattr(gpu_tuning, "WAVE_STEP_ELEMENTS", 1)


def dither(a, b):
    rows, columns = a.shape
    for y in range(rows):
        for x in range(columns):
            b[y, x] = 1.0 if a[y, x] > 0.5 else 0.0
            error = a[y, x] - b[y, x]
            if x + 1 < columns:
                a[y, x + 1] += error * 0.4375
            if y + 1 < rows and x > 0:
                a[y + 1, x - 1] += error * 0.1875


def best_alignment(a, b):
    best, where = 0.0, (0, 0)
    for i in range(1, len(a)):
        a[i, 0] = i % 3
        for j in range(1, a.shape[1]):
            a[i, j] = max(0.0, a[i - 1, j - 1] + (2 if b[i, j] > 0.7 else -1), a[i - 1, j] - 1, a[i, j - 1] - 1)
            if a[i, j] > best:
                best, where = float(a[i, j]), (i, j)
    return best, where


def one_row(a, b):
    row = np.arange(a.shape[1] + 1)
    for i in range(len(a)):
        corner, row[0] = row[0], i + 1
        for j in range(a.shape[1]):
            corner, row[j + 1] = row[j + 1], min(row[j + 1] + 1, row[j] + 1, corner + (a[i, j] < b[i, j]))
    return row


def with_borders_inside(a, b):
    changes = 0
    for i in range(len(a)):
        for j in range(a.shape[1]):
            if i == 0:
                a[i, j] = j
            elif b[i, j] < 0.8:
                a[i, j] = 1 + min(a[i, max(j - 1, 0)], a[i - 1, j])
                changes += 1
    return changes


def banded(a, b):
    for i in range(1, len(a)):
        total = 0.0
        for j in range(max(1, 2 * i - 40), min(a.shape[1], i + 50)):
            total += b[i, j]
            a[i, j] = total + min(a[i - 1, j], a[i, j - 1])
        b[i, 0] = total


def arrival(left, up, cost):
    return min(left, up) + cost if abs(left - up) > cost else (left + up + math.sqrt(cost)) / 2


def backwards(a, b):
    for i in range(len(a) - 2, -1, -1):
        for j in range(a.shape[1] - 2, 0, -1):
            if (new := arrival(a[i, j + 1], a[i + 1, j - 1], b[i, j])) < 3 * a[i, j]:
                a[i, j] = new


def relax(a, b):
    for _ in range(a.shape[1] // 12):
        for i in range(1, len(a) - 1):
            for j in range(1, a.shape[1] - 1):
                a[i, j] = 0.25 * (a[i - 1, j + 1] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) + b[i, j]


def reads_the_whole_row(a, b):
    for i in range(1, len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] = a[i, j - 1] / 2 + a[i - 1, a.shape[1] - j]


def sums_in_order(a, b):
    total = 0.0
    for i in range(1, len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] = (a[i, j - 1] + a[i - 1, j]) / 2
            total += a[i, j]
    return total


def raises_midway(a, b):
    for i in range(1, len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] = a[i, j - 1] + a[i - 1, j]
            if a[i, j] > 1e20:
                raise ValueError("too large")


def grids(*shape):
    return tuple(np.random.default_rng(7).random((2, *shape)))


def is_wavefront(compiled, arguments):
    return "runs as a wavefront" in compiled.explain(*arguments).verbose


@pytest.mark.parametrize("plain", [dither, best_alignment, one_row, with_borders_inside, banded, backwards, relax])
def test_a_wavefront_gives_pythons_bits_on_any_number_of_threads(plain):
    compiled = section(plain)
    assert is_wavefront(compiled, grids(9, 9))
    for count, shape in ((1, (23, 61)), (2, (51, 97)), (5, (70, 163)), (2, (2, 90)), (2, (0, 5)), (2, (40, 2))):
        with threads(count):
            assert_agree(compiled, plain, grids(*shape))


@pytest.mark.parametrize("plain", [reads_the_whole_row, sums_in_order, raises_midway])
def test_other_nests_keep_their_order(plain):
    compiled = section(plain)
    assert not is_wavefront(compiled, grids(9, 9))
    assert_agree(compiled, plain, grids(60, 90), errors=ValueError)


def test_overlapping_arguments_nan_and_an_error_in_the_middle():
    compiled, (found, costs) = section(backwards), grids(60, 90)
    expected = found.copy()
    compiled(found[:-3, 5:], found[3:, :-5])
    backwards(expected[:-3, 5:], expected[3:, :-5])
    np.testing.assert_array_equal(found, expected)
    found[20, 30] = np.nan
    assert_agree(compiled, backwards, (found, costs))
    costs[20, 29] = -1.0
    with pytest.raises(ValueError, match="math domain|nonnegative"):
        compiled(found, costs)
    with pytest.raises(IndexError):
        compiled(*grids(60, 90)[:1], np.ones((60, 50)))


def random_nest(rng):
    def cell(name):
        return f"{name}[i + {rng.randint(-2, 2)}, j + {rng.randint(-3, 3)}]"

    def statement():
        store = f"{cell(rng.choice('aab'))} = 0.3 * ({cell('a')} + {cell(rng.choice('ab'))} + s)"
        return rng.choice(
            [store, store, f"if {cell('b')} > 0.4: {store}", f"if j > 4: {store}", f"s = {cell('a')} - s / 2"]
        )

    rows = rng.choice(["2, n", "n - 1, 1, -1"])
    columns = rng.choice(["3, m", "m - 1, 2, -1", "3, m, 2", "3, min(m, 2 * i)", "max(3, i), m", "3, m - i"])
    before = rng.choice(["s = 0.5", "s = a[i - 1, 2]", "s = a[i, 3] = i / 64"])
    after = rng.choice(["pass", "b[i, m] = s", "a[i, m - 1] += s"])
    body = "".join(f"            {statement()}\n" for _ in range(rng.randint(1, 3)))
    return (
        "def main(a, b):\n    n, m = len(a) - 2, a.shape[1] - 3\n"
        f"    for i in range({rows}):\n        {before}\n        for j in range({columns}):\n{body}"
        f"            a[i, j] += a[i, j - 2] / 8\n        {after}\n"
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("OFFLOAD_FUZZ_EXAMPLES", "3"))))
def test_random_nests(seed, tmp_path):
    (path := tmp_path / "nest.py").write_text(random_nest(random.Random(seed)))
    plain = load(path).main
    with threads(3):
        assert_agree(section(plain), plain, grids(67, 190))


@on_devices
def test_a_device_runs_tiles_in_shared_memory(target):
    with launches() as seen:
        assert_agree(section(banded).on(target), banded, grids(70, 100))
    assert any("a_window" in repr(code.body) for code in seen)
