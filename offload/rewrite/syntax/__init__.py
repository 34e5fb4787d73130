"""Lowering Python's expressions and statements."""
