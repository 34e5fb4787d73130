"""What `explain` says of a call with Dask arrays: the cut, the halos, and the bytes that the workers exchange."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from dask.utils import format_bytes

from offload.analysis.memory.rows import common
from offload.dask.arguments import Arguments
from offload.dask.plans import Plan, planned
from offload.dask.runs import Cut, Layout, Run, Spread
from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import hot_bodies
from offload.ir.expr import Const, Expr
from offload.ir.report import Remark
from offload.language.marks import Marked
from offload.passes.distribute.nests import Nest


def for_explain(section: Any, args: Sequence[Any], kwargs: Mapping[str, Any], target: str | None) -> tuple[Any, ...]:
    """The arguments that the compiler sees in place of these, and the remarks."""
    arguments = Arguments((tuple(args), dict(kwargs)), None)
    args, kwargs = arguments.values
    found = _remarks(section, section.flatten(*args, **kwargs), target, arguments) if arguments.spread else ()
    return args, kwargs, list(found)


def _remarks(section: Marked, values: Sequence[Any], target: str | None, arguments: Arguments) -> Iterator[Remark]:
    plan, (scalars, plain, _) = planned(section, values, target, arguments)
    cut, program = plan.cut(plain, arguments), plan.control.program
    numbers = {var: Const(number, var.type) for var, number in zip(program.scalars, scalars)}
    for parameter, array in zip(program.arrays, plain):
        numbers |= {var: Const(n) for length, n in zip(parameter.shape, array.shape) for var in length.free}
    sizes = sorted(stop - start for start, stop in pairwise(cut.bounds))
    names = ", ".join(f"`{program.arrays[k].name}`" for k in plan.given)
    rows = f"{sizes[0]} to {sizes[-1]}" if sizes[0] < sizes[-1] else str(sizes[0])
    yield Remark(program.span, "cluster", f"cut along the first axis of {names}: {len(sizes)} chunks of {rows} rows")
    tables = {a: (int(x.min()), int(x.max())) for a, x in zip(program.arrays, plain) if _is_table(a, plan) and x.size}
    yield from _Survey(plan, cut, numbers, tables).body(program.body)


def _is_table(array: ir.Array, plan: Plan) -> bool:
    return array.dtype.kind in "iu" and not plan.placement.holds(array.buffer)


class _Survey:
    """It follows the first step of each loop, with the numbers that the arguments give."""

    def __init__(self, plan: Plan, cut: Cut, numbers: Mapping[Any, Expr], tables: Mapping[ir.Array, Any]) -> None:
        self._plan, self._cut, self._value, self._tables = plan, cut, walk.Substitution(numbers), tables

    def body(self, body: ir.Body) -> Iterator[Remark]:
        value = self._value
        for stmt in body:
            if isinstance(stmt, ir.Let):
                value.mapping[stmt.var] = value(stmt.value)
            elif isinstance(stmt, ir.For | ir.Loop):
                value.mapping.update(zip(stmt.carried, map(value, stmt.initial)))
                value.mapping.update([(stmt.index, value(stmt.start))] if isinstance(stmt, ir.For) else ())
            elif isinstance(stmt, ir.Host) and isinstance(nest := self._plan.control.requests.get(stmt.routine), Nest):
                yield self._remark(nest)
            for inner in hot_bodies(stmt):
                yield from self.body(inner)

    def _remark(self, nest: Nest) -> Remark:
        how = "runs on one chunk after another" if nest.in_order else "runs on all chunks at once"
        remark = Remark(nest.span, "cluster", how if nest.loop else "runs where its rows are")
        if nest.in_order:
            remark = replace(remark, advice="use parallel_loop, if the order of the rows does not matter")
        known = {var: value for var in nest.scalars if isinstance(value := self._value(var), Const)}
        placement, made = self._plan.placement, dict[Expr, Spread]()
        for buffer in nest.buffers:
            origin = placement.origin(self._value(buffer))
            shape = [length.low for length in map(self._value, origin.shape) if isinstance(length, Const)]
            if len(shape) < len(origin.shape) or not nest.steering.intersection(nest.scalars) <= known.keys():
                return replace(remark, text=f"{remark.text}; its halos depend on numbers that the call works out")
            name, axis = getattr(origin.buffer, "name", origin.name), placement.axes[origin.buffer]
            made[buffer] = Spread(name, origin.dtype, shape[: origin.rank], axis, self._cut)
        spreads = list(made.values())
        try:
            run = Run(nest, Layout(nest, known, self._tables, spreads), (), spreads, ())
        except CompileError as error:
            return Remark(error.spans[0], "cluster", f"is refused: {error.cause}", error.fix)
        ending = "; the client waits for its result" if run.reports else ""
        return replace(remark, text=f"{remark.text}; {_halos(run)}{ending}")


def _halos(run: Run) -> str:
    texts, total = [], 0
    for position, spread in enumerate(run.spreads):
        counts = []
        for part, own in enumerate(run.layout.owned):
            reaches = (reach for reach in run.layout.reaches if reach.position == position)
            touched = [rows for reach in reaches for rows in run.rows(reach, own)]
            others = common(touched, [(0, spread.own(part)[0]), (spread.own(part)[1], spread.rows)])
            counts.append(sum(stop - start for start, stop in others))
        total += sum(counts) * spread.row_bytes
        texts += [f"{max(counts)} row{'s' * (max(counts) > 1)} of `{spread.name}`"] * any(counts)
    return f"a halo of up to {', '.join(texts)}; {format_bytes(total)} exchanged each time" if texts else "no halo"
