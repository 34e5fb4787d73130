"""Arrays that leave compiled code in a container that grows are the same objects, and share memory, as in Python."""

import numpy as np
import pytest
from aliases import outcome

from offload import CompileError, section


def with_the_last(x, n):
    x, frames = x + 1, []
    for _ in range(n):
        x = x * 2
        frames.append(x)
    return x, frames


def from_the_argument(x, n):
    frames = []
    for _ in range(n):
        frames.append(x)
        x = x * 2
    return frames


def with_a_view(x, n):
    frames = []
    for i in range(n):
        frames.append(x * i)
    return frames, frames[-1], frames[0][1:]


def repeated(x, n):
    x, chain = x + 1, []
    for i in range(n):
        if i % 2:
            x = x + 1
        chain.append(x)
    return chain


def each_once(x, n):
    x, frames = x + 1, []
    for _ in range(n):
        frames.append(x)
        x = x * 2
    return x, frames, frames[-1]


@pytest.mark.parametrize("function", [with_the_last, from_the_argument, with_a_view, repeated, each_once])
@pytest.mark.filterwarnings("error::offload.PerformanceWarning")
def test_identity_and_memory_are_pythons(function):
    compiled = section(function).on("cpu")
    for n in (0, 1, 4):
        assert outcome(compiled, (np.arange(3.0), n)) == outcome(function, (np.arange(3.0), n))
    assert ("runs in Python" in str(compiled.explain(np.arange(3.0), 4))) == (function is not each_once)


def test_the_callers_list_cannot_take_an_array_that_is_also_returned():
    def step(frames, x):
        frames.append(y := x + 1)
        return y

    with pytest.raises(CompileError, match="copy"):
        section(step)([], np.ones(2))


@pytest.mark.parametrize("k", [0, 1])
def test_a_list_that_is_returned_twice_is_one_list(k):
    def short(k):
        rows = [[1, 2], [3, 4]]
        return rows, rows[k]

    def long(k):
        rows = [[i * j for j in range(20 + k)] for i in range(20)]
        return rows, rows[k]

    def named_twice(k):
        table = {"k": k}
        return table, table

    for function in (short, long, named_twice):
        assert outcome(section(function), (k,)) == outcome(function, (k,))
