"""The tree for a terminal."""

import io
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from offload.explain.formats import captions
from offload.explain.verdicts import summarised
from offload.ir.graph import Node
from offload.ir.report import Remark

_COLOURS = {"parallel": "green", "sequential": "yellow", "checks": "magenta", "transfer": "blue", "types": "red"}
# Piped text is not wrapped, so that a remark can be searched for.
_UNWRAPPED = 100_000


def render(graphs: Sequence[Node], verbose: bool) -> str:
    written = io.StringIO()
    _print(Console(file=written, width=_UNWRAPPED, color_system=None, force_jupyter=False), graphs, verbose)
    return "\n".join(line.rstrip() for line in written.getvalue().splitlines()).rstrip()


def print_in_colour(graphs: Sequence[Node], verbose: bool) -> None:
    _print(Console(), graphs, verbose)


def _print(console: Console, graphs: Sequence[Node], verbose: bool) -> None:
    for graph in graphs if verbose else map(summarised, graphs):
        if graph.timing:
            console.print(Text("\n").join([Text(graph.timing, "bold"), *_costs(graph), Text()]))
        tree = Tree(_label(graph, f"{graph.lines.file}:{graph.line}"), guide_style="dim")
        _grow(tree, graph)
        console.print(tree)
        console.print()


def _costs(graph: Node) -> Iterator[Text]:
    for cost in graph.costs:
        remark = cost.verdict
        yield Text.assemble(
            (f"{cost.share:4.0%} ", "bold"), captions.place(remark, graph), "  ", (captions.code(remark.span), "dim")
        )
        yield Text.assemble("     ", _topic(remark), remark.text)
        if remark.advice:
            yield Text(f"     try: {remark.advice}", "italic")


def _topic(remark: Remark) -> tuple[str, str]:
    return f"[{remark.topic}] ", _COLOURS.get(remark.topic, "")


def _grow(tree: Tree, node: Node) -> None:
    for inner in node.nodes:
        _grow(tree.add(_label(inner, captions.first_line(inner))), inner)


def _label(node: Node, place: str) -> Text:
    facts = captions.data(node)
    if node.edges:
        facts.append("after: " + ", ".join(f"{edge.source} ({edge.label})" for edge in node.edges))
    lines = [Text.assemble((captions.title(node), "bold"), "  ", (place, "dim"))]
    lines += [Text("   ".join(facts), "cyan")] * bool(facts)
    for remark in node.remarks:
        lines.append(Text.assemble(_topic(remark), captions.said(remark, node)))
        lines += [Text(f"  try: {remark.advice}", "italic")] * bool(remark.advice)
    return Text("\n").join(lines)
