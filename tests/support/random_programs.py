"""Random programs over the language, as source text, and random inputs for them.

Floats are never summed in a way that may be reordered, so a program's outcome must be Python's exactly. Most variables
have one type; the `mixed` ones, and the items of the list `cells`, take any.
"""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

INTEGERS = ["np.int64", "np.int32", "np.uint8", "np.int16", "np.uint32"]
FLOATS = ["np.float64", "np.float32"]
VECTORS, MATRICES = ["a", "b", "c"], ["p", "q"]
HEADER = """\
import itertools
import math
import numpy as np
from offload import parallel_loop, section, task

def clamp(v, low, high):
    if v < low:
        return low
    return high if v > high else v

def steps(v, limit):
    for count in range(limit):
        if v <= 1:
            return count
        v = v // 2 if v % 2 == 0 else 3 * v + 1
    return -1

def bump(cells, place, amount):
    cells[place] += amount

def above(items, limit):
    for place, item in enumerate(items):
        if item > limit:
            yield place

def both_ends(items, limit):
    yield from above(items, limit)
    if len(items) > 2:
        yield -1

@section
def main(a, b, c, p, q, idx, k, x):
    n, m = p.shape
"""
STARTS = ["0", "0.0", "-1", "200", "0.1", "1e-300", "math.inf", "-math.inf", "1e18", "2**53 + 1", "k", "x", "True"]


def kind_of(expression, **operands):
    """The type of an expression in `l` and `r`, as its name."""
    kind = type(eval(expression, {"np": np, **{name: eval(kind)(1) for name, kind in operands.items()}}))
    return f"np.{kind.__name__}" if issubclass(kind, np.generic) else kind.__name__


def is_float(kind):
    return "float" in kind


class Writer:
    def __init__(self, draw):
        self.draw, self.lines, self.depth, self.count = draw, [], 1, 0
        vector, matrix = self.pick(*FLOATS, *INTEGERS), self.pick(*FLOATS, *INTEGERS)
        self.dtypes = {"a": vector, "b": vector, "c": self.pick(*INTEGERS, *FLOATS), "p": matrix, "q": matrix}
        self.variables = {"k": "int", "x": "float"}
        self.assignable = []
        self.indices = []  # (name, the length that it stays below)
        self.parallel = []
        self.breakable = False
        self.may_race = False
        self.temporaries = {}
        self.mixes, self.mixed = self.chance(2), []

    def pick(self, *options):
        return options[self.draw(st.integers(0, len(options) - 1))]

    def chance(self, one_in):
        return self.draw(st.integers(1, one_in)) == one_in

    def say(self, line):
        self.lines.append("    " * self.depth + line)

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    @contextmanager
    def block(self, heading):
        self.say(heading)
        saved = dict(self.variables), self.assignable, self.indices, self.parallel, self.breakable, self.temporaries
        mixed = self.mixed
        self.depth += 1
        yield
        self.depth, self.mixed = self.depth - 1, mixed
        self.variables, self.assignable, self.indices, self.parallel, self.breakable, self.temporaries = saved

    # Scalars

    def index(self, length):
        own = [name for name, below in self.indices if below == length]
        if not own or self.chance(10):
            other = self.pick("k", *(name for name, _ in self.indices))
            return self.pick("0", "-1", f"{other} % {length}", f"{length} // 2", f"(3 * {other} + 1) % {length}")
        i = self.pick(*own)
        if self.chance(60):
            return self.pick(f"{i} + 1", f"{i} + k", f"2 * {i}", f"{i} - k")
        forms = [f"{i} - 1", f"({i} + 1) % {length}", f"{length} - 1 - {i}", f"min({i} + 2, {length} - 1)", f"-{i}"]
        forms += [f"{i} // 2", f"clamp({i} - k, 0, {length} - 1)", f"idx[{i}]" if length == "n" else i]
        return self.pick(i, self.pick(*forms))

    def element(self):
        name = self.pick(*VECTORS, *MATRICES)
        return f"{name}[{self.index('n')}{'' if name in VECTORS else ', ' + self.index('m')}]", self.dtypes[name]

    def scalar(self, depth=2):
        form = self.pick("element", "variable", "constant", *["binary", "binary", "call", "choice"] * (depth > 0))
        if depth and self.mixed and self.chance(4):
            return self.pick((f"float({self.any_number(depth)})", "float"), (f"int({self.mixed_test()})", "int"))
        if form == "element":
            return self.element()
        if form == "variable":
            return self.pick(*self.variables.items(), *((name, "int") for name, _ in self.indices))
        if form == "constant":
            return self.pick(("2", "int"), ("7", "int"), ("0.5", "float"), ("1.25", "float"), ("n", "int"))
        left, kind = self.scalar(depth - 1)
        if form == "binary":
            right, other = self.scalar(depth - 1)
            op = self.pick("+", "-", "*", "/", "//", "%", *["&", "|", "^", ">>"] * (not is_float(kind + other)))
            if op in ("/", "//", "%", ">>") and not self.chance(8):
                right, other = self.pick(("3", "int"), ("4", "int"))
            return f"({left} {op} {right})", kind_of(f"l {op} r", l=kind, r=other)
        if form == "choice":
            right = self.typed(kind, depth - 1)
            return self.pick(
                f"({left} if {self.test(0)} else {right})", f"min({left}, {right})", f"max({left}, {right})"
            ), kind
        return self.pick(
            (f"abs({left})", kind),
            (f"(-{left})", kind),
            (f"math.sqrt(abs(float({left})))", "float"),
            (f"np.floor(np.float32({left}))", "np.float32"),
            (f"steps({self.typed('int', 0)} % 50, 12)", "int"),
            (f"sum(int(v > 0) for v in a[: {self.index('n')}][:5])", "int"),
        )

    def any_number(self, depth=2):
        """An expression whose type depends on the path."""
        if not depth or self.chance(3):
            return self.pick(*self.mixed) if self.mixed and not self.chance(4) else f"({self.pick(*STARTS)})"
        left, right = self.any_number(depth - 1), self.pick(self.scalar(0)[0], self.element()[0], self.any_number(0))
        # A mixed number is never multiplied by another, as Python's ints would then grow without end.
        return self.pick(
            *(f"({left} + {right})", f"({right} + {left})", f"({left} * {self.scalar(0)[0]})", f"({left} + -{right})"),
            *(f"({left} {op} {right})" for op in ("/", "//", "%")),
            *(f"min({left}, {right})", f"max({left}, {right})", f"({left} or {right})", f"abs({left})"),
            f"({left} if {self.test(0)} else {right})",
        )

    def mixed_test(self):
        other = self.pick(self.element()[0], self.any_number(0))
        return f"{self.any_number(1)} {self.pick('<', '>', '<=', '!=', '==')} {other}"

    def mixed_statement(self):
        own = [name for name in self.mixed if name.partition("[")[0] in self.assignable]
        form, value = self.pick("define", "list", "store", *["assign", "add", "keep"] * bool(own)), self.any_number()
        if form in ("define", "list"):
            name = self.name("cells" if form == "list" else "u")
            self.say(f"{name} = [{value}] * {self.pick(2, 20)}" if form == "list" else f"{name} = {value}")
            places = [f"{name}[0]", f"{name}[k % 2]"] if form == "list" else [name]
            self.mixed, self.assignable = [*self.mixed, *places], [*self.assignable, name]
        elif form == "store" and not self.parallel:
            self.say(self.pick(f"c[{self.index('n')}] = {value}", f"a[...] = a * {value} > 1"))
        elif form == "keep":
            name, (value, _) = self.pick(*own), self.element()
            self.say(f"if {value} {self.pick('<', '>', '>=')} {name}: {name} = {value}")
        elif own:
            self.say(f"{self.pick(*own)} {'+=' if form == 'add' else '='} {self.pick(value, self.element()[0])}")
        else:
            self.say(f"{self.name('u')} = {value}")

    def typed(self, kind, depth=2):
        text, found = self.scalar(depth)
        if found == kind:
            return text
        if not is_float(kind) and (is_float(found) or found == "int"):
            text = f"int(min(100.0, abs(float({text}))))"
        return f"{kind}({text})"

    def test(self, depth=1):
        if depth and self.chance(4):
            return f"({self.test(0)} {self.pick('and', 'or', 'and not')} {self.test(0)})"
        if self.indices and self.chance(3):
            i, length = self.pick(*self.indices)
            return self.pick(f"{i} > 0", f"{i} + 1 < {length}", f"{i} % 3 == 1", f"{i} != k", f"1 < {i} < {length} - 2")
        return f"{self.scalar(depth)[0]} {self.pick('<', '>', '<=', '!=', '==')} {self.scalar(0)[0]}"

    # Arrays

    def view(self, shape, writable=False):
        """An array expression of one of the shapes "n", "n-1", "m", "nm" and "inner", and its dtype."""
        vector, matrix = self.pick(*VECTORS), self.pick(*MATRICES)
        made = [(name, kind) for name, (own, kind) in self.temporaries.items() if own == shape]
        if made and self.chance(2):
            return self.pick(*made)
        options = {
            "n": [vector, f"{vector}[::-1]", f"{matrix}[:, {self.index('m')}]"],
            "n-1": [f"{vector}[1:]", f"{vector}[:-1]", f"{vector}[:0:-1]", f"{matrix}.T[0, 1:]"],
            "m": [f"{matrix}[{self.index('n')}]", f"{matrix}[{self.index('n')}, ::-1]"],
            "nm": [matrix, f"{matrix}[::-1]", f"{matrix}[:, ::-1]"],
            "inner": [f"{matrix}[{rows}, {columns}]" for rows in ("1:", ":-1") for columns in ("1:", ":-1")],
        }[shape]
        if not writable:
            options += {"n": [f"{vector}[idx]", f"np.roll({vector}, k)"], "nm": [f"{matrix}[idx]"]}.get(shape, [])
        text = self.pick(*options)
        return text, self.dtypes[text.removeprefix("np.roll(")[0]]

    def array(self, shape, depth=2):
        form = self.pick("view", *["binary", "binary", "scalar", "call", "reduce", "broadcast"] * (depth > 0))
        if form == "reduce" and shape in ("n", "m"):
            text, kind = self.array("nm", depth - 1)
            axis = int(shape == "n")
            method = self.pick("max", "min", "argmax", "any" if is_float(kind) else "sum")
            result = f"{text}.{method}(axis={axis})"
            return (f"({result} * 1)", "np.int64") if method == "any" else (result, kind_of(f"l.{method}()", l=kind))
        if form in ("view", "reduce"):
            return self.view(shape)
        left, kind = self.array(shape, depth - 1)
        if form == "call":
            right, other = self.array(shape, depth - 1)
            pattern = self.pick(
                "np.where(l > r, l, r)", "np.maximum(l, r)", "np.abs(l)", "np.clip(l, 1, 9)", "l.copy()"
            )
            scalar_pattern = f"np.asarray({pattern})[()]"
            text = pattern.replace("(l", "({0}").replace(" l", " {0}").replace(" r", " {1}").replace("l.c", "{0}.c")
            return text.format(left, right), kind_of(scalar_pattern, l=kind, r=other)
        if form == "broadcast" and shape == "nm":
            axis = self.pick("n", "m")
            right, other = self.array(axis, depth - 1)
            right += "[:, None]" * (axis == "n")
        else:
            right, other = self.scalar(0) if form == "scalar" else self.array(shape, depth - 1)
        op = self.pick("+", "-", "*", "/")
        return f"({left} {op} {right})", kind_of(f"l {op} r", l=kind, r=other)

    def fitted(self, shape, kind):
        text, found = self.array(shape)
        if is_float(found) and not is_float(kind):
            return f"({text} > 1)"
        return text if is_float(kind) or found == kind else f"{text}.astype({kind})"

    def array_statement(self):
        shape = self.pick("n", "n-1", "nm", "inner", "m")
        form = self.pick("assign", "update", "temporary", "temporary", "mask", "scalar")
        if self.parallel and form in ("assign", "update", "mask"):
            i, length = self.parallel[0]
            if length != "n" or len(self.parallel) > 1:
                return self.store()
            shape, (target, kind) = "m", (f"q[{i}]", self.dtypes["q"])
            self.may_race = True
        else:
            target, kind = self.view(shape, writable=True)
        if form == "temporary":
            name, (text, kind) = self.name("t"), self.array(shape)
            self.say(f"{name} = {text}")
            self.temporaries = {**self.temporaries, name: (shape, kind)}
        elif form == "scalar":
            text, kind = self.array(shape)
            self.define(self.pick(f"int(np.count_nonzero({text}))", f"int(({text} > 1).sum())"), "int")
        elif form == "mask":
            self.say(f"{target}[{self.array(shape, 1)[0]} > 2] {self.pick('=', '+=')} 3")
        else:
            op = "=" if form == "assign" else self.pick("+=", "-=", "*=")
            value = self.fitted(shape, kind)
            self.say(f"{target}[...] {op} {value}")

    # Statements

    def define(self, text, kind):
        name = self.name("v")
        self.say(f"{name} = {text}")
        self.variables[name] = kind
        self.assignable = [*self.assignable, name]

    def store(self):
        name = self.pick("a", "q", "c", "b", "p")
        kind, lengths = self.dtypes[name], ["n"] if name in VECTORS else ["n", "m"]
        owned = {length: i for i, length in self.parallel}
        index = ", ".join(owned.get(length) or self.index(length) for length in lengths)
        if self.chance(6):
            index = ", ".join(map(self.index, lengths))
        self.may_race |= bool(self.parallel)
        # A float that several iterations add to may be summed in any order.
        op = self.pick("=", "+=", "*=", "-=") if not (self.parallel and is_float(kind)) else "="
        value = self.typed(kind)
        if self.parallel and is_float(kind):
            value = f"{value} * 0.5 - 1"
        self.say(
            f"bump({name}, ({index}), {value})" if op == "+=" and self.chance(3) else f"{name}[{index}] {op} {value}"
        )

    def reduction(self):
        """Declare accumulators, and give the statement that feeds them."""
        form, kind = self.pick("sum", "extreme", "pick", "flag", "last"), self.pick("float", "np.float32", "np.int64")
        r, w = self.name("r"), self.name("w")
        if self.mixes and form in ("extreme", "pick"):
            return self.search(r, w)
        self.say(
            f"{r}, {w} = {kind if form in ('extreme', 'pick', 'last') else 'np.int64'}({self.pick(3, -1, 50)}), -1"
        )
        op, function = (
            self.pick("+", "-", "^", "|", "&", "*"),
            self.pick("min({0}, {1})", "max({0}, {1})", "max({1}, {0})"),
        )
        comparison = self.pick("<", ">", "<=", ">=")

        def feed():
            value = self.typed("np.int64" if form == "sum" else kind)
            if form == "sum":
                self.say(f"{r} {op}= {value}")
            elif form == "extreme":
                self.say(f"{r} = {function.format(r, value)}")
            elif form == "pick":
                self.say(f"if (here := {value}) {comparison} {r}: {r}, {w} = here, {self.indices[-1][0]}")
            else:
                self.say(f"if {self.test()}: " + (f"{w} = 1" if form == "flag" else f"{r} = {value}"))

        return feed, {r: kind if form in ("extreme", "pick", "last") else "np.int64", w: "int"}

    def search(self, r, w):
        """As `reduction`, for an extreme that starts from a Python number."""
        self.say(f"{r}, {w} = {self.pick(*STARTS)}, -1")
        self.mixed = [*self.mixed, r]

        def feed():
            value, comparison = self.pick(self.element(), self.scalar(0))[0], self.pick("<", ">", "<=", ">=")
            update = f"if {value} {comparison} {r}: {r}, {w} = {value}, {self.indices[-1][0]}"
            self.say(self.pick(update, f"{r} = min({r}, {value})", f"{r} = max({value}, {r})"))

        return feed, {w: "int"}

    def loop(self):
        taken = [length for _, length in self.indices]
        length = "n" if "n" not in taken and not self.chance(4) else "m"
        i, parallel = self.name("i"), self.chance(2)
        feed, results = self.reduction() if self.chance(2) else (None, {})
        outer = [name for name, below in self.indices if below == length]
        bounds = self.pick(length, length, f"1, {length} - 1", f"{length} - 1, -1, -1", f"k % 2, {length}, 2", *outer)
        with self.block(f"for {i} in {'parallel_loop' if parallel else 'range'}({bounds}):"):
            self.indices, self.breakable = [*self.indices, (i, length)], not parallel
            if parallel:
                self.parallel, self.assignable, self.temporaries = [*self.parallel, (i, length)], [], {}
            self.mixed = [name for name in self.mixed if not (parallel and name.startswith("r"))]
            self.body()
            if feed:
                feed()
        self.variables.update(results)

    def statement(self):
        nested = self.depth < 5 and len(self.lines) < 30
        forms = ["store", "define", "store", "assign", "array", "array"] + ["loop", "if", "loop", "other"] * nested
        forms += ["mixed"] * 4 * self.mixes
        form = self.pick(*forms) if self.indices or not nested else self.pick("loop", *forms)
        if form == "mixed":
            self.mixed_statement()
        elif form == "loop" and len(self.indices) < 3:
            self.loop()
        elif form == "if":
            with self.block(f"if {self.test()}:"):
                self.body()
                if self.indices and self.chance(3):
                    self.say("break" if self.breakable and self.chance(2) else "continue")
            if self.chance(2):
                with self.block("else:"):
                    self.body()
        elif form == "other":
            self.other()
        elif form == "array" and len(self.indices) < 2:
            self.array_statement()
        elif form == "assign" and (names := [name for name in self.assignable if name in self.variables]):
            name = self.pick(*names)
            self.say(f"{name} {self.pick('=', '+=', '-=')} {self.typed(self.variables[name])}")
        elif form == "define":
            self.define(*self.scalar())
        else:
            self.store()

    def other(self):
        form = self.pick("while", "swap", "steps", "task", "try", "try", "generator")
        if form == "swap" and not self.parallel:
            self.say(self.pick("a, b = b, a", "p, q = q, p", "a = b.copy()"))
        elif form == "try":
            self.attempt()
        elif form == "generator":
            self.generator()
        elif form == "while":
            fuel = self.name("fuel")
            self.say(f"{fuel} = {self.typed('int', 1)} % 5")
            with self.block(f"while {fuel} > 0 and {self.test()}:"):
                self.say(f"{fuel} -= 1")
                self.breakable = True
                self.body()
        else:
            with self.block("with task():" if form == "task" or self.indices else "for _ in range(k % 4):"):
                self.body()

    def attempt(self):
        with self.block("try:"):
            self.body()
            fails = self.pick("a[{}]", "7 // ({} % 3)", "math.sqrt({})", "a[idx + {}]").format(self.typed("int", 1))
            self.say(self.pick(fails, f"if {self.test()}: raise ValueError(k)"))
            self.body(1)
        clauses = self.pick(["IndexError", "(ValueError, ZeroDivisionError)"], ["Exception"], ["ValueError"], [])
        headings = [f"except {clause}:" for clause in clauses] + ["else:"] * (bool(clauses) and self.chance(3))
        for heading in headings + ["finally:"] * (not clauses or self.chance(3)):
            with self.block(heading):
                self.body(1)

    def generator(self):
        def make():
            made = f"{self.pick('above', 'both_ends')}({self.view('n')[0]}, {self.pick('0', 'k', 'x')})"
            return self.pick(made, made, f"itertools.islice({made}, 1, 4)", f"(v // 2 for v in {made} if v != k)")

        items, item = self.name("g"), self.name("j")
        self.say(f"{items} = {make()}")
        forms = [f"{item} in {items}", f"_, {item} in zip({make()}, {items})", f"{item}, _ in enumerate({items})"]
        with self.block(f"for {self.pick(*forms)}:"):
            self.variables[item], self.breakable = "int", True
            self.body(2)
            self.say(f"if {self.test()}: break")
        if self.chance(2):
            self.define(f"next({items}, -5)", "int")

    def body(self, most=3):
        for _ in range(self.draw(st.integers(1, most))):
            self.statement()


@dataclass(frozen=True)
class Program:
    source: str
    dtypes: dict
    may_race: bool
    inputs: list

    def __repr__(self):
        return f"Program({self.dtypes}, {self.inputs})\n{self.source.removeprefix(HEADER)}"

    def arguments(self, seed, n, m, k, layout, special):
        """The arguments, and the buffers that they are views of, which have room to spare on all sides."""
        rng, buffers = np.random.default_rng(seed), {}

        def make(name, *shape):
            dtype = np.dtype(eval(self.dtypes[name]))
            data = rng.integers(-40, 40, [2 * length + 4 for length in shape]) / 4
            if special and dtype.kind == "f":
                data.flat[rng.integers(0, data.size, 6)] = np.nan, np.inf, -np.inf, -0.0, 0.0, np.nan
            buffers[name] = data.astype(dtype) if dtype.kind == "f" else (data * 4).astype(np.int64).astype(dtype)
            if layout == "strided":
                return buffers[name][tuple(slice(2 * length + 1, 1, -2) for length in shape)]
            flat = buffers[name].reshape(-1)[2 : 2 + np.prod(shape)]
            return flat.reshape(shape, order="F" if layout == "fortran" else "C")

        a, b, c, p, q = make("a", n), make("b", n), make("c", n), make("p", n, m), make("q", n, m)
        if layout == "same":
            b, q = a, p
        elif layout == "shifted":
            b, q = buffers["a"][3 : 3 + n], buffers["p"].reshape(-1)[1 : 1 + n * m].reshape(n, m)
        idx = rng.permutation(n) if seed % 2 else rng.integers(-n, max(n, 1), n)
        return (a, b, c, p, q, idx, k, 1.5), buffers


@st.composite
def programs(draw):
    writer = Writer(draw)
    for _ in range(2 * writer.mixes):
        writer.mixed_statement()
    writer.body(5)
    kept = [*writer.variables, *writer.temporaries, *(f"repr({name})" for name in writer.mixed)]
    writer.say(f"return {', '.join(kept)}, a")
    layout = writer.pick("dense", "dense", "dense", "strided", "fortran", "same", "shifted")
    sizes = st.sampled_from([(37, 5), (9, 19), (70, 2), (1, 1), (2, 33), (0, 3), (3, 0), (700, 4)])
    inputs = [
        (draw(st.integers(0, 99)), *draw(sizes), draw(st.integers(-2, 7)), layout, writer.chance(4)) for _ in range(3)
    ]
    return Program(HEADER + "\n".join(writer.lines) + "\n", writer.dtypes, writer.may_race, inputs)
