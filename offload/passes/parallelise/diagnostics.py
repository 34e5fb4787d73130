"""The words for what `parallelise` decides: remarks, warnings and `RaceError`."""

from collections.abc import Iterable
from functools import partial

from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.verdicts import Conflict, Dependent
from offload.analysis.reductions.recognition import Found, Obstacle
from offload.errors import NOWHERE, PerformanceWarning, RaceError, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import is_unordered
from offload.ir.expr import Expr
from offload.ir.printer import show
from offload.ir.report import Remark, Report
from offload.passes.parallelise.plans import Plan
from offload.passes.parallelise.versions import Version
from offload.passes.parallelise.zeros import tying

_LONGEST_GUARD = 100


def race(loop: ir.For, conflict: Dependent) -> RaceError:
    first, second = conflict.first, conflict.second
    spans = tuple(dict.fromkeys((first.span, second.span)))
    return RaceError(f"the parallel_loop at {loop.span} has a race: {_clash(conflict)}", spans, _cure(conflict))


def obstacle(loop: ir.For, plan: Plan) -> Obstacle:
    """Why a loop with this plan runs in order, if it comes to that."""
    if plan.ties:
        names = _names(item.stores[0].array.name for item in plan.ties)
        reason = f"its `min` or `max` into {names} may meet both 0.0 and -0.0, whose order decides which is kept"
        return Obstacle(reason, "if either will do, pass fastmath=True to the section or task", loop.span)
    if not plan.conflicts:
        reason = f"its iterations may touch the same elements unless {_spelt(plan.guards)}"
        return Obstacle(reason, "pass arrays that do not overlap, or write to a second array", loop.span)
    conflict = plan.conflicts[0]
    lines = " and ".join(dict.fromkeys(_line(access.span, loop) for access in (conflict.first, conflict.second)))
    if isinstance(conflict, Dependent):
        advice = "write to a second array, if the loop does not need its own results"
        return Obstacle(f"{_clash(conflict)} ({lines})", advice, loop.span)
    advice = "if they never do, say so with parallel_loop(..., trusted=True)"
    name = _written(conflict).array.name
    return Obstacle(f"two iterations may touch one element of `{name}` ({lines}): {conflict.reason}", advice, loop.span)


def untraceable(loop: ir.For) -> Obstacle:
    return Obstacle("which value it keeps depends on the order", "write `if v < best: best = v`", loop.span)


def _called(loop: ir.For) -> str:
    return f"loop over `{loop.index.name}`" if loop.is_users else "array operation"


def _holds_parallel_loops(loop: ir.For) -> bool:
    return any(map(is_unordered, walk.statements(loop.body)))


def _written(conflict: Conflict) -> Access:
    return conflict.first if conflict.first.writes else conflict.second


def _clash(conflict: Conflict) -> str:
    name = _written(conflict).array.name
    if conflict.first.writes and conflict.second.writes:
        return f"several iterations write one element of `{name}`"
    if conflict.first.writes:
        return f"one iteration writes an element of `{name}` that a later one reads"
    return f"one iteration reads an element of `{name}` that a later one writes"


def _cure(conflict: Conflict) -> str:
    if conflict.first.writes and conflict.second.writes:
        return "give each iteration an element or array of its own, add the values up, or use range to keep the order"
    return "read from one array and write to another, or use range to keep the order"


def _line(span: Span, loop: ir.For) -> str:
    return f"line {span.line}" if span.file == loop.span.file else str(span)


def _spelt(guards: Iterable[Expr]) -> str:
    text = show(ops.and_(*guards))
    return text if len(text) <= _LONGEST_GUARD else "a test of its arguments passes"


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


class Reporter:
    """Sees to it that each `parallel_loop` warns once, however many copies of it there are."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._warned: set[Span] = set()
        self._tickets: dict[Span, list[None]] = {}

    def parallel(self, loop: ir.For, reductions: list[Found], version: Version) -> None:
        details = [f"{found.kind} of {_names(var.name for var in found.vars)}" for found in reductions]
        conditions, advice, ties = [], "", tying(loop, version)
        if version.shared:
            details.append(f"accumulation into {_names(array.name for array in version.shared)}")
        if details and not loop.is_users:
            details = ["a reduction"]
        if version.pivot is not None:
            details.append(f"in three parts, as iteration {show(version.pivot)} touches what the others do")
        if version.guards:
            conditions.append(_spelt(version.guards))
        if version.inspector:
            conditions.append(f"a pass over the {'data' if ties else 'indices'} finds that {version.inspector.text}")
            advice = "if that always holds, parallel_loop(..., trusted=True) skips the pass"
        if ties:
            advice = "if either sign of zero will do, fastmath=True skips the search for zeros"
        text = f"the {_called(loop)} is parallel"
        text += f" if {' and '.join(conditions)}" * bool(conditions) + f" ({'; '.join(details)})" * bool(details)
        self._report.note(loop.span, "parallel", text, advice)

    def guarded(self, loop: ir.For) -> None:
        text = "a test after the loop finds whether regrouping could have changed what overflows or underflows"
        self._report.note(
            loop.span, "checks", text, "if its values stay far from those limits, fastmath=True skips the test"
        )

    def ends_apart(self, loop: ir.For) -> None:
        text = "the first and last iterations run apart, as subscripts wrap round there"
        self._report.note(loop.span, "mapping", text)

    def sequential(self, loop: ir.For, obstacle: Obstacle, cold: bool, warn: bool) -> ir.Body:
        """Note that the loop runs in order. Of a cold copy only running it tells, so give code that does."""
        where = "" if obstacle.span in (loop.span, NOWHERE) else f" ({_line(obstacle.span, loop)})"
        warn &= loop.order is ir.Order.CLAIMED and loop.span not in self._warned
        name = f"parallel_loop at {loop.span}" if loop.order is ir.Order.CLAIMED else _called(loop)
        is_ours = not loop.is_users and loop.order is not ir.Order.CLAIMED
        text = f"the {name} runs in order: {'a step may need the one before' if is_ours else obstacle.reason + where}"
        # Of a loop that the user did not write, or that steps through parallel ones, order is no fault to mend.
        is_wanted = loop.order is ir.Order.CLAIMED or not (is_ours or _holds_parallel_loops(loop))
        if not cold:
            self._report.note(
                loop.span, "sequential", text, obstacle.advice * is_wanted, PerformanceWarning if warn else None
            )
            self._warned.update([loop.span] * warn)
        if not (cold and warn):
            return ()
        notice = ir.Host(self._notice(loop.span, text, obstacle.advice), span=loop.span)
        return (ir.If(ops.lt(1, ops.sub(loop.stop, loop.start)), (notice,), span=loop.span),)

    def _notice(self, span: Span, text: str, advice: str) -> ir.Routine:
        remark = Remark(span, "sequential", text, advice, PerformanceWarning)
        return ir.Routine("in_order", "notice", partial(remark.warn_once, self._tickets.setdefault(span, [None])))
