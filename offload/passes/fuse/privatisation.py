"""Array privatisation and contraction: a temporary array moves into the loop whose iterations each need only their own.

    t = np.zeros((n, m))                    for i in ...:
    for i in ...:                   ->          t = np.empty(m)
        t[i] = f(i); g(t[i])                    t[:] = f(i); g(t)

Legal when no iteration reads what another stored: each has a slice to itself, or overwrites the whole array first.
The same test for overwriting shows when the zeros that an array starts with are dead stores.
"""

from dataclasses import replace
from itertools import takewhile

from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.overlap import Varies, is_injective
from offload.analysis.dependence.survey import Survey, common_loops, covered_axes, unclamped
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const
from offload.passes.fuse.context import Context, Edits, edited

# Outside a `parallel_loop`, larger arrays stay where they are: each allocation would be a call of Python.
_MOST_ELEMENTS = 1024


def drop_dead_fills(body: ir.Body, context: Context) -> ir.Body:
    """Drop the nest that fills a new array, if the next one to touch the array stores every element."""
    survey, edits = context.survey(body), Edits()
    for alloc in survey.allocs:
        home, (fill, rest) = survey.sites[alloc], _after_fill(alloc, survey)
        nest = _overwriting(alloc.array, rest, len(home.around), survey, context) if fill else None
        if fill and isinstance(nest, ir.For) and survey.sites[nest].siblings is home.siblings:
            end = survey.sites[nest].end
            jumps = any(isinstance(s, ir.Exit | ir.Return) for s in survey.statements[home.start : end + 1])
            if not jumps and all(position > end for position in survey.escapes[alloc.array.buffer]):
                edits[fill] = ()
                context.note(fill.span, f"not filled, as line {nest.span.line} stores every element")
    return edited(body, edits)


def privatise(body: ir.Body, context: Context) -> ir.Body:
    """Move a work array into the `range` loop whose iterations each fill it anew, which then need no order."""
    survey, edits, before = context.survey(body), Edits(), Edits()
    for alloc in survey.allocs:
        home, (fill, rest) = survey.sites[alloc], _after_fill(alloc, survey)
        in_parallel = any(isinstance(loop, ir.For) and loop.order is ir.Order.CLAIMED for loop in home.around)
        if not rest or not survey.is_plain(alloc.array) or not (in_parallel or alloc.array.size.high <= _MOST_ELEMENTS):
            continue
        loops = common_loops(rest[0], rest[-1])[len(home.around) :]
        if not loops or not all(isinstance(loop, ir.For) and loop.order is ir.Order.SEQUENTIAL for loop in loops):
            continue
        first = _overwriting(alloc.array, rest, len(home.around) + len(loops), survey, context)
        if first and rest[-1].position <= survey.sites[survey.sites[first].siblings[-1]].end:
            edits.update(dict.fromkeys((alloc, fill or alloc), ()))
            before[first] = (*before.get(first, ()), alloc)
            context.note(alloc.span, f"each iteration has its own, as line {first.span.line} fills it anew")
    return edited(body, edits, before)


def _after_fill(alloc: ir.Alloc, survey: Survey) -> tuple[ir.Stmt | None, list[Access]]:
    """The nest that only gives the array its first contents, as for `np.zeros`, and the accesses after that."""
    accesses = survey.accesses[alloc.array.buffer]
    fill = survey.holder(accesses[0], survey.sites[alloc].siblings) if accesses else None
    if not isinstance(fill, ir.For) or fill.order is not ir.Order.TRUSTED or fill.carried:
        return None, accesses
    done = effects(fill)
    if done.writes != (alloc.array,) or done.reads or replace(done, writes=()).observable:
        return None, accesses
    return fill, [access for access in accesses if fill not in access.around]


def _overwriting(array: ir.Array, rest: list[Access], depth: int, survey: Survey, context: Context) -> ir.Stmt | None:
    """The first of the statements, inside `depth` loops, that store every element before any is read."""
    stores = list(takewhile(lambda access: isinstance(access.stmt, ir.Store) and access.array == array, rest))
    if not stores or array.packed:
        return None
    first = (*stores[0].around, stores[0].stmt)[depth]
    site = survey.sites[first]
    if not first.BODIES:
        elements = {store.index or () for store in stores if survey.sites[store.stmt].siblings is site.siblings}
        return first if array.size is Const(sum(all(isinstance(i, Const) for i in e) for e in elements)) else None
    covering = (store for store in stores if store.position <= site.end and _covers(store, depth, survey, context))
    # A complex element has two parts.
    parts = {(store.index or ())[array.rank :] for store in covering}
    is_whole = len(parts) == 1 + (array.dtype.kind == "c") and not any(i.free for part in parts for i in part)
    return first if is_whole and all(access.position > site.end for access in rest[len(stores) :]) else None


def _covers(store: Access, depth: int, survey: Survey, context: Context) -> bool:
    """Whether the loops round a store, from this depth in, are sure to make it for every element of its array."""
    loops = store.around[depth:]
    inner = (*loops[1:], store.stmt)
    direct = all(survey.sites[stmt].siblings is walk.bodies(loop)[0] for loop, stmt in zip(loops, inner))
    whole = covered_axes(store.array, store.index or (), loops, lambda length: context.canonical(unclamped(length)))
    return direct and whole is not None and not any(effects(loop).leaves for loop in loops)


def contract(body: ir.Body, context: Context) -> ir.Body:
    """An array of which each iteration of a loop uses only its own slice becomes that slice, inside the loop."""
    survey, edits, before = context.survey(body), Edits(), Edits()
    for alloc in survey.allocs:
        accesses, depth = survey.accesses[alloc.array.buffer], len(survey.sites[alloc].around)
        if not accesses or not survey.is_plain(alloc.array):
            continue
        axes, home = list(range(len(alloc.array.shape))), None
        for loop in common_loops(accesses[0], accesses[-1])[depth:]:
            axis = _own_axis(loop, accesses, survey.varies_below(depth))
            if axis is None or axis >= alloc.array.rank or not isinstance(loop, ir.For):
                break
            axes, home = [other for other in axes if other != axis], loop
        if home is not None:
            shape = [alloc.array.shape[axis] for axis in axes if axis < alloc.array.rank]
            small = ir.Array.fresh(alloc.array.name, alloc.array.dtype, shape)
            for access in accesses:
                assert isinstance(access.stmt, ir.Access)
                index = tuple(access.stmt.index[axis] for axis in axes)
                edits[access.stmt] = (replace(access.stmt, array=small, index=index),)
            edits[alloc] = ()
            before[home.body[0]] = (*before.get(home.body[0], ()), replace(alloc, array=small))
            context.note(alloc.span, "only the part that one iteration needs is kept")
    return edited(body, edits, before)


def _own_axis(loop: ir.Stmt, accesses: list[Access], varies: Varies) -> int | None:
    if not isinstance(loop, ir.For) or loop.order is not ir.Order.TRUSTED:
        return None
    for axis, subscript in enumerate(accesses[0].index or ()):
        if is_injective(subscript, loop.index, varies) and all(
            a.index and a.index[axis] is subscript for a in accesses
        ):
            return axis
    return None
