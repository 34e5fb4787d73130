"""Sums over a `parallel_loop` of terms whose type varies, as in `s += min(pixel32, 1.0)`.

In Python such a sum has the narrow type until it meets a wide term, so each step needs the type of the one before.
Here each option of the union is a sum of its own, over all the terms. That changes only rounding, as regrouping may.
"""

import ast
from collections import Counter

from offload.rewrite.context import Context
from offload.rewrite.core import unions
from offload.rewrite.core.unions import Number, NumberType
from offload.rewrite.core.values import Scalar, Union, Value
from offload.rewrite.objects import operators
from offload.rewrite.source.scopes import own_nodes


def steps_of(loop: ast.For) -> set[ast.stmt]:
    """The statements that add to variables which the loop uses in no other way."""
    nodes = list(own_nodes(loop.body))
    uses, steps = Counter(node.id for node in nodes if isinstance(node, ast.Name)), dict[ast.stmt, str]()
    for node in nodes:
        match node:
            case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub()):
                steps[node] = name
                uses[name] -= 1
            case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(same), ast.Add() | ast.Sub())) if name == same:
                steps[node] = name
                uses[name] -= 2
    return {step for step, name in steps.items() if not uses[name]}


def step(cx: Context, op: operators.Operator, total: Value, term: Value) -> Value | None:
    """`total + term` or `total - term`; None if Python's own order is as good, or is needed."""
    if not (isinstance(total, Union) and isinstance(term, Number)):
        return None
    # Whether a Python int fits a short integer depends on the order.
    if any(t.dtype.kind in "biu" and t.dtype.itemsize < 8 for t in unions.types_of([total])):
        return None
    end = cx.attempt(lambda: operators.binary(cx, op, total, term), [])
    if end is None or not isinstance(end.value, Number):
        return None
    sums = []
    for option in unions.options(end.value):
        type = NumberType.of(option)
        a, b = unions.held_as(total, type), unions.held_as(term, type)
        part = a and b and operators.binary(cx, op, a, b)
        if not isinstance(part, Scalar) or NumberType.of(part) != type:
            return None
        sums.append(part)
    return unions.union(sums, end.value.tests if isinstance(end.value, Union) else ())
