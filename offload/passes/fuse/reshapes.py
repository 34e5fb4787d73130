"""Fusion through reshapes: a temporary array that is read under another shape is read under its own instead.

    t = f(a)                                  for i in range(n):
    for k in range(n * m):            ->          for j in range(m):
        b[k] = t.ravel()[k]                           b[i * m + j] = t[i, j]

The reader's loops are split where the array's axes end, so no subscript needs a division, and `inline` can go on.
Legal when each new subscript provably lies within its axis. The iterations keep their order.
"""

from dataclasses import replace

from offload.analysis.cost.code import computed, in_additions
from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.survey import Survey
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.elements import Index
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, with_assignment
from offload.ir.expr import Expr, Var
from offload.passes.fuse.context import Context, Edits, edited
from offload.passes.fuse.digits import divided, is_below
from offload.passes.fuse.producer import Producer, find_filling

# The inner part of a split loop may be too short for SIMD, so it takes on no more than this many additions.
_MOST_WORK = 24
_FILLS_LANES = 16


def undo_reshapes(body: ir.Body, context: Context) -> ir.Body:
    # A producer keeps its loops until it has been inlined.
    kept: set[Var] = set()
    while producers := _reshaped(body, context):
        survey, facts, edits = context.survey(body), dict(flow.everywhere(context.facts, body)), Edits()
        kept.update(loop.index for producer in producers for loop in producer.nest)
        for producer in producers:
            loads = [access for access in survey.accesses[producer.array.buffer] if access.array != producer.array]
            if not all(isinstance(load.stmt, ir.Load) for load in loads):
                continue
            flat = _flattened(producer, survey, context)
            found = [flat] if flat else [_Reading(load, producer, facts, context).edit() for load in loads]
            if flat or all(edit and kept.isdisjoint(getattr(stmt, "index", None) for stmt in edit) for edit in found):
                edits.update(item for edit in found for item in edit.items())
        if not edits:
            break
        body = edited(body, edits)
    return body


def _reshaped(body: ir.Body, context: Context) -> list[Producer]:
    survey = context.survey(body)
    found = (find_filling(alloc, survey) for alloc in survey.allocs if not survey.is_plain(alloc.array))
    return [producer for producer in found if producer]


def _flattened(producer: Producer, survey: Survey, context: Context) -> Edits:
    """The array as a vector, which any shape can index, if its inputs lie in memory just as it does."""
    array, indices = producer.array, {loop.index for loop in producer.nest}
    flat = ir.Array.fresh(array.name, array.dtype, [poly.product(*array.shape[: array.rank])])
    index, stores = counter("i", flat.shape[0]), [a.stmt for a in survey.accesses[array.buffer] if a.writes]
    place = divided(array.position((survey.of[stores[0]].index or ())[: array.rank]), array.strides[array.rank - 1])[0]

    def by_place(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.Load | ir.Store) or indices.isdisjoint(walk.variables(stmt.index)):
            return stmt
        own = stmt.array
        vector = ir.Array.fresh(own.name, own.dtype, flat.shape[:1])
        position = context.canonical(own.position(stmt.index[: own.rank]))
        if own.packed or position is not context.canonical(poly.mul(place, vector.strides[0])):
            return stmt
        return replace(stmt, array=replace(vector, buffer=own.buffer), index=(index, *stmt.index[own.rank :]))

    body = walk.rewrite((*producer.element, *stores), by_place)
    if array.rank < 2 or not indices.isdisjoint(walk.free_vars(body)):
        return {}
    loop = replace(producer.nest[-1], index=index, stop=flat.shape[0], body=body)
    return {
        producer.alloc: (replace(producer.alloc, array=replace(flat, buffer=array.buffer)),),
        producer.nest[0]: (loop,),
    }


class _Reading:
    """A load of a producer's array under another shape."""

    def __init__(self, load: Access, producer: Producer, facts: dict[ir.Stmt, Facts], context: Context) -> None:
        self.load, self.producer, self.facts, self.fold = load, producer, facts, context.fold

    def edit(self) -> Edits:
        """The load under the array's own shape, or else a split loop that brings this nearer, or nothing."""
        load, array, facts = self.load, self.producer.array, self.facts[self.load.stmt]
        if not isinstance(load.stmt, ir.Load) or (load.array.dtype, load.array.packed) != (array.dtype, False):
            return {}
        rest, index = self.fold(load.array.position(load.stmt.index), facts), list[Expr]()
        for stride in array.strides:
            digit, rest = divided(rest, self.fold(stride, facts))
            index.append(digit)
        for axis in reversed(range(1, len(index))):
            if not is_below(index[axis], array.shape[axis], load.around, facts, self.fold):
                loops = (loop for loop in load.around[len(self.producer.site.around) :] if isinstance(loop, ir.For))
                loop = next((loop for loop in loops if loop.index is index[axis]), None)
                return self._split(loop, array.shape[:axis], array.shape[axis]) if loop else {}
        return {load.stmt: (replace(load.stmt, array=array, index=tuple(index)),)} if rest is ops.ZERO else {}

    def _split(self, loop: ir.For, outer: Index, length: Expr) -> Edits:
        facts = self.facts[loop]
        if loop.order is not ir.Order.TRUSTED or loop.start is not ops.ZERO or loop.hints != ir.Hints():
            return {}
        stop = self.fold(loop.stop, facts)
        counts = [poly.product(*outer[k:]) for k in range(len(outer))] + [divided(stop, self.fold(length, facts))[0]]
        count = next((n for n in counts if facts.proves(ops.eq(stop, self.fold(poly.mul(n, length), facts)))), None)
        return {} if count is None or not self._pays(loop, length) else {loop: (_in_two(loop, count, length),)}

    def _pays(self, loop: ir.For, length: Expr) -> bool:
        values = [e for stmt in walk.statements(loop.body) if not isinstance(stmt, ir.Load) for e in computed(stmt)]
        assigned = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Assign))
        # `argmax` is known by the very index that it carries.
        if loop.carried and any(loop.index in value.free for stmt in assigned for value in stmt.values):
            return False
        work = in_additions(e for e in walk.subexpressions(*values) if e.type.is_float)
        return length.low >= _FILLS_LANES or work <= _MOST_WORK + self.producer.cost


def _in_two(loop: ir.For, count: Expr, length: Expr) -> ir.For:
    rows, columns = counter(loop.index.name, count), counter(loop.index.name, length)
    carried = tuple(var.fresh() for var in loop.carried)
    names = {loop.index: poly.add(poly.mul(rows, length), columns), **dict(zip(loop.carried, carried))}
    body = walk.substitute_body(loop.body, names)
    inner = replace(loop, index=columns, stop=length, body=body, carried=carried, initial=loop.carried)
    return replace(loop, index=rows, stop=count, body=with_assignment((inner,), loop.carried, carried))
