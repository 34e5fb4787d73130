"""Values that come from Python with no known type, and calls into other packages."""

import json
import weakref
from fractions import Fraction

import numpy as np
import pytest
from kit import assert_agree, assert_same

from offload import CompileError, PerformanceWarning, host, parallel_loop, section, to_device, to_host
from offload.targets import why_missing

X = np.array([3.0, 1.0, 3.0, 2.0])


@pytest.fixture(params=["cpu", "opencl", "cuda"])
def target(request):
    if reason := why_missing(request.param):
        pytest.skip(reason)
    return request.param


@host
def same(value):
    return value


@host
def distinct(a):
    return np.array(list(dict.fromkeys(a.tolist())))


def remarks(function, *args):
    return " ".join(function.explain(*args).verbose.replace("│", " ").split())


def test_anything_passes_through_once_and_in_order():
    things, log = [None, {"a": [1]}, object(), 2**70, "text", Fraction(1, 3), X, (1, [2])], []

    @host
    def get(k):
        log.append(k)
        return things[k]

    @section
    def last(n):
        found = None
        for k in range(n):
            found = same(get(k))
        return found

    for n, thing in enumerate([None, *things]):
        del log[:]
        assert last(n) is thing
        assert log == list(range(n))


def test_argument_that_only_a_host_gets_may_be_anything():
    passed_on = section(lambda thing: same(thing))
    for thing in np.array([1, "a"], object), np.ma.masked_less(X, 2), {"a": np.array([None])}, X:
        assert passed_on(thing) is thing


def test_operations_are_pythons():
    def mixed(a):
        r, table = distinct(a), same({"k": 2})
        table["j"] = r[1:].sum()
        low, *_ = same((1, 2))[0], 2
        first, second = same([a[0], "b"])
        a[low] = -r[0] * 2 if r is not None and "k" in table else 0
        a += table["k"]
        return (
            np.sqrt(r) + 1,
            len(r),
            table,
            f"{first}{second}",
            np.zeros(r.shape[0]),
            isinstance(r, list),
            a[: low + 1],
        )

    assert_agree(section(mixed), mixed, (X,), (X[:1],), (X[:0],), errors=(IndexError,))


def test_loops_are_compiled_when_they_are_reached(target):
    def scaled(a, limit):
        r = distinct(a)
        out, total = np.zeros(len(r)), 0
        for i in parallel_loop(len(r)):
            out[i] = r[i] * limit
        for v in distinct(out):
            if v > 20:
                return v, "early"
            total += v
        return out, total, v, [x + 1 for x in r]

    compiled = section(scaled).on(target)
    assert_agree(compiled, scaled, (X, 2), (X, 9), (X.astype(np.int32), 1), (X[:0], 1), errors=(UnboundLocalError,))
    assert "compiled when it is reached" in remarks(compiled, X, 2)


def test_result_that_is_an_argument_stays_an_alias(target):
    def aliased(a):
        t = a * 2
        head, tail = same(a[:2]), same(t)
        a += 1
        t += head.sum()
        head[0] = 7
        return a.sum(), tail, same(a) is a

    assert_agree(section(aliased).on(target), aliased, (X,))


def test_python_runs_a_loop_that_cannot_be_typed_and_says_so():
    def summed(n):
        total = 0
        for part in fractions(n):
            total += part
        return total

    @host
    def fractions(n):
        yield from (Fraction(1, k) for k in range(1, n))

    with pytest.warns(PerformanceWarning, match="Python runs this loop"):
        assert section(summed)(4) == Fraction(11, 6)


def test_lists_that_hold_them_or_that_python_changes():
    @host
    def grow(items):
        items.append("more")

    def listed(a):
        doubled, given = [], [1, 2]
        alias = doubled
        for v in distinct(a):
            doubled.append(v * 2)
        grow(given)
        return alias, given, [same({"v": v}) for v in a], a.reshape(same((-1, 1)))

    assert_agree(section(listed), listed, (X,), (X[:1],))


def test_containers_stay_on_the_cpu_between_kernels(target):
    def picked(a):
        a *= 2
        found = []
        for i in range(len(a)):
            if a[i] > len(found):
                found.append(i)
        a[found.pop()] = -1
        return a + len(found), found

    compiled = section(picked).on(target)
    assert_agree(compiled, picked, (X,), (np.arange(3000.0),), (X[:0],), errors=(IndexError,))
    resident, plain = to_device(X.copy(), target), X.copy()
    for _ in range(3):
        got, found = compiled(resident)
        assert_same((to_host(got), found, to_host(resident)), (*picked(plain), plain))
    assert target == "cpu" or "uses a container, so the CPU runs it" in remarks(compiled, X)


def test_dead_values_are_freed(target):
    made, alive = [], []

    @host
    def make():
        alive.append(sum(each() is not None for each in made))
        made.append(weakref.ref(block := np.zeros(3)))
        return block

    @section
    def repeat(n):
        first = make()
        for _ in range(n):
            last = make()
        return first, last

    first, last = repeat.on(target)(300)
    assert first is made[0]() and last is made[-1]() and max(alive) < (6 if target == "cpu" else 150)


def test_installed_package_is_called_as_a_node(target):
    linalg = pytest.importorskip("scipy.linalg")

    def solve(m, b):
        x = linalg.solve_triangular(m + np.eye(4), b, lower=True)
        factor, info = linalg.lapack.dpotrf(m @ m.T + np.eye(4))
        np.put(b, [0], 5.0)
        return x, factor * b[0], info, json.dumps(len(b))

    compiled = section(solve).on(target)
    assert_agree(compiled, solve, (np.tri(4), X))
    assert "`solve_triangular` runs in Python, as it cannot be compiled" in remarks(compiled, np.tri(4), X)


def test_neither_own_code_nor_a_parallel_loop_falls_back():
    def own(x):
        global X
        X = x

    def in_parallel(a):
        for i in parallel_loop(len(a)):
            a[i] = len(json.dumps(i))

    for function in lambda a: own(a), in_parallel:
        with pytest.raises(CompileError):
            section(function)(X.copy())


def test_recursion_passes_them_on():
    def depth(n, thing):
        return thing if n == 0 else depth(n - 1, thing + 1 if n % 2 else thing)

    def run(n):
        found = depth(n, same(Fraction(1, 2)))
        return same(1) + same(2), found

    assert_agree(section(run), run, (0,), (5,))


def test_recursion_runs_on_the_cpu_between_kernels(target):
    def fill(a, low, high):
        if high - low == 1:
            a[low] += low
            return a[low]
        return fill(a, low, (low + high) // 2) + fill(a, (low + high) // 2, high)

    def collatz(n):
        return 0 if n <= 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    def run(a):
        a *= 2
        t = a + 1
        a += fill(t, 0, len(t))
        for i in parallel_loop(len(a)):
            t[i] += collatz(i)
        return t * a

    compiled = section(run).on(target)
    assert_agree(compiled, run, (np.arange(40.0),))
    assert target == "cpu" or "recursive function, so the CPU" in remarks(compiled, X)
