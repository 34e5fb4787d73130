"""In a large call, axes of up to four elements have constant lengths."""

import numpy as np
import pytest
from compiling import lower_call
from kit import assert_agree

from offload import driver, section
from offload.ir.expr import Const


def scores(query, table):
    return query @ table.T + table.sum(axis=1) - query.max(axis=1, keepdims=True)


def integers(*shape, order="C"):
    return np.asarray(np.random.default_rng(0).integers(-9, 9, shape), order=order)


def constant_lengths(*shapes):
    program = lower_call(scores, *(integers(*shape) for shape in shapes))
    return [[n.value if isinstance(n, Const) else None for n in array.shape] for array in program.arrays]


def test_small_array_beside_a_large_one_is_specialised():
    assert constant_lengths((1, 8), (900, 8)) == [[1, None], [None, None]]
    assert constant_lengths((2, 3), (2000, 3)) == [[2, 3], [None, 3]]


def test_small_call_is_not_specialised():
    assert constant_lengths((1, 3), (9, 3)) == [[None, None], [None, None]]


@pytest.mark.parametrize("order", ["C", "F"])
def test_each_length_gets_its_own_answer(offload_target, order):
    shapes = [(1, 8, 9), (1, 8, 900), (2, 8, 900), (5, 8, 900), (1, 8, 700), (1, 8, 9), (600, 8, 1), (0, 8, 900)]
    calls = [(integers(rows, depth, order=order), integers(n, depth, order=order)) for rows, depth, n in shapes]
    assert_agree(section(scores).on(offload_target), scores, *calls)


def test_call_is_served_only_by_code_with_its_own_constants():
    small, large, wide = ((integers(rows, 8), integers(n, 8)) for rows, n in [(2, 9), (2, 900), (5, 900)])
    binders = [driver.start(section(scores), first, "cpu").lowered.guards.function for first in (small, large)]
    served = [[bool(bind(*call)) for call in (small, large, wide)] for bind in binders]
    assert served == [[True, False, True], [False, True, False]]
