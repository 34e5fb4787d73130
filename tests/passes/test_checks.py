"""The common passes keep Python's results and errors, and take checks out of loops."""

import linecache
import random

import numpy as np
import pytest
import random_nests
from loop_kinds import KINDS, floats, integers
from optimised import Optimised

from offload import parallel_loop
from offload.ir import nodes as ir
from offload.ir.editing import has_fallback


def from_source(text, name):
    filename = f"<{name}>"
    linecache.cache[filename] = len(text), None, text.splitlines(True), filename
    scope = {"np": np, "__name__": name}
    exec(compile(text, filename, "exec"), scope)
    return scope["nest"]


def check_random_nest(seed):
    rng = random.Random(seed)
    text = random_nests.source(rng)
    print(text)
    arrays = (np.ones(length, np.int64) for length in (4, 5, 6, 7))
    optimised = Optimised(from_source(text, f"nest{seed}"), *arrays, 4, 1)
    return sum(optimised.agrees(*random_nests.arguments(rng)) is not None for _ in range(25))


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_random_nests(first):
    assert sum(check_random_nest(seed) for seed in range(first, first + 10))


def shortened(args):
    """The call with each array in turn one element too short along each axis."""
    for position, arg in enumerate(args):
        for axis in range(np.ndim(arg)):
            if arg.shape[axis] > 2:
                yield *args[:position], np.delete(arg, -1, axis), *args[position + 1 :]


@pytest.mark.parametrize("name", KINDS)
def test_checks_leave_inner_loops(name):
    function, arguments = KINDS[name]
    optimised = Optimised(function, *arguments(6))
    few, many = (optimised.agrees(*arguments(n)) for n in (6, 12))
    assert many <= few * (2.2 if name in ("wavefront", "tiled") else 1)  # once for each diagonal or tile
    for args in [arguments(2), arguments(3), *shortened(arguments(5))]:
        if optimised.lowered.guards(*args):
            optimised.agrees(*args)


def copy_prefix(a, b, n):
    for i in range(n):
        b[i] = a[i]


def test_an_early_check_needs_no_second_version_and_reports_pythons_index():
    optimised = Optimised(copy_prefix, floats(4), floats(4), 4)
    assert len(optimised.all(ir.For)) == 1
    with pytest.raises(IndexError, match="index 4 is out of bounds"):
        optimised.run(floats(4), floats(9), 9)
    for n in (0, -3, -(2**63)):
        assert optimised.agrees(floats(2), floats(3), n) is not None


def test_prints_come_before_a_late_error(capsys):
    def chatter(a, n):
        for i in range(n):
            print(i)
            a[i] = 0

    optimised = Optimised(chatter, floats(2), 2)
    with pytest.raises(IndexError):
        optimised.run(floats(2), 5)
    assert capsys.readouterr().out.split() == ["0", "1", "2"]


def test_a_loop_that_stops_early_raises_no_error_of_a_later_iteration():
    def until_break(a):
        for i in range(10**6):
            if a[i] > 0:
                break
            a[i] -= 1

    def until_raise(a):
        for i in range(10**6):
            if a[i] > 0:
                raise KeyError("found")

    a = np.array([0.0, 0.0, 1.0])
    assert Optimised(until_break, a).agrees(a) is not None
    with pytest.raises(KeyError):
        Optimised(until_raise, a).run(a)


@pytest.mark.parametrize("k", [0, 1, -2, 2**62, 2**63 - 1, -(2**63), 2**63 - 3, -(2**62)])
@pytest.mark.parametrize("n", [0, 1, 3])
def test_guards_do_not_wrap(k, n):
    def offsets(a, n, k):
        total = 0.0
        for i in range(n):
            total += a[i + k] + a[i * k] + a[(i - k) % len(a)]
        return total

    Optimised(offsets, floats(8), 3, 1).agrees(floats(8), n, k)


def test_no_guard_asks_for_more_than_a_correct_call_gives():
    def following(a, more, out):
        for i in parallel_loop(len(a)):
            if more[i]:
                out[i] = a[i + 1]

    def lagged(a, out, lag):
        for i in parallel_loop(len(a)):
            out[i] = a[i - lag]

    more = np.arange(9) < 8
    for function, args in (following, (floats(9), more, floats(9))), (lagged, (floats(9), floats(9), 2)):
        optimised = Optimised(function, *args)
        optimised.agrees(*args)
        assert all(optimised.interpreter.value(stmt.condition) for stmt in optimised.all(ir.If) if has_fallback(stmt))


def test_a_gather_keeps_one_check_and_says_why():
    def gather(starts, columns, x, y):
        for row in parallel_loop(len(y)):
            for k in range(starts[row], starts[row + 1]):
                y[row] += x[columns[k]]

    def call(columns):
        return np.array([0, 0, len(columns)]), columns, floats(5), floats(2)

    optimised = Optimised(gather, *call(integers(5, 10)))
    assert optimised.agrees(*call(integers(5, 30))) - optimised.agrees(*call(integers(5, 10))) == 20
    assert [optimised.agrees(*call(np.array([0, k]))) is None for k in (-6, -5, 4, 5)] == [True, False, False, True]
    assert any("stays in the loop" in remark.text for remark in optimised.report.remarks)


def test_looked_up_rows_are_checked_once_and_only_if_used():
    def products(users, items, names, p, out):
        for n in parallel_loop(len(out)):
            total = 0.0
            for k in range(p.shape[1]):
                total += p[users[n], k] * p[names[items[n]], k]
            out[n] = total

    def call(width, user=0, item=1, name=2):
        return np.array([1, user]), np.array([0, item]), np.array([1, name]), floats(3, width), floats(2)

    optimised = Optimised(products, *call(4))
    assert optimised.agrees(*call(4)) == optimised.agrees(*call(40))
    for wrong in ({"user": 3}, {"user": -4}, {"item": 2}, {"name": -4}):
        assert optimised.agrees(*call(4, **wrong)) is None
        empty = *call(4, **wrong)[:3], floats(3, 4)[:, :0].copy(), floats(2)
        assert Optimised(products, *empty).agrees(*empty) is not None


def test_a_counter_with_large_steps_still_overflows():
    def climb(n, step):
        height = 0
        for _ in range(n):
            height += step
        return height

    with pytest.raises(OverflowError):
        Optimised(climb, 1, 1).run(3, 2**62)
