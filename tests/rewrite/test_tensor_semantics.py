"""Compiled code gives PyTorch's and JAX's answers for their arrays, or refuses. It needs the libraries, but no GPU."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import pytest

from offload import CompileError, PerformanceWarning, host, parallel_loop, section, task
from offload.rewrite.boundary.tensor_libraries import kind_of

N = 6


@pytest.fixture(params=["torch", "jax"])
def put(request):
    """Makes an array of the library on the CPU."""
    library = pytest.importorskip(request.param)

    def put(a):
        return library.tensor(a) if request.param == "torch" else library.device_put(a, library.devices("cpu")[0])

    put.library = library
    return put


only_torch = pytest.mark.parametrize("put", ["torch"], indirect=True)
only_jax = pytest.mark.parametrize("put", ["jax"], indirect=True)


def arguments(put):
    rng = np.random.default_rng(0)
    return {
        "x": put(rng.random(N, "f4") + 0.5),
        "d": put(rng.random(N) + 0.5),
        "m": put(rng.random((3, N), "f4")),
        "k": put(np.array([4, 1, 5, 1, 3, 2])),
        "j": put(np.array([2**30, 2**30, 5, -7, 3, 2**30], "i4")),
        "u": put(np.array([255, 1, 200, 9, 3, 2], "u1")),
        "b": put(np.arange(N) % 2 == 0),
        "z": put((rng.random(N) + 2j).astype("c8")),
        "n": 1,
    }


def same(ours, theirs):
    if theirs is None:
        assert ours is None
    elif isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs):
            same(*pair)
    else:
        assert bool(kind_of(ours)) == bool(kind_of(theirs))
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=1e-5 if theirs.dtype.kind in "fc" else 0)


def agree(put, function):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    ours, theirs = ([given[name] for name in names] for given in (arguments(put), arguments(put)))
    with warnings.catch_warnings(action="error", category=PerformanceWarning):
        same((section(function).on("cpu")(*ours), ours), (function(*theirs), theirs))


def returning(tmp_path, expressions):
    path, namespace = tmp_path / "generated.py", {"np": np, "math": math}
    path.write_text(f"def run(x, d, m, k, j, u, b, z, n):\n    return ({expressions}),\n")
    exec(compile(path.read_text(), path, "exec"), namespace)
    return namespace["run"]


@pytest.mark.parametrize(
    "expressions",
    [
        "x.std(), x.var(), m.std(0), m.var(axis=-1), m.std(n), x[1:].std(), (x * 2).var()",
        "u.sum(), j.sum(), b.sum(), u.cumsum(0), b.cumsum(0), k.prod(), u.any(), b.all(), x.mean(), m.sum(1)",
        "x.max(), k.min(), k.argmax(), m.argmin(1), k.argsort(), x.clip(0.7, d[0]), k.clip(1.5, 3.5), x.round()",
        "x * k, x + d, x * d[0], x[0] * d, x[0] * d[0], j + k[0], u + j, b + 1, b * 2.5, z * d[1], abs(z), -u, ~b",
        "k / 2, k / k, k * 0.5, k**0.5, j[0] / 3, k // 2, j % 4, 2**k, x**2, 1 / k[0], k[0] + 0.5, k.sum() / len(k)",
        "u + 300, u == -1, u < 256, u * n, u[0] + 1, j == 2.0**30 + 1, x > k, b & (k > 2), u >> 1, x == None",
        "x * np.float64(2), np.float64(2) * x, np.int64(3) * u, x[0] * np.float64(2), np.float32(2) * k[0]",
        "m @ x, x.dot(x), m.T @ m, m.mT, m.reshape(-1, n), m.flatten(), m.ravel(), m.swapaxes(0, 1), m.diagonal()",
        "m.transpose(1, 0), m[:n].squeeze(), z.real * k, z.imag.std(), m.trace(), x.take(k), m.shape, m.ndim",
        "x[k] * k, x[b].std(), m[1, k] * k, m[:, None].sum(0) * k, x[k[0]] * k[1], x[k[1] : k[0]], m[..., 0] / 2",
        "sum(k) / 2, max(k) / 2, min(k[0], k[1]) / 2, sum(v / 2 for v in k), abs(k[0]) / 2, pow(k[0], 0.5)",
        "float(x[0]) * 0.1, int(k[0]) / 3, k[0].item() / 3, math.sqrt(k[0]), x.tolist(), len(range(k[0]))",
        "isinstance(x, np.ndarray), isinstance(x[0], np.floating), isinstance(d[0], float), x.dtype == np.float32",
        "x.dtype == m.dtype, math.prod(k) / 7, (k if n else j)[0] / 2, (k[0] if n else 1) / 3, (1 if n else k[0]) / 3",
    ],
    ids=lambda text: text.partition(", ")[0],
)
def test_expressions(put, tmp_path, expressions):
    agree(put, returning(tmp_path, expressions))


@only_torch
def test_pytorchs_own_spellings(put, tmp_path):
    spellings = "m.sum(dim=1, keepdim=True), x.std(unbiased=False), m.var(0, correction=0), m.transpose(0, 1)"
    agree(put, returning(tmp_path, f"{spellings}, m.T.clone().std(), m.numel(), m[:n].squeeze((0, 1))"))


@only_jax
def test_jaxs_own_spellings(put, tmp_path):
    spellings = "x.size, k.astype(np.float32), x.copy(), x.repeat(2), b.nonzero(), k.mean(), np.sum(j), np.sqrt(k)"
    agree(
        put,
        returning(
            tmp_path,
            f"{spellings}, np.mean(k), round(x[0]), u.clip(0, 300), np.arange(6) * x, np.reshape(k, (2, 3)) / 2",
        ),
    )


@only_torch
@pytest.mark.parametrize(
    "expression",
    """x.size m.max(0) x.max(x) x.sort() x.repeat(2) b.nonzero() x.view(2,3) x.copy() x.astype(int) k.mean() b-b
    m.sum(0,True) x.std(False) m.cumsum() m.transpose() m.flatten(1) m.dot(x)
    x[u] x[u[1]] m[None][0,:,k] x+[1]""".split(),
)
def test_what_pytorch_means_otherwise_is_refused(put, tmp_path, expression):
    with pytest.raises(CompileError, match=r"(?s)generated.py:2.*fix: "):
        section(returning(tmp_path, expression)).on("cpu")(*arguments(put).values())


@only_torch
def test_numpys_functions_see_plain_arrays(put):
    def run(x, k):
        out = np.zeros(len(x), x.dtype)
        out[k[0]] = x[1]
        out += x
        return out, np.std(x), np.sqrt(k), np.add.reduce(k) / 2, out.dot(x), np.where(x > 1, x, 0).std()

    x, k = np.arange(N, dtype="f4"), np.arange(N)
    same(section(run).on("cpu")(put(x), put(k)), run(x, k))


class Pair(NamedTuple):
    first: object
    second: object

    def __rmul__(self, scale):
        return scale / 3


@task
def half(v):
    return v / 2


def sums(x, k, d):
    s, t, count = 0.0, 0, 0
    for i in parallel_loop(len(x)):
        s += k[i] * x[i]
        t = t + k[i]
        if d[i] > 1:
            count += 1
    return s, t / 2, count / 7


def extremes(k):
    best, at = k[0], 0
    for i in parallel_loop(len(k)):
        if k[i] > best:
            best, at = k[i], i
    return best / 2, at


def through_helpers(m, k):
    pair, total = Pair(m[0], k[2]), 0
    for row, v in zip(m, k):
        total = total + row.std() * half(v)
    return total, pair.first.std(), half(pair.second), k[0] * Pair(1, 2)


def taking_turns(x, m):
    a, c = x, m[0]
    for _ in range(3):
        a, c = c * 2, a
    return a.std(), c.var()


def depth(k, i):
    return k[i] if i == 0 else k[i] + depth(k, i - 1)


def recursive(k):
    return depth(k, 3) / 2


def in_lists(k, m):
    picked, rows, sums = [v for v in k if v > 1], [row * 2 for row in m], [0, 0]
    for i in range(len(k)):
        sums[i % 2] += k[i]
    return picked[1] / 2, rows[1].std(), sum(picked) / 2, sums[1] / 2


@host
def spread(x, pair, v=None) -> float:
    return float(x.std() + pair[1].var()) + (v / 3).dtype.itemsize


def with_a_host_node(x, k):
    return spread(x, (1, x[1:] * 2), v=k[0])


def updates(x, d, k):
    y = x * 1
    other = y
    y += d
    y *= k
    return y, other


@pytest.mark.parametrize(
    "function", [sums, extremes, through_helpers, taking_turns, recursive, in_lists, with_a_host_node, updates]
)
def test_programs(put, function):
    agree(put, function)


def scaling(x, k, m):
    for i in parallel_loop(len(x)):
        v = x[i]
        if v < 1:
            v = 1.0
        x[i] = v * k[i]
        m[0, i] += k[i] / 3
    m[1:] *= x.std()
    m[m > 1] = x[0]


def histogram(j, k):
    for i in parallel_loop(len(k)):
        j[k[i]] += 1


def swapping(x):
    x[0], x[1] = x[1], x[0]
    old = x[2]
    x[2] = 0
    return old + 1


def summing_into_the_first(x):
    s = x[0]
    for i in range(1, len(x)):
        s += x[i]
    return s + 0


def writing_through_the_loop(x, d):
    for v in x:
        v *= 2
    s = x.sum()
    s += d[0]
    return s


@only_torch
@pytest.mark.parametrize("function", [scaling, histogram, swapping, summing_into_the_first, writing_through_the_loop])
def test_pytorchs_elements_are_views(put, function):
    agree(put, function)


@only_torch
def test_update_of_a_number_with_two_names_is_refused(put):
    def run(x):
        s = x.sum()
        before = s
        s += 1
        return s - before

    with pytest.raises(CompileError, match="changes both"):
        section(run).on("cpu")(arguments(put)["x"])


@only_torch
def test_tensor_that_takes_turns_with_a_numpy_array(put):
    def smooth(x, then):
        spare = np.zeros(len(x), np.float32)
        for _ in range(3):
            for i in parallel_loop(1, len(x)):
                spare[i] = float((x[i - 1] + x[i]) * 0.5)
            x, spare = spare, x
        return then(x)

    agree(put, lambda x: smooth(x, lambda y: y.sum()))
    for then in (lambda y: y.std(), lambda y: y * np.float64(2)):
        with pytest.raises(CompileError, match="on some paths"):
            section(smooth).on("cpu")(arguments(put)["x"], then)


@only_jax
def test_jax_arrays_are_immutable(put):
    def run(x):
        y = x + 1
        y[0] = 0

    with pytest.raises(TypeError, match="immutable"):
        section(run).on("cpu")(arguments(put)["x"])


@only_torch
def test_default_dtype_is_read_at_each_call(put):
    torch, k, compiled = put.library, arguments(put)["k"], half.on("cpu")
    try:
        for dtype in (torch.float32, torch.float64):
            torch.set_default_dtype(dtype)
            same(compiled(k), k / 2)
    finally:
        torch.set_default_dtype(torch.float32)


@only_jax
def test_weak_jax_arrays(put):
    def run(a, u):
        return a * u

    compiled, u = section(run).on("cpu"), arguments(put)["u"]
    for a in (put.library.numpy.full(N, 2), put.library.numpy.full(N, 2, "i4")):
        same(compiled(put(a), u), a * u)


def test_a_result_that_is_an_argument_is_that_very_array(put):
    x = put(np.ones(3, "f4"))
    assert section(lambda x: x)(x) is x


@only_torch
def test_autograd_sees_writes_and_keeps_the_tensors_that_need_it(put):
    @section
    def clear(x, y):
        x[0] = y[0]

    x, y = put(np.ones(3)), put(np.ones(3))
    clear(x, y)
    assert x._version > 0 == y._version
    section(lambda w: (w * w).sum())(x.requires_grad_()).backward()
    assert x.grad.tolist() == [2, 2, 2]
