"""Random generators give Python's numbers, and are left in Python's state."""

import copy
import random
import threading

import numpy as np
import pytest
from compiling import lower_call
from kit import assert_same, outcome

from offload import PerformanceWarning, host, launch, parallel_loop, section
from offload.ir import nodes as ir
from offload.ir import walk
from offload.targets import why_missing

BITS = np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64


def state(rng):
    return repr(rng.bit_generator.state if hasattr(rng, "bit_generator") else rng.__getstate__())


def agree(function, rng, *calls, errors=()):
    compiled, twin = section(function), copy.deepcopy(rng)
    for args in calls or [()]:
        got, want = (outcome(f, (r, *copy.deepcopy(args)), errors) for f, r in ((compiled, rng), (function, twin)))
        assert type(got.error) is type(want.error)
        assert_same((got.result, got.arguments[1:]), (want.result, want.arguments[1:]))
        with np.printoptions(threshold=1000):
            assert state(rng) == state(twin)


def python_nodes(function, *args):
    hosts = (stmt for stmt in walk.statements(lower_call(function, *args).body) if isinstance(stmt, ir.Host))
    return [stmt.routine.name for stmt in hosts]


def modern(rng, x, top):
    for i in range(len(x)):
        x[i] = rng.random() + rng.uniform(-1, 3) + rng.normal(2, scale=0.5) + rng.standard_normal() + rng.exponential(2)
        x[i] += rng.gamma(0.5, 2) + rng.lognormal() + rng.integers(top) % 9 + rng.choice(x) / 99
    rng.shuffle(x)
    return rng.integers(-top, top, endpoint=True), rng.choice(7), rng.choice([1.5, 2.5]), rng.random()


def legacy(rng, x, top):
    for i in range(len(x)):
        x[i] = rng.rand() + rng.uniform(3, -1) + rng.normal(2, 0.5) + rng.exponential(2) + rng.randint(top) % 9
    rng.shuffle(x)
    return rng.randint(-top, top), rng.choice(7), rng.choice(x), rng.randn(), rng.random()


def pythons(rng, x, top):
    for i in range(len(x)):
        x[i] = rng.random() + rng.uniform(3, -1) + rng.gauss(2, 0.5) + rng.expovariate(2) + rng.randrange(top) % 9
    rng.shuffle(x)
    return rng.randint(-top, top), rng.choice((1, 2, 3)), rng.choice(x), rng.gauss(0, 1)


@pytest.mark.parametrize(
    ("function", "rngs"),
    [
        (modern, [np.random.Generator(bits(1)) for bits in BITS]),
        (legacy, [np.random.RandomState(1), np.random.RandomState(np.random.PCG64(1))]),
        (pythons, [random.Random(1)]),
    ],
)
def test_single_draws_are_native(function, rngs):
    sizes = (400, 10), (1, 1), (0, 3), (4, 0), (5, 2**32), (5, 2**32 + 1), (3, 2**61)
    calls = [(np.zeros(n), top) for n, top in sizes]
    for rng in rngs:
        agree(function, rng, *calls, errors=(ValueError, IndexError))
    assert not python_nodes(function, rngs[0], *calls[0])


def test_arrays_and_rare_distributions_keep_their_place():
    def mixed(rng, p):
        a, first = rng.normal(0, 1, (2, len(p))), rng.random()
        rows = np.arange(6.0).reshape(3, 2)
        rng.shuffle(rows)
        total = 0
        for _ in range(3):
            total += rng.poisson(3.0) + rng.choice(len(p), p=p) + rng.binomial(9, 0.3) + rng.random()
        return a.T * first, rows, total, rng.permutation(5), rng.choice(p, 2, replace=False), rng.choice(["a", "b"])

    for rng in np.random.default_rng(2), np.random.RandomState(2):
        agree(mixed, rng, (np.array([0.2, 0.5, 0.3]),))


@pytest.mark.parametrize("target", ["cpu", "opencl", "cuda"])
def test_global_streams_round_host_nodes_and_errors(target):
    if reason := why_missing(target):
        pytest.skip(reason)

    @host
    def meddle():
        return random.gauss(0, 1) + np.random.normal()

    def walk(out, steps):
        for i in range(steps):
            out[i] = random.gauss(0, 1) + np.random.randn()
        out *= 2
        out[0] += meddle()
        for i in range(steps + 1):
            step = random.gauss(0, 1) + np.random.rand()
            out[i] += step

    seen = []
    for function in walk, section(walk).on(target):
        random.seed(3), np.random.seed(3)
        function(out := np.zeros(4), 3)
        with pytest.raises(IndexError):
            function(np.zeros(4), 4)
        seen.append((out, random.getstate(), np.random.randn(3)))
    assert_same(*seen)


def test_generators_that_are_made_inside():
    def trials(rng, n):
        total, own = 0.0, random.Random(n)
        for seed in range(n):
            inner = np.random.default_rng(seed)
            total += inner.normal() + inner.random(2).sum() + np.random.RandomState(seed).randn() + own.gauss(0, 1)
        same = np.random.default_rng(rng)
        return total + same.random() + rng.random(), own.getstate(), same is rng

    agree(trials, np.random.default_rng(0), (3,), (0,))


def test_parallel_loop_keeps_its_order():
    def fill(rng, out):
        for i in parallel_loop(len(out)):
            out[i] = rng.random()

    with pytest.warns(PerformanceWarning, match="offload.random"):
        agree(fill, np.random.default_rng(0), (np.zeros(50_000),))


def test_threads_that_share_a_generator_lose_no_draw():
    @section
    def draw(rng, out):
        for i in range(len(out)):
            out[i] = rng.rand()

    rng, out = np.random.RandomState(0), np.zeros((4, 50_000))
    threads = [threading.Thread(target=draw, args=(rng, row)) for row in out]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert_same(np.sort(out, axis=None), np.sort(np.random.RandomState(0).rand(out.size)))


def test_jobs_draw_in_the_order_of_their_launches():
    @section
    def draw(rng, out):
        for i in range(len(out)):
            out[i] = rng.random()

    rng, outs = np.random.default_rng(0), [np.zeros(n) for n in (5, 500_000, 5, 500_000, 5, 5)]
    for job in [launch(draw, rng, out) for out in outs]:
        job.wait()
    assert_same(drawn := np.concatenate(outs), np.random.default_rng(0).random(len(drawn)))


def test_normal_numbers_reach_the_wedges_and_the_tail():
    @section
    def draw(rng, out):
        for i in range(len(out)):
            out[i] = rng.normal(1.5, 0.3)

    ours, theirs, out = np.random.default_rng(1), np.random.default_rng(1), np.empty(2_000_000)
    draw(ours, out)
    assert np.array_equal(out, theirs.normal(1.5, 0.3, len(out))) and ours.random() == theirs.random()
