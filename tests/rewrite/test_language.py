"""Python's statements, scopes, functions and objects, against plain Python on every target."""

import bisect
import dataclasses
import enum
import functools
import itertools
import math
import operator
import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest

import offload
from offload import CompileError, host, parallel_loop, section, task
from offload.testing import compare

A = np.random.default_rng(0).standard_normal(11)
PROGRAMS = {}


def holds(*calls, targets=None):
    """Register a section with the argument tuples to try it on."""

    def add(function):
        PROGRAMS[function.__name__] = section(function), calls or [(A,)], targets
        return function

    return add


@holds((A, 0), (A, 3))
def variable_bound_on_some_paths(a, n):
    for i in range(n):
        last = a[i]
    return last, i


@holds()
def optional_carried_round_a_loop(a):
    previous, total = None, 0.0
    for v in a:
        if previous is not None:
            total += v * previous
        previous = v
    return total


@holds((1,), (2,))
def sets_have_pythons_order_and_no_repeats(k):
    return [v * k for v in {30, 1, 17, -4}], len({1, 1.0}), k in {2 * k, 1}


@holds((11, 2), (0, 1), (30, -3))
def slices_of_a_range(n, step):
    return list(range(2, n, 2)[1:-1:step]), len(range(n)[::-1])


class Quantity:
    def __init__(self, value):
        self.value = value

    def __float__(self):
        return self.value

    def __index__(self):
        return 2

    def __floor__(self):
        return 7

    def __divmod__(self, other):
        return 1, other

    def __rmul__(self, factor):
        return Quantity(factor * self.value)


class Scalable(NamedTuple):
    x: float
    y: float

    def __rmul__(self, factor):
        return Scalable(0.0, 0.0)


@holds((np.array(2.5), np.array(2)), (Quantity(2.5), Quantity(0.0)))
def numbers_in_disguise(real, whole):
    return math.sqrt(real), math.floor(real), (4, 5, 6)[whole], math.gcd(whole, 6), complex(real), divmod(real, 2)


@holds((A.astype(np.float32),))
def numpy_on_the_left_of_an_object(a):
    return (a[0] * Quantity(0.1)).value, a[1] * Scalable(1.0, 2.0)


@holds()
def objects_picked_at_run_time_are_changed(a):
    first, second = Quantity(0.0), Quantity(1.0)
    both = [first, second]
    for i, v in enumerate(a):
        both[i % 2].value += v
        (first if v > 0 else second).value *= 2
        first, second = second, first
    return first.value, second.value


def positive(v):
    return Quantity(v) if v > 0 else None


@holds()
def a_joined_test_rules_out_none(a):
    best = Quantity(a[0])
    for v in a:
        found = positive(v)
        if found and found.value > best.value:
            best = found
    best.value *= 2
    return best.value


@holds((A, 2), (A, 20))
def comprehensions_with_several_loops(a, n):
    near = [a[i + j] for i in (0, 3, 6) for j in (0, 1, 2) if a[i] > a[j]]
    return near, [i * j for i in range(n) for j in range(n)]


@holds((np.arange(300.0),))
def a_list_rebuilt_with_another_type(a):
    sums = [0] * len(a)
    for _ in range(2):
        sums = [total + v for total, v in zip(sums, a)]
    return sums


@holds(("GATTACA", 3), ("GATTACA", 7))
def characters_by_position(text, k):
    return sum(text[i] == text[i - 1] for i in range(len(text))), text[k], b"abcd"[1:k], "-" * k


class Edge(enum.Enum):
    WRAP = 1
    CLAMP = 5


@holds((A, 5), (A, 2))
def more_of_the_standard_library(a, k):
    knots = sorted(a)
    places = bisect.bisect(knots, a[k]), bisect.bisect_left(knots, a[k], 1)
    return places, sum(itertools.chain(a, (k, 1))), Edge(k).name, Edge["WRAP"].value, Scalable(1.0, a[0])._asdict()


def test_print_takes_a_stream(capsys):
    section(lambda k: print(k, file=sys.stderr))(3)
    section(lambda k: print(k, end="", file=sys.__stdout__))("")
    assert capsys.readouterr().err == "3\n"


@holds((A, None), (A, 2.0))
def none_default_is_pruned(a, scale):
    return a[0] if scale is None else a[0] * scale


@holds((A, 1), (A, 0), (A, -1))
def results_of_different_kinds(a, k):
    if k > 0:
        return a[:2], k
    if k == 0:
        return None
    return 1.5


@holds()
def closures_see_later_values(a):
    total = 0.0

    def add(v, weight=2.0):
        nonlocal total
        total += v * weight * gain

    gain = 1.0
    for v in a:
        add(v)
        gain += 1.0
    return total


@holds()
def closure_outlives_its_maker(a):
    def make(k):
        if k > 0:
            k = k * 2
        return lambda v: v + k

    f, g = make(a[0]), make(a[1])
    return f(1.0), g(2.0)


@holds((A, 0), (A, 1))
def function_chosen_at_run_time(a, which):
    f = math.floor if which else round
    g = (lambda v: v + 1.0) if a[which] > 0 else abs
    return f(a[2]), g(a[3])


@holds()
def starred_and_nested_targets(a):
    first, *middle, (x, y) = a[0], a[1], a[2], a[3:5]
    u = v = max(*middle)
    return first, middle, x, y, u + v, (*middle, 1)


@holds((A, 3), (A, 4))
def unpacking_checks_the_length(a, n):
    x, y, z = a[:n]
    return x + y + z


@holds()
def while_else_and_nested_breaks(a):
    found, i = -1, 0
    while i < len(a):
        for j in range(i):
            if a[j] > a[i] + 2.0:
                break
        else:
            i += 1
            continue
        found = i
        break
    else:
        found = -2
    return found


@holds()
def comprehensions_and_generators(a):
    squares = [a[k] ** 2 for k in range(4) if k != 2]
    pairs = sum(x * y for i, x in enumerate(a) if x > 0 for y in a[:i])
    return squares, pairs, min(range(len(a)), key=lambda k: a[k]), all(v < 9 for v in a), max((), default=7)


@holds(([0.1] * 10,), ([1, 2, 3],), ([1, 0.5, 2],), ([],))
def sums_of_lists(values):
    return sum(values), len(values)


@holds(([[1.0, 2.0], [3.0], []], 1, 0), ([[1.0, 2.0], [3.0]], 1, 1))
def ragged_lists(rows, i, j):
    return rows[i][j], sum(len(row) for row in rows)


@holds(([(1, 2.0), (3, 4.5)] * 20,))
def list_of_tuples(pairs):
    total = 0.0
    for count, weight in pairs[1:]:
        total += count * weight
    return total


@holds(([A, A * 2, A[:3] + 1], 2), ([A, A * 2, A[:3] + 1], -2))
def list_of_arrays(arrays, k):
    return arrays[k][-1], len(arrays[k])


@holds(({"gain": 2.0, "bias": 1}, {1: 0.5, 5: 2.5}, 5), ({"gain": 3.0, "bias": 1}, {1: 0.5, 5: 2.5}, 4))
def dicts_that_are_read(options, table, key):
    return options["gain"] + options.get("missing", 7), key in table, table[key]


class Mode(enum.Enum):
    ADD = "add"
    SCALE = "scale"


@holds((Mode.ADD, "x", (1, 2)), (Mode.SCALE, "y", (0, 5)))
def match_on_constants_and_tuples(mode, text, point):
    match point:
        case (0, y) if y > 1:
            result = y
        case (x, _):
            result = -x
    match mode, text:
        case Mode.ADD, "x" | "z":
            return result + 1
        case _:
            return result * 2


def scaled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@scaled
@scaled
def shifted(x, by=1):
    return x + by


HALF = functools.partial(operator.mul, 0.5)


@holds()
def decorated_helpers_and_partials(a):
    return shifted(a[0], by=3), HALF(a[1])


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def quicksort(a, low, high):
    if low >= high:
        return
    pivot, slot = a[high], low
    for k in range(low, high):
        if a[k] < pivot:
            a[k], a[slot] = a[slot], a[k]
            slot += 1
    a[slot], a[high] = a[high], a[slot]
    quicksort(a, low, slot - 1)
    quicksort(a, slot + 1, high)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def halves(a):
    if len(a) == 1:
        return a[0], 1
    (x, n), (y, m) = halves(a[: len(a) // 2]), halves(a[len(a) // 2 :])
    return x + y, n + m


@holds((A, 15), targets=["cpu"])
def recursion(a, n):
    out = np.zeros(n, np.int64)
    for i in parallel_loop(n):
        out[i] = fibonacci(i)
    quicksort(a, 0, len(a) - 1)

    def depth(k):
        return a[0] if k == 0 else depth(k - 1) + n

    return out, is_even(n), halves(a), depth(n)


@holds((10**7,), targets=["cpu"])
def endless_recursion(n):
    return is_even(n)


class Vector(NamedTuple):
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, scale):
        return Vector(scale * self.x, scale * self.y)

    @property
    def length(self):
        return math.sqrt(self.x * self.x + self.y * self.y)


@holds()
def named_tuple_accumulator(a):
    total = Vector(0.0)
    for v in a:
        total += 2.0 * Vector(float(v), y=1.0)
    return total._replace(y=total.length), total == Vector(1.0), total < (9.0, 0.0)


@dataclass
class Counter:
    total: float = 0.0
    count: int = 0
    history: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def add(self, v):
        self.total += float(v)
        self.count += 1
        self.history[self.count % 3] = v

    def __add__(self, other):
        return Counter(self.total + other.total, self.count + other.count)


@holds()
def mutable_object_built_inside(a):
    counter = Counter()
    alias = counter
    for v in a:
        if v > 0:
            alias.add(v)
    merged = Counter()
    for _ in range(3):
        merged = merged + counter
    return counter.total, counter.count, counter.history, merged.count, alias is counter


class Grid:
    __slots__ = ("__steps", "new", "old")

    def __init__(self):
        self.old, self.new, self.__steps = A.copy(), np.zeros_like(A), 0

    @property
    def steps(self):
        return self.__steps

    @steps.setter
    def steps(self, value):
        self.__steps = value

    @staticmethod
    def blend(x, y):
        return 0.5 * (x + y)

    def step(self):
        for i in parallel_loop(len(self.old)):
            self.new[i] = self.blend(self.old[i - 1], self.old[i])
        self.old, self.new = self.new, self.old
        self.steps += 1


class DampedGrid(Grid):
    damping = 0.9

    def step(self):
        super().step()
        self.old *= self.damping


@pytest.mark.parametrize("steps", [0, 3])
def test_fields_that_are_swapped_reach_the_caller(steps, offload_target):
    @section
    def run(grid, steps):
        for _ in range(steps):
            grid.step()
        return grid

    want, got = run.function(DampedGrid(), steps), DampedGrid()
    arrays = {id(got.old), id(got.new)}
    assert run.on(offload_target)(got, steps) is got
    assert (got.steps, got.old.tolist(), got.new.tolist()) == (want.steps, want.old.tolist(), want.new.tolist())
    assert {id(got.old), id(got.new)} == arrays


@dataclass
class Particle:
    position: Vector
    speed: float
    hits: int = 0


def test_objects_in_a_list_are_written(offload_target):
    @section
    def run(particles, dt):
        for p in particles:
            p.position += Vector(p.speed * dt)
            p.hits += p.speed > 1

    def make():
        particles = [Particle(Vector(1.0, 2.0), 0.5 * k) for k in range(5)]
        return [*particles, particles[3]]

    got, want = make(), make()
    run.on(offload_target)(got, 0.25)
    run.function(want, 0.25)
    assert got == want


def test_an_object_changed_by_two_routes_is_refused():
    @section
    def run(particles, first):
        particles[0].speed = 3.0
        return first.speed

    particles = [Particle(Vector(0.0), 1.0)]
    with pytest.raises(CompileError, match="both through a list"):
        run(particles, particles[0])


@dataclass(frozen=True, order=True)
class Interval:
    low: float
    high: float


@holds((Interval(0.0, 1.0), 0.5))
def frozen_dataclasses_are_values(interval, x):
    wider = dataclasses.replace(interval, high=interval.high + x)
    return wider, wider > interval, wider != interval, isinstance(wider, Interval)


def test_host_node_sees_and_changes_fields(offload_target):
    @host
    def report(counter) -> tuple[int, float]:
        counter.count *= 10
        return counter.count, counter.history.sum()

    @section
    def run(counter, a):
        counter.add(a[0])
        count, total = report(counter)
        counter.add(a[1])
        return count, total + counter.count

    got, want = Counter(), Counter()
    assert run.on(offload_target)(got, A) == run.function(want, A)
    assert (got.count, got.total) == (want.count, want.total) == (11, A[0] + A[1])


@holds((A, 2), (A, 20))
def early_return_from_a_task(a, k):
    with task():
        if k < len(a):
            return a[k]
    assert k < 10, f"{k} is past {a.shape}"


@holds((3, 2.5), (3, "a"), (None, 1))
def type_errors_are_pythons(x, y):
    return x < y


RECORD = np.dtype([("id", "u2"), ("position", "f4", 3), ("inner", [("z", "c8"), ("flag", "?")])])


@holds((np.zeros(5, RECORD),))
def nested_and_array_valued_record_fields(records):
    for i in parallel_loop(len(records)):
        records[i]["position"][1] = i
        records["inner"]["z"][i] += complex(i, 1)
    records[0] = records[4]
    records["id"] += 7
    return records[2]["position"].sum(), records[3]["inner"]["z"]


LONG = np.random.default_rng(1).standard_normal(300)


def above(a, floor):
    if floor is None:
        return list(a)
    return [v for v in a if v > floor]


@holds((LONG, 0.5), (LONG, 99.0), (LONG[:0], None), (LONG, None))
def comprehensions_of_any_length(a, floor):
    kept = above(a, floor)
    for _ in range(2):
        kept = [q - p for p, q in zip(kept, kept[1:])]
    a[:1] = 7.0
    return kept, kept[::-3], [(k, k * k) for k in range(len(a))][5:9], sum(k * v for k, v in enumerate(-v for v in a))


@holds((LONG.reshape(30, 10),))
def a_list_of_views_is_no_copy(a):
    rows = [a[i] for i in range(len(a))]
    rows[3][0] = 7.0


@holds((LONG.round(), [(k % 3, -k / 2) for k in range(20)]))
def sorting_is_stable(a, pairs):
    low, high = sorted((a[1], a[0]))
    falling = sorted(range(len(a)), key=lambda k: a[k], reverse=True)
    return low, high, falling, sorted(pairs), sorted(pairs, key=operator.itemgetter(0))


@holds((A, [3, 1, 3]), (-abs(A), [3]))
def searching_and_itertools(a, counts):
    first = next((k for k, v in enumerate(a) if v > 0), -1)
    square = next(k for k in itertools.count(1) if k * k > len(a))
    total = sum(i - j * k for i, j, k in itertools.product((-1, 0, 2), repeat=3))
    total += sum(p * q for p, q in itertools.combinations(counts, 2)) + sum(filter(lambda k: k > 1, counts))
    return (
        first,
        square,
        total,
        counts.index(3),
        counts.count(3),
        sum(k + 64 in b"CG" for k in counts),
        b"AC"[first % 2],
    )


PARTIALS = [functools.partial(max, -1.0), functools.partial(min, 0.5)]


@holds()
def table_of_partials(a):
    for i in parallel_loop(len(a)):
        a[i] = PARTIALS[i % 2](a[i])


@holds((LONG.reshape(30, 10), [1, 0]), (LONG.reshape(30, 10), [0, 1]))
def axes_from_a_list(a, axes):
    return a.transpose(axes), np.roll(a, (1, 2), axes)


def total(values):
    return sum(values)


@holds((LONG.reshape(30, 10),))
def nested_generators_are_no_recursion(a):
    return max(min(v for v in row) for row in a), total(total(int(v) for v in row) for row in a)


@dataclass
class Colour:
    red: float
    blue: float


DARK = Colour(0.0, 0.25)


def shade(light, depth):
    if depth == 0:
        return DARK
    behind = shade(Colour(light.blue, light.red / 2), depth - 1)
    return Colour(light.red + behind.red, behind.blue)


def walsh(a):
    if len(a) == 1:
        return a.copy()
    even, odd = walsh(a[::2]), walsh(a[1::2])
    return np.concatenate([even + odd, even - odd])


@holds((LONG[:48].reshape(6, 8),), targets=["cpu"])
def recursion_on_objects_and_arrays(a):
    for i in parallel_loop(len(a)):
        a[i] = walsh(a[i]) + shade(Colour(a[i, 0], 1.0), i).red


@holds(([np.ones(3), np.ones((2, 2))], {"w": np.ones(4), "b": np.ones(2)}))
def arrays_in_containers_are_updated_in_place(layers, weights):
    for k in range(len(layers)):
        layers[k] *= 2
    weights["w"] -= 0.5


@holds(([Colour(0, 1.5), Colour(0.5, 2.5), Colour(3, 0.0)],))
def int_fields_in_a_list_take_floats(colours):
    for colour in colours[:2]:
        colour.red += 0.25
        colour.blue = max(0, colour.blue - 2)
    colours[1].blue = 0
    colours[1].blue += 0.5


class Phase(enum.IntEnum):
    SOLID = 0
    LIQUID = 1
    GAS = 5

    def warmer(self):
        return Phase.LIQUID if self is Phase.SOLID else Phase.GAS


@holds(*((np.arange(3, dtype=np.uint8), [Phase.GAS, Phase.SOLID], k) for k in (0, 1, 2)))
def members_of_an_int_enum(cells, phases, k):
    phase = Phase(k)
    for _ in range(k):
        phase = phase.warmer()
    return phase, phase.name, phases[k].value, isinstance(phase, Phase), cells - phase, sum(Phase), -phase


@holds()
def small_array_in_an_exception(a):
    assert a[0] > 9, f"bad start {a[:3]}"


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, offload_target):
    function, calls, only = PROGRAMS[name]
    if only and offload_target not in only:
        pytest.skip(f"runs on {only} only")
    for args in calls:
        compare(function, *args, targets=[offload_target])


def test_narrow_sum_wraps_and_warns():
    @section
    def total(pixels):
        s = 0
        for v in pixels:
            s += v
        return s

    with pytest.warns(offload.WraparoundWarning, match="uint8"):
        assert total(np.full(3, 200, np.uint8)) == 600 % 256


def test_host_node_gets_the_callers_own_containers(offload_target):
    @host
    def record(history, totals, a):
        history.append(a.copy())
        totals["calls"] = totals.get("calls", 0) + 1

    @section
    def run(history, totals, a):
        for _ in range(6):
            a += 1.0
            record(history, totals, a)
        return history

    history, totals, a = [], {}, np.zeros(2)
    for _ in range(3):
        assert run.on(offload_target)(history, totals, a) is history
    assert [frame[0] for frame in history] == list(range(1, 19)) and totals == {"calls": 18}


def test_host_node_may_not_lengthen_a_list_that_compiled_code_reads():
    @host
    def grow(weights):
        weights.insert(0, 3.0)

    @section
    def run(weights):
        grow(weights)
        return weights[0]

    with pytest.raises(CompileError, match="changed a list"):
        run([1.0, 2.0])


def test_masked_products_may_pass_64_bits(offload_target):
    @section
    def hashes(x, shift):
        return (x * 6364136223846793005 + 1442695040888963407) % 2**48, (x * 2654435761 ^ x << shift) & 0xFFFFFFFF

    for x in (2**32 - 1, -(2**62), 0):
        assert hashes.on(offload_target)(x, 70) == hashes.function(x, 70)


@dataclass
class Body:
    position: np.ndarray
    mass: float


@pytest.mark.parametrize("count", [5, 300])
def test_array_fields_in_a_list_of_objects(count, offload_target):
    @section
    def run(bodies):
        total = 0.0
        for body in bodies:
            body.position += body.mass
            total += body.position[-1]
        return total

    def make():
        bodies = [Body(np.arange(2.0 + k % 3), 0.5 * k) for k in range(count)]
        return [*bodies, Body(bodies[1].position, 7.0)]

    got, want = make(), make()
    assert run.on(offload_target)(got) == run.function(want)
    assert [body.position.tolist() for body in got] == [body.position.tolist() for body in want]


def test_copied_arrays_may_not_overlap_an_argument():
    rows = np.zeros((40, 2))
    with pytest.raises(CompileError, match="overlaps another array"):
        section(lambda parts, whole: parts[3][0] + whole[0, 0])(list(rows), rows)


def test_index_iterators_and_identity(offload_compare):
    @section
    def run(a, b):
        for i, j in np.ndindex(a.shape):
            a[i, j] += i
        for (i, j), v in np.ndenumerate(a):
            b[i, j] = v * j
        return a is b, functools.reduce(operator.sub, a[0])

    a = A[:10].reshape(2, 5)
    offload_compare(run, a, a.copy())
    offload_compare(run, a, a)
