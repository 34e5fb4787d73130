"""The NumPy functions that run as library nodes, and the way out for those that cannot run at all.

A function is listed only if it is pure, because it is called on sample arrays while compiling.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

PURE = """
    argpartition argsort array_equiv average bartlett blackman block choose compress convolve corrcoef correlate cov
    cross cumulative_prod cumulative_sum delete diag_indices diag_indices_from diagflat digitize ediff1d einsum extract
    fix geomspace hamming hanning histogram2d histogram_bin_edges histogramdd i0 inner insert interp
    intersect1d iscomplex isin isneginf isposinf isreal kaiser kron lexsort logspace median nan_to_num nanargmax
    nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanprod nanquantile nanstd nanvar
    packbits partition percentile poly polyadd polyder polydiv polyfit polyint polymul polysub polyval quantile
    ravel_multi_index resize roots searchsorted select setdiff1d setxor1d sinc sort sort_complex tensordot trapezoid
    tril_indices tril_indices_from triu_indices triu_indices_from union1d unique unique_all unique_counts unique_inverse
    unique_values unpackbits unravel_index unwrap vander
"""
_SERIES = ("polynomial", "chebyshev", "legendre", "hermite", "hermite_e", "laguerre")
PURE_MODULES = ("fft", "linalg", "emath", *(f"polynomial.{series}" for series in _SERIES))

# Where CuPy has these, it gives NumPy's answer. Of the rest, some leave a choice (the signs of eigenvectors, the order
# of ties), some raise on data that CuPy accepts (a singular matrix, an index out of range), and some use another
# method (`convolve`; `irfft` of a spectrum that is not symmetric).
ALIKE_IN_CUPY = """
    corrcoef cov cross einsum gradient inner isin kron nancumsum nanmax nanmean nanmin nanstd nanvar sort tensordot
    fft.fft fft.fft2 fft.fftn fft.fftshift fft.ifft fft.ifft2 fft.ifftn fft.ifftshift fft.rfft fft.rfft2 fft.rfftn
    linalg.multi_dot
"""

_HOST = "call it outside the section, or from a `@host` function"
WAYS_OUT = {
    "apply_over_axes": "pass a tuple as `axis`",
    "as_strided": "use slices, or `sliding_window_view`",
    "errstate": "use it directly in a `with` statement",
    "frompyfunc": "call the function in a loop",
    "nditer": "loop over `parallel_loop(a.shape)` or `loop(a.shape)`",
    "place": "assign to `a[mask]`",
    "put": "assign to `a[indices]`",
    "put_along_axis": "assign through index arrays",
    "putmask": "assign to `a[mask]`",
    "vectorize": "make it outside the section, which can then call it",
}


def _entries() -> Iterator[tuple[Any, str]]:
    yield from ((getattr(np, name), f"np.{name}") for name in PURE.split() if hasattr(np, name))
    for path in PURE_MODULES:
        module = attrgetter(path)(np)
        found = ((getattr(module, name), f"np.{path}.{name}") for name in module.__all__)
        yield from (entry for entry in found if callable(entry[0]) and not isinstance(entry[0], type))


@cache
def library_functions() -> dict[Any, str]:
    """The name of each, as users write it."""
    return dict(_entries())


def is_alike_in_cupy(name: str, keywords: Mapping[str, Any]) -> bool:
    is_stable = keywords.get("stable") or keywords.get("kind") in ("stable", "mergesort")
    return name.removeprefix("np.") in ALIKE_IN_CUPY.split() or bool(name == "np.argsort" and is_stable)


def name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"np.{owner.__name__}.{function.__name__}"
    name = getattr(function, "__name__", type(function).__name__)
    if hasattr(function, "__objclass__"):
        return f"{function.__objclass__.__name__}.{name}"
    is_foreign = isinstance(function, np.ufunc) and getattr(np, name, None) is not function
    return library_functions().get(function, name if is_foreign else f"np.{name}")


def way_out(function: Any) -> str:
    return WAYS_OUT.get(getattr(function, "__name__", ""), _HOST)
