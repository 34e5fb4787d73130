"""Many pending jobs: whom each waits for, what that costs, and Ctrl-C."""

import random
import signal
import sys
import time

import numpy as np
import pytest

import offload
from offload.runtime.ordering import ledger, scoreboard
from offload.runtime.ordering.footprints import Footprint, keyed


def random_view(rng, base):
    view = base.reshape(rng.choice([(24, 24), (12, 48), (6, 8, 12), (576,)]))
    view = view.T if rng.random() < 0.3 else view
    for axis in reversed(range(view.ndim)):
        start = rng.randrange(view.shape[axis])
        piece = slice(start, start + rng.randrange(7), rng.choice([1, 1, 2, 3]))
        index = rng.choice([piece, piece, start, slice(None), slice(start, None, -2)])
        view = view[(slice(None),) * axis + (index, ...)]
    return view


def test_the_scoreboard_finds_exactly_the_views_that_overlap():
    rng, base, board = random.Random(0), np.zeros(576), scoreboard.Scoreboard()
    views = keyed(random_view(rng, bytes_) for bytes_ in (base, base.view(np.uint8)[3:579]) for _ in range(120))
    for key, view in views.items():
        board.setdefault(key, view, None)
    for key in list(views)[::5]:
        del board[key]
        del views[key]
    for key, view in views.items():
        found = {other for other, _ in board.overlapping(key, view)}
        assert found == {other for other in views if np.shares_memory(view, views[other])}


def listed(book, reads, writes, start=lambda: None):
    entry = ledger.Entry(Footprint(keyed(reads), keyed(writes)))
    book.add(entry, start)
    return entry


@pytest.fixture
def book():
    made = ledger._Ledger()
    yield made
    made.reset()


@pytest.mark.parametrize("seed", range(10))
def test_a_job_starts_just_when_those_it_conflicts_with_have_ended(seed, book):
    rng, base = random.Random(seed), np.zeros(576)
    views = [random_view(rng, base) for _ in range(12)]
    jobs, started = {}, set()

    def meet(ours, theirs):
        return any(np.shares_memory(a, b) for a in ours for b in theirs)

    for number in range(100):
        reads, writes = rng.sample(views, rng.randrange(3)), rng.sample(views, rng.randrange(2))
        before = {k for k, (_, r, w, _) in jobs.items() if meet(writes, r + w) or meet(reads, w)}
        jobs[number] = listed(book, reads, writes, lambda k=number: started.add(k)), reads, writes, before
        if rng.random() < 0.6:
            started.remove(ending := rng.choice(sorted(started)))
            book.finish(jobs.pop(ending)[0])
        assert started == {k for k, job in jobs.items() if job[3].isdisjoint(jobs)}


GRID, OTHER = np.zeros((400, 400)), np.zeros((400, 400))
PATTERNS = {
    "rows": lambda k: ([GRID[k]], [GRID[k]]),
    "columns": lambda k: ([GRID[:, k]], [GRID[:, k]]),
    "tiles": lambda k: ([], [GRID.reshape(20, 20, 20, 20)[k // 20, :, k % 20]]),
    "ragged rows": lambda k: ([], [GRID[k, : k + 1]]),
    "separate arrays": lambda k: ([], [np.zeros(5)]),
    "one input": lambda k: ([OTHER], [GRID[k]]),
    "overwrites": lambda k: ([], [GRID]),
    "ping-pong": lambda k: ([(GRID, OTHER)[k % 2]], [(OTHER, GRID)[k % 2]]),
    "rounds": lambda k: ([], [GRID[k % 4]]) if k % 4 else ([GRID], []),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_launch_looks_at_few_of_the_pending_jobs(pattern, book, monkeypatch):
    looks = []
    for owner, name in ((scoreboard, "sharing"), (scoreboard, "bisect_left"), (ledger.Entry, "follows")):
        monkeypatch.setattr(owner, name, lambda *args, f=getattr(owner, name): looks.append(1) or f(*args))
    listed(book, [GRID], [GRID])
    for k in range(400):
        listed(book, *PATTERNS[pattern](k))
    assert len(looks) < 400 * 30


SPIN = """
import concurrent.futures, time
import numpy as np
from offload import host, launch, section

@section
def spin(a, n):
    for _ in range(n):
        a[:] = 3.9 * a * (1 - a[::-1])

@host
def calls_for_ever(a):
    while True:
        spin(a, 1)

a, b = np.full(2, 0.5), np.full(2, 0.5)
spin(a, 1)
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")


def interrupted(process):
    assert process.stdout.readline() == "started\n"
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    return process


@posix
@pytest.mark.parametrize("wait", ["jobs[0].wait()", "time.sleep(100)", "pass"])
def test_one_ctrl_c_ends_a_process_that_has_jobs(wait, script):
    jobs = "jobs = [launch(spin, a, 10**15), launch(spin, a, 10**15), launch(calls_for_ever, b)]"
    process = interrupted(script(f"{SPIN}{jobs}\nprint('started', flush=True)\n{wait}\n")())
    try:
        _, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert "KeyboardInterrupt" in errors and "nobody waited" not in errors


@posix
@pytest.mark.parametrize("target, wait", [("cpu", "spin(a, 1)"), ("opencl", "jobs[1].wait()")])
def test_ctrl_c_in_a_wait_stops_the_jobs_and_later_ones_run(target, wait, script):
    if target not in offload.available_targets():
        pytest.skip(f"needs {target}")
    text = f"""
a = np.full(100_000, 0.5)  # too large for a device to run the loop as one kernel
spin(a, 1)
jobs = [launch(spin, a, 10**15), launch(spin, a, 1), launch(calls_for_ever, b)]
try:
    print("started", flush=True)
    {wait}
except KeyboardInterrupt:
    print(launch(spin, a, 3).wait(), *(type(job.exception()).__name__ for job in jobs))
"""
    assert interrupted(script(SPIN + text)(OFFLOAD_TARGET=target)).output() == "None" + " KeyboardInterrupt" * 3
