"""Lists that compiled code makes and writes, against plain Python on every target."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from kit import assert_agree

from offload import host, parallel_loop, section
from offload.testing import compare

X = np.random.default_rng(0).standard_normal(21)
WORD, OTHER = np.array([1, 0, 2, 2, 1, 0, 0, 1, 2, 1]), np.array([0, 2, 1, 1, 0, 2, 2, 1, 0, 0, 1, 2])


def a_row_for_each_iteration(a):
    for i in parallel_loop(len(a)):
        row = [0.0] * a.shape[1]
        for j in range(len(row)):
            row[j] = 2 * a[i, -1 - j]
        a[i] = row


def sums_by_channel(x):
    totals = [0, 0, 0]
    for i in range(len(x)):
        totals[i % 3] += x[i]
    return totals, np.array(totals)


def swapped_rows(a, b):
    above, row = list(range(len(b) + 1)), [0] * (len(b) + 1)
    for i in range(len(a)):
        row[0] = i + 1
        for j in range(len(b)):
            row[j + 1] = min(above[j + 1] + 1, row[j] + 1, above[j] + int(a[i] != b[j]))
        above, row = row, above
    return above, row


def rebound_rows(n):
    above = [1] + [0] * n
    for _ in range(n):
        row = [1] + [0] * n
        for j in range(n):
            row[j + 1] = above[j] + above[j + 1]
        above = row
    return above


def a_table_of_rows(a, b):
    best = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a)):
        for j in range(len(b)):
            best[i + 1][j + 1] = best[i][j] + 1 if a[i] == b[j] else max(best[i][j + 1], best[i + 1][j])
    return best, np.array(best)


def rows_that_are_one_list(n):
    row = [0] * n
    repeated, listed = [[0] * n] * 2, [row for _ in range(n)]
    repeated[0][1] = listed[0][2] = 5
    return repeated, listed[-1], row


def positions_keep_their_own_types(x):
    best = [math.inf, -1]
    for i in range(len(x)):
        if x[i] < best[0]:
            best[0], best[1] = x[i], i
    return best, x[best[1]]


def ints_until_floats_are_stored(x):
    for i in parallel_loop(len(x)):
        states = [i] * len(x)
        for k in range(1, len(x)):
            states[k] = (states[k - 1] * 1103515245 + 12345) % 2147483647
        low = states[3] & 7
        for k in range(len(x)):
            states[k] /= 2147483647
        x[i] = states[-1] + low


@dataclass
class Holder:
    counts: list


def bump(counts, k):
    counts[k] += 1


def names_share_and_copies_do_not(n):
    counts = [0] * n
    holder, copies = Holder(counts), (counts[:], list(counts), counts.copy(), counts + [1], sorted(counts))  # noqa: RUF005
    bump(holder.counts, -1)
    copies[0][1] = 7
    return counts, copies, counts == copies[1], copies[1] == copies[2]


def slices_and_methods(values):
    own = list(values)
    own[::2] = [0.5] * len(own[::2])
    own[1:3] = own[2], own[1]
    ordered = own[:]
    ordered.sort(key=abs)
    own.reverse()
    return own, ordered, values


def a_sieve(n):
    is_prime = [k > 1 for k in range(n)]
    for i in range(n):
        if is_prime[i]:
            for j in range(i * i, n, i):
                is_prime[j] = False
    return is_prime


def one_of_two_lists(x):
    rising, falling = [0, 0], [0, 0]
    for i, v in enumerate(x):
        (rising if v > 0 else falling)[i % 2] += 1
    return rising, falling


def lists_that_only_a_loop_holds(x):
    for row in [[0.5, 1.5], [2.5, 3.5]]:
        row[0] += x[0]
        x[0] = row[0] * row[1]
    for flags in [[False]] * 2:
        x[1] += flags[0]
        flags[0] = 2.5


def floats_beside_float32(values):
    row = [0.1] * len(values)
    row[0] = np.float32(values[0])
    return row, np.array(row), np.array(row[:1]), np.array(row[:0])


def joins_ints_and_floats(values):
    return [0] + [math.inf] * int(values[0] + 300)


def earliest_of_each_group(groups):
    first = [math.inf] * 20
    for i, group in enumerate(groups):
        first[group] = min(first[group], 1_700_000_000_000_000_001 + 3 * group - i)
    return first


def clamped(x):
    kept = [max(v, 0) for v in x]
    pairs = [(k, v) for k, v in enumerate(x) if v > 0]
    return kept, pairs, sorted(kept), np.array(kept) + kept, x[[k if k % 2 else np.int32(1) for k in range(len(x))]]


def totals_in_parallel(x, groups):
    totals = [0] * 20
    for i in parallel_loop(len(groups)):
        totals[groups[i]] += np.floor(8 * x[i])
    return totals


def stores_at(n, k):
    row = [0] * n
    row[k] = 1
    return row


CALLS = [
    (a_row_for_each_iteration, X.reshape(3, 7)),
    (sums_by_channel, X),
    (sums_by_channel, X.astype(np.float32)),
    (sums_by_channel, WORD.astype(np.int32)),
    (swapped_rows, WORD, OTHER),
    (rebound_rows, 20),
    (a_table_of_rows, WORD, OTHER),
    (a_table_of_rows, WORD[:2], OTHER[:3]),
    (rows_that_are_one_list, 10),
    (positions_keep_their_own_types, X),
    (ints_until_floats_are_stored, X),
    (names_share_and_copies_do_not, 20),
    (slices_and_methods, X.tolist()),
    (a_sieve, 50),
    (one_of_two_lists, X),
    (lists_that_only_a_loop_holds, X),
    (floats_beside_float32, X),
    (joins_ints_and_floats, X),
    (earliest_of_each_group, OTHER),
    (clamped, X),
    (totals_in_parallel, X, OTHER),
    (stores_at, 5, -5),
    (stores_at, 5, 5),
    (stores_at, -1, 0),
    (stores_at, 5, 1.0),
]


def types_in(value):
    return [type(value), *map(types_in, value)] if isinstance(value, list | tuple) else type(value)


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__)
def test_agrees_with_python(call, offload_target):
    function, *args = call
    compiled = section(function)
    want = compare(compiled, *args, targets=[offload_target])
    if isinstance(want, list | tuple):
        assert types_in(compiled.on(offload_target)(*args)) == types_in(want)


def test_a_long_list_is_no_constant():
    assert section(stores_at)(100_000, -1) == stores_at(100_000, -1)


def test_each_item_has_its_own_type():
    @section
    def run(x, k):
        row = [0] * len(x)
        before = row[0]
        row[k] = x[k]
        return f"{before} {row[0]} {row[k]!r}"

    assert run(X, 1) == f"0 0 {X[1]!r}"


def queens(columns, row):
    if row == len(columns):
        return 1
    found = 0
    for c in range(len(columns)):
        if all(columns[k] != c and abs(columns[k] - c) != row - k for k in range(row)):
            columns[row] = c
            found += queens(columns, row + 1)
    return found


def counted_up(depth, n):
    if depth == 0:
        return list(range(n))
    return [v + 1 for v in counted_up(depth - 1, n)]


def halved(depth):
    if depth == 0:
        return [1] * 20
    row = halved(depth - 1)
    row[depth] = 0.5**depth
    return row


def test_lists_go_into_and_out_of_a_recursion():
    def run(n):
        return queens([0] * n, 0), counted_up(3, 4 * n), halved(n)

    assert section(run)(6) == run(6)


def writes_an_argument(values):
    values[0] = 1.0


def writes_a_row_of_an_argument(values):
    values[0][0] = 1.0


def replaces_a_row(values):
    rows = [[0.0] * len(values) for _ in values]
    rows[0] = rows[1]
    rows[0][0] = 2.0
    return rows


def starts_from_none(values):
    row = [None] * 3
    row[0] = 1.0
    return row


def shrinks(values):
    row = list(values)
    row[:2] = [1.0]
    return row


@host
def clear(row):
    row[0] = 0.0


def has_the_host_write(values):
    row = [1.0, 2.0]
    clear(row)
    return row[0]


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (writes_an_argument, [2.0]),
        (writes_a_row_of_an_argument, [[2.0]]),
        (replaces_a_row, X),
        (starts_from_none, X),
        (shrinks, X),
    ],
)
def test_other_writes_make_a_store(function, values):
    assert_agree(section(function), function, (values,))


def test_a_host_may_change_a_list():
    assert_agree(section(has_the_host_write), has_the_host_write, (X,))
