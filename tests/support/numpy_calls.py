"""At least one way to call each NumPy function, method and operator that compiles, for `test_conformance.py`.

In a call, `a`, `b` and `mask` are arrays of one shape, `v` is a vector of three, `q` a square matrix, and `s` a NumPy
scalar. `i` and `j` are a vector and a matrix of indices. `n` is 2 and `x` is 0.5.
"""

import numpy as np

from offload.rewrite.core import registry
from offload.rewrite.library.numpy import catalogue

registry.load()


def each(names, *forms):
    return [form.replace("$", name) for name in names.split() for form in forms]


def split(text):
    return [call.strip() for line in text.splitlines() for call in line.split("  ") if call.strip()]


def ufunc_calls():
    ufuncs = {f.__name__: f for f in vars(np).values() if isinstance(f, np.ufunc) and f is not np.isnat}
    for name, ufunc in sorted(ufuncs.items()):
        if ufunc.signature:
            yield from each(name, "np.$(a, b)", "np.$(a, v)")
        elif ufunc.nin == 1:
            yield from each(name, "np.$(a)", "np.$(s)", *["np.$(a, out=b)"] * (ufunc.nout == 1))
        else:
            yield from each(name, "np.$(a, b)", "np.$(a, n)", "np.$(s, a)")
            yield from each(name, "np.$.accumulate(a)", "np.$(a, b, out=a)") * (ufunc.nout == 1)
            # With AVX-512, NumPy's own `reduce` skips elements for these two.
            yield from each(name, "np.$.reduce(a)") * (ufunc.nout == 1 and name not in ("arctan2", "power"))


OPERATORS = [
    *each("+ - * / // % ** << >> & | ^", "a $ b", "a $ 2", "a $ n", "x $ a", "a $ s", "a $= b; a", "a $= 2; a"),
    *each("< <= > >= == !=", "a $ b", "a $ x", "s $ a"),
    *each("- + ~", "$a", "$s"),
    *split("abs(a)  a @ b  a @ v  v @ a  a @= q; a"),
    *split("a ** 0.5  a ** x  (a / 2) ** -1  a ** 1  a ** 0  a ** 2.0  s ** 2"),
]

SUBSCRIPTS = split("""
    a[...]  a[()]  a[0]  a[-1, ...]  a[::-1]  a[:, ::2]  a[None]  a[..., None, :]  a[1:, :n]  a[n:n]  a[i]  a[j]
    a[:, i]  a[:, j]  a[..., i]  a[i, i]  a[j, j]  a[i, :, i]  a[:, i, i]  a[0, :, i]  a[None, i]  a[[0, 1]]  a[mask]
    a[:, mask[0]]  a[mask[:, 0]]  a[..., a.sum(0) != 0]  a[np.ix_(i, i)]  a[j.T]  a[:, i[:1]]  a[...] = b  a[0] = s
    a[::-1] = a  a[i] = n  a[:, i] = x  a[mask] = s  a[mask] = b[mask]  a[i] += 1
""")

# What a layout goes through on its way to showing.
CHAINS = split("""
    a + b[0]  a + b[..., :1]  a.T + b.T  a[:, None] * b  a[..., None] * v  a[:i[0] + 1] + b[:i[1] + 1]  (a + 1).T * 2
    (a + b).sum(0) * 2  a[:, i] * 2  a[:, i] + b[:, i]  np.sqrt(a[:, i] * 1.0).T  a.reshape(-1, 2) * 2  a[::n].T + 1
    c = a if mask.any() else b; c * 2  c = a if mask.any() else a.T; c + 1
    c = a.T if mask.any() else b.T * 1; c.copy("K")  c = a + b; c.ravel()[:1] = 0; c
    c = a[:, i]; c.reshape(-1)[:1] = 0; c  c = a.sum(0); c.T.ravel()[:1] = 0; c
    c = a[:, i]; np.ascontiguousarray(c)[...] = 0; c  c = np.stack((a, b)); np.asfortranarray(c)[...] = 0; c
    c = np.sort(a); c.ravel()[:1] = 0; c  c = np.nonzero(a)[0]; c.ravel()[:1] = 7; c  np.sort(a + b) * 2
    [a * k for k in range(n)]  [(a + b) * k for k in range(i[0] + 1)][0]  np.asarray(a) is a  a.conj() is a
    np.lib.stride_tricks.sliding_window_view(a, 2, 0) * 2  np.broadcast_to(a, (2, *a.shape)).astype(np.float32)
    np.diagonal(a) + 1  a.real * 2  a.imag.copy("K")  a.view(a.dtype).T + 1
""") + [
    "c = a\nfor _ in range(n): c = c + c\nc",
    "c = a * 1\nfor _ in range(i[0]): c = np.roll(c, 1, 0) * b.astype(a.dtype)\nc",
    "c, d = a * 1, np.zeros(a.shape, (a * 1).dtype)\nfor _ in range(i[0]): c, d = d + c, c\nc, d",
]

STEPS = split("""
    $.T  $ * 2  $[::-1]  $[..., ::2]  $[::n]  $[:, i]  $[i]  $[None]  $[..., None]  $[:i[0] + 1]  $[..., :i[1] + 1]
    $.sum(0)  $.var(0)  $.max(-1, keepdims=True)  $.cumsum(-1)  np.array($)  np.roll($, 1, 0)  $.swapaxes(0, 1)
    np.moveaxis($, 0, -1)  $.reshape(-1, 2)  $.reshape(2, -1, 1)  $.ravel()  np.sort($)  np.ascontiguousarray($)
    np.asfortranarray($)  np.pad($, 1)  np.zeros_like($)  np.triu($)  np.diagonal($)  np.diff($)  np.tile($, i[0] + 1)
    np.broadcast_to($, (2, *$.shape))  np.lib.stride_tricks.sliding_window_view($, 2, 0)  $.real  $ if i[2] else $.T
    $ + %  $ * %  np.where(mask, $, %)  np.concatenate(($, %))  np.stack(($, %), 1)  np.maximum($, %)  $ @ %
""")


def random_chain(rng, depth=3):
    if not depth:
        return rng.choice(("a", "b", "(a * 1.0)"))
    first, second = random_chain(rng, depth - 1), random_chain(rng, rng.randrange(depth))
    return f"({rng.choice(STEPS).replace('$', first).replace('%', second)})"


REDUCTIONS = [
    *each(
        "sum prod min max any all mean var std argmin argmax cumsum cumprod", "np.$(a)", "np.$(a, 0)", "a.$(axis=-1)"
    ),
    *each("sum min any mean std argmax", "a.$(1, keepdims=True)", "s.$()"),
    *each("amin amax ptp nansum count_nonzero", "np.$(a)", "np.$(a, axis=1)"),
    *split("""
        a.sum((0, 2))  a.sum(())  a.sum(0, dtype=np.float32)  a.sum(0, out=b[0])  a.sum(0, where=mask)
        a.max(0, initial=1)  a.all(0, where=mask)  a.cumsum(0, out=b)  a.mean(0, np.float32)  a.var(0, ddof=1)
        a.mean(0, out=b[0])  np.add.outer(a, v)  np.less.outer(v, a)  np.add.at(a, i, 1)  np.maximum.at(a, (j,), s)
        np.add.reduceat(a, i)  np.add(a, b, out=a, where=mask)  np.add(a, b, dtype=np.float32)
        np.add(a, b, out=b, casting="unsafe")  np.add(a, b, order="F")  np.trace(a)  a.trace(1)  np.linalg.norm(a)
        np.linalg.norm(a, axis=0)  np.linalg.norm(a, 1)  np.linalg.norm(a, np.inf, -1)  np.linalg.norm(q, 2)
    """),
]

CREATION = [
    *each("bool int8 int16 int32 int64 longlong uint8 uint16 uint32 uint64 ulonglong", "np.$(a)", "np.$(s)"),
    *each("float16 float32 float64 complex64 complex128", "np.$(a)", "np.$(s)"),
    *each("n 1::2 i j mask.ravel()", "a.flat[$]", "c = a.copy('K'); c.flat[$] = s; c"),
    *each("u1 i4 c8 >i2", "a.view('$')"),
    *each("datetime64 timedelta64", "np.$(n, 's')", "np.$('NaT', 'D')", "np.isnat(i.astype(np.$(0, 'h').dtype))"),
    *each(
        "zeros ones", "np.$(a.shape, a.dtype)", "np.$(a.shape, order='F')", "np.$_like(a)", "np.$_like(a, order='C')"
    ),
    *each("np.empty(a.shape) np.empty_like(a) np.ndarray(a.shape,a.dtype)", "c = $; c[...] = 0; c"),
    *each("array asarray asanyarray copy", "np.$(a)", "np.$(s)", "np.$(a, order='C')", "np.$(a, order='F')"),
    *each("copy zeros_like", "np.$(a, order='A')"),
    *each("array asarray ascontiguousarray asfortranarray", "np.$(a, np.float32)", "np.$((a, b))", "np.$(a, b.dtype)"),
    *split("""
        np.ascontiguousarray(a)  np.asfortranarray(a)  np.array(a, copy=False)  np.array(a, copy=None, ndmin=3)
        np.array(a, ndmin=2)  np.asarray(a, order="C", copy=False)  np.array([s, n])  np.zeros_like(a, shape=(2, 3))
        np.full(a.shape, s)  np.full(a.shape, a)  np.full_like(a, n)  np.full_like(a, x, np.float32)  a.fill(s)
        a.copy()  a.copy("F")  a.copy("K")  s.copy()  a.astype(b.dtype)  a.astype(b.dtype, copy=False)
        s.astype(b.dtype)  a.astype(b.dtype, "C")  a.astype(b.dtype, casting="safe")  np.astype(a, b.dtype)  a.tolist()
        a.item()  a.item(0)  np.arange(s)  np.arange(1, 3, x)  np.arange(n, dtype=a.dtype)  np.linspace(0, s, 3)
        np.linspace(a, b, 3)  np.linspace(x, n, 4, False, True)  np.eye(n, 3, 1, a.dtype)  np.identity(n)
        np.tri(3, n, dtype=a.dtype)  np.meshgrid(v, i)  np.meshgrid(v, i, v, indexing="ij")
        np.meshgrid(a, v, sparse=True)  np.indices(a.shape)  np.fromfunction(lambda r, c: r + c, (n, 3))
        np.fromiter((e for e in v), b.dtype)  np.mgrid[:n, :3]  np.ogrid[:n, :3]  np.r_[a, b]  np.c_[a, b]
        for k in np.ndindex(a.shape): a[k] = n  for k, e in np.ndenumerate(a): b[k] = e
    """),
]

VIEWS = [
    *each("T mT real imag shape ndim size dtype itemsize nbytes", "a.$"),
    *each("T real imag shape size", "s.$"),
    *each("real imag shape ndim size transpose matrix_transpose linalg.matrix_transpose squeeze ravel", "np.$(a)"),
    *each("flip flipud fliplr rot90 diagonal linalg.diagonal diag unstack trim_zeros", "np.$(a)"),
    *each("atleast_1d atleast_2d atleast_3d", "np.$(a)", "np.$(a, s)"),
    *each("conj conjugate transpose squeeze ravel flatten diagonal view", "a.$()"),
    *each("conj transpose squeeze ravel flatten", "s.$()"),
    *each("split array_split hsplit vsplit dsplit", "np.$(a, 2)", "np.$(a, [1])"),
    *split("""
        a.conj(b)  a.ravel("F")  a.flatten("F")  a.reshape(-1)  a.reshape(a.shape)  a.reshape(a.shape[::-1])
        a.reshape(2, -1)  np.reshape(a, (-1, 2), order="F")  a.reshape(1, -1, 1)  a.transpose(1, 0, 2)
        a.swapaxes(0, -1)
        np.swapaxes(a, 0, 0)  np.moveaxis(a, 0, -1)  np.rollaxis(a, -1)  np.expand_dims(a, (0, -1))  a.squeeze(0)
        np.flip(a, 0)  np.rot90(a, n)  np.rot90(a, 4)  a.diagonal(1)  a.view(np.int64)  a.view(np.float32)
        np.size(a, 0)  np.broadcast_to(a, (2, *a.shape))  np.broadcast_to(a, a.shape)  np.broadcast_arrays(a, b)
        np.broadcast_arrays(a, v)  np.broadcast_shapes(a.shape, v.shape)
        np.lib.stride_tricks.sliding_window_view(a, 2, -1)  np.ix_(i, v)
    """),
]

QUESTIONS = split("""
    np.dtype(a.dtype)  np.finfo(a.dtype).eps  np.iinfo(a.dtype).min  np.result_type(a, b, x)  np.isscalar(a)
    np.isscalar(s)  np.promote_types(a.dtype, b.dtype)  np.can_cast(a.dtype, b.dtype)
    np.issubdtype(a.dtype, np.integer)  np.iscomplexobj(a)  np.isrealobj(a)  s.bit_count()  n.bit_length()
    x.is_integer()
""")

LOOPS = [
    *each("concatenate stack hstack vstack dstack column_stack", "np.$((a, b))", "np.$([a])"),
    *each("isclose allclose array_equal append dot vdot outer linalg.matmul", "np.$(a, b)", "np.$(a, v)", "np.$(a, s)"),
    *each("angle argwhere round nonzero flatnonzero where tril triu diff bincount histogram", "np.$(a)"),
    *split("""
        np.concatenate((a, b), -1)  np.concatenate((a, b), None)  np.concatenate((a, b[:1]), dtype=np.float64)
        np.stack((a, b), -1)  np.append(a, b, 0)  np.roll(a, 1)  np.roll(a, n, 0)  np.roll(a, (1, 1), (0, -1))
        np.repeat(a, n)  a.repeat(2, -1)  np.repeat(a, i[:1], 0)  np.tile(a, n)  np.tile(a, 1)  np.tile(a, (1, 1, 1, 1))
        np.diff(a, 0)  np.diff(a, axis=0, prepend=s)  np.pad(a, 1)  np.pad(a, (1, 0), constant_values=n)
        np.pad(a, 1, "edge")  np.diag(a, 1)  np.fill_diagonal(a, n)  np.take(a, i)  a.take(j, -1)  a.take(0, 0)
        a.compress(v != 0, -1)  np.take_along_axis(a, mask * 1, 0)  np.where(mask, a, b)  np.where(mask, a, x)
        np.where(s, n, x)  a.nonzero()  np.clip(a, 1, n)  a.clip(b, 3)  a.clip(max=x)  np.clip(a, 0, 1, b)
        np.clip(a, None, None)  np.copyto(a, b)  np.copyto(a, s, where=mask)  np.around(a, 1)  a.round(-1)
        a.round(0, b)  s.round()  np.angle(a, True)  a.dot(q)  np.dot(q, a, b)  a[:, :, None] @ b[..., None]
        np.bincount(i, v, 3)  np.histogram(a, 2, (0, 3), weights=b)  np.histogram(a, [0, 1, 3], density=True)
        np.piecewise(a, [mask], [1, lambda e: e + e])  np.apply_along_axis(np.sum, 0, a)
        np.apply_along_axis(np.cumsum, 0, a)  np.einsum("ij->ji", a)  np.einsum("ii->i", a)
        np.einsum("ij,kj->ik", a, b)  np.einsum("ij,ij->ij", a, b)  np.einsum("ijk,ijk->ki", a, b)
        np.einsum("ijk->ik", a)  np.einsum("ij,k", a, v)  np.einsum("ij,jk", a, q)  np.einsum("ijk,ljk->ilk", a, b)
        np.einsum("...i,...i", a, b)
    """),
]

SERIES = {"polynomial": "poly", "chebyshev": "cheb", "legendre": "leg", "hermite": "herm", "hermite_e": "herme"}
SERIES |= {"laguerre": "lag"}
SERIES_CALLS = split("""
    line(s, x)  add(v, i)  sub(v, i)  mul(v, i)  div(v, [1, 2])  mulx(v)  pow(v, n)  val(a, v)  der(a)  int(a)
    fromroots(v)  vander(a, n)  fit(i + [0, 2, 4], v, 1)  trim(v)  roots([x, 1, 2])  companion([x, 1, 2])
    val2d(a, b, q)  grid2d(v, v, q)  val3d(v, v, v, a)  grid3d(v, v, v, a)  vander2d(a, b, (1, 1))
    vander3d(v, v, v, (1, 1, 1))  valnd((a, b), q)  valfromroots(a, v)
    gauss(n)  weight(a / 9)  pts1(n)  pts2(n)  2poly(v)
""")


def series_calls():
    for module, prefix in SERIES.items():
        for call in (*(prefix + call for call in SERIES_CALLS), f"poly2{prefix}(v)"):
            if hasattr(getattr(np.polynomial, module), call.partition("(")[0]):
                yield f"np.polynomial.{module}.{call}"


NODES = [
    *each(
        "sort argsort median average nanmax nanmin nanmean nanmedian nanprod nanstd nanvar",
        "np.$(a)",
        "np.$(a, axis=0)",
    ),
    *each("nanargmax nanargmin nancumprod nancumsum unique packbits unpackbits gradient", "np.$(a)", "np.$(a, axis=1)"),
    *each("nanmax nanmean nanstd", "np.$(a, (0, 1), keepdims=True)", "np.$(np.where(mask, a, np.nan), 0)"),
    *each("wrap reflect symmetric mean", "np.pad(a, (n, 7), '$')"),
    *split("""
        np.gradient(a, s, axis=-1)  np.gradient(a, x, n, axis=(1, 0))  np.gradient(a, [0, 1, 3], axis=-1)
        np.median(a, -1)  np.median(a, n)
        np.trapezoid(a, b, axis=0)  np.trapezoid(a, v)  np.average(a, 0, b)  np.average(a, -1, v)  np.nanvar(a, ddof=n)
    """),
    *each("corrcoef cov diagflat ediff1d fix i0 iscomplex isneginf isposinf isreal lexsort nan_to_num sinc", "np.$(a)"),
    *each("sort_complex trapezoid unwrap unique_all unique_counts unique_inverse unique_values", "np.$(a)"),
    *each("histogram_bin_edges histogramdd diag_indices_from tril_indices_from triu_indices_from vander", "np.$(a)"),
    *each("poly polyder polyint roots", "np.$(v)"),
    *each(
        "bartlett blackman hamming hanning diag_indices tril_indices triu_indices fft.fftfreq fft.rfftfreq", "np.$(n)"
    ),
    *each("array_equiv cross inner intersect1d isin kron setdiff1d setxor1d union1d extract tensordot", "np.$(a, b)"),
    *each("convolve correlate polyadd polydiv polymul polysub polyval searchsorted histogram2d", "np.$(v, a)"),
    *each("percentile quantile nanpercentile nanquantile", "np.$(a, x)", "np.$(a, [0.25, 1], 0)"),
    *each("cumulative_sum cumulative_prod", "np.$(a, axis=0)"),
    *each("fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn", "np.fft.$(a)"),
    *each("inv pinv det slogdet cholesky eig eigh eigvals eigvalsh svd svdvals qr cond matrix_rank", "np.linalg.$(q)"),
    *each("inv det svd matrix_norm vector_norm trace", "np.linalg.$(a)"),
    *each("cross outer tensordot vecdot", "np.linalg.$(a, b)"),
    *each("sqrt log log2 log10 arccos arcsin arctanh", "np.emath.$(a)"),
    *split("""
        np.fft.fft(a, axis=0)  np.fft.fftshift(a)  np.fft.ifftshift(a, 0)  np.emath.logn(n, a)  np.emath.power(a, n)
        np.linalg.solve(q, v)  np.linalg.solve(q * 0, v)  np.linalg.inv(q * 0)  np.linalg.cholesky(q * 0)
        np.linalg.lstsq(q, v)  np.linalg.matrix_power(q, 3)  np.linalg.matrix_power(q, n - 1)  np.linalg.tensorinv(q, 1)
        np.linalg.tensorsolve(q, v)  np.linalg.multi_dot([q, q, v])  np.argpartition(a, 1)  np.partition(a, 1, 0)
        a.argpartition(0)  a.partition(1)  a.sort()  a.argsort(kind="stable")  np.sort(v).searchsorted(a, "right")
        (mask * 1).choose([a, b])  np.choose(i, [v, v])  np.compress(v != 0, a, -1)  np.block([a, b])
        np.delete(a, 0, 0)  np.delete(a, i, -1)  np.delete(a, [0, 1], 1)  np.insert(a, 1, n, 0)  np.digitize(a, [0, 2])
        np.kaiser(3, x)  np.geomspace(1, n, 3)  np.logspace(a, b, 2)  np.interp(a, [0, 1, 3], v)
        np.polyfit([0, 1, 3], v, 1)  np.ravel_multi_index((j, j), (3, 3))  np.unravel_index(j, (2, 2))
        np.resize(a, (2, 4))  np.average(a, weights=b)  np.select([mask, a != 0], [a, b])  np.select([mask], [a], x)
        np.nan_to_num(a, nan=x)  np.cross(a, v)
    """),
    *series_calls(),
]

CALLS = [*ufunc_calls(), *OPERATORS, *SUBSCRIPTS, *CHAINS, *REDUCTIONS, *CREATION, *VIEWS, *QUESTIONS, *LOOPS, *NODES]

# It takes a function, which a library node cannot be given.
UNCALLABLE = {np.polynomial.chebyshev.chebinterpolate}


def registered_functions():
    own = {function for function in registry.FUNCTIONS if registry.is_numpy(function) or function in np.ScalarType}
    return {f for f in own | catalogue.library_functions().keys() if f.__class__ is not type or f.__module__ == "numpy"}
