"""Python's forms, with what they do printed: an instrumented run has to print the same."""

from __future__ import annotations

import asyncio
import enum
import functools
import heapq
import math
import pickle
import threading
from collections import Counter, defaultdict, deque, namedtuple

import numpy as np

P = namedtuple("P", "x y")
print(pickle.loads(pickle.dumps(P(1, 2))), __doc__, __name__)


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Base:
    count = 0
    table = [k * 2 for k in range(3)]
    for q in range(2):
        count += q

    def __init__(self):
        self.__secret = 1
        Base.count += 1

    def hello(self):
        return self.__secret

    @property
    def loud(self):
        print("get")
        return self.__secret

    @loud.setter
    def loud(self, v):
        print("set")
        self.__secret = v


class Child(Base):
    __slots__ = ("z",)

    def __init__(self):
        super().__init__()
        self.z = 0

    def __getitem__(self, k):
        print("item", k)
        return 1

    def __setitem__(self, k, v):
        print("setitem", k, v)

    def __delitem__(self, k):
        print("del", k)

    def __del__(self):
        print("gone")


class Loop(enum.Enum):
    _ignore_ = "i"
    for i in range(2):
        vars()[f"A{i}"] = i


print(list(Loop))


def t(x):
    print("t", x)
    return x


c = Child()
c.loud += 2
c.z += 1
t(c.z)
c[t(1) : t(2), ...] = t(3)
c[t(0)] += t(5)
del c[1:2]
c[0], c[1] = c[2] = t((1, 2))
del c
print("after")


@functools.lru_cache(None)
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def gen(n):
    for i in range(n):
        got = yield i
    while n:
        n -= 1
        yield from [n]


async def co(n):
    s = 0
    for i in range(n):
        await asyncio.sleep(0)
        s += i
    return s


def scopes(a, *rest, key=None, **more):
    "doc"
    x: int = 3
    y: list[int]  # noqa: F842

    def inc():
        nonlocal x
        x += 1
        return x

    for k in range(3):
        if (w := inc()) > 4:
            continue
    else:
        print("else", w)
    while x < 9:
        x += 1
    else:
        print("welse")
    try:
        for k in range(5):
            [][k]
    except IndexError as e:
        print(e)
    finally:
        print(eval("a + 1"), f"{a!r:>{x}}", *rest, sep="|")
    match rest:
        case (1, *others) if others:
            print(others)
        case Colour.RED:
            pass
    return sorted(n for n in locals())


print(scopes(1, 1, 2), scopes.__doc__, fib(20), list(gen(3)), asyncio.run(co(3)))
a = np.arange(24.0).reshape(2, 3, 4)
r = np.zeros(5, [("p", "f8"), ("q", "i2")])
o = np.empty(3, object)
z = np.array(3.0)
for i in range(2):
    a[i, ..., None][1] += 1
    a[a > 20] = 0
    a[i][[0, 1], [1, 2]] *= 2
    a[True]
    a[i, :0] = 1
    a.flat[i] = 7
    r[i]["p"] = i
    r["q"][i] += 2
    r[i] = (1.0, 2)
    o[i] = [i]
    o[i].append(1)
    z[()] += 1
    z[...] = z + 1
    a[np.int64(i), -1, np.uint8(2)] = a[::-1, ::-2][0, 0, 0]
    a.T[0] = np.ma.masked_array(a.T[1])
    a[[], []] = 1
    np.matrix(a[0])[0, 1]
    np.broadcast_to(z, (3, 3))[i]
    np.array(["a", "b"])[i]
    a.astype(complex).imag[i] = 1
print(a.sum(), r, o, z)
d = defaultdict(list)
n = Counter()
q = deque([1])
h = []
l = list(range(9))
b = bytearray(3)
for i in range(4):
    d[i % 2].append(i)
    n[i % 2] += 1
    q.append(q[0])
    q[0] += 1
    heapq.heappush(h, -i)
    l[1:3] = [i]
    l[::2]
    b[i % 3] = i
    l += [i]
    l[True] = 5
    n["none"]
    "abc"[i % 3]
    list[int]
for k, v in d.items():
    v.sort(reverse=True)
for x in l:
    if x == 5:
        l.remove(x)
print(d, n, q, h, l, b, list(reversed(l)), dict(zip("ab", l)), list(enumerate(l, start=1))[0])
for bad in (
    lambda: {}[[]],
    lambda: a.size(),
    lambda: [].pop(),
    lambda: {}.get([]),
    lambda: [x for x in 3],
    lambda: a[9],
    lambda: list(z),
    lambda: math.sqrt("a"),
    lambda: getattr(a, []),
    lambda: None.x,
    lambda: list.append(),
):
    try:
        bad()
    except Exception as e:
        print(type(e).__name__, e)
try:
    for x in z:
        pass
except TypeError as e:
    print(e)
try:
    for x in 5:
        pass
except TypeError as e:
    print(e)
out = [0] * 400


def work(lo):
    for i in range(lo, lo + 100):
        out[i] = i * i


ts = [threading.Thread(target=work, args=(k * 100,)) for k in range(4)]
for th in ts:
    th.start()
for th in ts:
    th.join()


def deep(n):
    return 0 if n == 0 else 1 + deep(n - 1)


print(sum(out), deep(950), [n for n in globals() if not n.startswith("__")][-3:])
