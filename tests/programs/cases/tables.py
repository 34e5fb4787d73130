"""Dicts, sets, text and trees, made in compiled code or passed in as data."""

import dataclasses

import numpy as np
import offload
from kit import case
from offload import parallel_loop, section


def floats(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def ints(low, high, *shape, seed=0, dtype=np.int64):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def with_builds(call):
    """The result, and how many programs were built beyond the first."""
    if not hasattr(offload, "profile"):
        return call(), 0
    with offload.profile() as seen:
        result = call()
    return result, max(0, sum(record.kind == "compile" for record in seen.records) - 1)


@case()
def set_of_array_items():
    """How many friends two rows share."""

    @section
    def shared(mine, yours):
        out = np.zeros(len(mine), np.int64)
        for i in parallel_loop(len(mine)):
            out[i] = len(set(mine[i]) & set(yours[i]))
        return out

    return shared(ints(0, 9, 5, 4), ints(0, 9, 5, 4, seed=1))


@case()
def dict_that_numbers_keys_as_they_come():
    """Sparse identifiers become 0, 1, 2, ... in order of first appearance."""

    @section
    def renumber(ids):
        number, out = {}, np.empty(len(ids), np.int64)
        for i, key in enumerate(ids):
            if key not in number:
                number[key] = len(number)
            out[i] = number[key]
        return out

    return renumber(ints(0, 6, 20) * 1_000_003)


@case()
def dict_of_results_filled_by_name():
    """Constant keys assigned one after another, then returned."""

    @section
    def summary(x):
        result = {}
        result["low"] = x.min()
        result["centred"] = x - x[0]
        return result

    return summary(floats(5))


@case()
def totals_in_a_dict():
    """A dict with tuple keys is filled in compiled code."""

    @section
    def busiest_cell(x, y):
        visits = {}
        for i in range(len(x)):
            cell = (int(x[i] // 0.5), int(y[i] // 0.5))
            visits[cell] = visits.get(cell, 0) + 1
        return len(visits), max(visits.values())

    return busiest_cell(floats(600), floats(600, seed=1))


@case()
def new_strings_do_not_compile_again():
    """Text that is only data, and differs at each call."""

    @section
    def checksum(code):
        total = 0
        for letter in code:
            total = (total * 31 + ord(letter)) % 9973
        return total

    return with_builds(lambda: [checksum(f"PART-{n:04}") for n in range(6)])


@case()
def new_dicts_do_not_compile_again():
    """A dict of numbers is data: other keys are not another program."""

    @section
    def total_mass(mass_of, kinds):
        total = 0.0
        for kind in kinds:
            total += mass_of[kind]
        return total

    tables = [{base + k: 1.5 * k for k in range(20)} for base in range(0, 500, 100)]
    return with_builds(lambda: [total_mass(table, np.array(list(table)[::3])) for table in tables])


@case()
def linked_tree_is_walked():
    """A search tree of 400 objects, whose fields hold another of their class or None."""

    @dataclasses.dataclass
    class Split:
        cut: float
        below: "Split | None" = None
        above: "Split | None" = None

    @section
    def depths(root, x):
        out = np.zeros(len(x), np.int64)
        for i in parallel_loop(len(x)):
            node = root
            while node is not None:
                out[i] += 1
                node = node.below if x[i] < node.cut else node.above
        return out

    def build(cuts):
        if not cuts:
            return None
        return Split(cuts[0], build([c for c in cuts if c < cuts[0]]), build([c for c in cuts if c > cuts[0]]))

    return depths(build(floats(400, seed=2).tolist()), floats(100))
