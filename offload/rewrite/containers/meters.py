"""Host calls that start, advance and close the progress bars of a loop. See `passes/progress.py`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.generated import CALL_OBJECTS
from offload.ir.types import Type
from offload.memory.meters import KERNEL_STRIP, Meters
from offload.rewrite.context import Context
from offload.rewrite.core.values import Value, python
from offload.rewrite.objects.exports import call_python


class Metering:
    """The arguments are those of a `Meter`."""

    def __init__(self, cx: Context, bars: Sequence[Value], total: Expr = Const(-1), weight: Expr = ops.ONE) -> None:
        if cx.scope.parallel_depth:
            refuse_in_parallel(cx)
        with cx.binding.aside():
            self._place = cx.binding.keep(cx.binding.read("{}()", Meters))
        self._cx, self._slot = cx, Var.next_serial()
        is_long = ops.lt(2 * KERNEL_STRIP, poly.mul(total, weight))
        self._cuts_kernels = cx.scope.target in ("cuda", "opencl") and bool(cx.decide(is_long))
        call_python(cx, "progress", self._run("begin"), [python(total), python(weight), *bars], {}, kind="host")

    def _run(self, name: str) -> Any:
        return partial(_tell, self._place, name, self._slot)

    def _routine(self, name: str) -> ir.Routine:
        return ir.Routine("progress", "host", self._run(name))

    @property
    def bar(self) -> ir.Bar:
        return ir.Bar(self._routine("pace"), self._routine("follow"), self._routine("end"), self._cuts_kernels)

    def pace(self, count: Expr) -> None:
        self._cx.emit(ir.Host(self._routine("pace"), (count, ops.FALSE), results=(Var("size", Type.I64, 1),)))

    def end(self, count: Expr = ops.ZERO) -> None:
        self._cx.emit(ir.Host(self._routine("end"), (count,)))


def refuse_in_parallel(cx: Context) -> None:
    fix = "put the bar round the `parallel_loop`, or make `bar.update()` the loop's last statement"
    cx.refuse("a progress bar cannot be made or changed inside a `parallel_loop`", fix)


def _tell(place: int, name: str, slot: int, *values: Any) -> Any:
    return getattr(CALL_OBJECTS.get()[place], name)(slot, *values)
