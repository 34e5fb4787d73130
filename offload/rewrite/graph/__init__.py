"""A function's source as a node graph. It needs no types, and looks callees up when it is asked."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from offload.ir.graph import Node
from offload.language.marks import Marked
from offload.rewrite.graph.callees import Callee
from offload.rewrite.graph.edges import node_of
from offload.rewrite.graph.parts import Part, function_part
from offload.rewrite.graph.statements import Library
from offload.rewrite.source.definitions import source_of


def parts_of(marked: Marked, samples: Mapping[str, object] | None = None) -> Part:
    root = Callee(marked.function, source_of(marked.function), marked)  # type: ignore[arg-type]
    return function_part(root, Library(root, samples or {}))


def graph_of(marked: Marked, samples: Mapping[str, object] | None = None) -> Node:
    """`samples`, by parameter, tell rows from elements, which function an argument is, and which arrays overlap."""
    arrays = {name: value for name, value in (samples or {}).items() if isinstance(value, np.ndarray)}
    pairs = (pair for pair in combinations(arrays, 2) if np.may_share_memory(arrays[pair[0]], arrays[pair[1]]))
    return node_of(parts_of(marked, samples), frozenset(map(frozenset, pairs)), {})
