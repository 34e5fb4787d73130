"""Random programs against plain Python.

The quick mode is seeded. For a long run, set OFFLOAD_FUZZ_EXAMPLES to the number of programs in each of the
OFFLOAD_FUZZ_SHARDS tests, and run those side by side with `pytest -n`.
"""

import os
import runpy
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from kit import difference
from random_programs import programs

import offload

LONG = int(os.environ.get("OFFLOAD_FUZZ_EXAMPLES", 0))
SHARDS = int(os.environ.get("OFFLOAD_FUZZ_SHARDS", 1))
SEED = int(os.environ.get("OFFLOAD_FUZZ_SEED", 0))
QUICK = {"cpu": 60, "opencl": 10, "cuda": 10}
PROGRAM_ERRORS = (ArithmeticError, IndexError, TypeError, ValueError)


def outcome(function, program, inputs):
    arguments, buffers = program.arguments(*inputs)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return (function(*arguments), buffers), None
        except (*PROGRAM_ERRORS, offload.RaceError) as error:
            return None, error


def hold_against_python(program, target, folder):
    path = folder / f"program_{len(list(folder.iterdir()))}.py"
    path.write_text(program.source)
    main = runpy.run_path(str(path))["main"]
    for inputs in program.inputs:
        want, expected = outcome(main.on("python"), program, inputs)
        got, error = outcome(main.on(target), program, inputs)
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
    if target not in offload.available_targets():
        pytest.skip(f"{target} does not run here")

    @seed(1000 * SEED + shard)
    @settings(
        max_examples=LONG or QUICK[target],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, *[Phase.shrink] * (target == "cpu")],
        report_multiple_bugs=False,
    )
    @given(programs())
    def check(program):
        hold_against_python(program, target, tmp_path)

    check()
