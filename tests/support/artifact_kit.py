"""Sections of every kind of result, error and node, which two processes can both import."""

import io
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from offload import host, parallel_loop, section, variant


class Sign(IntEnum):
    DOWN = -1
    UP = 1


class Pair(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Summary:
    total: float
    sign: Sign


@dataclass
class Body:
    x: float
    steps: int


class TooLarge(Exception):
    pass


SCALE = 2.0
TABLE = (lambda x: x + 1, lambda x: x * SCALE)


def doubled(x):
    return x + x


@variant(of=doubled, target="cpu")
def doubled_on_cpu(x):
    return 2 * x


@section
def numbers(n, x):
    return 12 // n, TABLE[1](x), np.float32(doubled(x)), x > 0, complex(n, x), int(x), None, "text"


@section
def unions(a):
    total = 0
    for x in a:
        total += x
    return total, Sign.UP if total > 0 else False, "some" if len(a) else None


@section
def containers(a):
    found = Pair(a.min(), a.max())
    return found, {"summary": Summary(a.sum(), Sign.UP)}, [x * 2 for x in a], a[1:], range(len(a))


@section
def fields(body, others):
    body.x, body.steps = body.x + 1, body.steps + 1
    for other in others:
        other.x += body.x
    if body.x > 5:
        raise TooLarge(f"{body.x:.2f} after {body.steps!r} steps", body.steps)
    return body


def depth(n):
    if n < 0:
        raise ValueError("%d is negative" % n)  # noqa: UP031
    return 0 if n == 0 else 1 + depth(n - 2)


@section
def recursive(n):
    return depth(n)


@host
def nudge(body, a) -> tuple[int, float | None]:
    body.x *= 2
    a[0] = -1
    return len(a), None


@section
def hosts(body, a):
    body.x += a[0]
    count, nothing = nudge(body, a)
    print("{} of {n}".format(body.x, n=count))  # noqa: UP032
    return body.x + a[0], nothing


@section
def libraries(a):
    return np.sort(a[0]) + np.linalg.solve(a, a[1])


@section
def in_order(a):
    product = 1.0
    for i in parallel_loop(len(a)):
        product = product * a[i] + 1
    return product


@section
def gather(out, a, places):
    for i in parallel_loop(len(out)):
        out[i] = a[places[i]] * SCALE
    print(np.sort(out))
    return out.sum(), out + 1


def other_than(x):
    return -x


@section(domain=[doubled])
def indirect(function, x):
    return function(x)


def gathers():
    a = np.arange(4.0)
    return [(np.zeros(3), a, np.array([3, 0, 1])), (np.zeros(1), a, np.array([7])), (np.zeros(1), a, np.zeros(1, "i4"))]


def bodies():
    return [Body(float(k), k) for k in range(40)]


# A section, a target, and calls. The first is compiled for, and the last is of another kind than that.
SAMPLES = [
    (numbers, "cpu", lambda: [(5, 1.5), (-7, -2.0), (0, 1.0), (1, np.nan), (5, 1)]),
    (unions, "cpu", lambda: [(np.ones(3),), (np.ones(0),), (np.ones(3, int),)]),
    (containers, "cpu", lambda: [(np.arange(3.0),), (np.ones(3),), (np.ones((2, 2)),)]),
    (fields, "cpu", lambda: [(Body(1.0, 0), bodies()), (Body(7.0, 3), bodies()), (Pair(1.0, 0), bodies())]),
    (recursive, "cpu", lambda: [(6,), (5,), (6.0,)]),
    (hosts, "cpu", lambda: [(Body(1.0, 0), np.ones(2)), (Body(1.0, 0), np.ones(0)), (Body(1, 0), np.ones(2))]),
    (libraries, "cpu", lambda: [(np.array([[2.0, 1], [0, 4]]),), (np.ones((2, 2)),), (np.ones((2, 2), "f4"),)]),
    (in_order, "cpu", lambda: [(np.zeros(6),), (np.zeros(12)[::2],)]),
    (indirect, "cpu", lambda: [(doubled, 2), (other_than, 2), (doubled, 2.0)]),
    (gather, "cpu", gathers),
    (gather, "opencl", gathers),
    (gather, "fpga", gathers),
]


def observed(function, calls):
    """All that can be seen of some calls, as text."""
    seen = []
    with warnings.catch_warnings(record=True, action="always") as caught, redirect_stdout(io.StringIO()) as printed:
        for arguments in calls:
            try:
                seen.append(repr(function(*arguments)))
            except Exception as error:
                seen.append(repr((type(error), error.args, getattr(error, "__notes__", None))))
            seen.append(repr([each for each in arguments if not callable(each)]))
    return [*seen, printed.getvalue(), *(f"{each.lineno}: {each.message}" for each in caught)]
