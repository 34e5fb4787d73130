"""Calls to and from code that other tools compile: Numba's and C's."""
