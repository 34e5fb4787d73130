"""JSON. `docs/reference/explain.md` gives the schema."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from offload.explain.formats import captions
from offload.ir.graph import Node


def render(graphs: Sequence[Node]) -> str:
    return json.dumps({"sections": [record(graph) for graph in graphs]}, indent=2)


def record(node: Node) -> dict[str, Any]:
    return {
        "name": node.name,
        "kind": node.kind,
        "file": node.lines.file,
        "line": node.line,
        "end_line": node.lines.last,
        "ins": node.ins,
        "outs": node.outs,
        "after": node.after,
        "edges": [asdict(edge) for edge in node.edges],
        "target": node.target,
        "domain": node.domain,
        "verdict": captions.verdict(node) or None,
        "remarks": [
            {"topic": r.topic, "text": r.text, "advice": r.advice, "file": r.span.file, "line": r.span.line}
            for r in node.remarks
        ],
        "note": node.note or None,
        "nodes": [record(inner) for inner in node.nodes],
    }
