"""Putting the compiler's remarks on the nodes that they concern."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import Span
from offload.explain.compilation import Compilation
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.graph import Node
from offload.ir.report import Remark, Topic
from offload.targets.gpu.nodes import Kernel

# What it means if the passes said nothing of a loop.
_GONE = "no loop of its own is left: it is written out, merged with another, or not needed for these arguments"
_COUNT = "if it counts through independent steps, write it as a `for` loop over a range"
_UNJUDGED: dict[str, tuple[Topic, str]] = {
    "while": ("sequential", "a `while` loop runs in order"),
    "loop": ("mapping", _GONE),
    "parallel_loop": ("mapping", _GONE),
}


def attach(graph: Node, target: str, remarks: Sequence[Remark]) -> Node:
    """Each remark goes to the innermost nodes that hold its line."""
    distinct = {(r.span.file, r.span.line, r.text): r for r in remarks}
    ordered = sorted(distinct.values(), key=lambda r: (r.span.line, get_args(Topic).index(r.topic)))
    return replace(_attached(graph, ordered), target=target)


def _attached(node: Node, remarks: Sequence[Remark]) -> Node:
    nodes = tuple(_attached(inner, [r for r in remarks if inner.covers(r.span)]) for inner in node.nodes)
    own = tuple(r for r in remarks if not any(inner.covers(r.span) for inner in node.nodes))
    judged = any(remark.topic in ("parallel", "sequential") for remark in own)
    if node.kind in _UNJUDGED and not judged:
        is_idle = node.kind == "while" and not any(remark.topic == "parallel" for remark in remarks)
        own = (Remark(Span(node.lines.file, node.line), *_UNJUDGED[node.kind], _COUNT * is_idle), *own)
    return replace(node, nodes=nodes, remarks=own)


def certain_errors(compilation: Compilation) -> Iterator[Remark]:
    """Wrong sample arguments leave no code to explain."""
    body = compilation.program.body
    for stmt in () if walk.falls_through(body) or effects(body).returns else walk.statements(body):
        if isinstance(stmt, ir.Check) and stmt.ok is ops.FALSE and stmt.fault.build is None and not stmt.values:
            error = f"{stmt.fault.kind.__name__}: {stmt.fault.text.format()}"
            yield Remark(stmt.fault.span, "types", f"with these arguments, this line can only raise {error}")


def transfers(compilation: Compilation) -> Iterator[Remark]:
    """What follows for the caller's arrays from the kernels that touch them."""
    program = compilation.stages.get("map_to_threads")
    if program is None:
        return
    aliasing = Aliasing(program)
    kernels = [stmt for stmt in walk.statements(program.body) if isinstance(stmt, Kernel)]
    for target in dict.fromkeys(kernel.machine.target for kernel in kernels):
        there = [kernel for kernel in kernels if kernel.machine.target == target]
        done, filled = effects(there), {buffer for kernel in there for buffer, _ in kernel.fills}
        read, written = aliasing.roots_of(done.reads), aliasing.roots_of(done.writes)
        groups: dict[str, list[str]] = {}
        for array in program.arrays:
            if array.buffer in read | written:
                way = _way(target, array.buffer in read, array.buffer in written, array.buffer in filled)
                groups.setdefault(way, []).append(f"`{array.name}`")
        advice = f'offload.to_device(a, "{target}") keeps an array there between calls, with no copy'
        for position, (way, names) in enumerate(groups.items(), 1):
            yield Remark(program.span, "transfer", f"{', '.join(names)}: {way}", advice * (position == len(groups)))


def _way(target: str, read: bool, written: bool, filled: bool) -> str:
    if not written:
        return f"copied to {target}, and not back"
    if filled and not read:
        return f"copied back from {target}, and not there first if a kernel overwrites all of it"
    return f"copied to {target} and back"
