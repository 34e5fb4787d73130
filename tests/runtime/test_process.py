"""Sections among the other things in a process: caches, files, threads, signals, notebooks and numba."""

import asyncio
import gc
import os
import signal
import sys
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import offload
from offload import cache, driver, parallel_loop, section

SUM = """
    import numpy as np
    from offload import parallel_loop, section

    @section
    def total(a):
        s = 0.0
        for i in parallel_loop(len(a)):
            s += a[i] * a[i]
        return s

    DATA = np.random.default_rng(0).standard_normal(1_000_003).astype(np.float32)
"""
PRINT_SUM = SUM + "    print(total(np.arange(1000.0)))\n"
SUM_OF_SQUARES = "332833500.0"


@pytest.fixture
def compilations(monkeypatch):
    seen, original = [], driver.start
    monkeypatch.setattr(
        driver, "start", lambda marked, *args, **keys: seen.append(marked.__name__) or original(marked, *args, **keys)
    )
    return seen


def test_same_bits_for_any_thread_count(script):
    start = script(SUM + "    print(float(total(DATA)).hex())\n")
    assert len({start(OFFLOAD_NUM_THREADS=str(count)).output() for count in (1, 2, 5)}) == 1


def test_edit_two_files_away_is_never_stale(script):
    script("from inner import twist\ndef helper(x):\n    return twist(x) + 1\n", "outer.py")
    start = script("from offload import section\nfrom outer import helper\nprint(section(helper)(10))\n")
    for sign, expected in (("+", "14"), ("-", "8"), ("+", "14")):
        script(f"def twist(x):\n    return x {sign} 3\n", "inner.py")
        assert start().output() == expected


def test_helper_edited_after_import_is_refused(script):
    script("def twist(x):\n    return x + 3\n", "inner.py")
    start = script("""
        import pathlib, inner, offload
        pathlib.Path("inner.py").write_text("def twist(x):\\n    return x - 3\\n")
        try:
            print(offload.section(lambda x: inner.twist(x))(10))
        except offload.CompileError as error:
            print(error.cause)
    """)
    assert start().output() == "the source of `twist` has changed since it was imported"


def test_racing_processes_share_a_new_cache(script):
    start = script(PRINT_SUM)
    assert [process.output() for process in [start() for _ in range(3)]] == [SUM_OF_SQUARES] * 3


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[::-1], lambda data: b""])
def test_damaged_cache_is_rebuilt(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("OFFLOAD_CACHE_DIR", str(tmp_path))
    entries = {("small",): b"x" * 10, ("large",): os.urandom(200_000)}
    for key, entry in entries.items():
        cache.cached(key, lambda: entry)
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        path.write_bytes(damage(path.read_bytes()))
    assert {key: cache.cached(key, lambda: entry) for key, entry in entries.items()} == entries
    assert {key: cache.cached(key, pytest.fail) for key in entries} == entries


def test_unwritable_cache_folder(script, tmp_path):
    assert script(PRINT_SUM)(OFFLOAD_CACHE_DIR=str(tmp_path / "main.py" / "cache")).output() == SUM_OF_SQUARES


def test_cache_has_a_size_cap(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFLOAD_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "SIZE_LIMIT", 1_000_000)
    for k in range(40):
        cache.cached((str(k),), lambda: bytes(100_000))
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 1_300_000
    assert cache.cached(("39",), pytest.fail) == bytes(100_000)


MESSY = """\
import numpy as np
from offload import parallel_loop, section

größe = 3

@section
def 合計(werte, δ):
    summe = 0  # é
    for int_ in parallel_loop(len(werte), name='a"b\\\\*/ <c>'):
        double = werte[int_] * größe
        summe += double + δ
    return summe

print(合計(np.arange(10), 2))
"""


@pytest.mark.parametrize(
    "saved",
    [
        MESSY.replace("\n", "\r\n").replace("    ", "\t").encode("utf-8-sig"),
        ("# coding: latin-1\n\f" + MESSY.replace("合計", "é").replace("δ", "ñ")).rstrip().encode("latin-1"),
    ],
    ids=["crlf-tabs-bom", "latin-1"],
)
def test_files_as_people_save_them(saved, script, offload_target):
    assert script(saved, "prøgram 1.py")(OFFLOAD_TARGET=offload_target).output() == "155"


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_multiprocessing(method, script):
    if method == "fork" and not hasattr(os, "fork"):
        pytest.skip("no fork here")
    start = script(
        SUM
        + f"""
    if __name__ == "__main__":
        import multiprocessing
        first = total(DATA)
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            print(pool.map(total, [DATA, DATA]) == [first, first])
    """
    )
    assert start().output() == "True"


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "loop",
    [
        "while a[0] < 1:\n            a[1] += 1",
        "for i in parallel_loop(64):\n            while a[i] < 1:\n                a[i] = a[i] * 0.5",
        "for i in range(10**15):\n            a[0] = a[0] * 0.5 + 1",
        "for i in parallel_loop(10**15):\n            s += (i * 0.5) ** 0.3",
    ],
)
def test_ctrl_c_stops_a_call_that_would_never_end(loop, script):
    process = script(f"""
    import numpy as np
    from offload import parallel_loop, section

    @section
    def spin(a, go):
        s = 0.0
        if not go:
            return s
        {loop}
        return s

    spin(np.zeros(64), False)
    try:
        print("started", flush=True)
        spin(np.zeros(64), True)
    except KeyboardInterrupt:
        print(spin(np.zeros(64), False))
    """)()
    assert process.stdout.readline() == "started\n"
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert process.output() == "0.0"


def test_ipython_cells(script):
    cells = [
        "import numpy as np, offload\ndef helper(x):\n    return np.abs(x) + 1",
        "import math\n@offload.section\ndef run(a):\n    return helper(a[0]) + math.floor(a[0])\n"
        "print(run(np.ones(1)))",
        "def helper(x):\n    return x * 10",
        "%time print(run(np.ones(1)))",
    ]
    start = script(f"""
        from IPython.core.interactiveshell import InteractiveShell
        for cell in {cells!r}:
            InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
    """)
    assert [line for line in start().output().splitlines() if "time" not in line] == ["3.0", "11.0"]


def test_beside_the_users_own_numba(script):
    start = script(
        SUM
        + """
    import numba

    @numba.njit(parallel=True)
    def theirs(a):
        return (a * a).sum()

    a = np.arange(1000.0)
    print(theirs(a), total(a), theirs(a.astype(np.int64)), total(a))
    """
    )
    assert start().output().split() == [SUM_OF_SQUARES, SUM_OF_SQUARES, SUM_OF_SQUARES[:-2], SUM_OF_SQUARES]


def test_assertions_that_pytest_rewrote():
    @section
    def positive(a):
        assert a[0] > 0, "not positive"
        return a[0]

    assert positive(np.ones(1)) == 1
    with pytest.raises(AssertionError, match="not positive"):
        positive(np.zeros(1))


def test_use_is_per_thread_and_per_async_task():
    @section
    def interpreted(x):
        return x + x

    def is_interpreted():
        try:
            return interpreted(2**62) == 2**63
        except OverflowError:
            return False

    async def look(target):
        with offload.use(target):
            await asyncio.sleep(0)
            return is_interpreted()

    async def both():
        return await asyncio.gather(look("python"), look("cpu"))

    assert asyncio.run(both()) == [True, False]
    with offload.use("python"), ThreadPoolExecutor(1) as pool:
        assert (is_interpreted(), pool.submit(is_interpreted).result()) == (True, False)


GAIN, RADIUS = 2.0, 1


def test_shapes_and_values_do_not_recompile(compilations, monkeypatch):
    @section
    def run(a, b, k):
        return (a * GAIN + b)[k:].sum()

    for n, k in ((4, 0), (9, 2), (100, -3)):
        monkeypatch.setitem(globals(), "GAIN", 0.5 * n)
        assert run(np.ones(n), np.ones(n), k) == run.function(np.ones(n), np.ones(n), k)
    assert compilations == ["run"]


def test_global_loop_bound_that_keeps_changing_compiles_twice(compilations, monkeypatch):
    @section
    def window(a):
        return sum(a[5 + k] for k in range(-RADIUS, RADIUS + 1))

    for radius in (1, 2, 3, 4, 1):
        monkeypatch.setitem(globals(), "RADIUS", radius)
        assert window(np.ones(11)) == 2 * radius + 1
    assert compilations == ["window"] * 2


def test_warm_calls_keep_nothing():
    @section
    def run(a, k):
        out = a * 2.0
        for i in parallel_loop(len(a)):
            out[i] += np.full(k, a[i]).sum()
        return out, a[k]

    first = np.ones(8)
    alive = weakref.ref(first)
    run(first, 3)
    del first
    gc.collect()
    assert alive() is None

    a = np.ones(8)
    tracemalloc.start()
    for round in range(2):
        gc.collect()
        before = tracemalloc.get_traced_memory()[0], sys.getrefcount(a)
        for k in range(3000):
            try:
                run(a, k % 10)
            except IndexError:
                pass
    gc.collect()
    after = tracemalloc.get_traced_memory()[0], sys.getrefcount(a)
    tracemalloc.stop()
    assert after[0] - before[0] < 5000 and after[1] == before[1]


def test_more_than_two_to_the_31_elements():
    @section
    def mark(a):
        for i in parallel_loop(len(a) - 300, len(a)):
            a[i] = i % 251
        return a[-1], a[2**31 :].sum()

    a = np.zeros(2**31 + 100, np.uint8)
    tail = np.arange(2**31, len(a)) % 251
    assert mark(a) == (tail[-1], tail.sum())


_IMPORTS = """
import re, sys
import numpy as np
import offload

def loaded(*parts):
    names = "|".join(parts)
    return [name for name in sys.modules if re.match(rf"({names})\\b", name.removeprefix("offload."))]

@offload.section
def loop(a):
    out = np.zeros(len(a))
    for i in offload.parallel_loop(len(a)):
        out[i] = np.sqrt(a[i]).sum()
    return out

@offload.section
def determinants(a):
    return np.linalg.det(a)

rare = (
    "numba|scipy|pandas|xarray|dask|distributed|torch|jax|cffi|tqdm|rich|cupy|pyopencl",
    "explain|discover|emit|testing|tooling|precompile|passes.distribute|targets.(fpga|cuda|opencl|cfamily|gpu.pipeline)",
    "rewrite.interop.(?!callees).+|runtime.interop.(entries|from_numba)|rewrite.packages.(labelled|sparse|buffers)",
    "rewrite.library.(scipy|random|numpy.linalg|numpy.factorisations)",
)
print(loaded(*rare, "driver|passes|analysis|transforms|targets.cpu|rewrite.(library|packages|interop|calls)"))
print(loop(np.ones((2, 3))), loaded(*rare))
print(determinants(np.eye(2)[None]), sorted(loaded(*rare)))
"""


def test_a_feature_is_imported_only_by_a_section_that_uses_it(script):
    linalg = [f"offload.rewrite.library.numpy.{name}" for name in ("factorisations", "linalg")]
    assert script(_IMPORTS)().output().splitlines() == ["[]", "[3. 3.] []", f"[1.] {linalg}"]


def test_compiling_leaves_the_interpreters_settings(script):
    text = """
        import gc, sys, offload

        @offload.section
        def double(x):
            return 2 * x

        gc.freeze()
        sys.setswitchinterval(0.25)
        print(double(2), gc.get_freeze_count() > 10_000, gc.isenabled(), sys.getswitchinterval())
    """
    assert script(text)().output() == "4 True True 0.25"


def test_importing_loads_no_toolchain(script):
    text = "import sys, offload\nprint(sorted({'numba', 'llvmlite', 'cupy', 'pyopencl', 'rich'} & set(sys.modules)))"
    assert script(text)().output() == "[]"
