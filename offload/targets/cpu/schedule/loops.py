"""What the scheduling passes ask about loops, and small pieces of IR that they build."""

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.editing import is_doall
from offload.ir.expr import Expr, Op, Var
from offload.targets.cpu.statements import LaneLoop
from offload.transforms.nest import Nest, nest_of
from offload.transforms.split import strip


def is_ragged(loop: ir.For) -> bool:
    """Whether its bounds seem to come from data, as those of a sparse matrix's row do: they are two bare variables."""
    bounds = (x.args[0] if isinstance(x, Op) and x.op == "cast" else x for x in (loop.start, loop.stop))
    return len({bound for bound in bounds if isinstance(bound, Var)}) == 2


def pieces(count: Expr, size_log2: Expr) -> Expr:
    """How many pieces of `2 ** size_log2` cover `count`."""
    return ops.add(ops.apply("shr", ops.sub(count, 1), size_log2), 1)


def piece(code: list[ir.Stmt], loop: ir.For, number: Expr, size_log2: Expr) -> ir.For:
    """The loop over one of those pieces of its range, which must not be empty."""
    return strip(code, loop, ops.apply("shl", number, size_log2), ops.apply("shl", ops.ONE, size_log2))


def parallel_nest(loop: ir.For, aliasing: Aliasing, depth: int) -> Nest:
    """Independent loops that span a rectangle, which may be cut along any side. Lanes end it."""

    def can_be_cut(nest: Nest) -> bool:
        plain = all(map(is_doall, nest.loops))
        plain = plain and not isinstance(nest.loops[-2], LaneLoop) and not effects(nest.prologue).observable
        return plain and nest.is_rectangular and nest.is_repeatable

    return nest_of(loop, aliasing, depth=depth, wanted=can_be_cut)
