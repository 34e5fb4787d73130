"""Arithmetic on single numbers, as Python and as NumPy do it."""
