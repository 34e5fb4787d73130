"""`np.linalg` and `scipy.linalg` on small matrices, compiled without LAPACK."""

import kit
import numpy as np
import pytest
from numpy.linalg import LinAlgError

from offload import CompileError, PerformanceWarning, driver, parallel_loop, section
from offload.testing.tolerance import tolerance_for

pytestmark = pytest.mark.filterwarnings("error::offload.PerformanceWarning")

# Of the eigenvectors of one matrix, as the reference LAPACK gives them.
FIRST_ROW = [-0.7598, 0.5345, -0.3702]


def normal(*shape, dtype=np.float64):
    real, imaginary = np.random.default_rng(len(shape)).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def norms(a):
    return np.linalg.norm(a, axis=(-2, -1))


@section
def factorise(a, b, positive):
    return np.linalg.solve(a, b), np.linalg.inv(a), np.linalg.cholesky(positive), np.linalg.eigh(positive, "U")


@pytest.mark.parametrize(("n", "dtype"), [(3, np.float32), (9, np.complex128)])
def test_backward_errors_are_within_the_promise(n, dtype):
    scales = np.logspace(0, -6, n).astype(dtype)
    a, b = normal(200, n, n, dtype=dtype) * scales, normal(200, n, 1, dtype=dtype)
    positive = a @ a.conj().mT + np.eye(n, dtype=dtype) * 1e-4
    positive = (positive + positive.conj().mT) / 2
    x, inverse, lower, (values, vectors) = factorise.on("cpu")(a, b, positive)
    assert x.dtype == inverse.dtype == lower.dtype == vectors.dtype == dtype and values.dtype == a.real.dtype
    a, lower, vectors = (each.astype(np.complex128) for each in (a, lower, vectors))
    bound = 8 * n * np.finfo(dtype).eps
    assert (norms(a @ x - b) <= bound * norms(a) * norms(x)).all()
    assert (norms(a @ inverse - np.eye(n)) <= bound * norms(a) * norms(inverse)).all()
    assert (norms(lower @ lower.conj().mT - positive) <= bound * norms(positive)).all()
    assert (norms(positive @ vectors - vectors * values[:, None]) <= bound * norms(positive)).all()
    assert (norms(vectors.conj().mT @ vectors - np.eye(n)) <= bound).all()
    assert (np.diff(values) >= 0).all()


@section
def principal_axes(a):
    return np.linalg.eigh(a)


def test_an_ordinary_loop_has_numpys_eigenvectors_where_ties_decide_their_signs():
    def first_rows(stack):
        rows = np.empty(stack.shape[:2])
        for k in range(len(stack)):
            rows[k] = np.linalg.eigh(stack[k])[1][0]
        return rows

    stack = np.random.default_rng(0).integers(-1, 2, (500, 4, 4)).astype(float)
    assert section(first_rows).on("cpu")(stack).tolist() == first_rows(stack).tolist()


def test_eigenvectors_have_lapacks_signs_at_any_scale():
    a = normal(60, 3, 3)
    values, vectors = np.linalg.eigh(a)
    if np.linalg.eigh([[1.0, 0, 0], [2, 3, 0], [4, 5, 7]])[1][0].tolist() != pytest.approx(FIRST_ROW, abs=1e-3):
        pytest.skip("this LAPACK has other signs than the reference")
    for scale in (1.0, 2.0**1000, 2.0**-1000):
        found = principal_axes.on("cpu")(a * scale)
        np.testing.assert_allclose(found.eigenvalues / scale, values, atol=1e-13)
        np.testing.assert_allclose(found.eigenvectors, vectors, atol=1e-11)
    a[7, 1, 0] = np.nan
    with pytest.raises(LinAlgError, match="did not converge"):
        principal_axes.on("cpu")(a)


@section
def solve_each(a, b):
    x, dets, failed = np.empty_like(b), np.empty(len(b)), 0
    for i in parallel_loop(len(b)):
        dets[i] = np.linalg.det(a[i])
        try:
            x[i] = np.linalg.solve(a[i], b[i])
        except np.linalg.LinAlgError:
            x[i] = -1.0
            failed += 1
    return x, dets, failed


def test_singular_matrices_and_nan_in_a_parallel_loop(offload_target):
    a, b = normal(40, 3, 3), normal(40, 3)
    a[1], a[2, 1], a[3, :, 2], a[4], a[5, 1, 0] = 0, 0, 0, [[1, 2, 3], [2, 4, 6], [4, 0, 1]], np.nan
    a[6] = [[0, 1e200, 0], [1e200, 0, 0], [0, 0, 1e-200]]
    with np.errstate(all="ignore"):
        kit.assert_agree(solve_each.on(offload_target), solve_each.function, (a, b), (a[:0], b[:0]), rtol=1e-10)
    assert solve_each.on(offload_target)(a, b)[2] == 4


def test_stacks_broadcast_and_run_in_lanes():
    @section
    def stacked(a, b):
        return np.linalg.solve(a, b), np.linalg.solve(a, b[0, :, 0]), np.linalg.slogdet(a)

    a, b = normal(50, 1, 2, 2, dtype=np.float32), np.arange(30).reshape(5, 2, 3)
    kit.assert_agree(stacked.on("cpu"), stacked.function, (a, b), rtol=1e-6)
    assert "runs in SIMD lanes" in stacked.on("cpu").explain(a, b).verbose
    wrong = (a * 0, b), (a, b[:, :1]), (normal(50, 1, 2, 3), b)
    kit.assert_agree(stacked.on("cpu"), stacked.function, *wrong, errors=(LinAlgError, ValueError))


def test_the_testing_tools_allow_for_the_rounding():
    found = tolerance_for([driver.start(principal_axes, (normal(2, 1, 1),), "cpu")], ())
    assert "small solvers" in found.reasons


def test_sizes_that_depend_on_data():
    @section
    def leading_minors(a, sizes):
        out = np.empty(len(a))
        for i in parallel_loop(len(a)):
            out[i] = np.linalg.det(a[i, : sizes[i], : sizes[i]])
        return out

    kit.assert_agree(leading_minors.on("cpu"), leading_minors.function, (normal(9, 8, 8), np.arange(9)), rtol=1e-10)


def test_large_matrices_go_to_lapack():
    with pytest.warns(PerformanceWarning, match="np.linalg"):
        kit.assert_agree(solve_each.on("cpu"), solve_each.function, (normal(2, 25, 25), normal(2, 25)))


def test_scipys_forms():
    linalg = pytest.importorskip("scipy.linalg")

    @section
    def whiten(a, b):
        for i in parallel_loop(len(b)):
            b[i] = linalg.solve_triangular(linalg.cholesky(a[i]), linalg.solve(a[i], b[i])) * linalg.det(a[i])

    @section
    def banded(a, b):
        for i in parallel_loop(len(b)):
            b[i] = linalg.solve(a[i], b[i], assume_a="banded")

    a, b = normal(9, 2, 2) + 5 * np.eye(2), normal(9, 2)
    calls = (a, b), (-a, b), (a, b * np.nan)
    kit.assert_agree(whiten.on("cpu"), whiten.function, *calls, rtol=1e-12, errors=(LinAlgError, ValueError))
    with pytest.raises(CompileError, match="takes only a, b, check_finite"):
        banded.on("cpu")(a, b)
