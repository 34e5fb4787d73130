"""Copy elimination and buffer reuse: a temporary array takes the storage of another array.

    t = f(a); b[:] = t              ->      b[:] = f(a)
    t = f(a); u = g(t)              ->      t = f(a); t[:] = g(t)

Legal when the two are never live in the same element at once, and nothing else can see the one that is overwritten.
"""

from dataclasses import replace

from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.overlap import is_injective, loop_independent
from offload.analysis.dependence.survey import Survey, common_loops, covered_axes
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr
from offload.passes.fuse.context import Context, Edits, edited
from offload.transforms.nest import nest_of

# An iteration's array of up to this many elements is faster to work on than the memory that it is copied to.
_MOST_ON_CHIP = 4096


def forward_copies(body: ir.Body, context: Context) -> ir.Body:
    """Where a temporary array ends by being copied, build it in the copy's place."""
    survey, edits = context.survey(body), Edits()
    for alloc in survey.allocs:
        accesses = survey.accesses[alloc.array.buffer]
        found = _final_copy(alloc, survey, context)
        if found is None or _suits_registers(alloc, survey) or any(access.stmt in edits for access in accesses):
            continue
        copy, load, store = found
        if copy in edits or store in edits or not _is_free_for(store, alloc, copy, survey, context):
            continue
        moved = [_redirected(access.stmt, load, store) for access in accesses[:-1]]
        if all(moved):
            edits.update({access.stmt: new for access, new in zip(accesses, moved)})
            edits.update({alloc: (), copy: (), load: (), store: ()})
            context.note(alloc.span, f"built directly in `{store.array.name}`, where line {copy.span.line} copies it")
    return edited(body, edits)


def _suits_registers(alloc: ir.Alloc, survey: Survey) -> bool:
    return bool(survey.sites[alloc].around) and alloc.array.size.high <= _MOST_ON_CHIP


def _final_copy(alloc: ir.Alloc, survey: Survey, context: Context) -> tuple[ir.For, ir.Load, ir.Store] | None:
    array, accesses = alloc.array, survey.accesses[alloc.array.buffer]
    if not accesses or any(a.array != array for a in accesses) or survey.escapes[array.buffer]:
        return None
    copy = survey.holder(accesses[-1], survey.sites[alloc].siblings)
    if not isinstance(copy, ir.For) or copy.order is not ir.Order.TRUSTED or array.rank != len(array.shape):
        return None
    nest = nest_of(copy, context.aliasing, wanted=lambda nest: not nest.prologue).loops
    match nest[-1].body:
        case [ir.Load() as load, ir.Store() as store] if load is accesses[-1].stmt and store.value is load.var:
            indices = [loop.index for loop in nest]
            whole = covered_axes(array, load.index, nest, context.canonical) is not None and len(nest) == array.rank
            distinct = all(any(is_injective(e, i, indices.__contains__) for e in store.index) for i in indices)
            same_order = load.index[-1] in store.index[-1].free
            return (copy, load, store) if whole and distinct and same_order else None
    return None


def _is_free_for(store: ir.Store, alloc: ir.Alloc, copy: ir.For, survey: Survey, context: Context) -> bool:
    """Whether the copy's target may be written from the allocation on: it is known, in bounds, and unobserved."""
    home, end = survey.sites[alloc], survey.sites[copy].start
    named = walk.variables((*store.array.exprs, *store.index))
    if store.array.overlaps_itself or any(home.start <= survey.definitions.get(var, -1) < end for var in named):
        return False
    between = [stmt for stmt in home.siblings if home.start < survey.sites[stmt].start < end]
    done = effects(between)
    if done.leaves or any(effects(stmt).checks and not isinstance(stmt, ir.For) for stmt in between):
        return False
    if done.ordered or any(isinstance(stmt, ir.Task) for stmt in walk.statements(between)):
        return False
    return not context.aliasing.may_touch(store.array.buffer, done.arrays)


def _redirected(stmt: ir.Stmt, load: ir.Load, store: ir.Store) -> ir.Body:
    """The statement on the copy's target instead of its source; nothing if that cannot be said."""
    if isinstance(stmt, ir.Access):
        change = walk.Substitution(dict(zip(load.index, stmt.index)))
        return (replace(stmt, array=store.array, index=tuple(map(change, store.index))),)
    if store.index == load.index and replace(store.array, buffer=load.array.buffer) == load.array:
        return (walk.map_exprs(stmt, walk.Substitution({load.array.buffer: store.array.buffer})),)
    return ()


def update_carried_in_place(body: ir.Body, context: Context) -> ir.Body:
    """`p = z + beta * p` in a loop makes no new array at each step, if nothing else can see the old one."""
    survey, edits = context.survey(body), Edits()
    allocs = {alloc.array.buffer: alloc for alloc in survey.allocs}
    renamed: dict[Expr, Expr] = {}
    for loop in survey.statements:
        if not isinstance(loop, ir.For) or not loop.carried or not isinstance(last := loop.body[-1], ir.Assign):
            continue
        place = survey.sites[loop]
        for var, first, following in zip(loop.carried, loop.initial, last.values):
            start, step = allocs.get(first), allocs.get(following)
            if start is None or step is None or step not in loop.body or start not in place.siblings:
                continue
            alone = loop.initial.count(first) == last.values.count(following) == 1 and not effects(loop).leaves
            alone &= survey.escapes[first] == [place.start] and survey.escapes[following] == [place.end]
            alone &= all(access.position < place.start for access in survey.accesses[first])
            alone &= all(position > place.end for position in survey.escapes[var])
            old = [access for access in survey.accesses[var] if access.position <= place.end]
            if alone and _fits(start.array, step.array) and _can_follow(old, step, survey):
                renamed[following], edits[step] = var, ()
                context.note(step.span, "updated in place")
    return walk.substitute_body(edited(body, edits), renamed) if edits else body


def reuse_buffers(body: ir.Body, context: Context) -> ir.Body:
    """Let a nest store its result over a temporary array that it reads for the last time."""
    survey, edits = context.survey(body), Edits()
    dying: dict[ir.Stmt | None, list[ir.Alloc]] = {}
    for alloc in survey.allocs:
        if (accesses := survey.accesses[alloc.array.buffer]) and not survey.escapes[alloc.array.buffer]:
            dying.setdefault(survey.holder(accesses[-1], survey.sites[alloc].siblings), []).append(alloc)
    heirs: dict[ir.Alloc, ir.Alloc] = {}
    renamed: dict[Expr, Expr] = {}
    for alloc in survey.allocs:
        accesses, home = survey.accesses[alloc.array.buffer], survey.sites[alloc]
        nest = survey.holder(accesses[0], home.siblings) if accesses else None
        if nest is None or any(at <= survey.sites[nest].end for at in survey.escapes[alloc.array.buffer]):
            continue
        for old in dying.get(nest, ()):
            is_free = survey.sites[old].start < home.start and old not in heirs and _fits(old.array, alloc.array)
            if is_free and _can_follow(survey.accesses[old.array.buffer], alloc, survey):
                heirs[old], edits[alloc] = alloc, ()
                renamed[alloc.array.buffer] = renamed.get(old.array.buffer, old.array.buffer)
                context.note(alloc.span, f"stored over the temporary array of line {old.span.line}")
                break
    return walk.substitute_body(edited(body, edits), renamed) if edits else body


def _fits(old: ir.Array, new: ir.Array) -> bool:
    return replace(old, buffer=new.buffer) == new


def _can_follow(old: list[Access], alloc: ir.Alloc, survey: Survey) -> bool:
    """Whether each element's last access under its old name comes before its first under the new."""
    new, depth = survey.accesses[alloc.array.buffer], len(survey.sites[alloc].around)
    if not new or (old and old[-1].position >= new[0].position):
        return False
    for a in old:
        a = replace(a, array=replace(a.array, buffer=alloc.array.buffer))
        for b in new:
            if not (loops := common_loops(a, b)[depth:]):
                break
            if not loop_independent(a, b, loops, survey.varies_below(depth)):
                return False
    return True
