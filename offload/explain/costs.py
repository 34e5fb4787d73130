"""Running the sample call under the profiler, to find the lines that take its time and what to change there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from offload import targets
from offload.analysis.joins import all_statements
from offload.errors import Span
from offload.explain.compilation import Compilation
from offload.explain.verdicts import verdict, weightiest
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.graph import Cost, Node
from offload.ir.report import IN_LANES, Remark
from offload.runtime.calls.sections import Section
from offload.runtime.profiling.profiles import Profile, Record, opened
from offload.targets.interrupts import time_limit
from offload.testing.trials import Trial
from offload.tooling.loading import AnySection

_MOST_LINES, _LEAST_SHARE = 4, 0.05
_MOST_SECONDS, _PROFILERS_SECONDS = 2.0, 2e-4
# Host nodes that do nothing which a trial would not keep to itself.
_HARMLESS = ("print", "warn", "containers")


def with_costs(
    graph: Node, compilation: Compilation, section: AnySection, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Node:
    """The call runs on copies of its arguments, and globals are put back."""
    if why := _why_not_to_run(compilation):
        return replace(graph, timing=f"The sample call was not timed, as {why}.")
    # A section of its own keeps this code, and the warnings of a first call, from the user's.
    trial = Trial.of(Section(section.function, section.kind, section.options), args, kwargs)
    trial = replace(trial, surroundings=lambda _: time_limit(_MOST_SECONDS))
    # The first run compiles, and warms the caches.
    for _ in range(2):
        with opened(Profile(inner_loops=True)) as profile:
            error = trial.run(compilation.target).error
        if error and not isinstance(error, TimeoutError):
            return replace(graph, timing=f"The sample call was not timed, as it raised {type(error).__name__}.")
    call = max(profile.select("call"), key=lambda record: record.seconds)
    timing = f"The sample call {'was stopped after' if error else 'took'} {1e3 * call.seconds:,.2f} ms."
    if call.seconds < 2 * _PROFILERS_SECONDS:
        return replace(graph, timing=f"{timing} To see where the time goes, give it larger arguments.")
    spent = _own_seconds(record for record in profile.records if record.kind != "compile")
    # The call's own time includes the profiler's. Once the log is full, it also has that of parts that went unlogged.
    whole = _line(call.span)
    spent[whole] = 0.0 if profile.dropped else max(spent[whole] - _PROFILERS_SECONDS, 0.0)
    total, lines = sum(spent.values()), sorted(spent, key=spent.__getitem__, reverse=True)[:_MOST_LINES]
    remarks = [remark for node in graph.walk() for remark in node.remarks]
    costs = (
        Cost(_remark(line, remarks, compilation.program), spent[line] / total)
        for line in lines
        if spent[line] >= _LEAST_SHARE * total > 0
    )
    return replace(graph, timing=timing, costs=tuple(costs))


def _why_not_to_run(compilation: Compilation) -> str:
    for stmt in all_statements(compilation.program):
        match stmt:
            case ir.Host(ir.Routine(name, "host")) if name not in _HARMLESS:
                return f"`{name}` may have effects of its own"
            case ir.Foreign("call", name) if stmt.reach != "operands":
                return f"`{name}` may have effects of its own"
    if compilation.target == "fpga":
        return "an emulator's time says nothing of hardware"
    return f"{compilation.target} is not available here" if targets.why_missing(compilation.target) else ""


def _line(span: Span) -> Span:
    return Span(span.file, span.line)


def _own_seconds(records: Iterable[Record]) -> dict[Span, float]:
    """The time of each line, less that of the nodes inside it. A transfer counts for the node that caused it."""
    seconds, inside = defaultdict[tuple[str, ...], float](float), defaultdict[tuple[str, ...], float](float)
    lines = {}
    for record in records:
        if record.kind != "transfer":
            seconds[*record.path, record.name] += record.seconds
            inside[record.path] += record.seconds
            lines[*record.path, record.name] = _line(record.span)
    spent = defaultdict[Span, float](float)
    for node, line in lines.items():
        spent[line] += max(seconds[node] - inside[node], 0.0)
    return spent


def _remark(line: Span, remarks: Sequence[Remark], program: ir.Program) -> Remark:
    """The line's verdict. If it has no advice of its own and fills no lanes, that of the lines inside its loop."""
    own = [remark for remark in remarks if _line(remark.span) == line]
    if line == _line(program.span) and not own:
        return Remark(line, "mapping", "outside its loops: calling, allocating, and statements that run once")
    said = verdict(own) if own else Remark(line, "mapping", "runs in NumPy, or as it is written")
    if said.topic != "fusion":
        said = replace(said, text="; ".join([said.text, *(r.text for r in own if r.topic == "fusion" and r.gist)]))
    loops = [stmt for stmt in walk.statements(program.body) if stmt.BODIES and _line(stmt.span) == line]
    inner = {_line(stmt.span) for stmt in walk.statements(loops)} - {line}
    is_vectorised = any(remark.gist == IN_LANES for remark in own)
    advising = [r for r in remarks if r.advice and _line(r.span) in inner and not is_vectorised]
    if said.advice or not advising:
        return said
    found = weightiest(advising)
    return replace(said, advice=f"line {found.span.line}: {found.text}; {found.advice}")
