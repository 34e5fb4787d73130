"""Generators and iterators give Python's items, in Python's order of effects."""

import functools
import itertools as it

import numpy as np
import pytest
from compiling import lower_call, optimise
from kit import assert_agree

from offload import CompileError, parallel_loop, section
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report


def odd(a):
    for x in a:
        if x % 2:
            yield x


def fibonacci():
    a, b = 0, 1
    while True:
        yield a
        a, b = b, a + b


def framed(a):
    yield -1
    yield from odd(a)
    for i in range(len(a)):
        for j in range(i):
            if a[j] == 4:
                break
            yield i * j
        else:
            yield 100
    if len(a) > 3:
        return
    yield -2


def marking(a):
    for i in range(len(a)):
        a[i] += 1
        yield i


def halves(a):
    for x in a:
        try:
            yield 12 // int(x)
        except ZeroDivisionError:
            yield -1


def digest(items):
    total = 0
    for item in items:
        total = (total * 31 + int(item)) % 1000003
    return total


def rows(items):
    return digest(x for row in items for x in row)


class Ring:
    def __init__(self, a):
        self.a = a

    def __iter__(self):
        yield from self.a[1:]
        yield from self.a[:1]


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if self.n <= 0:
            raise StopIteration
        self.n -= 1
        return self.n


def consumed(a):
    return digest(framed(a)), sum(odd(a)), max(odd(a), default=7), 3 in odd(a), digest(halves(a))


def stops_early(a):
    for i in marking(a):
        if a[i] == 5:
            break
    return next(odd(a), -1), next(fibonacci())


def side_by_side(a):
    return rows(zip(fibonacci(), framed(a))), rows(enumerate(odd(a), 3)), rows(zip(a, odd(a)))


def goes_on(a):
    items = framed(a)
    first = next(items)
    for x in items:
        if x > 2:
            break
    return first, next(items, None), digest(items), next(items, 9)


def plain_iterators(a):
    items, back, k = iter(a), reversed(range(len(a))), 3
    scaled = (x * k for x in a if x)
    return rows(zip(items, items)), next(back, 0), next(back, 0), next(scaled), digest(scaled)


def merges(a):
    left, right, total = odd(a), map(abs, marking(a)), 0
    x, y = next(left, None), next(right, None)
    while x is not None and y is not None:
        total = total * 3 + x - y
        if x < y:
            x = next(left, None)
        else:
            y = next(right, None)
    return total


def deep(a):
    return digest(n * x * y for y, (n, x) in zip(a, enumerate(it.chain(odd(a), odd(odd(a))))))


def unpacks(a):
    x, y = odd(a)
    return x, y, tuple(it.islice(fibonacci(), 4))


def strict(a):
    return rows(zip(odd(a), odd(a[1:]), strict=True))


def classes(a):
    clock = Countdown(len(a))
    return digest(Ring(a)), rows(zip(Countdown(3), Ring(a))), next(clock, 8), digest(clock), clock.n


def leaks_its_end(a):
    def pairs(items):
        while True:
            yield next(items) + next(items)

    return digest(pairs(iter(a)))


def reads_late(a):
    k, total = 3, 0
    for y in enumerate(x * k for x in a):
        total += y[1]
    return total


def holds_a_closure(a):
    def scaled(k):
        scale = lambda x: x * k  # noqa: E731
        for x in a:
            k += 1
            yield scale(x)

    return rows(zip(a, scaled(2))), digest(it.chain.from_iterable(it.repeat(x, 2) for x in a))


def spaces(a):
    return digest(n * i + j for n, (i, j) in enumerate(np.ndindex(len(a), 2))), rows(
        w for _, w in zip(a, np.ndindex(2, 2))
    )


def filters(a):
    small = lambda x: x < 4  # noqa: E731
    kept = digest(it.takewhile(small, a)), digest(it.dropwhile(small, a)), digest(it.filterfalse(small, a))
    return kept, digest(it.compress(a, odd(a))), digest(it.islice(a, 1, None, 2)), rows(it.pairwise(a))


def folds(a):
    sums = digest(it.accumulate(a)), digest(it.accumulate(odd(a), max, initial=2))
    return sums, digest(it.starmap(max, zip(a, it.count(1, 2)))), functools.reduce(max, odd(a), 0)


def runs(a):
    groups = digest(key + 2 * sum(group) for key, group in it.groupby(a, lambda x: x % 2))
    return groups, rows(it.zip_longest(odd(a), a, it.repeat(2, 3), fillvalue=9))


def lists(a):
    return (
        list(odd(a)),
        [x + y for x, y in zip(odd(a), fibonacci())],
        sorted(framed(a)),
        list(it.islice(it.cycle(a), 5)),
    )


def starred(a):
    first, *rest = framed(a)
    return first, rest


def any_length(a):
    total = 0
    for r in range(min(len(a), 3) + 2):
        total += rows(it.combinations(a, r)) + rows(it.permutations(a[:4], r))
        total += rows(it.combinations_with_replacement(a[:3], r))
    return total, list(zip(*[[x, x + 1] for x in odd(a)]))


def selections(a):
    chosen = rows(it.combinations(a, 3)), rows(it.combinations_with_replacement(range(3), 2))
    return chosen, rows(it.permutations(a, 2)), rows(it.product(a, (1, 2)))


PROGRAMS = [consumed, stops_early, side_by_side, goes_on, plain_iterators, merges, deep, unpacks, strict, classes]
PROGRAMS += [leaks_its_end, reads_late, holds_a_closure, spaces, filters, folds, runs, lists, starred, any_length]
PROGRAMS += [selections]
CALLS = [(np.array(a, np.int64),) for a in ([], [3], [0, 1, 5], [2, 3, 4, 4, 7, 0, 9, 1, 1, 6])]


@pytest.mark.parametrize("function", PROGRAMS)
def test_agrees_with_python(function):
    assert_agree(section(function), function, *CALLS, errors=(StopIteration, ValueError, RuntimeError))


def test_a_generator_in_a_loop_is_the_loop_itself_and_leaves_it_parallel():
    def near(i, n):
        for d in (-1, 1):
            if 0 <= i + d < n:
                yield i + d

    @section
    def sums(out, a):
        for i in parallel_loop(len(a)):
            for k in near(i, len(a)):
                out[i] += a[k]

    assert_agree(sums, sums.on("python"), (np.zeros(9), np.arange(9.0)))
    statements = list(walk.statements(optimise(lower_call(sums, np.zeros(9), np.ones(9)), Report()).body))
    assert any(isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT for stmt in statements)
    assert not any(isinstance(stmt, ir.Loop) for stmt in statements)


def endless(n):
    yield n
    if n:
        yield from endless(n - 1)


def orders(items):
    if len(items) < 2:
        yield items
        return
    for k, first in enumerate(items):
        for rest in list(orders(items[:k] + items[k + 1 :])):
            yield [first] + rest  # noqa: RUF005


def test_a_generator_that_calls_itself_can_be_listed():
    def listed(n):
        return list(endless(n)), list(orders(list(range(n))))

    assert_agree(section(listed).on("cpu"), listed, (0,), (3,))


def spelt(text, n):
    if not n:
        yield text
    for letter in "ab" * (n > 0):
        yield from spelt(text + letter, n - 1)


def test_a_recursion_may_build_up_a_string():
    assert section(lambda n: list(spelt("", n)))(2) == ["aa", "ab", "ba", "bb"]


def tidy(n):
    try:
        yield n
    finally:
        print(n)


@pytest.mark.parametrize(("generator", "cause"), [(endless, "calls itself"), (tidy, "clean up")])
def test_refusals(generator, cause):
    with pytest.raises(CompileError, match=cause):
        section(lambda n: sum(generator(n)))(3)
