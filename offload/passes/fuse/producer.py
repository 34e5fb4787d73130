"""Temporary arrays that one loop nest fills, each element by a pure computation, and what that computation costs."""

from functools import cached_property
from itertools import pairwise

from offload.analysis.cost.code import in_additions
from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.survey import Site, Survey, covered_axes
from offload.analysis.memory.effects import effects
from offload.analysis.memory.elements import Index
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.records import record

# Costs are for each element, in vectorised additions.
UNBOUNDED = 1000


@record(eq=False)
class Producer:
    alloc: ir.Alloc
    nest: tuple[ir.For, ...]
    site: Site
    # The axis that each loop of the nest runs over.
    axes: tuple[int, ...]
    # Computes `values`: one for a real element, two for a complex one.
    element: ir.Body
    values: tuple[Expr, ...]
    loads: tuple[Access, ...]

    @property
    def array(self) -> ir.Array:
        return self.alloc.array

    def at(self, index: Index) -> dict[Var, Expr]:
        """The values of the nest's indices for one element."""
        return {loop.index: index[axis] for loop, axis in zip(self.nest, self.axes)}

    @cached_property
    def cost(self) -> float:
        if effects(self.element).loops:
            return UNBOUNDED
        computed = [e for s in walk.statements(self.element) if not isinstance(s, ir.Load) for e in walk.uses(s)]
        indices = {loop.index for loop in self.nest}.union(walk.defined_in(self.element))
        work = (e for e in walk.subexpressions(*self.values, *computed) if not e.free.isdisjoint(indices))
        return len(self.loads) + in_additions(work)

    @cached_property
    def streams(self) -> frozenset[Expr]:
        """The inputs that are as large as the result; broadcast ones stay in the cache."""
        indices = {loop.index for loop in self.nest}
        return frozenset(
            load.array.buffer for load in self.loads if indices <= {v for e in load.index or () for v in e.free}
        )

    @cached_property
    def is_trivial(self) -> bool:
        """Whether computing an element costs about as much as loading it."""
        inner = self.nest[-1].index
        return self.cost <= 3 and len(self.loads) <= 1 and all(self._is_compact(load, inner) for load in self.loads)

    def _is_compact(self, load: Access, inner: Var) -> bool:
        assert load.index is not None
        step = ops.sub(
            load.array.position([walk.substitute(e, {inner: ops.add(inner, 1)}) for e in load.index]),
            load.array.position(load.index),
        )
        return isinstance(step, Const) and abs(step.value) * load.array.unit <= self.array.dtype.itemsize


def find_producer(alloc: ir.Alloc, survey: Survey) -> Producer | None:
    return find_filling(alloc, survey) if survey.is_plain(alloc.array) else None


def find_filling(alloc: ir.Alloc, survey: Survey) -> Producer | None:
    """The array may be read under any shape."""
    array = alloc.array
    accesses = survey.accesses[array.buffer]
    stores = [access for access in accesses if access.writes]
    if not stores or array.packed or survey.escapes[array.buffer] or any(store.array != array for store in stores):
        return None
    home = survey.sites[alloc]
    nest = tuple(loop for loop in stores[0].around[len(home.around) :] if isinstance(loop, ir.For))
    if not nest or stores[0].around != (*home.around, *nest) or survey.sites[nest[0]].siblings is not home.siblings:
        return None
    site = survey.sites[nest[0]]
    values = stored_values(array, stores, nest[-1].body)
    axes = covered_axes(array, stores[0].index or (), nest)
    if values is None or axes is None or any(not a.writes and a.position <= site.end for a in accesses):
        return None
    element = element_of(nest, [store.stmt for store in stores])
    if element is None:
        return None
    loads = (s for s in walk.statements(element) if isinstance(s, ir.Load))
    return Producer(alloc, nest, site, tuple(axes), element, values, tuple(survey.of[load] for load in loads))


def stored_values(array: ir.Array, stores: list[Access], body: ir.Body) -> tuple[Expr, ...] | None:
    """What the body always stores in the parts of one element, if those are all the stores."""
    stored = {s.stmt.index: s.stmt.value for s in stores if isinstance(s.stmt, ir.Store) and s.stmt in body}
    element = (stores[0].index or ())[: array.rank]
    parts = [(*element, ops.ZERO), (*element, ops.ONE)] if array.dtype.kind == "c" else [element]
    if len(stores) != len(parts) or any(part not in stored for part in parts):
        return None
    return tuple(stored[part] for part in parts)


def element_of(nest: tuple[ir.For, ...], stores: list[ir.Stmt]) -> ir.Body | None:
    """The nest without its loops and its stores, if all that remains is pure."""
    if any(loop.carried or loop.order is ir.Order.CLAIMED or loop.hints != ir.Hints() for loop in nest):
        return None
    if any(outer.body[-1] is not inner for outer, inner in pairwise(nest)):
        return None
    hoisted = [stmt for loop in nest[:-1] for stmt in loop.body[:-1]]
    element = (*hoisted, *(stmt for stmt in nest[-1].body if stmt not in stores))
    done = effects(element)
    return None if done.observable or done.allocates or effects(hoisted).loops else element
