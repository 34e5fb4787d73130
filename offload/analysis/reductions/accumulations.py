"""Elements that a loop loads, combines with something else and stores again: reductions into arrays."""

from collections.abc import Collection
from typing import Literal

from offload.analysis.dependence.accesses import Access, Accesses
from offload.analysis.dependence.overlap import disjoint
from offload.analysis.floats import may_be_negative_zero
from offload.analysis.reductions import folds, selections
from offload.analysis.reductions.dataflow import Dataflow, Use
from offload.analysis.reductions.recognition import is_harmless
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr, Var
from offload.ir.types import is_plain
from offload.records import record

Ties = Literal["-0.0", "any zero"] | None


@record
class Accumulation:
    """If `load` gave the identity of `op` instead, each of `stores` would store the operand of an `Update`.

    With an `obstacle` it is a reduction to the user, but not one that an `Update` can do.
    `ties` says which candidates of a float `min` or `max` would make the order matter, as 0.0 and -0.0 are equal.
    """

    op: str
    load: Access | None
    stores: tuple[Access, ...]
    obstacle: str = ""
    ties: Ties = None


def accumulations(accesses: Accesses, suspects: Collection[Access]) -> dict[Access, Accumulation]:
    """The accumulation of which each access is a part, for those of the suspects that are part of one."""
    found = {x: Accumulation(x.stmt.op, None, (x,)) for x in suspects if isinstance(x.stmt, ir.Update)}
    places = {(x.array, x.index) for x in suspects if isinstance(x.stmt, ir.Store)}
    loads = {x.stmt.var: x for x in accesses.all if isinstance(x.stmt, ir.Load) and (x.array, x.index) in places}
    if not loads:
        return found
    flow = Dataflow(accesses.loop, accesses.unchanged, loads)
    users: dict[Var, list[Use]] = {var: [] for var in loads}
    for use in flow.uses:
        for var in flow.sources(*use.operands, *(() if is_harmless(use.stmt) else use.control)) & loads.keys():
            users[var].append(use)
    carried = flow.sources(*flow.next.values())
    for var, load in loads.items():
        if var not in carried and (item := _accumulation(accesses, flow, load, users[var], loads)):
            found.update(dict.fromkeys((load, *item.stores), item))
    return found


def _accumulation(
    accesses: Accesses, flow: Dataflow, load: Access, users: list[Use], loads: Collection[Var]
) -> Accumulation | None:
    assert isinstance(load.stmt, ir.Load)
    var, results = load.stmt.var, [use for use in users if not isinstance(use.stmt, ir.Check)]
    if not all(isinstance(use.stmt, ir.Store) and use.stmt in accesses.of for use in results):
        return None
    stores = tuple(accesses.of[use.stmt] for use in results)
    if any(store.array != load.array for store in stores):
        return None
    values = [_stored(flow, var, use) for use in results]
    if load.array.dtype.kind == "c" and len(stores) == 2 and all(len(flow.sources(v)) == 2 for v in values):
        return Accumulation("mul", load, stores, "a product of complex numbers cannot be updated in one step")
    if not all(_completes(accesses, load, store) for store in stores):
        return None
    if any(other in loads for other in flow.sources(*values) - {var}):
        return None
    if stores and not is_plain(load.array.dtype):  # Decoding and encoding hide which operation it is.
        return Accumulation("add", load, stores, f"an element of {load.array.dtype} cannot be updated in one step")
    operations = {_operation(flow, var, value) for value in values}
    if len(operations) != 1 or (operation := operations.pop()) is None:
        return None
    op, obstacle, ties = operation
    if len(results) < len(users):
        obstacle = "each running value must be checked to fit its type"
    elif op == "mul" and load.array.type.is_float and not accesses.loop.fastmath:
        obstacle = "a part of a product of floats might overflow or underflow where the whole does not"
    elif not _can_share(accesses, load.array):
        obstacle = "the elements are packed, or the array differs between iterations"
    return Accumulation(op, load, stores, obstacle, ties)


def _can_share(accesses: Accesses, array: ir.Array) -> bool:
    """Targets need whole, aligned elements, of an array that they can name before the loop."""
    return not array.packed and accesses.is_fixed(*array.exprs)


def _completes(accesses: Accesses, load: Access, store: Access) -> bool:
    """Whether the store puts back the loaded element, at most once, with no other write to it in between."""
    if (load.array, load.index, load.around) != (store.array, store.index, store.around):
        return False
    for other in accesses.all[load.position + 1 : store.position]:
        if other.writes and accesses.may_share(other.array.buffer, store.array.buffer):
            excluded = any(ops.not_(condition) in store.context.conditions for condition in other.context.conditions)
            elsewhere = other.index and store.index and disjoint((other.array, other.index), (store.array, store.index))
            if not excluded and not elsewhere:
                return False
    return True


def _stored(flow: Dataflow, var: Var, use: Use) -> Expr:
    """The element's value after a store that may depend on `var`, the value before."""
    assert isinstance(use.stmt, ir.Store)
    runs = ops.and_(*(condition for condition in use.control if flow.depends(condition, {var})))
    return ops.select(runs, flow.value(use.stmt.value), var)


def _operation(flow: Dataflow, var: Var, value: Expr) -> tuple[str, str, Ties] | None:
    """The operation, any obstacle to it, and its ties. An update keeps the element in a tie; the source may not."""
    if op := folds.fold(flow, var, value) or folds.latch(flow, var, value):
        return op, "", "any zero" if op in ("min", "max") and var.type.is_float else None
    if found := selections.selection(flow, (var,), (value,)):
        obstacle = "a NaN in the element is replaced, so the order matters" if found.rule.held_is_nan else ""
        if not var.type.is_float or not (found.rule.equal or any(map(may_be_negative_zero, found.candidates))):
            return found.rule.op, obstacle, None
        return found.rule.op, obstacle, "any zero" if found.rule.equal else "-0.0"
    return None
