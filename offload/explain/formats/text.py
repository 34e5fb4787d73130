"""The tree for a terminal."""

import io
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from offload.explain.formats import captions
from offload.ir.graph import Node

_COLOURS = {"parallel": "green", "sequential": "yellow", "checks": "magenta", "transfer": "blue", "types": "red"}
# Piped text is not wrapped, so that a remark can be searched for.
_UNWRAPPED = 100_000


def render(graphs: Sequence[Node]) -> str:
    written = io.StringIO()
    _print(Console(file=written, width=_UNWRAPPED, color_system=None, force_jupyter=False), graphs)
    return "\n".join(line.rstrip() for line in written.getvalue().splitlines()).rstrip()


def print_in_colour(graphs: Sequence[Node]) -> None:
    _print(Console(), graphs)


def _print(console: Console, graphs: Sequence[Node]) -> None:
    for graph in graphs:
        tree = Tree(_label(graph, f"{graph.lines.file}:{graph.line}"), guide_style="dim")
        _grow(tree, graph)
        console.print(tree)
        console.print()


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
        lines.append(Text.assemble((f"[{remark.topic}] ", _COLOURS.get(remark.topic, "")), captions.said(remark, node)))
        lines += [Text(f"  try: {remark.advice}", "italic")] * bool(remark.advice)
    return Text("\n").join(lines)
