"""Sections that other machine code calls: C through `c_function`, and Numba through its own types."""
