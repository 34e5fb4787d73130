"""One self-contained web page, and the picture for a notebook."""

import html
import linecache
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

from offload.errors import MissingExtra, Span, from_tools_extra
from offload.explain.formats import captions, layout
from offload.explain.verdicts import summarised
from offload.ir.graph import Lines, Node
from offload.search import reachable


@dataclass(frozen=True)
class Line:
    """A line of code, and the places in the user's source that it belongs to."""

    text: str
    origins: tuple[Span, ...] = ()
    number: int | None = None


@dataclass(frozen=True)
class Listing:
    title: str
    lines: Sequence[Line]


@cache
def _templates() -> Any:
    with from_tools_extra("drawing the graph"):
        import jinja2

    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    templates.globals.update(captions=captions, layout=layout)
    return templates


def render(graphs: Sequence[Node], code: Sequence[Sequence[Listing]] = ()) -> str:
    views = [_view(graph, f"n{k}", listings or ()) for k, (graph, listings) in enumerate(zip_longest(graphs, code))]
    return str(_templates().get_template("page.html").render(views=views))


def notebook_cell(graph: Node, text: str) -> str:
    try:
        return str(_templates().get_template("cell.html").render(box=layout.lay_out(graph, "n"), text=text))
    except MissingExtra as error:
        return f"<div><pre>{html.escape(text)}</pre><small>{html.escape(str(error))}</small></div>"


def _view(graph: Node, key: str, generated: Sequence[Listing]) -> dict[str, Any]:
    box, sources = layout.lay_out(graph, key), _sources(graph)
    boxes = list(reachable([box], lambda outer: reversed(outer.boxes), key=id))
    marks = {inner.key: [_marked(inner.node, listing) for listing in (*sources, *generated)] for inner in boxes}
    verdicts = {inner.key: node.remarks for inner, node in zip(boxes, summarised(graph).walk())}
    return {
        "box": box,
        "boxes": boxes,
        "verdicts": verdicts,
        "sources": sources,
        "generated": generated,
        "marks": marks,
    }


def _sources(graph: Node) -> list[Listing]:
    """The functions that the graph reaches, file by file. A caller stands before its helpers."""
    files: dict[str, dict[int, None]] = {}
    for lines in (lines for node in graph.walk() for lines in (node.lines, *node.callees)):
        files.setdefault(lines.file, {}).update(dict.fromkeys(range(lines.first, lines.last + 1)))
    return [Listing(Path(file).name, list(_excerpts(file, list(numbers)))) for file, numbers in files.items()]


def _excerpts(file: str, numbers: Sequence[int]) -> Iterator[Line]:
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        yield from (Line(linecache.getline(file, n).rstrip(), (Span(file, n),), n) for _, n in run)
        yield Line("")


def _marked(node: Node, listing: Listing) -> list[tuple[int, int]]:
    """The stretches of a listing that belong to the node, each as its first index and its length."""
    own: set[Lines] = {lines for inner in node.walk() for lines in (inner.lines, inner.definition) if lines}
    belongs = {
        origins: any(span in lines for span in origins for lines in own)
        for origins in {line.origins for line in listing.lines}
    }
    runs = groupby(enumerate(listing.lines), lambda pair: belongs[pair[1].origins])
    return [(run[0][0], len(run)) for run in (list(run) for inside, run in runs if inside)]
