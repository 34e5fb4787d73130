"""Lowering `on_chip` and `stream`, the user's hints about an array's place in an FPGA design."""

from collections.abc import Callable
from functools import partial

from offload.ir import nodes as ir
from offload.language.hardware import on_chip, stream
from offload.rewrite.context import Context
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import NONE, Value, View


def _hint(hint: Callable[..., None], cx: Context, array: Value, /, **given: Value) -> Value:
    """The statement also keeps fusion from doing away with the array."""
    options = {key: cx.static(value, f"`{key}`") for key, value in given.items()}
    with cx.failing_on(TypeError, ValueError):
        hint(None, **options)
    if cx.scope.target == "fpga":
        if not isinstance(array, View):
            cx.refuse(f"`{hint.__name__}` needs an array", "give it a NumPy array, or leave the hint out")
        cx.emit(ir.Placement(array.base, hint.__name__, tuple(options.items())))
    return NONE


register(on_chip)(partial(_hint, on_chip))
register(stream)(partial(_hint, stream))
