"""Subclasses, enums and operator methods mean what Python's data model says, or are refused."""

import collections
import collections.abc
import dataclasses
import enum
import functools
import math
import sys
import typing
import warnings
from multiprocessing.shared_memory import SharedMemory

import numpy as np
import pytest
from kit import load, outcome
from snippets import function_of

from offload import CompileError, host, parallel_loop, section, task
from offload.analysis.memory.effects import effects
from offload.errors import InternalError
from offload.ir import nodes as ir


class OneBased(list):
    def __getitem__(self, k):
        return super().__getitem__(k - 1)


class Samples(list):
    def mean(self):
        return sum(self) / len(self)


class Evens(set):
    def __contains__(self, x):
        return x % 2 == 0


class Squares(dict):
    def __missing__(self, key):
        return key * key


class Options(dict):
    def __getattr__(self, name):
        if name in self:
            return self[name]
        raise AttributeError(name)


class Bag(dict):
    __getattr__ = dict.get


class Shifted(tuple):
    def __getitem__(self, k):
        return 7


class Backwards(tuple):
    def __iter__(self):
        return reversed(self)


class Loud(str):
    def __len__(self):
        return 99


class Wrapping(np.float64):
    def __add__(self, other):
        return 0.0


class Gravity(float, enum.Enum):
    EARTH, MOON = 9.8, 1.6


class Mode(enum.StrEnum):
    FAST = "fast"


class Perm(enum.IntFlag):
    X, W, R = 1, 2, 4


class Level(enum.IntEnum):
    LOW, HIGH = 1, 2


class Other(enum.IntEnum):
    ONE = 1


class Turn(enum.IntEnum):
    LEFT, RIGHT = 0, 1

    def __add__(self, other):
        return (self.value + other) % 2

    def __rmul__(self, other):
        return -other

    def __bool__(self):
        return True


class Base:
    def __add__(self, other):
        return NotImplemented if isinstance(other, float) else 1

    def __radd__(self, other):
        return 2

    def __lt__(self, other):
        return 3

    def __gt__(self, other):
        return 4

    def __iadd__(self, other):
        return NotImplemented

    def __rsub__(self, other):
        return 5


class Heir(Base):
    pass


class Derived(Base):
    def __radd__(self, other):
        return 6


class Picky:
    def __eq__(self, other):
        return NotImplemented


class Never:
    def __eq__(self, other):
        return False

    __hash__ = None


@functools.total_ordering
class Version:
    def __init__(self, n):
        self.n = n

    def __eq__(self, other):
        return self.n == other.n

    def __lt__(self, other):
        return self.n < other.n


class Broken:
    def __bool__(self):
        return 1

    def __len__(self):
        return -1


class Ring:
    def __len__(self):
        return 3

    def __getitem__(self, k):
        return 10 * k


class Lazy:
    __slots__ = ("unset",)

    @property
    def gone(self):
        raise AttributeError("gone")

    def __getattr__(self, name):
        return 5


class Slotted:
    __slots__ = ("x",)


class Doubling(property):
    def __get__(self, instance, owner=None):
        return 2 * self.fget(instance)


class Gauge:
    @Doubling
    def reading(self):
        return 1


@dataclasses.dataclass
class Clamped:
    x: float

    def __setattr__(self, name, value):
        object.__setattr__(self, name, min(value, 1.0))


@typing.runtime_checkable
class HasN(typing.Protocol):
    n: int


def reordered():
    entries = collections.OrderedDict(a=1, b=2)
    entries.move_to_end("a")
    return entries


def both(text, *args):
    """What the snippet gives on `p` and `q`, compiled and in Python."""
    function = snippet(text, len(args))
    errors = TypeError, ValueError, LookupError, AttributeError
    outcomes = (outcome(version, args, errors) for version in (section(function).on("cpu"), function))
    return [type(each.error) if each.error else repr(each.result) for each in outcomes]


def snippet(text, count):
    function, _ = function_of(f"return lambda {', '.join('pq'[:count])}: ({text})")
    function.__globals__.update(globals())
    return function()


NEVER, NAN = Never(), math.nan
COMPILED = [
    ("p[1], len(p), sum(p)", OneBased([10, 20, 30])),
    ("p[0][1]", (OneBased([10, 20]),)),
    ("p.mean(), p[1], 2.0 in p, np.asarray(p).sum(), type(p) is list", Samples([1.0, 2.0])),
    ("4 in p, 3 in p, len(p)", Evens({3})),
    ("p[q], p[1], p.get(q), q in p", Squares({1: 5}), 3),
    ("p[q] + p[1], sum(p.values()), bool(p)", collections.Counter([1, 1, 2]), 9),
    ("p[q], p.get(5, 0)", collections.defaultdict(int, {1: 2}), 1),
    ("[v for v in p.values()], p['a']", reordered()),
    ("p.rate, getattr(p, 'rate', 0), getattr(p, 'other', 0), hasattr(p, 'other')", Options(rate=2)),
    ("(lambda **given: given['b'])(**p)", reordered()),
    ("p.rate, p.other", Bag(rate=2)),
    ("p[0], sum(p)", Shifted((1, 2))),
    ("p[0][0], sum(p[1])", [Shifted((1, 2)), Shifted((3, 4))]),
    ("len(p), p == 'a'", Loud("a")),
    ("isinstance(p, frozenset), isinstance(p, set)", frozenset({1})),
    ("p == Gravity.EARTH, p * Gravity.MOON, Gravity(p), Gravity(p).name, math.floor(Gravity.EARTH)", 9.8),
    ("p * Gravity.MOON", np.ones(1, np.float32)),
    ("p == 'fast', p is Mode.FAST", Mode.FAST),
    ("p | q, q & p, p ^ Perm.R, ~p, p + 1, (p | Perm.W).value, Perm(q), len(p | q)", Perm.X, 6),
    ("Perm.W in Perm(p), Perm.X in Perm(p), Perm(p) & Perm.R is Perm.R, (Perm(p) & 2).name", 6),
    ("max(Level(p), Level.LOW), min(Level(p), Level.LOW).name", 2),
    ("p[q], p[1 - q]", [Level.LOW, Other.ONE], 1),
    ("Turn(p) + 1, 1 + Turn(p), 3 * Turn(p), 3.0 * Turn(p), not Turn(p - 1)", 1),
    ("p + q, q + p, p < q, q < p", Base(), Derived()),
    ("p + q, p < q, p - q", Base(), Heir()),
    ("p - q", Base(), Base()),
    ("p + 1.0", Base()),
    ("divmod(p, 2)", Base()),
    ("p == q, p != q, p == p, p != p, p != 1", Picky(), Picky()),
    ("p in (q,), p in (p,), (p,) == (p,), (q, p).index(p), (p, p).count(p)", NEVER, Never()),
    ("p in {1: 2}", NEVER),
    ("p >= q, p <= q, p > q, p != q", Version(1), Version(2)),
    ("bool(p)", Broken()),
    ("len(p)", Broken()),
    ("sum(k * v for k, v in zip(range(3), reversed(p)))", Ring()),
    ("p.gone + p.unset + p.other", Lazy()),
    ("hasattr(p, 'x'), getattr(p, 'x', 3)", Slotted()),
    ("p == q, p != q", {"a": 1, "b": 2.0}, {"b": 2, "a": 1}),
    ("np.nan in p, 1.0 in p", np.array([1.0, NAN])),
    ("p in q", NAN, [1.0, 2.0]),
    ("p in {0.1, 0.5}, q in {0.1, 0.5}, {0.1: 1}.get(p)", np.float32(0.1), np.float32(0.5)),
    ("{np.float64: 1}.get(p.dtype), isinstance(1, int | float)", np.ones(1)),
    ("np.isscalar(p), np.isscalar(q), np.isscalar((q,)), np.isscalar('a'), np.iscomplexobj(p)", [1.0], 2.0),
    ("isinstance(p.mean, collections.abc.Callable)", Samples()),
    ("p == q", collections.Counter("a"), {"a": 1}),
    ("p | q", {1}, {2}),
    ("p[q]", collections.defaultdict(int), 1),
]
REFUSED = [
    ("p + 1", Wrapping(1.0)),
    ("max(p)", Backwards((1, 2))),
    ("p[0] + 1", [Wrapping(1.0)]),
    ("p[0][1]", [OneBased([1, 2])]),
    ("p.reading", Gauge()),
    ("Clamped(p).x", 5.0),
    ("isinstance(p, HasN)", Version(1)),
    ("p == q", range(3), range(3)),
    ("Perm.R | p", -1),
    ("p in q", NAN, [1.0, NAN]),
    ("q.count(p)", NAN, [1.0, NAN]),
    ("p == q", [NAN], [NAN]),
    ("{p: 1}[p]", NAN),
]


@pytest.mark.parametrize("row", COMPILED, ids=[row[0] for row in COMPILED])
def test_as_python(row):
    got, want = both(*row)
    assert got == want


@pytest.mark.parametrize("row", REFUSED, ids=[row[0] for row in REFUSED])
def test_refused(row):
    with pytest.raises(CompileError, match="fix: "):
        both(*row)


def test_an_in_place_method_may_pass():
    @section
    def add(p):
        p += 1
        return p

    assert add(Base()) == 1


@pytest.mark.parametrize(
    "containers",
    [
        [{2: 0}, {2.0: 0}, {np.int8(2): 0}],
        [{1: 0}, {True: 0}, {Level.LOW: 0}],
        [{0.0}, {-0.0}, {0}],
        [{(1, (2,)): 0}, {(1, (2.0,)): 0}],
        [{0, 8}, {8, 0}],
    ],
    ids=repr,
)
def test_equal_keys_of_another_type_compile_afresh(containers):
    keys = section(snippet("tuple(p)", 1))
    assert [repr(keys(each)) for each in containers] == [repr(tuple(each)) for each in containers]


@pytest.mark.parametrize("step", ["s = (s, k, s)", "s = functools.partial(max, s, s)"])
def test_a_value_that_grows_in_a_loop_is_refused(step):
    function, arguments = function_of(f"s = ''\nfor k in range(n):\n    {step}\ns")
    function.__globals__["functools"] = functools
    with pytest.raises(CompileError, match="never settle"):
        section(function)(*arguments)


@pytest.mark.parametrize("reader_first", [False, True])
def test_two_maps_of_one_file_overlap(reader_first, tmp_path, offload_target):
    def count(a, b):
        writer, reader = (b, a) if reader_first else (a, b)
        for i in range(1, len(reader)):
            writer[i + 8] = reader[i - 1] + 1

    compiled = section(count).on(offload_target)
    for name, other in (("a", "b"), ("c", "c"), ("d", "e")):
        np.zeros(3008, np.int64).tofile(tmp_path / other)
        writer = np.memmap(tmp_path / name, np.int64, "w+", shape=3008)
        reader = np.asarray(np.memmap(tmp_path / other, np.int64, "r", offset=64))
        compiled(*(writer, reader)[:: -1 if reader_first else 1])
        assert writer[-1] == (2999 if name == other else 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's maps")
def test_shared_memory_that_is_opened_twice_is_refused():
    @section
    def shift(a, b):
        for i in range(1, len(a)):
            a[i] = b[i - 1] + 1

    blocks = [first := SharedMemory(create=True, size=800), SharedMemory(first.name)]
    first.unlink()
    a, b = (np.ndarray(100, np.int64, block.buf) for block in blocks)
    shift(a[:50], b[50:])
    assert a[49] == 1
    with pytest.raises(CompileError, match="two maps"):
        shift(a, b)


def test_the_views_of_a_dict_are_no_tuples():
    with pytest.raises(CompileError, match="keys, values or items"):
        section(lambda table: table.values() == (1,))({"a": 1})
    with pytest.raises(TypeError, match="subscriptable"):
        section(lambda table: table.keys()[0])({"a": 1})


def test_a_host_node_cannot_reshape_an_array_under_compiled_code():
    @host
    def fold(a):
        a.shape = (2, 2)

    with pytest.raises(CompileError, match="in place"), warnings.catch_warnings(action="ignore"):
        section(lambda a: (fold(a), len(a)))(np.zeros(4))


def test_a_refusal_inside_another_package_starts_with_the_users_line(tmp_path):
    (path := tmp_path / "site-packages" / "other.py").parent.mkdir()
    path.write_text("def inner(x):\n    return eval(x)\n\ndef outer(x):\n    return inner(x)\n")
    outer = load(path).outer
    with pytest.raises(CompileError, match="before the call") as caught:
        section(lambda x: sum(outer(i) for i in parallel_loop(x)))(1)
    assert [span.file for span in caught.value.spans[:2]] == [__file__, str(path)]


def test_a_statement_without_a_rule_for_its_effects_is_an_error():
    class Novel(ir.Stmt):
        pass

    with pytest.raises(InternalError, match="Novel"):
        effects([Novel()])


def test_a_kind_of_string_may_gain_a_field_between_calls():
    class Label(str):
        pass

    label, scaled = Label("a"), section(lambda label, x: x * getattr(label, "scale", 1))
    assert scaled(label, 3) == 3
    label.scale = 2
    assert scaled(label, 3) == 6


def test_a_task_takes_its_options_from_a_dict():
    options = {"name": "double"}

    @section
    def doubled(a):
        with task(**options):
            a *= 2
        return a.sum()

    assert doubled(np.ones(3)) == 6
