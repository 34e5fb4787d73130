"""PyTorch's tensors and JAX's arrays, whose operators and methods mean what their own library says.

    x.std()                 is NumPy's `std(ddof=1)` if `x` is PyTorch's
    weights32 * counts64    is float32, where NumPy's would be float64

Such an array, and each number taken from it, carries a `Kind`. An operation on it is tried on small samples, for the
library to name the type of the result, and is then lowered as NumPy's operation on that type.
"""
