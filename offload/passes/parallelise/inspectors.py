"""Inspector and executor: a first loop reads the index arrays, to see whether two iterations touch one element.

    for i in range(n):              if no two i have the same k[i]: for i in parallel: a[k[i]] = f(i)
        a[k[i]] = f(i)       ->     else: the loop as it was

Legal when the subscripts need nothing that the loop writes or carries.
"""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import replace
from functools import partial

import numpy as np

from offload.analysis.dependence.accesses import Access, Accesses
from offload.analysis.dependence.verdicts import Conflict, Dependences
from offload.analysis.integers.bounds import computable, inside_shape
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import with_assignment
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.passes.parallelise.addresses import AddressSlice, Touch
from offload.records import record

_NOBODY = Const(-1, Type.I32)


@record
class Inspector:
    """After `body`, which writes nothing of the program's and raises nothing, `passed` means no conflict."""

    body: ir.Body
    passed: Expr
    text: str


def inspector(dependences: Dependences, conflicts: list[Conflict], cheap_only: bool) -> Inspector | None:
    """One that settles all the conflicts. A cheap one takes a step for each iteration, not for each element."""
    accesses = dependences.accesses
    by_array: dict[ir.Array, dict[Access, None]] = {}
    for conflict in conflicts:
        pair = conflict.first, conflict.second
        if not dependences.alike(*pair) or not _worth_inspecting(accesses, *pair):
            return None
        by_array.setdefault(pair[0].array, {}).update(dict.fromkeys(pair))
    found = []
    for array, group in by_array.items():
        if any(access.index is None or access.array != array for access in group):
            return None
        if not accesses.is_fixed(*array.exprs):
            return None
        one = _segments(accesses, list(group)) or (None if cheap_only else _owners(accesses, array, list(group)))
        if one is None:
            return None
        found.append(one)
    body = tuple(stmt for one in found for stmt in one.body)
    return Inspector(body, ops.and_(*(one.passed for one in found)), " and ".join(one.text for one in found))


def _worth_inspecting(accesses: Accesses, *pair: Access) -> bool:
    """Not if only branches on data keep the two apart, as it must often assume that both sides are taken."""
    tested = (
        accesses.sources(x, condition) - {accesses.loop.index} for x in pair for condition in x.context.conditions
    )
    return any(map(accesses.is_data_dependent, pair)) or not any(tested)


def for_all(loop: ir.For, initial: Expr, test: Callable[[ir.Body], ir.Body]) -> tuple[ir.Body, Expr]:
    """A parallel loop over the same range, and whether no iteration of `test` ran the statements that it is given."""
    label, good = ir.Label("inspected"), Var("good", Type.BOOL)
    fail = ir.Assign((good,), (ops.FALSE,)), ir.Exit(label)
    block = ir.Block(label, with_assignment(test(fail), (good,), (ops.TRUE,)), (good,))
    every = map_reduce(loop, (block,), "and", {Var("apart", Type.BOOL): good}, ops.TRUE)
    return (replace(every, initial=(initial,)),), every.carried[0]


def map_reduce(loop: ir.For, body: ir.Body, op: str, terms: Mapping[Var, Expr], seed: Expr) -> ir.For:
    """A parallel loop over the same range, which runs a copy of `body` and combines each term into its variable."""
    carried, others = tuple(terms), [var.fresh() for var in terms]
    reductions = tuple(ir.Reduction((a,), (seed,), (b,), (ops.apply(op, a, b),)) for a, b in zip(carried, others))
    body = with_assignment(body, carried, (ops.apply(op, var, term) for var, term in terms.items()))
    every = ir.For(loop.index, loop.start, loop.stop, body, carried, (seed,) * len(carried), span=loop.span)
    return walk.copy_of(replace(every, order=ir.Order.INDEPENDENT, reductions=reductions))[0]


def search_for(accesses: Accesses, conditions: Mapping[ir.Stmt, Expr]) -> Callable[[ir.Body], ir.Body] | None:
    """A test for `for_all`: no condition holds at its statement. None if that cannot be known before the loop."""
    # The slice works out subscripts, so each condition poses as one.
    outcomes = ir.Array.fresh("outcomes", np.dtype(np.bool_), [Const(2)])
    touches = {stmt: Touch(outcomes, (ops.cast(test, Type.I64),), False) for stmt, test in conditions.items()}
    found = AddressSlice(accesses, touches)
    return partial(found.code, lambda x, fail: (ir.If(ops.ne(x.index[0], 0), fail),)) if found.is_complete else None


def _segments(accesses: Accesses, group: list[Access]) -> Inspector | None:
    """For subscripts from `ptr[i]` to below `ptr[i + 1]`: the segments are apart if `ptr` never falls."""
    for axis in range(group[0].array.rank):
        extents = [extent for access in group if (extent := _extent(access, axis))]
        used = {var for extent in extents for end in extent for var in end.free} & accesses.inside
        if len(extents) == len(group) and (loads := _neighbours(accesses, used - {accesses.loop.index})):
            break
    else:
        return None
    low, high = (ops.cast(load.var, Type.I64) for load in loads)
    conditions = [ops.le(0, low), ops.le(low, high)]
    for first, end in dict.fromkeys(extents):
        inside = ops.or_(ops.le(end, first), ops.and_(ops.le(low, first), ops.le(end, high)))
        conditions += computable(first), computable(end), inside

    def test(fail: ir.Body) -> ir.Body:
        valid = ops.and_(*(inside_shape(load.array, load.index) for load in loads))
        return ir.If(ops.not_(valid), fail), *loads, ir.If(ops.not_(ops.and_(*conditions)), fail)

    return Inspector(*for_all(accesses.loop, ops.TRUE, test), f"`{loads[0].array.name}` never falls")


def _extent(access: Access, axis: int) -> tuple[Expr, Expr] | None:
    """The range of a subscript that runs along with an inner loop, unless it is negative."""
    subscript = (access.index or ())[axis]
    match subscript:
        case Op("select", (Op("likely", (test,)), plain, _)) if test is ops.le(0, plain):
            subscript = plain
    for span in access.context.ranges[1:]:
        if span.index not in (base := poly.sub(subscript, span.index)).free:
            return poly.add(base, span.start), poly.add(base, span.stop)
    return None


def _neighbours(accesses: Accesses, variables: Set[Var]) -> list[ir.Load] | None:
    """The loads of the variables, if there are two, and each iteration's second is the next one's first."""
    loop = accesses.loop
    loads = [ir.Load(var, *element, span=loop.span) for element, var in accesses.loads.items() if var in variables]
    if len(loads) != 2 or len(variables) != 2 or loads[0].array != loads[1].array or not loads[0].var.type.is_int:
        return None
    if any(part.free & accesses.inside - {loop.index} for part in walk.uses(loads[0])):
        return None
    following = walk.Substitution({loop.index: poly.add(loop.index, 1)})
    for low, high in (loads, loads[::-1]):
        if walk.map_parts((low.array, low.index), following) == (high.array, high.index):
            return [low, high]
    return None


def _owners(accesses: Accesses, array: ir.Array, group: list[Access]) -> Inspector | None:
    """Each iteration stamps the rows that it may write, and then looks whether every stamp is still its own.

    Stamps race, but whichever wins, some other iteration finds that it lost.
    """
    loop = accesses.loop
    moving = {axis for x in group for axis, subscript in enumerate(x.index or ()) if accesses.sources(x, subscript)}
    axes = [axis for axis in range(array.rank) if axis in moving]
    rows = {access.stmt: _row(access, axes) for access in group}
    written = {rows[access.stmt] for access in group if access.writes}
    owner = ir.Array.fresh(f"{array.name}_owner", np.dtype(np.int32), [array.shape[axis] for axis in axes])
    touches = {stmt: Touch(owner, row, row in written) for stmt, row in rows.items()}
    addresses = AddressSlice(accesses, touches)
    if not axes or not addresses.is_complete:
        return None
    me = ops.cast(ops.sub(loop.index, loop.start), Type.I32)

    def stamp(touch: Touch, _: ir.Body) -> ir.Body:
        return (ir.Store(owner, touch.index, me, span=loop.span),) if touch.writes else ()

    def verify(touch: Touch, fail: ir.Body) -> ir.Body:
        found = Var("owner", Type.I32)
        lost = ops.and_(ops.ne(found, me), ops.TRUE if touch.writes else ops.ne(found, _NOBODY))
        return ir.Load(found, owner, touch.index, span=loop.span), ir.If(lost, fail)

    countable = ops.le(ops.sub(loop.stop, loop.start), Type.I32.high)
    stamping, stamped = for_all(loop, countable, lambda fail: addresses.code(stamp, fail))
    verifying, passed = for_all(loop, stamped, lambda fail: addresses.code(verify, fail))
    # Rows that are stamped are written before they are read; only the others need a first value.
    clearing = () if all(touch.writes for touch in touches.values()) else _filled(owner, loop)
    body = (ir.Alloc(owner, span=loop.span), *clearing, *stamping, *verifying)
    return Inspector(body, passed, f"no two iterations share an element of `{array.name}`")


def _row(access: Access, axes: Iterable[int]) -> tuple[Expr, ...]:
    assert isinstance(access.stmt, ir.Access)
    return tuple(access.stmt.index[axis] for axis in axes)


def _filled(owner: ir.Array, loop: ir.For) -> ir.Body:
    index = tuple(Var("row", Type.I64, 0, length.high - 1) for length in owner.shape)
    body: ir.Body = (ir.Store(owner, index, _NOBODY, span=loop.span),)
    for var, length in reversed(list(zip(index, owner.shape))):
        body = (ir.For(var, ops.ZERO, length, body, order=ir.Order.INDEPENDENT, span=loop.span),)
    return body
