"""The passes that every target's program goes through, in order."""

from offload.ir.report import Pass
from offload.passes.checks import hoist_checks, merge_checks
from offload.passes.fuse import fuse
from offload.passes.fuse.views import prefer_copies
from offload.passes.interchange import interchange_loops
from offload.passes.interior import split_interiors
from offload.passes.lockstep import expect_lockstep
from offload.passes.parallelise.appends import hide_appends, order_appends
from offload.passes.parallelise.decisions import parallelise
from offload.passes.parallelise.huge_terms import defer_huge_terms
from offload.passes.parallelise.raises import inspect_raises
from offload.passes.progress import pace_loops
from offload.passes.scalar_replacement.licm import licm, licm_in_parallel_loops
from offload.passes.scalar_replacement.mem2reg import mem2reg
from offload.passes.scalar_replacement.predictive_commoning import predictive_commoning
from offload.passes.simplify.jump_threading import jump_threading
from offload.passes.simplify.outlined import simplify_outlined
from offload.passes.simplify.simplifier import simplify
from offload.passes.simplify.strength_reduction import strength_reduction
from offload.passes.simplify.value_ranges import narrow_integers
from offload.passes.tasks.declarations import check_declarations
from offload.passes.tasks.exposure import expose_arrays
from offload.passes.tiling import tile_hinted_loops
from offload.passes.unroll import unroll

COMMON: list[Pass] = [
    check_declarations,
    expose_arrays,
    prefer_copies,
    simplify_outlined,
    simplify,
    jump_threading,
    narrow_integers,
    simplify,
    fuse,
    hoist_checks,
    simplify,
    inspect_raises,
    simplify,
    hide_appends,
    parallelise,
    order_appends,
    pace_loops,
    interchange_loops,
    tile_hinted_loops,
    defer_huge_terms,
    # These follow `parallelise`, which must see each race and each reduction as the user wrote it.
    unroll,
    mem2reg,
    simplify,
    strength_reduction,
    licm,
    predictive_commoning,
    simplify,
    merge_checks,
]

# A cluster cuts the program where each loop has its verdict, and each piece then takes the remaining passes.
TO_VERDICTS, AFTER_VERDICTS = COMMON[: COMMON.index(interchange_loops)], COMMON[COMMON.index(interchange_loops) :]

# For a target that runs inner loops in SIMD lanes to put before its own passes.
FOR_SIMD: list[Pass] = [
    expect_lockstep,
    licm_in_parallel_loops,
    simplify,
    split_interiors,
    simplify,
    unroll,
    predictive_commoning,
    simplify,
]
