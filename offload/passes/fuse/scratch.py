"""Moves a work array into the `range` loop whose iterations each fill it anew, which then need no order."""

from dataclasses import replace

from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.survey import Survey, common_loops
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const
from offload.passes.fuse.context import Context

# Outside a `parallel_loop`, larger arrays stay where they are: each allocation would be a call of Python.
_MOST_ELEMENTS = 1024


def privatise(body: ir.Body, context: Context) -> ir.Body:
    survey = context.survey(body)
    dropped: set[ir.Stmt] = set()
    entering: dict[ir.Stmt, list[ir.Stmt]] = {}
    for alloc in survey.allocs:
        home, accesses = survey.sites[alloc], survey.accesses[alloc.array.buffer]
        in_parallel = any(isinstance(loop, ir.For) and loop.order is ir.Order.CLAIMED for loop in home.around)
        if not accesses or not survey.is_plain(alloc.array):
            continue
        if not in_parallel and alloc.array.size.high > _MOST_ELEMENTS:
            continue
        # As with `np.zeros`, the first nest may only give it contents that nothing reads.
        fill = survey.holder(accesses[0], home.siblings)
        is_fill = fill and _only_fills(fill, alloc.array) and survey.sites[fill].end < accesses[-1].position
        accesses = [access for access in accesses if not (is_fill and fill in access.around)]
        if first := _first_in_loop(accesses, len(home.around), survey, context):
            dropped.update([alloc, fill] if fill and is_fill else [alloc])
            entering.setdefault(first, []).append(alloc)
            context.note(alloc.span, f"each iteration has its own, as line {first.span.line} fills it anew")

    def moved(body: ir.Body) -> ir.Body:
        kept = (stmt for stmt in body if stmt not in dropped)
        return tuple(new for stmt in kept for new in (*entering.get(stmt, ()), walk.map_bodies(stmt, moved)))

    return moved(body) if dropped else body


def _only_fills(stmt: ir.Stmt, array: ir.Array) -> bool:
    done = effects(stmt)
    is_array_code = isinstance(stmt, ir.For) and stmt.order is ir.Order.TRUSTED and not stmt.carried
    return is_array_code and done.writes == (array,) and not replace(done, writes=()).observable and not done.reads


def _first_in_loop(accesses: list[Access], depth: int, survey: Survey, context: Context) -> ir.Stmt | None:
    """The statement that starts to fill the array in each iteration, if all accesses follow it in its list."""
    first, last = accesses[0], accesses[-1]
    loops = common_loops(first, last)[depth:]
    if not loops or not all(isinstance(loop, ir.For) and loop.order is ir.Order.SEQUENTIAL for loop in loops):
        return None
    nest = first.around[depth + len(loops) :]
    start = nest[0] if nest else first.stmt
    siblings = survey.sites[start].siblings
    if last.position > survey.sites[siblings[-1]].end:
        return None
    first_load = next((access for access in accesses if not isinstance(access.stmt, ir.Store)), last)
    stores = [access for access in accesses if access.position < first_load.position]
    if nest:
        complete = first_load.position > survey.sites[start].end and any(
            store.around[depth + len(loops) :][:1] == (start,)
            and context.always_covers(store, depth + len(loops), survey)
            for store in stores
        )
    else:
        elements = {store.index for store in stores if survey.sites[store.stmt].siblings is siblings}
        constant = [index for index in elements if all(isinstance(part, Const) for part in index or ())]
        complete = first.array.size is Const(len(constant))
    return start if complete and len(first.array.shape) == first.array.rank else None
