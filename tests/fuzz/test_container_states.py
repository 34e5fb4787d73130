"""Each container against CPython's, over random histories. One call replays a whole history."""

import array
import bisect
import heapq
from collections import Counter, OrderedDict, defaultdict, deque

import numpy as np
import pytest
from aliases import outcome
from fuzz_kit import LONG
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


def on_a_dict(table, step, i, j):
    key = (i % 3, i * 2**58)
    match step:
        case 0:
            return table.pop(key)
        case 1:
            return table.setdefault(key, j)
        case 2:
            return table.popitem()[1]
        case 3 if j == 0:
            table.clear()
        case 4 | 5:
            table[key] += 1
        case _:
            table[key] = table.get(key, j) + 1
    return (key in table) + 2 * len(table)


def on_counts(counts, step, i, j):
    match step:
        case 0:
            counts.subtract(range(i, j))
        case 1:
            del counts[i]
        case 2:
            return counts.total()
        case _:
            counts[i] += j
    return counts[j]


def on_a_set(items, step, i, j):
    match step:
        case 0 | 1:
            return items.pop()
        case 2 | 3:
            items.remove(i * 8)
        case 4:
            items.difference_update(range(i * 4, j * 4))
        case _:
            items.add(i * 8 + j % 2)
    return (j in items) + 2 * len(items)


def on_two_sets(items, step, i, j):
    other = {k * i for k in range(j * j)}
    match step:
        case 0:
            items -= other
        case 1:
            items &= other
        case 2:
            items ^= other
        case 3:
            items |= other
        case 4 | 5:
            other = items - other if step == 4 else items & other
        case 6 | 7:
            other = items ^ other if step == 6 else items | other
        case 8:
            items.update(dict.fromkeys(other))
        case 9:
            other = items.copy()
        case 10 if j == 0:
            items.clear()
        case _:
            return on_a_set(items, step - 11, i, j)
    return sum(place * item for place, item in enumerate(other))


@section
def replay(items, history, take):
    answers = []
    for step, i, j in history:
        try:
            answers.append(take(items, int(step), int(i), int(j)))
        except LookupError:
            answers.append(-100)
        except ValueError:
            answers.append(-200)
    return answers


CONTAINERS = {
    "list": (on_a_list, lambda items, most: items),
    "deque": (on_a_deque, deque),
    "heap": (on_a_heap, lambda items, most: items),
    "array": (on_any, lambda items, most: array.array("i", items)),
    "dict": (on_a_dict, lambda items, most: {(i % 3, i * 2**58): i for i in items}),
    "Counter": (on_counts, lambda items, most: Counter(items)),
    "defaultdict": (on_a_dict, lambda items, most: defaultdict(int)),
    "set": (on_a_set, lambda items, most: set(items)),
}
if LONG:  # These take long to compile.
    CONTAINERS["sets"] = on_two_sets, CONTAINERS["set"][1]
    CONTAINERS["OrderedDict"] = on_a_dict, lambda items, most: OrderedDict()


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

    run_state_machine_as_test(
        Machine, settings=settings(max_examples=LONG or 10, stateful_step_count=30, deadline=None)
    )
