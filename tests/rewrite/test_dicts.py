"""Dicts and sets, held against CPython's through any sequence of operations."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from offload import CompileError, section

SETTINGS = settings(max_examples=15, stateful_step_count=12, deadline=None, derandomize=True, phases=["generate"])
STEPS = st.lists(st.tuples(st.integers(0, 7), st.integers(-12, 12)), min_size=1, max_size=40)


def on_a_dict(table, steps):
    seen = 0
    for op, n in steps:
        key = (n % 3, n * 2**58)
        if op < 3:
            table[key] = table.get(key, op) + 1
        elif op == 3:
            seen += table.pop(key, 7)
        elif op == 4:
            seen += table.setdefault(key, n)
        elif op == 5 and table:
            seen += table.popitem()[1]
        elif op == 6 and n == 0:
            table.clear()
        seen = (seen * 3 + (key in table) + len(table)) % 1009
    return seen


def on_counts(counts, steps):
    for op, n in steps:
        if op < 6:
            counts[str(n)] += op
        else:
            counts.pop(str(n), 0)
    return sum(counts.values())


def on_a_set(items, steps):
    seen = 0
    for op, n in steps:
        if op < 5:
            items.add(n)
        elif op < 7:
            items.discard(n / 1)
        else:
            items ^= {n, n + 1}
        seen = (seen * 3 + (n in items) + len(items)) % 1009
    return seen


@pytest.mark.parametrize(
    ("function", "make"),
    [(on_a_dict, dict), (on_counts, Counter), (on_a_set, set)],
)
def test_any_history_agrees_with_cpython(function, make):
    compiled = section(function)

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.ours, self.theirs = make(), make()

        @rule(steps=STEPS)
        def run(self, steps):
            assert compiled(self.ours, steps) == function(self.theirs, steps)
            assert self.ours == self.theirs
            assert isinstance(self.ours, set) or list(self.ours) == list(self.theirs)

    run_state_machine_as_test(Machine, settings=SETTINGS)


def test_a_set_has_cpythons_order():
    def orders(numbers):
        return list(set(numbers)), list({(n % 7, n / 8) for n in numbers.tolist()})

    compiled = section(orders)
    for count in (0, 4, 5, 19, 300):
        numbers = np.random.default_rng(count).integers(-(2**40), 2**40, count)
        assert compiled(numbers) == orders(numbers)


def test_an_order_that_is_not_known_is_refused():
    with pytest.raises(CompileError, match="sorted"):
        section(lambda n: list(set(range(n)) - {2}))(9)
    assert section(lambda n: sorted(set(range(n)) - {2}))(4) == [0, 1, 3]
