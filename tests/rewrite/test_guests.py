"""Objects of pandas, xarray and SciPy, and buffers, mean in compiled code what they do in Python."""

import ctypes
import mmap
import warnings

import numpy as np
import pytest
from compiling import lower_call
from kit import assert_same, outcome

from offload import CompileError, PerformanceWarning, host, parallel_loop, section
from offload.ir import nodes as ir
from offload.ir import walk

pd, xr, sparse = map(pytest.importorskip, ("pandas", "xarray", "scipy.sparse"))

V = np.random.default_rng(0).standard_normal(12)
GAPS = np.where(np.arange(12) == 3, np.nan, V)
DENSE = np.where(np.arange(63).reshape(9, 7) % 4 == 1, np.resize(V, (9, 7)), 0)
ERRORS = (LookupError, ValueError, TypeError, AttributeError)


def same(got, want, rtol):
    assert type(got) is type(want)
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            same(*pair, rtol)
    elif isinstance(want, pd.Series | pd.DataFrame | pd.Index | xr.DataArray | xr.Dataset):
        assert want.equals(got)
    elif sparse.issparse(want):
        assert (got != want).nnz == 0
    elif isinstance(want, mmap.mmap | ctypes.Array | memoryview | bytearray):
        assert bytes(got) == bytes(want)
    elif not isinstance(want, Exception) and want is not pd.NA:
        assert_same(got, want, rtol)


def agree(function, *makers, in_python=False, rtol=0.0):
    """Each of `makers` gives the arguments of a call. Unless `in_python`, no call has a host node."""
    compiled = section(function)
    for make in makers:
        got, want = (outcome(f, make(), ERRORS, quiet=in_python) for f in (compiled, function))
        same((got.ending, got.arguments), (want.ending, want.arguments), rtol)
        assert has_host_nodes(function, *make()) == in_python


def has_host_nodes(function, *arguments):
    return any(isinstance(s, ir.Host) for s in walk.statements(lower_call(function, *arguments).body))


def series(*args, **keywords):
    return lambda: (pd.Series(*args, **keywords),)


def frame():
    return (pd.DataFrame({"x": V, "y": GAPS, "k": np.arange(12), "name": list("abcdefghijkl")}),)


def total_by_label(s):
    total = 0.0
    for i in range(len(s)):
        total = total * 0.5 + s[i]
    return total


def test_a_subscript_is_a_label(offload_target):
    shuffled, shifted = series(V, index=np.arange(12) * 5 % 12), series(V, index=np.arange(1, 13))
    agree(total_by_label, series(V), shuffled, shifted, series(V[:0]))


def test_labels_of_text_and_negative_labels():
    agree(lambda s: (s["b"], s.at["a"], s.iloc[-1]), series(V[:2], index=["a", "b"]))
    agree(lambda s: s[-1], series(V), series(V[:2], index=[-1, 4]))


def test_python_takes_repeated_labels_and_nullable_numbers():
    agree(lambda s: s[0], series(V[:3], index=[0, 0, 1]), series([None, 1], dtype="Int64"), in_python=True)
    with pytest.warns(PerformanceWarning, match="for each iteration"):
        assert section(total_by_label)(pd.Series([2, 4], dtype="Int64")) == 5


def test_columns_and_cells(offload_target):
    def mix(df):
        out = np.zeros_like(df.x)
        for i in parallel_loop(len(df)):
            out[i] = df["x"][i] + df.k.iloc[i] * df.at[i, "y"] - df.iloc[i, 2] + df.x.values[i]
        return out, df.shape, df.y.to_numpy(), [a * b for a, b in zip(df.x, df["k"])], max(df.k)

    agree(mix, frame)


def test_sums_skip_nan():
    agree(lambda s: (s.sum(), s.mean(), s.count()), series(GAPS), rtol=1e-13)
    agree(lambda s: (s.std(), s.min(), s.sum(skipna=False), np.sum(s)), series(GAPS), in_python=True)


def test_arithmetic_aligns_and_a_loop_over_its_result_is_compiled():
    def spread(a, b):
        gap = (a - b).dropna()
        out = np.empty(len(gap))
        for i in parallel_loop(len(gap)):
            out[i] = gap.iloc[i] * a[i]
        return pd.Series(out, index=gap.index), V + a

    make = lambda: (pd.Series(V), pd.Series(V, index=np.arange(5, 17)))  # noqa: E731
    agree(spread, make, in_python=True)
    with warnings.catch_warnings(action="error"):
        assert "compiled when it is reached" in str(section(spread).explain(*make()))
        section(spread)(*make())


def test_writes_are_pandas_own():
    def running(df):
        column, before = df["x"], df["x"]
        for i in range(1, 3):
            column[i] = column[i - 1] + df.x[i]
        df["x"] = df.k
        return column, before, df.x[2]

    def through_a_view(s):
        s.values[0] = 1.0

    agree(running, frame, in_python=True)
    agree(through_a_view, series(V))


def test_a_list_of_series_grows():
    def last(s):
        kept = [s]
        kept.append(s * 2)
        return kept[1][0], kept[0] is s

    agree(last, series(V), in_python=True)


def test_a_copy_is_made_each_time():
    def twice(df):
        a, b = df.to_numpy(), df.to_numpy()
        a[0, 0] = 9
        return a, b

    agree(twice, lambda: (frame()[0][["x", "k"]],), in_python=True)


def test_a_host_function_may_change_a_frame_that_it_finds():
    [df] = frame()

    @host
    def double():
        df["x"] = df["x"] * 2

    @section
    def before_and_after():
        first = df.x[1]
        double()
        return first, df.x[1]

    assert before_and_after() == (V[1], 2 * V[1])


def test_a_parallel_loop_refuses_what_python_must_do():
    @section
    def centred(s, out):
        for i in parallel_loop(len(s)):
            out[i] = s[i] - s.median()

    with pytest.raises(CompileError, match="do it outside the loop"):
        centred(pd.Series(V), np.empty(12))


def test_xarray(offload_target):
    def scale(data):
        values = data.heat.values
        for i in parallel_loop(data["heat"].shape[0]):
            values[i] *= 2
        return np.asarray(data.heat)[1]

    agree(scale, lambda: (xr.Dataset({"heat": (("a", "b"), DENSE.copy())}),))
    agree(lambda a: (a.mean("x"), a[1]), lambda: (xr.DataArray(GAPS, {"x": V}, "x"),), in_python=True)


@pytest.mark.parametrize("cls", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_products(cls, offload_target):
    def products(a, x, y, block):
        return a @ x, y @ a, a.T.dot(y), block.T @ a.T, a.T.shape, a.nnz, a.data, sparse.issparse(a)

    def given(dense, count=7):
        return lambda: (cls(dense), V[:count], V[: len(dense)], np.outer(V[:7], V[:2]))

    agree(products, given(DENSE), given(DENSE * 0), given(DENSE, 6), rtol=1e-14)


def test_sparse_products_by_rows_have_scipys_bits_and_types():
    kinds = (np.float64, np.float64), (np.float32, np.int8), (np.int8, np.uint8)
    agree(
        lambda a, x: a * x,
        *(lambda a=a, x=x: (sparse.csr_matrix((DENSE * 50).astype(a)), (V[:7] ** 2 * 9).astype(x)) for a, x in kinds),
    )


@pytest.mark.parametrize("form", ["csc", "coo"])
def test_large_products_by_columns(form):
    product, rng = section(lambda a, x: a @ x).on("cpu"), np.random.default_rng(1)
    x, offsets = rng.random(120_000), [-9, 0, 1]
    banded = sparse.dia_array((rng.random((3, len(x))), offsets), (len(x), len(x))).tocsc().asformat(form)
    assert_same(product(banded, x), banded @ x)
    assert_same(product(banded, block := np.outer(x, [1, 3])), banded @ block)
    scattered = banded.tocsr()[rng.permutation(len(x))].asformat(form)
    assert_same(product(scattered, x), scattered @ x, 1e-14)


def test_a_malformed_matrix_raises():
    a = sparse.csr_array(DENSE)
    a.indices[0] = -1
    with pytest.raises(IndexError):
        section(lambda a, x: a @ x)(a, V[:7])


def test_scipy_does_the_rest():
    def changed(a, x):
        a.data[0] = 5.0
        first = a @ x
        a *= 2
        return first, a @ x, a.diagonal(), a.T

    agree(changed, lambda: (sparse.csr_array(DENSE), V[:7]), lambda: (sparse.dia_array(DENSE), V[:7]), in_python=True)


def mapped():
    memory = mmap.mmap(-1, 4)
    memory[:] = b"\x01\x02\x03\x04"
    return (memory,)


def test_buffers():
    def double(b):
        for i in range(len(b)):
            b[i] = b[i] * 2
        return b[-1], np.asarray(b)

    views = (lambda: (memoryview(V.copy()),), lambda: (memoryview(bytearray(b"\xff")),), lambda: (bytearray(b"ab"),))
    agree(double, mapped, *views, lambda: ((ctypes.c_int8 * 2)(100, 2),))
    agree(lambda b: np.frombuffer(b, np.int16).sum(), mapped)


def test_a_map_can_be_closed_after_the_call():
    with mapped()[0] as memory:
        assert section(lambda b: b[1])(memory) == 2


@pytest.mark.parametrize("mode", list(np._CopyMode))
def test_numpys_modes_of_copying_as_scipy_passes_them(mode):
    def cleared(x):
        np.array(x, copy=mode)[0] = 0

    agree(cleared, lambda: (V.copy(),))


def test_an_object_that_converts_itself():
    class Signal:
        def __array__(self, dtype=None, copy=None):
            return V

    assert section(lambda x: np.asarray(x).max())(Signal()) == V.max()


def test_a_second_process_starts_warm_and_imports_only_what_the_user_did(script):
    start = script("""
        import io, sys
        import numpy as np, pandas as pd
        from tqdm import trange
        from offload import section

        @section
        def total(df, log):
            return sum(df.x[i] for i in trange(len(df), file=log))

        print(total(pd.DataFrame({"x": np.arange(4)}), io.StringIO()), "offload.driver" in sys.modules)
        assert not {"xarray", "rich", "torch", "jax"} & set(sys.modules)
        """)
    assert [start(OFFLOAD_VERIFY="").output() for _ in range(2)] == ["6 True", "6 False"]
