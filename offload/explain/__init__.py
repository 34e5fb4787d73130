"""Showing a section's graph, and what the compiler makes of it. `docs/reference/explain.md` describes it."""

from offload.explain.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
