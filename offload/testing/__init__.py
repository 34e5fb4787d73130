"""Holding compiled code to plain Python. `docs/testing.md` describes it, and the pytest plugin."""

from offload.testing.comparison import compare

__all__ = ["compare"]
