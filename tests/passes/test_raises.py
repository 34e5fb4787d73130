"""After the user's own `raise` or `assert`, memory is as Python leaves it."""

import copy
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest
from kit import difference, outcome

import offload
from offload import host, parallel_loop, section, task
from offload.explain.compilation import compile_call

TARGETS = [target for target in ("cpu", "opencl", "cuda") if target in offload.available_targets()]
LOG = np.zeros(12, np.int64)


class Stop(Exception):
    pass


@dataclass
class Solver:
    u: np.ndarray
    steps: int = 0
    residual: float = 0.0


@dataclass
class Body:
    x: float


def grid(*shape):
    return np.random.default_rng(0).integers(1, 100, shape)


def rotated(u, last):
    for t in range(9):
        u[1:-1] = (u[:-2] + u[2:]) % 1009
        if t == last:
            raise Stop(t)


def rotated_in_a_while_loop(u, last):
    t = 0
    while True:
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, 2:]) % 1009
        t += 1
        assert u.sum() > 0 and t <= last, f"step {t}"
        if t > 6:
            break


def between_two_sweeps(u, last):
    u += 1
    assert u[3] < last
    u *= 2


def copy_after_the_raise(u, last):
    new = u[::-1].cumsum()
    for k in range(3):
        assert new[k] < last
    u[:] = new


def overwritten_later(u, last):
    scratch = np.zeros(4, np.int64)
    u[0] = -1
    assert u[1] + scratch[last % 4] < last
    u[0] = -2


def held_element(u, last):
    for i in range(1, len(u)):
        u[0] += u[i]
        assert u[0] < 1000 * last


def counted_into_bins(u, last):
    for i in range(20, len(u)):
        if i == 1000 * last:
            raise Stop
        u[u[i] % 20] += 1


def root(x):
    if x < 0:
        raise ValueError(f"{x} is negative")
    return x // 2


def mapped(u, last):
    source = u - np.arange(len(u)) // (1000 * last)
    for i in range(len(u)):
        u[i] = root(source[i])


def first_of_many(u, last):
    for i in range(len(u)):
        assert u[i] > last, i


def interchanged(u, last):
    for i in range(1, len(u)):
        for j in range(u.shape[1]):
            assert i + j < 20 * last
            u[i, j] += u[i - 1, j]


def before_a_bad_index(u, last):
    for i in range(10**15):
        u[i] = i
        if i > last:
            raise Stop(i)


def in_a_global(u, last):
    LOG[:] = 0
    for t in range(12):
        LOG[t] = u[t]
        assert t < last


def in_tasks(u, last):
    with task():
        for i in range(1, len(u)):
            u[i, 0] += u[i - 1, 0]
        assert u[5, 0] < last
    with task():
        LOG[:] = 0
        for i in range(1, len(u)):
            LOG[i % 12] += i


def with_an_array(u, last):
    for t in range(9):
        u[1:] = u[:-1] + t
        if t == last:
            raise Stop(u * 2, t)


def after_a_parallel_loop(u, last):
    for t in range(9):
        total = 0
        for i in parallel_loop(len(u)):
            u[i] += t
            total += u[i]
        assert t < last, total


def fields(solver, last):
    for _ in range(9):
        solver.u = solver.u[::-1] + 1
        solver.steps += 1
        solver.residual = solver.u.max() / 2
        if solver.steps == last:
            raise Stop


def fields_in_a_list(bodies, last):
    for k, body in enumerate(bodies):
        body.x += 1
        assert k < last


def descend(u, depth, last):
    u[depth] = -1
    if depth == last:
        raise Stop(depth)
    if depth < 8:
        descend(u, depth + 1, last)
    u[depth] = -2


def recursive(u, last):
    for i in range(len(u)):
        u[i, 9] = 7
        descend(u[i], 0, last + len(u) // 2 - i if i < len(u) // 2 else last)
        u[i, 9] = 8


def recursive_with_fields(solver, last):
    solver.steps += 1
    descend(solver.u, 0, last)
    solver.steps += 1


def factorial(n, limit, scale):
    if n == limit:
        raise Stop(n, scale, scale > 0, np.int8(-n))
    return n * factorial(n - 1, limit, scale / 2) if n else 1


def recursive_in_a_list(bodies, last):
    for k, body in enumerate(bodies):
        body.x += factorial(k % 9, last + 3 if k > 20 else -1, np.float32(-1.5))
        body.x += factorial(6, last if k > 30 else -1, 1e300)


def recursive_in_parallel(u, last):
    total = 0
    for i in parallel_loop(len(u)):
        total += factorial(8, last if i == 7 else -1, 0.5)
    return total + factorial(3, -1, 0.5)


def search(u, k, last):
    u[k] = 0
    if k > last:
        raise Stop(k)
    search(u, k + 1, last)


def only_raising(u, last):
    search(u, 0, last)


@host
def refuse(t):
    raise Stop(t)


def swapped(u, last):
    p, q = u[0], u[1].copy()
    for t in range(len(u) + 1):
        for i in range(len(p)):
            q[0] += i
            assert i < 200 * (last - t)
        p, q = q, p


def by_a_host_node(u, last):
    for t in range(9):
        u[1:-1] = (u[:-2] + u[2:]) % 1009
        if t == last:
            refuse(t)


CASES = {
    rotated: grid(40_000),
    rotated_in_a_while_loop: grid(150, 150),
    between_two_sweeps: grid(500),
    copy_after_the_raise: grid(9000),
    overwritten_later: grid(50),
    held_element: grid(500),
    counted_into_bins: grid(9000),
    mapped: grid(40_000),
    first_of_many: grid(40_000),
    interchanged: grid(50, 50),
    before_a_bad_index: grid(50),
    in_a_global: grid(50),
    in_tasks: grid(9000, 2),
    with_an_array: grid(5000),
    after_a_parallel_loop: grid(20_000),
    fields: Solver(grid(100)),
    fields_in_a_list: [Body(k / 2) for k in range(40)],
    swapped: grid(2, 300),
    by_a_host_node: grid(9000),
}
# Its driver compiles slowly, so it gets the cases that devices treat in ways of their own.
ON_OPENCL = rotated, mapped, in_tasks, fields, swapped, by_a_host_node
ON_THE_CPU = {
    recursive: grid(40, 10),
    recursive_with_fields: Solver(grid(10)),
    recursive_in_a_list: [Body(k / 2) for k in range(40)],
    recursive_in_parallel: grid(40),
    only_raising: grid(50),
}


def aftermath(function, start, last):
    state, LOG[:] = copy.deepcopy(start), 5
    ending = outcome(function, (state, last), (Stop, AssertionError, ValueError)).ending
    if isinstance(ending, Exception):
        # pytest adds its own lines to the message of an `assert`.
        ending = type(ending).__name__, [] if isinstance(ending, AssertionError) else ending.args
    objects = state if isinstance(state, list) else [state]
    return ending, [vars(x) if hasattr(x, "__dict__") else x for x in objects], LOG.copy()


@pytest.mark.parametrize(
    ("function", "target"),
    [
        *((function, "cpu") for function in CASES | ON_THE_CPU),
        *((function, target) for target in TARGETS[1:] for function in (ON_OPENCL if target == "opencl" else CASES)),
    ],
)
def test_memory_is_as_python_leaves_it(function, target):
    compiled, start = section(function).on(target), (CASES | ON_THE_CPU)[function]
    for last in (2, 3, 40):
        assert difference(aftermath(compiled, start, last), aftermath(function, start, last), 0.0) is None, last


def test_the_first_failure_is_reported():
    u = grid(40_000)
    u[[31_000, 19_999, 20_000]] = 0
    with pytest.raises(AssertionError) as caught:
        section(first_of_many)(u, 0)
    assert caught.value.args == (19_999,)


def remarks(function, *args):
    return "\n".join(remark.text for remark in compile_call(section(function), args, {}, "cpu").remarks)


def test_a_solver_that_may_raise_still_rotates_its_buffers():
    assert "to a spare in turn" in remarks(rotated, grid(9000), 3)
    assert "to a spare in turn" in remarks(rotated_in_a_while_loop, grid(99, 99), 3)


def test_a_loop_that_does_not_raise_runs_in_parallel():
    def checked(out, x):
        for i in range(len(x)):
            out[i] = root(x[i])

    text = remarks(checked, grid(9), grid(9))
    assert "looks whether this loop will raise" in text and "SIMD lanes" in text and "among threads" in text


def test_an_assertion_on_the_arguments_leaves_time_blocks_alone():
    def heat(a, b, rate, steps):
        for _ in range(steps):
            assert rate < 0.5
            b[1:-1] = rate * (a[2:] + a[:-2])
            a[1:-1] = rate * (b[2:] + b[:-2])

    assert "several steps on each row" in remarks(heat, np.ones((9, 9)), np.ones((9, 9)), 0.25, 4)


def test_tasks_that_assert_on_their_shapes_overlap():
    @task
    def running_sum(a, parts):
        if parts:
            assert len(a) % parts == 0, "ragged"
        assert len(a) > 3, "too short"
        for i in range(1, len(a)):
            a[i] += a[i - 1]

    def both(a, b, parts):
        running_sum(a, 0)
        running_sum(b, parts)

    assert "overlaps with independent nodes" in remarks(lambda a, b: both(a, b, 0), grid(9), grid(9))
    compiled = section(both)
    for length, parts, fails in ((8, 0, False), (8, 2, False), (3, 0, True), (8, 3, True)):
        a, b = np.ones(5, int), np.ones(length, int)
        with pytest.raises(AssertionError) if fails else nullcontext():
            compiled(a, b, parts)
        assert (a[-1], b[-1]) == (5, 1 if fails else length)
