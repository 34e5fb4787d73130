"""Random programs against plain Python. `fuzz_kit` describes longer runs."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from fuzz_kit import SHARDS, program_count, seeded
from hypothesis import given
from kit import difference, outcome
from random_programs import programs

import offload

QUICK = {"cpu": 60, "opencl": 10, "cuda": 10}
PROGRAM_ERRORS = (ArithmeticError, IndexError, TypeError, ValueError)


@np.errstate(all="ignore")
def run(function, program, inputs):
    """In place of the arguments, the outcome has the whole buffers that they are views of."""
    arguments, buffers = program.arguments(*inputs)
    return replace(outcome(function, arguments, (*PROGRAM_ERRORS, offload.RaceError), quiet=True), arguments=buffers)


def hold_against_python(program, target, folder):
    path = folder / f"program_{len(list(folder.iterdir()))}.py"
    path.write_text(program.source)
    main = runpy.run_path(str(path))["main"]
    for inputs in program.inputs:
        want, got = run(main.on("python"), program, inputs), run(main.on(target), program, inputs)
        expected, error = want.error, got.error
        if isinstance(error, offload.RaceError):
            assert program.may_race, error
        elif expected:
            assert error, f"{inputs}: want {expected!r}"
        elif error:
            assert isinstance(error, OverflowError) and "64 bits" in str(error), f"{inputs}: {error}"
        else:
            assert difference(got, want, 0.0) is None, inputs


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("target", QUICK)
def test_random_programs(target, shard, tmp_path):
    @seeded(shard, program_count(target, QUICK), shrink=target == "cpu")
    @given(programs())
    def check(program):
        hold_against_python(program, target, tmp_path)

    check()
