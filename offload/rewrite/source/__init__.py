"""A function's source, before any types are known."""
