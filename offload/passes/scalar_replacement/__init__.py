"""Scalar replacement: keeping array elements in variables."""
