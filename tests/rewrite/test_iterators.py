"""Iterators that are sent to, shared, merged or cut short, and closures that a recursion or Python runs."""

import functools
import heapq
import itertools
import random

import numpy as np
import pytest
from aliases import outcome
from scipy.optimize import brentq

from offload import CompileError, section

pytestmark = pytest.mark.filterwarnings("ignore::offload.PerformanceWarning")


def strict(a, b):
    total = 0
    for x, y in zip(a, b, strict=True):
        total += x * y
        if x == 2:
            break
    return total


def stops_in_a_generator(a):
    items = iter(a)
    try:
        return sum(next(items) for _ in range(3))
    except RuntimeError:
        return -1


def merged(a, b):
    return list(heapq.merge(a, b, range(2), key=abs))


def chained(rows):
    return sum(itertools.chain(*[[*row, 1] for row in rows]))


def neighbours(a):
    first, second = itertools.tee(2 * v for v in a)
    next(second, None)
    return sum(u * v for u, v in zip(first, second))


def averager():
    total, count, mean = 0, 0, None
    while True:
        value = yield mean
        total, count = total + value, count + 1
        mean = total / count


def sent(a, is_started):
    means = averager()
    if is_started:
        next(means)
    try:
        return [means.send(v) for v in a]
    except TypeError:
        return None


def counted(n):
    calls, least = 0, None

    def fibonacci(k):
        nonlocal calls, least
        calls += 1
        least = k if least is None else min(least, k)
        return k if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)

    return fibonacci(n), calls, least


def roots(squares):
    found = np.zeros(len(squares))
    for i in range(len(squares)):
        found[i] = brentq(lambda x, power=2: x**power - squares[i], 0, 9)  # noqa: B023
    return found


def matched(memory):
    match memory[1:]:
        case [0, *middle, last] if middle:
            return middle, last
        case [first, second]:
            return first + second
    head, *rest = "3 1 2".split()  # noqa: SIM905
    rest.pop()
    return (*memory, len(rest))[: int(head)], max(range(len(memory)), key=memory.__getitem__)


def doubled(a, depth):
    return a[a > 0] if depth == 0 else np.repeat(doubled(a, depth - 1), 2)


def unravelled(a):
    return np.unravel_index(a.argmax(), a.shape), np.unravel_index(np.arange(2), a.shape)[1]


def repacked(data):
    return int.from_bytes(data, "little", signed=True).to_bytes(4, "big", signed=True)


def by_comparison(lines):
    words = [word for row in map(str.split, lines) for word in row]
    return sorted(words, key=functools.cmp_to_key(lambda a, b: len(b) - len(a)))


def last_tested(n):
    while (rest := n % 7) > 2:
        n += 3
    return rest, list(itertools.product(*[range(k) for k in range(1, n % 4 + 2) if k != 2]))


def longest_chain(graph):
    @functools.cache
    def depth(task):
        return task + max((depth(other) for other in graph[task]), default=0)

    return max(map(depth, graph))


def drawn(seed):
    rng = random.Random(seed)
    return rng.getrandbits(1), rng.getrandbits(45), rng.randrange(2**40), averager.__name__


CALLS = {
    drawn: [(1,), (2,)],
    longest_chain: [({1: [2, 3], 2: [4], 3: [4], 4: []},)],
    by_comparison: [(["a bcd", "ef gh"],)],
    last_tested: [(5,), (7,)],
    matched: [([9, 0, 1, 2, 3],), ([9, 1, 2],), ([1, 7, 2, 3],)],
    doubled: [(np.array([1, -1, 2]), 2)],
    unravelled: [(np.arange(24).reshape(2, 3, 4) % 17,)],
    repacked: [(b"",), (b"\x01\xff",)],
    strict: [([1, 2, 3], [1, 2]), ([5, 3, 2], [1, 2]), ([1, 3], [1, 2])],
    stops_in_a_generator: [([1, 2],), ([1, 2, 3],)],
    merged: [([1, -4, 9], [-1, 4])],
    chained: [([[1, 2], [3]],)],
    neighbours: [([1, 4, 9],)],
    sent: [([1, 2], True), ([1, 2], False)],
    counted: [(0,), (6,)],
    roots: [(np.arange(1.0, 4.0),)],
}


@pytest.mark.parametrize("function", CALLS)
def test_agrees_with_python(function):
    compiled = section(function).on("cpu")
    for arguments in CALLS[function]:
        assert outcome(compiled, arguments) == outcome(function, arguments)


def test_a_stop_inside_map_is_refused():
    @section
    def taken(a, n):
        items = iter(a)
        return sum(map(lambda _: next(items), range(n)))  # noqa: C417

    assert taken([1, 2], 2) == 3
    with pytest.raises(CompileError, match="StopIteration"):
        taken([1, 2], 3)


def test_python_cannot_keep_a_closure():
    @section
    def kept(scale):
        function = np.vectorize(lambda x: x * scale)
        scale = 3
        return function(np.ones(2))

    with pytest.raises(CompileError, match="kept after the call"):
        kept(2)
