"""Where the boxes and arrows of a picture go. `fast_sugiyama` places each set of siblings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from rich.cells import cell_len, set_cell_size

from offload.errors import from_tools_extra
from offload.explain.formats import captions
from offload.ir.graph import Node

# In pixels, for a monospace font of 12.
CHARACTER, LINE, PADDING = 7.3, 16, 10
_ACROSS, _DOWN = 18, 34
_LONGEST = 52
# Boxes that no arrow joins go on a new row rather than past this.
_WIDEST = 760

Point = tuple[float, float]


@dataclass
class Arrow:
    points: list[Point]
    label: str


@dataclass
class Box:
    """`x` and `y` are within the parent, as are the arrows' points within this box."""

    node: Node
    key: str
    text: list[tuple[str, str]]  # each line, after its style
    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    boxes: list["Box"] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)

    @property
    def awaited(self) -> str:
        """One label for all the arrows that reach it. It fits over the box's right half, so no two labels meet."""
        names = (conflict.variable for edge in self.node.edges for conflict in edge.conflicts if conflict.variable)
        return _clipped(", ".join(dict.fromkeys(names)), int((self.width / 2 - PADDING) / CHARACTER))


def lay_out(node: Node, key: str) -> Box:
    code = [] if node.definition else [captions.first_line(node)]
    heading = " · ".join(filter(None, [captions.title(node), captions.verdict(node)]))
    styled = [
        ("title", heading),
        *(("code", line) for line in code if line),
        *(("data", d) for d in captions.data(node)),
    ]
    box = Box(node, key, [(style, _clipped(line)) for style, line in styled])
    box.boxes = [lay_out(inner, f"{key}_{k}") for k, inner in enumerate(node.nodes)]
    top = len(box.text) * LINE + 1.5 * PADDING
    left, right, bottom = float(PADDING), 0.0, top - PADDING
    for spots, links in _components(node):
        end, lowest, arrows = _place(box, spots, links, left, top)
        if end > _WIDEST and left > PADDING:
            top = bottom + _ACROSS
            end, lowest, arrows = _place(box, spots, links, PADDING, top)
        box.arrows += arrows
        left, right, bottom = end + _ACROSS, max(right, end), max(bottom, lowest)
    box.width = max(right, PADDING + CHARACTER * max(cell_len(line) for _, line in box.text)) + PADDING
    box.height = bottom + PADDING
    return box


def _clipped(line: str, longest: int = _LONGEST) -> str:
    return line if cell_len(line) <= longest else set_cell_size(line, longest - 1) + "…"


def _components(node: Node) -> list[tuple[dict[int, Point], list[tuple[int, int]]]]:
    """Each connected set of children, by index, on a grid. A negative index is a bend in a long edge."""
    with from_tools_extra("drawing the graph"):
        from fast_sugiyama import from_edges

    index = {inner.name: k for k, inner in enumerate(node.nodes)}
    edges = [(index[source], k) for k, inner in enumerate(node.nodes) for source in inner.after]
    # The library numbers its bends after the nodes that it is given, so those must have no gaps.
    linked = sorted({end for edge in edges for end in edge})
    compact = {end: k for k, end in enumerate(linked)}

    def child(number: Any) -> int:
        return linked[number] if number < len(linked) else -int(number)

    layouts = from_edges([(compact[a], compact[b]) for a, b in edges], dummy_vertices=True) if edges else []
    found: list[tuple[dict[int, Point], list[tuple[int, int]]]] = [
        ({child(k): (x, -y) for k, (x, y) in spots}, sorted((child(a), child(b)) for a, b in links or ()))
        for spots, _, _, links in layouts
    ]
    found += [({k: (0, 0)}, []) for k in index.values() if k not in compact]
    return sorted(found, key=lambda component: min(k for k in component[0] if k >= 0))


def _place(
    box: Box, spots: Mapping[int, Point], links: Sequence[tuple[int, int]], left: float, top: float
) -> tuple[float, float, list[Arrow]]:
    """Stretch the grid until the boxes fit. Gives the corner that it reaches, and its arrows."""
    rows: defaultdict[float, list[int]] = defaultdict(list)
    for k in sorted(spots, key=lambda k: spots[k][::-1]):
        rows[spots[k][1]].append(k)
    half = {k: box.boxes[k].width / 2 if k >= 0 else 0 for k in spots}
    pairs = (pair for row in rows.values() for pair in pairwise(row))
    scale = max(((half[a] + half[b] + _ACROSS) / (spots[b][0] - spots[a][0] or 1) for a, b in pairs), default=1)
    shift = left - min(spots[k][0] * scale - half[k] for k in spots)
    # Where an arrow reaches each spot, and where it leaves it, then the row.
    routes: dict[int, list[Point]] = {}
    for row in rows.values():
        bottom = top + max(box.boxes[k].height if k >= 0 else 0 for k in row)
        for k in row:
            x = spots[k][0] * scale + shift
            routes[k] = [(x, top), (x, top + (box.boxes[k].height if k >= 0 else 0)), (x, bottom)]
            if k >= 0:
                box.boxes[k].x, box.boxes[k].y = x - half[k], top
        top = bottom + _DOWN
    return max(routes[k][0][0] + half[k] for k in spots), top - _DOWN, _arrows(box.node, routes, links)


def _arrows(node: Node, routes: Mapping[int, list[Point]], links: Sequence[tuple[int, int]]) -> list[Arrow]:
    onward = {tail: head for tail, head in links if tail < 0}
    arrows = []
    for tail, head in links:
        if tail >= 0:
            points = routes[tail][1:]
            while head < 0:
                points, head = points + routes[head][1:], onward[head]
            [edge] = (edge for edge in node.nodes[head].edges if edge.source == node.nodes[tail].name)
            arrows.append(Arrow([*points, routes[head][0]], edge.label))
    return arrows
