"""Abstract values, and emitting IR for them."""
