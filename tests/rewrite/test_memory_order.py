"""Memory order and identity in whole programs. `test_conformance.py` has them for each function."""

import numpy as np
import pytest
from compiling import lower_call
from snippets import assert_as_numpy, function_of, run

from offload import CompileError, host, section
from offload.ir import nodes as ir
from offload.ir import walk
from offload.rewrite.library.numpy import nodes


@pytest.mark.parametrize(
    "text",
    [
        "p = a[:, picks] * 2; q = p.reshape(-1); q -= q.min(); p",
        "p = np.concatenate((a.T, b.T)).cumsum(0); p.ravel()[0] = 9; p",
        "p = t.T.sum(1); q = np.ascontiguousarray(p); q += 1; p",
        "p = np.fft.fft(fortran); p.T.ravel()[:] = 0; p",
        "p, _, _ = np.histogram2d(x, y, 3); q = p.ravel(); q /= 7; p",
        "p = np.linalg.matrix_power(s, counts[0] * 0 + 1); p += 1",
        "p = np.float64(a); p += 1; q = b.conj(); q *= 2",
        "p = a.T\nfor k in range(n): p = p + 1 if x[k] > 0 else p.copy()\np.ravel()[0] = 9\np",
        "def touch(p, k):\n    p.ravel()[k] = 9\n    if k: touch(p, k - 1)\np = a[:, picks]; touch(p, n); p",
    ],
)
def test_writes_go_where_numpy_sends_them(text):
    assert_as_numpy(text)


@pytest.mark.parametrize("cut", [np.s_[:], np.s_[:, :, ::2], np.s_[:, :, 1:], np.s_[:, ::-1], np.s_[:, :0]])
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_the_arrays_of_a_long_list_keep_their_layouts(cut, order):
    def mark(arrays):
        for array in arrays:
            array.ravel()[:1] += 1
            array.reshape(-1)[1:2] += 2
            array.T.ravel()[2:3] += 4
        return arrays[7] * 2

    ours, theirs = np.zeros((2, 100, 4, 4), complex)
    got, want = section(mark)(list(ours.transpose(order)[cut])), mark(list(theirs.transpose(order)[cut]))
    assert (ours == theirs).all() and (got == want).all() and got.flags.f_contiguous == want.flags.f_contiguous


def test_a_host_node_sees_numpys_order():
    seen = []

    @host
    def look(p):
        seen.append(p.flags.f_contiguous)

    @section
    def pick(a, columns):
        look(a[:, columns] + 1)

    pick(np.ones((3, 4)), np.array([0, 2]))
    assert seen == [True]


def test_the_order_follows_the_lengths_of_each_call():
    def join(a, b):
        return np.concatenate((a.T, b.T))

    compiled = section(join)
    for shape in (3, 2), (3, 1), (3, 4):
        a = np.ones(shape)
        assert compiled(a, a + 1).strides == join(a, a + 1).strides


def statements(text, kind):
    function, arguments = function_of(text)
    return [stmt for stmt in walk.statements(lower_call(function, *arguments).body) if isinstance(stmt, kind)]


def test_an_order_that_does_not_show_stays_the_quickest():
    def shapes(text):
        return [stmt.array.shape[0].name for stmt in statements(text, ir.Alloc) if stmt.array.rank == 2]

    assert shapes("(a[:, picks] * 2).sum()") == ["a_n0", "a_n0"]
    assert shapes("a[:, picks] * 2") == ["picks_n0", "picks_n0"]


@pytest.mark.parametrize(
    "text",
    [
        "p = t.T\nfor _ in range(n): p = p * 2 + 1\np",
        "p = t[1:, ::2, ::2]\nfor _ in range(n): p = p * 2 + 1\np",
        "t[:, :, :3].reshape(-1, 3) * 2 + 1",
        "strided.T * 2 + 1",
    ],
)
def test_a_steady_order_is_not_chosen_at_run_time(text):
    branches = statements(text, ir.If)
    assert not [inner for stmt in branches for inner in walk.statements(stmt.orelse) if isinstance(inner, ir.Alloc)][1:]
    assert not [inner for stmt in branches for inner in walk.statements(stmt.then) if isinstance(inner, ir.Alloc)]


@pytest.mark.parametrize(
    "text",
    [
        "a[:]",
        "a.view()",
        "a.T.T",
        "a.reshape(a.shape)",
        "x.ravel()",
        "a.conj()",
        "np.asarray(a)",
        "a.real",
        "a.squeeze()",
    ]
    + ["for _ in range(n): a = np.asarray(a)\na", "a if h > 0 else b", "for _ in range(n + 1): a, b = b, a\na"],
)
def test_a_result_is_the_argument_where_numpys_is(text):
    function, arguments = function_of(text)
    result, given = run(text)
    assert (result is given[0]) == (function(*arguments) is arguments[0])


def test_a_recursive_helper_cannot_lose_an_order_that_shows():
    helper = "def power(p, k):\n    if k == 0: return p * 1\n    return power(p, k - 1) * p\n"
    assert_as_numpy(helper + "power(fortran, n).sum()")
    assert run(helper + "power(a, n)")[0].flags.c_contiguous
    with pytest.raises(CompileError, match="lie in memory"):
        run(helper + "power(fortran, n)")


class OnDevice:
    """Stands for a CuPy array, and answers any NumPy function with zeros."""

    __cuda_array_interface__ = None

    def __init__(self, dtype=float, size=3):
        self.dtype, self.size, self.ndim = np.dtype(dtype), size, 0

    def __array_function__(self, function, types, args, keywords):
        return self


@pytest.mark.parametrize(
    ("function", "keywords", "given", "on_device"),
    [
        (np.sort, {}, OnDevice(), True),
        (np.argsort, {"kind": "stable"}, OnDevice(), True),
        (np.argsort, {}, OnDevice(), False),
        (np.linalg.eigh, {}, OnDevice(), False),
        (np.linalg.inv, {}, OnDevice(), False),
        (np.sort, {}, OnDevice(size=0), False),
        (np.sort, {}, OnDevice(np.float32), False),
    ],
)
def test_cupy_answers_only_where_it_agrees_with_numpy(function, keywords, given, on_device):
    checked = nodes._Checked(nodes.catalogue.name_of(function), None, function, [(np.dtype(float), 0)], False)
    if on_device:
        assert checked(given, **keywords) == [given]
    else:
        with pytest.raises(NotImplementedError):
            checked(given, **keywords)
