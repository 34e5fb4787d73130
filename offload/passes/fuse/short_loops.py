"""Loop interchange that lets an update run in place: the short axes of a temporary array go innermost.

    for k in range(2):                                for i in range(n):
        for i in range(n): t[k, i] = x[k, i]              for k in range(2): t[k, i] = x[k, i]
    for k in range(2):                          ->    for i in range(n):
        for i in range(n): x[k, i] = g(t[:, i])           for k in range(2): x[k, i] = g(t[:, i])

The long loops can then fuse, and `t` shrinks to two numbers. Legal for rectangular nests of array statements.
"""

from dataclasses import replace

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir.editing import trip_count
from offload.passes.fuse.context import Context, Edits, edited
from offload.passes.fuse.producer import find_producer
from offload.transforms.nest import Nest, nest_of

_SHORT = 4


def sink_short_loops(body: ir.Body, context: Context) -> ir.Body:
    survey, edits = context.survey(body), Edits()
    for alloc in survey.allocs:
        producer = find_producer(alloc, survey) if any(n.high <= _SHORT for n in alloc.array.shape[:-1]) else None
        last = survey.holder(survey.accesses[alloc.array.buffer][-1], producer.site.siblings) if producer else None
        if producer is None or not isinstance(last, ir.For) or last is producer.nest[0]:
            continue
        if any(context.aliasing.may_touch(buffer, effects(last).writes) for buffer in producer.streams):
            nests = [nest_of(loop, context.aliasing, wanted=_is_free) for loop in (producer.nest[0], last)]
            if all(map(_is_free, nests)):
                edits.update({nest.loops[0]: _sunk(nest) for nest in nests})
    return edited(body, edits)


def _is_free(nest: Nest) -> bool:
    """Whether its loops may come in any order."""
    plain = all(loop.order is ir.Order.TRUSTED and not loop.carried and loop.hints == ir.Hints() for loop in nest.loops)
    return plain and nest.is_rectangular and not nest.prologue and not effects(nest.body).leaves


def _sunk(nest: Nest) -> ir.Body:
    order = tuple(sorted(nest.loops, key=lambda loop: (trip_count(loop) or _SHORT + 1) <= _SHORT))
    body = nest.body
    for loop in reversed(order):
        body = (replace(loop, body=body),)
    return nest.loops[:1] if order == nest.loops else body
