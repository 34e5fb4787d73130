"""`offload.testing.compare`."""

import array
import collections
import math
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest

from offload import TargetUnavailable, host, parallel_loop, section, task, variant
from offload.testing import compare
from offload.testing.differences import Differences, ulps
from offload.testing.tolerance import Tolerance
from offload.testing.trials import Trial
from offload.testing.values import copied

CPU = ["cpu"]
COUNTS = np.zeros(2)


def double(x):
    return 2 * x


@variant(of=double, target="cpu")
def double_wrongly(x):
    return np.nextafter(2 * x, np.inf) if x == 3 else 2 * x


@task
def doubled(out, a):
    out[:] = 0
    for i in parallel_loop(len(a), name="twice"):
        out[i] = double(a[i])


def failure(function, *args, **options):
    with pytest.raises(AssertionError) as raised:
        compare(function, *args, targets=CPU, **options)
    return str(raised.value)


def test_right_code_passes_on_every_target_and_leaves_its_arguments(offload_compare):
    @section
    def shift(a, b, by=0.0):
        a[:] = b + by
        return a[0], a[1:]

    a = np.arange(6.0)
    assert offload_compare(shift, a[1:], a[-2::-1], by=0.5)[0] == 4.5
    assert a.tolist() == [0, 1, 2, 3, 4, 5]


def test_one_ulp_is_found_with_its_place_and_its_node():
    @section
    def run(a, out):
        a += 0
        spare = np.empty_like(a)
        for _ in range(2):
            doubled(spare, a)
        out[:] = spare

    text = failure(run, np.arange(5.0), np.zeros(5))
    assert "argument out[3]: got 6.000000000000001, plain Python gives 6.0, 1 ulp apart (1 of 5 elements" in text
    assert "the comparison is exact" in text
    assert f"first node that diverged: loop@{run.graph.line + 3} > doubled > twice" in text
    compare(run, np.arange(5.0), np.zeros(5), targets=CPU, rtol=1e-15)


@section
def countdown(a, n):
    a[n] = double(a[n])
    if n > 0:
        countdown(a, n - 1)


def test_the_node_is_found_in_a_section_that_calls_itself():
    assert "first node that diverged" in failure(countdown, np.arange(4.0), 3)


@dataclass
class Counter:
    total: float

    @section
    def add(self, x):
        self.total += double(x)


def test_fields_methods_and_plain_functions():
    def drives(a):
        doubled(a, a + 3)

    assert "argument self.total: got" in failure(Counter(0.0).add, 3.0)
    assert "argument a[0]" in failure(drives, np.zeros(2))
    assert "the result: got" in failure(lambda x: double(x), 3.0)


def test_globals_are_compared_and_put_back():
    @section
    def count(x):
        COUNTS[1] += double(x)

    compare(count, 1.0, targets=CPU)
    assert "global COUNTS[1]" in failure(count, 3.0)
    assert COUNTS.tolist() == [0, 0]


def test_exceptions():
    @section
    def pick(a, x):
        return a[int(double(x) > 6) + 2]

    assert isinstance(compare(pick, np.zeros(2), 3.0, targets=CPU), IndexError)
    assert "it raises IndexError" in failure(pick, np.zeros(3), 3.0)
    with pytest.raises(TypeError):
        compare(pick, targets=CPU)
    with pytest.raises(TargetUnavailable):
        compare(pick, np.zeros(2), 3.0, targets=["gpu"])


def test_a_refusal_fails():
    @section
    def racy(a):
        for i in parallel_loop(1, len(a)):
            a[i] = a[i - 1]

    assert "was refused on cpu:\nRaceError" in failure(racy, np.arange(4))


def test_what_is_printed_counts(capsys):
    @host
    def show(x):
        print(x)

    assert "the printed text" in failure(section(lambda x: show(double(x))), 3.0)
    assert capsys.readouterr().out == ""


def parallel_sum(a):
    total = 0.0
    for i in parallel_loop(len(a)):
        total += a[i]
    return total


def ordered_sums(a):
    for i in parallel_loop(len(a)):
        total = 0.0
        for k in range(3):
            total += a[i] * k
        a[i] = total


def parallel_maximum(a):
    best = 0.0
    for i in parallel_loop(len(a)):
        best = max(best, a[i] + 1)
    return best


@pytest.mark.parametrize(
    "function, reasons",
    [
        (parallel_sum, ("reordered sums",)),
        (lambda a: a.sum(), ("reordered sums",)),
        (lambda a: np.exp(a), ("maths functions",)),
        (lambda a: math.sqrt(abs(a[0])) + a**2, ()),
        (ordered_sums, ()),
        (parallel_maximum, ()),
    ],
)
def test_the_tolerance_follows_from_the_code(function, reasons):
    a = np.random.default_rng(0).standard_normal(5000).astype(np.float32)
    trial = Trial.of(section(function), [a], {})
    assert trial.tolerance(trial.run("cpu")).reasons == reasons
    compare(trial.function, a, targets=CPU)


def test_an_override_can_ask_for_exactness():
    assert "ulp apart" in failure(parallel_sum, np.random.default_rng(0).standard_normal(5000), rtol=0)


def test_copies_keep_overlap_strides_and_flags():
    base = np.arange(24.0).reshape(4, 6)
    fixed = np.broadcast_to(base[0], (3, 6))
    odd = np.zeros(17, np.uint8)[1:].view(np.float64)
    lock = threading.Lock()
    originals = [base[::-1, ::2], base.T, fixed, odd, base[:0]]
    *copies, holder = copied([*originals, Counter({"a": originals[0], "lock": lock})])
    for new, old in zip(copies, originals):
        assert np.array_equal(new, old) and not np.shares_memory(new, base)
        assert (new.strides, new.flags.writeable, new.flags.aligned) == (
            old.strides,
            old.flags.writeable,
            old.flags.aligned,
        )
    copies[1][0, 0] = -1
    assert copies[0][-1, 0] == copies[2][2, 0] == -1
    assert holder.total["a"] is copies[0] and holder.total["lock"] is lock


@pytest.mark.parametrize(
    "got, want, found",
    [
        (np.array([np.nan, np.inf]), np.array([np.nan, np.inf]), None),
        (np.float32(0), 0.0, None),
        (np.array([1.0, 5.0]), np.array([1.0, np.inf]), "x[1]: got 5.0, plain Python gives inf"),
        (np.float32(1), np.float64(1), "x: got 1.0 (float32)"),
        (np.uint8(44), 300, "x: got np.uint8(44)"),
        (np.array([10**17]), np.array([10**17 + 1]), "x[0]"),
        (np.zeros(3), np.zeros((3, 1)), "x: got float64[3], plain Python gives float64[3, 1]"),
        (np.ones(1, [("m", "f4")]), np.zeros(1, [("m", "f4")]), "x['m'][0]"),
        ((1, None), (1, 2), "x[1]: got None"),
        ((1,), [1], "x: got (1,)"),
    ],
)
def test_differences(got, want, found):
    text = Differences(Tolerance(rtol=1e-3)).first("x", got, want)
    assert text is None if found is None else text.startswith(found)


def test_ulps_cross_zero():
    tiny = np.nextafter(np.float32(0), np.float32(1))
    assert ulps(-tiny, tiny) == 2


@pytest.mark.parametrize(
    "extra",
    [
        sys.__stderr__,
        threading.Thread(),
        collections.deque([np.zeros(2)]),
        array.array("d", [math.nan]),
        np.array(["NaT"], "datetime64[s]"),
        np.array([None, np.zeros(3)], object),
    ],
    ids=lambda extra: type(extra).__name__,
)
def test_fields_that_compiled_code_never_touches_may_hold_anything(extra):
    @dataclass
    class Model:
        weights: np.ndarray
        extra: object

        @section
        def total(self):
            return self.weights[0] + self.weights[1]

    assert compare(Model(np.ones(2), extra).total, targets=CPU) == 2


def test_arrays_of_other_things_than_numbers_can_differ():
    assert Differences(Tolerance()).first("names", np.array(["a", "b"]), np.array(["a", "c"]))
