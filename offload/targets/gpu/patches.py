"""Tiling for the caches: a thread takes a strip of a stencil's rows, and a block takes a patch of the last two axes.

    for i, j: b[i, j] = a[max(i - 1, 0), j] + a[i, j]   ->   for each patch, each strip of rows in it, and each j in it:
                                                                 if clear of the borders: the rows jammed, unclamped
                                                                 else: for i in strip: as before

The rows of a strip load much the same elements, and a patch reads whole cache lines of a transposed array.
Legal as the iterations of the nest are independent.
"""

from dataclasses import replace

from offload.analysis.cost.code import is_costly
from offload.analysis.integers.bounds import computable
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import inlined
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.passes.interior import Cuts
from offload.passes.simplify.folding import Folder
from offload.targets.gpu import survey, tuning
from offload.transforms.collapse import Axis, IterationSpace
from offload.transforms.peel import interior
from offload.transforms.unroll_and_jam import unroll_and_jam


def reuse(nest: IterationSpace) -> float:
    """How many times fewer loads a very tall strip makes, in a light nest. It is 0 if the rows share no neighbours."""
    if not _is_light(nest):
        return 0
    loads = [(s.array, s.index) for s in walk.statements(nest.loop.body) if isinstance(s, ir.Load)]
    moving = {(array, index) for array, index in loads if nest.axes[-2].index in walk.variables(index)}
    columns = {(array, *(nest.axes[-2].index in at.free or at for at in index)) for array, index in moving}
    return len(moving) / len(columns) if len(columns) < len(moving) else 0


def strip_height(nest: IterationSpace) -> int:
    """For a large stencil, if it gains from more than the usual rows, or from a version for its interior. Else 0."""
    if (saving := reuse(nest)) >= tuning.TALL_STRIP_SAVING:
        return tuning.TALL_STRIP_BYTES // max(4, *(array.type.size for array in effects(nest.loop.body).reads))
    return tuning.STENCIL_ROWS if saving and _interior(nest)[0] is not ops.TRUE else 0


def is_transposing(nest: IterationSpace) -> bool:
    """Whether an access runs along the last axis but one, and jumps along the last."""
    if not _is_light(nest):
        return False
    rows, columns = (survey.moved_by(nest.loop.body, axis.index) for axis in nest.axes[-2:])
    across = (access for access in survey.accesses(nest.loop.body) if survey.jumps(access, columns))
    return any(not survey.jumps(access, rows) and nest.axes[-2].index in walk.free_vars([access]) for access in across)


def _is_light(nest: IterationSpace) -> bool:
    done, everything = effects(nest.loop.body), list(walk.statements(nest.loop.body))
    if len(nest.axes) < 2 or nest.loop.carried or done.loops or done.allocates:
        return False
    # Several copies of a long routine need so many registers that few threads can run at once.
    own = walk.defined_in(nest.loop.body)
    routines = (e for e in walk.operations(everything) if e.type.is_float and is_costly(e))
    return len(everything) <= tuning.LARGEST_STENCIL and sum(not own.isdisjoint(e.free) for e in routines) <= 1


def in_strips(nest: IterationSpace, height: int, unclamped: bool = False) -> IterationSpace:
    rows, strip = nest.axes[-2], Var("strip", Type.I64, 0, MAX_LENGTH)
    first, stop = poly.add(rows.start, poly.mul(strip, height)), poly.add(rows.start, rows.count)
    own = ir.For(rows.index, first, ops.minimum(poly.add(first, height), stop), nest.loop.body, order=nest.loop.order)
    indices = [poly.add(first, k) for k in range(height)]
    clear, body = _interior(nest) if unclamped else (ops.TRUE, own.body)
    turn = unroll_and_jam(replace(own, stop=stop, body=body), indices)
    ends = (walk.substitute(clear, {rows.index: index}) for index in (indices[0], indices[-1]))
    rest = replace(own, order=ir.Order.SEQUENTIAL, hints=ir.Hints(unroll=1))
    turn = replace(turn, condition=ops.and_(turn.condition, *ends), orelse=(rest,))
    strips = Axis(strip, ops.ZERO, ops.ceiling(rows.count, height))
    return IterationSpace((*nest.axes[:-2], strips, nest.axes[-1]), replace(nest.loop, body=(turn,)))


def _interior(nest: IterationSpace) -> tuple[Expr, ir.Body]:
    """A box of iterations, and the body without the clamps, wraps and tests that cannot matter there."""
    lengths = {n for access in survey.accesses(nest.loop.body) for n in access.array.shape if n.free}
    usable: list[Expr] = []
    inside: list[Expr] = []
    for axis in nest.axes:
        loop = replace(nest.loop, index=axis.index, start=axis.start, stop=ops.add(axis.start, axis.count))
        cuts = Cuts(loop, {other.index for other in nest.axes if other is not axis}, lengths)
        if cuts.found:
            low, high = interior(loop, cuts.lows, cuts.highs)
            usable += map(computable, (*cuts.lows, *cuts.highs))
            inside += ops.le(low, axis.index), ops.lt(axis.index, high)
    if not inside:
        return ops.TRUE, nest.loop.body
    facts, folder = Facts().assume(*inside), Folder(ir.Program("interior", (), (), ()))

    def folded(stmt: ir.Stmt) -> ir.Body:
        match stmt := walk.map_exprs(stmt, lambda expr: folder.fold(expr, facts)):
            case ir.If(Const(holds), then, orelse):
                return inlined(replace(stmt, then=then if holds else orelse))
        return (stmt,)

    return ops.and_(*usable, *inside), walk.rewrite(nest.loop.body, folded)


def in_patches(nest: IterationSpace, threads: int) -> IterationSpace:
    """A block's threads stand in a square."""
    patches, places, body = [], [], nest.loop.body
    for axis, size in zip(nest.axes[-2:], (threads // tuning.PATCH_WIDTH, tuning.PATCH_WIDTH)):
        patches.append(Axis(Var("patch", Type.I64, 0, MAX_LENGTH), ops.ZERO, ops.ceiling(axis.count, size)))
        places.append(Axis(Var("place", Type.I64, 0, size - 1), ops.ZERO, Const(size)))
        offset = poly.add(poly.mul(patches[-1].index, size), places[-1].index)
        body = (ir.If(ops.lt(offset, axis.count), (ir.Let(axis.index, ops.add(axis.start, offset)), *body)),)
    return IterationSpace((*nest.axes[:-2], *patches, *places), replace(nest.loop, body=body))
