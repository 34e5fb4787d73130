"""How long the tests of random programs run.

The quick mode is seeded. For a long run, set OFFLOAD_FUZZ_EXAMPLES to the number of programs in each of the
OFFLOAD_FUZZ_SHARDS tests, and run those side by side with `pytest -n`. OFFLOAD_FUZZ_SEED gives other programs.
"""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, note, seed, settings
from hypothesis import strategies as st

import offload

LONG = int(os.environ.get("OFFLOAD_FUZZ_EXAMPLES", 0))
SHARDS = int(os.environ.get("OFFLOAD_FUZZ_SHARDS", 1))
SEED = int(os.environ.get("OFFLOAD_FUZZ_SEED", 0))


def program_count(target, quick):
    """`quick` has each target's count in the quick mode. Skips the test if the target does not run here."""
    if target not in offload.available_targets():
        pytest.skip(f"{target} does not run here")
    return LONG or quick[target]


def seeded(shard, count, shrink=False):
    """Hypothesis's settings, for the same programs on every run."""
    chosen = settings(
        max_examples=count,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, *[Phase.shrink] * shrink],
        report_multiple_bugs=False,
    )
    return lambda test: seed(1000 * SEED + shard)(chosen(test))


def hold_programs(write, hold, folder, shard, count):
    """Call `hold(path)` for each of `count` files, whose source is `write(random)`."""

    @seeded(shard, count)
    @given(st.randoms(use_true_random=True))
    def check(random):
        path = folder / f"program_{len(list(folder.iterdir()))}.py"
        path.write_text(source := write(random))
        note(source)
        hold(path)

    check()
