"""A function of the user's, broadcast over arrays: `np.vectorize`, and the loops round a generalised ufunc."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.context import Context
from offload.rewrite.core import views
from offload.rewrite.core.values import Constant, DType, Object, Tuple, Value, View

Core = Sequence[str]


def _settings(function: Any) -> Any:
    return function.otypes, bool(function.excluded or function.cache or function.signature)


def call_vectorized(cx: Context, function: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    ref = function.ref if isinstance(function, Object) else cx.binding.constant(function.value)  # type: ignore[attr-defined]
    assert ref
    otypes, is_unusual = settings = _settings(ref.value)
    cx.binding.guard("{}({}) == {}", _settings, ref, settings)
    if is_unusual or keywords or not args or (otypes and (len(otypes) > 1 or np.dtype(otypes[0]).kind not in "biufc")):
        cx.refuse("this use of `np.vectorize` cannot be compiled", "pass arrays by position, for one array of numbers")
    rule = cx.read_global(cx.binding.read("{}.pyfunc", ref), "pyfunc")
    arrays = [elementwise.as_array(cx, arg) for arg in args]
    shape = elementwise.broadcast_shapes(cx, *(array.shape for array in arrays))
    wide = [elementwise.stretch(cx, array, shape) for array in arrays]

    def fill(sample: Value) -> Value:
        if not isinstance(sample, View) or sample.rank or sample.dtype.kind not in "biufc":
            cx.refuse("only a function that gives one number can be compiled under `np.vectorize`", "write the loop")
        result = memory_order.allocate(cx, sample.dtype, shape, lambda case: case.iterated(*wide))

        def element(index: tuple[Expr, ...]) -> None:
            cx.run(_apply, rule, views.at(result, index), *(views.at(array, index) for array in wide))

        cx.nest(shape, element, ir.Order.SEQUENTIAL)
        return result

    first = cx.run(np.empty, Tuple(()), Constant(np.dtype(otypes[0]))) if otypes else cx.run(_first, rule, *arrays)
    return cx.each(first, fill)


def _first(rule: Any, *arrays: Any) -> Any:
    """NumPy takes the dtype from one more call, on the first elements."""
    if any([array.size == 0 for array in arrays]):
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    result = rule(*[array[(0,) * array.ndim] for array in arrays])
    return None if isinstance(result, tuple) else np.asarray(result)


def _apply(rule: Any, out: Any, *elements: Any) -> None:
    out[()] = rule(*[element[()].item() for element in elements])


def as_core(cx: Context, core: View, is_array: bool) -> Value:
    """A kernel takes a single number as itself, or as an array of one."""
    if not is_array:
        return views.load(cx, core)
    return core if core.rank else replace(core, shape=(ops.ONE,), steps=(core.still,))


def generalised(
    cx: Context,
    kernel: Callable[[Sequence[View]], None],
    inputs: Sequence[Core],
    outputs: Sequence[Core],
    given: Sequence[View],
    dtypes: Sequence[DType],
) -> Value:
    """Call `kernel` on the core axes of the operands, for each index of the others. Outputs may be `given` too."""
    lengths: dict[str, Expr] = {}
    cores, written = (*inputs, *outputs), given[len(inputs) :]
    for array, core in zip(given, cores):
        if array.rank < len(core):
            cx.fail(ValueError, "an operand does not have enough dimensions for the gufunc's signature")
        for name, length in zip(core, array.shape[array.rank - len(core) :]):
            text = f"an operand has a mismatch in its core dimension {name} (size {{}} is different from {{}})"
            cx.check(ops.eq(length, known := lengths.setdefault(name, length)), ValueError, text, length, known)
    outer = elementwise.broadcast_shapes(cx, *(x.shape[: x.rank - len(core)] for x, core in zip(given, cores)))
    if any(x.dtype != dtype for x, dtype in zip(written, dtypes[len(inputs) :])) or set().union(*cores) - {*lengths}:
        cx.refuse("these outputs of a gufunc cannot be compiled", "pass them, with the dtypes of its signature")
    shapes = [(*outer, *map(lengths.__getitem__, core)) for core in cores]
    for array, shape in zip(written, shapes[len(inputs) :]):
        views.check_writable(cx, array)
        fits = ops.and_(*map(ops.eq, array.shape, shape)) if array.rank == len(shape) else ops.FALSE
        cx.check(fits, ValueError, "an output operand does not match the broadcast shape")
    # NumPy copies an input that an output overlaps.
    shared = {array.base.buffer for array in written}
    operands = [
        elementwise.stretch(
            cx, elementwise.copy(cx, x, dtype) if x.dtype != dtype or x.base.buffer in shared else x, shape
        )
        for x, dtype, shape in zip(given[: len(inputs)], dtypes, shapes)
    ]
    results = written or [views.allocate(cx, *each) for each in list(zip(dtypes, shapes))[len(inputs) :]]
    cx.nest(outer, lambda index: kernel([views.at(x, index) for x in (*operands, *results)]), ir.Order.SEQUENTIAL)
    values = results if written else [views.element(cx, result) for result in results]
    return values[0] if len(values) == 1 else Tuple(tuple(values))
