"""The pytest plugin, on suites of its own."""

import pytest

from offload import available_targets
from offload.language.marks import TARGETS

pytest_plugins = ["pytester"]

MISSING = [target for target in TARGETS if target not in available_targets()]
UNEDITED = """
import numpy as np
import pytest
from offload import RaceError, host, launch, parallel_loop, section, variant

def half(x):
    return x / 2

@variant(of=half, target="cpu")
def half_wrongly(x):
    return x // 2

@section
def halves(a):
    for i in parallel_loop(len(a)):
        a[i] = half(a[i])

@section
def smear(a):
    for i in parallel_loop(1, len(a), trusted=True):
        a[i] = a[i - 1] + 1

LOG, CALLS = [], np.zeros(1)

@host
def note(a) -> int:
    LOG.append(a[0])
    a[1] = len(LOG)
    return len(LOG)

@section
def right(a, k):
    CALLS[0] += 1
    print("called")
    a *= note(a)
    return a[k]

def test_variant():
    halves(np.arange(4.0))

def test_job():
    launch(halves, np.ones(2)).wait()

def test_trusted():
    smear(np.zeros(1000))

def test_right(capsys):
    assert right(np.full(3, 5.0), 1) == 1
    with pytest.raises(IndexError):
        right(np.ones(3), 3)
    assert (LOG, CALLS[0], capsys.readouterr().out) == ([5, 1], 2, "called\\n" * 2)

def test_refusal():
    @section
    def racy(a):
        for i in parallel_loop(1, len(a)):
            a[i] = a[i - 1]

    with pytest.raises(RaceError):
        racy(np.zeros(3))
"""


@pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_every_call_of_an_unedited_suite_is_compared(pytester, workers):
    pytester.makepyfile(UNEDITED)
    result = pytester.runpytest_subprocess("--offload-compare", "--offload-targets=cpu", *workers)
    result.assert_outcomes(passed=2, failed=3)
    result.stdout.fnmatch_lines_random(
        [
            "`halves` differs from plain Python on cpu:",
            "  argument a[[]1[]]: got 0.0, plain Python gives 0.5, * ulp apart (2 of 4 elements differ)",
            "  first node that diverged: parallel_loop@14",
            "`smear` differs from plain Python on cpu:",
        ]
    )
    result.stdout.fnmatch_lines(["section   cpu", "halves    2 differs", "right     2 ok", "smear     1 differs"])


def test_the_target_fixture_goes_with_any_spelling_of_parametrize(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize(argnames="offload_target_count", argvalues=[1, 2])
        def test_both(offload_target, offload_target_count):
            assert offload_target == "cpu"

        @pytest.mark.parametrize("n, offload_target", [(1, "python")], indirect=["offload_target"])
        def test_own_choice(n, offload_target):
            assert offload_target == "python"
    """)
    pytester.runpytest_subprocess("--offload-targets", "cpu").assert_outcomes(passed=3)


def test_the_fixtures_take_each_target_and_skip_visibly(pytester):
    pytester.makepyfile("""
        from offload import section
        from offload.runtime.calls.selection import ambient_target

        def test_target(offload_target):
            assert ambient_target() == offload_target

        def test_compare(offload_compare):
            assert offload_compare(section(lambda x: x + 1), 2) == 3
    """)
    result = pytester.runpytest_subprocess("-rs")
    result.assert_outcomes(passed=len(TARGETS) - len(MISSING) + 1, skipped=len(MISSING))
    result.stdout.fnmatch_lines(["section  * cpu *", "<lambda> * 1 ok *"])
    result.stdout.fnmatch_lines_random([f"{target} skipped: *" for target in MISSING])


@pytest.mark.parametrize("name", ["gpu", *MISSING[:1]])
def test_a_target_that_is_named_and_missing_is_an_error(pytester, name):
    pytester.makepyfile("def test_nothing(): pass")
    result = pytester.runpytest_subprocess(f"--offload-targets=cpu,{name}")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*--offload-targets: *'{name}'*"])


def test_other_suites_import_nothing(pytester):
    pytester.makepyfile("""
        import sys

        def test_light():
            assert "pytest_offload" in sys.modules
            assert not {"offload", "numpy", "numba"} & set(sys.modules)
    """)
    pytester.runpytest_subprocess("-p", "no:hypothesispytest", "-p", "no:zarr").assert_outcomes(passed=1)


def test_the_plugin_needs_nothing_that_pytest_6_and_pluggy_1_0_lack(script):
    text = """
        import pytest

        marker = pytest.hookimpl
        def hookimpl(function=None, hookwrapper=False, optionalhook=False, tryfirst=False, trylast=False):
            return marker(function, hookwrapper, optionalhook, tryfirst, trylast)

        pytest.hookimpl = hookimpl
        del pytest.StashKey, pytest.Parser, pytest.Config, pytest.Metafunc, pytest.Mark, pytest.TestReport
        import pytest_offload
        print("loaded")
    """
    assert script(text)().output() == "loaded"
