"""Random programs with subclasses, operator classes and host nodes, against plain Python.

`fuzz_kit` describes longer runs.
"""

import textwrap

import numpy as np
import pytest
from fuzz_kit import SHARDS, hold_programs, program_count
from kit import assert_same, load

QUICK = {"cpu": 16, "opencl": 3, "cuda": 3}

HEADER = """
import collections, dataclasses, enum, types
import numpy as np
from offload import host, parallel_loop, section

class Perm(enum.IntFlag):
    X, W, R = 1, 2, 4

class Scale(float, enum.Enum):
    HALF, TWICE = 0.5, 2.0

@dataclasses.dataclass
class Body:
    x: float
    hits: int

class State:
    gain = 1.5

    def __init__(self):
        self.t, self.n, self.inner = 0.5, 1, Body(2.0, 0)
        self.u, self.v = np.arange(6.0), np.ones(6)
        self.rates, self.weights = {"lr": 0.25, "every": 2}, [1.0, 2.0, 3.0]
        self.bodies = [Body(1.0, 0), Body(-1.0, 1)]

def counter():
    cell = 1.0
    def get():
        return cell
    def put(value):
        nonlocal cell
        cell = value
    return get, put

STATE, STEP, COUNT, GRID, LOG = State(), 1.0, 2, np.ones(6), []
config = types.ModuleType("config")
config.rate = 0.5
get, put = counter()

def snapshot():
    fields = {**vars(STATE), "inner": vars(STATE.inner), "bodies": [vars(body) for body in STATE.bodies]}
    return fields, State.gain, STEP, COUNT, GRID, LOG, config.rate, get()
"""

# `{s}` is the one `State`, by some name. Compiled code may set the fields, and a host node anything.
FLOAT_FIELDS = ["{s}.t", "{s}.inner.x", "{s}.bodies[0].x", "{s}.bodies[1].x", "{s}.u[1]", "{s}.v[2]", "GRID[3]"]
INT_FIELDS = ["{s}.n", "{s}.inner.hits", "{s}.bodies[1].hits"]
FLOATS = [*FLOAT_FIELDS, "STEP", "config.rate", "State.gain", "{s}.rates['lr']", "{s}.weights[1]"]
INTS = [*INT_FIELDS, "COUNT", "{s}.rates['every']"]
ARRAYS = ["{s}.u", "{s}.v", "GRID"]
OPERATORS = {"add": "+", "sub": "-", "mul": "*"}
COMPARISONS = {"lt": "<", "gt": ">", "eq": "==", "ne": "!="}
CONTAINER_METHODS = {
    "dict": [
        "def __missing__(self, key): return key + 10",
        "def __getitem__(self, key): return super().get(key, -1) * 2",
        "def __contains__(self, key): return key > 1",
        "def __len__(self): return 7",
    ],
    "list": [
        "def __getitem__(self, k): return list.__getitem__(self, k - 1)",
        "def __contains__(self, item): return item == 0",
        "def __iter__(self): return iter((9, 8))",
        "def __len__(self): return 0",
    ],
}


def indented(lines):
    return textwrap.indent("\n".join(lines), "    ").splitlines()


class Writer:
    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.calls = []

    def place(self, places, state):
        return self.pick(places).format(s=self.pick(state))

    def integer(self, state):
        return self.pick([self.place(INTS, state), self.place(INTS, state), str(self.random.randrange(4))])

    def real(self, state, depth=2):
        if depth and self.random.random() < 0.5:
            other = self.pick([self.real(state, depth - 1), self.integer(state)])
            return f"({self.real(state, depth - 1)} {self.pick('+-')} {other} * 0.5)"
        others = "get()", f"sum({self.pick(state)}.weights)", f"{self.pick(state)}.gain"
        return self.place(FLOATS, state) if self.random.random() < 0.8 else self.pick(others)

    def change(self, state, floats, ints):
        first, second = (self.pick(state) for _ in range(2))
        return self.pick(
            [
                f"{self.place(floats, state)} {self.pick(['=', '+='])} float({self.real(state)})",
                f"{self.place(floats, state)} {self.pick(['=', '-='])} float({self.real(state)})",
                f"{self.place(ints, state)} = ({self.integer(state)} + 1) % 4",
                f"{self.place(ARRAYS, state)}[1:] += {self.real(state)}",
                f"{first}.u, {second}.v = {second}.v, {first}.u",
                f"{first}.u = {self.place(ARRAYS, state)} * 0.5",
            ]
        )

    def host(self, name):
        """A node that reaches the state by name, as an argument, through a helper, or as a method."""
        route = self.pick(["name", "argument", "helper", "method"])
        state = ["STATE"] if route in ("name", "helper") else ["STATE", "s"]
        steps = [
            *[lambda: self.change(state, FLOATS, INTS)] * 5,
            lambda: f"LOG.append(({self.real(state)}, {self.integer(state)}, {self.place(ARRAYS, state)}.copy()))",
            lambda: f"put(float({self.real(state)}))",
            lambda: f"GRID = {self.place(ARRAYS, state)} + 1",
        ]
        body = ["global STEP, COUNT, GRID", *(self.pick(steps)() for _ in range(self.random.randint(1, 4)))]
        body.append(f"return {self.pick([self.real(state), self.integer(state)])}")
        if route == "helper":
            lines = [f"def {name}_helper():", *indented(body), "@host", f"def {name}() -> float:"]
            lines.append(f"    return {name}_helper()")
        else:
            lines = ["@host", f"def {name}({'s' * (route != 'name')}) -> float:", *indented(body)]
        self.calls.append({"argument": f"{name}(s)", "method": f"s.{name}()"}.get(route, f"{name}()"))
        return lines + [f"State.{name} = {name}"] * (route == "method")

    def operator_class(self, name, base):
        lines = ["def __init__(self, k): self.k = k"]
        for method in (*OPERATORS, *(f"r{op}" for op in OPERATORS), "iadd", *COMPARISONS):
            result = f"self.k > {self.pick('012')}" if method in COMPARISONS else f"self.k + {self.pick('123456789')}"
            passes = self.pick(["False", "False", "self.k == 1", "isinstance(other, int)", "type(other) is type(self)"])
            if self.random.random() < (0.4 if base else 0.9):
                lines.append(f"def __{method}__(self, other): return NotImplemented if {passes} else {result}")
        return [f"class {name}({base}):", *indented(lines)]

    def container_class(self, name, kind, base):
        methods = [line for line in CONTAINER_METHODS[kind] if self.random.random() < 0.4]
        return [f"class {name}({base}):", *indented(methods or ["pass"])]

    def observation(self, state):
        """An int that depends on Python's data model."""
        k = self.integer(state)
        left, right = self.pick(["a", "b", "c", f"A({k})", f"B({k})"]), self.pick(["a", "b", "c", k, f"B({k})"])
        operands = self.pick([(left, right), (right, left)])
        return self.pick(
            [
                "({} {op} {})".format(*operands, op=self.pick([*OPERATORS.values()])),
                "({} {op} {})".format(*operands, op=self.pick([*COMPARISONS.values()])),
                f"added({left}, {right})",
                self.pick([f"table[{k} % 3]", f"({k} in table)", "len(table)", f"table.get({k}, 5)"]),
                self.pick([f"items[{k} % 3]", f"({k} in items)", "sum(items)", "bool(items)"]),
                self.pick([f"(~Perm({k})).value", f"(Perm.W in Perm({k}) | Perm.X)", f"(Scale.TWICE == {k})"]),
            ]
        )

    def block(self, depth):
        state, lines = ["s", "s", "STATE"], []
        for _ in range(self.random.randint(2, 5)):
            kind = self.pick(["host", "host", "set", "set", "read", "model", *["if", "for", "parallel"] * bool(depth)])
            if kind == "host":
                lines.append(self.pick(["", "total += "]) + self.pick(self.calls))
            elif kind == "set":
                lines.append(self.change(state, FLOAT_FIELDS, INT_FIELDS))
            elif kind == "read":
                lines.append(f"total = total * 0.5 + {self.real(state)}")
            elif kind == "model":
                lines.append(f"code = (code * 3 + {self.observation(state)}) % 1009")
            elif kind == "parallel":
                lines += ["for i in parallel_loop(6):", f"    out[i] += {self.place(ARRAYS, state)}[i] * STEP + s.t"]
            else:
                head = f"if {self.real(state)} > 1:" if kind == "if" else f"for _ in range({self.integer(state)}):"
                lines += [head, *indented(self.block(depth - 1))]
        return lines

    def program(self):
        mapping = self.pick(["dict", "collections.Counter", "collections.OrderedDict"])
        lines = [
            *(line for k in range(self.random.randint(1, 3)) for line in self.host(f"node{k}")),
            *(line for args in (("A", ""), ("B", "A"), ("C", "")) for line in self.operator_class(*args)),
            *self.container_class("Table", "dict", mapping),
            *self.container_class("Items", "list", "list"),
            "def added(x, y):\n    x += y\n    return x",
            "@section\ndef main(s, out, a, b, c, table, items):",
            *indented(["total, code = 0.0, 0", *self.block(2), *self.block(1), "return float(total), code"]),
            "def arguments():",
            "    return STATE, np.zeros(6), A(0), B(2), C(1), Table({0: 3, 1: 4, 2: 0}), Items([5, 0, 2])",
        ]
        return HEADER + "\n".join(lines) + "\n"


def two_calls(path, target):
    """The second starts from what the first left."""
    module, seen = load(path), []
    for _ in range(2):
        arguments = module.arguments()
        try:
            seen.append((module.main.on(target)(*arguments), arguments[1]))
        except (TypeError, LookupError) as error:
            return type(error).__name__
    return seen, module.snapshot()


@pytest.mark.filterwarnings("ignore::offload.PerformanceWarning")
@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("target", QUICK)
def test_random_objects(target, shard, tmp_path):
    @np.errstate(all="ignore")
    def hold(path):
        assert_same(two_calls(path, target), two_calls(path, "python"))

    hold_programs(lambda random: Writer(random).program(), hold, tmp_path, shard, program_count(target, QUICK))
