"""From Python source and live values to typed IR. Python's semantics are settled here, once."""
