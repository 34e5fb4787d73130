"""Decoupled access and execute: a stream that cannot burst where it stands gets a stage of its own.

    for i in range(-2, n):                  stage 1: for i in range(-2, n): ...; if 0 <= i: send(x)
        ...; if 0 <= i: out[i] = x    ->    stage 2: for i in range(0, n): out[i] = receive()

That frees it from its conditions, from the work between its rows, and from the other streams of its array's port.
Legal when loop indices alone decide whether and where it goes, and no other access may conflict with it.
"""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import with_assignment, without_assignment
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.passes.fuse.context import edited
from offload.records import record
from offload.targets.cfamily.names import Names
from offload.targets.fpga import ports, tuning
from offload.targets.fpga.nodes import (
    Channel,
    Dataflow,
    Pipeline,
    Receive,
    Send,
    Stage,
    copies,
    is_innermost,
    is_rolled,
    is_unrolled,
)
from offload.targets.gpu import survey
from offload.targets.gpu.nodes import Circuit


@record
class _Path:
    loops: tuple[ir.For, ...] = ()
    conditions: tuple[Expr, ...] = ()


def _paths(body: ir.Body, path: _Path) -> Iterator[tuple[ir.Stmt, _Path]]:
    """The statements that run once in each iteration of their loops, if their conditions hold."""
    for stmt in body:
        yield stmt, path
        if isinstance(stmt, ir.For) and (copies(stmt) == 1 or is_unrolled(stmt)) and not effects(stmt).leaves:
            yield from _paths(stmt.body, replace(path, loops=(*path.loops, stmt)))
        elif isinstance(stmt, ir.If):
            for test, side in ((stmt.condition, stmt.then), (ops.not_(stmt.condition), stmt.orelse)):
                yield from _paths(side, replace(path, conditions=(*path.conditions, test)))


def _carries_memory(loop: ir.For) -> bool:
    return any(gap for _, gap in loop.schedule.distances)


def _streams(body: ir.Body, on_chip: Container[Expr]) -> Iterator[tuple[list[ir.Load | ir.Store], list[ir.For]]]:
    """The runs that would gain, each in source order, with the loops that a stage for it needs."""
    paths, inside = dict(_paths(body, _Path())), walk.defined_in(body)
    for loop, around in ((stmt, path.loops) for stmt, path in paths.items() if isinstance(stmt, ir.For)):
        is_outside = bool(around) and is_rolled(around[-1]) and not is_innermost(around[-1])
        is_stream = is_innermost(loop) or (is_unrolled(loop) and is_outside)
        runs = list(ports.runs_of(replace(loop, hints=ir.Hints()), on_chip)) if is_stream else []
        # A loop that cannot be coalesced with those round it would wait for the memory at each start.
        restarts = any(len(without_assignment(x.body)[0]) > 1 or _carries_memory(x) for x in around if is_rolled(x))
        sharing = Counter(run.port for run in runs)
        for run in runs:
            path = paths.get(run.accesses[0], _Path())
            accesses = [
                a for a in paths if isinstance(a, ir.Load | ir.Store) and a in run.accesses and paths[a] == path
            ]
            if path.loops[-1:] != (loop,) or len(accesses) < len(run.accesses):
                continue
            ends = (end for each in path.loops for end in (each.start, each.stop))
            places = (part for a in run.accesses for part in (*a.index, *a.array.exprs))
            known = (walk.variables((*ends, *places, *path.conditions)) & inside) <= {x.index for x in path.loops}
            stalls = run.sequential and (restarts or path.conditions != paths[loop].conditions)
            if known and (stalls or sharing[run.port] > 1) and (loops := ports.trimmed(path.loops, path.conditions)):
                yield accesses, loops


def _mover(accesses: list[ir.Load | ir.Store], loops: list[ir.For], name: str, edits: dict[ir.Stmt, ir.Body]) -> Stage:
    body: ir.Body = ()
    for access in accesses:
        value = Var(access.array.name, access.array.type)
        channel = Channel(access.array.name, value.type, tuning.CHANNEL_DEPTH)
        if isinstance(access, ir.Load):
            edits[access] = (Receive(access.var, channel, span=access.span),)
            body += replace(access, var=value), Send(channel, value)
        else:
            edits[access] = (Send(channel, access.value, span=access.span),)
            body += Receive(value, channel), replace(access, value=value)
    for loop in reversed(loops):
        bare = replace(loop, body=body, carried=(), initial=(), hints=ir.Hints(), span=NOWHERE)
        body = (replace(bare, schedule=Pipeline(loop is loops[-1])),)
    return Stage(name, walk.clone(body)[0], span=accesses[0].span)


def decouple(circuit: Circuit, on_chip: Container[Expr], aliasing: Aliasing, report: Report) -> Circuit:
    if any(isinstance(stmt, ir.Check) for stmt in walk.statements(circuit.body)):
        return circuit  # It may stop early, and the other stages would wait for ever.
    work, values = without_assignment(circuit.body)
    if not isinstance(circuit, Dataflow):
        inner = tuple(var.fresh() for var in circuit.results)
        work, values = (Stage(circuit.name, with_assignment(work, inner, values), inner, span=circuit.span),), inner
    everything, inside = [a for a in survey.accesses(work) if a.array.buffer not in on_chip], walk.defined_in(work)
    edits: dict[ir.Stmt, ir.Body] = {}
    loading, storing, names = list[Stage](), list[Stage](), Names(frozenset())
    for accesses, loops in (stream for stage in work for stream in _streams(walk.bodies(stage)[0], on_chip)):
        array, loads = accesses[0].array, isinstance(accesses[0], ir.Load)
        rivals = (a for a in everything if a not in accesses and not (loads and isinstance(a, ir.Load)))
        is_alone = not any(aliasing.may_share(array.buffer, rival.array.buffer, inside) for rival in rivals)
        if is_alone and len(loading + storing) < tuning.MOST_MOVERS:
            name = names.fresh(f"{'load' if loads else 'store'}_{array.name}")
            (loading if loads else storing).append(_mover(accesses, loops, name, edits))
            text = f"`{array.name}` is {'loaded' if loads else 'stored'} by a stage of its own, through a FIFO"
            report.note(accesses[0].span, "hardware", text)
    if not edits:
        return circuit
    stages = [stmt for stmt in edited(work, edits) if isinstance(stmt, Stage)]
    if storing and stages[-1].results:
        stages[-1], storing[-1] = _handing_over(stages[-1], storing[-1])
    body = with_assignment((*loading, *stages, *storing), circuit.results, values)
    return Dataflow(circuit.name, body, circuit.results, span=circuit.span)


def _handing_over(stage: Stage, last: Stage) -> tuple[Stage, Stage]:
    """Only the last stage can have results."""
    work, values = without_assignment(stage.body)
    taken = {var.fresh(): Channel(var.name, var.type, 2) for var in stage.results}
    body = with_assignment((*last.body, *map(Receive, taken, taken.values())), stage.results, taken)
    sending = replace(stage, body=(*work, *map(Send, taken.values(), values)), results=())
    return sending, replace(last, body=body, results=stage.results)
