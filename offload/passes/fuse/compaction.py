"""Fusion into a stream compaction: the loop that reads a mask's coordinates runs where they are found.

    for each true m[i], the k-th: at[k] = i          for each true m[i], the k-th: b[k] = a[i]
    for k in range(count): b[k] = a[at[k]]     ->

Legal when that loop alone reads them, and the search can wait for it.
"""

from offload.analysis.cost.code import is_costly
from offload.analysis.dependence.survey import covered_axes
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.passes.fuse.context import Context, Edits, edited


def fuse_compactions(body: ir.Body, context: Context) -> ir.Body:
    survey, edits = context.survey(body), Edits()
    for alloc in survey.allocs:
        accesses, siblings = survey.accesses[alloc.array.buffer], survey.sites[alloc].siblings
        if len(accesses) < 2 or not isinstance(accesses[0].stmt, ir.Coordinate):
            continue
        search, reader = survey.holder(accesses[0], siblings), survey.holder(accesses[-1], siblings)
        if not isinstance(search, ir.For) or not isinstance(reader, ir.For) or search in edits or reader in edits:
            continue
        stores = [stmt for stmt in walk.statements([search]) if isinstance(stmt, ir.Store)]
        values = {store.array: store.value for store in stores}
        loads = [access for array in values for access in survey.accesses[array.buffer] if access.stmt not in stores]
        is_one = all(
            isinstance(s, ir.Coordinate) and s.index == stores[0].index and survey.is_plain(s.array) for s in stores
        )
        alone = all(not load.writes and load.index == (reader.index,) for load in loads)
        if not (
            is_one and alone and covered_axes(alloc.array, (reader.index,), [reader]) and _may_join(search, reader)
        ):
            continue
        written = effects(siblings[siblings.index(search) + 1 : siblings.index(reader) + 1]).writes
        if any(context.aliasing.may_touch(array.buffer, written) for array in effects(search).reads):
            continue
        found = (load.stmt for load in loads if isinstance(load.stmt, ir.Load))
        work = edited(reader.body, {load: (ir.Let(load.var, values[load.array], span=load.span),) for load in found})
        work = walk.substitute_body(work, {reader.index: stores[0].index[0]})
        edits.update({search: (), reader: edited((search,), dict.fromkeys(stores, ()) | {stores[-1]: work})})
    return edited(body, edits)


def _may_join(search: ir.For, reader: ir.For) -> bool:
    """Whether the reader's iterations need no order, and are too light to miss SIMD."""
    free = reader.order is ir.Order.TRUSTED and not (search.carried or reader.carried or effects(reader).leaves)
    heavy = any(map(is_costly, walk.operations(walk.statements(reader.body))))
    return free and not heavy and search.fastmath == reader.fastmath
