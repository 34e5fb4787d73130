"""Each container against CPython's, over random histories. One call replays a whole history."""

import array
import bisect
import heapq
from collections import deque

import numpy as np
import pytest
from aliases import outcome
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from offload import section

SMALL = st.integers(-9, 9)


def on_any(items, step, i, j):
    match step:
        case 0:
            items.append(i)
        case 1:
            return items.pop()
        case 2:
            items.insert(i, j)
        case 3:
            items.remove(i)
        case 4:
            items.extend(range(i, j))
        case 5:
            items[i] = items[j] + 1
        case 6:
            del items[i]
        case 7:
            items.reverse()
        case 8:
            items *= j % 3 if len(items) < 40 else 0
        case _:
            return items.index(i) + items.count(j)
    return 0


def on_a_list(items, step, i, j):
    match step:
        case 10:
            items[i:j] = range(j % 5)
        case 11:
            del items[i :: j or 1]
        case 12:
            items[i :: j or 1] = items[: len(items[i :: j or 1])]
        case 13:
            items.sort(key=lambda v: v % 3, reverse=i < j)
        case 14:
            bisect.insort(items, i)
        case 15:
            return items.pop(i) + (items[:i] < items[j:])
        case _:
            return on_any(items, step, i, j)
    return 0


def on_a_deque(items, step, i, j):
    match step:
        case 10 | 11:
            items.appendleft(i)
        case 12:
            return items.popleft()
        case 13:
            items.rotate(i)
        case 14:
            items.extendleft(range(i, j))
        case _:
            return on_any(items, step, i, j)
    return 0


def on_a_heap(items, step, i, j):
    match step % 6:
        case 0:
            return heapq.heappop(items)
        case 1:
            return heapq.heapreplace(items, i)
        case 2:
            return heapq.heappushpop(items, i)
        case 3:
            heapq.heapify(items)
        case _:
            heapq.heappush(items, i)
    return 0


@section
def replay(items, history, take):
    answers = []
    for step, i, j in history:
        try:
            answers.append(take(items, int(step), int(i), int(j)))
        except IndexError:
            answers.append(-100)
        except ValueError:
            answers.append(-200)
    return answers


CONTAINERS = {
    "list": (on_a_list, lambda items, most: items),
    "deque": (on_a_deque, deque),
    "heap": (on_a_heap, lambda items, most: items),
    "array": (on_any, lambda items, most: array.array("i", items)),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_histories(name):
    take, make = CONTAINERS[name]

    class Machine(RuleBasedStateMachine):
        @initialize(items=st.lists(SMALL, max_size=20), most=st.none() | st.integers(0, 12))
        def start(self, items, most):
            self.first, self.history = make(items, most), []

        @rule(step=st.integers(0, 15), i=SMALL, j=SMALL)
        def step(self, step, i, j):
            self.history.append((step, i, j))
            arguments = self.first, np.array(self.history), take
            assert outcome(replay.on("cpu"), arguments) == outcome(replay.function, arguments)

    run_state_machine_as_test(Machine, settings=settings(max_examples=20, stateful_step_count=30, deadline=None))
