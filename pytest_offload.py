"""offload's pytest plugin. pytest loads it in every suite, so it imports offload only when that is asked for.

For the same reason it must load under old releases of pytest and pluggy, whatever the suite has pinned.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from offload.testing.comparison import Comparison, Verdict


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("offload", "comparing compiled code with plain Python")
    group.addoption(
        "--offload-targets",
        metavar="NAMES",
        type=lambda names: list(dict.fromkeys(names.replace(",", " ").split())) or None,
        help="the targets to test, with commas between; each must run here (default: all, skipping those that do not)",
    )
    group.addoption("--offload-compare", action="store_true", help="hold every section call to plain Python")
    group.addoption("--offload-rtol", type=float, metavar="X", help="replace the tolerance that follows from the code")
    group.addoption("--offload-atol", type=float, metavar="X", help="likewise, as an absolute difference")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Summary(), "offload-summary")
    if config.getoption("offload_compare"):
        config.pluginmanager.register(_CompareEveryCall(), "offload-compare")
    if config.getoption("offload_targets"):
        from offload import TargetUnavailable

        try:
            _comparison(config)
        except TargetUnavailable as error:
            raise pytest.UsageError(f"--offload-targets: {error}") from None


def _comparison(config: pytest.Config, **given: Any) -> Comparison:
    from offload.testing.comparison import Comparison

    names = ("targets", "rtol", "atol")
    return Comparison.of(*(config.getoption(f"offload_{n}") if given.get(n) is None else given[n] for n in names))


def _verdicts(item: pytest.Item) -> list[Verdict]:
    """Those of a test that no report has taken yet."""
    verdicts: list[Verdict] = vars(item).setdefault("_offload_verdicts", [])
    return verdicts


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    given = (name for mark in metafunc.definition.iter_markers("parametrize") for name in _parameters(mark))
    if "offload_target" in metafunc.fixturenames and "offload_target" not in given:
        from offload.language.marks import TARGETS

        metafunc.parametrize("offload_target", metafunc.config.getoption("offload_targets") or TARGETS, indirect=True)


def _parameters(mark: pytest.Mark) -> Sequence[str]:
    names = mark.args[0] if mark.args else mark.kwargs["argnames"]
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)


@pytest.fixture
def offload_target(request: pytest.FixtureRequest) -> Iterator[str]:
    """Runs the test once for each target, under `offload.use`, and gives the target's name."""
    from offload.runtime.calls.selection import checked, use
    from offload.targets import why_missing

    if not hasattr(request, "param"):
        pytest.fail("`offload_target` repeats a test, so it must be a parameter of a test function or fixture", False)
    if checked(request.param) and (reason := why_missing(request.param)):
        pytest.skip(f"{request.param}: {reason}")
    with use(request.param):
        yield request.param


@pytest.fixture
def offload_compare(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """`offload.testing.compare`, on the targets of `--offload-targets`, with its verdicts in the summary."""
    # A test that also has `offload_target` runs once for each target already.
    own = [request.getfixturevalue("offload_target")] if "offload_target" in request.fixturenames else None

    def compare(
        function: Any, /, *args: Any, targets: Any = own, rtol: Any = None, atol: Any = None, **kwargs: Any
    ) -> Any:
        __tracebackhide__ = True
        comparison = _comparison(request.config, targets=targets, rtol=rtol, atol=atol)
        return comparison.check(function, args, kwargs, _verdicts(request.node).append)

    return compare


class _CompareEveryCall:
    """A difference fails the test once it has ended, so the test cannot catch it, and runs as it always did."""

    def __init__(self) -> None:
        self._failures = ""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        from offload.testing.watching import watching

        comparison, verdicts = _comparison(item.config), list["Verdict"]()
        with watching(comparison, verdicts.append):
            yield
        _verdicts(item).extend(verdicts)
        self._failures = _failures(comparison, verdicts)

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        """An old-style hook wrapper must not raise, so the failure is added to what the report is made from."""
        failures, self._failures = self._failures, ""
        if failures and call.excinfo:
            call.excinfo.value.add_note(failures)
        elif failures:
            with pytest.raises(pytest.fail.Exception) as caught:
                pytest.fail(failures, pytrace=False)
            call.excinfo = caught
        yield


def _failures(comparison: Comparison, verdicts: list[Verdict]) -> str:
    """The first failure of each section on each target."""
    failed = {(v.name, v.target): str(v) for v in reversed(verdicts) if comparison.fails(v)}
    return "\n".join(reversed(failed.values()))


class _Summary:
    """Verdicts travel on the reports, which is all that xdist brings back from its workers."""

    def __init__(self) -> None:
        self._counts: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        self._notes: dict[str, None] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if verdicts := _verdicts(item):
            report.offload_verdicts = [[v.name, v.target, v.status, v.detail.partition("\n")[0]] for v in verdicts]
            verdicts.clear()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, target, status, detail in getattr(report, "offload_verdicts", ()):
            self._counts[name][target]["skipped" if status == "missing" else status] += 1
            if status in ("missing", "refused"):
                self._notes[
                    f"{target} skipped: {detail}" if status == "missing" else f"{target} refused {name}: {detail}"
                ] = None

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._counts:
            return
        targets = list(dict.fromkeys(target for row in self._counts.values() for target in row))
        rows = [["section", *targets]]
        rows += [[name, *(_cell(row[target]) for target in targets)] for name, row in sorted(self._counts.items())]
        widths = [max(map(len, column)) for column in zip(*rows)]
        terminalreporter.section("offload: calls compared with plain Python")
        for row in rows:
            terminalreporter.line("   ".join(map(str.ljust, row, widths)).rstrip())
        for note in sorted(self._notes):
            terminalreporter.line(note)


def _cell(counts: Counter[str]) -> str:
    return ", ".join(status if status == "skipped" else f"{n} {status}" for status, n in sorted(counts.items())) or "-"
