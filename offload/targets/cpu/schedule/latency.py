"""How long an iteration waits for the one before. Lanes share that wait, which is why they speed up a chain."""

from offload.analysis.cost.recurrences import Recurrences
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir.expr import Expr, Op
from offload.targets.cpu import tuning


def odds(condition: Expr) -> float:
    """A guess at how often a condition holds."""
    match condition:
        case Op("likely"):
            return 1.0
        case Op("eq" | "ne" as test, (a, _)) if a.high - a.low > 2**16:
            return tuning.RARE if test == "eq" else 1 - tuning.RARE
        case Op("not", (inner,)):
            return 1 - odds(inner)
    return 0.5


def latency(loop: ir.For | ir.Loop, *, in_lanes: bool) -> float:
    """The longest chain of operations by which a carried variable feeds itself."""
    chains = _Processor(loop, in_lanes).to
    return max((paths.get(var, 0.0) for var, paths in chains.items()), default=0.0)


class _Processor(Recurrences):
    def __init__(self, loop: ir.For | ir.Loop, in_lanes: bool) -> None:
        self._in_lanes = in_lanes
        super().__init__(loop, loop.carried[: tuning.MOST_CHAINS])

    def access_time(self, array: ir.Array) -> float:
        return tuning.LOAD_LATENCY * (1 + self._in_lanes)

    def branch_time(self, branch: ir.If) -> float | None:
        """A branch on the chain cannot be foreseen, and a wrong guess shows only when the chain gets there."""
        wrong = 0.0 if self._in_lanes else min(odds(branch.condition), 1 - odds(branch.condition))
        return None if effects(branch).exits else wrong * tuning.RESTART_LATENCY
