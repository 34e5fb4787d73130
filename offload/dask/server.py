"""The client's side of a job: it takes the control program's requests, and turns each round into Dask's tasks."""

import math
import operator
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import dask.array as da
import distributed
import numpy as np
from dask.utils import format_bytes

from offload.dask import arrays, tuning, worker
from offload.dask.arguments import Arguments
from offload.dask.cluster import Cluster
from offload.dask.plans import Plan
from offload.dask.rounds import Invocation, Round, Step, Tile
from offload.dask.runs import Cut, Layout, Piece, Run, Spread
from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const
from offload.ir.operations import OPERATIONS
from offload.memory.buffers import Bytes, View, as_bytes
from offload.memory.resident import address
from offload.memory.windows import window
from offload.passes.distribute.control import SERVER
from offload.passes.distribute.nests import Nest, Steps
from offload.passes.parallelise.huge_terms import HUGE


class Server:
    """A spread array goes by the address that the control program has for it."""

    def __init__(self, client: Any, plan: Plan, arguments: Arguments, cut: Cut) -> None:
        self._plan, self._arguments, self._cluster = plan, arguments, Cluster(client, plan.control.program.name)
        self._cut = cut
        self._parts = range(len(self._cut.bounds) - 1)
        self._repeated = min(max(tuning.REPEATED, tuning.CHEAP / max(self._cut.most_bytes, 1)), 1)
        self._round, self._rounds = Round(), 0
        self._spreads: dict[int, Spread] = {}
        self._given: dict[Spread, Any] = {}
        self._exports: dict[int, tuple[Spread, View, Span]] = {}
        self._layouts: dict[Nest, tuple[object, Layout]] = {}
        self._sent: dict[ir.Array, tuple[Bytes, Any]] = {}
        self._kernels: dict[str, Any] = {}
        # Small futures of the parts that may have failed.
        self._unchecked: list[Any] = []

    def execute(self, scalars: Sequence[Any], plain: Sequence[Any]) -> tuple[int, Sequence[Any]]:
        plan, token = self._plan, SERVER.set(self)
        try:
            hold = self._cluster.can_hold(sum(plain[k].nbytes for k in plan.given))
            for parameter, array in zip(plan.control.program.arrays, plain):
                if plan.placement.holds(parameter.buffer) and address(array) not in self._spreads:
                    self.make(parameter, address(array), *array.shape)
                    spread, source = self._spreads[address(array)], self._arguments.source(array)
                    self._given[spread] = array if source is None else source
                    arrays.spread_out(spread, self._given[spread], self._cluster, hold)
            site, values = plan.execute((*scalars, len(self._parts)), plain)
            exported = self._finish()
            for array, source in self._arguments.fetched:
                if any(np.may_share_memory(array, plain[k]) for k in plan.written):
                    arrays.assign(source, da.from_array(array))
            return site, [exported.get(k, value) for k, value in enumerate(values)]
        except BaseException:
            self._cluster.cancel()
            raise
        finally:
            SERVER.reset(token)
            self._cluster.close()
            # A traceback would keep the futures, and so the workers' memory.
            vars(self).clear()

    def make(self, array: ir.Array, place: int, *shape: int) -> None:
        axis, name = self._plan.placement.axes[array.buffer], getattr(array.buffer, "name", array.name)
        self._spreads[place] = Spread(name, array.dtype, shape[: array.rank], axis, self._cut)

    def export(self, subject: tuple[int, ir.Array, Span], place: int, offset: int, *sizes: int) -> None:
        position, array, span = subject
        strides = tuple(stride * array.unit for stride in sizes[len(array.shape) :][: array.rank])
        view = View(array.dtype, sizes[: array.rank], strides, offset * array.unit)
        self._exports[position] = self._spreads[place], view, span

    def settle(self, _: None, *live: int) -> None:
        if any(run.nest.can_fail for run in self._round.runs):
            self._flush(self._live(live))
        self._check()

    def stepped(self, steps: Steps, is_first: bool, *operands: Any) -> None:
        numbers, places, handed, small = _split(operands, steps.scalars, steps.buffers, steps.handed)
        spreads, position = self._spreads.__getitem__, len(self._round.runs) - len(steps.nests)
        contents = list(map(self._snapshot, steps.small, small))
        step = Step(steps, numbers, list(map(spreads, places)), list(map(spreads, handed)), contents, position)
        self._round.add_step(step, is_first)

    def launch(self, nest: Nest, *operands: Any) -> tuple[int]:
        """Gives the number of parts that filled a row of the stacks."""
        numbers, places, small, stacks, rest = _split(operands, nest.scalars, nest.buffers, nest.small, nest.stacks)
        spreads, live = [self._spreads[place] for place in places], self._live(rest)
        written = {array: value for array, value in zip(nest.small, small) if array in nest.written}
        _check_returned(nest, written, small, stacks)
        layout = self._layout(nest, numbers, spreads, small)
        parts = layout.busy
        for only in parts if nest.in_order else [None]:
            contents = [self._contents(nest, *pair) for pair in zip(nest.small, small)]
            contents += (worker.Small(np.zeros(1, np.uint8), stack[0].nbytes) for stack in stacks)
            run = Run(nest, layout, numbers, spreads, contents, only)
            if not self._round.has_room_for(run, live, self._repeated):
                self._flush(live)
            self._round.add(run)
            if run.reports and parts:
                self._collect(nest, parts if only is None else [only], live, written, stacks)
            elif nest.in_order:
                self._flush(live)
            if nest.jumps and written[nest.jumps]:
                break
        return (len(parts),)

    def _live(self, places: Iterable[int]) -> set[Spread]:
        return {*self._given, *(self._spreads[place] for place in places if place in self._spreads)}

    def _layout(self, nest: Nest, numbers: Sequence[Any], spreads: Sequence[Spread], small: Sequence[Any]) -> Layout:
        known = {var: Const(number, var.type) for var, number in zip(nest.scalars, numbers) if var in nest.steering}
        tables = {a: (int(v.min()), int(v.max())) for a, v in zip(nest.small, small) if a in nest.tables and v.size}
        key = known, tables, [(spread.shape, spread.fitting) for spread in spreads]
        if self._layouts.get(nest, [None])[0] != key:
            self._layouts[nest] = key, Layout(nest, known, tables, spreads)
        return self._layouts[nest][1]

    def _contents(self, nest: Nest, array: ir.Array, value: Any) -> worker.Small:
        if op := nest.merged.get(array):
            identity = np.array([ops.identity(op, array.type).value], array.type.dtype)
            return worker.Small(as_bytes(identity), value.nbytes // identity.nbytes)
        return self._snapshot(array, value)._replace(copies=1 if array in nest.written else None)

    def _snapshot(self, array: ir.Array, value: Any) -> worker.Small:
        """What a small array holds now. Unless that is tiny, it is sent once, and again only when it has changed."""
        if value.nbytes < tuning.INLINE:
            return worker.Small(as_bytes(value.copy()))
        if array not in self._sent or not self._plan.is_steady(array):
            data = as_bytes(value.copy())
            if array not in self._sent or not np.array_equal(self._sent[array][0], data):
                self._sent[array] = data, self._cluster.data(data)
        return worker.Small(self._sent[array][1])

    def _collect(
        self, nest: Nest, parts: Sequence[int], live: Collection[Spread], written: dict[ir.Array, Any], stacks: Any
    ) -> None:
        """End the round, and bring in what its last run reports."""
        ufuncs = {array: OPERATIONS[op].ufunc for array, op in nest.merged.items()}
        ways = [(ufuncs[a], a.type.dtype) if a in ufuncs else None for a in (*written, *nest.stacks)]
        found = self._flush(live, parts, ways)
        for (array, value), (new, largest) in zip(written.items(), found):
            if ufunc := ufuncs.get(array):
                old = as_bytes(value.copy()).view(new.dtype)
                if ufunc is np.add and max(largest, worker.largest([old])) >= HUGE.get(array.type, math.inf):
                    cause = "the terms of this sum are so large that their order may decide whether it overflows"
                    raise ir.Fault(OverflowError, f"{cause}; scale them down, or use range", nest.span).exception()
                with np.errstate(all="ignore"):
                    new = ufunc(old, new)
            value[...] = as_bytes(new).view(value.dtype).reshape(value.shape)
        for stack, (new, _) in zip(stacks, found[len(written) :]):
            stack[: len(parts)] = as_bytes(new).view(stack.dtype).reshape(len(parts), *stack.shape[1:])

    def _check(self, *futures: Any) -> None:
        self._cluster.wait([*self._unchecked, *futures])
        self._unchecked = []

    def _flush(
        self, live: Collection[Spread], reporting: Sequence[int] = (), ways: Any = None, hold: bool = True
    ) -> Any:
        """Send the round. Gives the merged reports, if any. Without `hold`, its arrays stay as a graph."""
        cluster, round, self._round = self._cluster, self._round, Round()
        tiles = {part: tile for part in self._parts if (tile := Tile(round, part, live)).calls or tile.outputs}
        tasks = {part: self._task(tile, part) for part, tile in tiles.items()}
        may_fail = tasks if any(run.nest.can_fail for run in round.runs) else ()
        reports = {part: cluster.task("report", operator.getitem, tasks[part], 0) for part in (*may_fail, *reporting)}
        merged = [cluster.task("merge", worker.merged, ways, *map(reports.get, reporting))] if reporting else []
        kept = [part for part, tile in tiles.items() if tile.outputs and hold]
        futures = iter(cluster.send([*map(tasks.get, kept), *map(reports.get, may_fail), *merged]))
        tasks.update(zip(kept, futures))
        self._unchecked += islice(futures, len(may_fail))
        for part, tile in tiles.items():
            for slot, spread in enumerate(tile.outputs, 1):
                spread.held[part] = [Piece.whole(tasks[part], slot, *spread.own(part))]
                spread.has_changed = True
        self._spreads = {place: spread for place, spread in self._spreads.items() if spread in live}
        if outcome := list(futures):
            self._check(*outcome)
        found = outcome[0].result() if outcome else None
        if hold:
            cluster.graph = {}
            self._rounds += bool(kept)
            if kept and not self._rounds % tuning.ROUNDS_BETWEEN_CHECKPOINTS:
                self._checkpoint([held for spread in live for held in spread.held])
        return found

    def _checkpoint(self, holdings: Sequence[list[Piece]]) -> None:
        self._check()
        futures = {piece.task.key: piece.task for held in holdings for piece in held if piece.slot is not None}
        new = self._cluster.checkpoint(list(futures.values()))
        for held in holdings:
            held[:] = (piece._replace(task=new.get(piece.task.key, piece.task)) for piece in held)

    def _task(self, tile: Tile, part: int) -> Any:
        inputs: dict[Any, tuple[int, Any]] = {}

        def position(task: Any) -> int:
            return inputs.setdefault(task.key, (len(inputs), task))[0]

        def call(each: Invocation) -> worker.Call:
            kernel = self._plan.kernel(each.subject, each.variant)
            if kernel.name not in self._kernels:
                self._kernels[kernel.name] = self._cluster.data(kernel)
            small = [
                s if isinstance(s.source, np.ndarray) else s._replace(source=position(s.source)) for s in each.small
            ]
            windows, results = ([numbers[spread] for spread in group] for group in (each.spreads, each.results))
            return worker.Call(
                position(self._kernels[kernel.name]), each.numbers, windows, small, each.reports, results
            )

        used = (spread for each in tile.calls for spread in (*each.spreads, *each.results))
        numbers = {spread: k for k, spread in enumerate(dict.fromkeys((*tile.outputs, *used)))}
        wanted: defaultdict[Any, list[tuple[Spread, Piece]]] = defaultdict(list)
        for spread in numbers:
            for piece in (piece for rows in tile.windows.get(spread, ()) for piece in spread.pieces(*rows)):
                wanted[piece.task.key].append((spread, piece))
        fills: defaultdict[Spread, list[tuple[int, worker.Rows, int]]] = defaultdict(list)
        for pieces in wanted.values():
            task, rows = pieces[0][1].task, [arrays.rows_of(piece) for _, piece in pieces]
            if all(2 * (piece.stop - piece.start) <= piece.length for _, piece in pieces):
                task = self._cluster.task("halo", worker.taken, task, rows)
                rows = [worker.Rows(slot, 0, each.stop - each.start) for slot, each in enumerate(rows)]
            for (spread, piece), each in zip(pieces, rows):
                fills[spread].append((position(task), each, tile.local(spread, piece.start)))
        windows = [worker.Window(tile.size(s), s.row_bytes, s in tile.written, fills[s]) for s in numbers]
        starts = [tile.local(spread, spread.bounds[part]) for spread in tile.outputs]
        outputs = [
            worker.Rows(k, at, at + s.bounds[part + 1] - s.bounds[part])
            for k, (s, at) in enumerate(zip(tile.outputs, starts))
        ]
        work = worker.Part(windows, list(map(call, tile.calls)), outputs)
        return self._cluster.task("", worker.run_part, work, *(task for _, task in inputs.values()))

    def _finish(self) -> dict[int, Any]:
        """Bring the arguments up to date, and give the exported arrays."""
        cluster, live = self._cluster, {*self._given, *(spread for spread, _, _ in self._exports.values())}
        made = [
            spread
            for spread in live
            if spread not in self._given or spread.has_changed or spread in self._round.written
        ]
        hold = cluster.can_hold(sum(spread.rows * spread.row_bytes for spread in made))
        self._flush(live, hold=hold)
        new = {spread: arrays.as_dask(spread, cluster) for spread in made}
        new = dict(zip(new, cluster.client.persist(list(new.values())))) if hold and new else new
        futures = distributed.futures_of(list(new.values()))
        self._check(*futures)
        cluster.entrust(futures)
        exported = {}
        for position, (spread, view, span) in self._exports.items():
            source = self._given.get(spread)
            if source is not None and view.same_elements(View.dense(source.dtype, source.shape)):
                exported[position] = source
            elif isinstance(source, np.ndarray):
                exported[position] = window(source, view.offset, *view[:3])
            else:
                exported[position] = arrays.viewed(new.get(spread, source), view)
            if exported[position] is None:
                raise CompileError(f"Dask has no such view of `{spread.name}`", span, "return a `.copy()` of it")
        for spread in new.keys() & self._given.keys():
            if isinstance(source := self._given[spread], np.ndarray):
                source[...] = new[spread].compute(scheduler=cluster.client)
            else:
                arrays.assign(source, new[spread])
        return exported


def _check_returned(nest: Nest, written: Mapping[ir.Array, Any], small: Sequence[Any], stacks: Sequence[Any]) -> None:
    for array, value in written.items():
        if value.nbytes > tuning.SMALL:
            cause = f"the workers would gather {format_bytes(value.nbytes)} on the client, in `{array.name}`"
            raise CompileError(cause, nest.span, "fill an array row by row, or do this step with Dask's own functions")
        if sum(np.may_share_memory(value, other) for other in small) > 1:
            cause = f"this loop over a Dask array writes `{array.name}`, and uses another view of its memory"
            raise CompileError(cause, nest.span, "use one view of it in the loop, or a `.copy()`")
    if (nbytes := sum(stack.nbytes for stack in stacks)) > tuning.MOST_PARTIALS:
        cause = f"the chunks' partial results would take {format_bytes(nbytes)} on the client"
        raise CompileError(cause, nest.span, "use fewer chunks, or do this step with Dask's own functions")


def _split(items: Sequence[Any], *groups: Collection[Any]) -> list[Sequence[Any]]:
    """As many for each group as it has, and then the rest."""
    rest = iter(items)
    return [*(tuple(islice(rest, len(group))) for group in groups), tuple(rest)]
