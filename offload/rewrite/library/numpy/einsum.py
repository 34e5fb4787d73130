"""`np.einsum` as views, or as loops that fuse and run in parallel. Its rarer forms are library nodes."""

import re

import numpy as np

from offload.ir import ops
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.arrays.elementwise import Index
from offload.rewrite.context import Context
from offload.rewrite.core import strides, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import Constant, Scalar, Value, View
from offload.rewrite.library.numpy import shapes
from offload.rewrite.library.numpy.arguments import common_length, numbers
from offload.rewrite.library.numpy.nodes import call_library
from offload.rewrite.library.numpy.reductions import sum_of_products

_PLAIN = re.compile(r"([a-zA-Z]*(?:,[a-zA-Z]*)*)(?:->([a-zA-Z]*))?")


@register(np.einsum)
def _einsum(cx: Context, subscripts: Value, /, *operands: Value, **keywords: Value) -> Value:
    text = subscripts.value if isinstance(subscripts, Constant) and not keywords else None
    if isinstance(text, str) and (match := _PLAIN.fullmatch(text.replace(" ", ""))):
        inputs, factors = match[1].split(","), [numbers(cx, operand) for operand in operands]
        letters = "".join(inputs)
        kept = "".join(sorted(x for x in letters if letters.count(x) == 1)) if match[2] is None else match[2]
        distinct = all(len(set(labels)) == len(labels) for labels in (*inputs, kept))
        if distinct and set(kept) <= set(letters) and [view.rank for view in factors] == [*map(len, inputs)]:
            if len(factors) == 1 and len(kept) == len(letters):
                return views.element(cx, views.permute(factors[0], list(map(letters.index, kept))))
            return _contract(cx, factors, inputs, kept)
        if len(factors) == 1 and factors[0].rank == 2 and kept * 2 == letters:
            common_length(
                cx, factors[0].shape[0], factors[0].shape[1], "the lengths {} and {} of a diagonal's axes differ"
            )
            return shapes.diagonal_of(factors[0], ops.ZERO, 0, 1)
    return call_library(cx, np.einsum, (subscripts, *operands), keywords)


def _contract(cx: Context, factors: list[View], inputs: list[str], kept: str) -> Value:
    axes = list(dict.fromkeys(kept + "".join(inputs)))

    def aligned(view: View, labels: str) -> View:
        ordered = views.permute(view, [labels.index(axis) for axis in axes if axis in labels])
        return shapes.with_new_axes(ordered, [k for k, axis in enumerate(axes) if axis not in labels])

    factors = list(map(aligned, factors, inputs))
    shape = elementwise.broadcast_shapes(cx, *(view.shape for view in factors))
    factors = [elementwise.stretch(cx, view, shape) for view in factors]
    dtype = np.result_type(*(view.dtype for view in factors))

    def entry(index: Index) -> Scalar:
        return sum_of_products(cx, dtype, shape[len(kept) :], lambda k: [views.load(cx, x, index + k) for x in factors])

    def order(case: memory_order.Case) -> strides.Order:
        return memory_order.without(case.iterated(*factors), range(len(kept), len(axes)))

    return views.element(cx, elementwise.tabulate_by(cx, shape[: len(kept)], entry, order))
