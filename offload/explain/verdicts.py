"""One remark for each line, in place of all that the passes said of it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from offload.ir.graph import Node
from offload.ir.report import Remark, Topic

# What a reader most needs to know of a line comes first.
_RANKS: tuple[Topic, ...] = (
    *("types", "python", "cluster", "hardware", "sequential", "parallel"),
    *("transfer", "fusion", "checks", "mapping"),
)


def summarised(node: Node) -> Node:
    """Where the time is known, advice stands only beside the lines that take it."""
    return _summarised(node, with_advice=not node.costs)


def _summarised(node: Node, with_advice: bool) -> Node:
    lines: dict[tuple[str, int], list[Remark]] = {}
    for remark in node.remarks:
        lines.setdefault((remark.span.file, remark.span.line), []).append(remark)
    verdicts = (v if with_advice or v.warning else replace(v, advice="") for v in map(verdict, lines.values()))
    return replace(node, remarks=tuple(verdicts), nodes=tuple(_summarised(inner, with_advice) for inner in node.nodes))


def verdict(remarks: Sequence[Remark]) -> Remark:
    """The weightiest of a line's remarks, with the gist of the others."""
    first = weightiest(remarks)
    if first.topic in ("transfer", "cluster"):
        transfers = [remark for remark in remarks if remark.topic == first.topic]
        return replace(transfers[-1], text="; ".join(remark.text for remark in transfers))
    gists = dict.fromkeys(remark.gist for remark in remarks if remark.gist and remark.gist != first.gist)
    return replace(first, text=f"{first.text}; it runs {', '.join(gists)}" if gists else first.text)


def weightiest(remarks: Iterable[Remark]) -> Remark:
    def rank(remark: Remark) -> tuple[object, ...]:
        return not remark.warning, _RANKS.index(remark.topic), not remark.gist, not remark.advice, -len(remark.text)

    return min(remarks, key=rank)
