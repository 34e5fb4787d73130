"""Loop pipelining and coalescing: chooses the directives of each loop. It claims only what it has proven."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.verdicts import Dependences, Independent
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import without_assignment
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.passes.fuse.context import edited
from offload.passes.simplify.simplifier import simplify
from offload.targets.cfamily.nodes import Strided
from offload.targets.fpga import clamps, estimates, sums, tuning
from offload.targets.fpga.banking import partition
from offload.targets.fpga.bypass import forward_stores
from offload.targets.fpga.decoupling import decouple
from offload.targets.fpga.enumeration import least_distance
from offload.targets.fpga.interleaving import interleave
from offload.targets.fpga.memories import Arrays, steady_loads
from offload.targets.fpga.nodes import (
    Dataflow,
    Distances,
    Memory,
    Pipeline,
    copies,
    is_innermost,
    is_rolled,
    is_unrolled,
    memories_of,
)
from offload.targets.fpga.ping_pong import share_memories
from offload.targets.fpga.ports import in_whole_words
from offload.targets.fpga.shapes import with_narrow_inputs
from offload.targets.fpga.unrolling import UNROLLED
from offload.targets.gpu import survey
from offload.targets.gpu.nodes import Circuit


def build_pipelines(program: ir.Program, report: Report, channels: bool) -> ir.Program:
    program = simplify(_in_circuits(program, partial(_reshaped, Arrays(program), report)), report)
    return _in_circuits(program, partial(_built, Arrays(program), report, program.parameters, channels))


def _in_circuits(program: ir.Program, change: Callable[[Circuit, Facts], ir.Body]) -> ir.Program:
    def visit(facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
        for stmt, known in flow.along(facts, body):
            yield from change(stmt, known) if isinstance(stmt, Circuit) else [flow.map_bodies(known, stmt, visit)]

    return replace(program, body=tuple(visit(Facts.of(program), program.body)))


def _reshaped(aliasing: Arrays, report: Report, circuit: Circuit, facts: Facts) -> ir.Body:
    """With its loops in their final shapes."""
    own = memories_of(circuit.body)
    body = sums.serialise(walk.rewrite(circuit.body, lambda stmt: interleave(stmt, own, aliasing, report)), report)
    known, own = dict(flow.everywhere(facts, body)), memories_of(body)
    edits: dict[ir.Stmt, ir.Body] = {}
    for loop in (stmt for stmt in known if isinstance(stmt, ir.For) and is_innermost(stmt)):
        before, rest = steady_loads(loop, known[loop], own, aliasing)
        edits[loop] = (*before, *in_whole_words(replace(loop, body=tuple(rest)), known[loop], own))
    return (replace(circuit, body=edited(body, edits)),)


def _built(
    aliasing: Arrays, report: Report, parameters: tuple[Var, ...], channels: bool, circuit: Circuit, facts: Facts
) -> ir.Body:
    """Dependences are proven first, while the checks that the proofs rest on still stand."""

    def finished(body: ir.Body) -> ir.Body:
        body = share_memories(tuple(_with_distances(facts, body, aliasing)))
        body = tuple(forward_stores(body, memories_of(body), report))
        body = tuple(clamps.flag_checks(body, sticky=isinstance(circuit, Dataflow)))
        return partition(clamps.with_safe_accesses(body, facts, memories_of(body), aliasing), report)

    if isinstance(circuit, Dataflow):
        circuit = replace(circuit, body=tuple(walk.map_bodies(stage, finished) for stage in circuit.body))
    else:
        circuit = walk.map_bodies(circuit, finished)
    own = memories_of(circuit.body)
    circuit = decouple(circuit, own, aliasing, report) if channels else circuit
    body = walk.rewrite(circuit.body, partial(_with_directives, own, report))
    return with_narrow_inputs(replace(circuit, body=body), parameters, facts)


def _with_distances(
    facts: Facts, body: ir.Body, aliasing: Aliasing, around: tuple[ir.Stmt, ...] = ()
) -> Iterator[ir.Stmt]:
    for stmt, known in flow.along(facts, body):
        planned = flow.map_bodies(known, stmt, partial(_with_distances, aliasing=aliasing, around=(*around, stmt)))
        if isinstance(planned, ir.For) and is_rolled(planned):
            plan = planned.schedule or Pipeline(is_innermost(planned))
            distances = tuple(_distances(planned, known, aliasing, around).items())
            planned = replace(planned, schedule=replace(plan, innermost=is_innermost(planned), distances=distances))
        yield planned


def _distances(loop: ir.For, facts: Facts, aliasing: Aliasing, around: Sequence[ir.Stmt]) -> dict[Expr, int | None]:
    """For each buffer that the loop writes, how near two iterations that conflict in it can be; None if never."""
    accesses = Accesses(loop, aliasing)
    dependences = Dependences(accesses, facts)
    found: dict[Expr, int | None] = {access.array.buffer: None for access in accesses.all if access.writes}
    if loop.schedule and loop.schedule.independent and not any(isinstance(a.stmt, ir.Update) for a in accesses.all):
        return found
    for count, (a, b) in enumerate(dependences.pairs()):
        buffers = [buffer for buffer in (a.array.buffer, b.array.buffer) if buffer in found]
        if all(found[buffer] == 1 for buffer in buffers):
            continue
        near = [1]
        if count < tuning.MOST_PAIRS:
            verdict = dependences.between(a, b)
            if isinstance(verdict, Independent) and all(map(facts.proves, verdict.guards)):
                continue
            # A strided loop's index moves further than its iterations do.
            if not isinstance(loop, Strided):
                near = [int(d.low) for pair in ((a, b), (b, a)) if (d := dependences.distance(*pair, loop.index))]
        for buffer in buffers:
            found[buffer] = min([*near, *filter(None, [found[buffer]])], default=None)
    used = {access.array.buffer for access in accesses.all}
    for buffer in [buffer for buffer, gap in found.items() if gap == 1 and is_innermost(loop)]:
        if not isinstance(loop, Strided) and not any(accesses.may_share(buffer, other) for other in used - {buffer}):
            found[buffer] = least_distance(loop, around, buffer)
    return found


def _with_directives(on_chip: dict[Expr, Memory], report: Report, loop: ir.Stmt) -> ir.Stmt:
    if not isinstance(loop, ir.For | ir.Loop):
        return loop
    # A loop over several axes is one loop to the user, so only a line of its own gets a note.
    inner = (stmt.span for stmt in walk.statements(loop.body) if isinstance(stmt, ir.For | ir.Loop))
    if is_innermost(loop):
        estimates.report_on(loop, on_chip, report)
    elif loop.span is not NOWHERE and loop.span not in inner:
        text = (
            UNROLLED.format(copies(loop))
            if is_unrolled(loop)
            else "an outer loop: the pipelines inside it set its pace"
        )
        report.note(loop.span, "hardware", text)
    if isinstance(loop, ir.Loop) or is_unrolled(loop):
        return loop
    return _with_inner_loops(replace(loop, schedule=replace(loop.schedule, apart=_worth_saying(loop, on_chip))))


def _worth_saying(loop: ir.For, on_chip: dict[Expr, Memory]) -> Distances:
    """The proofs about arrays that the loop both reads and writes, where a compiler might fear a dependence."""
    sites: defaultdict[Expr, int] = defaultdict(int)
    for access in survey.accesses(loop.body):
        sites[access.array.buffer] += 1 + isinstance(access, ir.Update)
    inside = walk.defined_in([loop])
    return tuple(
        (buffer, distance)
        for buffer, distance in dict((*loop.schedule.distances, *loop.schedule.granted)).items()
        if isinstance(buffer, Var) and buffer not in inside and sites[buffer] > 1
        if not (buffer in on_chip and on_chip[buffer].registers)
        if distance is None or (distance > 1 and copies(loop) == 1)
    )


def _with_inner_loops(loop: ir.For) -> ir.For:
    """Coalesce the loop with the one that is all its body, unless that would void a proof about the inner one."""

    def holds_across(inner: ir.For) -> bool:
        proven = set(inner.schedule.apart).difference(inner.schedule.granted)
        return all((buffer, None) in loop.schedule.apart and gap is None for buffer, gap in proven)

    def mark(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For) and stmt.schedule:
            return stmt if holds_across(stmt) else replace(stmt, schedule=replace(stmt.schedule, flushes=True))
        return walk.map_bodies(stmt, lambda body: map(mark, body))

    loop = walk.map_bodies(loop, lambda body: map(mark, body))
    match without_assignment(loop.body)[0]:
        case [ir.For(schedule=Pipeline(flushes=False, coalesce=depth)) as inner] if _can_merge(loop, inner):
            alone = replace(inner, schedule=replace(inner.schedule, coalesce=1))
            return replace(loop, body=(alone, *loop.body[1:]), schedule=replace(loop.schedule, coalesce=depth + 1))
    return loop


def _can_merge(outer: ir.For, inner: ir.For) -> bool:
    plain = all(copies(loop) == 1 and not isinstance(loop, Strided) for loop in (outer, inner))
    # A proof about the outer loop says nothing of two iterations of the inner one.
    return plain and set(outer.schedule.apart) <= set(inner.schedule.apart) and not outer.hints.pipeline
