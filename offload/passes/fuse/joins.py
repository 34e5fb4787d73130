"""Fusion through joins and padding: the nests that fill pieces of a temporary array become one, for `inline` to take.

    for i in range(n): t[i] = a[i]                 for i in range(n + 1):
    t[n] = x                               ->          t[i] = x if i == n else a[i]

Legal when each piece is a box that pure code fills, and nothing else is written between the first and the last.
"""

from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.survey import Survey
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.memory.elements import Index
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import MAX_LENGTH
from offload.passes.fuse.context import Context, Edits, edited
from offload.passes.fuse.inline import inlinable
from offload.passes.fuse.producer import element_of, stored_values
from offload.passes.fuse.short_loops import nests_to_sink
from offload.records import record

_MOST_PIECES = 8
# Pieces start and end this near the ends of a row, so SIMD lanes test the index only at the borders.
_WIDEST_BORDER = 8


@record
class _Piece:
    statements: ir.Body
    element: ir.Body
    values: tuple[Expr, ...]
    # For each axis, where it starts, and its loop unless its length is 1.
    starts: Index
    loops: tuple[ir.For | None, ...]


def unite_pieces(body: ir.Body, context: Context) -> ir.Body:
    """Only where the array will then go, as separate nests test no index, and can share their loads."""
    survey = context.survey(body)
    united = {alloc.array: edits for alloc in survey.allocs if (edits := _united(alloc, survey, context))}

    def applied(arrays: set[ir.Array]) -> ir.Body:
        return edited(body, {old: new for array in united if array in arrays for old, new in united[array].items()})

    return applied(inlinable(applied(set(united)), context)) if united else body


def _united(alloc: ir.Alloc, survey: Survey, context: Context) -> Edits:
    array, siblings, accesses = alloc.array, survey.sites[alloc].siblings, survey.accesses[alloc.array.buffer]
    stores, parts = [access for access in accesses if access.writes], 1 + (array.dtype.kind == "c")
    if not parts < len(stores) <= parts * _MOST_PIECES or accesses[: len(stores)] != stores:
        return {}
    if not array.rank or array.packed or not survey.is_plain(array):
        return {}
    found = [_piece(alloc, stores[k : k + parts], survey) for k in range(0, len(stores), parts)]
    pieces = [piece for piece in found if piece and _suits_lanes(piece, array, context)]
    own = [stmt for piece in pieces for stmt in piece.statements]
    fastmath = {loop.fastmath for piece in pieces for loop in piece.loops if loop}
    if len(pieces) < len(found) or len(fastmath) != 1:
        return {}
    # A few rows fuse better column by column, where they share their work.
    if nests_to_sink(alloc, survey, context):
        return {}
    between = effects(stmt for stmt in siblings[siblings.index(own[0]) : siblings.index(own[-1])] if stmt not in own)
    if between.writes or between.host or between.leaves:
        return {}
    return dict.fromkeys(own, ()) | {own[-1]: _nest(alloc, pieces, context, *fastmath)}


def _piece(alloc: ir.Alloc, stores: list[Access], survey: Survey) -> _Piece | None:
    home, index = survey.sites[alloc], (stores[0].index or ())[: alloc.array.rank]
    around = stores[0].around[len(home.around) :]
    nest = tuple(loop for loop in around if isinstance(loop, ir.For) and loop.order is ir.Order.TRUSTED)
    statements: ir.Body = nest[:1] or tuple(store.stmt for store in stores)
    values = stored_values(alloc.array, stores, nest[-1].body if nest else home.siblings)
    element = element_of(nest, [store.stmt for store in stores]) if nest else ()
    if nest != around or values is None or element is None or statements[0] not in home.siblings:
        return None
    loops = tuple(next((loop for loop in nest if loop.index in subscript.free), None) for subscript in index)
    starts = tuple(poly.sub(subscript, loop.index) if loop else subscript for subscript, loop in zip(index, loops))
    fixed = variables_of(statements[0]).isdisjoint(walk.variables((*starts, *(loop.stop for loop in nest))))
    is_box = fixed and all(loops.count(loop) == 1 and loop.start is ops.ZERO for loop in nest)
    # Reductions gain more by sharing one loop.
    return _Piece(statements, element, values, starts, loops) if is_box and not effects(element).loops else None


def _suits_lanes(piece: _Piece, array: ir.Array, context: Context) -> bool:
    row = _plainly(array.shape[array.rank - 1], context)
    ends = _ends(piece, array.rank - 1, context)
    return all(end.high <= _WIDEST_BORDER or poly.sub(row, end).high <= _WIDEST_BORDER for end in ends)


def _ends(piece: _Piece, axis: int, context: Context) -> tuple[Expr, Expr]:
    start, loop = _plainly(piece.starts[axis], context), piece.loops[axis]
    return start, poly.add(start, _plainly(loop.stop, context) if loop else 1)


def _plainly(length: Expr, context: Context) -> Expr:
    """With `max(n - 2, 0)` spelt `n - min(n, 2)`, which shows `split_interiors` the end of the row that it is near."""
    spelt = {}
    for expr in walk.subexpressions(length := context.canonical(length)):
        match expr:
            case Op("max", (inner, ops.ZERO)) if (cut := -poly.terms(inner).get((), 0)) > 0:
                spelt[expr] = poly.sub(whole := poly.add(inner, cut), ops.minimum(whole, cut))
            case Op("min", (inner, Const(limit))) if limit == MAX_LENGTH:
                spelt[expr] = walk.substitute(inner, spelt)
    return walk.substitute(length, spelt)


def _nest(alloc: ir.Alloc, pieces: list[_Piece], context: Context, fastmath: bool) -> ir.Body:
    """Where pieces overlap, the last one counts. An element outside them all may hold anything."""
    array = alloc.array
    index = tuple(counter("i", length) for length in array.shape[: array.rank])
    body: ir.Body = ()
    values: tuple[Expr, ...] = (ops.cast(ops.ZERO, array.type),) * len(pieces[0].values)
    for piece in pieces:
        offsets = tuple(map(poly.sub, index, piece.starts))
        partial = (k for k, loop in enumerate(piece.loops) if not loop or loop.stop is not array.shape[k])
        spans = ((index[k], *_ends(piece, k, context)) for k in partial)
        inside = ops.and_(*(ops.and_(ops.le(start, i), ops.lt(i, stop)) for i, start, stop in spans))
        element, change = walk.clone(piece.element, {loop.index: k for loop, k in zip(piece.loops, offsets) if loop})
        results = tuple(Var("element", array.type) for _ in values)
        then = (*element, ir.Assign(results, tuple(map(change, piece.values))))
        body, values = (ir.If(inside, then, (*body, ir.Assign(results, values)), results, span=alloc.span),), results
    parts = [(ops.ZERO,), (ops.ONE,)] if len(values) > 1 else [()]
    body += tuple(ir.Store(array, (*index, *part), value, span=alloc.span) for part, value in zip(parts, values))
    for var, length in reversed([*zip(index, array.shape)]):
        body = (ir.For(var, ops.ZERO, length, body, order=ir.Order.TRUSTED, fastmath=fastmath, span=alloc.span),)
    return body
