"""Tiles the nests whose loops have a `tile=` hint, or tells the user why not. Follows `parallelise`."""

from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.joins import all_statements
from offload.analysis.memory.aliasing import Aliasing
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import map_hot_bodies, map_program
from offload.ir.report import Report
from offload.transforms.nest import Illegal, nest_of, require
from offload.transforms.tile import tile


def tile_hinted_loops(program: ir.Program, report: Report) -> ir.Program:
    if not any(map(_is_hinted, all_statements(program))):
        return program
    aliasing, facts = Aliasing(program), dict(flow.everywhere(Facts.of(program), program.body))

    def visit(stmt: ir.Stmt, settled: frozenset[Span] = frozenset()) -> ir.Stmt:
        if isinstance(stmt, ir.For) and _is_hinted(stmt) and stmt.span not in settled:
            nest = nest_of(stmt, aliasing, facts.get(stmt), wanted=lambda deeper: _is_hinted(deeper.loops[-1]))
            spans, sizes = {loop.span for loop in nest.loops}, [loop.hints.tile or 1 for loop in nest.loops]
            try:
                rest = filter(_is_hinted, walk.statements(nest.body))
                require(all(loop.span not in spans for loop in rest), "other work stands between its dimensions")
                stmt, text = tile(nest, sizes).loops[0], f"runs in tiles of {' by '.join(map(str, sizes))} iterations"
            except Illegal as why:
                text = f"is not tiled, as {why}"
            report.note(stmt.span, "mapping", text)
            settled |= spans
        return map_hot_bodies(stmt, lambda body: (visit(inner, settled) for inner in body))

    return map_program(program, lambda body: map(visit, body))


def _is_hinted(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and stmt.hints.tile is not None
