"""Warm starts: they skip the compiler, they are never stale, and they keep the user's data off the disk."""

import importlib
import linecache
import re
import sys
import textwrap
import warnings
from unittest import mock

import numpy as np
import pytest

import offload
from offload import driver
from offload.runtime.calls.compile import Restored

HEAD = """\
import abc, enum, functools, math, os, typing
from dataclasses import dataclass, field
import numpy as np
from offload import *
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Writes a module and imports it afresh, which leaves it no more in common with the last than a new process has."""
    monkeypatch.delenv("OFFLOAD_VERIFY")
    monkeypatch.setenv("OFFLOAD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(text, folder="a"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "warmed.py").write_text(HEAD + textwrap.dedent(text))
        monkeypatch.syspath_prepend(tmp_path / folder)
        linecache.clearcache()
        sys.modules.pop("warmed", None)
        return importlib.import_module("warmed")

    yield load
    sys.modules.pop("warmed", None)


def is_warm(section):
    return isinstance(section._specialisations[None][0], Restored)


def outcome(module):
    try:
        return repr(module.f(*getattr(module, "arguments", lambda: [3])()))
    except Exception as error:
        return type(error).__name__


# In each, `@A|B@` is A at first, and B after the edit. Lines are parted by `;;`, and the section is `f`.
EDITS = {
    "helper's helper": "def g(x): return x + @1|2@;;def h(x): return g(x);;f = section(lambda x: h(x))",
    "constant's type": "f = section(lambda x: x * @1|1.0@)",
    "global": "K = @2|3@;;f = section(lambda x: x**K)",
    "global's type": "K = @2|2.0@;;f = section(lambda x: x * K)",
    "global that hides a builtin": "@other|abs@ = lambda x: 7;;f = section(lambda x: abs(x))",
    "default": "def g(x, k=@1|2.5@): return x + k;;f = section(lambda x: g(x))",
    "new default": "def g(x, k@|=1@):;; return x + k;;f = section(lambda x: g(x))",
    "task's attribute": "@task;;def t(): pass;;t.k = @1|2@;;f = section(lambda x: t.k)",
    "own default": "f = section(lambda x, *, k=@None|2@: x if k is None else k)",
    "closure": "def make(g): return section(lambda x: g(x));;f = make(@math.sqrt|math.exp@)",
    "closure of a task": "def make(k): return task(lambda x: x + k);;a, b = make(1), make(2.0);;t = @a|b@;;"
    "f = section(lambda x: t(x))",
    "task's body": "t = task(lambda x: x + @1|2@);;f = section(lambda x: t(x))",
    "option": "@task(ins=['a'], outs=@['a']|[]@);;def t(a): a[0] = 1;;f = section(lambda x: t(np.zeros(x)))",
    "domain": "def g(x): return 1;;def h(x): return 2;;f = section(domain=[@g|h@])(lambda k: k(0));;"
    "arguments = lambda: [g]",
    "variant": "def g(x): return 1;;@variant(of=g, target='@cuda|cpu@');;def v(x): return 2;;"
    "f = section(lambda x: g(x))",
    "memoised": "@functools.cache;;def g(x): return x + @1|2@;;f = section(lambda x: g(x))",
    "method": "class C:;; def m(self): return @1|2@;;f = section(lambda x: C().m())",
    "class attribute": "class C: k = @1|2.0@;;f = section(lambda x: C.k + x)",
    "new special method": "class C:;; def @other|__bool__@(self): return False;;f = section(lambda x: 1 if C() else 2)",
    "base class": "class A: pass;;class B(@object|A@): pass;;f = section(lambda x: isinstance(B(), A))",
    "virtual base": "class A(abc.ABC): pass;;class B: pass;;@id|A.register@(B);;"
    "f = section(lambda x: isinstance(B(), A))",
    "field's default": "@dataclass;;class C: k: int = field(default=@1|2@);;f = section(lambda x: C().k)",
    "field's factory": "@dataclass;;class C: k: int = field(default_factory=lambda: @1|2@);;"
    "f = section(lambda x: C().k)",
    "field's comparison": "@dataclass;;class C: k: int = field(compare=@True|False@);;"
    "f = section(lambda x: C(x) == C(0))",
    "frozen": "@dataclass(frozen=@False|True@);;class C: k: int;;@section;;def f(x): C(x).k = 1",
    "order of fields": "class P(typing.NamedTuple): @a: int; b: int|b: int; a: int@;;f = section(lambda x: P(x, 0).a)",
    "local class": "def make(k):;; class C(typing.NamedTuple): a: int = k;; return C;;C = make(@1|2@);;"
    "f = section(lambda x: C().a)",
    "enum's value": "class E(enum.Enum): A = @1|2@;;f = section(lambda x: E.A.value)",
    "enum's members": "class E(enum.IntEnum): A = 1; B = @2|3@;;f = section(lambda x: E(x))",
    "exception's base": "class E(@KeyError|OSError@): pass;;f = section(lambda x: issubclass(E, OSError))",
    "narrow type": "T = Int(@3|2@);;f = section(lambda x: int(T(x)))",
    "dtype": "T = np.dtype('@f4|i4@');;f = section(lambda x: np.ones(x, T))",
    "mode": "M = '@a|b@';;f = section(lambda x: 1 if M == 'a' else 2)",
    "default mode": "f = section(lambda x, m='@b|a@': 1 if m == 'a' else 2)",
    "generator": "def g(n):;; for i in range(n): yield i + @1|2@;;f = section(lambda x: [k for k in g(x) if k])",
    "random stream": "G = np.random.default_rng(@1|2@);;f = section(lambda x: G.random())",
    "loop over what Python gave": "@host;;def h(): return [@1|2.5@];;f = section(lambda x: sum(k for k in h()))",
    "host's result": "R = @int|float@;;@host;;def h(x) -> 'R': return R(x);;f = section(lambda x: h(x))",
    "what a host's helper assigns": "K = np.zeros(1);;def g():;; global K;; @pass|K = np.ones(1)@;;"
    "@host;;def h(): g();;"
    "@section;;def f(x):;; h();; return K[0]",
}
# These are compiled every time.
UNSTORED = {
    "enum's property": "K = @1|2@;;class E(enum.Enum):;; A = 1;; @property;; def k(self): return K;;"
    "f = section(lambda x: E.A.k)",
    "metaclass": "K = @0|1@;;class M(type):;; def __subclasscheck__(c, d): return K > 0;;class C(metaclass=M): pass;;"
    "f = section(lambda x: issubclass(int, C))",
    "default that is a list": "class P(typing.NamedTuple): a: list = [@1|2@];;f = section(lambda x: P().a[0])",
    "set": "S = {1, @2|3@};;f = section(lambda x: x in S)",
}


@pytest.mark.parametrize("name", [*EDITS, *UNSTORED])
def test_an_edit_is_seen(name, start, monkeypatch):
    text = (EDITS | UNSTORED)[name].replace(";;", "\n")
    before, after = (re.sub(r"@([^@\n|]*)\|([^@\n]*)@", side, text) for side in (r"\1", r"\2"))
    first = outcome(start(before))
    assert outcome(again := start(before)) == first
    assert is_warm(again.f) == (name in EDITS)
    edited = outcome(start(after))
    monkeypatch.setenv("OFFLOAD_VERIFY", "1")
    assert edited == outcome(start(after)) != first


def test_a_patched_library_is_seen(start):
    text = "f = section(lambda x: math.sqrt(x))"
    assert start(text).f(4) == 2
    with mock.patch("math.sqrt", lambda x: -1):
        assert start(text).f(4) == -1
    assert (again := start(text)).f(4) == 2 and is_warm(again.f)


def test_errors_show_the_present_file_and_line(start, tmp_path):
    text = "f = section(lambda x: g(x))\n{}def g(x): return 1 // x"
    for folder, gap, warm in ("a", 0, False), ("b", 0, True), ("b", 2, False):
        f = start(text.format("\n" * gap), folder).f
        with pytest.raises(ZeroDivisionError) as caught:
            f(0)
        assert f"{tmp_path / folder / 'warmed.py'}:{6 + gap}\n" in str(caught.value) and is_warm(f) == warm


def test_warnings_are_given_again_and_a_profile_works(start):
    text = """
    @section
    def f(a):
        product = 1.0
        for i in parallel_loop(len(a)):
            product = product * a[i] + 1
        return product
    """
    seen = []
    for _ in range(2):
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert (f := start(text).f)(np.ones(3)) == 4
        seen.append([(str(each.message), each.filename, each.lineno) for each in caught])
    assert is_warm(f) and seen[0] and seen[0] == seen[1]
    with offload.profile() as profile:
        assert f(np.ones(3)) == 4
    assert any(record.kind == "call" for record in profile.records)


def test_versions_that_were_needed_later_are_stored_too(start, monkeypatch):
    text = "@section\ndef f(a, b):\n    return np.exp(a * b).sum(axis=0) + np.sin(b).sum(axis=0)"
    calls = [(np.ones((n, n)), np.ones((n, n))) for n in (20, 700)]
    f = start(text).f
    expected = [f(*call) for call in calls]
    monkeypatch.setattr("offload.targets.cpu.schedule.schedule", None)
    f = start(text).f
    assert all((f(*call) == result).all() for call, result in zip(calls, expected))
    assert is_warm(f) and not f._specialisations[None][0]._stored.artifact.code.emitted.every_version


def test_code_for_a_global_that_changes_does_not_replace_faster_code(start):
    text = "K = 2\nf = section(lambda x: np.float64(x) ** K)"
    for warm in False, True:
        module = start(text)
        for module.K in 2, 3, 4:
            assert module.f(2.0) == 2.0**module.K
        assert [isinstance(each, Restored) for each in module.f._specialisations[None]] == [warm, warm]


def test_no_data_reaches_the_disk(start, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2hunter2")
    module = start("""
    TOKEN = os.environ["TOKEN"]
    KEYS, BIG, BYTES = {TOKEN: 1}, int("31415926" * 5), np.frombuffer(TOKEN.encode(), "u1")
    @dataclass
    class Login:
        token: str = TOKEN
    def closed(secret): return section(lambda x: (x, secret[1:]))
    sections = [closed(TOKEN), section(lambda x: f"{TOKEN}!"), section(lambda x: len(KEYS)), section(lambda x: BIG)]
    sections += [section(lambda x: x + int(BYTES[0])), section(lambda x: Login().token), section(lambda x, t=TOKEN: t)]
    """)
    for section in module.sections:
        assert section(271828182845) == section.function(271828182845)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "cache").iterdir())
    for secret in b"unter2hunter2", b"3141592631415926", b"271828182845", (271828182845).to_bytes(5, "little"):
        assert secret not in stored


def test_damaged_entries_cost_only_time(start, tmp_path):
    text = "f = section(lambda x: x + 41)"
    start(text).f(1)
    for path in list((tmp_path / "cache").iterdir()):
        whole = path.read_bytes()
        path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        assert start(text).f(1) == 42
    assert (f := start(text).f)(1) == 42 and is_warm(f)


def test_the_compiler_always_runs_in_this_suite(start, monkeypatch):
    text = "f = section(lambda x: x + 1)"
    start(text).f(1)
    monkeypatch.setenv("OFFLOAD_VERIFY", "1")
    with mock.patch.object(driver, "lower", wraps=driver.lower) as lower:
        assert start(text).f(1) == 2
    assert lower.called


SCRIPT = """
import sys
import numpy as np
from offload import parallel_loop, section

@section
def f(a):
    for i in parallel_loop(len(a)):
        a[i] = np.sqrt(a[i]) + max(a[i], 1.0)
    return (a * 2).sum()

heavy = "numba", "offload.passes", "offload.rewrite.library", "offload.rewrite.lower"
print(f(np.full(3, 4.0)), any(name in sys.modules for name in heavy))
"""


def test_a_new_process_imports_no_compiler(script):
    run = script(SCRIPT)
    assert [run(OFFLOAD_VERIFY="").output() for _ in range(2)] == ["36.0 True", "36.0 False"]


CONTAINERS = """
from offload import section
from offload.runtime.calls.compile import Restored

@section
def f(n, seen):
    squares = []
    for i in range(n):
        squares.append(i * i)
        seen[i] = squares[-1]
    return squares

print(f(3, seen := {}), seen, isinstance(f._specialisations[None][0], Restored))
"""


def test_tables_that_the_library_fills_are_there_in_a_new_process(script):
    run, result = script(CONTAINERS), "[0, 1, 4] {0: 0, 1: 1, 2: 4}"
    assert [run(OFFLOAD_VERIFY="").output() for _ in range(2)] == [f"{result} False", f"{result} True"]
