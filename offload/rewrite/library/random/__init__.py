"""The generators of `numpy.random` and `random`."""
