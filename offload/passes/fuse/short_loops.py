"""Loop interchange for fusion: where the few rows of a temporary array depend on each other, their loop goes innermost.

    for k in range(2):                                for i in range(n):
        for i in range(n): t[k, i] = x[k, i]              for k in range(2): t[k, i] = x[k, i]
    for k in range(2):                          ->    for i in range(n):
        for i in range(n): x[k, i] = g(t[:, i])           for k in range(2): x[k, i] = g(t[:, i])

The long loops can then fuse, and `t` shrinks to two numbers. Legal for rectangular nests of array statements.
"""

from dataclasses import replace

from offload.analysis.dependence.survey import Survey
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir.editing import trip_count
from offload.ir.expr import Const
from offload.passes.fuse.context import Context, Edits, edited
from offload.transforms.nest import Nest, nest_of

_FEW = 4


def sink_short_loops(body: ir.Body, context: Context) -> ir.Body:
    survey, edits = context.survey(body), Edits()
    for alloc in survey.allocs:
        edits.update({nest.loops[0]: _sunk(nest) for nest in nests_to_sink(alloc, survey, context)})
    return edited(body, edits)


def nests_to_sink(alloc: ir.Alloc, survey: Survey, context: Context) -> list[Nest]:
    """Those that touch the array, if all may be reordered, and they cannot fuse row by row."""
    array, accesses = alloc.array, survey.accesses[alloc.array.buffer]
    short = [
        k
        for k, length in enumerate(array.shape[: array.rank - 1])
        if isinstance(length, Const) and 1 < length.low <= _FEW
    ]
    if not short or not accesses or not survey.is_plain(array):
        return []
    holders = dict.fromkeys(survey.holder(access, survey.sites[alloc].siblings) for access in accesses)
    nests = [nest_of(loop, context.aliasing, wanted=_is_free) for loop in holders if isinstance(loop, ir.For)]
    if len(nests) < max(len(holders), 2) or not all(map(_is_free, nests)):
        return []
    indices = {loop.index for nest in nests for loop in nest.loops}
    mixes = any(access.index and access.index[k] not in indices for access in accesses for k in short)
    inputs, outputs = effects(nests[0].body).reads, effects(nests[-1].body).writes
    return nests if mixes or any(context.aliasing.may_touch(each.buffer, outputs) for each in inputs) else []


def has_few_trips(loop: ir.Stmt) -> bool:
    return isinstance(loop, ir.For) and (trip_count(loop) or _FEW + 1) <= _FEW


def _is_free(nest: Nest) -> bool:
    """Whether its loops may come in any order."""
    plain = all(loop.order is ir.Order.TRUSTED and not loop.carried and loop.hints == ir.Hints() for loop in nest.loops)
    return plain and nest.is_rectangular and not nest.prologue and not effects(nest.body).leaves


def _sunk(nest: Nest) -> ir.Body:
    order = tuple(sorted(nest.loops, key=has_few_trips))
    body = nest.body
    for loop in reversed(order):
        body = (replace(loop, body=body),)
    return nest.loops[:1] if order == nest.loops else body
