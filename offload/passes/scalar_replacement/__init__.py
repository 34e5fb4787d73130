"""Scalar replacement: keeping array elements in variables. `promotion` is the mechanism, and the rest are policies."""
