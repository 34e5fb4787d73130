"""Lists that grow, and heaps."""

import heapq

import numpy as np
from kit import case
from offload import parallel_loop, section


def floats(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def ints(low, high, *shape, seed=0, dtype=np.int64):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


@case()
def append_numbers_under_a_condition():
    """Positions of the sign changes, collected one by one."""

    @section
    def crossings(x):
        found = []
        for i in range(1, len(x)):
            if x[i - 1] * x[i] < 0:
                found.append(i)
        return np.array(found)

    return crossings(floats(40))


@case()
def append_pairs_in_a_while_loop_and_reverse():
    """A walk down a table whose length is only known at its end."""

    @section
    def descend(height):
        r, c = height.shape[0] - 1, height.shape[1] - 1
        trail = [(r, c)]
        while r or c:
            if c == 0 or (r and height[r - 1, c] < height[r, c - 1]):
                r -= 1
            else:
                c -= 1
            trail.append((r, c))
        return trail[::-1]

    return descend(floats(6, 7))


@case()
def append_arrays_of_different_lengths():
    """Pieces are gathered and joined at the end."""

    @section
    def keep_large(table):
        pieces = []
        for row in table:
            pieces.append(row[row > 0.3])
        return np.concatenate(pieces)

    return keep_large(floats(5, 9))


@case()
def list_returned_beside_an_array_may_be_empty():
    """A helper reports the slots that it could not fill; often there are none."""

    def totals(keys, values, n):
        sums, unused = np.zeros(n), []
        for key, v in zip(keys, values):
            sums[key] += v
        for key in range(n):
            if sums[key] == 0:
                unused.append(key)
        return sums, unused

    @section
    def report(keys, values, n):
        return totals(keys, values, n)

    return [report(ints(0, 3, 30), floats(30), n) for n in (3, 5)]


@case()
def list_as_a_stack():
    """append, pop and truth: the size of a connected patch."""

    @section
    def patch(wet, r, c):
        seen, todo, size = np.zeros(wet.shape, np.bool_), [(r, c)], 0
        while todo:
            r, c = todo.pop()
            if 0 <= r < wet.shape[0] and 0 <= c < wet.shape[1] and wet[r, c] and not seen[r, c]:
                seen[r, c] = True
                size += 1
                todo.extend([(r + 1, c), (r - 1, c), (r, c + 1), (r, c - 1)])
        return size

    return patch(floats(8, 8) > -0.8, 0, 0)


@case()
def private_list_in_a_parallel_loop():
    """Each iteration grows a list of its own."""

    @section
    def middle_of_positives(table):
        out = np.zeros(len(table))
        for i in parallel_loop(len(table)):
            kept = [0.0]
            for v in table[i]:
                if v > 0:
                    kept.append(v)
            out[i] = sorted(kept)[len(kept) // 2]
        return out

    return middle_of_positives(floats(6, 11))


@case()
def heap_of_pairs():
    """Cheapest routes from one town."""

    @section
    def cheapest(fare):
        best, queue = np.full(len(fare), np.inf), [(0.0, 0)]
        while queue:
            paid, town = heapq.heappop(queue)
            if paid < best[town]:
                best[town] = paid
                for other in range(len(fare)):
                    heapq.heappush(queue, (paid + fare[town, other], other))
        return best

    return cheapest(np.abs(floats(6, 6)))


@case()
def pairs_appended_in_a_parallel_loop():
    """Appends from a parallel loop come out in Python's order."""

    @section
    def touching(centres, reach):
        pairs = []
        for i in parallel_loop(len(centres)):
            for j in range(i):
                if abs(centres[i] - centres[j]) < reach:
                    pairs.append((i, j))
        return np.array(pairs)

    return touching(floats(90), 0.02)


@case()
def rows_appended_and_stacked():
    """A history of states is appended in a time loop, and joined at the end."""

    @section
    def history(x, steps):
        frames = [x]
        for _ in range(steps):
            x = 0.5 * (x + np.roll(x, 1))
            frames.append(x)
        return np.stack(frames)

    return history(floats(16), 9)
