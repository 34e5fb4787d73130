"""Artifacts go to another process, and run there as the sections do here."""

import json
import os
import pickle
import sys
from pathlib import Path

import artifact_kit
import pytest

from offload import artifact, available_targets, driver, host, section

LOADER = """
import json, sys
from pathlib import Path

from artifact_kit import SAMPLES, observed
from offload import artifact, driver
from offload.ir.report import Report

# Nothing can be lowered, and no pass can run.
driver.lower = Report.__init__ = None


def run(number):
    function, _, make = SAMPLES[int(number)]
    loaded, runners = artifact.loads(Path(number).read_bytes(), function), []

    def call(*arguments):
        runners[:] = runners or [loaded.link()]
        return runners[0].run(*runners[0].bind(*arguments))

    *served, other = make()
    return observed(call, served), loaded.guards(*other)


print(json.dumps([run(number) for number in sys.argv[1:]]))
"""


def dumped(function, *arguments, target="cpu"):
    return artifact.dumps(driver.start(function, arguments, target).artifact(), function)


def called(data, function, *arguments):
    runner = artifact.loads(data, function).link()
    return (bound := runner.bind(*arguments)) and runner.run(*bound)


@pytest.mark.parametrize("target", ["cpu", "opencl", "fpga"])
def test_another_process_runs_them_without_compiling(target, script, tmp_path):
    if target not in available_targets():
        pytest.skip(f"no {target} device")
    expected = {}
    for number, (function, own, make) in enumerate(artifact_kit.SAMPLES):
        if own == target:
            (tmp_path / str(number)).write_bytes(dumped(function, *make()[0], target=target))
            expected[str(number)] = [artifact_kit.observed(function.on(target), make()[:-1]), None]
    path = os.pathsep.join([str(Path(artifact_kit.__file__).parent), *sys.path])
    assert json.loads(script(LOADER)("main.py", *expected, PYTHONPATH=path).output()) == list(expected.values())


def test_guards_follow_globals_and_helpers(monkeypatch):
    numbers = artifact_kit.numbers
    data = dumped(numbers, 1, 1.5)
    monkeypatch.setattr(artifact_kit, "SCALE", 4.0)
    assert called(data, numbers, 1, 1.5)[1] == 6.0
    monkeypatch.setattr(artifact_kit, "TABLE", (artifact_kit.TABLE[0], lambda x: x))
    assert called(data, numbers, 1, 1.5) is None


def test_guards_see_a_builtin_that_is_replaced(monkeypatch):
    loaded = artifact.loads(dumped(artifact_kit.numbers, 1, 1.5), artifact_kit.numbers)
    assert loaded.guards(1, 1.5)
    monkeypatch.setattr("builtins.complex", max)
    assert loaded.guards(1, 1.5) is None


def adding(step):
    def helper(x):
        return x + step

    return section(lambda x: helper(x))


def test_a_closure_is_loaded_for_another_of_its_kind():
    assert called(dumped(adding(1), 5), adding(10), 5) == 15


def test_what_has_no_name_is_refused():
    @host
    def local():
        pass

    @section
    def calls_it():
        local()

    with pytest.raises(pickle.PicklingError, match="local"):
        dumped(calls_it)
