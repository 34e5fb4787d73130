"""A loop under tqdm's or rich's bar gives Python's results, and leaves the bar as Python does."""

import io
import re
import time

import numpy as np
import pytest
from kit import assert_same, outcome

from offload import CompileError, parallel_loop, section
from offload.memory.meters import Meters

tqdm, trange = pytest.importorskip("tqdm.auto").tqdm, pytest.importorskip("tqdm").trange
track, Console = pytest.importorskip("rich.progress").track, pytest.importorskip("rich.console").Console


def counts(log):
    return re.findall(r"(\d+/\d+|\d+it|\d+%)(?= \[| [\d-]+:)", log.getvalue())


def steps(x, log):
    for _ in trange(30, file=log, desc="steps"):
        x *= 0.5


def parallel_sum(x, log):
    total = 0.0
    for i in tqdm(parallel_loop(len(x)), file=log):
        total += x[i]
    return total


def grid(x, log):
    for i, j in tqdm(parallel_loop((5, 8)), total=40, file=log):
        x[8 * i + j] += i


def adapters(x, log):
    for i, (a, b) in enumerate(tqdm(zip(x, x[::-1]), file=log)):
        x[i] = a + b
    return [2 * v for v in tqdm(x[3:], file=log)]


def jumps(x, log):
    for i in trange(3, 40, 2, file=log):
        if x[i] > 20:
            break
        if i == 5:
            continue
        x[i] += x[i - 1] / 8
    return i


def raises(x, log):
    for v in tqdm(x, file=log):
        x[0] += 1
        if v > 17:
            raise ValueError


def caught(x, log):
    try:
        with tqdm(total=100, file=log) as bar:
            for i in range(50):
                x[i] += x[0]
                bar.update(2)
    except IndexError:
        return 1


def updated_in_parallel(x, log):
    with tqdm(total=40, file=log) as bar:
        for i in parallel_loop(40):
            x[i] += 1
            bar.update()


def updated_by_hand(x, log):
    with tqdm(total=40, file=log) as bar:
        while x[0] < 9:
            x[0] += 3
            bar.update(3)
            bar.set_postfix(value=x[0])
            bar.set_description(f"at {x[0]}")
        return bar.n


def updated_before_an_error(x, log):
    with tqdm(total=50, file=log) as bar:
        try:
            for i in range(50):
                bar.update()
                x[i] += x[0]
        except IndexError:
            pass
        return bar.n


def read_by_a_helper(x, log):
    def so_far():
        return bar.n

    with tqdm(total=40, file=log) as bar:
        for i in range(40):
            bar.update()
            x[i] = so_far()


def nested_and_unindexed(x, log):
    for step in tqdm((1, 2.5), file=log):
        for v in tqdm((v for v in x if v > 35), file=log, leave=False):
            x[0] += step * v


def empty(x, log):
    for i in trange(0, file=log):
        x[i] = 1


def tracked(x, log):
    for i in track(parallel_loop(40), description="work", console=Console(file=log)):
        x[i] += 1


def tracked_until(x, log):
    for v in track(x, console=Console(file=log)):
        if v > 9:
            break


LOOPS = steps, parallel_sum, grid, adapters, jumps, raises, caught, updated_in_parallel, updated_by_hand
LOOPS += updated_before_an_error, read_by_a_helper


@pytest.mark.parametrize("loop", [*LOOPS, nested_and_unindexed, empty, tracked, tracked_until])
def test_as_in_python(loop, offload_target):
    def run(function):
        result = outcome(function, (x := np.arange(40.0), log := io.StringIO()), ValueError)
        return repr(type(result.error)), result.result, x, counts(log)[-1], log.getvalue().count("\n")

    assert_same(run(section(loop)), run(loop))


def test_any_error_closes_the_bar():
    @section
    def beyond(x, log):
        for i in trange(50, file=log):
            x[i] += x[0]

    with pytest.raises(IndexError) as _held:
        beyond(np.ones(40), log := io.StringIO())
    assert log.getvalue().endswith("\n")


def test_a_bar_that_is_passed_in():
    @section
    def fill(x, bar):
        for i in bar:
            x[i] = i
            bar.set_description("filling")

    fill(x := np.zeros(9), bar := tqdm(range(9), file=io.StringIO()))
    assert (x.tolist(), bar.n, bar.disable) == (list(range(9)), 9, True)


def test_a_sequential_loop_moves_its_bar(offload_target):
    @section
    def decay(x, log):
        for _ in trange(2000, file=log, mininterval=0, miniters=1):
            x *= 0.5

    decay(np.ones(9), log := io.StringIO())
    assert len(set(counts(log))) > 3


def test_a_parallel_loop_keeps_its_threads_lanes_and_bits(monkeypatch):
    def orbits(x, log):
        total = 0.0
        for i in tqdm(parallel_loop(len(x)), file=log) if log else parallel_loop(len(x)):
            v = x[i]
            for _ in range(500):
                v = 3.9 * v * (1.0 - v)
            total += v
        return total

    flags, follow = [], Meters.follow
    monkeypatch.setattr(Meters, "follow", lambda *args: flags.extend(follow(*args)) or flags[-1:])
    x, compiled = np.linspace(0.1, 0.9, 20_000), section(orbits).on("cpu")
    assert compiled(x, io.StringIO()) == compiled(x, None)
    assert len(flags[0]) > 8 and flags[0].all()
    text = str(compiled.explain(x, io.StringIO()))
    assert "SIMD lanes, on threads" in text


def test_finished_parts_move_the_bar():
    meters, bar = Meters(), tqdm(total=100, file=io.StringIO(), mininterval=0)
    meters.begin(0, 100, 1, (bar, 1, True))
    meters.follow(0, 4)[0][:1] = 1
    deadline = time.monotonic() + 20
    while not bar.n and time.monotonic() < deadline:
        time.sleep(0.002)
    meters.close()
    assert (bar.n, bar.disable) == (25, True)


def test_a_bar_inside_a_parallel_loop_is_refused():
    @section
    def sometimes(x, log):
        with tqdm(file=log) as bar:
            for i in parallel_loop(len(x)):
                if x[i]:
                    bar.update()

    with pytest.raises(CompileError, match="last statement"):
        sometimes(np.ones(3), io.StringIO())
