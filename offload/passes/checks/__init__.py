"""Takes checks out of hot loops: `early` raises before the loop, `versions` guards a bare copy of it."""

from offload.passes.checks.remaining import merge_checks
from offload.passes.checks.versions import hoist_checks

__all__ = ["hoist_checks", "merge_checks"]
