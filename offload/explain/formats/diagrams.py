"""DOT and Mermaid. Nodes go by their position, so users' names appear in labels only."""

import re
from collections.abc import Iterator, Sequence

from offload.explain.formats import captions
from offload.ir.graph import Node


def _label(node: Node) -> list[str]:
    return list(filter(None, [captions.title(node), *captions.data(node), captions.verdict(node)]))


def _edges(node: Node, key: str) -> Iterator[tuple[str, str, str]]:
    keys = {inner.name: f"{key}_{k}" for k, inner in enumerate(node.nodes)}
    return ((keys[edge.source], keys[inner.name], edge.label) for inner in node.nodes for edge in inner.edges)


def dot(graphs: Sequence[Node]) -> str:
    body = (line for k, graph in enumerate(graphs) for line in _dot_node(graph, f"n{k}"))
    style = ["compound=true;", 'node [shape=box, style=rounded, fontname="monospace"];']
    return "\n".join(["digraph offload {", *(f"  {line}" for line in (*style, *body)), "}"])


def _dot_node(node: Node, key: str) -> Iterator[str]:
    if not node.nodes:
        yield f"{key} [label={_dot_text(_label(node))}];"
        return
    # An edge needs a node at each end, even if it is cut off at a cluster's border.
    yield f"subgraph cluster_{key} {{"
    yield f"  style=rounded; {key} [shape=plain, label={_dot_text(_label(node))}];"
    clusters = {f"{key}_{k}" for k, inner in enumerate(node.nodes) if inner.nodes}
    for k, inner in enumerate(node.nodes):
        yield from (f"  {line}" for line in _dot_node(inner, f"{key}_{k}"))
    for tail, head, label in _edges(node, key):
        ends = "".join(f", {end}=cluster_{at}" for end, at in (("ltail", tail), ("lhead", head)) if at in clusters)
        yield f"  {tail} -> {head} [label={_dot_text([label])}{ends}];"
    yield "}"


def _dot_text(lines: Sequence[str]) -> str:
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("&"): "&amp;"}
    return '"' + "\n".join(lines).translate(escapes) + '"'


def mermaid(graphs: Sequence[Node]) -> str:
    body = (line for k, graph in enumerate(graphs) for line in _mermaid_node(graph, f"n{k}"))
    return "\n".join(["flowchart TD", *(f"  {line}" for line in body)])


def _mermaid_node(node: Node, key: str) -> Iterator[str]:
    if not node.nodes:
        yield f'{key}["{"<br>".join(map(_mermaid_text, _label(node)))}"]'
        return
    # Mermaid leaves room for one line above a subgraph.
    yield f'subgraph {key}["{_mermaid_text(" · ".join(_label(node)))}"]'
    for k, inner in enumerate(node.nodes):
        yield from (f"  {line}" for line in _mermaid_node(inner, f"{key}_{k}"))
    yield from (f'  {tail} -->|"{_mermaid_text(label)}"| {head}' for tail, head, label in _edges(node, key))
    yield "end"


def _mermaid_text(text: str) -> str:
    return re.sub(r"[\"#<>&`%$|\\*\n\r]", lambda found: f"#{ord(found[0])};", text)
