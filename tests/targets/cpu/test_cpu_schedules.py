"""What the cpu target decides for typical nests, and that each decision keeps Python's result."""

from unittest import mock

import numpy as np
import pytest
from compiling import lower_call, optimise
from cpu_kit import MACHINES, threads

from offload import parallel_loop, section
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.targets import cpu
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule import schedule
from offload.targets.cpu.statements import LaneLoop

RANDOM = np.random.default_rng(0)


def product(a, b, out):
    for i in parallel_loop(a.shape[0]):
        for j in range(b.shape[1]):
            acc = out[i, j]
            for k in range(a.shape[1]):
                acc += a[i, k] * b[k, j]
            out[i, j] = acc


def nearest(points, centres, out):
    for p in parallel_loop(len(points)):
        best = np.inf
        for c in range(len(centres)):
            distance = 0.0
            for d in range(points.shape[1]):
                distance += (points[p, d] - centres[c, d]) ** 2
            best = min(best, distance)
        out[p] = best


def sparse(starts, columns, x, out):
    for row in parallel_loop(len(out)):
        s = 0.0
        for k in range(starts[row], starts[row + 1]):
            s += x[columns[k]]
        out[row] = s


def escape(c, out):
    for y, x in parallel_loop(c.shape):
        z, n = 0.0, 0
        while n < 30 and abs(z) < 2:
            z, n = z * z + c[y, x], n + 1
        out[y, x] = n


def column_sums(a, out):
    for column in parallel_loop(a.shape[1]):
        s = 0
        for row in parallel_loop(a.shape[0]):
            s += a[row, column]
        out[column] = s


def edges(image, out):
    for y in parallel_loop(image.shape[0]):
        for x in range(image.shape[1]):
            out[y, x] = image[y, max(x - 1, 0)] ^ image[y, min(x + 1, image.shape[1] - 1)]


def checksums(data, table, out):
    for i in parallel_loop(len(out)):
        c = 0
        for j in range(data.shape[1]):
            c = table[(c ^ data[i, j]) & 7] ^ (c >> 1)
        out[i] = c


def rolling_hashes(data, out):
    for i in parallel_loop(len(out)):
        h = 7
        for j in range(data.shape[1]):
            h = (h * 131 + int(data[i, j])) % 1_000_000_007
        out[i] = h


def divisors(a, b, out):
    for i in parallel_loop(len(out)):
        x, y = a[i], b[i]
        while y:
            x, y = y, x % y
        out[i] = x


# Each step of their inner loops waits for an integer from the one before.
CHAINS = [checksums, rolling_hashes, divisors]


def selected_sums(a, out):
    for i in parallel_loop(len(out)):
        out[i] = a[i][a[i] > 0].sum()


def scaled(a, out):
    out[:] = 2 * a


def colours(grey, out):
    for y, x in parallel_loop(grey.shape):
        v = grey[y, x]
        out[y * grey.shape[1] * 3 + 3 * x] = v
        out[y * grey.shape[1] * 3 + 3 * x + 1] = v // 2
        out[y * grey.shape[1] * 3 + 3 * x + 2] = 7


def conjugates(z, out):
    out[:] = np.conj(z[::-1]) + out


def floats(*shape):
    return RANDOM.standard_normal(shape)


def integers(*shape, dtype=int):
    return RANDOM.integers(-9, 9, shape).astype(dtype)


def arguments(function, m, n):
    return {
        product: lambda: (floats(m, 7), floats(7, n), floats(m, n)),
        nearest: lambda: (floats(m, 5), floats(n, 5), floats(m)),
        sparse: lambda: (np.arange(m + 1) * n // 2, integers(m * n), floats(9), floats(m)),
        escape: lambda: (floats(m, n), integers(m, n)),
        column_sums: lambda: (integers(m, n), integers(n)),
        edges: lambda: (integers(m, n, dtype="u1"), integers(m, n, dtype="u1")),
        checksums: lambda: (integers(m, n), integers(8), integers(m)),
        rolling_hashes: lambda: (integers(m, n, dtype="u1"), integers(m)),
        divisors: lambda: (integers(m) * n, integers(m) * 6, integers(m)),
        selected_sums: lambda: (integers(m, n), integers(m)),
        colours: lambda: (integers(m, n, dtype="u1"), integers(m * n * 3, dtype="u1")),
        conjugates: lambda: (floats(m, n) + 1j * floats(m, n), floats(m, n) * 1j),
        scaled: lambda: (floats(m, n), floats(m, n)),
    }[function]()


def scheduled(function, machine="AVX2"):
    """Without the version for large contractions."""
    report = Report()
    program = optimise(lower_call(function, *arguments(function, 9, 11)), report)
    with mock.patch.object(tuning, "MOST_TILED_STATEMENTS", 0):
        program = schedule(program, MACHINES[machine], report)
    return list(walk.statements(program.body)), " ".join(remark.text for remark in report.remarks)


@pytest.mark.parametrize("machine", ["AVX2", "AVX512"])
@pytest.mark.parametrize(
    ("function", "index"),
    [(product, "j"), (nearest, "p"), (sparse, None), (escape, "x"), (column_sums, "column"), (edges, "x")],
)
def test_which_loop_gets_lanes(function, index, machine):
    statements, _ = scheduled(function, machine)
    assert {stmt.index.name for stmt in statements if isinstance(stmt, LaneLoop)} == ({index} if index else set())


@pytest.mark.parametrize("function", CHAINS)
def test_lanes_share_the_wait_of_a_chain(function):
    assert any(isinstance(stmt, LaneLoop) for stmt in scheduled(function)[0])


def test_a_product_is_tiled_and_packed():
    statements, remarks = scheduled(product)
    assert "iterations at a time" in remarks
    assert [stmt.array.name for stmt in statements if isinstance(stmt, ir.Alloc)] == ["b"]


def test_a_repeated_gather_is_packed():
    statements, _ = scheduled(nearest)
    assert [stmt.array.name for stmt in statements if isinstance(stmt, ir.Alloc)] == ["points"]


def test_whole_rows_are_one_loop():
    assert "runs as one loop" in scheduled(scaled)[1]


@pytest.mark.parametrize(
    "function",
    [product, nearest, sparse, escape, column_sums, edges, selected_sums, scaled, colours, conjugates, *CHAINS],
)
def test_schedules_keep_the_result(function):
    compiled = section(function)
    for m, n in [(0, 3), (3, 0), (1, 1), (5, 3), (13, 70), (101, 131)]:
        found = arguments(function, m, n)
        expected = [a.copy() for a in found]
        with threads(3):
            compiled(*found)
        function(*expected)
        np.testing.assert_array_equal(found[-1], expected[-1])


def test_the_source_is_the_same_each_time():
    programs = [optimise(lower_call(product, *arguments(product, 9, 11)), Report()) for _ in range(2)]
    assert cpu.generate(programs[0], Report()).sources() == cpu.generate(programs[1], Report()).sources()


def column_statistics(a, weights):
    return a.sum(axis=0), a.argmax(axis=0), weights @ a[:, 1:], a.min(axis=0).sum()


@pytest.mark.parametrize("shape", [(70, 40), (1027, 67), (30_001, 3)])
def test_columns_are_reduced_in_bands(shape):
    a, weights = (RANDOM.integers(-99, 99, size).astype(float) for size in (shape, shape[0]))
    assert "a band of rows" in section(column_statistics).explain(a, weights).verbose
    with threads(3):
        np.testing.assert_equal(section(column_statistics)(a, weights), column_statistics(a, weights))


def test_long_column_sums_do_not_drift():
    a = np.full((3_000_000, 5), 0.1, np.float32)
    np.testing.assert_allclose(section(lambda a: a.sum(axis=0))(a), a.sum(axis=0, dtype=float), rtol=1e-6)


def warping(series, size, out):
    for s in parallel_loop(len(series)):
        cost = np.zeros((size, size + 1))
        for i in range(1, 4):
            for j in range(1, size + 1):
                cost[i, j] = series[s] * j + min(cost[i - 1, j], cost[i, j - 1])
        out[s] = cost[3, size]


@pytest.mark.parametrize("size", [5, 400])
def test_private_matrices_of_any_size(size):
    series, out, expected = RANDOM.random(11), np.zeros(11), np.zeros(11)
    assert "lanes if its arrays are small" in section(warping).explain(series, size, out).verbose
    section(warping)(series, size, out)
    warping(series, size, expected)
    np.testing.assert_array_equal(out, expected)


def interpolate(image, places, out):
    for p in parallel_loop(len(places)):
        row = int(places[p])
        if 0 < row < len(image) - 9:
            out[p, 0] = image[row - 1, 0] + image[row, 1] * image[row + 1, 2] - image[row + 9, 0]
            out[p, 2] = image[row, 0]


def test_neighbouring_gathers_under_a_mask(monkeypatch):
    monkeypatch.setattr(tuning, "LANES_GAIN", np.inf)
    image, places, (out, expected) = RANDOM.random((30, 3)), RANDOM.uniform(-9, 40, 77), np.zeros((2, 77, 3))
    section(interpolate)(image, places, out)
    interpolate(image, places, expected)
    np.testing.assert_array_equal(out, expected)
