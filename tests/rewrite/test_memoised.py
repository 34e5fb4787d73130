"""Helpers under `functools.lru_cache` compile where the cache cannot show, and are refused where it can."""

import functools
import math
from math import pi

import numpy as np
import pytest

from offload import CompileError, parallel_loop, section

SCALE = 2.0


def root(k):
    return math.sqrt(k)


@functools.lru_cache(maxsize=8)
def weight(k, spread=2.0):
    return root(k) * pi / spread, k


@functools.cache
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@functools.lru_cache(typed=True)
def doubled(k):
    return 2 * k


def test_a_pure_helper_compiles(offload_compare):
    @section
    def run(x):
        for i in parallel_loop(len(x)):
            x[i] = weight(i)[0] + doubled(i) + doubled(x[i])

    offload_compare(run, np.ones(9))


def test_a_recursion_that_gains_nothing_from_its_cache_compiles():
    assert section(lambda n: factorial(n))(20) == math.factorial(20)


def test_an_array_is_no_key():
    with pytest.raises(TypeError, match="unhashable"):
        section(lambda x: doubled(x))(np.ones(3))


def scale():
    return SCALE


@functools.cache
def scaled(k):
    return scale() * k


@functools.cache
def table(n):
    return np.zeros(n)


@functools.cache
def noisy(n):
    print(n)


@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


class Model:
    @functools.cache  # noqa: B019
    def rate(self, n):
        return n


def fills_its_cache(n):
    twice = functools.lru_cache(2)(lambda k: 2 * k)
    return sum(twice(k) for k in range(n))


def test_a_recursion_that_needs_its_cache_gets_one():
    def paths(n):
        @functools.cache
        def count(i, j):
            return count(i - 1, j) + count(i, j - 1) if i and j else 1

        return count(n, n), fibonacci(3 * n)

    assert section(paths)(30) == paths(30)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda n: scaled(n), "`scaled` reads `SCALE`"),
        (lambda n: table(n)[0], "`table` returns a 1-d float64 array"),
        (lambda n: noisy(n), "`noisy` calls `print`"),
        (lambda n: Model().rate(n), "takes a value of type `Model`"),
        (lambda n: weight(n, 1)[1] + weight(float(n), 1)[1], "typed=True"),
        (fills_its_cache, "cache is full"),
    ],
)
def test_refused_where_the_cache_could_show(function, words):
    with pytest.raises(CompileError, match=words):
        section(function)(3)


def test_the_way_out_compiles():
    assert section(lambda n: scaled.__wrapped__(n))(3) == 6.0
