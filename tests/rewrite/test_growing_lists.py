"""Lists that grow, deques and heaps, held against plain Python."""

import array
import bisect
import heapq
import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from aliases import outcome

from offload import CompileError, available_targets, host, parallel_loop, section, to_device

X = np.random.default_rng(1).standard_normal(40)
TABLE = X.reshape(5, 8)
EDGES = np.array([(0, 1), (1, 2), (0, 3), (3, 2), (2, 4), (5, 6)])
PROGRAMS = {}


def given(*calls):
    return lambda function: PROGRAMS.setdefault(function.__name__, (function, calls))[0]


@given((X,), (X[:1],))
def crossings(x):
    found = []
    for i in range(1, len(x)):
        if x[i - 1] * x[i] < 0:
            found.append((i, x[i]))
    return found


@given((X,), (X[:0],))
def array_of_what_was_found(x):
    found = []
    for i in range(len(x)):
        found.append((i, 2 * i))
    return np.array(found), np.array(found).sum()


@given((EDGES, 7))
def breadth_first(edges, n):
    near = [[] for _ in range(n)]
    for a, b in edges:
        near[a].append(b)
        near[b].append(a)
    depth, queue = [-1] * n, deque([0])
    depth[0] = 0
    while queue:
        town = queue.popleft()
        for other in near[town]:
            if depth[other] < 0:
                depth[other] = depth[town] + 1
                queue.append(other)
    return depth, near, queue


@given((20,))
def loop_sees_what_it_appends(n):
    found = [1]
    for k, x in enumerate(found):
        if x < n:
            found += [2 * x + k]
    return found


@given(([3, 1], 4), ([], 2), ([0.5], 0))
def argument_grows(items, n):
    for k in range(n):
        items.append(k)
    return items


@given((shared := [1, 2], shared), ([1], [2]))
def aliased_arguments(a, b):
    a.append(7)
    return len(b), a is b


@given(([[1], [], [2, 3]], 1), ([shared, shared], 0))
def nested_argument_changes(rows, k):
    rows[k].append(9)
    rows[-1][0] += 1
    return rows.pop()


@given((3,))
def one_row_many_times(n):
    grid = [[0]] * n
    grid[0].append(1)
    grid.append([5])
    return grid, grid[0] is grid[1], grid[0] is grid[-1]


def _extend_all(n, path, out):
    if len(path) == n:
        out.append(path[:])
    for k in range(n):
        if k not in path:
            path.append(k)
            _extend_all(n, path, out)
            path.pop()


@given((3,), (0,))
def permutations(n):
    out = []
    _extend_all(n, [], out)
    return out


def _sorted_by_halves(items):
    if len(items) <= 1:
        return items
    a, b, out = _sorted_by_halves(items[: len(items) // 2]), _sorted_by_halves(items[len(items) // 2 :]), []
    while a and b:
        out.append(a.pop(0) if a[0] <= b[0] else b.pop(0))
    return out + a + b


@given(([5, 2, 8, 1, 9, 3],))
def merge_sort(items):
    return _sorted_by_halves(items)


@given((X,), (X[:0],))
def heap_moves(x):
    heap, out = [(0.0, 0)], []
    for i, v in enumerate(x):
        heapq.heappush(heap, (round(v), i))
        if i % 3 == 2:
            out.append(heapq.heappop(heap))
    return heap, out, heapq.heappushpop(heap, (9, 9))


@given((X,))
def sorts_are_stable(x):
    pairs, ordered = [], []
    for i, v in enumerate(x):
        pairs.append((i, int(v * 2)))
        bisect.insort(ordered, float(v))
    pairs.sort(key=lambda pair: pair[1], reverse=True)
    return pairs, ordered, sum(ordered), max(pairs)


@given((TABLE,))
def arrays_of_any_length(table):
    pieces = []
    for row in table:
        pieces.append(row[row > 0.3])
    pieces[1] *= 2
    return np.concatenate(pieces), pieces, pieces[-1]


@given((X, 4))
def history(x, steps):
    frames = [x]
    for _ in range(steps):
        x = 0.5 * (x + np.roll(x, 1))
        frames.append(x)
    return np.stack(frames)


@given((TABLE,))
def private_lists(table):
    out = np.zeros(len(table))
    for i in parallel_loop(len(table)):
        kept = [0.0]
        for v in table[i]:
            if v > 0:
                kept.append(v)
        out[i] = kept.pop() + len(kept)
    return out


@given((np.tile(X, 20), 0.01), (X[:0], 1.0))
def appends_in_order(x, reach):
    pairs, count = [(-1, -1)], 0
    for i in parallel_loop(len(x)):
        for j in range(i):
            if 0 < abs(x[i] - x[j]) < reach:
                pairs.append((i, j))
                count += 1
    return np.array(pairs), count


@given((np.tile(X, 300),))
def appends_to_two_lists(x):
    high, low = [], []
    for i in range(len(x)):
        if x[i] > 1:
            high.append(i)
        elif x[i] < -1:
            low.append((x[i], i))
    return high, low


@given((6,))
def rows_by_addition(n):
    row, rows = [1], []
    for _ in range(n):
        rows.append(row)
        row = [a + b for a, b in zip([0] + row, row + [0])]
    return rows


@given((9,))
def list_that_plus_lengthens(n):
    path = []
    for k in range(n):
        path = path + [k * k]
    return path


@given((30000,))
def garbage_is_collected(n):
    kept, last = [], [[0]]
    for i in range(n):
        last = [last[-1], [i] * 3]
        last[-1].append(i)
        if i % 5000 == 0:
            kept.append(last)
    return kept, last


@dataclass(frozen=True)
class Point:
    x: float
    label: str


class Stack:
    def __init__(self):
        self.items = []

    def push(self, item):
        self.items.append(item)


@given((X[:5],))
def records_in_a_field(x):
    stack = Stack()
    for v in x:
        stack.push(Point(v, "up") if v > 0 else None)
    return stack.items, [point.x for point in stack.items if point is not None]


@given((0,), (1,), (2,), (3,))
def errors(k):
    items = deque([1])
    items.pop()
    if k == 0:
        items.popleft()
    items.append(k)
    for item in items if k == 1 else ():
        items.append(item)
    grown = [0]
    grown.append(1)
    return grown * (2**46 if k == 2 else 1), grown.index(k)


@given((X[:3],))
def tuples_and_stars(x):
    path, seen = [], []
    for v in x:
        path.append(v)
        seen.append(tuple(path))
    first, *rest = path
    return seen, bool(seen[0] < seen[1]), [*rest, first], x * path


@given((array.array("h", [1, 2]), 3), (array.array("h"), 2**20))
def typed_array(items, value):
    made = array.array("f", [0.1])
    made.append(value)
    items.insert(0, value)
    return made, sum(made), items[-1:]


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    function, calls = PROGRAMS[name]
    compiled = section(function).on("cpu")
    for arguments in calls:
        assert outcome(compiled, arguments) == outcome(function, arguments)


@pytest.mark.parametrize("name", ["private_lists", "appends_in_order", "appends_to_two_lists"])
def test_the_loop_stays_parallel(name):
    function, calls = PROGRAMS[name]
    assert " in parallel(" in section(function).explain(*calls[0]).stage("order_appends")


def test_an_array_with_two_names_cannot_be_changed():
    @section
    def changed(n):
        rows, row = [], np.zeros(2)
        for k in range(n):
            rows.append(row)
            row[0] = k
        return rows

    with pytest.raises(CompileError, match=r"\.copy\(\)"):
        changed(3)


def test_a_device_hands_the_call_to_the_cpu():
    if "opencl" not in available_targets():
        pytest.skip("opencl does not run here")
    assert section(crossings).on("opencl")(X) == crossings(X)
    assert section(crossings)(to_device(X, "opencl")) == crossings(X)


def test_the_callers_own_objects_come_back():
    @section
    def kept(x, stacks):
        frames, chosen = [x], []
        frames.append(2 * x)
        for stack in stacks:
            chosen.insert(0, stack)
        return frames, chosen

    frames, chosen = kept(X, stacks := [Stack(), Stack()])
    assert frames[0] is X and chosen == stacks[::-1]


@host
def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_comes_back_in_a_loop_and_after_an_error():
    @section
    def churn(n, k):
        row = [0]
        for i in range(n):
            row = [row[-1] + 1] * 50_000
            row.append(i)
        return resident(), row[k]

    before, _ = churn(1, 0)
    assert churn(500, 0)[0] - before < 50 << 20
    for _ in range(500):
        with pytest.raises(IndexError):
            churn(1, 10**6)
    assert churn(1, 0)[0] - before < 50 << 20


@pytest.mark.parametrize("dtype", [np.uint8, np.complex128])
def test_views_of_an_argument_come_back_as_views(dtype):
    def pieces(a):
        found = []
        for i in range(len(a)):
            if a[i, 0] != 6:
                found.append(a[i, ::-2])
        return found

    a = np.arange(30).astype(dtype).reshape(5, 6)[::-1, :5]
    got, want = section(pieces)(a), pieces(a)
    assert [x.__array_interface__ for x in got] == [x.__array_interface__ for x in want]
