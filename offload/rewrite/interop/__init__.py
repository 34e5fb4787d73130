"""Calls to and from code that other tools compile: Numba's and C's.

A `Foreign` statement calls machine code at an address that the binder reads, so no cache holds an address.
`offload.runtime.interop` serves the other direction. Its entries take the GIL only for an error, for arrays that
overlap, or if the section has a step in Python.
"""
