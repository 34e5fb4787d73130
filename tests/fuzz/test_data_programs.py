"""Random programs on containers, strings, generators, errors, random streams, halves and times, against plain Python.

`fuzz_kit` describes longer runs.
"""

import pytest
from aliases import outcome
from fuzz_kit import SHARDS, hold_programs, program_count
from kit import load

QUICK = {"cpu": 3}

HEADER = """
import random
import numpy as np
from collections import Counter, defaultdict
from offload import section

def count_down(items, n):
    if n > 0:
        items.append(n)
        count_down(items, n - 1)
    return items

def running(items, limit):
    total = 0
    for item in items:
        if (total := total + item) > limit:
            return
        yield total
    yield from range(2)

@section
def main(given, n, text):
"""
# Each theme has its variables' first values, and what it adds to the grammar. A program has lists, and one other theme.
LISTS = {
    "start": {"a": "[1]", "b": "[]", "rows": "[[2], [3, 4]]", "i": "0"},
    "int": ["i", "n", "len({list})"],
    "number": ["{int}", "{int}", "sum({list}) % 7", "0.5", "({list}.pop() if len(a) > 2 < len(b) < len(given) else 1)"],
    "list": ["a", "b", "given", "a", "b", "rows[i % len(rows)]"],
    "new": ["[]", "[{number}]", "{list}[:3]", "{list}[-2:] + [{number}]", "[v + 1 for v in {list}[:4] if v]", "{list}"],
    "statement": [
        *["{list}.append({number})"] * 2,
        *["{list}.insert({number} > 1, i)", "del {list}[:-3]", "{list}.sort()", "count_down({list}, 2)"],
        *["a = {new}", "b = {new}", "a, b = b, a", "rows.append({new})", "rows[-1] = {new}", "del rows[:-2]"],
        "own = [i]; own.append({number}); {list}.append(sum(own) % 5)",
    ],
    "block": ["for i in range(n):", "if {number} > 1:", "for i in range(2):"],
}
THEMES = {
    "dicts": {
        "start": {"d": "{1: 2}", "c": "Counter()", "g": "defaultdict(list)"},
        "int": ["len(d)", "c[i]", "({number} in d)"],
        "number": ["d.get({number}, 3)", "d.pop({number}, 0)", "d.setdefault({int}, 1)"],
        "new": ["list(d)", "list(c.values())", "g[{int}]"],
        "statement": ["d[{number}] = {number}", "c[{int}] += 1", "g[i].append({number})", "d = {{v: i for v in a}}"],
    },
    "sets": {
        "start": {"s": "{n, 9}", "t": "set()"},
        "set": ["s", "t", "s", "{{i, 16, n * 8}}", "set({list})"],
        "int": ["len(s)", "({number} in t)"],
        "new": ["list({set})"],
        "statement": [
            *["s.add({int} * 8)", "t.add({number})", "s.discard({number})", "t.update({list})", "s, t = t, s"],
            *["s = {set} - {set}", "t = {set} | {set}", "s &= {set}", "t ^= {set}", "a.append(s.pop() if s else 0)"],
        ],
    },
    "strings": {
        "start": {"w": "text", "words": "[]"},
        "text": ["w", "text", "str({int})", "'a b'", "{text}[i:]", "w[::-1]", "{text}.strip()", "'-'.join(words[:2])"],
        "int": ["len({text})", "{text}.find({text})", "({text} < {text})", "w.count('a')", "len(set(words))"],
        "statement": [
            *["w = ({text} + {text})[:20]", "words.append({text})", "words = {text}.split()", "words.sort()"],
            *["w = w.replace({text}, 'x')[:20]", "w = {text}.upper()", "words = list(set(words))"],
        ],
    },
    "generators": {
        "start": {"steps": "running(list(given), 6)"},
        "number": ["next(steps, 2)", "sum(running({list}, 4))"],
        "new": ["list(running({list}, {number}))", "[u * v for u, v in zip(steps, {list})]"],
        "block": ["for v in running({list}[:3], 9):", "for v in steps:"],
    },
    "errors": {
        "start": {},
        "risk": ["{list}[{int}]", "{list}.pop()", "6 // {int}", "{list}.index({number})", "max({list})"],
        "statement": [
            "try: a.append({risk})\nexcept IndexError: {statement}\nexcept (ValueError, ArithmeticError): b.append(9)",
            "try: b.append({risk}); {statement}\nexcept Exception: i = 1\nelse: a.append(7)\nfinally: rows.append([n])",
        ],
    },
    "streams": {
        # Seeding calls Python, beside which the caller's own list cannot grow.
        "start": {
            "given": "list(given)",
            "_": "(np.random.seed(n), random.seed(n))",
            "rng": "np.random.default_rng(n)",
        },
        "int": ["int(rng.integers(4))", "random.randrange(3)", "np.random.randint(0, 5)"],
        "number": ["rng.normal()", "rng.random()", "random.gauss(0, 1)", "np.random.randn()", "rng.exponential(2.0)"],
        "statement": ["random.shuffle({list})", "rng.shuffle({list})", "a.append(float(rng.random(3).sum() > 1))"],
        "end": ["rng.random()", "random.random()", "np.random.rand()"],
    },
    "dtypes": {
        "start": {
            "h": "(np.arange(1, 5) * (n + 0.1)).astype(np.float16)",
            "swapped": "np.arange(4).astype('>i4')",
            "spans": "np.arange(4).astype('m8[s]') * n",
            "days": "np.arange(4).astype('M8[D]')",
        },
        "k": ["0", "-1", "i % 4"],
        "int": ["int(swapped[{k}])", "bool(days[{k}] + spans[{k}] > days[2])"],
        "number": ["float(h[{k}] / 3)", "float(h.max())", "float(spans[{k}] / np.timedelta64(2, 's'))"],
        "statement": [
            *["h[{k}] += {number}", "h = h * h[{k}] / 7", "h = np.cumsum(h)", "swapped[{k}] += {int}"],
            *["swapped = swapped[::-1].copy()", "spans[{k}] = spans.sum() // 3", "spans -= days[{k}] - days[1]"],
            *["days[{k}] += {int} * 1", "spans[{k}] = np.timedelta64('NaT', 's')"],
        ],
    },
}


class Writer:
    def __init__(self, random):
        self.random, self.theme = random, random.choice(list(THEMES.values()))

    def __getitem__(self, name):
        choices = [grammar[name] for grammar in (LISTS, self.theme, self.theme) if name in grammar]
        text = self.random.choice(self.random.choice(choices)).format_map(self)
        return "pass" if text.count("try:") > 1 else text

    def block(self, depth):
        for _ in range(self.random.randint(1, 3) + 2 * (depth == 1)):
            is_block = depth < 3 and self.random.random() < 0.3
            yield from ("    " * depth + line for line in self["block" if is_block else "statement"].splitlines())
            yield from self.block(depth + 1) if is_block else ()

    def program(self):
        start = LISTS["start"] | self.theme["start"]
        results = [*(name for name in start if name not in ("i", "rng", "steps")), *self.theme.get("end", ())]
        lines = [*(f"    {name} = {value}" for name, value in start.items()), *self.block(1)]
        return HEADER + "\n".join([*lines, f"    return {', '.join(results)}\n"])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("target", QUICK)
def test_random_data(target, shard, tmp_path):
    def hold(path):
        main = load(path).main
        for arguments in ([5, 0, 2], 0, ""), ([5, 0, 2], 5, " a é ∑a "):
            assert outcome(main.on(target), arguments) == outcome(main.function, arguments)

    hold_programs(lambda random: Writer(random).program(), hold, tmp_path, shard, program_count(target, QUICK))
