"""Holding compiled code to plain Python. `docs/reference/testing.md` describes it, and the pytest plugin."""

from offload.testing.comparison import compare

__all__ = ["compare"]
