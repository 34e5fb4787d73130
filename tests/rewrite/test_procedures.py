"""Outlined helpers that write, or that read what changes: the user's, and those behind containers."""

import heapq

import numpy as np
import pytest
from kit import assert_agree

from offload import driver, parallel_loop, section
from offload.ir import nodes as ir
from offload.ir import walk
from offload.rewrite.calls import outlining

KEYS = np.arange(60) * 7 % 23


@pytest.fixture
def eager(monkeypatch):
    """Small limits keep the programs small."""
    for name in ("_MOST_INLINED", "_MOST_INLINED_FOR_SPEED", "_LEAST_SIZE", "_MOST_STATEMENTS_IN_LOOPS"):
        monkeypatch.setattr(outlining, name, 0)
    monkeypatch.setattr(outlining, "_LEAST_STATEMENTS", 8)


def procedures(function, *args):
    body = driver.start(section(function), args, "cpu").lowered.program.body
    return [stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Procedure)]


def agrees(function, *calls):
    assert procedures(function, *calls[0])
    assert_agree(section(function).on("cpu"), function, *calls, errors=(ValueError, IndexError))


def test_uses_of_a_dict_share_their_code():
    def spread(keys):
        seen = {}
        for step in (1, 2, 3, 4, 5, 6, 7, 8):
            seen[keys[step]] = step
        return seen

    calls = procedures(spread, KEYS)
    assert len(calls) >= 6 and len({call.callee for call in calls}) <= 2


def test_a_dict_for_each_iteration_of_a_parallel_loop(eager):
    def distinct(keys):
        out = np.zeros(300, np.int64)
        for i in parallel_loop(len(out)):
            seen = {}
            for key in keys:
                seen[key % (i + 1)] = i
                seen[key + i] = 0
            out[i] = len(seen)
        return out

    agrees(distinct, (KEYS,), (KEYS[:0],))
    assert "the loop over `i` is parallel" in str(section(distinct).explain(KEYS))


def test_a_loop_over_a_list_sees_what_a_procedure_adds_to_it(eager):
    def grow(n):
        heap = [0]
        heapq.heappush(heap, 5)
        for item in heap:
            if len(heap) < n:
                heapq.heappush(heap, item + 3)
        return heap

    agrees(grow, (9,), (0,))


def test_an_error_of_the_library_names_the_line_that_failed(eager):
    def drain(n):
        heap = []
        for k in range(n):
            heapq.heappush(heap, -k)
        first = heapq.heappop(heap)
        second = heapq.heappop(heap)
        third = heapq.heappop(heap)
        return first, second, third

    agrees(drain, (5,))
    for n, name in enumerate(("first", "second", "third")):
        with pytest.raises(IndexError) as caught:
            section(drain).on("cpu")(n)
        assert f"{name} = " in "".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


def rates(y, out, t):
    out[0] = y[1] * t
    out[1] = -y[0] + out[0]
    if out[1] > 50:
        raise ValueError("too steep")
    out[2] = y[2] * 0.5


def test_a_helper_that_writes_is_called_from_a_time_loop(eager):
    def integrate(y, steps):
        a, b = np.zeros(3), np.zeros(3)
        for step in range(steps):
            rates(y, a, 0.1)
            rates(a, b, 0.2)
            rates(b, a, step * 0.5)
            rates(a, y, y[0] + 1)
            rates(y, b, 1.0)
        return a, b

    agrees(integrate, (np.ones(3), 4), (np.ones(3), 0), (np.array([1.0, 0, 0]) * 90, 3), (np.ones(2), 1))


def test_one_array_under_two_names_is_not_taken_for_two(eager):
    def twice(y):
        a, b = y * 2, y * 3
        rates(a, b, 0.1)
        rates(b, a, 0.2)
        rates(a, b, 0.3)
        rates(a, a, 0.4)
        rates(y, y, 0.5)
        return a, b

    agrees(twice, (np.ones(3),))


def test_writes_that_move_with_a_loop_stay_inline(eager):
    def rows(a, b):
        for i in range(len(a)):
            rates(a[i], b[i], 0.1)
            rates(b[i], a[i], 0.2)
            rates(a[i], b[i], 0.3)

    assert not procedures(rows, np.ones((4, 3)), np.ones((4, 3)))
