"""Store-to-load forwarding (bypassing), for a pipeline that updates an element of RAM chosen by its data.

    counts[k] += 1      ->      old = last_value if k == last_k else counts[k]
                                counts[k] = last_value = old + 1; last_k = k

The latest stores wait in registers, so the RAM need not show them until some iterations later.
Legal when an iteration makes at most one store to the memory, and loads only the element that it stores.
"""

from collections.abc import Container, Iterator
from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.fuse.context import edited
from offload.targets.fpga import tuning
from offload.targets.fpga.nodes import copies, is_innermost, on_chip, within_loops


def forward_stores(body: ir.Body, memories: Container[Expr], report: Report) -> Iterator[ir.Stmt]:
    """The registers are cleared outside a perfect nest, which can then be coalesced."""
    for stmt in body:
        loop = stmt
        while isinstance(loop, ir.For) and not is_innermost(loop) and len(without_assignment(loop.body)[0]) == 1:
            loop = loop.body[0]
        if not (isinstance(loop, ir.For) and is_innermost(loop)):
            yield walk.map_bodies(stmt, lambda inner: forward_stores(inner, memories, report))
            continue
        edits: dict[ir.Stmt, ir.Body] = {}
        plan = loop.schedule
        for buffer, gap in plan.distances:
            if gap == 1 and buffer in memories and (sites := _one_update(loop, buffer)):
                bypass = _Bypass(sites[0].array)
                yield from bypass.declarations
                edits.update({site: bypass.serving(site) for site in sites})
                plan = replace(plan, granted=(*plan.granted, (buffer, tuning.FORWARDED + 1)))
                text = f"the last {tuning.FORWARDED} values stored in `{sites[0].array.name}` are forwarded"
                report.note(sites[0].span, "hardware", text)
        yield from edited((stmt,), {loop: (replace(loop, body=edited(loop.body, edits), schedule=plan),)})


def _one_update(loop: ir.For, buffer: Expr) -> list[ir.Access]:
    """The accesses, if they make one. A float's adder takes longer than the RAM, so forwarding would gain nothing."""
    sites = {s: loops for s, loops in within_loops((loop,)) if isinstance(s, ir.Access) and s.array.buffer is buffer}
    *loads, last = sites
    single = all(copies(each) == 1 for loops in sites.values() for each in loops)
    is_update = all(isinstance(load, ir.Load) for load in loads) and (bool(loads) or isinstance(last, ir.Update))
    in_one_place = len({(site.array, site.index) for site in sites}) == 1
    return list(sites) if single and is_update and in_one_place and last.array.type.is_int else []


class _Bypass:
    def __init__(self, array: ir.Array) -> None:
        places, values = (
            on_chip(f"{array.name}_{name}", type, [tuning.FORWARDED], registers=True)
            for name, type in (("last_at", Type.I32), ("last", array.type))
        )
        self._places, self._values = places.array, values.array
        self._ages = [(Const(age),) for age in range(tuning.FORWARDED)]
        cleared = (self._noting(age, Const(-1, Type.I32), Const(0, array.type)) for age in self._ages)
        self.declarations = (places, values, *(stmt for pair in cleared for stmt in pair))

    def _noting(self, age: tuple[Expr], place: Expr, value: Expr) -> ir.Body:
        return ir.Store(self._places, age, place), ir.Store(self._values, age, value)

    def serving(self, site: ir.Access) -> ir.Body:
        array, place = site.array, ops.cast(site.array.position(site.index), Type.I32)
        if isinstance(site, ir.Update):
            old = Var(f"{array.name}_old", array.type)
            store = ir.Store(array, site.index, ops.apply(site.op, old, site.value), span=site.span)
            return *self.serving(ir.Load(old, array, site.index, span=site.span)), *self.serving(store)
        code: list[ir.Stmt] = []
        kept = [(Var("last_at", Type.I32), Var("last", array.type)) for _ in self._ages]
        for age, (at, value) in list(zip(self._ages, kept))[: -1 if isinstance(site, ir.Store) else None]:
            code += ir.Load(at, self._places, age), ir.Load(value, self._values, age)
        if isinstance(site, ir.Store):
            shifted = zip(self._ages, [(place, site.value), *kept])
            return site, *code, *(stmt for age, pair in shifted for stmt in self._noting(age, *pair))
        stale = site.var.fresh()
        newest: Expr = stale
        for at, value in reversed(kept):
            newest = ops.select(ops.eq(at, place), value, newest)
        return replace(site, var=stale), *code, ir.Let(site.var, newest)
