"""Halves, times, text, foreign byte order, `.flat`, views of other sizes and subclasses, as users write them."""

import math

import ml_dtypes
import numpy as np
import pytest
from kit import assert_agree, outcome
from snippets import function_from

from offload import CompileError, Fixed, RaceError, UFixed, parallel_loop, section
from offload.rewrite.core import formats
from offload.rewrite.scalars import times

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
HALVES = [np.dtype(np.float16), BFLOAT16]


class Track(np.ndarray):
    @property
    def heights(self):
        return self[:, 1]

    def climb(self):
        return self[-1, 1] - self[0, 1]


def samples():
    rng = np.random.default_rng(0)
    gaps = rng.integers(-5000, 90_000, 40).astype("m8[s]")
    stock = np.zeros(5, [("n", ">i4"), ("name", "U6"), ("at", "M8[D]"), ("w", "e"), ("code", "S3")])
    stock["n"], stock["name"], stock["w"], stock["code"] = range(5), ["bolt", "nüt", "", "washer", "12"], 0.1, b"ab"
    return {
        "h": rng.standard_normal((6, 40)).astype(np.float16),
        "b": rng.standard_normal((6, 40)).astype(BFLOAT16),
        "half": np.float16(0.1),
        "when": np.datetime64("1969-12-25T00:00:00") + np.cumsum(gaps),
        "gaps": np.where(np.arange(40) == 7, np.timedelta64("NaT", "s"), gaps),
        "hour": np.timedelta64(1, "h"),
        "day": np.datetime64("1970-01-02"),
        "big": (rng.integers(-999, 999, (4, 6)) / 64).astype(">f8"),
        "counts": rng.integers(0, 4, 9).astype(">i2"),
        "side": np.array(["in", "out", "", "inn", "12"]),
        "word": "out",
        "stock": stock,
        "a": rng.standard_normal((4, 4)),
        "turned": rng.standard_normal((3, 4, 2)).transpose(1, 0, 2),
        "raw": rng.integers(0, 64, 48).astype(np.uint8),
        "track": rng.integers(0, 9, (5, 2)).astype(float).view(Track),
    }


def exactly(value):
    if isinstance(value, tuple | list):
        return list(map(exactly, value))
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, np.asarray(value).astype(object).tolist().__repr__()
    return type(value), repr(value)


def ending(text, target):
    values = samples()
    function, names = function_from(text, values)
    found = outcome(section(function).on(target), [values[name] for name in names], (ValueError, IndexError), True)
    return type(found.error) if found.error else exactly((found.result, found.arguments))


LOOPS = [
    "h * half + 0.3, h.sum(0), h.sum(1), h.mean(), h.max(1), h.argmin()",
    "b * b - 0.1, b.sum(), b.cumsum(1), b + h, np.where(b > 0, b, 0.3)",
    "s = 0.0\nfor v in h[0]: s += v * v\ns, float(s), h[0] @ h[1]",
    "for i in parallel_loop(40): h[0, i] += b[1, i] * 3",
    "np.diff(when) > hour, when - day, gaps / hour, gaps // 7, gaps * 1.5, gaps % hour, np.isnat(gaps)",
    "when.astype('M8[D]'), when.max() - when.min(), gaps.sum(), gaps.max(), when[when >= day], gaps != gaps",
    "last = day\nfor t in when:\n    if t - last > 20 * hour: last = t\nlast, np.searchsorted(when, day)",
    "when[3] = day + np.timedelta64(5, 'm'); gaps[:2] = np.timedelta64('NaT', 's'); when.view(np.int64)[0] = 5",
    "big[1:] += big[:-1]; big * 2, big.copy(), big[counts], big.sum(0), big[0, 0], big.astype('>f4')",
    "for k in parallel_loop(9): big[0, 0] += counts[k]",
    "for k in counts: big[0, k] += 1\ncounts[::2] = -3",
    "side == 'in', side < side[::-1], side[1], side[0] in ('in', 'x'), side[side != ''], side == word",
    "n = 0\nfor s in side: n += len(s) + s.startswith('in')\nside[2] = side[0] + word; n, int(side[4]), side == word",
    "seen = {}\nfor s in side: seen[s] = seen.get(s, 0) + 1\nlist(seen.items()), seen['in']",
    "stock[1]['name'] = 'a long name'; stock['w'] *= 3; stock['at'][2] = day; stock['n'].sum(), stock['code'] == b'ab'",
    "a.flat[::5] += 0.5; turned.flat[[1, -1, 5]] = 7, 8; turned.flat[3] = a.flat[-2]; turned.flat[2:20:3], len(a.flat)",
    "s = 0.0\nfor k, v in enumerate(turned.flat): s = s / 2 + v; turned[-1, -1, -1] = k\na.flat = 1, 2, 3; s",
    "a.flat[16]",
    "w = raw[1:9].view(np.int16); w[1] += raw[3]; raw[5] += 1; w, w.sum(), raw.view('>u4'), raw.view('i2,U1')['f0']",
    "t = a * 2; t.view(np.uint8)[:, 7] &= 127; t, t.view(np.complex128) + 1, (raw + 1).view(np.uint32) // 3",
    "t = np.zeros(4, np.uint32)\nfor i in range(15): t.view(np.uint8)[i + 1] = t[i // 4] % 7 + 1\nt",
    "a.T.view(np.float32)",
    "raw[1:].view(np.int16)",
    "track.heights * 2, track.climb(), track.sum(), track[track > 3], track.T.copy(), np.asarray(track), track",
    "track += 1; t = track\nfor _ in range(len(a)): t = t * 2\nt, np.concatenate((t, t)), type(t) is type(track)",
]


@pytest.fixture
def target(offload_target):
    if offload_target == "fpga":
        pytest.skip("an FPGA refuses these dtypes")
    return offload_target


@pytest.mark.parametrize("text", LOOPS)
def test_programs_agree_with_python(text, target):
    assert ending(text, target) == ending(text, "python")


def test_numpy_runs_what_has_no_loop():
    text = "when.astype('M8[M]'), np.sort(side), np.nextafter(h, 9), h[::2, ::3].sum(), np.median(gaps), side + side"
    assert ending(text, "cpu") == ending(text, "python")


def test_usual_work_calls_no_numpy():
    values = samples()
    for text in (LOOPS[0], LOOPS[4], LOOPS[8], LOOPS[10]):
        function, names = function_from(text, values)
        explained = section(function).on("cpu").explain(*(values[name] for name in names))
        assert "library" not in explained.stage(explained.stages()[0])


@pytest.mark.parametrize("text", ["int(gaps[0])", "when[0] == 1", "when.tolist()", "a[0, 0] = side[4]", "a.flat.index"])
def test_refusals_name_the_line(text):
    with pytest.raises(CompileError, match="snippet"):
        ending(text, "cpu")


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_every_half_and_every_tie(dtype, target):
    @section
    def convert(halves, singles, doubles):
        return halves.copy(), halves.astype(np.float32), singles.astype(halves.dtype), doubles.astype(halves.dtype)

    with np.errstate(all="ignore"):
        halves = np.arange(2**16, dtype=np.uint16).view(dtype)
        wide = halves.astype(np.float64)
        ties = np.concatenate([(wide[1:] + wide[:-1]) / 2, [65520, 2.0**128 - 2.0**119, 1e300, math.inf, 1e-300]])
        near = [np.concatenate([x, np.nextafter(x, 0), np.nextafter(x, 2 * x)]) for x in (ties.astype("f"), ties)]
        for got, want in zip(convert(halves, *near), convert.function(halves, *near)):
            bits, numbers = f"u{want.itemsize}", want == want
            assert np.array_equal(got == got, numbers)
            assert np.array_equal(got.view(bits)[numbers], want.view(bits)[numbers])


@pytest.mark.parametrize(
    "form", [Fixed(64, 48), UFixed(64, 8, "nearest"), Fixed(64, 0, overflow="saturate"), UFixed(80, -3)], ids=repr
)
def test_wide_fixed_point(form):
    cast = section(lambda x: form(x))
    sizes = [0.0, 1e-300, 0.3, 2.0**-9, 2.0**15, 40000.7, 2.0**56, 2.0**63, 2.0**64, 3.3e19, 1e25, 1e308]
    assert all(repr(cast(x)) == repr(form(x)) for size in sizes for x in (size, -size))


def test_times_overflow_where_numpy_says_so(monkeypatch):
    for module in (formats, times):
        monkeypatch.setattr(module, "raises_on_overflow", lambda op: True)
    work = section(lambda a, n, unit: ((a + a) * n).astype(unit)).on("cpu")
    assert work(np.array([3, "NaT"], "m8[s]"), 2, "m8[ms]").astype(str).tolist() == ["12000 milliseconds", "NaT"]
    for count, n in ((3 << 61, 1), (1 << 40, 1 << 40), (1 << 60, 1)):
        with pytest.raises(OverflowError):
            work(np.array([count], "m8[s]"), n, "m8[ms]")


def test_a_subclass_that_overrides_is_refused():
    class Lazy(np.ndarray):
        def sum(self):
            return 0

    with pytest.raises(CompileError, match="Lazy"):
        section(lambda a: a.sum())(np.ones(2).view(Lazy))


def test_section_of_a_bound_method():
    class Counter:
        total = 0

        def add(self, a):
            for i in parallel_loop(len(a)):
                a[i] += self.total
            self.total += 2

    counter, a = Counter(), np.zeros(3)
    add = section(counter.add, name="add")
    add(a), add.on("cpu")(a)
    assert counter.total == 4 and a.tolist() == [2, 2, 2]


@pytest.mark.filterwarnings("ignore::offload.PerformanceWarning")
@pytest.mark.parametrize("dtype", ["f2", "m8[s]"])
def test_only_an_accumulation_may_share_an_element(dtype):
    def total(out, a):
        for i in parallel_loop(len(a)):
            out[0] += a[i]

    def last(out, a):
        for i in parallel_loop(len(a)):
            out[0] = a[i]

    arguments = np.zeros(1, dtype), np.arange(5).astype(dtype)
    assert_agree(section(total), total, arguments)
    with pytest.raises(RaceError):
        section(last)(*arguments)


def test_a_sum_of_times_overflows_as_numpys_does():
    def total(a):
        return a.view("m8[s]").sum().astype(np.int64)

    calls = [(np.array(counts, np.int64),) for counts in ([3 << 61, 3 << 61, -(3 << 61)], [1, 2], [1, -(2**63)], [])]
    assert_agree(section(total), total, *calls, errors=(OverflowError,))
