"""Dicts and sets, against CPython's."""

from collections import OrderedDict, defaultdict
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pytest

from offload import parallel_loop, section


def test_a_set_has_cpythons_order():
    def orders(numbers):
        return list(set(numbers)), list({(n % 7, n / 8) for n in numbers.tolist()})

    compiled = section(orders)
    for count in (0, 4, 5, 19, 300):
        numbers = np.random.default_rng(count).integers(-(2**40), 2**40, count)
        assert compiled(numbers) == orders(numbers)


def equal_numbers(n):
    table = {1: 10}
    table[np.int8(n)] = table[True] + 1
    table[float(n)] += 1
    return table


def grouped(words):
    groups = defaultdict(list)
    for word in words:
        groups[tuple(ord(c) % 2 for c in word)].append(word)
    return groups


def evicted(cache, keys):
    for key in keys:
        cache[key] = key
        cache.move_to_end(key)
        if len(cache) > 2:
            cache.popitem(last=False)


@dataclass
class Node:
    key: int
    left: "Node | None" = None
    right: "Node | None" = None

    def __rmul__(self, factor):
        return Node(self.key * factor, self)


def scaled(node, factors):
    for factor in factors:
        node = factor * node
    return node


def leftmost_raised(roots):
    for node in roots:
        while node.left:
            node = node.left
        node.key += 1


def inserted(node, key):
    if node is None:
        return Node(key)
    if key < node.key:
        node.left = inserted(node.left, key)
    else:
        node.right = inserted(node.right, key)
    return node


def tree_of(root, keys):
    for key in keys:
        root = inserted(root, key)
    return root


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (equal_numbers, (3,)),
        (grouped, (["ab", "c", "cd", ""],)),
        (evicted, (OrderedDict(), [1, 2, 1, 3])),
        (scaled, (Node(1), np.array([2, 3]))),
        (leftmost_raised, ([Node(4, shared := Node(2, Node(1))), shared],)),
        (tree_of, (None, [3, 1, 2, 5])),
        (tree_of, (Node(4, Node(2)), [3, 9])),
    ],
)
def test_results_and_arguments_are_pythons(function, args):
    ours, theirs = deepcopy(args), deepcopy(args)
    assert repr((section(function)(*ours), ours)) == repr((function(*theirs), theirs))


def test_a_missing_key_is_named():
    look_up = section(lambda table, text: table[text[1:]])
    with pytest.raises(KeyError, match="'x\u00e9'"):
        look_up({str(k): k for k in range(20)}, " x\u00e9")


def test_a_dict_cannot_grow_under_a_loop():
    @section
    def grow(table):
        for key in table:
            table[key + 1] = 0

    with pytest.raises(RuntimeError, match="changed size"):
        grow({1: 2})


def test_a_large_table_is_searched_in_parallel():
    squares = {k * 7: k * k for k in range(3000)}

    @section
    def look_up(a):
        for i in parallel_loop(len(a)):
            a[i] = squares.get(a[i], -1)
        return a

    assert look_up(np.array([0, 8, 7 * 2999])).tolist() == [0, -1, 2999**2]
    squares[8] = 5
    assert look_up(np.array([8, 14])).tolist() == [5, 4]


def test_settings_whose_keys_keep_changing_still_select_code():
    total = section(lambda settings, a: a.sum(axis=settings["axis"]).astype(settings["dtype"]))
    for k in range(7):
        found = total({"axis": 0, "dtype": "f4", f"other{k}": 0}, np.ones((2, 3)))
        assert (found.tolist(), found.dtype) == ([2, 2, 2], np.float32)
