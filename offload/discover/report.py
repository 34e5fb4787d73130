"""A discovery as JSON records, and those records as text. `docs/reference/discover.md` gives the schema."""

import linecache
import os
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from offload.discover.discovery import Discovery
from offload.discover.functions import FunctionFinding
from offload.discover.graphs import execution_tree
from offload.discover.loops import LoopFinding
from offload.discover.records import Dependence
from offload.discover.source.survey import Scope
from offload.discover.tasks import TaskGraph, lines_of
from offload.discover.units import Block
from offload.explain.formats import records

Record = dict[str, Any]

_MOST_DEPENDENCES = _MOST_BLOCKS = 8


def record(discovery: Discovery) -> Record:
    blocks = discovery.program.blocks
    return {
        "loops": [_loop(discovery, found) for found in discovery.loops],
        "tasks": [task for graph in discovery.tasks for task in _tasks(graph)],
        "units": [unit for block in blocks.values() for unit in _units(block)],
        "functions": [_function(found) for found in discovery.functions],
        "tree": [records.record(tree) for tree in execution_tree(discovery)],
        "seconds": discovery.seconds,
        "notes": discovery.notes,
    }


def _where(scope: Scope) -> Record:
    return {"function": scope.name, "qualname": scope.qualname, "file": scope.file}


def _loop(discovery: Discovery, found: LoopFinding) -> Record:
    blocks = discovery.program.blocks
    return {
        **_where(found.scope),
        "line": found.node.lineno,
        "verdict": found.verdict,
        "reason": found.reason,
        "lines": [span.line for span in found.lines],
        "evidence": found.evidence,
        "sampled": found.trace.sampled,
        "compiler": found.compiler or None,
        "reductions": found.reductions,
        "dependences": [_dependence(dependence) for dependence in found.dependences[:_MOST_DEPENDENCES]],
        "stages": [{"lines": lines_of(blocks[found.node], s.statements), "state": s.state} for s in found.stages],
        "runs": found.trace.runs,
        "iterations": found.trace.iterations,
        "share": round(found.share, 4),
        "speedup": round(found.speedup, 3),
    }


def _dependence(found: Dependence) -> Record:
    ends = {"first": found.first, "second": found.second}
    places = {name: {"file": span.file, "line": span.line} for name, span in ends.items()}
    return {"hazard": found.hazard, "variable": found.variable, **places}


def _block(block: Block) -> Record:
    return {**_where(block.scope), "block": block.scope.lines(block.owner).first}


def _tasks(graph: TaskGraph) -> Iterator[Record]:
    block = graph.block
    for task, node in zip(block.tasks, graph.nodes):
        yield {
            **_block(block),
            "name": node.name,
            "lines": lines_of(block, block.own(task)),
            "shared_lines": lines_of(block, task - block.own(task)),
            "after": node.after,
            "ins": node.ins,
            "outs": node.outs,
            "share": round(graph.share * block.share_of(task), 4),
            "speedup": round(graph.speedup, 3),
        }


def _units(block: Block) -> Iterator[Record]:
    for unit in block.units:
        yield {**_block(block), "lines": lines_of(block, unit), "ins": block.reads(unit), "outs": block.writes(unit)}


def _function(found: FunctionFinding) -> Record:
    replay, annotation = found.replay, found.annotation
    left_out = [f"it is compiled as part of `{found.part_of}`"] if found.part_of else replay.rejections
    return {
        **_where(found.scope),
        "line": found.scope.lines(found.scope.node).first,
        "share": round(found.share, 4),
        "compiles": not replay.refusal,
        "refusal": replay.refusal or None,
        "patched": annotation is not None,
        "parallel_loops": sorted(span.line for span in annotation.loops) if annotation else [],
        "tasks": [name for name, _, _ in annotation.tasks] if annotation else [],
        "replayed_calls": replay.calls,
        "exact": replay.is_exact if annotation else None,
        "measured_speedup": round(replay.plain_seconds / replay.compiled_seconds, 2) if annotation else None,
        "left_out": list(dict.fromkeys(left_out)),
    }


def text(report: Record) -> str:
    parts = {
        "Notes": [f"  {note}" for note in report["notes"]],
        "Loops, best first": [line for loop in report["loops"] for line in _loop_text(loop)] or ["  none ran"],
        "Tasks": list(_tasks_text(report["tasks"])),
        "Functions": [line for function in report["functions"] for line in _function_text(function)],
    }
    return "\n\n".join("\n".join([title, *lines]) for title, lines in parts.items() if lines)


def _place(item: Record, line: int) -> str:
    file = os.path.relpath(item["file"])
    return f"{item['file'] if file.startswith(os.pardir) else file}:{line} in {item['qualname']}"


def _ranges(lines: list[int]) -> str:
    firsts, lasts = ([line for line in lines if line + step not in lines] for step in (-1, 1))
    spelt = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))
    return f"line{'s' * (len(lines) > 1)} {spelt}"


_EVIDENCE = {
    "proved": "proved from the source",
    "observed": "observed on this input",
    "sampled": "observed on a sample of its iterations",
}


def _loop_text(loop: Record) -> Iterator[str]:
    yield f"  {_place(loop, loop['line'])}: {loop['verdict']}, {_EVIDENCE[loop['evidence']]}"
    yield f"    {linecache.getline(loop['file'], loop['line']).strip()}"
    yield f"    {loop['reason']}"
    gain = f"; allows {loop['speedup']:.2f}x on this machine's cores" * (loop["speedup"] > 1)
    yield f"    {loop['share']:.0%} of the run time, {loop['iterations']:,} iterations{gain}"
    if loop["compiler"] and loop["evidence"] != "proved" and loop["verdict"] != "sequential":
        yield f"    the compiler: {loop['compiler']}"
    for number, stage in enumerate(loop["stages"], 1):
        kind = f"in order, for {', '.join(stage['state'])}" if stage["state"] else "parallel"
        yield f"    pipeline stage {number}: {_ranges(stage['lines'])} ({kind})"


def _tasks_text(tasks: list[Record]) -> Iterator[str]:
    blocks = [(place, list(own)) for place, own in groupby(tasks, lambda task: _place(task, task["block"]))]
    for place, own in blocks[:_MOST_BLOCKS]:
        yield f"  {place}: allows {own[0]['speedup']:.2f}x, observed on this input"
        for task in own:
            after = f"after {', '.join(task['after'])}" if task["after"] else "waits for none"
            yield f"    {task['name']}: {_ranges(task['lines'])}; {after}"
    if rest := blocks[_MOST_BLOCKS:]:
        yield f"  and {len(rest)} more, which allow at most {rest[0][1][0]['speedup']:.2f}x: see `--format json`"


def _function_text(function: Record) -> Iterator[str]:
    state = "patched" if function["patched"] else "compiles" if function["compiles"] else "does not compile"
    yield f"  {_place(function, function['line'])}: {function['share']:.0%} of the run time; {state}"
    yield from (f"    {line}" for line in (function["refusal"] or "").splitlines())
    if function["patched"]:
        calls, speedup = function["replayed_calls"], function["measured_speedup"]
        same = "the same results" if function["exact"] else "the same results but for rounding or a number's type,"
        yield f"    {same} on {calls} replayed call{'s' * (calls > 1)}, {speedup}x as fast"
    what = "a fuller annotation was left out" if function["patched"] else "left out"
    yield from (f"    {what}: {reason}" for reason in function["left_out"])
