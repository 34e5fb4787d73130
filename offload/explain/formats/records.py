"""JSON. `docs/reference/explain.md` gives the schema."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from offload.explain.formats import captions
from offload.ir.graph import Node
from offload.ir.report import Remark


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
        "remarks": [_remark(remark) for remark in node.remarks],
        "timing": node.timing or None,
        "costs": [{"share": cost.share, **_remark(cost.verdict)} for cost in node.costs],
        "note": node.note or None,
        "nodes": [record(inner) for inner in node.nodes],
    }


def _remark(remark: Remark) -> dict[str, Any]:
    span = remark.span
    return {"topic": remark.topic, "text": remark.text, "advice": remark.advice, "file": span.file, "line": span.line}
