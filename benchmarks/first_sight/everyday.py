"""Sixty functions as people write them: puzzles, graph searches, parsers, simulations and sieves.

A model wrote them without regard to what compiles. Running this file says how many give Python's results.
"""

import bisect
import copy
import heapq
import itertools
import math
import operator
import random
import re
import string
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from functools import cache, reduce

import numpy as np

import offload

CASES = []


def case(*args):
    def add(function):
        CASES.append((function, args))
        return function

    return add


NEAR = [[1, 2], [0, 2, 3], [0, 1, 4], [1, 4], [2, 3]]
FLIGHTS = [("AMS", "LHR", 90), ("LHR", "JFK", 400), ("AMS", "JFK", 650), ("JFK", "SFO", 300)]


# Puzzles
@case(5)
def knights_tour(n):
    def moves(x, y):
        jumps = [(1, 2), (2, 1), (-1, 2), (-2, 1), (1, -2), (2, -1), (-1, -2), (-2, -1)]
        return [(x + a, y + b) for a, b in jumps if 0 <= x + a < n and 0 <= y + b < n and not board[x + a][y + b]]

    board = [[0] * n for _ in range(n)]
    x = y = 0
    for step in range(1, n * n + 1):
        board[x][y] = step
        if options := moves(x, y):
            x, y = min(options, key=lambda square: len(moves(*square)))
    return board


@case([1, 2, 5, 10])
def bridge_and_torch(times):
    everyone = frozenset(times)
    heap, seen = [(0, True, tuple(times))], set()
    while heap:
        spent, is_left, left = heapq.heappop(heap)
        if not left:
            return spent
        if (is_left, left) in seen:
            continue
        seen.add((is_left, left))
        side = left if is_left else sorted(everyone.difference(left))
        for group in itertools.combinations(side, 2 if is_left else 1):
            heapq.heappush(heap, (spent + max(group), not is_left, tuple(sorted(set(left) ^ set(group)))))


@case("1234", 10)
def insert_operators(digits, target):
    found = []
    for signs in itertools.product(["", "+", "-"], repeat=len(digits) - 1):
        text = digits[0] + "".join(sign + digit for sign, digit in zip(signs, digits[1:]))
        if sum(int(term) for term in text.replace("-", "+-").split("+")) == target:
            found.append(text)
    return found


@case(3, 4)
def domino_tilings(rows, cols):
    ways = {0: 1}
    for cell in range(rows * cols):
        following = defaultdict(int)
        for mask, count in ways.items():
            if mask & 1:
                following[mask >> 1] += count
                continue
            following[mask >> 1 | 1 << cols - 1] += count
            if (cell + 1) % cols and not mask & 2:
                following[mask >> 1 | 1] += count
        ways = following
    return ways[0]


@case([2, 3, 6, 7], 7)
def combination_sums(numbers, target):
    def search(start, left, chosen):
        if left == 0:
            yield list(chosen)
        for i in range(start, len(numbers)):
            if numbers[i] <= left:
                chosen.append(numbers[i])
                yield from search(i, left - numbers[i], chosen)
                chosen.pop()

    return list(search(0, target, []))


@case("AH KH QH JH TH")
def poker_rank(hand):
    cards = hand.split()
    ranks = sorted(("23456789TJQKA".index(rank) for rank, _ in cards), reverse=True)
    shape = tuple(sorted((ranks.count(r) for r in set(ranks)), reverse=True))
    straight = len(shape) == 5 and ranks[0] - ranks[4] == 4
    flush = all(card[1] == cards[0][1] for card in cards)
    names = {(4, 1): "four", (3, 2): "full house", (3, 1, 1): "three", (2, 2, 1): "two pairs", (2, 1, 1, 1): "pair"}
    return "straight flush" if straight and flush else names.get(shape, "high card")


@case(["..X.", ".XO.", "XOO.", "OXXO"], 3)
def connect_winner(grid, length):
    for (r, row), (dr, dc) in itertools.product(enumerate(grid), [(0, 1), (1, 0), (1, 1), (1, -1)]):
        for c, piece in enumerate(row):
            try:
                if piece != "." and c + dc * (length - 1) >= 0:
                    if all(grid[r + dr * k][c + dc * k] == piece for k in range(length)):
                        return piece
            except IndexError:
                continue
    return None


@case([0, 3, 6], 100)
def memory_game(start, turns):
    last = {n: turn for turn, n in enumerate(start[:-1], 1)}
    n = start[-1]
    for turn in range(len(start), turns):
        last[n], n = turn, turn - last.get(n, turn)
    return n


@case(9, 25)
def marble_game(players, marbles):
    scores, circle = [0] * players, deque([0])
    for marble in range(1, marbles + 1):
        if marble % 23:
            circle.rotate(-1)
            circle.append(marble)
        else:
            circle.rotate(7)
            scores[marble % players] += marble + circle.pop()
            circle.rotate(-1)
    return max(scores)


@case("LXFOPVEFRNHR", "LEMON")
def vigenere(text, key):
    letters = string.ascii_uppercase
    return "".join(letters[(letters.find(a) - letters.find(b)) % 26] for a, b in zip(text, itertools.cycle(key)))


@case([(2, 9, 10), (3, 7, 15), (5, 12, 12), (15, 20, 10)])
def skyline(buildings):
    events = sorted([(a, -h, b) for a, b, h in buildings] + [(b, 0, 0) for _, b, _ in buildings])
    outline, live = [[0, 0]], [(0, math.inf)]
    for x, height, end in events:
        while live[0][1] <= x:
            heapq.heappop(live)
        if height:
            heapq.heappush(live, (height, end))
        if outline[-1][1] != -live[0][0]:
            outline.append([x, -live[0][0]])
    return outline[1:]


@case("ADOBECODEBANC", "ABC")
def smallest_window(text, wanted):
    need, missing, start, best = Counter(wanted), len(wanted), 0, ""
    for end, ch in enumerate(text, 1):
        missing -= need[ch] > 0
        need[ch] -= 1
        if not missing:
            while need[text[start]] < 0:
                need[text[start]] += 1
                start += 1
            if not best or end - start < len(best):
                best = text[start:end]
    return best


# Graphs
@case(FLIGHTS, "AMS", "SFO", 1)
def cheapest_with_stops(flights, source, target, stops):
    price = defaultdict(lambda: math.inf, {source: 0})
    for _ in range(stops + 1):
        before = price.copy()
        for a, b, cost in flights:
            price[b] = min(price[b], before[a] + cost)
    return price[target]


@case(NEAR, 0, 4)
def bidirectional_search(near, a, b):
    front, back, seen, steps = {a}, {b}, {a, b}, 0
    while front:
        steps += 1
        reached = set().union(*(near[u] for u in front))
        if reached & back:
            return steps
        front, back = back, reached - seen
        seen |= reached
    return -1


@case(NEAR)
def hamiltonian_cycle(near):
    path = [0]

    def extend():
        if len(path) == len(near):
            return 0 in near[path[-1]]
        for v in near[path[-1]]:
            if v not in path:
                path.append(v)
                if extend():
                    return True
                path.pop()
        return False

    return path if extend() else None


@case(NEAR)
def core_numbers(near):
    degree, core, k = {u: len(vs) for u, vs in enumerate(near)}, {}, 0
    while degree:
        u = min(degree, key=degree.get)
        core[u] = k = max(k, degree.pop(u))
        for v in near[u]:
            if v in degree:
                degree[v] -= 1
    return sorted(core.items())


@case(NEAR)
def triangles(near):
    sets = list(map(set, near))
    return [(u, v, w) for u in range(len(near)) for v in near[u] if u < v for w in sorted(sets[u] & sets[v]) if v < w]


@case([(0, 1), (1, 2), (1, 3), (3, 4)])
def tree_diameter(edges):
    near = defaultdict(list)
    for a, b in edges:
        near[a] += [b]
        near[b] += [a]

    def farthest(u, parent=None):
        return max([(0, u)] + [(d + 1, w) for d, w in (farthest(v, u) for v in near[u] if v != parent)])

    return farthest(farthest(0)[1])[0]


@case([[2, 1, 1], [1, 1, 0], [0, 1, 1]])
def rotting_oranges(grid):
    queue = deque((r, c, 0) for r, row in enumerate(grid) for c, v in enumerate(row) if v == 2)
    minutes = 0
    while queue:
        r, c, minutes = queue.popleft()
        for y, x in [(r + 1, c), (r - 1, c), (r, c + 1), (r, c - 1)]:
            if 0 <= y < len(grid) and 0 <= x < len(grid[0]) and grid[y][x] == 1:
                grid[y][x] = 2
                queue.append((y, x, minutes + 1))
    return -1 if any(1 in row for row in grid) else minutes


@case({"gold": [(1, "olive"), (2, "plum")], "olive": [(3, "blue")], "plum": [(5, "blue")], "blue": []}, "gold")
def bags_inside(rules, colour):
    return sum(count * (1 + bags_inside(rules, inner)) for count, inner in rules[colour])


@dataclass
class Edge:
    to: int
    room: int
    back: int


@case(4, [(0, 1, 3), (0, 2, 2), (1, 2, 5), (1, 3, 2), (2, 3, 3)])
def augmenting_flow(n, pipes):
    graph = [[] for _ in range(n)]
    for u, v, room in pipes:
        graph[u].append(Edge(v, room, len(graph[v])))
        graph[v].append(Edge(u, 0, len(graph[u]) - 1))

    def push(u, most):
        if u == n - 1:
            return most
        seen[u] = True
        for edge in graph[u]:
            if edge.room and not seen[edge.to] and (sent := push(edge.to, min(most, edge.room))):
                edge.room -= sent
                graph[edge.to][edge.back].room += sent
                return sent
        return 0

    total = 0
    while True:
        seen = [False] * n
        if not (sent := push(0, float("inf"))):
            return total
        total += sent


@case(4, 3)
def carve_maze(width, height):
    random.seed(7)
    stack, opened, visited = [(0, 0)], [], {(0, 0)}
    while stack:
        x, y = stack[-1]
        around = [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]
        free = [p for p in around if 0 <= p[0] < width and 0 <= p[1] < height and p not in visited]
        if free:
            stack.append(random.choice(free))
            visited.add(stack[-1])
            opened.append(tuple(stack[-2:]))
        else:
            del stack[-1]
    return opened


@case(["ATG", "TGC", "GCA", "CAT", "ATT"])
def de_bruijn_degrees(reads):
    balance = Counter()
    for read in reads:
        balance.update([read[:-1]])
        balance.subtract([read[1:]])
    return [node for node, extra in balance.items() if extra], +balance


class Node:
    def __init__(self, key, left=None, right=None):
        self.key, self.left, self.right = key, left, right


@case([3, 9, 20, 15, 7], [9, 3, 15, 20, 7])
def tree_levels(preorder, inorder):
    def build(pre, order):
        if not pre:
            return None
        k = order.index(pre[0])
        return Node(pre[0], build(pre[1 : k + 1], order[:k]), build(pre[k + 1 :], order[k + 1 :]))

    level, levels = [build(preorder, inorder)], []
    while level:
        levels.append([node.key for node in level])
        level = [child for node in level for child in (node.left, node.right) if child]
    return levels


# Parsers
@case("d3:agei42e4:name3:bobe")
def bencode_fields(data):
    fields, i = [], 1
    while data[i] != "e":
        if data[i] == "i":
            end = data.index("e", i)
            fields.append(int(data[i + 1 : end]))
            i = end + 1
        else:
            size, rest = data[i:].split(":", 1)
            fields.append(rest[: int(size)])
            i += len(size) + 1 + int(size)
    return dict(zip(fields[::2], fields[1::2]))


@case("3x^2 - 2x + 5")
def polynomial(text):
    terms = {}
    for term in text.replace(" ", "").replace("-", "+-").split("+"):
        factor, x, power = term.partition("x")
        degree = int(power.lstrip("^") or 1) if x else 0
        terms[degree] = terms.get(degree, 0) + float(factor if factor.strip("-") else factor + "1")
    return [terms.get(k, 0.0) for k in range(max(terms) + 1)]


@case("Hello {name}, you owe {sum}.", {"name": "Ada", "sum": 12})
def fill_template(template, values):
    first, *pieces = template.split("{")
    for piece in pieces:
        key, tail = piece.split("}")
        first += str(values[key]) + tail
    return first


@case("# Title\ntext\n## Part one\n### Deep\n## Part two")
def table_of_contents(markdown):
    numbers, out = [], []
    for line in markdown.split("\n"):
        depth = len(line) - len(line.lstrip("#"))
        if depth:
            numbers = (numbers + [0] * depth)[:depth]
            numbers[-1] += 1
            out.append("{} {}".format(".".join(map(str, numbers)), line[depth:].strip().title()))
    return out


@case("*/15 9-17 1,15")
def cron_fields(line):
    fields = []
    for spec, (low, high) in zip(line.split(), [(0, 59), (0, 23), (1, 31)]):
        values = []
        for part in spec.split(","):
            span, _, step = part.partition("/")
            if span != "*":
                low, high = (int(span.split("-")[k]) for k in (0, -1))
            values.extend(range(low, high + 1, int(step) if step else 1))
        fields.append(values)
    return fields


@case("2024-03-01")
def day_of_year(date):
    year, month, day = [int(part) for part in date.split("-")]
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return sum([31, 28 + leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][: month - 1]) + day


@case("rnbqkbnr/pp1ppppp/8/2p5/4P3/8/PPPP1PPP/RNBQKBN1 w")
def fen_material(fen):
    worth = dict(zip("pnbrqk", (1, 3, 3, 5, 9, 0)))
    return sum(worth[ch.lower()] * (1 if ch.isupper() else -1) for ch in fen.split()[0] if ch.isalpha())


@case(["-v", "--size=4", "in.txt", "--name", "x"])
def parse_options(argv):
    options, files, words = {}, [], iter(argv)
    for word in words:
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            options[key] = value if equals else next(words)
        elif word[0] == "-":
            options.update((flag, True) for flag in word[1:])
        else:
            files.append(word)
    return options, files


Claim = namedtuple("Claim", ["number", "x", "y", "width", "height"])


@case(["#1 @ 1,3: 4x4", "#2 @ 3,1: 4x4", "#3 @ 5,5: 2x2"])
def overlapping_claims(lines):
    fabric = np.zeros((10, 10), int)
    for line in lines:
        claim = Claim(*map(int, re.findall(r"\d+", line)))
        fabric[claim.y : claim.y + claim.height, claim.x : claim.x + claim.width] += 1
    return np.count_nonzero(fabric > 1)


@case("... --- ... / .- -")
def morse(signal):
    codes = {"A": ".-", "O": "---", "S": "...", "T": "-"}
    letters = {code: letter for letter, code in codes.items()}
    return " ".join("".join(letters[code] for code in word.split()) for word in signal.split(" / "))


@case("if a:\n    b\n    if c:\n        d\ne\n")
def indent_tokens(source):
    levels, tokens = [0], []
    for number, line in enumerate(source.splitlines(), start=1):
        width = len(line) - len(line.lstrip())
        if width > levels[-1]:
            levels.append(width)
            tokens.append(("INDENT", number))
        while width < levels[-1]:
            levels.pop()
            tokens.append(("DEDENT", number))
        assert width == levels[-1], f"line {number} is badly indented"
    return tokens


@case(": sq dup * ; 3 sq 4 sq +")
def forth(source):
    words, stack, todo = {}, [], source.split()[::-1]
    while todo:
        word = todo.pop()
        if word == ":":
            name = todo.pop()
            words[name] = list(iter(todo.pop, ";"))
        elif word in words:
            todo.extend(reversed(words[word]))
        elif word == "dup":
            stack.append(stack[-1])
        elif word in "+*":
            stack.append({"+": operator.add, "*": operator.mul}[word](stack.pop(), stack.pop()))
        else:
            stack.append(int(word))
    return stack


# Simulations
@case(200, 6)
def galton_board(balls, rows):
    random.seed(3)
    bins = Counter(sum(random.getrandbits(1) for _ in range(rows)) for _ in range(balls))
    return ["*" * (bins[k] // 5) for k in range(rows + 1)]


@case(50, 2.0)
def chinese_restaurant(guests, alpha):
    rng, tables = random.Random(5), []
    for _ in range(guests):
        (k,) = rng.choices(range(len(tables) + 1), weights=tables + [alpha])
        if k == len(tables):
            tables.append(0)
        tables[k] += 1
    return sorted(tables, reverse=True)


@case(6)
def aggregation(particles):
    rng, cluster = np.random.default_rng(1), {(0, 0)}
    steps = [(1, 0), (-1, 0), (0, 1), (0, -1)]
    while len(cluster) < particles:
        x, y = 6, 0
        while abs(x) + abs(y) < 12 and not any((x + a, y + b) in cluster for a, b in steps):
            a, b = steps[rng.integers(4)]
            x, y = x + a, y + b
        if abs(x) + abs(y) < 6:
            cluster.add((x, y))
    return sorted(cluster)


@dataclass
class Lift:
    floor: int = 0
    stops: list = field(default_factory=list)

    def step(self):
        if self.stops:
            self.floor += (self.stops[0] > self.floor) - (self.stops[0] < self.floor)
            if self.floor == self.stops[0]:
                return self.stops.pop(0)


@case([(0, 3), (1, 1), (2, 6), (4, 2)])
def lifts(calls):
    cars, served = [Lift(), Lift(5)], []
    for t in range(12):
        for _, floor in filter(lambda call: call[0] == t, calls):
            min(cars, key=lambda car: (len(car.stops), abs(car.floor - floor))).stops.append(floor)
        served += [(t, floor) for car in cars if (floor := car.step()) is not None]
    return served


@case([("a", "b", 1), ("b", "c", 0.5), ("c", "a", 0)])
def elo(games):
    rating = defaultdict(lambda: 1500.0)
    for first, second, score in games:
        change = 32 * (score - 1 / (1 + 2 ** round((rating[second] - rating[first]) / 10)))
        rating[first] += change
        rating[second] -= change
    return sorted(rating.items(), key=operator.itemgetter(1), reverse=True)


@case("NNCB", {"NN": "C", "NC": "B", "CB": "H", "CN": "C", "CC": "N"}, 5)
def polymer(template, rules, steps):
    pairs = Counter(map("".join, zip(template, template[1:])))
    for _ in range(steps):
        for pair, count in list(pairs.items()):
            if middle := rules.get(pair):
                pairs[pair] -= count
                pairs[pair[0] + middle] += count
                pairs[middle + pair[1]] += count
    return sum(pairs.values())


@case(40, 3)
def preferential_attachment(n, links):
    random.seed(9)
    ends, degree = list(range(links)), np.zeros(n, dtype=np.int64)
    for new in range(links, n):
        targets = set()
        while len(targets) < links:
            targets.add(random.choice(ends))
        ends.extend(targets)
        ends.extend([new] * links)
    np.add.at(degree, ends, 1)
    return degree


@case(30, 0.5, 20)
def wright_fisher(size, start, runs):
    rng, fixed_at = np.random.default_rng(2), []
    for _ in range(runs):
        share, generation = start, 0
        while 0 < share < 1:
            share = rng.binomial(size, share) / size
            generation += 1
        fixed_at.append(generation)
    return np.median(fixed_at), max(fixed_at)


@case(0.1, 15)
def adaptive_steps(tolerance, most):
    t, y, h = 0.0, np.array([1.0, 0.0]), 0.5
    slope = lambda y: np.array([y[1], -y[0]])
    times, states = [t], [y]
    while len(times) < most:
        coarse = y + h * slope(y)
        fine = y + h / 2 * (slope(y) + slope(coarse))
        if np.abs(fine - coarse).max() > tolerance * h:
            h /= 2
            continue
        t, y = t + h, fine
        times.append(t)
        states.append(y)
    return times, np.vstack(states)


@case([100, 30, -1, 20, -2, 60], 200)
def first_fit(requests, size):
    free, blocks = [(0, size)], []
    for request in requests:
        if request < 0:
            bisect.insort(free, blocks[-request - 1])
            continue
        for i, (start, length) in enumerate(free):
            if length >= request:
                blocks.append((start, request))
                free[i : i + 1] = [(start + request, length - request)] if length > request else []
                break
        else:
            raise MemoryError(request)
    return free


def tit_for_tat(own, other):
    return other[-1] if other else "C"


def grudger(own, other):
    return "D" if "D" in other else "C"


def alternator(own, other):
    return "CD"[len(own) % 2]


@case(10)
def prisoners_tournament(rounds):
    payoff = {"CC": (3, 3), "CD": (0, 5), "DC": (5, 0), "DD": (1, 1)}
    totals = Counter()
    for f, g in itertools.combinations([tit_for_tat, grudger, alternator], 2):
        a, b = [], []
        for _ in range(rounds):
            x, y = f(a, b), g(b, a)
            a.append(x)
            b.append(y)
            totals[f.__name__] += payoff[x + y][0]
            totals[g.__name__] += payoff[x + y][1]
    return totals.most_common()


@case(["L.LL", "LLL.", "L.LL"])
def seating(rows):
    seats = np.array([[ch == "L" for ch in row] for row in rows])
    taken = np.zeros_like(seats)
    for rounds in itertools.count():
        padded = np.pad(taken, 1).astype(int)
        near = sum(padded[r : r + 3, c : c + 4] for r in range(3) for c in range(3)) - taken
        after = seats & np.where(taken, near < 4, near == 0)
        if (after == taken).all():
            return rounds, int(taken.sum())
        taken = after


# Sieves and numbers
@case(200)
def wheel_sieve(limit):
    candidates = list(
        itertools.takewhile(lambda n: n < limit, itertools.accumulate(itertools.cycle((2, 4)), initial=5))
    )
    primes = [2, 3]
    while candidates:
        primes.append(p := candidates[0])
        candidates = [n for n in candidates if n % p]
    return primes


@case(700, 3)
def consecutive_factors(limit, count):
    factors = [0] * limit
    for p in range(2, limit):
        if not factors[p]:
            factors[p::p] = [k + 1 for k in factors[p::p]]
    return "".join(map(str, factors)).find(str(count) * count)


@case(300)
def non_abundant_sums(limit):
    abundant = [n for n in range(1, limit) if sum(d for d in range(1, n // 2 + 1) if n % d == 0) > n]
    sums = {a + b for a, b in itertools.combinations_with_replacement(abundant, 2)}
    return sum(set(range(limit)) - sums)


@case(1000)
def prime_count(n):
    values = [n // i for i in range(1, math.isqrt(n) + 1)]
    values += list(range(values[-1] - 1, 0, -1))
    count = {v: v - 1 for v in values}
    for p in range(2, math.isqrt(n) + 1):
        if count[p] > count[p - 1]:
            for v in values:
                if v < p * p:
                    break
                count[v] -= count[v // p] - count[p - 1]
    return count[n]


@cache
def stirling(n, k):
    if n == k:
        return 1
    return k * stirling(n - 1, k) + stirling(n - 1, k - 1) if 0 < k < n else 0


@case(10)
def bell_numbers(count):
    return [sum(stirling(n, k) for k in range(n + 1)) for n in range(count)]


@case(50, 10**9 + 7)
def matrix_fibonacci(n, modulus):
    def times(a, b):
        return [[sum(x * y for x, y in zip(row, column)) % modulus for column in zip(*b)] for row in a]

    result, base = [[1, 0], [0, 1]], [[1, 1], [1, 0]]
    while n:
        if n & 1:
            result = times(result, base)
        base, n = times(base, base), n >> 1
    return result[0][1]


@case(13)
def pell(d):
    root = math.isqrt(d)
    m, q, a = 0, 1, root
    (x0, x), (y0, y) = (1, root), (0, 1)
    while x * x - d * y * y != 1:
        m = q * a - m
        q = (d - m * m) // q
        a = (root + m) // q
        x0, x, y0, y = x, a * x + x0, y, a * y + y0
    return x, y


@case(25)
def factorial_digit_sum(n):
    return sum(map(int, str(math.factorial(n))))


@case(10**5, "0123456789")
def nth_permutation(index, symbols):
    pool, out = list(symbols), ""
    while pool:
        k, index = divmod(index, math.factorial(len(pool) - 1))
        out += pool.pop(k)
    return out


@case(120)
def self_numbers(limit):
    made = np.zeros(limit + 30, dtype=bool)
    made[[n + sum(int(ch) for ch in str(n)) for n in range(limit)]] = True
    return np.nonzero(~made[:limit])[0].tolist()


@case(40, [2, 3, 5, 7])
def coprime_count(limit, primes):
    subsets = itertools.chain.from_iterable(itertools.combinations(primes, k) for k in range(len(primes) + 1))
    return sum((-1) ** len(subset) * (limit // reduce(operator.mul, subset, 1)) for subset in subsets)


@case(23)
def primitive_roots(p):
    return [g for g in range(2, p) if len({pow(g, k, p) for k in range(1, p)}) == p - 1]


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
