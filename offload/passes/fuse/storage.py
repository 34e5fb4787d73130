"""Takes storage away from the temporary arrays that remain: all of it, all but a row, or by sharing another's."""

from collections.abc import Iterator
from dataclasses import replace

from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.overlap import Varies, is_injective, loop_independent
from offload.analysis.dependence.survey import Survey, common_loops, covered_axes, perfect_nest
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var
from offload.passes.fuse.context import NO_TEMPORARY, Context

_Edits = dict[ir.Stmt, ir.Body]
# An iteration's array of up to this many elements is faster to work on than the memory that it is copied to.
_MOST_ON_CHIP = 4096


def drop_dead_fills(body: ir.Body, context: Context) -> ir.Body:
    """Drop the nest that fills a new array, if the next one to touch the array stores every element."""
    survey, edits = context.survey(body), _Edits()
    for alloc in survey.allocs:
        sweeps = _sweeps(alloc, survey, context)
        fill, following = next(sweeps, None), next(sweeps, None)
        if fill is None or following is None:
            continue
        only_fills = all(isinstance(s, ir.Store) and s.array == alloc.array for s in perfect_nest(fill)[-1].body)
        if only_fills and fill.order is ir.Order.TRUSTED:
            edits[fill] = ()
            context.note(fill.span, f"not filled, as line {following.span.line} stores every element")
    return _edited(body, edits)


def _sweeps(alloc: ir.Alloc, survey: Survey, context: Context) -> Iterator[ir.For]:
    """The first statements to touch the array, for as long as each is a nest that stores all of it and reads none."""
    array, home = alloc.array, survey.sites[alloc]
    accesses = survey.accesses[array.buffer]
    escape = min(survey.escapes[array.buffer], default=len(survey.statements))
    while accesses and not array.packed and isinstance(nest := survey.holder(accesses[0], home.siblings), ir.For):
        end = survey.sites[nest].end
        own = [access for access in accesses if access.position <= end]
        jumps = any(isinstance(s, ir.Exit | ir.Return) for s in survey.statements[home.start : end + 1])
        if escape <= end or jumps or not all(isinstance(a.stmt, ir.Store) and a.array == array for a in own):
            return
        covering = [a for a in own if context.always_covers(a, len(home.around), survey)]
        parts = {(a.index or ())[array.rank :] for a in covering}
        if len(parts) < 1 + (array.dtype.kind == "c") or any(e.free for part in parts for e in part):
            return
        yield nest
        accesses = accesses[len(own) :]


def drop_unread(body: ir.Body, context: Context) -> ir.Body:
    """Drop the arrays that nothing reads, or only loops that write nothing else."""
    survey, edits = context.survey(body), _Edits()
    for alloc in reversed(survey.allocs):
        home = survey.sites[alloc]
        accesses = [a for a in survey.accesses[alloc.array.buffer] if not any(loop in edits for loop in a.around)]
        if survey.escapes[alloc.array.buffer] or any(_is_claimed(access, len(home.around)) for access in accesses):
            continue
        users = [_own_loop(survey.holder(a, home.siblings), alloc.array) or a.stmt for a in accesses]
        if all(isinstance(stmt, ir.For | ir.Store) for stmt in users):
            edits.update(dict.fromkeys((alloc, *users), ()))
            context.note(alloc.span, NO_TEMPORARY)
    return _edited(body, edits)


def _own_loop(loop: ir.Stmt | None, array: ir.Array) -> ir.For | None:
    """The loop, if all that it does is write to this array."""
    if not isinstance(loop, ir.For) or loop.carried or effects(loop).writes != (array,):
        return None
    return None if replace(effects(loop), writes=()).observable else loop


def _is_claimed(access: Access, depth: int) -> bool:
    """Whether it is in a `parallel_loop` that shares the array, and so must stay to be checked for races."""
    return any(isinstance(loop, ir.For) and loop.order is ir.Order.CLAIMED for loop in access.around[depth:])


def forward_copies(body: ir.Body, context: Context) -> ir.Body:
    """Where a temporary array ends by being copied, build it in the copy's place."""
    survey, edits = context.survey(body), _Edits()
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
    return _edited(body, edits)


def _suits_registers(alloc: ir.Alloc, survey: Survey) -> bool:
    return bool(survey.sites[alloc].around) and alloc.array.size.high <= _MOST_ON_CHIP


def _final_copy(alloc: ir.Alloc, survey: Survey, context: Context) -> tuple[ir.For, ir.Load, ir.Store] | None:
    array, accesses = alloc.array, survey.accesses[alloc.array.buffer]
    if not accesses or any(a.array != array for a in accesses) or survey.escapes[array.buffer]:
        return None
    copy = survey.holder(accesses[-1], survey.sites[alloc].siblings)
    if not isinstance(copy, ir.For) or copy.order is not ir.Order.TRUSTED or array.rank != len(array.shape):
        return None
    nest = perfect_nest(copy)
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
    named = (var for expr in (*store.array.exprs, *store.index) for var in expr.free)
    if store.array.overlaps_itself or any(home.start <= survey.definitions.get(var, -1) < end for var in named):
        return False
    between = [stmt for stmt in home.siblings if home.start < survey.sites[stmt].start < end]
    done = effects(between)
    if done.leaves or any(effects(stmt).checks and not isinstance(stmt, ir.For) for stmt in between):
        return False
    for stmt in walk.statements(between):
        if isinstance(stmt, ir.Task) or (isinstance(stmt, ir.Host) and stmt.routine.kind == "host"):
            return False
    return not context.aliasing.may_touch(store.array.buffer, (*done.reads, *done.writes))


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
    survey, edits = context.survey(body), _Edits()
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
    return _renamed(_edited(body, edits), renamed)


def reuse_buffers(body: ir.Body, context: Context) -> ir.Body:
    """Let a nest store its result over a temporary array that it reads for the last time."""
    survey, edits = context.survey(body), _Edits()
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
            earlier = survey.sites[old].start < home.start and old not in heirs
            if (
                earlier
                and _fits(old.array, alloc.array)
                and _can_follow(survey.accesses[old.array.buffer], alloc, survey)
            ):
                heirs[old], edits[alloc] = alloc, ()
                renamed[alloc.array.buffer] = renamed.get(old.array.buffer, old.array.buffer)
                context.note(alloc.span, f"stored over the temporary array of line {old.span.line}")
                break
    return _renamed(_edited(body, edits), renamed)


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


def contract(body: ir.Body, context: Context) -> ir.Body:
    """An array of which each iteration of a loop uses only its own slice becomes that slice, inside the loop."""
    survey, edits = context.survey(body), _Edits()
    entering: dict[Var, list[ir.Stmt]] = {}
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
            entering.setdefault(home.index, []).append(replace(alloc, array=small))
            context.note(alloc.span, "only the part that one iteration needs is kept")

    def enter(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For) and stmt.index in entering:
            return replace(stmt, body=(*entering[stmt.index], *stmt.body))
        return stmt

    return walk.rewrite(_edited(body, edits), enter) if edits else body


def _own_axis(loop: ir.Stmt, accesses: list[Access], varies: Varies) -> int | None:
    if not isinstance(loop, ir.For) or loop.order is not ir.Order.TRUSTED:
        return None
    for axis, subscript in enumerate(accesses[0].index or ()):
        if is_injective(subscript, loop.index, varies) and all(
            a.index and a.index[axis] is subscript for a in accesses
        ):
            return axis
    return None


def _edited(body: ir.Body, edits: _Edits) -> ir.Body:
    if not edits:
        return body
    result: list[ir.Stmt] = []
    for stmt in body:
        result += edits[stmt] if stmt in edits else [walk.map_bodies(stmt, lambda inner: _edited(inner, edits))]
    return tuple(result)


def _renamed(body: ir.Body, buffers: dict[Expr, Expr]) -> ir.Body:
    return walk.substitute_body(body, buffers) if buffers else body
