"""Bounds-check elimination: `early` hoists checks out of loops, and `versions` makes copies without them."""

from offload.passes.checks.remaining import merge_checks
from offload.passes.checks.versions import hoist_checks

__all__ = ["hoist_checks", "merge_checks"]
