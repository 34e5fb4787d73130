"""`compare` and `dask.submit` start each run from the caller's state, however the code reaches it."""

import collections
import functools
import random
import sys
import time

import numpy as np
import pytest

from offload import host, section, task, variant
from offload.testing import compare

G = np.zeros(4)
NESTED = {"grids": (G,)}
THIS = sys.modules[__name__]
COUNT, LOG, TALLY, RNG = 0, [], collections.Counter(a=1), np.random.default_rng(0)


class World:
    shared = G

    def __init__(self):
        self.time, self.grid, self.steps = 0.0, G, 0

    def tick(self):
        self.time += 1
        G[0] += self.time
        return G[0]


WORLD, BOX = World(), World()


def bump(a=G):
    a += 1


def halves():
    low, high = np.split(G, 2)
    low += 1


def rows():
    for row in G.reshape(2, 2):
        row += 1


def through_out():
    np.add(G, 1, G)


def nested():
    NESTED["grids"][0][1] += 1


def field():
    BOX.grid[0] += 1
    BOX.steps += 1


def of_class():
    World.shared[0] += 1


def of_module():
    THIS.G[0] += 1


def method():
    WORLD.tick()


def closing_over(a):
    return lambda: bump(np.flip(a))


@pytest.mark.parametrize(
    "write",
    [bump, halves, rows, through_out, nested, field, of_class, of_module, method, closing_over(G)],
    ids=lambda function: function.__name__,
)
def test_compare_puts_back_what_any_spelling_writes(write):
    @section
    def run():
        write()
        return G.sum() + BOX.steps + WORLD.time

    assert compare(run, targets=["cpu"]) > 0
    assert (G.any(), BOX.steps, WORLD.time) == (False, 0, 0)


def test_compare_follows_the_methods_of_arguments():
    assert compare(section(lambda world: world.tick()), World(), targets=["cpu"]) == 1
    assert not G.any()


def test_compare_gives_host_functions_the_same_start_and_ignores_their_own_notes():
    @host
    def draw() -> float:
        global COUNT
        COUNT += 1
        LOG.append(time.perf_counter())
        TALLY.update("ab")
        return COUNT + len(LOG) + TALLY["a"] + RNG.random() + random.random() + np.random.rand()

    run = section(lambda: draw())
    assert compare(run, targets=["cpu"]) == compare(run, targets=["cpu"])
    assert (COUNT, LOG, TALLY) == (0, [], {"a": 1})


@pytest.mark.parametrize("x", [0, 1])
def test_compare_sees_a_global_that_only_one_side_changes(x):
    def same(x):
        return x

    @variant(of=same, target="cpu")
    def opposite(x):
        return 1 - x

    @section
    def run(x):
        np.split(G, 2)[1][0] = same(x)

    with pytest.raises(AssertionError, match=r"global G\[2\]"):
        compare(run, x, targets=["cpu"])
    assert not G.any()


@pytest.fixture(scope="module")
def submit():
    distributed = pytest.importorskip("distributed")
    from offload.dask import submit

    with distributed.Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield functools.partial(submit, client)


@host
def draw(rng) -> float:
    return float(rng.random())


@section
def noisy(a, b, rng):
    with task():
        a += draw(rng)
    with task():
        b *= 2
    with task():
        b += draw(rng)
    return a.sum() + b.sum()


def test_equal_submissions_start_alike_and_a_generator_advances_for_the_caller(submit):
    def results(call):
        shared = np.random.default_rng(0)
        generators = [np.random.default_rng(0), np.random.default_rng(0), shared, shared]
        return [call(np.zeros(4), np.ones(4), rng) for rng in generators], shared.random()

    assert results(lambda *args: submit(noisy, *args).wait(120)) == results(noisy.on("python"))


class Account:
    def __init__(self):
        self.grid, self.notes, self.total = np.arange(5.0)[1:], {"seen": []}, 0.0


@host
def record(account):
    account.notes["seen"].append(float(account.grid.sum()))
    account.notes["of"] = account


@section
def deposit(account):
    account.grid += 1
    record(account)
    account.total += account.grid[0]


def test_a_host_node_on_a_worker_sees_and_changes_the_callers_object(submit):
    for account in (Account(), Account()):
        submit(deposit, account).wait(120)
        assert account.notes == {"seen": [14.0], "of": account} and account.total == 2
        assert list(account.grid) == [2, 3, 4, 5]
