"""Silent differences from Python: the object model, host state, merged number types, maths and errors."""

import collections
import dataclasses
import enum
import math
import tempfile

import numpy as np
from kit import case
from offload import host, parallel_loop, section

REFUSED = ("CompileError",)


STEP = 1.0


def floats(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def ints(low, high, *shape, seed=0, dtype=np.int64):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


@case()
def host_sees_a_field_that_the_section_set():
    """A host node that reaches an object by name, not as an argument, sees what the section stored in it."""

    class Clock:
        t = 0.0

    clock, seen = Clock(), []
    clock.t = 0.0

    @host
    def record():
        seen.append(clock.t)

    @section
    def run(c):
        for _ in range(3):
            c.t += 1.0
            record()

    run(clock)
    return seen


@case()
def host_write_to_a_field_is_not_lost():
    """The host node writes last, so its value stays."""

    class State:
        pass

    state = State()
    state.n = 0

    @host
    def reset():
        state.n = 100

    @section
    def run(s):
        s.n += 1
        reset()

    run(state)
    return state.n


@case()
def time_blocks_with_a_patch_far_off_the_grid():
    """A patch of rows that lies far off the grid costs three tests a step, not a walk over the rows between."""

    @section
    def run(u, v, at, steps):
        n, m = u.shape
        for _ in range(steps):
            for i in parallel_loop(1, n - 1):
                for j in range(m):
                    v[i, j] = u[i - 1, j] + u[i + 1, j]
            for i in parallel_loop(at - 3, at):
                if 0 <= i < n:
                    for j in range(m):
                        u[i, j] = 0.5 * v[i, j]

    u, v = np.ones((12, 600)), np.ones((12, 600))
    run(u, v, 10**13, 4)
    return u, v


@case(may_raise=REFUSED)
def not_implemented_passes_to_the_right_operand():
    """`return NotImplemented` asks the other operand; it is not the result."""

    @dataclasses.dataclass(frozen=True)
    class Vec:
        x: float

        def __mul__(self, other):
            return NotImplemented

    @dataclasses.dataclass(frozen=True)
    class Scale:
        k: float

        def __rmul__(self, v):
            return v.x * self.k

    @section
    def apply(v, s):
        return v * s

    return apply(Vec(2.0), Scale(3.0))


@case(may_raise=REFUSED)
def subclass_on_the_right_goes_first():
    """A right operand whose class derives from the left's has its reflected method tried first."""

    class Base:
        def __add__(self, other):
            return 1

    class Derived(Base):
        def __radd__(self, other):
            return 2

    @section
    def add(p, q):
        return p + q

    return add(Base(), Derived())


@case(may_raise=REFUSED)
def list_subclass_keeps_its_getitem():
    """A subclass of list is indexed by its own method."""

    class OneBased(list):
        def __getitem__(self, k):
            return list.__getitem__(self, k - 1)

    @section
    def first(x):
        return x[1]

    return first(OneBased([10, 20, 30]))


@case()
def counter_gives_zero_for_a_missing_key():
    """`__missing__` of a dict subclass answers; there is no KeyError."""

    @section
    def total(counts, keys):
        s = 0
        for k in keys:
            s += counts[k]
        return s

    return total(collections.Counter([1, 1, 2]), np.array([1, 2, 3]))


@case(may_raise=REFUSED)
def float_enum_equals_its_value():
    """A member of a float enum is a float."""

    class Gravity(float, enum.Enum):
        EARTH = 9.8

    @section
    def on_earth(g):
        return g == Gravity.EARTH

    return on_earth(9.8)


@case(may_raise=REFUSED)
def dict_keys_of_another_type_compile_afresh():
    """The keys 2 and 2.0 are equal, but a call with one must not reuse the code for the other."""

    @section
    def weighted(d, x):
        s = 0
        for k in d:
            s += k * x[0]
        return float(s)

    x = np.array([200], np.uint8)
    return weighted({2: None}, x), weighted({2.0: None}, x)


@case(may_raise=REFUSED)
def conj_of_a_real_array_is_that_array():
    """NumPy gives the array itself, so a write to the result reaches the argument."""

    @section
    def double(a):
        h = a.conj()
        h *= 2

    a = np.ones(3)
    double(a)
    return a


@case(may_raise=REFUSED)
def ravel_of_picked_columns_is_a_copy():
    """NumPy lays `a[:, idx]` out by columns, so its `ravel` is a copy, and a write to that changes nothing."""

    @section
    def pick(a, idx):
        r = a[:, idx]
        flat = r.ravel()
        flat -= flat.min()
        return r

    return pick(np.arange(12.0).reshape(3, 4), np.array([1, 3]))


@case()
def passed_list_keeps_its_floats():
    """One float32 in a list that is only read does not round the other items."""

    @section
    def copy(xs, out):
        for i in range(len(xs)):
            out[i] = xs[i]

    out = np.zeros(3)
    copy([np.float32(0.5), 0.1, 1e-60], out)
    return out


@case(may_raise=REFUSED)
def two_maps_of_one_file_overlap():
    """Two memmaps of one file are the same memory at different addresses."""

    @section
    def count(a, b):
        for i in range(1, len(a)):
            a[i] = b[i - 1] + 1
        return a[-1]

    with tempfile.NamedTemporaryFile() as file:
        a = np.memmap(file.name, np.int64, "w+", shape=5000)
        return int(count(a, np.memmap(file.name, np.int64, "r", shape=5000)))


@case(may_raise=REFUSED)
def nan_is_found_by_identity():
    """`in` tries `is` before `==`."""

    @section
    def has_gaps(xs):
        return math.nan in xs

    return has_gaps([1.0, math.nan])


@case(may_raise=("CompileError", "TypeError"))
def host_result_is_not_rounded_to_its_annotation():
    """An int is a valid `float` for an annotation; it must arrive whole, or be refused."""

    @host
    def stamp() -> float:
        return 2**60 + 1

    @section
    def is_odd():
        return stamp() % 2 == 1

    return is_odd()


@case(may_raise=REFUSED)
def reduce_that_gives_float16():
    """float16 is refused with a CompileError, not with the compiler's own KeyError."""

    @section
    def length(a):
        return np.hypot.reduce(a)

    return length(np.array([3, 4], np.uint8))


@case(may_raise=REFUSED)
def square_of_a_mask_is_int8():
    """NumPy turns `** 2` into `np.square`, which gives int8 for bools."""

    @section
    def square(m):
        return m**2

    return square(np.array([True, False]))


@case()
def earliest_timestamp_from_infinity():
    """Promise 3: `best = math.inf` makes `best` a float64, which cannot tell nanosecond timestamps apart."""

    @section
    def earliest(t):
        best, where = math.inf, -1
        for i in range(len(t)):
            if t[i] < best:
                best, where = t[i], i
        return where

    return earliest(1_700_000_000_000_000_000 + np.array([100, 50, 1, 70]))


@case()
def python_int_beside_a_pixel_does_not_wrap():
    """Where `max` picks the Python int 200, doubling it gives 400."""

    @section
    def floor_and_double(a, out):
        for i in parallel_loop(len(a)):
            out[i] = max(a[i], 200) * 2

    out = np.zeros(3, np.int64)
    floor_and_double(np.array([1, 2, 3], np.uint8), out)
    return out


@case()
def mean_of_nothing_raises():
    """With no iteration the sum is Python's 0.0, and dividing it by 0 raises."""

    @section
    def mean(a):
        s = 0.0
        for v in a:
            s += v
        return s / len(a)

    return mean(np.zeros(0))


@case(rtol=1e-9)
def product_with_a_zero_is_zero():
    """A regrouped product overflows in one part, and zero times infinity is NaN."""

    @section
    def product(a):
        return np.prod(a)

    return product(np.arange(1000.0))


@case()
def cumsum_of_weights_never_falls():
    """Blocks of a cumsum start from totals summed another way, so it falls at their borders."""

    @section
    def falls(p):
        return (np.diff(np.cumsum(p)) < 0).sum()

    rng = np.random.default_rng
    return falls(rng(0).random(100_001) * (rng(1).random(100_001) < 0.3))


@case()
def cosine_is_at_most_one():
    """The vector cosine exceeds 1, so its arccos is NaN."""

    @section
    def bad(a):
        return np.isnan(np.arccos(np.cos(a))).sum()

    return bad(np.linspace(-1e-7, 1e-7, 100_001))


@case()
def cube_root_of_a_cube_is_whole():
    """The vector cbrt of 2197 is just below 13."""

    @section
    def sides(volumes):
        return np.cbrt(volumes).astype(np.int64)

    # On aarch64, NumPy itself misses a few.
    whole = np.arange(64.0)
    return sides(whole[np.cbrt(whole**3) == whole] ** 3)


@case()
def one_function_gives_one_value():
    """Sin of one number has two values in one call, one from lanes and one from scalar code."""

    @section
    def first_mismatch(a):
        table = np.sin(a)
        for i in range(len(a)):
            if table[i] != np.sin(a[i]):
                return i
        return -1

    return first_mismatch(np.linspace(0, 3, 1001))


@case()
def global_that_a_host_node_changes():
    """The section goes on with the value from the start of the call."""
    global STEP
    STEP = 1.0

    @host
    def halve():
        global STEP
        STEP /= 2

    @section
    def run(out):
        for t in range(len(out)):
            halve()
            out[t] = STEP

    out = np.zeros(3)
    run(out)
    return out


@case()
def state_after_a_deliberate_raise():
    """A solver that stops by raising leaves its grid a step behind, in the spare buffer."""

    class Converged(Exception):
        pass

    @section
    def solve(u):
        for t in range(9):
            u[1:-1] = u[:-2] + u[2:]
            if t == 2:
                raise Converged()

    u = np.ones(9001, np.int64)
    try:
        solve(u)
    except Converged:
        pass
    return u


@case(may_raise=["CompileError"])
def getattr_sees_the_keys_of_an_attribute_dict():
    """Option bags and solver results are often dicts with __getattr__; the default must not win."""

    class Options(dict):
        def __getattr__(self, name):
            if name in self:
                return self[name]
            raise AttributeError(name)

    @section
    def damp(x, options):
        return x * getattr(options, "factor", 1.0), hasattr(options, "factor")

    return damp(floats(4), Options(factor=0.25))


@case(may_raise=["CompileError"])
def unannotated_host_result_is_not_taken_for_none():
    """The way out that the `set` refusal suggests must not end in a TypeError about NoneType."""

    @host
    def distinct(a):
        return set(a.tolist())

    @section
    def holds_two(a):
        return 2 in distinct(a)

    return holds_two(np.arange(4))


@case()
def isscalar_of_a_list_argument():
    """The usual test for "a number or a sequence" is False for a list."""

    @section
    def weigh(x, w):
        if np.isscalar(w):
            return x * w
        return x * np.asarray(w)

    return weigh(floats(3), [1.0, 2.0, 3.0])


@case()
def tiny_floor_beside_float32_is_not_flushed():
    """A Python float that guards a division keeps its value, although the variable held a float32 before."""

    @section
    def inverse_gap(a, floor):
        gap = a[1] - a[0]
        if gap == 0:
            gap = floor
        return float(1 / gap)

    return inverse_gap(np.ones(2, np.float32), 1e-50)


@case()
def latest_nanosecond_stamp_is_exact():
    """A maximum that starts at -inf returns the int64 that it found, to the last digit."""

    @section
    def latest(stamps):
        last = -math.inf
        for s in stamps:
            if s > last:
                last = s
        return int(last)

    return latest(1_700_000_000_000_000_001 + np.arange(3) * 7)


@case()
def minus_one_marks_no_previous_unsigned_label():
    """Counting runs of uint32 labels from a marker of -1."""

    @section
    def runs(labels):
        before, count = -1, 0
        for label in labels:
            if label != before:
                count += 1
            before = label
        return count

    return runs(ints(0, 3, 20, dtype=np.uint32))


@case()
def slice_bound_that_is_none_on_one_trip():
    """`k - 1 or None` is an int on one trip and None on the next, and both are slice bounds."""

    @section
    def edges(a):
        out = np.zeros(len(a) - 1)
        for k in range(2):
            out += a[k : k - 1 or None]
        return out

    return edges(floats(9))


@case()
def log_gamma_near_its_zeros():
    """math.lgamma is CPython's own function, not the C library's, and near 1 and 2 the two are far apart in ulp."""

    @section
    def table(x):
        out = np.empty_like(x)
        for i in parallel_loop(len(x)):
            out[i] = math.lgamma(x[i])
        return out

    x = np.concatenate([np.linspace(0.999, 1.001, 400), np.linspace(1.999, 2.001, 400)])
    want = np.array([math.lgamma(v) for v in x])
    return bool(np.all(np.abs(table(x) - want) <= 4 * np.spacing(np.abs(want))))
