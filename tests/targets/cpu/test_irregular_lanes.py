"""Lanes for irregular loops: integer division, small gathers, ragged arrays, sorts and loops that work in place."""

import math

import numpy as np
import pytest
from compiling import lower_call, optimise
from cpu_kit import MACHINES, build, threads
from kit import assert_agree
from operations_kit import elementwise

from offload import parallel_loop, section
from offload.ir import ops, walk
from offload.ir.expr import Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.cpu.schedule import schedule
from offload.targets.cpu.statements import LaneLoop

RANDOM = np.random.default_rng(0)


def in_lanes(function, *args):
    """The names of the indices of the loops that get lanes."""
    program = schedule(optimise(lower_call(function, *args), Report()), MACHINES["AVX512"], Report())
    return {stmt.index.name for stmt in walk.statements(program.body) if isinstance(stmt, LaneLoop)}


def agree(function, *calls, **options):
    assert_agree(section(function).on("cpu"), function, *calls, **options)


def of_every_size(dtype, count):
    info = np.iinfo(dtype)
    values = RANDOM.integers(info.min, info.max, count, dtype, endpoint=True)
    values >>= RANDOM.integers(0, info.bits, count).astype(dtype)
    ends = RANDOM.choice(np.array([info.min, info.max, info.max - 1, info.max // 2 + 1], dtype), count)
    return np.where(RANDOM.random(count) < 0.1, ends, values)


@pytest.mark.parametrize("machine", ["AVX2", "AVX512"])
@pytest.mark.parametrize("type", [Type.I64, Type.U64, Type.I32, Type.U32, Type.U8])
def test_division_in_lanes_is_exact(type, machine):
    a, b = Var("a", type), Var("b", type)
    x, y = of_every_size(type.dtype, 200_000), of_every_size(type.dtype, 200_000)
    with np.errstate(all="ignore"):
        x[::2] = (x // y * y + RANDOM.integers(-1, 2, len(x)).astype(x.dtype))[::2]
        divisors = {b: y, 10: 10, type.high - 2: type.high - 2}
        exprs = [ops.apply(op, a, divisor) for divisor in divisors for op in ("floordiv", "mod")]
        expected = [result for divisor in divisors.values() for result in np.divmod(x, divisor)]
    if type is Type.I64:
        exprs.append(ops.apply("mul_fits", a, b))
        expected.append([type.low <= p * q <= type.high for p, q in zip(x.tolist(), y.tolist())])
    found = [np.empty(len(x), expr.type.dtype) for expr in exprs]
    build(elementwise(exprs, (a, b)), machine, force_lanes=True)([], [x, y, *found])
    for got, want in zip(found, expected):
        np.testing.assert_array_equal(got, want)


def powers(bases, exponents, modulus):
    out = np.empty(len(bases), np.int64)
    for i in parallel_loop(len(bases)):
        result, base, exponent = 1, int(bases[i]), int(exponents[i])
        while exponent > 0:
            if exponent % 2:
                result = result * base % modulus
            base = base * base % modulus
            exponent //= 2
        out[i] = result
    return out


def test_modular_powers():
    bases, exponents = RANDOM.integers(0, 2**31, (2, 77))
    assert "i" in in_lanes(powers, bases, exponents, 7)
    agree(powers, *((bases, exponents, m) for m in (1, 3, -11, 3_000_000_019, 0)), errors=ZeroDivisionError)
    with pytest.raises(OverflowError):
        section(powers).on("cpu")(bases, exponents, 2**61 - 1)


def least_factors(numbers):
    out, primes, last = np.empty_like(numbers), 0, -1
    for i in parallel_loop(len(numbers)):
        tried, factor = np.zeros(len(numbers), np.int64), 2
        while factor * factor <= numbers[i] and numbers[i] % factor:
            tried[factor % len(numbers)] += 1
            factor += 1
        out[i] = factor + tried[-1]
        if factor * factor > numbers[i]:
            primes, last = primes + 1, i
    return out, primes, last


def test_lanes_that_mostly_idle_give_way_to_scalar_code():
    numbers = np.arange(10**6, 10**6 + 333)
    program = schedule(optimise(lower_call(least_factors, numbers), Report()), MACHINES["AVX512"], Report())
    assert any(stmt.schedule.gives_up for stmt in walk.statements(program.body) if isinstance(stmt, LaneLoop))
    busy = np.full(100, 10007)
    agree(least_factors, (numbers,), (numbers[:0],), (numbers[:3],), (busy,), (np.append(busy, numbers),))


def segments(*lengths):
    return np.cumsum([0, *lengths])


RAGGED = [segments(), segments(0), segments(5), segments(*RANDOM.integers(0, 90, 150)), segments(1, 700, *[2] * 40)]


def checksums(data, starts, table):
    out = np.empty(len(starts) - 1, np.uint32)
    for p in parallel_loop(len(out)):
        state = np.uint32(1)
        for k in range(starts[p + 1] - starts[p]):
            state = table[(state ^ data[starts[p] + k]) & 255] ^ (state >> 8)
        out[p] = state
    return out


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_checksums_of_packets(dtype):
    table = RANDOM.integers(0, 2**32, 256, np.uint32)
    calls = [(RANDOM.integers(-999, 999, starts[-1] + 1).astype(dtype)[1:], starts, table) for starts in RAGGED]
    data, starts, _ = calls[3]
    assert "p" in in_lanes(checksums, *calls[3])
    agree(checksums, *calls, (data, starts - 50, table))
    with pytest.raises(IndexError):
        section(checksums).on("cpu")(data, starts + 1, table)


def softmax_means(values, starts):
    out = np.zeros(len(starts) - 1)
    for group in parallel_loop(len(out)):
        first, count = starts[group], starts[group + 1] - starts[group]
        if count % 7:
            weights, total = np.empty((count, 2)), 0.0
            for k in range(count):
                weights[k, 1] = math.exp(values[first + k])
                total += weights[k, 1]
            for k in range(count):
                out[group] += weights[count - 1 - k, 1] / total * k
    return out


def test_private_arrays_of_different_lengths():
    calls = [(RANDOM.random(starts[-1]), starts) for starts in RAGGED]
    assert "group" in in_lanes(softmax_means, *calls[3])
    agree(softmax_means, *calls, rtol=1e-13)


def sorted_rows(rows):
    out = np.empty_like(rows)
    for row in parallel_loop(len(rows)):
        out[row] = np.sort(rows[row])
    return out


def running_median(x, width):
    out = np.empty(len(x) - width + 1)
    for i in parallel_loop(len(out)):
        out[i] = np.median(x[i : i + width])
    return out


def test_small_sorts():
    x = RANDOM.choice([np.nan, np.inf, *range(1, 60)], 5000)
    assert "row" in in_lanes(sorted_rows, x.reshape(50, -1))
    agree(sorted_rows, *((x[: 37 * n].reshape(37, n),) for n in range(70)))
    agree(running_median, *((x[:99], width) for width in (1, 2, 9, 32, 99)))


def knapsack(best, weights):
    for weight in weights:
        for room in range(len(best) - 1, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + weight % 5)


def echo(y, delay):
    for t in range(abs(delay), len(y) - abs(delay)):
        y[t] += 0.5 * y[t - delay]


def stored_ahead(y, z, ahead):
    for t in range(70, len(y) - 70):
        y[t + ahead] = z[t] + 1.0
        if z[t] > 0.3:
            z[t] = y[t] * 0.5


def lattices(prices, steps):
    for option in parallel_loop(len(prices)):
        values = np.arange(steps + 1) * prices[option]
        for step in range(steps, 0, -1):
            for node in range(step):
                values[node] = 0.4 * values[node] + 0.5 * values[node + 1]
        prices[option] = values[0]


def test_loops_that_work_in_place():
    best, weights, y = np.zeros(203, int), RANDOM.integers(0, 250, 40), RANDOM.random(301)
    assert "room" in in_lanes(knapsack, best, weights)
    assert "t" in in_lanes(echo, y, 1) & in_lanes(stored_ahead, y, y.copy(), 1)
    assert {"option", "node"} <= in_lanes(lattices, y, 3)
    agree(knapsack, (best, weights), (best, weights % 9), (best[:0], weights))
    agree(echo, *((y, delay) for delay in range(-70, 70)), (y[::2], 3))
    agree(stored_ahead, *((y, y[::-1].copy(), ahead) for ahead in range(-70, 70)))
    agree(lattices, (y[:19], 0), (y[:19], 30), (y[:2], 600))


@pytest.mark.parametrize("force_lanes", [False, True])
@pytest.mark.parametrize("type", [Type.F64, Type.F32])
def test_float_remainders_are_exact(type, force_lanes):
    a, b, info = Var("a", type), Var("b", type), np.finfo(type.dtype)
    with np.errstate(all="ignore"):
        y = np.ldexp(RANDOM.normal(size=100_000), RANDOM.integers(info.minexp - 30, info.maxexp + 9, 100_000))
        y = y.astype(type.dtype)
        quotients = np.rint(RANDOM.normal(size=len(y)) * 2.0 ** np.linspace(0, info.nmant + 5, len(y)))
        x = (y * quotients * (1 + RANDOM.integers(-2, 3, len(y)) * info.eps)).astype(type.dtype)
        found, expected = np.empty_like(x), np.fmod(x, y)
    build(elementwise([ops.apply("fmod", a, b)], (a, b)), "AVX2", force_lanes)([], [x, y, found])
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def deposit(x, cells):
    total = 0.0
    for p in range(1, len(x)):
        cells[int(x[p]) % len(cells)] += x[p]
        if x[p] > 0.0:
            total = 0.5 * total + math.sqrt(x[p]) / (1.0 + x[p]) % 0.3
    return total


def ordered_total(x):
    total = 0.0
    for i in range(len(x)):
        term = 0.0
        for j in range(len(x)):
            term += 1.0 / (1.0 + abs(x[i] - x[j]))
        total += term
    return total


def test_lanes_run_ahead_of_a_sequential_loop():
    x = RANDOM.normal(0, 99, 1000)
    assert "slot" in in_lanes(deposit, x, x.copy()) & in_lanes(ordered_total, x)
    agree(deposit, *((x[:n], np.zeros(7)) for n in (0, 1, 12, 13, 257, 258, 1000)))
    agree(ordered_total, (x[:5],), (x[:300],))
    with pytest.raises(OverflowError):
        section(deposit).on("cpu")(np.append(x, np.inf), np.zeros(7))


def least_hashes(keys, seeds, least):
    for key in keys:
        for s in range(len(seeds)):
            if (key ^ seeds[s]) * 77 & 1023 < least[s]:
                least[s] = (key ^ seeds[s]) * 77 & 1023


def filters(signals, taps):
    for channel in parallel_loop(len(signals)):
        state = np.zeros(len(taps))
        for t in range(signals.shape[1]):
            x = signals[channel, t]
            for stage in range(len(taps)):
                state[stage] = x = taps[stage] * x + 0.5 * state[stage]
            signals[channel, t] = x


def test_running_minima_and_a_few_long_rows():
    keys = RANDOM.integers(0, 2**20, 50)
    agree(least_hashes, *((keys, keys[:n] * 3, np.full(n, 300)) for n in (0, 5, 37)))
    assert "channel" in in_lanes(filters, np.ones((2, 2)), np.ones(2))
    with threads(3):
        agree(filters, *((RANDOM.random((n, 400)), RANDOM.random(3)) for n in (1, 9, 33, 130)))
