"""Model-labelled loops over containers, objects and calls. The comment on a loop is its verdict."""

import io
import random
import sys
from dataclasses import dataclass

import numpy as np

N = 200 * int(sys.argv[1] if len(sys.argv) > 1 else 1)
CALLS = 0
SEED = 1


@dataclass
class Body:
    x: float
    v: float

    def move(self, dt):
        self.x += self.v * dt


class Tally:
    def __init__(self):
        self.total, self.last = 0.0, 0.0

    def smooth(self, values):
        for v in values:  # sequential
            self.last = 0.5 * (self.last + v)

    def add(self, values):
        for v in values:  # reduction
            self.total += v


def square(x):
    return x * x


def store(values, k, v):
    values[k] = v


def before(values, k):
    return values[k - 1]


def counted(x):
    global CALLS
    CALLS += 1
    return x


def next_seed():
    global SEED
    SEED = (SEED * 75 + 74) % 65537
    return SEED


def lists(values, out):
    for i in range(N):  # parallel
        out[i] = values[i] * 2.0 + 1.0
    for i in range(1, N):  # sequential
        out[i] = out[i - 1] + values[i]
    grown = []
    for v in values:  # sequential
        grown.append(v * v)
    for i in range(N):  # parallel
        pair = [values[i], 1.0]
        pair.append(2.0)
        out[i] = sum(pair)
    for i in range(N):  # parallel
        out[i] = sum(values[i] * k for k in range(3))
    for i in range(2, N):  # sequential
        out[i] = max([out[k] for k in (i - 1, i - 2)])
    grid, same = [[0.0] * 4 for _ in range(N)], [[0.0] * 4] * N
    for i in range(N):  # parallel
        grid[i][1] = values[i]
    for i in range(N):  # sequential
        same[i][1] = values[i]
    for i in range(1, N):  # sequential
        grid[i][0] = sum(grid[i - 1]) / 2


def dictionaries(values):
    table, counts = dict.fromkeys(range(N), 0.0), {0: 0, 1: 0}
    for i in range(N):  # parallel
        table[i] = values[i]
    for i in range(1, N):  # sequential
        table[i] = table.get(i - 1) + 1
    for v in values:  # reduction
        counts[int(v > 0.5)] += 1
    seen = set()
    for v in values:  # sequential
        if round(v, 1) not in seen:
            seen.add(round(v, 1))
    return counts, len(seen)


def callees(values, out):
    for i in range(N):  # parallel
        store(out, i, square(values[i]))
    for i in range(N):  # sequential
        store(out, i % 7, values[i])
    for i in range(1, N):  # sequential
        out[i] = before(out, i)
    for i in range(N):  # reduction
        out[i] = counted(values[i])
    for i in range(N):  # sequential
        out[i] = next_seed()


def closures(values, out):
    level = shift = 0.0

    def follow(v):
        nonlocal level
        level = 0.9 * level + v
        return level

    def shifted(v):
        return v + shift

    for i in range(N):  # sequential
        out[i] = follow(values[i])
    for i in range(N):  # sequential
        out[i] = shifted(values[i])
        shift = values[i]


def bodies(values):
    world = [Body(v, 1.0) for v in values]
    for body in world:  # parallel
        body.move(0.1)
    for i in range(1, N):  # sequential
        world[i].x = world[i - 1].x + 1
    for i in range(N):  # parallel
        probe = Body(values[i], 2.0)
        probe.move(0.5)
        world[i].v = probe.x
    return world[-1]


def effects(out):
    log, rng = io.StringIO(), np.random.default_rng(3)
    for i in range(N):  # sequential
        print(i, file=log)
    for i in range(N):  # sequential
        out[i] = random.random()
    for i in range(N):  # sequential
        out[i] = rng.random()
    for i in range(N):  # sequential
        out[i] = np.random.rand()
    for i in range(N // 50):  # parallel
        out[i] = np.random.default_rng(i).random()
    source = iter(range(N))
    for i in range(N):  # sequential
        out[i] = next(source)


random.seed(4)
values, out, tally = [random.random() for _ in range(N)], [0.0] * N, Tally()
lists(values, out)
callees(values, out)
closures(values, out)
print(sum(out), dictionaries(values), bodies(values))
effects(out)
tally.smooth(values)
tally.add(values)
total = 0.0
for i in range(N):  # parallel
    out[i] = square(values[i])
for v in out:  # reduction
    total += v
print(total, tally.total, tally.last, CALLS, SEED)
