"""The words for a node that all pictures and the tree share."""

import linecache
from pathlib import Path

from offload.errors import Span
from offload.ir.graph import Node
from offload.ir.report import Remark


def title(node: Node) -> str:
    """A node that is named after its kind and line says no more than that."""
    named = node.name if node.name.startswith(f"{node.kind}@") else f"{node.kind} {node.name}"
    return f"{named} on {node.target}" if node.target else named


def first_line(node: Node) -> str:
    return code(Span(node.lines.file, node.line))


def code(span: Span) -> str:
    return linecache.getline(span.file, span.line).strip()


def data(node: Node) -> list[str]:
    sides = (("in", node.ins), ("out", node.outs), ("domain", node.domain))
    return [f"{side}: {', '.join(names)}" for side, names in sides if names] + [f"({node.note})"] * bool(node.note)


def verdict(node: Node) -> str:
    """Of a loop: "parallel", "sequential", "partly parallel" for a nest with both, or nothing."""
    topics = {remark.topic for remark in node.remarks if remark.span.line == node.line} & {"parallel", "sequential"}
    if node.kind not in ("parallel_loop", "loop", "while") or not topics:
        return ""
    return "partly parallel" if len(topics) == 2 else topics.pop()


def place(remark: Remark, node: Node) -> str:
    span = remark.span
    return f"line {span.line}" if span.file == node.lines.file else f"{Path(span.file).name}:{span.line}"


def said(remark: Remark, node: Node) -> str:
    """The remark, with its place unless that is the node's first line."""
    span = remark.span
    heading = span.line == node.line or (node.lines == node.definition and span.line < node.line)
    return remark.text if heading and span.file == node.lines.file else f"{place(remark, node)}: {remark.text}"
