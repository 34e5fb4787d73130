"""Plain graph records as text, JSON, DOT, Mermaid or a web page."""

from collections.abc import Sequence

from offload.explain.formats import diagrams, page, records, text
from offload.ir.graph import Node
from offload.tooling.command import UsageError

_PLAIN = {"json": records.render, "dot": diagrams.dot, "mermaid": diagrams.mermaid}
NAMES = ("text", *_PLAIN, "html")


def render(
    graphs: Sequence[Node], format: str, code: Sequence[Sequence[page.Listing]] = (), verbose: bool = False
) -> str:
    """`code` has the generated code of each graph, which only the page shows."""
    if format not in NAMES:
        raise UsageError(f"there is no format {format!r}; choose from {', '.join(NAMES)}")
    if format == "text":
        return text.render(graphs, verbose)
    return page.render(graphs, code) if format == "html" else _PLAIN[format](graphs)
