"""The passes that map loops to lanes and threads."""

from offload.ir.editing import map_program
from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.passes.pipeline import FOR_SIMD
from offload.passes.simplify.lengths import unify_lengths
from offload.passes.specialise import Sample
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.schedule.blocking import block_contractions
from offload.targets.cpu.schedule.column_reduction import split_column_reductions
from offload.targets.cpu.schedule.flatten import flatten_nests
from offload.targets.cpu.schedule.interleave import interleave_private_arrays
from offload.targets.cpu.schedule.lanes import LaneChooser
from offload.targets.cpu.schedule.matmul import tile_matrix_products
from offload.targets.cpu.schedule.overlap import overlap_tasks
from offload.targets.cpu.schedule.temporal_blocking import block_time_steps
from offload.targets.cpu.schedule.threads import assign_threads
from offload.targets.cpu.schedule.transposes import in_tiles
from offload.targets.cpu.schedule.wavefronts import run_wavefronts


def schedule(program: Program, machine: Machine, report: Report) -> Program:
    return with_threads(without_threads(program, machine, report), report)


def with_threads(program: Program, report: Report, sample: Sample | None = None) -> Program:
    program = assign_threads(program, report, sample)
    report.record("assign_threads", program)
    return report.run([interleave_private_arrays], program)


def without_threads(program: Program, machine: Machine, report: Report) -> Program:
    def assign_lanes(program: Program, report: Report) -> Program:
        return map_program(program, LaneChooser(program, machine, report).body)

    def tile_contractions(program: Program, report: Report) -> Program:
        return tile_matrix_products(block_contractions(program, machine, report), machine, report)

    def tile_transposes(program: Program, report: Report) -> Program:
        return in_tiles(program, machine, report)

    products = (tile_contractions, split_column_reductions)
    lanes = (*FOR_SIMD, unify_lengths, *products, flatten_nests, assign_lanes, tile_transposes)
    return report.run((block_time_steps, *lanes, run_wavefronts, overlap_tasks), program)
