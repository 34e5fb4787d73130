"""The builtins, `math`, `cmath` and NumPy, as entries of one registry."""
