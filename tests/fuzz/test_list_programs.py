"""Random programs whose lists grow, nest and alias, against plain Python. `fuzz_kit` describes longer runs."""

import pytest
from aliases import outcome
from fuzz_kit import SHARDS, program_count, seeded
from hypothesis import given, note
from hypothesis import strategies as st
from kit import load

QUICK = {"cpu": 2}

HEADER = """
from offload import section

def count_down(items, n):
    if n > 0:
        items.append(n)
        count_down(items, n - 1)
    return items

@section
def main(given, n):
    a, b, rows, i = [1], [], [[2], [3, 4]], 0
"""
NUMBERS = [
    "i",
    "n",
    "len({list})",
    "sum({list}) % 7",
    "0.5",
    "({list}.pop() if len(a) > 2 < len(b) < len(given) else 1)",
]
LISTS = ["a", "b", "given", "a", "b", "rows[i % len(rows)]"]
NEW = ["[]", "[{number}]", "{list}[:3]", "{list}[-2:] + [{number}]", "[v + 1 for v in {list}[:4] if v]", "{list}"]
STATEMENTS = [
    "{list}.append({number})",
    "{list}.append({number})",
    "{list}.insert({number} > 1, i)",
    "del {list}[:-3]",
    "{list}.sort()",
    "a = {new}",
    "b = {new}",
    "a, b = b, a",
    "rows.append({new})",
    "rows[-1] = {new}",
    "del rows[:-2]",
    "count_down({list}, 2)",
    "own = [i]; own.append({number}); {list}.append(sum(own) % 5)",
]
BLOCKS = ["for i in range(n):", "if {number} > 1:", "for i in range(2):"]


class Writer:
    def __init__(self, random):
        self.random = random

    def __getitem__(self, name):
        return self.pick({"number": NUMBERS, "list": LISTS, "new": NEW}[name])

    def pick(self, templates):
        return self.random.choice(templates).format_map(self)

    def block(self, depth):
        for _ in range(self.random.randint(1, 3) + 2 * (depth == 1)):
            is_block = depth < 3 and self.random.random() < 0.35
            yield "    " * depth + self.pick(BLOCKS if is_block else STATEMENTS)
            yield from self.block(depth + 1) if is_block else ()

    def program(self):
        return HEADER + "\n".join([*self.block(1), "    return a, b, rows\n"])


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("target", QUICK)
def test_random_lists(target, shard, tmp_path):
    @seeded(shard, program_count(target, QUICK))
    @given(st.randoms(use_true_random=True))
    def check(random):
        path = tmp_path / f"program_{len(list(tmp_path.iterdir()))}.py"
        path.write_text(source := Writer(random).program())
        note(source)
        main = load(path).main
        for arguments in ([5, 0, 2], 0), ([5, 0, 2], 5):
            assert outcome(main.on(target), arguments) == outcome(main.function, arguments)

    check()
