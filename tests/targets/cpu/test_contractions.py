"""Contractions run in tiles however they are spelt, and a matrix and its transpose share a pass."""

import numpy as np
import pytest
from cpu_kit import threads
from kit import assert_agree

from offload import parallel_loop, section
from offload.targets.cpu import tuning

RANDOM = np.random.default_rng(0)


def whole(*shape, dtype=float):
    """Small whole numbers, whose sums are exact in any grouping."""
    return RANDOM.integers(-9, 9, shape).astype(dtype)


def real(*shape):
    return RANDOM.standard_normal(shape)


def remarks(function, *arguments):
    return section(function).explain(*arguments).verbose


@pytest.fixture
def small_tiles(monkeypatch):
    """So that small arrays have several tiles, and several blocks of depth."""
    least = dict.fromkeys(("LEAST_TILED_WORK", "LEAST_GATHERED", "SPLIT_ELEMENTS"), 1)
    for name, value in {"TILE_SIDE": 64, "TILE_DEPTH": 8, **least}.items():
        monkeypatch.setattr(tuning, name, value)


def depth_first(c, a, b):
    for k in range(a.shape[1]):
        for j in range(b.shape[1]):
            for i in range(a.shape[0]):
                c[i, j] += a[i, k] * b[k, j]


def lower_triangle(c, a, b):
    for i in range(len(a)):
        c[i, :i] *= 0.3
        for k in range(a.shape[1]):
            c[i, :i] += 1.7 * a[i - 1, k] * a[:i, k]


def distances(c, a, b):
    for i in range(len(a)):
        for j in range(i + 3, b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += abs(a[i, k] - b[k, j])
            c[i, j] = total


def nearest_so_far(c, a, b):
    """Rows and columns both keep their order."""
    best = np.inf
    for i in range(len(a)):
        for j in range(b.shape[1]):
            total = b[0, j]
            for k in range(a.shape[1]):
                total = max(total, a[i, k] + b[k, j])
            best = min(best, total)
            c[i, j] = best
    return best


@pytest.mark.parametrize("function", [depth_first, lower_triangle, distances, nearest_so_far])
def test_a_users_loops_keep_their_bits(function, small_tiles):
    shapes = (75, 19, 83), (17, 8, 17), (1, 1, 1), (20, 0, 20), (0, 9, 0)
    calls = [(real(m, n), real(m, k), real(max(k, 1), n)) for m, k, n in shapes]
    calls[1][1][3, 4] = np.nan
    assert "runs in tiles" in remarks(function, *calls[0])
    with threads(3):
        assert_agree(section(function), function, *calls)


def upper_triangle(x):
    out = np.zeros((x.shape[1], x.shape[1]))
    for i in range(x.shape[1]):
        out[i, i:] = x[:, i] @ x[:, i:] / 2
        out[i:, i] = out[i, i:]
    return out


def one_row_products(cube, basis):
    return cube[:, :, None, :] @ basis


def batched(a, b):
    return np.einsum("bkil,bklj->bij", a, b)


def nearest(points, centres):
    return ((points[:, None] - centres) ** 2).sum(-1).argmin(1)


def integers(a, b):
    return a @ b


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (upper_triangle, [whole(21, 90)]),
        (one_row_products, [whole(9, 11, 13) + 1j * whole(9, 11, 13), whole(13, 21) - 1j * whole(13, 21)]),
        (batched, [whole(2, 5, 19, 3, dtype=np.float32), whole(2, 5, 3, 37, dtype=np.float32)]),
        (nearest, [whole(70, 12), whole(81, 12)]),
        (integers, [whole(30, 40, dtype=np.int8)[::-1, ::2], whole(20, 70, dtype=np.int8)]),
    ],
)
def test_numpys_spellings(function, arguments, small_tiles):
    assert "runs in tiles" in remarks(function, *arguments)
    with threads(3):
        assert_agree(section(function), function, arguments)


def test_an_operand_that_is_written_is_not_tiled(small_tiles):
    def run(compiled):
        c = whole(20, 20) * 0 + np.eye(20, k=1)
        compiled(c, c, np.ones((20, 20)) / 8)
        return c

    np.testing.assert_equal(run(section(depth_first)), run(depth_first))


def test_a_start_that_earlier_rows_decide_and_a_clamped_range_keep_their_loops(small_tiles):
    def chained(c, a):
        start = 0.0
        for i in range(len(a)):
            for j in range(len(a)):
                total = start
                for k in range(a.shape[1]):
                    total += a[i, k] * a[j, k]
                c[i, j] = total
            start += 1
        for i in range(len(a)):
            c[i, : 2 * i] += a[: 2 * i] @ a[i]

    assert_agree(section(chained), chained, (whole(20, 20), whole(20, 9)))


def test_an_error_after_the_depth_is_raised(small_tiles):
    def scattered(a, places):
        out = np.zeros((len(a), len(a)))
        for i in parallel_loop(len(a)):
            for j in range(len(a)):
                total = a[i] @ a[j]
                out[i, places[j]] = total
        return out

    a, places = whole(20, 9), np.arange(20)
    assert "runs in tiles" in remarks(scattered, a, places)
    assert_agree(section(scattered), scattered, (a, places), (a, places + 1), errors=(IndexError,))


def test_two_products_in_one_nest_have_the_same_bits_on_any_number_of_threads():
    def gated(x, u, w):
        return np.einsum("ik,kj->ij", x, u) * np.einsum("ik,kj->ij", x[:, 1:], w)

    compiled, arguments = section(gated), (real(180, 41), real(41, 150), real(40, 150))
    with threads(1):
        alone = compiled(*arguments)
    with threads(8):
        np.testing.assert_equal(compiled(*arguments), alone)


def layers(a, w):
    for _ in range(3):
        a = np.minimum(a @ w, 1.0) @ w[:, ::-1].T
    return a, w.T @ w


def test_products_of_middling_size_run_on_the_pool():
    a, w = real(130, 101), real(101, 101)
    assert "of middling size" in remarks(layers, a, w)
    assert_agree(section(layers), layers, (a, w), rtol=1e-13)
    with threads(1):
        alone = section(layers)(a, w)[0]
    with threads(3):
        np.testing.assert_equal(section(layers)(a, w)[0], alone)


def gradient_steps(a, x, b):
    loss = 0.0
    for _ in range(2):
        residual = np.minimum(a @ x - b, 3.0)
        loss += residual.sum()
        x = x - np.sign(a.T @ residual)
    return x, loss


def side_by_side(a, x, b):
    return b @ a, a @ x


def reversed_between(a, x, b):
    return a.T @ (a @ x)[::-1]


def centred_between(a, x, b):
    y = a @ x
    return a.T @ (y - y.max())


@pytest.mark.parametrize(
    ("function", "shares"),
    [(gradient_steps, True), (side_by_side, True), (reversed_between, False), (centred_between, False)],
)
def test_a_matrix_and_its_transpose_share_a_pass(function, shares, small_tiles):
    calls = [(whole(m, n), whole(n), whole(m)) for m, n in ((2051, 37), (67, 2100), (3, 70_001), (5, 3), (70, 0))]
    assert ("shares one pass" in remarks(function, *calls[0])) is shares
    with threads(3):
        assert_agree(section(function), function, *calls)


def test_a_one_row_matrix_fuses_as_a_vector_does():
    def scores(query, table):
        return query @ table.T / (table * table).sum(axis=1)

    query, table = whole(1, 37), whole(301, 37)
    assert "several rows side by side" in remarks(scores, query, table)
    assert_agree(section(scores), scores, (query, table), (whole(2, 37), table))


def test_an_element_that_is_overwritten_in_place_gets_its_function_in_lanes():
    def normalise(x, shift):
        total = 0.0
        for i in range(len(x) - shift):
            x[i] = np.sqrt(x[i]) / (1 + np.sqrt(x[i] + 1))
            total += x[i + shift]
        return total

    def in_place(x):
        return normalise(x, 0)

    assert "a chunk at a time" in remarks(in_place, np.arange(700.0))
    assert_agree(section(in_place), in_place, (np.arange(700.0),))
    assert_agree(section(normalise), normalise, (np.arange(700.0), 1))
