"""More designs, for the edges of each hardware pass. `CALLS` has the least bytes for each call, or 0 if it raises."""

import numpy as np

from offload import loop, on_chip, parallel_loop, stream, task

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.random(shape, np.float32)


def below(limit, *shape, dtype=np.int32):
    return rng.integers(0, limit, shape).astype(dtype)


def spoiled(array, at, value):
    array[at] = value
    return array


def seven_points(out, a):
    d, h, w = a.shape
    for z, y, x in parallel_loop((range(1, d - 1), range(1, h - 1), range(1, w - 1))):
        across = a[z, y - 1, x] + a[z, y + 1, x] + a[z, y, x - 1] + a[z, y, x + 1]
        out[z, y, x] = a[z - 1, y, x] + a[z + 1, y, x] + across - 6 * a[z, y, x]


def unsharp(image):
    """The grey image reaches the last stage both directly and through the blur, and so does the image itself."""
    h, w = image.shape
    grey, blurred, out = np.empty((h, w), np.int32), np.zeros((h, w), np.int32), np.zeros((h, w), np.int32)
    with task():
        for y, x in parallel_loop((h, w)):
            grey[y, x] = image[y, x] * 3
    with task():
        for y, x in parallel_loop((range(1, h - 1), range(1, w - 1))):
            blurred[y, x] = grey[y - 1, x] + grey[y + 1, x] + grey[y, x - 1] + grey[y, x + 1]
    with task():
        for y, x in parallel_loop((h, w)):
            out[y, x] = 8 * grey[y, x] - blurred[y, x] + image[y, x]
    return out


def two_filters(out, x):
    """Two stages that share only their input feed a third, which has a result and a store under a condition."""
    n = len(x) - 3
    fast, slow = np.empty(n, np.int32), np.empty(n, np.int32)
    with task():
        for i in parallel_loop(n):
            fast[i] = x[i + 3] - x[i]
    with task():
        level = 0
        for i in range(n):
            level = (level + int(x[i + 1])) >> 1
            slow[i] = level
    peak = 0
    with task():
        for i in range(1, n):
            out[i] = fast[i] - fast[i - 1] + slow[i]
            peak = max(peak, int(slow[i]))
    return peak


def long_filter(y, x, taps):
    assert len(taps) == 40
    for i in parallel_loop(len(y)):
        total = np.float32(0)
        for k in range(len(taps)):
            total += x[i + k] * taps[k]
        y[i] = total


def rows(y, values, columns, starts, x):
    for row in parallel_loop(len(y)):
        total = np.float32(1)
        for k in range(starts[row], starts[row + 1]):
            total = total * values[k] + x[columns[k]]
        y[row] = total


def automaton(a, steps):
    """Each step makes a new array, while the last is still in use."""
    assert a.shape[1] == 20
    for i in parallel_loop(len(a)):
        cells = a[i].copy()
        for t in range(steps):
            new = np.empty(20, np.int32)
            for j in range(20):
                new[j] = cells[(j + 1) % 20] ^ cells[j] + t
            cells = new
        a[i] = cells


def tally(counts, keys):
    assert len(counts) <= 64
    for y in range(keys.shape[0]):
        for x in range(keys.shape[1]):
            if keys[y, x] != 3:
                counts[keys[y, x]] += x


def scatter(out, places, table):
    for i in range(len(places)):
        out[places[i]] = table[table[i]]


def chase(links, firsts):
    """After a bad link, the clamped values would go round for ever."""
    steps = 0
    for at in firsts:
        while at != 1:
            at, steps = links[at], steps + 1
    return steps


def hop(out, a, k):
    """The loop's version for short rows can end only in an error."""
    assert a.shape[1] == 12
    row, j = a[1, :12].copy(), 0
    on_chip(row)
    while j < 12:
        j += 1 + (k[1, j] & 1)
    row[0] = j
    for i in range(12):
        out[i] = row[i]


def far(a, n):
    total = 0
    for i in range(n):
        total ^= int(a[a[i % len(a)]])
    return total


def search(a, wanted):
    for y in range(a.shape[0]):
        for x in range(a.shape[1]):
            if a[y, x] < 3:
                continue
            if a[y, x] > 90:
                break
            if a[y, x] == wanted:
                return y * 100 + x
            a[y, x] += 1
        else:
            a[y, 0] = -1
    return -1


def wide_sum(c, a, b):
    total = 0
    for i in loop(len(c), unroll=8):
        c[i] = a[i] + b[i]
        total ^= int(a[i])
    return total


def columns(out, a):
    assert a.shape[1] == 12
    for block in parallel_loop(len(a) // 16):
        tile = a[16 * block : 16 * block + 16].copy()
        on_chip(tile, banks=16, axis=0)
        for j in loop(12, pipeline=1):
            total = 0
            for i in loop(16, unroll=16):
                total += int(tile[i, j])
            out[block, j] = total


def energy(out, x):
    squares = x * x
    stream(squares, depth=512)
    out[:] = squares[1:] + squares[:-1]


def dense(y, a, x):
    assert len(x) <= 1024
    for i in parallel_loop(len(y)):
        total = np.float32(0)
        for k in range(a.shape[1]):
            total += a[i, k] * x[k]
        y[i] = total


def sparse(starts, column=0):
    return floats(len(starts) - 1), floats(200), spoiled(below(9, 200), 70, column), np.array(starts), floats(9)


CALLS = {
    "seven_points": (4 * (6 * 7 * 8 + 4 * 5 * 6), seven_points, floats(6, 7, 8), floats(6, 7, 8)),
    "unsharp": (2 * 4 * 9 * 70, unsharp, below(256, 9, 70)),
    "two_filters": (2 * 4 * 200, two_filters, below(9, 200), below(256, 200)),
    "long_filter": (4 * (50 + 89 + 40), long_filter, floats(50), floats(89), floats(40)),
    "rows": (3000, rows, *sparse([0, 0, 150, 151, 140, *range(141, 160), -5, 3])),
    "bad_column": (0, rows, *sparse([0, 5, 100], column=1 << 30)),
    "bad_row": (0, rows, *sparse([0, 5, 1 << 62, 7])),
    "bad_start": (0, rows, *sparse([-(1 << 63), 5, 7])),
    "automaton": (2 * 4 * 12 * 20, automaton, below(99, 12, 20), 5),
    "tally": (4 * (120 + 2 * 10), tally, below(9, 10), below(5, 10, 12) - 1),
    "bad_key": (0, tally, below(9, 10), spoiled(below(5, 10, 12), (4, 4), 5000)),
    "bad_place": (0, scatter, below(9, 12), spoiled(below(12, 12), 5, 700), below(12, 12)),
    "bad_entry": (0, scatter, below(9, 12), below(12, 12), spoiled(below(12, 12), 5, -700)),
    "bad_link": (0, chase, np.array([0, 1, 99]), np.array([1, 2] * 6)),
    "hop": (0, hop, below(9, 12), below(9, 10, 12), below(2, 10, 5) * 2),
    "far": (0, far, spoiled(below(12, 12), 5, 12), 1 << 60),
    "search": (0, search, spoiled(below(99, 20, 12), (15, slice(None)), 50) | 1, 51),
    "columns": (4 * 12 * 170, columns, below(9, 10, 12, dtype=np.int64), below(99, 160, 12)),
    "energy": (4 * 199, energy, floats(99), floats(100)),
    "dense": (4 * (20 * 301 + 300), dense, floats(20), floats(20, 300), floats(300)),
    "wide_sum": (3 * 4 * 45, wide_sum, below(9, 45), below(9, 45), below(9, 45)),
}
