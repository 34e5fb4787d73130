"""Sixty functions as people write them: puzzles, graph searches, parsers, simulations and sieves.

A model wrote them without regard to what compiles. Running this file says how many give Python's results.
"""

import bisect
import copy
import functools
import heapq
import itertools
import math
import operator
import random
import string
import textwrap
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

import offload

CASES = []


def case(*args):
    def add(function):
        CASES.append((function, args))
        return function

    return add


LINKS = {1: [2, 3], 2: [4], 3: [4, 5], 4: [6], 5: [6], 6: []}
ROADS = [(0, 1, 7), (0, 2, 9), (1, 2, 1), (2, 3, 2), (1, 3, 15)]


# Puzzles
@case([[1, 2, 3], [4, 0, 6], [7, 5, 8]])
def is_solvable(board):
    tiles = [t for t in sum(board, []) if t]
    return sum(a > b for a, b in itertools.combinations(tiles, 2)) % 2 == 0


@case("0202", ["0201", "0101", "1212"])
def open_lock(target, dead):
    seen, queue = {"0000", *dead}, deque([("0000", 0)])
    while queue:
        code, turns = queue.popleft()
        if code == target:
            return turns
        for i, step in itertools.product(range(4), (1, -1)):
            turned = f"{code[:i]}{(int(code[i]) + step) % 10}{code[i + 1 :]}"
            if turned not in seen:
                seen.add(turned)
                queue.append((turned, turns + 1))


@case("oo.oo.o")
def peg_solitaire(row):
    best = row.count("o")
    for old, new in ("oo.", "..o"), (".oo", "o.."):
        at = row.find(old)
        while at >= 0:
            best = min(best, peg_solitaire(row[:at] + new + row[at + 3 :]))
            at = row.find(old, at + 1)
    return best


@case([3, 1, 5, 8])
def burst_balloons(values):
    v = [1, *values, 1]

    @functools.cache
    def best(i, j):
        return max((v[i] * v[k] * v[j] + best(i, k) + best(k, j) for k in range(i + 1, j)), default=0)

    return best(0, len(v) - 1)


@case([3, 34, 4, 12, 5, 2], 9)
def subset_sum(numbers, target):
    reachable = {0: ()}
    for n in numbers:
        for total, used in list(reachable.items()):
            reachable.setdefault(total + n, used + (n,))
    return reachable.get(target)


@case([2, 1, 5, 6, 2, 3])
def largest_rectangle(heights):
    stack, best = [], 0
    for i, h in enumerate(heights + [0]):
        start = i
        while stack and stack[-1][1] >= h:
            start, top = stack.pop()
            best = max(best, top * (i - start))
        stack.append((start, h))
    return best


@case(["##.", ".##"])
def piece_rotations(shape):
    found = []
    for _ in range(4):
        shape = ["".join(column) for column in zip(*shape[::-1])]
        if shape not in found:
            found.append(shape)
    return found


@case("quartz", "DT....")
def scrabble(word, bonuses):
    groups = {"aeioulnrst": 1, "dg": 2, "bcmp": 3, "fhvwy": 4, "k": 5, "jx": 8, "qz": 10}
    points = {ch: value for letters, value in groups.items() for ch in letters}
    return sum(points[ch] * {"D": 2, "T": 3}.get(bonus, 1) for ch, bonus in zip(word, bonuses))


@case()
def who_lives_where():
    for baker, cooper, fletcher, miller in itertools.permutations([1, 2, 3, 4]):
        if baker != 4 and cooper != 1 and fletcher not in {1, 4} and miller > cooper and abs(fletcher - baker) != 1:
            return {"baker": baker, "cooper": cooper, "fletcher": fletcher, "miller": miller}


@case("dabAcCaCBAcCcaDA")
def reduce_polymer(text):
    stack = []
    for unit in text:
        if stack and stack[-1] == unit.swapcase():
            stack.pop()
        else:
            stack.append(unit)
    return len(stack), "".join(stack)


@case([[1, 2, 3], [4, 5, 6], [7, 8, 9]])
def zigzag(matrix):
    diagonals = defaultdict(list)
    for r, row in enumerate(matrix):
        for c, value in enumerate(row):
            diagonals[r + c].append(value)
    return [v for k, values in diagonals.items() for v in (values if k % 2 else reversed(values))]


@case([3, 4, 5])
def nim_move(piles):
    total = functools.reduce(operator.xor, piles)
    return next(((i, p - (p ^ total)) for i, p in enumerate(piles) if p ^ total < p), None)


# Graphs
@case(LINKS, 1, 6)
def count_paths(graph, source, target, memo=None):
    memo = {} if memo is None else memo
    if source == target:
        return 1
    if source not in memo:
        memo[source] = sum(count_paths(graph, v, target, memo) for v in graph[source])
    return memo[source]


@case(LINKS)
def semesters(graph):
    waiting = Counter(v for vs in graph.values() for v in vs)
    ready, terms = [u for u in graph if not waiting[u]], []
    while ready:
        terms.append(ready)
        ready = []
        for v in itertools.chain(*(graph[u] for u in terms[-1])):
            waiting[v] -= 1
            if waiting[v] == 0:
                ready.append(v)
    return terms


@case(LINKS, 1)
def dominators(graph, root):
    dom = {u: set(graph) for u in graph}
    dom[root] = {root}
    for v in graph:
        if before := [dom[u] for u in graph if v in graph[u]]:
            dom[v] = set.intersection(*before) | {v}
    return dom


@case(4, ROADS)
def widest_path(n, roads):
    width, heap = [0] * n, [(-math.inf, 0)]
    while heap:
        w, u = heapq.heappop(heap)
        if -w > width[u]:
            width[u] = -w
            for a, b, room in roads:
                if u in (a, b):
                    heapq.heappush(heap, (max(w, -room), a + b - u))
    return width[1:]


@case(4, ROADS)
def boruvka(n, roads):
    label, total = list(range(n)), 0
    while len(set(label)) > 1:
        cheapest = {}
        for edge in sorted(roads, key=lambda e: e[2]):
            a, b = label[edge[0]], label[edge[1]]
            if a != b:
                cheapest.setdefault(a, edge)
                cheapest.setdefault(b, edge)
        for u, v, w in cheapest.values():
            if label[u] != label[v]:
                total += w
                label = [label[u] if x == label[v] else x for x in label]
    return total


@case(LINKS, 1, 6)
def iterative_deepening(graph, start, goal):
    def search(path, depth):
        if path[-1] == goal:
            return path
        if depth:
            for v in graph[path[-1]]:
                if found := search(path + [v], depth - 1):
                    return found

    for depth in itertools.count():
        if path := search([start], depth):
            return path


@case([1, 2, 3, 4, 2])
def cycle_in_function(successor):
    slow, fast = successor[0], successor[successor[0]]
    while slow != fast:
        slow, fast = successor[slow], successor[successor[fast]]
    slow = 0
    while slow != fast:
        slow, fast = successor[slow], successor[fast]
    return slow


@case(np.array([[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]]))
def label_propagation(adjacency):
    labels = np.arange(len(adjacency))
    for _ in range(3):
        for u in range(len(labels)):
            votes = Counter(labels[np.flatnonzero(adjacency[u])])
            labels[u] = max(sorted(votes), key=votes.__getitem__)
    return labels


@case(["AAB", "ABB", "CCB"])
def fence_prices(garden):
    plots = {complex(r, c): ch for r, row in enumerate(garden) for c, ch in enumerate(row)}
    price = 0
    while plots:
        start, plant = plots.popitem()
        region = [start]
        for z in region:
            for w in z + 1, z - 1, z + 1j, z - 1j:
                if plots.get(w) == plant:
                    del plots[w]
                    region.append(w)
        price += len(region) * sum(z + d not in region for z in region for d in (1, -1, 1j, -1j))
    return price


@case([3, 3, 2, 2, 2])
def havel_hakimi(degrees):
    while degrees and any(degrees):
        first, *degrees = sorted(degrees, reverse=True)
        if first > len(degrees) or min(degrees) < 0:
            return False
        degrees[:first] = [d - 1 for d in degrees[:first]]
    return True


class Segment:
    def __init__(self, values, low, high):
        self.low, self.high = low, high
        if high - low == 1:
            self.total, self.parts = values[low], ()
        else:
            middle = (low + high) // 2
            self.parts = Segment(values, low, middle), Segment(values, middle, high)
            self.total = sum(part.total for part in self.parts)

    def query(self, a, b):
        if a <= self.low and self.high <= b:
            return self.total
        return sum(part.query(a, b) for part in self.parts if part.low < b and a < part.high)


@case([5, 3, 8, 6, 1], [(0, 3), (2, 5)])
def range_sums(values, queries):
    tree = Segment(values, 0, len(values))
    return [tree.query(*query) for query in queries]


@case([("a", "b", 2.0), ("b", "c", 3.0)], "c", "a")
def convert_units(facts, source, target):
    factor = {source: 1.0}
    for _ in facts:
        for a, b, ratio in facts:
            if a in factor:
                factor[b] = factor[a] * ratio
            elif b in factor:
                factor[a] = factor[b] / ratio
    return factor.get(target, -1.0)


# Parsers
@case("[1,[2,3],[[4]],5]")
def weighted_depth(text):
    depth = total = 0
    for is_digit, run in itertools.groupby(text, str.isdigit):
        piece = "".join(run)
        if is_digit:
            total += depth * int(piece)
        else:
            depth += piece.count("[") - piece.count("]")
    return total


@case('say "hello world" it\\ is')
def shell_words(line):
    words, word, quote, chars = [], None, False, iter(line)
    for ch in chars:
        if ch == '"':
            quote, word = not quote, word or ""
        elif ch == " " and not quote:
            if word is not None:
                words.append(word)
            word = None
        else:
            word = (word or "") + (next(chars) if ch == "\\" else ch)
    return words if word is None else words + [word]


@case("AB12")
def cell_position(name):
    letters = name.rstrip(string.digits)
    return sum(26**k * (ord(ch) - 64) for k, ch in enumerate(letters[::-1])), int(name[len(letters) :])


@case("#1a2B3c")
def darker(colour):
    channels = [int(colour[i : i + 2], 16) for i in (1, 3, 5)]
    return "#{:02x}{:02x}{:02x}".format(*(c // 2 for c in channels))


@case("$GPGLL,4916.45,N,12311.12,W*31")
def nmea(sentence):
    body, checksum = sentence[1:].rsplit("*", 1)
    fields = body.split(",")
    degrees, minutes = divmod(float(fields[1]), 100)
    return functools.reduce(operator.xor, body.encode()) == int(checksum, 16), degrees + minutes / 60


@case("c comment\np cnf 3 2\n1 -3 0\n2 3 -1 0\n")
def dimacs_models(text):
    clauses = [[int(x) for x in line.split()[:-1]] for line in text.splitlines() if line[0] not in "cp"]
    count = max(abs(x) for clause in clauses for x in clause)
    return sum(
        all(any(bits[abs(x) - 1] == (x > 0) for x in clause) for clause in clauses)
        for bits in itertools.product([False, True], repeat=count)
    )


@case("int a; // one\n/* two\n three */ int b;")
def strip_comments(code):
    out, i = [], 0
    while i < len(code):
        if code.startswith("//", i):
            i = code.index("\n", i)
        elif code.startswith("/*", i):
            i = code.index("*/", i) + 2
        else:
            out.append(code[i])
            i += 1
    return [line.strip() for line in "".join(out).splitlines()]


@case("a{b,c}d{e,f}")
def expand_braces(pattern):
    if "{" not in pattern:
        return [pattern]
    head, rest = pattern.split("{", 1)
    options, tail = rest.split("}", 1)
    return [head + option + end for option in options.split(",") for end in expand_braces(tail)]


@case("Host: x.org\r\nAccept: a\r\naccept: b\r\n\r\nbody")
def http_headers(request):
    head, _, body = request.partition("\r\n\r\n")
    headers = {}
    for line in head.split("\r\n"):
        name, value = (part.strip() for part in line.split(":", maxsplit=1))
        name = name.casefold()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers, len(body)


@case("3M1I2M2D4M", 100)
def cigar_end(cigar, start):
    length = 0
    for ch in cigar:
        match ch:
            case "M" | "D":
                start, length = start + length, 0
            case "I":
                length = 0
            case _:
                length = 10 * length + int(ch)
    return start


@case("one two three four five six", 10)
def boxed(text, width):
    lines = textwrap.wrap(text, width)
    return ["|" + line.center(width) + "|" for line in lines]


@case(["file10.txt", "file2.txt", "File1.txt"])
def natural_sort(names):
    def key(name):
        digits = "".join(filter(str.isdigit, name))
        return name.lower().split(digits)[0], int(digits)

    return sorted(names, key=key)


# Simulations
@case(100)
def blackjack_busts(hands):
    random.seed(11)
    busts = 0
    for _ in range(hands):
        deck = [min(rank, 10) for rank in range(1, 14)] * 4
        random.shuffle(deck)
        hand = []
        while sum(hand) + 10 * (1 in hand and sum(hand) <= 11) < 17:
            hand.append(deck.pop())
        busts += sum(hand) > 21
    return busts / hands


@case(10, 30)
def coupon_collector(kinds, trials):
    rng, draws = np.random.default_rng(4), []
    for _ in range(trials):
        have, n = set(), 0
        while len(have) < kinds:
            have.add(rng.integers(kinds))
            n += 1
        draws.append(n)
    return min(draws), np.percentile(draws, 90)


class Heading(IntEnum):
    NORTH, EAST, SOUTH, WEST = range(4)


@dataclass(frozen=True)
class Rover:
    x: int
    y: int
    heading: Heading


@case("MMRMLLM")
def drive(commands):
    rover = Rover(0, 0, Heading.NORTH)
    for command in commands:
        if command == "M":
            dx, dy = [(0, 1), (1, 0), (0, -1), (-1, 0)][rover.heading]
            rover = replace(rover, x=rover.x + dx, y=rover.y + dy)
        else:
            rover = replace(rover, heading=Heading((rover.heading + (1 if command == "R" else -1)) % 4))
    return rover.x, rover.y, rover.heading.name


@case([98, 183, 37, 122, 14], 53)
def shortest_seek(requests, head):
    pending, moved = sorted(requests), 0
    while pending:
        k = bisect.bisect(pending, head)
        nearest = min(pending[max(k - 1, 0) : k + 1], key=lambda track: abs(track - head))
        pending.remove(nearest)
        moved, head = moved + abs(nearest - head), nearest
    return moved


@case([0.0, 0.1, 0.2, 0.25, 1.5, 1.6], 2, 2.0)
def token_bucket(times, size, rate):
    def limiter():
        tokens, last = size, 0.0

        def allow(now):
            nonlocal tokens, last
            tokens, last = min(size, tokens + (now - last) * rate), now
            if tokens < 1:
                return False
            tokens -= 1
            return True

        return allow

    return list(filter(limiter(), times))


Payment = namedtuple("Payment", "month interest balance")


@case(1000.0, 0.01, 200.0)
def amortise(balance, rate, payment):
    schedule = []
    while balance > 0:
        interest = round(balance * rate, 2)
        balance = max(0.0, balance + interest - payment)
        schedule.append(Payment(len(schedule) + 1, interest, balance))
    return schedule[-1]._asdict(), sum(p.interest for p in schedule)


@case(6, 20)
def self_avoiding_walks(length, trials):
    rng, done = random.Random(8), 0
    for _ in range(trials):
        path = [(0, 0)]
        for _ in range(length):
            step = rng.choice(((0, 1), (1, 0), (0, -1), (-1, 0)))
            path.append(tuple(map(operator.add, path[-1], step)))
        done += len(path) == len(set(path))
    return done


@case({"A": 340, "B": 280, "C": 160, "D": 60}, 7)
def dhondt(votes, seats):
    quotients = ((count / k, party) for party, count in votes.items() for k in range(1, seats + 1))
    return Counter(party for _, party in heapq.nlargest(seats, quotients))


@case(["ann", "bob", "cy", "di"])
def fixtures(teams):
    rounds = []
    for _ in range(len(teams) - 1):
        half = len(teams) // 2
        rounds.append(list(zip(teams[:half], teams[: half - 1 : -1])))
        teams.insert(1, teams.pop())
    return rounds


@case(5, 0.44, 30)
def wolff_clusters(n, beta, steps):
    rng, spins = np.random.default_rng(6), np.ones((n, n), np.int8)
    for _ in range(steps):
        site = tuple(rng.integers(0, n, 2))
        old, stack = spins[site], [site]
        spins[site] = -old
        while stack:
            i, j = stack.pop()
            for other in ((i + 1) % n, j), ((i - 1) % n, j), (i, (j + 1) % n), (i, (j - 1) % n):
                if spins[other] == old and rng.random() > math.exp(-2 * beta):
                    spins[other] = -old
                    stack.append(other)
    return spins


def worker(name, jobs, log):
    for job in range(jobs):
        log.append((name, job))
        yield


@case([2, 3, 1])
def cooperative_tasks(sizes):
    log = []
    tasks = deque(worker(k, size, log) for k, size in enumerate(sizes))
    while tasks:
        task = tasks.popleft()
        try:
            next(task)
            tasks.append(task)
        except StopIteration:
            pass
    return log


@case([0, 64, 4, 128, 0, 256, 64], 2, 2)
def cache_misses(addresses, sets, ways):
    lines = [deque(maxlen=ways) for _ in range(sets)]
    misses = 0
    for address in addresses:
        tag, index = divmod(address >> 6, sets)
        if tag in lines[index]:
            lines[index].remove(tag)
        else:
            misses += 1
        lines[index].append(tag)
    return misses


# Sieves and numbers
@case(100)
def ludic_numbers(limit):
    pool, found = list(range(2, limit)), [1]
    while pool:
        found.append(pool[0])
        del pool[:: pool[0]]
    return found


@case(200)
def highly_composite(limit):
    counts = np.zeros(limit + 1, dtype=np.int32)
    for d in range(1, limit + 1):
        counts[d::d] += 1
    records = np.maximum.accumulate(counts)
    return [n for n in range(1, limit + 1) if records[n] > records[n - 1]]


@case(60)
def squarefree(limit):
    numbers = set(range(1, limit))
    for k in range(2, math.isqrt(limit) + 1):
        numbers.difference_update(range(k * k, limit, k * k))
    return sorted(numbers)


@case(60)
def bit_sieve(limit):
    bits = (1 << limit) - 4
    for p in range(2, 8):
        if bits >> p & 1:
            bits &= ~sum(1 << k for k in range(p * p, limit, p))
    return bin(bits).count("1")


@case(2000)
def carmichael(limit):
    def factors(n):
        p = 2
        while p * p <= n:
            while n % p == 0:
                yield p
                n //= p
            p += 1
        if n > 1:
            yield n

    found = []
    for n in range(3, limit, 2):
        ps = list(factors(n))
        if len(ps) > 1 and all(a != b for a, b in zip(ps, ps[1:])) and not any((n - 1) % (p - 1) for p in ps):
            found.append(n)
    return found


def extended_gcd(a, b):
    if b == 0:
        return a, 1, 0
    g, x, y = extended_gcd(b, a % b)
    return g, y, x - a // b * y


@case("HI", 61, 53)
def toy_rsa(message, p, q):
    private = extended_gcd(17, math.lcm(p - 1, q - 1))[1] % math.lcm(p - 1, q - 1)
    cipher = [pow(ord(ch), 17, p * q) for ch in message]
    return cipher, bytes(pow(c, private, p * q) for c in cipher).decode()


@case(100)
def zeckendorf(n):
    fibs = [1, 2]
    while fibs[-1] < n:
        fibs.append(sum(fibs[-2:]))
    digits = ""
    for f in reversed(fibs):
        digits += "01"[f <= n]
        n -= f * (f <= n)
    return digits.lstrip("0")


@case(255, -2)
def negative_base(n, base):
    digits = []
    while n:
        n, rest = divmod(n, base)
        if rest < 0:
            n, rest = n + 1, rest - base
        digits.insert(0, rest)
    return "".join(map(str, digits)) or "0"


@case(5, 7)
def stern_brocot(p, q):
    low, high, path = (0, 1), (1, 0), []
    while (middle := (low[0] + high[0], low[1] + high[1])) != (p, q):
        if p * middle[1] < q * middle[0]:
            high = middle
            path.append("L")
        else:
            low = middle
            path += "R"
    return path, middle


@case(12)
def partitions_by_pentagons(n):
    p = [1]
    for m in range(1, n + 1):
        steps = (k * (3 * k + s) // 2 for k in itertools.count(1) for s in (-1, 1))
        signed = zip(itertools.cycle([1, 1, -1, -1]), itertools.takewhile(m.__ge__, steps))
        p.append(sum(sign * p[m - g] for sign, g in signed))
    return p


@case(1000)
def armstrong(limit):
    return [n for n in range(10, limit) if n == sum(int(d) ** len(str(n)) for d in str(n))]


@case([1, 2, 3], [4, 0, 1, 5])
def karatsuba(a, b):
    if min(len(a), len(b)) < 2:
        return [x * y for x in a for y in b]
    half = len(a) // 2
    low, high = karatsuba(a[:half], b), [0] * half + karatsuba(a[half:], b)
    return [x + y for x, y in itertools.zip_longest(low, high, fillvalue=0)]


def outcome(function, args):
    args = copy.deepcopy(args)
    with np.printoptions(floatmode="unique"):
        return repr((function(*args), args))


if __name__ == "__main__":
    right = 0
    for function, args in CASES:
        try:
            verdict = "ok" if outcome(offload.section(function), args) == outcome(function, args) else "DIFFERS"
        except (offload.CompileError, OverflowError) as error:
            verdict = str(error).partition("\n")[0]
        right += verdict == "ok"
        print(f"{function.__name__}: {verdict}", flush=True)
    print(f"{right} of {len(CASES)}")
