"""Dependences in many spellings, each of which `offload.discover` must see, and likewise independent loops."""

import textwrap

import pytest
from discover_kit import trace_text

from offload.discover.discovery import discover
from offload.discover.runs.script import Script

PRELUDE = """
import collections, contextlib, copy, dataclasses, functools, itertools, operator, struct, types
import numpy as np

@dataclasses.dataclass
class Box:
    values: list

@dataclasses.dataclass(slots=True)
class Slotted:
    x: float
    f: object = None

class Pair(tuple):
    pass

class Settings(dict):
    def __iter__(self):
        yield from sorted(dict.__iter__(self))
    def __len__(self):
        return dict.__len__(self)

class Grid(list):
    def __getitem__(self, at):
        return list.__getitem__(self, at[0])[at[1]]
    def __len__(self):
        return list.__len__(self)

class Spy:
    def __getattribute__(self, name):
        return object.__getattribute__(self, name)

class Window:
    def __init__(self, view):
        self.view = view
    part = property(lambda self: self.view, lambda self, new: None)

class Quiet:
    def __enter__(self):
        pass
    def __exit__(self, *error):
        return True

N = 8
R = range(1, N)
"""
DATA = """
a, v, m = np.arange(1.0, N + 1), [1.0] * N, np.ones((N, 2))
rows, d = [[1.0, 2.0] for _ in range(N)], dict.fromkeys(range(N), 1.0)
boxes, slots = [Box(row) for row in rows], [Slotted(1.0, abs) for _ in rows]
"""
# The first `for` statement of each is judged. A `|` starts a new line.
DEPENDENT = """
for i in R: [x, y], w = rows[i - 1], 2; rows[i][0] = x * w
for i in R: (x, y), w = m[i - 1], 2; m[i, 0] = x * w
for i in R: w, *_, (x, y) = 2, 3, 4, rows[i - 1]; rows[i][0] = x
for i in R: w, *[(x, y)] = 2, rows[i - 1]; rows[i][0] = x
for i in R: [[[x, y]]] = [[rows[i - 1]]]; rows[i][0] = x
for i in R: both = (x, y), w = rows[i - 1], 2; rows[i][0] = x
for (x, y), row in zip(rows, rows[1:]): row[0] = x
for i, (x, y) in enumerate(m[:-1]): m[i + 1, 0] = x
for i, (x, y) in enumerate(rows[:-1] + []): rows[i + 1][0] = x
for i in R: rows[i][0] = sum(x for x, y in rows)
for i in R: m[i, 0] = [x for x, y in m[i - 1 : i]][0]
for i in R: rows[i][0] = {k: x for k, (x, y) in enumerate(rows)}[i - 1]
for i in R: rows[i][0] = max({x for block in [rows] for x, *_ in block})
for i in R:|    with contextlib.nullcontext(rows[i - 1]) as (x, y), contextlib.nullcontext(x) as z: rows[i][0] = z
for i in R:|    match boxes[i - 1]:|        case Box([x, _]): rows[i][0] = x
for i in R:|    match slots[i - 1]:|        case Slotted(x): slots[i].x = x
for i in R:|    match i:|        case _ if a[i - 1 : i]: a[i] = 1
for i in R: rows[i][0] = next(itertools.starmap(lambda x, y: x, rows[i - 1 :]))
for i, x in enumerate(itertools.starmap(max, rows[:-1])): rows[i + 1][0] = x
for i, x in enumerate(map(v.__getitem__, range(N - 1))): v[i + 1] = x
for i, x in zip(R, itertools.accumulate(v)): v[i] = x
for i, x in zip(R, itertools.chain.from_iterable([v])): v[i] = x
for i, x in zip(R, itertools.tee(v)[0]): v[i] = x
for i, x in zip(R, a.__iter__()): a[i] = x
for i, x in zip(R, reversed(d.values())): d[N - 1 - i] = x
for i, x in zip(R, enumerate(iterable=v)): v[i] = x[1]
o = collections.OrderedDict(d)|for i, x in zip(R, o.values()): o[i] = x
def g(): yield from v|for i, x in zip(R, g()): v[i] = x
values = d.values()|for i in R: d[i] = sum(values)
proxy = types.MappingProxyType(d)|for i in R: d[i] = proxy[i - 1]
chained = collections.ChainMap({}, d)|for i in R: d[i] = chained[i - 1]
u = collections.UserList(v)|for i in R: u.data[i] = u[i - 1]
for i in R: rows[i][0] = len(str([[[[[[rows[i - 1]]]]]]]))
for i in R: rows[i][0] = copy.deepcopy(boxes[i - 1]).values[0]
for i in R: rows[i][0] = dataclasses.astuple(boxes[i - 1])[0][0]
for i in R: rows[i][0] = float(boxes[i - 1] == boxes[0])
for i in R: rows[i][0] = len(f"{boxes[i - 1]}")
for i in R: rows[i][0] = len(boxes[i - 1].__repr__())
for i in R: slots[i - 1].x = copy.copy(slots[i]).x
for i in R: rows[i][0] = Pair(rows[i - 1])[0]
for i in R: rows[i][0] = np.transpose(rows)[0, i - 1]
for i in R: boxes[i].values = vars(boxes[i - 1])["values"]
for i in R: boxes[i].__dict__["values"] = boxes[i - 1].values
for i in R: slots[i].f = [abs, float][int(slots[i - 1].f(-1) > 0)]
o = np.empty(N, object); o[:] = rows|for i in R: rows[i][0] = o[i - 1 : i].sum()[0] + len(str(o))
r = np.rec.fromarrays([a, a], names="x,y")|for i in R: r[i].x = r[i - 1].x
z = np.ones((N, 2), complex)|for i in R: z[i].real = z[i - 1].imag
for i in R: m[i].flat[:] = m[i - 1]
k = np.zeros(N, int)|for i in R: k[i] = a[k[i - 1, ...]]
k = np.zeros(N, int)|for i in R: k[i] = len(v[: k[i - 1, ...]])
for i in R: np.std(m[i - 1 : i], 0, None, m[i])
for i in R: np.add.accumulate(m[i - 1], 0, None, m[i])
for i in R: np.median(m[i - 1 : i], 0, m[i])
for i in R: np.copyto(dst=m[i], src=m[i - 1])
for i in R: np.nan_to_num(a[i - 1 : i + 1], copy=False)
for i in R: operator.ipow(m[i], m[i - 1])
for i in R: m[i].__imul__(m[i - 1])
for i in R: functools.reduce(operator.iadd, [m[i], m[i - 1]])
for i in R: operator.methodcaller("reverse")(v)
for i in R: list(map(list.reverse, rows))
b = bytearray(8)|for i in R: struct.pack_into("d", b, 0, i)
c = collections.Counter()|for i in R: collections.Counter.update(c, [0])
s = Settings(d)|for i in R: s[i] = sum(s[k] for k in list(s))
g = Grid(rows)|for i in R: rows[i][0] = g[i - 1, 0]
spies = [Spy() for _ in v]; spies[0].x = 1|for i in R: spies[i].x = spies[i - 1].x
for i in R:|    try: v[i] = d[-1]|    except KeyError: v[i] = 0|    if i == N - 1: d[-1] = 0
x = 0|def score(y): return x * y|for i in R: v[i] = max([1, 2], key=score); x = v[i]
x = 0|class C:|    def __neg__(self): return x|c = C()|for i in R: v[i] = -c; x = i
x = 0|for i in R: [x := y for y in v[: i % 2]]; a[i] = x
x = 0|for i in R:|    with Quiet(): x = 1 // (i % 2)|    a[i] = x
x = 0|for i in R:|    try: x = 1 // (i % 2)|    except* ZeroDivisionError: pass|    a[i] = x
for i in R:|    s = slots[i - 1]|    match 1.0:|        case s.x: slots[i].x = 1.0
b = bytearray(N); w = np.frombuffer(b, np.uint8)|for i in R: b[i] = w[i - 1]
for w in [Window(a[i : i + 2]) for i in R]: w.part *= w.part[0]
k = np.ma.array(a, mask=np.zeros(N, bool))|for i in R: k.mask[i] = k[:i].sum() < 0
"""
INDEPENDENT = """
for i in R: [x, y], w = rows[i], 2; rows[i][0] = x * w
for (x, y), row in zip(rows, rows): row[0] = y
for i, (x, y) in enumerate(m): m[i, 0] = y
for i, (first, *rest) in enumerate(zip(rows, rows[::-1])): first[0] = 1
for i in R: v[i] = sum(x * y for x, y in rows)
for i, x in enumerate(map(abs, v)): v[i] = x
for i, j in itertools.product(range(N), range(2)): m[i, j] += 1
for key, x in d.items(): d[key] = x + 1
for i in reversed(range(N)): a[i] += 1
for x, i in zip(reversed(v), reversed(range(N))): v[i] = x
for i in R: rows[i][0] = copy.deepcopy(boxes[i]).values[1]
for box in boxes: box.values[0] = box.values[1]
for i in R: boxes[i] = Box(rows); rows[i][0] = 2
for slot in slots: slot.x = slot.f(slot.x)
for i in R: np.multiply(m[i], 2, m[i]); m[i] = m[i].transpose()
for i in R:|    with np.errstate(all="ignore"): x = a[i]|    a[i] = x
"""
CASES = {case: "sequential" for case in DEPENDENT.strip().splitlines()}
CASES |= {case: "parallel" for case in INDEPENDENT.strip().splitlines()}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    bodies = (textwrap.indent(DATA + case.replace("|", "\n"), "    ") for case in CASES)
    text = PRELUDE + "".join(f"\ndef case{k}():{body}\ncase{k}()\n" for k, body in enumerate(bodies))
    loops = trace_text(text, tmp_path_factory.mktemp("spellings")).loops
    found = {loop.scope.name: loop for loop in reversed(loops)}
    return {case: found[f"case{k}"] for k, case in enumerate(CASES)}


@pytest.mark.parametrize("case", CASES)
def test_the_verdict(case, verdicts):
    assert verdicts[case].verdict == CASES[case], verdicts[case].reason
    assert bool(verdicts[case].dependences) == (CASES[case] == "sequential")


def test_the_verdict_follows_the_compilers_proof(tmp_path):
    text = """
        import numpy as np

        def far(a):
            for i in range(len(a) - 100):
                a[i + 100] = a[i] + 1

        def counted(a):
            k = 0
            for i in range(len(a) // 2):
                a[k] = i
                k += 2

        far(np.zeros(150)), counted(np.zeros(150))
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(text))
    loops = {found.scope.name: found for found in discover(Script(str(tmp_path / "main.py"), ())).loops}
    assert not loops["far"].dependences
    assert (loops["far"].verdict, loops["far"].evidence) == ("sequential", "proved")
    assert "the compiler runs it in parallel" in loops["counted"].reason
